"""Reading flatbuffer tables by schema: many at a time as numpy columns, or one at a time as a dict.

`Tables.verify` checks every offset once, in bulk. All other reads rely on that.
"""

import struct
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import ModelError
from inspector.model.schema import Field, Schema
from inspector.model.wire.source import Source

Positions = NDArray[np.int64]

MAX_TABLES = 5_000_000
"""Of one kind in one model: ops, tensors, buffers."""
MAX_ELEMENTS = 50_000_000
"""In one field over all tables, weights aside."""
MAX_SHARING = 16
"""Offsets may alias, so a small file can describe a huge model. A field may total this many file sizes."""
SMALL = 2**20
"""Below this many bytes or elements, no limit that is a ratio applies."""

SCALAR_FORMATS = {
    "bool": "<?", "int8": "<b", "uint8": "<B", "int16": "<h", "uint16": "<H", "int32": "<i", "uint32": "<I",
    "int64": "<q", "uint64": "<Q", "float32": "<f", "float64": "<d",
}  # fmt: skip
_SCALAR_TYPES = {name: np.dtype(layout) for name, layout in SCALAR_FORMATS.items()}


class Wire:
    """A flatbuffer and its schema."""

    def __init__(self, source: Source, schema: Schema) -> None:
        self.source = source
        self.schema = schema

    def damaged(self, cause: str) -> ModelError:
        return ModelError(
            f"{self.source.path or self.source.name} is truncated or corrupt: {cause}. "
            "Download or convert it again."
        )

    def require_modest(self, total_bytes: int, what: str) -> None:
        if total_bytes > SMALL + MAX_SHARING * self.source.size:
            raise self.damaged(
                f"{what} would expand to over the limit of {MAX_SHARING} times the file's size"
            )

    def require_inside(self, starts: Positions, sizes: Positions | int, what: str) -> None:
        size = self.source.size
        # Without their sign, negative numbers are too large. On a few, counting is quicker than `any`.
        if isinstance(sizes, int):
            outside = np.count_nonzero(starts.view(np.uint64) > size - sizes)
        else:
            lengths = sizes.view(np.uint64)
            outside = np.count_nonzero((lengths > size) | (starts.view(np.uint64) > size - lengths))
        if outside:
            raise self.outside(what)

    def outside(self, what: str) -> ModelError:
        return self.damaged(f"{what} lies outside the file's {self.source.size:,} bytes")

    def gather(self, positions: Positions, dtype: str, what: str = "a value") -> NDArray[Any]:
        """The positions must not be negative. One that is too large means that `what` is damaged."""
        try:
            return self.source.gather(positions, _SCALAR_TYPES[dtype])
        except IndexError:
            raise self.outside(what) from None

    def follow(self, positions: Positions, what: str = "an offset") -> Positions:
        targets: Positions = positions + self.gather(positions, "uint32", what)
        return targets

    def root(self, table: str) -> "Tables":
        self.require_inside(np.zeros(1, np.int64), 8, "the header")
        return Tables(self, table, self.follow(np.zeros(1, np.int64)))

    def read(self, table: str, position: int, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """One table and all below it, with the schema's field names.

        Scalars are always present, enums by name where it is known. Other fields are left out when
        absent. Vectors are read-only arrays. A union `x` comes with `x_type`.
        `given` stands for what some of the table's own children hold, which are then not read.
        """
        unpack = self.source.unpack
        vtable = position - unpack("<i", position)[0]
        slot_count = unpack("<H", vtable)[0] // 2 - 2
        offsets = unpack(f"<{slot_count}H", vtable + 4)
        values: dict[str, Any] = {}
        for name, field in self.schema.tables[table].items():
            offset = offsets[field.slot] if field.slot < slot_count else 0
            at = position + offset
            if field.kind == "scalar":
                value = unpack(SCALAR_FORMATS[field.type], at)[0] if offset else field.default
                values[name] = (field.enum and self.schema.enum_name(field.enum, value)) or value
            elif offset and given and name in given:
                values[name] = given[name]
            elif offset:
                target = at + unpack("<I", at)[0]
                if field.kind != "union":
                    values[name] = self._read_child(field, target)
                elif (member := values[name + "_type"]) in self.schema.tables:
                    values[name] = self.read(member, target)
        return values

    def _read_child(self, field: Field, target: int) -> Any:
        if field.kind == "table":
            return self.read(field.type, target)
        length = self.source.unpack("<I", target)[0]
        start = target + 4
        if field.kind == "string":
            return decode_text(self.source.read(start, length))
        if field.kind == "vector":
            item = _SCALAR_TYPES[field.type]
            return np.frombuffer(self.source.read(start, length * item.itemsize), item)
        jumps = self.source.unpack(f"<{length}I", start)
        return [self.read(field.type, start + 4 * index + jump) for index, jump in enumerate(jumps)]


class EscapedText(str):
    """A name that is not UTF-8. Escapes keep its bytes visible, and `stored` lets it be written back."""

    stored: bytes


def decode_text(data: bytes | memoryview) -> str:
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        text = EscapedText(data, "utf-8", "backslashreplace")
        text.stored = bytes(data)
        return text


def distinct_values(values: Positions) -> tuple[Positions, Positions]:
    """In order, and the place of each value among them. `np.unique` takes three times as long for this."""
    if len(values) == 1:
        return values, np.zeros(1, np.int64)
    ordered = np.sort(values)
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    distinct = ordered[is_first]
    return distinct, distinct.searchsorted(values)


class Vectors:
    """One vector field of many tables. An absent vector is empty, and starts at 0."""

    def __init__(self, wire: Wire, dtype: str, starts: Positions, lengths: Positions) -> None:
        self._wire = wire
        self._dtype = dtype
        self._item = _SCALAR_TYPES[dtype]
        self.starts = starts
        self.lengths = lengths

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, row: int) -> tuple[Any, ...]:
        length = self.lengths.item(row)
        data = self._wire.source.read(self.starts.item(row), length * self._item.itemsize)
        return struct.unpack(f"<{length}{SCALAR_FORMATS[self._dtype][1]}", data)

    def take(self, rows: slice | NDArray[Any]) -> "Vectors":
        return Vectors(self._wire, self._dtype, self.starts[rows], self.lengths[rows])

    def array(self, row: int) -> NDArray[Any]:
        size = self.lengths.item(row) * self._item.itemsize
        return np.frombuffer(self._wire.source.read(self.starts.item(row), size), self._item)

    def text(self, row: int) -> str:
        return decode_text(self._wire.source.read(self.starts.item(row), self.lengths.item(row)))

    def column(self, index: int, default: Any) -> NDArray[Any]:
        """Element `index` of every row, or `default` where the row is too short."""
        values = np.full(len(self), default, self._item)
        long_enough = self.lengths > index
        values[long_enough] = self._wire.gather(
            self.starts[long_enough] + index * self._item.itemsize, self._dtype
        )
        return values

    @cached_property
    def bounds(self) -> Positions:
        """Row `i` is `flat[bounds[i]:bounds[i + 1]]`."""
        bounds = np.zeros(len(self.lengths) + 1, np.int64)
        self.lengths.cumsum(out=bounds[1:])
        return bounds

    @cached_property
    def rows(self) -> Positions:
        """The row of each element of `flat`."""
        if self.bounds[-1] > MAX_ELEMENTS:
            raise self._wire.damaged(f"a field holds more than the limit of {MAX_ELEMENTS:,} numbers")
        return np.arange(len(self)).repeat(self.lengths)

    @property
    def slots(self) -> Positions:
        """The place of each element of `flat` within its own row."""
        return np.arange(len(self.rows)) - self.bounds[self.rows]

    def rows_with(self, elements: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each row, whether it has one of the marked elements of `flat`."""
        found = np.zeros(len(self), bool)
        found[self.rows[elements]] = True
        return found

    @property
    def positions(self) -> Positions:
        """The byte position of each element of `flat`."""
        size = self._item.itemsize
        row_origins = (self.starts - self.bounds[:-1] * size)[self.rows]
        return row_origins + np.arange(len(row_origins)) * size

    @cached_property
    def flat(self) -> NDArray[Any]:
        """All rows, end to end."""
        return self._wire.gather(self.positions, self._dtype)


class Tables:
    """Many tables of one type, read a column at a time. Position 0 stands for an absent table.

    Columns are cached, and shared between callers: do not write to them.
    """

    def __init__(self, wire: Wire, table: str, positions: Positions) -> None:
        self.wire = wire
        self.table = table
        self.positions = positions
        self._fields = wire.schema.tables[table]
        self._scalars: dict[str, NDArray[Any]] = {}
        self._vectors: dict[str, Vectors] = {}
        self._children: dict[str, Tables] = {}

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: slice | NDArray[Any]) -> "Tables":
        positions = self.positions[rows]
        is_everything = isinstance(rows, slice) and rows.step is None and len(positions) == len(self)
        return self if is_everything else _Rows(self, rows)

    def blank(self, table: str, count: int) -> "Tables":
        """Absent tables of another type, whose fields a copy can fill in."""
        return Tables(self.wire, table, np.zeros(count, np.int64))

    def read(self, row: int) -> dict[str, Any]:
        position = self.positions.item(row)
        return self.wire.read(self.table, position) if position else {}

    @cached_property
    def _vtables(self) -> tuple[Positions, Positions, Positions]:
        """The distinct vtables' positions and sizes, and which one each row uses. Writers share them."""
        wire, what = self.wire, f"a {self.table} table"
        vtables = np.where(self.positions, self.positions - wire.gather(self.positions, "int32", what), 0)
        distinct, which = distinct_values(vtables)
        wire.require_inside(distinct, 4, what)
        sizes = np.where(distinct, wire.gather(distinct, "uint16"), 4).astype(np.int64)
        if np.count_nonzero(distinct + sizes > wire.source.size):
            raise wire.outside(what)
        if np.count_nonzero((sizes < 4) | (sizes & 1)) or np.count_nonzero(self.positions[vtables == 0]):
            raise wire.damaged(f"{what} has no valid layout")
        return distinct, sizes, which

    @cached_property
    def _field_offsets(self) -> Positions:
        """For each distinct vtable and each slot of the schema, where in its table the field is, or 0."""
        distinct, sizes, _ = self._vtables
        entries = 4 + 2 * np.arange(max((field.slot for field in self._fields.values()), default=0) + 1)
        is_listed = sizes[:, None] > entries
        offsets = np.zeros(is_listed.shape, np.int64)
        offsets[is_listed] = self.wire.gather((distinct[:, None] + entries)[is_listed], "uint16")
        return offsets

    @cached_property
    def _stored_slots(self) -> list[bool]:
        is_stored: list[bool] = np.logical_or.reduce(self._field_offsets).tolist()
        return is_stored

    def stores(self, name: str) -> bool:
        """Whether any of the tables stores this field."""
        return self._stored_slots[self._fields[name].slot]

    def field_positions(self, name: str) -> tuple[Positions, Positions]:
        """The rows that store a field, and its byte position in each."""
        slot, which = self._fields[name].slot, self._vtables[2]
        if not self._stored_slots[slot]:
            return which[:0], which[:0]
        offsets = self._field_offsets[:, slot][which]
        (rows,) = offsets.nonzero()
        return rows, (self.positions + offsets)[rows]

    def _targets(self, name: str) -> tuple[Positions, Positions]:
        rows, positions = self.field_positions(name)
        if not len(rows):
            return rows, positions
        return rows, self.wire.follow(positions, f"{self.table}.{name}")

    def scalars(self, name: str) -> NDArray[Any]:
        if name not in self._scalars:
            field = self._fields[name]
            values = np.empty(len(self), _SCALAR_TYPES[field.type])
            values.fill(field.default)
            rows, positions = self.field_positions(name)
            if len(rows):
                values[rows] = self.wire.gather(positions, field.type, f"{self.table}.{name}")
            self._scalars[name] = values
        return self._scalars[name]

    def vectors(self, name: str) -> Vectors:
        """A field that is a vector or a string. For a vector of tables, only the lengths mean anything."""
        if name not in self._vectors:
            field, what = self._fields[name], f"{self.table}.{name}"
            dtype = "uint32" if field.kind == "tables" else field.type
            starts, lengths = np.zeros(len(self), np.int64), np.zeros(len(self), np.int64)
            rows, targets = self._targets(name)
            if len(rows):
                starts[rows] = targets + 4
                lengths[rows] = self.wire.gather(targets, "uint32", what)
                # Neither is negative, and their sum is far from what 64 bits hold.
                if np.count_nonzero(starts + lengths * _SCALAR_TYPES[dtype].itemsize > self.wire.source.size):
                    raise self.wire.outside(what)
            self._vectors[name] = Vectors(self.wire, dtype, starts, lengths)
        return self._vectors[name]

    def children(self, name: str) -> "Tables":
        """For a table field, one row for each of ours. For a vector of tables, all of them end to end."""
        if name not in self._children:
            field = self._fields[name]
            if field.kind == "tables":
                vectors = self.vectors(name)
                limit = min(MAX_TABLES, self.wire.source.size // 4)  # each needs an offset of its own
                if vectors.bounds[-1] > limit:
                    raise self.wire.damaged(f"it lists more {name} than the limit of {limit:,} for its size")
                positions = self.wire.follow(vectors.positions)
            else:
                positions = self._table_positions(name)
            self._children[name] = Tables(self.wire, field.type, positions)
        return self._children[name]

    def children_of(self, row: int, name: str) -> "Tables":
        """The vector of tables that one row holds."""
        bounds = self.vectors(name).bounds
        return self.children(name).take(slice(bounds[row], bounds[row + 1]))

    def member_types(self, union: str) -> list[str]:
        """The known tables that a union field holds in some row."""
        codes = np.flatnonzero(np.bincount(self.scalars(union + "_type"))).tolist()
        tables = (self.wire.schema.union_table(self._fields[union].type, code) for code in codes)
        return [table for table in tables if table]

    def members(self, union: str, table: str) -> "Tables":
        """A union field, one row for each of ours: absent wherever it holds another type than `table`."""
        key = f"{union}.{table}"
        if key not in self._children:
            code = self.wire.schema.enums[self._fields[union].type][table]
            positions = np.where(self.scalars(union + "_type") == code, self._table_positions(union), 0)
            self._children[key] = Tables(self.wire, table, positions)
        return self._children[key]

    def _table_positions(self, name: str) -> Positions:
        positions = np.zeros(len(self), np.int64)
        rows, targets = self._targets(name)
        positions[rows] = targets
        return positions

    @cached_property
    def _below(self) -> list["Tables"]:
        """All the tables that these hold, one group of a type at a time. The schemas do not recurse."""
        groups = []
        for name, field in self._fields.items():
            if field.kind == "union" and self.stores(name):
                codes, positions = self.scalars(name + "_type"), self._table_positions(name)
                for code in np.flatnonzero(np.bincount(codes)).tolist():
                    if table := self.wire.schema.union_table(field.type, code):
                        groups += Tables(self.wire, table, positions[codes == code]).walk()
            elif field.kind in ("table", "tables") and self.stores(name):
                groups += self.children(name).walk()
        return groups

    def walk(self) -> list["Tables"]:
        """These tables and all below them."""
        return [self, *self._below] if np.count_nonzero(self.positions) else []

    def verify(self) -> None:
        """Raise ModelError unless everything reachable from these tables is inside the file."""
        for tables in self.walk():
            _ = tables._vtables  # a table with no fields still has one to check
            for name, field in tables._fields.items():
                if not tables.stores(name):
                    continue
                if field.kind == "scalar":
                    tables.scalars(name)
                elif field.kind in ("vector", "string"):
                    lengths = tables.vectors(name).lengths
                    if tables.table != "Buffer":  # equal weights are shared on purpose, and read as views
                        self.wire.require_modest(int(lengths.sum()), f"{tables.table}.{name}")

    def unknown_fields(self) -> Iterator[str]:
        """What these tables, and those below, hold that the schema cannot describe."""
        for tables in self.walk():
            distinct, sizes, _ = tables._vtables
            known = 6 + 2 * max((field.slot for field in tables._fields.values()), default=-1)
            read, longer = self.wire.source.read, sizes > known
            ranges = zip(distinct[longer].tolist(), sizes[longer].tolist(), strict=True)
            if any(bytes(read(start + known, size - known)).strip(b"\0") for start, size in ranges):
                yield f"a field of {tables.table}"
            for name, field in tables._fields.items():
                if field.kind == "union" and tables.stores(name + "_type"):
                    for code in np.flatnonzero(np.bincount(tables.scalars(name + "_type"))).tolist():
                        if self.wire.schema.enum_name(field.type, code) is None:
                            yield f"{tables.table}.{name} of type {code}"


class _Rows(Tables):
    """Some rows of other tables. To pick them from a column that was read is quicker than to read it."""

    def __init__(self, whole: Tables, rows: slice | NDArray[Any]) -> None:
        super().__init__(whole.wire, whole.table, whole.positions[rows])
        self._whole, self._rows = whole, rows

    @cached_property
    def _stored_slots(self) -> list[bool]:
        whole = self._whole
        is_used = np.zeros(len(whole._field_offsets), bool)
        is_used[whole._vtables[2][self._rows]] = True
        is_stored: list[bool] = np.logical_or.reduce(whole._field_offsets[is_used]).tolist()
        return is_stored

    def scalars(self, name: str) -> NDArray[Any]:
        if name not in self._scalars and name in self._whole._scalars:
            self._scalars[name] = self._whole._scalars[name][self._rows]
        return super().scalars(name)

    def vectors(self, name: str) -> Vectors:
        if name not in self._vectors and name in self._whole._vectors:
            self._vectors[name] = self._whole._vectors[name].take(self._rows)
        return super().vectors(name)

    def children(self, name: str) -> Tables:
        if (
            name not in self._children
            and name in self._whole._children
            and self._fields[name].kind == "table"
        ):
            self._children[name] = self._whole._children[name].take(self._rows)
        return super().children(name)
