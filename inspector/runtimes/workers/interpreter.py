"""Our picture of the interpreter in a worker, so that a second run need not load the model again."""

import contextlib
import weakref
from collections.abc import Iterator
from typing import Any

from inspector.errors import UnavailableError
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.resolve import Choice, obtain
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import Worker, WorkerFailure


def worker_mode(model: Model) -> pool.Mode:
    return "full" if any(opcode.kind == "flex" for opcode in model.opcode_table) else "lite"


class Interpreter:
    def __init__(
        self, worker: Worker, model: Model, signature: Signature, choice: Choice, timeout: float
    ) -> None:
        self._worker = weakref.proxy(worker)
        self.model = weakref.ref(model)
        self.settings = (signature.subgraph, signature.key, choice)
        self.timeout = timeout
        self._inputs = {name: tensor.index for name, tensor in signature.inputs.items()}
        self._outputs = [tensor.index for tensor in signature.outputs.values()]
        self._shapes = {name: tensor.shape for name, tensor in signature.inputs.items()}
        ops = model.subgraphs[0].ops if model.subgraphs else ()
        self._op_count = len(ops)
        flex_ops = [op for op in ops if op.opcode.kind == "flex"] if worker_mode(model) == "full" else []
        self._flex_outputs = {index for op in flex_ops for index in op.output_indices}
        wanted = choice.delegate.library if choice.delegate else "XNNPACK" * (choice.kernels == "xnnpack")
        # Runtimes tell only about the nodes of the main subgraph.
        self._required_delegate = wanted if choice.insist and signature.subgraph == 0 else ""
        self._is_prepared = False
        self.is_reusable = not (model.is_stateful or choice.delegate)
        self.delegated: list[list[int]] = []
        """The tensors that each delegated part writes."""

    def prepare(self, case: Arrays) -> None:
        changed = {name: value.shape for name, value in case.items() if value.shape != self._shapes[name]}
        if changed or not self._is_prepared:
            shapes = [(self._inputs[name], shape) for name, shape in changed.items()]
            parts = self._worker.call("prepare", self.timeout, shapes=shapes, op_count=self._op_count)
            self.delegated = [outputs for outputs in parts if self._flex_outputs.isdisjoint(outputs)]
            self._shapes |= changed
            self._is_prepared = True
            # Whether a delegate applies can depend on the first shapes, which a later run must choose itself.
            self.is_reusable &= not changed
        if self._required_delegate and not self.delegated:
            raise UnavailableError(f"{self._required_delegate} did not run: here it takes none of these ops.")

    def invoke(self, case: Arrays) -> dict[str, Any]:
        inputs = [(self._inputs[name], value) for name, value in case.items()]
        reply: dict[str, Any] = self._worker.call(
            "invoke", self.timeout, inputs=inputs, outputs=self._outputs
        )
        return reply


@contextlib.contextmanager
def open_interpreter(
    model: Model, signature: Signature, choice: Choice, timeout: float, facts: dict[str, Any]
) -> Iterator[Interpreter]:
    """An interpreter in its initial state. `facts` gains what a Run reports, however this ends."""
    delegate = choice.delegate
    if delegate and delegate.is_edgetpu:
        from inspector.runtimes.edgetpu.runner import compiled_for, require_device

        require_device(delegate)
        model, signature = compiled_for(model, signature, delegate, choice.insist)
    with pool.borrow(obtain(choice.name), worker_mode(model)) as worker:
        try:
            facts["version"] = worker.identity["version"]
            interpreter = _load(worker, model, signature, choice, timeout)
            try:
                yield interpreter
            finally:
                facts["delegated_parts"] = len(interpreter.delegated)
                facts["delegated_tensors"] = frozenset(
                    index for part in interpreter.delegated for index in part
                )
        except WorkerFailure:
            worker.loaded = None  # a kernel that gave up half way may have left anything behind
            raise
        finally:
            if delegate and worker.is_alive:
                with contextlib.suppress(WorkerFailure):
                    worker.call("release", timeout)
            facts["log"] = worker.read_log()


def _load(worker: Worker, model: Model, signature: Signature, choice: Choice, timeout: float) -> Interpreter:
    last: Interpreter | None = worker.loaded
    has_model = last is not None and last.model() is model
    if (
        last
        and has_model
        and last.is_reusable
        and last.settings == (signature.subgraph, signature.key, choice)
    ):
        last.timeout = timeout
        return last
    worker.loaded = None
    if choice.delegate:
        worker.call(
            "open_delegate", timeout, library=choice.delegate.library, options=choice.delegate.options
        )
    content = None if has_model else model
    worker.call("load", timeout, kernels=choice.kernels, subgraph=signature.subgraph, model=content)
    worker.loaded = interpreter = Interpreter(worker, model, signature, choice, timeout)
    return interpreter
