"""Changing a few fields of a model while every other byte stays where it is.

Flatbuffer offsets point forward, so a field can be pointed at new data that is added at the end. Nothing
is parsed and written back, which keeps outside buffers, NPU bytecode and fields that we do not know.
"""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from inspector.errors import ModelError
from inspector.model.edit.tree import require_known, require_movable
from inspector.model.schema import Field
from inspector.model.wire.extents import Extent, Piece, joined, overwritten
from inspector.model.wire.reader import SCALAR_FORMATS, Tables
from inspector.model.wire.writer import BUFFER_ALIGNMENT, MAX_FLATBUFFER, Writer

if TYPE_CHECKING:
    from inspector.model.model import Model

_PAGE = 4096


class Patch:
    """Collects changes to one model. Change each table at most once."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._writes: list[tuple[int, bytes]] = []
        self._links: list[tuple[int, int]] = []
        self._added = bytearray()

    def set_rows(self, owner: Tables, name: str, changes: dict[int, dict[str, Any]]) -> None:
        """Give fields new values, by row of `owner.children(name)`."""
        tables, slots = owner.children(name), owner.vectors(name).positions
        _, which, counts = np.unique(tables.positions, return_inverse=True, return_counts=True)
        fields = self._model.schema.tables[tables.table]
        places = {field: _places(tables, field) for field in {f for row in changes.values() for f in row}}
        rewritten = []
        for row, values in changes.items():
            # A field at its default has no room in its table, and a shared table is not ours alone.
            if counts[which[row]] > 1 or not all(places[field][row] for field in values):
                rewritten.append(row)
                self._link(slots.item(row), Field(name, 0, "table", tables.table), tables.read(row) | values)
                continue
            for field, value in values.items():
                self._set(places[field].item(row), fields[field], value)
        require_known(self._model, tables.take(np.array(rewritten, int)))

    def erase(self, start: int, size: int) -> None:
        """Overwrite bytes that nothing will point at any more."""
        self._writes.append((start, bytes(size)))

    def replace_list(self, name: str, entries: list[dict[str, Any]]) -> None:
        """Replace one of the model's own lists of tables, which must be present."""
        root = self._model.root
        require_known(self._model, root.children(name))
        self._link(_places(root, name).item(0), self._model.schema.tables["Model"][name], entries)

    def _set(self, place: int, field: Field, value: Any) -> None:
        if field.kind == "scalar":
            self._writes.append((place, struct.pack(SCALAR_FORMATS[field.type], value)))
        else:
            self._link(place, field, value)

    def _link(self, place: int, field: Field, value: Any) -> None:
        writer = Writer(self._model.schema)
        fragment = writer.finish(writer.child(field, value))
        self._added += bytes(-len(self._added) % BUFFER_ALIGNMENT)
        self._links.append((place, len(self._added) + int.from_bytes(fragment[:4], "little")))
        self._added += fragment

    def apply(self, *, only_runs: bool = False) -> Model:
        """A damaged file may store two things in one place, so the result is verified unless it only runs."""
        model = self._model
        end = cut = model.associated_files.start
        if self._added and end + len(self._added) > MAX_FLATBUFFER:
            cut = self._make_room_before_outside_data()
        pieces: list[Piece] = []
        size = cut
        if self._added:
            start = cut + -cut % BUFFER_ALIGNMENT
            self._writes += [(place, struct.pack("<I", start + at - place)) for place, at in self._links]
            pieces += [bytes(start - cut), self._added]
            size = start + len(self._added)
        if cut < end:
            padding = (cut - size) % _PAGE
            self._shift_outside_data(size + padding - cut)
            pieces += [bytes(padding), model.extent(cut, end - cut)]
            size += padding + end - cut
        is_moved = size != end or (model.associated_files.damage and self._added)
        pieces.append(model.associated_files.moved_to(size) if is_moved else model.extent(end))
        whole = Extent(joined([model.extent(0, cut), *pieces], model.name, copy_below=0))
        return model.with_pieces(overwritten(whole, self._writes), verify=not only_runs, lazy=only_runs)

    def _outside_fields(self) -> tuple[list[int], list[int]]:
        """Where the offsets of outside data are stored, and their values."""
        model = self._model
        fields = ((model.root.children("buffers"), "offset"), (model.op_table, "large_custom_options_offset"))
        places = np.unique(np.concatenate([tables.field_positions(name)[1] for tables, name in fields]))
        offsets = model.root.wire.gather(places, "uint64")
        return places[offsets > 1].tolist(), offsets[offsets > 1].tolist()

    def _make_room_before_outside_data(self) -> int:
        """An offset cannot reach the end of a file over 2 GB, so new data goes before its weights."""
        require_movable(self._model)
        cut = min(self._outside_fields()[1], default=MAX_FLATBUFFER)
        if cut + len(self._added) > MAX_FLATBUFFER or any(place >= cut for place, _ in self._links):
            raise ModelError(f"{self._model.name} has no room for this edit within a flatbuffer's 2 GB.")
        return cut

    def _shift_outside_data(self, shift: int) -> None:
        edited = {place for place, _ in self._writes}
        for place, offset in zip(*self._outside_fields(), strict=True):
            if place not in edited:
                self._writes.append((place, struct.pack("<Q", offset + shift)))


def _places(tables: Tables, name: str) -> np.ndarray[Any, Any]:
    """For each row, where it stores a field, or 0."""
    places = np.zeros(len(tables), np.int64)
    rows, positions = tables.field_positions(name)
    places[rows] = positions
    return places
