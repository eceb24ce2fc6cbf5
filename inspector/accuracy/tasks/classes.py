"""Top-1 and top-5 agreement."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.shapes import trimmed
from inspector.accuracy.tasks.tally import Arrays, Disagreement, Tally, cannot_tell
from inspector.accuracy.tasks.task import Task
from inspector.notes import Note

_TIE_STEPS = 2
"""Two scores that round to one code are under a step apart. The other step is for the rounding before."""


def score_rows(values: NDArray[Any]) -> NDArray[np.floating]:
    """One row of scores for each item of a batch, or each token. NaN is the lowest score."""
    rows = values.reshape(-1, trimmed(values.shape)[-1])
    return np.where(np.isnan(rows), -np.inf, rows)


def is_flat(rows: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray(rows.max(axis=1) == rows.min(axis=1))


def same_top(reference: NDArray[Any], actual: NDArray[Any], step: float) -> NDArray[np.bool_]:
    """For each row, whether the top class is the same, or differs only in how a tie is broken.

    A tie that only `actual` has must be nearly one in the reference too, or clipped scores would agree.
    """
    each = np.arange(len(reference))
    best = reference.max(axis=1)
    picked = reference[each, actual.argmax(axis=1)]
    is_tied = actual[each, reference.argmax(axis=1)] == actual.max(axis=1)
    is_near = picked >= best - _TIE_STEPS * np.maximum(step, _eight_bit_step(reference))
    return np.asarray(((picked == best) | (is_tied & is_near)) & ~is_flat(reference) & ~is_flat(actual))


def _eight_bit_step(rows: NDArray[Any]) -> NDArray[Any]:
    """The step that these scores would have in 8 bits. The other side may be a quantized copy."""
    finite = np.where(np.isfinite(rows), rows, 0)
    low, high = finite.min(axis=1), finite.max(axis=1)
    # A masked logit is hugely negative, and says nothing of the range of the others.
    span = np.minimum(high - low, 2 * np.maximum(np.abs(high), 16))
    return np.where((low >= 0) & (high <= 1), 1, span) / 256


def _in_top_five(reference: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
    """For each row, whether the reference's top class is among the first five. Ties are in class order."""
    is_top = reference == reference.max(axis=1, keepdims=True)
    place = np.where(is_top, actual, -np.inf).argmax(axis=1)[:, None]
    score = np.take_along_axis(actual, place, axis=1)
    is_ahead = (actual > score) | ((actual == score) & (np.arange(actual.shape[1]) < place))
    stands_out = np.take_along_axis(is_top, place, axis=1)[:, 0] & (score[:, 0] > actual.min(axis=1))
    return np.asarray((is_ahead.sum(axis=1) < 5) & stands_out & ~is_flat(reference))


class ClassTally(Tally):
    def __init__(self, task: Task, step: float) -> None:
        self._task = task
        self._step = step
        self._cases = self._rows = self._top1 = self._top5 = 0
        self._has_top5 = False
        self._top_classes: set[int] = set()
        """The reference's, until there are two."""

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        if self._task.layout == "ids":
            agrees = reference[0].ravel() == actual[0].ravel()
            self._count(np.nan_to_num(reference[0].ravel()), agrees.size)
            self._top1 += int(agrees.sum())
            return Disagreement(not agrees.all(), float(1 - agrees.mean()))
        want, got = score_rows(reference[0]), score_rows(actual[0])
        has_answer = ~is_flat(want)
        counted = int((has_answer | ~is_flat(got)).sum())
        agrees = same_top(want, got, self._step)
        self._count(want.argmax(axis=1)[has_answer], counted)
        self._has_top5 = want.shape[1] > 5
        self._top1 += int(agrees.sum())
        self._top5 += int((agrees | _in_top_five(want, got)).sum())
        wrong = counted - int(agrees.sum())
        # Among cases that all changed, the cosine then tells which is the worst.
        return Disagreement(wrong > 0, wrong / len(want))

    def add_unusable(self, reference: Arrays) -> None:
        if self._task.layout == "ids":
            self._count(np.nan_to_num(reference[0].ravel()), reference[0].size)
            return
        want = score_rows(reference[0])
        self._has_top5 = want.shape[1] > 5
        self._count(want.argmax(axis=1)[~is_flat(want)], len(want))

    def _count(self, top_classes: NDArray[Any], rows: int) -> None:
        self._cases += 1
        self._rows += rows
        if top_classes.size and len(self._top_classes) < 2:
            self._top_classes |= {int(top_classes.min()), int(top_classes.max())}

    def measures(self) -> dict[str, float]:
        if not self._rows:
            return {}
        measures = {"top1": self._top1 / self._rows}
        if self._has_top5:
            measures["top5"] = self._top5 / self._rows
        return measures

    def phrases(self) -> list[str]:
        if not self._rows:
            return []
        phrase = f"top-1 agrees in {self._top1:,} of {self._rows:,}"
        if self._has_top5 and self._top1 < self._rows:
            phrase += f", top-5 in {self._top5:,}"
        return [phrase]

    def blind_spot(self) -> Note | None:
        name = self._task.name
        if not self._top_classes:
            reason = "the reference gives every class the same score"
            return cannot_tell(f"whether {name!r} keeps its top class", reason)
        if len(self._top_classes) == 1 and self._cases > 1:
            label = self._task.label(min(self._top_classes))
            reason = f"the reference's top class is always {label!r}"
            return cannot_tell(f"whether {name!r} agrees on other classes", reason)
        return None
