"""Finding the op at which two runtimes, kernel sets or files of one network disagree."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, RunError, UnavailableError
from inspector.investigate.compare.causes import (
    doubt_about_rounding,
    examine_row,
    may_be_rounding,
    with_cause,
)
from inspector.investigate.compare.compare import compare_outputs
from inspector.investigate.compare.result import Comparison, Row, RuntimeChoice
from inspector.investigate.localize.result import Localization, LocalizeOutcome
from inspector.investigate.op_by_op.examine import Examination, Progress, is_same_file
from inspector.investigate.op_by_op.op_errors import MAX_NOISE
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.results import Call
from inspector.runtimes.edgetpu.compiler import is_compiled
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.edgetpu.mapping import EdgeTpuMapping, recover_mapping

DEFAULT_RUNTIMES = ("litert:reference", "litert")


def localize(
    model: ModelLike | Mapping[str, ModelLike],
    on: Sequence[RuntimeChoice] | None = None,
    inputs: Any = None,
    *,
    against: ModelLike | None = None,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    tolerance: Tolerance | None = None,
    task: TaskChoice = None,
    bar: str | Sequence[str] | None = None,
    max_noise: float = MAX_NOISE,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Localization:
    """Feed each op the reference's inputs on the other runtime, and name the first that is wrong itself.

    `on` is the reference and the other, each a name or (name, model) as in `compare`. `against` gives the
    reference a file of its own, such as the float twin of a quantized model. Where the two hold numbers
    differently, an op is at fault if its error is over `max_noise` of the signal.
    `progress(done, total, step)` is called between runs.
    """
    if not max_noise >= 0:
        raise InputError(f"max_noise is a share of the signal, such as 0.1, not {max_noise}.")
    entries = _entries(model, on, against)
    chosen = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    criteria = Criteria.from_arguments(tolerance, task, bar)
    comparison = compare_outputs(
        entries[0][1], entries, chosen, criteria, signature=signature, timeout=timeout
    )
    return localize_comparison(comparison, max_noise=max_noise, progress=progress)


def _entries(
    model: Any, on: Sequence[RuntimeChoice] | None, against: ModelLike | None
) -> list[tuple[str, Model]]:
    if isinstance(model, Mapping):
        if on is not None or against is not None:
            raise InputError("A mapping already names the runtimes and files. Leave out `on` and `against`.")
        model, on = None, list(model.items())
    usual = DEFAULT_RUNTIMES if against is None else ["litert"]
    names: list[RuntimeChoice] = [on] if isinstance(on, str) else list(on or usual)
    if len(names) == 1 and against is not None:
        names.append(names[0])
    if len(names) != 2:
        raise InputError(f"Name two runtimes, the reference and the one to examine, not {len(names)}.")
    own: Any = None if model is None else load(model)
    files = [own if against is None else load(against), own]
    return [
        (entry[0], load(entry[1])) if isinstance(entry, tuple | list) else (entry, file)
        for entry, file in zip(names, files, strict=True)
    ]


def localize_comparison(
    comparison: Comparison,
    *,
    max_noise: float = MAX_NOISE,
    progress: Progress | None = None,
    keep_values: bool = False,
) -> Localization:
    """`localize`, for two rows that have already been run. It is not repeated if `compare` has done it."""
    good, bad = _roles(comparison)
    examination = bad.examination
    if examination is None:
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
    return Localization(
        call=_call(comparison, max_noise),
        model=bad.run.model,
        reference_model=bad.run.model if is_same_file(good.run, bad.run) else good.run.model,
        reference=good.runtime,
        other=bad.runtime,
        outcome="fault" if first else _outcome(comparison, good, bad, examination),
        first=first,
        first_difference=next((e.op for e in ops if e.is_at_fault or (e.own and e.own.share)), None),
        ops=ops,
        comparison=comparison,
        cases=tuple(good.run.cases[case] for case in examination.cases),
        tolerance=comparison.tolerance,
        max_noise=max_noise,
        notes=tuple(dict.fromkeys([*comparison.notes_for_a_search, *examination.notes])),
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


def _outcome(comparison: Comparison, reference: Row, whole: Row, examination: Examination) -> LocalizeOutcome:
    """When no op is at fault."""
    ops = examination.ops
    rounds = any(error.own and error.own.share for error in ops)
    if whole.ok:
        return "rounding" if rounds or whole.status != "same" else "same"
    if whole.status != "differs" or not rounds or doubt_about_rounding(comparison, whole, examination):
        return "unexplained"
    if is_same_file(reference.run, whole.run) or comparison.criteria.bars:
        return "accumulated"
    # Two files are held to the noise bound, at their outputs as at each op.
    ends = [ops[tensor.producer.index] for tensor in whole.run.signature.outputs.values() if tensor.producer]
    return "rounding" if all(end.status in ("same", "rounding") for end in ends) else "accumulated"


def _mapping(source: Model, examined: Model) -> EdgeTpuMapping | None:
    return recover_mapping(source, examined) if is_compiled(examined) and not is_compiled(source) else None
