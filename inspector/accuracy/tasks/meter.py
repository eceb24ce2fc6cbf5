"""Measuring a runtime's agreement with the reference in the tasks' terms, one case at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inspector.accuracy.tasks.boxes import BoxTally
from inspector.accuracy.tasks.classes import ClassTally
from inspector.accuracy.tasks.cosine import CosineTally
from inspector.accuracy.tasks.decisions import DecisionTally
from inspector.accuracy.tasks.keypoints import KeypointTally
from inspector.accuracy.tasks.masks import MaskTally
from inspector.accuracy.tasks.measures import MEASURES, measures_of, qualified
from inspector.accuracy.tasks.reading import Outputs, problem_with, task_arrays
from inspector.accuracy.tasks.shapes import picture_size
from inspector.accuracy.tasks.tally import UNUSABLE, Disagreement, Tally, cannot_tell
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import step_of
from inspector.model.signatures import Signature
from inspector.notes import Note
from inspector.wording import plural


@dataclass(frozen=True)
class TaskAgreement:
    measures: dict[str, float] = field(default_factory=dict)
    """By name. One that nothing exercised is absent. docs/wrong/tasks.md defines each."""
    phrases: tuple[str, ...] = ()
    """Short texts for a table cell. Of several tasks of one kind, they tell of the worst."""
    worst_cases: tuple[int, ...] = ()
    """Those with any disagreement, worst first."""
    changed_cases: tuple[int, ...] = ()
    """Those in which the answer itself is another, in order."""
    notes: tuple[Note, ...] = ()
    unexercised: tuple[str, ...] = ()
    """The outputs that the notes are about."""


class AgreementMeter:
    """Takes the tasks that `tasks_for` gives. It keeps two numbers for each case, and no arrays."""

    def __init__(self, tasks: Sequence[Task], signature: Signature) -> None:
        self._meters = [_TaskMeter(task, signature) for task in tasks]
        self._cases: list[Disagreement] = []

    def add(self, reference: Outputs, actual: Outputs) -> None:
        """One case's real values. What the reference lacks is not compared."""
        with np.errstate(all="ignore"):
            found = [meter.add(reference, actual) for meter in self._meters]
        self._cases.append(max(found, default=Disagreement()))

    def result(self) -> TaskAgreement:
        cases = self._cases
        disagreeing = [case for case, found in enumerate(cases) if found > Disagreement()]
        blind_spots = [(meter.task, note) for meter in self._meters if (note := meter.blind_spot())]
        return TaskAgreement(
            measures=self.measures(),
            phrases=self._phrases(),
            worst_cases=tuple(sorted(disagreeing, key=cases.__getitem__, reverse=True)),
            changed_cases=tuple(case for case in disagreeing if cases[case].changed),
            notes=tuple(note for _, note in blind_spots),
            unexercised=tuple(name for task, _ in blind_spots for name in task.outputs),
        )

    def measures(self) -> dict[str, float]:
        by_task = [(meter.task, meter.measures()) for meter in self._meters]
        measures: dict[str, float] = {}
        for name, measure in MEASURES.items():
            values = {qualified(name, task.name): found[name] for task, found in by_task if name in found}
            if not values:
                continue
            measures[name] = measure.worst_of(values.values())
            if sum(name in measures_of(task) for task, _ in by_task) > 1:
                measures |= values
        return measures

    def _phrases(self) -> tuple[str, ...]:
        by_kind: dict[str, list[_TaskMeter]] = {}
        for meter in self._meters:
            by_kind.setdefault(meter.task.kind, []).append(meter)
        phrases = []
        for meters in by_kind.values():
            worst = max(meters, key=_TaskMeter.shortfall)
            # Beside another task's phrase, a bare cosine would seem to be of the same output.
            is_one_of_many = len(meters) > 1 or (len(by_kind) > 1 and worst.task.kind == "values")
            prefix = f"{worst.task.name}: " if is_one_of_many else ""
            phrases += [prefix + phrase for phrase in worst.phrases()]
        return tuple(phrases)


class _TaskMeter:
    def __init__(self, task: Task, signature: Signature) -> None:
        self.task = task
        self._tallies = _tallies(task, signature)
        """The first is the task's own, and any others add measures to it."""
        self._cases = 0
        self._problems = Counter[str]()
        self._unreadable_shape: tuple[int, ...] | None = None

    def add(self, reference: Outputs, actual: Outputs) -> Disagreement:
        want = task_arrays(self.task, reference)
        if want is None:
            if self.task.name in reference:
                self._unreadable_shape = np.shape(reference[self.task.name])
            return Disagreement()
        self._cases += 1
        problem = problem_with(self.task, want, actual)
        got = None if problem else task_arrays(self.task, actual)
        if got is None:
            self._problems[problem] += 1
            for tally in self._tallies:
                tally.add_unusable(want)
            return UNUSABLE
        found = [tally.add(want, got) for tally in self._tallies]
        return Disagreement(any(each.changed for each in found), sum(each.amount for each in found))

    def measures(self) -> dict[str, float]:
        return {name: value for tally in self._tallies for name, value in tally.measures().items()}

    def shortfall(self) -> float:
        """How far the task's first measure is from its best. Negative if it is absent."""
        name = measures_of(self.task)[0]
        value = self.measures().get(name)
        return -1.0 if value is None else abs(value - MEASURES[name].best)

    def phrases(self) -> list[str]:
        if not self._cases:
            return []
        problems = [f"the output {text} in {plural(count, 'case')}" for text, count in self._problems.items()]
        return [phrase for tally in self._tallies for phrase in tally.phrases()] + problems

    def blind_spot(self) -> Note | None:
        if self._cases:
            return self._tallies[0].blind_spot()
        if self._unreadable_shape is None or self.task.kind == "values":
            return None
        reason = f"the reference's output, of shape {list(self._unreadable_shape)}, cannot be read as that"
        return cannot_tell(f"whether {self.task.name!r} agrees as {self.task.kind}", reason)


def _tallies(task: Task, signature: Signature) -> list[Tally]:
    match task.kind:
        case "boxes":
            return [BoxTally(task)]
        case "mask":
            return [MaskTally(task, step_of(signature.outputs[task.name]))]
        case "keypoints":
            return [KeypointTally(task, picture_size(signature))]
        case "decision":
            return [DecisionTally(task)]
        case "embedding" | "values":
            return [CosineTally(task)]
    tallies: list[Tally] = [ClassTally(task, step_of(signature.outputs[task.name]))]
    if "decisions" in measures_of(task):
        tallies.append(DecisionTally(task))
    if "cosine" in measures_of(task):
        tallies.append(CosineTally(task))
    return tallies
