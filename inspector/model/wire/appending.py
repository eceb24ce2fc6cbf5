"""Putting buffers behind a model's tables, so that no writer ever holds large weights."""

import struct
from collections.abc import Mapping

from inspector.model.schema import Schema
from inspector.model.wire.extents import Piece
from inspector.model.wire.reader import Wire
from inspector.model.wire.source import Source
from inspector.model.wire.writer import BUFFER_ALIGNMENT, MAX_FLATBUFFER

UNPLACED = 1
"""As a buffer's `offset`, it reserves the field until the place is known."""
TAIL = 16
"""Bytes after the last buffer. XNNPACK may read this far past a tensor, which it reads in place."""


def fits_flatbuffer(head_size: int, buffers: Mapping[int, Piece]) -> bool:
    distinct = {id(data): len(data) + 2 * BUFFER_ALIGNMENT for data in buffers.values()}
    return head_size + sum(distinct.values()) + TAIL <= MAX_FLATBUFFER


def with_buffers(head: bytes, schema: Schema, buffers: Mapping[int, Piece], *, outside: bool) -> list[Piece]:
    """A whole file, from its tables and the data of some buffers. The very same object is stored once.

    In `head`, each of those buffers has a placeholder: an `offset` if they go `outside`, else some `data`.
    Offsets point forward, so data behind the tables is as much a part of the flatbuffer as any other.
    """
    tables = Wire(Source(head, "model"), schema).root("Model").children("buffers")
    rows, positions = tables.field_positions("offset" if outside else "data")
    fields = dict(zip(rows.tolist(), positions.tolist(), strict=True))
    patched = bytearray(head)
    pieces: list[Piece] = [patched]
    end, starts = len(head), dict[int, int]()
    for index, data in buffers.items():
        if id(data) not in starts:
            length = b"" if outside else struct.pack("<I", len(data))
            lead = bytes(-(end + len(length)) % BUFFER_ALIGNMENT) + length
            pieces += [lead, data]
            starts[id(data)] = end + len(lead)
            end += len(lead) + len(data)
        if outside:
            struct.pack_into("<Q", patched, fields[index], starts[id(data)])
        else:
            struct.pack_into("<I", patched, fields[index], starts[id(data)] - 4 - fields[index])
    return [*pieces, bytes(TAIL)]
