"""Which ops the Edge TPU compiler maps: Coral's published table, and what real compilations add to it."""

from inspector.targets.placement.nodes import Node
from inspector.targets.placement.rules import Rule, option_values

EIGHT_BIT = ("int8", "uint8")
LSTMS = "LSTM UNIDIRECTIONAL_SEQUENCE_LSTM"
REDUCTIONS = "MEAN REDUCE_MAX REDUCE_MIN SUM"
RESIZES = "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"
WEIGHTED = f"CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED PRELU {LSTMS}"
PARAMETERIZED = f"{REDUCTIONS} {RESIZES} EXPAND_DIMS PAD RESHAPE SLICE STRIDED_SLICE TILE TRANSPOSE"

MAPPED_OPS = frozenset(
    f"{WEIGHTED} {PARAMETERIZED} ADD AVERAGE_POOL_2D CONCATENATION L2_NORMALIZATION LOGISTIC MAXIMUM "
    "MAX_POOL_2D MINIMUM MUL PACK QUANTIZE RELU RELU6 RELU_N1_TO_1 RSQRT SOFTMAX SPACE_TO_DEPTH SPLIT "
    "SQUARED_DIFFERENCE SQUEEZE SUB TANH TRANSPOSE_CONV".split()
)

FIXED_PARAMETERS = frozenset(f"{WEIGHTED} {PARAMETERIZED} SPLIT TRANSPOSE_CONV".split())
"""Ops with one input that carries data. All their other inputs are weights or parameters."""
DATA_INPUT = {"SPLIT": 1, "TRANSPOSE_CONV": 2}
"""Where the input that carries data is not the first."""

MAX_SOFTMAX = 2**14
"""Coral's table says 16,000. A real compilation maps this many."""
SURE_ENLARGEMENT, MAX_ENLARGEMENT = 2, 8
"""Coral gives no figure. Real compilations map a factor of 2 and refuse 33; the line between is a guess."""

COPIES = "Concatenate copies, or let the next op broadcast."
SUBSTITUTES = {
    "DEQUANTIZE": "Quantize the op that reads it. At an output, convert with an int8 or uint8 output type.",
    "LEAKY_RELU": "Use PRELU with the same constant alpha for each channel.",
    "HARD_SWISH": "Use x * relu6(x + 3) / 6, written so that the converter does not fuse it again, or RELU6.",
    "GELU": "Use x * sigmoid(1.702 * x), if that is accurate enough.",
    "ABS": "Use maximum(x, -1 * x).",
    "NEG": "Multiply by -1.",
    "SQUARE": "Multiply the tensor by itself.",
    "DIV": "Multiply by the reciprocal, if the divisor is constant.",
    "PADV2": "Pad with zeros, which gives PAD.",
    "MIRROR_PAD": "Pad with zeros, or concatenate slices of the border.",
    "ADD_N": "Use a chain of ADDs.",
    "BATCH_MATMUL": "Use a 1x1 convolution, if one side is constant.",
    "DEPTH_TO_SPACE": "Use a transposed convolution or a nearest-neighbour resize.",
    "CAST": "Feed the model int8 or uint8 directly, and keep casts outside it.",
    "SHAPE": "Convert with fixed input sizes, so that it becomes a constant.",
    **dict.fromkeys(("SPLIT_V", "UNPACK", "GATHER"), "Use slices, if the positions are constant."),
    "BROADCAST_TO": COPIES,
    **dict.fromkeys(("ARG_MAX", "ARG_MIN", "TOPK_V2"), "Leave it at the end, or search in your own code."),
}


def _data(node: Node) -> int:
    return DATA_INPUT.get(node.name, 0)


def _is_eight_bit(node: Node) -> bool:
    # Of weights and parameters only the float ones count: biases and axes are int32.
    data = [node.input(_data(node))] if node.name in FIXED_PARAMETERS else node.inputs
    has_floats = any(operand.dtype.startswith("float") for operand in node.inputs)
    return not has_floats and all(operand.dtype in EIGHT_BIT for operand in data + node.outputs)


def _has_three_dimensions(node: Node) -> bool:
    operands = [operand for operand in node.inputs if operand.runtime] + node.outputs
    return all(size == 1 for operand in operands for size in operand.shape[:-3])


def _parameters_are_constant(node: Node) -> bool:
    return not any(x.runtime and not x.variable for i, x in enumerate(node.inputs) if i != _data(node))


