"""The archive inside every report: models, inputs, and the calls that repeat the results."""

import base64
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError
from inspector.files import read_text
from inspector.investigate.compare.expected import StoredAnswers
from inspector.model.loading import load
from inspector.model.model import Model
from inspector.reports.replay import FUNCTIONS, key_facts_of, models_in, replay
from inspector.results import Basis, Call, KeyFacts, Result
from inspector.targets.builds.build import Build, build_as_data, build_from_data
from inspector.versioning.support_table import Support, support_as_data, support_from_data
from inspector.views.render.document import Block, Document, Table, Verdict, describe

FORMAT = 2
"""Format 1 differs only in that it has fewer arguments, and no `xnnpack_ops` in a runtime's support."""
MAX_UNPACKED = 2**29
BEGIN, END = "BEGIN TFLITE INSPECTOR REPORT", "END TFLITE INSPECTOR REPORT"
_MANIFEST = "manifest.json"


@dataclass(frozen=True, repr=False)
class Reproduction(Result):
    reported: KeyFacts
    found: KeyFacts

    @property
    def ok(self) -> bool:
        return self.reported == self.found

    @property
    def basis(self) -> Basis:
        return "measured"


@describe.register
def _(reproduction: Reproduction) -> Document:
    reported, found = reproduction.reported, reproduction.found
    rows = [[name, reported.get(name, ""), found.get(name, "")] for name in reported | found]
    verdict = Verdict("The same result.", "good") if reproduction.ok else Verdict("Another result.", "bad")
    blocks: list[Block] = [verdict, Table(["what", "in the report", "here"], rows)]
    return Document("Against the report", blocks)


@dataclass(frozen=True, repr=False)
class Step:
    """One result of a report. `step["model"]` is an argument of the call that makes it."""

    call: Call
    outcome: KeyFacts

    def __getitem__(self, argument: str) -> Any:
        return self.call.arguments[argument]

    def rerun(self) -> Any:
        return replay(self.call)

    def check(self, result: object) -> Reproduction:
        return Reproduction(self.outcome, key_facts_of(result))

    def __repr__(self) -> str:
        return f"<Step {self.call.function}: {self.outcome}>"


@dataclass(frozen=True)
class Bundle:
    models: tuple[Model, ...]
    steps: tuple[Step, ...]


def pack(steps: Sequence[Step]) -> bytes:
    """A zip. The same steps give the same bytes."""
    models = models_in(step.call for step in steps)
    files = {_model_file(place, model.format): bytes(model) for place, model in enumerate(models)}
    arrays: dict[bytes, str] = {}

    def encode(value: Any) -> Any:
        match value:
            case Model():
                return {"model": [model.sha256 for model in models].index(value.sha256)}
            case np.ndarray() if value.dtype == object:
                return {"strings": [item.hex() for item in value.ravel().tolist()], "shape": value.shape}
            case np.ndarray():
                np.save(content := io.BytesIO(), value, allow_pickle=False)
                return {"array": arrays.setdefault(content.getvalue(), f"arrays/{len(arrays)}.npy")}
            case Tolerance():
                return {"tolerance": asdict(value)}
            case Task():
                return {"task": asdict(value)}
            case Support():
                return {"support": encode(support_as_data(value))}
            case Build():
                return {"build": build_as_data(value)}
            case StoredAnswers():
                return {"answers": encode(value.series)}
            case Mapping():
                return {"items": [[key, encode(item)] for key, item in value.items()]}
            case Sequence() if not isinstance(value, str):
                return list(map(encode, value))
        return value.item() if isinstance(value, np.generic) else value

    manifest = {
        "format": FORMAT,
        "models": [
            {"file": file, "name": model.name, "sha256": model.sha256}
            for file, model in zip(files, models, strict=True)
        ],
        "steps": [
            {
                "function": step.call.function,
                "arguments": {name: encode(value) for name, value in step.call.arguments.items()},
                "outcome": step.outcome,
            }
            for step in steps
        ],
    }
    files |= {name: content for content, name in arrays.items()}
    return zipped({_MANIFEST: json.dumps(manifest).encode(), **files})


