"""A float model that is loaded once, and then run many times with some of its tensors replaced."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import starmap
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from inspector.accuracy.distance import Values
from inspector.errors import InspectorError, RunError
from inspector.investigate.op_by_op.jobs import Job, Request, Tensors, run_ahead
from inspector.investigate.op_by_op.stages import Ends, cut_stages
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Subgraph
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.runner import Runner
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import Worker
from inspector.runtimes.workers.interpreter import LARGE_MODEL, worker_mode
from inspector.runtimes.workers.pool import First, Second

_SCRIPT = Path(__file__).with_name("staged_task.py")
_FALLBACK = "litert"
_QUICK_MODEL = 2**20
"""In bytes, with its activations. For a smaller one, a second thread costs more than it saves."""
_TIMEOUTS_PER_REPLY = 5
"""The worker gathers answers for one timeout. The last job may share the processor with three others."""


class StagedModel:
    """Holds a worker until it is closed. That is the runtime's if the stages load there, or else LiteRT's."""

    def __init__(self, runner: Runner, subgraph: Subgraph, timeout: float) -> None:
        self.runner, self._model, self._subgraph = runner, subgraph.model, subgraph.index
        self._timeout = timeout
        self._resources = ExitStack()
        self._worker: Worker | None = None
        self._host = runner.delegate_host() or _FALLBACK
        self._is_loaded = False
        self._problem = ""
        self._stages: list[Ends] = []
        self._read: set[int] = set()
        """The tensors that a stage takes as an input."""
        self.stage_numbers: dict[int, int] = {}
        """For each activation, the stage that computes it. A job costs as much as the stages that it runs."""
        self._truth: Values = {}
        self.version = ""
        self.delegated_parts = 0
        """Of all stages together."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        try:
            if exception[0] is not KeyboardInterrupt:
                self._release_stages()
        finally:
            self._resources.__exit__(*exception)

    def _release_stages(self) -> None:
        if self._worker and self._worker.is_alive:
            with suppress(InspectorError):
                self._worker.task([_SCRIPT], "release", self._timeout)
            self._worker.read_log()  # or it would pass for the next model's

    @property
    def _is_the_runtime(self) -> bool:
        return self._host == self.runner.name.text

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self._model, self._subgraph)

    @property
    def is_large(self) -> bool:
        return self._model.size > LARGE_MODEL

    @cached_property
    def _is_quick(self) -> bool:
        return self._model.size + sum(self.slicer.activation_bytes) < _QUICK_MODEL

    def beside(self, own: Callable[[], First], other: Callable[[], Second]) -> tuple[First, Second]:
        """Do a job that uses this model, and another. The first stays in the calling thread."""
        return pool.in_turn(own, other) if self._is_quick else pool.side_by_side(own, other)

    def start(self) -> None:
        """Take a worker, without waiting for it. A failure is kept, and raised by `run`."""
        if self._worker or self._problem:
            return
        try:
            borrowed = pool.borrow(obtain(self._host), worker_mode(self._model))
            self._worker = self._resources.enter_context(borrowed)
        except InspectorError as error:
            self._problem = str(error)

    def _load(self) -> None:
        if self._is_loaded:
            return
        self._is_loaded = True
        self._add_stages()
        if self._problem and self._host != _FALLBACK:  # before 2.4, a SELECT takes no scalar
            self._move_to_fallback()
        self._read = {tensor for ends in self._stages for tensor in ends.inputs}
        self.stage_numbers = {t: number for number, ends in enumerate(self._stages) for t in ends.outputs}

    def _move_to_fallback(self) -> None:
        """If that fails too, the reference's own problem is the one to tell."""
        own_problem = self._problem
        self._release_stages()
        self._resources.close()
        self._worker, self._host, self._problem, self._stages = None, _FALLBACK, "", []
        self.delegated_parts = 0
        self._add_stages()
        if self._problem:
            self._problem = own_problem

    def _add_stages(self) -> None:
        self.start()
        if self._worker is None:
            return
        self._worker.has_run_a_model = True
        try:
            self.version = self._worker.identity["version"]
            if self.is_large and self._worker.loaded:
                self._worker.unload(self._timeout, keep_pages=True)
            for model, op_count, ends in cut_stages(self.slicer):
                shapes = [(t, self.slicer.tensor(t).shape) for t in (*ends.inputs, *ends.switched)]
                self.delegated_parts += self._call(
                    "add_stage", model=model, op_count=op_count, shapes=shapes, **ends._asdict()
                )
                self._stages.append(ends)
        except InspectorError as error:
            self._problem = str(error)

    def outputs(self, cases: Iterable[Tensors], wanted: Sequence[int]) -> Iterator[Tensors]:
        """Of whole runs. Raises RunError if these would not be the runtime's own, at the stored sizes."""
        self._load()
        if not (self._is_the_runtime and self.stage_numbers.keys() >= set(wanted)):
            raise RunError(self._problem or "Its stages cannot stand in for the file.")

        def job(inputs: Tensors) -> Job:
            if any(starmap(self._is_resized, inputs.items())):
                raise RunError("An input has another size than the file stores.")
            return Job(None, inputs, wanted)

        return (found for _, found in self.run(map(job, cases)))

    def _is_resized(self, tensor: int, value: NDArray[Any]) -> bool:
        return value.shape != self.slicer.tensor(tensor).shape

    def trace(self, inputs: Values, case_count: int) -> Values | None:
        """Every activation. None if the runtime must trace them itself, and they are then to be `told`."""
        self._load()
        is_resized = any(self._is_resized(tensor, case) for tensor, cases in inputs.items() for case in cases)
        if is_resized or not self._is_the_runtime:
            return None
        fed = [[(tensor, cases[case]) for tensor, cases in inputs.items()] for case in range(case_count)]
        each = [
            {
                "case": case,
                "number": number,
                "inputs": [] if number else fed[case],
                "kept": [tensor for tensor in ends.outputs if tensor in self._read],
            }
            for number, ends in enumerate(self._stages)
            for case in range(case_count)
        ]
        try:
            replies = self._call_each("trace", each)
        except RunError:
            return None  # as when a tensor's shape depends on the data
        self._truth = dict(inputs)
        for start in range(0, len(replies), case_count):
            by_case = list(map(dict, replies[start : start + case_count]))
            self._truth.update({tensor: [made[tensor] for made in by_case] for tensor in by_case[0]})
        return self._truth

    def tell(self, truth: Values, case_count: int) -> None:
        self._truth = truth
        try:
            if not truth.keys() >= self._read:
                raise RunError("Some of its activations could not be traced.")
            for case in range(case_count):
                shapes = [(tensor, cases[case].shape) for tensor, cases in truth.items()]
                self._call(
                    "remember", case=case, values=[(t, truth[t][case]) for t in self._read], shapes=shapes
                )
        except RunError as error:
            self._problem = self._problem or str(error)

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, Tensors]]:
        """Each job, with what the ops compute for the tensors that it wants. Raises RunError."""

        def ask(request: Request) -> Any:
            return self._call("run_jobs", _TIMEOUTS_PER_REPLY, seconds=self._timeout, **request._asdict())

        for job, found in run_ahead(jobs, self._size_of, ask):
            if job.case is not None:
                found = {tensor: self._truth[tensor][job.case] for tensor in job.wanted} | found
            yield job, found

    def _size_of(self, job: Job) -> float:
        sent = sum(value.nbytes for value in job.replaced.values())
        if job.case is None:
            return sent + sum(self.slicer.activation_bytes[self.slicer.producers[t]] for t in job.wanted)
        return sent + sum(self._truth[tensor][job.case].nbytes for tensor in job.wanted)

    def _call(self, function: str, timeouts: int = 1, **arguments: Any) -> Any:
        (result,) = self._call_each(function, [arguments], timeouts)
        return result

    def _call_each(self, function: str, each: Sequence[dict[str, Any]], timeouts: int = 1) -> list[Any]:
        if self._problem or self._worker is None:
            raise RunError(self._problem)
        try:
            return list(self._worker.task_each([_SCRIPT], function, self._timeout * timeouts, each))
        except InspectorError as error:
            if not self._worker.is_alive:
                self._problem = str(error)
            raise RunError(str(error)) from None
