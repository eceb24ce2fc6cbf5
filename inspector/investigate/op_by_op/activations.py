"""Getting every op's outputs from a runtime, without looking inside its interpreter.

An interpreter reuses the memory of intermediate tensors, and a delegate never shows them. But every runtime
has to deliver a model's outputs, so the graph is run as pieces in which each activation is an output.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from inspector.accuracy.distance import Values
from inspector.errors import ModelError
from inspector.model.edit.fields import set_outputs
from inspector.model.edit.slicing import Piece, Slicer
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.result import Run
from inspector.runtimes.runner import PieceRunner

WINDOW_OPS = 512
"""TFLite's memory planner takes quadratic time in the tensors that are alive at once, as all outputs are."""
FEW_WINDOWS, LONG_WINDOW = 8, 2
"""Writing a window has a fixed cost. In a graph that would take many, they are this many times as long."""
WINDOW_BYTES = 2**25
MAX_CRASHES = 40
MAX_TIMEOUTS = 10
"""Enough to corner one op in a window. Each costs a new process, or the whole timeout."""


OnOp = Callable[[int], None]
"""Is told the first op of each window."""


@dataclass
class Activations:
    values: Values = field(default_factory=dict)
    failures: dict[int, Run] = field(default_factory=dict)
    """By op index, the run of that op alone."""
    delegated: set[int] = field(default_factory=set)
    """The tensors that a delegate wrote."""
    float16: set[int] = field(default_factory=set)
    """The tensors of the pieces that were computed in float16."""
    was_split: bool = False

    def take(self, tensor: int, other: "Activations") -> None:
        """With what is known of how it was computed."""
        self.values[tensor] = other.values[tensor]
        if tensor in other.delegated:
            self.delegated.add(tensor)
        if tensor in other.float16:
            self.float16.add(tensor)


def input_values(signature: Signature, cases: Sequence[Arrays]) -> Values:
    return {tensor.index: [case[name] for case in cases] for name, tensor in signature.inputs.items()}


def _shares_state(slicer: Slicer) -> bool:
    """Whether state passes between ops and cases, so that all ops belong in one interpreter."""
    tensors, model = slicer.subgraph.tensor_columns, slicer.model
    variables = np.flatnonzero(tensors.is_variable).tolist()
    if tensors.typed("resource").any() or any(len(slicer.readers.get(each, ())) > 1 for each in variables):
        return True
    return len(model.subgraphs) > 1 and any(opcode.name == "VAR_HANDLE" for opcode in model.opcodes)


