"""Samples of the ops that have no weights."""

import math
from dataclasses import replace
from itertools import product

import numpy as np

from inspector.targets.micro.nodes import MANY_INPUTS
from tools.micro_samples.families import INDEX_TYPES, ONE_TYPE, TYPES, WITH_INDEX, family
from tools.micro_samples.sample import Sample, constant, data, integers, result, steps, weights

NONE = {"fused_activation_function": "NONE"}
BROADCAST = [{"broadcast": True}]
COMPARISONS = "EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL"
NEGATIVE_AXIS = [{"axis": -1}]


def flags(*names):
    return [{name: True} for name in names]


@family(
    "ABS CEIL COS ELU EXP FLOOR HARD_SWISH LEAKY_RELU LOG LOGICAL_NOT LOGISTIC NEG RELU RELU6", lowest_rank=0
)
@family("ROUND RSQRT SIN SQRT SQUARE TANH ZEROS_LIKE", lowest_rank=0)
@family("LOG_SOFTMAX L2_NORMALIZATION", lowest_rank=1)
def unary(op, shape, dtype):
    source = data(dtype, shape, positive=op in ("LOG", "RSQRT", "SQRT"))
    options = {"LEAKY_RELU": {"alpha": 0.2}, "L2_NORMALIZATION": NONE}.get(op, {})
    return Sample(op, [source], [result(dtype, shape, op)], options)


@family("SOFTMAX", [*((dtype, dtype) for dtype in TYPES), ("int8", "int16"), ("uint8", "int16")], 1)
def softmax(op, shape, dtype, output_type):
    output = result(output_type, shape, op)
    if dtype != output_type:
        output = replace(output, quantization=steps(2**-16, -32768))
    return Sample(op, [data(dtype, shape)], [output], {"beta": 1.0})


@family("CAST", list(product(TYPES, TYPES)))
def cast(op, shape, dtype, output_type):
    return Sample(op, [data(dtype, shape, positive=True)], [result(output_type, shape)])


@family("QUANTIZE", list(product(TYPES[:5], TYPES[1:5])), 0)
@family("DEQUANTIZE", [(dtype, "float32") for dtype in (*TYPES[1:5], "float16")], 0)
def convert(op, shape, dtype, output_type):
    operands = [data(dtype, shape), result(output_type, shape)]
    source, output = (replace(x, quantization=steps(0.125)) if x.dtype == "int32" else x for x in operands)
    return Sample(op, [source], [output])


@family("DEQUANTIZE", [("int8",), ("uint8",)])
def dequantize_channels(op, shape, dtype):
    return Sample(op, [weights(f"{dtype} per-channel", shape)], [result("float32", shape)])


@family("ADD SUB MUL DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM SQUARED_DIFFERENCE", ONE_TYPE, 0, BROADCAST)
@family(f"{COMPARISONS} PRELU", ONE_TYPE, 0, BROADCAST)
@family("LOGICAL_AND LOGICAL_OR", [("bool",)], 0, BROADCAST)
def binary(op, shape, dtype, broadcast=False):
    inputs = [data(dtype, shape), data(dtype, shape[-1:] if broadcast else shape, 1)]
    output = result("bool" if op in COMPARISONS.split() else dtype, shape)
    return Sample(op, inputs, [output], NONE if op in ("ADD", "SUB", "MUL", "DIV") else {})


@family("PRELU", [("int16", "int8")], 0, BROADCAST)
def mixed_prelu(op, shape, dtype, slope_type, broadcast=False):
    slopes = data(slope_type, shape[-1:] if broadcast else shape, 1)
    return Sample(op, [data(dtype, shape), slopes], [result(dtype, shape)])


@family("SELECT_V2", ONE_TYPE, 0, BROADCAST)
def select(op, shape, dtype, broadcast=False):
    inputs = [data("bool", shape, 2), data(dtype, shape), data(dtype, shape[-1:] if broadcast else shape, 1)]
    return Sample(op, inputs, [result(dtype, shape)])


@family("ADD_N", ONE_TYPE, 0, [{"count": MANY_INPUTS + 1}])
def add_n(op, shape, dtype, count=2):
    return Sample(op, [data(dtype, shape, seed) for seed in range(count)], [result(dtype, shape)])


@family("CONCATENATION", ONE_TYPE, 1, [{"count": MANY_INPUTS + 1}, *NEGATIVE_AXIS])
def concatenation(op, shape, dtype, count=2, axis=0):
    joined = np.concatenate([np.empty(shape)] * count, axis).shape
    inputs = [data(dtype, shape, seed) for seed in range(count)]
    return Sample(op, inputs, [result(dtype, joined)], {"axis": axis, **NONE})


