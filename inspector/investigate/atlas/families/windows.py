"""Sliding a window over the middle axes of a tensor, as convolutions and pools do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from inspector.investigate.atlas.operands import Array, Shape


class Sliding(NamedTuple):
    window: Shape
    strides: Shape
    dilations: Shape
    padding: str

    def _reaches(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.window, self.dilations, strict=True)]

    def positions(self, sizes: Sequence[int]) -> Shape:
        """How many places the window takes along each axis."""
        if self.padding == "VALID":
            sizes = [size - reach + 1 for size, reach in zip(sizes, self._reaches(), strict=True)]
        return tuple(-(-size // stride) for size, stride in zip(sizes, self.strides, strict=True))

    def margins(self, sizes: Sequence[int]) -> list[tuple[int, int]]:
        """For every axis. An odd margin puts its extra element at the end."""
        parts = zip(sizes, self.positions(sizes), self.strides, self._reaches(), strict=True)
        totals = [max((count - 1) * stride + reach - size, 0) for size, count, stride, reach in parts]
        return [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]

    def taps(self, sizes: Sequence[int]) -> Iterator[tuple[Shape, tuple[slice, ...]]]:
        """Each place in the window, and the part of the padded tensor that it meets."""
        counts = self.positions(sizes)
        for tap in np.ndindex(self.window):
            parts = zip(tap, self.dilations, counts, self.strides, strict=True)
            slices = [slice(at * gap, at * gap + (n - 1) * step + 1, step) for at, gap, n, step in parts]
            yield tap, (slice(None), *slices)

    def patches(self, x: Array, fill: float = 0.0) -> Array:
        """What each place of the window meets, along a new first axis."""
        sizes = x.shape[1:-1]
        padded = np.pad(x, self.margins(sizes), constant_values=fill)
        return np.stack([padded[part] for _, part in self.taps(sizes)])

    def options(self) -> dict[str, object]:
        axes = "dhw"[-len(self.strides) :]
        return {"padding": self.padding} | {f"stride_{a}": n for a, n in zip(axes, self.strides, strict=True)}

    def dilation_options(self) -> dict[str, object]:
        axes = "dhw"[-len(self.dilations) :]
        return {f"dilation_{axis}_factor": n for axis, n in zip(axes, self.dilations, strict=True)}
