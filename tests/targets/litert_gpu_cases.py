"""Models of one op that LiteRT can load, for asking its real GPU accelerator."""

from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers

from inspector import ModelBuilder
from inspector.model.edit.editor import Editor
from inspector.versioning.support import support_for
from tests.targets import gpu_cases as classic
from tests.targets.gpu_cases import ONES, ROW, STRIDES, X
from tests.targets.sketches import Sketch as S

MASK, INTS, ZEROS = "bool[1,4,4,8]", "i32[1,4,4,8]", np.int32([0, 0, 0, 0])
AXIS, PADDINGS = np.int32([1]), np.int32([[0, 0], [1, 1], [1, 1], [0, 0]])
PADDED, POINT = "f32[1,6,6,8]", "f32[1,1,1,1]"

UNARY = (
    "ABS CEIL COS ELU EXP FLOOR GELU HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOG LOGISTIC LOG_SOFTMAX NEG "
    "RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 ROUND RSQRT SIGN SIN SQRT SQUARE TANH ZEROS_LIKE"
)
BINARY = "ADD ADD_N ATAN2 DIV FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM MUL POW SQUARED_DIFFERENCE SUB"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
REDUCERS = "MEAN REDUCE_MAX REDUCE_MIN REDUCE_PROD SUM"

ONE_OF_EACH = [
    *(S(name, [X], [X]) for name in UNARY.split()),
    *(S(name, [X, X], [X]) for name in BINARY.split()),
    *(S(name, [X, X], [MASK]) for name in COMPARISONS.split()),
    *(S(name, [X, AXIS], ["f32[1,4,8]"]) for name in REDUCERS.split()),
    *(S(name, [MASK, AXIS], ["bool[1,4,8]"]) for name in ("REDUCE_ALL", "REDUCE_ANY")),
    *(S(name, [MASK, MASK], [MASK]) for name in ("LOGICAL_AND", "LOGICAL_OR")),
    *(S(name, [INTS, INTS], [INTS]) for name in ("BITWISE_XOR", "RIGHT_SHIFT")),
    *(S(name, [MASK, X, X], [X]) for name in ("SELECT", "SELECT_V2")),
    *(S(name, [X, AXIS], ["i32[1,4,8]"], {"output_type": "INT32"}) for name in ("ARG_MAX", "ARG_MIN")),
    S("LOGICAL_NOT", [MASK], [MASK]),
    classic.POOL,
    classic.POOL.but(name="AVERAGE_POOL_2D"),
    classic.CONV,
    classic.DEPTHWISE,
    classic.DENSE,
    classic.MATMUL.given(1, "f32[1,4,8,8]"),
    classic.SOFTMAX,
    classic.PRELU,
    classic.TRANSPOSE,
    classic.TO_DEPTH,
    classic.DEQUANTIZE,
    classic.GATHER,
    classic.EMBEDDING,
    classic.UPDATE,
    classic.RESIZE,
    classic.RESIZE.but(name="RESIZE_NEAREST_NEIGHBOR"),
    classic.CUMSUM.given(1, np.array(1, np.int32)),
    classic.ONE_HOT.given(1, np.array(8, np.int32)),
    S("QUANTIZE", [ROW], ["i8[1,8]"]),
    S("CAST", [X], [INTS]),
    S("BITCAST", [X], [INTS]),
    S("RESHAPE", [X, np.int32([1, 128])], ["f32[1,128]"]),
    S("SQUEEZE", [X], ["f32[4,4,8]"]),
    S("TILE", [X, np.int32([1, 2, 1, 1])], ["f32[1,8,4,8]"]),
    S("REVERSE_V2", [X, AXIS], [X]),
    S("PAD", [X, PADDINGS], [PADDED]),
    S("PADV2", [X, PADDINGS, "=f32[]"], [PADDED]),
    S("MIRROR_PAD", [X, PADDINGS], [PADDED], {"mode": "REFLECT"}),
    S("SLICE", [X, ZEROS, ONES], [POINT]),
    S("STRIDED_SLICE", [X, ZEROS, ONES, ONES], [POINT], {"begin_mask": 0}),
    S("CONCATENATION", [X, X], ["f32[1,4,4,16]"], {"axis": 3}),
    S("PACK", [ROW, ROW], ["f32[1,2,8]"], {"values_count": 2, "axis": 1}),
    S("UNPACK", ["f32[1,2,8]"], [ROW, ROW], {"num": 2, "axis": 1}),
    S("SPLIT", [AXIS, "f32[1,16]"], [ROW, ROW], {"num_splits": 2}),
    S("SPLIT_V", ["f32[1,16]", np.int32([8, 8]), AXIS], [ROW, ROW], {"num_splits": 2}),
    S("DEPTH_TO_SPACE", [X], ["f32[1,8,8,2]"], {"block_size": 2}),
    S("TOPK_V2", [ROW, np.array(2, np.int32)], ["f32[1,2]", "i32[1,2]"]),
    S("TRANSPOSE_CONV", [np.int32([1, 4, 4, 8]), "=f32[8,1,1,8]", X], [X], STRIDES),
    S("GATHER_ND", [ROW, "i32[1,1]"], [ROW]),
    S("SCATTER_ND", ["i32[1,1]", ROW, np.int32([4, 8])], ["f32[4,8]"]),
    S("BROADCAST_TO", [ROW, np.int32([4, 8])], ["f32[4,8]"]),
]
OP = {sketch.name: sketch for sketch in ONE_OF_EACH}


