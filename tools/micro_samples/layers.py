"""Samples of the ops that have weights."""

from dataclasses import replace
from itertools import product

from flatbuffers import flexbuffers

from inspector.targets.micro.nodes import LSTM
from tools.micro_samples.families import family
from tools.micro_samples.sample import Operand, Sample, bias, constant, data, integers, result, steps, weights
from tools.micro_samples.tensor_ops import NONE, flags

WEIGHT_TYPES = [
    "float32", "float16", "uint8", "int16",
    *(dtype + scales for dtype in ("int8", "int4", "int2") for scales in ("", " per-channel")),
]  # fmt: skip
BIAS_TYPES = {
    "float32": (None, "float32"),
    "int8": (None, "int32"),
    "uint8": (None, "int32"),
    "int16": (None, "int32", "int64"),
}
LAYER_TYPES = [
    (dtype, kind, bias_type)
    for dtype, kind in product(BIAS_TYPES, WEIGHT_TYPES)
    for bias_type in BIAS_TYPES[dtype]
    if dtype == "float32" or (kind != "int16" or dtype == "int16")
]
STRIDES = {"stride_w": 1, "stride_h": 1, "padding": "VALID", **NONE}
DILATED = [{"dilation": 2}]


def _dilation(factor):
    return {"dilation_w_factor": factor, "dilation_h_factor": factor}


def _operands(source, filters, bias_type, size):
    return [source, filters, bias(bias_type, source, filters, size)] if bias_type else [source, filters]


