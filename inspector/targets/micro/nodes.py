"""A node as Micro's kernels tell it apart: its types, and its traits.

The tool that measures the builds describes its samples with the same functions, so the table and a check
always mean the same by a word.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from inspector.model.graph import Op, Tensor

NO_SCALE = ", with no scale"
SMALL_INTEGERS = ("int2", "int4", "int8", "uint8", "int16")
HIGHEST_RANK = 7
MANY_INPUTS = 10
MANY_AXES = 2

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "TRANSPOSE_CONV")
WITH_WEIGHTS = (*WEIGHTED, LSTM, "BATCH_MATMUL", "SVDF")
BROADCASTING = (
    "ADD", "SUB", "MUL", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "PRELU",
    "EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "LOGICAL_AND", "LOGICAL_OR",
    "SELECT_V2",
)  # fmt: skip
FIXED_OUTPUTS = {
    "SOFTMAX": {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)},
    "LOGISTIC": {"int8": (2**-8, -128), "uint8": (2**-8, 0), "int16": (2**-15, 0)},
    "TANH": {"int8": (2**-7, 0), "uint8": (2**-7, 128), "int16": (2**-15, 0)},
    "L2_NORMALIZATION": {"int8": (2**-7, 0), "uint8": (2**-7, 128)},
    "LOG_SOFTMAX": {"int8": (2**-4, 127), "uint8": (2**-4, 255)},
}
"""The scale and zero point that the quantization scheme prescribes for an op's output."""

_REDUCING = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL")
_JOINING = ("ADD_N", "CONCATENATION", "PACK")
_REPEATED = (*_JOINING, "SPLIT", "SPLIT_V", "UNPACK")
"""They have any number of inputs or outputs, all of one type."""
_DECIDING_INPUTS = {"RESHAPE": (0,), LSTM: (0, 2, 13, 18, 19)}
_LSTM_PARTS = {10: "peepholes", 16: "a projection", 21: "layer normalization"}
_ACTIVATION_RANGES = {"RELU": (0, math.inf), "RELU6": (0, 6), "RELU_N1_TO_1": (-1, 1)}
_FLAGS = ("ellipsis_mask", "new_axis_mask", "shrink_axis_mask", "batch_dims", "proj_clip")


def types_of(op: Op) -> str:
    """Such as 'int8, int8 per-channel, int32 -> int8'. An omitted input is 'none'."""
    inputs, outputs = list(op.inputs), list(op.outputs)
    if op.name in _DECIDING_INPUTS:
        inputs = [inputs[position] for position in _DECIDING_INPUTS[op.name] if position < len(inputs)]
    while inputs and inputs[-1] is None:
        inputs.pop()
    sides = [[_type_word(tensor) for tensor in side] for side in (inputs, outputs)]
    if op.name in _REPEATED:
        sides = [list(dict.fromkeys(side)) for side in sides]
    text = " -> ".join(", ".join(side) for side in sides)
    small = [tensor for tensor in (*inputs, *outputs) if tensor and tensor.dtype in SMALL_INTEGERS]
    if small and not any(tensor.quantization for tensor in small):
        return text + NO_SCALE
    return text


def _type_word(tensor: Tensor | None) -> str:
    if tensor is None:
        return "none"
    if tensor.blockwise:
        return f"{tensor.dtype} blockwise"
    if tensor.dtype in SMALL_INTEGERS and (quantization := tensor.quantization) and quantization.per_channel:
        return f"{tensor.dtype} per-channel"
    return tensor.dtype


def traits_of(op: Op) -> frozenset[str]:
    """All else that can decide whether a kernel takes the node. Each reads well after 'with'."""
    inputs = op.inputs
    outputs = [tensor for tensor in op.outputs if tensor]
    return frozenset(
        (
            *_shape_traits(op.name, inputs, outputs),
            *_input_traits(op.name, inputs),
            *_scale_traits(op.name, inputs, outputs),
            *_option_traits(op),
        )
    )


def _shape_traits(name: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]) -> Iterator[str]:
    given = [tensor.shape for tensor in inputs if tensor]
    made = [tensor.shape for tensor in outputs]
    rank = max(map(len, given + made), default=0)
    yield f"{rank} dimensions" if rank < HIGHEST_RANK else f"{HIGHEST_RANK} or more dimensions"
    if name in BROADCASTING and len(set(given)) > 1:
        yield "broadcasting"
    if name == "CONV_2D" and len(given) > 1 and given[0][-1:] != given[1][-1:]:
        yield "groups"
    if not given or not made:
        return
    if name.startswith("RESIZE_") and any(
        new % max(old, 1) for old, new in zip(given[0], made[0], strict=False)
    ):
        yield "a factor that is not a whole number"
    if name in _REDUCING and len(given) > 1 and math.prod(given[1]) > MANY_AXES:
        yield f"more than {MANY_AXES} axes"
    if not _output_fits(name, [tensor for tensor in inputs if tensor], made[0]):
        yield "a stored output shape that does not fit"


