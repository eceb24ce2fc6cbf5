"""Pooling and resizing."""

from collections.abc import Iterator

import numpy as np

from inspector.investigate.atlas.families.windows import Sliding
from inspector.investigate.atlas.operands import Array, Shape, data, given
from inspector.investigate.atlas.recipe import ACTIVATIONS, Family, Recipe, crossed, each, fused, like, vary

BILINEAR_SHARE = 0.02
"""The integer kernels hold the distance between pixels in 10 bits, and its error adds up along a row."""


def pool(
    op: str,
    kind: str,
    shape: Shape = (1, 6, 7, 4),
    window: Shape = (2, 2),
    strides: Shape = (2, 2),
    padding: str = "VALID",
    activation: str = "NONE",
) -> Recipe:
    sliding = Sliding(window, strides, (1, 1), padding)

    def define(x: Array) -> Array:
        patches = sliding.patches(x, np.nan)  # the margin takes no part
        if op == "L2_POOL_2D":
            return np.asarray(np.sqrt(np.nanmean(patches**2, axis=0)))
        return np.asarray(np.nanmax(patches, axis=0) if op == "MAX_POOL_2D" else np.nanmean(patches, axis=0))

    x = data(kind, shape, -5, 8)
    options = sliding.options() | fused(activation) | {"filter_height": window[0], "filter_width": window[1]}
    return Recipe(op, [x], like(x), define, options, steps=1)


def pool_variants(op: str) -> Iterator[Recipe]:
    windows = crossed(each("window", (1, 1), (2, 2), (3, 3), (1, 3)), each("strides", (1, 1), (2, 2)))
    changes = [
        *ACTIVATIONS,
        *crossed(windows, each("padding", "VALID", "SAME")),
        *each("shape", (2, 6, 7, 4), (1, 6, 7, 1), (1, 6, 7, 19), (1, 6, 7, 32)),
        {"shape": (1, 20, 20, 4), "window": (20, 20), "strides": (1, 1)},
    ]
    yield from vary(pool, op, "float32" if op == "L2_POOL_2D" else "float32 q8 qu8 q16", changes)
    yield pool(op, "float16")


def _source_positions(before: int, after: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    ratio = (before - 1) / (after - 1) if align_corners and after > 1 else before / after
    return (np.arange(after) + 0.5 * half_pixel_centers) * ratio


def resize(
    op: str,
    kind: str,
    shape: Shape = (1, 4, 5, 3),
    size: Shape = (7, 9),
    align_corners: bool = False,
    half_pixel_centers: bool = False,
    is_constant: bool = True,
) -> Recipe:
    def bilinear(x: Array, _: Array) -> Array:
        for axis, after in enumerate(size, 1):
            places = _source_positions(x.shape[axis], after, align_corners, half_pixel_centers)
            places = np.clip(places - 0.5 * half_pixel_centers, 0, x.shape[axis] - 1)
            nearness = np.maximum(1 - np.abs(places[:, None] - np.arange(x.shape[axis])), 0)
            x = np.moveaxis(np.tensordot(nearness, x, (1, axis)), 0, axis)
        return x

    def nearest(x: Array, _: Array) -> Array:
        for axis, after in enumerate(size, 1):
            places = _source_positions(x.shape[axis], after, align_corners, half_pixel_centers)
            places = places + 0.5 * align_corners
            x = x.take(np.floor(places).astype(int), axis, mode="clip")
            # On a border between pixels that a float cannot hold exactly, either pixel will do.
            is_tie = (np.abs(places - np.rint(places)) < 1e-6) & (places > 0) & bool(after & (after - 1))
            x[(slice(None),) * axis + (is_tie,)] = np.nan
        return x

    x = data(kind, shape)
    options = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    inputs = [x, given(size, constant=is_constant)]
    if op == "RESIZE_NEAREST_NEIGHBOR":
        return Recipe(op, inputs, like(x), nearest, options, steps=0)
    return Recipe(op, inputs, like(x), bilinear, options, share=0 if x.scale is None else BILINEAR_SHARE)


def resize_variants(op: str) -> Iterator[Recipe]:
    sizes = [
        {},
        *each("size", (3, 2), (4, 5), (1, 1), (7, 3)),
        {"shape": (1, 4, 4, 3), "size": (8, 8)},
        {"shape": (1, 2, 2, 8), "size": (16, 16)},
        {"shape": (1, 1, 1, 3)},
    ]
    changes = crossed([{}, {"align_corners": True}, {"half_pixel_centers": True}], sizes)
    yield from vary(
        resize, op, "float32 q8 qu8 q16", [*changes, {"is_constant": False}, {"shape": (2, 4, 5, 3)}]
    )
    yield resize(op, "float16")


FAMILY: Family = {
    "AVERAGE_POOL_2D MAX_POOL_2D L2_POOL_2D": pool_variants,
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR": resize_variants,
}
