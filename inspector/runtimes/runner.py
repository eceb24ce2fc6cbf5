"""The one interface through which every model is run. No caller asks which kind of runner it has."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar

from inspector.accuracy.statuses import RunStatus
from inspector.errors import InputError, UnavailableError
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.notes import Note
from inspector.results import Call
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import CaseStore, settled
from inspector.runtimes.result import Run, feeding_arguments
from inspector.runtimes.split import GpuSplit
from inspector.runtimes.timing import Timing, run_count
from inspector.versioning.runtime_names import RuntimeName

if TYPE_CHECKING:
    from inspector.model.edit.slicing import Piece
    from inspector.runtimes.workers.environment import Environment
    from inspector.targets.edgetpu.mapping import EdgeTpuMapping

DEFAULT_TIMEOUT = 30.0


@dataclass
class Execution:
    """What a runner saw. The fields mean what those of `Run` do."""

    results: CaseStore[Arrays] | list[Arrays] = field(default_factory=CaseStore)
    status: RunStatus = "ok"
    version: str = ""
    message: str = ""
    stage: str = ""
    seconds: list[float] = field(default_factory=list)
    """Left empty by a runner whose times say nothing about a real device, such as an emulator."""
    delegate: str = ""
    delegated_parts: int = 0
    delegated_tensors: frozenset[int] = frozenset()
    arena_bytes: int | None = None
    split: GpuSplit | None = None
    is_float16: bool = False
    followed_another_model: bool = False
    """Whether its process had run a model before. `Run` does not have this."""
    notes: list[Note] = field(default_factory=list)
    log: str = ""


@dataclass(frozen=True)
class Runner(ABC):
    """Runs models under one name. Making one starts and installs nothing.

    A new kind writes `execute`. The other methods say what else it can do, and have defaults.
    """

    name: RuntimeName

    is_repeatable: ClassVar[bool] = True
    """Whether another machine could make the same run, so that a report can hold its call."""
    resizes_inputs: ClassVar[bool] = True
    """Whether it can run a model at other sizes than the stored ones."""

    @abstractmethod
    def execute(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], timeout: float
    ) -> Execution:
        """Load the model in its initial state, and run the cases in order. With none, only load it.

        A refusal, a crash or a hang is a status. Raise UnavailableError if it cannot be tried.
        """

    def run(
        self,
        model: Model,
        signature: Signature,
        cases: Sequence[Arrays],
        timeout: float = DEFAULT_TIMEOUT,
        notes: Sequence[Note] = (),
    ) -> Run:
        """For cases that already fit. If there are none, `notes` say why."""
        try:
            seen = self.execute(model, signature, cases, checked_timeout(timeout))
        except UnavailableError as error:
            seen = Execution(status="unavailable", message=str(error))
        return self._as_run(seen, model, signature, cases, timeout, notes)

    def _as_run(
        self,
        seen: Execution,
        model: Model,
        signature: Signature,
        cases: Sequence[Arrays],
        timeout: float,
        notes: Sequence[Note] = (),
    ) -> Run:
        if seen.status == "ok" and not cases:
            seen.status, seen.message = "unavailable", " ".join(["It loads, but was not run.", *notes])
        arguments = {"model": model, "on": self.name.text, **feeding_arguments(signature, cases, timeout)}
        return Run(
            call=Call("run", arguments) if self.is_repeatable else None,
            model=model,
            signature=signature,
            runtime=self.name.text,
            status=seen.status,
            version=seen.version,
            message=seen.message,
            stage=seen.stage,
            cases=settled(cases),
            results=settled(seen.results),
            seconds=tuple(seen.seconds),
            delegate=seen.delegate,
            delegated_parts=seen.delegated_parts,
            delegated_tensors=seen.delegated_tensors,
            arena_bytes=seen.arena_bytes,
            split=seen.split,
            is_float16=seen.is_float16,
            notes=(*notes, *seen.notes),
            log=seen.log,
        )

    def time(
        self, model: Model, signature: Signature, case: Arrays, runs: int | None, timeout: float
    ) -> Timing:
        """Run one case again and again, for a profile. `runs` is None if the user left the number open."""
        run = self.run(model, signature, [case], timeout)
        first = run.latency
        if run.ok and first is not None:
            run = self.run(model, signature, [case] * (1 + run_count(runs, first)), timeout)
            run = replace(run, seconds=run.seconds[1:])
        return Timing(run=run, delegated=None if run.delegated_parts else frozenset(), first_seconds=first)

    def with_threads(self, count: int) -> "Runner":
        if count != 1:
            raise InputError(f"{self.name.text} cannot be given a number of threads. Leave out `threads`.")
        return self

    def tensor_shapes(
        self, model: Model, signature: Signature, case: Arrays, timeout: float
    ) -> list[list[int]] | None:
        """The shape that each tensor of the subgraph has in a run. None if it cannot tell."""
        return None

    def own_cases(self, model: Model, signature: Signature) -> Sequence[Arrays] | None:
        """The only cases that it can answer, if it cannot run others."""
        return None

    def require_any_model(self) -> None:
        """Raise InputError unless it can run models that we make, such as a part of the user's."""
        return

    def piece_runner(self, timeout: float, whole: Run | None = None) -> "PieceRunner":
        """For parts of a model, on the kernels that ran the `whole`."""
        self.require_any_model()
        return PieceRunner(self, timeout)

    def kernel_sets(self) -> dict[str, str]:
        """For each of its kernel sets, the name that chooses it. Empty if there is no choice."""
        return {}

    def releases(self) -> list[str]:
        """The names of its own line of releases, oldest first, for `bisect`. Empty for TensorFlow's."""
        return []

    def converter(self) -> "Environment":
        """The Python on this machine whose TensorFlow converts for it."""
        raise no_converter(self.name.text)

    def delegate_host(self) -> str | None:
        """The name to store for a delegate that is loaded into it. None if it cannot load one."""
        return None

    def install(self) -> None:
        """Install now what its first run would."""
        return

    @property
    def is_installed(self) -> bool:
        return True

    def warm_up(self, model: Model) -> None:
        """Start what a run of this model will need, without waiting for it."""
        return

    def unload(self, model: Model) -> None:
        """Free the memory that it keeps from its last run, which was of this model or of a part of it."""
        return

    def examine(self) -> str:
        """For `doctor`: try it, and say what was found. Raises InspectorError if it does not work."""
        return "needs nothing"


