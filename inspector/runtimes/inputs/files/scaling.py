"""Which values a model takes for pixels of 0 to 255."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError
from inspector.model.graph import Op, Tensor
from inspector.model.layouts import first_computing_op
from inspector.model.task_metadata import tensor_metadata
from inspector.model.values import quantization_of
from inspector.runtimes.inputs.files.origins import Origin
from inspector.runtimes.inputs.files.preprocess import Preprocess

Range = tuple[float, float]

_NEAR = 0.05
"""The share of a range by which each end may be off. Calibration pictures need not hold black and white."""
_TWO_STEPS = 2.01 / 255
_MAX_RESCALING_OPS = 4


@dataclass(frozen=True)
class Scaling:
    """The input is (pixel - mean) / std."""

    mean: tuple[float, ...]
    std: tuple[float, ...]
    origin: Origin = Origin.ASSUMED
    gives_codes: bool = False
    """Whether the result is the input's integers, and not real values that are still to be quantized."""
    is_bgr: bool = False

    @classmethod
    def onto(cls, black: float, white: float, origin: Origin = Origin.ASSUMED) -> "Scaling":
        std = 255 / (white - black)
        return cls((-black * std,), (std,), origin)

    @property
    def range(self) -> Range:
        ends = self.apply(np.array([[0], [255]]))
        return float(ends.min()), float(ends.max())

    def apply(self, pixels: NDArray[Any]) -> NDArray[np.float32]:
        """The channels are on the last axis."""
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        return np.asarray((pixels.astype(np.float32) - mean) / std)

    def suits(self, channels: int) -> bool:
        return {len(self.mean), len(self.std)} <= {1, channels}

    def describe(self) -> str:
        if len(self.mean) > 1 or len(self.std) > 1:
            mean, std = ("/".join(f"{number:g}" for number in each) for each in (self.mean, self.std))
            return self.origin.mark(f"mean {mean} and std {std}")
        # Adding 0.0 turns -0.0 into 0.0.
        black, white = (round(float(end), 4) + 0.0 for end in self.apply(np.array([0, 255])))
        noun = "codes" if self.gives_codes else "values"
        return self.origin.mark(f"pixels as {noun} from {black:g} to {white:g}")


