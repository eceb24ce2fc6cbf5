"""What Netron is told about a model beside its graph: the rows for its sidebar."""

from itertools import islice
from typing import Any

import numpy as np

from inspector.model.edit.light_copy import withheld_buffers
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.versioning.required import requirement
from inspector.views.render.document import MAX_CELL, MAX_ROWS, printable
from inspector.views.render.wording import byte_size
from inspector.views.results.options import LAYOUTS, value_text
from inspector.wording import plural


def sidebar_notes(model: Model) -> dict[str, Any]:
    """Most ops share their rows with others, so `ops` holds positions in `rows`."""
    distinct: dict[tuple[tuple[str, str], ...], int] = {}
    ops = [[distinct.setdefault(_rows(op), len(distinct)) for op in s.ops] for s in model.subgraphs]
    withheld = np.flatnonzero(withheld_buffers(model))
    about = [("minimum runtime", str(model.min_runtime))]
    if len(withheld):
        size = byte_size(model.buffer_sizes[withheld].sum())
        about.append(("left in the kernel", f"{plural(len(withheld), 'buffer')} of weights, {size}"))
    tensors = [np.isin(s.tensor_columns.buffer, withheld) for s in model.subgraphs]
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
