"""Running the same inputs on several runtimes, and judging the outputs."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from inspector.accuracy.statuses import worst_agreement
from inspector.accuracy.tolerance import OutputError, Tolerance, measure, step_size
from inspector.diffing.tensor_matching import match_names
from inspector.errors import InputError
from inspector.investigate.compare.blind_spots import blind_spots
from inspector.investigate.compare.expected import Series, StoredAnswers, evaluate
from inspector.investigate.compare.result import (
    Comparison,
    ComparisonGrid,
    Row,
    RuntimeChoice,
    runtime_choice,
)
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.model.values import quantization_of, real_values
from inspector.notes import Note, NoteKind
from inspector.results import Call
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.inputs.fitting import Arrays, as_cases, carry_case
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run, feeding_arguments
from inspector.runtimes.runner import DEFAULT_TIMEOUT, Runner
from inspector.runtimes.workers import pool

DEFAULT_RUNTIMES = ("stock", "patched", "tf-2.5")


@dataclass(frozen=True)
class _Participant:
    runner: Runner
    model: Model
    signature: Signature


def compare(
    model: ModelLike | Mapping[str, ModelLike],
    on: Sequence[RuntimeChoice] | None = None,
    inputs: Any = None,
    *,
    cases: Iterable[Any] | int | None = None,
    expected: Callable[..., Any] | None = None,
    tolerance: Tolerance | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Callable[[int, int, str], None] | None = None,
) -> Comparison:
    """Run on each runtime, and judge each against the first that ran, or against `expected`.

    To give a runtime a file of its own, put (runtime, model) in `on`, or map runtimes to models in `model`.
    `cases` is a list of cases or a number to seed, 32 by default. `expected` gets each case's real values
    by name if its parameters have the inputs' names, and otherwise by position. It returns an array, a list
    or a mapping by name.
    `progress(done, total, runtime)` is called before each runtime.
    """
    if not isinstance(tolerance, Tolerance | None):
        raise InputError(f"Say what {tolerance!r} measures: inspector.Tolerance(steps=, rtol= or atol=).")
    participants = _participants(model, on, signature)
    tolerance, notes = tolerance or Tolerance(), _signature_notes(participants[0])
    all_cases = _fit_cases(participants, Inputs.from_arguments(inputs, cases, seed, shapes), notes)
    wanted = None if expected is None else evaluate(expected, participants[0].signature, all_cases[0], notes)
    runs = _run_all(participants, all_cases, timeout, notes, progress)
    first = None if expected else next((run for run in runs if run.ok), None)
    if first is not None:
        wanted = _series(first)
        if first is not runs[0]:
            notes.append(NoteKind.OTHER_REFERENCE(first=runs[0].runtime, reference=first.runtime))
    names = runs[0].signature if first is None else first.signature
    rows = tuple(_judge(run, wanted or {}, names, first, tolerance) for run in runs)
    notes += [note for run in runs for note in run.notes]
    notes += blind_spots(wanted or {}, rows, has_expected=expected is not None)
    reference = None if first is None else first.runtime
    return Comparison(
        call=_call(rows, tolerance, timeout, wanted if expected else None),
        model=participants[0].model,
        reference="expected" if expected else reference,
        case_count=len(all_cases[0]),
        tolerance=tolerance,
        rows=rows,
        notes=tuple(dict.fromkeys(notes)),
        reference_values=wanted or {},
    )


def _call(rows: Sequence[Row], tolerance: Tolerance, timeout: float, answers: Series | None) -> Call | None:
    if any(row.run.call is None for row in rows):
        return None
    first = rows[0].run
    arguments = {
        "model": first.model,
        "on": [runtime_choice(row.run, first.model) for row in rows],
        "expected": None if answers is None else StoredAnswers(answers),
        "tolerance": tolerance,
        **feeding_arguments(first.signature, first.cases, timeout),
    }
    stopped = [len(row.run.results) for row in rows if not row.run.ok]
    wrong = [case for row in rows for error in row.errors for case in error.wrong_cases]
    return Call("compare", arguments, failing_cases=stopped + wrong)


def compare_each(
    models: Mapping[str, ModelLike], on: Sequence[str] | None = None, **options: Any
) -> ComparisonGrid:
    """`compare` for several labelled models, shown as one table of models by runtimes."""
    if not isinstance(models, Mapping):
        raise InputError("compare_each takes a mapping of labels to models.")
    if isinstance(options.get("cases"), Iterable):
        options["cases"] = as_cases(None, options["cases"])  # an iterator would serve only the first
    return ComparisonGrid({label: compare(model, on, **options) for label, model in models.items()})


def _participants(
    model: Any, on: Sequence[RuntimeChoice] | None, signature: str | None
) -> list[_Participant]:
    if isinstance(on, Mapping):  # runtimes with files of their own
        on = list(on.items())
    if not isinstance(on, Iterable | os.PathLike | None):
        raise InputError("`on` names runtimes. For two files, write compare({'litert': a, 'stock': b}).")
    if isinstance(model, Mapping):
        if on is not None:
            raise InputError("A mapping of runtimes to models already names the runtimes. Leave out `on`.")
        pairs = [(name, load(own)) for name, own in model.items()]
    else:
        shared = load(model)
        entries: Any = DEFAULT_RUNTIMES if on is None else on
        if isinstance(entries, str | os.PathLike):
            entries = [entries]
        pairs = [(e[0], load(e[1])) if isinstance(e, tuple | list) else (e, shared) for e in entries]
    if not pairs:
        raise InputError("Name at least one runtime.")
    # Two files need not have the same signature as their main subgraph.
    key = pairs[0][1].signature(signature).key
    signatures = {
        own: own.signature(key if key in (entry.key for entry in own.signatures) else signature)
        for _, own in pairs
    }
    return [_Participant(runner_for(name), own, signatures[own]) for name, own in pairs]


def _signature_notes(participant: _Participant) -> list[Note]:
    key = participant.signature.key
    others = [repr(other.key) for other in participant.model.signatures if other.key != key]
    if not others:
        return []
    return [NoteKind.OTHER_SIGNATURES(key=key, others=", ".join(others))]


def _fit_cases(participants: list[_Participant], inputs: Inputs, notes: list[Note]) -> list[list[Arrays]]:
    """The same real values, as cases for each participant."""
    source, cases = _source_cases(participants, inputs, notes)
    return [[carry_case(case, source, each.signature, notes) for case in cases] for each in participants]


def _source_cases(
    participants: list[_Participant], inputs: Inputs, notes: list[Note]
) -> tuple[Signature, list[Arrays]]:
    if inputs.is_left_open:
        for each in participants:
            if (own_cases := each.runner.own_cases(each.model, each.signature)) is not None:
                return each.signature, own_cases
    source = participants[0].signature
    if inputs.given is None:
        # A quantized file's codes are values that every file can take exactly.
        source = max((each.signature for each in participants), key=_quantized_inputs)
    return source, inputs.cases_for(source, notes)


def _quantized_inputs(signature: Signature) -> int:
    return sum(quantization_of(tensor) is not None for tensor in signature.inputs.values())


def _run_all(
    participants: list[_Participant],
    all_cases: list[list[Arrays]],
    timeout: float,
    notes: list[Note],
    progress: Callable[[int, int, str], None] | None,
) -> list[Run]:
    """Workers start side by side, but run in turn, so that they do not disturb each other's latency."""
    for participant in participants[: pool.MAX_IDLE]:
        participant.runner.warm_up(participant.model)
    runs: list[Run] = []
    for participant, cases in zip(participants, all_cases, strict=True):
        if progress:
            progress(len(runs), len(participants), participant.runner.name.text)
        runs.append(participant.runner.run(participant.model, participant.signature, cases, timeout, notes))
    return runs


