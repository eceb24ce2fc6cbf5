"""Running the float ops on the very inputs that the quantized ops get.

A tensor with a bad range spoils the op that writes it and every op that reads it. Only the first is to
blame, and this tells them apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import starmap
from typing import Any

from numpy.typing import NDArray

from inspector.accuracy.codes import Grid, real_floats
from inspector.accuracy.distance import Cases, Values
from inspector.investigate.op_by_op.jobs import Job
from inspector.investigate.op_by_op.staged import StagedModel
from inspector.model.edit.slicing import Slicer
from inspector.runtimes.inputs.store import Computed

_WAVE_BYTES = 2**22
_PICKERS = (
    "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE", "SPLIT", "SPLIT_V", "UNPACK",
    "PAD", "MAX_POOL_2D",
)  # fmt: skip
"""Each value that these write is zero or one that they read. To round before them is to round after them."""


@dataclass
class _Wave:
    """Ops of the reference that can run at once, since they want the same values for each tensor."""

    stage: int | None
    fed_from: dict[int, int] = field(default_factory=dict)
    """For each tensor of the reference, the examined tensor whose values it gets."""
    wanted: dict[int, int] = field(default_factory=dict)
    """For each examined tensor, the reference's."""

    size: int = 0

    def suits(self, stage: int | None, fed_from: dict[int, int]) -> bool:
        if stage != self.stage or self.size > _WAVE_BYTES:
            return False
        return all(self.fed_from.get(source, own) == own for source, own in fed_from.items())


@dataclass(frozen=True, kw_only=True)
class Twins:
    examined: Slicer
    staged: StagedModel
    """The reference's file."""
    counterparts: dict[int, int]
    truth: Values
    """The reference's run of its own file."""
    given: Values
    """The truth, as the examined file holds it. Ops run in groups, from such tensors to the next."""

    def written(self) -> Iterator[tuple[int, int]]:
        """The `given` tensors that an op writes, each with that op."""
        for op, writes in enumerate(self.examined.writes):
            yield from ((tensor, op) for tensor in writes if tensor in self.given)

    def truth_of(self, own: int) -> Cases:
        return self.truth[self.counterparts[own]]

    def ideal(self, only: set[int] | None = None) -> Values:
        """By examined tensor, what the reference's ops make of the `given` inputs."""
        reference, ideal, waves = self.staged.slicer, Values(), list[_Wave]()
        for own, op in self.written():
            if only is not None and own not in only:
                continue
            source, ops = self.counterparts[own], self.examined.with_support([op], self.given)
            read = [tensor for each in ops for tensor in self.examined.reads[each] if tensor in self.given]
            fed_from = {self.counterparts[tensor]: tensor for tensor in read}
            if source in fed_from:  # the op only changes the type or the scale
                ideal[own] = self._rounded(fed_from[source])
            elif source not in reference.producers or all(self.given[t] is self.truth_of(t) for t in read):
                ideal[own] = self.truth_of(own)
            elif self._only_picks(own, fed_from):
                ideal[own] = self._rounded(own)
            else:
                stage = self.staged.stage_numbers.get(source)
                wave = next((wave for wave in waves if wave.suits(stage, fed_from)), None)
                if wave is None:
                    waves.append(wave := _Wave(stage))
                wave.fed_from |= fed_from
                wave.wanted[own] = source
                wave.size += self.truth[source][0].nbytes

        # The last layers have the smallest outputs, so the most memory is taken as late as can be.
        runs = [(wave, case) for wave in waves[::-1] for case in range(len(self.truth_of(min(wave.wanted))))]
        computed: dict[int, list[NDArray[Any]]] = {}
        for (wave, _), (_, found) in zip(runs, self.staged.run(starmap(self._job, runs)), strict=True):
            for own, source in wave.wanted.items():
                computed.setdefault(own, []).append(found[source])
        return ideal | {own: cases for own, cases in computed.items() if self.has_true_shapes(own, cases)}

    def has_true_shapes(self, own: int, cases: Cases) -> bool:
        return all(case.shape == true.shape for case, true in zip(cases, self.truth_of(own), strict=True))

    def _only_picks(self, own: int, fed_from: dict[int, int]) -> bool:
        """Whether the reference's op only picks among values that are rounded as its output is."""
        reference, grid = self.staged.slicer, Grid.of(self.examined.tensor(own))
        op = reference.producers[self.counterparts[own]]
        if grid is None or reference.names[op] not in _PICKERS:
            return False
        return (
            fed_from.keys() == reference.activations.intersection(reference.reads[op])
            and all(Grid.of(self.examined.tensor(tensor)) == grid for tensor in fed_from.values())
            and reference.op(op).options.get("fused_activation_function", "NONE") == "NONE"
        )

    def _job(self, wave: _Wave, case: int) -> Job:
        replaced = {source: self._rounded(own)[case] for source, own in wave.fed_from.items()}
        return Job(case, replaced, sorted(set(wave.wanted.values())))

    def _rounded(self, own: int) -> Cases:
        """The `given` values as real ones. They are worked out when they are read, and so take no memory."""
        tensor, dtype = self.examined.tensor(own), self.truth_of(own)[0].dtype
        grid = Grid.of(tensor)
        return Computed(
            self.given[own], lambda case: real_floats(tensor, grid, case).astype(dtype, copy=False)
        )
