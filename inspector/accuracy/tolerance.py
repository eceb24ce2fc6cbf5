"""How far a value may be from its reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.values import quantization_of

RELATIVE = 1e-4
RELATIVE_FLOAT16 = 2e-3
RELATIVE_COMPUTED_IN_FLOAT16 = 4e-3
"""Four of float16's last digits. It must stay well below 1%, the least wrong scale that is to be found."""
MAX_STEP_RATIO = 2
"""Another calibration moves a scale by less than this."""
FEW_OUTPUT_VALUES = 16
"""An output with fewer says too little in one case about its typical size, so all cases are taken."""
_SLACK = 1e-3
"""In steps. A float output that was dequantized is a whole number of steps only up to its own rounding."""


@dataclass(frozen=True)
class Tolerance:
    """A value passes if it is within `atol + rtol * |reference|`, or, if quantized, within `steps`.

    Plain integers, booleans and strings must be equal unless `atol` is given.
    """

    steps: float = 1
    rtol: float | None = None
    """By default 1e-4, or 2e-3 for float16, or 4e-3 where a runtime computes in float16."""
    atol: float | None = None
    """By default `rtol` times the output's typical size, so that tiny outputs cannot pass by being tiny."""

    def __post_init__(self) -> None:
        if not all(value is None or value >= 0 for value in (self.steps, self.rtol, self.atol)):
            raise InputError(f"A tolerance cannot be negative or NaN: {self}.")

    def for_typical_size(self, size: float) -> "Tolerance":
        """For float32 values whose typical size is known from more than the case in hand."""
        if self.atol is not None:
            return self
        return replace(self, atol=size * self._relative(np.empty(0, np.float32), np.dtype(np.float32)))

    def least_allowance(self, reference: NDArray[Any], dtype: np.dtype[Any], step: Any) -> Any:
        """What even a value of zero may be off by, for each row of a matrix. `dtype` is the other side's."""
        if step is not None:
            return np.maximum((self.steps + _SLACK) * step, self.atol or 0)
        if dtype.kind not in "fc" or self.atol is not None:
            return self.atol or 0
        return self._relative(reference, dtype) * _typical_sizes(reference)

    def allowance(self, reference: NDArray[Any], dtype: np.dtype[Any], step: Any, unit: Any = 1.0) -> Any:
        """What each value may be off by, in real units. `unit` is the real value of 1 in `reference`."""
        least = self.least_allowance(reference, dtype, step)
        if (step is not None and not self.rtol) or (step is None and dtype.kind not in "fc"):
            return least
        with np.errstate(invalid="ignore"):
            relative = self._relative(reference, dtype) * unit * np.abs(reference).astype(np.float64)
        return least + relative if step is None else np.maximum(least, (self.atol or 0) + relative)

    def _relative(self, reference: NDArray[Any], dtype: np.dtype[Any]) -> float:
        if self.rtol is not None:
            return self.rtol
        return RELATIVE_FLOAT16 if np.float16 in (reference.dtype, dtype) else RELATIVE


class _Float16Default(Tolerance):
    def _relative(self, reference: NDArray[Any], dtype: np.dtype[Any]) -> float:
        return RELATIVE_COMPUTED_IN_FLOAT16


def default_tolerance(is_float16: bool) -> Tolerance:
    """`is_float16` says that either side computed its float32 tensors in float16."""
    return _Float16Default() if is_float16 else Tolerance()


def before_dequantizing(tensor: Tensor) -> Tensor:
    """The tensor that this one was dequantized from, or else itself."""
    producer = tensor.producer
    if producer and producer.name == "DEQUANTIZE" and producer.inputs:
        return producer.inputs[0] or tensor
    return tensor


def step_size(tensor: Tensor) -> float | None:
    """The quantization step of a tensor, or of the one that it was dequantized from."""
    quantization = quantization_of(before_dequantizing(tensor))
    return quantization.scale if quantization else None


def shared_step(tensors: Sequence[Tensor]) -> float | None:
    """The step by which one output of two files is judged: the coarser one.

    Between codes of one width it has a limit, or a file with a ruined scale would set its own tolerance.
    """
    steps = [step for step in map(step_size, tensors) if step]
    widths = {before_dequantizing(tensor).dtype.removeprefix("u") for tensor in tensors}
    if steps and len(widths) == 1:
        return min(max(steps), MAX_STEP_RATIO * min(steps))
    return max(steps, default=None)


def least_tolerance(max_error: float, steps: float | None) -> Tolerance:
    if steps is None:
        return Tolerance(atol=_round_up(max_error))
    return Tolerance(int(np.ceil(steps - _SLACK)))


def widest(tolerances: Iterable[Tolerance]) -> Tolerance:
    """The least tolerance that allows as many steps, and as much absolute error, as each of these."""
    listed = list(tolerances)
    atol = max((each.atol for each in listed if each.atol is not None), default=None)
    return Tolerance(max((each.steps for each in listed), default=0), atol=atol)


def typical_size(values: Sequence[NDArray[Any]]) -> float:
    return _typical_sizes(np.concatenate(values, axis=None)[None]).item()


def _typical_sizes(rows: NDArray[Any]) -> NDArray[np.float64]:
    """A column of the lower medians of what is not zero, which a mask's few huge values cannot inflate."""
    sizes = np.abs(rows[:, :: rows.shape[1] // 4096 | 1]).astype(np.float64)
    is_counted = np.isfinite(sizes) & (sizes > 0)
    if not is_counted.any():
        return np.zeros((len(rows), 1))
    counts = np.count_nonzero(is_counted, axis=1, keepdims=True)
    medians = np.take_along_axis(np.sort(np.where(is_counted, sizes, np.inf)), (counts - 1) // 2, axis=1)
    return np.where(counts, medians, 0)


def _round_up(value: float) -> float:
    """To two digits, and never below the value."""
    return float(f"{value * 1.05:.2g}")
