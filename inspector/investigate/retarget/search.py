"""Plan, run, and plan again around whatever the real target turns out not to handle."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.statuses import STOPS
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, ModelError, RunError, UnavailableError
from inspector.investigate.compare.causes import with_causes
from inspector.investigate.compare.result import Comparison
from inspector.investigate.localize.localize import localize
from inspector.investigate.retarget.alone import exact_function, measure_alone
from inspector.investigate.retarget.builds import runnable_stand_ins, with_build_obstacles
from inspector.investigate.retarget.draft import OpKey
from inspector.investigate.retarget.plan import Goal, Plan, make_plan
from inspector.investigate.retarget.repairs import repaired
from inspector.investigate.retarget.result import Retargeting, RetargetStatus, Rewrite
from inspector.investigate.retarget.verify import (
    Verifier,
    agreement,
    choose_cases,
    is_blind,
    known_faults,
    rounds_its_input,
    signatures_of,
    trusted_form,
)
from inspector.model.edit.tree import OUTSIDE_MARK
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.notes import WEAK_OUTPUTS, Note, NoteKind
from inspector.results import Call
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.registry import built_in_names, runner_for
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.builds.target import BuildTarget
from inspector.targets.edgetpu.check import COMPILED_OP, COMPILER_RELEASE, check_edgetpu
from inspector.targets.registry import TargetLike, target_for
from inspector.targets.release.check import check_release
from inspector.targets.target import Target
from inspector.versioning.support import releases, support_for

EDGETPU = "edgetpu"
MAX_ATTEMPTS = 32
_DAMAGE = ("bad_index", "scale_count")
"""No release loads such a file, so there is no right answer for a rewrite to keep."""
_NODE = re.compile(r"Node number (\d+) \((\w+)\)")


def retarget(
    model: ModelLike,
    target: TargetLike,
    inputs: Any = None,
    *,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    reference: str | None = None,
    tolerance: Tolerance | None = None,
    task: TaskChoice = None,
    bar: str | Sequence[str] | None = None,
    verify: bool = True,
    allow_lossy: bool = True,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
) -> Retargeting:
    """Rewrite a model so that `target` takes it, run it there, and compare it with the original.

    `target` is a release, a registered runtime, an op list, "edgetpu", or a build as `check` takes it, whose
    stand-ins then run the result. `reference` runs the original: by default litert, or the newest release
    that can. Every signature is compared; the inputs, `task` and `bar` are for the one that `signature`
    names. `allow_lossy=False` keeps an op on the CPU where the form that maps to the Edge TPU would cost
    accuracy. `verify=False` installs and runs nothing.
    """
    given, resolved = load(model), target_for(target)
    build = resolved.build if isinstance(resolved, BuildTarget) else None
    stand_ins = runnable_stand_ins(build, given) if build else []
    goal = Goal(stand_ins[0].support) if stand_ins else _goal(resolved, allow_lossy)
    runtime, *other_runtimes = dict.fromkeys(each.runtime for each in stand_ins) or [_runtime(goal)]
    _require_rewritable(given, goal)
    original, repairs = repaired(given, goal.support)
    chosen = original.signature(signature)
    criteria = Criteria.from_arguments(tolerance, task, bar)
    tasks = criteria.tasks_for(chosen)
    wanted = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    reference = reference or _reference_for(original)
    verifier = Verifier(reference, runtime, criteria, seed, timeout, is_seeded=wanted.given is None)
    runner_for(verifier.reference).require_any_model()  # a misspelt name is refused here too, before any work
    plan, notes = make_plan(original, goal), verifier.notes
    if build:
        plan = with_build_obstacles(plan, build)
        notes += build.notes
    comparisons: list[Comparison] = []
    rewrites = plan.rewrites
    if not verify or not verifier.target:
        notes.append(NoteKind.NOTHING_RUN() if verifier.target else NoteKind.OP_LIST_NOT_RUN())
    elif not plan.unfixed:
        verifier = verifier.with_working_reference(trusted_form(original, verifier.reference))
        entries = {each.subgraph: each for each in [*signatures_of(original), chosen]}
        all_cases = {
            each.key: choose_cases(verifier, original, each, wanted if each == chosen else Inputs(seed=seed))
            for each in entries.values()
        }
        plan, comparisons = _search(verifier, goal, plan, all_cases, chosen.key)
        if build:
            plan = with_build_obstacles(plan, build)
        for other in () if plan.unfixed else other_runtimes:
            comparisons += _compared(replace(verifier, target=other), plan, all_cases, chosen.key)
        rewrites = plan.rewrites
        if not plan.unfixed and all(row.run.ok for row in comparisons[0].rows):
            rewrites = measure_alone(verifier, plan.draft, rewrites, next(iter(all_cases.values())))
            if goal.for_edgetpu:
                comparisons += _on_device(replace(verifier, criteria=comparisons[0].criteria), comparisons[0])
    status = _status(plan, rewrites, comparisons, goal)
    if comparisons and known_faults(comparisons[0].model, verifier.reference):
        status = "unverified" if status in ("verified", "differs") else status
        notes.append(NoteKind.REFERENCE_KNOWN_WRONG(reference=verifier.reference))
    notes += _notes(verifier, goal, original, rewrites, comparisons)
    options: dict[str, Any] = {
        "reference": verifier.reference,
        **criteria.as_arguments(tasks),
        "verify": verify,
        "timeout": timeout,
    }
    options |= {"allow_lossy": allow_lossy, "signature": signature, "seed": seed, "shapes": shapes}
    arguments = {"model": given, "target": EDGETPU if goal.for_edgetpu else build or goal.support, **options}
    return Retargeting(
        call=_call(arguments, plan.model, chosen, comparisons),
        repairs=repairs,
        dropped_metadata=tuple(name for name in given.metadata if _is_dropped(name, plan.model)),
        original=given,
        model=plan.model,
        target=resolved.name,
        status=status,
        rewrites=tuple(rewrites),
        unfixed=tuple(plan.unfixed),
        comparisons=tuple(comparisons),
        notes=tuple(dict.fromkeys(notes)),
        placement=check_edgetpu(plan.model) if goal.for_edgetpu else None,
        support=goal.support,
        stand_ins=tuple(stand_ins),
    )


def _call(
    arguments: dict[str, Any], result: Model, chosen: Signature, comparisons: Sequence[Comparison]
) -> Call:
    for comparison in comparisons:
        reference, row = comparison.rows
        if reference.run.signature.subgraph == chosen.subgraph:
            as_run = {"cases": reference.run.cases or None, "shapes": None}
            failing = comparison.call.failing_cases if comparison.call else row.worst_cases
            return Call("retarget", arguments | as_run, failing, [result])
    return Call("retarget", arguments, products=[result])


def _is_dropped(name: str, result: Model) -> bool:
    """The mark of weights outside the flatbuffer is no loss once they are inside."""
    return name not in result.metadata and name != OUTSIDE_MARK


def _goal(target: Target, allow_lossy: bool) -> Goal:
    if target.name == EDGETPU:
        return Goal(support_for(COMPILER_RELEASE), for_edgetpu=True, allow_lossy=allow_lossy)
    if target.support is None:
        raise InputError(
            f"There are no rewrites for {target.name!r}. Name a release, a build, a registered runtime, "
            "an op list, 'micro' or 'edgetpu'."
        )
    return Goal(target.support)


def _runtime(goal: Goal) -> str:
    """The one that runs the result. Empty for an op list."""
    return "" if goal.support.listed else goal.support.name


def _require_rewritable(model: Model, goal: Goal) -> None:
    if model.format != "tflite":
        raise InputError(f"{model.name} is a Circle model, which no TFLite reads. Use its .tflite source.")
    if goal.for_edgetpu and any(opcode.name == COMPILED_OP for opcode in model.opcodes):
        raise InputError(f"{model.name} is already compiled. Retarget the model that it was compiled from.")
    if "COMPRESSION_METADATA" in model.metadata:
        raise InputError(f"{model.name} has weights compressed for TFLite Micro. Retarget it uncompressed.")
    if not model.subgraphs:
        raise ModelError(f"{model.name} has no subgraph, so there is nothing to rewrite.")
    if damage := next((problem for problem in model.problems if problem.kind in _DAMAGE), None):
        raise ModelError(f"{model.name} is damaged, and cannot be rewritten: {damage.message}")


def _reference_for(model: Model) -> str:
    def runs_it(name: str) -> bool:
        return check_release(model, name).ok

    return next(
        (name for name in reversed(releases()) if name in built_in_names() and runs_it(name)), "litert"
    )


def _baselines(verifier: Verifier, plan: Plan) -> list[Model]:
    """The original; then, if it has ops whose integer kernels are inexact, the same with those exact."""
    original = plan.draft.original
    places = [(each.subgraph, each.op_index) for each in plan.rewrites if each.kinds != ("restamp",)]
    ops = {place: original.subgraphs[place[0]].ops[place[1]] for place in places}
    inexact = [place for place, op in ops.items() if exact_function(op) or rounds_its_input(op)]
    trusted = trusted_form(original, verifier.reference)
    return [trusted, trusted_form(original, verifier.reference, inexact)] if inexact else [trusted]


def _compared(
    verifier: Verifier, plan: Plan, all_cases: Mapping[str | None, Sequence[Arrays]], chosen: str | None
) -> list[Comparison]:
    """One for each signature."""
    baselines = _baselines(verifier, plan)
    return [
        agreement(
            verifier if key == chosen else verifier.without_tasks(), baselines, plan.model, cases or 1, key
        )
        for key, cases in all_cases.items()
    ]


def _search(
    verifier: Verifier,
    goal: Goal,
    plan: Plan,
    all_cases: Mapping[str | None, Sequence[Arrays]],
    chosen: str | None,
) -> tuple[Plan, list[Comparison]]:
    faults: dict[OpKey, str] = {}
    for attempt in itertools.count(1):
        comparisons = _compared(verifier, plan, all_cases, chosen)
        found = {key: why for each in comparisons for key, why in _faults(verifier, plan, each).items()}
        if found.keys() <= faults.keys() or attempt == MAX_ATTEMPTS:
            break
        faults |= found
        plan = make_plan(plan.draft.original, goal, faults)
        if plan.unfixed:
            break
    return plan, comparisons


def _faults(verifier: Verifier, plan: Plan, comparison: Comparison) -> dict[OpKey, str]:
    """The ops that the target itself gets wrong or fails on. Versions do not predict all of them."""
    reference, row = comparison.rows
    if not reference.run.ok or row.ok or row.status in ("unavailable", "timeout"):
        return {}
    keys, model, faults = plan.draft.keys, plan.model, {}
    if named := _NODE.search(row.message):
        # The first node named is the innermost, and its subgraph is not given.
        index, said = int(named[1]), row.message[: named.start()].strip() or row.message
        for subgraph in model.subgraphs:
            if index < len(subgraph.ops) and subgraph.ops[index].name == named[2]:
                faults[keys[subgraph.index][index]] = f"{verifier.target} fails on it: {said}"
    if faults and len(model.subgraphs) > 1:
        return faults
    try:
        located = localize(
            model,
            [reference.runtime, verifier.target],
            cases=reference.run.cases,
            tolerance=comparison.criteria.tolerance,
            signature=row.run.signature.key,
            timeout=verifier.timeout,
        )
    except (RunError, UnavailableError):
        return faults
    misjudged = known_faults(model, reference.runtime)
    for error in located.faults:
        if not error.op.called_subgraphs and (error.op.subgraph.index, error.op.index) not in misjudged:
            what = "computes it wrongly." if error.status == "fault" else f"fails on it: {error.message}"
            faults.setdefault(keys[error.op.subgraph.index][error.op.index], f"{verifier.target} {what}")
    return faults


def _on_device(verifier: Verifier, on_cpu: Comparison) -> list[Comparison]:
    """The same comparison on a real Edge TPU. Empty if there is none, or no compiler."""
    reference, result = (row.run for row in on_cpu.rows)
    entries = [(reference.runtime, reference.model), (EDGETPU, result.model)]
    comparison = with_causes(verifier.compare(entries, reference.cases), is_rewrite=True)
    if comparison.rows[1].status != "unavailable":
        return [comparison]
    verifier.notes.append(NoteKind.NO_EDGETPU(release=COMPILER_RELEASE, message=comparison.rows[1].message))
    return []


def _status(
    plan: Plan, rewrites: Sequence[Rewrite], comparisons: Sequence[Comparison], goal: Goal
) -> RetargetStatus:
    if plan.unfixed:
        return "blocked"
    judged = [each for each in comparisons if each.rows[0].run.ok]
    statuses = {each.rows[1].status for each in judged}
    if not statuses.isdisjoint(STOPS):
        return "failed"
    off = [rewrite for rewrite in rewrites if rewrite.is_off_alone]
    meets_bars = any(each.criteria.bars for each in judged) and all(rewrite.lossy for rewrite in off)
    if "differs" in statuses or (off and not meets_bars):
        is_priced = any(rewrite.lossy for rewrite in rewrites) and all(rewrite.lossy for rewrite in off)
        return "approximate" if is_priced else "differs"
    is_shown = comparisons and all(each.ok and not is_blind(each) for each in comparisons)
    is_on_target = not goal.for_edgetpu or any(each.rows[1].runtime == EDGETPU for each in comparisons)
    return "verified" if is_shown and is_on_target else "unverified"


def _notes(
    verifier: Verifier,
    goal: Goal,
    original: Model,
    rewrites: Sequence[Rewrite],
    comparisons: Sequence[Comparison],
) -> Iterable[Note]:
    for comparison in comparisons:
        reference, row = comparison.rows
        if not reference.run.ok:
            yield NoteKind.ORIGINAL_DOES_NOT_RUN(runtime=reference.runtime, status=reference.status)
            continue
        if row.status == "unavailable":
            yield NoteKind.RUNTIME_UNAVAILABLE(runtime=row.runtime, message=row.message)
        yield from (note for note in comparison.notes if note.kind in WEAK_OUTPUTS)
        if reference.run.model is not original:
            yield NoteKind.REFERENCE_INEXACT(reference=verifier.reference)
    if any(rewrite.lossy for rewrite in rewrites):
        yield NoteKind.LOSSY()
    if any(opcode.kind == "flex" for opcode in original.opcodes) and not goal.for_edgetpu:
        yield NoteKind.FLEX_KEPT()
