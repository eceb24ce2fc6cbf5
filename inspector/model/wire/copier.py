"""From tables of one flatbuffer to a new flatbuffer, a column at a time.

`writer.py` writes any tree, one table after another. This only copies, but its cost for each table is that
of a few array elements. Offsets point forward, so each table is placed before all that it holds.
"""

import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import ModelError
from inspector.model.schema import Field
from inspector.model.wire.reader import SCALAR_FORMATS, Positions, Tables, Vectors, distinct_values
from inspector.model.wire.writer import BUFFER_ALIGNMENT, MAX_FLATBUFFER

Renumberings = Mapping[tuple[str, str], Callable[[NDArray[Any]], NDArray[Any]]]
"""By table and field: a function from the old numbers to the new ones."""


@dataclass(frozen=True)
class Lists:
    """A vector for each row."""

    lengths: Positions
    flat: NDArray[Any]
    is_present: NDArray[np.bool_]

    @classmethod
    def like(cls, vectors: Vectors, flat: NDArray[Any]) -> "Lists":
        return cls(vectors.lengths, flat, vectors.starts != 0)

    @classmethod
    def of(cls, rows: Sequence[Sequence[int] | None]) -> "Lists":
        lengths = np.array([len(row or ()) for row in rows], np.int64)
        flat = np.array([number for row in rows for number in row or ()], np.int64)
        return cls(lengths, flat, np.array([row is not None for row in rows], bool))

    def followed_by(self, other: "Lists") -> "Lists":
        pairs = ((self.lengths, other.lengths), (self.flat, other.flat), (self.is_present, other.is_present))
        return Lists(*map(np.concatenate, pairs))


@dataclass(frozen=True)
class Blobs:
    """Bytes for each row, which are aligned as weights must be. An empty one is left out."""

    items: Sequence[bytes | memoryview]


@dataclass(frozen=True)
class Copy:
    """Tables to copy, with all that they hold."""

    tables: Tables
    changes: Mapping[str, Any] = field(default_factory=dict)
    """By field: a column, `Lists`, `Blobs` or None to leave it out. For a vector of tables, a list of `Copy`,
    which needs `tables` to be a single one."""
    renumberings: Renumberings = field(default_factory=dict)
    """For fields at any depth."""


def write_copy(root: Copy, identifier: bytes) -> bytes:
    copier = _Copier()
    position = copier.tables(root, {}).item(0)
    return b"".join([struct.pack("<I", position), identifier, *copier.blocks])


