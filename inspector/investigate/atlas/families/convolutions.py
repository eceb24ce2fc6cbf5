"""Convolutions: ordinary, depthwise, transposed and in three dimensions."""

from collections.abc import Iterator

import numpy as np

from inspector.investigate.atlas.families.schemes import COMMON, SCHEMES
from inspector.investigate.atlas.families.windows import Sliding
from inspector.investigate.atlas.operands import Array, Shape, given
from inspector.investigate.atlas.recipe import ACTIVATIONS, Family, Recipe, crossed, each, fused, output, vary


def convolve(sliding: Sliding, x: Array, kernel: Array) -> Array:
    """The kernel is [outputs, *window, inputs of one group]."""
    patches, units, depth = sliding.patches(x), kernel.shape[0], kernel.shape[-1]
    groups = x.shape[-1] // depth
    grouped = patches.reshape(len(patches), -1, groups, depth)
    product = np.einsum("tpgc,gotc->pgo", grouped, kernel.reshape(groups, units // groups, -1, depth))
    return np.asarray(product.reshape(*patches.shape[1:-1], units))


def scatter(sliding: Sliding, shape: Shape, x: Array, kernel: Array) -> Array:
    """The transpose of `convolve`: each input adds a copy of the kernel to the output."""
    margins = sliding.margins(shape[1:-1])
    padded = np.pad(np.zeros(shape), margins)
    for tap, part in sliding.taps(shape[1:-1]):
        padded[part] += x @ np.moveaxis(kernel, 0, -1)[tap]
    return padded[tuple(slice(before, before + n) for (before, _), n in zip(margins, shape, strict=True))]


def convolution(
    op: str,
    kind: str,
    batch: int = 1,
    depth: int = 4,
    units: int = 8,
    window: Shape = (3, 3),
    strides: Shape = (1, 1),
    dilations: Shape = (1, 1),
    padding: str = "SAME",
    activation: str = "NONE",
    groups: int = 1,
    multiplier: int = 1,
    has_bias: bool = True,
    lists_bias: bool = True,
    is_constant: bool = True,
) -> Recipe:
    scheme, sliding = SCHEMES[kind], Sliding(window, strides, dilations, padding)
    is_depthwise = op == "DEPTHWISE_CONV_2D"

    def define(x: Array, w: Array, b: Array | None = None) -> Array:
        return convolve(sliding, x, w.swapaxes(0, 3) if is_depthwise else w) + (0 if b is None else b)

    options = sliding.options() | sliding.dilation_options() | fused(activation)
    if is_depthwise:
        kernel, axis = (1, *window, depth * multiplier), 3
        options["depth_multiplier"] = multiplier
    else:
        kernel, axis = (units, *window, depth // groups), 0
        options |= scheme.bias_option
    inputs = scheme.operands((batch, 6, 7, depth), kernel, axis, has_bias, is_constant)
    listed = inputs if lists_bias else inputs[:2]
    return Recipe(op, listed, output(scheme.activations), define, options, share=scheme.share)


_GEOMETRY = [
    *each("window", (1, 1), (2, 2), (5, 5), (1, 3)),
    *each("strides", (2, 2), (1, 2), (3, 3)),
    *each("depth", 1, 3, 16),
    {"padding": "VALID"},
    {"padding": "VALID", "strides": (2, 2)},
    {"window": (1, 1), "strides": (2, 2)},
    {"batch": 2},
    {"is_constant": False},
    {"has_bias": False},
]
_DILATED = [*each("dilations", (2, 2), (2, 1), (1, 2)), {"dilations": (2, 2), "padding": "VALID", "batch": 2}]


def convolution_variants(op: str) -> Iterator[Recipe]:
    changes = [*ACTIVATIONS, *_GEOMETRY, *_DILATED, {"lists_bias": False}]
    if op == "CONV_2D":
        changes += [*each("groups", 2), *each("units", 1, 5), {"groups": 2, "window": (1, 1)}]
        changes += [{"window": (1, 1), "batch": 2, "depth": 16}]
        kinds = COMMON
    else:
        changes += [
            *each("multiplier", 2, 3),
            {"depth": 1, "multiplier": 8},
            {"depth": 16, "strides": (2, 2)},
        ]
        changes += [{"depth": 16, "padding": "VALID"}, {"multiplier": 2, "dilations": (2, 2)}]
        kinds = " ".join(kind for kind in COMMON.split() if "bias32" not in kind)
    yield from vary(convolution, op, kinds, changes)
    few = [*each("depth", 3), *each("window", (1, 1)), *each("strides", (2, 2)), *each("dilations", (2, 2))]
    yield from vary(
        convolution,
        op,
        "half half-weights-bias32 densified 8x4 8x4-channel 16x4-channel dynamic4-channel",
        few,
    )


def transposed(
    op: str,
    kind: str,
    batch: int = 1,
    depth: int = 4,
    units: int = 8,
    window: Shape = (3, 3),
    strides: Shape = (1, 1),
    padding: str = "SAME",
    activation: str = "NONE",
    has_bias: bool = True,
    is_constant: bool = True,
    has_constant_shape: bool = True,
    area: Shape = (3, 4),
) -> Recipe:
    scheme, sliding = SCHEMES[kind], Sliding(window, strides, (1, 1), padding)
    sizes = [size * stride for size, stride in zip(area, strides, strict=True)]
    if padding == "VALID":
        sizes = [size + max(n - stride, 0) for size, n, stride in zip(sizes, window, strides, strict=True)]
    shape = (batch, *sizes, units)

    def define(_: Array, w: Array, x: Array, b: Array | None = None) -> Array:
        return scatter(sliding, shape, x, w) + (0 if b is None else b)

    x, w, b = scheme.operands((batch, *area, depth), (units, *window, depth), 0, has_bias, is_constant)
    inputs = [given(shape, constant=has_constant_shape), w, x, *([b] if b else [])]
    options = sliding.options() | fused(activation) | scheme.bias_option
    return Recipe(op, inputs, output(scheme.activations), define, options, share=scheme.share)


def transposed_variants(op: str) -> Iterator[Recipe]:
    changes = [*ACTIVATIONS, *_GEOMETRY, *each("units", 1, 5), {"has_constant_shape": False}]
    changes += [{"window": (2, 2), "strides": (2, 2)}, {"has_bias": False, "strides": (2, 2)}]
    changes += crossed([{"area": (4, 4), "strides": (2, 2)}], [{}, {"has_bias": False}, {"window": (4, 4)}])
    yield from vary(transposed, op, COMMON, changes)
    yield from vary(transposed, op, "half half-weights-bias32 8x4-channel")


def volume(
    op: str,
    kind: str,
    batch: int = 1,
    strides: Shape = (1, 1, 1),
    dilations: Shape = (1, 1, 1),
    padding: str = "SAME",
    activation: str = "NONE",
    has_bias: bool = True,
) -> Recipe:
    scheme, sliding = SCHEMES[kind], Sliding((2, 3, 2), strides, dilations, padding)
    options = sliding.options() | sliding.dilation_options() | fused(activation)
    large = (batch, 4, 6, 5, 3)
    small = (batch, *sliding.positions(large[1:-1]), 2)

    def forward(x: Array, w: Array, b: Array | None) -> Array:
        return convolve(sliding, x, np.moveaxis(w, 4, 0)) + (0 if b is None else b)

    def backward(_: Array, w: Array, x: Array, b: Array | None) -> Array:
        return scatter(sliding, large, x, np.moveaxis(w, 3, 0)) + (0 if b is None else b)

    if op == "CONV_3D":
        return Recipe(
            op, scheme.operands(large, (2, 3, 2, 3, 2), 4, has_bias), output("float32"), forward, options
        )
    x, w, b = scheme.operands(small, (2, 3, 2, 3, 2), 3, has_bias)
    return Recipe(op, [given(large), w, x, b], output("float32"), backward, options)


def volume_variants(op: str) -> Iterator[Recipe]:
    changes = [*ACTIVATIONS, *each("strides", (2, 2, 2), (1, 2, 1)), *each("dilations", (2, 2, 2), (2, 1, 1))]
    return vary(
        volume, op, "float half-weights", [*changes, {"padding": "VALID"}, {"batch": 2}, {"has_bias": False}]
    )


FAMILY: Family = {
    "CONV_2D DEPTHWISE_CONV_2D": convolution_variants,
    "TRANSPOSE_CONV": transposed_variants,
    "CONV_3D CONV_3D_TRANSPOSE": volume_variants,
}
