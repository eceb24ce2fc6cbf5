"""Writing a small model op by op, with no converter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inspector.model.loading import load
from inspector.model.model import Model
from inspector.model.opcodes import opcode_entry
from inspector.model.schema import Format, schema_for
from inspector.model.wire.writer import write_model


class ModelBuilder:
    """Collects the tensors and ops of one subgraph. It will also build what no runtime takes."""

    def __init__(self, format: Format = "tflite") -> None:
        self._schema = schema_for(format)
        self._opcodes: dict[tuple[str, int], int] = {}
        self._tensors: list[dict[str, Any]] = []
        self._ops: list[dict[str, Any]] = []
        self._buffers: list[dict[str, Any]] = [{}]  # by convention, buffer 0 is the empty one

    def tensor(
        self,
        name: str,
        shape: Sequence[int],
        dtype: str = "float32",
        *,
        scale: float | Sequence[float] | None = None,
        zero_point: int | Sequence[int] = 0,
        axis: int = 0,
        **fields: Any,
    ) -> int:
        """Add a tensor and return its index. -1 marks a dynamic size. `fields` go to the Tensor table."""
        entry = {"name": name, "shape": [1 if size < 0 else size for size in shape], "type": dtype.upper()}
        if -1 in shape:
            fields["shape_signature"] = shape
        if scale is not None:
            scales = np.atleast_1d(scale)
            zero_points = np.broadcast_to(zero_point, scales.shape)
            fields["quantization"] = {"scale": scales, "zero_point": zero_points, "quantized_dimension": axis}
        self._tensors.append(entry | fields)
        return len(self._tensors) - 1

    def constant(self, name: str, values: np.ndarray[Any, Any], **options: Any) -> int:
        """Add a tensor that holds `values`. `options` are those of `tensor`."""
        self._buffers.append({"data": values.tobytes()})
        return self.tensor(name, values.shape, values.dtype.name, buffer=len(self._buffers) - 1, **options)

    def op(
        self,
        name: str,
        inputs: Sequence[int],
        outputs: Sequence[int],
        *,
        version: int = 1,
        options: tuple[str, Mapping[str, Any]] | None = None,
        **fields: Any,
    ) -> int:
        """Add an op and return its index. `options` is a table's name and its fields.

        A name that is not a builtin's makes a custom op. `fields` go to the Operator table.
        """
        opcode_index = self._opcodes.setdefault((name, version), len(self._opcodes))
        if options:
            is_first_union = options[0] in self._schema.enums["BuiltinOptions"]
            union = "builtin_options" if is_first_union else "builtin_options_2"
            fields |= {union + "_type": options[0], union: options[1]}
        self._ops.append({"opcode_index": opcode_index, "inputs": inputs, "outputs": outputs, **fields})
        return len(self._ops) - 1

    def build(self, inputs: Sequence[int], outputs: Sequence[int], name: str = "model") -> Model:
        subgraph = {"name": "main", "tensors": self._tensors, "operators": self._ops}
        tree = {
            "version": 3,
            "operator_codes": [opcode_entry(*opcode, self._schema) for opcode in self._opcodes],
            "subgraphs": [subgraph | {"inputs": inputs, "outputs": outputs}],
            "buffers": self._buffers,
        }
        return load(write_model(tree, self._schema), name=name)
