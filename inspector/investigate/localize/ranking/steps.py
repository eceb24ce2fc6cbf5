"""The error that each op of a quantized file adds, without what its inputs had already lost."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.codes import Grid, real_floats
from inspector.accuracy.difference import relative_error, sum_of_squares, unequal
from inspector.accuracy.distance import Cases, Values
from inspector.investigate.localize.ranking.samples import norm
from inspector.investigate.op_by_op.rounded_inputs import Twins
from inspector.model.graph import Op, Tensor
from inspector.runtimes.inputs.store import Computed

_FLOAT_ROUNDING = 1e-5
_HUGE = 1e15
"""The squares of larger values overflow float32."""
_LOST_MASK = 0.05
"""Enough to be tried. Whether it matters is then measured."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Step:
    """One tensor of the examined file, as one op writes it, or a few ops of one layer."""

    op: Op
    """For an input of the model, the first op that reads it."""
    tensor: Tensor
    source: Tensor
    """The same one in the reference's file."""
    truth: Cases
    """In the reference's run."""
    ideal: Cases
    """What the reference's op makes of the rounded inputs."""
    stored: Cases
    """What the examined op makes of them, as it stores it."""
    parts: tuple["Step", ...] = ()
    """If it is of several ops, the step of each that adds an error, the largest effect first."""

    @property
    def is_input(self) -> bool:
        return self.tensor.producer is None

    @property
    def worst_part(self) -> "Step":
        return self.parts[0] if self.parts else self

    @cached_property
    def grid(self) -> Grid | None:
        return Grid.of(self.tensor)

    def actual(self, case: int) -> NDArray[Any]:
        return real_floats(self.tensor, self.grid, self.stored[case])

    @cached_property
    def errors(self) -> list[float]:
        """For each case, its error over its signal. 0 where it adds none."""
        return [self._error(ideal, self.actual(case)) for case, ideal in enumerate(self.ideal)]

    @property
    def noise(self) -> float:
        return math.hypot(*self.errors) / math.sqrt(len(self.errors))

    @cached_property
    def channel_errors(self) -> NDArray[np.float64]:
        """The root mean square of the error, for each place of the last axis."""
        gaps = (self.actual(case) - ideal for case, ideal in enumerate(self.ideal))
        rows = np.concatenate([each.reshape(-1, each.shape[-1]) for each in gaps])
        return np.asarray(np.sqrt(np.square(rows, dtype=np.float64).mean(axis=0)))

    def only_in(self, channels: NDArray[np.bool_]) -> "Step":
        """With no error in the other channels."""
        ideal = Computed(
            range(len(self.ideal)), lambda at: np.where(channels, self.ideal[at], self.actual(at))
        )
        return replace(self, ideal=ideal)

    def _error(self, ideal: NDArray[Any], actual: NDArray[Any]) -> float:
        if ideal.dtype.kind != "f":
            return float((actual != ideal).mean())
        with np.errstate(all="ignore"):
            gap = np.asarray(actual - ideal)
        ideal = ideal.astype(gap.dtype, copy=False)  # the squares of float16 soon overflow
        error, power = sum_of_squares(gap), sum_of_squares(ideal)
        if math.isfinite(error) and 0 < power < math.inf:
            is_float_rounding = self.grid is None and error <= _FLOAT_ROUNDING**2 * power
            return 0.0 if is_float_rounding else math.sqrt(error / power)
        if not unequal(ideal, actual).any():
            return 0.0
        is_real = (ideal > -_HUGE) & (ideal < _HUGE)
        gap[~is_real] = 0
        noise = relative_error(norm(gap.ravel()) ** 2, norm(np.where(is_real, ideal, 0).ravel()) ** 2)
        return max(noise, _LOST_MASK) if noise < 1 else 1.0

    def disturbed(self, case: int) -> NDArray[Any]:
        """The reference's values, with this step's error and no other."""
        truth, ideal, actual = self.truth[case], self.ideal[case], self.actual(case)
        if truth.dtype.kind != "f" or ideal is truth:
            return actual.astype(truth.dtype, copy=False)
        with np.errstate(all="ignore"):
            lost_before = truth - ideal
            if not np.isfinite(lost_before.sum()):
                # A mask that the inputs lost is put back. An infinity that they brought about is not ours.
                lost_before = np.where(truth == ideal, 0, lost_before)
                has_error = (np.isfinite(ideal) | (truth == ideal)) & (actual != ideal)
                return np.where(has_error, actual + lost_before, truth)
            values = np.asarray(actual + lost_before, truth.dtype)
        # A variance must not turn negative or zero only because two errors were told apart.
        if (least := truth.min()) > 0:
            return np.asarray(np.maximum(values, np.minimum(least, np.where(actual > 0, actual, least))))
        return values


def by_error(steps: Iterable[Step]) -> list[Step]:
    """Those that add an error, the largest first."""
    return sorted((step for step in steps if step.noise), key=lambda step: -step.noise)


def steps_of(twins: Twins, ideal: Values, stored: Values) -> list[Step]:
    """For each tensor that an op writes, and that has both values. In execution order."""
    pairs = ((own, op) for own, op in twins.written() if own in ideal and own in stored)
    return [step for own, op in pairs if (step := _step(twins, own, op, ideal[own], stored[own]))]


def input_steps(twins: Twins) -> list[Step]:
    """What the model's own inputs lose. No op does that, so it is laid on the first that reads them."""
    readers = twins.examined.readers
    inputs = (own for own in twins.examined.subgraph.input_indices if own in twins.given and own in readers)
    steps = (_step(twins, own, readers[own][0], twins.truth_of(own), twins.given[own]) for own in inputs)
    return [step for step in steps if step]


def _step(twins: Twins, own: int, op: int, ideal: Cases, stored: Cases) -> Step | None:
    truth = twins.truth_of(own)
    if not twins.has_true_shapes(own, stored) or truth[0].dtype.kind not in "biuf":
        return None
    if not all(case.size for case in truth):
        return None
    return Step(
        op=twins.examined.op(op),
        tensor=twins.examined.tensor(own),
        source=twins.staged.slicer.tensor(twins.counterparts[own]),
        truth=truth,
        ideal=ideal,
        stored=stored,
    )