def zipped(files: Mapping[str, bytes]) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)  # with no time of day
    return content.getvalue()


def unzipped(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED:
            raise InputError(f"The report unpacks to more than the limit of {MAX_UNPACKED:,} bytes.")
        return {name: archive.read(name) for name in dict.fromkeys(archive.namelist())}


def _model_file(place: int, format: str) -> str:
    return f"model_{place + 1}.{format}"


def as_text(archive: bytes) -> str:
    return f"{BEGIN}\n{base64.encodebytes(archive).decode()}{END}"


def open_report(source: str | bytes | os.PathLike[str]) -> Bundle:
    """The models and steps of a report, from its folder, any of its files, or text that holds its data block.

    Nothing is run, and nothing in a report is ever taken as code.
    """
    if isinstance(source, str) and BEGIN in source:
        content = source.encode()
    elif isinstance(source, bytes):
        content = source
    else:
        try:
            path = Path(source).expanduser()
            content = (path / "report.zip" if path.is_dir() else path).read_bytes()
        except (OSError, ValueError) as error:
            raise InputError(f"The report cannot be read: {getattr(error, 'strerror', error)}.") from None
    if content[4:8] in (b"TFL3", b"CIR0"):
        raise InputError("This is a model. Give a report's folder, or its .zip, .ipynb, .html or .md file.")
    try:
        return _unpack(content if content.startswith(b"PK") else _from_text(read_text(content)))
    except (ValueError, LookupError, TypeError, AttributeError, EOFError, OSError, RuntimeError, MemoryError,
            SyntaxError, TokenError, zipfile.BadZipFile, zlib.error) as error:  # fmt: skip
        raise InputError(f"The report's data is damaged or cut short ({error}). Ask for it again.") from None


def _from_text(text: str) -> bytes:
    if text.startswith("<!doctype html>"):
        return base64.b64decode(re.findall(r'href="data:application/zip;base64,([^"]*)"', text)[-1])
    if text.startswith("{"):
        cells = ("".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code")
        text = "".join(cells)
    block, end, _ = text.rpartition(END)
    _, begin, block = block.rpartition(BEGIN)
    if not (begin and end):
        raise InputError(
            "This holds no report's data. A summary leaves it out when it is large: use the zip."
        )
    return base64.b64decode(re.sub(r"[\s>]", "", block), validate=True)


def _unpack(content: bytes) -> Bundle:
    files = unzipped(content)
    manifest = json.loads(files[_MANIFEST])
    if manifest["format"] not in (1, FORMAT):
        raise InputError(
            f"The report is in format {manifest['format']!r}, and this version reads up to format {FORMAT}. "
            "Upgrade tflite-inspector."
        )
    models = tuple(load(files[entry["file"]], name=str(entry["name"])) for entry in manifest["models"])
    if [model.sha256 for model in models] != [entry["sha256"] for entry in manifest["models"]]:
        raise ValueError("a model does not match its hash")

    def decode(value: Any) -> Any:
        match value:
            case {"model": place}:
                return models[place]
            case {"array": name}:
                return np.lib.format.read_array(io.BytesIO(files[name]), allow_pickle=False)
            case {"strings": items, "shape": shape}:
                return np.array(list(map(bytes.fromhex, items)), object).reshape(shape)
            case {"tolerance": fields}:
                return Tolerance(**fields)
            case {"task": fields}:
                return Task(**fields)
            case {"support": fields}:
                return support_from_data(decode(fields))
            case {"build": fields}:
                return build_from_data(fields)
            case {"answers": series}:
                return StoredAnswers(decode(series))
            case {"items": items}:
                return {key: decode(item) for key, item in items}
            case list():
                return list(map(decode, value))
        return value

    steps = []
    for step in manifest["steps"]:
        if step["function"] not in FUNCTIONS:
            raise ValueError("it names an unknown function")
        arguments = {name: decode(value) for name, value in step["arguments"].items()}
        steps.append(Step(Call(step["function"], arguments), dict(step["outcome"])))
    return Bundle(models, tuple(steps))
