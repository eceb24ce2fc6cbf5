"""Quantizing with Google's quantizer, and making the smallest change that restores the result."""

import time
from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.errors import InputError, did_you_mean
from inspector.investigate.quantize.goal import Goal, Judge, default_goal
from inspector.investigate.quantize.notes import QuantizeNote
from inspector.investigate.quantize.order import Step, ranked_steps
from inspector.investigate.quantize.preparing import prepared, require_float
from inspector.investigate.quantize.progress import announcing
from inspector.investigate.quantize.recipes import FORMS, SCHEMES, Form, Plan, RecipeWriter, Scheme, rule
from inspector.investigate.quantize.result import Quantizing
from inspector.investigate.quantize.search import Search
from inspector.investigate.quantize.split import picked, split_cases
from inspector.investigate.quantize.trials import Trials
from inspector.investigate.quantize.verdict import kept_layers, notes_on, verify
from inspector.model.loading import ModelLike, load
from inspector.model.signatures import Signature
from inspector.notes import Note
from inspector.progress import Progress
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.quantizer.quantizer import open_quantizer
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.targets.registry import TargetLike, target_for

MAX_TRIALS = 30


def quantize(
    model: ModelLike,
    calibration: CasesLike,
    *,
    goal: str | Sequence[str] | None = None,
    max_noise: float | None = None,
    target: TargetLike | None = None,
    max_size: int | None = None,
    scheme: Scheme = "int8",
    keep: Form | Sequence[Form] = FORMS,
    held_out: CasesLike = None,
    preprocess: PreprocessLike = None,
    task: TaskChoice = None,
    on: str = "litert",
    max_trials: int = MAX_TRIALS,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Quantizing:
    """Quantize a float model, and keep the fewest layers in more bits with which it meets a goal.

    `calibration` is what `cases` is in `compare`. A third is held out to verify the result, unless `held_out`
    gives other cases. `goal` is a bar such as "top1 >= 0.99", and `max_noise` limits the outputs' error as a
    share of their signal. With neither, it is a quarter of the default recipe's error, from 0.015 to 0.1.
    The result must pass the `check` of `target`, and have at most `max_size` bytes, by default half the float
    file's. `scheme` is "int8", "16x8" or "dynamic". `keep` lists the forms that a layer may take instead:
    "float16", "float", "weight-only" and "int16". `on` runs the quantized files.
    `progress(done, total, text)` is called before each step, in place of the bar.
    """
    started, given = time.perf_counter(), load(model)
    notes: list[Note] = []
    require_float(given)
    forms = _chosen_forms(scheme, keep)
    _require_numbers(max_noise, max_size, max_trials)
    criteria = Criteria.from_arguments(None, task, goal)
    is_left_open = max_noise is None and not criteria.bars
    checked_by, runner = None if target is None else target_for(target), runner_for(on)
    runner.require_any_model()
    original, entry = prepared(given, given.signature(signature), notes)
    tasks = criteria.tasks_for(entry)

    read = partial(_read_cases, entry, preprocess, shapes, notes)
    cases = read("calibration", calibration, seed)
    others = None if held_out is None else read("held_out", held_out, seed + 1)
    split = split_cases(cases, others, None if original.is_stateful else seed, notes)
    judge_on = partial(Judge, original, entry, tasks=tasks, runner=runner, timeout=timeout)
    judge = judge_on(
        picked(cases, split.search), default_goal() if is_left_open else Goal(criteria.bars, max_noise)
    )

    with open_quantizer(original) as quantizer, announcing(progress, max_trials) as announce:
        writer = RecipeWriter(original.subgraphs[entry.subgraph], scheme, quantizer.supported_ops)
        writer.require_work()
        announce(0, "calibrating")
        calibrated = () if scheme == "dynamic" else picked(cases, split.calibration)
        ranges = quantizer.calibrate([rule(scheme)], entry.key or "", calibrated)
        trials = Trials(quantizer, writer, judge, checked_by, max_size, is_left_open, announce)

        def rank(plan: Plan) -> list[Step]:
            announce(len(trials.done), "ranking the layers")
            return ranked_steps(trials.model_of(plan), writer, judge, notes)

        search = Search(trials, forms, rank, max_trials)
        plan = search.run()
        announce(len(trials.done), "verifying")
        unseen = picked(cases if others is None else others, split.held_out)
        verdict = verify(trials, plan, judge_on(unseen, judge.goal) if unseen else None)

    return Quantizing(
        original=original,
        model=verdict.model,
        recipe=writer.recipe(plan),
        ranges=ranges[plan.ranges],
        range_kind=plan.ranges,
        scheme=scheme,
        status=verdict.status,
        goal=judge.goal,
        max_size=trials.max_size,
        layers=kept_layers(search, plan),
        per_tensor=tuple(writer.subgraph.ops[index] for index in sorted(plan.per_tensor)),
        quantizes_tables=plan.quantizes_tables,
        held_out=verdict.held_out,
        default_held_out=verdict.default_held_out,
        float_latency=judge.float_latency,
        problem=verdict.problem,
        check=verdict.check,
        trials=tuple(trials.done),
        chosen=trials.place_of(plan),
        split=split,
        signature=entry.key,
        runtime=runner.name.text,
        seconds=time.perf_counter() - started,
        notes=tuple(dict.fromkeys([*notes, *notes_on(search, plan, verdict)])),
    )


def _chosen_forms(scheme: Any, keep: Any) -> list[Form]:
    if scheme not in SCHEMES:
        raise InputError(
            f"There is no scheme {scheme!r}.{did_you_mean(str(scheme), SCHEMES)} "
            f"The schemes are: {', '.join(SCHEMES)}."
        )
    listed = list(keep) if isinstance(keep, list | tuple | set) else [keep]
    for form in listed:
        if form not in FORMS:
            raise InputError(
                f"A layer cannot be kept as {form!r}.{did_you_mean(str(form), FORMS)} "
                f"The forms are: {', '.join(FORMS)}."
            )
    if scheme != "int8" and listed == ["int16"]:
        raise InputError(f"A layer can be kept as int16 only in the scheme 'int8', and not in {scheme!r}.")
    return [form for form in FORMS if form in listed and (form != "int16" or scheme == "int8")]


def _require_numbers(max_noise: Any, max_size: Any, max_trials: Any) -> None:
    if max_noise is not None and not (isinstance(max_noise, Real) and 0 < float(max_noise) < 1):
        raise InputError(
            f"max_noise is a share of the signal between 0 and 1, such as 0.1, not {max_noise!r}."
        )
    if max_size is not None and not (isinstance(max_size, Real) and float(max_size) > 1):
        raise InputError(f"max_size is a number of bytes, such as 20_000_000, not {max_size!r}.")
    if not (isinstance(max_trials, Integral) and int(max_trials) > 0):
        raise InputError(f"max_trials is a positive whole number, not {max_trials!r}.")


def _read_cases(
    signature: Signature,
    preprocess: PreprocessLike,
    shapes: Mapping[str, Sequence[int]] | None,
    notes: list[Note],
    argument: str,
    given: CasesLike,
    seed: int,
) -> Sequence[Arrays]:
    if given is None:
        raise InputError(f"`{argument}` needs cases: a folder, a pattern of files, or a list of arrays.")
    inputs = Inputs.from_arguments(None, given, seed, shapes, preprocess)
    cases = inputs.cases_for(signature, notes)
    if not cases:
        raise InputError(" ".join([f"`{argument}` gave no cases.", *notes[-1:]]))
    if inputs.given is None:
        notes.append(QuantizeNote.SEEDED())
    return cases
