"""Our picture of the interpreter in a worker, so that a second run need not load the model again."""

import contextlib
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from numpy.typing import NDArray

from inspector.errors import UnavailableError
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.runner import Execution
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import SessionCall, Worker, WorkerFailure
from inspector.runtimes.workers.environment import Environment
from inspector.runtimes.workers.worker import stack_alike, unstack_alike

LARGE_MODEL = 2**23
"""In bytes. For a larger one, it is worth the time to free memory."""
_BATCH_CASES, _BATCH_BYTES = 64, 2**22


def worker_mode(model: Model) -> pool.Mode:
    return "full" if any(opcode.kind == "flex" for opcode in model.opcode_table) else "lite"


@dataclass(frozen=True)
class InterpreterSettings:
    kernels: str = "default"
    library: str = ""
    """An external delegate to load, with its `options`."""
    options: tuple[tuple[str, str], ...] = ()
    required: str = ""
    """The name of a delegate that was asked for. If it takes no op, the run is unavailable."""
    threads: int = 1

    @property
    def delegate(self) -> str:
        """As `Run.delegate` names it."""
        if self.library:
            return "delegate"
        return "xnnpack" if self.kernels in ("default", "xnnpack") else ""


class Answer(NamedTuple):
    outputs: list[NDArray[Any]]
    seconds: float


class Interpreter:
    def __init__(
        self,
        worker: Worker,
        model: Model,
        signature: Signature,
        settings: InterpreterSettings,
        timeout: float,
        load: SessionCall,
    ) -> None:
        """`load` is sent with the first call that needs it, since each wait for a worker takes time."""
        self._worker: Worker = weakref.proxy(worker)
        self._unsent = [load]
        self.model = weakref.ref(model)
        self.made_for = (signature.subgraph, signature.key, settings)
        self.timeout = timeout
        self._inputs = {name: tensor.index for name, tensor in signature.inputs.items()}
        self._outputs = [tensor.index for tensor in signature.outputs.values()]
        self._shapes = {name: tensor.shape for name, tensor in signature.inputs.items()}
        ops = model.subgraphs[0].ops if model.subgraphs else ()
        self._op_count = len(ops)
        flex_ops = [op for op in ops if op.opcode.kind == "flex"] if worker_mode(model) == "full" else []
        self._flex_outputs = {index for op in flex_ops for index in op.output_indices}
        # Runtimes tell only about the nodes of the main subgraph.
        self._required_delegate = settings.required if signature.subgraph == 0 else ""
        self.is_reusable = not settings.library
        """If its model has no state either."""
        self.delegated: list[list[int]] = []
        """The tensors that each delegated part writes."""

    def prepare(self, case: Arrays) -> None:
        if calls := self._preparation(case):
            self._note_prepared(case, self._worker.call_each(calls, self.timeout))
        if self._required_delegate and not self.delegated:
            raise UnavailableError(f"{self._required_delegate} did not run: here it takes none of these ops.")

    def _resized(self, case: Arrays) -> dict[str, tuple[int, ...]]:
        return {name: value.shape for name, value in case.items() if value.shape != self._shapes[name]}

    def _preparation(self, case: Arrays) -> list[SessionCall]:
        """The calls that must come before this case, if any."""
        shapes = [(self._inputs[name], shape) for name, shape in self._resized(case).items()]
        if not (shapes or self._unsent):
            return []
        return [*self._unsent, ("prepare", {"shapes": shapes, "op_count": self._op_count})]

    def _note_prepared(self, case: Arrays, results: Iterator[Any]) -> None:
        """Takes the results of the `_preparation`, and no more."""
        *_, parts = islice(results, len(self._unsent) + 1)
        self._unsent, self._worker.loaded = [], self
        self.delegated = [outputs for outputs in parts if self._flex_outputs.isdisjoint(outputs)]
        resized = self._resized(case)
        self._shapes |= resized
        # Whether a delegate applies can depend on the first shapes, which a later run must choose itself.
        self.is_reusable &= not resized

    def invoke(self, case: Arrays) -> Answer:
        (answer,) = self._invoke_each([case])
        return answer

    def run(self, cases: Iterable[Arrays]) -> Iterator[Answer]:
        """Prepares for each case, and invokes it.

        Waiting for a worker takes longer than a small model does.
        """
        for batch in _batches(cases):
            if self._required_delegate:
                self.prepare(batch[0])
            yield from self._invoke_each(batch)

    def _invoke_each(self, cases: Sequence[Arrays]) -> Iterator[Answer]:
        each = [
            {
                "inputs": [self._inputs[name] for name in case],
                "values": stack_alike(list(case.values())),
                "outputs": self._outputs,
            }
            for case in cases
        ]
        first = self._preparation(cases[0])
        replies = self._worker.call_each(
            [*first, *(("invoke", arguments) for arguments in each)], self.timeout
        )
        if first:
            self._note_prepared(cases[0], replies)
        for reply in replies:
            yield Answer(unstack_alike(reply["outputs"]), reply["seconds"])


def _batches(cases: Iterable[Arrays]) -> Iterator[list[Arrays]]:
    """Of cases that have the same shapes."""
    batch: list[Arrays] = []
    for case in cases:
        is_full = (
            len(batch) == _BATCH_CASES or len(batch) * sum(v.nbytes for v in case.values()) > _BATCH_BYTES
        )
        if batch and (is_full or any(value.shape != batch[0][name].shape for name, value in case.items())):
            yield batch
            batch = []
        batch.append(case)
    if batch:
        yield batch


@contextlib.contextmanager
def open_interpreter(
    environment: Environment,
    model: Model,
    signature: Signature,
    settings: InterpreterSettings,
    timeout: float,
    seen: Execution,
    before_load: Callable[[Worker], None] | None = None,
    reuse: bool = True,
) -> Iterator[Interpreter]:
    """An interpreter in its initial state. `seen` gains the version, the log and what was delegated."""
    with pool.borrow(environment, worker_mode(model), reuse=reuse) as worker:
        seen.followed_another_model, worker.has_run_a_model = worker.has_run_a_model, True
        try:
            seen.version = worker.identity["version"]
            if before_load:
                before_load(worker)
            interpreter = _load(worker, model, signature, settings, timeout)
            try:
                yield interpreter
            finally:
                seen.delegated_parts = len(interpreter.delegated)
                seen.delegated_tensors = frozenset(index for part in interpreter.delegated for index in part)
        except WorkerFailure:
            worker.loaded = None  # a kernel that failed may have left its state damaged
            raise
        finally:
            if settings.library and worker.is_alive:
                with contextlib.suppress(WorkerFailure):
                    worker.call("release", timeout)
            seen.log = worker.read_log()


def _load(
    worker: Worker, model: Model, signature: Signature, settings: InterpreterSettings, timeout: float
) -> Interpreter:
    last: Interpreter | None = worker.loaded
    has_model = last is not None and last.model() is model
    if (
        last
        and has_model
        and last.is_reusable
        and not model.is_stateful
        and last.made_for == (signature.subgraph, signature.key, settings)
    ):
        last.timeout = timeout
        return last
    worker.loaded = None
    if last and not has_model and model.size > LARGE_MODEL:
        worker.unload(timeout, keep_pages=True)  # or it would hold both while the new one arrives
    if settings.library:
        worker.call("open_delegate", timeout, library=settings.library, options=settings.options)
    content = None if has_model else model
    choice = {"kernels": settings.kernels, "subgraph": signature.subgraph, "threads": settings.threads}
    return Interpreter(worker, model, signature, settings, timeout, ("load", {"model": content, **choice}))
