"""For each rule of the GPU delegate, a node that keeps it and a node that breaks it."""

import numpy as np

from tests.targets.sketches import Sketch as S

X, ROW, INDEX = "f32[1,4,4,8]", "f32[1,8]", "=i32[1]"
STRIDES = {"stride_h": 1, "stride_w": 1}
ONES = np.int32([1, 1, 1, 1])

ADD = S("ADD", [X, X], [X])
ABS = S("ABS", [X], [X])
SUB = S("SUB", [X, "=f32[1]"], [X])
MEAN = S("MEAN", [X, INDEX], [X])
RESHAPE = S("RESHAPE", [X, "=i32[4]"], [X])
MATMUL = S("BATCH_MATMUL", [X, "=f32[8,8]"], [X])
CONV = S("CONV_2D", [X, "=f32[8,1,1,8]", "=f32[8]"], [X], STRIDES)
DEPTHWISE = S("DEPTHWISE_CONV_2D", [X, "=f32[1,1,1,8]", "=f32[8]"], [X], STRIDES | {"depth_multiplier": 1})
POOL = S("MAX_POOL_2D", [X], [X], STRIDES | {"filter_height": 1, "filter_width": 1})
DENSE = S("FULLY_CONNECTED", [ROW, "=f32[8,8]", None], [ROW], {"keep_num_dims": True})
DEQUANTIZE = S("DEQUANTIZE", ["i8[1,8]"], [ROW])
DENSIFY = S("DENSIFY", ["=f32[1,8]"], [ROW])
TRANSPOSE_BIAS = S("Convolution2DTransposeBias", CONV.inputs, [X], custom=(1, 2, 2))
ARGMAX_POOL = S("MaxPoolingWithArgmax2D", [X], [X, X], custom=(1, 2, 2, 2, 2, 0, 0, 0))
UNPOOL = S("MaxUnpooling2D", [X, X], [X], custom=ARGMAX_POOL.custom)
RESAMPLER = S("Resampler", [X, "f32[1,4,4,2]"], [X])
TANH = {"fused_activation_function": "TANH"}
LSTM = S("LSTM", [ROW, *["=f32[8,8]"] * 19], [ROW], TANH)
BASIC_LSTM = S("LSTM", [ROW, ROW, "=f32[32,16]", "=f32[32]", ROW], [ROW] * 4, TANH | {"kernel_type": "BASIC"})
SOFTMAX = S("SOFTMAX", [ROW], [ROW], {"beta": 1.0})
CAST = S("CAST", ["i32[1,8]"], [ROW])
BITCAST = S("BITCAST", [ROW], ["i8[1,8,4]"])
CUMSUM = S("CUMSUM", [X, "=i32[]"], [X])
CBRT = S("STABLEHLO_CBRT", [X], [X])
GATHER = S("GATHER", [ROW, "i32[1]"], [ROW])
EMBEDDING = S("EMBEDDING_LOOKUP", ["i32[1]", "=f32[5,8]"], [ROW])
UPDATE = S("DYNAMIC_UPDATE_SLICE", [ROW, "f32[1,2]", "i32[2]"], [ROW])
ONE_HOT = S("ONE_HOT", ["i32[1]", "=i32[]", "=f32[]", "=f32[]"], [ROW], {"axis": -1})
SELECT = S("SELECT_V2", ["bool[1,4,4,8]", X, "=f32[]"], [X])
SLICE = S("SLICE", [X, "=i32[4]", ONES], ["f32[1,1,1,1]"])
STRIDED = S("STRIDED_SLICE", [X, "=i32[4]", ONES, ONES], ["f32[1,1,1,1]"], {"begin_mask": 0})
TO_DEPTH = S("SPACE_TO_DEPTH", [X], ["f32[1,2,2,32]"], {"block_size": 2})
MIRROR = S("MIRROR_PAD", [X, "=i32[4,2]"], [X], {"mode": "REFLECT"})
RESIZE = S("RESIZE_BILINEAR", [X, np.int32([4, 4])], [X], {"align_corners": True})
IN_DIM = S("STABLEHLO_BROADCAST_IN_DIM", [ROW, "=i32[2]"], [X])
CLAMP = S("STABLEHLO_CLAMP", ["f32[]", X, X], [X])
PRELU = S("PRELU", [X, "=f32[1,1,8]"], [X])
TRANSPOSE = S("TRANSPOSE", ["f32[1,4,8]", np.int32([0, 2, 1])], ["f32[1,8,4]"])
JOIN = S("CONCATENATION", [X, "=" + X], ["f32[1,4,4,16]"], {"axis": 3})

