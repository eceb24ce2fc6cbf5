"""A float model that is loaded once, and then run many times with some of its tensors replaced."""

import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from inspector.accuracy.distance import Values
from inspector.errors import InspectorError, RunError
from inspector.investigate.op_by_op.stages import cut_stages
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Subgraph
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.registry import runner_for
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import Worker
from inspector.runtimes.workers.interpreter import worker_mode
from inspector.runtimes.workers.pool import First, Second

_SCRIPT = Path(__file__).with_name("staged_task.py")
_QUICK_MODEL = 2**20
"""In bytes, with its activations. For a smaller one, a second thread costs more than it saves."""
_LARGE_MODEL = 2**23
"""For a larger one, it is worth the time to free memory."""
MESSAGE_BYTES = 2**22
_MESSAGE_JOBS = 64


class Job(NamedTuple):
    case: int
    replaced: Mapping[int, NDArray[Any]]
    wanted: Sequence[int]


class StagedModel:
    """Holds a worker until it is closed. That is the runtime's if it has a Python, and otherwise LiteRT's."""

    def __init__(self, runtime: str, subgraph: Subgraph, timeout: float) -> None:
        self._runtime, self._model, self._subgraph = runtime, subgraph.model, subgraph.index
        self._timeout = timeout
        self._resources = ExitStack()
        self._worker: Worker | None = None
        self._is_loaded = self._is_the_runtime = False
        self._problem = ""
        self._read: set[int] = set()
        """The tensors that a stage takes as an input."""
        self._truth: Values = {}
        self.stage_numbers: dict[int, int] = {}
        """For each activation, the stage that computes it. A job costs as much as the stages that it runs."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        try:
            if self._worker and self._worker.is_alive and exception[0] is not KeyboardInterrupt:
                with suppress(InspectorError):
                    self._worker.task([_SCRIPT], "release", self._timeout)
        finally:
            self._resources.__exit__(*exception)

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self._model, self._subgraph)

    def beside(self, own: Callable[[], First], other: Callable[[], Second]) -> tuple[First, Second]:
        """Do a job that uses this model, and another. The first stays in the calling thread."""
        is_quick = self._model.size + sum(self.slicer.activation_bytes) < _QUICK_MODEL
        return pool.in_turn(own, other) if is_quick else pool.side_by_side(own, other)

    def load(self) -> None:
        """A failure is kept, and raised by `run`."""
        if self._is_loaded:
            return
        self._is_loaded = True
        try:
            host = runner_for(self._runtime).delegate_host() or "litert"
            self._is_the_runtime = host == self._runtime
            self._worker = self._resources.enter_context(pool.borrow(obtain(host), worker_mode(self._model)))
            if self._model.size > _LARGE_MODEL:
                self._worker.unload(self._timeout)
            for number, (model, ends) in enumerate(cut_stages(self.slicer)):
                shapes = [(t, self.slicer.tensor(t).shape) for t in (*ends.inputs, *ends.switched)]
                self._call("add_stage", model=model, shapes=shapes, **ends._asdict())
                self._read.update(ends.inputs)
                self.stage_numbers.update(dict.fromkeys(ends.outputs, number))
        except InspectorError as error:
            self._problem = str(error)
        self._return_freed_memory()

    def trace(self, inputs: Values, case_count: int) -> Values | None:
        """Every activation. None if the runtime must trace them itself, and they are then to be `told`."""
        self.load()
        shapes = {tensor: self.slicer.tensor(tensor).shape for tensor in inputs}
        is_resized = any(case.shape != shapes[tensor] for tensor, cases in inputs.items() for case in cases)
        if is_resized or not self._is_the_runtime:
            return None
        values: Values = {}
        try:
            for case in range(case_count):
                fed = [(tensor, cases[case]) for tensor, cases in inputs.items()]
                for tensor, value in self._call("trace", case=case, inputs=fed):
                    values.setdefault(tensor, []).append(value)
        except RunError:
            return None  # as when a tensor's shape depends on the data
        self._truth = values
        return values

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

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, dict[int, NDArray[Any]]]]:
        """Each job, with what the ops compute for the tensors that it wants. Raises RunError."""
        self._return_freed_memory()
        for batch in _batches(jobs, self._truth):
            sent = [(job.case, list(job.replaced.items()), list(job.wanted)) for job in batch]
            for job, found in zip(batch, self._call("run_jobs", len(batch), jobs=sent), strict=True):
                yield job, {tensor: self._truth[tensor][job.case] for tensor in job.wanted} | dict(found)

    def _return_freed_memory(self) -> None:
        """glibc keeps what a thread has freed for that thread, and side threads write the pieces."""
        if self._model.size > _LARGE_MODEL:
            with suppress(OSError, AttributeError, TypeError):
                ctypes.CDLL(None).malloc_trim(0)

    def _call(self, function: str, runs: int = 1, **arguments: Any) -> Any:
        if self._problem or self._worker is None:
            raise RunError(self._problem)
        try:
            return self._worker.task([_SCRIPT], function, self._timeout * runs, **arguments)
        except InspectorError as error:
            if not self._worker.is_alive:
                self._problem = str(error)
            raise RunError(str(error)) from None


def _batches(jobs: Iterable[Job], truth: Values) -> Iterator[list[Job]]:
    batch, size = list[Job](), 0
    for job in jobs:
        batch.append(job)
        size += sum(truth[tensor][job.case].nbytes for tensor in (*job.replaced, *job.wanted))
        if size > MESSAGE_BYTES or len(batch) == _MESSAGE_JOBS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
