"""What the GPU delegate itself adds to the offline check (delegates/gpu/common/model_builder.cc)."""

from inspector.targets.gpu.offline_rules import BINARY, COMPARISONS, FLOATS, FOLD, OFFLINE_OPS, PADS, UNARY
from inspector.targets.placement.nodes import Node, Operand
from inspector.targets.placement.rules import Rule, option_values

OFFLINE_ONLY = frozenset((
    "ATAN2", "BITCAST", "CEIL", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "LOGICAL_NOT", "LOGICAL_OR",
    "REDUCE_ALL", "REDUCE_ANY", "REVERSE_V2", "RIGHT_SHIFT", "ROUND", "STABLEHLO_BROADCAST_IN_DIM",
    "STABLEHLO_CBRT", "STABLEHLO_CLAMP", "STABLEHLO_REMAINDER", "STABLEHLO_SHIFT_LEFT", "TOPK_V2",
))  # fmt: skip
"""The offline check has rules for these, but the delegate has no parser."""

DELEGATE_OPS = OFFLINE_OPS - OFFLINE_ONLY | {"RELU_0_TO_1", "UNPACK"}

MAX_VERSIONS = {
    name: version
    for version, names in (
        (2, f"{UNARY} {BINARY} {PADS} ADD ADD_N AVERAGE_POOL_2D CONCATENATION LEAKY_RELU MAX_POOL_2D "
            "MaxPoolingWithArgmax2D QUANTIZE RELU RELU6 RELU_0_TO_1 RELU_N1_TO_1 SLICE SOFTMAX "
            "SPACE_TO_DEPTH"),
        (1, "CUMSUM DENSIFY GATHER ONE_HOT PRELU RESHAPE SELECT SELECT_V2"),
        (3, "DEQUANTIZE MUL RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR TRANSPOSE_CONV"),
        (4, "LSTM STRIDED_SLICE TRANSPOSE"),
        (6, "CONV_2D DEPTHWISE_CONV_2D"),
        (9, "FULLY_CONNECTED"),
    )
    for name in names.split()
    if name in DELEGATE_OPS
}  # fmt: skip
"""An op that is not listed is taken at any version."""

EXTRA_TYPES = {
    **dict.fromkeys(COMPARISONS.split(), ((), ("bool",))),
    **dict.fromkeys(("SELECT", "SELECT_V2"), (("bool",), ())),
    **dict.fromkeys(("GATHER", "ONE_HOT"), (("int32",), ())),
    "CAST": (("bool", "int32"), ("bool", "int32")),
    "LOGICAL_AND": (("bool",), ("bool",)),
}
"""The input and output types that an op may have beside floats and 8-bit integers."""

EIGHT_BIT = ("int8", "uint8")


def _computed(operands: list[Operand]) -> set[str]:
    """The types that the delegate checks. It ignores constants and variables."""
    return {operand.dtype for operand in operands if operand.runtime and not operand.variable}


def _types_are_known(node: Node) -> bool:
    inputs, outputs = EXTRA_TYPES.get(node.name, ((), ()))
    usual = {*FLOATS, *EIGHT_BIT}
    return _computed(node.inputs) <= usual.union(inputs) and _computed(node.outputs) <= usual.union(outputs)


def _cast_is_inside_a_chain(node: Node) -> bool:
    if node.input().dtype != "bool" or node.output().dtype not in FLOATS:
        return True
    return node.input().is_inside_cast_chain and node.output().is_inside_cast_chain


def shape_on_the_gpu(operand: Operand) -> tuple[int, ...]:
    """Each tensor is made 4-D by adding axes of 1 after the first."""
    return operand.shape[:1] + (1,) * (4 - operand.rank) + operand.shape[1:]


def _alpha_fits(node: Node) -> bool:
    alpha, source = node.input(1), shape_on_the_gpu(node.input())
    per_channel = alpha.size == alpha.dim(-1) == source[-1]
    return alpha.constant and (per_channel or (alpha.rank >= 3 and alpha.shape[-3:] == source[-3:]))


def _constant_has_no_batch(node: Node) -> bool:
    return not any(operand.constant and operand.rank == 4 and operand.dim(0) != 1 for operand in node.inputs)


def _has_no_scalar(node: Node) -> bool:
    return not any(x.runtime and x.rank == 0 and not x.shapeless for x in node.inputs + node.outputs)


def version_rule(highest: dict[str, int]) -> Rule:
    return Rule(
        "version", "", "a version that the delegate knows",
        "Remove the feature that raises the version, in every op that shares the opcode. `op.why` names it.",
        lambda n: n.version <= highest.get(n.name, n.version),
        lambda n: f"version {n.version}, and the highest is {highest[n.name]}",
    )  # fmt: skip


