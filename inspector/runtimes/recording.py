"""One runtime's results in a file, to stand in for that runtime on another machine.

A recording is a .npz archive with no pickles. `header` holds JSON. `in_C_I` and `out_C_I` hold input or
output I of case C; a string tensor is stored as its bytes, with `..._lengths` beside it.
"""

import json
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, repeat
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.statuses import RunStatus
from inspector.accuracy.tolerance import before_dequantizing
from inspector.errors import InputError, ModelError
from inspector.files import atomic_write
from inspector.model.edit.builder import ModelBuilder
from inspector.model.graph import Tensor
from inspector.model.signatures import Signature
from inspector.model.values import quantization_of
from inspector.runtimes.inputs.array_files import add_array
from inspector.runtimes.inputs.fitting import Arrays, label_of, with_label
from inspector.runtimes.inputs.store import collect, with_progress
from inspector.runtimes.result import Run
from inspector.runtimes.split import GpuSplit

FORMAT = 2
"""Format 1 lacks the model's name, the tensors' types and scales, the cases' labels and `LATER_FACTS`."""
RECORDING_SUFFIX = ".recording"
MAX_BYTES = 2**31

MAX_CASES = 10**6
RUN_FACTS = ("status", "version", "message", "stage", "seconds", "delegated_parts")
LATER_FACTS = {"arena_bytes": None, "split": None, "is_float16": False}
"""With what stands for each in a recording that lacks it."""


@dataclass(frozen=True)
class Recording:
    path: Path
    header: dict[str, Any]
    cases: Sequence[Arrays]
    results: Sequence[Arrays]
    signature: Signature | None
    """The recorded model's inputs and outputs, in a model that only dequantizes. None in format 1."""
    facts: dict[str, Any]
    """Fields of the recorded `Run`, by name."""


def write_recording(result: Run, target: Path) -> None:
    entry = result.signature
    header = {name: getattr(result, name) for name in (*RUN_FACTS, *LATER_FACTS)}
    header["split"] = asdict(result.split) if result.split else None
    header |= {
        "format": FORMAT,
        "sha256": result.model.sha256,
        "runtime": result.runtime,
        "signature": entry.key,
    }
    header |= {"in": list(entry.inputs), "out": list(entry.outputs), "cases": len(result.cases)}
    header["results"] = len(result.results)
    header |= {"model": result.model.name, "labels": list(map(label_of, result.cases)), "arrays": []}
    header["tensors"] = [_described(tensor) for tensor in (*entry.inputs.values(), *entry.outputs.values())]
    sources = map(before_dequantizing, entry.outputs.values())
    header["dequantized_from"] = [
        None if source == output else _described(source)
        for source, output in zip(sources, entry.outputs.values(), strict=True)
    ]
    size = 0
    with (
        atomic_write(target) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for key, array in _arrays(result):
            size += array.nbytes
            if size > MAX_BYTES * 0.99:
                raise InputError(f"A recording holds at most {MAX_BYTES:,} bytes. Record fewer cases.")
            add_array(archive, key, array)
            header["arrays"].append(key)
        add_array(archive, "header", np.frombuffer(json.dumps(header).encode(), np.uint8))


def _arrays(result: Run) -> Iterator[tuple[str, NDArray[Any]]]:
    for side, listed in (("in", result.cases), ("out", result.results)):
        for number, case in enumerate(with_progress(listed, "Saving", len(listed))):
            for position, value in enumerate(case.values()):
                yield from _pack(f"{side}_{number}_{position}", value).items()


def _described(tensor: Tensor) -> dict[str, Any]:
    """As the arguments of `ModelBuilder.tensor`."""
    described: dict[str, Any] = {"name": tensor.name, "shape": tensor.shape_signature, "dtype": tensor.dtype}
    if quantization := quantization_of(tensor):
        zero_points = quantization.zero_points or 0
        described |= {"scale": quantization.scales, "zero_point": zero_points, "axis": quantization.axis}
    return described


def _signature(header: dict[str, Any]) -> Signature | None:
    if "tensors" not in header:
        return None
    builder = ModelBuilder()
    indices = [builder.tensor(**described) for described in header["tensors"]]
    count = len(header["in"])
    for source, output in zip(header.get("dequantized_from", ()), indices[count:], strict=False):
        if source is not None:
            builder.op("DEQUANTIZE", [builder.tensor(**source)], [output])
    model = builder.build(indices[:count], indices[count:], str(header["model"]))
    inputs = dict(zip(header["in"], model.inputs, strict=True))
    return Signature(header["signature"], 0, inputs, dict(zip(header["out"], model.outputs, strict=True)))


def _facts(header: dict[str, Any]) -> dict[str, Any]:
    facts = {name: header[name] for name in RUN_FACTS}
    facts |= {name: header.get(name, default) for name, default in LATER_FACTS.items()}
    if split := facts["split"]:
        facts["split"] = GpuSplit(**split | {"reasons": tuple(map(str, split["reasons"]))})
    return facts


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
            labels = chain(map(str, header.get("labels", ())), repeat(""))
            cases = collect(map(with_label, _read_cases(arrays, "in", header["in"], header["cases"]), labels))
            # Release 0.1.0 wrote a time for each result, and no count of them.
            count = header.get("results", len(header["seconds"]))
            results = collect(_read_cases(arrays, "out", header["out"], count))
            signature, facts = _signature(header), _facts(header)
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
        ModelError,
        zipfile.BadZipFile,
        zlib.error,
    ):
        raise InputError(f"{path} is not a recording, or is damaged.") from None
    return Recording(path, header, cases, results, signature, facts)


def _read_cases(arrays: Any, side: str, names: Sequence[str], count: int) -> Iterator[Arrays]:
    for case in range(min(count, MAX_CASES)):
        yield {name: _unpack(arrays, f"{side}_{case}_{position}") for position, name in enumerate(names)}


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
