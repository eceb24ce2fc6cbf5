"""Finding the step of a source that a tensor of the model stands for. It is the same for every framework."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.difference import finite_squared_norms
from inspector.accuracy.distance import Cases, Distance, distance
from inspector.accuracy.tolerance import Tolerance
from inspector.conversion.sources.steps import Step, scope_of
from inspector.investigate.localize.against_source.layouts import Layout, layouts_between, sample_places
from inspector.model.graph import Tensor

StepSet: TypeAlias = int
"""A bit for each step."""

HUGE = 1e20
"""Beyond it a value is a mask. One framework writes -inf there, and another the lowest float."""
NEAR = 0.01
"""Steps that are further from a tensor than this, or than its allowance, are not looked at closely."""
SIMILAR = 0.7
"""The correlation from which two tensors are taken to be versions of one."""
MAX_CHECKED = 4
MAX_CANDIDATES = 24
MAX_PRODUCT_GAP = 3
"""A converter may make one product of the three before an attention."""


@dataclass(frozen=True)
class Match:
    step: int
    equals: StepSet
    """All steps with the same values, such as the views of this one."""
    layout: Layout | None
    values: Cases
    """The source's, as the model's tensor would hold them."""
    factor: float = 1.0
    """By which they were multiplied, where the converter has moved a factor into the tensor."""


@dataclass(frozen=True)
class Candidate:
    """A step that a tensor may be meant to equal, though it does not."""

    step: int
    layout: Layout
    correlation: float
    is_named: bool
    """Whether the file names the op after a layer on the way to this step."""
    product_gap: int
    """By how many convolutions and matrix products the ways to the two differ."""
    is_fusable: bool
    """Whether one step alone reads it, and could be fused with it, as batch norm or an activation can."""

    @property
    def is_similar(self) -> bool:
        return self.correlation >= SIMILAR

    @property
    def doubt(self) -> tuple[Any, ...]:
        """Between unrelated values, a higher correlation is only chance."""
        likeness = -round(self.correlation, 6) if self.is_similar else self.is_fusable
        return not self.is_similar, self.product_gap, not self.is_named, likeness


def members(steps: StepSet) -> Iterator[int]:
    while steps:
        lowest = steps & -steps
        yield lowest.bit_length() - 1
        steps ^= lowest


def apart(want: Cases, got: Cases, tensor: Tensor, tolerance: Tolerance | None = None) -> Distance:
    """All cases are taken as one, so that a tensor of few values has a typical size."""
    if [case.shape for case in want] != [case.shape for case in got]:
        return distance(want, got, tensor, tensor, Tolerance())
    sides = [_with_masks_alike(np.concatenate(side, axis=None)) for side in (want, got)]
    return distance(sides[:1], sides[1:], tensor, tensor, tolerance or Tolerance())


def is_within(found: Distance, allowance: float) -> bool:
    return found.agreement != "differs" or found.noise <= allowance


def is_telling(want: Cases, got: Cases) -> bool:
    """Whether their agreeing is no accident, as it may be for class ids or for values that hardly vary."""
    if got[0].dtype.kind != "f" or want[0].shape != got[0].shape:
        return False
    theirs, own = _sample_of(want), _sample_of(got)
    if not theirs.any():  # few of its values are not zero
        theirs, own = (_plain(np.concatenate(side, axis=None)) for side in (want, got))
    return bool(theirs.size) and bool(
        np.linalg.norm(own - theirs) < np.linalg.norm(theirs - theirs.mean()) / 2
    )


def best_factor(want: Cases, got: Cases) -> float:
    """By least squares."""
    theirs, own = (_plain(np.concatenate(side, axis=None)) for side in (want, got))
    return float(theirs @ own / (theirs @ theirs)) if theirs.any() else 1.0


def _sample_of(cases: Cases) -> NDArray[np.float64]:
    return _plain(np.concatenate([np.take(case, sample_places(case.size)) for case in cases]))


def _with_masks_alike(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype.kind != "f" or values.itemsize < 4 or np.abs(values).max(initial=0) < HUGE:
        return values
    return np.where(np.abs(values) >= HUGE, np.copysign(np.inf, values), values).astype(values.dtype)


def _plain(values: NDArray[Any]) -> NDArray[np.float64]:
    """Without masks and NaN."""
    floats = values.astype(np.float64)
    return np.where(np.abs(floats) < HUGE, floats, 0)


def _norm(cases: Cases) -> float:
    rows = (_with_masks_alike(case).reshape(1, -1) for case in cases)
    return math.sqrt(sum(finite_squared_norms(row).item() for row in rows))


def names_layer(path: Sequence[str], step: Step) -> bool:
    """A converter may leave out parts of a layer's path, such as that of a ModuleList, but never its end."""
    parts, remaining = scope_of("/".join(path)), iter(step.scope)
    return bool(parts) and parts[-1:] == step.scope[-1:] and all(part in remaining for part in parts)


