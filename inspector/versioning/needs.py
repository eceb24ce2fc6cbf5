"""What a model asks of any runtime. Worked out once, however many releases it is checked against."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.model.graph import Tensor
from inspector.model.model import Model
from inspector.model.opcodes import Opcode

Node: TypeAlias = tuple[int, int]
"""A subgraph's index and an op's index in it."""
Rows: TypeAlias = NDArray[np.intp]
"""Positions in the model's op table, which holds the ops of all subgraphs end to end."""

TENSOR_FAULTS = {
    "negative_size": "a negative size in its shape",
    "quantized_dimension": "a quantized dimension beyond its rank",
}


@dataclass(frozen=True)
class Use:
    """All the opcode entries that a runtime would look up alike, and the ops that use them."""

    opcode: Opcode
    narrow_code: int
    """The 8-bit code field, which is all that old runtimes read."""
    rows: Rows


class ModelNeeds:
    def __init__(self, model: Model) -> None:
        self.model = model
        self._subgraphs = model.root.children("subgraphs")

    @cached_property
    def uses(self) -> list[Use]:
        entries = self.model.opcode_table
        narrow_codes = self.model.root.children("operator_codes").scalars("deprecated_builtin_code").tolist()
        first: dict[tuple[str, str, int, int], int] = {}
        merged = [
            first.setdefault((entry.name, entry.kind, entry.version, narrow), entry.index)
            for entry, narrow in zip(entries, narrow_codes, strict=True)
        ]
        indices = np.minimum(self.model.op_table.scalars("opcode_index"), len(entries))
        entry_of_op = np.array([*merged, len(entries)])[indices]
        order = np.argsort(entry_of_op, kind="stable")
        bounds = entry_of_op[order].searchsorted(np.arange(len(entries) + 1))
        return [Use(entries[i], narrow_codes[i], order[bounds[i] : bounds[i + 1]]) for i in first.values()]

    @cached_property
    def faults(self) -> dict[str, Rows]:
        """The rows of the tensor table that have each of `Support.refused_faults`."""
        shapes = self.model.tensor_table.vectors("shape")
        quantization = self.model.tensor_table.children("quantization")
        axes = quantization.scalars("quantized_dimension")
        outside = (axes < 0) | ((shapes.lengths > 0) & (axes >= shapes.lengths))
        return {
            "negative_size": np.flatnonzero(np.bincount(shapes.rows[shapes.flat < 0])),
            "quantized_dimension": np.flatnonzero(outside & (quantization.vectors("scale").lengths > 0)),
        }

    @cached_property
    def dtypes(self) -> dict[str, Rows]:
        """For each type, its rows in the model's tensor table."""
        codes = self.model.tensor_table.scalars("type")
        return {
            self.model.schema.dtype_name(c): np.flatnonzero(codes == c) for c in sorted(set(codes.tolist()))
        }

    @cached_property
    def outside_buffer_count(self) -> int:
        """Weights and custom options that are stored after the flatbuffer."""
        buffers = self.model.root.children("buffers").scalars("offset")
        options = self.model.op_table.scalars("large_custom_options_offset")
        return int(np.count_nonzero(buffers > 1) + np.count_nonzero(options > 1))

    def rows_touching(self, tensor_rows: Rows) -> Rows:
        """The ops that read or write any of these rows of the tensor table."""
        wanted = np.zeros(len(self.model.tensor_table), bool)
        wanted[tensor_rows] = True
        tensors, subgraph_of_op = (
            self._subgraphs.vectors("tensors"),
            self._subgraphs.vectors("operators").rows,
        )
        touching = np.zeros(len(self.model.op_table), bool)
        for side in map(self.model.op_table.vectors, ("inputs", "outputs")):
            subgraphs = subgraph_of_op[side.rows]
            valid = (side.flat >= 0) & (side.flat < tensors.lengths[subgraphs])
            touching[side.rows[valid][wanted[(tensors.bounds[subgraphs] + side.flat)[valid]]]] = True
        return np.flatnonzero(touching)

    def nodes(self, rows: Rows, table: str = "operators") -> tuple[Node, ...]:
        vectors = self._subgraphs.vectors(table)
        subgraphs = vectors.rows[rows]
        return tuple(zip(subgraphs.tolist(), (rows - vectors.bounds[subgraphs]).tolist(), strict=True))

    def tensors(self, rows: Rows) -> list[Tensor]:
        return [self.model.subgraphs[s].tensors[index] for s, index in self.nodes(rows, "tensors")]
