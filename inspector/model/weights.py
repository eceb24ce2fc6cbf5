"""A constant's bytes as an array: plain, packed, sparse or strings."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import ModelError
from inspector.model.dtypes import BITS, numpy_dtype
from inspector.model.wire.reader import SMALL

if TYPE_CHECKING:
    from inspector.model.graph import Tensor
    from inspector.model.quantization import Blockwise

MAX_RANK = 32
MAX_SPARSE_EXPANSION = 1000
"""Dense elements for each stored one."""


@dataclass(frozen=True, slots=True)
class SparseDimension:
    format: str
    """'DENSE' or 'SPARSE_CSR'."""
    dense_size: int
    segments: tuple[int, ...]
    indices: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Sparsity:
    traversal_order: tuple[int, ...]
    block_map: tuple[int, ...]
    dimensions: tuple[SparseDimension, ...]
    """In traversal order."""


def read_sparsity(stored: dict[str, Any]) -> Sparsity:
    def numbers(table: dict[str, Any], field: str) -> tuple[int, ...]:
        return tuple(table[field].tolist()) if field in table else ()

    dimensions = tuple(
        SparseDimension(
            entry["format"],
            entry["dense_size"],
            numbers(entry.get("array_segments", {}), "values"),
            numbers(entry.get("array_indices", {}), "values"),
        )
        for entry in stored.get("dim_metadata", ())
    )
    return Sparsity(numbers(stored, "traversal_order"), numbers(stored, "block_map"), dimensions)


def read_values(tensor: Tensor) -> NDArray[Any]:
    try:
        values = _read(tensor)
    except (ValueError, IndexError) as error:
        raise _unreadable(tensor, f"{error}. Its bytes are in `.raw`") from None
    values.flags.writeable = False
    return values


def _unreadable(tensor: Tensor, cause: object) -> ModelError:
    subgraph = tensor.subgraph
    return ModelError(
        f"{subgraph.model.name}, subgraph {subgraph.index}: {tensor!r} cannot be read: {cause}."
    )


def _read(tensor: Tensor) -> NDArray[Any]:
    shape, dtype, raw, table = tensor.shape, tensor.dtype, tensor.raw, tensor.subgraph.tensor_table
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise ValueError(f"its shape has a negative size, or more than {MAX_RANK} dimensions")
    if tensor.subgraph.model.format == "circle" and table.scalars("compression_type")[tensor.index]:
        raise ValueError("it is compressed")
    if dtype == "string":
        return _strings(raw).reshape(shape)
    if dtype not in BITS:
        raise ValueError(f"{dtype} has no array form")
    if sparsity := tensor.sparsity:
        return _densify(tensor, _elements(raw, dtype), sparsity)
    count = math.prod(shape)
    needed = -(-count * BITS[dtype] // 8)
    if len(raw) < needed:
        raise ValueError(f"its shape needs {needed:,} bytes, and its buffer has {len(raw):,}")
    return _elements(raw[:needed], dtype)[:count].reshape(shape)


def _elements(raw: memoryview, dtype: str) -> NDArray[Any]:
    bits, stored = BITS[dtype], np.frombuffer(raw, numpy_dtype(dtype))
    if bits >= 8:
        return stored
    # The first element has the lowest bits. Shifting it to the top and back extends its sign.
    return np.stack([(stored << up) >> (8 - bits) for up in range(8 - bits, -1, -bits)], -1).ravel()


def _strings(raw: memoryview) -> NDArray[np.object_]:
    """A count, then count + 1 offsets, then the characters."""
    count = int(np.frombuffer(raw, "<u4", 1)[0])
    offsets = np.frombuffer(raw, "<u4", count + 1, 4).astype(np.int64)
    if (np.diff(offsets) < 0).any() or offsets[-1] > len(raw):
        raise ValueError("a string is outside its buffer")
    return np.array([bytes(raw[start:end]) for start, end in pairwise(offsets.tolist())], object)


def _densify(tensor: Tensor, values: NDArray[Any], sparsity: Sparsity) -> NDArray[Any]:
    shape, order, dimensions = tensor.shape, sparsity.traversal_order, sparsity.dimensions
    rank, count = len(shape), math.prod(shape)
    levels = rank + len(sparsity.block_map)
    if not 0 < levels <= 2 * rank or sorted(order) != list(range(levels)) or len(dimensions) != levels:
        raise ValueError("its sparse dimensions do not match its shape")
    if count > SMALL + MAX_SPARSE_EXPANSION * len(values):
        raise ValueError(f"it would expand more than the limit of {MAX_SPARSE_EXPANSION:,} times")
    # How far one step along each dimension, the blocks' inner ones included, moves in the dense array.
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for block, axis in enumerate(sparsity.block_map):
        strides.append(strides[axis])
        strides[axis] *= dimensions[order.index(rank + block)].dense_size
    if not all(0 <= stride <= count for stride in strides):
        raise ValueError("its blocks do not match its shape")
    places = np.zeros(1, np.int64)
    for axis, dimension in zip(order, dimensions, strict=True):
        if dimension.format == "DENSE":
            if max(len(places), 1) * dimension.dense_size > count:
                raise ValueError("its sparse dimensions exceed its shape")
            places = (places[:, None] + np.arange(dimension.dense_size) * strides[axis]).ravel()
        else:
            lengths, indices = np.diff(np.array(dimension.segments, int)), np.array(dimension.indices, int)
            if lengths.sum() != len(indices) or (lengths < 0).any() or (indices < 0).any():
                raise ValueError("its sparse segments do not match its indices")
            places = np.repeat(places, lengths) + indices * strides[axis]
    if len(values) < len(places):
        raise ValueError("it has fewer values than sparse indices")
    dense = np.zeros(count, values.dtype)
    dense[places] = values[: len(places)]
    return dense.reshape(shape)


def dequantize(tensor: Tensor) -> NDArray[Any]:
    codes = read_values(tensor)
    if codes.dtype.kind not in "iu":
        return codes
    try:
        with np.errstate(all="ignore"):
            if blockwise := tensor.blockwise:
                scales = _per_element(tensor, blockwise.scales, blockwise)
                has_zero_points = blockwise.zero_points >= 0
                zero_points = (
                    _per_element(tensor, blockwise.zero_points, blockwise) if has_zero_points else 0.0
                )
                return np.asarray(scales * (codes - zero_points))
            if not (quantization := tensor.quantization):
                return codes
            axis = min(quantization.axis, codes.ndim - 1)
            if quantization.per_channel and len(quantization.scales) != codes.shape[axis]:
                raise ValueError  # which numpy would broadcast, where the size is 1
            return quantization.dequantize(codes)
    except (ValueError, IndexError):
        raise _unreadable(tensor, "its scales do not fit its shape") from None


def _per_element(tensor: Tensor, holder_index: int, blockwise: Blockwise) -> NDArray[np.float64]:
    """The scales or zero points that another tensor holds, spread out so that they broadcast."""
    holder, shape = tensor.subgraph.tensor_at(holder_index), tensor.shape
    values = holder.data if holder else None
    if values is None or values.dtype.kind in "Oc":
        raise _unreadable(tensor, f"its quantization is in tensor {holder_index}, which holds no numbers")
    if blockwise.quantized_dimensions is None:
        block = blockwise.block_shape or (1,) * (len(shape) - 1) + (blockwise.block_size,)
    elif blockwise.block_size == 0:
        block = tuple(1 if axis in blockwise.quantized_dimensions else n for axis, n in enumerate(shape))
    else:
        raise _unreadable(tensor, "blocks within multi-axis quantization are not supported")
    if min(block, default=0) < 1:
        raise ValueError
    counts = [-(-size // step) for size, step in zip(shape, block, strict=True)]
    blocks = np.ix_(*(np.arange(size) // step for size, step in zip(shape, block, strict=True)))
    spread = values.astype(np.float64)
    return spread.reshape(()) if spread.size == 1 else spread.reshape(counts)[blocks]
