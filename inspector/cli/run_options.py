"""The flags of every command that runs a model: its inputs, and the tolerance of a comparison."""

import argparse
from typing import Any

from inspector.accuracy.tolerance import Tolerance
from inspector.cli.options import add_seed_argument, add_shape_argument, chosen_shapes
from inspector.errors import InputError
from inspector.runtimes.inputs.array_files import read_arrays, unstack
from inspector.runtimes.runner import DEFAULT_TIMEOUT


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        action="append",
        default=[],
        metavar="[NAME=]FILE",
        help="a .npy for one input, or a .npz with an array for each; seeded inputs by default",
    )
    parser.add_argument(
        "--stacked", action="store_true", help="the arrays' first axis runs over several cases"
    )
    parser.add_argument("--cases", type=int, help="how many inputs to seed")
    add_shape_argument(parser, "for a seeded input")
    add_seed_argument(parser, "for seeded inputs")
    parser.add_argument("--signature", help="default: the main subgraph")
    parser.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT, help="seconds for each step")


def input_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `run`."""
    if arguments.cases is not None and arguments.input:
        raise InputError("--cases seeds inputs, so it cannot go with --input.")
    if arguments.stacked and not arguments.input:
        raise InputError("--stacked says how to read --input, and there is none.")
    options = {name: getattr(arguments, name) for name in ("cases", "signature", "seed", "timeout")}
    options["shapes"] = chosen_shapes(arguments)
    if arguments.input:
        arrays = read_arrays(arguments.input)
        options["cases"] = unstack(arrays) if arguments.stacked else [arrays]
    return options


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--steps", type=float, help="quantization steps that count as close; default: 1")
    parser.add_argument("--rtol", type=float, help="relative tolerance for floats")
    parser.add_argument("--atol", type=float, help="absolute tolerance, in real units")
    add_input_arguments(parser)


def comparison_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `compare`. The tolerance is None unless given: some functions then allow more."""
    values = {name: getattr(arguments, name) for name in ("steps", "rtol", "atol")}
    given = {name: value for name, value in values.items() if value is not None}
    return input_options(arguments) | {"tolerance": Tolerance(**given) if given else None}
