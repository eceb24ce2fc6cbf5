"""Running the same inputs on several runtimes, and judging the outputs."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from inspector.accuracy.tolerance import OutputError, Tolerance, measure, step_size
from inspector.diffing.tensor_matching import carry_case, match_names
from inspector.display import call_view
from inspector.errors import InputError, UnavailableError
from inspector.investigate.compare.expected import Series, StoredAnswers, evaluate
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.model.values import quantization_of, real_values
from inspector.results import Basis, Call, Judged, KeyFacts, Result, weakest_basis
from inspector.runtimes.inputs.fitting import Arrays, as_cases, fit_case
from inspector.runtimes.inputs.seeded import case_count, default_count, seeded_cases
from inspector.runtimes.resolve import Choice, choose, obtain
from inspector.runtimes.run import DEFAULT_TIMEOUT, Run, feeding_arguments, recorded_cases, run_cases
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.interpreter import worker_mode

RowStatus = Literal["same", "close", "differs", "rejected", "failed", "crashed", "timeout", "unavailable"]
RuntimeChoice: TypeAlias = str | tuple[str, ModelLike]

DEFAULT_RUNTIMES = ("stock", "patched", "tf-2.5")


@dataclass(frozen=True, kw_only=True)
class Row(Judged):
    runtime: str
    status: RowStatus
    message: str
    """The runtime's own words if it did not run; otherwise what differs."""
    version: str
    latency: float | None
    is_reference: bool = False
    errors: tuple[OutputError, ...] = ()
    run: Run = field(repr=False, metadata={"json": False})
    values: Series = field(default_factory=dict, repr=False, metadata={"json": False})
    """Under the reference's names."""

    @property
    def ok(self) -> bool:
        return self.status in ("same", "close")

    @property
    def basis(self) -> Basis:
        return "unknown" if self.status == "unavailable" else "measured"

    @property
    def max_error(self) -> float | None:
        return max((e.max_error for e in self.errors if e.max_error is not None), default=None)

    @property
    def max_steps(self) -> float | None:
        return max((e.max_steps for e in self.errors if e.max_steps is not None), default=None)

    @property
    def passing(self) -> Tolerance | None:
        """The least tolerance under which every output would pass, if there is one."""
        needed = [error.passing for error in self.errors if error.status != "same"]
        possible = [tolerance for tolerance in needed if tolerance]
        if not self.errors or len(possible) < len(needed):
            return None
        atol = max((t.atol for t in possible if t.atol is not None), default=None)
        return Tolerance(max((t.steps for t in possible), default=0), atol=atol)


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison(Result):
    view = "comparison"

    model: Model
    reference: str | None
    """A runtime, "expected" for the user's function, or None if nothing ran."""
    case_count: int
    tolerance: Tolerance
    rows: tuple[Row, ...]
    notes: tuple[str, ...]
    reference_values: Series = field(metadata={"json": False})

    @property
    def ok(self) -> bool:
        return all(row.ok for row in self.rows)

    @property
    def basis(self) -> Basis:
        """A difference that was measured decides the verdict, even if another runtime did not run."""
        if any(not row.ok and row.basis == "measured" for row in self.rows):
            return "measured"
        return weakest_basis(self.rows)

    def key_facts(self) -> KeyFacts:
        return {
            f"{number}. {row.runtime}": "agrees" if row.ok else row.status
            for number, row in enumerate(self.rows, 1)
        }

    def reported_parts(self) -> Sequence[object]:
        return [self] if self.call else [self, self.model]

    def narrowed(self, *rows: Row) -> "Comparison":
        """The same comparison, of these rows only."""
        call = self.call
        if call:
            on = [_entry(row.run, self.model) for row in rows]
            call = replace(call, arguments={**call.arguments, "on": on})
        return replace(self, rows=rows, call=call)

    def __getitem__(self, runtime: str) -> Row:
        return {row.runtime: row for row in reversed(self.rows)}[runtime]

    def plot(self, output: str | None = None) -> Any:
        """A matplotlib figure of each runtime against the reference. By default, for the worst output."""
        return call_view("plots.comparison", "plot_comparison", self, output)


