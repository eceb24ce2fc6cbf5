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


def gaps(reference: NDArray[Any], actual: NDArray[Any]) -> NDArray[np.float64]:
    """The absolute differences between numbers that are known to be unequal."""
    wide = np.complex128 if "c" in (reference.dtype.kind, actual.dtype.kind) else np.float64
    with np.errstate(all="ignore"):
        found = np.abs(reference.astype(wide) - actual.astype(wide))
    if reference.dtype.kind in "iu" and actual.dtype.kind in "iu":
        found = np.maximum(found, 1)  # large integers can differ by less than a float resolves
    return np.where(np.isnan(found), np.inf, found)


def magnitude(pairs: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> Magnitude:
    """Of pairs of a reference and an array of its shape. It needs little memory beside theirs."""
    changed, count, largest, squared_error, squared_norm = 0, 0, 0.0, 0.0, 0.0
    for whole_reference, whole_actual in pairs:
        flat_reference, flat_actual = whole_reference.reshape(-1), whole_actual.reshape(-1)
        count += flat_reference.size
        for start in range(0, flat_reference.size, _CHUNK):
            reference, actual = flat_reference[start : start + _CHUNK], flat_actual[start : start + _CHUNK]
            differs = unequal(reference, actual)
            found = gaps(reference[differs], actual[differs])
            sizes = np.abs(reference.astype(np.complex128 if reference.dtype.kind == "c" else np.float64))
            changed += found.size
            largest = float(found.max(initial=largest))
            with np.errstate(over="ignore"):
                squared_error += float(np.square(found).sum())
                squared_norm += float(np.square(sizes[np.isfinite(sizes)]).sum())
    if not squared_norm:
        return Magnitude(changed, count, largest, math.inf if changed else 0.0)
    return Magnitude(changed, count, largest, math.sqrt(squared_error / squared_norm))
