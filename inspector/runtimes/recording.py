"""One runtime's results in a file, to stand in for that runtime on another machine.

A recording is a .npz archive with no pickles. `header` holds JSON. `in_C_I` and `out_C_I` hold input or
output I of case C; a string tensor is stored as its bytes, with `..._lengths` beside it.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError, UnavailableError
from inspector.files import atomic_write
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays, as_cases
from inspector.runtimes.inputs.seeded import case_count, default_count, seeded_cases
from inspector.runtimes.resolve import RECORDING_SUFFIX
from inspector.runtimes.run import DEFAULT_TIMEOUT, Run, RunStatus, run

FORMAT = 1
MAX_BYTES = 2**31
_FACTS = ("status", "version", "message", "stage", "seconds", "delegated_parts")


@dataclass(frozen=True)
class Recording:
    path: Path
    header: dict[str, Any]
    cases: list[Arrays]
    results: list[Arrays]

    def require_model(self, model: Model) -> None:
        if self.header["sha256"] != model.sha256:
            raise InputError(
                f"{self.path} was recorded with another model than {model.name}: the hashes differ."
            )

    def replay(self, model: Model, signature: Signature, label: str, cases: Sequence[Arrays]) -> Run:
        self.require_model(model)
        if self.header["signature"] != signature.key:
            raise InputError(f"{self.path} was recorded with signature {self.header['signature']!r}.")
        if len(cases) != len(self.cases) or not all(map(_same_case, cases, self.cases)):
            raise InputError(f"{self.path} was recorded with other inputs. Leave them out to use its own.")
        facts = {name: self.header[name] for name in _FACTS}
        facts["seconds"] = tuple(facts["seconds"])
        note = f"{label} did not run here: it is a recording of {self.header['runtime']}."
        results = tuple(self.results)
        return Run(
            model=model,
            signature=signature,
            runtime=label,
            cases=tuple(cases),
            results=results,
            notes=(note,),
            **facts,
        )


def record(
    model: ModelLike,
    on: str,
    path: str | os.PathLike[str],
    inputs: Any = None,
    *,
    cases: Iterable[Any] | int | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """Run as `compare` would, and save the inputs and results. The file's path then serves as a runtime.

    A refusal or a crash is recorded too. The model is not stored, only its hash.
    """
    model, target = load(model), Path(path).expanduser()
    if target.suffix != RECORDING_SUFFIX:
        raise InputError(f"A recording's name must end in {RECORDING_SUFFIX}, which is how `on` knows it.")
    count = case_count(inputs, cases)
    given = None if count is not None else as_cases(inputs, cases)
    entry = model.signature(signature)
    given = given or seeded_cases(entry, default_count(entry) if count is None else count, seed, shapes)
    result = run(model, on, cases=given, signature=signature, timeout=timeout)
    if result.basis != "measured":
        raise UnavailableError(f"Nothing was recorded, since {on} did not run: {result.message}")
    header = {name: getattr(result, name) for name in _FACTS}
    header |= {"format": FORMAT, "sha256": model.sha256, "runtime": result.runtime, "signature": entry.key}
    header |= {"in": list(entry.inputs), "out": list(entry.outputs), "cases": len(result.cases)}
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
    return result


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
            if header["status"] not in get_args(RunStatus) or {
                *_FACTS,
                "sha256",
                "runtime",
                "signature",
            } - set(header):
                raise ValueError
            cases, results = (
                [
                    {name: _unpack(arrays, f"{side}_{n}_{i}") for i, name in enumerate(header[side])}
                    for n in range(count)
                ]
                for side, count in (("in", min(header["cases"], 10**6)), ("out", len(header["seconds"])))
            )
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


def _same_case(ours: Arrays, theirs: Arrays) -> bool:
    return ours.keys() == theirs.keys() and all(
        np.array_equal(value, theirs[name], equal_nan=value.dtype.kind in "fc")
        for name, value in ours.items()
    )
