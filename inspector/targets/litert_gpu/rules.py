"""How LiteRT's GPU accelerator chooses its ops. Most rules are rows of the classic delegate's tables."""

from dataclasses import replace

from inspector.targets.gpu.delegate_rules import BUILD_RULES, DELEGATE_RULES, version_rule
from inspector.targets.gpu.offline_rules import (
    BINARY,
    BROADCAST_RULES,
    FLOATS,
    NO_CONSTANT_OP,
    OFFLINE_RULES,
    PADS,
)
from inspector.targets.litert_gpu.ops import MAX_VERSIONS, TWO_OPERANDS, TYPES
from inspector.targets.placement.nodes import Node, Operand
from inspector.targets.placement.rules import Rule

CLASSIC_RULES = {rule.id: rule for rule in (*OFFLINE_RULES, *DELEGATE_RULES, *BUILD_RULES)}

RELUS = "LEAKY_RELU RELU RELU6 RELU_N1_TO_1"

NOT_APPLIED = (
    "cast-types", "densify-constant", "one-hot-operands", "one-hot-shape", "one-hot-values",
    "select-2d-branch", "slice-rank",
)  # fmt: skip
"""The accelerator runs the offline check on most ops. These rows belong to the ops where it does not."""

OTHER_OPS = {
    "binary-operands": "GATHER STABLEHLO_REMAINDER",
    "constant-axes": CLASSIC_RULES["constant-axes"].ops + " ARG_MAX",
    "one-runtime-input": CLASSIC_RULES["one-runtime-input"].ops.replace(PADS, RELUS) + " SOFTMAX",
}
"""Rows of the offline check that the accelerator applies to fewer ops, or to more."""

CHECKED_EARLIER = ("prelu-alpha", "same-operands", "slice-direction", "slice-parameters", "transpose-rank")
"""The classic delegate fails on these as it builds its graph. The accelerator leaves the op to the CPU."""

SHARED_RULES = (
    *(replace(r, ops=OTHER_OPS.get(r.id, r.ops)) for r in OFFLINE_RULES if r.id not in NOT_APPLIED),
    *(replace(CLASSIC_RULES[f"build-{id}"], id=id) for id in CHECKED_EARLIER),
    BROADCAST_RULES["enhanced"],
    CLASSIC_RULES["tensor-rank"],
    version_rule(MAX_VERSIONS),
)


def is_readable(operand: Operand) -> bool:
    """Whether the accelerator can read these values as numbers."""
    is_quantized = operand.quantized and operand.dtype in ("int4", "int8", "uint8")
    return is_quantized or operand.dtype in (*FLOATS, "int32")


def _untaken_types(node: Node) -> list[str]:
    inputs, outputs = TYPES[node.name]
    found = {operand.dtype for operand in node.inputs if operand.runtime} - inputs
    found |= {operand.dtype for operand in node.outputs if operand.runtime} - outputs
    return sorted(found)


def _has_one_scale_each(node: Node) -> bool:
    reads_constants_as_tensors = node.name in ("CONCATENATION", "GATHER")
    operands = [x for x in node.inputs + node.outputs if x.runtime or reads_constants_as_tensors]
    return not any(operand.per_channel for operand in operands)


def _scalar_meets_only_a_scalar(node: Node) -> bool:
    return node.runtime_inputs < 2 or (node.input(0).rank == 0) == (node.input(1).rank == 0)


def _single_value_is_readable(node: Node) -> bool:
    return node.runtime_inputs == 0 or all(is_readable(x) for x in node.inputs if x.constant and x.size == 1)


def _batches_agree(node: Node) -> bool:
    left, right = node.input(0), node.input(1)
    if right.constant and right.rank == 2:
        return True
    return (1, 1, *left.shape[:-2])[-2:] == (1, 1, *right.shape[:-2])[-2:]


def _quantized_weights_fit(node: Node) -> bool:
    weights = node.input(1)
    is_a_matrix = weights.rank == 2 or (weights.rank == 4 and weights.shape[1:3] == (1, 1))
    return not weights.quantized or (weights.dtype in ("int8", "int4", "int2") and is_a_matrix)


def _slice_stays_inside(node: Node) -> bool:
    """The CPU clips the bounds to the tensor, and the accelerator does not."""
    begins, ends, strides = (node.input(position).values or () for position in (1, 2, 3))
    bounds = zip(node.input().shape, begins, ends, strides, strict=False)
    for axis, (size, begin, end, stride) in enumerate(bounds):
        begin = 0 if node.option("begin_mask") >> axis & 1 else begin
        end = size if node.option("end_mask") >> axis & 1 else end
        unclipped = range(
            begin + size if begin < 0 else begin, end + size if end < 0 else end, max(stride, 1)
        )
        if stride > 0 and len(unclipped) != len(range(size)[begin:end:stride]):
            return False
    return True


