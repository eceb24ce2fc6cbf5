"""The one measure of how far two arrays are apart. Weights, activations and outputs all use it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CHUNK = 2**20


@dataclass(frozen=True, slots=True)
class Magnitude:
    """How far some values are from those of a reference, in real units."""

    changed: int
    count: int
    largest: float
    """The largest absolute difference. Infinite if NaN or infinity met anything but itself."""
    relative: float
    """The norm of the difference over the norm of the reference."""


def unequal(reference: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.bool_]:
    """Two NaNs are equal."""
    return np.asarray((reference != actual) & ((reference == reference) | (actual == actual)))


def gaps(reference: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """The absolute differences. Infinite where NaN or infinity meets anything but itself."""
    with np.errstate(all="ignore"):
        # float32 holds the difference of 16-bit integers exactly, and that of two floats which are near.
        found = np.abs(np.subtract(reference, actual, dtype=np.result_type(reference, actual, np.float32)))
        if not np.isfinite(found.max(initial=0)):
            found = np.abs(
                np.subtract(reference, actual, dtype=np.result_type(reference, actual, np.float64))
            )
            found = np.where(unequal(reference, actual), np.where(np.isnan(found), np.inf, found), 0)
    if reference.dtype.kind in "iu" and actual.dtype.kind in "iu":
        found = np.maximum(
            found, reference != actual
        )  # large integers can differ by less than a float resolves
    return np.asarray(found)


def sum_of_squares(values: NDArray[np.floating[Any]]) -> float:
    """In their own type, which is several times as quick as `squared_norms`, but may overflow."""
    with np.errstate(all="ignore"):
        return float(np.vdot(values, values))


def squared_norms(rows: NDArray[Any]) -> NDArray[np.float64]:
    """Of each row of a matrix."""
    sizes = np.abs(rows) if rows.dtype.kind == "c" else rows
    return np.asarray(np.einsum("ij,ij->i", sizes, sizes, dtype=np.float64, casting="unsafe"))


def finite_squared_norms(rows: NDArray[Any]) -> NDArray[np.float64]:
    """Of each row's finite values."""
    norms = squared_norms(rows)
    return norms if np.isfinite(norms).all() else squared_norms(np.where(np.isfinite(rows), rows, 0))


def relative_error(squared_error: float, squared_norm: float) -> float:
    """The norm of a difference over the norm of its reference."""
    if not squared_norm:
        return math.inf if squared_error else 0.0
    return math.sqrt(squared_error / squared_norm)


def magnitude(pairs: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> Magnitude:
    """Of pairs of a reference and an array of its shape. It needs little memory beside theirs."""
    changed, count, largest, squared_error, squared_norm = 0, 0, 0.0, 0.0, 0.0
    for whole_reference, whole_actual in pairs:
        flat_reference, flat_actual = whole_reference.reshape(-1), whole_actual.reshape(-1)
        count += flat_reference.size
        for start in range(0, flat_reference.size, _CHUNK):
            reference = flat_reference[None, start : start + _CHUNK]
            found = gaps(reference, flat_actual[None, start : start + _CHUNK])
            changed += int(np.count_nonzero(found))
            largest = max(largest, float(found.max()))
            squared_error += squared_norms(found).item()
            squared_norm += finite_squared_norms(reference).item()
    return Magnitude(changed, count, largest, relative_error(squared_error, squared_norm))
