"""The rules of TensorFlow's offline GPU check (tools/versioning/gpu_compatibility.cc), as a table."""

import struct
from collections.abc import Callable

from inspector.model.dtypes import BITS
from inspector.targets.placement.nodes import Node, Operand
from inspector.targets.placement.rules import Rule, option_values

UNARY = "ABS CEIL COS ELU EXP FLOOR GELU LOG LOGICAL_NOT LOGISTIC NEG ROUND RSQRT SIGN SIN SQRT SQUARE TANH"
COMPARISONS = "EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL NOT_EQUAL"
BINARY = (
    f"{COMPARISONS} ATAN2 DIV FLOOR_DIV FLOOR_MOD LOGICAL_AND LOGICAL_OR MAXIMUM MINIMUM POW RIGHT_SHIFT "
    "STABLEHLO_REMAINDER STABLEHLO_SHIFT_LEFT SQUARED_DIFFERENCE SUB"
)
OVER_AXES = "MEAN REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REVERSE_V2 SUM"
POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
PADS = "MIRROR_PAD PAD PADV2"
CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV"
UNCONDITIONAL = "CONCATENATION LEAKY_RELU PACK PRELU RELU RELU6 RELU_N1_TO_1 SPLIT SPLIT_V"
FLOATS = ("float16", "float32")

FOLD = "Convert with fixed input sizes, so that the converter folds its parameters into constants."
MALFORMED = "No converter writes this. Check the tool that made or edited the file."
AS_4D = "Reshape the input to 4-D before the op, and back after it."
NO_CONSTANT_OP = "Compute an op on constants ahead of time, and store the result."


def _counts(node: Node) -> tuple[int, int, int]:
    return node.runtime_inputs, node.constant_inputs, len(node.outputs)


def _runtime_and_outputs(inputs: int, outputs: int) -> Callable[[Node], bool]:
    return lambda n: n.runtime_inputs == inputs and len(n.outputs) == outputs


def _arity(inputs: int) -> Callable[[Node], bool]:
    return lambda n: len(n.inputs) == inputs and len(n.outputs) == 1


def _positive(id: str, ops: str, what: str, *names: str) -> Rule:
    def holds(node: Node) -> bool:
        return all(node.option(name) > 0 for name in names)

    return Rule(id, ops, f"{what} above 0", MALFORMED, holds, option_values(*names))


def _mask_is_clear(mask: str, remedy: str) -> Rule:
    id = "slice-" + mask.replace("_", "-")
    return Rule(
        id, "STRIDED_SLICE", f"{mask} to be 0", remedy, lambda n: not n.option(mask), option_values(mask)
    )


def _raw_options(node: Node, count: int) -> tuple[int, ...]:
    """MediaPipe's ops store a C struct: padding, two strides, two filter sizes, activation."""
    return struct.unpack_from(f"<{count}i", node.read_custom_options().ljust(4 * count, b"\0"))


def _different_ranks(node: Node) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """The longer and the shorter shape, where the broadcast rules apply: unequal ranks, both above 1."""
    short, long = sorted((node.input(0).shape, node.input(1).shape), key=len)
    return (long, short) if 1 < len(short) < len(long) else None


def _broadcasts_as_standard(node: Node) -> bool:
    match _different_ranks(node):
        case None | ((1, _, _, _), (_, _, _) | (1, 1)):
            return True
        case ((batch, _, _, channels), short):
            return short == (batch, channels)
    return False


def _stretches(a: tuple[int, ...], b: tuple[int, ...]) -> bool:
    return all(x == y or 1 in (x, y) for x, y in zip(reversed(a), reversed(b), strict=False))


def _element_size(operand: Operand) -> int:
    return BITS.get(operand.dtype, 0)


