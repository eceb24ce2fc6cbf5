"""From the user's arguments to a result: the goal, the repairs, the plan and its trials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, ModelError
from inspector.investigate.compare.result import Comparison
from inspector.investigate.retarget.biases import with_room_in_biases
from inspector.investigate.retarget.builds import runnable_stand_ins, with_build_obstacles
from inspector.investigate.retarget.goal import EDGETPU, Goal, goal_for
from inspector.investigate.retarget.notes import RetargetNote
from inspector.investigate.retarget.plan import Measured, make_plan
from inspector.investigate.retarget.repairs import repaired
from inspector.investigate.retarget.result import Retargeting
from inspector.investigate.retarget.sizes import (
    FixedSizes,
    case_to_fix,
    suffers_from_open_sizes,
    with_fixed_sizes,
)
from inspector.investigate.retarget.steps import Steps
from inspector.investigate.retarget.trials import Trials
from inspector.investigate.retarget.verdict import notes_on, status_of
from inspector.investigate.retarget.verify import Verifier
from inspector.model.edit.tree import OUTSIDE_MARK
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.options.ethos_u import ETHOS_U_OP
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.progress import Progress
from inspector.results import Call
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.registry import built_in_names, runner_for
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.builds.target import BuildTarget
from inspector.targets.edgetpu.check import COMPILED_OP
from inspector.targets.findings import Check
from inspector.targets.registry import TargetLike, target_for
from inspector.targets.release.check import check_release
from inspector.targets.release.known_faults import known_faults
from inspector.versioning.support import releases

MAX_OPS_FOR_XNNPACK = 10_000
"""It takes quadratic time to prepare a graph: 14 s for 50,000 ops, against 1 s without it."""
_DAMAGE = ("bad_index", "scale_count")
"""No release loads such a file, so there is no right answer for a rewrite to keep."""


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
    progress: Progress | None = None,
) -> Retargeting:
    """Rewrite a model so that `target` takes it, run it there, and compare it with the original.

    `target` is anything that `check` takes: a release, a registered runtime, an op list, a build, a GPU,
    TFLite Micro or a resolver for it, "edgetpu" or an Ethos-U. `reference` runs the original: by default
    litert, or the newest release that can. Every signature is compared; the inputs, `task` and `bar` are for
    the one that `signature` names. `allow_lossy=False` passes over the rewrites that cost accuracy.
    `verify=False` runs no model, and installs nothing but an Ethos-U's compiler.
    `progress(done, total, text)` is called at each step.
    """
    given, resolved = load(model), target_for(target)
    build = resolved.build if isinstance(resolved, BuildTarget) else None
    stand_ins = runnable_stand_ins(build, given) if build else []
    goal = Goal.of_runtime(stand_ins[0].support) if stand_ins else goal_for(resolved)
    goal = replace(goal, allow_lossy=allow_lossy)
    runtime, *other_runtimes = dict.fromkeys(each.runtime for each in stand_ins) or [goal.runtime]
    _require_rewritable(given, goal)
    original, repairs = repaired(given, goal.support)
    if goal.is_gpu:
        original, of_biases = with_room_in_biases(original)
        repairs += of_biases
    criteria = Criteria.from_arguments(tolerance, task, bar)
    tasks = criteria.tasks_for(original.signature(signature))
    wanted = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    reference = reference or _reference_for(original)
    runner_for(reference).require_any_model()  # a misspelt name is refused here too, before any work
    may_run = verify and bool(runtime)
    comparisons: list[Comparison] = []
    with Steps(progress).shown() as steps:
        is_seeded = wanted.given is None
        verifier = Verifier(
            reference, runtime, criteria, seed, timeout, is_seeded, goal.runs_on_gpu, steps=steps
        )
        notes = verifier.notes
        steps.say(f"Checking the original for {resolved.name}")
        before = goal.accelerator.check(original) if goal.accelerator else None
        measured = Measured()
        if not original.signature(signature).subgraph and (goal.accelerator or goal.is_micro):
            check = resolved.check(original) if before is None else before
            if fixed := _fixed_sizes(check, wanted, verifier, may_run):
                original, measured = fixed.model, Measured(known=fixed.known)
                repairs += fixed.repairs
        chosen = original.signature(signature)
        trials = Trials(original, goal, verifier, chosen, wanted, measured)
        plan = trials.plan() if may_run else make_plan(original, goal)
        if build:
            plan = with_build_obstacles(plan, build)
            notes += build.notes
        rewrites = plan.rewrites
        if not may_run:
            notes += _notes_on_no_run(goal, runtime)
        elif not plan.unfixed:
            plan, comparisons = trials.search(plan)
            verifier = trials.verifier
            if build:
                plan = with_build_obstacles(plan, build)
            for other in () if plan.unfixed else other_runtimes:
                comparisons += trials.compared(plan, other)
            rewrites = plan.rewrites
            if not plan.unfixed and all(row.run.ok for row in comparisons[0].rows):
                rewrites = trials.measured_alone(plan)
                if goal.proof == EDGETPU:
                    comparisons += trials.on_edgetpu(comparisons[0])
    share = trials.cpu_share
    status = status_of(plan, rewrites, comparisons if share is None else [*comparisons, share], goal)
    if comparisons and known_faults(comparisons[0].model, verifier.reference):
        status = "unverified" if status in ("verified", "differs") else status
        notes.append(NoteKind.REFERENCE_KNOWN_WRONG(reference=verifier.reference))
    notes += notes_on(verifier, goal, plan, comparisons)
    options: dict[str, Any] = {
        "reference": verifier.reference,
        **criteria.as_arguments(tasks),
        "verify": verify,
        "timeout": timeout,
    }
    options |= {"allow_lossy": allow_lossy, "signature": signature, "seed": seed, "shapes": shapes}
    arguments = {
        "model": given,
        "target": goal.name if goal.accelerator else build or goal.support,
        **options,
    }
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
        cpu_share=share,
        placement=plan.placement,
        placement_before=before,
        left_on_cpu=tuple(plan.left_on_cpu),
        is_on_stand_in=goal.is_stand_in and all(each.rows[1].runtime != EDGETPU for each in comparisons),
        support=goal.support,
        stand_ins=tuple(stand_ins),
    )


def _fixed_sizes(check: Check, inputs: Inputs, verifier: Verifier, may_run: bool) -> FixedSizes | None:
    if not suffers_from_open_sizes(check):
        return None
    if not may_run:
        verifier.notes.append(RetargetNote.SIZES_NOT_MEASURED())
        return None
    case = case_to_fix(check.model, inputs, verifier.notes)
    return None if case is None else with_fixed_sizes(check.model, case, verifier)


def _notes_on_no_run(goal: Goal, runtime: str) -> list[Note]:
    if not runtime:
        return [NoteKind.OP_LIST_NOT_RUN()]
    if goal.accelerator and goal.accelerator.is_compiled_for:
        return [RetargetNote.ONLY_VELA_RUN()]
    return (
        [NoteKind.NOTHING_RUN(), RetargetNote.RANGES_NOT_MEASURED()]
        if goal.is_float16
        else [NoteKind.NOTHING_RUN()]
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


def _require_rewritable(model: Model, goal: Goal) -> None:
    if model.format != "tflite":
        raise InputError(f"{model.name} is a Circle model, which no TFLite reads. Use its .tflite source.")
    if goal.accelerator and any(opcode.name in (COMPILED_OP, ETHOS_U_OP) for opcode in model.opcodes):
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

    working = (name for name in reversed(releases()) if name in built_in_names() and runs_it(name))
    release = next(working, "litert")
    if max(len(subgraph.ops) for subgraph in model.subgraphs) > MAX_OPS_FOR_XNNPACK:
        return runner_for(release).kernel_sets().get("optimized", release)
    return release