def _output_fits(name: str, inputs: Sequence[Tensor], made: tuple[int, ...]) -> bool:
    """TFLite works out an output's shape. Micro takes the stored one, and these kernels check it."""
    if name == "RESHAPE" and -1 not in made:
        return math.prod(inputs[0].shape) == math.prod(made)
    if name == "SVDF" and len(inputs) > 4:
        return made == (*inputs[0].shape[:1], *inputs[3].shape)  # the batch, and the size of the bias
    if name in ("PAD", "PADV2") and len(inputs) > 1:
        shape, paddings = inputs[0].shape, inputs[1]
        if (
            paddings.dtype == "int32"
            and paddings.shape == (len(shape), 2)
            and paddings.nbytes == 8 * len(shape)
        ):
            return made == tuple(np.add(shape, np.frombuffer(paddings.raw, "<i4").reshape(-1, 2).sum(axis=1)))
    return True


def _input_traits(name: str, inputs: Sequence[Tensor | None]) -> Iterator[str]:
    if name in _JOINING:
        if len(inputs) > MANY_INPUTS:
            yield f"more than {MANY_INPUTS} inputs"
        return
    for position, tensor in enumerate(inputs):
        if tensor is None:
            continue
        if not tensor.is_constant:
            yield f"input {position} not constant"
        if name == LSTM and position in _LSTM_PARTS:
            yield _LSTM_PARTS[position]
    if name == LSTM and len(inputs) > 1 and inputs[1] is None:
        yield "no input gate (CIFG)"


def _steps(tensor: Tensor | None) -> tuple[float, int] | None:
    quantization = tensor.quantization if tensor and tensor.dtype in SMALL_INTEGERS else None
    if quantization is None:
        return None
    return quantization.scales[0], quantization.zero_points[0] if quantization.zero_points else 0


def _scale_traits(name: str, inputs: Sequence[Tensor | None], outputs: Sequence[Tensor]) -> Iterator[str]:
    operands = [tensor for tensor in (*inputs, *outputs) if tensor]
    steps = {tensor.index: found for tensor in operands if (found := _steps(tensor))}
    if any(tensor.dtype == "int16" and steps.get(tensor.index, (1, 0))[1] for tensor in operands):
        yield "a zero point in an int16 tensor"
    elif name in WEIGHTED:
        weights = inputs[1] if len(inputs) > 1 else None
        if weights and weights.dtype == "int8" and steps.get(weights.index, (1, 0))[1]:
            yield "a zero point in its weights"
    elif name in FIXED_OUTPUTS:
        fixed = FIXED_OUTPUTS[name].get(outputs[0].dtype) if outputs else None
        if fixed and outputs[0].index in steps:
            scale, zero_point = steps[outputs[0].index]
            if not math.isclose(scale, fixed[0], rel_tol=1e-3):
                yield "an unusual output scale"
            if zero_point != fixed[1]:
                yield "an unusual output zero point"
    else:
        scales = [scale for scale, _ in steps.values()]
        if scales and not math.isclose(min(scales), max(scales), rel_tol=1e-3):
            yield "tensors of different scales"
        if len({zero_point for _, zero_point in steps.values()}) > 1:
            yield "tensors of different zero points"


def _clips_nothing(op: Op, activation: str) -> bool:
    """A converter usually fits a quantized output's range to its activation, which then has nothing to do."""
    output = op.outputs[0] if op.outputs else None
    steps = _steps(output)
    if not (output and steps and output.dtype == "int8" and activation in _ACTIVATION_RANGES):
        return False
    (scale, zero_point), (low, high) = steps, _ACTIVATION_RANGES[activation]
    return low - scale < (-128 - zero_point) * scale and (127 - zero_point) * scale < high + scale


def has_one_scale(op: Op) -> bool:
    """Whether each of its per-channel inputs has the same scale in every channel."""
    quantizations = (tensor.quantization for tensor in op.inputs if tensor)
    channels = [each for each in quantizations if each and each.per_channel]
    return bool(channels) and all(len({*each.scales}) == len({*each.zero_points}) == 1 for each in channels)


def _option_traits(op: Op) -> Iterator[str]:
    for option, value in op.options.items():
        if option == "fused_activation_function" and op.name in WEIGHTED and _clips_nothing(op, value):
            continue
        if isinstance(value, str):
            yield f"{option} {value}"
        elif value is True or (option in _FLAGS and value):
            yield option
        elif option.startswith("dilation_") and value > 1:
            yield "a dilation"
        elif option == "depth_multiplier" and value > 1:
            yield "a depth multiplier"
        elif option == "axis" and value < 0:
            yield "a negative axis"