OFFLINE_CASES = {
    "broadcast-standard": (ADD.given(1, ROW), ADD.given(1, "f32[4,8]")),
    "broadcast-enhanced": (ADD.given(1, "f32[4,8]"), ADD.given(1, "f32[3,8]")),
    "two-inputs": (ADD, ADD.given(2, X)),
    "one-runtime-input": (RESHAPE, RESHAPE.given(1, "i32[4]")),
    "unary-operand": (ABS, ABS.given(0, "=" + X)),
    "binary-operands": (SUB, SUB.given(0, "=" + X)),
    "constant-axes": (MEAN, MEAN.given(1, "=i64[1]")),
    "two-inputs-one-output": (MATMUL, MATMUL.given(2, X)),
    "two-outputs": (ARGMAX_POOL, ARGMAX_POOL.giving(X)),
    "two-runtime-inputs": (UNPOOL, UNPOOL.given(1, "=" + X)),
    "densify-constant": (DENSIFY, DENSIFY.given(0, ROW)),
    "dequantize-operands": (DEQUANTIZE, DEQUANTIZE.giving(ROW, ROW)),
    "dequantize-int16": (DEQUANTIZE, DEQUANTIZE.given(0, "i16[1,8]")),
    "fused-activation": (CONV.setting(**TANH), CONV.setting(fused_activation_function="SIGN_BIT")),
    "convolution-inputs": (CONV.given(1, "f32[8,1,1,8]"), CONV.but(inputs=[X, "f32[8,1,1,8]", "f32[8]"])),
    "strides": (CONV, CONV.setting(stride_w=0)),
    "dilation": (CONV.setting(dilation_w_factor=2), CONV.setting(dilation_w_factor=0)),
    "pool-window": (POOL, POOL.setting(filter_height=0)),
    "depthwise-rank": (DEPTHWISE, DEPTHWISE.giving("f32[2,4,4,8]")),
    "depthwise-channels": (DEPTHWISE, DEPTHWISE.setting(depth_multiplier=0)),
    "depthwise-bias": (DEPTHWISE, DEPTHWISE.given(2, None)),
    "transpose-bias-options": (TRANSPOSE_BIAS, TRANSPOSE_BIAS.but(custom=(1, 2, 0))),
    "custom-pool-options": (UNPOOL, UNPOOL.but(custom=(1, 2, 2, 0, 2, 0, 0, 0))),
    "custom-pool-activation": (ARGMAX_POOL, ARGMAX_POOL.but(custom=(1, 2, 2, 2, 2, 5, 0, 0))),
    "resampler-shapes": (RESAMPLER, RESAMPLER.given(1, "f32[1,4,4,1]")),
    "dense-weights-format": (DENSE, DENSE.setting(weights_format="SHUFFLED4x16INT8")),
    "dense-inputs": (DENSE, DENSE.but(inputs=["=" + ROW, "f32[8,8]"])),
    "dense-keeps-rank": (DENSE, DENSE.given(0, "f32[1,1,8]")),
    "lstm-full-operands": (LSTM, LSTM.given(20, None)),
    "lstm-activation": (LSTM, LSTM.setting(fused_activation_function="RELU")),
    "lstm-basic-operands": (BASIC_LSTM, BASIC_LSTM.given(3, "f32[32]")),
    "lstm-basic-depth": (BASIC_LSTM, BASIC_LSTM.giving(ROW, ROW, ROW, "f32[1,6]")),
    "lstm-basic-clip": (BASIC_LSTM, BASIC_LSTM.setting(cell_clip=3.0)),
    "softmax-beta": (SOFTMAX, SOFTMAX.setting(beta=0.5)),
    "cast-types": (CAST, CAST.given(0, "uint8[1,8]")),
    "bitcast-shapes": (BITCAST, BITCAST.giving("i8[1,32]")),
    "cumsum-types": (CUMSUM, CUMSUM.given(1, "i32[]")),
    "cbrt-types": (CBRT, CBRT.giving("f16[1,4,4,8]")),
    "gather-indices": (GATHER, GATHER.given(1, "i32[1,1]")),
    "embedding-shapes": (EMBEDDING, EMBEDDING.giving("f32[1,7]")),
    "embedding-type": (EMBEDDING, EMBEDDING.given(1, "=f16[5,8]")),
    "update-operands": (UPDATE, UPDATE.given(1, "f32[2]")),
    "update-indices": (UPDATE, UPDATE.given(2, "i64[2]")),
    "one-hot-operands": (ONE_HOT, ONE_HOT.given(0, "i64[1]")),
    "one-hot-axis": (ONE_HOT, ONE_HOT.setting(axis=0)),
    "one-hot-shape": (ONE_HOT.given(0, "i32[2,1,1,3]"), ONE_HOT.given(0, "i32[2,3]")),
    "one-hot-values": (ONE_HOT, ONE_HOT.given(2, "f32[]")),
    "select-operands": (SELECT, SELECT.given(3, X)),
    "select-condition": (SELECT, SELECT.given(0, "i32[1,4,4,8]")),
    "select-branch-shapes": (SELECT, SELECT.given(2, "=f32[8]")),
    "select-2d-branch": (
        S("SELECT_V2", ["bool[1,8]", "=" + ROW, "=" + ROW], [ROW]),
        S("SELECT_V2", ["bool[1,8]", ROW, "=" + ROW], [ROW]),
    ),
    "slice-inputs": (SLICE, SLICE.but(inputs=SLICE.inputs[:2])),
    "slice-rank": (SLICE, SLICE.given(0, ROW)),
    "slice-ellipsis-mask": (STRIDED, STRIDED.setting(ellipsis_mask=1)),
    "slice-new-axis-mask": (STRIDED, STRIDED.setting(new_axis_mask=1)),
    "slice-shrink-axis-mask": (STRIDED, STRIDED.setting(shrink_axis_mask=1)),
    "block-size": (TO_DEPTH, TO_DEPTH.setting(block_size=1)),
    "paddings-shape": (MIRROR, MIRROR.given(1, "=i32[2,2]")),
    "mirror-mode": (MIRROR, MIRROR.setting(mode="SYMMETRIC")),
    "resize-centers": (RESIZE, RESIZE.setting(half_pixel_centers=True)),
    "broadcast-in-dim-axes": (IN_DIM, IN_DIM.given(1, "=i32[3]")),
    "clamp-operands": (CLAMP, CLAMP.given(0, "=f32[]")),
    "clamp-bounds": (CLAMP, CLAMP.given(2, ROW)),
}

