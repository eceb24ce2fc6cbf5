"""A copy of a model without its large weights, for a viewer in the browser."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.model.model import Model
from inspector.model.wire.writer import write_model

LARGE = 64 * 2**10
"""A buffer, or an op's custom options, of more bytes than this is left out."""
WEIGHT_BUDGET = 2 * 2**20
"""For all buffers together. The smallest go first, since shapes and axes are what people read."""
LARGE_METADATA = 2**20


def withheld_buffers(model: Model) -> NDArray[np.bool_]:
    sizes = model.buffer_sizes
    order = np.argsort(sizes, kind="stable")
    withheld = sizes > LARGE
    withheld[order[np.cumsum(sizes[order]) > WEIGHT_BUDGET]] = True
    described = model.root.children("metadata").scalars("buffer")
    described = described[described < len(sizes)]
    withheld[described] = sizes[described] > LARGE_METADATA
    return withheld


def light_copy(model: Model) -> bytes:
    """The same graph. A withheld buffer keeps one byte, or Netron would not draw it as a constant."""
    withheld = withheld_buffers(model)
    has_large_options = (model.op_table.vectors("custom_options").lengths > LARGE).any()
    # The size matters too: NPU bytecode and attached files are outside every buffer.
    if not withheld.any() and not has_large_options and model.size <= 2 * WEIGHT_BUDGET:
        return bytes(model)
    tree: dict[str, Any] = {
        "version": model.root.scalars("version").item(0),
        "description": model.description,
    }
    for field in ("operator_codes", "subgraphs", "signature_defs", "metadata"):
        table = model.root.children(field)
        tree[field] = [table.read(row) for row in range(len(table))]
    tree["metadata"] = [e for e in tree["metadata"] if not withheld[e["buffer"] : e["buffer"] + 1].any()]
    tree["buffers"] = [{"data": b"\0" if out else model.buffer(i)} for i, out in enumerate(withheld)]
    for subgraph in tree["subgraphs"]:
        for op in subgraph.get("operators", ()):
            op.update(large_custom_options_offset=0, large_custom_options_size=0)
            if len(op.get("custom_options", ())) > LARGE:
                del op["custom_options"]
    return write_model(tree, model.schema)
