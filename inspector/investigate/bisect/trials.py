"""Running releases for a bisection."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from inspector.investigate.bisect.result import (
    ChangeKind,
    ReleaseChange,
    TriedRelease,
    main_change,
)
from inspector.investigate.compare.causes import with_causes
from inspector.investigate.compare.result import Comparison, Row
from inspector.notes import Note
from inspector.progress import Progress
from inspector.results import Call


class ReleaseTrials:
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
        if "unavailable" in (old.status, new.status):
            return None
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

    def judge_those_that_only_ran(self) -> None:
        """Beside a neighbour that refuses the model, a wrong result would look like a success."""
        ran = sorted(place for place, probe in self.probes.items() if probe.run.ok)
        for place in ran[:-1]:
            if self.probes[place].against is None:
                comparison = self._pair(place, ran[-1])
                del self.probes[place]
                self._record(place, comparison)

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
