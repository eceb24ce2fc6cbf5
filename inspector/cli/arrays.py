"""The arguments that every subcommand which runs a model shares."""

import argparse
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError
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
    if arguments.input:
        arrays = read_arrays(arguments.input)
        options["cases"] = unstack(arrays) if arguments.stacked else [arrays]
    return options


def parse_shapes(words: list[str]) -> dict[str, tuple[int, ...]]:
    try:
        pairs = [word.rsplit("=", 1) for word in words]
        return {name: tuple(int(size) for size in sizes.split(",") if size) for name, sizes in pairs}
    except ValueError:
        raise InputError(f"A shape is written NAME=1,224,224,3, but got {' '.join(words)}.") from None


def read_arrays(words: list[str]) -> dict[str | int, NDArray[Any]]:
    """By name where one is given, otherwise by position."""
    arrays: dict[str | int, NDArray[Any]] = {}
    for word in words:
        name, _, path = ("", "", word) if Path(word).exists() or "=" not in word else word.partition("=")
        for stored_name, array in _read_file(path):
            key = name or stored_name or len(arrays)
            if key in arrays:
                raise InputError(f"Input {key!r} was given twice.")
            arrays[key] = array
    return arrays


def _read_file(path: str) -> list[tuple[str, NDArray[Any]]]:
    try:
        content = np.load(path, allow_pickle=False)
        if isinstance(content, np.ndarray):
            return [("", content)]
        with content:
            # numpy names the arrays that were saved by position arr_0, arr_1 and so on.
            return [("" if key == f"arr_{i}" else key, content[key]) for i, key in enumerate(content)]
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(
            f"{path} is not a whole .npy or .npz file of plain arrays. Pickles are not read."
        ) from None


def unstack(arrays: dict[str | int, NDArray[Any]]) -> list[dict[str | int, NDArray[Any]]]:
    counts = {len(array) if array.ndim else 0 for array in arrays.values()}
    if len(counts) != 1 or 0 in counts:
        raise InputError(f"Stacked arrays need first axes of one length, but have {sorted(counts)}.")
    return [{key: array[case] for key, array in arrays.items()} for case in range(counts.pop())]