@family("CONV_2D", LAYER_TYPES, variations=[*DILATED, {"groups": 2}])
def convolution(op, _, dtype, kind, bias_type, dilation=1, groups=1):
    inputs = _operands(data(dtype, (1, 5, 5, 4)), weights(kind, (6, 2, 2, 4 // groups)), bias_type, 6)
    output = result(dtype, (1, 5 - dilation, 5 - dilation, 6))
    return Sample(op, inputs, [output], STRIDES | _dilation(dilation))


@family("DEPTHWISE_CONV_2D", LAYER_TYPES, variations=[*DILATED, {"multiplier": 2}])
def depthwise(op, _, dtype, kind, bias_type, dilation=1, multiplier=1):
    size = 4 * multiplier
    inputs = _operands(data(dtype, (1, 5, 5, 4)), weights(kind, (1, 2, 2, size), 3), bias_type, size)
    options = STRIDES | _dilation(dilation) | {"depth_multiplier": multiplier}
    return Sample(op, inputs, [result(dtype, (1, 5 - dilation, 5 - dilation, size))], options)


@family("TRANSPOSE_CONV", LAYER_TYPES)
def transposed(op, _, dtype, kind, bias_type):
    source, filters, *rest = _operands(data(dtype, (1, 3, 3, 4)), weights(kind, (6, 2, 2, 4)), bias_type, 6)
    shape = (1, 4, 4, 6)
    return Sample(op, [integers(shape), filters, source, *rest], [result(dtype, shape)], STRIDES)


@family("FULLY_CONNECTED", LAYER_TYPES, 2, flags("keep_num_dims"), usual_rank=2)
def dense(op, shape, dtype, kind, bias_type, keep_num_dims=False):
    inputs = _operands(data(dtype, (*shape[:-1], 16)), weights(kind, (6, 16)), bias_type, 6)
    rows = shape[:-1] if keep_num_dims else (inputs[0].values.size // 16,)
    return Sample(op, inputs, [result(dtype, (*rows, 6))], {"keep_num_dims": keep_num_dims, **NONE})


@family(
    "BATCH_MATMUL",
    [*((dtype, dtype, dtype) for dtype in BIAS_TYPES), ("float32", "int8", "float32"),
     ("int16", "int8", "int16"), ("int8", "int8", "int32"),
     *((dtype, "int8 per-channel", dtype) for dtype in ("float32", "int8", "int16"))],
    2,
    flags("adj_x", "adj_y"),
)  # fmt: skip
def matmul(op, shape, dtype, kind, output_type, **options):
    shape = (*shape[:-2], 4, 4)
    return Sample(
        op, [data(dtype, shape), weights(kind, shape, len(shape) - 1)], [result(output_type, shape)], options
    )


@family(
    "EMBEDDING_LOOKUP",
    [*((kind, "float32") for kind in WEIGHT_TYPES), *((t, t) for t in ("int8", "uint8", "int16", "int32"))],
    2,
)
def lookup(op, shape, kind, output_type):
    shape = (3, *shape[1:])
    table = weights(kind, shape)
    output = result(output_type, (2, *shape[1:]))
    if output_type == kind:
        output = replace(output, quantization=table.quantization)
    return Sample(op, [integers([2, 0]), table], [output])


@family(
    "SVDF",
    [
        (dtype, kind, time_type, bias_type)
        for dtype, kind, time_type in (
            ("float32", "float32", "float32"), ("float32", "int8", "int8"), ("float32", "uint8", "uint8"),
            ("int8", "int8", "int16"), ("int8", "int8", "int8"),
        )
        for bias_type in BIAS_TYPES[dtype]
    ],
    variations=flags("stale"),
)  # fmt: skip
def svdf(op, _, dtype, kind, time_type, bias_type, stale=False):
    state = result("float32" if dtype == "float32" else time_type, (2, 4 * 3))
    in_time = weights(time_type, (4, 3), seed=2)
    inputs = [data(dtype, (2, 8)), weights(kind, (4, 8)), in_time, bias(bias_type, state, in_time, 4), state]
    output = result(dtype, (2, 6 if stale else 4))
    options = {"rank": 1, "fused_activation_function": "RELU"}
    return Sample(op, inputs, [output], options, litert_misreads=dtype == time_type == "int8")


@family(
    LSTM,
    [("float32", "float32", "float32"), ("float32", "int8", "float32"), ("float32", "uint8", "float32"),
     ("int8", "int8", "int32"), ("int16", "int8", "int64"), ("int16", "int8", "int32")],
    variations=flags("cifg", "peepholes", "projection", "normalized", "time_major"),
)  # fmt: skip
def lstm(op, _, dtype, kind, bias_type, time_major=False, **parts):
    is_float = dtype == "float32"
    cell_type = "float32" if is_float else "int16"
    source, hidden = data(dtype, (2, 2, 4)), result(dtype, (2, 4))
    inputs = [source, *(weights(kind, (4, 4), seed=seed) for seed in range(8)), *[None] * 15]
    inputs[12:16] = [bias(bias_type, source, inputs[1], 4)] * 4
    inputs[18:20] = [hidden, result(cell_type, (2, 4))]
    if "cifg" in parts:
        inputs[1] = inputs[5] = inputs[12] = None
    if "peepholes" in parts:
        inputs[9:12] = [weights(kind if is_float else "int16", (4,))] * 3
    if "projection" in parts:
        inputs[16] = weights(kind, (4, 4))
    if "normalized" in parts:
        inputs[20:24] = [constant(data(cell_type, (4,)))] * 4
    options = {"fused_activation_function": "TANH", "time_major": time_major}
    gates = [Operand("int16", (0,), None, steps(2**-12))] * 4
    intermediates = [] if is_float else [*gates, replace(hidden, shape=(0,))]
    return Sample(op, inputs, [result(dtype, (2, 2, 4))], options, intermediates=intermediates)


@family("TFLite_Detection_PostProcess", list(product(("float32", "uint8", "int8"), repeat=2)))
def detection(op, _, dtype, anchor_type):
    options = {"max_detections": 2, "max_classes_per_detection": 1, "num_classes": 2}
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.99}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    anchors = constant(data(anchor_type, (6, 4), 2, positive=True))
    inputs = [data(dtype, (1, 6, 4)), data(dtype, (1, 6, 3), 1, positive=True), anchors]
    outputs = [result("float32", shape) for shape in ((1, 2, 4), (1, 2), (1, 2), (1,))]
    return Sample(op, inputs, outputs, custom_options=bytes(flexbuffers.Dumps(options)))
