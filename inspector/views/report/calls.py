"""For each kind of result: the call that makes it again, and the facts by which to know it again."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import inspector
from inspector.diffing.diff import Diff
from inspector.investigate.bisect import Bisection
from inspector.investigate.compare import Comparison, ComparisonGrid
from inspector.investigate.diagnose import Diagnosis
from inspector.investigate.localize import Localization
from inspector.investigate.reduce import Reduction
from inspector.investigate.retarget import Retargeting
from inspector.model.model import Model
from inspector.runtimes.inputs import Arrays
from inspector.runtimes.resolve import RECORDING_SUFFIX, built_in_names
from inspector.runtimes.run import Run
from inspector.targets.edgetpu import EdgeTpuCheck
from inspector.targets.gpu import GpuCheck
from inspector.targets.release import ReleaseCheck, ReleaseMatrix
from inspector.versioning.support_table import Support

FUNCTIONS = (
    "bisect", "check", "check_releases", "compare", "compile_edgetpu", "diagnose", "diff", "load", "localize",
    "retarget", "run",
)  # fmt: skip
"""All that a report can ask to have called."""

Case: TypeAlias = list[NDArray[Any]]
Outcome: TypeAlias = dict[str, str]


@dataclass
class Answers:
    """What the user's `expected` function returned, case by case. A report holds no code of theirs."""

    series: Mapping[str, Sequence[NDArray[Any]]]
    _calls: int = 0

    def __call__(self, *_: object) -> dict[str, NDArray[Any]]:
        self._calls += 1
        return {name: values[(self._calls - 1) % len(values)] for name, values in self.series.items()}


@dataclass(frozen=True)
class Call:
    function: str
    arguments: dict[str, Any]
    telling_cases: Sequence[int] = ()
    """Those that show the problem, to be kept if not all fit."""
    products: Sequence[Model] = field(default=())
    """Models that the call makes."""

    def make(self) -> Any:
        return getattr(inspector, self.function)(**self.arguments)

    def mapped(self, change: Callable[[Any], Any]) -> "Call":
        return replace(
            self, arguments={name: _mapped(value, change) for name, value in self.arguments.items()}
        )

    def models(self) -> list[Model]:
        found: list[Any] = []
        self.mapped(found.append)
        return list(dict.fromkeys(value for value in (*found, *self.products) if isinstance(value, Model)))


def distinct(models: Iterable[Model]) -> dict[str, Model]:
    """By SHA-256, so that a file which was loaded twice is stored once."""
    found: dict[str, Model] = {}
    for model in models:
        found.setdefault(model.sha256, model)
    return found


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    return [_mapped(item, change) for item in value] if isinstance(value, list | tuple) else change(value)


def calls_for(result: object) -> list[tuple[object, Call | None]]:
    """Each with the result that it makes. None for a result that a report can show, but not repeat."""
    match result:
        case Run() | Comparison() if any(run.runtime.endswith(RECORDING_SUFFIX) for run in runs_of(result)):
            # The recording is a file on this machine. The model at least can go along.
            return [(result, None), (result.model, Call("load", {"model": result.model}))]
        case ComparisonGrid():
            return [call for each in result.comparisons.values() for call in calls_for(each)]
        case Reduction(comparison=Comparison() as comparison):
            return [(comparison, _comparing(comparison))]
        case Reduction():
            function = "compile_edgetpu" if result.failure.kind == "compiler" else "load"
            return [(result.model if function == "load" else result, Call(function, {"model": result.model}))]
    return [(result, _call(result))]


def _call(result: object) -> Call | None:
    match result:
        case Model():
            return Call("load", {"model": result})
        case Run():
            return Call("run", {"model": result.model, "on": result.runtime} | _feeding(result))
        case Comparison():
            return _comparing(result)
        case Localization():
            call = _comparing(result.comparison)
            return replace(
                call, function="localize", arguments=call.arguments | {"max_noise": result.max_noise}
            )
        case Bisection():
            return _bisecting(result)
        case Retargeting():
            return _retargeting(result)
        case Diff():
            return Call("diff", {"a": result.a, "b": result.b})
        case Diagnosis():
            return Call("diagnose", {"text": result.text, "model": result.model})
        case ReleaseMatrix():
            targets = [_target(check.support) for check in result.checks]
            return Call("check_releases", {"model": result.model, "targets": targets})
        case ReleaseCheck():
            return Call("check", {"model": result.model, "target": _target(result.support)})
        case GpuCheck() | EdgeTpuCheck():
            names = (
                "broadcast",
                "max_partitions",
                "quantized",
                "offline",
                "multiple_subgraphs",
                "device_runtime",
            )
            options = {name: getattr(result, name) for name in names if hasattr(result, name)}
            return Call("check", {"model": result.model, "target": result.target} | options)
    return None


def _target(support: Support) -> str | Support:
    """A name where every installation knows it; otherwise the measurements themselves."""
    return (
        support.name if not support.listed and support.name.partition(":")[0] in built_in_names() else support
    )