def retyped(sketch, dtype):
    """With its floats in another type."""

    def change(operands):
        return [item.replace("f32", dtype) if isinstance(item, str) else item for item in operands]

    return sketch.but(inputs=change(sketch.inputs), outputs=change(sketch.outputs))


def variants():
    """Each op in each version that LiteRT loads, in each type, and with each input in turn a constant."""
    versions = support_for("litert").versions
    for name, sketch in OP.items():
        lowest, highest = versions[name]
        for version in range(lowest, highest + 1):
            yield f"{name}-v{version}", sketch.but(version=version)
        for dtype in ("f16", "i8", "i16", "i32", "i64", "bool"):
            if "f32" in str(sketch.inputs):
                yield f"{name}-{dtype}", retyped(sketch, dtype)
        for position, operand in enumerate(sketch.inputs):
            if isinstance(operand, str) and not operand.startswith("="):
                yield f"{name}-constant-{position}", sketch.given(position, "=" + operand)


def zeros(*shape, dtype=np.int8):
    return np.zeros(shape, dtype)


def scalar(value):
    return np.array(value, np.int32)


@dataclass(frozen=True)
class Requantized:
    """A sketch in which some tensors have other scales than a sketch can give. They are keyed by name."""

    sketch: S
    scales: dict

    def build(self):
        editor = Editor(self.sketch.build())
        for tensor in editor.tensors():
            if scales := self.scales.get(tensor["name"]):
                tensor["quantization"] = {"scale": scales, "zero_point": [0] * len(scales)}
        return editor.snapshot()


@dataclass(frozen=True)
class Composite:
    """A composite op of this name. Its subgraph is one MUL."""

    name: str

    def build(self):
        attributes = list(flexbuffers.Dumps({"epsilon": 1e-6}))
        options = {"name": self.name, "decomposition_subgraph_index": 1, "composite_attributes": attributes}
        builder = ModelBuilder()
        x, y = builder.tensor("x", [1, 8]), builder.tensor("y", [1, 8])
        inputs = [x, builder.constant("scale", np.ones(8, np.float32))]
        builder.op("STABLEHLO_COMPOSITE", inputs, [y], options=("StableHLOCompositeOptions", options))
        editor = Editor(builder.build([x], [y]))
        tensors = [{"shape": shape} for shape in ([1, 8], [8], [1, 8])]
        multiply = {"opcode_index": editor.opcode("MUL"), "inputs": [0, 1], "outputs": [2]}
        body = {"tensors": tensors, "inputs": [0, 1], "outputs": [2], "operators": [multiply]}
        editor.graphs.append(body)
        return editor.snapshot()


ADD, SUB, MATMUL, STRIDED = OP["ADD"], OP["SUB"], OP["BATCH_MATMUL"], OP["STRIDED_SLICE"]
CONV, DENSE, DEQUANTIZE = (
    OP["CONV_2D"],
    S("FULLY_CONNECTED", [ROW, zeros(8, 8), None], [ROW]),
    OP["DEQUANTIZE"],
)
STRIDED_CONV = CONV.setting(stride_h=2, stride_w=2).giving("f32[1,2,2,8]")
INT8_TABLE = S("GATHER", [zeros(2, 8), "i32[1]"], ["i8[1,8]"])
UINT8_DENSE = S("FULLY_CONNECTED", ["uint8[1,8]", zeros(8, 8, dtype=np.uint8), None], ["uint8[1,8]"])

