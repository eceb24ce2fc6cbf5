"""The live graph of one subgraph."""

from collections.abc import Callable, Collection, Mapping
from html import escape
from itertools import groupby
from typing import Any

import anywidget
import traitlets

from inspector.model.graph import Op, Subgraph, Tensor
from inspector.views.graph.folding import Wiring
from inspector.views.graph.marks import Mark, Overlay
from inspector.views.graph.svg import draw
from inspector.views.render.html import STATIC

WHOLE_UP_TO = 1_000
"""A subgraph of more ops than this is drawn a neighbourhood at a time."""
NEIGHBOURHOOD = 80
_STRIP_CELLS = 400


class GraphCanvas(anywidget.AnyWidget):
    _esm = (STATIC / "canvas.js").read_text(encoding="utf-8")
    _css = "".join(
        (STATIC / f"{n}.css").read_text(encoding="utf-8") for n in ("document", "graph", "explorer")
    )
    drawing = traitlets.Dict().tag(sync=True)
    selected = traitlets.Int(-1).tag(sync=True)
    near = traitlets.Int(-1).tag(sync=True)
    """The op to keep in view: the selected one, or a landmark when none is."""
    matches = traitlets.Any(None).tag(sync=True)
    """The drawn ops to leave undimmed, or None for all."""

    def __init__(self, on_pick: Callable[[Op | Tensor], None]) -> None:
        super().__init__()
        self._on_pick = on_pick
        self._wiring: Wiring | None = None
        self._overlay: Overlay | None = None
        self._focus = self._moves = 0
        self.drawn_ops: frozenset[int] = frozenset()
        self.on_msg(self._receive)

    def show(
        self,
        subgraph: Subgraph,
        overlay: Overlay,
        selected: Op | None,
        *,
        near: Op | None = None,
        matches: Collection[Op] | None = None,
    ) -> None:
        """Draw again only if the subgraph or the colours are new, or the selected op is folded away."""
        is_new = self._wiring is None or self._wiring.subgraph is not subgraph
        if is_new or self._wiring is None:
            self._wiring = Wiring(subgraph)
        near = selected or near
        has_moved = is_new or (near is not None and near.index not in self.drawn_ops)
        if has_moved:
            self._focus, self._moves = near.index if near else 0, self._moves + 1
        with self.hold_sync():
            if has_moved or overlay is not self._overlay:
                self._overlay = overlay
                self.drawing = self._draw(self._wiring, overlay)
            self.selected = selected.index if selected else -1
            self.near = near.index if near else -1
            self.matches = (
                None if matches is None else sorted(i for i in self.drawn_ops if Op(subgraph, i) in matches)
            )

    def _draw(self, wiring: Wiring, overlay: Overlay) -> dict[str, Any]:
        count, marks = wiring.op_count, overlay.of(wiring.subgraph.index)
        drawing = draw(wiring, marks, [self._focus], count if count <= WHOLE_UP_TO else NEIGHBOURHOOD)
        self.drawn_ops = drawing.ops
        legend = [
            f'<span><svg class="tfi-graph" width="14" height="14"><g class="node {style}">'
            f'<rect x="1" y="1" width="12" height="12" rx="3"/></g></svg>{escape(words)}</span>'
            for style, words in overlay.legend(wiring.subgraph.index)
        ]
        if len(drawing.ops) < count:
            advice = "Click a dashed fold, or the bar above, to move."
            legend.append(f"<span><b>{len(drawing.ops):,} of {count:,} ops drawn.</b> {advice}</span>")
        return {
            "key": self._moves,
            "markup": drawing.markup,
            "width": drawing.width,
            "height": max(1, drawing.height),
            "start": self._focus,
            "ops": count,
            "strip": _strip(count, marks),
            "legend": "".join(legend),
        }

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        if self._wiring is None:
            return
        subgraph, kind, index = self._wiring.subgraph, message["type"], message["index"]
        if kind in ("input", "output"):
            if tensor := subgraph.tensor_at(index):
                self._on_pick(tensor)
        elif subgraph.ops:
            if kind == "step":
                index += self.selected
            self._on_pick(subgraph.ops[min(max(index, 0), len(subgraph.ops) - 1)])


def _strip(count: int, marks: Mapping[int, Mark]) -> str:
    """Every op of the subgraph, left to right. Where ops share a cell, a finding gives it its colour."""
    step = -(-count // _STRIP_CELLS) or 1
    cells: dict[int, str] = {}
    for index, mark in marks.items():
        if mark.is_finding:
            cells[index // step] = f"{mark.style} finding"
        elif mark.style != "plain":
            cells.setdefault(index // step, mark.style)
    parts = ["<title>All ops in execution order. Click to go to one.</title>"]
    for style, run in groupby(range(-(-count // step)), cells.get):
        first, *rest = run
        if style:
            # A finding is taller than the rest, as well as of another colour.
            top = 0 if style.endswith("finding") else 0.5
            box = f'x="{first * step}" y="{top}" width="{(1 + len(rest)) * step}" height="1"'
            parts.append(f'<g class="node {style}"><rect {box}/></g>')
    return "".join(parts) + '<line class="cursor" y2="1"/>'