class PieceRunner:
    """Runs parts of a model. A runner subclasses it if a part would get other kernels than the whole did."""

    takes_ops_singly = False
    """Whether each op must be a model of its own, since its neighbours would decide where it runs."""
    confirms_faults_singly = False
    """Whether the ops of a piece can disturb each other, so that a suspect is run as a model of its own."""
    holds_a_device = False
    """Whether it may need a device that serves one process at a time."""
    mapping: "EdgeTpuMapping | None" = None
    """Where a compiler put the ops of the whole model."""
    notes: tuple[Note, ...] = ()
    """How its parts may run otherwise than in the whole model."""

    def __init__(self, runner: Runner, timeout: float) -> None:
        self._runner, self._timeout = runner, timeout

    def keeps_apart(self, earlier: Op, later: Op) -> bool:
        """Whether a new piece must start between these ops of the whole model."""
        return False

    def run(self, piece: "Piece", cases: Sequence[Arrays]) -> Run:
        return self._run_on(self._runner, piece, cases)

    def was_delegated(self, run: Run, output: int) -> bool:
        return output in run.delegated_tensors

    def unload(self, whole: Model) -> None:
        self._runner.unload(whole)

    def _run_on(self, runner: Runner, piece: "Piece", cases: Sequence[Arrays]) -> Run:
        return runner.run(piece.model, piece.signature, cases, self._timeout)


def checked_timeout(timeout: float) -> float:
    if timeout is None or not timeout > 0:
        raise InputError(f"The timeout must be a positive number of seconds, or inf, not {timeout}.")
    return min(timeout, threading.TIMEOUT_MAX)


def no_converter(name: str) -> UnavailableError:
    return UnavailableError(f"{name} has no converter. Convert on a TensorFlow, such as 'stock'.")
