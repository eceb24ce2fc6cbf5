"""How far one tensor's values are from another's, where the two may be quantized differently."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.codes import Grid
from inspector.accuracy.difference import (
    finite_squared_norms,
    magnitude,
    relative_error,
    squared_norms,
    sum_of_squares,
)
from inspector.accuracy.measure import NOT_FINITE, measure, row_errors
from inspector.accuracy.statuses import Agreement
from inspector.accuracy.tolerance import Tolerance
from inspector.model.columns import TensorColumns
from inspector.model.graph import Subgraph, Tensor
from inspector.model.values import encoding, quantization_of, real_values


@dataclass(frozen=True, slots=True)
class Distance:
    """From the reference's value of an op's worst output, over all traced cases."""

    agreement: Agreement
    max_error: float = 0.0
    """In real units. Infinite where NaN, shapes or strings differ."""
    steps: float | None = None
    noise: float = 0.0
    """The error's root mean square over the reference's. For plain integers, the share that differ."""
    share: float = 0.0
    """Of the values, those that are not equal."""
    problem: str = ""


SAME = Distance("same")
Cases: TypeAlias = Sequence[NDArray[Any]]
"""One tensor's values in each traced case."""
Values: TypeAlias = dict[int, Cases]
"""By tensor index."""

_BATCH_VALUES = 2**18
"""Few enough to stay in the processor's cache."""
_CHUNK = 2**16
_PER_CHANNEL = 2
"""Beside 0 for a tensor with no quantization, and 1 for one with a single scale."""


def distance(
    want: Sequence[NDArray[Any]],
    got: Sequence[NDArray[Any]],
    source: Tensor,
    own: Tensor,
    tolerance: Tolerance,
) -> Distance:
    """Between the stored values of two tensors, which need not be encoded alike."""
    if (source == own or encoding(source) == encoding(own)) and all(map(np.array_equal, want, got)):
        return Distance("same")
    if tolerance == Tolerance() and source.dtype == "float32" and (grid := Grid.of(own)):
        found = _distance_from_floats(want, got, grid, tolerance)
        if found is not None:
            return found
    step = max((q.scale for q in map(quantization_of, (source, own)) if q), default=None)
    want, got = [real_values(source, case) for case in want], [real_values(own, case) for case in got]
    error = measure(own.name, want, got, step, tolerance)
    if error.status == "same":
        return Distance("same")
    if error.max_error is None or not math.isfinite(error.max_error):
        return _incomparable(error.problem or "holds other strings")
    size = magnitude(zip(want, got, strict=True))
    share = size.changed / size.count
    noise = size.relative if want[0].dtype.kind in "fc" else share
    return Distance(error.status, error.max_error, error.max_steps, noise, share, error.problem)


def _distance_from_floats(
    want: Sequence[NDArray[Any]], got: Sequence[NDArray[Any]], grid: Grid, tolerance: Tolerance
) -> Distance | None:
    """The usual case of a quantized twin, in few passes. None if it needs more care."""
    largest, squared_error, squared_norm, changed, count = 0.0, 0.0, 0.0, 0, 0
    for floats, codes in zip(want, got, strict=True):
        if floats.shape != codes.shape or not floats.size:
            return None
        count += floats.size
        for start in range(0, floats.size, _CHUNK):
            reference = floats.reshape(-1)[start : start + _CHUNK]
            found = grid.real(codes.reshape(-1)[start : start + _CHUNK])
            found -= reference
            largest = max(float(np.abs(found, out=found).max()), largest)
            if not math.isfinite(largest):
                return _incomparable(NOT_FINITE)
            changed += int(np.count_nonzero(found != 0))
            squared_error += sum_of_squares(found)
            squared_norm += sum_of_squares(reference)
    if not math.isfinite(squared_error + squared_norm):
        return None
    if not changed:
        return SAME
    is_close = largest <= tolerance.least_allowance(want[0], want[0].dtype, grid.step)
    noise = relative_error(squared_error, squared_norm)
    return Distance("close" if is_close else "differs", largest, largest / grid.step, noise, changed / count)


