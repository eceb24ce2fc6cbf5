"""Shrinking a failing model to the fewest ops that still fail in the same way."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from inspector.accuracy.criteria import Criteria
from inspector.accuracy.distance import Values
from inspector.accuracy.tolerance import Tolerance
from inspector.errors import InputError, NoFailureError, UnavailableError
from inspector.investigate.compare.causes import with_causes
from inspector.investigate.compare.compare import compare_outputs
from inspector.investigate.compare.result import Comparison
from inspector.investigate.extract import renamed
from inspector.investigate.localize.two_runs import localize_comparison
from inspector.investigate.op_by_op.activations import Tracer, input_values
from inspector.investigate.op_by_op.examine import shares_version
from inspector.investigate.reduce.failures import (
    COMPILER,
    CompilerTest,
    Failure,
    FailureTest,
    PredicateTest,
    ResultsTest,
    RunsTest,
    failure_of,
)
from inspector.investigate.reduce.result import Reduction
from inspector.investigate.reduce.search import FailingPiece, Reducer
from inspector.model.edit.slicing import Slicer
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.notes import Note, NoteKind
from inspector.progress import Progress
from inspector.results import Call
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.registry import runner_for
from inspector.runtimes.runner import DEFAULT_TIMEOUT
from inspector.versioning.runtime_names import parse_runtime_name
from inspector.wording import some

MAX_TRIALS = 1000
MAX_SUSPECTS = 4


@dataclass(frozen=True)
class _WholeFailure:
    """The failure in the whole model."""

    test: FailureTest
    failure: Failure
    on: tuple[str, ...]
    cases: Sequence[Arrays]
    tracing_on: str | None
    """The runtime whose activations are frozen."""
    notes: Sequence[Note] = ()
    values: Values | None = None
    suspects: Sequence[int] = ()


def reduce(
    model: ModelLike,
    on: str | Sequence[str] | None = None,
    inputs: Any = None,
    *,
    predicate: Callable[..., object] | None = None,
    compiler_options: Mapping[str, Any] | None = None,
    cases: CasesLike = None,
    preprocess: PreprocessLike = None,
    tolerance: Tolerance | None = None,
    signature: str | None = None,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    max_trials: int = MAX_TRIALS,
    progress: Progress | None = None,
) -> Reduction:
    """Remove ops for as long as the failure stays the same. Raises NoFailureError if there is none.

    `on` is one runtime that refuses, fails, crashes or hangs; or a reference and a runtime that does any of
    that or gives other results; or "edgetpu-compiler", which gets `compiler_options`. A `predicate(model)` or
    `predicate(model, inputs)` is true while a model still fails; `on` then names the runtime whose values are
    frozen. `progress(trials, max_trials, step)` is called before each trial.
    """
    model, criteria = load(model), Criteria.from_arguments(tolerance)
    names = _names(on, predicate, max_trials)
    runtimes = [name for name in names if name != COMPILER] or ["litert"]
    chosen = Inputs.from_arguments(inputs, cases, seed, shapes, preprocess)
    whole = compare_outputs(model, runtimes, chosen, criteria, signature=signature, timeout=timeout)
    if predicate or COMPILER in names:
        test = PredicateTest(predicate) if predicate else CompilerTest(compiler_options or {})
        whole_failure = _outside_failure(whole, test)
    else:
        whole_failure = _runtime_failure(whole, timeout)
    entry, count = model.signature(signature), max(len(whole_failure.cases), 1)
    if not model.subgraphs:
        return _unreduced(whole, whole_failure, 0)

    def trace(slicer: Slicer, values: Values) -> Values:
        if whole_failure.tracing_on is None or not whole_failure.cases:
            return values
        return (
            Tracer(slicer, count)
            .chained(runner_for(whole_failure.tracing_on).piece_runner(timeout), values)
            .values
        )

    slicer = Slicer(model, entry.subgraph)
    values = whole_failure.values or trace(
        slicer, input_values(entry, whole_failure.cases) if whole_failure.cases else {}
    )
    reducer = Reducer(
        whole_failure.test, whole_failure.failure, trace, len(model.ops), max_trials, seed, progress
    )
    found = reducer.search(
        slicer, values, count, whole_failure.suspects or _named_ops(slicer, whole_failure.failure)
    )
    # A runtime loads every subgraph, so one that the signature never calls can be what it refuses.
    for other in (s.index for s in model.subgraphs if s.index != entry.subgraph and not s.callers):
        if found is None and reducer.may_go_on():
            values = {}
            found = reducer.search(Slicer(model, other), values, count, ())
    if found is None:
        return _unreduced(whole, whole_failure, reducer.trials)
    return _reduction(whole, whole_failure, reducer.descend(found, values, count), reducer.trials, timeout)


def _names(on: str | Sequence[str] | None, predicate: object, max_trials: int) -> list[str]:
    names = [on] if isinstance(on, str) else list(on or ())
    if predicate is not None and not callable(predicate):
        raise InputError("`predicate` is a function that takes a model, and is true while it still fails.")
    if predicate is None and not names:
        raise InputError(f"Say how the model fails: name one or two runtimes, {COMPILER!r}, or a predicate.")
    if len(names) > 2 or not all(isinstance(name, str) for name in names):
        raise InputError("`on` is the name of the runtime that fails, after that of a reference if need be.")
    for name in names:
        if name != COMPILER:
            runner_for(name).require_any_model()
    if max_trials < 1:
        raise InputError(f"At least one trial is needed, not {max_trials}.")
    return names


def _outside_failure(whole: Comparison, test: FailureTest) -> _WholeFailure:
    """The user's predicate, or the compiler."""
    run = whole.rows[0].run
    cases = run.cases[:1]
    if failure := test(whole.model, cases):
        tracing_on = None if run.status in ("unavailable", "timeout") else run.runtime
        return _WholeFailure(test, failure, (), cases, tracing_on)
    what = "The predicate is false for" if isinstance(test, PredicateTest) else "The compiler takes"
    raise NoFailureError(f"{what} {whole.model.name}, so there is nothing to reduce.")


