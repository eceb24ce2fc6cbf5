"""What the user asked a comparison to be judged by, as one value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspector.accuracy.tasks.bars import Bar, parse_bars, require_measurable
from inspector.accuracy.tasks.inference import TaskChoice, tasks_for
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError
from inspector.model.signatures import Signature


@dataclass(frozen=True)
class Criteria:
    tolerance: Tolerance | None = None
    task: TaskChoice = None
    bars: tuple[Bar, ...] = ()
    reads_tasks: bool = True
    """A search turns this off for the many parts of a model that it tries."""

    @classmethod
    def from_arguments(
        cls, tolerance: Tolerance | None, task: TaskChoice = None, bar: str | Sequence[str] | None = None
    ) -> "Criteria":
        if not isinstance(tolerance, Tolerance | None):
            advice = " A task's measure goes in `bar`." if isinstance(tolerance, str) else ""
            raise InputError(
                f"Say what {tolerance!r} measures: inspector.Tolerance(steps=, rtol= or atol=).{advice}"
            )
        return cls(tolerance, task, parse_bars(bar))

    def tasks_for(self, signature: Signature) -> tuple[Task, ...]:
        if not self.reads_tasks:
            return ()
        tasks = tasks_for(signature, self.task, self.bars)
        require_measurable(self.bars, tasks)
        return tasks

    def as_arguments(self, tasks: Sequence[Task]) -> dict[str, Any]:
        """For a `Call`.

        `tasks` are those that were found. Their labels change no verdict, and are left out.
        """
        return {
            "tolerance": self.tolerance,
            "task": None if self.task is None else [replace(task, labels=()) for task in tasks],
            "bar": list(map(str, self.bars)) or None,
        }
