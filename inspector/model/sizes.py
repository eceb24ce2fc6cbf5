"""What a model's bytes are spent on."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from inspector.model.columns import Ints
    from inspector.model.model import Model


def size_breakdown(model: Model) -> dict[str, int]:
    tensors, starts, sizes = model.tensor_table, model.buffer_starts, model.buffer_sizes
    buffers, types = tensors.scalars("buffer"), tensors.scalars("type").astype(np.int64)
    # Each buffer counts once, for one of its holders: a tensor type, or one of these two.
    unused, metadata = 1000, 1001
    holders = np.full(len(sizes), unused)
    listed = model.root.children("metadata").scalars("buffer")
    holders[listed[listed < len(sizes)]] = metadata
    holders[buffers[buffers < len(sizes)]] = types[buffers < len(sizes)]
    stored = np.flatnonzero(sizes)
    stored = stored[np.unique(starts[stored], return_index=True)[1]]
    labels = {unused: "unused buffers", metadata: "metadata"}
    parts = {
        labels.get(holder) or f"{model.schema.dtype_name(holder)} constants": int(
            sizes[stored[holders[stored] == holder]].sum()
        )
        for holder in set(holders[stored].tolist())
    }
    names, quantization = tensors.vectors("name"), tensors.children("quantization")
    parts["custom options"] = _distinct(model.option_starts, model.option_sizes)
    parts["tensor names"] = _distinct(names.starts, names.lengths)
    parts["quantization parameters"] = sum(
        width * _distinct(quantization.vectors(field).starts, quantization.vectors(field).lengths)
        for field, width in (("scale", 4), ("zero_point", 8), ("min", 4), ("max", 4))
    )
    parts["associated files"] = model.size - model.associated_files.start
    parts["graph and other"] = model.size - sum(parts.values())
    return {name: size for name, size in sorted(parts.items(), key=lambda p: (-p[1], p[0])) if size > 0}


def _distinct(starts: Ints, sizes: Ints) -> int:
    """The total size of ranges, counting once those that share their bytes."""
    starts, sizes = starts[sizes > 0], sizes[sizes > 0]
    steps = np.diff(starts)
    if (steps > 0).all() or (steps < 0).all():
        return int(sizes.sum())
    return int(sizes[np.unique(starts, return_index=True)[1]].sum())
