"""Reading a detector's boxes, and matching them with another side's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.tally import Arrays, Disagreement, Tally, cannot_tell
from inspector.accuracy.tasks.task import Task
from inspector.notes import Note

SCORE_MARGIN = 0.1
"""A box that falls under the threshold is still the same box if its score moved by no more than this."""
_NMS_IOU = 0.5
_MAX_CANDIDATES = 3000
_MAX_BOXES = 300


@dataclass(frozen=True)
class Boxes:
    """Of one picture, best first."""

    corners: NDArray[np.float64]
    """The left, top, right and bottom of each, in the model's own unit."""
    classes: NDArray[np.int64]
    scores: NDArray[np.float64]

    def __getitem__(self, chosen: NDArray[Any]) -> "Boxes":
        return Boxes(self.corners[chosen], self.classes[chosen], self.scores[chosen])


@dataclass(frozen=True)
class Matching:
    """Places among the two sides' boxes. Those under the threshold appear only as half of a pair."""

    pairs: list[tuple[int, int]]
    lost: list[int]
    added: list[int]


def without_padding(task: Task, arrays: Arrays) -> Arrays:
    """With zeros in the slots after the count, which a kernel may leave unwritten."""
    if task.kind != "boxes" or len(arrays) != 4 or not arrays[0].size:
        return arrays
    corners, classes, scores, counts = arrays
    is_used = np.arange(corners.shape[-2]) < counts.reshape(-1, 1)
    return [
        np.where(is_used.reshape(*corners.shape[:-1], 1), corners, 0),
        np.where(is_used.reshape(classes.shape), classes, 0),
        np.where(is_used.reshape(scores.shape), scores, -np.inf),
        counts,
    ]


def read_boxes(task: Task, arrays: Arrays) -> list[Boxes]:
    """For each picture of the batch, the boxes that are above the threshold or just under it."""
    arrays = without_padding(task, arrays)
    tables = arrays[0] if arrays[0].ndim == 3 else arrays[0][None]
    if task.layout in ("yolo", "yolov5"):
        return [_suppressed(_candidates(task, *_yolo_columns(task, table))) for table in tables]
    if task.layout == "rows":
        return [_candidates(task, table[:, :4], table[:, 5], table[:, 4]) for table in tables]
    corners = tables[..., [1, 0, 3, 2]] if task.layout == "yxyx" else tables
    classes, scores = (array.reshape(tables.shape[:2]) for array in arrays[1:3])
    return [_candidates(task, *columns) for columns in zip(corners, classes, scores, strict=True)]


