"""Models of any size, in shapes that are hard to align."""

import numpy as np

from inspector import ModelBuilder


def chain(names, name="model", *, residual=False, weighted=False):
    """One op after another. A name may be a pair of name and version."""
    builder = ModelBuilder()
    values = [builder.tensor("x", [1, 4])]
    for index, entry in enumerate(names):
        op, version = (entry, 1) if isinstance(entry, str) else entry
        inputs = [values[-1]]
        if op in ("ADD", "MUL") and weighted:
            inputs.append(builder.constant(f"w{index}", np.full(4, index, np.float32)))
        elif op in ("ADD", "MUL"):
            inputs.append(values[max(len(values) - 2, 0)] if residual else values[0])
        values.append(builder.tensor(f"t{index}", [1, 4]))
        builder.op(op, inputs, [values[-1]], version=version)
    return builder.build([values[0]], [values[-1]], name)


def fan(count):
    """Identical branches from one input into one op."""
    builder = ModelBuilder()
    x = builder.tensor("x", [1, 4])
    branches = [builder.tensor(f"t{index}", [1, 4]) for index in range(count)]
    for branch in branches:
        builder.op("RELU", [x], [branch])
    y = builder.tensor("y", [1, 4])
    builder.op("ADD_N", branches, [y])
    return builder.build([x], [y])
