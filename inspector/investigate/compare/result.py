"""What a comparison gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.measure import OutputError
from inspector.accuracy.statuses import PASSING, RowStatus
from inspector.accuracy.tasks.meter import TaskAgreement
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tolerance import Tolerance
from inspector.display import call_view
from inspector.investigate.compare.reference import Series
from inspector.investigate.op_by_op.examine import Examination
from inspector.model.graph import Op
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
    """The runtime's own words if it did not run; otherwise what differs, and why."""
    version: str
    latency: float | None
    is_reference: bool = False
    errors: tuple[OutputError, ...] = ()
    agreement: dict[str, float] = field(default_factory=dict)
    """The task's measures by name, such as {"top1": 1.0}."""
    fault: Op | None = None
    """The first op at fault, if the row was run op by op and one is."""

    passing: Tolerance | None = None
    """The least tolerance under which every output would pass, unless a wrong model would pass it too."""
    task_agreement: TaskAgreement = field(default_factory=TaskAgreement, repr=False, metadata={"json": False})
    examination: Examination | None = field(default=None, repr=False, metadata={"json": False})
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
    def worst_cases(self) -> tuple[int, ...]:
        """Those in which the answer changes most, and then those with the largest errors."""
        by_error = (error.worst_case for error in self.errors if error.worst_case is not None)
        return tuple(dict.fromkeys([*self.task_agreement.worst_cases, *by_error]))


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    """The same inputs on several runtimes, each judged against a reference."""

    view = "comparison"

    model: Model
    reference: str | None
    """A runtime, "expected" for the user's function or recording, or None if nothing ran."""
    case_count: int
    is_seeded: bool
    """Whether the inputs are random values of ours, and not the user's data."""
    tolerance: Tolerance
    tasks: tuple[Task, ...]
    """How the outputs were read for each row's `agreement`, and why."""
    rows: tuple[Row, ...]
    notes: tuple[Note, ...]
    reference_values: Series = field(metadata={"json": False})
    criteria: Criteria = field(metadata={"json": False})
    timeout: float = field(metadata={"json": False})

    @property
    def reference_row(self) -> Row | None:
        return next((row for row in self.rows if row.is_reference), None)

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

    def plot_cases(self, count: int = 3) -> Any:
        """A matplotlib figure of the worst cases: each input, beside every runtime's answer to it."""
        return call_view("plots.comparison", "plot_worst_cases", self, count)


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
