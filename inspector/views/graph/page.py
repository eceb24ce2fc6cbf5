"""A graph as one HTML file that pans, zooms, searches and shows ops, with no kernel and no network.

It holds a finished drawing for each group, with that group open, so the layout exists only in Python.
"""

import base64
import gzip
import hashlib
import html
import json
from collections.abc import Iterator
from typing import Any

from inspector.model.graph import Op, Subgraph
from inspector.model.model import Model
from inspector.model.source_layers import layer_name, layer_path
from inspector.views.graph.faces import Faces
from inspector.views.graph.folding import Wiring
from inspector.views.graph.marks import Mark, Overlay
from inspector.views.graph.members import Group
from inspector.views.graph.panels import group_panel, op_panel, subgraph_panel, tensor_panel
from inspector.views.graph.scene import backdrop, scene
from inspector.views.graph.svg import draw_around, draw_groups
from inspector.views.render.document import Block, Document, printable
from inspector.views.render.html import escape, render_html, static_text
from inspector.wording import plural

MAX_OPENED_COMPOSITES = 300
"""Each takes a drawing of all that is around it. With more, each is an op that links to its subgraph."""


def script() -> str:
    return static_text("canvas.js", "panel.js", "page.js")


def policy() -> str:
    """Nothing is fetched, and no script runs but ours."""
    digest = base64.b64encode(hashlib.sha256(script().encode()).digest()).decode()
    return f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


def page(model: Model, overlay: Overlay, subgraph: int = 0) -> str:
    data = {"first": subgraph, "subgraphs": [_subgraph_data(each, overlay) for each in model.subgraphs]}
    packed = base64.b64encode(gzip.compress(json.dumps(data).encode(), 6, mtime=0)).decode()
    about: list[Block] = [overlay.summary] if overlay.summary else []
    heading = Document(f"{model.name} · {plural(len(model.ops), 'op')} · {overlay.title}", about)
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{html.escape(policy())}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(model.name)}</title>"
        f"<style>{static_text('document.css', 'graph.css', 'explorer.css', 'page.css')}</style></head>\n"
        f'<body class="tfi-app" data-graph="{packed}">{_fragment(heading)}'
        f"<noscript>This graph needs JavaScript.</noscript><script>{script()}</script></body></html>\n"
    )


def _fragment(document: Document) -> str:
    return render_html(document, styled=False)


def _subgraph_data(subgraph: Subgraph, overlay: Overlay) -> dict[str, Any]:
    wiring, marks = Wiring(subgraph), overlay.of(subgraph.index)
    if len(wiring.outline.composites) > MAX_OPENED_COMPOSITES:
        wiring = wiring.unopened(subgraph)
    outline, views = wiring.outline, dict(_views(wiring, overlay))
    # An op's view is the outermost in which it is drawn.
    view_of = {op: key for key, view in reversed(views.items()) for op in view.pop("drawn")}
    places = zip(outline.subgraphs.tolist(), outline.indices.tolist(), strict=True)
    return {
        "label": f"{subgraph.index} {printable(subgraph.name[:40])}",
        "backdrop": backdrop(outline, overlay),
        "help": _fragment(subgraph_panel(subgraph)),
        "tensors": {
            each.index: _fragment(tensor_panel(each)) for each in (*subgraph.inputs, *subgraph.outputs)
        },
        "views": views,
        "outline": [[*place, view_of.get(position, "")] for position, place in enumerate(places)],
        "ops": [_op_data(op, marks.get(op.index)) for op in subgraph.ops],
    }


def _op_data(op: Op, mark: Mark | None) -> dict[str, Any]:
    """A search finds it by a part of its `words`, and puts it first for one of its `own` names."""
    tensors = [tensor for tensor in (*op.inputs, *op.outputs) if tensor]
    own = [tensor.name for tensor in tensors if tensor.is_constant or tensor in op.outputs[:1]]
    return {
        "name": op.name,
        "words": " ".join([op.name, layer_name(op), *(tensor.name for tensor in tensors)]).lower(),
        "own": [name.lower() for name in own],
        "layer": ".".join(["", *layer_path(op)]).lower(),
        "version": f"v{op.version}",
        "isFinding": bool(mark and mark.is_finding),
        "panel": _fragment(op_panel(op, mark)),
    }


def _views(wiring: Wiring, overlay: Overlay) -> Iterator[tuple[str, dict[str, Any]]]:
    """By the key of the group that is open in it, each after the group around it. The overview has no key."""
    if not wiring.needs_groups():
        drawing = draw_around(wiring, overlay, [], wiring.op_count)
        yield "", {**scene(drawing), "drawn": drawing.ops}
        return
    at_first, faces = wiring.opened_at_first(), Faces(wiring.outline, overlay)
    waiting: list[list[Group]] = [[]]
    for around in waiting:  # grows as it is read
        group = around[-1] if around else wiring.tree.whole
        drawing = draw_groups(wiring, overlay, {*at_first, *around}, faces)
        view = {**scene(drawing), "drawn": drawing.ops}
        if around:
            view["outer"] = around[-2].key if around[1:] else ""
            view["panel"] = _fragment(group_panel(wiring.outline, group, overlay))
        yield group.key if around else "", view
        waiting += [[*around, inner] for inner in wiring.tree.groups_in(group)]
