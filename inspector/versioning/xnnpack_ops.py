"""The custom ops that have no kernel in TFLite, and that its default delegate, XNNPACK, computes.

They are MediaPipe's. Which releases do so is measured. The conditions on a node are from XNNPACK's source.
"""

import struct

from inspector.model.graph import Op, Tensor
from inspector.versioning.support_table import Support

XNNPACK_OPS = {"Convolution2DTransposeBias": 3, "MaxPoolingWithArgmax2D": 1, "MaxUnpooling2D": 2}
"""With the number of inputs of each."""

PADDINGS = {1: "SAME", 2: "VALID"}
"""As the ops' options number them. Each is measured apart: later releases unpool only with VALID."""


def xnnpack_form(name: str, padding: int) -> str:
    """An entry of `Support.xnnpack_ops`, such as "MaxUnpooling2D VALID"."""
    return f"{name} {PADDINGS.get(padding)}"


def xnnpack_takes(op: Op, support: Support) -> bool:
    if not support.xnnpack_ops or op.name not in XNNPACK_OPS:
        return False
    inputs = [tensor for tensor in op.inputs if tensor]
    if len(inputs) != XNNPACK_OPS[op.name] or len(inputs[0].shape) != 4:
        return False
    if any(tensor.dtype != "float32" for tensor in (inputs[0], *filter(None, op.outputs[:1]))):
        return False
    options = op.custom_options_bytes[:20].ljust(20, b"\0")
    padding, stride_w, stride_h, filter_w, filter_h = struct.unpack("<5i", options)
    if xnnpack_form(op.name, padding) not in support.xnnpack_ops or min(stride_w, stride_h) < 1:
        return False
    if op.name == "Convolution2DTransposeBias":
        return all(map(_is_float_weight, inputs[1:]))
    return (filter_w, filter_h) == (stride_w, stride_h)


def _is_float_weight(tensor: Tensor) -> bool:
    """Stored as it is, or unpacked from float16, from a sparse form, or from both."""
    stored = tensor
    for unpacker in ("DEQUANTIZE", "DENSIFY"):
        op = stored.producer
        if op and op.name == unpacker and op.inputs:
            stored = op.inputs[0] or stored
    return tensor.dtype == "float32" and stored.is_constant
