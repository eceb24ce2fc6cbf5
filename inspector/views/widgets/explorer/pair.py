"""Two models side by side, one change at a time."""

from bisect import bisect_left
from functools import partial

import ipywidgets

from inspector.diffing.changes import Change
from inspector.diffing.diff import Diff
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.views.graph.changes import changes_overlay
from inspector.views.graph.members import Group
from inspector.views.graph.panels import group_panel, op_panel, tensor_panel
from inspector.views.render.document import Cell, Document, Section, document_of
from inspector.views.results.diff import change_text, kind_title
from inspector.views.widgets.base import App
from inspector.views.widgets.explorer.canvas import GraphCanvas
from inspector.views.widgets.explorer.controls import Pane, bar, button, classed, tabs
from inspector.views.widgets.explorer.panel import Panel, place_of
from inspector.views.widgets.explorer.rows import RowPicker

_LANDMARK_REACH = 200


class _Side:
    def __init__(self, owner: "DiffExplorer", is_before: bool) -> None:
        self.model = owner.diff.a if is_before else owner.diff.b
        self.overlay = changes_overlay(owner.diff, is_before=is_before)
        self._owner = owner
        self.canvas = GraphCanvas(partial(owner.pick, self), self._show_group)
        self.panel = Panel(self._follow)
        self.role = "Before" if is_before else "After"
        self._heading = Pane()
        self._subgraph = 0
        self.widget = classed(ipywidgets.VBox([self._heading, self.canvas]), self.role.lower())

    def _follow(self, goal: str) -> None:
        place = place_of(goal, self.model)
        if op := next(iter(place.ops), None) if isinstance(place, Subgraph) else place:
            self._owner.pick(self, op)

    def _show_group(self, group: Group | None) -> None:
        if group and (outline := self.canvas.outline) is not None:
            self.panel.show(group_panel(outline, group, self.overlay))
        self._owner.keep_view()

    def show(self, op: Op | None, landmark: Op | None) -> None:
        anchor = op or landmark
        if anchor and not self.canvas.shows_inside(self.model.subgraphs[self._subgraph], anchor):
            self._subgraph = anchor.subgraph.index
        where = f", subgraph {self._subgraph}" if len(self.model.subgraphs) > 1 else ""
        self._heading.show(Document(f"{self.role}: {self.model.name}{where}"))
        if self.model.subgraphs:
            subgraph = self.model.subgraphs[self._subgraph]
            self.canvas.show(subgraph, self.overlay, op, near=landmark)
        if op:
            self.panel.show(op_panel(op, self.overlay.of(op.subgraph.index).get(op.index)))
        else:
            self.panel.say("No op is selected in this model.")


class DiffExplorer(App):
    """`diff` is the result, `change` the change in view, and `selected` the op on each side."""

    def __init__(self, result: Diff, height: int) -> None:
        self.diff = result
        self.changes = sorted(result.changes, key=_graph_order)
        self.selected: tuple[Op | None, Op | None] = (None, None)
        self._position: int | None = None
        self._following = 0
        """While an unchanged op is selected, the first change after it."""
        self._sides = _Side(self, is_before=True), _Side(self, is_before=False)
        self._status = classed(Pane(), "status", "grow")
        self._table = classed(RowPicker(self._go), "changes")
        self._table.show(["kind", "where", "change"], len(self.changes), self._row, "No changes.")
        self._summary = summary = Pane()
        summary.show(result)
        steps = [
            classed(button(words, partial(self.step, by), disabled=not self.changes), name)
            for words, by, name in (("◀ Previous", -1, "previous"), ("Next change ▶", 1, "next"))
        ]
        graphs = ipywidgets.HBox([side.widget for side in self._sides], layout={"height": f"{height}px"})
        panels = ipywidgets.HBox([side.panel for side in self._sides], layout={"height": "320px"})
        pages = {"Changes": self._table, "Both ops": classed(panels, "panes", "halves"), "Summary": summary}
        super().__init__([bar(*steps, self._status), classed(graphs, "panes"), tabs(pages)], self._static)
        classed(self, "app", "pair")
        self._show(None, None)
        self._status.say(*document_of(result).blocks[:1])
        self.step(1)

    @property
    def change(self) -> Change | None:
        return None if self._position is None else self.changes[self._position]

    def step(self, by: int = 1) -> None:
        """Go to a later change, or an earlier one, and round at the ends."""
        if self.changes:
            start = self._position
            if start is None:  # between two changes
                start = self._following - 1 if by > 0 else self._following
            self._go((start + by) % len(self.changes))

    def pick(self, side: _Side, picked: Op | Tensor) -> None:
        if isinstance(picked, Tensor):
            side.panel.show(tensor_panel(picked))
            found = (picked in (change.tensor_before, change.tensor_after) for change in self.changes)
        else:
            found = (picked in (change.op_before, change.op_after) for change in self.changes)
        position = next((position for position, is_found in enumerate(found) if is_found), None)
        if position is not None:
            self._go(position)
        elif isinstance(picked, Op):
            other = self.diff.counterpart(picked)
            self._position = None
            self._table.select(None)
            self._show(*((picked, other) if side is self._sides[0] else (other, picked)))
            anchor = self.selected[1] or picked
            self._following = bisect_left(
                self.changes, (False, anchor.subgraph.index, anchor.index), key=_graph_order
            )
            self._status.say(f"No change is listed for op {picked.index} {picked.name}.")
        self.keep_view()

    def _go(self, position: int) -> None:
        self._position, change = position, self.changes[position]
        self._table.select(position)
        self._show(change.op_before, change.op_after)
        text = change_text(change)
        detail = "" if text in change.where else f": {text}"  # an added op's place names it already
        self._status.say(
            f"Change {position + 1:,} of {len(self.changes):,}, {kind_title(change.kind)}, "
            f"at {change.where}{detail}"
        )
        self.keep_view()

    def _show(self, before: Op | None, after: Op | None) -> None:
        self.selected = before, after
        self._sides[0].show(before, None if before else self._landmark(after))
        self._sides[1].show(after, None if after else self._landmark(before))

    def _landmark(self, op: Op | None) -> Op | None:
        """Where an added or removed op would be in the other model: by the nearest op that both have."""
        if op is None:
            return None
        ops = op.subgraph.ops
        nearby = range(max(0, op.index - _LANDMARK_REACH), min(len(ops), op.index + _LANDMARK_REACH))
        in_order = sorted(nearby, key=lambda index: abs(index - op.index))
        return next(filter(None, (self.diff.counterpart(ops[index]) for index in in_order)), None)

    def _row(self, position: int) -> list[Cell]:
        change = self.changes[position]
        return [kind_title(change.kind), change.where, change_text(change)]

    def _static(self) -> Document:
        summary, status = self._summary.shown or Document(""), self._status.shown or Document("")
        pictures = list(filter(None, (side.canvas.picture() for side in self._sides)))
        return Document(
            summary.title, [*summary.blocks, Section("Before and after", [*status.blocks, *pictures])]
        )


def _graph_order(change: Change) -> tuple[bool, int, int]:
    """Down the graph, and then what concerns no op."""
    op = change.op_after or change.op_before
    return (False, op.subgraph.index, op.index) if op else (True, 0, 0)
