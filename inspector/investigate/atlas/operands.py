"""The tensors that a variant reads, with their values in each case.

A kind is a type, such as "float32" or "int16", or one of `QUANTIZED`, which has a scale.
"""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from inspector.model.dtypes import BITS, numpy_dtype

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

QUANTIZED = {"q8": "int8", "qu8": "uint8", "q16": "int16", "q32": "int32", "q4": "int4"}
ORDINARY, EDGES = CASES = (0, 1)
"""Each variant runs twice: on values spread over its range, and on the ends of that range and zero."""
BLOCK = 32
_POOL = 2**16


@dataclass(frozen=True)
class Operand:
    dtype: str
    values: tuple[Array, ...]
    """As they are stored, for each case."""
    source: Literal["computed", "constant", "variable"] = "computed"
    scale: Array | None = None
    """One number, one for each channel along `axis`, or a matrix with one for each block."""
    zero_point: int = 0
    axis: int = 0
    sparse_block: int = 0
    """If it is stored sparse, how many neighbours along the last axis are kept or dropped together."""
    unpacked_by: str = ""
    """An op that turns this constant into the float32 tensor that the node reads."""
    is_index: bool = False

    @property
    def shape(self) -> Shape:
        return self.values[0].shape

    def real(self, case: int) -> Array:
        """What the values stand for. Numbers are float64, except for indices."""
        values = self.values[case]
        if self.is_index or self.dtype in ("bool", "string"):
            return values
        if self.scale is None:
            return values.astype(np.complex128 if "complex" in self.dtype else np.float64)
        return np.asarray((values.astype(np.float64) - self.zero_point) * self._scale_of_each())

    def _scale_of_each(self) -> Array:
        assert self.scale is not None
        if self.scale.ndim == 2:
            return np.repeat(self.scale, BLOCK, axis=1)
        if self.scale.ndim == 1:
            return self.scale.reshape([-1 if axis == self.axis else 1 for axis in range(len(self.shape))])
        return self.scale

    def constant(self, is_constant: bool = True) -> "Operand":
        if not is_constant:
            return replace(self, source="computed")
        return replace(self, source="constant", values=(self.values[ORDINARY],) * len(CASES))


@cache
def _pool() -> Array:
    # RandomState, because numpy promises never to change its numbers.
    return np.random.RandomState(0).random_sample(_POOL)


def noise(shape: Shape, *seed: object) -> Array:
    """Uniform from 0 to 1, and the same for the same arguments."""
    start = zlib.crc32(repr((shape, seed)).encode())
    return np.take(_pool(), np.arange(start, start + math.prod(shape)) % _POOL).reshape(shape)


def code_range(dtype: str) -> tuple[int, int]:
    if dtype.startswith("u"):
        return 0, 2 ** BITS[dtype] - 1
    return -(2 ** (BITS[dtype] - 1)), 2 ** (BITS[dtype] - 1) - 1


def calibrate(dtype: str, low: float, high: float) -> tuple[float, int]:
    """The scale and zero point that a converter gives a range. Past 8 bits it is symmetric."""
    low, high = min(low, 0.0), max(high, 0.0)
    if low == high:
        high = 1.0
    lowest, highest = code_range(dtype)
    if BITS[dtype] > 8:
        return float(np.float32(max(-low, high) / min(highest, 2**20))), 0
    scale = float(np.float32((high - low) / (highest - lowest)))
    return scale, round(lowest - low / scale)


