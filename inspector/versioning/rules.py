"""Which version of each builtin op a node needs, and why.

The first row that fits a node decides, as in the converter, even where a later row has a higher number.
A builtin with no rows, or with none that fits, needs version 1.
"""

from inspector.versioning import traits, weighted_rules
from inspector.versioning.nodes import Slot
from inspector.versioning.rule import (
    CAST_TO_INT32,
    FLOAT8,
    KEEP_FLOAT,
    USE_INT8,
    WIDEN,
    Rule,
    all_int16,
    either_typed,
    of_type,
    off,
    on,
    option,
    rank_above,
    right_from,
    typed,
    when,
)
from inspector.versioning.traits import INPUT, OUTPUT, SECOND, Condition, Fact, RankOf, TypeOf

INDICES = Slot("inputs", 1, "the index tensor")
DATA = Slot("inputs", 1, "the data")
FILL_VALUE = Slot("inputs", 1, "the value")
CONDITION = Slot("inputs", 0, "the condition")
THIRD = Slot("inputs", 2, "the third input")
SPARSE_VALUES = Slot("inputs", 2, "the value tensor")
START = Slot("inputs", 2, "the start index")
K = Slot("inputs", 1, "k")
TOP_INDICES = Slot("outputs", 1, "the index output")

INT32_INDICES = "Use int32 indices."
PLAIN = Fact("input not quantized", traits.is_unquantized)
SECOND_PLAIN = Fact("second input not quantized", traits.is_unquantized, SECOND)
PACKED = "int2 int4 uint4"

INT8 = typed(2, "int8")
INT8_OR_16 = typed(3, "int16") + INT8
INT8_OR_ALL_16 = all_int16(3) + INT8


def raw_int16(version: int, *also: Condition) -> list[Rule]:
    reason = "the input is plain int16, with no quantization"
    return when(version, reason, of_type(INPUT, "int16"), on(PLAIN), *also, avoid=CAST_TO_INT32)


def general_int16(version: int, table: str) -> list[Rule]:
    return when(
        version,
        "it is int16 with scales that need not be powers of two",
        of_type(INPUT, "int16"),
        of_type(OUTPUT, "int16"),
        off(option(table, "pot_scale_int16").trait),
        avoid=USE_INT8,
    )


def wide_broadcast(version: int) -> list[Rule]:
    return when(
        version,
        "it broadcasts over more than 4 dimensions",
        on(Fact("broadcasts over 5 or more dimensions", traits.broadcasts_past_rank_4, SECOND)),
        avoid="Reshape both inputs to 4 dimensions, or give them the same shape.",
    )


def resize(table: str, *fields: str) -> list[Rule]:
    avoid = "Resize with `tf.compat.v1.image.resize`, which samples other pixels: check the accuracy."
    sampling = [when(3, f"{field} is set", option(table, field), avoid=avoid)[0] for field in fields]
    return [*typed(4, "int16"), *sampling, *INT8]


def mask(field: str, words: str, avoid: str) -> list[Rule]:
    return when(6, f"the slice has {words} ({field})", option("StridedSlice", field, 0, 1), avoid=avoid)


def per_channel(version: int, slot: Slot, *also: Condition) -> list[Rule]:
    fact = on(Fact("a scale for each channel", traits.has_many_scales, slot))
    reason = f"{slot.label} has a scale for each channel"
    return when(version, reason, fact, *also, avoid=weighted_rules.PER_TENSOR)


def five_dimensions(slot: Slot) -> list[Rule]:
    avoid = "Reshape to 4 dimensions around this op."
    return when(3, f"{slot.label} has 5 dimensions", Condition(RankOf(slot), (5,)), avoid=avoid, enough=1)


