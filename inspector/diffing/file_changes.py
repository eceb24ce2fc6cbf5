"""What differs outside the graphs: metadata, associated files and the opcode table."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from inspector.diffing.changes import Change, differing_keys
from inspector.errors import ModelError
from inspector.model.edit.tree import OUTSIDE_MARK
from inspector.model.model import Model

MIN_RUNTIME, CONVERSION = "min_runtime_version", "CONVERSION_METADATA"


def file_changes(a: Model, b: Model) -> Iterator[Change]:
    if a.format != b.format:
        yield Change("format", "file", a.format, b.format)
    elif a.schema_version != b.schema_version:
        yield Change("format", "file", a.schema_version, b.schema_version, "schema version")
    yield from _unused_opcodes(a, b)
    if a.stored_min_runtime != b.stored_min_runtime:
        yield Change("min_runtime", MIN_RUNTIME, a.stored_min_runtime, b.stored_min_runtime)
    for field, before, after in differing_keys(_metadata(a), _metadata(b)):
        yield Change("metadata", "metadata", before, after, field)
    for name, before, after in differing_keys(_files(a), _files(b)):
        yield Change("associated_file", "associated files", before, after, name)


def _unused_opcodes(a: Model, b: Model) -> Iterator[Change]:
    """A runtime looks up every builtin, so one that no op uses can still make it refuse the model."""
    for model, other in ((a, b), (b, a)):
        known = {(opcode.name, opcode.version) for opcode in (*other.opcode_table, *model.opcodes)}
        builtins = [opcode for opcode in model.opcode_table if opcode.kind == "builtin"]
        for name, version in dict.fromkeys((opcode.name, opcode.version) for opcode in builtins):
            if (name, version) not in known:
                entry = f"{name} v{version}"
                yield Change(
                    "unused_opcode", "opcode table", *((entry, None) if model is a else (None, entry))
                )


def _metadata(model: Model) -> dict[str, Any]:
    entries: dict[str, Any] = {
        k: v for k, v in model.metadata.items() if k not in (MIN_RUNTIME, OUTSIDE_MARK)
    }
    if CONVERSION in entries and model.conversion_metadata:
        entries[CONVERSION] = dataclasses.asdict(model.conversion_metadata)
    if model.description:
        entries["description"] = model.description
    if listed := model.metadata_buffers:
        entries["metadata_buffer"] = tuple(bytes(model.buffer(index)) for index in listed if index >= 0)
    for field in ("external_buffers", "external_buffer_groups"):
        if listed_entries := getattr(model, field):
            entries[field] = {str(row): entry for row, entry in enumerate(listed_entries)}
    return entries


def _files(model: Model) -> dict[str, Any]:
    archive = model.associated_files
    try:
        return dict(archive)
    except ModelError:
        return {"(unreadable archive)": bytes(model.read(archive.start))}


def uncomparable_parts(a: Model, b: Model) -> list[str]:
    """What either file holds that cannot be compared."""
    spots = []
    for model in (a, b):
        spots += [f"{field}, from a newer schema" for field in model.unknown_fields]
        if any(opcode.name == "DISPATCH_OP" for opcode in model.opcodes):
            spots.append("NPU bytecode")
        if model.associated_files.damage:
            spots.append("a damaged archive of associated files")
    return list(dict.fromkeys(spots))
