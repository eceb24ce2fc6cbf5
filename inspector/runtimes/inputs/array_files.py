"""Reading and writing .npy and .npz files."""

import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError
from inspector.files import atomic_write, split_word


def read_arrays(words: list[str]) -> dict[str | int, NDArray[Any]]:
    """By name where one is given, otherwise by position."""
    arrays: dict[str | int, NDArray[Any]] = {}
    for word in words:
        name, path = split_word(word)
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
            named = [("" if key == f"arr_{i}" else key, content[key]) for i, key in enumerate(content)]
        if not all(isinstance(array, np.ndarray) for _, array in named):
            raise ValueError  # some other zip
        return named
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.") from None
    except (ValueError, EOFError, RuntimeError, SyntaxError, TokenError, zipfile.BadZipFile, zlib.error):
        raise InputError(
            f"{path} is not a whole .npy or .npz file of plain arrays. Pickles are not read."
        ) from None


def unstack(arrays: dict[str | int, NDArray[Any]]) -> list[dict[str | int, NDArray[Any]]]:
    counts = {len(array) if array.ndim else 0 for array in arrays.values()}
    if len(counts) != 1 or 0 in counts:
        raise InputError(f"Stacked arrays need first axes of one length, but have {sorted(counts)}.")
    return [{key: array[case] for key, array in arrays.items()} for case in range(counts.pop())]


def write_cases(path: Path, cases: Sequence[Mapping[str, NDArray[Any]]]) -> None:
    """As a .npz. Several cases are stacked along a new first axis, or numbered if their shapes differ."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, first in cases[0].items():
            arrays = (case[name] for case in cases)
            if len(cases) == 1:
                add_array(archive, name, first)
            elif any(case[name].shape != first.shape for case in cases):
                for number, array in enumerate(arrays):
                    add_array(archive, f"{name}.{number}", array)
            elif first.dtype == object:
                add_array(archive, name, np.stack(list(arrays)))
            else:
                header = {
                    "descr": first.dtype.str,
                    "fortran_order": False,
                    "shape": (len(cases), *first.shape),
                }
                with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                    np.lib.format.write_array_header_1_0(entry, header)
                    entry.writelines(array.tobytes() for array in arrays)


def add_array(archive: zipfile.ZipFile, name: str, array: NDArray[Any]) -> None:
    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
        # An array of objects could be saved only as a pickle.
        np.save(entry, array.astype(bytes) if array.dtype == object else array, allow_pickle=False)
