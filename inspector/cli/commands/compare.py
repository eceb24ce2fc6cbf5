import argparse
from pathlib import Path

from inspector.accuracy.tolerance import Tolerance
from inspector.cli.options import add_input_arguments, check_output, input_options
from inspector.cli.output import COULD_NOT, FINDINGS, NOTHING_FOUND, add_output_arguments, emit
from inspector.errors import InputError
from inspector.investigate.compare.compare import DEFAULT_RUNTIMES, RuntimeChoice, compare

PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model")
    parser.add_argument(
        "--on",
        nargs="+",
        action="extend",
        metavar="RUNTIME[=MODEL]",
        help=f"the first is the reference; default: {' '.join(DEFAULT_RUNTIMES)}",
    )
    parser.add_argument("--cases", type=int, help="how many inputs to seed")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="save a plot against the reference")
    add_tolerance_arguments(parser)
    add_input_arguments(parser)
    add_output_arguments(parser)


def add_tolerance_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=float, help="quantization steps that count as close; default: 1")
    parser.add_argument("--rtol", type=float, help="relative tolerance for floats")
    parser.add_argument("--atol", type=float, help="absolute tolerance, in real units")


def tolerance_of(arguments: argparse.Namespace) -> Tolerance | None:
    """None if the user chose none. Some commands then allow more than `Tolerance()` does."""
    values = {name: getattr(arguments, name) for name in ("steps", "rtol", "atol")}
    given = {name: value for name, value in values.items() if value is not None}
    return Tolerance(**given) if given else None


def runtime_entries(words: list[str]) -> list[RuntimeChoice]:
    """Runtimes may also be joined with commas."""
    entries: list[RuntimeChoice] = []
    for word in words:
        name, has_model, model = word.partition("=")
        entries += [(name, model)] if has_model else filter(None, word.split(","))
    return entries


def main(arguments: argparse.Namespace) -> int:
    if arguments.plot:
        if arguments.plot.suffix.lower() not in PLOT_SUFFIXES:
            raise InputError(f"A plot's name ends in one of {', '.join(PLOT_SUFFIXES)}.")
        check_output(arguments.plot, [])
    options = input_options(arguments)
    options["tolerance"] = tolerance_of(arguments)
    comparison = compare(arguments.model, arguments.on and runtime_entries(arguments.on), **options)
    emit(comparison, arguments)
    if arguments.plot and comparison.reference_values:
        comparison.plot().savefig(arguments.plot)
    if comparison.basis == "unknown":
        return COULD_NOT
    return NOTHING_FOUND if comparison.ok else FINDINGS