def _bitcast_fits(node: Node) -> bool:
    narrow, wide = sorted((node.input(), node.output()), key=_element_size)
    small, large = _element_size(narrow), _element_size(wide)
    return small > 0 and narrow.shape == (wide.shape if small == large else (*wide.shape, large // small))


def _cast_is_known(node: Node) -> bool:
    pair = {node.input().dtype, node.output().dtype}
    return pair in ({"bool", "float16"}, {"bool", "float32"}) or pair <= {"float32", "int32"}


def _depthwise_channels_agree(node: Node) -> bool:
    return (
        node.input(1).dim(3) == node.output().dim(3) == node.input().dim(3) * node.option("depth_multiplier")
    )


def _one_hot_is_flat(node: Node) -> bool:
    shape = node.input().shape
    return all(size == 1 for size in shape[int(len(shape) > 3) : -1])


def _is_scalar(operand: Operand) -> bool:
    return operand.rank <= 1 and operand.dim(0) <= 1


def _condition_broadcasts(node: Node) -> bool:
    condition, output = node.input().shape, node.output().shape
    pairs = zip(reversed(condition), reversed(output), strict=False)
    return len(condition) <= len(output) and all(size in (1, wanted) for size, wanted in pairs)


def _is_basic(node: Node) -> bool:
    return bool(node.option("kernel_type") == "BASIC")


BROADCAST_RULES = {
    "standard": Rule(
        "broadcast-standard", "ADD MUL",
        "operands of equal rank, or one of rank 0 or 1, or one of these pairs: [1, h, w, c] with a 3-D "
        "operand or with [1, 1]; [b, h, w, c] with [b, c]",
        "Reshape the shorter operand to the rank of the longer one.", _broadcasts_as_standard,
    ),
    "enhanced": Rule(
        "broadcast-enhanced", "ADD MUL", "shapes that broadcast as in numpy, where the ranks differ",
        MALFORMED, lambda n: (shapes := _different_ranks(n)) is None or _stretches(*shapes),
    ),
}  # fmt: skip

OFFLINE_RULES = (
    # How many operands, and which of them are constant.
    Rule("two-inputs", "ADD ADD_N MUL", "exactly two inputs", "Write a longer sum as a chain of ADDs.",
         lambda n: len(n.inputs) == 2),
    Rule("one-runtime-input",
         f"{POOLS} {PADS} BITCAST CAST DEPTH_TO_SPACE HARD_SWISH QUANTIZE RESHAPE RESIZE_BILINEAR "
         "RESIZE_NEAREST_NEIGHBOR SPACE_TO_DEPTH TILE TRANSPOSE",
         "one input that is computed at run time, any others constant, and one output", FOLD,
         _runtime_and_outputs(1, 1)),
    Rule("unary-operand", f"{UNARY} STABLEHLO_CBRT", "one input, computed at run time, and one output",
         NO_CONSTANT_OP, lambda n: _counts(n) == (1, 0, 1)),
    Rule("binary-operands", f"{BINARY} GATHER", "two inputs, not both constant, and one output",
         NO_CONSTANT_OP, lambda n: _counts(n) in ((2, 0, 1), (1, 1, 1))),
    Rule("constant-axes", f"{OVER_AXES} STABLEHLO_BROADCAST_IN_DIM",
         "one input that is computed at run time, constant int32 axes, and one output",
         "Give the axes as an int32 constant.",
         lambda n: _counts(n) == (1, 1, 1) and n.input(1).constant and n.input(1).dtype == "int32"),
    Rule("two-inputs-one-output", "BATCH_MATMUL CUMSUM EMBEDDING_LOOKUP", "two inputs and one output",
         MALFORMED, _arity(2)),
    Rule("two-outputs", "MaxPoolingWithArgmax2D TOPK_V2",
         "one input that is computed at run time, and two outputs", FOLD, _runtime_and_outputs(1, 2)),
    Rule("two-runtime-inputs", "MaxUnpooling2D Resampler",
         "two inputs that are computed at run time, and one output", MALFORMED, _runtime_and_outputs(2, 1)),
    Rule("densify-constant", "DENSIFY", "a constant input and one output", MALFORMED,
         _runtime_and_outputs(0, 1)),
    Rule("dequantize-operands", "DEQUANTIZE", "one input and one output", MALFORMED, _arity(1)),
    Rule("dequantize-int16", "DEQUANTIZE", "an input that is not int16",
         "Quantize activations to 8 bits, or keep the model in float.", lambda n: n.input().dtype != "int16"),
    Rule("fused-activation", f"{POOLS} CONV_2D DEPTHWISE_CONV_2D DIV MUL SUB",
         "a fused activation other than SIGN_BIT", "Apply the activation as an op of its own.",
         lambda n: n.activation != "SIGN_BIT", lambda n: str(n.activation)),
    # Convolutions and pools.
    Rule("convolution-inputs", CONVOLUTIONS,
         "weights, one or two inputs that are computed at run time, and one output",
         "Make the bias constant, and the output shape of a transposed convolution too.",
         lambda n: 1 <= n.runtime_inputs <= 2 <= len(n.inputs) and len(n.outputs) == 1),
    _positive("strides", f"{CONVOLUTIONS} {POOLS}", "strides", "stride_h", "stride_w"),
    _positive("dilation", "CONV_2D DEPTHWISE_CONV_2D", "dilation factors",
              "dilation_h_factor", "dilation_w_factor"),
    _positive("pool-window", POOLS, "window sizes", "filter_height", "filter_width"),
    Rule("depthwise-rank", "DEPTHWISE_CONV_2D", "a 4-D input, filter and output, and an unchanged batch",
         MALFORMED,
         lambda n: n.input().rank == n.input(1).rank == n.output().rank == 4
         and n.input().dim(0) == n.output().dim(0)),
    Rule("depthwise-channels", "DEPTHWISE_CONV_2D",
         "as many channels in the filter and the output as the input's times depth_multiplier",
         "Store the true depth_multiplier. CPU kernels work it out from the shapes, so a wrong one goes "
         "unnoticed.",
         _depthwise_channels_agree, lambda n: f"{n} and depth_multiplier = {n.option('depth_multiplier')}"),
    Rule("depthwise-bias", "DEPTHWISE_CONV_2D", "one bias value for each output channel, if it lists a bias",
         "Give it a bias, of zeros if need be.",
         lambda n: len(n.inputs) < 3 or n.input(2).size == n.output().dim(3)),
    # MediaPipe's custom ops.
    Rule("transpose-bias-options", "Convolution2DTransposeBias",
         "weights, and strides above 0 in its custom options", MALFORMED,
         lambda n: len(n.inputs) > 1 and min(_raw_options(n, 3)[1:]) > 0,
         lambda n: f"{n} and strides {_raw_options(n, 3)[1:]}"),
    Rule("custom-pool-options", "MaxPoolingWithArgmax2D MaxUnpooling2D",
         "strides and window sizes above 0 in its custom options", MALFORMED,
         lambda n: min(_raw_options(n, 5)[1:]) > 0, lambda n: str(_raw_options(n, 5)[1:])),
    Rule("custom-pool-activation", "MaxPoolingWithArgmax2D", "a fused activation other than SIGN_BIT",
         "Apply the activation as an op of its own.", lambda n: _raw_options(n, 6)[5] != 5,
         lambda n: "SIGN_BIT"),
    Rule("resampler-shapes", "Resampler",
         "a 4-D source and warp of the same batch, with two or more warp channels", AS_4D,
         lambda n: n.input().rank == n.input(1).rank == 4 and n.input().dim(0) == n.input(1).dim(0)
         and n.input(1).dim(3) >= 2),
    # Dense and recurrent layers.
    Rule("dense-weights-format", "FULLY_CONNECTED", "weights in the default format",
         "Convert without shuffled weights.", lambda n: n.option("weights_format", "DEFAULT") == "DEFAULT",
         option_values("weights_format")),
    Rule("dense-inputs", "FULLY_CONNECTED",
         "a first input that is not constant, and at most two computed at run time",
         "Make the bias constant, and put the activations on the left of the product.",
         lambda n: n.inputs and not n.input().constant and n.runtime_inputs <= 2),
    Rule("dense-keeps-rank", "FULLY_CONNECTED", "an output of the input's rank when keep_num_dims is set",
         MALFORMED,
         lambda n: not n.option("keep_num_dims") or (n.outputs and n.input().rank == n.output().rank)),
    Rule("lstm-full-operands", "LSTM", "20 or 24 inputs and one output, with the full kernel", MALFORMED,
         lambda n: _is_basic(n) or _arity(20)(n) or _arity(24)(n)),
    # The full kernel would take a sigmoid too, but the schema cannot store one.
    Rule("lstm-activation", "LSTM", "the TANH activation", "Build the cell with tanh.",
         lambda n: n.activation == "TANH", lambda n: str(n.activation)),
    Rule("lstm-basic-operands", "LSTM",
         "three computed inputs, two constants and four outputs, with the basic kernel", MALFORMED,
         lambda n: not _is_basic(n) or _counts(n) == (3, 2, 4)),
    Rule("lstm-basic-depth", "LSTM", "a gate depth that is a multiple of 4, with the basic kernel", MALFORMED,
         lambda n: not _is_basic(n) or n.output(3).dim(-1) % 4 == 0),
    Rule("lstm-basic-clip", "LSTM", "clipping turned off, with the basic kernel",
         "Build the cell without clipping.",
         lambda n: not _is_basic(n) or n.option("cell_clip") == n.option("proj_clip") == 0,
         option_values("cell_clip", "proj_clip")),
    Rule("softmax-beta", "SOFTMAX", "a beta of 1", "Multiply the logits by beta first.",
         lambda n: n.option("beta") == 1, option_values("beta")),
    # Types.
    Rule("cast-types", "CAST", "a cast between bool and a float, or between float32 and int32",
         "Feed the model floats, or cast outside it.", _cast_is_known),
    Rule("bitcast-shapes", "BITCAST",
         "equal shapes, except that the narrower type has one more axis, which makes up the width", MALFORMED,
         _bitcast_fits),
    Rule("cumsum-types", "CUMSUM", "the same float type in and out, and a constant int32 axis",
         "Sum floats, along a fixed axis.",
         lambda n: n.input().dtype == n.output().dtype in FLOATS and n.input(1).constant
         and n.input(1).dtype == "int32"),
    Rule("cbrt-types", "STABLEHLO_CBRT", "the same float type in and out", "Cast the input to float.",
         lambda n: n.input().dtype == n.output().dtype in (*FLOATS, "bfloat16")),
    # Indexing.
    Rule("gather-indices", "GATHER", "1-D int32 indices",
         "Flatten the indices and cast them to int32; reshape the result.",
         lambda n: n.input(1).rank == 1 and n.input(1).dtype == "int32"),
    Rule("embedding-shapes", "EMBEDDING_LOOKUP",
         "1-D ids, a table of rank 2 or more, and an output made of its rows",
         "Flatten the ids, and reshape the result.",
         lambda n: n.input().rank == 1 and n.input(1).rank >= 2
         and n.input(1).shape[1:] == n.output().shape[1:]),
    Rule("embedding-type", "EMBEDDING_LOOKUP", "a table of float32, int8, int4 or int2",
         "Store the table in such a type.",
         lambda n: n.input(1).dtype in ("float32", "int8", "int4", "int2")),
    Rule("update-operands", "DYNAMIC_UPDATE_SLICE",
         "three inputs, with an update of the operand's type and rank", MALFORMED,
         lambda n: len(n.inputs) == 3 and n.input().dtype == n.input(1).dtype
         and n.input().rank == n.input(1).rank),
    Rule("update-indices", "DYNAMIC_UPDATE_SLICE", "1-D int32 start indices", "Cast the indices to int32.",
         lambda n: n.input(2).rank == 1 and n.input(2).dtype == "int32"),
    Rule("one-hot-operands", "ONE_HOT", "four inputs, of which the indices are int32, and one output",
         "Cast the indices to int32.", lambda n: _arity(4)(n) and n.input().dtype == "int32"),
    # TensorFlow compares the axis with the last dimension's size, not its position. So does the delegate.
    Rule("one-hot-axis", "ONE_HOT", "the axis -1", "Use axis -1, and transpose the result.",
         lambda n: n.option("axis") == -1 or (n.input().rank and n.option("axis") == n.input().dim(-1)),
         option_values("axis")),
    Rule("one-hot-shape", "ONE_HOT", "indices that exceed 1 only on the last axis, or on the first of four",
         "Flatten the indices, and reshape the result.", _one_hot_is_flat),
    Rule("one-hot-values", "ONE_HOT", "on and off values that are constant float32 scalars",
         "Ask for a float32 result.",
         lambda n: all(v.dtype == "float32" and v.constant and _is_scalar(v)
         for v in (n.input(2), n.input(3)))),
    Rule("select-operands", "SELECT SELECT_V2", "three inputs and one output", MALFORMED, _arity(3)),
    Rule("select-condition", "SELECT SELECT_V2", "a bool or float condition that broadcasts to the output",
         "Reshape the condition to the output's rank.",
         lambda n: n.input().dtype in ("bool", *FLOATS) and _condition_broadcasts(n)),
    Rule("select-branch-shapes", "SELECT SELECT_V2", "branches that are scalars or have the output's shape",
         "Tile each branch to the output's shape.",
         lambda n: all(_is_scalar(b) or b.shape == n.output().shape for b in (n.input(1), n.input(2)))),
    Rule("select-2d-branch", "SELECT SELECT_V2", "a 2-D branch to be constant", AS_4D,
         lambda n: all(b.constant or b.rank != 2 for b in (n.input(1), n.input(2)))),
    # Moving data.
    Rule("slice-inputs", "SLICE STRIDED_SLICE", "a begin and an end or size, and strides if it is strided",
         MALFORMED, lambda n: len(n.inputs) >= (3 if n.name == "SLICE" else 4)),
    Rule("slice-rank", "SLICE STRIDED_SLICE", "a 3-D or 4-D input", AS_4D,
         lambda n: n.input().rank in (3, 4)),
    _mask_is_clear("ellipsis_mask", "Write out each axis in place of `...`."),
    _mask_is_clear("new_axis_mask", "Add the axis with a reshape."),
    _mask_is_clear("shrink_axis_mask", "Write x[:, i:i + 1] and a reshape in place of x[:, i]."),
    Rule("block-size", "DEPTH_TO_SPACE SPACE_TO_DEPTH", "a block size above 1",
         "Remove it: a block of 1 does nothing.", lambda n: n.option("block_size") > 1,
         option_values("block_size")),
    Rule("paddings-shape", PADS, "paddings for 3 or 4 axes", AS_4D,
         lambda n: n.input(1).shape in ((3, 2), (4, 2))),
    Rule("mirror-mode", "MIRROR_PAD", "the REFLECT mode",
         "Pad with REFLECT, or concatenate slices of the border.",
         lambda n: n.option("mode", "REFLECT") == "REFLECT", option_values("mode")),
    Rule("resize-centers", "RESIZE_BILINEAR", "at most one of align_corners and half_pixel_centers",
         "Clear one of them.", lambda n: not (n.option("align_corners") and n.option("half_pixel_centers")),
         lambda n: "both"),
    Rule("broadcast-in-dim-axes", "STABLEHLO_BROADCAST_IN_DIM",
         "a 1-D list with one entry for each axis of its input", MALFORMED,
         lambda n: n.input(1).shape == (n.input().rank,)),
    Rule("clamp-operands", "STABLEHLO_CLAMP",
         "three inputs of one type, all computed at run time, and one output", "Use MINIMUM and MAXIMUM.",
         lambda n: _counts(n) == (3, 0, 1) and len({x.dtype for x in n.inputs}) == 1),
    Rule("clamp-bounds", "STABLEHLO_CLAMP", "bounds that are single values or have the operand's shape",
         "Use MINIMUM and MAXIMUM.",
         lambda n: all(b.size == 1 or b.shape == n.input(1).shape for b in (n.input(0), n.input(2)))),
)  # fmt: skip

OFFLINE_OPS = frozenset(UNCONDITIONAL.split()).union(*(rule.ops.split() for rule in OFFLINE_RULES))
