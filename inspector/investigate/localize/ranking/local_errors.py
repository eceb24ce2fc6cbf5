"""Running every op of a quantized file and of its float one on the same inputs."""

from collections.abc import Sequence
from dataclasses import dataclass

from inspector.accuracy.distance import Distance, Values
from inspector.errors import RunError
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.localize.ranking.steps import Step, input_steps, steps_of
from inspector.investigate.op_by_op.activations import Activations
from inspector.investigate.op_by_op.examine import Examination, judge_of, judge_ops, run_ops_alone
from inspector.investigate.op_by_op.op_errors import OpJudge
from inspector.investigate.op_by_op.rounded_inputs import Twins
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.investigate.op_by_op.traces import Side, trace_both
from inspector.model.edit.slicing import Slicer


@dataclass(frozen=True, kw_only=True)
class LocalErrors:
    examination: Examination
    """With each op judged by its own error."""
    judge: OpJudge
    twins: Twins
    examined: Side
    ideal: Values | RunError
    """What the float ops make of the rounded inputs, or why they did not run."""

    def steps(self) -> list[Step]:
        """For every tensor that could be compared. Raises RunError."""
        if isinstance(self.ideal, RunError):
            raise self.ideal
        return [*input_steps(self.twins), *steps_of(self.twins, self.ideal, self.judge.isolated.values)]


def local_errors(
    comparison: Comparison,
    row: Row,
    staged: StagedModel,
    cases: Sequence[int],
    *,
    max_noise: float,
    keep_values: bool,
) -> LocalErrors:
    """`staged` is the reference's file."""
    assert comparison.reference_row is not None
    slicers = staged.slicer, Slicer(row.run.model, row.run.signature.subgraph)
    traces = trace_both(
        comparison.reference_row.run, row.run, slicers, cases, timeout=comparison.timeout, staged=staged
    )
    tolerance, examined = comparison.criteria.tolerance, traces.examined
    twins = Twins(
        examined=traces.examined.slicer,
        staged=staged,
        counterparts=traces.counterparts,
        truth=traces.truth.values,
        given=traces.given,
    )

    def run_float_ops() -> Values | RunError:
        try:
            return twins.ideal()
        except RunError as error:
            return error

    # The float ops' outputs take much memory, so each of these lets go of what it can.
    def measure_drift() -> dict[int, Distance]:
        accumulated = traces.accumulated(tolerance)
        traces.chained.values.clear()  # nothing else reads them
        return accumulated

    def run_quantized_ops() -> tuple[Activations, dict[int, Distance]]:
        isolated = run_ops_alone(traces)
        if staged.is_large:
            examined.runner.unload(row.run.model)
        return isolated, traces.own_errors(isolated, tolerance)

    (ideal, accumulated), (isolated, own) = staged.beside(
        lambda: staged.beside(run_float_ops, measure_drift), run_quantized_ops
    )
    judge = judge_of(traces, isolated, own, accumulated, tolerance, max_noise)
    examination = judge_ops(traces, judge, keep_values)
    return LocalErrors(examination=examination, judge=judge, twins=twins, examined=examined, ideal=ideal)
