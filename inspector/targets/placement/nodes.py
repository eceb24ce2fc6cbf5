"""Ops as a delegate's rules see them, grouped so that a rule runs once for all the ops that look alike.

A rule can reach only what is in a `Node`, and the groups are made from exactly that. To let rules see
another fact about a tensor, add a field to `Operand` and its column to `_operand_columns`.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from inspector.model.columns import Mask, pick
from inspector.model.digests import Digests, mix, op_digests, sum_by, vector_digests
from inspector.model.dtypes import BITS
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.wording import abridged

MAX_PARAMETER_BYTES = 128
"""Axes, paddings and strides are smaller than this. Larger constants are weights, which rules do not read."""
MAX_RANK = 16
"""Dimensions beyond these are ignored in a size, so that a damaged shape cannot make a huge number."""
MAX_SHOWN = 8

MAY_GIVE_A_SCALAR = (
    "ARG_MAX", "ARG_MIN", "GATHER", "GATHER_ND", "IF", "MEAN", "RANK", "REDUCE_ALL", "REDUCE_ANY",
    "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD", "SIZE", "STABLEHLO_COMPOSITE", "STRIDED_SLICE", "SUM",
    "UNPACK", "WHILE",
)  # fmt: skip
"""The ops that can make a scalar out of several values."""


@dataclass(slots=True)
class Operand:
    """An input or output of a node. One that is omitted has the type "none" and no dimensions."""

    dtype: str = "none"
    shape: tuple[int, ...] = ()
    values: tuple[int, ...] | None = None
    """The content of a small integer constant."""
    constant: bool = False
    variable: bool = False
    quantized: bool = False
    per_channel: bool = False
    shapeless: bool = False
    """The file stores no shape, though it need not be a scalar. The runtime computes the shape."""
    vague: bool = False
    """A size other than the batch is a placeholder, which the runtime computes again."""
    is_zero_padding: bool = False
    """A constant that is concatenated, and holds only zeros."""
    feeds_float_choice: bool = False
    """A boolean that only one op reads: a CAST or a SELECT that gives floats."""
    is_inside_cast_chain: bool = False
    """A CAST reads or writes it, an op makes it, and exactly one op reads it."""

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
        text = f"{self.dtype}[{abridged(self.shape, MAX_SHOWN)}]"
        return f"constant {text}" if self.constant else text


OMITTED = Operand()


class Node:
    """One op, without its place in the graph."""

    def __init__(
        self, op: Op, inputs: list[Operand], outputs: list[Operand], reads_one_tensor_twice: bool
    ) -> None:
        opcode = op.opcode
        self.name, self.version, self.kind = opcode.name, opcode.version, opcode.kind
        self.inputs = inputs
        self.outputs = outputs
        self.reads_one_tensor_twice = reads_one_tensor_twice
        """Whether its first two inputs are the same tensor."""
        self.runtime_inputs = sum(operand.runtime for operand in inputs)
        self.constant_inputs = sum(operand.constant for operand in inputs)
        # Only these two are kept of the op, so that no rule can reach its neighbours.
        self._read_options: Callable[[], dict[str, Any]] = lambda: op.options
        self.read_custom_options: Callable[[], bytes] = lambda: op.custom_options_bytes

    def input(self, position: int = 0) -> Operand:
        return self.inputs[position] if position < len(self.inputs) else OMITTED

    def output(self, position: int = 0) -> Operand:
        return self.outputs[position] if position < len(self.outputs) else OMITTED

    @cached_property
    def _options(self) -> dict[str, Any]:
        return self._read_options()

    def option(self, name: str, default: Any = 0) -> Any:
        """A runtime gives an op that has no options table all zeros, and not the schema's defaults."""
        return self._options.get(name, default)

    @property
    def activation(self) -> Any:
        return self.option("fused_activation_function", "NONE")

    def __str__(self) -> str:
        return (
            f"{abridged(self.inputs, MAX_SHOWN) or 'nothing'} → "
            f"{abridged(self.outputs, MAX_SHOWN) or 'nothing'}"
        )


def dense_bytes(tensor: Tensor) -> int:
    """The memory that a computed tensor takes; 0 for a type with no fixed size."""
    return abs(math.prod(tensor.shape[:MAX_RANK])) * BITS.get(tensor.dtype, 0) // 8