CHOICE_CASES = {
    "tensor-type": (retyped(ADD, "i32"), retyped(ADD, "i64")),
    "per-channel-tensor": (INT8_TABLE, Requantized(INT8_TABLE, {"in0": [0.5, 0.25]})),
    "computed-data": (OP["SLICE"], OP["SLICE"].given(0, "=" + X)),
    "scalar-operand": (OP["DIV"].given(1, "f32[1]"), OP["DIV"].given(1, "f32[]")),
    "single-value-type": (OP["LOGICAL_AND"].given(1, "=" + MASK), OP["LOGICAL_AND"].given(1, "=bool[]")),
    "constant-pair": (SUB.but(inputs=["=" + X] * 2), SUB.but(inputs=["=" + X, "=f32[8]"])),
    "matmul-left": (MATMUL.given(1, "=f32[1,4,8,8]"), MATMUL.given(0, "=" + X)),
    "matmul-batches": (MATMUL.given(1, "=f32[8,8]"), MATMUL.given(1, "f32[8,8]")),
    "quantized-weights": (DENSE, Requantized(UINT8_DENSE, dict.fromkeys(("in0", "in1", "out0"), (0.5,)))),
    "embedding-table": (classic.EMBEDDING, classic.EMBEDDING.given(1, "f32[5,8]")),
    "transposed-bias": (OP["TRANSPOSE_CONV"].given(3, "=f32[8]"), OP["TRANSPOSE_CONV"].given(3, "f32[8]")),
    "dequantize-constant": (DEQUANTIZE.given(0, zeros(1, 8)), S("DEQUANTIZE", [zeros(8)], ["f32[8]"])),
    "dequantize-scale": (DEQUANTIZE, DEQUANTIZE.given(0, "f16[1,8]")),
    "paddings-type": (OP["PAD"], OP["PAD"].given(1, PADDINGS.astype(np.int64))),
    "pad-value": (OP["PADV2"], OP["PADV2"].given(2, "f32[]")),
    "slice-bounds": (
        STRIDED.given(2, np.int32([1, 4, 4, 99])).setting(end_mask=8).giving(X),
        STRIDED.given(2, np.int32([1, 4, 4, 99])).giving(X),
    ),
    "slice-axes": (STRIDED, STRIDED.but(inputs=[X, ZEROS[:2], ONES[:2], ONES[:2]]).giving("f32[1,1,4,8]")),
    "update-start": (classic.UPDATE, classic.UPDATE.given(2, "=i32[2]")),
    # Rows that the classic delegate has too.
    "version": (OP["TRANSPOSE_CONV"].but(version=3), OP["TRANSPOSE_CONV"].but(version=4)),
    "tensor-rank": classic.DELEGATE_CASES["tensor-rank"],
    "prelu-alpha": classic.DELEGATE_CASES["build-prelu-alpha"],
    "transpose-rank": (classic.TRANSPOSE, S("TRANSPOSE", ["f32[8]", ZEROS[:1]], ["f32[8]"])),
    "slice-parameters": (OP["SLICE"], OP["SLICE"].but(inputs=[X, np.int64(ZEROS), np.int64(ONES)])),
    "slice-direction": (STRIDED, STRIDED.given(3, -ONES).setting(begin_mask=15, end_mask=15).giving(X)),
    "constant-axes": (OP["ARG_MAX"], OP["ARG_MAX"].given(1, np.int64([1]))),
    "one-runtime-input": (OP["RELU"], OP["RELU"].given(0, "=" + X)),
    **{rule: classic.OFFLINE_CASES[rule] for rule in ("softmax-beta", "depthwise-channels")},
}

BUILD_CASES = {
    "build-dequantize-rows": (
        DEQUANTIZE.given(0, zeros(1, 8)),
        S("DEQUANTIZE", [zeros(4, 8)], ["f32[4,8]"]),
    ),
    "build-constant-data": (OP["SPLIT"], OP["SPLIT"].given(1, "=f32[1,16]")),
    "build-constant-type": tuple(retyped(OP["CONCATENATION"].given(1, "=" + X), t) for t in ("i32", "i16")),
    "build-empty-tensor": (ADD, S("ADD", ["f32[0]", "f32[1]"], ["f32[0]"])),
    "build-computed-bias": (CONV.given(1, "f32[8,1,1,8]"), CONV.given(2, "f32[8]")),
    "build-select-condition": tuple(OP["SELECT_V2"].given(0, c) for c in ("bool[1,1,1,8]", "bool[8]")),
    "build-one-hot-values": (OP["ONE_HOT"], OP["ONE_HOT"].given(2, "f32[]")),
    "build-embedding-rank": (
        classic.EMBEDDING,
        classic.EMBEDDING.given(1, "=f32[5,2,4]").giving("f32[1,2,4]"),
    ),
    "build-cumsum-axis": (OP["CUMSUM"], OP["CUMSUM"].given(1, scalar(-1))),
    "build-composite": (OP["MUL"], Composite("odml.rms_norm")),
}

MISCOMPUTE_CASES = {
    "strided-pointwise": (STRIDED_CONV, STRIDED_CONV.given(1, zeros(8, 1, 1, 8))),
    "dense-reshapes": (DENSE.given(0, "f32[1,1,1,8]"), DENSE.given(0, "f32[1,4,8]").giving("f32[4,8]")),
    "pad-type": (retyped(OP["PAD"], "i8"), retyped(OP["PAD"], "i32")),
    "integer-constant-rank": tuple(retyped(ADD, "i32").given(1, c) for c in ("=i32[1,1,1,8]", "=i32[8]")),
    "cumsum-batch": (OP["CUMSUM"], OP["CUMSUM"].given(1, scalar(0))),
}

DOUBT_CASES = {
    "dense-width": S("FULLY_CONNECTED", [X, "=f32[8,128]", None], [ROW]),
    "int16-arithmetic": Requantized(retyped(OP["MUL"], "i16"), dict.fromkeys(("in0", "in1", "out0"), (0.5,))),
    "fused-layer": S("custom_call.RmsNorm", [X, "=f32[8]"], [X], custom=(0, 0)),
    "build-rare-composite": Composite("odml.swiglu"),
}
