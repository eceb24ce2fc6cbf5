"""What Netron is told about a model: a copy without the large weights, and rows for its sidebar."""

from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.wire.writer import write_model
from inspector.versioning.required import requirement
from inspector.views.render.document import MAX_CELL, MAX_ROWS, printable
from inspector.views.render.wording import byte_size, plural
from inspector.views.results.options import LAYOUTS, value_text

LARGE = 64 * 2**10
"""A buffer, or an op's custom options, of more bytes than this stays in the kernel."""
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
    # The size matters too: NPU bytecode and attached files lie outside every buffer.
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


def sidebar_notes(model: Model) -> dict[str, Any]:
    """Most ops share their rows with others, so `ops` holds positions in `rows`."""
    distinct: dict[tuple[tuple[str, str], ...], int] = {}
    ops = [[distinct.setdefault(_rows(op), len(distinct)) for op in s.ops] for s in model.subgraphs]
    withheld = np.flatnonzero(withheld_buffers(model))
    about = [("minimum runtime", str(model.min_runtime))]
    if len(withheld):
        size = byte_size(model.buffer_sizes[withheld].sum())
        about.append(("left in the kernel", f"{plural(len(withheld), 'buffer')} of weights, {size}"))
    tensors = [np.isin(s.tensor_table.scalars("buffer"), withheld) for s in model.subgraphs]
    return {
        "model": about,
        "ops": ops,
        "rows": list(distinct),
        "withheld": [np.flatnonzero(mask).tolist() for mask in tensors],
    }


def _rows(op: Op) -> tuple[tuple[str, str], ...]:
    needs = requirement(op)
    rows = [("op version", str(op.version)), ("why", needs.why)]
    rows += [
        (name, text) for name, text in (("warning", needs.warning), ("to avoid it", needs.avoid)) if text
    ]
    if (options := op.custom_options).layout != "empty":
        rows.append(("custom options", LAYOUTS.get(options.layout, "not decoded")))
        entries = islice(options.items(), MAX_ROWS)
        rows += [(str(key), value_text(value)) for key, value in entries]
    return tuple((printable(name, MAX_CELL), printable(text, MAX_CELL)) for name, text in rows)