class NodeGroups:
    """The ops of a subgraph, in groups that agree in opcode, options and operands.

    `folded` marks computed tensors that the delegate treats as constants. The groups rest on 64-bit
    digests: among a million distinct ops, two collide once in 30 million models.
    """

    def __init__(self, subgraph: Subgraph, folded: Mask | None = None) -> None:
        self._subgraph = subgraph
        self._flags = _operand_columns(subgraph, folded)
        self._values = _parameter_values(subgraph)
        inputs = subgraph.op_columns.inputs
        self._reads_one_tensor_twice = inputs.column(0, -1) == inputs.column(1, -2)
        tensors = self._tensor_digests()
        self._tensor_groups = np.unique(tensors, return_inverse=True)[1].tolist()
        self._operands: dict[int, Operand] = {}
        _, self._examples, self.group_of = np.unique(
            self._op_digests(tensors), return_index=True, return_inverse=True
        )

    def __iter__(self) -> Iterator[Node]:
        """One node for each group, in the order of the numbers in `group_of`."""
        for index in self._examples.tolist():
            op = Op(self._subgraph, index)
            inputs, outputs = (
                list(map(self._operand, side)) for side in (op.input_indices, op.output_indices)
            )
            yield Node(op, inputs, outputs, self._reads_one_tensor_twice.item(index))

    def _operand(self, index: int) -> Operand:
        if not 0 <= index < len(self._tensor_groups):
            return OMITTED
        group = self._tensor_groups[index]
        if group not in self._operands:
            tensor = Tensor(self._subgraph, index)
            flags = {name: column.item(index) for name, column in self._flags.items()}
            self._operands[group] = Operand(tensor.dtype, tensor.shape, self._values.get(index), **flags)
        return self._operands[group]

    def _tensor_digests(self) -> Digests:
        tensors = self._subgraph.tensor_columns
        numbers: dict[tuple[int, ...], int] = {}
        contents = np.zeros(len(tensors), np.int64)
        contents[list(self._values)] = [
            numbers.setdefault(v, len(numbers) + 1) for v in self._values.values()
        ]
        flags = sum(column.astype(np.int64) << bit for bit, column in enumerate(self._flags.values()))
        return mix(tensors.type_code, vector_digests(tensors.shape), contents, flags)

    def _op_digests(self, tensors: Digests) -> Digests:
        subgraph = self._subgraph
        columns = [op_digests(subgraph.model)[subgraph.model.layout.op_rows(subgraph.index)]]
        for side in (subgraph.op_columns.inputs, subgraph.op_columns.outputs):
            columns.append(sum_by(side.rows, mix(side.slots, pick(tensors, side.flat)), len(side)))
        return mix(*columns, self._reads_one_tensor_twice)


def _operand_columns(subgraph: Subgraph, folded: Mask | None) -> dict[str, Mask]:
    """For each boolean field of `Operand`, its value for every tensor."""
    tensors, ops, topology = subgraph.tensor_columns, subgraph.op_columns, subgraph.topology
    signatures, casts = tensors.shape_signature, ops.named("CAST")
    gives_floats = pick(tensors.typed("float16", "float32"), ops.outputs.column(0, -1), False)
    is_float_choice = ops.named("CAST", "SELECT", "SELECT_V2") & gives_floats
    is_at_a_cast = topology.tensors_of("inputs", casts) | topology.tensors_of("outputs", casts)
    return {
        "constant": tensors.is_constant if folded is None else tensors.is_constant | folded,
        "variable": tensors.is_variable,
        "quantized": tensors.scales.lengths > 0,
        "per_channel": tensors.scales.lengths > 1,
        "shapeless": _shapeless(subgraph),
        "vague": signatures.rows_with((signatures.flat == -1) & (signatures.slots > 0)),
        "is_zero_padding": _zero_padding(subgraph),
        "feeds_float_choice": tensors.typed("bool") & pick(is_float_choice, topology.sole_consumers, False),
        "is_inside_cast_chain": is_at_a_cast & (topology.producers >= 0) & (topology.sole_consumers >= 0),
    }


def _shapeless(subgraph: Subgraph) -> Mask:
    """An empty shape means a scalar, or that the converter left it out. The op that writes it tells."""
    tensors, ops, topology = subgraph.tensor_columns, subgraph.op_columns, subgraph.topology
    empty = np.equal(tensors.rank, 0)
    has_several_values = tensors.shape.rows_with(tensors.shape.flat > 1)
    gives_several = topology.ops_touching("inputs", has_several_values) & ~ops.named(*MAY_GIVE_A_SCALAR)
    writes_empty = topology.ops_touching("outputs", empty)
    is_opaque = ops.where(lambda opcode: opcode.kind != "builtin")
    doubtful = (gives_several | is_opaque) & writes_empty
    if doubtful.any():
        writers, readers = topology.edges
        onward = writes_empty[writers] & writes_empty[readers]
        for writer, reader in zip(writers[onward].tolist(), readers[onward].tolist(), strict=True):
            doubtful[reader] |= doubtful[writer]
    return empty & topology.tensors_of("outputs", doubtful)


def _zero_padding(subgraph: Subgraph) -> Mask:
    joined = subgraph.topology.tensors_of("inputs", subgraph.op_columns.named("CONCATENATION"))
    found = joined & subgraph.tensor_columns.is_constant
    for index in np.flatnonzero(found).tolist():
        tensor = Tensor(subgraph, index)
        zero = tensor.quantization.zero_point if tensor.quantization else 0
        found[index] = not bytes(tensor.raw).strip(bytes([zero % 256]))
    return found


def _parameter_values(subgraph: Subgraph) -> dict[int, tuple[int, ...]]:
    tensors, values = subgraph.tensor_columns, {}
    is_small = tensors.is_constant & (tensors.nbytes <= MAX_PARAMETER_BYTES) & (tensors.scales.lengths == 0)
    for dtype, code, width in (("int32", "i", 4), ("int64", "q", 8)):
        indices = np.flatnonzero(is_small & tensors.typed(dtype) & (tensors.nbytes % width == 0))
        for index, buffer in zip(indices.tolist(), tensors.buffer[indices].tolist(), strict=True):
            values[index] = tuple(subgraph.model.buffer(buffer).cast(code))  # type: ignore[call-overload]
    return values
