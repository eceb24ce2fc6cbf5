"""Finding the release at which a model's loading, running or result changes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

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
from inspector.investigate.compare.compare import compare
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.localize.localize import Progress, localize_comparison
from inspector.investigate.localize.result import Localization
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.notes import Note
from inspector.results import Call
from inspector.runtimes.inputs.choice import Inputs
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
    cases: Iterable[Any] | int | None = None,
    expected: Callable[..., Any] | None = None,
    tolerance: Tolerance | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Bisection:
    """Search back from the newest release for the neighbours between which the model's behaviour changes.

    `between` is the oldest and newest release to consider, and `releases` a list of your own, oldest first.
    `every` goes on to earlier changes. Outputs that differ only by rounding that adds up count as unchanged,
    unless `tolerance` or `expected` is given. A release is installed only when the search reaches it.
    `progress(tried, releases, name)` is called before each.
    """
    model, names = load(model), _candidates(between, releases)
    labels = [parse_runtime_name(name).with_kernels(kernels) if kernels else name for name in names]
    runners = list(map(runner_for, labels))
    options = Inputs.from_arguments(inputs, cases, seed, shapes).as_arguments()
    options |= {"expected": expected, "tolerance": tolerance, "signature": signature, "timeout": timeout}
    trials = _ReleaseTrials(model, labels, options, progress)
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
    names = list(support.releases() if releases is None else releases)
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

    def __init__(self, model: Model, labels: list[str], options: dict[str, Any], progress: Progress | None):
        self._model, self._labels, self._options, self._progress = model, labels, options, progress
        self._pairs: dict[tuple[int, int], tuple[Comparison, Localization | None]] = {}
        self._is_strict = options["expected"] is not None or options["tolerance"] is not None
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
            "tolerance": self._options["tolerance"],
            "every": True,
        }
        return replace(compared, function="bisect", arguments=arguments)

    def can_run(self, place: int) -> bool:
        comparison = self._compare(place)
        self._last_call = comparison.call
        self.notes |= dict.fromkeys(comparison.notes_for_a_search)
        self._record(place, comparison, comparison.rows[0].status)
        return self.probes[place].status != "unavailable"

    def is_alike(self, older: int, newer: int) -> bool | None:
        known, anchor = self.probes.get(older), self.probes[newer]
        if known is not None and not (known.run.ok and anchor.run.ok):
            return None if known.status == "unavailable" else known.run.status == anchor.run.status
        if not anchor.run.ok:
            # Running it again would say nothing new, and a hang would cost the timeout each time.
            return self.is_alike(older, newer) if self.can_run(older) else None
        comparison, found = self._pair(older, newer)
        new, old = comparison.rows
        only_rounds = found is not None and found.outcome == "accumulated"
        self._record(older, comparison, "rounding" if only_rounds else old.status)
        if not old.run.ok:
            return self.is_alike(older, newer)
        return only_rounds or old.ok == new.ok

    def change(self, before: int, after: int) -> ReleaseChange:
        comparison, found = self._pair(before, after)
        statuses = {row.run.status for row in comparison.rows}
        faults = found.faults if found is not None else ()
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
            is_slight=not self._is_strict and (worst.is_slight if worst else _agree(comparison, found)),
            skipped=tuple(self._labels[before + 1 : after]),
            comparison=comparison,
        )

    def _pair(self, older: int, newer: int) -> tuple[Comparison, Localization | None]:
        if (older, newer) not in self._pairs:
            comparison, found = self._compare(newer, older), None
            if not self._is_strict and comparison.rows[1].status == "differs":
                found = localize_comparison(comparison, timeout=self._options["timeout"])
            self._pairs[older, newer] = comparison, found
        return self._pairs[older, newer]

    def _compare(self, *places: int) -> Comparison:
        labels = [self._labels[place] for place in places]
        if self._progress and places[-1] not in self.probes:
            self._progress(len(self.probes), len(self._labels), labels[-1])
        return compare(self._model, labels, **self._options)

    def _record(self, place: int, comparison: Comparison, status: str) -> None:
        row: Row = comparison.rows[-1]
        against = comparison.reference if row.run.ok and not row.is_reference else None
        message = "" if status == "rounding" else row.message
        facts = {"release": row.runtime, "version": row.version, "message": message}
        self.probes.setdefault(
            place, TriedRelease(status=status, against=against, max_error=row.max_error, run=row.run, **facts)
        )


def _agree(comparison: Comparison, found: Localization | None) -> bool:
    return comparison.ok or (found is not None and found.outcome == "accumulated")