NO_QUANTIZED_MODELS = Rule(
    "quantized-models-off", "",
    "float tensors and no QUANTIZE or DEQUANTIZE, while quantized models are turned off",
    "Turn on quantized models in the delegate's options.",
    lambda n: n.name not in ("QUANTIZE", "DEQUANTIZE")
    and _computed(n.inputs + n.outputs).isdisjoint(EIGHT_BIT),
)  # fmt: skip

DELEGATE_RULES = (
    version_rule(MAX_VERSIONS),
    Rule("tensor-type", "", "computed tensors of float32, float16, int8 or uint8",
         "Do this arithmetic in float. Shape arithmetic goes away when the input sizes are fixed.",
         _types_are_known),
    Rule("tensor-rank", "", "tensors of at most 4 dimensions", "Merge axes, or drop those of size 1.",
         lambda n: all(operand.rank <= 4 for operand in n.inputs + n.outputs)),
    Rule("comparison-use", COMPARISONS, "its result to go to a single CAST or SELECT, which gives floats",
         "Cast the result to float at once, and use that.", lambda n: n.output().feeds_float_choice,
         lambda n: "another use"),
    Rule("bool-cast-use", "CAST",
         "a bool input that an op makes for it alone, and a single reader of its output",
         "Feed masks as floats, and do not end the model on this cast.", _cast_is_inside_a_chain,
         lambda n: "other neighbours"),
)  # fmt: skip

BUILD_RULES = (
    Rule("build-matmul-constant", "BATCH_MATMUL", "two computed inputs, or a 2-D constant on the right",
         "Squeeze the constant to 2-D and put it on the right, or use a dense layer.",
         lambda n: n.runtime_inputs == 2 or (n.input().runtime and n.input(1).rank == 2)),
    Rule("build-grouped-weights", "CONV_2D", "constant weights when it is grouped",
         "Split it into one convolution for each group.",
         lambda n: n.runtime_inputs != 2 or n.input().dim(-1) == n.input(1).dim(-1)),
    Rule("build-dense-width", "FULLY_CONNECTED",
         "an input whose last axis is as long as a row of the weights",
         "Flatten the input with a RESHAPE first.",
         lambda n: n.runtime_inputs != 1 or n.input().dim(-1) == n.input(1).dim(-1)),
    Rule("build-all-constant", "ADD MUL", "an input that is computed at run time",
         "Compute it ahead of time, and store the result.", lambda n: n.runtime_inputs),
    Rule("build-same-operands", BINARY, "two different tensors", "Work out the result, which is trivial.",
         lambda n: not n.reads_one_tensor_twice, lambda n: "the same one twice"),
    Rule("build-constant-batch", f"ADD MUL {BINARY}", "a batch of 1 in a 4-D constant",
         "Move the constant's first axis into another one.", _constant_has_no_batch),
    Rule("build-prelu-alpha", "PRELU", "a constant alpha for each channel, or for each element of an image",
         "Repeat alpha to one value for each channel.", _alpha_fits),
    Rule("build-slice-parameters", "SLICE STRIDED_SLICE", "constant int32 bounds", FOLD,
         lambda n: all(operand.constant and operand.dtype == "int32" for operand in n.inputs[1:])),
    Rule("build-slice-direction", "STRIDED_SLICE", "strides above 0",
         "Reverse with a GATHER on constant indices.",
         lambda n: all(stride > 0 for stride in n.input(3).values or ()),
         lambda n: f"strides {n.input(3).values}"),
    Rule("build-transpose-rank", "TRANSPOSE", "2 to 4 axes", "Remove it: one axis cannot be transposed.",
         lambda n: n.input(1).size >= 2),
    Rule("build-joined-constant", "CONCATENATION PACK", "any constant input to be 4-D",
         "Concatenate in 4-D and reshape the result, or feed the constant as an input of the model.",
         lambda n: all(operand.rank == 4 for operand in n.inputs if operand.constant)),
    Rule("build-gather-table", "GATHER", "a table that is computed at run time",
         "Look the rows up in your own code, or feed the table as an input of the model.",
         lambda n: not n.input().constant),
    Rule("build-scalar", "", "at least one dimension in each computed tensor",
         "Give the scalar the shape [1]. In a reduction, keep the dimensions.", _has_no_scalar),
)  # fmt: skip
"""Checked only after the ops are chosen. Breaking one makes the delegate fail, and not just leave the op."""

MISCOMPUTE_RULES = (
    Rule("matmul-adjoint", "BATCH_MATMUL", "adj_x and adj_y to be off, since the delegate ignores them",
         "Transpose the operand with an op of its own.",
         lambda n: not n.option("adj_x") and not n.option("adj_y"), option_values("adj_x", "adj_y")),
)  # fmt: skip
"""Never checked by the delegate, which takes such an op and computes something else."""