def _slice_names_every_axis(node: Node) -> bool:
    has_other_masks = node.option("ellipsis_mask") or node.option("new_axis_mask")
    return bool(has_other_masks) or node.input(1).size == node.input().rank


OWN_RULES = (
    Rule("tensor-type", "", "computed tensors of a type that the accelerator has for this op",
         "Use float32, or 8-bit quantization. For indices, use int32 in place of int64.",
         lambda n: not _untaken_types(n), lambda n: " and ".join(_untaken_types(n))),
    Rule("per-channel-tensor", "", "a single scale in each tensor other than weights",
         "Quantize this tensor with one scale.", _has_one_scale_each,
         lambda n: "a scale for each channel"),
    Rule("computed-data", "CONV_2D SLICE SPLIT_V", "a first input that is computed at run time",
         NO_CONSTANT_OP, lambda n: not n.input().constant),
    Rule("scalar-operand", TWO_OPERANDS, "a computed scalar to meet only another scalar, or a constant",
         "Give the scalar the shape [1]. In a reduction, keep the dimensions.", _scalar_meets_only_a_scalar),
    Rule("single-value-type", TWO_OPERANDS,
         "a constant of one value to be a float, an int32, or quantized to 8 bits",
         "Do this arithmetic in float32 or int32.", _single_value_is_readable),
    Rule("constant-pair", f"ADD MUL {BINARY}", "two constant inputs to have the same rank", NO_CONSTANT_OP,
         lambda n: n.runtime_inputs or n.input(0).rank == n.input(1).rank),
    Rule("matmul-left", "BATCH_MATMUL", "a left input that is computed at run time",
         "Swap the inputs, transposing both and the result.", lambda n: n.input().runtime),
    Rule("matmul-batches", "BATCH_MATMUL",
         "the same batch dimensions on both sides, or a 2-D constant on the right",
         "Tile the input that is broadcast, or fold the batch into the rows.", _batches_agree),
    Rule("quantized-weights", "EMBEDDING_LOOKUP FULLY_CONNECTED",
         "quantized weights to be a matrix of int8, int4 or int2",
         "Quantize again, to int8. Only old converters write uint8 weights.", _quantized_weights_fit),
    Rule("embedding-table", "EMBEDDING_LOOKUP", "a float table to be constant", "Use GATHER.",
         lambda n: n.input(1).constant or n.input(1).quantized),
    Rule("transposed-bias", "TRANSPOSE_CONV", "a constant bias, or none", "Add the bias with an ADD.",
         lambda n: not n.input(3).runtime),
    Rule("dequantize-constant", "DEQUANTIZE", "a constant input to have 2 to 4 dimensions",
         "Store this constant as floats.", lambda n: not n.input().constant or n.input().rank >= 2),
    Rule("dequantize-scale", "DEQUANTIZE", "a computed input to be quantized",
         "Convert without sparse weights. To widen a computed float16 tensor, use CAST.",
         lambda n: n.input().constant or n.input().quantized),
    Rule("paddings-type", PADS, "constant int32 paddings", "Give the paddings as an int32 constant.",
         lambda n: n.input(1).constant and n.input(1).dtype == "int32"),
    Rule("pad-value", "PADV2", "a constant fill value that is a float, an int32, or quantized to 8 bits",
         "Pad floats, with a fixed value.",
         lambda n: len(n.inputs) < 3 or (n.input(2).constant and is_readable(n.input(2)))),
    Rule("slice-bounds", "STRIDED_SLICE", "bounds that lie inside the tensor",
         "Write x[a:] in place of an end that is too large.", _slice_stays_inside,
         lambda n: f"{n.input()}, begin {n.input(1).values} and end {n.input(2).values}"),
    Rule("slice-axes", "STRIDED_SLICE", "bounds for every axis", "Write `:` for each of the remaining axes.",
         _slice_names_every_axis),
    Rule("update-start", "DYNAMIC_UPDATE_SLICE", "start indices that are computed at run time",
         "At a fixed position, use SLICE and CONCATENATION.", lambda n: not n.input(2).constant),
)  # fmt: skip

CHOICE_RULES = (*SHARED_RULES, *OWN_RULES)
"""An op that breaks one of these stays on the CPU."""
