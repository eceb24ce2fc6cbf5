"""Where two runs of one network disagree, and what that amounts to."""

from dataclasses import replace
from functools import partial

from inspector.accuracy.criteria import Criteria
from inspector.errors import RunError, UnavailableError
from inspector.investigate.compare.causes import (
    doubt_about_rounding,
    examine_row,
    may_be_rounding,
    with_cause,
)
from inspector.investigate.compare.compare import compare_outputs
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.localize.ranking.rank import is_quantized_copy, rank, subgraph_of
from inspector.investigate.localize.result import Localization, LocalizeOutcome
from inspector.investigate.op_by_op.examine import Examination, is_same_file
from inspector.investigate.op_by_op.op_errors import MAX_NOISE
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.investigate.op_by_op.staged_runner import StagedRunner
from inspector.model.model import Model
from inspector.progress import Progress
from inspector.results import Call
from inspector.runtimes.edgetpu.compiler import is_compiled
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runner import Runner
from inspector.targets.edgetpu.mapping import EdgeTpuMapping, recover_mapping


def localize_entries(
    entries: list[tuple[str, Model]],
    inputs: Inputs,
    criteria: Criteria,
    *,
    max_noise: float,
    signature: str | None,
    timeout: float,
    progress: Progress | None,
) -> Localization:
    """`entries` are the reference and the other, each a runtime's name and its file."""
    (runtime, theirs), (other, ours) = entries
    run_both = partial(
        compare_outputs, theirs, entries, inputs, criteria, signature=signature, timeout=timeout
    )
    if not _will_be_ranked(ours, theirs, signature):
        return localize_comparison(run_both(), max_noise=max_noise, progress=progress)
    reference = runner_for(runtime)
    with StagedModel(reference, theirs.subgraphs[0], timeout) as staged:
        # Stages may round unlike the whole file in the last bits, and a user's tolerance may be that fine.
        runner = StagedRunner(reference.name, staged) if criteria.tolerance is None else None
        comparison = run_both(
            first_runner=runner, at_once=_may_run_at_once(reference, runner_for(other), timeout)
        )
        return localize_comparison(comparison, max_noise=max_noise, progress=progress, staged=staged)


def _may_run_at_once(theirs: Runner, ours: Runner, timeout: float) -> bool:
    """A second thread cannot be interrupted while it installs, and a device serves one process at a time."""
    return theirs.is_installed and ours.is_installed and not ours.piece_runner(timeout).holds_a_device


def _will_be_ranked(ours: Model, theirs: Model, signature: str | None) -> bool:
    """In the usual case this is known in advance, and the float file is made ready during the comparison."""
    if not (ours.subgraphs and theirs.subgraphs) or theirs.signature(signature).subgraph:
        return False
    return is_quantized_copy(ours.subgraphs[0], theirs.subgraphs[0]) and not theirs.has_variables


def localize_comparison(
    comparison: Comparison,
    *,
    max_noise: float = MAX_NOISE,
    progress: Progress | None = None,
    keep_values: bool = False,
    staged: StagedModel | None = None,
) -> Localization:
    """`localize`, for two rows that have already been run. It is not repeated if `compare` has done it."""
    good, bad = _roles(comparison)
    examination, ranking = bad.examination, None
    if examination is None and bad.run.ok and is_quantized_copy(subgraph_of(bad.run), subgraph_of(good.run)):
        ranking = rank(
            comparison, bad, staged, max_noise=max_noise, progress=progress, keep_values=keep_values
        )
        examination = ranking.examination
    elif examination is None:
        examination = examine_row(
            comparison, bad, max_noise=max_noise, progress=progress, keep_values=keep_values
        )
        if may_be_rounding(comparison, bad):
            bad = with_cause(comparison, bad, examination)
            comparison = replace(
                comparison, rows=tuple(good if row is good else bad for row in comparison.rows)
            )
    ops, first = examination.ops, examination.first_fault
    if first is None and bad.status == "unavailable":
        raise UnavailableError(f"No op is at fault on {bad.runtime}. {bad.message}")
    effect = ranking.effect if ranking else None
    return Localization(
        call=_call(comparison, max_noise),
        model=bad.run.model,
        reference_model=bad.run.model if is_same_file(good.run, bad.run) else good.run.model,
        reference=good.runtime,
        other=bad.runtime,
        outcome="fault" if first else _outcome(comparison, good, bad, examination, effect, max_noise),
        first=first,
        first_difference=next((e.op for e in ops if e.is_at_fault or (e.own and e.own.share)), None),
        ops=ops,
        comparison=comparison,
        cases=tuple(good.run.cases[case] for case in examination.cases),
        tolerance=comparison.tolerance,
        max_noise=max_noise,
        notes=tuple(dict.fromkeys([*comparison.notes_for_a_search, *examination.notes])),
        layers=ranking.layers if ranking else (),
        effect=effect,
        mapping=_mapping(good.run.model, bad.run.model)
        if examination.mapping is None
        else examination.mapping,
        values=examination.values,
    )


def _call(comparison: Comparison, max_noise: float) -> Call | None:
    if comparison.call is None:
        return None
    arguments = {**comparison.call.arguments, "max_noise": max_noise}
    del arguments["expected"]
    return replace(comparison.call, function="localize", arguments=arguments)


def _roles(comparison: Comparison) -> tuple[Row, Row]:
    """The reference is the first that ran."""
    rows = comparison.rows
    for row in rows:
        if row.status == "unavailable" and not row.errors:
            raise UnavailableError(f"{row.runtime} cannot be used: {row.message}")
    if comparison.reference is None:
        reasons = "".join(f"\n{row.runtime} ({row.status}): {row.message}" for row in rows)
        raise RunError(f"Neither runtime ran the model, so there is no reference. Try `reduce`.{reasons}")
    return (rows[0], rows[1]) if rows[0].is_reference else (rows[1], rows[0])


def _outcome(
    comparison: Comparison,
    reference: Row,
    whole: Row,
    examination: Examination,
    effect: float | None,
    max_noise: float,
) -> LocalizeOutcome:
    """When no op is at fault. `effect` is that of all layers together, if they were ranked."""
    ops = examination.ops
    rounds = any(error.own and error.own.share for error in ops)
    if whole.ok:
        return "rounding" if rounds or whole.status != "same" else "same"
    if whole.status != "differs" or not rounds or doubt_about_rounding(comparison, whole, examination):
        return "unexplained"
    if is_same_file(reference.run, whole.run) or comparison.criteria.bars:
        return "accumulated"
    if effect is not None:
        return "accumulated" if effect > max_noise or comparison.criteria.tolerance else "rounding"
    # Two files are held to the noise bound, at their outputs as at each op.
    ends = [ops[tensor.producer.index] for tensor in whole.run.signature.outputs.values() if tensor.producer]
    return "rounding" if all(end.status in ("same", "rounding") for end in ends) else "accumulated"


def _mapping(source: Model, examined: Model) -> EdgeTpuMapping | None:
    return recover_mapping(source, examined) if is_compiled(examined) and not is_compiled(source) else None
