"""Finding the release at which a model's loading, running or result changes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, InspectorError, UnavailableError
from inspector.investigate.bisect.release_search import ReleaseSearch
from inspector.investigate.bisect.result import (
    Bisection,
    ChangeKind,
    ReleaseChange,
    TriedRelease,
    main_change,
)
from inspector.investigate.compare.causes import with_causes
from inspector.investigate.compare.compare import Expected, compare_outputs
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.op_by_op.examine import Progress
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.notes import Note
from inspector.results import Call
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.release.check import check_release
from inspector.versioning import support
from inspector.versioning.runtime_names import parse_runtime_name


def bisect(
    model: ModelLike,
    between: Sequence[str] | None = None,
    inputs: Any = None,
    *,
    releases: Sequence[str] | None = None,
    kernels: str | None = None,
    every: bool = False,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    expected: Expected | None = None,
    tolerance: Tolerance | None = None,
    task: TaskChoice = None,
    bar: str | Sequence[str] | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Bisection:
    """Search back from the newest release for the neighbours between which the model's behaviour changes.

    `between` is the oldest and newest release to consider, and `releases` a list of your own, oldest first.
    `every` goes on to earlier changes. Outputs that differ only by rounding that adds up count as unchanged,
    unless `tolerance`, `bar` or `expected` is given. A release is installed only when the search reaches it.
    `progress(tried, releases, name)` is called before each.
    """
    model, names = load(model), _candidates(between, releases)
    labels = [parse_runtime_name(name).with_kernels(kernels) if kernels else name for name in names]
    runners = list(map(runner_for, labels))
    criteria = Criteria.from_arguments(tolerance, task, bar)
    compare_on = partial(
        compare_outputs,
        model,
        inputs=Inputs.from_arguments(inputs, cases, seed, shapes, preprocess),
        criteria=criteria,
        expected=expected,
        signature=signature,
        timeout=timeout,
    )
    is_strict = expected is not None or tolerance is not None or bool(criteria.bars)
    trials = _ReleaseTrials(compare_on, labels, is_strict, progress)
    newest = next((place for place in reversed(range(len(labels))) if trials.can_run(place)), None)
    at_hand = [place for place, runner in enumerate(runners) if runner.is_installed]
    search = ReleaseSearch(trials.is_alike, at_hand, _predicted_changes(model, names))
    changes: list[ReleaseChange] = []
    while newest is not None and (pair := search.last_change(newest)):
        changes.append(trials.change(*pair))
        newest = pair[0] if every or changes[-1].is_slight else None
    probes = tuple(trials.probes[place] for place in sorted(trials.probes))
    tried = [probe for probe in probes if probe.status != "unavailable"]
    if len(tried) < 2:
        reasons = dict.fromkeys(probe.message for probe in probes if probe.status == "unavailable")
        raise UnavailableError(
            f"Fewer than two of the releases could run the model. {' '.join(list(reasons)[:2])}"
        )
    main = main_change(changes)
    return Bisection(
        call=trials.call(changes, tried),
        model=model,
        before=main.before if main else None,
        after=main.after if main else None,
        kind=main.kind if main else None,
        changes=tuple(changes),
        probes=probes,
        not_run=tuple(label for place, label in enumerate(labels) if place not in trials.probes),
        cases=tried[-1].run.cases,
        tolerance=tolerance or Tolerance(),
        notes=tuple(trials.notes),
    )


def _candidates(between: Sequence[str] | None, releases: Sequence[str] | None) -> list[str]:
    if isinstance(between, str) or isinstance(releases, str) or (between is not None and len(between) != 2):
        raise InputError("`between` is two releases, such as ('tf-2.5', 'litert'), and `releases` is a list.")
    if releases is None:
        own_line = runner_for(between[0]).releases() if between else []
        releases = own_line or support.releases()
    names = list(releases)
    known = [runner_for(name).name.runtime for name in names]
    if between is not None:
        ends = [runner_for(end).name for end in between]
        if any(end.suffix is not None for end in ends):
            raise InputError("Name the releases without a suffix, and choose their kernels with `kernels`.")
        if strays := [end.text for end in ends if end.runtime not in known]:
            raise InputError(f"{strays[0]} is not one of the releases: {', '.join(names)}.")
        first, last = sorted(known.index(end.runtime) for end in ends)
        names = names[first : last + 1]
    if len(set(names)) < max(len(names), 2):
        raise InputError("A bisection needs at least two releases, each named once.")
    return names


def _predicted_changes(model: Model, names: Sequence[str]) -> list[int]:
    """Where the static check changes its answer. That decides only what is run first."""

    def outlook(name: str) -> str | None:
        try:
            check = check_release(model, name)
        except InspectorError:
            return None
        if any(f.severity == "blocker" for f in check.findings):
            return "refuses"
        return "is misled" if any(f.severity == "unsafe" for f in check.findings) else "takes it"

    answers = pairwise(map(outlook, names))
    return [place for place, pair in enumerate(answers) if None not in pair and pair[0] != pair[1]]


class _ReleaseTrials:
    """Runs releases, and remembers what each did."""

    def __init__(
        self,
        compare_on: Callable[[list[str]], Comparison],
        labels: list[str],
        is_strict: bool,
        progress: Progress | None,
    ) -> None:
        """With `is_strict`, the user's own rule decides, and no change is slight."""
        self._compare_on, self._labels, self._progress = compare_on, labels, progress
        self._is_strict = is_strict
        self._pairs: dict[tuple[int, int], Comparison] = {}
        self._last_call: Call | None = None
        self.probes: dict[int, TriedRelease] = {}
        self.notes: dict[Note, None] = {}

    def call(self, changes: Sequence[ReleaseChange], tried: Sequence[TriedRelease]) -> Call | None:
        """It runs only the releases that bound a change, since each is a large download."""
        main = main_change(changes)
        compared = main.comparison.call if main else self._last_call
        if compared is None:
            return None
        bounds = {name for change in changes for name in (change.before, change.after)}
        arguments = {name: value for name, value in compared.arguments.items() if name != "on"}
        arguments |= {
            "releases": [probe.release for probe in tried if probe.release in bounds or not changes],
            "every": True,
        }
        return replace(compared, function="bisect", arguments=arguments)

    def can_run(self, place: int) -> bool:
        comparison = self._compare(place)
        self._last_call = comparison.call
        self.notes |= dict.fromkeys(comparison.notes_for_a_search)
        self._record(place, comparison)
        return self.probes[place].status != "unavailable"

    def is_alike(self, older: int, newer: int) -> bool | None:
        known, anchor = self.probes.get(older), self.probes[newer]
        if known is not None and not (known.run.ok and anchor.run.ok):
            return None if known.status == "unavailable" else known.run.status == anchor.run.status
        if not anchor.run.ok:
            # Running it again would say nothing new, and a hang would cost the timeout each time.
            return self.is_alike(older, newer) if self.can_run(older) else None
        comparison = self._pair(older, newer)
        new, old = comparison.rows
        self._record(older, comparison)
        if not old.run.ok:
            return self.is_alike(older, newer)
        return old.ok == new.ok

    def change(self, before: int, after: int) -> ReleaseChange:
        comparison = self._pair(before, after)
        statuses = {row.run.status for row in comparison.rows}
        examination = comparison.rows[1].examination
        faults = [error for error in examination.ops if error.is_at_fault] if examination else []
        worst = min(faults, key=lambda error: error.is_slight, default=None)
        kind: ChangeKind = "result" if statuses == {"ok"} else "running"
        if "rejected" in statuses:
            kind = "loading"
        return ReleaseChange(
            before=self._labels[before],
            after=self._labels[after],
            kind=kind,
            op=worst.op if worst else None,
            # Neighbours can agree with each other, while only one of them is within the tolerance of a third.
            is_slight=not self._is_strict and (worst.is_slight if worst else comparison.ok),
            skipped=tuple(self._labels[before + 1 : after]),
            comparison=comparison,
        )

    def _pair(self, older: int, newer: int) -> Comparison:
        if (older, newer) not in self._pairs:
            self._pairs[older, newer] = with_causes(self._compare(newer, older))
        return self._pairs[older, newer]

    def _compare(self, *places: int) -> Comparison:
        labels = [self._labels[place] for place in places]
        if self._progress and places[-1] not in self.probes:
            self._progress(len(self.probes), len(self._labels), labels[-1])
        return self._compare_on(labels)

    def _record(self, place: int, comparison: Comparison) -> None:
        row: Row = comparison.rows[-1]
        against = comparison.reference if row.run.ok and not row.is_reference else None
        message = "" if row.ok else row.message
        facts = {"release": row.runtime, "version": row.version, "message": message}
        self.probes.setdefault(
            place,
            TriedRelease(status=row.status, against=against, max_error=row.max_error, run=row.run, **facts),
        )
