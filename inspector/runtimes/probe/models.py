"""The tiny models with which a runtime is asked what it accepts. Each asks one question."""

from typing import Any

import numpy as np

from inspector.model.edit.builder import ModelBuilder
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import tensor_entry
from inspector.model.opcodes import PLACEHOLDER_CODE, opcode_entry
from inspector.model.schema import schema_for

SENTINEL_VERSION = 9999
"""A version of ADD that no runtime has."""

INPUT = np.array([0.5, -1.0], np.float32)
"""What the models that are run take, and the constant of `outside_buffer_model`."""

_FLEX_NEGATE_OPTIONS = (
    b"\x03Neg\x00"  # a FlexBuffer string: the TensorFlow op's name
    b"\x13\x0a\x01n\x12\x03Neg\x1a\x00\x2a\x07\x0a\x01T\x12\x02\x30\x01\x00"  # its NodeDef, with T = float32
    b"\x02\x1a\x16\x14\x14\x04\x28\x01"  # the vector of the two, and the root
)
_EMPTY_MAP = b"\x00\x00\x01\x00\x00\x24\x01"
_OUTSIDE_OFFSET = 4096


def _opcode(name: str, version: int = 1) -> dict[str, Any]:
    return opcode_entry(name, version, schema_for("tflite"))


def _model(
    opcodes: list[dict[str, Any]],
    ops: list[dict[str, Any]],
    extra_tensor: dict[str, Any] | None = None,
    extra_buffer: dict[str, Any] | None = None,
) -> bytes:
    editor = Editor.empty()
    x, y = (editor.add_tensor(tensor_entry(name, "float32", [2])) for name in "xy")
    if extra_tensor:
        editor.add_tensor(extra_tensor)
    editor.add_buffer(extra_buffer or {})
    for opcode in opcodes:
        editor.add_opcode(opcode)
    for op in ops:
        editor.add_op({"inputs": [x], "outputs": [y]} | op)
    editor.set_interface([x], [y])
    return editor.to_bytes()


def opcode_model(code: int, version: int, *, wide_only: bool = False) -> bytes:
    """An opcode, then one that no runtime has. The refusal names the second only if the first was found.

    Loading stops there, so no kernel ever sees a node that makes no sense for it.
    """
    narrow = 0 if wide_only else min(code, PLACEHOLDER_CODE)
    entry = {"deprecated_builtin_code": narrow, "builtin_code": code, "version": version}
    return _model([entry, _opcode("ADD", SENTINEL_VERSION)], [{"opcode_index": 0}, {"opcode_index": 1}])


def unused_opcode_model() -> bytes:
    return _model([_opcode("ADD"), _opcode("ADD", SENTINEL_VERSION)], [{"inputs": [0, 0]}])


def dtype_model(code: int) -> bytes:
    return _model([_opcode("ADD")], [{"inputs": [0, 0]}], {"name": "z", "shape": [2], "type": code})


def faulty_tensor_models() -> dict[str, bytes]:
    """Faults that published models have, and that only some releases look for."""
    past_the_rank = {"scale": [1, 1], "zero_point": [0, 0], "quantized_dimension": 3}
    tensors: dict[str, dict[str, Any]] = {
        "negative_size": {"shape": [-1, 2]},
        "quantized_dimension": {"shape": [2], "type": "INT32", "quantization": past_the_rank},
    }
    return {
        fault: _model([_opcode("ADD")], [{"inputs": [0, 0]}], tensor) for fault, tensor in tensors.items()
    }


def custom_model(name: str, version: int) -> bytes:
    entry = _opcode("CUSTOM", version) | {"custom_code": name}  # the name may be a builtin's too
    return _model([entry], [{"custom_options": _EMPTY_MAP}])


def xnnpack_model(name: str, padding: int) -> bytes:
    """A valid node of one of `XNNPACK_OPS`, unlike that of `custom_model`. XNNPACK leaves any other alone."""
    builder, small, large = ModelBuilder(), (1, 2, 2, 1), (1, 4, 4, 1)
    # After the padding come the strides, the window, and no activation.
    options = np.array([padding, 2, 2, 2, 2, 0, 0, 0], np.int32)
    if name == "Convolution2DTransposeBias":
        inputs, outputs = [builder.tensor("x", small)], [builder.tensor("y", large)]
        weights = [builder.constant("weights", np.ones(shape, np.float32)) for shape in (small, (1,))]
        builder.op(name, inputs + weights, outputs, custom_options=options[:3].tobytes())
        return bytes(builder.build(inputs, outputs))
    inputs, pooled = [builder.tensor("x", large)], [builder.tensor(part, small) for part in ("max", "where")]
    builder.op("MaxPoolingWithArgmax2D", inputs, pooled, custom_options=options.tobytes())
    outputs = pooled
    if name == "MaxUnpooling2D":
        outputs = [builder.tensor("y", large)]
        builder.op(name, pooled, outputs, custom_options=options.tobytes())
    return bytes(builder.build(inputs, outputs))


def flex_model() -> bytes:
    """Computes -x."""
    return _model([_opcode("FlexNeg")], [{"custom_options": _FLEX_NEGATE_OPTIONS}])


def outside_buffer_model() -> bytes:
    """Computes x + INPUT, with the constant stored after the flatbuffer."""
    constant = {"name": "c", "shape": [2], "buffer": 1}
    buffer = {"offset": _OUTSIDE_OFFSET, "size": INPUT.nbytes}
    flatbuffer = _model([_opcode("ADD")], [{"inputs": [0, 2]}], constant, buffer)
    return flatbuffer.ljust(_OUTSIDE_OFFSET, b"\0") + INPUT.tobytes()
