"""The ops, versions and types of LiteRT's GPU accelerator (ml_drift_delegate/tflite/model_builder.cc)."""

from inspector.targets.gpu.offline_rules import BINARY, COMPARISONS, FLOATS, OFFLINE_OPS, PADS, POOLS, UNARY

MEASURED_RELEASE = "2.4.1"
"""The ai-edge-litert whose accelerator these tables were compared with."""

TWO_OPERANDS = f"ADD ADD_N MUL {BINARY}"

FUSED_LAYERS = "custom_call.GroupNorm custom_call.LayerNorm custom_call.PixelShuffle custom_call.RmsNorm moe"
CUSTOM_OPS = frozenset(
    f"Convolution2DTransposeBias MaxPoolingWithArgmax2D MaxUnpooling2D Resampler {FUSED_LAYERS}".split()
)
"""LiteRT loads these without a CPU kernel, and leaves them to the accelerator."""

ACCELERATOR_OPS = OFFLINE_OPS - {"DENSIFY"} | CUSTOM_OPS | {"ARG_MAX", "STABLEHLO_COMPOSITE", "UNPACK"}

UNLOADABLE_OPS = ("STABLEHLO_CASE", "STABLEHLO_SHIFT_LEFT")
"""The Interpreter has these, but the loader of CompiledModel does not know their codes."""

COMMON_COMPOSITES = ("odml.group_norm", "odml.rms_norm", "odml.scaled_dot_product_attention")
OTHER_COMPOSITES = (
    "custom_call.rotary_positional_embedding", "odml.block_ffw", "odml.blocked_ffw", "odml.cache_update",
    "odml.fused_sdpa_cache_update", "odml.qkv_norm_rope", "odml.qsa_indexer_update", "odml.rope",
    "odml.runtime_bmm", "odml.sdpa_transposed", "odml.short_conv_step", "odml.sparse_sdpa_transposed",
    "odml.swiglu",
)  # fmt: skip
"""For language models. Each has many conditions, which are not checked."""

MAX_VERSIONS = {
    name: version
    for version, names in (
        (2, f"{UNARY} {BINARY} {POOLS} LEAKY_RELU MaxPoolingWithArgmax2D RELU RELU6 RELU_N1_TO_1 "
            "SPACE_TO_DEPTH STRIDED_SLICE"),
        (1, "CUMSUM ONE_HOT PRELU RESHAPE SELECT SELECT_V2 TOPK_V2"),
        (3, "FLOOR_DIV GELU GREATER RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV"),
        (4, "LSTM MAXIMUM MINIMUM QUANTIZE SOFTMAX"),
        (5, f"ABS {PADS}"),
        (6, "ADD ADD_N CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE"),
        (8, "MUL SLICE"),
        (9, "TRANSPOSE"),
    )
    for name in names.split()
}  # fmt: skip
"""A later row wins. An op that is not listed is taken at any version that LiteRT loads."""

USUAL_TYPES = (*FLOATS, "int2", "int4", "int8", "uint8")
"""Of computed tensors, in every op."""

_SIGNED, _UNSIGNED = ("int16", "int32"), ("uint16", "uint32")
_ANY = (*_SIGNED, *_UNSIGNED, "bfloat16", "bool")

FURTHER_TYPES = (
    ("STABLEHLO_BROADCAST_IN_DIM BITCAST CAST CONCATENATION DYNAMIC_UPDATE_SLICE GATHER PACK PAD PADV2 "
     "RESHAPE REVERSE_V2 SELECT SELECT_V2 SLICE STRIDED_SLICE TRANSPOSE", _ANY, _ANY),
    ("ABS ADD ATAN2 COS DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_NOT LOGICAL_OR MAXIMUM MINIMUM MUL NEG "
     "REDUCE_MAX REDUCE_MIN REDUCE_PROD RIGHT_SHIFT SIGN SIN STABLEHLO_CLAMP STABLEHLO_REMAINDER "
     "STABLEHLO_SHIFT_LEFT SUB SUM TILE", _SIGNED, _SIGNED),
    ("ABS ADD ATAN2 CEIL CONV_2D COS DIV EXP FLOOR LOG LOGISTIC MAXIMUM MINIMUM MUL NEG POW ROUND RSQRT SIGN "
     "SIN SQRT STABLEHLO_CBRT STABLEHLO_CLAMP SUB TANH", ("bfloat16",), ("bfloat16",)),
    (COMPARISONS, (*_SIGNED, *_UNSIGNED), ("bool",)),
    ("LOGICAL_AND LOGICAL_NOT LOGICAL_OR REDUCE_ALL REDUCE_ANY", (), ("bool",)),
    ("ARG_MAX", ("int32",), ("int32",)),
    ("TOPK_V2", (), ("int32",)),
    ("EMBEDDING_LOOKUP ONE_HOT STABLEHLO_COMPOSITE moe", ("int32",), ()),
)  # fmt: skip
"""Ops, with the types that they also take as inputs and as outputs. Any op may read a bool."""


def computed_types(name: str) -> tuple[set[str], set[str]]:
    """The types that an op's computed inputs may have, and those of its outputs."""
    inputs, outputs = {*USUAL_TYPES, "bool"}, {*USUAL_TYPES}
    for names, further_inputs, further_outputs in FURTHER_TYPES:
        if name in names.split():
            inputs.update(further_inputs)
            outputs.update(further_outputs)
    return inputs, outputs


TYPES = {name: computed_types(name) for name in ACCELERATOR_OPS}
