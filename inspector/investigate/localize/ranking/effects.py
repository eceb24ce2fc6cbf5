"""Measuring what each step's error alone does to the float model's outputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.channels import has_fixed_range
from inspector.accuracy.effect import Effect, EffectMeter, overall
from inspector.accuracy.tasks.meter import AgreementMeter
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import writer_of
from inspector.investigate.localize.ranking.bias import MOST, full_channels
from inspector.investigate.localize.ranking.steps import Step, by_error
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
        """Those of its tensor whose bias fills int32, if there are any."""
        if self.step.is_input:
            return None
        is_full = full_channels(self.step.op)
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
    _by_step: dict[Step, Measured] = field(default_factory=dict)

    def screen(self, steps: Sequence[Step]) -> list[Measured]:
        """Each that has an error, on the case in which that is largest. The largest errors come first."""
        lossy = (self._measured(step) for step in _mixed(steps) if step.noise)
        self._try(((each, each.missing[0]) for each in lossy), len(steps))
        return list(map(self._measured, by_error(steps)))

    def refine(self, screened: Sequence[Measured], max_noise: float) -> list[Measured]:
        """With the largest effect first."""
        while True:
            tried = sorted(screened, key=lambda each: -each.effect)
            leaders = tried[:LEADERS] + [each for each in tried[LEADERS:] if each.effect > max_noise]
            wanted = [(each, case) for each in leaders for case in each.missing]
            if not wanted:
                return tried
            # They will be needed, and here they run beside the others.
            wanted += self._parts_to_try(self._measured(each.step.worst_part) for each in leaders)
            self._try(wanted, len(wanted))

    def harmful_part(self, step: Step) -> Step:
        """`step`, which has been screened, with only that part of its error which has most of the effect.

        A channel whose bias fills int32 can hold most of the error, and yet be one that no later layer reads.
        """
        whole = self._measured(step)
        self._try(self._parts_to_try([whole]), 1)
        if whole.in_full_channels is None or whole.full_channels is None:
            return step
        ((case, effect),) = whole.in_full_channels.effects.items()
        if effect.size > MOST * whole.effects[case].size:
            return whole.in_full_channels.step
        return step.only_in(~whole.full_channels)

    def _parts_to_try(self, wholes: Iterable[Measured]) -> list[tuple[Measured, int]]:
        """For `harmful_part`, each with the case in which the whole did most harm."""
        wanted = []
        for whole in wholes:
            if whole.in_full_channels is None and whole.full_channels is not None:
                whole.in_full_channels = self._measured(whole.step.only_in(whole.full_channels))
                case, _ = max(whole.effects.items(), key=lambda item: item[1].size)
                wanted.append((whole.in_full_channels, case))
        return wanted

    def _measured(self, step: Step) -> Measured:
        """What is known of it so far."""
        if step not in self._by_step:
            self._by_step[step] = Measured(step, AgreementMeter(self.tasks, self.signature))
        return self._by_step[step]

    def _has_prescribed_step(self, step: Step) -> bool:
        """As a last SOFTMAX has. That step is no error in the whole model's effect either."""
        last_ops = map(writer_of, self.signature.outputs.values())
        return step.grid is not None and has_fixed_range(step.source) and writer_of(step.source) in last_ops

    def _try(self, wanted: Iterable[tuple[Measured, int]], most: int) -> None:
        """`wanted` is read as the jobs are sent, so the first run while the later ones are worked out."""
        truth, sent = self.twins.truth, list[tuple[Measured, int]]()

        def jobs() -> Iterator[Job]:
            for each, case in wanted:
                sent.append((each, case))
                yield Job(
                    case, {each.step.source.index: each.step.disturbed(case)}, list(self.outputs.values())
                )

        for done, (job, computed) in enumerate(self.twins.staged.run(jobs())):
            if self.progress:
                self.progress(done, most, "Measuring each layer's effect on the outputs")
            each, case = sent[done]
            want = {name: truth[index][case] for name, index in self.outputs.items()}
            got = {name: job.replaced.get(index, computed[index]) for name, index in self.outputs.items()}
            each.effects[case] = self.meter.measure(
                want, got, is_quantized=self._has_prescribed_step(each.step)
            )
            each.agreement.add(want, got)
        for each in {each for each, _ in sent}:
            each.effect = overall(list(each.effects.values()), each.agreement.measures())


def _mixed(steps: Sequence[Step]) -> list[Step]:
    """Late and early ones in turn. Their jobs then seldom wait for the same stage of the model."""
    half = len(steps) // 2
    return [step for pair in zip_longest(steps[half:], steps[:half]) for step in pair if step]