@dataclass(frozen=True, repr=False)
class ComparisonGrid(Result):
    view = "comparison"

    comparisons: dict[str, Comparison]

    @property
    def ok(self) -> bool:
        return all(comparison.ok for comparison in self.comparisons.values())

    @property
    def basis(self) -> Basis:
        return weakest_basis(self.comparisons.values())

    def reported_parts(self) -> Sequence[object]:
        return [part for comparison in self.comparisons.values() for part in comparison.reported_parts()]

    def __getitem__(self, label: str) -> Comparison:
        return self.comparisons[label]


@dataclass(frozen=True)
class _Contender:
    choice: Choice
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
    contenders = _contenders(model, on, signature)
    tolerance, notes = tolerance or Tolerance(), _signature_notes(contenders[0])
    all_cases = _fit_cases(contenders, inputs, cases, seed, shapes, notes)
    wanted = None if expected is None else evaluate(expected, contenders[0].signature, all_cases[0], notes)
    runs = _run_all(contenders, all_cases, timeout, notes, progress)
    first = None if expected else next((run for run in runs if run.ok), None)
    if first is not None:
        wanted = _series(first)
        if first is not runs[0]:
            notes.append(f"{runs[0].runtime} did not run, so {first.runtime} is the reference.")
    names = runs[0].signature if first is None else first.signature
    rows = tuple(_judge(run, wanted or {}, names, first, tolerance) for run in runs)
    blind_spots = _blind_spots(wanted or {}, runs, bool(expected)) + _coarse_outputs(wanted or {}, rows)
    return Comparison(
        call=_call(rows, tolerance, timeout, wanted if expected else None),
        model=contenders[0].model,
        reference="expected" if expected else first.runtime if first is not None else None,
        case_count=len(all_cases[0]),
        tolerance=tolerance,
        rows=rows,
        notes=tuple(dict.fromkeys([*notes, *(n for run in runs for n in run.notes), *blind_spots])),
        reference_values=wanted or {},
    )


def _call(rows: Sequence[Row], tolerance: Tolerance, timeout: float, answers: Series | None) -> Call | None:
    if any(row.run.call is None for row in rows):
        return None
    first = rows[0].run
    arguments = {
        "model": first.model,
        "on": [_entry(row.run, first.model) for row in rows],
        "expected": None if answers is None else StoredAnswers(answers),
        "tolerance": tolerance,
        **feeding_arguments(first.signature, first.cases, timeout),
    }
    stopped = [len(row.run.results) for row in rows if not row.run.ok]
    wrong = [case for row in rows for error in row.errors for case in error.wrong_cases]
    return Call("compare", arguments, failing_cases=stopped + wrong)


def _entry(run: Run, shared: Model) -> RuntimeChoice:
    return run.runtime if run.model is shared else (run.runtime, run.model)


def compare_each(
    models: Mapping[str, ModelLike], on: Sequence[str] | None = None, **options: Any
) -> ComparisonGrid:
    """`compare` for several labelled models, shown as one table of models by runtimes."""
    if not isinstance(models, Mapping):
        raise InputError("compare_each takes a mapping of labels to models.")
    if isinstance(options.get("cases"), Iterable):
        options["cases"] = as_cases(None, options["cases"])  # an iterator would serve only the first
    return ComparisonGrid({label: compare(model, on, **options) for label, model in models.items()})


def _contenders(model: Any, on: Sequence[RuntimeChoice] | None, signature: str | None) -> list[_Contender]:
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
        entries = DEFAULT_RUNTIMES if on is None else [on] if isinstance(on, str | os.PathLike) else on
        pairs = [(e[0], load(e[1])) if isinstance(e, tuple | list) else (e, shared) for e in entries]
    if not pairs:
        raise InputError("Name at least one runtime.")
    # Two files need not have the same signature as their main subgraph.
    key = pairs[0][1].signature(signature).key
    signatures = {
        own: own.signature(key if key in (entry.key for entry in own.signatures) else signature)
        for _, own in pairs
    }
    return [_Contender(choose(name), own, signatures[own]) for name, own in pairs]


def _signature_notes(contender: _Contender) -> list[str]:
    key = contender.signature.key
    others = [repr(other.key) for other in contender.model.signatures if other.key != key]
    return [f"Only signature {key!r} was run. `signature` chooses among: {', '.join(others)}."] * bool(others)


