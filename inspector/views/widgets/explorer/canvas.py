"""The live graph of one subgraph."""

from collections.abc import Callable, Collection
from typing import Any

import anywidget
import traitlets

from inspector.model.graph import Op, Subgraph, Tensor
from inspector.views.graph.folding import FLAT_UP_TO, Wiring
from inspector.views.graph.marks import Overlay
from inspector.views.graph.members import Group
from inspector.views.graph.outline import Outline
from inspector.views.graph.picture import Graph
from inspector.views.graph.scene import backdrop, scene
from inspector.views.graph.svg import Drawing, draw_around, draw_groups
from inspector.views.render.document import Picture
from inspector.views.render.html import static_text

ALL_OPS_UP_TO = 1_000
"""A subgraph of more ops than this is drawn only in groups."""
_MAX_PICTURE, _OPS_NEARBY = 1_400, 9


class GraphCanvas(anywidget.AnyWidget):
    _esm = static_text("canvas.js") + "\nexport default { render: renderCanvas };"
    _css = static_text("document.css", "graph.css", "explorer.css")
    drawing = traitlets.Dict().tag(sync=True)
    selected = traitlets.Int(-1).tag(sync=True)
    """A position in the outline, as are all ops that the browser knows."""
    near = traitlets.Int(-1).tag(sync=True)
    """The op to keep in view: the selected one, or a landmark when none is."""
    matches = traitlets.Any(None).tag(sync=True)
    """The boxes to leave undimmed, or None for all."""

    def __init__(
        self, on_pick: Callable[[Op | Tensor], None], on_group: Callable[[Group | None], None]
    ) -> None:
        """`on_group` hears of each group that is opened, and gets None when the view changes otherwise."""
        super().__init__()
        self._on_pick, self._on_group = on_pick, on_group
        self._wiring: Wiring | None = None
        self._overlay = Overlay("", {})
        self._backdrop: dict[str, Any] = {}
        self._matching: Collection[int] | None = None
        self._opened: set[Group] = set()
        self._revealed: set[Group] = set()
        """Opened only to show the selected op, and closed again for the next that is hidden."""
        self._is_flat = True
        self._views = 0
        self._last_picked = 0
        """It tells apart the places of an op whose decomposition several composites share."""
        self.drawn = Drawing("", 0, 0, [])
        self.on_msg(self._receive)

    @property
    def outline(self) -> Outline | None:
        return self._wiring.outline if self._wiring else None

    def shows_inside(self, subgraph: Subgraph, op: Op) -> bool:
        """Whether a drawing of the subgraph has the op, as its own or inside a composite."""
        outline = self.outline
        if outline is None or outline.subgraph is not subgraph:
            outline = Outline(subgraph)
        return outline.position(op) is not None

    def show(
        self,
        subgraph: Subgraph,
        overlay: Overlay,
        selected: Op | None,
        *,
        near: Op | None = None,
        matches: Collection[Op] | None = None,
    ) -> None:
        """Draw again only if the subgraph or the colours are new, or the selected op is in a closed group."""
        is_stale = overlay is not self._overlay
        if self._wiring is None or self._wiring.subgraph is not subgraph:
            self._wiring, is_stale = Wiring(subgraph), True
            self._start_again(self._wiring, is_flat=not self._wiring.needs_groups())
        outline = self._wiring.outline
        if is_stale:
            self._overlay, self._backdrop = overlay, backdrop(outline, overlay)
        near = selected or near
        position = outline.position(near, self._last_picked) if near else None
        if position is not None and not self._is_flat and (is_stale or position not in self.drawn.ops):
            self._revealed, is_stale = set(self._wiring.tree.holding(position)), True
        self._matching = None if matches is None else set(outline.positions(matches).tolist())
        with self.hold_sync():
            self.near = -1 if position is None else position
            self.selected = self.near if selected else -1
            self._last_picked = max(self.near, 0)
            if is_stale:
                self._draw(self._wiring)
            self._dim()

    def _pick(self, wiring: Wiring, position: int) -> None:
        self._last_picked = position
        self._on_pick(wiring.outline.op(position))

    def picture(self) -> Picture | None:
        """Of what is drawn now, or of the selected op's part of it if a page would make all of it tiny."""
        if self._wiring is None:
            return None
        if self.near in self.drawn.ops and max(self.drawn.width, self.drawn.height) > _MAX_PICTURE:
            op = self._wiring.outline.op(self.near)
            return Graph(
                self._wiring.unopened(op.subgraph), self._overlay, (op.index,), _OPS_NEARBY
            ).picture()
        return Graph(self._wiring, self._overlay, (), FLAT_UP_TO, self.drawn).picture()

    def _start_again(self, wiring: Wiring, *, is_flat: bool) -> None:
        self._is_flat, self._revealed = is_flat, set()
        self._opened = set() if is_flat else wiring.opened_at_first()
        self._views += 1

    def _draw(self, wiring: Wiring, anchor: Group | None = None) -> None:
        """`anchor` keeps its place on the screen."""
        if self._is_flat:
            self.drawn = draw_around(wiring, self._overlay, [], wiring.op_count)
        else:
            self.drawn = draw_groups(wiring, self._overlay, self._opened | self._revealed)
        self.drawing = {
            **self._backdrop,
            **scene(self.drawn),
            "view": self._views,
            "anchor": anchor and anchor.key,
            "offers": self._offers(wiring),
        }

    def _offers(self, wiring: Wiring) -> list[str]:
        """The other ways to see the subgraph."""
        if not wiring.needs_groups():
            return []
        if self._is_flat or wiring.op_count > ALL_OPS_UP_TO or wiring.outline.composites:
            return ["overview"]
        return ["overview", "flat"] if wiring.fits_flat else ["overview"]

    def _dim(self) -> None:
        if (matching := self._matching) is None:
            self.matches = None
            return
        boxes = (pair for pair in enumerate(self.drawn.boxes) if pair[1].kind not in ("input", "output"))
        self.matches = [place for place, box in boxes if not set(box.indices).isdisjoint(matching)]

    def _receive(self, _: Any, message: dict[str, Any], __: Any) -> None:
        if (wiring := self._wiring) is None:
            return
        subgraph, kind = wiring.subgraph, message["type"]
        if kind in ("input", "output"):
            if tensor := subgraph.tensor_at(message["index"]):
                self._on_pick(tensor)
        elif kind in ("op", "step") and subgraph.ops:
            index = message["index"] + (self.selected if kind == "step" else 0)
            self._pick(wiring, min(max(index, 0), wiring.op_count - 1))
        elif kind in self._offers(wiring):
            self._start_again(wiring, is_flat=kind == "flat")
            self._redraw(wiring, None)
            self._on_group(None)
        elif kind in ("open", "close") and (group := wiring.tree.find(message["group"])):
            (self._open if kind == "open" else self._close)(wiring, group)

    def _open(self, wiring: Wiring, group: Group) -> None:
        """A group at the end of one of the selected op's edges opens as far as the op at that end."""
        self._opened |= self._revealed | {group}
        neighbours = wiring.neighbours(self.selected).tolist() if self.selected in self.drawn.ops else []
        if joined := [op for op in neighbours if op in group]:
            self._pick(wiring, joined[0])
        if not joined or joined[0] not in self.drawn.ops:
            self._redraw(wiring, group)
            self._on_group(group)

    def _close(self, wiring: Wiring, group: Group) -> None:
        opened = self._opened | self._revealed
        inside = {each for each in opened if each.ops[0] in group and len(each.ops) <= len(group.ops)}
        self._opened, self._revealed = opened - inside, set()
        self._redraw(wiring, group)
        self._on_group(None)

    def _redraw(self, wiring: Wiring, anchor: Group | None) -> None:
        with self.hold_sync():
            self._draw(wiring, anchor)
            self._dim()
