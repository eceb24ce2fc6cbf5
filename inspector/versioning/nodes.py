"""The facts that version rules ask about, read for many nodes at once."""

from functools import cached_property
from typing import Any, NamedTuple

from inspector.model.columns import Column, Ints, OpColumns, Side, pick
from inspector.model.model import Model


class Slot(NamedTuple):
    """A place among a node's tensors, and what people call it."""

    side: Side
    position: int
    label: str


class OpBatch:
    """Some rows of a model's ops, all of one kind."""

    def __init__(self, model: Model, rows: Ints) -> None:
        self.model = model
        self.tensors = model.tensor_columns
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def at(self, slot: Slot) -> Ints:
        """The row of each node's tensor in this slot. -1 if it has none."""
        return self.model.layout.operand_rows_at(slot.side, slot.position)[self._rows]

    def read(self, column: Column, slot: Slot, default: Any = 0) -> Column:
        """A column of `tensors`, for each node's tensor in this slot."""
        return pick(column, self.at(slot), default)

    def rank(self, slot: Slot) -> Column:
        return self.read(self.tensors.rank, slot)

    def size(self, slot: Slot, axis: int) -> Column:
        return self.read(self.tensors.size_along(axis), slot)

    def scale(self, slot: Slot) -> Column:
        return self.read(self.tensors.first_scale, slot)

    def scale_count(self, slot: Slot) -> Column:
        return self.read(self.tensors.scales.lengths, slot)

    @property
    def input_count(self) -> Ints:
        return self.model.op_columns.inputs.lengths[self._rows]

    @cached_property
    def _ops(self) -> OpColumns:
        return self.model.op_columns.take(self._rows)

    def option(self, table: str, name: str) -> Column:
        return self._ops.option(table, name)
