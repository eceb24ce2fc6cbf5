"""The search for the fewest ops that still fail."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspector.accuracy.distance import Values
from inspector.errors import UnavailableError
from inspector.investigate.reduce.failures import Failure, FailureTest
from inspector.investigate.reduce.shrinking import shrink
from inspector.model.edit.slicing import Piece, Slicer
from inspector.progress import Progress
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.inputs.seeded import seeded_cases

WORK_PER_OP = 64
MIN_WORK = 50_000
"""In ops written out over all trials. It keeps a failure that needs most of a large model from going on."""


@dataclass(frozen=True)
class FailingPiece:
    """A piece that was seen to fail in the same way."""

    slicer: Slicer
    piece: Piece
    cases: tuple[Arrays, ...]
    failure: Failure
    seeded: tuple[str, ...]
    """The inputs for which the failing run gave no value."""
    is_minimal: bool = False
    keeps_unused_opcodes: bool = False


class Reducer:
    def __init__(
        self,
        test: FailureTest,
        failure: Failure,
        trace: Callable[[Slicer, Values], Values],
        op_count: int,
        max_trials: int,
        seed: int,
        progress: Progress | None,
    ) -> None:
        """`trace` gives a subgraph's activations from its inputs."""
        self._trace = trace
        self._test, self._failure, self._seed, self._progress = test, failure, seed, progress
        self._max_trials, self._op_count = max_trials, op_count
        self._work_left = max(MIN_WORK, WORK_PER_OP * op_count)
        self.trials = 0

    def may_go_on(self) -> bool:
        return self.trials < self._max_trials and self._work_left > 0

    def search(
        self, slicer: Slicer, values: Values, case_count: int, suspects: Sequence[int]
    ) -> FailingPiece | None:
        """None if even all of the subgraph's ops do not fail in the same way. `suspects` are tried alone."""

        def attempt(ops: Sequence[int], **options: bool) -> FailingPiece | None:
            return self._attempt(slicer, ops, values, case_count, options)

        everything = [op for op in range(len(slicer.names)) if not slicer.unpacks_weights(op)]
        for suspect in suspects:
            if found := attempt([suspect]):
                return self._shrunk(found, attempt, {})
        if found := attempt(everything):
            return self._shrunk(found, attempt, {})
        if any(not opcode.count for opcode in slicer.model.opcode_table):
            options = {"keep_unused_opcodes": True}
            if found := attempt([], **options) or attempt(everything, **options):
                return self._shrunk(found, attempt, options)
        return None

    def _shrunk(
        self, best: FailingPiece, attempt: Callable[..., FailingPiece | None], options: dict[str, bool]
    ) -> FailingPiece:
        slicer = best.slicer

        def holds(ops: list[int], **more: bool) -> bool:
            nonlocal best
            found = attempt(ops, **options, **more)
            if found is None or len(found.piece.ops) >= len(best.piece.ops):
                return False
            best = found
            return True

        _, is_minimal = shrink(
            [op for op in best.piece.ops if not slicer.unpacks_weights(op)], holds, self.may_go_on
        )
        unpackers = [op for op in best.piece.ops if slicer.unpacks_weights(op)]
        if unpackers and not holds(sorted({*best.piece.ops} - {*unpackers}), fold_weights=True):
            for op in unpackers:
                if not self.may_go_on() or holds([op]):
                    break
        return replace(best, is_minimal=is_minimal, keeps_unused_opcodes=bool(options))

    def _attempt(
        self, slicer: Slicer, ops: Sequence[int], values: Values, case_count: int, options: dict[str, Any]
    ) -> FailingPiece | None:
        options = dict(options)
        folds_weights = options.pop("fold_weights", False)
        if not folds_weights:
            ops = slicer.with_support(ops, slicer.activations, initialize=False)
        if self._progress:
            self._progress(self.trials, self._max_trials, f"Trying {len(ops):,} of {self._op_count:,} ops")
        self.trials += 1
        self._work_left -= len(ops)
        shapes = {t: values[t][-1].shape for op in ops for t in slicer.reads[op] if t in values}
        outputs = slicer.leaving(ops) or [
            t for op in ops[-1:] for t in slicer.writes[op] if t in slicer.unpacked
        ]
        read = {tensor for op in ops for tensor in slicer.reads[op]}
        # Weights stay weights. As inputs they would be hidden from whoever replaces the weights.
        constants = {t: values[t][-1] for t in read & slicer.from_constants if t in values}
        constants = {t: array for t, array in constants.items() if array.dtype != object and array.size}
        if folds_weights:
            constants |= {t: slicer.unpacked_values(t) for t in read if t in slicer.unpacked}
        piece = slicer.cut(ops, outputs, shapes=shapes, constants=constants, **options)
        cases, seeded = self._freeze(piece, values, case_count)
        failure = self._test(piece.model, cases)
        return (
            FailingPiece(slicer, piece, cases, failure, seeded)
            if failure and failure.is_like(self._failure)
            else None
        )

    def _freeze(self, piece: Piece, values: Values, count: int) -> tuple[tuple[Arrays, ...], tuple[str, ...]]:
        signature = piece.model.signature()
        sources = dict(zip(signature.inputs, piece.inputs, strict=True))
        seeded = tuple(name for name, tensor in sources.items() if tensor not in values)
        try:
            spare = seeded_cases(signature, count, self._seed, None) if seeded else []
        except UnavailableError:
            return (), seeded
        cases = tuple(
            {name: values[t][case] if t in values else spare[case][name] for name, t in sources.items()}
            for case in range(count)
        )
        return cases, seeded

    def descend(self, found: FailingPiece, values: Values, case_count: int) -> FailingPiece:
        """Go on inside the subgraphs that a last op calls, if the failure is to be found there."""
        visited = {found.slicer.subgraph.index}
        while len(found.piece.ops) == 1:
            for slicer, entering in _callees(found, values, visited):
                inside = self._trace(slicer, entering)
                if self.may_go_on() and (inner := self.search(slicer, inside, case_count, ())):
                    found, values = inner, inside
                    break
            else:
                break
        return found


def _callees(found: FailingPiece, values: Values, visited: set[int]) -> Iterator[tuple[Slicer, Values]]:
    """Each with the caller's values as its inputs, which for a loop are those of the first turn."""
    op, model = found.slicer.op(found.piece.ops[0]), found.slicer.model
    for index in op.called_subgraphs.values():
        if index in visited or not 0 <= index < len(model.subgraphs):
            continue
        visited.add(index)
        slicer = Slicer(model, index)
        # From the end, since IF keeps its condition to itself.
        pairs = zip(reversed(slicer.subgraph.inputs), reversed(op.inputs), strict=False)
        count = len(found.cases)
        entering: Values = {}
        for inner, outer in pairs:
            if outer and outer.dtype == inner.dtype and inner.index in slicer.activations:
                if outer.index in values:
                    entering[inner.index] = values[outer.index]
                elif count and (constant := outer.data) is not None:
                    entering[inner.index] = [constant] * count
        yield slicer, entering
