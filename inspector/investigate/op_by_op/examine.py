"""Running a model op by op on a reference and on another runtime, and judging every op."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field

from inspector.accuracy.distance import Distance, Values
from inspector.accuracy.measure import OutputError
from inspector.accuracy.tolerance import Tolerance
from inspector.diffing.tensor_matching import match_names
from inspector.investigate.op_by_op.activations import Activations, OnOp
from inspector.investigate.op_by_op.float16 import judge_float16
from inspector.investigate.op_by_op.op_errors import MAX_NOISE, OpError, OpJudge
from inspector.investigate.op_by_op.traced_cases import pick_cases
from inspector.investigate.op_by_op.traces import Traces, announcer, trace_both
from inspector.investigate.op_by_op.unpacking import blame_unpackers
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Op
from inspector.notes import Note
from inspector.progress import Progress
from inspector.runtimes.result import Run
from inspector.targets.edgetpu.mapping import EdgeTpuMapping

DRIFT_MARGIN = 3
"""In pieces, a delegate fuses fewer ops than in the whole, and so rounds a little differently."""


@dataclass(frozen=True, kw_only=True)
class Examination:
    ops: tuple[OpError, ...]
    """One for each op of the subgraph, in order."""
    cases: tuple[int, ...]
    """Those that were traced."""
    first_fault: Op | None
    drifts: dict[str, Distance]
    """By output, how far apart the two traced runs ended."""
    mapping: EdgeTpuMapping | None
    notes: tuple[Note, ...]
    values: Values = field(repr=False)
    """The reference's activations, if they were asked for."""

    def accounts_for(self, error: OutputError) -> bool:
        """Whether the traced runs, of which every step was judged, drift as far apart as the whole ones."""
        drift = self.drifts.get(error.name)
        if drift is None or error.problem or error.max_error is None:
            return False
        return max(error.case_errors[case] for case in self.cases) <= DRIFT_MARGIN * drift.max_error

    @property
    def blind_spot(self) -> OpError | None:
        """An op whose output differs, and which could not be judged."""
        unmeasured = (error for error in self.ops if error.status == "unmeasured")
        return next((error for error in unmeasured if error.accumulated and error.accumulated.share), None)


def examine(
    reference: Run,
    other: Run,
    errors: Sequence[OutputError],
    also_suspect: Sequence[int] = (),
    *,
    tolerance: Tolerance | None,
    timeout: float,
    max_noise: float = MAX_NOISE,
    is_rewrite: bool = False,
    progress: Progress | None = None,
    keep_values: bool = False,
) -> Examination:
    """The cases that are traced are the worst by `errors`, and then those in `also_suspect`.

    Another file may add `max_noise` at each op, unless it `is_rewrite`, and should compute the same.
    """
    examined = original = Slicer(other.model, other.signature.subgraph)
    if not is_same_file(reference, other):
        original = Slicer(reference.model, reference.signature.subgraph)
    cases, total = pick_cases(other, errors, also_suspect, examined), len(examined.names)
    on_op = announcer(progress, original, total, 0, f"Tracing {reference.runtime} and {other.runtime}")
    traces = trace_both(
        reference, other, (original, examined), cases, timeout=timeout, on_op=on_op, is_rewrite=is_rewrite
    )
    on_op = announcer(progress, examined, total, 1, f"Running each op alone on {other.runtime}")
    accumulated = traces.accumulated(tolerance)
    settled = _settled_ops(traces, accumulated)
    isolated = run_ops_alone(traces, settled, on_op)
    own = traces.own_errors(isolated, tolerance)
    for tensor in (tensor for op in settled for tensor in examined.writes[op]):
        isolated.take(tensor, traces.chained)
        own[tensor] = accumulated[tensor]
    return judge_ops(traces, judge_of(traces, isolated, own, accumulated, tolerance, max_noise), keep_values)


def run_ops_alone(traces: Traces, left_out: Set[int] = frozenset(), on_op: OnOp | None = None) -> Activations:
    """Each op is fed the reference's inputs."""
    side, given = traces.examined, traces.given
    ops = [op for op in _judgeable(side.slicer, given) if op not in left_out]
    return side.tracer.isolated(side.runner, ops, given, on_op=on_op)


