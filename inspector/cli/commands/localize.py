import argparse
from pathlib import Path
from typing import Any

from inspector.cli.commands.compare import add_tolerance_arguments, runtime_entries, tolerance_of
from inspector.cli.options import add_input_arguments, check_output, input_options
from inspector.cli.output import COULD_NOT, FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.errors import InputError
from inspector.investigate.localize.kernel_sets import compare_kernels
from inspector.investigate.localize.localize import DEFAULT_RUNTIMES, localize
from inspector.investigate.localize.op_errors import MAX_NOISE

PLOT_ENDINGS = (".png", ".svg", ".pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    on_help = f"the reference, then the one to examine; default: {' '.join(DEFAULT_RUNTIMES)}"
    parser.add_argument("--on", nargs="+", action="extend", metavar="RUNTIME[=MODEL]", help=on_help)
    parser.add_argument("--against", metavar="MODEL", help="the reference's own file, such as a float twin")
    parser.add_argument("--kernels", metavar="RUNTIME", help="show this runtime's three kernel sets instead")
    parser.add_argument("--max-noise", type=float, default=MAX_NOISE, help="that a twin's op may add")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE.png", help="save a plot of the error along the graph"
    )
    add_search_arguments(parser)


def add_search_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that localize, bisect and reduce share."""
    parser.add_argument("--cases", type=int, help="how many inputs to seed")
    add_tolerance_arguments(parser)
    add_input_arguments(parser)
    add_output_arguments(parser)


def search_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {"tolerance": tolerance_of(arguments)} | input_options(arguments)


def main(arguments: argparse.Namespace) -> int:
    options = search_options(arguments)
    if arguments.kernels:
        if arguments.on or arguments.against or arguments.plot:
            raise InputError("--kernels cannot go with --on, --against or --plot.")
        sets = compare_kernels(arguments.model, arguments.kernels, **options)
        emit(sets, arguments)
        return NOTHING_FOUND if sets.ok else FINDINGS if sets.localizations else COULD_NOT
    if arguments.plot:
        if arguments.plot.suffix.lower() not in PLOT_ENDINGS:
            raise InputError(f"{arguments.plot} must end in one of {', '.join(PLOT_ENDINGS)}.")
        check_output(arguments.plot, [arguments.model])
    on = arguments.on and runtime_entries(arguments.on)
    found = localize(arguments.model, on, against=arguments.against, max_noise=arguments.max_noise, **options)
    if arguments.plot:
        found.plot().savefig(arguments.plot)
    emit(found, arguments)
    return NOTHING_FOUND if found.ok else FINDINGS
