"""Distinguishing a faulty layer from a fault in the op that unpacks its weights.

Such an op is run with the layer, since delegates need that. So at first its fault shows as the layer's.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from inspector.accuracy.distance import Distance, Values, distance
from inspector.accuracy.tolerance import Tolerance
from inspector.investigate.op_by_op.activations import Activations, Tracer
from inspector.investigate.op_by_op.op_errors import OpError, OpJudge
from inspector.runtimes.runner import PieceRunner


def blame_unpackers(
    errors: Sequence[OpError],
    judge: OpJudge,
    tracer: Tracer,
    reference: PieceRunner,
    examined: PieceRunner,
    measure: Callable[[Values], dict[int, Distance]],
) -> tuple[OpError, ...]:
    """Run alone what unpacks the weights of each op at fault. If that is wrong, judge the op without it."""
    slicer = tracer.slicer
    suspects = [error.op.index for error in errors if error.is_at_fault]
    unpackers = [op for op in slicer.with_support(suspects, slicer.activations) if slicer.unpacks_weights(op)]
    right = tracer.unpacked(reference, unpackers, {}).values
    for op in unpackers:
        (tensor,) = slicer.writes[op]
        if tensor not in right:
            right[tensor] = [slicer.unpacked_values(tensor)]
    found = tracer.unpacked(examined, unpackers, right)
    faults = {op: error for op in unpackers if (error := _fault(op, right, found, judge))}
    if not faults:
        return tuple(errors)

    cleared = [op for op in suspects if faults.keys() & slicer.with_support([op], slicer.activations)]
    isolated = tracer.isolated(examined, cleared, judge.given, right)
    again = replace(judge, isolated=isolated, own=measure(isolated.values))
    changed = faults | {op: again.judge(op) for op in cleared}
    return tuple(changed.get(index, error) for index, error in enumerate(errors))


def _fault(index: int, right: Values, found: Activations, judge: OpJudge) -> OpError | None:
    op = judge.examined.op(index)
    if (failure := found.failures.get(index)) is not None:
        error = judge.judge_failure(op, failure)
        return error if error.is_at_fault else None
    tensor = judge.examined.tensor(judge.examined.writes[index][0])
    own = distance(
        right[tensor.index], found.values[tensor.index], tensor, tensor, judge.tolerance or Tolerance()
    )
    if own.agreement != "differs":
        return None
    return OpError(op, "fault", own, own, "It unpacks the weights wrongly.")
