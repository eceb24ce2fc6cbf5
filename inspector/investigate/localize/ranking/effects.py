"""Measuring what each step's error alone does to the float model's outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import tee, zip_longest

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.channels import has_fixed_range
from inspector.accuracy.effect import Effect, EffectMeter, overall
from inspector.accuracy.tasks.meter import AgreementMeter
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import writer_of
from inspector.investigate.localize.ranking.bias import MOST, full_channels
from inspector.investigate.localize.ranking.steps import Step
from inspector.investigate.op_by_op.jobs import Job
from inspector.investigate.op_by_op.rounded_inputs import Twins
from inspector.model.signatures import Signature
from inspector.progress import Progress

LEADERS = 3
"""So many steps at the top are measured on every traced case. The others are, on their worst."""


@dataclass(eq=False)
class Measured:
    step: Step
    agreement: AgreementMeter
    effects: dict[int, Effect] = field(default_factory=dict)
    """By traced case."""
    effect: float = 0.0
    """Over those cases."""
    in_full_channels: "Measured | None" = None
    """The part of its error that is in the `full_channels`, once that was measured."""

    @cached_property
    def full_channels(self) -> NDArray[np.bool_] | None:
        """Of its worst step, those whose bias fills int32, if there are any."""
        is_full = full_channels(self.step.worst_part.op)
        return is_full if is_full.any() else None

    @property
    def missing(self) -> list[int]:
        """The cases that it has not been measured on, worst first."""
        cases = (case for case in range(len(self.step.errors)) if case not in self.effects)
        return sorted(cases, key=self.step.errors.__getitem__, reverse=True)


@dataclass(frozen=True)
class EffectFinder:
    twins: Twins
    meter: EffectMeter
    tasks: Sequence[Task]
    signature: Signature
    outputs: dict[str, int]
    """The tensor of each output that the two files share."""
    progress: Progress | None

    def screen(self, steps: Sequence[Step]) -> list[Measured]:
        """Each that has an error, on the case in which that is largest. The largest errors come first."""
        lossy = (self._unmeasured(step) for step in _mixed(steps) if step.noise)
        tried = self._try(((each, each.missing[0]) for each in lossy), len(steps))
        return sorted(tried, key=lambda each: (-each.step.noise, each.step.op.index))

    def refine(self, screened: Sequence[Measured], max_noise: float) -> list[Measured]:
        """With the largest effect first."""
        while True:
            tried = sorted(screened, key=lambda each: -each.effect)
            leaders = tried[:LEADERS] + [each for each in tried[LEADERS:] if each.effect > max_noise]
            wanted = [(each, case) for each in leaders for case in each.missing]
            if not wanted:
                return tried
            # `harmful_part` will need these, and here they run beside the others.
            wanted += self._full_channels(leaders)
            self._try(wanted, len(wanted))

    def harmful_part(self, measured: Measured) -> Step:
        """Its worst step, with only that part of the error which has most of the effect.

        A channel whose bias fills int32 can hold most of the error, and yet be one that no later layer reads.
        """
        self._try(self._full_channels([measured]), 1)
        step, part = measured.step.worst_part, measured.in_full_channels
        if part is None or measured.full_channels is None:
            return step
        ((case, effect),) = part.effects.items()
        if effect.size > MOST * measured.effects[case].size:
            return part.step
        return step.only_in(~measured.full_channels)

    def _full_channels(self, tried: Sequence[Measured]) -> list[tuple[Measured, int]]:
        """The parts that are still to be measured, each with the case in which the whole did most harm."""
        wanted = []
        for each in tried:
            if each.in_full_channels is None and each.full_channels is not None:
                each.in_full_channels = self._unmeasured(each.step.worst_part.only_in(each.full_channels))
                case, _ = max(each.effects.items(), key=lambda item: item[1].size)
                wanted.append((each.in_full_channels, case))
        return wanted

    def _unmeasured(self, step: Step) -> Measured:
        return Measured(step, AgreementMeter(self.tasks, self.signature))

    def _has_prescribed_step(self, step: Step) -> bool:
        """As a last SOFTMAX has. That step is no error in the whole model's effect either."""
        last_ops = map(writer_of, self.signature.outputs.values())
        return step.grid is not None and has_fixed_range(step.source) and writer_of(step.source) in last_ops

    def _try(self, wanted: Iterable[tuple[Measured, int]], most: int) -> list[Measured]:
        """Gives those that were tried. The first are run while the later ones are still being worked out."""
        truth, tried = self.twins.truth, dict[Measured, None]()
        to_run, to_read = tee(wanted)
        jobs = (
            Job(case, {each.step.source.index: each.step.disturbed(case)}, list(self.outputs.values()))
            for each, case in to_run
        )
        results = zip(to_read, self.twins.staged.run(jobs), strict=True)
        for done, ((each, case), (job, computed)) in enumerate(results):
            if self.progress:
                self.progress(done, most, "Measuring each layer's effect on the outputs")
            want = {name: truth[index][case] for name, index in self.outputs.items()}
            got = {name: job.replaced.get(index, computed[index]) for name, index in self.outputs.items()}
            each.effects[case] = self.meter.measure(
                want, got, is_quantized=self._has_prescribed_step(each.step)
            )
            each.agreement.add(want, got)
            tried[each] = None
        for each in tried:
            each.effect = overall(list(each.effects.values()), each.agreement.measures())
        return list(tried)


def _mixed(steps: Sequence[Step]) -> list[Step]:
    """Late and early ones in turn. Their jobs then seldom wait for the same stage of the model."""
    half = len(steps) // 2
    return [step for pair in zip_longest(steps[half:], steps[:half]) for step in pair if step]
