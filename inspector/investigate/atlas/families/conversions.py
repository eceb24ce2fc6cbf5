"""Ops that change how numbers are held, complex numbers, and random ones."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.investigate.atlas.operands import Array, Shape, bias, calibrate, data, given, sparse, weights
from inspector.investigate.atlas.recipe import SHAPES, Changes, Family, Recipe, each, like, output, vary
from inspector.investigate.atlas.writing import Graph

FULL = SHAPES[4]
CAST_TYPES = "float32 int32 int64 int16 int8 uint8 uint16 uint32 bool float16 float64 complex64"


def cast(op: str, kind: str, to: str) -> Recipe:
    def define(x: Array) -> Array:
        if to == "bool":
            return np.asarray(x != 0)
        if to == "complex64":
            return x.astype(np.complex128)
        real = np.real(x).astype(np.float64)
        return np.trunc(real) if "int" in to else real

    x = data(kind, FULL, 0 if to.startswith("u") else -100, 100)
    return Recipe(op, [x], output(to), define)


def cast_variants(op: str) -> Iterator[Recipe]:
    yield cast(op, "int32", "float32")
    for kind in CAST_TYPES.split():
        yield from (
            cast(op, kind, to)
            for to in CAST_TYPES.split()
            if to != kind and (kind, to) != ("complex64", "bool")
        )
    for dtype in ("int4", "int2"):
        packed = replace(weights(dtype, (4, 8)), scale=None)
        yield Recipe(op, [packed], output("float32"), np.asarray)


def bitcast(op: str, kind: str, to: str) -> Recipe:
    def define(x: Array) -> Array:
        viewed = x.view(to)
        if viewed.itemsize == x.itemsize:
            return viewed
        return viewed.reshape(*x.shape, -1) if viewed.itemsize < x.itemsize else viewed[..., 0]

    x = replace(data(kind, (3, 4), -100, 100), is_index=True)
    return Recipe(op, [x], output(to), define)


def bitcast_variants(op: str) -> Iterator[Recipe]:
    pairs = (
        "float32:int32 int32:uint32 uint32:int32 int32:uint8 uint8:int32 int16:uint16 int8:uint8 int32:int16"
    )
    return (bitcast(op, *pair.split(":")) for pair in pairs.split())


def quantize(
    op: str,
    kind: str,
    to: str = "q8",
    shape: Shape = FULL,
    span: tuple[float, float] = (-3.0, 4.0),
    target: Any = (-2.0, 3.5),
) -> Recipe:
    """The output's range is the narrower, so that some values saturate."""
    result = output(to)
    return Recipe(
        op,
        [data(kind, shape, *span)],
        result._replace(quantization=calibrate(result.dtype, *target)),
        np.asarray,
        steps=1,
    )


def quantize_variants(op: str) -> Iterator[Recipe]:
    changes: Changes = [
        {},
        {"shape": SHAPES[1]},
        {"shape": SHAPES[5]},
        {"span": (-0.9, 1.1)},
        {"span": (-25.0, 20.0)},
    ]
    for kind in ("float32", "q8", "qu8", "q16", "q32"):
        for to in ("q8", "qu8", "q16", "q32") if kind == "q16" else ("q8", "qu8", "q16"):
            yield from (quantize(op, kind, to, **change) for change in changes)
    for kind, to, shift in (("q8", "qu8", 128), ("qu8", "q8", -128), ("q8", "q8", 0)):
        x = data(kind, SHAPES[2])
        yield Recipe(op, [x], output(to, (float(x.scale or 0), x.zero_point + shift)), np.asarray, steps=0)


def dequantize(op: str, kind: str, shape: Shape = FULL) -> Recipe:
    return Recipe(op, [data(kind, shape)], output("float32"), np.asarray)


def dequantize_variants(op: str) -> Iterator[Recipe]:
    yield from vary(dequantize, op, "q8 qu8 q16 float16", each("shape", (), SHAPES[1], (3, 32), SHAPES[5]))
    for kind in (
        "float16",
        "int8",
        "uint8",
        "int8/channel",
        "int4",
        "int4/channel",
        "int2/channel",
        "int4/block",
    ):
        dtype, _, scales = kind.partition("/")
        layouts: list[tuple[Shape, int]] = [((4, 64), 0), ((5, 7), 0), ((1, 3, 3, 8), 3)]
        if scales == "block":
            layouts = layouts[:1]
        if dtype == "float16":  # the GPU folds these into the ADD, which is wrong for a constant matrix
            layouts = layouts[2:]
        for shape, axis in layouts:
            yield Recipe(
                op, [weights(dtype, shape, scales, axis)], output("float32"), np.asarray, is_folded=True
            )


