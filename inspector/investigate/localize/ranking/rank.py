"""Putting the layers of a quantized file in order of their effect on the outputs, and judging them by it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import RunError
from inspector.investigate.compare.causes import examine_row
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.localize.ranking.blocks import blocks_of
from inspector.investigate.localize.ranking.effects import EffectFinder
from inspector.investigate.localize.ranking.grouping import layer_names, layers_of
from inspector.investigate.localize.ranking.layers import Cause, Layer
from inspector.investigate.localize.ranking.local_errors import LocalErrors, local_errors
from inspector.investigate.localize.ranking.losses import Losses, WholeEffect
from inspector.investigate.localize.ranking.steps import Step, by_error
from inspector.investigate.op_by_op.examine import Examination, first_fault
from inspector.investigate.op_by_op.op_errors import OpError, OpJudge
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.investigate.op_by_op.traced_cases import pick_cases_to_keep
from inspector.model.graph import Subgraph
from inspector.notes import Note, Wording
from inspector.progress import Progress
from inspector.runtimes.edgetpu.compiler import is_compiled
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run

MAX_STEPS = 512
"""Each costs up to one run of the float model."""


class RankingNote(Wording):
    STATEFUL = "Layers were not ranked, since the model has variables. Each op is judged by its own error."
    NOT_RUN = (
        "Layers were not ranked, since a part of the reference did not run alone: {message} Each op is "
        "judged by its own error."
    )
    TOO_MANY = (
        "The effect was measured for the {tried:,} ops with the largest errors, and not for {others:,}."
    )


@dataclass(frozen=True, kw_only=True)
class Ranking:
    examination: Examination
    """With each quantized op judged by its effect."""
    layers: tuple[Layer, ...] = ()
    effect: float | None = None
    """Of all layers together, over all cases. None if the layers could not be ranked."""


def is_quantized_copy(ours: Subgraph, theirs: Subgraph) -> bool:
    """Whether ours holds more numbers in few bits than theirs, whose activations are floats."""
    if ours.model is theirs.model or is_compiled(ours.model):
        return False
    is_computed = theirs.topology.producers >= 0
    if (_is_quantized(theirs) & is_computed).any():
        return False
    return _narrow_count(ours) > _narrow_count(theirs)


def _is_quantized(subgraph: Subgraph) -> NDArray[np.bool_]:
    tensors = subgraph.tensor_columns
    return np.asarray((tensors.first_scale > 0) & tensors.by_dtype(lambda dtype: "int" in dtype, bool))


def _narrow_count(subgraph: Subgraph) -> int:
    is_narrow = subgraph.tensor_columns.typed("float16", "bfloat16", "int4", "int2", "int8")
    return int((is_narrow | _is_quantized(subgraph)).sum())


def rank(
    comparison: Comparison,
    row: Row,
    staged: StagedModel | None,
    *,
    max_noise: float,
    progress: Progress | None,
    keep_values: bool,
) -> Ranking:
    """`staged` is the reference's file, if that is being held already."""
    reference = comparison.reference_row
    assert reference is not None
    options: dict[str, Any] = {"max_noise": max_noise, "progress": progress, "keep_values": keep_values}
    if reference.run.model.has_variables or row.run.model.has_variables:
        examination = examine_row(comparison, row, **options)
        return Ranking(examination=_with_note(examination, RankingNote.STATEFUL()))
    if staged is None:
        runner = runner_for(reference.runtime)
        with StagedModel(runner, subgraph_of(reference.run), comparison.timeout) as own:
            return rank(comparison, row, own, **options)

    whole = WholeEffect(comparison, row, max_noise)
    cases = pick_cases_to_keep(row.run, row.errors, whole.worst_cases(), staged.slicer)
    if progress:
        progress(0, 1, f"Tracing {reference.runtime} and {row.runtime}")
    local = local_errors(comparison, row, staged, cases, max_noise=max_noise, keep_values=keep_values)
    try:
        return _rank(whole, local, progress)
    except RunError as error:
        return Ranking(examination=_with_note(local.examination, RankingNote.NOT_RUN(message=error)))


def subgraph_of(run: Run) -> Subgraph:
    return run.model.subgraphs[run.signature.subgraph]


def _with_note(examination: Examination, note: Note) -> Examination:
    return replace(examination, notes=(*examination.notes, note))


def _rank(whole: WholeEffect, local: LocalErrors, progress: Progress | None) -> Ranking:
    twins, judge, examination, steps = local.twins, local.judge, local.examination, local.steps()
    outputs = {name: whole.signature.outputs[name].index for name in whole.outputs}
    if not outputs or not twins.truth.keys() >= set(outputs.values()):
        raise RunError("Its outputs could not be traced.")
    left_out, names = _smallest(steps), layer_names(judge)

    finder = EffectFinder(twins, whole.meter, whole.tasks, whole.signature, outputs, progress)
    losses = Losses(whole, examination.cases, judge, finder)
    screened = finder.screen([step for step in steps if step not in left_out])
    blocks = blocks_of(
        {each.step: each.effect for each in screened}, losses.notable, twins, local.examined, names
    )
    joined = {part for block in blocks for part in block.parts}
    screened = [*finder.screen(blocks), *(each for each in screened if each.step not in joined)]
    tried = finder.refine(screened, judge.max_noise)
    wrong = {step: cause for step in by_error(steps) if (cause := losses.wrong_in_itself(step))}
    findings = [losses.finding(each, place, wrong) for place, each in enumerate(tried)]

    causes = {step.op.index: cause for step, cause in wrong.items()}
    causes |= {each.op.index: each.cause for each in reversed(findings) if each.is_at_fault and each.cause}
    judged = {step.tensor.index for step in steps} - {step.tensor.index for step in left_out}
    ops = tuple(_judged_again(error, judge, causes, judged) for error in examination.ops)
    examination = replace(examination, ops=ops, first_fault=first_fault(ops))
    if left_out:
        examination = _with_note(examination, RankingNote.TOO_MANY(tried=MAX_STEPS, others=len(left_out)))
    return Ranking(examination=examination, layers=layers_of(findings, judge, names, ops), effect=whole.total)


def _smallest(steps: Sequence[Step]) -> set[Step]:
    """Those beyond the limit. Within it, no error need be known before the first step is run."""
    return set(by_error(steps)[MAX_STEPS:]) if len(steps) > MAX_STEPS else set()


def _judged_again(error: OpError, judge: OpJudge, causes: dict[int, Cause], judged: set[int]) -> OpError:
    """An op that holds its numbers as the reference does keeps its verdict, which is the stricter one."""
    index = error.op.index
    if error.float16_limit or error.status not in ("same", "rounding", "inherits", "fault"):
        return error
    if index in causes:
        return replace(error, status="fault", message=causes[index].message)
    outputs = [tensor for tensor in judge.examined.writes[index] if tensor in judge.given]
    if error.status == "fault" and judged.issuperset(outputs) and judge.has_other_encoding(error.op):
        return replace(error, status="rounding", message="Quantization accounts for its error.")
    return error