class Tracer:
    """Runs one subgraph in windows of ops. Each op is written out a fixed number of times."""

    def __init__(self, slicer: Slicer, case_count: int) -> None:
        self.slicer, self._case_count = slicer, case_count
        self._tapped: dict[tuple[int, ...], Piece] = {}
        self._cutting = threading.Lock()  # two runtimes trace at once, and share the pieces
        self.shares_state = _shares_state(slicer)

    def chained(
        self, runner: PieceRunner, inputs: Values, on_op: OnOp | None = None, *, runs_whole: bool = False
    ) -> Activations:
        """Each op reads what this runtime made of the ops before it. `runs_whole` if it ran the file."""
        trace, slicer = Activations(values=dict(inputs)), self.slicer

        def cut(window: list[int]) -> Piece | None:
            ready = tuple(self._ready(window, trace.values))
            with self._cutting:
                if ready and ready not in self._tapped:
                    ops = slicer.with_support(ready, slicer.activations)
                    self._tapped[ready] = self._tap(ops, self._outputs(ready), runs_whole)
            return self._tapped.get(ready)

        self._sweep(range(len(slicer.names)), cut, runner, trace.values, trace, on_op)
        return trace

    def forget_pieces(self) -> None:
        """Once no other runtime will trace them. Each holds a copy of its weights."""
        self._tapped.clear()

    def _tap(self, ops: list[int], outputs: list[int], runs_whole: bool) -> Piece:
        """If one window holds all of a file, it is quicker to change only its list of outputs."""
        model, inputs = self.slicer.model, self.slicer.subgraph.input_indices
        is_all = len(ops) == len(self.slicer.names) and len(model.subgraphs) == 1
        if runs_whole and is_all and outputs and len(set(inputs)) == len(inputs):
            with suppress(ModelError):  # as when its appended files are damaged, which a cut leaves out
                return Piece(set_outputs(model, outputs), tuple(ops), inputs, tuple(outputs))
        return self.slicer.cut(ops, outputs, lazy=True)

    def _ready(self, window: list[int], known: Values) -> Iterator[int]:
        """Without the ops that read what a failed op should have made."""
        slicer = self.slicer
        read = {tensor for op in window for tensor in slicer.reads[op]} & slicer.activations
        missing = {tensor for tensor in read if tensor not in known}
        for op in window:
            if missing.isdisjoint(slicer.reads[op]):
                missing.difference_update(slicer.writes[op])
                yield op

    def isolated(
        self,
        runner: PieceRunner,
        ops: Sequence[int],
        given: Values,
        weights: Values | None = None,
        on_op: OnOp | None = None,
    ) -> Activations:
        """Each op reads the `given` values, so any error in its outputs is its own.

        `weights` are stored in place of the ops that would unpack them.
        """
        constants = {tensor: values[0] for tensor, values in (weights or {}).items()}
        fed = given.keys() | constants.keys()
        trace, slicer = Activations(), self.slicer

        def cut(window: list[int]) -> Piece:
            ops = slicer.with_support(window, fed)
            return slicer.cut(ops, self._outputs(window), detached=given, constants=constants, lazy=True)

        self._sweep(ops, cut, runner, given, trace, on_op)
        return trace

    def unpacked(self, runner: PieceRunner, ops: Sequence[int], given: Values) -> Activations:
        """Ops that unpack weights, each alone. It reads the `given` values, if another such op feeds it."""
        trace, slicer = Activations(), self.slicer
        for op in ops:
            fed = {t: given[t][0] for t in slicer.reads[op] if t in given}
            support = slicer.with_support([op], fed)
            run = runner.run(slicer.cut(support, slicer.writes[op], constants=fed), [{}])
            if run.ok:
                trace.values[slicer.writes[op][0]] = list(run.results[0].values())
            else:
                trace.failures[op] = run
        return trace

    def _outputs(self, ops: Sequence[int]) -> list[int]:
        return [t for op in ops for t in self.slicer.writes[op] if t in self.slicer.activations]

    def _windows(self, ops: Sequence[int], runner: PieceRunner) -> Iterator[list[int]]:
        slicer = self.slicer
        length = WINDOW_OPS * (LONG_WINDOW if len(ops) > FEW_WINDOWS * WINDOW_OPS else 1)
        if runner.takes_ops_singly:
            length = 1
        window: list[int] = []
        size, last = 0.0, None
        for op in ops:
            if not (slicer.unpacked and slicer.unpacks_weights(op)):
                previous, last = last, slicer.op(op)
                if window and previous and not self.shares_state and runner.keeps_apart(previous, last):
                    yield window
                    window, size = [], 0
                window.append(op)
                size += slicer.activation_bytes[op] * self._case_count
            if not self.shares_state and (len(window) == length or size > WINDOW_BYTES):
                yield window
                window, size = [], 0
        if window:
            yield window

    def _sweep(
        self,
        ops: Sequence[int],
        cut: Callable[[list[int]], Piece | None],
        runner: PieceRunner,
        source: Values,
        trace: Activations,
        on_op: OnOp | None,
    ) -> None:
        """A window that does not run is halved, until the ops that stop it stand alone."""
        allowances = {"crashed": MAX_CRASHES, "timeout": MAX_TIMEOUTS, "unavailable": MAX_TIMEOUTS}
        pending = list(self._windows(ops, runner))[::-1]
        while pending and min(allowances.values()) > 0:
            window = pending.pop()
            if on_op:
                on_op(window[0])
            piece = cut(window)
            if piece is None or not all(tensor in source for tensor in piece.inputs):
                continue
            run = runner.run(piece, self._cases(piece, source))
            if run.ok:
                by_output = zip(*(result.values() for result in run.results), strict=True)
                trace.values.update(zip(piece.outputs, map(list, by_output), strict=True))
                if run.is_float16:
                    trace.float16.update(piece.outputs)
                if run.delegated_parts:
                    outputs = zip(piece.outputs, run.signature.outputs.values(), strict=True)
                    trace.delegated.update(t for t, own in outputs if runner.was_delegated(run, own.index))
                continue
            if run.status in allowances:
                allowances[run.status] -= 1
            if len(window) == 1:
                trace.failures[window[0]] = run
            else:
                trace.was_split = True
                pending += [window[len(window) // 2 :], window[: len(window) // 2]]

    def _cases(self, piece: Piece, source: Values) -> list[Arrays]:
        names = list(piece.signature.inputs)
        return [
            {name: source[tensor][case] for name, tensor in zip(names, piece.inputs, strict=True)}
            for case in range(self._case_count)
        ]
