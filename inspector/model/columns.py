"""Typed views of many ops or tensors at once. Work on every op goes through these.

A row is an op or a tensor: of one subgraph, or of all subgraphs end to end. Each column is read on first
use, and shared between callers: do not write to it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.model.opcodes import Opcode
from inspector.model.wire.reader import Tables, Vectors

Column: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]
Ragged: TypeAlias = Vectors
"""A list of numbers for each row. `flat` has them end to end, and `rows` says whose each one is."""
Side = Literal["inputs", "outputs", "intermediates"]


def pick(column: Column, indices: Column, default: Any = 0) -> Column:
    """`column[indices]`, with `default` for an index that is -1 or out of range."""
    if not len(column):
        return np.full(len(indices), default, column.dtype)
    is_inside = (indices >= 0) & (indices < len(column))
    return np.where(is_inside, column.take(indices, mode="clip"), np.array(default, column.dtype))


class OpColumns:
    def __init__(self, table: Tables, opcodes: Sequence[Opcode]) -> None:
        self._table = table
        self._opcodes = opcodes

    def __len__(self) -> int:
        return len(self._table)

    def take(self, rows: Ints) -> "OpColumns":
        return OpColumns(self._table.take(rows), self._opcodes)

    @property
    def opcode_index(self) -> Column:
        """Each op's place in the opcode table. In a damaged file it can be beyond the table."""
        return self._table.scalars("opcode_index")

    @property
    def inputs(self) -> Ragged:
        return self.operands("inputs")

    @property
    def outputs(self) -> Ragged:
        return self.operands("outputs")

    def operands(self, side: Side) -> Ragged:
        """Tensor indices within each op's own subgraph. -1 stands for an omitted one."""
        return self._table.vectors(side)

    def by_opcode(self, value: Callable[[Opcode], Any], default: Any) -> Column:
        """A value for each op, worked out once for each opcode. An op with no opcode gets `default`."""
        values = np.array([*map(value, self._opcodes), default])
        return values.take(self.opcode_index, mode="clip")

    def where(self, test: Callable[[Opcode], bool]) -> Mask:
        return self.by_opcode(test, False)

    def named(self, *names: str) -> Mask:
        return self.where(lambda opcode: opcode.name in names)

    def option(self, table: str, name: str) -> Column:
        """An option's value, or a vector's length. Zero without options, which is how a runtime sees it."""
        schema = self._table.wire.schema
        if schema.format == "circle" and name not in schema.tables.get(table, {}):
            return np.zeros(len(self), np.int64)  # its schema is older than TFLite's
        options = self._table.members("builtin_options", table)
        is_scalar = schema.tables[table][name].kind == "scalar"
        values = options.scalars(name) if is_scalar else options.vectors(name).lengths
        return np.where(options.positions != 0, values, 0)


class TensorColumns:
    def __init__(self, table: Tables, buffer_sizes: Ints) -> None:
        self._table = table
        self._quantization = table.children("quantization")
        self._schema = table.wire.schema
        self._buffer_sizes = buffer_sizes
        self._sizes: dict[int, Column] = {}

    def __len__(self) -> int:
        return len(self._table)

    @property
    def names(self) -> list[str]:
        stored = self._table.vectors("name")
        return [stored.text(row) for row in range(len(stored))]

    @property
    def type_code(self) -> Column:
        """The format's own number for the type. TFLite and Circle differ in some."""
        return self._table.scalars("type")

    @cached_property
    def dtypes(self) -> dict[int, str]:
        """The name of each type code that occurs."""
        return {code: self._schema.dtype_name(code) for code in sorted(set(self.type_code.tolist()))}

    def by_dtype(self, value: Callable[[str], Any], dtype: Any = np.int64) -> Column:
        """A value for each tensor, worked out once for each type."""
        values = np.zeros(256, dtype)
        for code, name in self.dtypes.items():
            values[code] = value(name)
        return np.asarray(values[self.type_code])

    def typed(self, *dtypes: str) -> Mask:
        return self.by_dtype(lambda name: name in dtypes, bool)

    @property
    def shape(self) -> Ragged:
        return self._table.vectors("shape")

    @property
    def shape_signature(self) -> Ragged:
        """Empty for a tensor whose sizes are all fixed."""
        return self._table.vectors("shape_signature")

    @property
    def rank(self) -> Ints:
        return self.shape.lengths

    def size_along(self, axis: int) -> Column:
        """0 for a tensor that lacks the axis."""
        if axis not in self._sizes:
            self._sizes[axis] = self.shape.column(axis, 0)
        return self._sizes[axis]

    @property
    def buffer(self) -> Column:
        return self._table.scalars("buffer")

    @cached_property
    def nbytes(self) -> Ints:
        """The bytes that the file holds for each tensor. As for an interpreter, other files do not count."""
        return pick(self._buffer_sizes, self.buffer)

    @property
    def external_buffer(self) -> Column:
        """Its id, for a tensor whose values are in another file. Otherwise 0."""
        if "external_buffer" not in self._schema.tables["Tensor"]:
            return np.zeros(len(self), np.uint32)
        return self._table.scalars("external_buffer")

    @property
    def is_external(self) -> Mask:
        """Whether its values are in another file, and not in the model's own."""
        return np.asarray((self.external_buffer != 0) & ~self.is_constant)

    @property
    def is_constant(self) -> Mask:
        return self.nbytes > 0

    @property
    def is_variable(self) -> Mask:
        return self._table.scalars("is_variable")

    @property
    def is_sparse(self) -> Mask:
        return np.not_equal(self._table.children("sparsity").positions, 0)

    @property
    def has_quantization_table(self) -> Mask:
        """Converters also write an empty one."""
        return np.not_equal(self._quantization.positions, 0)

    @property
    def is_blockwise(self) -> Mask:
        code = self._schema.enums["QuantizationDetails"]["BlockwiseQuantization"]
        return np.asarray(self._quantization.scalars("details_type") == code)

    @property
    def scales(self) -> Ragged:
        return self._quantization.vectors("scale")

    @cached_property
    def first_scale(self) -> Column:
        """0 for a tensor that has none."""
        return self.scales.column(0, 0)

    @property
    def zero_points(self) -> Ragged:
        return self._quantization.vectors("zero_point")

    @cached_property
    def first_zero_point(self) -> Column:
        return self.zero_points.column(0, 0)

    def is_asymmetric(self, rows: Ints) -> Mask:
        """For some tensors, whether any channel has a zero point other than 0. Reads only theirs."""
        stored = self.zero_points
        own = Vectors(self._table.wire, "int64", pick(stored.starts, rows), pick(stored.lengths, rows))
        return own.rows_with(own.flat != 0)

    @property
    def quantized_dimension(self) -> Column:
        return self._quantization.scalars("quantized_dimension")
