"""Nodes that have a faulty variant's traits, and yet take a path through the kernel that no variant takes."""

from itertools import groupby

import numpy as np

from inspector.model.columns import Ints
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.versioning.nodes import OpBatch
from inspector.versioning.traits import OUTPUT

_WITH_FAST_BROADCAST = ("ADD", "MUL", "PRELU", "MAXIMUM", "MINIMUM")
_FAST_TYPES = ("float32", "int8", "uint8")


def untried_rows(model: Model, op: str, dtype: str, rows: Ints) -> Ints:
    """Above 4 dimensions, every variant repeats an operand over separate stretches of axes, and old kernels
    abort. These ops have another loop for a single stretch (`ProcessBroadcastShapes`), which takes any rank.
    """
    if op not in _WITH_FAST_BROADCAST or dtype not in _FAST_TYPES:
        return rows[:0]
    deep = rows[OpBatch(model, rows).rank(OUTPUT) > 4]
    return np.array([each.row for each in model.ops_at(deep) if _most_stretches(each) == 1], np.int64)


def _most_stretches(op: Op) -> int:
    output, counts = op.outputs[0], [0]
    full = output.shape if output else ()
    for operand in filter(None, op.inputs):
        shape = (1,) * (len(full) - len(operand.shape)) + operand.shape
        repeats = (size == 1 for size, whole in zip(shape, full, strict=False) if whole != 1)
        counts.append(sum(is_repeated for is_repeated, _ in groupby(repeats)))
    return max(counts)
