"""Tracing every activation of a reference and of another run, and pairing them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from inspector.accuracy.codes import Grid
from inspector.accuracy.distance import Cases, Distance, Values, distance, distances
from inspector.accuracy.tolerance import Tolerance, default_tolerance
from inspector.investigate.op_by_op.activations import Activations, OnOp, Tracer, input_values
from inspector.investigate.op_by_op.counterparts import find_counterparts
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Tensor
from inspector.model.values import encoding, recode
from inspector.progress import Progress
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run
from inspector.runtimes.runner import PieceRunner
from inspector.runtimes.workers import pool


@dataclass(frozen=True)
class Side:
    """One of the two runs, and what is needed to run its file in pieces."""

    run: Run
    tracer: Tracer
    runner: PieceRunner

    @property
    def slicer(self) -> Slicer:
        return self.tracer.slicer

    def inputs(self, cases: Sequence[int]) -> Values:
        return input_values(self.run.signature, [self.run.cases[case] for case in cases])


@dataclass(frozen=True, kw_only=True)
class Traces:
    reference: Side
    examined: Side
    cases: tuple[int, ...]
    truth: Activations
    """The reference's run of its own file."""
    chained: Activations
    """The other run, in which each op reads what that runtime made of the ops before it."""
    counterparts: dict[int, int]
    """For each examined tensor that has one, the reference's."""
    recoded: set[int]
    """The examined tensors that hold their values in another type or scale than the reference's."""
    is_rewrite: bool
    """Whether the examined file was made to compute the same as the reference's, op for op."""

    @property
    def is_twin(self) -> bool:
        return self.reference.slicer is not self.examined.slicer

    @cached_property
    def given(self) -> Values:
        """The truth, in the tensors and encodings of the examined file."""
        values, reference, examined = self.truth.values, self.reference.slicer, self.examined.slicer
        if not self.is_twin:
            return values
        return {
            own: _recode(values[other], reference.tensor(other), examined.tensor(own))
            for own, other in self.counterparts.items()
            if other in values
        }

    @cached_property
    def float16(self) -> set[int]:
        """The examined tensors that either trace computed in float16."""
        theirs = {own for own, other in self.counterparts.items() if other in self.truth.float16}
        return self.chained.float16 | theirs

    def accumulated(self, tolerance: Tolerance | None) -> dict[int, Distance]:
        """How far each tensor of the other run is from the truth."""
        return self.measure(self.chained.values, tolerance, self.float16)

    def own_errors(self, isolated: Activations, tolerance: Tolerance | None) -> dict[int, Distance]:
        """The same for ops that ran alone."""
        return self.measure(isolated.values, tolerance, self.float16 | isolated.float16)

    def measure(self, values: Values, tolerance: Tolerance | None, float16: set[int]) -> dict[int, Distance]:
        """From the truth. An op that stayed on the CPU keeps the tolerance of float32."""
        tensors = {tensor for tensor in values if self.counterparts.get(tensor) in self.truth.values}
        found = self._measure(values, tensors - float16, tolerance or Tolerance())
        if tensors & float16:
            found |= self._measure(values, tensors & float16, tolerance or default_tolerance(is_float16=True))
        return found

    def _measure(self, values: Values, tensors: set[int], rule: Tolerance) -> dict[int, Distance]:
        examined = self.examined.slicer
        alike = {own: self.truth.values[self.counterparts[own]] for own in sorted(tensors - self.recoded)}
        found = distances(examined.subgraph, alike, alike, values, rule)
        for index in tensors & self.recoded:
            source, own = self.reference.slicer.tensor(self.counterparts[index]), examined.tensor(index)
            found[index] = distance(self.truth.values[source.index], values[index], source, own, rule)
        return found


def trace_both(
    reference: Run,
    other: Run,
    slicers: tuple[Slicer, Slicer],
    cases: Sequence[int],
    *,
    timeout: float,
    on_op: OnOp | None = None,
    is_rewrite: bool = False,
    staged: StagedModel | None = None,
) -> Traces:
    """For one file, the two `slicers` are one. `staged` is the reference's file, if that is being held."""
    tracers = {slicer: Tracer(slicer, len(cases)) for slicer in slicers}
    theirs, ours = (
        Side(run, tracers[slicer], runner_for(run.runtime).piece_runner(timeout, run))
        for run, slicer in zip((reference, other), slicers, strict=True)
    )

    def trace_reference() -> Activations:
        inputs = theirs.inputs(cases)
        if staged and (values := staged.trace(inputs, len(cases))):
            return Activations(values=values)
        traced = theirs.tracer.chained(theirs.runner, inputs, on_op)
        if staged:
            staged.tell(traced.values, len(cases))
        return traced

    def trace_and_match() -> tuple[Activations, dict[int, int]]:
        traced = Activations()
        if other.ok:
            traced = ours.tracer.chained(ours.runner, ours.inputs(cases), runs_whole=staged is not None)
        return traced, find_counterparts(ours.slicer, theirs.slicer, (other.signature, reference.signature))

    do_both = staged.beside if staged else pool.side_by_side
    if theirs.runner.holds_a_device and ours.runner.holds_a_device:
        do_both = pool.in_turn
    truth, matched = do_both(trace_reference, trace_and_match)
    chained, counterparts = matched
    for tracer in tracers.values():
        tracer.forget_pieces()
    recoded = _recoded(counterparts, *slicers)
    return Traces(
        reference=theirs,
        examined=ours,
        cases=tuple(cases),
        truth=truth,
        chained=chained,
        counterparts=_ends_of_rewrites(counterparts, recoded, ours.slicer) if is_rewrite else counterparts,
        recoded=recoded,
        is_rewrite=is_rewrite,
    )


def announcer(progress: Progress | None, slicer: Slicer, total: int, phase: int, step: str) -> OnOp | None:
    """Of two phases, in each of which the ops of `slicer` count as `total`."""
    size = len(slicer.names)
    return progress and (lambda op: progress(phase * total + op * total // size, 2 * total, step))


def _recoded(counterparts: dict[int, int], reference: Slicer, examined: Slicer) -> set[int]:
    if reference is examined:
        return set()
    return {
        own
        for own, other in counterparts.items()
        if encoding(examined.tensor(own)) != encoding(reference.tensor(other))
    }


def _ends_of_rewrites(counterparts: dict[int, int], recoded: set[int], examined: Slicer) -> dict[int, int]:
    """A rewrite is judged as a whole. A step inside it has another type, or comes before its last."""
    alike = sorted(
        counterparts.keys() - recoded, key=lambda own: examined.producers.get(own, len(examined.names))
    )
    last = {counterparts[own]: own for own in alike}
    return {own: theirs for theirs, own in last.items()}


def _recode(cases: Cases, source: Tensor, target: Tensor) -> Cases:
    if encoding(source) == encoding(target):
        return cases
    if source.dtype == "float32" and (grid := Grid.of(target)):
        return [grid.codes(case) for case in cases]
    return [recode(case, source, target) for case in cases]
