"""A TFLite in a Python, on this machine or over SSH, run in a worker process."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from inspector.accuracy.statuses import RunStatus
from inspector.errors import UnavailableError, UnknownRuntimeError
from inspector.model.calls import has_loop
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.store import with_progress
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.result import Run
from inspector.runtimes.runner import Execution, PieceRunner, Runner, checked_timeout
from inspector.runtimes.split import ops_inside
from inspector.runtimes.timing import Timing, run_count
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import WorkerFailure
from inspector.runtimes.workers.environment import Environment
from inspector.runtimes.workers.interpreter import InterpreterSettings, open_interpreter, worker_mode
from inspector.runtimes.workers.timing import ProfilerCrash, Stopwatch
from inspector.versioning.runtime_names import GPU_KERNELS, KERNELS, RuntimeName

if TYPE_CHECKING:
    from inspector.model.edit.slicing import Piece

_ERROR_STATUS: dict[str, RunStatus] = {
    "compile": "rejected",
    "load": "rejected",
    "prepare": "rejected",
    "inputs": "failed",
    "invoke": "failed",
    "outputs": "failed",
}
_STAGES_OF_THE_MODEL = ("compile", "load", "prepare", "invoke")
"""A crash or a hang in any other stage is the runtime's own."""


class _DoubtfulCrash(Exception):
    """A broken model can damage a process's memory and go on. The next model must not get the blame."""


