"""The converter's two ways of dumping IR, as one sequence: each pass opens, and closes unless it fails."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from inspector.conversion.tracing.ir import Function, IrReader

_HEADER = re.compile(
    r"(?:// -----// |// \*\*\* |\*\*\* )IR Dump (Before|After) (.+?)( Failed)?(?: \([\w-]*\))? [/*]"
)
_FILE_NAME = re.compile(r"([0-9a-f]{8})\.(?:.*\.)?([^.]+)_(before|after)\.mlir")
_NAMESPACES = re.compile(r".*(::|_)(?=[A-Z])")
_ADAPTOR = "OpToOpPassAdaptor"
"""Not a pass: it runs a list of passes on each function in turn."""


class Dump(NamedTuple):
    name: str
    is_after: bool
    functions: dict[str, Function]


def read_dumps(folder: Path, reader: IrReader) -> Iterator[Dump]:
    if (folder / "stream.mlir").exists():
        yield from _from_stream(folder / "stream.mlir", reader)
    for run in sorted(path for path in folder.iterdir() if path.is_dir()):
        yield from _from_files(run, reader)


def _from_stream(path: Path, reader: IrReader) -> Iterator[Dump]:
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in lines:
            # The reader takes the dump's own lines from the same iterator. Diagnostics are between dumps.
            if (header := _HEADER.search(line[:400])) and not header[3]:
                functions = reader.read(lines)
                if functions or header[1] == "Before":
                    yield Dump(_NAMESPACES.sub("", header[2]), header[1] == "After", functions)


def _from_files(run: Path, reader: IrReader) -> Iterator[Dump]:
    """A file's number counts the passes that have finished, so passes that open together share one."""
    files = sorted(
        (match[1], match[3] == "after", match[2], path)
        for path in run.iterdir()
        if (match := _FILE_NAME.fullmatch(path.name))
    )
    for _, group in groupby(files, key=lambda file: file[0]):
        dumps = []
        for _, is_after, name, path in group:
            if _ADAPTOR not in name:
                with path.open(encoding="utf-8", errors="replace") as lines:
                    dumps.append(Dump(_NAMESPACES.sub("", name), is_after, reader.read(lines)))
        closing = {dump.name for dump in dumps if dump.is_after}
        # Outer passes open first. They see the whole module, and do not close at once.
        yield from sorted(dumps, key=lambda d: (d.is_after, d.name in closing, -len(d.functions)))
