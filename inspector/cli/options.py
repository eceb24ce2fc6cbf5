"""The arguments that every subcommand which runs a model shares."""

import argparse
from pathlib import Path
from typing import Any

from inspector.errors import InputError
from inspector.files import require_no_model
from inspector.runtimes.inputs.array_files import read_arrays, split_word, unstack
from inspector.runtimes.run import DEFAULT_TIMEOUT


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
    parser.add_argument("--shape", action="append", default=[], metavar="NAME=2,8", help="for a seeded input")
    parser.add_argument("--signature", help="default: the main subgraph")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--timeout", type=float, default=DEFAULT_TIMEOUT, help="seconds for each step")


def input_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """Keyword arguments for `run` and `compare`."""
    options = {name: getattr(arguments, name) for name in ("signature", "seed", "timeout")}
    options["shapes"] = parse_shapes(arguments.shape)
    if (count := getattr(arguments, "cases", None)) is not None:
        if arguments.input:
            raise InputError("--cases seeds inputs, so it cannot go with --input.")
        options["cases"] = count
    if arguments.stacked and not arguments.input:
        raise InputError("--stacked says how to read --input, and there is none.")
    if arguments.input:
        arrays = read_arrays(arguments.input)
        options["cases"] = unstack(arrays) if arguments.stacked else [arrays]
    return options


def check_output(output: Path, sources: list[str], *, is_model: bool = False) -> None:
    """Before any work is done. `sources` are the files that the command reads, each as [NAME=]FILE."""
    if output.is_dir():
        raise InputError(f"{output} is a folder. Name the file to write.")
    if not output.parent.is_dir():
        raise InputError(f"{output} cannot be written: there is no folder {output.parent}.")
    for source in (Path(split_word(word)[1]) for word in sources):
        if output.exists() and source.exists() and output.samefile(source):
            raise InputError(f"{output} is a source of this command. Choose another output path.")
    if not is_model:
        require_no_model(output)


def parse_shapes(words: list[str]) -> dict[str, tuple[int, ...]]:
    try:
        pairs = [word.rsplit("=", 1) for word in words]
        return {name: tuple(int(size) for size in sizes.split(",") if size) for name, sizes in pairs}
    except ValueError:
        raise InputError(f"A shape is written NAME=1,224,224,3, but got {' '.join(words)}.") from None