def distances(
    subgraph: Subgraph, tensors: Iterable[int], want: Values, got: Values, tolerance: Tolerance
) -> dict[int, Distance]:
    """`distance` for many tensors of one file. Those of one type and shape are measured together."""
    columns = subgraph.tensor_columns
    is_integer = columns.by_dtype(lambda dtype: dtype.startswith(("int", "uint")), bool)
    has_step = is_integer & (columns.first_scale > 0) & np.isfinite(columns.first_scale)
    kinds = np.where(columns.scales.lengths > 1, _PER_CHANNEL, has_step).tolist()
    groups: dict[tuple[Any, ...], list[int]] = {}
    for tensor in tensors:
        first = want[tensor][0]
        groups.setdefault((first.dtype, first.shape, kinds[tensor]), []).append(tensor)

    found: dict[int, Distance] = {}
    for (dtype, shape, kind), members in groups.items():
        batch_length = max(1, _BATCH_VALUES // max(1, math.prod(shape) * len(want[members[0]])))
        for start in range(0, len(members), batch_length):
            batch = members[start : start + batch_length]
            stacks = _stacks(batch, want, got) if dtype.kind != "O" and kind != _PER_CHANNEL else None
            if stacks is None:
                alone = (subgraph.tensors[index] for index in batch)
                found |= {t.index: distance(want[t.index], got[t.index], t, t, tolerance) for t in alone}
                continue
            quantization = _column_quantization(columns, batch) if kind else None
            found |= zip(batch, _stacked_distances(*stacks, quantization, tolerance), strict=True)
    return found


def _stacks(tensors: Sequence[int], want: Values, got: Values) -> tuple[NDArray[Any], NDArray[Any]] | None:
    """Each side's values, by tensor, case and place. None if their shapes are not all the same."""
    try:
        reference, actual = (np.array([side[tensor] for tensor in tensors]) for side in (want, got))
    except ValueError:
        return None
    if reference.shape != actual.shape or not reference.size:
        return None
    return reference.reshape(*reference.shape[:2], -1), actual.reshape(*reference.shape[:2], -1)


def _column_quantization(columns: TensorColumns, tensors: Sequence[int]) -> tuple[NDArray[Any], NDArray[Any]]:
    return columns.first_scale[tensors].astype(np.float64), columns.first_zero_point[tensors]


def _stacked_distances(
    reference: NDArray[Any],
    actual: NDArray[Any],
    quantization: tuple[NDArray[Any], NDArray[Any]] | None,
    tolerance: Tolerance,
) -> list[Distance]:
    differing = np.flatnonzero((reference != actual).any(axis=(1, 2)))
    found = [SAME] * len(reference)
    if len(differing) < len(reference):
        reference, actual = reference[differing], actual[differing]
        quantization = quantization and (quantization[0][differing], quantization[1][differing])
    if len(differing):
        measured = _differing_distances(reference, actual, quantization, tolerance)
        for place, each in zip(differing.tolist(), measured, strict=True):
            found[place] = each
    return found


def _differing_distances(
    reference: NDArray[Any],
    actual: NDArray[Any],
    quantization: tuple[NDArray[Any], NDArray[Any]] | None,
    tolerance: Tolerance,
) -> list[Distance]:
    tensor_count, case_count, size = reference.shape
    step: Any = None
    if quantization:
        scales, zero_points = quantization
        exact = np.result_type(reference, np.float32)
        reference, actual = (
            np.subtract(side, zero_points[:, None, None], dtype=exact) for side in (reference, actual)
        )
        step = np.repeat(scales, case_count)[:, None]
    reference, actual = reference.reshape(-1, size), actual.reshape(-1, size)
    errors = row_errors(reference, actual, tolerance, step, 1.0 if step is None else step)

    def by_tensor(values: NDArray[Any]) -> NDArray[Any]:
        return values.reshape(tensor_count, -1)

    figures = zip(
        by_tensor(errors.changed).sum(axis=1).tolist(),
        by_tensor(errors.wrong).sum(axis=1).tolist(),
        by_tensor(errors.largest).max(axis=1).tolist(),
        squared_norms(by_tensor(errors.gaps)).tolist(),
        finite_squared_norms(by_tensor(reference)).tolist(),
        quantization[0].tolist() if quantization else [None] * tensor_count,
        strict=True,
    )
    found = []
    for changed, wrong, largest, squared_error, squared_norm, scale in figures:
        share = changed / (case_count * size)
        if not changed:
            found.append(SAME)
        elif math.isinf(largest):
            found.append(_incomparable(NOT_FINITE))
        else:
            noise = relative_error(squared_error, squared_norm) if reference.dtype.kind in "fc" else share
            steps = largest / scale if scale else None
            found.append(Distance("differs" if wrong else "close", largest, steps, noise, share))
    return found


def _incomparable(problem: str) -> Distance:
    return Distance("differs", math.inf, None, math.inf, 1.0, problem)