def _series(run: Run) -> Series:
    outputs = run.signature.outputs
    return {
        name: [real_values(tensor, case[name]) for case in run.results] for name, tensor in outputs.items()
    }


def _judge(run: Run, wanted: Series, names: Signature, reference: Run | None, tolerance: Tolerance) -> Row:
    facts: dict[str, Any] = {"runtime": run.runtime, "version": run.version, "run": run}
    if run.status != "ok":
        return Row(status=run.status, message=run.message, latency=None, **facts)
    if run is reference:
        return Row(status="same", message="", latency=run.latency, is_reference=True, values=wanted, **facts)
    own, matched = _series(run), match_names(names.outputs, run.signature.outputs)
    if wanted and not matched:
        reason = f"It ran, but none of its outputs {list(own)} is named like one of {list(wanted)}."
        return Row(status="unavailable", message=reason, latency=run.latency, **facts)
    errors = []
    for name, values in wanted.items():
        if name not in matched:
            errors.append(OutputError(name=name, status="differs", problem="is missing"))
            continue
        tensors = [
            run.signature.outputs[matched[name]],
            *([names.outputs[name]] if reference is not None else []),
        ]
        step = max(filter(None, map(step_size, tensors)), default=None)
        errors.append(measure(name, values, own[matched[name]], step, tolerance))
    extra = [name for name in own if name not in matched.values()]
    errors += [OutputError(name=name, status="differs", problem="is not in the reference") for name in extra]
    message = [f"Output {error.name!r} {error.problem}." for error in errors if error.problem]
    if wrong_cases := {case for error in errors for case in error.wrong_cases}:
        message.insert(0, f"Ran with no error, but {len(wrong_cases)} of {len(run.results)} cases are off.")
    return Row(
        status=worst_agreement(error.status for error in errors),
        message=" ".join(message),
        latency=run.latency,
        errors=tuple(errors),
        values={name: own[other] for name, other in matched.items()},
        **facts,
    )