@family("PACK", ONE_TYPE, 1, [{"count": MANY_INPUTS + 1}, *NEGATIVE_AXIS])
def pack(op, shape, dtype, count=2, axis=0):
    packed = np.stack([np.empty(shape[1:])] * count, axis).shape
    inputs = [data(dtype, shape[1:], seed) for seed in range(count)]
    return Sample(op, inputs, [result(dtype, packed)], {"axis": axis, "values_count": count})


@family("UNPACK", ONE_TYPE, 1, NEGATIVE_AXIS)
def unpack(op, shape, dtype, axis=0):
    outputs = [result(dtype, np.delete(shape, axis).tolist())] * shape[axis]
    return Sample(op, [data(dtype, shape)], outputs, {"axis": axis, "num": shape[axis]})


@family("SPLIT", ONE_TYPE, 1)
def split(op, shape, dtype):
    outputs = [result(dtype, (*shape[:-1], 2))] * 2
    return Sample(op, [integers(len(shape) - 1), data(dtype, shape)], outputs, {"num_splits": 2})


@family("SPLIT_V", WITH_INDEX, 1)
def split_v(op, shape, dtype, index_type):
    inputs = [data(dtype, shape), integers([1, 3], index_type), integers(len(shape) - 1)]
    return Sample(op, inputs, [result(dtype, (*shape[:-1], size)) for size in (1, 3)], {"num_splits": 2})


@family("RESHAPE", ONE_TYPE, 1, flags("stale"))
def reshape(op, shape, dtype, stale=False):
    size = math.prod(shape)
    return Sample(op, [data(dtype, shape), integers([size])], [result(dtype, [1 if stale else size])])


@family("SQUEEZE", ONE_TYPE, 1)
def squeeze(op, shape, dtype):
    return Sample(op, [data(dtype, (1, *shape[1:]))], [result(dtype, shape[1:])], {"squeeze_dims": [0]})


@family("EXPAND_DIMS", WITH_INDEX, 1)
def expand_dims(op, shape, dtype, index_type):
    return Sample(op, [data(dtype, shape[1:]), integers(0, index_type)], [result(dtype, (1, *shape[1:]))])


@family("SHAPE", WITH_INDEX, 1)
def shape_of(op, shape, dtype, index_type):
    return Sample(
        op, [data(dtype, shape)], [result(index_type, [len(shape)])], {"out_type": index_type.upper()}
    )


@family("FILL", WITH_INDEX, 1)
def fill(op, shape, dtype, index_type):
    return Sample(op, [integers(shape, index_type), data(dtype, ())], [result(dtype, shape)])


@family("BROADCAST_TO", WITH_INDEX, 1)
def broadcast_to(op, shape, dtype, index_type):
    return Sample(op, [data(dtype, shape[-1:]), integers(shape, index_type)], [result(dtype, shape)])


@family("BROADCAST_ARGS", [(dtype,) for dtype in INDEX_TYPES])
def broadcast_args(op, shape, dtype):
    return Sample(op, [integers(shape, dtype), integers(shape[-1:], dtype)], [result(dtype, [len(shape)])])


@family("TRANSPOSE", ONE_TYPE, 1)
def transpose(op, shape, dtype):
    return Sample(op, [data(dtype, shape), integers(range(len(shape))[::-1])], [result(dtype, shape[::-1])])


@family("REVERSE_V2", ONE_TYPE, 1)
def reverse(op, shape, dtype):
    return Sample(op, [data(dtype, shape), integers([len(shape) - 1])], [result(dtype, shape)])


@family("CUMSUM", ONE_TYPE, 1, flags("exclusive", "reverse"))
def cumsum(op, shape, dtype, **options):
    return Sample(op, [data(dtype, shape), integers(0)], [result(dtype, shape)], options)


@family(
    "MEAN SUM REDUCE_MAX REDUCE_MIN REDUCE_ALL",
    ONE_TYPE,
    1,
    [*flags("keep_dims"), {"count": 2}, {"count": 3}],
)
def reduction(op, shape, dtype, keep_dims=False, count=1):
    axes = tuple(range(len(shape) - count, len(shape)))
    reduced = np.empty(shape).max(axis=axes, keepdims=keep_dims).shape
    inputs = [data(dtype, shape), integers(axes)]
    return Sample(op, inputs, [result(dtype, reduced)], {"keep_dims": keep_dims})


@family("ARG_MAX ARG_MIN", list(product(TYPES, INDEX_TYPES, INDEX_TYPES)), 1)
def arg_max(op, shape, dtype, axis_type, index_type):
    inputs = [data(dtype, shape), integers(len(shape) - 1, axis_type)]
    return Sample(op, inputs, [result(index_type, shape[:-1])], {"output_type": index_type.upper()})


