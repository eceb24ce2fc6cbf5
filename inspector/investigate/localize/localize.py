"""Finding the op at which two runtimes, kernel sets or files of one network disagree."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, RunError, UnavailableError
from inspector.investigate.compare.compare import compare
from inspector.investigate.compare.result import Comparison, Row, RuntimeChoice
from inspector.investigate.localize.result import Localization, LocalizeOutcome
from inspector.investigate.op_by_op.activations import (
    Activations,
    Tracer,
    Values,
    activation_count,
    input_values,
)
from inspector.investigate.op_by_op.counterparts import find_counterparts
from inspector.investigate.op_by_op.op_errors import MAX_NOISE, OpError, OpJudge
from inspector.investigate.op_by_op.unpacking import blame_unpackers
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Op
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.values import recode
from inspector.results import Call
from inspector.runtimes.edgetpu.compiler import is_compiled
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.edgetpu.mapping import EdgeTpuMapping, recover_mapping

Progress = Callable[[int, int, str], None]

DEFAULT_RUNTIMES = ("litert:reference", "litert")
TRACED_CASES = 8
TRACE_BUDGET = 2**26
"""Activation values over all traced cases. A larger model gets fewer cases, but at least one."""
_DRIFT_MARGIN = 10
"""Only some of the cases are traced, and the worst may not be among them."""


def localize(
    model: ModelLike | Mapping[str, ModelLike],
    on: Sequence[RuntimeChoice] | None = None,
    inputs: Any = None,
    *,
    against: ModelLike | None = None,
    cases: Iterable[Any] | int | None = None,
    tolerance: Tolerance | None = None,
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
    options: dict[str, Any] = {"signature": signature, "seed": seed, "shapes": shapes, "timeout": timeout}
    comparison = compare(entries[0][1], entries, inputs, cases=cases, tolerance=tolerance, **options)
    return localize_comparison(comparison, max_noise=max_noise, timeout=timeout, progress=progress)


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
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
    keep_values: bool = False,
) -> Localization:
    """`localize`, for two rows that have already been run."""
    good, bad = _roles(comparison)
    reference_runner, runner = (runner_for(row.runtime).piece_runner(timeout, row.run) for row in (good, bad))
    mapping = _mapping(good.run.model, bad.run.model) if runner.mapping is None else runner.mapping
    examined = Slicer(bad.run.model, bad.run.signature.subgraph)
    is_twin = good.run.model is not bad.run.model and good.run.model.sha256 != bad.run.model.sha256
    reference = Slicer(good.run.model, good.run.signature.subgraph) if is_twin else examined
    counterparts = find_counterparts(examined, reference, (bad.run.signature, good.run.signature))
    picked = _pick_cases(bad, examined)
    tracer = Tracer(examined, len(picked))
    reference_tracer = Tracer(reference, len(picked)) if is_twin else tracer

    def announce(tracer: Tracer, phase: int, step: str) -> None:
        total, size = len(examined.names), len(tracer.slicer.names)
        if progress:
            tracer.on_progress = lambda op: progress(phase * total + op * total // size, 3 * total, step)

    def inputs_of(run: Run) -> Values:
        return input_values(run.signature, [run.cases[case] for case in picked])

    announce(reference_tracer, 0, f"Tracing {good.runtime}")
    truth = reference_tracer.chained(reference_runner, inputs_of(good.run))
    given = _translate(truth.values, counterparts, reference, examined)
    announce(tracer, 1, f"Running each op alone on {bad.runtime}")
    isolated = tracer.isolated(runner, _judgeable(examined, given), given)
    announce(tracer, 2, f"Tracing {bad.runtime}")
    chained = tracer.chained(runner, inputs_of(bad.run)) if bad.run.ok else Activations()
    judge = OpJudge(
        examined=examined,
        reference=reference,
        counterparts=counterparts,
        truth=truth,
        given=given,
        isolated=isolated,
        chained=chained,
        whole=bad.run,
        tolerance=comparison.tolerance,
        max_noise=max_noise,
        state_was_cut=tracer.shares_state and (truth.was_split or isolated.was_split),
    )
    ops = tuple(map(judge.judge, range(len(examined.names))))
    ops = blame_unpackers(ops, judge, tracer, reference_runner, runner)
    first = _first_fault(ops)
    return Localization(
        call=_call(comparison, max_noise),
        model=examined.model,
        reference_model=reference.model,
        reference=good.runtime,
        other=bad.runtime,
        outcome="fault" if first else _outcome(ops, bad, is_twin),
        first=first,
        first_difference=next((e.op for e in ops if e.is_at_fault or (e.own and e.own.share)), None),
        ops=ops,
        comparison=comparison,
        cases=tuple(good.run.cases[case] for case in picked),
        tolerance=comparison.tolerance,
        max_noise=max_noise,
        notes=comparison.notes_for_a_search,
        mapping=mapping,
        values=given if keep_values else {},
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
        if row.status == "unavailable":
            raise UnavailableError(f"{row.runtime} cannot be used: {row.message}")
    if comparison.reference is None:
        reasons = "".join(f"\n{row.runtime} ({row.status}): {row.message}" for row in rows)
        raise RunError(f"Neither runtime ran the model, so there is no reference. Try `reduce`.{reasons}")
    return (rows[0], rows[1]) if rows[0].is_reference else (rows[1], rows[0])


def _pick_cases(row: Row, slicer: Slicer) -> list[int]:
    """Those that go wrong come first. A stateful model needs all that lead up to one."""
    run = row.run
    wrong = sorted({case for error in row.errors for case in error.wrong_cases})
    if not run.ok:
        wrong.append(len(run.results))
    size = activation_count(slicer, range(len(slicer.names)))
    count = max(1, min(TRACED_CASES, TRACE_BUDGET // max(size, 1), len(run.cases)))
    if run.model.is_stateful:
        return list(range(max(count, min(wrong, default=0) + 1)))
    return list(dict.fromkeys([*wrong, *range(len(run.cases))]))[:count]


def _translate(values: Values, counterparts: dict[int, int], reference: Slicer, examined: Slicer) -> Values:
    if reference is examined:
        return values
    return {
        own: [recode(case, reference.tensor(other), examined.tensor(own)) for case in values[other]]
        for own, other in counterparts.items()
        if other in values
    }


def _judgeable(slicer: Slicer, given: Values) -> list[int]:
    """Ops with an output to compare, and those with none to read, which may still fail or set a variable."""
    outputs = ([t for t in writes if t in slicer.activations] for writes in slicer.writes)
    return [op for op, own in enumerate(outputs) if not own or any(tensor in given for tensor in own)]


def _first_fault(ops: Sequence[OpError]) -> Op | None:
    faults = [error for error in ops if error.is_at_fault]
    raised = {e.op.opcode.index for e in faults if e.status == "rejected" and not shares_version(e.op)}
    return next((e.op for e in faults if not (e.op.opcode.index in raised and shares_version(e.op))), None)


def shares_version(op: Op) -> bool:
    """Whether the op declares a higher version than it needs, as it does when another raised their opcode."""
    return op.opcode.kind == "builtin" and 0 < (op.required_version or 0) < op.version


def _outcome(ops: Sequence[OpError], whole: Row, is_twin: bool) -> LocalizeOutcome:
    """When no op is at fault."""
    rounds = any(error.own and error.own.share for error in ops)
    if whole.ok:
        return "rounding" if rounds or whole.status == "close" else "same"
    if whole.status != "differs" or not rounds or any(error.problem for error in whole.errors):
        return "unexplained"
    # Rounding explains the outputs only if the traced run, of which every step was checked, drifts as far.
    outputs = whole.run.signature.outputs
    for error in whole.errors:
        if error.status == "differs":
            producer = outputs[error.name].producer if error.name in outputs else None
            drift = ops[producer.index].accumulated if producer else None
            largest = max((e.accumulated.max_error for e in ops if e.accumulated), default=0)
            if (drift.max_error if drift else largest) * _DRIFT_MARGIN < (error.max_error or 0):
                return "unexplained"
    is_blind = any(e.status == "unmeasured" and e.accumulated and e.accumulated.share for e in ops)
    if is_blind:
        return "unexplained"
    ends = [ops[tensor.producer.index] for tensor in outputs.values() if tensor.producer]
    # Two files are held to the noise bound, at their outputs as at each op.
    is_quiet = is_twin and all(end.status in ("same", "rounding") for end in ends)
    return "rounding" if is_quiet else "accumulated"


def _mapping(source: Model, examined: Model) -> EdgeTpuMapping | None:
    return recover_mapping(source, examined) if is_compiled(examined) and not is_compiled(source) else None
