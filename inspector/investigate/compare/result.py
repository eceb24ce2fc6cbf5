"""What a comparison gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from inspector.accuracy.statuses import PASSING, RowStatus
from inspector.accuracy.tolerance import OutputError, Tolerance, widest
from inspector.display import call_view
from inspector.investigate.compare.expected import Series
from inspector.model.loading import ModelLike
from inspector.model.model import Model
from inspector.notes import Note, NoteKind
from inspector.results import Basis, Judged, KeyFacts, Result, weakest_basis
from inspector.runtimes.result import Run

RuntimeChoice: TypeAlias = str | tuple[str, ModelLike]


@dataclass(frozen=True, kw_only=True)
class Row(Judged):
    runtime: str
    status: RowStatus
    message: str
    """The runtime's own words if it did not run; otherwise what differs."""
    version: str
    latency: float | None
    is_reference: bool = False
    errors: tuple[OutputError, ...] = ()
    run: Run = field(repr=False, metadata={"json": False})
    values: Series = field(default_factory=dict, repr=False, metadata={"json": False})
    """Under the reference's names."""

    @property
    def ok(self) -> bool:
        return self.status in PASSING

    @property
    def basis(self) -> Basis:
        return "unknown" if self.status == "unavailable" else "measured"

    @property
    def max_error(self) -> float | None:
        return max((e.max_error for e in self.errors if e.max_error is not None), default=None)

    @property
    def max_steps(self) -> float | None:
        return max((e.max_steps for e in self.errors if e.max_steps is not None), default=None)

    @property
    def passing(self) -> Tolerance | None:
        """The least tolerance under which every output would pass, if there is one."""
        needed = [error.passing for error in self.errors if error.status != "same"]
        possible = [tolerance for tolerance in needed if tolerance]
        if not self.errors or len(possible) < len(needed):
            return None
        return widest(possible)


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    """The same inputs on several runtimes, each judged against a reference."""

    view = "comparison"

    model: Model
    reference: str | None
    """A runtime, "expected" for the user's function, or None if nothing ran."""
    case_count: int
    tolerance: Tolerance
    rows: tuple[Row, ...]
    notes: tuple[Note, ...]
    reference_values: Series = field(metadata={"json": False})

    @property
    def ok(self) -> bool:
        return all(row.ok for row in self.rows)

    @property
    def basis(self) -> Basis:
        """A difference that was measured decides the verdict, even if another runtime did not run."""
        if any(not row.ok and row.basis == "measured" for row in self.rows):
            return "measured"
        return weakest_basis(self.rows)

    def key_facts(self) -> KeyFacts:
        return {
            f"{number}. {row.runtime}": "agrees" if row.ok else row.status
            for number, row in enumerate(self.rows, 1)
        }

    def reported_parts(self) -> Sequence[object]:
        return [self] if self.call else [self, self.model]

    def narrowed(self, *rows: Row) -> "Comparison":
        """The same comparison, of these rows only."""
        call = self.call
        if call:
            on = [runtime_choice(row.run, self.model) for row in rows]
            call = replace(call, arguments={**call.arguments, "on": on})
        return replace(self, rows=rows, call=call)

    @property
    def notes_for_a_search(self) -> tuple[Note, ...]:
        """Without the note that only one runtime ran, since a search runs more."""
        return tuple(note for note in self.notes if note.kind is not NoteKind.ONE_RUNTIME)

    def __getitem__(self, runtime: str) -> Row:
        return {row.runtime: row for row in reversed(self.rows)}[runtime]

    def plot(self, output: str | None = None) -> Any:
        """A matplotlib figure of each runtime against the reference. By default, for the worst output."""
        return call_view("plots.comparison", "plot_comparison", self, output)


@dataclass(frozen=True, repr=False)
class ComparisonGrid(Result):
    """A comparison for each of several labelled models."""

    view = "comparison"

    comparisons: dict[str, Comparison]

    @property
    def ok(self) -> bool:
        return all(comparison.ok for comparison in self.comparisons.values())

    @property
    def basis(self) -> Basis:
        return weakest_basis(self.comparisons.values())

    def reported_parts(self) -> Sequence[object]:
        return [part for comparison in self.comparisons.values() for part in comparison.reported_parts()]

    def __getitem__(self, label: str) -> Comparison:
        return self.comparisons[label]


def runtime_choice(run: Run, shared: Model) -> RuntimeChoice:
    return run.runtime if run.model is shared else (run.runtime, run.model)
