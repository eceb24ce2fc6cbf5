"""Small facts about a tensor's values: their span, their outlier channels, and a sample to plot."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.channels import FEWEST_SAMPLES
from inspector.accuracy.difference import squared_norms, sum_of_squares
from inspector.investigate.localize.ranking.layers import Distributions
from inspector.wording import some

OUTLIER_RATIO = 8
"""Over the median channel. The others then have 5 of 8 bits."""
_SHOWN_VALUES = 2**14
_LEAST_SQUARES = 1e-20
"""A smaller sum in float32 may have lost terms that underflowed."""


class Outliers(NamedTuple):
    channels: list[int]
    size: float
    median_size: float

    @property
    def text(self) -> str:
        which = f"channel {self.channels[0]} reaches"
        if len(self.channels) > 1:
            which = f"channels {some(self.channels, limit=4)} reach"
        return f"{which} {self.size:.3g}, where the median channel reaches {self.median_size:.3g}"


def flat(cases: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return np.concatenate(list(cases), axis=None)


def norm(values: NDArray[Any]) -> float:
    if values.dtype == np.float32 and _LEAST_SQUARES < (quick := sum_of_squares(values)) < math.inf:
        return math.sqrt(quick)
    return math.sqrt(squared_norms(values[None]).item())


def ends(values: NDArray[Any]) -> tuple[float, float]:
    """The lowest and the highest finite value."""
    finite = values if np.isfinite(values).all() else values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def span_text(cases: Sequence[NDArray[Any]]) -> str:
    low, high = ends(flat(cases))
    return f"{low:.3g} to {high:.3g}"


def channel_sizes(cases: Sequence[NDArray[Any]], axis: int = -1) -> NDArray[Any]:
    """The largest absolute finite value of each channel."""
    if not cases[0].ndim:
        return np.empty(0)
    alike = [case for case in cases if case.shape == cases[0].shape]
    others = tuple(each for each in range(cases[0].ndim) if each != axis % cases[0].ndim)
    sizes = (np.abs(case.astype(np.float32, copy=False)) for case in alike)
    return np.asarray(np.max([each.max(others, where=each < np.inf, initial=0) for each in sizes], axis=0))


def outliers_in(cases: Sequence[NDArray[Any]], axes: Sequence[int] = (-1, 1)) -> Outliers | None:
    """A few channels that are far larger than the rest, along the first of these axes that has such."""
    for axis in axes:
        if not -cases[0].ndim <= axis < cases[0].ndim:
            continue
        sizes = channel_sizes(cases, axis)
        active = sizes[sizes > 0]
        if len(sizes) < FEWEST_SAMPLES // 2 or len(active) < 2:
            continue
        size, median = float(sizes.max()), float(np.sort(active)[(len(active) - 1) // 2])
        large = np.flatnonzero(sizes > size / 3)
        if size >= OUTLIER_RATIO * median and len(large) <= max(1, len(sizes) // 16):
            return Outliers(sorted(large.tolist(), key=lambda channel: -sizes[channel]), size, median)
    return None


def distributions(
    reference: NDArray[Any],
    examined: NDArray[Any],
    limits: tuple[float, float] | None,
    cases: Sequence[NDArray[Any]],
    axis: int = -1,
) -> Distributions:
    """Of two flat arrays. The extremes are kept, since they set the range."""
    places = np.arange(0, reference.size, reference.size // _SHOWN_VALUES | 1)
    if len(places) < reference.size:
        places = np.append(places, [reference.argmin(), reference.argmax()])
    return Distributions(
        reference=reference[places],
        examined=examined[places],
        limits=limits,
        channel_sizes=channel_sizes(cases, axis),
    )
