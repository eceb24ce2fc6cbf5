"""Reading keypoints, and measuring how far they move."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.masks import channels_last
from inspector.accuracy.tasks.tally import Arrays, Disagreement, Tally, cannot_tell
from inspector.accuracy.tasks.task import Task
from inspector.notes import Note

MOVED = 0.1
"""A point that moves by more than this share of the picture is somewhere else."""
_SCORE_JUMP = 0.3
"""If the mean score changes by more, only one side has the pose. One point's score proves nothing: in a
quantized MoveNet, rounding alone changes it by 0.4."""
_LARGEST_SHARE = 2.0
"""Coordinates are shares of the picture, and a little more for what is outside it, or else pixels."""


@dataclass(frozen=True)
class Keypoints:
    places: NDArray[np.float64]
    """The x and y of each, in the model's own unit."""
    scores: NDArray[np.float64] | None

    def shown(self, task: Task) -> NDArray[np.bool_]:
        """Those that an application would use."""
        is_finite = np.isfinite(self.places).all(axis=1)
        return np.asarray(is_finite if self.scores is None else is_finite & (self.scores > task.cutoff))


def read_keypoints(task: Task, values: NDArray[Any]) -> Keypoints:
    if task.layout in ("nhwc", "nchw"):
        return _peaks(channels_last(task, values))
    layout = task.layout
    table = values.astype(np.float64).reshape(-1, len(layout))
    places = table[:, [layout.index("x"), layout.index("y")]]
    if "v" in layout:
        return Keypoints(places, _sigmoid(table[:, layout.index("v")]))
    return Keypoints(places, table[:, layout.index("s")] if "s" in layout else None)


def _peaks(heatmaps: NDArray[Any]) -> Keypoints:
    _, height, width, _ = heatmaps.shape
    maps = np.moveaxis(heatmaps, -1, 1).reshape(-1, height * width)
    rows, columns = np.divmod(maps.argmax(axis=1), width)
    scores = maps.max(axis=1).astype(np.float64)
    # A heatmap is near zero away from its peak, unless it holds logits.
    are_logits = np.median(maps) < -0.5
    places = np.stack([(columns + 0.5) / width, (rows + 0.5) / height], axis=1)
    return Keypoints(places, _sigmoid(scores) if are_logits else scores)


def _sigmoid(logits: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def extent(coordinates: NDArray[np.float64], picture: tuple[int, int] | None) -> NDArray[np.float64]:
    """The width and height of the picture, in the unit that these coordinates seem to have."""
    sizes = np.abs(coordinates[np.isfinite(coordinates) & (coordinates != 0)])
    if not sizes.size or np.median(sizes) <= _LARGEST_SHARE:
        return np.ones(2)
    height, width = picture or (sizes.max(), sizes.max())
    return np.array([width, height], np.float64)


def distances(
    task: Task, reference: Keypoints, actual: Keypoints, picture: tuple[int, int] | None
) -> NDArray[np.float64]:
    """Of each point, as a share of the picture: 1 in a pose that one side lacks, NaN if not counted."""
    wanted = reference.shown(task)
    shifts = (reference.places - actual.places) / extent(reference.places, picture)
    found = np.where(wanted, np.hypot(shifts[:, 0], shifts[:, 1]), np.nan)
    shown = actual.shown(task)
    if reference.scores is not None and actual.scores is not None and (wanted != shown).any():
        change = (reference.scores - actual.scores)[wanted | shown].mean()
        if abs(change) > _SCORE_JUMP:
            found[wanted != shown] = 1.0
    return found


class KeypointTally(Tally):
    def __init__(self, task: Task, picture: tuple[int, int] | None) -> None:
        self._task = task
        self._picture = picture
        self._in_reference = self._points = 0
        self._total = self._largest = 0.0

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        want, got = read_keypoints(self._task, reference[0]), read_keypoints(self._task, actual[0])
        self._in_reference += int(want.shown(self._task).sum())
        found = distances(self._task, want, got, self._picture)
        found = found[~np.isnan(found)]
        if not found.size:
            return Disagreement()
        self._points += found.size
        self._total += float(found.sum())
        self._largest = max(self._largest, float(found.max()))
        return Disagreement(bool(found.max() > MOVED), float(found.mean()))

    def add_unusable(self, reference: Arrays) -> None:
        self._in_reference += int(read_keypoints(self._task, reference[0]).shown(self._task).sum())
        self._points += 1
        self._total = self._largest = math.inf

    def measures(self) -> dict[str, float]:
        if not self._points:
            return {}
        return {"keypoints": self._total / self._points, "keypoints_max": self._largest}

    def phrases(self) -> list[str]:
        if not self._points:
            return [f"no keypoint above {self._task.cutoff:g}"]
        if not self._largest:
            return ["no keypoint moves"]
        if math.isinf(self._largest):
            return ["some keypoints have no finite place"]
        mean, largest = (f"{100 * share:.3g}%" for share in (self._total / self._points, self._largest))
        return [f"keypoints move by {mean} of the picture, {largest} at worst"]

    def blind_spot(self) -> Note | None:
        if self._in_reference:
            return None
        reason = f"the reference finds no keypoint with a score above {self._task.cutoff:g}"
        return cannot_tell(f"whether the keypoints of {self._task.name!r} stay in place", reason)
