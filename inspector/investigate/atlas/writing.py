"""From operands to the tensors and ops of a model."""

import struct
from typing import Any

import numpy as np

from inspector.investigate.atlas.operands import BLOCK, Array, Operand, Shape
from inspector.model.dtypes import BITS
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import Entry, options_for_op, tensor_entry
from inspector.model.quantization import Quantization


class Graph:
    """One subgraph under construction. Each method that adds something gives its index."""

    def __init__(self, editor: Editor, index: int = 0) -> None:
        self._editor, self._index = editor, index
        self.fed: dict[int, Operand] = {}
        """The computed operands, by tensor."""

    def subgraph(self) -> "Graph":
        self._editor.graphs.append({"name": f"inner_{len(self._editor.graphs)}"})
        return Graph(self._editor, len(self._editor.graphs) - 1)

    def close(self, inputs: list[int], outputs: list[int]) -> int:
        self._editor.set_interface(inputs, outputs, self._index)
        return self._index

    def op(self, op: str, inputs: list[int], outputs: list[int], **options: Any) -> int:
        return self.stamped_op(op, 1, {"inputs": inputs, "outputs": outputs}, options)

    def stamped_op(self, op: str, version: int, tensors: Entry, options: Entry) -> int:
        entry = {"opcode_index": self._editor.opcode(op, version), **tensors}
        return self._editor.add_op(entry | options_for_op(self._editor.schema, op, options), self._index)

    def tensor(
        self, dtype: str, shape: Shape, quantization: tuple[float, int] | None = None, name: str = "inner"
    ) -> int:
        stored = Quantization(quantization[:1], quantization[1:], 0) if quantization else None
        return self._editor.add_tensor(tensor_entry(name, dtype, shape, stored), self._index)

    def operand(self, operand: Operand, name: str = "constant") -> int:
        entry = tensor_entry(name, operand.dtype, operand.shape) | self._quantization(operand)
        if operand.source == "constant":
            values = operand.values[0]
            if operand.sparse_block:
                values, entry["sparsity"] = _compressed(values, operand.sparse_block)
            entry["buffer"] = self._editor.shared_buffer(_packed(values, operand.dtype))
        entry["is_variable"] = operand.source == "variable"
        index = self._editor.add_tensor(entry, self._index)
        if operand.source == "computed":
            self.fed[index] = operand
        if not operand.unpacked_by:
            return index
        unpacked = self.tensor("float32", operand.shape, name=f"{name}_unpacked")
        # Converters have stamped the DEQUANTIZE of float16 weights 2, and quantizers stamp theirs 1.
        version = 2 if operand.dtype == "float16" else 1
        self.stamped_op(operand.unpacked_by, version, {"inputs": [index], "outputs": [unpacked]}, {})
        return unpacked

    def _quantization(self, operand: Operand) -> Entry:
        if operand.scale is None:
            # Converters write an empty table, and so give a plain int16 op the version of a quantized one.
            return {"quantization": {}} if operand.dtype == "int16" else {}
        if operand.scale.ndim == 2:
            scales = self.operand(
                Operand("float16", (operand.scale.astype(np.float16),)).constant(), "scales"
            )
            details = {"scales": scales, "zero_points": -1, "block_size": BLOCK}
            return {"quantization": {"details_type": "BlockwiseQuantization", "details": details}}
        scale = operand.scale.reshape(-1)
        zero_points = np.full(len(scale), operand.zero_point)
        return {
            "quantization": {"scale": scale, "zero_point": zero_points, "quantized_dimension": operand.axis}
        }


def _packed(values: Array, dtype: str) -> bytes:
    if dtype == "string":
        words = values.ravel().tolist()
        offsets = np.cumsum([4 * (len(words) + 2), *map(len, words)])
        return struct.pack(f"<{len(words) + 2}i", len(words), *offsets) + b"".join(words)
    bits = BITS[dtype]
    if bits >= 8:
        return values.tobytes()
    # The first element of a byte is in its lowest bits.
    planes = np.unpackbits(values.reshape(-1, 1).view(np.uint8), axis=1, count=bits, bitorder="little")
    return np.packbits(planes, bitorder="little").tobytes()


def _compressed(values: Array, block: int) -> tuple[Array, Entry]:
    """The blocks that are not zero, and the table that says where they go. Only the last axis is sparse."""
    *outer, depth = values.shape
    blocks = values.reshape(-1, depth // block, block)
    is_kept = blocks.any(axis=2)
    compressed = {
        "format": "SPARSE_CSR",
        "array_segments_type": "Int32Vector",
        "array_segments": {"values": np.cumsum([0, *is_kept.sum(axis=1)])},
        "array_indices_type": "Int32Vector",
        "array_indices": {"values": np.nonzero(is_kept)[1]},
    }
    dimensions = [*({"dense_size": size} for size in outer), compressed]
    table: Entry = {"dim_metadata": dimensions}
    if block > 1:
        dimensions.append({"dense_size": block})
        table["block_map"] = [len(outer)]
    return blocks[is_kept], table | {"traversal_order": list(range(len(dimensions)))}