_PIXELS = Scaling.onto(0, 255)
_UNIT = Scaling.onto(0, 1)
_SIGNED = Scaling.onto(-1, 1)
_USUAL = (
    _SIGNED,
    _UNIT,
    _PIXELS,
    Scaling.onto(-0.5, 0.5),
    # ImageNet's statistics, as torchvision applies them; then as Caffe does, and Keras for ResNet and VGG.
    Scaling((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
    Scaling((103.939, 116.779, 123.68), (1,), is_bgr=True),
)


def choose_scaling(name: str, tensor: Tensor, channels: int, preprocess: Preprocess) -> Scaling:
    if users := _from_user(preprocess):
        return _checked_for_input(users, name, tensor, channels)
    is_float = tensor.dtype.startswith("float")
    if not is_float and not quantization_of(tensor):
        return _as_codes(tensor, Origin.INPUT_TYPE)

    metadata = tensor_metadata(tensor)
    if not (metadata.mean or metadata.std):
        return _from_graph(tensor, channels)
    declared = Scaling(metadata.mean or (0,), metadata.std or (1,), Origin.METADATA)
    is_valid = np.isfinite(declared.mean + declared.std).all() and all(declared.std)
    if is_valid and declared.suits(channels) and (is_float or _fills(declared.range, tensor)):
        return _prefer_codes(declared, tensor)
    return replace(_from_graph(tensor, channels), origin=Origin.METADATA_UNFIT)


def _from_user(preprocess: Preprocess) -> Scaling | None:
    if preprocess.range is not None:
        return Scaling.onto(*preprocess.range, Origin.USER)
    if preprocess.mean is None and preprocess.std is None:
        return None
    mean, std = np.atleast_1d(preprocess.mean or 0.0), np.atleast_1d(preprocess.std or 1.0)
    if 0 < mean.max() < 1 and std.max() < 1:
        raise InputError(
            "`mean` and `std` are for pixels of 0 to 255, but these look like torchvision's, which are for "
            "0 to 1. Multiply both by 255."
        )
    return Scaling(tuple(mean.tolist()), tuple(std.tolist()), Origin.USER)


def _checked_for_input(scaling: Scaling, name: str, tensor: Tensor, channels: int) -> Scaling:
    if not scaling.suits(channels):
        raise InputError(
            f"`mean` and `std` need one number, or one for each channel: {name!r} has {channels}."
        )
    if tensor.dtype.startswith("float") or quantization_of(tensor):
        return scaling
    limits = np.iinfo(tensor.dtype)
    low, high = scaling.range
    if round(low) < limits.min or round(high) > limits.max or max(map(abs, scaling.std)) > 2:
        raise InputError(
            f"Input {name!r} is {tensor.dtype} and not quantized, so it cannot hold pixels as values from "
            f"{low:g} to {high:g}. Leave out `range`, `mean` and `std`."
        )
    return replace(scaling, gives_codes=True)


def _as_codes(tensor: Tensor, origin: Origin) -> Scaling:
    return Scaling((128 if tensor.dtype == "int8" else 0,), (1,), origin, gives_codes=True)


def _prefer_codes(scaling: Scaling, tensor: Tensor) -> Scaling:
    """The Task library copies pixels into an 8-bit input. Scaling and quantizing could be a step off that."""
    real_range = _real_range(tensor)
    is_uniform = len(set(scaling.mean)) == len(set(scaling.std)) == 1 and scaling.std[0] > 0
    if real_range and _is_8_bit(tensor) and is_uniform and _is_near(real_range, scaling.range, _TWO_STEPS):
        return _as_codes(tensor, scaling.origin)
    return scaling


def _from_graph(tensor: Tensor, channels: int) -> Scaling:
    quantized = _quantized_form(tensor)
    real_range = _real_range(quantized)
    if real_range is None:
        return _from_first_ops(tensor, channels) or _UNIT
    for usual in _USUAL:
        if usual.suits(channels) and _is_calibrated_for(usual.range, real_range, quantized):
            return _prefer_codes(replace(usual, origin=Origin.INPUT_RANGE), tensor)
    if _is_8_bit(tensor):
        return _as_codes(tensor, Origin.ASSUMED)
    return Scaling.onto(*real_range)


def _quantized_form(tensor: Tensor) -> Tensor:
    """A quantized model with float inputs starts with a QUANTIZE, which has the calibrated range."""
    if quantization_of(tensor) is None:
        for op in tensor.consumers:
            if op.name == "QUANTIZE" and op.outputs and op.outputs[0]:
                return op.outputs[0]
    return tensor


def _is_calibrated_for(values: Range, real_range: Range, quantized: Tensor) -> bool:
    if quantized.dtype == "int16":  # always symmetric about zero
        reach = max(map(abs, values))
        values = (-reach, reach)
    return _is_near(real_range, values)


def _from_first_ops(tensor: Tensor, channels: int) -> Scaling | None:
    """If the first ops turn one usual range into another, the model takes the first of the two."""
    for candidate in (_PIXELS, _UNIT, _SIGNED):
        for rescaled in _ranges_after_first_ops(tensor, channels, candidate.range):
            if any(usual is not candidate and _is_near(rescaled, usual.range) for usual in _USUAL):
                return replace(candidate, origin=Origin.FIRST_OPS)
    return None


def _ranges_after_first_ops(tensor: Tensor, channels: int, values: Range) -> Iterator[Range]:
    """After each op that only adds, subtracts, multiplies or divides by a constant."""
    arithmetic = {"ADD": np.add, "SUB": np.subtract, "MUL": np.multiply, "DIV": np.divide}
    ends = np.array(values).reshape(2, 1)
    for _ in range(_MAX_RESCALING_OPS):
        op, operand = first_computing_op(tensor)
        if op is None or op.name not in arithmetic or not op.outputs or op.outputs[0] is None:
            return
        constant = _constant_operand(op, operand)
        if constant is None or constant.size not in (1, channels):
            return
        operands = (ends, constant.ravel()) if op.inputs[0] == operand else (constant.ravel(), ends)
        with np.errstate(all="ignore"):
            ends = arithmetic[op.name](*operands)
        yield float(ends.min()), float(ends.max())
        tensor = op.outputs[0]


def _constant_operand(op: Op, variable: Tensor) -> NDArray[Any] | None:
    other = next((tensor for tensor in op.inputs if tensor != variable), None)
    if other and other.producer and other.producer.name == "DEQUANTIZE":  # a float16 constant
        other = other.producer.inputs[0]
    return other.dequantized if other else None


def _real_range(tensor: Tensor) -> Range | None:
    quantization = quantization_of(tensor)
    return quantization.real_range(tensor.dtype) if quantization else None


def _is_8_bit(tensor: Tensor) -> bool:
    return tensor.dtype in ("uint8", "int8")


def _is_near(actual: Range, wanted: Range, share: float = _NEAR) -> bool:
    allowed = share * (wanted[1] - wanted[0])
    return abs(actual[0] - wanted[0]) <= allowed and abs(actual[1] - wanted[1]) <= allowed


def _fills(values: Range, tensor: Tensor) -> bool:
    """Whether most of the values are in a quantized input's range, and use a good part of it."""
    low, high = _real_range(tensor) or values
    overlap = min(values[1], high) - max(values[0], low)
    return overlap >= 0.75 * (values[1] - values[0]) and overlap >= 0.25 * (high - low)