_BY_GROUP: dict[str, list[Rule]] = {
    # Arithmetic
    "ADD": [*typed(6, "float16"), *raw_int16(5), *typed(4, "int64"), *general_int16(3, "Add"), *INT8],
    "SUB": [*general_int16(5, "Sub"), *typed(4, "int64"), *wide_broadcast(3), *INT8],
    "MUL": [
        *typed(8, "float16"),
        *raw_int16(7, on(SECOND_PLAIN)),
        *typed(7, "uint32"),
        *typed(6, "complex64"),
        *typed(5, "int64"),
        *typed(4, "int16"),
        *when(
            3,
            "the product of the input scales is at least the output scale",
            on(Fact("input scales multiply to more than the output's", traits.scales_product_up, SECOND)),
            avoid="Calibrate on data that gives the output a wider range, or leave this op in float32.",
        ),
        *INT8,
    ],
    "DIV": wide_broadcast(2),
    "MAXIMUM MINIMUM": [*all_int16(4), *wide_broadcast(3), *INT8],
    "FLOOR_DIV": [
        *typed(3, "int8 int16", avoid=CAST_TO_INT32),
        *typed(2, "float32", avoid="Write it as DIV, then FLOOR."),
    ],
    "FLOOR_MOD": typed(2, "int8 int16", avoid=CAST_TO_INT32),
    "ABS": [*typed(5, "int32"), *raw_int16(4), *typed(3, "int16"), *typed(2, "int8 uint8")],
    "SIGN": typed(2, "int32"),
    "SIN COS": typed(2, "float16"),
    "EXP LOG SQRT REDUCE_PROD": typed(2, "int8 int16", avoid=KEEP_FLOAT),
    "SQUARED_DIFFERENCE SUM": INT8,
    "RSQRT MEAN REDUCE_MAX REDUCE_MIN": INT8_OR_16,
    "ARG_MAX ARG_MIN": [*typed(3, "bool"), *INT8],
    "TOPK_V2": [
        *typed(3, "int16"),
        *typed(3, "int16", K, avoid="Give k as int32."),
        *typed(3, "int16", TOP_INDICES, avoid=INT32_INDICES),
        *INT8,
    ],
    # Activations, pooling and resizing
    "RELU": [*typed(3, "int16"), *typed(2, "int8 uint8")],
    "RELU6": INT8_OR_16,
    "LEAKY_RELU": typed(2, "int16"),
    "GELU": [*typed(3, "float16"), *typed(2, "int8 uint8")],
    "TANH LOGISTIC MAX_POOL_2D AVERAGE_POOL_2D": INT8_OR_ALL_16,
    "SOFTMAX": [*typed(4, "float16"), *INT8_OR_16],
    "LOG_SOFTMAX": INT8,
    "L2_NORMALIZATION": typed(2, "int8", OUTPUT),
    "RESIZE_BILINEAR": resize("ResizeBilinear", "half_pixel_centers"),
    "RESIZE_NEAREST_NEIGHBOR": resize("ResizeNearestNeighbor", "half_pixel_centers", "align_corners"),
    # Comparing and choosing
    "EQUAL": [*typed(5, "int16", enough=4), *typed(3, "string"), *INT8],
    "NOT_EQUAL": [*typed(4, "int16"), *typed(3, "string"), *INT8],
    "LESS GREATER_EQUAL": INT8_OR_16,
    "LESS_EQUAL": INT8,
    "GREATER": [*typed(3, "float16"), *INT8],
    # The converter looks at the type of the condition, not of the values.
    "SELECT": [
        *typed(4, "uint32", CONDITION),
        *five_dimensions(CONDITION),
        *five_dimensions(SECOND),
        *five_dimensions(THIRD),
        *typed(2, "int8", CONDITION),
    ],
    "SELECT_V2": typed(2, "uint32", CONDITION),
    "WHERE": when(
        2,
        "the condition is not bool",
        Condition(TypeOf(CONDITION), ("bool",), negated=True),
        avoid="Compare with zero first, so that the condition is bool.",
    ),
    # Changing type
    "CAST": [
        *either_typed(9, FLOAT8, avoid=""),
        *when(
            10,
            "it unpacks 2-bit or 4-bit integers to another type than float32",
            of_type(INPUT, PACKED),
            Condition(TypeOf(OUTPUT), ("float32", *PACKED.split()), negated=True),
            avoid="Cast to float32 first.",
        ),
        *either_typed(8, "int2 uint4", avoid=""),
        *either_typed(7, "bfloat16", avoid=""),
        *when(6, "it casts int4 to float32", of_type(INPUT, "int4"), of_type(OUTPUT, "float32"), avoid=WIDEN),
        *either_typed(5, "float64 float16", avoid="Use float32 throughout."),
        *either_typed(4, "uint16", avoid="Use int32 instead."),
        *either_typed(3, "int8", avoid="Use uint8 or int32 instead."),
        *either_typed(2, "uint32", avoid="Use int32 or int64 instead."),
    ],
    "QUANTIZE": [
        *either_typed(5, "uint4"),
        *either_typed(4, "int4"),
        *per_channel(3, OUTPUT),
        *typed(2, "int16", OUTPUT),
    ],
    "DEQUANTIZE": [
        *when(
            10,
            "the input has a scale for each block",
            on(Fact("a scale for each block", traits.is_blockwise)),
            avoid="Quantize to plain int8.",
        ),
        *typed(9, FLOAT8, avoid="Store the weights as float16."),
        *typed(8, "uint4"),
        *typed(7, "int2"),
        *typed(6, "int4"),
        *typed(3, "int16"),
        *typed(3, "float16", avoid="Convert without float16 weights."),
        *per_channel(5, INPUT, of_type(INPUT, "int8")),
        *typed(2, "int8", avoid=""),
    ],
    "FAKE_QUANT": when(
        2, "narrow_range is set", option("FakeQuant", "narrow_range"), avoid="Train with the full range."
    ),
    # Moving data
    "CONCATENATION": [
        *typed(7, FLOAT8),
        *right_from("tf-2.20", typed(6, "float16")),
        *typed(5, "int4"),
        *typed(4, "uint32"),
        *INT8_OR_16,
    ],
    "PACK": [*typed(5, FLOAT8), *typed(4, "uint32"), *INT8_OR_ALL_16],
    "UNPACK": [
        *typed(6, FLOAT8),
        *typed(5, "float16 bfloat16"),
        *all_int16(4),
        *typed(3, "bool"),
        *typed(2, "int8 uint8"),
    ],
    "SPLIT": [
        *typed(5, FLOAT8, DATA),
        *typed(4, "int16", DATA, enough=1),
        *typed(3, "int32", DATA),
        *typed(2, "int8", DATA),
    ],
    "SPLIT_V": [*typed(3, FLOAT8), *INT8],
    "SLICE": [
        *right_from("tf-2.20", typed(8, "float16")),
        *typed(7, "int4"),
        *typed(6, "uint32"),
        *rank_above(5, 4),
        *typed(4, "int16"),
        *typed(3, "string"),
        *INT8,
    ],
    "STRIDED_SLICE": [
        *when(
            8,
            "its end is an offset from its start",
            option("StridedSlice", "offset"),
            avoid="Give the start and the end as constants.",
        ),
        *typed(7, "uint32"),
        *mask("ellipsis_mask", "an ellipsis", "Write out every axis in place of `...`."),
        *mask("new_axis_mask", "a new axis", "Add the axis with `tf.expand_dims` or a reshape."),
        *typed(5, "string"),
        *rank_above(4, 4),
        *typed(3, "bool"),
        *INT8,
    ],
    "DYNAMIC_UPDATE_SLICE": [
        *typed(6, "bfloat16"),
        *typed(5, "int4"),
        *typed(4, "int16"),
        *typed(3, "float16"),
        *typed(2, "int64", START, avoid=INT32_INDICES),
    ],
    "GATHER": [
        *typed(8, FLOAT8),
        *typed(7, "int4"),
        *typed(6, "int16", INDICES, avoid=INT32_INDICES),
        *when(
            5,
            "batch_dims is set",
            option("Gather", "batch_dims", 0, 1),
            avoid="Flatten the batch into the gathered axis, and add each row's offset to its indices.",
        ),
        *typed(4, "int16"),
        *typed(3, "bool"),
        *INT8,
    ],
    "GATHER_ND": [
        *typed(6, FLOAT8),
        *typed(5, "bool"),
        *typed(4, "int16", INDICES, avoid=INT32_INDICES),
        *typed(3, "int16"),
        *typed(2, "string"),
    ],
    "TRANSPOSE": [
        *typed(9, "float16"),
        *rank_above(8, 6),
        *typed(8, "bfloat16"),
        *typed(7, "int4"),
        *rank_above(6, 5),
        *typed(5, "int16"),
        *rank_above(4, 4),
        *typed(3, "bool"),
        *INT8,
    ],
    "PAD PADV2": [*typed(6, FLOAT8), *typed(5, "bool"), *rank_above(4, 4), *INT8_OR_16],
    "MIRROR_PAD": INT8_OR_16,
    "REVERSE_V2": [*typed(4, FLOAT8), *typed(3, "int8"), *typed(2, "bool")],
    "TILE": [*typed(3, "int8"), *typed(2, "string")],
    "SQUEEZE": typed(2, "string", avoid="Use a reshape instead."),
    "SPACE_TO_DEPTH": INT8,
    "DEPTH_TO_SPACE": typed(2, "int8", enough=1),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": [
        *typed(4, "int16"),
        *when(
            3,
            "the input does not have 4 dimensions",
            Condition(RankOf(INPUT), (4,), negated=True),
            avoid="Add an axis of size 1. For a dilated Conv1D, use a Conv2D of height 1.",
        ),
        *INT8,
    ],
    # Making tensors
    "BROADCAST_TO": [
        *typed(5, "float16"),
        *typed(4, FLOAT8),
        *typed(3, "int8 int16", avoid=KEEP_FLOAT),
        *when(2, "this op starts at version 2, since version 1 was withdrawn when the op was renumbered"),
    ],
    "FILL": [
        *typed(5, FLOAT8, FILL_VALUE),
        *typed(4, "float16", FILL_VALUE),
        *typed(3, "int8 int16", FILL_VALUE, avoid=KEEP_FLOAT),
        *typed(2, "bool string", FILL_VALUE),
    ],
    "RANGE": typed(2, "int64"),
    "SPARSE_TO_DENSE": [*typed(3, "int8 uint8", SPARSE_VALUES), *typed(2, "int64", SPARSE_VALUES)],
}

RULES: dict[str, list[Rule]] = weighted_rules.RULES | {
    name: rules for names, rules in _BY_GROUP.items() for name in names.split()
}