DELEGATE_CASES = {
    "version": (CONV.but(version=6), CONV.but(version=7)),
    "tensor-type": (ADD, S("ADD", ["i32[4]"] * 2, ["i32[4]"])),
    "tensor-rank": (ABS, S("ABS", ["f32[1,1,4,4,8]"], ["f32[1,1,4,4,8]"])),
    "quantized-models-off": (ABS, S("ABS", ["i8[4]"], ["i8[4]"])),
    "build-matmul-constant": (MATMUL, MATMUL.given(1, "=f32[1,8,8]")),
    "build-grouped-weights": (CONV.given(1, "=f32[8,1,1,4]"), CONV.given(1, "f32[8,1,1,4]")),
    "build-dense-width": (DENSE, DENSE.given(0, "f32[2,4]")),
    "build-all-constant": (ADD.given(0, "=" + X), ADD.but(inputs=["=" + X] * 2)),
    "build-constant-batch": (SUB.given(1, "=" + X), SUB.given(1, "=f32[2,4,4,8]")),
    "build-prelu-alpha": (PRELU, PRELU.given(1, "=f32[1]")),
    "build-slice-parameters": (SLICE, SLICE.given(1, "=i64[4]")),
    "build-slice-direction": (STRIDED, STRIDED.given(3, -ONES)),
    "build-transpose-rank": (TRANSPOSE, S("TRANSPOSE", ["f32[8]", INDEX], ["f32[8]"])),
    "build-joined-constant": (JOIN, S("CONCATENATION", ["f32[1,4,8]", "=f32[1,4,8]"], ["f32[1,4,16]"])),
    "build-gather-table": (GATHER, GATHER.given(0, "=" + ROW)),
    "build-scalar": (SUB.given(1, "=f32[]"), SUB.given(1, "f32[]")),
}

NEIGHBOUR_RULES = {"comparison-use", "bool-cast-use", "build-same-operands", "matmul-adjoint"}
"""These depend on how ops are wired, or leave the op on the GPU, and have tests of their own."""
