"""Ops as a delegate's rules see them, grouped so that a rule runs once for all the ops that look alike."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.model.dtypes import BITS
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.wire.reader import Ints, Vectors

Mask = NDArray[np.bool_]
Digests = NDArray[np.uint64]

MAX_PARAMETER_BYTES = 128
"""Axes, paddings and strides are smaller than this. Larger constants are weights, which rules do not read."""
MAX_RANK = 16
"""Dimensions beyond these count for nothing in a size, so that a damaged shape cannot make a huge number."""
MAX_SHOWN = 8


@dataclass(slots=True)
class Operand:
    """An input or output of a node. One that is omitted has the type "none" and no dimensions."""

    dtype: str = "none"
    shape: tuple[int, ...] = ()
    constant: bool = False
    variable: bool = False
    quantized: bool = False
    values: tuple[int, ...] | None = None
    """The content of a small integer constant."""
    vague: bool = False
    """A size other than the batch is a placeholder, which the runtime works out afresh."""

    @property
    def runtime(self) -> bool:
        return not self.constant and self.dtype != "none"

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape[:MAX_RANK])

    def dim(self, axis: int) -> int:
        """0 for an axis that the tensor lacks."""
        return self.shape[axis] if -self.rank <= axis < self.rank else 0

    def __str__(self) -> str:
        if self.dtype == "none":
            return "none"
        dims = ", ".join(map(str, self.shape[:MAX_SHOWN])) + ", …" * (self.rank > MAX_SHOWN)
        return f"{'constant ' * self.constant}{self.dtype}[{dims}]"


OMITTED = Operand()


class Node:
    """One op. Only read from `op` what `Nodes` groups by, or the ops that look alike may be misjudged."""

    def __init__(self, op: Op, inputs: list[Operand], outputs: list[Operand]) -> None:
        self.op = op
        opcode = op.opcode
        self.name, self.version, self.kind = opcode.name, opcode.version, opcode.kind
        self.inputs = inputs
        self.outputs = outputs
        self.runtime_inputs = sum(operand.runtime for operand in inputs)
        self.constant_inputs = sum(operand.constant for operand in inputs)

    def input(self, position: int = 0) -> Operand:
        return self.inputs[position] if position < len(self.inputs) else OMITTED

    def output(self, position: int = 0) -> Operand:
        return self.outputs[position] if position < len(self.outputs) else OMITTED

    @cached_property
    def _options(self) -> dict[str, Any]:
        return self.op.options

    def option(self, name: str, default: Any = 0) -> Any:
        """A runtime gives an op that has no options table all zeros, and not the schema's defaults."""
        return self._options.get(name, default)

    @property
    def activation(self) -> Any:
        return self.option("fused_activation_function", "NONE")

    def __str__(self) -> str:
        return f"{_listed(self.inputs)} → {_listed(self.outputs)}"


def _listed(operands: list[Operand]) -> str:
    return ", ".join(map(str, operands[:MAX_SHOWN])) + ", …" * (len(operands) > MAX_SHOWN) or "nothing"


def ops_named(subgraph: Subgraph, *names: str) -> Mask:
    entries = [opcode.index for opcode in subgraph.model.opcode_table if opcode.name in names]
    return np.isin(subgraph.op_table.scalars("opcode_index"), entries)


def tensors_typed(subgraph: Subgraph, *dtypes: str) -> Mask:
    known = subgraph.model.schema.enums["TensorType"]
    codes = [known[dtype.upper()] for dtype in dtypes if dtype.upper() in known]
    return np.isin(subgraph.tensor_table.scalars("type"), codes)


def stored_sizes(subgraph: Subgraph) -> Ints:
    """For each tensor, the bytes that the file holds for it: more than 0 for a constant."""
    return pick(subgraph.model.buffer_sizes, subgraph.tensor_table.scalars("buffer"), 0)


def dense_bytes(tensor: Tensor) -> int:
    """The memory that a computed tensor takes; 0 for a type with no fixed size."""
    return abs(math.prod(tensor.shape[:MAX_RANK])) * BITS.get(tensor.dtype, 0) // 8


def pick(column: NDArray[Any], indices: NDArray[Any], default: Any) -> NDArray[Any]:
    """`column[indices]`, with `default` for an index that is -1 or out of range."""
    inside = (indices >= 0) & (indices < len(column))
    values = np.full(len(indices), default, column.dtype)
    values[inside] = column[indices[inside]]
    return values


def ops_touching(subgraph: Subgraph, side: str, tensors: Mask) -> Mask:
    """The ops that have one of these tensors among their "inputs" or "outputs"."""
    operands = subgraph.op_table.vectors(side)
    found = np.zeros(len(operands), bool)
    found[operands.rows[pick(tensors, operands.flat, False)]] = True
    return found


def tensors_of(subgraph: Subgraph, side: str, ops: Mask) -> Mask:
    """The tensors that are among the "inputs" or "outputs" of these ops."""
    operands = subgraph.op_table.vectors(side)
    indices = operands.flat[ops[operands.rows]]
    found = np.zeros(len(subgraph.tensor_table), bool)
    found[indices[(indices >= 0) & (indices < len(found))]] = True
    return found


def handed_on(subgraph: Subgraph, ops: Mask) -> Mask:
    """The tensors that these ops hand to any other op, or out of the subgraph."""
    leaving = np.isin(np.arange(len(subgraph.tensor_table)), subgraph.output_indices)
    return tensors_of(subgraph, "outputs", ops) & (tensors_of(subgraph, "inputs", ~ops) | leaving)


