"""One runtime's results in a file, to stand in for that runtime on another machine.

A recording is a .npz archive with no pickles. `header` holds JSON. `in_C_I` and `out_C_I` hold input or
output I of case C; a string tensor is stored as its bytes, with `..._lengths` beside it.
"""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.statuses import RunStatus
from inspector.errors import InputError
from inspector.files import atomic_write
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.result import Run

FORMAT = 1
RECORDING_SUFFIX = ".recording"
MAX_BYTES = 2**31

MAX_CASES = 10**6
RUN_FACTS = ("status", "version", "message", "stage", "seconds", "delegated_parts")


@dataclass(frozen=True)
class Recording:
    path: Path
    header: dict[str, Any]
    cases: list[Arrays]
    results: list[Arrays]


def write_recording(result: Run, target: Path) -> None:
    entry = result.signature
    header = {name: getattr(result, name) for name in RUN_FACTS}
    header |= {
        "format": FORMAT,
        "sha256": result.model.sha256,
        "runtime": result.runtime,
        "signature": entry.key,
    }
    header |= {"in": list(entry.inputs), "out": list(entry.outputs), "cases": len(result.cases)}
    header["results"] = len(result.results)
    arrays: dict[str, Any] = {}
    for side, listed in (("in", result.cases), ("out", result.results)):
        for number, case in enumerate(listed):
            for position, value in enumerate(case.values()):
                arrays |= _pack(f"{side}_{number}_{position}", value)
    header["arrays"] = sorted(arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    if sum(array.nbytes for array in arrays.values()) > MAX_BYTES * 0.99:
        raise InputError(f"A recording holds at most {MAX_BYTES:,} bytes. Record fewer cases.")
    with atomic_write(target) as file:
        np.savez_compressed(file, allow_pickle=False, **arrays)


def read_recording(path: Path) -> Recording:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise InputError(f"{path} expands to more than the limit of {MAX_BYTES:,} bytes.")
        with np.load(path, allow_pickle=False) as arrays:
            header = json.loads(arrays["header"].tobytes())
            if header["format"] > FORMAT:
                raise InputError(f"{path} was written by a newer tflite-inspector. Upgrade to read it.")
            if {*header["arrays"], "header"} != set(arrays):
                raise ValueError
            required = {*RUN_FACTS, "sha256", "runtime", "signature"}
            if header["status"] not in get_args(RunStatus) or not required <= header.keys():
                raise ValueError
            cases = _read_cases(arrays, "in", header["in"], header["cases"])
            # Release 0.1.0 wrote a time for each result, and no count of them.
            results = _read_cases(arrays, "out", header["out"], header.get("results", len(header["seconds"])))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from None
    except (
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        MemoryError,
        NotImplementedError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ):
        raise InputError(f"{path} is not a recording, or is damaged.") from None
    return Recording(path, header, cases, results)


def _read_cases(arrays: Any, side: str, names: Sequence[str], count: int) -> list[Arrays]:
    return [
        {name: _unpack(arrays, f"{side}_{case}_{position}") for position, name in enumerate(names)}
        for case in range(min(count, MAX_CASES))
    ]


def _pack(key: str, value: NDArray[Any]) -> Arrays:
    if value.dtype != object:
        return {key: value}
    items = value.ravel().tolist()
    lengths = np.array([len(item) for item in items], np.int64).reshape(value.shape)
    return {key: np.frombuffer(b"".join(items), np.uint8), key + "_lengths": lengths}


def _unpack(arrays: Any, key: str) -> NDArray[Any]:
    value: NDArray[Any] = arrays[key]
    if key + "_lengths" not in arrays:
        return value
    lengths = arrays[key + "_lengths"]
    items = [part.tobytes() for part in np.split(value, lengths.cumsum())[:-1]]
    return np.array(items, object).reshape(lengths.shape)
