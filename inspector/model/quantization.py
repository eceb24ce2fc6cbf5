"""Affine quantization: real = scale * (code - zero_point)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, slots=True)
class Blockwise:
    """The schema's BlockwiseQuantization, or its MultiAxisQuantization if `quantized_dimensions` is set."""

    scales: int
    """The index of the tensor that holds them."""
    zero_points: int
    """Likewise; -1 if they are all zero."""
    block_size: int
    """Along the last dimension, unless `block_shape` is set."""
    block_shape: tuple[int, ...] = ()
    quantized_dimensions: tuple[int, ...] | None = None


@dataclass(frozen=True, slots=True)
class Quantization:
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    axis: int = 0
    """The dimension that the scales run along, when there are several."""

    @property
    def per_channel(self) -> bool:
        return len(self.scales) > 1

    @property
    def scale(self) -> float:
        """The size of one step; the largest, if there is one for each channel."""
        return max(self.scales)

    @property
    def zero_point(self) -> int:
        return self.zero_points[0] if self.zero_points else 0

    def real_range(self, dtype: str) -> tuple[float, float]:
        """The lowest and the highest real value that the codes of a type stand for."""
        limits = np.iinfo(dtype)
        return self.scale * (limits.min - self.zero_point), self.scale * (limits.max - self.zero_point)

    def dequantize(self, codes: NDArray[Any]) -> NDArray[np.float64]:
        scales, zero_points = self._broadcast(codes.shape)
        return np.asarray(scales * (codes - zero_points))

    def unclipped_codes(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """The nearest codes, as floats, before they are limited to a type's range."""
        scales, zero_points = self._broadcast(values.shape)
        with np.errstate(all="ignore"):
            steps = values / scales
            # TFLite rounds halves away from zero, where numpy rounds them to even.
            return np.asarray(np.trunc(steps + np.copysign(0.5, steps)) + zero_points)

    def quantize(self, values: NDArray[Any], dtype: str) -> NDArray[Any]:
        return clipped_codes(self.unclipped_codes(values), dtype)

    def _broadcast(self, shape: tuple[int, ...]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        layout = [1] * len(shape)
        if self.per_channel:
            # Old converters give a bias the quantized dimension of its filter, which is beyond its rank.
            layout[min(self.axis, len(shape) - 1)] = -1
        zero_points = np.array(self.zero_points or (0,), np.float64)
        if len(zero_points) != len(self.scales):
            zero_points = np.resize(zero_points, len(self.scales))
        return np.array(self.scales).reshape(layout), zero_points.reshape(layout)


def clipped_codes(codes: NDArray[np.float64], dtype: str) -> NDArray[Any]:
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(codes, limits.min, limits.max)).astype(dtype)