class SourceIndex:
    """A source's steps, by size and by descent."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self.steps = steps
        self.ancestors: list[StepSet] = []
        """Of each step, itself included."""
        self._readers: dict[int, list[Step]] = {}
        by_size: dict[int, list[int]] = {}
        for place, step in enumerate(steps):
            for read in step.reads:
                self._readers.setdefault(read, []).append(step)
            self.ancestors.append(1 << place | self.behind(step.reads))
            if step.values and step.values[0].size:
                by_size.setdefault(step.values[0].size, []).append(place)
        self._by_size = {size: np.array(places) for size, places in by_size.items()}
        self._norms = np.array([_norm(step.values) for step in steps])
        self._products = sum(1 << place for place, step in enumerate(steps) if step.products)

    def behind(self, steps: Iterable[int]) -> StepSet:
        """These steps, and all that they were computed from."""
        found = 0
        for step in steps:
            found |= self.ancestors[step]
        return found

    def products_in(self, steps: StepSet) -> int:
        return sum(self.steps[step].products for step in members(steps & self._products))

    def match_for(self, step: int, layout: Layout, like: Cases, equals: StepSet = 0) -> Match:
        with np.errstate(all="ignore"):
            values = [
                layout.arrange(case, own.shape).astype(own.dtype, order="C", copy=False)
                for case, own in zip(self.steps[step].values, like, strict=True)
            ]
        return Match(step, equals | 1 << step, layout, values)

    def find(self, own: Cases, tensor: Tensor, allowance: float = 0.0) -> Match | None:
        """The nearest step, and the earliest of equal ones. `allowance` is a share of the signal."""
        places = self._by_size.get(own[0].size)
        if places is None or own[0].dtype.kind not in "biuf":
            return None
        near, norms = max(allowance, NEAR), self._norms[places]
        sample, tries = _sample_of(own), []
        for step in places[np.abs(norms - _norm(own)) <= near * norms].tolist():
            layouts, samples = self._samples(step, own[0].shape)
            errors = np.linalg.norm(samples - sample, axis=1)
            # Where few values are not zero, a sample cannot tell layouts apart.
            best = np.flatnonzero(errors == errors.min())[:MAX_CHECKED].tolist()
            if errors.min() <= 3 * near * np.linalg.norm(sample):
                tries += [
                    (errors[place].item(), rank, step, layouts[place]) for rank, place in enumerate(best)
                ]
        tries.sort(key=lambda each: each[:3])
        for error, _, step, layout in tries[: 2 * MAX_CHECKED]:
            equals = sum({1 << other for other_error, _, other, _ in tries if other_error == error})
            match = self.match_for(step, layout, own, equals)
            if is_within(apart(match.values, own, tensor), allowance):
                return match
        return None

    def candidates(
        self, own: Cases, after: StepSet, known: StepSet, taken: StepSet, path: Sequence[str], products: int
    ) -> list[Candidate]:
        """Steps of the tensor's size that follow one of `after`, and are not `taken`. Likeliest first.

        The model has computed the `known` steps. Since then it has made `products` products, in layer `path`.
        """
        if own[0].size not in self._by_size or own[0].dtype.kind not in "biuf":
            return []
        excluded, is_float = known | taken, own[0].dtype.kind == "f"
        gaps = {
            step: abs(self.products_in(self.ancestors[step] & ~known) - products)
            for step in self._by_size[own[0].size].tolist()
            if self.ancestors[step] & after
            and not excluded >> step & 1
            and (self.steps[step].values[0].dtype.kind == "f") == is_float
        }
        sample, found = _sample_of(own), []
        near = [step for step, gap in gaps.items() if gap <= MAX_PRODUCT_GAP]
        for step in sorted(near, key=gaps.__getitem__)[:MAX_CANDIDATES]:
            layouts, samples = self._samples(step, own[0].shape)
            correlations = _correlations(samples, sample)
            is_named = any(
                names_layer(path, self.steps[each]) for each in members(self.ancestors[step] & ~known)
            )
            # Where the values do not show the layout, the usual ones are tried.
            shown = [int(correlations.argmax())] if correlations.max() >= SIMILAR else []
            usual = [place for place, layout in enumerate(layouts) if layout.keeps_axes][:2] or [0]
            for place in dict.fromkeys(shown or usual):
                correlation, is_fusable = correlations[place].item(), self._is_fusable(step)
                found.append(Candidate(step, layouts[place], correlation, is_named, gaps[step], is_fusable))
        return sorted(found, key=lambda candidate: candidate.doubt)

    def _is_fusable(self, step: int) -> bool:
        """Batch norm has several results, of which one has the size of its input."""
        readers, size = self._readers.get(step, []), self.steps[step].values[0].size
        alike = [reader for reader in readers if reader.values and reader.values[0].size == size]
        return len(alike) == 1 and len(alike[0].reads) == 1 and not alike[0].products

    def _samples(self, step: int, shape: tuple[int, ...]) -> tuple[Sequence[Layout], NDArray[np.float64]]:
        """A row for each layout."""
        values = self.steps[step].values
        layouts, places = layouts_between(values[0].shape, shape)
        return layouts, _plain(np.concatenate([np.take(case, places) for case in values], axis=1))


def _correlations(rows: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
    """Without their signs. 0 where either side is constant."""
    rows, other = rows - rows.mean(axis=1, keepdims=True), other - other.mean()
    scales = np.linalg.norm(rows, axis=1) * np.linalg.norm(other)
    return np.asarray(np.abs(rows @ other) / np.where(scales > 0, scales, 1))
