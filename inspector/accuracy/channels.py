"""An output's channels or columns, each with a range of its own. Small scores then count beside boxes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.rounding import FIXED_RANGE
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import forms_of, holds_ids, writer_of
from inspector.model.graph import Tensor

FEWEST_SAMPLES = 8
"""With fewer values, a channel may be small by chance."""
MAX_CHANNEL_ERROR = 0.25
"""Of a channel's range. A channel that is off by more has fewer than three levels left."""
_SAMPLED_CASES = 64
_JOINED_VALUES = 2**16
_FEATURES = 16
"""A map with so many channels holds features. A trained network leaves some of those unused."""
_DEAD = 1e-7
"""Of the widest channel. A narrower one holds only the rounding of floats."""
_ONE_SCALE = ("classes", "mask", "embedding", "decision")
"""In these, the channels are read against each other, so a small one matters little."""


@dataclass(frozen=True, eq=False)
class Channels:
    """The reference's values along one axis of an output, in groups that are judged together."""

    axis: int
    groups: NDArray[np.intp]
    """For each channel, its group."""
    ranges: NDArray[np.float64]
    """For each group, from its lowest value to its highest, zero included. 0 for one that is not judged."""
    powers: NDArray[np.float64]
    """For each group, the mean square of its values."""

    def fits(self, values: NDArray[Any]) -> bool:
        return values.ndim >= -self.axis and values.shape[self.axis] == len(self.groups) and values.size > 0

    def allowances(self) -> NDArray[np.float64]:
        """What each channel may be off by, in a shape that broadcasts against the output."""
        by_group = np.where(self.ranges > 0, MAX_CHANNEL_ERROR * self.ranges, np.inf)
        return by_group[self.groups].reshape(-1, *[1] * (-self.axis - 1))

    def noise(self, gaps: NDArray[Any]) -> float:
        """The error over the signal, where every channel counts alike, and none as more than wholly wrong."""
        squares = np.square(by_channel(gaps, self.axis), dtype=np.float64).mean(axis=0)
        shares = squares / np.where(self.ranges > 0, self.powers, np.inf)[self.groups]
        sizes = np.bincount(self.groups)
        capped = np.minimum(np.bincount(self.groups, shares), sizes)
        return float(np.sqrt(capped.sum() / sizes.sum()))


def by_channel(values: NDArray[Any], axis: int) -> NDArray[Any]:
    """A matrix with a column for each channel."""
    moved = values if axis == -1 else np.moveaxis(values, axis, -1)
    return moved.reshape(-1, values.shape[axis])


def _joined(cases: Iterable[NDArray[Any]], axis: int) -> Iterator[NDArray[Any]]:
    """By channel. Small cases are taken together, since a pass over one costs more than its values."""
    matrices, size = [], 0
    for case in cases:
        matrices.append(by_channel(case, axis))
        size += case.size
        if size > _JOINED_VALUES:
            yield np.concatenate(matrices)
            matrices, size = [], 0
    if matrices:
        yield np.concatenate(matrices)


def channels_of(tensor: Tensor, cases: Sequence[NDArray[Any]], tasks: Iterable[Task]) -> Channels | None:
    """Of the reference's output `tensor`. None if it must be judged as a whole."""
    first = cases[0] if cases else np.empty(0)
    axis = _channel_axis(first.shape)
    if axis is None or first.dtype.kind != "f" or holds_ids(tensor) or has_fixed_range(tensor):
        return None
    kinds, count, writer = {task.kind for task in tasks}, first.shape[axis], writer_of(tensor)
    is_joined = writer is not None and writer.name == "CONCATENATION"
    is_feature_map = first.ndim > 3 and count >= _FEATURES and not is_joined and kinds <= {"values"}
    if is_feature_map or not kinds.isdisjoint(_ONE_SCALE):
        return None
    lowest, highest = np.full(count, np.inf), np.full(count, -np.inf)
    squares, nonzero, samples = np.zeros(count), np.zeros(count), 0
    if any(case.ndim != first.ndim or case.shape[axis] != count for case in islice(cases, _SAMPLED_CASES)):
        return None
    for joined in _joined(islice(cases, _SAMPLED_CASES), axis):
        columns = np.where(np.isfinite(joined), joined, 0)
        lowest = np.minimum(lowest, columns.min(axis=0, initial=np.inf))
        highest = np.maximum(highest, columns.max(axis=0, initial=-np.inf))
        squares += np.square(columns, dtype=np.float64).sum(axis=0)
        nonzero += np.count_nonzero(columns, axis=0)
        samples += len(columns)

    groups = _groups(tensor, count)
    group_samples = np.bincount(groups) * samples
    ranges = np.zeros(len(group_samples))
    widths = np.where(highest > lowest, np.maximum(highest, 0) - np.minimum(lowest, 0), 0)
    np.maximum.at(ranges, groups, np.where(widths > _DEAD * widths.max(), widths, 0))
    # A feature that a ReLU seldom lets through has not shown its range.
    is_shown = np.bincount(groups, nonzero) >= np.maximum(FEWEST_SAMPLES, group_samples / 2)
    powers = np.bincount(groups, squares) / np.maximum(group_samples, 1)
    return Channels(axis, groups, np.where(is_shown & (powers > 0), ranges, 0), powers)


def _channel_axis(shape: tuple[int, ...]) -> int | None:
    """The last, or the one after the batch if that is shorter, as in NCHW and YOLO. Counted from the end."""
    axes = [-1, 1 - len(shape)] if len(shape) > 2 else [-1]
    usable = [axis for axis in axes if shape and shape[axis] > 1]
    return min(usable, key=shape.__getitem__, default=None)


def has_fixed_range(tensor: Tensor | None) -> bool:
    writer = writer_of(tensor)
    return writer is not None and writer.name in FIXED_RANGE


def _groups(tensor: Tensor, count: int) -> NDArray[np.intp]:
    """A branch of probabilities is one group, since a class that is absent has no range to speak of."""
    starts_group = np.ones(count, bool)
    joined = forms_of(tensor)[-1]
    writer = joined.producer
    if writer is not None and writer.name == "CONCATENATION" and joined.shape:
        along = writer.options.get("axis", 0)
        branches = [branch for branch in writer.inputs if branch and len(branch.shape) == len(joined.shape)]
        sizes = [branch.shape[along] for branch in branches]
        if sum(sizes) == count:
            for branch, end, size in zip(branches, np.cumsum(sizes), sizes, strict=True):
                starts_group[end - size + 1 : end] = not has_fixed_range(branch)
        elif all(map(has_fixed_range, branches)):
            starts_group[1:] = False
    return np.asarray(np.cumsum(starts_group) - 1, np.intp)
