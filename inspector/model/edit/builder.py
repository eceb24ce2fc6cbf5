"""Writing a small model op by op, with no converter."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import options_entry, tensor_entry
from inspector.model.model import Model
from inspector.model.quantization import Quantization
from inspector.model.schema import Format


class ModelBuilder:
    """Collects the tensors and ops of one subgraph. It will also build what no runtime takes."""

    def __init__(self, format: Format = "tflite") -> None:
        self._editor = Editor.empty(format)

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
        quantization = None
        if scale is not None:
            scales = np.atleast_1d(scale)
            quantization = Quantization(tuple(scales), tuple(np.broadcast_to(zero_point, scales.shape)), axis)
        return self._editor.add_tensor(tensor_entry(name, dtype, shape, quantization) | fields)

    def constant(self, name: str, values: np.ndarray[Any, Any], **options: Any) -> int:
        """Add a tensor that holds `values`. `options` are those of `tensor`."""
        buffer = self._editor.add_buffer({"data": values.tobytes()})
        return self.tensor(name, values.shape, values.dtype.name, buffer=buffer, **options)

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
        entry = {"opcode_index": self._editor.opcode(name, version), "inputs": inputs, "outputs": outputs}
        if options:
            fields |= options_entry(self._editor.schema, *options)
        return self._editor.add_op(entry | fields)

    def build(self, inputs: Sequence[int], outputs: Sequence[int], name: str = "model") -> Model:
        self._editor.set_interface(inputs, outputs)
        # Unlike a snapshot, it is verified: its indices come from the caller.
        return self._editor.original.with_tree(self._editor.tree, name, keep_files=False)
