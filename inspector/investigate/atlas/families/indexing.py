"""Ops that pick elements, or make a tensor from indices and sizes."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from inspector.investigate.atlas.families.layout import COMPUTED, FULL, WIDE_INDEX, every_kind, moved, moving
from inspector.investigate.atlas.operands import Array, Operand, Shape, data, given, noise
from inspector.investigate.atlas.recipe import SHAPES, Family, Recipe, each, like, output, vary


def slice_(
    op: str, kind: str, rank: int = 4, to_end: bool = False, is_constant: bool = True, index: str = "int32"
) -> Recipe:
    shape = SHAPES[rank]
    begin = [axis % 2 for axis in range(rank)]
    size = [-1 if to_end else max(n - 2, 1) for n in shape]
    part = tuple(slice(at, None if n < 0 else at + n) for at, n in zip(begin, size, strict=True))
    others = [given(each, index, constant=is_constant) for each in (begin, size)]
    return moving(op, moved(kind, shape), others, lambda x, *_: x[part])


def strided_slice(
    op: str,
    kind: str,
    key: Any = np.s_[0:2, 1:3, 0:3, 2:5],
    rank: int = 4,
    is_constant: bool = True,
    offset: bool = False,
) -> Recipe:
    """`key` is written as for numpy, which is also the definition."""
    masks = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    rows = []
    for place, part in enumerate(key):
        if isinstance(part, slice):
            masks["begin_mask"] |= (part.start is None) << place
            masks["end_mask"] |= (part.stop is None) << place
            start, stop = part.start or 0, part.stop or 0
            rows.append((start, stop - start if offset else stop, part.step or 1))
        elif isinstance(part, int):
            masks["shrink_axis_mask"] |= 1 << place
            rows.append((part, part + 1, 1))
        else:
            masks["new_axis_mask" if part is None else "ellipsis_mask"] |= 1 << place
            rows.append((0, 0, 1))
    others = [given(column, constant=is_constant) for column in zip(*rows, strict=True)]
    return moving(op, moved(kind, SHAPES[rank]), others, lambda x, *_: x[key], **masks, offset=offset)


_KEYS = [
    *each(
        "key",
        np.s_[:, 1:, :3, :],
        np.s_[0:2, 0:3:2, 1:4:2, 0:5:3],
        np.s_[:, ::-1, :, ::-2],
        np.s_[0:2, 2:0:-1, 0:3, 4:1:-1],
        np.s_[0:2, -2:3, -3:-1, 0:99],
        np.s_[0:2, 1, 0:3, 2:5],
        np.s_[:, -1, :, :],
        np.s_[..., 1:4],
        np.s_[..., 1],
        np.s_[0:2, None, 1:3, 0:3, 2:5],
        np.s_[:, 1:3],
    ),
    {"rank": 1, "key": (np.s_[3:20],)},
    {"rank": 1, "key": (3,)},
    {"rank": 2, "key": np.s_[1:4, 2:6]},
    {"rank": 5, "key": np.s_[0:2, 1:3, 0:1, 1:4, 0:2]},
    {"rank": 6, "key": np.s_[0:2, 1:3, 0:1, 0:2, 1:2, 0:2]},
    {"offset": True},
    COMPUTED,
]


def _indices(shape: Shape, limit: Any) -> Array:
    return np.asarray((noise(shape, "indices") * limit).astype(int))


def gather(
    op: str,
    kind: str,
    axis: int = 0,
    picks: Shape = (4,),
    batch_dims: int = 0,
    index: str = "int32",
    constant: int = 1,
) -> Recipe:
    def define(x: Array, indices: Array) -> Array:
        if batch_dims:
            return np.stack([row.take(chosen, axis - 1) for row, chosen in zip(x, indices, strict=True)])
        return np.asarray(x.take(indices, axis))

    shape = (3,) if kind == "string" else (3, 4, 5)
    x = moved(kind, shape).constant(constant == 0)
    indices = given(_indices(picks, shape[axis]), index, constant=constant == 1)
    return moving(op, x, [indices], define, axis=axis, batch_dims=batch_dims)


def gather_variants(op: str) -> Iterator[Recipe]:
    changes = [*each("axis", 1, 2, -1), *each("picks", (), (2, 3)), *each("index", "int64", "int16")]
    changes += [*each("constant", 0, 2), {"axis": 1, "picks": (3, 2), "batch_dims": 1}]
    yield from every_kind(gather, [*changes, {"axis": 2, "picks": (3, 2), "batch_dims": 1}])(op)
    yield gather(op, "q4", constant=0)


def gather_nd(
    op: str, kind: str, picks: Shape = (4, 2), index: str = "int32", is_constant: bool = True
) -> Recipe:
    indices = given(_indices(picks, (3, 4, 5)[: picks[-1]]), index, constant=is_constant)
    return moving(op, moved(kind, (3, 4, 5)), [indices], lambda x, i: x[tuple(np.moveaxis(i, -1, 0))])


def scatter_nd(op: str, kind: str, depth: int = 1, is_constant: bool = True) -> Recipe:
    def define(indices: Array, updates: Array, shape: Array) -> Array:
        result = np.zeros(shape, updates.dtype)
        np.add.at(result, tuple(indices.T), updates)
        return result

    indices = given(np.array([[3, 1], [0, 2], [3, 1], [1, 0]])[:, :depth], constant=is_constant)
    updates = data(kind, (4, 3, 2) if depth == 1 else (4, 2))
    return Recipe(op, [indices, updates, given([5, 3, 2], constant=is_constant)], like(updates), define)


def update_slice(
    op: str, kind: str, index: str = "int32", is_constant: bool = False, rank: int = 3
) -> Recipe:
    def define(x: Array, update: Array, begin: Array) -> Array:
        starts = np.clip(begin, 0, np.subtract(x.shape, update.shape))
        result = x.copy()
        result[tuple(map(slice, starts, starts + update.shape))] = update
        return result

    update = moved(kind, tuple(max(size - 2, 1) for size in SHAPES[rank]), seed=1)
    # The second start is too large, and must be moved back.
    starts = tuple(np.array(start[:rank], index) for start in ([1, 2, 1, 0], [1, 9, 1, 0]))
    begin = Operand(index, starts, is_index=True).constant(is_constant)
    return moving(op, moved(kind, SHAPES[rank]), [update, begin], define)


def one_hot(op: str, kind: str, axis: int = -1, shape: Shape = (6,), index: str = "int32") -> Recipe:
    def define(indices: Array, depth: Array, on: Array, off: Array) -> Array:
        return np.moveaxis(np.where(indices[..., None] == np.arange(int(depth)), on, off), -1, axis)

    indices = given(_indices(shape, 6) - 1, index, constant=False)
    return Recipe(
        op, [indices, given(4), given(5, kind), given(0, kind)], output(kind), define, {"axis": axis}
    )


def sparse_to_dense(op: str, kind: str, index: str = "int32", is_scalar: bool = False) -> Recipe:
    def define(indices: Array, shape: Array, values: Array, default: Array) -> Array:
        result = np.full(shape, default)
        result[tuple(indices.T)] = values
        return result

    values = moved(kind, () if is_scalar else (3,))
    inputs = [given([[0, 1], [1, 3], [2, 0]], index, constant=False), given([3, 4], index), values]
    return Recipe(op, [*inputs, moved(kind, (), seed=1).constant()], like(values), define, steps=0)


def fill(op: str, kind: str, shape: Shape = (3, 4), is_constant: bool = True, index: str = "int32") -> Recipe:
    value = moved(kind, ())
    inputs = [given(shape, index, constant=is_constant), value]
    return Recipe(op, inputs, like(value), lambda shape, value: np.broadcast_to(value, shape), steps=0)


def range_(op: str, kind: str, is_constant: bool = False) -> Recipe:
    ends = (1.5, 7.0, 0.75) if kind == "float32" else (9, -4, -3)
    inputs = [given(ends[0], kind, constant=is_constant), *(given(end, kind) for end in ends[1:])]
    return Recipe(op, inputs, output(kind), np.arange)


def about_shape(op: str, kind: str, result: str = "int32", rank: int = 4) -> Recipe:
    x = moved(kind, SHAPES[rank])
    if op == "RANK":
        return Recipe(op, [x], output("int32"), np.ndim)
    return Recipe(op, [x], output(result), np.shape, {"out_type": result.upper()})


def broadcast_args(op: str, kind: str) -> Recipe:
    inputs = [given(shape, kind, constant=False) for shape in ((2, 1, 4), (3, 1))]
    return Recipe(op, inputs, output(kind), lambda a, b: np.broadcast_shapes(tuple(a), tuple(b)))


def where(op: str, kind: str, rank: int = 2) -> Recipe:
    return Recipe(op, [data(kind, SHAPES[rank])], output("int64"), np.argwhere)


def unique(op: str, kind: str, index: str = "int32") -> Recipe:
    def define(x: Array) -> list[Array]:
        seen = list(dict.fromkeys(x.tolist()))
        return [np.array(seen), np.array([seen.index(value) for value in x.tolist()])]

    x = data(kind, (20,))
    return Recipe(op, [x], [like(x), output(index)], define, {"idx_out_type": index.upper()}, steps=0)


def reverse_sequence(op: str, kind: str, index: str = "int32", seq_dim: int = 1) -> Recipe:
    def define(x: Array, lengths: Array) -> Array:
        result = x.copy()
        for row, length in zip(result if seq_dim else result.swapaxes(0, 1), lengths, strict=True):
            row[:length] = row[:length][::-1].copy()
        return result

    lengths = given([3, 1, 4, 2], index, constant=False)
    return moving(op, moved(kind, (4, 4, 3)), [lengths], define, seq_dim=seq_dim, batch_dim=1 - seq_dim)


def diagonal(op: str, kind: str, batch: Shape = (2,)) -> Recipe:
    values, is_on = moved(kind, (*batch, 4)), np.eye(4, dtype=bool)
    if op == "MATRIX_DIAG":
        return moving(op, values, [], lambda d: np.where(is_on, d[..., None], 0))
    return moving(op, moved(kind, (*batch, 4, 4)), [values], lambda x, d: np.where(is_on, d[..., None], x))


def suppression(op: str, kind: str) -> Recipe:
    def define(
        boxes: Array, scores: Array, limit: Array, overlap: Array, lowest: Array, *_: Array
    ) -> list[Array]:
        kept: list[int] = []
        for box in np.argsort(-scores):
            if scores[box] > lowest and all(_overlap(boxes[box], boxes[other]) < overlap for other in kept):
                kept.append(int(box))
        chosen = np.array(kept[: int(limit)])
        return [chosen, *([scores[chosen]] if op.endswith("5") else []), np.array(len(chosen))]

    corners = noise((12, 2), "corners") * 0.5
    boxes = given(np.hstack([corners, corners + 0.5]), kind, constant=False)
    inputs = [
        boxes,
        given(noise((12,), "scores"), kind, constant=False),
        given(3),
        given(0.4, kind),
        given(0.05, kind),
    ]
    if op.endswith("4"):
        return Recipe(op, inputs, output("int32"), define)
    return Recipe(op, [*inputs, given(0, kind)], [output("int32"), output(kind), output("int32")], define)


def _overlap(first: Array, second: Array) -> float:
    shared = np.maximum(np.minimum(first[2:], second[2:]) - np.maximum(first[:2], second[:2]), 0).prod()
    return float(shared / ((first[2:] - first[:2]).prod() + (second[2:] - second[:2]).prod() - shared))


_NUMBERS = "float32 int32 int64 q8 qu8"
FAMILY: Family = {
    "SLICE": every_kind(slice_, [*each("rank", 1, 2, 3, 5, 6), {"to_end": True}, COMPUTED, WIDE_INDEX]),
    "STRIDED_SLICE": every_kind(strided_slice, _KEYS),
    "GATHER": gather_variants,
    "GATHER_ND": every_kind(
        gather_nd, [*each("picks", (4, 1), (4, 3), (2, 2, 2)), *each("index", "int64", "int16"), COMPUTED]
    ),
    "SCATTER_ND": lambda op: vary(
        scatter_nd, op, "float32 int32 int64 int8 uint8 bool", [{"depth": 2}, COMPUTED]
    ),
    "DYNAMIC_UPDATE_SLICE": every_kind(
        update_slice, [WIDE_INDEX, {"is_constant": True}, *each("rank", 2, 4)]
    ),
    "ONE_HOT": lambda op: vary(
        one_hot, op, "float32 int32 int64 int8 uint8 bool", [{"axis": 0}, {"shape": (2, 3)}, WIDE_INDEX]
    ),
    "SPARSE_TO_DENSE": lambda op: vary(sparse_to_dense, op, _NUMBERS, [WIDE_INDEX, {"is_scalar": True}]),
    "FILL": every_kind(fill, [{"shape": FULL}, COMPUTED, WIDE_INDEX]),
    "RANGE": lambda op: vary(range_, op, "int32 float32 int64", [{"is_constant": True}]),
    "SHAPE RANK": every_kind(about_shape, [{"result": "int64"}, *each("rank", 1, 5)]),
    "BROADCAST_ARGS": lambda op: vary(broadcast_args, op, "int32 int64"),
    "WHERE": lambda op: vary(where, op, "bool float32 int32 int64 int8 uint8 uint32", each("rank", 1, 4)),
    "UNIQUE": lambda op: vary(unique, op, f"{_NUMBERS} q16 int16", [WIDE_INDEX]),
    "REVERSE_SEQUENCE": lambda op: vary(
        reverse_sequence, op, f"{_NUMBERS} q16", [WIDE_INDEX, {"seq_dim": 0}]
    ),
    "MATRIX_DIAG MATRIX_SET_DIAG": lambda op: vary(diagonal, op, f"{_NUMBERS} q16", [{"batch": ()}]),
    "NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5": lambda op: vary(suppression, op, "float32"),
}