def _axes(node: Node) -> set[int]:
    """The axes that the op works along, counted from the innermost, which is -1."""
    rank = (node.output() if node.name == "PACK" else node.input(_data(node))).rank
    match node.name:
        case "PACK":
            axes: tuple[int, ...] = (node.option("axis"),)
        case "SPLIT" if len(node.outputs) == 1:
            axes = ()  # into one part, which changes nothing
        case "PAD":
            axes = tuple(place // 2 for place, amount in enumerate(node.input(1).values or ()) if amount)
        case _:
            axes = node.input(1 - _data(node)).values or ()
    return {axis - rank if axis >= 0 else axis for axis in axes}


def _constant_is_zero_padding(node: Node) -> bool:
    if not node.constant_inputs:
        return True
    if len(node.inputs) != 2 or node.constant_inputs != 1:
        return False
    return any(operand.is_zero_padding for operand in node.inputs)


def _is_one_row(node: Node) -> bool:
    return all(size == 1 for size in node.output().shape[:-1])


def _squeezes_leading_ones(node: Node) -> bool:
    source, result = node.input(), node.output()
    return source.shape[source.rank - result.rank :] == result.shape


def _spreads_one_pixel(node: Node) -> bool:
    """As in the head of DeepLab. Coral's table has no TILE, but a real compilation maps this one."""
    source, result = node.input(), node.output()
    return source.rank == 4 and source.shape[:3] == (1, 1, 1) and source.dim(-1) == result.dim(-1)


def _enlargement(node: Node) -> float:
    return max(node.output().dim(axis) / max(node.input().dim(axis), 1) for axis in (1, 2))


IN_STEPS = "Enlarge in steps of 2, or use RESIZE_NEAREST_NEIGHBOR."

EDGETPU_RULES = (
    Rule("data-type", "", "int8 or uint8 tensors",
         "Quantize the whole model to 8 bits, with a representative dataset and integer input and output "
         "types.",
         _is_eight_bit),
    Rule("rank", "", "tensors in which only the three innermost dimensions exceed 1",
         "Convert with a batch of 1, and merge further axes.", _has_three_dimensions),
    Rule("constant-parameters", " ".join(sorted(FIXED_PARAMETERS)), "constant weights and parameters",
         "Convert with fixed input sizes. A product of two computed tensors cannot map.",
         _parameters_are_constant),
    Rule("fused-activation", "AVERAGE_POOL_2D CONCATENATION MAX_POOL_2D", "its fused activation to be NONE",
         "Apply the activation as an op of its own.", lambda n: n.activation == "NONE",
         lambda n: str(n.activation)),
    Rule("concatenated-constant", "CONCATENATION", "a constant input to be all zeros, and one of exactly two",
         "Pad with zeros and add the constant, or make it an input of the model.", _constant_is_zero_padding),
    Rule("equal-dilation", "CONV_2D DEPTHWISE_CONV_2D", "the same dilation in x and y",
         "Give both axes one dilation. Along an axis where the kernel has size 1, that changes nothing.",
         lambda n: n.option("dilation_h_factor") == n.option("dilation_w_factor"),
         option_values("dilation_h_factor", "dilation_w_factor")),
    Rule("dense-weights-format", "FULLY_CONNECTED", "weights in the default format",
         "Convert without shuffled weights.", lambda n: n.option("weights_format", "DEFAULT") == "DEFAULT",
         option_values("weights_format")),
    Rule("dense-one-row", "FULLY_CONNECTED", "a one-dimensional output", "Use a 1x1 convolution.",
         _is_one_row),
    Rule("batch-axis", f"{REDUCTIONS} PACK PAD SPLIT", "to leave the batch axis of a 4-D tensor alone",
         "Work along height, width or channels.", lambda n: min(_axes(n), default=-1) >= -3,
         lambda n: f"{n}, along axes {sorted(_axes(n))}"),
    Rule("mean-depth", "MEAN", "a last axis that is a multiple of 4, to average over it",
         "Use a 1x1 convolution with constant weights.",
         lambda n: -1 not in _axes(n) or n.input().dim(-1) % 4 == 0),
    Rule("prelu-alpha", "PRELU", "an alpha that varies only on the innermost axis",
         "Share alpha over height and width: shared_axes=[1, 2] in Keras.",
         lambda n: all(size == 1 for size in n.input(1).shape[:-1])),
    Rule("softmax-size", "SOFTMAX", f"at most {MAX_SOFTMAX:,} elements in a row",
         "Take the softmax in your own code.", lambda n: n.input().dim(-1) <= MAX_SOFTMAX),
    Rule("softmax-one-row", "SOFTMAX",
         "a one-dimensional input by Coral's table, although public logs of compiler 16.0 accept more",
         "Compile it to find out.", _is_one_row, certain=False),
    Rule("squeeze-leading", "SQUEEZE", "to remove only leading 1s", "Use RESHAPE.", _squeezes_leading_ones),
    Rule("slice-strides", "STRIDED_SLICE", "strides of 1",
         "Subsample with a strided convolution or SPACE_TO_DEPTH.",
         lambda n: all(stride == 1 for stride in n.input(3).values or ()),
         lambda n: f"strides {n.input(3).values}"),
    Rule("slice-masks", "STRIDED_SLICE", "ellipsis_mask and new_axis_mask to be 0",
         "Write out each axis, and add axes with a reshape.",
         lambda n: not n.option("ellipsis_mask") and not n.option("new_axis_mask"),
         option_values("ellipsis_mask", "new_axis_mask")),
    Rule("tile-one-pixel", "TILE", "to repeat a single pixel over height and width", COPIES,
         _spreads_one_pixel),
    Rule("resize-precision", "RESIZE_BILINEAR",
         "a modest enlargement, to keep its precision (the limit is unpublished; we assume "
         f"{MAX_ENLARGEMENT} times)",
         IN_STEPS, lambda n: _enlargement(n) <= MAX_ENLARGEMENT),
    Rule("resize-untested", "RESIZE_BILINEAR",
         f"an enlargement of at most {SURE_ENLARGEMENT} times to be like those that are known to map",
         IN_STEPS, lambda n: not SURE_ENLARGEMENT < _enlargement(n) <= MAX_ENLARGEMENT, certain=False),
)  # fmt: skip
