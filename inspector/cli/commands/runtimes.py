import argparse

from inspector.cli.options import (
    add_json_argument,
    add_multiple_subgraphs_argument,
    add_output_arguments,
    add_runtime_argument,
)
from inspector.cli.output import NOTHING_FOUND, emit
from inspector.runtimes.edgetpu.runner import EDGETPU_INTERPRETER
from inspector.runtimes.listing import list_runtimes
from inspector.runtimes.manage import (
    install_runtime,
    register_delegate,
    register_edgetpu,
    register_runtime,
    remove_runtime,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="the default")
    install = actions.add_parser("install", help="install now, not on first use")
    remove = actions.add_parser("remove", help="delete an installed runtime, or forget a registered one")
    register = actions.add_parser("register", help="make a Python of your own a runtime")
    delegate = actions.add_parser("register-delegate", help="name a runtime with an external delegate")
    delegate.add_argument("name")
    delegate.add_argument("library")
    add_runtime_argument(delegate, "litert", "whose interpreter loads it")
    delegate.add_argument("--option", action="append", default=[], metavar="KEY=VALUE")
    edgetpu = actions.add_parser(
        "register-edgetpu", help="choose an Edge TPU's interpreter, device and library"
    )
    edgetpu.add_argument("name", nargs="?", default="edgetpu")
    add_runtime_argument(edgetpu, EDGETPU_INTERPRETER, "whose interpreter loads it")
    edgetpu.add_argument("--device", default="", help="usb, pci, :N, usb:N or pci:N")
    edgetpu.add_argument("--library")
    add_multiple_subgraphs_argument(edgetpu)
    register.add_argument("--ssh", metavar="HOST", help="the machine that the Python is on")
    register.add_argument("--ssh-option", action="append", default=[], help="such as --ssh-option=-p2222")
    for action in (install, remove):
        action.add_argument("names", nargs="+", metavar="NAME")
    register.add_argument("name")
    register.add_argument("python", help="a Python that has numpy and a TFLite")
    register.add_argument(
        "--package", default="any", choices=["ai_edge_litert", "tflite_runtime", "tensorflow"]
    )
    for action in (listing, install, remove, register, delegate, edgetpu):
        add_json_argument(action, default=argparse.SUPPRESS)


def main(arguments: argparse.Namespace) -> int:
    if arguments.action == "register":
        register_runtime(
            arguments.name,
            arguments.python,
            package=arguments.package,
            ssh=arguments.ssh,
            ssh_options=arguments.ssh_option,
        )
    elif arguments.action == "register-delegate":
        options = {key: value for key, _, value in (word.partition("=") for word in arguments.option)}
        register_delegate(arguments.name, arguments.library, on=arguments.on, options=options)
    elif arguments.action == "register-edgetpu":
        names = ("on", "device", "library", "multiple_subgraphs")
        register_edgetpu(arguments.name, **{name: getattr(arguments, name) for name in names})
    for name in getattr(arguments, "names", ()):
        (install_runtime if arguments.action == "install" else remove_runtime)(name)
    emit(list_runtimes(), arguments)
    return NOTHING_FOUND
