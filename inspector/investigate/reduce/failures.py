"""The ways in which a model can fail, and whether a smaller one fails in the same way."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.statuses import Stop
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import UnavailableError
from inspector.investigate.compare.causes import with_causes
from inspector.investigate.compare.compare import compare_outputs
from inspector.investigate.compare.result import Comparison
from inspector.model.model import Model
from inspector.runtimes.edgetpu.compiler import compile_edgetpu
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run

FailureKind = Literal[Stop, "differs", "compiler", "predicate"]

COMPILER = "edgetpu-compiler"

_IDENTIFYING = r"version '\d+'|out of range: \d+|\w\.(?:cc|h):\d+|exited with code \d+"
_INCIDENTAL = r"0x[0-9a-f]+|(?<!\w)[-+]?(?:\d+(?:\.\d+)*(?:e[-+]?\d+)?|nan|inf)(?!\w)"
_NUMBERS = re.compile(f"({_IDENTIFYING})|{_INCIDENTAL}")


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    runtime: str = ""
    message: str = ""
    stage: str = ""

    def is_like(self, other: "Failure | None") -> bool:
        if other is None or (self.kind, self.stage) != (other.kind, other.stage):
            return False
        return self.kind == "differs" or gist(self.message) == gist(other.message)


def gist(message: str) -> str:
    """A message without what changes as a model shrinks: indices, sizes, times, garbage and repetition."""
    masked = _NUMBERS.sub(lambda match: match[1] or "#", message)
    # Runtimes join their complaints with no space between them.
    sentences = (" ".join(sentence.split()) for sentence in re.split(r"[.\n]", masked))
    return "\n".join(dict.fromkeys(filter(None, sentences)))


def failure_of(run: Run) -> Failure | None:
    if run.status in ("ok", "unavailable"):
        return None
    return Failure(run.status, run.runtime, run.message, run.stage)


class FailureTest(Protocol):
    def __call__(self, model: Model, cases: Sequence[Arrays]) -> Failure | None: ...


@dataclass(frozen=True)
class RunsTest:
    """Whether one runtime refuses, fails, crashes or hangs, where the `reference`, if any, does not."""

    runtime: str
    timeout: float
    reference: str | None = None

    def __call__(self, model: Model, cases: Sequence[Arrays]) -> Failure | None:
        failure = failure_of(self._run(self.runtime, model, cases))
        if failure and self.reference:
            control = self._run(self.reference, model, cases)
            return failure if control.ok else None
        return failure

    def _run(self, runtime: str, model: Model, cases: Sequence[Arrays]) -> Run:
        return runner_for(runtime).run(model, model.signature(), cases, self.timeout)


@dataclass(frozen=True)
class ResultsTest:
    """Whether two runtimes both run, and disagree by more than rounding."""

    on: tuple[str, ...]
    tolerance: Tolerance | None
    timeout: float

    def compare(self, model: Model, cases: Sequence[Arrays], reads_tasks: bool = True) -> Comparison:
        inputs = Inputs(cases) if cases else Inputs(count=1)
        criteria = Criteria(self.tolerance, reads_tasks=reads_tasks)
        return with_causes(compare_outputs(model, self.on, inputs, criteria, timeout=self.timeout))

    def __call__(self, model: Model, cases: Sequence[Arrays]) -> Failure | None:
        row = self.compare(model, cases, reads_tasks=False).rows[-1]
        return Failure("differs", row.runtime, row.message) if row.status == "differs" else None


@dataclass(frozen=True)
class CompilerTest:
    options: Mapping[str, Any]

    def __call__(self, model: Model, cases: Sequence[Arrays]) -> Failure | None:
        compilation = compile_edgetpu(model, **self.options)
        outcome = compilation.log.outcome
        if outcome == "unrecognized":
            raise UnavailableError(f"The Edge TPU compiler does not run: {compilation.message}")
        return None if compilation.ok else Failure("compiler", COMPILER, compilation.message, outcome)


class PredicateTest:
    """The user's function of a model, or of a model and its inputs, which is true while it still fails."""

    def __init__(self, predicate: Callable[..., object]) -> None:
        self._predicate = predicate
        try:
            inspect.signature(predicate).bind(None)
            self._takes_inputs = "inputs" in inspect.signature(predicate).parameters
        except TypeError:
            self._takes_inputs = True

    def __call__(self, model: Model, cases: Sequence[Arrays]) -> Failure | None:
        if self._takes_inputs:
            verdict = self._predicate(model, cases[-1] if cases else {})
        else:
            verdict = self._predicate(model)
        if not verdict:
            return None
        return Failure("predicate", message=verdict if isinstance(verdict, str) else "")