@dataclass(frozen=True)
class WheelRunner(Runner):
    host: str
    """The runtime whose Python it is."""
    settings: InterpreterSettings

    @classmethod
    def named(cls, name: RuntimeName, host: str) -> "WheelRunner":
        name.require_this_machine()
        if name.suffix in GPU_KERNELS:
            raise UnknownRuntimeError(
                f"{name.text} cannot be run: the GPU accelerator runs only in the LiteRT that comes with "
                f"this package, on this machine. Name 'litert:{name.suffix}', and compare it with 'litert'."
            )
        kernels = name.kernels()
        return cls(
            name, host, InterpreterSettings(kernels, required="XNNPACK" if kernels == "xnnpack" else "")
        )

    def execute(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], timeout: float
    ) -> Execution:
        try:
            return self._execute(model, signature, cases, timeout, reuse=True)
        except _DoubtfulCrash:
            return self._execute(model, signature, cases, timeout, reuse=False)

    def _execute(
        self, model: Model, signature: Signature, cases: Sequence[Arrays], timeout: float, *, reuse: bool
    ) -> Execution:
        seen = Execution(delegate=self.settings.delegate)
        if signature.subgraph and self.settings.required:
            seen.notes.append(NoteKind.DELEGATION_UNKNOWN(name=self.name.text))
        with self._recording_failures(seen):
            model, signature = self._as_loaded(model, signature)
            environment, timeout = self._environment(), self._allowed(timeout)
            with open_interpreter(
                environment, model, signature, self.settings, timeout, seen, reuse=reuse
            ) as interpreter:
                if not cases:
                    interpreter.prepare({})
                answers = interpreter.run(cases)
                for outputs, seconds in with_progress(answers, f"Running {self.name.text}", len(cases)):
                    seen.results.append(dict(zip(signature.outputs, outputs, strict=True)))
                    if not environment.is_emulated:
                        seen.seconds.append(seconds)
        return seen

    @contextlib.contextmanager
    def _recording_failures(self, seen: Execution) -> Iterator[None]:
        try:
            yield
        except WorkerFailure as failure:
            if failure.ending == "crashed" and seen.followed_another_model:
                raise _DoubtfulCrash from None
            seen.status, seen.stage = status_of(failure), failure.stage
            seen.message = self._explain(failure)
        except UnavailableError as error:
            seen.status, seen.message = "unavailable", str(error)
        seen.notes += self._notes_on(seen)

    def _notes_on(self, seen: Execution) -> list[Note]:
        if self.name.names_other_package and self.host != self.name.base:
            return [NoteKind.OTHER_PACKAGE(name=self.name.base, version=seen.version)]
        return []

    def _allowed(self, timeout: float) -> float:
        """How long a step may take, given the user's timeout."""
        return timeout

    def time(
        self, model: Model, signature: Signature, case: Arrays, runs: int | None, timeout: float
    ) -> Timing:
        # The profiler's own work in each turn of a loop counts as the loop's, and can be far more.
        may_profile = not self.settings.library and not has_loop(model.subgraphs[signature.subgraph])
        attempt = partial(self._time, model, signature, case, runs, timeout)
        try:
            try:
                return attempt(may_profile=may_profile, reuse=True)
            except _DoubtfulCrash:
                return attempt(may_profile=may_profile, reuse=False)
        except ProfilerCrash:
            return attempt(may_profile=False, reuse=False)

    def _time(
        self,
        model: Model,
        signature: Signature,
        case: Arrays,
        runs: int | None,
        timeout: float,
        *,
        may_profile: bool,
        reuse: bool,
    ) -> Timing:
        settings, allowed = self.settings, self._allowed(checked_timeout(timeout))
        watch, seen = Stopwatch(allowed), Execution(delegate=settings.delegate)
        facts: dict[str, Any] = {}
        with self._recording_failures(seen):
            loaded, entry = self._as_loaded(model, signature)
            environment = self._environment()
            with open_interpreter(
                environment, loaded, entry, settings, allowed, seen, watch.start, reuse
            ) as interpreter:
                interpreter.prepare(case)
                outputs, first = interpreter.invoke(case)
                seen.results.append(dict(zip(entry.outputs, outputs, strict=True)))
                watch.note_first_run(len(loaded.subgraphs[0].ops))
                # Runtimes tell only about the main subgraph. The other nodes that they add run Flex ops.
                if loaded is model and not signature.subgraph:
                    nodes = [node for node in watch.nodes if node.outputs in interpreter.delegated]
                    facts["delegated"] = ops_inside(model.subgraphs[0], nodes)
                if not environment.is_emulated:
                    count = run_count(runs, first)
                    if may_profile and watch.has_profiler:
                        seen.seconds = watch.runs_with_profiler(count, settings, signature, case)
                    else:
                        seen.seconds = watch.plain_runs(count)
                    facts |= {
                        "first_seconds": first,
                        "load_seconds": watch.load_seconds,
                        "waited": watch.waited,
                    }
                    facts |= {"memory": watch.memory, "is_local": not environment.is_remote}
        if not settings.delegate:
            facts["delegated"] = frozenset()
        run = self._as_run(seen, model, signature, [case], timeout)
        return Timing(run=run, steps=watch.steps, machine=watch.machine, **facts)

    def with_threads(self, count: int) -> Self:
        return self.with_settings(threads=count)

    def tensor_shapes(
        self, model: Model, signature: Signature, case: Arrays, timeout: float
    ) -> list[list[int]] | None:
        # A delegate keeps the shapes of the tensors inside its partitions to itself.
        settings, watch = InterpreterSettings("optimized"), Stopwatch(timeout)
        with (
            contextlib.suppress(WorkerFailure, UnavailableError),
            open_interpreter(
                self._environment(), model, signature, settings, timeout, Execution(), watch.start
            ) as interpreter,
        ):
            interpreter.prepare(case)
            interpreter.invoke(case)
            return watch.tensor_shapes(len(model.subgraphs[signature.subgraph].tensors))
        return None

    def _environment(self, install: bool = True) -> Environment:
        """Where its workers start. Raises UnavailableError if that is missing and may not be installed."""
        return obtain(self.host, install=install)

    def _as_loaded(self, model: Model, signature: Signature) -> tuple[Model, Signature]:
        """The file that the interpreter gets, and its inputs and outputs under the model's names."""
        return model, signature

    def _explain(self, failure: WorkerFailure) -> str:
        return str(failure)

    def with_settings(self, **changes: Any) -> Self:
        return replace(self, settings=replace(self.settings, **changes))

    def piece_runner(self, timeout: float, whole: Run | None = None) -> PieceRunner:
        # A delegate need not take every part of a model that it takes.
        runner = self.with_settings(required="")
        had_no_delegate = whole is not None and whole.ok and not whole.delegated_parts
        if had_no_delegate and self.settings.kernels == "default":
            return _PiecesWithoutDelegate(runner, timeout)
        pieces = PieceRunner(runner, timeout)
        pieces.holds_a_device = bool(self.settings.library)
        return pieces

    def kernel_sets(self) -> dict[str, str]:
        if self.settings.kernels != "default":
            return {}
        return {kernels: self.name.with_kernels(kernels) for kernels in KERNELS}

    def converter(self) -> Environment:
        if self.host == "litert" or self.settings.library:
            return super().converter()
        environment = self._environment()
        if environment.is_remote:  # it would read that machine's files, and leave its scratch files there
            raise UnavailableError(
                f"{self.name.text} is on another machine. Convert on this one, and run over there."
            )
        return environment

    def delegate_host(self) -> str | None:
        return self.host if self.settings.kernels == "default" else None

    def install(self) -> None:
        self._environment()

    @property
    def is_installed(self) -> bool:
        try:
            self._environment(install=False)
        except UnavailableError:
            return False
        return True

    def warm_up(self, model: Model) -> None:
        with contextlib.suppress(UnavailableError):
            pool.warm_up(self._environment(install=False), worker_mode(model))

    def unload(self, model: Model) -> None:
        with contextlib.suppress(UnavailableError):
            pool.unload(self._environment(install=False), worker_mode(model))

    def examine(self) -> str:
        with pool.borrow(self._environment(install=False), reuse=False) as worker:
            return f"starts: {worker.identity['package']} {worker.identity['version']}"


class _PiecesWithoutDelegate(PieceRunner):
    """The default delegate took nothing of the whole model, but it may take a part."""

    def __init__(self, runner: WheelRunner, timeout: float) -> None:
        super().__init__(runner, timeout)
        self._without_delegate = runner.with_settings(kernels="optimized")

    def run(self, piece: "Piece", cases: Sequence[Arrays]) -> Run:
        run = super().run(piece, cases)
        return self._run_on(self._without_delegate, piece, cases) if run.delegated_parts else run


def status_of(failure: WorkerFailure) -> RunStatus:
    if failure.ending != "error" and failure.stage in _STAGES_OF_THE_MODEL:
        return failure.ending
    return _ERROR_STATUS.get(failure.stage, "unavailable")
