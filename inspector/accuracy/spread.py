"""How much an output varies from case to case, which bounds what an agreement with it can prove."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.accuracy.difference import unequal
from inspector.accuracy.measure import measure
from inspector.accuracy.tolerance import FEW_OUTPUT_VALUES, Tolerance, typical_size


class Spread:
    """Is given one case at a time, and keeps only the first, the lowest and the highest values.

    Of a float32 output with few values, it keeps all.
    """

    def __init__(self) -> None:
        self.is_empty = True
        self.is_always_nan = True
        self._count = 0
        self._varies = False
        self._has_one_shape = True
        self._first: NDArray[Any] = np.empty(0)
        self._lowest: Any = np.nan
        self._highest: Any = np.nan
        self._few_values: list[NDArray[Any]] = []

    def add(self, values: NDArray[Any]) -> None:
        if not self._count:
            self._first = values
        self._count += 1
        self.is_empty &= not values.size
        if self.is_always_nan:
            self.is_always_nan = values.dtype.kind == "f" and values.size > 0 and bool(np.isnan(values).all())
        self._has_one_shape &= values.shape == self._first.shape
        self._varies = self._varies or not self._has_one_shape or bool(unequal(self._first, values).any())
        if values.dtype.kind not in "biuf" or not values.size:
            return
        if values.dtype == np.float32 and values.size < FEW_OUTPUT_VALUES:
            self._few_values.append(values)
        if self._has_one_shape:
            self._lowest, self._highest = np.fmin(self._lowest, values), np.fmax(self._highest, values)
        else:
            self._lowest = np.fmin(np.fmin.reduce(self._lowest, None), np.fmin.reduce(values, None))
            self._highest = np.fmax(np.fmax.reduce(self._highest, None), np.fmax.reduce(values, None))

    @property
    def is_constant(self) -> bool:
        return self._count > 1 and not self._varies

    @property
    def typical_size(self) -> float | None:
        """Over all cases. None where each case has enough values to give its own."""
        if len(self._few_values) < max(self._count, 2):
            return None
        return typical_size(self._few_values)

    def is_lost_in(self, step: float) -> bool:
        """Whether all values lie so close together that a constant would be within one step of each."""
        return 0 < self.width <= 2 * step

    @property
    def width(self) -> float:
        """From the lowest value anywhere to the highest."""
        return float(np.fmax.reduce(self._highest, None)) - float(np.fmin.reduce(self._lowest, None))

    def lets_a_constant_pass(self, tolerance: Tolerance, step: float | None) -> bool:
        """Whether a model that ignores its inputs could be within this tolerance in every case."""
        ends = [np.asarray(self._lowest, np.float64), np.asarray(self._highest, np.float64)]
        if self._count == 1:  # then any tolerance lets that very case pass, so ask of one flat value
            ends = [np.asarray(np.fmin.reduce(ends[0], None)), np.asarray(np.fmax.reduce(ends[1], None))]
        with np.errstate(all="ignore"):
            middle = (ends[0] + ends[1]) / 2
        return measure("", ends, [middle, middle], step, tolerance).status != "differs"
