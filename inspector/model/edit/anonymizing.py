"""Replacing a model's weights, so that it can be shared.

A new file is written from what the graph refers to, so no other copy of a weight survives.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from inspector.errors import InputError, ModelError
from inspector.model.dtypes import BITS, is_float, numpy_dtype
from inspector.model.graph import Op

if TYPE_CHECKING:
    from inspector.model.graph import Subgraph, Tensor
    from inspector.model.model import Model

COMPILED_OPS = ("edgetpu-custom-op", "DISPATCH_OP", "ethos-u")
_SETTINGS = ("RANGE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
"""Their float constants decide the shape of the output."""
_LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "CONV_3D", "FULLY_CONNECTED", "BATCH_MATMUL", "SVDF")
_FIRST_WEIGHT = {"TRANSPOSE_CONV": 1, "CONV_3D_TRANSPOSE": 1, "EMBEDDING_LOOKUP": 1}
"""These have integer weights or biases even without quantization parameters; here, from this input on."""

MAX_PARAMETER_VALUES = 8
"""Integers, booleans and strings up to this many are a shape, an axis or a setting. More are a table."""
_SHAPING = ("PAD", "PADV2", "MIRROR_PAD", "SPLIT_V", "RESHAPE", "TRANSPOSE", "SEGMENT_SUM", "SPARSE_TO_DENSE")
"""Whatever their length, the integers that these read after their first input decide an output's shape."""
_TABLE_INPUTS = {"GATHER": (0,), "GATHER_ND": (0,), "HASHTABLE_LOOKUP": (1, 2), "HASHTABLE_IMPORT": (1, 2)}


def replace_weights(model: Model, fill: Literal["zeros", "random", "nothing"], seed: int = 0) -> Model:
    if seed < 0:
        raise InputError(f"A seed is a whole number from 0 up, not {seed}.")
    for opcode in model.opcodes:
        if opcode.name in COMPILED_OPS:
            raise ModelError(
                f"{model.name} keeps weights inside its {opcode.name}, where they cannot be replaced. "
                "Strip the model from before it was compiled."
            )
    tree = model.to_tree()
    old: list[dict[str, Any]] = tree.get("buffers", [])
    weights = [tensor for subgraph in model.subgraphs for tensor in weights_of(subgraph)]
    entries = [tree["subgraphs"][t.subgraph.index]["tensors"][t.index] for t in weights]
    replaced = set(map(id, entries))
    others = [
        t for graph in tree.get("subgraphs", ()) for t in graph.get("tensors", ()) if id(t) not in replaced
    ]
    kept = {entry["buffer"] for entry in (*others, *tree.get("metadata", ()))}
    kept.update(map(int, tree.get("metadata_buffer", ())))
    buffers = tree["buffers"] = [buffer if index in kept else {} for index, buffer in enumerate(old)]
    generator, zeros, homes = np.random.default_rng(seed), dict[int, bytes](), dict[tuple[int, str], int]()
    for tensor, entry in zip(weights, entries, strict=True):
        key = (tensor.buffer, tensor.dtype)
        if key not in homes:
            # Converters merge equal constants, so a weight may share its buffer with a shape.
            if tensor.buffer in kept:
                buffers.append({})
            homes[key] = len(buffers) - 1 if tensor.buffer in kept else tensor.buffer
            kept.add(tensor.buffer)
            if tensor.dtype == "string" and fill != "nothing":
                letters = generator if fill == "random" else None
                buffers[homes[key]] = {"data": _replaced_strings(tensor, letters)}
            elif fill == "random" and tensor.dtype in BITS:
                buffers[homes[key]] = {"data": _random_bytes(tensor, generator)}
            elif fill != "nothing":
                if tensor.nbytes not in zeros:
                    zeros[tensor.nbytes] = bytes(tensor.nbytes)  # one object, so that it is stored once
                buffers[homes[key]] = {"data": zeros[tensor.nbytes]}
        entry["buffer"] = homes[key]
    return model.with_tree(tree, outside=model.has_outside_buffers)


def weights_of(subgraph: Subgraph) -> list[Tensor]:
    """Constants that were learnt, and tables, as opposed to shapes, axes, settings and scales."""
    details = filter(None, (tensor.blockwise for tensor in subgraph.tensors))
    parameters = {index for blockwise in details for index in (blockwise.scales, blockwise.zero_points)}
    return [t for t in subgraph.tensors if t.is_constant and t.index not in parameters and _is_weight(t)]


def _is_weight(tensor: Tensor) -> bool:
    if is_float(tensor.dtype):
        consumers = tensor.consumers
        return not consumers or any(op.name not in _SETTINGS for op in consumers)
    if _may_be_parameter(tensor):
        is_long = math.prod(tensor.shape) > MAX_PARAMETER_VALUES
        if not tensor.consumers:
            return is_long
        return any(
            _is_learnt_by(op, tensor) or (is_long and not _shapes(op, tensor)) for op in tensor.consumers
        )
    return tensor.dtype not in ("resource", "variant")


def _may_be_parameter(tensor: Tensor) -> bool:
    return tensor.dtype in ("int32", "int64", "bool", "string") and not tensor.quantization


def _is_learnt_by(op: Op, tensor: Tensor) -> bool:
    if op.name in _LAYERS or op.name.endswith(("LSTM", "RNN")):
        return True
    if op.name in _FIRST_WEIGHT:
        return tensor.index in op.input_indices[_FIRST_WEIGHT[op.name] :]
    places = [place for place, index in enumerate(op.input_indices) if index == tensor.index]
    # A vector that is gathered from is as often a shape.
    return len(tensor.shape) > 1 and any(place in _TABLE_INPUTS.get(op.name, ()) for place in places)


def _shapes(op: Op, tensor: Tensor) -> bool:
    return op.name in _SHAPING and op.input_indices[0] != tensor.index


def _replaced_strings(tensor: Tensor, generator: np.random.Generator | None) -> bytes:
    """The count and the offsets stay. The characters become random letters, or zeros."""
    header = min(4 * (int.from_bytes(tensor.raw[:4], "little") + 2), tensor.nbytes)
    letters = np.zeros(tensor.nbytes - header, np.uint8)
    if generator:
        letters = generator.integers(ord("a"), ord("z"), len(letters), np.uint8, endpoint=True)
    return bytes(tensor.raw[:header]) + letters.tobytes()


def _random_bytes(tensor: Tensor, generator: np.random.Generator) -> bytes:
    """Values of a size that keeps a network's activations finite."""
    bits, dtype, shape = BITS[tensor.dtype], numpy_dtype(tensor.dtype), tensor.shape
    count = tensor.nbytes // dtype.itemsize
    values: np.ndarray[Any, Any]
    if bits < 8:
        return generator.bytes(tensor.nbytes)
    if _may_be_parameter(tensor):
        # They may be indices, which have to stay within what they index.
        stored = np.frombuffer(tensor.raw, dtype, count)
        values = generator.integers(stored.min(initial=0), stored.max(initial=0), count, dtype, endpoint=True)
    elif not is_float(tensor.dtype):
        low = -127 if dtype.kind == "i" else 1  # symmetric weights never hold -128
        values = generator.integers(low, low + 255, count, np.int16)
    elif len(shape) < 2:
        values = generator.uniform(0.01, 1, count)  # positive, for variances and divisors
    else:
        fan_in = count / max(shape[0] if shape[0] > 1 else shape[-1], 1)
        values = generator.standard_normal(count, np.float32) / math.sqrt(max(fan_in, 1))
    return values.astype(dtype).tobytes().ljust(tensor.nbytes, b"\0")
