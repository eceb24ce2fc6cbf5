"""Running the same inputs on several runtimes, and judging the outputs."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import FunctionType
from typing import Any, TypeAlias

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.tasks.inference import TaskChoice
from inspector.accuracy.tolerance import Tolerance, step_size
from inspector.errors import InputError
from inspector.investigate.compare.blind_spots import blind_spots, shared_faults
from inspector.investigate.compare.causes import with_causes
from inspector.investigate.compare.expected import StoredAnswers, evaluate
from inspector.investigate.compare.golden import read_golden
from inspector.investigate.compare.judging import RowJudge, stopped_row
from inspector.investigate.compare.reference import Reference, series_of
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
from inspector.model.values import quantization_of
from inspector.notes import Note, NoteKind
from inspector.progress import Progress
from inspector.results import Call
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike, snapshots
from inspector.runtimes.inputs.fitting import Arrays, carry_cases, label_of
from inspector.runtimes.inputs.store import collect
from inspector.runtimes.install.defaults import default_runtimes
from inspector.runtimes.registry import runner_for
from inspector.runtimes.result import Run, feeding_arguments
from inspector.runtimes.runner import DEFAULT_TIMEOUT, Runner
from inspector.runtimes.workers import pool

Expected: TypeAlias = Callable[..., Any] | str | os.PathLike[str] | tuple[str, Any]

DEFAULT_RUNTIMES = default_runtimes()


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
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    expected: Expected | None = None,
    tolerance: Tolerance | None = None,
    task: TaskChoice = None,
    bar: str | Sequence[str] | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
) -> Comparison:
    """Run on each runtime, and judge each against the first that ran, or against `expected`.

    Where one file's outputs are beyond the default tolerance, it is run op by op, to tell rounding from a
    fault. A `tolerance`, or a `bar` such as "top1 >= 0.99", is the rule instead. `task` says what the
    outputs are, such as "classes" or "boxes".
    To give a runtime a file of its own, put (runtime, model) in `on`, or map runtimes to models in `model`.
    `cases` is a list of cases, a folder or pattern of files, or a number to seed, 32 by default.
    `expected` is a recording's path or a function. That gets each case's real values by name if its
    parameters have the inputs' names, and otherwise by position. It returns an array, a list or a mapping.
    Or it is the model's source: a torch module or program, or the path of a Keras file, a SavedModel, or an
    .onnx or .pt2 file. A pair such as ("tf-2.16", path) says where that runs.
    `progress(done, total, text)` is called before each runtime, and during a run op by op.
    """
    criteria = Criteria.from_arguments(tolerance, task, bar)
    chosen = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    comparison = compare_outputs(
        model,
        on,
        chosen,
        criteria,
        expected=expected,
        signature=signature,
        timeout=timeout,
        progress=progress,
    )
    if _is_source(expected):
        from inspector.investigate.compare.source_answers import with_next_step

        comparison = with_next_step(comparison)
    if criteria.bars and expected is None and len(comparison.rows) == 1:
        raise InputError("A bar needs something to agree with. Name a second runtime, or give `expected`.")
    comparison = with_causes(comparison, progress)
    return replace(comparison, notes=(*comparison.notes, *shared_faults(comparison)))


def compare_outputs(
    model: ModelLike | Mapping[str, ModelLike],
    on: Sequence[RuntimeChoice] | None,
    inputs: Inputs,
    criteria: Criteria,
    *,
    expected: Any = None,
    signature: str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    progress: Progress | None = None,
    first_runner: Runner | None = None,
    at_once: bool = False,
) -> Comparison:
    """The first half of `compare`: the outputs are judged, and no cause is looked for.

    `expected` may also be a source's runner. `first_runner` takes the place of the first runtime's own.
    `at_once` runs that beside the others, for a caller to which latency does not matter.
    """
    has_source = _is_source(expected)
    is_gate = (has_source or isinstance(expected, str | os.PathLike)) and not isinstance(model, Mapping)
    participants = _participants(model, ["litert"] if is_gate and on is None else on, signature)
    if first_runner is not None:
        participants[0] = replace(participants[0], runner=first_runner)
    first, notes = participants[0], _signature_notes(participants[0])
    tasks, task_signature = criteria.tasks_for(first.signature), first.signature
    all_cases, reference = _cases_and_answers(participants, inputs, None if has_source else expected, notes)
    if has_source:
        from inspector.investigate.compare.source_answers import ask_source, forgetful

        participants = [replace(each, runner=forgetful(each.runner, each.model)) for each in participants]
        reference = ask_source(
            expected, first.runner, first.model, first.signature, all_cases[0], timeout, notes
        )
    runs = _run_all(participants, all_cases, timeout, notes, progress, at_once)
    if reference is None and (ran := next((run for run in runs if run.ok), None)) is not None:
        reference = Reference.of(ran)
        if ran is not runs[0]:
            notes.append(NoteKind.OTHER_REFERENCE(first=runs[0].runtime, reference=ran.runtime))
            tasks, task_signature = criteria.tasks_for(ran.signature), ran.signature

    notes += [note for run in runs for note in run.notes]
    if reference is None:
        rows, values = tuple(map(stopped_row, runs)), {}
    else:
        rows = tuple(map(RowJudge(reference, criteria, tasks, task_signature).judge, runs))
        values = series_of(reference.cases, {name: name for name in reference.names})
        notes += blind_spots(reference, rows, tasks)
    arguments = {
        "expected": None if expected is None else StoredAnswers(values),
        **criteria.as_arguments(tasks),
    }
    return Comparison(
        call=_call(rows, arguments, timeout) if _can_be_stored(reference, first.signature) else None,
        model=first.model,
        reference=next(
            (row.runtime for row in rows if row.is_reference), None if expected is None else "expected"
        ),
        case_count=len(all_cases[0]),
        is_seeded=inputs.given is None and not (all_cases[0] and label_of(all_cases[0][0])),
        tolerance=criteria.tolerance or Tolerance(),
        tasks=tasks,
        rows=rows,
        notes=tuple(dict.fromkeys(notes)),
        reference_values=values,
        criteria=criteria,
        timeout=timeout,
    )


def _is_source(expected: object) -> bool:
    if expected is None or isinstance(expected, FunctionType | StoredAnswers):
        return False
    from inspector.conversion.sources.registry import is_source  # most comparisons need no conversion

    return is_source(expected)


def _can_be_stored(reference: Reference | None, signature: Signature) -> bool:
    """A report keeps only a recording's values. They judge alike only if its outputs are like the model's."""
    if reference is None or reference.run is not None or reference.is_exact:
        return True
    recorded, own = (
        {name: step_size(tensor) for name, tensor in each.outputs.items()}
        for each in (reference.signature, signature)
    )
    return recorded == own and not reference.is_float16


def _call(rows: Sequence[Row], judging: dict[str, Any], timeout: float) -> Call | None:
    if any(row.run.call is None for row in rows):
        return None
    first = rows[0].run
    arguments = {
        "model": first.model,
        "on": [runtime_choice(row.run, first.model) for row in rows],
        **judging,
        **feeding_arguments(first.signature, first.cases, timeout),
    }
    stopped = [len(row.run.results) for row in rows if not row.run.ok]
    worst = [case for row in rows if row.status == "differs" for case in row.worst_cases]
    wrong = [case for row in rows for error in row.errors for case in error.wrong_cases]
    return Call("compare", arguments, failing_cases=stopped + worst + wrong)


def compare_each(
    models: Mapping[str, ModelLike], on: Sequence[str] | None = None, **options: Any
) -> ComparisonGrid:
    """`compare` for several labelled models, shown as one table of models by runtimes."""
    if not isinstance(models, Mapping):
        raise InputError("compare_each takes a mapping of labels to models.")
    if isinstance(options.get("cases"), Iterator):
        options["cases"] = collect(snapshots(options["cases"]))  # it would serve only the first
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


def _cases_and_answers(
    participants: list[_Participant], inputs: Inputs, expected: Expected | None, notes: list[Note]
) -> tuple[list[Sequence[Arrays]], Reference | None]:
    """The same real values as cases for each participant, and what `expected` answers to them."""
    first, reference = participants[0], None
    if isinstance(expected, str | os.PathLike):
        source = first.signature
        cases, reference = read_golden(expected, first.model, source, inputs, notes)
    else:
        source, cases = _source_cases(participants, inputs, notes)
    all_cases = [carry_cases(cases, source, each.signature, notes) for each in participants]
    if reference is None and expected is not None:
        reference = evaluate(expected, first.signature, all_cases[0], notes)
    return all_cases, reference


def _source_cases(
    participants: list[_Participant], inputs: Inputs, notes: list[Note]
) -> tuple[Signature, Sequence[Arrays]]:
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
    all_cases: list[Sequence[Arrays]],
    timeout: float,
    notes: list[Note],
    progress: Progress | None,
    at_once: bool,
) -> list[Run]:
    """Workers start side by side, but run in turn, so that they do not disturb each other's latency."""

    def run(place: int) -> Run:
        each = participants[place]
        if progress:
            progress(place, len(participants), each.runner.name.text)
        return each.runner.run(each.model, each.signature, all_cases[place], timeout, notes)

    for participant in participants[: pool.MAX_IDLE]:
        participant.runner.warm_up(participant.model)
    places = range(len(participants))
    if not at_once:
        return list(map(run, places))
    first, others = pool.side_by_side(lambda: run(0), lambda: list(map(run, places[1:])))
    return [first, *others]
