import argparse

from inspector.cli.output import NOTHING_FOUND, add_output_arguments, emit
from inspector.runtimes.manage import install_runtime, list_runtimes, register_runtime, remove_runtime


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_output_arguments(parser)
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    listing = actions.add_parser("list", help="the default")
    install = actions.add_parser("install", help="install now, not on first use")
    remove = actions.add_parser("remove", help="delete an installed runtime, or forget a registered one")
    register = actions.add_parser("register", help="make a Python of your own a runtime")
    for action in (install, remove):
        action.add_argument("names", nargs="+", metavar="NAME")
    register.add_argument("name")
    register.add_argument("python", help="a Python that has numpy and a TFLite")
    register.add_argument(
        "--package", default="any", choices=["ai_edge_litert", "tflite_runtime", "tensorflow"]
    )
    for action in (listing, install, remove, register):
        action.add_argument("--json", action="store_true", default=argparse.SUPPRESS, help="print JSON")


def main(arguments: argparse.Namespace) -> int:
    if arguments.action == "register":
        register_runtime(arguments.name, arguments.python, package=arguments.package)
    for name in getattr(arguments, "names", ()):
        (install_runtime if arguments.action == "install" else remove_runtime)(name)
    emit(list_runtimes(), arguments)
    return NOTHING_FOUND
