"""Running a model on one runtime."""

from collections.abc import Mapping, Sequence
from typing import Any

from inspector.model.loading import ModelLike, load
from inspector.notes import Note
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run
from inspector.runtimes.runner import DEFAULT_TIMEOUT


def run(
    model: ModelLike,
    on: str = "litert",
    inputs: Any = None,
    *,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """Run a model in a worker process. A refusal, a crash or a hang is a result, not an error.

    `inputs` is one case: a mapping by name, a list by position, or a sole input's array. Without it, one is
    seeded. `cases` is a list, a folder or pattern of files, or a number to seed. They run in order on one
    interpreter, so a stateful model carries its state through them; each call starts afresh. `preprocess`
    says how files are read. `timeout` is in seconds, for each step.
    """
    model, runner = load(model), runner_for(on)
    entry, wanted = model.signature(signature), Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    notes: list[Note] = []
    own_cases = runner.own_cases(model, entry) if wanted.is_left_open else None
    return runner.run(
        model, entry, own_cases or wanted.cases_for(entry, notes, usual_count=1), timeout, notes
    )
