"""What a bisection gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from inspector.accuracy.statuses import PASSING
from inspector.accuracy.tolerance import Tolerance
from inspector.investigate.compare.result import Comparison
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.notes import Note
from inspector.results import Basis, Judged, KeyFacts, Result
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.result import Run

ChangeKind = Literal["loading", "running", "result"]


@dataclass(frozen=True, kw_only=True)
class TriedRelease(Judged):
    """One release that was tried."""

    release: str
    version: str
    status: str
    """As in `compare`."""
    against: str | None
    """The release, or "expected", that the status is relative to."""
    max_error: float | None
    message: str
    run: Run = field(repr=False, metadata={"json": False})

    @property
    def ok(self) -> bool:
        return self.status in PASSING

    @property
    def basis(self) -> Basis:
        return self.run.basis


@dataclass(frozen=True, kw_only=True)
class ReleaseChange:
    """Both releases were run, and every one between them, if any, was unavailable."""

    before: str
    after: str
    kind: ChangeKind
    op: Op | None
    """For a change of result, the first op at fault, if one is."""
    is_slight: bool
    """Whether the results differ by more than the tolerance, but little beside their size."""
    skipped: tuple[str, ...]
    comparison: Comparison
    """Of these two releases: `after`, then `before`."""


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Bisection(Result):
    """The releases between which a model's behaviour changes."""

    view = "bisection"

    model: Model
    before: str | None
    after: str | None
    kind: ChangeKind | None
    """These three are those of `change`."""
    changes: tuple[ReleaseChange, ...]
    """Newest first."""
    probes: tuple[TriedRelease, ...]
    """Oldest first."""
    not_run: tuple[str, ...]
    line: tuple[str, ...] = field(default=(), metadata={"json": False})
    """All releases of their kind, oldest first."""
    cases: Sequence[Arrays] = field(metadata={"json": False})
    tolerance: Tolerance
    notes: tuple[Note, ...]

    @property
    def change(self) -> ReleaseChange | None:
        """The newest change that is not slight, or else the newest."""
        return main_change(self.changes)

    @property
    def comparison(self) -> Comparison | None:
        return self.change.comparison if self.change else None

    @property
    def ok(self) -> bool:
        """Whether every release that could be tried ran the model, with the same results."""
        return not self.changes and all(probe.ok or probe.status == "unavailable" for probe in self.probes)

    @property
    def basis(self) -> Basis:
        return "measured"

    def key_facts(self) -> KeyFacts:
        changes = [f"{change.before} to {change.after}: {change.kind}" for change in self.changes]
        return {"changes": ", ".join(changes) or "none"}


def main_change(changes: Sequence[ReleaseChange]) -> ReleaseChange | None:
    return min(changes, key=lambda change: change.is_slight, default=None)