def _by_position(cases: Sequence[Arrays]) -> list[Case] | None:
    return [list(case.values()) for case in cases] or None


def _feeding(run: Run) -> dict[str, Any]:
    return {
        "cases": _by_position(run.cases),
        "signature": run.signature.key if run.signature.subgraph else None,
    }


def _telling(comparison: Comparison | None) -> list[int]:
    rows = comparison.rows if comparison else ()
    stopped = [len(row.run.results) for row in rows if not row.run.ok]
    return [*stopped, *(case for row in rows for error in row.errors for case in error.wrong_cases)]


def _comparing(comparison: Comparison) -> Call:
    model, runs = comparison.model, [row.run for row in comparison.rows]
    on = [run.runtime if run.model is model else [run.runtime, run.model] for run in runs]
    arguments = {"model": model, "on": on, **_feeding(runs[0]), "tolerance": comparison.tolerance}
    if comparison.reference == "expected":
        arguments["expected"] = Answers(comparison.reference_values)
    return Call("compare", arguments, _telling(comparison))


def _bisecting(result: Bisection) -> Call:
    """Only the releases that bound a change are run again, since each is a large download."""
    tried = [probe.release for probe in result.probes if probe.run.status != "unavailable"]
    bounds = {name for change in result.changes for name in (change.before, change.after)}
    releases = [name for name in tried if name in bounds] or tried
    arguments: dict[str, Any] = {"model": result.model, "releases": releases, "tolerance": result.tolerance}
    if result.probes:
        run = result.probes[0].run
        arguments |= _feeding(run) | {"kernels": run.runtime.partition(":")[2] or None}
    if result.comparison and result.comparison.reference == "expected":
        arguments["expected"] = Answers(result.comparison.reference_values)
    arguments |= {"cases": _by_position(result.cases), "every": True}
    return Call("bisect", arguments, _telling(result.comparison))


def _retargeting(result: Retargeting) -> Call:
    target = "edgetpu" if result.placement else _target(result.support)
    arguments = {"model": result.original, "target": target, **result.options}
    subgraph = result.original.signature(arguments["signature"]).subgraph  # type: ignore[arg-type]
    chosen = next(
        (each for each in result.comparisons if each.rows[0].run.signature.subgraph == subgraph), None
    )
    if chosen:
        arguments |= {"cases": _by_position(chosen.rows[0].run.cases), "shapes": None}
    return Call("retarget", arguments, _telling(chosen), [result.model])


def runs_of(result: object) -> Iterator[Run]:
    match result:
        case Run():
            yield result
        case Comparison():
            yield from (row.run for row in result.rows)
        case Localization() | Reduction():
            yield from runs_of(result.comparison)
        case Bisection():
            yield from (probe.run for probe in result.probes)
        case Retargeting():
            yield from (run for each in result.comparisons for run in runs_of(each))


def outcome_of(result: object) -> Outcome:
    """What two results must share to be the same. Timings and the last digits of errors may differ."""
    match result:
        case Model():
            return {"SHA-256": result.sha256}
        case Run():
            return {result.runtime: result.status, "outputs": _digest(result)}
        case Comparison():
            return {
                f"{place + 1}. {row.runtime}": "agrees" if row.ok else row.status
                for place, row in enumerate(result.rows)
            }
        case Localization():
            first = f"{result.first.index} {result.first.name}" if result.first else "none"
            return {"outcome": "agrees" if result.ok else result.outcome, "first op at fault": first}
        case Bisection():
            changes = [f"{change.before} to {change.after}: {change.kind}" for change in result.changes]
            return {"changes": ", ".join(changes) or "none"}
        case Retargeting():
            rewrites = _tally(f"{each.name} {'+'.join(each.kinds)}" for each in result.rewrites)
            return {"status": result.status, "rewrites": rewrites}
        case Diff():
            return {"changes": _tally(change.kind for change in result.changes)}
        case Diagnosis():
            return {"causes": _tally(cause.kind for cause in result.causes)}
        case ReleaseMatrix():
            return {"accepted by": ", ".join(result.accepted) or "none"}
        case ReleaseCheck() | GpuCheck() | EdgeTpuCheck():
            return {"findings": _tally(f"{finding.name} {finding.kind}" for finding in result.findings)}
    return {"passes": str(getattr(result, "ok", "unknown"))}


def _tally(words: Iterator[str]) -> str:
    return (
        ", ".join(word + f" x{count}" * (count > 1) for word, count in sorted(Counter(words).items()))
        or "none"
    )


def _digest(run: Run) -> str:
    digest = hashlib.sha256()
    for array in (array for case in run.results for array in case.values()):
        digest.update(repr(array.tolist()).encode() if array.dtype == object else np.asarray(array).tobytes())
    return f"SHA-256 {digest.hexdigest()[:16]}"
