"""What can be wrong with the bias of a quantized layer, and whether that accounts for the layer's error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.investigate.localize.ranking.samples import norm
from inspector.investigate.localize.ranking.steps import Step
from inspector.model.graph import Op, Tensor
from inspector.model.values import quantization_of

_OPERANDS = {
    "CONV_2D": (0, 1, 2),
    "DEPTHWISE_CONV_2D": (0, 1, 2),
    "FULLY_CONNECTED": (0, 1, 2),
    "TRANSPOSE_CONV": (2, 1, 3),
}
"""Where each op has its data, its weights and its bias."""
_FULL = 2**31 - 2**26
"""The products that are added to a larger bias can take the sum beyond int32."""
_SCALE_SLACK = 0.02
MOST = 0.5**0.5
"""Errors add up as noise does, so this is half of one."""


def bias_of(op: Op) -> Tensor | None:
    """If it is stored, and has a value for each channel of the output."""
    if op.name not in _OPERANDS or len(op.inputs) <= _OPERANDS[op.name][2]:
        return None
    bias, output = op.inputs[_OPERANDS[op.name][2]], op.outputs[0]
    return bias if bias and output and bias.is_constant and bias.shape == output.shape[-1:] else None


def weights_index(op: Op) -> int | None:
    """That of its weights' tensor, if it is such a layer."""
    return op.input_indices[_OPERANDS[op.name][1]] if op.name in _OPERANDS else None


def full_channels(op: Op) -> NDArray[np.bool_]:
    """For each channel, whether its bias is at the end of int32. Empty if there is no such bias."""
    bias = bias_of(op)
    if bias is None or bias.dtype != "int32":
        return np.zeros(0, bool)
    return np.asarray(np.abs(np.asarray(bias.data, np.int64)) >= _FULL)


def accounts_for(step: Step, shifts: NDArray[Any]) -> bool:
    """Whether most of the step's error is there because each channel is shifted by so much."""
    errors = step.channel_errors
    if errors.shape != shifts.shape:
        return True
    return not norm(np.minimum(errors, np.abs(shifts))) < MOST * norm(errors)


def overflowing_channels(step: Step) -> list[int]:
    """Those whose bias is at the end of int32, worst first. Empty unless most of the error is in them."""
    is_full = full_channels(step.op)
    if not is_full.any() or not accounts_for(step, np.where(is_full, np.inf, 0)):
        return []
    errors = np.where(is_full, step.channel_errors, 0)
    return [channel for channel in np.argsort(-errors).tolist() if errors[channel] > errors.max() / 10]


def other_bias_scale(step: Step) -> str:
    """A kernel does not read the scale of a bias. A converter may give two layers the same one."""
    stored = bias_of(step.op)
    if stored is None:
        return ""
    operands = (step.op.inputs[place] for place in _OPERANDS[step.op.name])
    data, weights, bias = (quantization_of(tensor) if tensor else None for tensor in operands)
    if not (data and weights and bias) or len(bias.scales) not in (1, len(weights.scales)):
        return ""
    with np.errstate(all="ignore"):
        ratios = data.scale * np.array(weights.scales) / np.array(bias.scales)
        worst = ratios[np.abs(np.log(ratios)).argmax()]
    if abs(worst - 1) < _SCALE_SLACK or not accounts_for(step, np.asarray(stored.dequantized) * (ratios - 1)):
        return ""
    return (
        "The scale of its bias is not that of its input times that of its weights, so the kernel takes the "
        f"bias as up to {worst:.3g} times what it is."
    )
