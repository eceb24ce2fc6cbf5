"""Ops that combine or rank the elements along axes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from inspector.investigate.atlas.operands import QUANTIZED, Array, Shape, data, given
from inspector.investigate.atlas.recipe import SHAPES, Family, Recipe, crossed, each, like, output, vary

PRODUCT_SHARE = 0.02
"""A quantized product is rounded after each factor."""

REDUCTIONS: dict[str, tuple[Callable[..., Any], str, str]] = {
    # The definition, the kinds with every change, and the kinds with a few.
    "MEAN": (np.mean, "float32 q8 qu8 q16", "int32 int64 float16"),
    "SUM": (np.sum, "float32 q8 qu8 q16", "int32 int64 float16"),
    "REDUCE_MAX": (np.max, "float32 q8 q16", "qu8 int32 int64 float16"),
    "REDUCE_MIN": (np.min, "float32 q8 q16", "qu8 int32 int64 float16"),
    "REDUCE_PROD": (np.prod, "float32 q8 q16", "int32 int64"),
    "REDUCE_ANY": (np.any, "bool", ""),
    "REDUCE_ALL": (np.all, "bool", ""),
}
_BOOL_SPANS = {"REDUCE_ANY": (-4.0, 1.0), "REDUCE_ALL": (0.0, 5.0)}
"""Mostly false, and mostly true, so that the answers differ."""


def reduction(
    op: str,
    kind: str,
    shape: Shape = (2, 3, 2, 5),
    axes: Any = (1, 2),
    keep: bool = False,
    is_constant: bool = True,
    keeps_scale: bool = False,
    span: tuple[float, float] = (-3.0, 4.0),
) -> Recipe:
    def define(x: Array, _: Array) -> Array:
        result = REDUCTIONS[op][0](x, axis=axes, keepdims=keep)
        return np.asarray(np.trunc(result) if kind.startswith("int") else result)

    if op == "REDUCE_PROD":
        span = (0.7, 1.3) if kind in QUANTIZED or kind == "float32" else (1.0, 1.7)
    x = data(kind, shape, *_BOOL_SPANS.get(op, span))
    result = like(x) if keeps_scale or op in ("REDUCE_MAX", "REDUCE_MIN") else output(kind)
    share = PRODUCT_SHARE if op == "REDUCE_PROD" and kind in QUANTIZED else 0.0
    return Recipe(
        op, [x, given(axes, constant=is_constant)], result, define, {"keep_dims": keep}, share=share
    )


def reduction_variants(op: str) -> Iterator[Recipe]:
    _, kinds, rare_kinds = REDUCTIONS[op]
    changes = [
        *crossed(each("axes", (1, 2), (3,), (-1,), (0,), (1,), (0, 2)), each("keep", False, True)),
        {"axes": (2, 1), "keep": True},
        {"shape": (1, 3, 2, 2), "axes": (0, 1, 2, 3)},
        {"shape": SHAPES[2], "axes": 1},
        {"shape": SHAPES[3], "axes": (1,)},
        {"shape": SHAPES[5], "axes": (1, 3)},
        {"is_constant": False},
    ]
    if op in ("MEAN", "SUM"):
        pooled = {"shape": (1, 7, 7, 16), "keep": True}
        changes += [pooled, {**pooled, "span": (0.0, 6.0)}, {"span": (0.0, 6.0)}]
        changes += crossed([{"keeps_scale": True}], [{}, pooled, {"axes": (3,)}])
    yield from vary(reduction, op, kinds, changes)
    yield from vary(reduction, op, rare_kinds, [{"axes": (3,), "keep": True}])


def arg_extreme(
    op: str, kind: str, shape: Shape = SHAPES[4], axis: int = 3, result: str = "int32", index: str = "int32"
) -> Recipe:
    choose = np.argmax if op == "ARG_MAX" else np.argmin
    x = data(kind, shape)
    options = {"output_type": result.upper()}
    return Recipe(op, [x, given(axis, index)], output(result), lambda x, _: choose(x, axis), options)


def arg_variants(op: str) -> Iterator[Recipe]:
    changes = [*each("axis", 1, 0, -1), {"result": "int64"}, {"index": "int64"}, {"shape": (1, 2, 3, 48)}]
    changes += [{"shape": (4, 37), "axis": 1}]
    yield from vary(arg_extreme, op, "float32 q8 qu8 int32", changes)
    yield from vary(arg_extreme, op, "bool q16")


def cumsum(
    op: str,
    kind: str,
    axis: int = 1,
    exclusive: bool = False,
    reverse: bool = False,
    shape: Shape = SHAPES[4],
) -> Recipe:
    def define(x: Array, _: Array) -> Array:
        total = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
        return np.asarray(total - x if exclusive else total)

    options = {"exclusive": exclusive, "reverse": reverse}
    return Recipe(op, [data(kind, shape), given(axis)], output(kind), define, options)


def cumsum_variants(op: str) -> Iterator[Recipe]:
    changes = [*crossed(each("exclusive", False, True), each("reverse", False, True)), *each("axis", 0, -1)]
    yield from vary(cumsum, op, "float32 int32 int64", [*changes, {"shape": SHAPES[2]}])
    yield cumsum(op, "q8")


def top_k(
    op: str,
    kind: str,
    shape: Shape = (3, 12),
    is_constant: bool = True,
    index: str = "int32",
    k: str = "int32",
) -> Recipe:
    def define(x: Array, _: Array) -> list[Array]:
        order = np.argsort(-x, axis=-1, kind="stable")[..., :4]  # of equal values, the first comes first
        return [np.take_along_axis(x, order, -1), order]

    x = data(kind, shape)
    return Recipe(op, [x, given(4, k, constant=is_constant)], [like(x), output(index)], define, steps=0)


def top_k_variants(op: str) -> Iterator[Recipe]:
    changes = [*each("shape", (37,), SHAPES[4]), {"is_constant": False}, {"index": "int16"}, {"k": "int16"}]
    return vary(top_k, op, "float32 q8 qu8 q16 int32 int64", changes)


SEGMENTS: dict[str, Callable[..., Any]] = {
    "SEGMENT_SUM": np.sum,
    "UNSORTED_SEGMENT_SUM": np.sum,
    "UNSORTED_SEGMENT_PROD": np.prod,
    "UNSORTED_SEGMENT_MAX": np.max,
    "UNSORTED_SEGMENT_MIN": np.min,
}


def segments(op: str, kind: str, shape: Shape = (6, 4), is_constant: bool = True) -> Recipe:
    def define(x: Array, ids: Array, *_: Array) -> Array:
        return np.stack([SEGMENTS[op](x[ids == segment], axis=0) for segment in range(3)])

    if op == "SEGMENT_SUM":
        indices = [given([0, 0, 1, 2, 2, 2], constant=is_constant)]
    else:
        indices = [given([2, 0, 1, 0, 2, 2], constant=is_constant), given(3)]
    return Recipe(op, [data(kind, shape), *indices], output(kind), define)


FAMILY: Family = {
    " ".join(REDUCTIONS): reduction_variants,
    "ARG_MAX ARG_MIN": arg_variants,
    "CUMSUM": cumsum_variants,
    "TOPK_V2": top_k_variants,
    " ".join(SEGMENTS): lambda op: vary(
        segments, op, "float32 int32", [*each("shape", (6,), (6, 2, 3)), {"is_constant": False}]
    ),
}
