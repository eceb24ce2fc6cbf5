"""Why a step of a quantized model loses what it does, from its values in the two files."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.codes import Grid
from inspector.accuracy.distance import Cases
from inspector.accuracy.effect import MASK_SIZE, is_mask
from inspector.accuracy.tolerance import typical_size
from inspector.investigate.localize.ranking.layers import Cause, CauseKind
from inspector.investigate.localize.ranking.samples import (
    Outliers,
    distributions,
    ends,
    flat,
    norm,
    outliers_in,
    span_text,
)
from inspector.investigate.localize.ranking.steps import Step
from inspector.investigate.localize.ranking.weights import inner_cause, outliers_in_weights
from inspector.investigate.op_by_op.op_errors import OpJudge
from inspector.model.graph import Op, Tensor

JOINS = ("CONCATENATION", "PACK")
_SUMS = ("ADD", "SUB")
_PASS_ON = ("QUANTIZE", "RESHAPE", "TRANSPOSE", "SQUEEZE", "EXPAND_DIMS")
_UNEQUAL_BRANCHES = 4
_UNEQUAL_TERMS = 16
"""A residual branch is often several times smaller than the stream that it is added to."""
_UNUSED_RANGE = 4
"""Calibration takes the extremes of many cases, so a few cases may fill only a part of the range."""
_COLLAPSED_RANGE = 50
_FEWEST_LEVELS = 8
_MASKING_GAP = 10
"""A softmax gives no weight to a score that is this far below the others."""


class Evidence:
    """One step's values, and its error in three parts."""

    def __init__(self, step: Step, judge: OpJudge, all_truth: Sequence[NDArray[Any]]) -> None:
        """`all_truth` is the reference's value in every case, where that is known, as it is for an output."""
        self.step, self._judge, self._all_truth = step, judge, all_truth
        actuals = [step.actual(case) for case in range(len(step.ideal))]
        ideal, actual = (flat(cases).astype(np.float32, copy=False) for cases in (step.ideal, actuals))
        self._ideal, self._actual = ideal, actual
        is_real = np.isfinite(ideal) & ~is_mask(ideal)
        if not is_real.all():
            ideal, actual = ideal[is_real], actual[is_real]
        self._signal = norm(ideal) or 1.0
        self._clipped, self._inner, self._rounded = _error_parts(ideal, actual, step.grid)

    @cached_property
    def _truth(self) -> NDArray[np.float32]:
        return flat(self.step.truth).astype(np.float32, copy=False)

    @property
    def inner_noise(self) -> float:
        """The error that the output's range and step do not account for, over the signal."""
        return self._inner / self._signal

    @cached_property
    def cause(self) -> Cause:
        step, grid = self.step, self.step.grid
        is_inner = not self._inner <= max(self._clipped, self._rounded)  # which holds for NaN too
        if grid and not is_inner and (mask := self._mask(grid)):
            return mask
        if grid is None or is_inner:
            inner = inner_cause(step, self._judge, self.inner_noise, self._truth, self._actual)
            has_usual_weights = inner.kind == "coarse" and inner.tensor.dtype == "int8"
            if grid and has_usual_weights:
                return self._wiping_outlier(grid) or self._quiet_outlier(grid) or inner
            return inner
        if self._clipped <= self._rounded:
            return self._rounding(grid)
        return self._wiping_outlier(grid) or self._clipping(grid)

    def _found(self, kind: CauseKind, message: str) -> Cause:
        grid = self.step.grid
        limits = (grid.low, grid.high) if grid else None
        shown = distributions(self._truth, self._actual, limits, self.step.truth)
        return Cause(kind=kind, message=message, tensor=self.step.tensor, distributions=shown)

    @cached_property
    def _subject(self) -> str:
        is_input = self.step.source.producer is None
        return f"The model's input {self.step.source.name!r}" if is_input else "Its output"

    def _mask(self, grid: Grid) -> Cause | None:
        masked = self._truth[is_mask(self._truth)]
        if masked.size in (0, self._truth.size):
            return None
        value = float(masked[np.abs(masked).argmax()])
        if grid.low <= -MASK_SIZE:
            others = span_text([self._truth[~is_mask(self._truth)]])
            return self._found(
                "mask",
                f"{self._subject} holds a mask of {value:.3g}, which stretches its step to {grid.step:.3g}. "
                f"The values that matter run from {others}.",
            )
        if not is_mask(self._ideal).any() or self._clipped > max(self._rounded, 0.1 * self._signal):
            return None  # an earlier op lost it, or this one loses more
        held = float(self._actual[is_mask(self._truth)].max())
        if value < 0 and held < np.median(self._actual[~is_mask(self._truth)]) - _MASKING_GAP:
            return None
        return self._found(
            "mask",
            f"{self._subject} holds a mask or an infinity, {value:.3g}. With a scale of {grid.step:.2g} that "
            f"becomes {held:.3g}, so it no longer masks.",
        )

    def _clipping(self, grid: Grid) -> Cause:
        cases = self._all_truth
        lows, highs = np.array([ends(case) for case in cases]).T
        low, high = lows.min(), highs.max()
        clipped = np.count_nonzero((lows < grid.low - grid.step) | (highs > grid.high + grid.step))
        text = (
            f"{self._subject} is clipped to {grid.low:.3g} to {grid.high:.3g}, but the reference's values "
            f"run from {low:.3g} to {high:.3g}"
        )
        text += f", beyond it in {clipped:,} of {len(cases):,} cases." if len(cases) > 1 else "."
        width = grid.high - grid.low
        unused = max(min(low, 0) - grid.low, grid.high - max(high, 0))
        is_input = self.step.source.producer is None
        is_far = high - low > width * (2 if is_input else _COLLAPSED_RANGE)
        if is_far or (unused > width / 3 and self._clipped > 0.1 * self._signal):
            return self._found("calibration", f"{text} That range was taken from other data than these.")
        return self._found("clipping", text)

    def _rounding(self, grid: Grid) -> Cause:
        step = self.step
        if joined := self._joined(grid):
            return joined
        times = self._times_too_wide(grid)
        found = outliers_in(step.truth)
        if found and found.size / found.median_size > times:  # it costs more bits than the unused range does
            return self._outlier(grid, found)
        if quiet := self._quiet_outlier(grid):
            return quiet
        typical = typical_size([self._truth])
        text = (
            f"{self._subject} has a step of {grid.step:.3g}, which is too coarse: the reference's values run "
            f"from {span_text(step.truth)}, and half of them are under {typical:.2g} in size."
        )
        if times < _UNUSED_RANGE:
            return self._found("coarse", text)
        text += f" Its range, {grid.low:.3g} to {grid.high:.3g}, is far wider than they need."
        if step.source.producer is None:
            return self._found("calibration", f"{text} That range was taken from other data than these.")
        return self._found("coarse", text)

    def _times_too_wide(self, grid: Grid) -> float:
        low, high = ends(self._truth)
        return (grid.high - grid.low) / max(max(high, 0) - min(low, 0), grid.step)

    def _wiping_outlier(self, grid: Grid) -> Cause | None:
        """An outlier's own error dwarfs that of the channels which it wipes out."""
        found = outliers_in(self.step.truth)
        if found and grid.step > found.median_size / _FEWEST_LEVELS:
            return self._outlier(grid, found)
        return None

    def _quiet_outlier(self, grid: Grid) -> Cause | None:
        """A channel that seldom fires can set the range in calibration. Here, only its weights show it."""
        times = self._times_too_wide(grid)
        if times < _UNUSED_RANGE or grid.step < typical_size([self._truth]) / _FEWEST_LEVELS:
            return None
        found = outliers_in_weights(self.step, self._judge)
        if found is None or found.size / found.median_size * _UNUSED_RANGE < times:
            return None
        return self._found(
            "outlier",
            f"Its output has a step of {grid.step:.3g}, which is too coarse for values from "
            f"{span_text(self.step.truth)}. In its weights, {found.text}. That would account for the step, "
            "though these cases do not show it in the output.",
        )

    def _outlier(self, grid: Grid, found: Outliers) -> Cause:
        subject = self._subject[0].lower() + self._subject[1:]
        return self._found(
            "outlier", f"In {subject}, {found.text}. That sets the step of all, {grid.step:.3g}."
        )

    def _joined(self, grid: Grid) -> Cause | None:
        join = join_of(self.step)
        if join is None:
            return None
        branches = [self._reference_values(tensor) for tensor in join.inputs if tensor]
        sized = sorted(
            (np.abs(ends(flat(cases))).max(), place) for place, cases in enumerate(branches) if cases
        )
        sized = [(size, place) for size, place in sized if size > 0]
        if len(sized) < 2:
            return None
        (least, small), (most, large) = sized[0], sized[-1]
        is_set_by_them = grid.high - grid.low < 2 * _UNUSED_RANGE * most
        if not is_set_by_them or most < least * (_UNEQUAL_TERMS if join.name in _SUMS else _UNEQUAL_BRANCHES):
            return None
        if join.name in _SUMS and outliers_in(self.step.truth):
            return None
        return self._found(
            "joined",
            f"{join.name} joins branches of different ranges, {span_text(branches[large])} and "
            f"{span_text(branches[small])}. They share one scale, and its step of {grid.step:.3g} is too "
            "coarse for the small values.",
        )

    def _reference_values(self, tensor: Tensor) -> Cases:
        return self._judge.truth.values.get(self._judge.counterparts.get(tensor.index, -1), [])


def _error_parts(ideal: NDArray[Any], actual: NDArray[Any], grid: Grid | None) -> tuple[float, float, float]:
    """The norms of what the range clips, of what arises inside the op, and of what the step rounds."""
    if grid is None:
        return 0.0, norm(actual - ideal), 0.0
    within = np.clip(ideal, grid.low - grid.step / 2, grid.high + grid.step / 2)
    clipped = norm(ideal - within)
    gaps = np.abs(np.subtract(actual, within, out=within), out=within)
    # A correct kernel may be a whole step off.
    is_inner = gaps > 1.5 * grid.step
    inner = norm(gaps[is_inner])
    gaps[is_inner] = 0
    return clipped, inner, norm(gaps)


def join_of(step: Step) -> Op | None:
    """The op that joins branches, if the step is that op, or a branch that had to take its scale."""
    if not step.is_input and step.op.name in (*JOINS, *_SUMS):
        return step.op
    tensors = [step.tensor]
    for tensor in tensors:  # which grows
        for reader in tensor.consumers:
            output = next(iter(reader.outputs), None)
            if output is None or Grid.of(output) != step.grid:
                continue
            if reader.name in JOINS:
                return reader
            if reader.name in _PASS_ON and output not in tensors:
                tensors.append(output)
    return None