class _Copier:
    def __init__(self) -> None:
        self.blocks: list[Any] = []
        self._size = 8

    def _append(self, block: Any, size: int) -> None:
        self.blocks.append(block)
        self._size += size
        if self._size > MAX_FLATBUFFER:
            raise ModelError("These ops and their weights do not fit a flatbuffer's 2 GB.")

    def _allocate(self, size: int) -> tuple[int, NDArray[np.uint8]]:
        """A position that suits every scalar, and the zeros there, which can be filled in later."""
        padding = -self._size % 8
        self._append(bytes(padding), padding)
        start, block = self._size, np.zeros(size + -size % 8, np.uint8)
        self._append(block, len(block))
        return start, block

    def tables(self, copy: Copy, inherited: Renumberings) -> Positions:
        """The new position of each table. One that is absent is written as an empty one."""
        tables, renumberings = copy.tables, {**inherited, **copy.renumberings}
        fields = tables.wire.schema.tables[tables.table]
        scalars: dict[Field, NDArray[Any]] = {}
        children: list[Field] = []
        for name, each in fields.items():
            renumber = renumberings.get((tables.table, name))
            if name in copy.changes:
                if copy.changes[name] is None:
                    continue
            elif not renumber and not tables.stores(name):
                continue
            if each.kind != "scalar":
                children.append(each)
                continue
            values = copy.changes[name] if name in copy.changes else tables.scalars(name)
            scalars[each] = renumber(values) if renumber else values

        places, stride = _record_layout([*scalars, *children])
        start, block = self._allocate(stride * len(tables))
        positions = start + stride * np.arange(len(tables))

        def column(offset: int, scalar_type: str) -> NDArray[Any]:
            return np.ndarray(len(tables), SCALAR_FORMATS[scalar_type], block, offset, (stride,))

        for each, values in scalars.items():
            column(places[each], each.type)[:] = values
        stored_children = np.zeros(len(tables), np.int64)  # a bit for each
        for bit, each in enumerate(children):
            targets = self._children(copy, each, renumberings)
            column(places[each], "uint32")[:] = np.where(targets, targets - positions - places[each], 0)
            stored_children |= (targets != 0).astype(np.int64) << bit
        column(0, "int32")[:] = positions - self._vtables(places, stride, children, stored_children)
        return positions

    def _vtables(
        self, places: Mapping[Field, int], stride: int, children: Sequence[Field], stored: Positions
    ) -> Positions:
        """The position of each row's vtable. Rows that store the same fields share one."""
        patterns, which = distinct_values(stored)
        width = 3 + max((each.slot for each in places), default=-1)
        start, block = self._allocate(2 * width * len(patterns))
        full = [2 * width, stride, *[0] * (width - 2)]
        for each, place in places.items():
            full[2 + each.slot] = place
        entries = block.view("<u2")[: width * len(patterns)].reshape(-1, width)
        entries[:] = full
        for row, pattern in enumerate(patterns.tolist()):
            for bit, each in enumerate(children):
                if not pattern >> bit & 1:
                    entries[row, 2 + each.slot] = 0
        return np.asarray(start + 2 * width * which)

    def _children(self, copy: Copy, each: Field, renumberings: Renumberings) -> Positions:
        tables, change = copy.tables, copy.changes.get(each.name)
        if isinstance(change, Blobs):
            return self._blobs(change)
        if isinstance(change, Lists):
            return self._lists(change, each)
        if change is not None:
            count = np.array([sum(len(part.tables) for part in change)])
            return self._table_lists(count, np.ones(1, bool), change, renumberings)
        if each.kind == "table":
            return self._present(tables.children(each.name), renumberings)
        if each.kind == "union":
            positions = np.zeros(len(tables), np.int64)
            for member in tables.member_types(each.name):
                positions += self._present(tables.members(each.name, member), renumberings)
            return positions
        vectors = tables.vectors(each.name)
        if each.kind == "tables":
            parts = [Copy(tables.children(each.name))]
            return self._table_lists(vectors.lengths, vectors.starts != 0, parts, renumberings)
        renumber = renumberings.get((tables.table, each.name))
        return self._lists(Lists.like(vectors, renumber(vectors.flat) if renumber else vectors.flat), each)

    def _present(self, tables: Tables, renumberings: Renumberings) -> Positions:
        positions, (rows,) = np.zeros(len(tables), np.int64), tables.positions.nonzero()
        if len(rows):
            positions[rows] = self.tables(Copy(tables.take(rows)), renumberings)
        return positions

    def _room_for_lists(
        self, lengths: Positions, is_present: NDArray[np.bool_], item_size: int, terminator: int = 0
    ) -> tuple[Positions, int, NDArray[np.uint8], Positions]:
        """Each vector's position; and the block's position, its bytes, and the index there of each item."""
        alignment = max(item_size, 4)
        sizes = ((lengths * item_size + (4 + terminator + alignment - 1)) & -alignment) * is_present
        ends = sizes.cumsum()
        firsts = ends - sizes + alignment  # a length stands before each vector's first item
        start, block = self._allocate(alignment + (ends.item(-1) if len(ends) else 0))
        block.view("<u4")[firsts[is_present] // 4 - 1] = lengths[is_present]
        items = (firsts // item_size + lengths - lengths.cumsum()).repeat(lengths)
        items += np.arange(len(items))
        return (firsts + (start - 4)) * is_present, start, block, items

    def _lists(self, lists: Lists, each: Field) -> Positions:
        item, terminator = np.dtype(SCALAR_FORMATS[each.type]), int(each.kind == "string")
        positions, _, block, items = self._room_for_lists(
            lists.lengths, lists.is_present, item.itemsize, terminator
        )
        block.view(item)[items] = lists.flat
        return positions

    def _table_lists(
        self,
        lengths: Positions,
        is_present: NDArray[np.bool_],
        parts: Sequence[Copy],
        renumberings: Renumberings,
    ) -> Positions:
        positions, start, block, items = self._room_for_lists(lengths, is_present, 4)
        if len(items):
            targets = np.concatenate([self.tables(part, renumberings) for part in parts if len(part.tables)])
            block.view("<u4")[items] = targets - (start + 4 * items)
        return positions

    def _blobs(self, blobs: Blobs) -> Positions:
        positions = np.zeros(len(blobs.items), np.int64)
        for row, data in enumerate(blobs.items):
            if size := len(data):
                head = bytes(-(self._size + 4) % BUFFER_ALIGNMENT) + struct.pack("<I", size)
                self._append(head, len(head))
                positions[row] = self._size - 4
                self._append(data, size)
        return positions


def _record_layout(fields: Sequence[Field]) -> tuple[dict[Field, int], int]:
    """Where each field is within a table, and the table's size. Its vtable's offset comes first."""
    places, end = {}, 4
    sizes = {each: np.dtype(each.type).itemsize if each.kind == "scalar" else 4 for each in fields}
    for each in sorted(fields, key=sizes.__getitem__, reverse=True):
        places[each] = end + -end % sizes[each]
        end = places[each] + sizes[each]
    return places, end + -end % max([4, *sizes.values()])