class Nodes:
    """The ops of a subgraph, in groups that agree in opcode, options and operands.

    `folded` marks computed tensors that the delegate treats as constants.
    """

    def __init__(self, subgraph: Subgraph, folded: Mask | None = None) -> None:
        self._subgraph = subgraph
        self._sizes = stored_sizes(subgraph)
        self._constant = self._sizes > 0 if folded is None else (self._sizes > 0) | folded
        self._quantized = subgraph.tensor_table.children("quantization").vectors("scale").lengths > 0
        self._values = self._parameter_values()
        tensors = self._tensor_digests()
        self._tensor_groups = np.unique(tensors, return_inverse=True)[1].tolist()
        self._operands: dict[int, Operand] = {}
        _, self._examples, self.group_of = np.unique(
            self._op_digests(tensors), return_index=True, return_inverse=True
        )

    def __iter__(self) -> Iterator[Node]:
        """One node for each group, in the order of the numbers in `group_of`."""
        operand = self._operand
        for index in self._examples.tolist():
            op = Op(self._subgraph, index)
            yield Node(op, list(map(operand, op.input_indices)), list(map(operand, op.output_indices)))

    def _operand(self, index: int) -> Operand:
        if not 0 <= index < len(self._tensor_groups):
            return OMITTED
        group = self._tensor_groups[index]
        if group not in self._operands:
            tensor = Tensor(self._subgraph, index)
            self._operands[group] = Operand(
                tensor.dtype,
                tensor.shape,
                self._constant.item(index),
                tensor.is_variable,
                self._quantized.item(index),
                self._values.get(index),
                -1 in tensor.shape_signature[1:],
            )
        return self._operands[group]

    def _parameter_values(self) -> dict[int, tuple[int, ...]]:
        subgraph, values = self._subgraph, {}
        small = (self._sizes > 0) & (self._sizes <= MAX_PARAMETER_BYTES) & ~self._quantized
        buffers = subgraph.tensor_table.scalars("buffer")
        for dtype, code, width in (("int32", "i", 4), ("int64", "q", 8)):
            indices = np.flatnonzero(small & tensors_typed(subgraph, dtype) & (self._sizes % width == 0))
            for index, buffer in zip(indices.tolist(), buffers[indices].tolist(), strict=True):
                values[index] = tuple(subgraph.model.buffer(buffer).cast(code))  # type: ignore[call-overload]
        return values

    def _tensor_digests(self) -> Digests:
        subgraph, table = self._subgraph, self._subgraph.tensor_table
        contents, distinct = np.zeros(len(table), np.int64), dict[tuple[int, ...], int]()
        contents[list(self._values)] = [
            distinct.setdefault(v, len(distinct) + 1) for v in self._values.values()
        ]
        # Rules look at what a concatenation's constants hold, and at the neighbours of a boolean.
        joined = tensors_of(subgraph, "inputs", ops_named(subgraph, "CONCATENATION")) & self._constant
        shapes, signatures = table.vectors("shape"), table.vectors("shape_signature")
        return _mix(
            _row_digests(shapes, shapes.flat),
            _row_digests(signatures, signatures.flat),
            table.scalars("type"),
            table.scalars("is_variable"),
            self._constant,
            self._quantized,
            contents,
            np.where(joined, table.scalars("buffer"), 0),
            np.where(tensors_typed(subgraph, "bool"), np.arange(len(table)) + 1, 0),
        )

    def _op_digests(self, tensors: Digests) -> Digests:
        subgraph, table = self._subgraph, self._subgraph.op_table
        columns = [table.scalars("opcode_index"), table.scalars("builtin_options_type")]
        for side in map(table.vectors, ("inputs", "outputs")):
            columns.append(_row_digests(side, pick(tensors, side.flat, 0)))
        inputs = table.vectors("inputs")
        columns.append(inputs.column(0, -1) == inputs.column(1, -1))  # an op that reads one tensor twice
        schema = subgraph.model.schema
        for code in np.unique(table.scalars("builtin_options_type")).tolist():
            if name := schema.union_table("BuiltinOptions", code):
                options = table.members("builtin_options", name)
                fields = [field.name for field in schema.tables[name].values() if field.kind == "scalar"]
                columns += [options.positions > 0, *map(options.scalars, fields)]
        custom = table.vectors("custom_options")
        if custom.lengths.any():
            columns += [custom.lengths, *(custom.column(byte, 0) for byte in range(24))]
        return _mix(*columns)


def _mix(*columns: NDArray[Any]) -> Digests:
    """A 64-bit digest of each row. Among a million distinct rows, two collide once in 30 million models."""
    digests = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        digests += column.view(f"u{column.itemsize}") + np.uint64(0x9E3779B97F4A7C15)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            digests ^= digests >> np.uint64(29)
            digests *= np.uint64(multiplier)
        digests ^= digests >> np.uint64(32)
    return digests


def _row_digests(vectors: Vectors, elements: NDArray[Any]) -> Digests:
    places = np.arange(len(elements)) - vectors.bounds[vectors.rows]
    totals = np.concatenate((np.zeros(1, np.uint64), np.cumsum(_mix(places, elements))))
    digests: Digests = np.diff(totals[vectors.bounds])
    return digests