def _yolo_columns(task: Task, table: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each anchor has a centre, a size, in YOLOv5 an objectness, and a score for each class."""
    rows = table if table.shape[0] > table.shape[1] else table.T
    class_scores = rows[:, 5:] * rows[:, 4:5] if task.layout == "yolov5" else rows[:, 4:]
    centres, halves = rows[:, :2], rows[:, 2:4] / 2
    return np.hstack([centres - halves, centres + halves]), class_scores.argmax(1), class_scores.max(1)


def _candidates(task: Task, corners: NDArray[Any], classes: NDArray[Any], scores: NDArray[Any]) -> Boxes:
    is_sound = np.isfinite(corners).all(axis=1) & (np.abs(classes) < 2**31)
    places = np.flatnonzero(is_sound & (scores > task.cutoff - SCORE_MARGIN))
    scores = scores.astype(np.float64)
    places = places[np.argsort(-scores[places], kind="stable")][:_MAX_CANDIDATES]
    return Boxes(
        corners[places].astype(np.float64), np.rint(classes[places]).astype(np.int64), scores[places]
    )


def _suppressed(boxes: Boxes) -> Boxes:
    """Non-maximum suppression, within each class."""
    kept: list[int] = []
    left = np.arange(len(boxes.scores))
    while left.size and len(kept) < _MAX_BOXES:
        best, left = left[0], left[1:]
        kept.append(best)
        overlap = overlaps(boxes.corners[best : best + 1], boxes.corners[left])[0]
        left = left[(overlap <= _NMS_IOU) | (boxes.classes[left] != boxes.classes[best])]
    return boxes[np.array(kept, np.int64)]


def overlaps(first: NDArray[np.float64], second: NDArray[np.float64]) -> NDArray[np.float64]:
    """The intersection over union of each pair. A box with no area overlaps only its own copy."""
    rows, columns = first[:, None], second[None]
    shared = _area(np.maximum(rows[..., :2], columns[..., :2]), np.minimum(rows[..., 2:], columns[..., 2:]))
    union = _area(rows[..., :2], rows[..., 2:]) + _area(columns[..., :2], columns[..., 2:]) - shared
    return np.where((rows == columns).all(axis=2), 1.0, shared / np.where(union > 0, union, 1))


def _area(starts: NDArray[np.float64], ends: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(np.maximum(ends - starts, 0).prod(axis=-1))


def match_boxes(task: Task, reference: Boxes, actual: Boxes) -> Matching:
    """One to one: first the pairs that are both above the threshold, and among those the closest first."""
    wanted, found = reference.scores > task.cutoff, actual.scores > task.cutoff
    overlap = overlaps(reference.corners, actual.corners)
    are_both_above = wanted[:, None] & found
    moved_little = np.abs(reference.scores[:, None] - actual.scores) <= SCORE_MARGIN
    scores_fit = are_both_above | ((wanted[:, None] | found) & moved_little)
    rows, columns = np.nonzero(
        scores_fit & (overlap >= task.iou) & (reference.classes[:, None] == actual.classes)
    )
    order = np.lexsort((-overlap[rows, columns], ~are_both_above[rows, columns]))
    partners: dict[int, int] = {}
    taken: set[int] = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in partners and column not in taken:
            partners[row] = column
            taken.add(column)
    lost = [row for row in np.flatnonzero(wanted).tolist() if row not in partners]
    added = [column for column in np.flatnonzero(found).tolist() if column not in taken]
    return Matching(list(partners.items()), lost, added)


class BoxTally(Tally):
    def __init__(self, task: Task) -> None:
        self._task = task
        self._in_reference = self._matched = self._lost = self._added = 0

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        pictures = zip(read_boxes(self._task, reference), read_boxes(self._task, actual), strict=True)
        return max((self._add_picture(*pair) for pair in pictures), default=Disagreement())

    def _add_picture(self, want: Boxes, got: Boxes) -> Disagreement:
        matching = match_boxes(self._task, want, got)
        self._in_reference += int((want.scores > self._task.cutoff).sum())
        self._matched += len(matching.pairs)
        self._lost += len(matching.lost)
        self._added += len(matching.added)
        if unmatched := len(matching.lost) + len(matching.added):
            return Disagreement(True, unmatched / (unmatched + len(matching.pairs)))
        if not matching.pairs:
            return Disagreement()
        rows, columns = np.array(matching.pairs).T
        shifts = 1 - overlaps(want.corners[rows], got.corners[columns]).diagonal()
        score_gaps = np.nan_to_num(np.abs(want.scores[rows] - got.scores[columns]))
        return Disagreement(False, float(max(shifts.max(), score_gaps.max())))

    def add_unusable(self, reference: Arrays) -> None:
        pictures = read_boxes(self._task, reference)
        wanted = sum(int((boxes.scores > self._task.cutoff).sum()) for boxes in pictures)
        self._in_reference += wanted
        self._lost += max(wanted, 1)

    @property
    def _total(self) -> int:
        return self._matched + self._lost + self._added

    def measures(self) -> dict[str, float]:
        return {"boxes": self._matched / self._total} if self._total else {}

    def phrases(self) -> list[str]:
        cutoff = self._task.cutoff
        if not self._total:
            return [f"no box above {cutoff:g}"]
        return [f"{self._matched:,} of {self._total:,} boxes above {cutoff:g} match"]

    def blind_spot(self) -> Note | None:
        if self._in_reference:
            return None
        reason = f"the reference finds no box with a score above {self._task.cutoff:g}"
        return cannot_tell("whether the same objects are found", reason)
