"""Ops that move elements about and compute nothing. Their answers must be exact."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from inspector.investigate.atlas.operands import Array, Operand, Shape, data, given
from inspector.investigate.atlas.recipe import SHAPES, Changes, Family, Recipe, each, like, output, vary

MAIN_KINDS = "float32 q8 q16 int32"
RARE_KINDS = "qu8 int8 uint8 int16 int64 uint32 bool float16 string"
FULL = SHAPES[4]
COMPUTED, WIDE_INDEX = {"is_constant": False}, {"index": "int64"}


def moved(kind: str, shape: Shape, seed: int = 0) -> Operand:
    """An int64 also gets values that 32 bits cannot hold."""
    return data(kind, shape, -30, 40, seed=seed, edges=(2.0**40 + 1,) if kind == "int64" else ())


def moving(
    op: str, x: Operand, others: Sequence[Operand], define: Callable[..., Any], **options: Any
) -> Recipe:
    return Recipe(op, [x, *others], like(x), define, options, steps=0)


def every_kind(make: Callable[..., Recipe], changes: Changes = ()) -> Callable[[str], Iterable[Recipe]]:
    return lambda op: [*vary(make, op, MAIN_KINDS, changes), *vary(make, op, RARE_KINDS)]


def reshape(
    op: str, kind: str, shape: Shape = (6, 20), is_constant: bool = True, is_option: bool = False
) -> Recipe:
    if is_option:
        return moving(op, moved(kind, FULL), [], lambda x: x.reshape(shape), new_shape=shape)
    return moving(op, moved(kind, FULL), [given(shape, constant=is_constant)], np.reshape)


def squeeze(op: str, kind: str, shape: Shape = (1, 3, 1, 5), axes: Shape = (2,)) -> Recipe:
    return moving(op, moved(kind, shape), [], lambda x: x.squeeze(axes or None), squeeze_dims=axes)


def expand_dims(op: str, kind: str, axis: int = 1, is_constant: bool = True) -> Recipe:
    return moving(
        op, moved(kind, SHAPES[3]), [given(axis, constant=is_constant)], lambda x, _: np.expand_dims(x, axis)
    )


def transpose(op: str, kind: str, order: Shape = (0, 3, 1, 2), is_constant: bool = True) -> Recipe:
    shape = SHAPES.get(len(order), (2,) * len(order))
    return moving(op, moved(kind, shape), [given(order, constant=is_constant)], np.transpose)


def reverse(op: str, kind: str, axes: Shape = (1,), shape: Shape = FULL) -> Recipe:
    return moving(op, moved(kind, shape), [given(axes)], lambda x, _: np.flip(x, axes))


def tile(
    op: str, kind: str, times: Shape = (1, 2, 1, 2), is_constant: bool = True, index: str = "int32"
) -> Recipe:
    return moving(op, moved(kind, SHAPES[len(times)]), [given(times, index, constant=is_constant)], np.tile)


def broadcast_to(
    op: str,
    kind: str,
    shapes: tuple[Shape, Shape] = ((2, 1, 4, 1), FULL),
    is_constant: bool = True,
    index: str = "int32",
) -> Recipe:
    return moving(
        op, moved(kind, shapes[0]), [given(shapes[1], index, constant=is_constant)], np.broadcast_to
    )


def pad(
    op: str,
    kind: str,
    margins: Sequence[tuple[int, int]] = ((0, 0), (1, 2), (2, 1), (0, 0)),
    is_constant: bool = True,
    index: str = "int32",
    mode: str = "REFLECT",
) -> Recipe:
    x, paddings = moved(kind, SHAPES[len(margins)]), given(margins, index, constant=is_constant)
    if op == "MIRROR_PAD":
        style: Any = mode.lower()
        return moving(op, x, [paddings], lambda x, p: np.pad(x, p, style), mode=mode)
    if op == "PADV2":
        fill = moved(kind, (), seed=1).constant()
        return moving(op, x, [paddings, fill], lambda x, p, value: np.pad(x, p, constant_values=value))
    return moving(op, x, [paddings], np.pad)


def pad_variants(op: str) -> Iterable[Recipe]:
    none, both = (0, 0), (1, 1)
    margins = [
        (none, none, none, (1, 2)),
        (both,) * 4,
        (both, (0, 2)),
        (none, (2, 0), none),
        (none, *[both] * 3, none),
    ]
    changes = [*each("margins", *margins), COMPUTED, WIDE_INDEX]
    if op == "MIRROR_PAD":
        changes += each("mode", "SYMMETRIC")
    return [
        *vary(pad, op, f"{MAIN_KINDS} qu8", changes),
        *vary(pad, op, "int8 uint8 int16 int64 bool float16"),
    ]


def concatenation(
    op: str, kind: str, axis: int = 3, shape: Shape = FULL, count: int = 2, is_constant: bool = False
) -> Recipe:
    first, *rest = (moved(kind, shape, seed) for seed in range(count))
    others = [other.constant(is_constant) for other in rest]
    if op == "PACK":
        return moving(op, first, others, lambda *xs: np.stack(xs, axis), axis=axis, values_count=count)
    return moving(op, first, others, lambda *xs: np.concatenate(xs, axis), axis=axis)


def concatenation_variants(op: str) -> Iterable[Recipe]:
    changes = [*each("axis", 0, 1, -1), *each("count", 1, 3, 6), {"is_constant": True}]
    changes += [{"shape": SHAPES[rank], "axis": rank - 1} for rank in (1, 2, 3, 5)]
    yield from every_kind(concatenation, changes)(op)
    for kind in ("q8", "qu8", "q16") if op == "CONCATENATION" else ():
        inputs = [data(kind, FULL), data(kind, FULL, -1, 6)]
        yield Recipe(op, inputs, output(kind), lambda *xs: np.concatenate(xs, 3), {"axis": 3})


def unpack(op: str, kind: str, axis: int = 1, shape: Shape = FULL) -> Recipe:
    def define(x: Array) -> list[Array]:
        return [part.squeeze(axis) for part in np.split(x, shape[axis], axis)]

    return moving(op, moved(kind, shape), [], define, axis=axis, num=shape[axis])


def split(
    op: str, kind: str, axis: int = 3, shape: Shape = (6, 6, 2, 6), count: int = 2, is_constant: bool = True
) -> Recipe:
    x = moved(kind, shape)
    inputs = [given(axis, constant=is_constant), x]
    return Recipe(op, inputs, like(x), lambda _, x: np.split(x, count, axis), {"num_splits": count}, steps=0)


def split_v(
    op: str,
    kind: str,
    axis: int = 3,
    sizes: Shape = (2, 1, 3),
    is_constant: bool = True,
    index: str = "int32",
) -> Recipe:
    others = [given(sizes, index, constant=is_constant), given(axis)]
    return moving(
        op, moved(kind, (6, 6, 2, 6)), others, lambda x, *_: np.split(x, [2, 3], axis), num_splits=3
    )


def depth_and_space(op: str, kind: str, block: int = 2) -> Recipe:
    def to_depth(x: Array) -> Array:
        return x.reshape(2, 2, block, 3, block, 2).swapaxes(2, 3).reshape(2, 2, 3, -1)

    def to_space(x: Array) -> Array:
        return x.reshape(2, 2, 3, block, block, 2).swapaxes(2, 3).reshape(2, 2 * block, 3 * block, 2)

    if op == "SPACE_TO_DEPTH":
        return moving(op, moved(kind, (2, 2 * block, 3 * block, 2)), [], to_depth, block_size=block)
    return moving(op, moved(kind, (2, 2, 3, 2 * block * block)), [], to_space, block_size=block)


def batch_and_space(
    op: str, kind: str, margins: Sequence[tuple[int, int]] = ((0, 0), (0, 0)), is_constant: bool = True
) -> Recipe:
    block = (2, 3)[: len(margins)]
    whole = (2, *(3 * size for size in block), 3)
    phases = [(slice(None), *map(slice, at, [None] * len(block), block)) for at in np.ndindex(block)]
    inner = (slice(None), *(slice(a, size - b) for (a, b), size in zip(margins, whole[1:], strict=False)))

    def to_batch(x: Array, *_: Array) -> Array:
        padded = np.pad(x, [(0, 0), *margins, (0, 0)])
        return np.concatenate([padded[phase] for phase in phases])

    def to_space(x: Array, *_: Array) -> Array:
        result = np.zeros(whole, x.dtype)
        for phase, part in zip(phases, np.split(x, len(phases)), strict=True):
            result[phase] = part
        return result[inner]

    others = [given(block, constant=is_constant), given(margins, constant=is_constant)]
    if op == "SPACE_TO_BATCH_ND":
        return moving(op, moved(kind, np.zeros(whole)[inner].shape), others, to_batch)
    return moving(op, moved(kind, (2 * len(phases), *[3] * len(block), 3)), others, to_space)


_ORDERS = [
    (0, 2, 3, 1),
    (0, 2, 1, 3),
    (3, 2, 1, 0),
    (0, 1, 2, 3),
    (1, 0),
    (0, 2, 1),
    (2, 0, 1),
    (0, 3, 1, 4, 2),
]
_ORDERS += [(0, 1, 3, 2, 4, 5), (6, 0, 1, 3, 2, 4, 5)]
_BROADCASTS = [((), FULL), ((5,), FULL), ((1, 7), SHAPES[2]), ((2, 1, 2, 1, 3), SHAPES[5])]
_MARGINS = [*each("margins", ((1, 0), (2, 1)), ((1, 1),), ((0, 0),)), COMPUTED]

FAMILY: Family = {
    "RESHAPE": every_kind(
        reshape, [*each("shape", (-1, 5), (120,), (2, 3, 2, 2, 5)), COMPUTED, {"is_option": True}]
    ),
    "SQUEEZE": every_kind(
        squeeze, [{"shape": (1, 3, 1), "axes": ()}, {"shape": (1, 3, 2, 5, 1), "axes": (-1,)}]
    ),
    "EXPAND_DIMS": every_kind(expand_dims, [*each("axis", 0, -1), COMPUTED]),
    "TRANSPOSE": every_kind(transpose, [*each("order", *_ORDERS), COMPUTED]),
    "REVERSE_V2": every_kind(reverse, [*each("axes", (3,), (-1,), (0,), (1, 2)), {"shape": SHAPES[2]}]),
    "TILE": every_kind(tile, [*each("times", (3,), (2, 3), (1, 2, 1, 1, 2)), COMPUTED, WIDE_INDEX]),
    "BROADCAST_TO": every_kind(broadcast_to, [*each("shapes", *_BROADCASTS), COMPUTED, WIDE_INDEX]),
    "PAD PADV2 MIRROR_PAD": pad_variants,
    "CONCATENATION PACK": concatenation_variants,
    "UNPACK": every_kind(unpack, [*each("axis", 0, 3, -1), *each("shape", (5, 2), SHAPES[5])]),
    "SPLIT": every_kind(
        split, [*each("axis", 0, 1, -1), {"count": 3}, {"shape": (3, 6), "axis": 1}, COMPUTED]
    ),
    "SPLIT_V": every_kind(split_v, [*each("axis", 0, 1, -1), {"sizes": (2, -1, 3)}, COMPUTED, WIDE_INDEX]),
    "SPACE_TO_DEPTH DEPTH_TO_SPACE": lambda op: vary(
        depth_and_space, op, f"{MAIN_KINDS} qu8 int64", [{"block": 3}]
    ),
    "SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND": lambda op: vary(
        batch_and_space, op, f"{MAIN_KINDS} qu8 int64", _MARGINS
    ),
}