def _runtime_failure(whole: Comparison, timeout: float) -> _WholeFailure:
    for row in reversed(whole.rows):
        if failure := failure_of(row.run):
            reference = whole.reference
            stop = len(row.run.results) + 1
            cases = row.run.cases[0 if whole.model.is_stateful else stop - 1 : stop]
            # A runtime that gets as far as running has values of its own, and they may be what makes it fail.
            tracing_on = (
                row.runtime if failure.stage not in ("compile", "load", "prepare") else reference or "litert"
            )
            on = (reference, row.runtime) if reference else (row.runtime,)
            return _WholeFailure(RunsTest(row.runtime, timeout, reference), failure, on, cases, tracing_on)
    for row in whole.rows:
        if row.status == "unavailable":
            message = f"{row.runtime} cannot be used: {row.message}"
            if parse_runtime_name(row.runtime).base == "edgetpu":
                message += f" To reduce a compiler failure, name {COMPILER!r}."
            raise UnavailableError(message)
    if len(whole.rows) == 1:
        raise NoFailureError(
            f"{whole.model.name} runs on {whole.reference}. If its results are wrong, name a reference first."
        )
    return _wrong_results(whole, timeout)


def _wrong_results(whole: Comparison, timeout: float) -> _WholeFailure:
    """Rounding also adds up to a difference, so a blind search could trade the fault for a long chain."""
    found = localize_comparison(whole, keep_values=True)
    if found.ok:
        but = "" if whole.ok else ", except for rounding that adds up"
        raise NoFailureError(
            f"{found.reference} and {found.other} agree on {whole.model.name}{but}, so there is nothing to "
            "reduce."
        )
    faults = sorted(found.faults, key=lambda error: error.is_slight)[:MAX_SUSPECTS]
    on = (found.reference, found.other)
    # An op that is one step off throughout is within the default tolerance, even alone.
    is_one_step = bool(faults) and all(
        error.own and error.own.agreement == "close" and not error.float16_limit for error in faults
    )
    test = ResultsTest(on, Tolerance(steps=0) if is_one_step else whole.criteria.tolerance, timeout)
    failure = Failure("differs", found.other, found.comparison.rows[1].message)
    notes = []
    if found.outcome == "accumulated":
        notes.append(NoteKind.ONLY_ROUNDING())
    if whole.ok:
        notes.append(NoteKind.FAULT_HIDDEN())
    suspects = [error.op.index for error in faults]
    return _WholeFailure(test, failure, on, found.cases, found.reference, notes, found.values, suspects)