def data(
    kind: str,
    shape: Shape,
    low: float = -3.0,
    high: float = 4.0,
    *,
    seed: int = 0,
    edges: Sequence[float] = (),
    quantization: tuple[float, int] | None = None,
) -> Operand:
    """A computed tensor. `edges` are further values for the second case, if it is not quantized."""
    dtype = QUANTIZED.get(kind, kind)
    if kind.startswith("uint"):
        low = max(low, 0)
    extremes = np.array(
        [low, high, *([0.0] if low < 0 < high else []), *(() if kind in QUANTIZED else edges)]
    )
    ordinary, other = (low + (high - low) * noise(shape, low, high, seed, case) for case in CASES)
    choice = (noise(shape, seed, "edges") * len(extremes) * 1.5).astype(int)
    reals = (ordinary, np.where(choice < len(extremes), extremes.take(choice, mode="clip"), other))
    if kind not in QUANTIZED:
        return Operand(dtype, tuple(_stored(np.asarray(values), dtype) for values in reals))
    scale, zero_point = quantization or calibrate(dtype, low, high)
    codes = (np.clip(np.rint(values / scale) + zero_point, *code_range(dtype)) for values in reals)
    stored = tuple(np.asarray(each).astype(numpy_dtype(dtype)) for each in codes)
    return Operand(dtype, stored, scale=np.array(np.float32(scale)), zero_point=zero_point)


def _stored(values: Array, dtype: str) -> Array:
    if dtype == "bool":
        return np.asarray(values > 0.5)
    if dtype == "string":
        words = [b"ab"[: round(value) % 2 + 1] * (abs(round(value)) % 4 + 1) for value in values.flat]
        return np.array(words, object).reshape(values.shape)
    if "complex" in dtype:
        return np.asarray(values + 1j * np.flip(values)).astype(dtype)
    # A float16 holds these exactly, so a GPU starts from the same numbers.
    return np.asarray(np.rint(values) if "int" in dtype else values.astype(np.float16)).astype(
        numpy_dtype(dtype)
    )


def given(values: Any, dtype: str = "int32", *, constant: bool = True) -> Operand:
    """Axes, sizes, indices and the like. The definition gets them as they are."""
    return Operand(dtype, (np.array(values, dtype),) * len(CASES), is_index=True).constant(constant)


def weights(
    dtype: str, shape: Shape, scales: str = "one", axis: int = 0, *, peak: float = 1.0, seed: int = 0
) -> Operand:
    """A constant. `scales` is "one", "channel" or "block". Channels differ in size, as trained ones do."""
    values = 2 * noise(shape, seed, "weights") - 1
    if "float" in dtype:
        return Operand(dtype, ((values * peak).astype(numpy_dtype(dtype)),)).constant()
    highest = code_range(dtype.removeprefix("u"))[1]
    zero_point = 120 if dtype == "uint8" else 0
    codes = np.clip(np.rint(values * highest) + zero_point, *code_range(dtype)).astype(numpy_dtype(dtype))
    if scales == "block":
        # Quantizers round these to the 8 bits of a bfloat16, in which XNNPACK holds them.
        sizes = (0.2 + 0.8 * noise((shape[0], shape[1] // BLOCK), "blocks")) * peak / highest
        scale = sizes.astype(numpy_dtype("bfloat16")).astype(np.float32)
    elif scales == "channel":
        scale = ((0.2 + 0.8 * noise((shape[axis],), "channels")) * peak / highest).astype(np.float32)
    else:
        scale, axis = np.array(np.float32(peak / highest)), 0
    return Operand(dtype, (codes,), scale=scale, zero_point=zero_point, axis=axis).constant()


def sparse(dense: Operand, block: int = 1) -> Operand:
    """The same constant with about half of its blocks set to zero, and stored without them."""
    *outer, depth = dense.shape
    kept = np.repeat(noise((*outer, depth // block), "kept") < 0.55, block, axis=-1)
    return replace(dense, values=(dense.values[0] * kept,), sparse_block=block).constant()


def bias(dtype: str, units: int, *factors: Operand, seed: int = 0) -> Operand:
    """An integer bias has the product of the factors' scales."""
    values = 2 * noise((units,), seed, "bias") - 1
    if "float" in dtype:
        return Operand(dtype, (values.astype(numpy_dtype(dtype)),)).constant()
    scale = np.array(math.prod(factor.scale for factor in factors if factor.scale is not None), np.float32)
    return Operand(dtype, (np.rint(values / scale).astype(dtype),), scale=scale).constant()


def state(kind: str, shape: Shape, quantization: tuple[float, int] | None = None) -> Operand:
    """A variable, which starts at zero. The definition updates it in place."""
    return replace(data(kind, shape, 0, 0, quantization=quantization), source="variable")
