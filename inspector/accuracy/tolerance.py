"""Measuring how far two outputs are apart, and judging that distance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.difference import gaps, unequal
from inspector.accuracy.statuses import Agreement
from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.values import quantization_of

RELATIVE = 1e-4
RELATIVE_FLOAT16 = 2e-3
_SLACK = 1e-3
"""In steps. A float output that was dequantized is a whole number of steps only up to its own rounding."""


@dataclass(frozen=True)
class Tolerance:
    """A value passes if it is within `atol + rtol * |reference|`, or, if quantized, within `steps`.

    Plain integers, booleans and strings must be equal unless `atol` is given.
    """

    steps: float = 1
    rtol: float | None = None
    """By default 1e-4, or 2e-3 for float16."""
    atol: float | None = None
    """By default `rtol` times the output's typical size, so that tiny outputs cannot pass by being tiny."""

    def __post_init__(self) -> None:
        if not all(value is None or value >= 0 for value in (self.steps, self.rtol, self.atol)):
            raise InputError(f"A tolerance cannot be negative or NaN: {self}.")


@dataclass(frozen=True, kw_only=True)
class OutputError:
    """One output against its reference, over all cases."""

    name: str
    status: Agreement
    values: int = 0
    wrong_values: int = 0
    wrong_cases: tuple[int, ...] = ()
    max_error: float | None = None
    """In real units. Infinite if NaN or infinity met anything but itself. None if there is no distance."""
    max_steps: float | None = None
    passing: Tolerance | None = None
    """The least tolerance that would pass. None if none would."""
    problem: str = ""


def step_size(tensor: Tensor) -> float | None:
    """The quantization step of a tensor, or of the one that it was dequantized from."""
    producer = tensor.producer
    source = producer.inputs[0] if producer and producer.name == "DEQUANTIZE" and producer.inputs else tensor
    quantization = quantization_of(source) if source else None
    return quantization.scale if quantization else None


def measure(
    name: str,
    reference: Sequence[NDArray[Any]],
    actual: Sequence[NDArray[Any]],
    step: float | None = None,
    tolerance: Tolerance | None = None,
) -> OutputError:
    """Compare real values, given for each case."""
    tolerance = tolerance or Tolerance()
    pairs = list(zip(reference, actual, strict=True))
    if misshapen := [case for case, (want, got) in enumerate(pairs) if want.shape != got.shape]:
        want, got = pairs[misshapen[0]]
        problem = f"has shape {list(got.shape)}, not {list(want.shape)}"
        return OutputError(name=name, status="differs", wrong_cases=tuple(misshapen), problem=problem)
    is_numeric = all(want.dtype.kind in "biufc" and got.dtype.kind in "biufc" for want, got in pairs)
    wrong_counts, max_error, is_same = [], 0.0, True
    for want, got in pairs:
        is_wrong = differs = unequal(want, got)
        is_same &= not differs.any()
        if is_numeric and differs.any():
            errors = gaps(want[differs], got[differs])
            max_error = max(max_error, float(errors.max()))
            is_wrong = ~np.isfinite(errors) | (errors > _allowance(want, got, differs, step, tolerance))
        wrong_counts.append(int(is_wrong.sum()))
    is_finite = bool(np.isfinite(max_error))
    steps = max_error / step if step and is_numeric else None
    passing = _passing(max_error, steps) if is_numeric and is_finite else None
    status: Agreement = "same" if is_same else "close"
    if any(wrong_counts):
        status = "differs"
    return OutputError(
        name=name,
        status=status,
        values=sum(want.size for want, _ in pairs),
        wrong_values=sum(wrong_counts),
        wrong_cases=tuple(np.flatnonzero(wrong_counts).tolist()),
        max_error=max_error if is_numeric else None,
        max_steps=steps,
        passing=passing,
        problem="" if is_finite else "has NaN or infinity where the other side has not",
    )


def _passing(max_error: float, steps: float | None) -> Tolerance:
    if steps is None:
        return Tolerance(atol=_round_up(max_error))
    return Tolerance(int(np.ceil(steps - _SLACK)))


def widest(tolerances: Iterable[Tolerance]) -> Tolerance:
    """The least tolerance that allows as many steps, and as much absolute error, as each of these."""
    listed = list(tolerances)
    atol = max((each.atol for each in listed if each.atol is not None), default=None)
    return Tolerance(max((each.steps for each in listed), default=0), atol=atol)


def _allowance(
    want: NDArray[Any], got: NDArray[Any], where: NDArray[np.bool_], step: float | None, tolerance: Tolerance
) -> Any:
    if step:
        relative = np.abs(want[where]) * tolerance.rtol if tolerance.rtol else 0
        return np.maximum((tolerance.steps + _SLACK) * step, (tolerance.atol or 0) + relative)
    if got.dtype.kind not in "fc":
        return tolerance.atol or 0
    rtol = tolerance.rtol
    if rtol is None:
        rtol = RELATIVE_FLOAT16 if np.float16 in (want.dtype, got.dtype) else RELATIVE
    atol = rtol * _typical_size(want) if tolerance.atol is None else tolerance.atol
    with np.errstate(invalid="ignore"):
        return atol + rtol * np.abs(want[where]).astype(np.float64)


def _typical_size(values: NDArray[Any]) -> float:
    """The lower median of what is not zero, which a few huge values, such as a mask's, cannot inflate."""
    sizes = np.abs(values.ravel()[:: values.size // 4096 | 1]).astype(np.float64)
    sizes = np.sort(sizes[np.isfinite(sizes) & (sizes > 0)])
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0.0


def _round_up(value: float) -> float:
    """To two digits, and never below the value."""
    return float(f"{value * 1.05:.2g}")
