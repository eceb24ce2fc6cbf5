"""One runtime's outputs against the reference's, by the tolerance and by the user's bars."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.channels import channels_of, has_fixed_range
from inspector.accuracy.criteria import Criteria
from inspector.accuracy.measure import ErrorMeter, OutputError
from inspector.accuracy.statuses import RowStatus, worst_agreement
from inspector.accuracy.tasks.meter import AgreementMeter, TaskAgreement
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import holds_ids
from inspector.accuracy.tolerance import (
    MAX_STEP_RATIO,
    Tolerance,
    default_tolerance,
    shared_step,
    step_size,
    widest,
)
from inspector.diffing.tensor_matching import match_names
from inspector.investigate.compare.reference import Reference, real_cases, series_of
from inspector.investigate.compare.result import Row
from inspector.model.graph import Tensor
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.store import with_progress
from inspector.runtimes.result import Run
from inspector.wording import plural, some


@dataclass(frozen=True)
class RowJudge:
    reference: Reference
    criteria: Criteria
    tasks: Sequence[Task]
    task_signature: Signature
    """The one that the tasks were read from."""

    def judge(self, run: Run) -> Row:
        reference, wanted = self.reference, self.reference.names
        if run.status != "ok":
            return stopped_row(run)
        if run is reference.run:
            values = series_of(reference.cases, {name: name for name in wanted})
            return replace(_row(run, "same", run.message), is_reference=True, values=values)
        matched = match_names(reference.signature.outputs, run.signature.outputs)
        if wanted and not matched:
            own = list(run.signature.outputs)
            return _row(
                run, "unavailable", f"It ran, but none of its outputs {own} is named like one of {wanted}."
            )

        steps = {name: self._step(run, name, matched[name]) for name in wanted if name in matched}
        errors, agreement = self._measure(run, matched, steps)
        status, message = self._verdict(errors, agreement, len(run.results))
        if status == "close" and (coarse := self._too_coarse(run, matched)):
            status = "unavailable"
            message = (
                f"It ran, but output {coarse!r} has so coarse a step that a constant would pass. "
                "Its scale is wrong, or these inputs hardly move it."
            )
        errors, passing = self._with_advice(errors, steps)
        return replace(
            _row(run, status, message),
            errors=tuple(errors),
            agreement=agreement.measures,
            passing=passing if all(bar.holds(agreement.measures) for bar in self.criteria.bars) else None,
            task_agreement=agreement,
            values=series_of(real_cases(run.signature, run.results), matched),
        )

    def _step(self, run: Run, name: str, own_name: str) -> float | None:
        tensors = [run.signature.outputs[own_name]]
        if not self.reference.is_exact:
            tensors.append(self.reference.signature.outputs[name])
        return shared_step(tensors)

    def _too_coarse(self, run: Run, matched: dict[str, str]) -> str | None:
        """An output that only this run's file quantizes so coarsely that any constant would pass."""
        if self.criteria.tolerance is not None:
            return None
        left_to_bars = outputs_left_to_bars(self.criteria, self.tasks)
        for name in self.reference.names:
            tensor = run.signature.outputs[matched[name]]
            step = self._coarser_step(name, tensor)
            if step and name not in left_to_bars and self.reference.spreads[name].is_lost_in(step):
                return name
        return None

    def _coarser_step(self, name: str, tensor: Tensor) -> float | None:
        """Its step, if a calibration chose it and the reference's output has a finer one, or none."""
        step, other_step = step_size(tensor), step_size(self.reference.signature.outputs[name])
        is_coarser = step and (not other_step or step > MAX_STEP_RATIO * other_step)
        return step if is_coarser and not has_fixed_range(tensor) else None

    def _channel_allowances(self, name: str, tensor: Tensor) -> NDArray[np.float64] | None:
        """Where one step, which the default tolerance allows, is most of some channel's range."""
        step = self._coarser_step(name, tensor)
        if not step or self.criteria.tolerance is not None or self.reference.spreads[name].is_lost_in(step):
            return None
        cases = series_of(self.reference.cases, {name: name})[name]
        tasks = [task for task in self.tasks if name in task.outputs]
        channels = channels_of(self.reference.signature.outputs[name], cases, tasks)
        allowances = channels.allowances() if channels else None
        return allowances if allowances is not None and allowances.min() < step else None

    def _meter(self, name: str, tensor: Tensor, step: float | None, tolerance: Tolerance) -> ErrorMeter:
        if step is None and (size := self.reference.spreads[name].typical_size) is not None:
            tolerance = tolerance.for_typical_size(size)
        return ErrorMeter(name, step, tolerance, self._channel_allowances(name, tensor))

    def _measure(
        self, run: Run, matched: dict[str, str], steps: dict[str, float | None]
    ) -> tuple[list[OutputError], TaskAgreement]:
        tolerance = self.criteria.tolerance or default_tolerance(run.is_float16 or self.reference.is_float16)
        tensors = run.signature.outputs
        meters = {
            name: self._meter(name, tensors[matched[name]], step, tolerance) for name, step in steps.items()
        }
        task_meter = AgreementMeter(self.tasks, self.task_signature)
        pairs = zip(self.reference.cases, real_cases(run.signature, run.results), strict=True)
        for want, own in with_progress(pairs, f"Comparing {run.runtime}", len(run.results)):
            got = {name: own[matched[name]] for name in meters}
            for name, meter in meters.items():
                meter.add(want[name], got[name])
            task_meter.add(want, got)
        errors = [
            meters[name].result() if name in meters else _unmatched(name, "is missing")
            for name in self.reference.names
        ]
        extra = [name for name in run.signature.outputs if name not in matched.values()]
        return errors + [_unmatched(name, "is not in the reference") for name in extra], task_meter.result()

    def _verdict(
        self, errors: Sequence[OutputError], agreement: TaskAgreement, case_count: int
    ) -> tuple[RowStatus, str]:
        """A bar takes the place of the default tolerance for its outputs. A given tolerance holds too."""
        bars, measures = self.criteria.bars, agreement.measures
        left_to_bars = outputs_left_to_bars(self.criteria, self.tasks)
        judged = [error for error in errors if error.problem or error.name not in left_to_bars]
        sentences = [f"Output {error.name!r} {error.problem}." for error in errors if error.problem]
        if wrong_cases := {case for error in judged for case in error.wrong_cases}:
            which = f"{len(wrong_cases)} of {case_count} cases are" if case_count > 1 else "the result is"
            sentences.insert(0, f"Ran with no error, but {which} off.")
        sentences += [_lost_channels_text(error) for error in judged if error.lost_channels]
        missed = [bar for bar in bars if bar.holds(measures) is False]
        sentences += [f"It misses the bar {bar}, with {bar.value(measures):.4g}." for bar in missed]
        if sentences:
            return "differs", " ".join(sentences)

        beyond = {error.name for error in errors if error.status == "differs"}
        for bar in bars:
            is_idle = not beyond.isdisjoint(set(bar.outputs(self.tasks)) & set(agreement.unexercised))
            if bar.holds(measures) is None or is_idle:
                return "unavailable", f"It ran, but these inputs cannot tell whether it meets the bar {bar}."
        if beyond:
            return "close", f"It meets the bar {', '.join(map(str, bars))}."
        return worst_agreement(error.status for error in errors), ""

    def _with_advice(
        self, errors: Sequence[OutputError], steps: dict[str, float | None]
    ) -> tuple[list[OutputError], Tolerance | None]:
        """The errors, and the least tolerance that all would pass. None that proves nothing is offered."""

        @cache
        def is_sound(name: str, tolerance: Tolerance) -> bool:
            if holds_ids(self.task_signature.outputs.get(name) or self.reference.signature.outputs[name]):
                return tolerance.atol is None and steps[name] is None
            spread = self.reference.spreads[name]
            # Only what the wider tolerance would give away counts against it.
            was_blind = name not in beyond and spread.lets_a_constant_pass(Tolerance(), steps[name])
            return was_blind or not spread.lets_a_constant_pass(tolerance, steps[name])

        beyond = {error.name for error in errors if error.status == "differs"}
        advised = [
            replace(error, passing=None)
            if error.name in beyond and error.passing and not is_sound(error.name, error.passing)
            else error
            for error in errors
        ]
        needed = [error.passing for error in advised if error.status != "same"]
        if not errors or None in needed:
            return advised, None
        passing = widest(filter(None, needed))
        return advised, passing if not beyond or all(is_sound(name, passing) for name in steps) else None


def _lost_channels_text(error: OutputError) -> str:
    return (
        f"Output {error.name!r} loses {plural(len(error.lost_channels), 'channel')} "
        f"({some(error.lost_channels)}): it has one scale for all, and its step is too coarse for the "
        "small values."
    )


def outputs_left_to_bars(criteria: Criteria, tasks: Sequence[Task]) -> set[str]:
    if criteria.tolerance is not None:
        return set()
    return {name for bar in criteria.bars for name in bar.outputs(tasks)}


def stopped_row(run: Run) -> Row:
    assert run.status != "ok"
    return _row(run, run.status, run.message)


def _row(run: Run, status: RowStatus, message: str = "") -> Row:
    latency = run.latency if run.ok else None
    return Row(
        runtime=run.runtime, status=status, message=message, version=run.version, latency=latency, run=run
    )


def _unmatched(name: str, problem: str) -> OutputError:
    return OutputError(name=name, status="differs", problem=problem)