def _fit_cases(
    contenders: list[_Contender], inputs: Any, cases: Any, seed: int, shapes: Any, notes: list[str]
) -> list[list[Arrays]]:
    """The cases for each contender."""
    signatures = [contender.signature for contender in contenders]
    count = case_count(inputs, cases)
    if count is None and (given := as_cases(inputs, cases)):
        source = signatures[0]
        fitted = [fit_case(source, case, notes) for case in given]
    elif count is None and (replayed := next((c for c in contenders if c.choice.recording), None)):
        source, fitted = replayed.signature, recorded_cases(replayed.model, [replayed.choice]) or []
        if any(case.keys() != source.inputs.keys() for case in fitted):
            raise InputError(f"{replayed.choice.label} was recorded with another signature.")
    else:
        # A quantized file's codes are values that every file can take exactly.
        source = max(signatures, key=lambda s: sum(bool(quantization_of(t)) for t in s.inputs.values()))
        if count is None:
            count = default_count(source)
        try:
            fitted = seeded_cases(source, count, seed, shapes)
        except UnavailableError as error:
            notes.append(str(error))
            fitted = []
    return [[carry_case(case, source, target, notes) for case in fitted] for target in signatures]


def _run_all(
    contenders: list[_Contender],
    all_cases: list[list[Arrays]],
    timeout: float,
    notes: list[str],
    progress: Callable[[int, int, str], None] | None,
) -> list[Run]:
    """Workers start side by side, but run in turn, so that they do not disturb each other's latency."""
    local = [each for each in contenders if not (each.choice.recording or each.choice.delegate)]
    for contender in local[: pool.MAX_IDLE]:
        with contextlib.suppress(UnavailableError):
            pool.warm_up(obtain(contender.choice.name, install=False), worker_mode(contender.model))
    runs: list[Run] = []
    for contender, cases in zip(contenders, all_cases, strict=True):
        if progress:
            progress(len(runs), len(contenders), contender.choice.label)
        runs.append(run_cases(contender.model, contender.signature, contender.choice, cases, timeout, notes))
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
    statuses = {error.status for error in errors}
    message = [f"Output {error.name!r} {error.problem}." for error in errors if error.problem]
    if wrong_cases := {case for error in errors for case in error.wrong_cases}:
        message.insert(0, f"Ran with no error, but {len(wrong_cases)} of {len(run.results)} cases are off.")
    return Row(
        status="differs" if "differs" in statuses else "close" if "close" in statuses else "same",
        message=" ".join(message),
        latency=run.latency,
        errors=tuple(errors),
        values={name: own[other] for name, other in matched.items()},
        **facts,
    )


def _coarse_outputs(wanted: Series, rows: tuple[Row, ...]) -> list[str]:
    """Where a step is so large, as after a bad calibration, that even a constant would be close."""
    notes = []
    for error in (error for row in rows for error in row.errors if error.status == "close"):
        if error.max_error and error.max_steps:
            step = error.max_error / error.max_steps
            spread = np.ptp(np.concatenate([value.ravel() for value in wanted[error.name]]).astype(float))
            if 0 < spread <= 2 * step:
                notes.append(
                    f"Output {error.name!r} varies by only {spread:.3g} in the reference, and a quantization "
                    f"step is {step:.3g}, so close says little. Check the calibration, or try other inputs."
                )
    return notes


def _blind_spots(wanted: Series, runs: list[Run], has_expected: bool) -> list[str]:
    """What makes an agreement say less than it seems to."""
    notes = []
    if not has_expected and sum(run.ok for run in runs) == 1:
        notes.append("Only one runtime ran, so no outputs were compared.")
    if any(run.ok for run in runs) and not any(value.size for values in wanted.values() for value in values):
        return [*notes, "The reference gave no output values, so none were compared."]
    for name, values in wanted.items():
        if values[0].dtype.kind == "f" and all(value.size and np.isnan(value).all() for value in values):
            notes.append(f"Output {name!r} is always NaN in the reference. Try inputs of your own.")
        elif len(values) > 1 and all(np.array_equal(values[0], value) for value in values[1:]):
            notes.append(
                f"Output {name!r} is the same for every case in the reference. Try inputs of your own."
            )
    if has_expected:
        notes += [f"`expected` gave nothing for {n!r}." for n in runs[0].signature.outputs if n not in wanted]
    return notes
