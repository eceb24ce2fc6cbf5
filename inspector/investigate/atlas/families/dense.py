"""Matrix products and table look-ups."""

from collections.abc import Iterator

import numpy as np

from inspector.investigate.atlas.families.schemes import COMMON, SCHEMES
from inspector.investigate.atlas.operands import Array, Shape, data, given, weights
from inspector.investigate.atlas.recipe import (
    ACTIVATIONS,
    Family,
    Recipe,
    crossed,
    each,
    fused,
    like,
    output,
    vary,
)


def fully_connected(
    op: str,
    kind: str,
    rows: Shape = (2,),
    depth: int = 64,
    units: int = 8,
    keep: bool = False,
    activation: str = "NONE",
    has_bias: bool = True,
    lists_bias: bool = True,
    asymmetric: bool = False,
    is_constant: bool = True,
) -> Recipe:
    def define(x: Array, w: Array, b: Array | None = None) -> Array:
        product = x @ w.T + (0 if b is None else b)
        return np.asarray(product if keep else product.reshape(-1, units))

    scheme = SCHEMES[kind]
    inputs = scheme.operands((*rows, depth), (units, depth), 0, has_bias, is_constant)
    options = {"keep_num_dims": keep, "asymmetric_quantize_inputs": asymmetric, **fused(activation)}
    return Recipe(
        op,
        inputs if lists_bias else inputs[:2],
        output(scheme.activations),
        define,
        options | scheme.bias_option,
        share=scheme.share,
    )


def fully_connected_variants(op: str) -> Iterator[Recipe]:
    sequence = {"rows": (2, 3), "keep": True}
    changes = [
        *ACTIVATIONS,
        *each("rows", (1,), (9,), (2, 3), (1, 2, 3)),
        *each("units", 1, 7, 32),
        *crossed([{}, sequence], [{}, {"has_bias": False}]),
        {"rows": (1, 2, 3), "keep": True},
        {"rows": (1, 1), "keep": True},
        {"lists_bias": False},
    ]
    uneven = [*each("depth", 7, 10, 20), {"depth": 7, "units": 7}, {"is_constant": False}]
    asymmetric = crossed(
        [{"asymmetric": True}], [{}, sequence, {"has_bias": False}, {"units": 7}, {"rows": (1,)}]
    )
    yield from vary(fully_connected, op, COMMON, changes + uneven)
    yield from vary(
        fully_connected, op, "8x4 8x4-channel 16x4-channel dynamic4 dynamic4-channel", changes + uneven
    )
    yield from vary(fully_connected, op, "dynamic4-block sparse sparse-int8 sparse-int8-channel", changes)
    yield from vary(
        fully_connected,
        op,
        "half half-weights-bias32 8x2-channel dynamic2-channel",
        [sequence, {"has_bias": False}],
    )
    yield from vary(
        fully_connected, op, "dynamic dynamic-channel dynamic4-channel dynamic4-block", asymmetric
    )


def batch_matmul(
    op: str,
    kind: str,
    left: Shape = (2,),
    right: Shape = (2,),
    sizes: tuple[int, int, int] = (3, 16, 8),
    adj_x: bool = False,
    adj_y: bool = False,
    is_constant: bool = True,
    asymmetric: bool = False,
) -> Recipe:
    def define(x: Array, y: Array) -> Array:
        return np.asarray((x.swapaxes(-1, -2) if adj_x else x) @ (y.swapaxes(-1, -2) if adj_y else y))

    rows, depth, units = sizes
    first = (*left, depth, rows) if adj_x else (*left, rows, depth)
    second = (*right, units, depth) if adj_y else (*right, depth, units)
    options = {"adj_x": adj_x, "adj_y": adj_y, "asymmetric_quantize_inputs": asymmetric}
    if kind not in SCHEMES:
        inputs = [data(kind, first, -1, 1.5), data(kind, second, -1.5, 1)]
        return Recipe(op, inputs, output(kind), define, options)
    scheme = SCHEMES[kind]
    x, y, _ = scheme.operands(first, second, len(second) - (2 if adj_y else 1), False, is_constant)
    return Recipe(op, [x, y], output(scheme.activations), define, options, share=scheme.share)


def batch_matmul_variants(op: str) -> Iterator[Recipe]:
    batches = [((), ()), ((2,), ()), ((2,), (1,)), ((1,), (2,)), ((2, 3), (2, 3)), ((2, 1), (1, 3))]
    batches += [((2, 3), ()), ((2, 1, 2), (2, 1, 2))]
    changes = [
        *crossed(each("adj_x", False, True), each("adj_y", False, True)),
        *({"left": left, "right": right} for left, right in batches),
        *each("sizes", (3, 7, 5), (3, 16, 1)),
        {"left": (), "right": (), "sizes": (1, 16, 8)},
        {"right": (), "adj_y": True},
    ]
    kinds = "float32 q8 q16 float int8 int8-channel 16x8 16x8-channel dynamic dynamic-channel"
    yield from vary(batch_matmul, op, kinds, changes)
    yield from vary(batch_matmul, op, "dynamic dynamic-channel", crossed([{"asymmetric": True}], changes[:6]))
    yield from vary(batch_matmul, op, "float16 half-weights dynamic4-channel", [{"right": ()}])


def embedding_lookup(op: str, kind: str, shape: Shape = (9, 64), is_float: bool = True) -> Recipe:
    dtype, _, scales = kind.partition("/")
    table = weights(dtype, shape, scales or "one")
    indices = given([3, 0, 8, 3, 5], constant=False)
    return Recipe(op, [indices, table], output("float32") if is_float else like(table), lambda i, t: t[i])


def embedding_variants(op: str) -> Iterator[Recipe]:
    shapes = each("shape", (9, 10), (9, 7), (9, 2, 16))
    yield from vary(embedding_lookup, op, "float32 int8 int8/channel int4 int4/channel", shapes)
    yield from vary(embedding_lookup, op, "int4/block int2/channel")
    yield embedding_lookup(op, "int8", is_float=False)


FAMILY: Family = {
    "FULLY_CONNECTED": fully_connected_variants,
    "BATCH_MATMUL": batch_matmul_variants,
    "EMBEDDING_LOOKUP": embedding_variants,
}
