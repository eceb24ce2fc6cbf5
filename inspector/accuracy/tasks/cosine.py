"""The cosine between two outputs."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.tasks.shapes import trimmed
from inspector.accuracy.tasks.tally import UNUSABLE, Arrays, Disagreement, Tally, cannot_tell, rounded_down
from inspector.accuracy.tasks.task import Task
from inspector.notes import Note

_CHUNK = 2**18


def cosine(task: Task, reference: NDArray[Any], actual: NDArray[Any]) -> float | None:
    """Of the whole arrays, or of an embedding's worst row. None if both are all zero.

    It is 0 if only one is, and -1 if NaN or an infinity meets anything but itself.
    """
    width = trimmed(reference.shape)[-1] if task.kind == "embedding" else reference.size
    want, got = reference.reshape(-1, width), actual.reshape(-1, width)
    products = _products(want, got)
    if not (np.isfinite(products).all() and products[1:].min() > 1e-200):
        is_finite = np.isfinite(want) & np.isfinite(got)
        if not np.array_equal(want[~is_finite], got[~is_finite], equal_nan=True):
            return -1.0
        products = _products(_scaled(want, is_finite), _scaled(got, is_finite))
    dot, want_square, got_square = products[:, products[1:].any(axis=0)]
    if not dot.size:
        return None
    lengths = np.sqrt(want_square) * np.sqrt(got_square)
    worst = float((dot / np.where(lengths > 0, lengths, 1)).min())
    return round(worst, 12)  # beyond that it is only the rounding of the sums


def _products(want: NDArray[Any], got: NDArray[Any]) -> NDArray[np.float64]:
    """For each row: the dot product, and the two squared lengths. Only a part is widened at a time."""
    sums = np.zeros((3, len(want)))
    for start in range(0, want.shape[1], _CHUNK):
        first, second = (rows[:, start : start + _CHUNK].astype(np.float64) for rows in (want, got))
        for total, pair in zip(sums, ((first, second), (first, first), (second, second)), strict=True):
            total += np.einsum("ij,ij->i", *pair)
    return sums


def _scaled(rows: NDArray[Any], is_finite: NDArray[np.bool_]) -> NDArray[np.float64]:
    """The finite values, at a size whose squares neither overflow nor vanish."""
    finite = np.where(is_finite, rows, 0).astype(np.float64)
    largest = np.abs(finite).max(axis=1, keepdims=True)
    return np.asarray(finite / np.where(largest > 0, largest, 1))


def cosine_text(value: float) -> str:
    """With two digits after the nines."""
    nines = int(-math.log10(1 - value)) if 0 < value < 1 else 0
    return rounded_down(value, min(nines + 2, 6))


class CosineTally(Tally):
    def __init__(self, task: Task) -> None:
        self._task = task
        self._worst: float | None = None
        self._has_unusable = False
        self._reference_has_values = False

    def add(self, reference: Arrays, actual: Arrays) -> Disagreement:
        self._see(reference[0])
        value = cosine(self._task, reference[0], actual[0])
        if value is None:
            return Disagreement()
        self._worst = value if self._worst is None else min(self._worst, value)
        return UNUSABLE if value == -1 else Disagreement(False, 1 - value)

    def add_unusable(self, reference: Arrays) -> None:
        self._see(reference[0])
        self._has_unusable = True

    def _see(self, values: NDArray[Any]) -> None:
        if not self._reference_has_values:
            self._reference_has_values = bool((np.isfinite(values) & (values != 0)).any())

    def measures(self) -> dict[str, float]:
        if self._has_unusable:
            return {"cosine": -1.0}
        return {} if self._worst is None else {"cosine": self._worst}

    def phrases(self) -> list[str]:
        if self._worst is None or self._has_unusable or self._task.kind == "classes":
            return []
        return [f"cosine {cosine_text(self._worst)} at worst"]

    def blind_spot(self) -> Note | None:
        if self._reference_has_values:
            return None
        reason = "the reference gives only zeros, or values that are not finite"
        return cannot_tell(f"whether {self._task.name!r} keeps its direction", reason)
