"""A whole model as nested dicts, for edits that reshape the graph."""

from __future__ import annotations

import gc
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from inspector.errors import ModelError
from inspector.model.schema import Schema
from inspector.model.wire.reader import Tables, Wire
from inspector.model.wire.source import Source
from inspector.model.wire.writer import BUFFER_ALIGNMENT, write_model

if TYPE_CHECKING:
    from inspector.model.model import Model

OUTSIDE_MARK = "buffer_location"
"""The metadata entry that says that weights follow the flatbuffer."""


def require_known(model: Model, tables: Tables) -> None:
    """Refuse to rewrite tables that hold more than we can read."""
    if unknown := list(dict.fromkeys(tables.unknown_fields())):
        raise ModelError(
            f"{model.name} holds data from a newer schema ({', '.join(unknown[:5])}), which this edit "
            "would lose. Upgrade tflite-inspector."
        )


def require_movable(model: Model) -> None:
    if any(opcode.name == "DISPATCH_OP" for opcode in model.opcodes):
        raise ModelError(
            f"{model.name} refers to NPU bytecode by its place in the file, which this edit would move. "
            "Edit the model from before it was compiled."
        )


def require_rewritable(model: Model) -> None:
    """Refuse a model of which a new file would lose something."""
    require_known(model, model.root)
    require_movable(model)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A tree has no cycles, and searching it for them as it grows takes longer than reading it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def read_tree(model: Model, strict: bool) -> dict[str, Any]:
    if strict:
        require_rewritable(model)
    with _collector_paused():
        tree = model.root.read(0)
    for index, buffer in enumerate(tree.get("buffers", ())):
        if buffer["offset"] > 1:
            buffer["data"] = np.frombuffer(model.buffer(index), np.uint8)
        buffer.update(offset=0, size=0)
    entries = [op for subgraph in tree.get("subgraphs", ()) for op in subgraph.get("operators", ())]
    for row in np.flatnonzero(model.op_table.scalars("large_custom_options_offset")).tolist():
        entries[row].update(
            custom_options=np.frombuffer(model.ops[row].custom_options_bytes, np.uint8),
            large_custom_options_offset=0,
            large_custom_options_size=0,
        )
    return tree


def write_tree(tree: Mapping[str, Any], schema: Schema, outside: bool) -> bytearray:
    metadata = tree.get("metadata") or []
    if not outside:
        kept = [entry for entry in metadata if entry.get("name") != OUTSIDE_MARK]
        return bytearray(write_model({**tree, "metadata": kept} if metadata else tree, schema))
    buffers = list(tree.get("buffers", ()))
    inline = {entry["buffer"] for entry in metadata}
    moved = {i: b["data"] for i, b in enumerate(buffers) if len(b.get("data", ())) and i not in inline}
    for index, data in moved.items():
        buffers[index] = {"offset": 1, "size": len(data)}  # 1 reserves the field until the place is known
    head = write_model({**tree, "buffers": buffers}, schema)
    _, fields = (
        Wire(Source(head, "model"), schema).root("Model").children("buffers").field_positions("offset")
    )
    content, starts = bytearray(head), dict[int, int]()
    for field, data in zip(fields.tolist(), moved.values(), strict=True):
        if id(data) not in starts:
            content += bytes(-len(content) % BUFFER_ALIGNMENT)
            starts[id(data)] = len(content)
            content += memoryview(data)
        struct.pack_into("<Q", content, field, starts[id(data)])
    return content
