"""A float model that is loaded once, and then run many times with some of its tensors replaced."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import cached_property
from itertools import accumulate, islice, starmap
from pathlib import Path
from typing import Any, NamedTuple, Self

from numpy.typing import NDArray

from inspector.accuracy.distance import Values
from inspector.errors import InspectorError, RunError
from inspector.investigate.op_by_op.stages import cut_stages
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Subgraph
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.runner import Runner
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import Worker
from inspector.runtimes.workers.interpreter import LARGE_MODEL, worker_mode
from inspector.runtimes.workers.pool import First, Second

_SCRIPT = Path(__file__).with_name("staged_task.py")
_QUICK_MODEL = 2**20
"""In bytes, with its activations. For a smaller one, a second thread costs more than it saves."""
_MESSAGE_BYTES = 2**20
_MESSAGE_JOBS = 64
_JOBS_AHEAD, _BYTES_AHEAD = 16, 2**22
"""So many stay with the worker, which is thus busy while we make the next and read the last."""


class Job(NamedTuple):
    case: int | None
    """Of those that were traced. None for a new one, of which all inputs are `replaced`."""
    replaced: Mapping[int, NDArray[Any]]
    wanted: Sequence[int]


class StagedModel:
    """Holds a worker until it is closed. That is the runtime's if it has a Python, and otherwise LiteRT's."""

    def __init__(self, runner: Runner, subgraph: Subgraph, timeout: float) -> None:
        self.runner, self._model, self._subgraph = runner, subgraph.model, subgraph.index
        self._timeout = timeout
        self._resources = ExitStack()
        self._worker: Worker | None = None
        self._is_loaded = self._is_the_runtime = False
        self._problem = ""
        self._read: set[int] = set()
        """The tensors that a stage takes as an input."""
        self._stage_outputs: list[list[int]] = []
        self._truth: Values = {}
        self.version = ""
        self.delegated_parts = 0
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
            host = self.runner.delegate_host() or "litert"
            self._is_the_runtime = host == self.runner.name.text
            self._worker = self._resources.enter_context(pool.borrow(obtain(host), worker_mode(self._model)))
        except InspectorError as error:
            self._problem = str(error)

    def _load(self) -> None:
        self.start()
        if self._is_loaded or self._worker is None:
            return
        self._is_loaded = True
        try:
            self.version = self._worker.identity["version"]
            if self.is_large and self._worker.loaded:
                self._worker.unload(self._timeout, keep_pages=True)
            for number, (model, ends) in enumerate(cut_stages(self.slicer)):
                shapes = [(t, self.slicer.tensor(t).shape) for t in (*ends.inputs, *ends.switched)]
                stage: dict[str, Any] = {"model": model, "op_count": len(model.ops), "shapes": shapes}
                self.delegated_parts += self._call("add_stage", **stage, **ends._asdict())
                self._read.update(ends.inputs)
                self._stage_outputs.append(ends.outputs)
                self.stage_numbers.update(dict.fromkeys(ends.outputs, number))
        except InspectorError as error:
            self._problem = str(error)

    def outputs(
        self, cases: Iterable[dict[int, NDArray[Any]]], wanted: Sequence[int]
    ) -> Iterator[dict[int, NDArray[Any]]]:
        """Of whole runs. Raises RunError if these would not be the runtime's own, at the stored sizes."""
        self._load()
        if not (self._is_the_runtime and self.stage_numbers.keys() >= set(wanted)):
            raise RunError(self._problem)

        def job(inputs: dict[int, NDArray[Any]]) -> Job:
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
                "kept": [tensor for tensor in outputs if tensor in self._read],
            }
            for number, outputs in enumerate(self._stage_outputs)
            for case in range(case_count)
        ]
        values: dict[int, list[NDArray[Any]]] = {}
        try:
            for made in self._call_each("trace", each):
                for tensor, value in made:
                    values.setdefault(tensor, []).append(value)
        except RunError:
            return None  # as when a tensor's shape depends on the data
        self._truth = {**inputs, **values}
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

    def run(self, jobs: Iterable[Job]) -> Iterator[tuple[Job, dict[int, NDArray[Any]]]]:
        """Each job, with what the ops compute for the tensors that it wants. Raises RunError."""
        waiting = deque[Job]()
        for batch, is_last in self._batches(jobs):
            is_first = not waiting
            waiting += batch
            if not waiting:
                return
            count = len(waiting) - (0 if is_last else self._may_run_on(waiting))
            sent = [(job.case, list(job.replaced.items()), list(job.wanted)) for job in batch]
            for found in self._call("run_jobs", max(count, 1), jobs=sent, count=count, is_first=is_first):
                job = waiting.popleft()
                yield job, self._unchanged(job) | dict(found)

    def _may_run_on(self, waiting: deque[Job]) -> int:
        """How many of the latest jobs. At least one, or the worker would wait for us."""
        sizes = accumulate(map(self._bytes, islice(reversed(waiting), _JOBS_AHEAD)))
        return max(sum(size <= _BYTES_AHEAD for size in sizes), 1)

    def _unchanged(self, job: Job) -> dict[int, NDArray[Any]]:
        return {} if job.case is None else {tensor: self._truth[tensor][job.case] for tensor in job.wanted}

    def _batches(self, jobs: Iterable[Job]) -> Iterator[tuple[list[Job], bool]]:
        """Each with whether it is the last, which may be empty."""
        batch, size = list[Job](), 0.0
        for job in jobs:
            batch.append(job)
            size += self._bytes(job)
            if size > _MESSAGE_BYTES or len(batch) == _MESSAGE_JOBS:
                yield batch, False
                batch, size = [], 0
        yield batch, True

    def _bytes(self, job: Job) -> float:
        """What is sent for it, both ways."""
        sizes = [value.nbytes for value in (*job.replaced.values(), *self._unchanged(job).values())]
        if job.case is None:
            return sum(sizes) + sum(
                self.slicer.activation_bytes[self.slicer.producers[t]] for t in job.wanted
            )
        return sum(sizes)

    def _call(self, function: str, runs: int = 1, **arguments: Any) -> Any:
        (result,) = self._call_each(function, [arguments], runs)
        return result

    def _call_each(self, function: str, each: Sequence[dict[str, Any]], runs: int = 1) -> list[Any]:
        if self._problem or self._worker is None:
            raise RunError(self._problem)
        try:
            return list(self._worker.task_each([_SCRIPT], function, self._timeout * runs, each))
        except InspectorError as error:
            if not self._worker.is_alive:
                self._problem = str(error)
            raise RunError(str(error)) from None
