"""Running a model on one runtime."""

import statistics
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.display import Displayable
from inspector.errors import InputError, RunError, UnavailableError
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes import pool
from inspector.runtimes.client import Worker, WorkerFailure
from inspector.runtimes.inputs import Arrays, as_cases, fit_case, real_values
from inspector.runtimes.resolve import Choice, choose, obtain
from inspector.runtimes.seeded import seeded_cases

RunStatus = Literal["ok", "rejected", "failed", "crashed", "timeout", "unavailable"]

DEFAULT_TIMEOUT = 30.0

_ERROR_STATUS: dict[str, RunStatus] = {
    "load": "rejected",
    "prepare": "rejected",
    "inputs": "failed",
    "invoke": "failed",
    "outputs": "failed",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(Displayable):
    view = "run"

    model: Model
    signature: Signature = field(metadata={"json": False})
    runtime: str
    status: RunStatus
    version: str = ""
    """As the runtime's own installation reports it."""
    message: str = ""
    """The runtime's own words, if it refused or failed."""
    stage: str = ""
    """Where it stopped: start, load, prepare, inputs, invoke or outputs."""
    interrupted: bool = False
    cases: tuple[Arrays, ...] = field(default=(), metadata={"json": False})
    """The inputs, as the model received them."""
    results: tuple[Arrays, ...] = ()
    """The outputs of each case that finished, as the model gave them."""
    seconds: tuple[float, ...] = ()
    delegated_parts: int = 0
    """How many parts of the main subgraph a delegate other than Flex, such as XNNPACK, took over."""
    notes: tuple[str, ...] = ()
    log: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def basis(self) -> Literal["measured", "unknown"]:
        return "unknown" if self.status == "unavailable" or self.interrupted else "measured"

    @property
    def outputs(self) -> Arrays:
        """The last case's outputs. Quantized ones are codes: see `real_outputs`."""
        if not self.ok:
            raise RunError(
                f"{self.model.name} gave no outputs on {self.runtime} ({self.status}): {self.message}"
            )
        return self.results[-1]

    @property
    def real_outputs(self) -> Arrays:
        return {
            name: real_values(self.signature.outputs[name], value) for name, value in self.outputs.items()
        }

    @property
    def latency(self) -> float | None:
        """The median time of an invocation in seconds, on one thread, measured inside the worker."""
        return statistics.median(self.seconds) if self.seconds else None


def run(
    model: ModelLike,
    on: str = "litert",
    inputs: Any = None,
    *,
    cases: Iterable[Any] | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """Run a model in a worker process. A refusal, a crash, a hang or an interrupt is a result, not an error.

    `inputs` is one case: a mapping by name, a list by position, or a sole input's array. Without it, one is
    seeded. `cases` are run in order on one interpreter, so a stateful model carries its state through them;
    each call starts afresh. `timeout` is in seconds, for each step.
    """
    model, choice = load(model), choose(on)
    entry = model.signature(signature)
    notes: list[str] = []
    if given := as_cases(inputs, cases):
        fitted = [fit_case(entry, case, notes) for case in given]
    else:
        try:
            fitted = seeded_cases(entry, 1, seed, shapes)
        except UnavailableError as error:
            return run_cases(model, entry, choice, [], timeout, [str(error)])
    return run_cases(model, entry, choice, fitted, timeout, notes)


def worker_mode(model: Model) -> pool.Mode:
    return "full" if any(opcode.kind == "flex" for opcode in model.opcode_table) else "lite"


def run_cases(
    model: Model,
    signature: Signature,
    choice: Choice,
    cases: Sequence[Arrays],
    timeout: float = DEFAULT_TIMEOUT,
    notes: Sequence[str] = (),
) -> Run:
    """`run`, for cases that already fit. With no cases it only loads, and `notes` say why."""
    if not timeout > 0:
        raise InputError(f"The timeout must be a positive number of seconds, not {timeout}.")
    facts: dict[str, Any] = {"status": "ok"}
    replies: list[dict[str, Any]] = []
    try:
        with pool.borrow(obtain(choice.name), worker_mode(model)) as worker:
            try:
                facts["version"] = worker.identity["version"]
                interpreter = _Interpreter.obtain(worker, model, signature, choice.kernels, timeout)
                for case in cases or [{}]:
                    interpreter.prepare(worker, case, timeout)
                    facts["delegated_parts"] = interpreter.delegated_parts
                    if not cases:
                        raise UnavailableError("It loads, but was not run. " + " ".join(notes))
                    replies.append(interpreter.invoke(worker, case, timeout))
            except WorkerFailure as failure:
                facts |= _explain(failure)
                # A kernel that gave up half way may have left anything behind.
                worker.loaded = None
            finally:
                facts["log"] = worker.read_log()
    except UnavailableError as error:
        facts |= {"status": "unavailable", "message": str(error)}
    except KeyboardInterrupt:
        facts |= {"status": "unavailable", "message": "Interrupted before it ran.", "interrupted": True}
    return Run(
        model=model,
        signature=signature,
        runtime=choice.label,
        cases=tuple(cases),
        results=tuple(dict(zip(signature.outputs, reply["outputs"], strict=True)) for reply in replies),
        seconds=tuple(reply["seconds"] for reply in replies),
        notes=tuple(notes),
        **facts,
    )


def _explain(failure: WorkerFailure) -> dict[str, Any]:
    status: RunStatus
    if failure.stage in ("start", "unsupported"):
        status = "unavailable"
    elif failure.ending == "error":
        status = _ERROR_STATUS[failure.stage]
    else:
        status = "crashed" if failure.ending == "crashed" else "timeout"
    is_interrupt = failure.ending == "interrupted"
    return {"status": status, "message": str(failure), "stage": failure.stage, "interrupted": is_interrupt}


class _Interpreter:
    """What we know of the interpreter in a worker, so that a second run need not load the model again."""

    def __init__(self, model: Model, signature: Signature, kernels: str) -> None:
        self._model = weakref.ref(model)
        self._settings = (signature.subgraph, signature.key, kernels)
        self._inputs = {name: tensor.index for name, tensor in signature.inputs.items()}
        self._outputs = [tensor.index for tensor in signature.outputs.values()]
        self._shapes = {name: tensor.shape for name, tensor in signature.inputs.items()}
        ops = model.subgraphs[0].ops if model.subgraphs else ()
        self._op_count = len(ops)
        flex_ops = [op for op in ops if op.opcode.kind == "flex"] if worker_mode(model) == "full" else []
        self._flex_outputs = {index for op in flex_ops for index in op.output_indices}
        self._needs_xnnpack = kernels == "xnnpack" and signature.subgraph == 0
        self._is_prepared = False
        self._was_resized = False
        self.delegated_parts = 0

    @classmethod
    def obtain(
        cls, worker: Worker, model: Model, signature: Signature, kernels: str, timeout: float
    ) -> "_Interpreter":
        last: _Interpreter | None = worker.loaded
        has_model = last is not None and last._model() is model
        settings = (signature.subgraph, signature.key, kernels)
        # Whether a delegate applies can depend on the first shapes, so a resized one is not reused either.
        if last and has_model and last._settings == settings and not (model.is_stateful or last._was_resized):
            return last
        worker.loaded = None
        content = None if has_model else model.content()
        worker.call("load", timeout, kernels=kernels, subgraph=signature.subgraph, model=content)
        worker.loaded = interpreter = cls(model, signature, kernels)
        return interpreter

    def prepare(self, worker: Worker, case: Arrays, timeout: float) -> None:
        changed = {name: value.shape for name, value in case.items() if value.shape != self._shapes[name]}
        if changed or not self._is_prepared:
            shapes = [(self._inputs[name], shape) for name, shape in changed.items()]
            parts = worker.call("prepare", timeout, shapes=shapes, op_count=self._op_count)
            self.delegated_parts = sum(self._flex_outputs.isdisjoint(outputs) for outputs in parts)
            self._shapes |= changed
            self._is_prepared = True
            self._was_resized |= bool(changed)
        if self._needs_xnnpack and not self.delegated_parts:
            raise UnavailableError(
                "XNNPACK did not run: this release lacks it, or it takes none of these ops."
            )

    def invoke(self, worker: Worker, case: Arrays, timeout: float) -> dict[str, Any]:
        inputs = [(self._inputs[name], value) for name, value in case.items()]
        reply: dict[str, Any] = worker.call("invoke", timeout, inputs=inputs, outputs=self._outputs)
        return reply
