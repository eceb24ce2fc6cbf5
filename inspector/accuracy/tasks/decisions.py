"""Decisions at a threshold."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.tally import Arrays, Disagreement, Tally, cannot_tell
from inspector.accuracy.tasks.task import Task
from inspector.notes import Note


def decision_scores(task: Task, values: NDArray[Any]) -> NDArray[np.float64]:
    """One for each decision. Of a pair of probabilities, the second is that of 'yes'."""
    scores = values[..., 1] if task.layout == "pair" else values
    return scores.astype(np.float64).ravel()


class DecisionTally(Tally):
    """Counts only where a side fires. Over all decisions, a detector that never fires would score well."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._decisions = self._in_reference = self._in_both = self._in_either = 0
        self._highest = -np.inf

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        want, got = decision_scores(self._task, reference[0]), decision_scores(self._task, actual[0])
        wanted, fired = self._see(want), got > self._task.cutoff
        self._in_both += int((wanted & fired).sum())
        self._in_either += int((wanted | fired).sum())
        gap = float(np.nan_to_num(np.abs(want - got)).max())
        return Disagreement(bool((wanted != fired).any()), gap / (1 + gap))

    def add_unusable(self, reference: Arrays) -> None:
        wanted = self._see(decision_scores(self._task, reference[0]))
        self._in_either += max(int(wanted.sum()), 1)

    def _see(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        fires = scores > self._task.cutoff
        self._decisions += fires.size
        self._in_reference += int(fires.sum())
        self._highest = float(np.fmax.reduce(scores, initial=self._highest))
        return fires

    def measures(self) -> dict[str, float]:
        return {"decisions": self._in_both / self._in_either} if self._in_either else {}

    def phrases(self) -> list[str]:
        if self._in_either:
            return [f"{self._in_both:,} of {self._in_either:,} firings above {self._task.cutoff:g} agree"]
        return [f"never fires above {self._task.cutoff:g}"] if self._task.kind == "decision" else []

    def blind_spot(self) -> Note | None:
        name, cutoff = self._task.name, self._task.cutoff
        if not self._in_reference:
            reason = f"the reference's highest score is {self._highest:.3g}, and the threshold is {cutoff:g}"
            return cannot_tell(f"whether {name!r} fires when it should", reason)
        if self._in_reference == self._decisions > 1:
            reason = f"the reference's score is always above {cutoff:g}"
            return cannot_tell(f"whether {name!r} stays quiet when it should", reason)
        return None