def _named_ops(slicer: Slicer, failure: Failure) -> list[int]:
    """Those that the message names. Ops that only share a refused opcode come last."""
    named = [int(index) for index in re.findall(r"Node number (\d+)", failure.message)]
    if refused := re.search(r"opcode '(\w+)' version '(\d+)'", failure.message):
        ops = (slicer.op(index) for index, name in enumerate(slicer.names) if name == refused[1])
        named += [op.index for op in ops if op.version == int(refused[2]) and not shares_version(op)]
    return [index for index in dict.fromkeys(named) if index < len(slicer.names)][:MAX_SUSPECTS]


def _fewest_cases(found: FailingPiece, whole_failure: _WholeFailure) -> FailingPiece:
    cases = found.cases
    for stop in range(1, len(cases) + 1) if len(cases) > 1 else ():
        fewer = cases[0 if found.piece.model.is_stateful else stop - 1 : stop]
        failure = whole_failure.test(found.piece.model, fewer)
        if failure and failure.is_like(whole_failure.failure):
            return replace(found, cases=fewer, failure=failure)
    return found


def _compiler_call(test: FailureTest, model: Model) -> Call | None:
    if not isinstance(test, CompilerTest):
        return None
    return Call("compile_edgetpu", {"model": model, **test.options})


def _reduction(
    whole: Comparison, whole_failure: _WholeFailure, found: FailingPiece, trials: int, timeout: float
) -> Reduction:
    found = _fewest_cases(found, whole_failure)
    small, notes = renamed(found.piece.model, "reduced"), list(whole_failure.notes)
    if found.seeded:
        notes.append(NoteKind.SEEDED_STAND_INS(names=some(found.seeded, repr, limit=3)))
    if found.keeps_unused_opcodes:
        notes.append(NoteKind.UNUSED_OPCODES_KEPT())
    if not found.is_minimal:
        notes.append(NoteKind.SEARCH_LIMIT())
    final = whole_failure.test
    if not isinstance(final, ResultsTest):
        final = ResultsTest(whole_failure.on, whole.criteria.tolerance, timeout)
    return Reduction(
        call=_compiler_call(whole_failure.test, small),
        model=small,
        original=whole.model,
        ops=tuple(map(found.slicer.op, found.piece.ops)),
        cases=found.cases,
        on=whole_failure.on,
        failure=found.failure,
        original_failure=whole_failure.failure,
        comparison=final.compare(small, found.cases) if whole_failure.on else None,
        tolerance=final.tolerance or Tolerance(),
        is_minimal=found.is_minimal,
        trials=trials,
        notes=tuple(notes),
    )


def _unreduced(whole: Comparison, whole_failure: _WholeFailure, trials: int) -> Reduction:
    return Reduction(
        call=_compiler_call(whole_failure.test, whole.model),
        model=whole.model,
        original=whole.model,
        ops=tuple(whole.model.ops),
        cases=tuple(whole_failure.cases),
        on=whole_failure.on,
        failure=whole_failure.failure,
        original_failure=whole_failure.failure,
        comparison=with_causes(whole) if whole_failure.on else None,
        tolerance=whole.tolerance,
        is_minimal=False,
        trials=trials,
        notes=(NoteKind.NOT_REDUCED(),),
    )