@family("PAD PADV2", WITH_INDEX, 1, flags("stale"))
@family("MIRROR_PAD", WITH_INDEX, 1, [{"mode": "SYMMETRIC"}])
def pad(op, shape, dtype, index_type, stale=False, **options):
    inputs = [data(dtype, shape), integers([[0, 0]] * (len(shape) - 1) + [[1, 2]], index_type)]
    if op == "PADV2":
        inputs.append(constant(data(dtype, (), 1)))
    return Sample(op, inputs, [result(dtype, (*shape[:-1], shape[-1] + (4 if stale else 3)))], options)


@family("SLICE", WITH_INDEX, 1)
def plain_slice(op, shape, dtype, index_type):
    begin, size = [0] * (len(shape) - 1) + [1], (*shape[:-1], 2)
    inputs = [data(dtype, shape), integers(begin, index_type), integers(size, index_type)]
    return Sample(op, inputs, [result(dtype, size)])


@family("STRIDED_SLICE", ONE_TYPE, 1, flags("shrink_axis_mask", "ellipsis_mask", "new_axis_mask", "offset"))
def strided_slice(op, shape, dtype, **options):
    begin, end, sliced = [0] * (len(shape) - 1) + [1], [*shape[:-1], 3], [*shape[:-1], 2]
    if "shrink_axis_mask" in options:
        end[0], sliced = 1, sliced[1:]
    elif "ellipsis_mask" in options:
        begin, end = [0, 1], [0, 3]
    elif "new_axis_mask" in options:
        shape, sliced = shape[1:], [1, *sliced[1:]]
    elif "offset" in options:
        end = sliced
    inputs = [data(dtype, shape), integers(begin), integers(end), integers([1] * len(begin))]
    return Sample(op, inputs, [result(dtype, sliced)], options)


@family("DYNAMIC_UPDATE_SLICE", WITH_INDEX, 1)
def update_slice(op, shape, dtype, index_type):
    start = integers([0] * (len(shape) - 1) + [1], index_type)
    return Sample(op, [data(dtype, shape), data(dtype, (*shape[:-1], 2), 1), start], [result(dtype, shape)])


@family("GATHER", WITH_INDEX, 1, [{"axis": -1}, {"axis": 1, "batch_dims": 1}])
def gather(op, shape, dtype, index_type, axis=0, batch_dims=0):
    indices = integers(np.broadcast_to([1, 0], (*shape[:batch_dims], 2)), index_type)
    gathered = np.take(np.empty(shape), [1, 0], axis).shape
    options = {"axis": axis, "batch_dims": batch_dims}
    return Sample(op, [data(dtype, shape), indices], [result(dtype, gathered)], options)


@family("GATHER_ND", WITH_INDEX, 2)
def gather_nd(op, shape, dtype, index_type):
    return Sample(
        op, [data(dtype, shape), integers([[1], [0]], index_type)], [result(dtype, (2, *shape[1:]))]
    )


@family("AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D")
def pool(op, _, dtype):
    options = {"stride_w": 2, "stride_h": 2, "filter_width": 2, "filter_height": 2, **NONE}
    return Sample(op, [data(dtype, (1, 4, 4, 3))], [result(dtype, (1, 2, 2, 3))], options)


@family(
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR",
    variations=[
        {"size": size, **options}
        for size in ((6, 9), (5, 7))
        for options in ({}, *flags("align_corners", "half_pixel_centers"))
    ],
)
def resize(op, _, dtype, size=(6, 6), **options):
    return Sample(op, [data(dtype, (1, 3, 3, 2)), integers(size)], [result(dtype, (1, *size, 2))], options)


@family("DEPTH_TO_SPACE SPACE_TO_DEPTH")
def move_depth(op, _, dtype):
    shapes = [(1, 2, 2, 8), (1, 4, 4, 2)]
    source, output = shapes if op == "DEPTH_TO_SPACE" else shapes[::-1]
    return Sample(op, [data(dtype, source)], [result(dtype, output)], {"block_size": 2})


@family("BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND", variations=[{"axes": 1}])
def move_batch(op, _, dtype, axes=2):
    shapes = [(2**axes, *[2] * axes, 3), (1, *[4] * axes, 3)]
    source, output = shapes if op == "BATCH_TO_SPACE_ND" else shapes[::-1]
    inputs = [data(dtype, source), integers([2] * axes), integers([[0, 0]] * axes)]
    return Sample(op, inputs, [result(dtype, output)])
