"""Running a model on one runtime."""

import hashlib
import statistics
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from inspector.errors import InputError, RunError, UnavailableError
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.model.values import real_values
from inspector.results import Basis, Call, KeyFacts, Result
from inspector.runtimes.inputs.fitting import Arrays, as_cases, fit_case
from inspector.runtimes.inputs.seeded import case_count, seeded_cases
from inspector.runtimes.resolve import Choice, choose
from inspector.runtimes.workers.client import WorkerFailure
from inspector.runtimes.workers.interpreter import open_interpreter

RunStatus = Literal["ok", "rejected", "failed", "crashed", "timeout", "unavailable"]

DEFAULT_TIMEOUT = 30.0

_ERROR_STATUS: dict[str, RunStatus] = {
    "compile": "rejected",
    "load": "rejected",
    "prepare": "rejected",
    "inputs": "failed",
    "invoke": "failed",
    "outputs": "failed",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(Result):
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
    """Where it stopped: compile, start, library, delegate, load, prepare, inputs, invoke or outputs."""
    cases: tuple[Arrays, ...] = field(default=(), metadata={"json": False})
    """The inputs, as the model received them."""
    results: tuple[Arrays, ...] = ()
    """The outputs of each case that finished, as the model gave them."""
    seconds: tuple[float, ...] = ()
    delegated_parts: int = 0
    """How many parts of the main subgraph a delegate other than Flex, such as XNNPACK, took over."""
    delegated_tensors: frozenset[int] = field(default=frozenset(), metadata={"json": False})
    """The indices of the tensors that those parts write."""
    notes: tuple[str, ...] = ()
    log: str = ""

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def basis(self) -> Basis:
        return "unknown" if self.status == "unavailable" else "measured"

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

    def key_facts(self) -> KeyFacts:
        digest = hashlib.sha256()
        for case in self.results:
            for array in case.values():
                digest.update(repr(array.tolist()).encode() if array.dtype == object else array.tobytes())
        return {self.runtime: self.status, "outputs": f"SHA-256 {digest.hexdigest()[:16]}"}

    def reported_parts(self) -> Sequence[object]:
        return [self] if self.call else [self, self.model]


def run(
    model: ModelLike,
    on: str = "litert",
    inputs: Any = None,
    *,
    cases: Iterable[Any] | int | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Run:
    """Run a model in a worker process. A refusal, a crash or a hang is a result, not an error.

    `inputs` is one case: a mapping by name, a list by position, or a sole input's array. Without it, one is
    seeded. `cases`, a list or a number to seed, are run in order on one interpreter, so a stateful model
    carries its state through them; each call starts afresh. `timeout` is in seconds, for each step.
    """
    model, choice = load(model), choose(on)
    entry = model.signature(signature)
    notes: list[str] = []
    count = case_count(inputs, cases)
    if count is None and (given := as_cases(inputs, cases) or recorded_cases(model, [choice])):
        fitted = [fit_case(entry, case, notes) for case in given]
    else:
        try:
            fitted = seeded_cases(entry, 1 if count is None else count, seed, shapes)
        except UnavailableError as error:
            return run_cases(model, entry, choice, [], timeout, [str(error)])
    return run_cases(model, entry, choice, fitted, timeout, notes)


def run_cases(
    model: Model,
    signature: Signature,
    choice: Choice,
    cases: Sequence[Arrays],
    timeout: float = DEFAULT_TIMEOUT,
    notes: Sequence[str] = (),
) -> Run:
    """`run`, for cases that already fit. With no cases it only loads, and `notes` say why."""
    if timeout is None or not timeout > 0:
        raise InputError(f"The timeout must be a positive number of seconds, or inf, not {timeout}.")
    timeout = min(timeout, threading.TIMEOUT_MAX)
    if signature.subgraph and (choice.delegate or choice.kernels == "xnnpack"):
        notes = [*notes, f"Whether {choice.label} delegated any op is known only for the main subgraph."]
    if choice.recording:
        from inspector.runtimes.recording import read_recording

        return read_recording(choice.recording).replay(model, signature, choice.label, cases)
    facts: dict[str, Any] = {"status": "ok"}
    replies: list[dict[str, Any]] = []
    try:
        with open_interpreter(model, signature, choice, timeout, facts) as interpreter:
            for case in cases or [{}]:
                interpreter.prepare(case)
                if not cases:
                    raise UnavailableError("It loads, but was not run. " + " ".join(notes))
                replies.append(interpreter.invoke(case))
    except WorkerFailure as failure:
        facts |= _explain(failure, choice)
    except UnavailableError as error:
        facts |= {"status": "unavailable", "message": str(error)}

    return Run(
        call=Call(
            "run", {"model": model, "on": choice.label, **feeding_arguments(signature, cases, timeout)}
        ),
        model=model,
        signature=signature,
        runtime=choice.label,
        cases=tuple(cases),
        results=tuple(dict(zip(signature.outputs, reply["outputs"], strict=True)) for reply in replies),
        seconds=tuple(reply["seconds"] for reply in replies),
        notes=tuple(notes),
        **facts,
    )


def feeding_arguments(signature: Signature, cases: Sequence[Arrays], timeout: float) -> dict[str, Any]:
    """The arguments of a `Call` that feeds the same cases again."""
    key = signature.key if signature.subgraph else None
    return {"cases": tuple(cases) or None, "signature": key, "timeout": timeout}


def recorded_cases(model: Model, choices: Iterable[Choice]) -> list[Arrays] | None:
    """The inputs of the first recording among `choices`, which are the only ones that it can answer."""
    for path in filter(None, (choice.recording for choice in choices)):
        from inspector.runtimes.recording import read_recording

        recording = read_recording(path)
        recording.require_model(model)
        return recording.cases
    return None


def _explain(failure: WorkerFailure, choice: Choice) -> dict[str, Any]:
    status: RunStatus = "crashed" if failure.ending == "crashed" else "timeout"
    message, delegate = str(failure), choice.delegate
    if failure.ending == "error" or failure.stage not in ("load", "prepare", "invoke", "compile"):
        status = _ERROR_STATUS.get(failure.stage, "unavailable")
    if delegate and failure.ending == "error" and failure.stage in ("library", "delegate"):
        message = delegate.explain(failure.stage, message)
    elif delegate and delegate.is_edgetpu and (status == "crashed" or "in custom op handler" in message):
        message += f" {delegate.library} may have been built for another TFLite than {delegate.on}."
    return {"status": status, "message": message, "stage": failure.stage}