def densify(op: str, kind: str, shape: Shape = (6, 16), block: int = 1) -> Recipe:
    stored = sparse(weights(kind, shape), block)
    return Recipe(op, [stored], like(stored), np.asarray, is_folded=True)


def densify_halves(op: str) -> Recipe:
    """Sparse float16 weights are densified, dequantized, and then read by a convolution."""

    def write(graph: Graph, inputs: list[int], outputs: list[int]) -> int:
        halves, floats = graph.tensor("float16", shape), graph.tensor("float32", shape)
        node = graph.op(op, inputs[:1], [halves])
        graph.stamped_op("DEQUANTIZE", 2, {"inputs": [halves], "outputs": [floats]}, {})
        graph.op("CONV_2D", [inputs[1], floats, inputs[2]], outputs, stride_w=1, stride_h=1)
        return node

    shape, offsets = (4, 1, 1, 16), replace(bias("float16", 4), unpacked_by="DEQUANTIZE")
    inputs = [sparse(weights("float16", shape)), data("float32", (1, 2, 3, 16)), offsets]
    return Recipe(op, inputs, output("float32"), lambda w, x, b: x @ w[:, 0, 0].T + b, write=write)


def densify_variants(op: str) -> list[Recipe]:
    return [densify(op, "float32"), densify(op, "float32", (4, 1, 2, 8), block=4), densify_halves(op)]


def fake_quant(op: str, kind: str, bits: int = 8, narrow: bool = False) -> Recipe:
    low, high, lowest = -2.0, 3.5, int(narrow)
    step = (high - low) / (2**bits - 1 - lowest)
    zero = round(-low / step)  # the range is moved so that zero is exact

    def define(x: Array) -> Array:
        steps = np.clip(x / step, -zero, 2**bits - 1 - lowest - zero)
        return np.where(np.abs(steps % 1 - 0.5) < 0.01, np.nan, np.rint(steps) * step)

    options = {"min": low, "max": high, "num_bits": bits, "narrow_range": narrow}
    return Recipe(op, [data(kind, FULL)], output(kind), define, options)


def bucketize(op: str, kind: str) -> Recipe:
    limits = [-2.0, 0.0, 1.5, 4.0]
    return Recipe(
        op, [data(kind, FULL)], output("int32"), lambda x: np.digitize(x, limits), {"boundaries": limits}
    )


PARTS: dict[str, Callable[[Array], Any]] = {"REAL": np.real, "IMAG": np.imag, "COMPLEX_ABS": np.abs}


def complex_part(op: str, kind: str) -> Recipe:
    return Recipe(op, [data(kind, FULL)], output("float32" if kind == "complex64" else "float64"), PARTS[op])


def fourier(
    op: str, kind: str, shape: Shape = (2, 4, 8), size: Shape = (4, 8), is_constant: bool = True
) -> Recipe:
    inputs = [data(kind, shape), given(size, constant=is_constant)]
    return Recipe(op, inputs, output("complex64"), lambda x, _: np.fft.rfft2(x, size))


def random(op: str, kind: str) -> Recipe:
    seeds = {"seed": 1, "seed2": 2}
    if op == "MULTINOMIAL":
        return Recipe(
            op, [data("float32", (2, 5)), given(3)], output(kind), lambda *_: np.full((2, 3), np.nan), seeds
        )
    return Recipe(
        op, [given([3, 4], constant=False)], output(kind), lambda shape: np.full(shape, np.nan), seeds
    )


_TRANSFORMS: Changes = [{"shape": (5, 6)}, {"shape": (1, 3, 1, 20), "size": (1, 16)}, {"is_constant": False}]
FAMILY: Family = {
    "CAST": cast_variants,
    "BITCAST": bitcast_variants,
    "QUANTIZE": quantize_variants,
    "DEQUANTIZE": dequantize_variants,
    "DENSIFY": densify_variants,
    "FAKE_QUANT": lambda op: vary(fake_quant, op, "float32", [{"bits": 4}, {"narrow": True}]),
    "BUCKETIZE": lambda op: vary(bucketize, op, "float32 float64 int32 int64"),
    "REAL IMAG COMPLEX_ABS": lambda op: vary(complex_part, op, "complex64 complex128"),
    "RFFT2D": lambda op: vary(fourier, op, "float32", _TRANSFORMS),
    "RANDOM_UNIFORM RANDOM_STANDARD_NORMAL": lambda op: vary(random, op, "float32"),
    "MULTINOMIAL": lambda op: vary(random, op, "int64 int32"),
}