def judge_of(
    traces: Traces,
    isolated: Activations,
    own: dict[int, Distance],
    accumulated: dict[int, Distance],
    tolerance: Tolerance | None,
    max_noise: float,
) -> OpJudge:
    side = traces.examined
    return OpJudge(
        examined=side.slicer,
        reference=traces.reference.slicer,
        counterparts=traces.counterparts,
        truth=traces.truth,
        given=traces.given,
        isolated=isolated,
        own=own,
        accumulated=accumulated,
        whole=side.run,
        tolerance=tolerance,
        max_noise=max_noise,
        is_lossless=traces.is_rewrite or not traces.is_twin,
        state_was_cut=side.tracer.shares_state and (traces.truth.was_split or isolated.was_split),
        float16_tensors=traces.float16 | isolated.float16,
    )


def judge_ops(traces: Traces, judge: OpJudge, keep_values: bool) -> Examination:
    """Where a runner confirms a fault with the op alone, `judge` takes the values of that run."""
    reference, examined, tracer = traces.reference, traces.examined, traces.examined.tracer

    def measure(values: Values) -> dict[int, Distance]:
        return traces.measure(values, judge.tolerance, judge.float16_tensors)

    def judge_all() -> tuple[OpError, ...]:
        errors = list(map(judge.judge, range(len(examined.slicer.names))))
        return judge_float16(errors, judge, tracer, reference.runner)

    ops = judge_all()
    suspects = [error.op.index for error in ops if error.status == "fault"]
    if suspects and examined.runner.confirms_faults_singly and len(ops) > 1 and not tracer.shares_state:
        for op in suspects:
            alone = tracer.isolated(examined.runner, [op], traces.given).values
            judge.isolated.values.update(alone)
            judge.own.update(measure(alone))
        ops = judge_all()
    ops = blame_unpackers(ops, judge, tracer, reference.runner, examined.runner, measure)
    outputs = examined.run.signature.outputs
    names = match_names(reference.run.signature.outputs, outputs)
    drifts = {name: judge.accumulated.get(outputs[own].index) for name, own in names.items()}
    return Examination(
        ops=ops,
        cases=traces.cases,
        first_fault=first_fault(ops),
        drifts={name: drift for name, drift in drifts.items() if drift is not None},
        mapping=examined.runner.mapping,
        notes=(*reference.runner.notes, *examined.runner.notes),
        values=traces.given if keep_values else {},
    )


def is_same_file(first: Run, second: Run) -> bool:
    if first.model is second.model:
        return True
    return first.model.size == second.model.size and first.model.sha256 == second.model.sha256


def _settled_ops(traces: Traces, accumulated: dict[int, Distance]) -> set[int]:
    """Those that got the reference's very inputs in the traced run, which has thus run them alone."""
    slicer = traces.examined.slicer
    if traces.is_twin or slicer.model.has_variables:
        return set()
    equal = {tensor for tensor, found in accumulated.items() if found.agreement == "same"}
    unequal = slicer.activations - equal
    return {
        op
        for op, (reads, writes) in enumerate(zip(slicer.reads, slicer.writes, strict=True))
        if writes and unequal.isdisjoint(reads) and all(tensor in accumulated for tensor in writes)
    }


def _judgeable(slicer: Slicer, given: Values) -> list[int]:
    """Ops with an output to compare, and those with none to read, which may still fail or set a variable."""
    outputs = ([t for t in writes if t in slicer.activations] for writes in slicer.writes)
    return [op for op, own in enumerate(outputs) if not own or any(tensor in given for tensor in own)]


def first_fault(ops: Sequence[OpError]) -> Op | None:
    faults = [error for error in ops if error.is_at_fault]
    raised = {e.op.opcode.index for e in faults if e.status == "rejected" and not shares_version(e.op)}
    return next((e.op for e in faults if not (e.op.opcode.index in raised and shares_version(e.op))), None)


def shares_version(op: Op) -> bool:
    """Whether the op declares a higher version than it needs, as it does when another raised their opcode."""
    return op.opcode.kind == "builtin" and 0 < (op.required_version or 0) < op.version
