"""The facts that version rules ask about, read for many nodes at once."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector.model.model import Model
from inspector.model.opcodes import Opcode

Column = NDArray[Any]

NO_TYPE = -128
"""The type code of a tensor that the node does not have."""


def rows_where(model: Model, test: Callable[[Opcode], bool]) -> Column:
    """The rows of `model.op_table` whose opcode passes the test."""
    entries = [opcode.index for opcode in model.opcode_table if test(opcode)]
    return np.flatnonzero(np.isin(model.op_table.scalars("opcode_index"), entries))


class Slot(NamedTuple):
    """A place among a node's tensors, and what people call it."""

    side: str
    position: int
    label: str


class ModelColumns:
    """Columns over the ops and tensors of all subgraphs, end to end. Each is read when first asked for.

    A tensor column has one more element than there are tensors, so that index -1 reads as "absent".
    """

    def __init__(self, model: Model) -> None:
        self.model = model
        self._cache: dict[object, Column] = {}
        self._shapes = model.tensor_table.vectors("shape")
        self._quantization = model.tensor_table.children("quantization")

    @cached_property
    def _tensor_ranges(self) -> tuple[Column, Column]:
        """For each op, where its subgraph's tensors start and how many there are."""
        subgraphs = self.model.root.children("subgraphs")
        tensors, op_counts = subgraphs.vectors("tensors"), subgraphs.vectors("operators").lengths
        return np.repeat(tensors.bounds[:-1], op_counts), np.repeat(tensors.lengths, op_counts)

    def tensor_at(self, slot: Slot) -> Column:
        if slot[:2] not in self._cache:
            starts, counts = self._tensor_ranges
            local = self.model.op_table.vectors(slot.side).column(slot.position, -1)
            self._cache[slot[:2]] = np.where((local >= 0) & (local < counts), starts + local, -1)
        return self._cache[slot[:2]]

    def size(self, axis: int) -> Column:
        if axis not in self._cache:
            self._cache[axis] = np.append(self._shapes.column(axis, 0), np.int64(0))
        return self._cache[axis]

    @cached_property
    def dtype(self) -> Column:
        return np.append(self.model.tensor_table.scalars("type"), np.int64(NO_TYPE))

    @cached_property
    def rank(self) -> Column:
        return np.append(self._shapes.lengths, 0)

    @cached_property
    def scale(self) -> Column:
        return np.append(self._quantization.vectors("scale").column(0, 0), np.float32(0))

    @cached_property
    def scale_count(self) -> Column:
        return np.append(self._quantization.vectors("scale").lengths, 0)

    @cached_property
    def has_quantization_table(self) -> Column:
        return np.append(self._quantization.positions != 0, False)

    @cached_property
    def is_blockwise(self) -> Column:
        code = self.model.schema.enums["QuantizationDetails"]["BlockwiseQuantization"]
        return np.append(self._quantization.scalars("details_type") == code, False)

    @cached_property
    def is_sparse(self) -> Column:
        return np.append(self.model.tensor_table.children("sparsity").positions != 0, False)


class Nodes:
    """Some of a model's ops, all of one kind."""

    def __init__(self, columns: ModelColumns, rows: Column) -> None:
        self.columns = columns
        self.schema = columns.model.schema
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def at(self, slot: Slot) -> Column:
        """Each node's tensor in this slot, as an index into the tensor columns."""
        tensors: Column = self.columns.tensor_at(slot)[self._rows]
        return tensors

    @property
    def input_count(self) -> Column:
        counts: Column = self.columns.model.op_table.vectors("inputs").lengths[self._rows]
        return counts

    @cached_property
    def _ops(self) -> Any:
        return self.columns.model.op_table.take(self._rows)

    def option(self, table: str, name: str) -> Column:
        """An option's value, or a vector's length. Zero without options, which is how a runtime sees it."""
        if self.schema.format == "circle" and name not in self.schema.tables.get(table, {}):
            return np.zeros(len(self), np.int64)  # its schema trails TFLite's
        field = self.schema.tables[table][name]
        options = self._ops.members("builtin_options", table)
        values = options.scalars(name) if field.kind == "scalar" else options.vectors(name).lengths
        return np.where(options.positions != 0, values, 0)
