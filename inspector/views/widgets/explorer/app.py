"""The explorer of one model. It holds the selection, and every part follows it."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any

import ipywidgets

from inspector.errors import InputError
from inspector.investigate.compare.result import Comparison
from inspector.investigate.localize.result import Localization
from inspector.investigate.profile.result import Profile
from inspector.investigate.retarget.result import Retargeting
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.targets.findings import Check
from inspector.targets.registry import TargetLike
from inspector.views.graph.marks import Overlay
from inspector.views.graph.members import Group
from inspector.views.graph.panels import group_panel, op_panel, subgraph_panel, tensor_panel
from inspector.views.graph.picture import graph, summary_section
from inspector.views.render.document import Block, Document, Picture, Section, document_of, printable
from inspector.views.render.wording import byte_size
from inspector.views.widgets.base import App
from inspector.views.widgets.explorer.canvas import GraphCanvas
from inspector.views.widgets.explorer.colouring import Colouring
from inspector.views.widgets.explorer.controls import Pane, bar, button, classed, set_visible, tabs
from inspector.views.widgets.explorer.fix import FixPanel
from inspector.views.widgets.explorer.opener import Opener
from inspector.views.widgets.explorer.panel import Panel, place_of
from inspector.views.widgets.explorer.runs import RunPanel
from inspector.views.widgets.explorer.search import Search
from inspector.views.widgets.explorer.tables import OpcodeTable, OpTable
from inspector.wording import plural

MODEL_VARIABLE = "TFLITE_INSPECTOR_MODEL"
"""`tflite-inspector lab MODEL` names the model here, so that no path is written into a notebook's code."""

_MAX_HISTORY = 200


class Explorer(App):
    """Read or set `selected`, `target` and `overlay`. Read `model`, `check`, and the results of its runs."""

    def __init__(
        self,
        model: ModelLike | None,
        *,
        target: TargetLike | None = None,
        inputs: Any = None,
        cases: CasesLike = None,
        preprocess: PreprocessLike = None,
        height: int,
    ) -> None:
        self.model: Model | None = None
        self._selected: Op | None = None
        self._matches: list[Op] | None = None
        self._history: deque[Op] = deque(maxlen=_MAX_HISTORY)
        self._overlay = Overlay("", {})
        self._lock = RLock()  # a run ends in a thread of its own
        self._is_updating = False
        self._colouring = Colouring(self._recolour)
        given = Inputs.from_arguments(inputs, cases, preprocess=preprocess)
        self._runs = RunPanel(given, self._colouring.follow_run)
        self._fixes = FixPanel(self._runs.inputs, self.keep_view)
        self._body = self._build(height)
        opener = Opener(self.load) if model is None else None
        super().__init__([opener, self._body] if opener else [self._body], self._static)
        classed(self, "app", "explorer")
        set_visible(self._body, False)
        self.target = target
        if model is not None:
            self.load(model)
        elif opener and (path := os.environ.get(MODEL_VARIABLE)):
            opener.path.value = path

    def _build(self, height: int) -> Any:
        self._title, self._summary, self._report = Pane(), Pane(), Pane()
        self._status = classed(Pane(), "status", "grow")
        self._panel = classed(Panel(self._follow), "panel")
        self._canvas = GraphCanvas(self._pick, self._show_group)
        self._back = classed(button("← Back", self._go_back, "The op that was selected before"), "back")
        self._ops, self._findings = OpTable("ops", self._pick), OpTable("findings", self._pick)
        self._opcodes = OpcodeTable(self._pick)
        self._query = classed(
            ipywidgets.Text(placeholder="Search: op, layer, tensor, v3, #12"), "search", "grow"
        )
        self._query.observe(lambda _: self._search(), "value")
        self._subgraphs = classed(ipywidgets.Dropdown(description="Subgraph"), "subgraph")
        self._subgraphs.observe(lambda _: None if self._is_updating else self._pick(None), "value")
        self._steps = [
            classed(button(words, partial(self._step, by), tooltip), name)
            for words, by, tooltip, name in (
                ("◀", -1, "Previous match or finding", "previous"),
                ("Next ▶", 1, "Next match or finding", "next"),
            )
        ]
        panes = classed(
            ipywidgets.HBox([self._canvas, self._panel], layout={"height": f"{height}px"}), "panes"
        )
        pages = {
            "Ops": self._ops.widget,
            "Opcodes": self._opcodes.widget,
            "Findings": ipywidgets.VBox([self._findings.widget, self._report]),
            "Run": self._runs,
            "Fix": self._fixes,
            "Summary": self._summary,
        }
        toolbar = bar(self._query, self._subgraphs, *self._colouring.widgets)
        rows = [self._title, toolbar, bar(self._status, self._back, *self._steps), panes, tabs(pages)]
        return classed(ipywidgets.VBox(rows), "body")

    def load(self, model: ModelLike) -> None:
        """Show another model, with the same target."""
        model = load(model)
        if not model.subgraphs:
            raise InputError(f"{model.name} has no subgraph, so there is no graph to explore.")
        with self._updating():
            self.model, self._selected, self._matches = model, None, None
            self._finder, self._overlay = Search(model), Overlay("", {})
            self._history.clear()
            self._query.value = ""
            self._subgraphs.options = [(_subgraph_label(s), s.index) for s in model.subgraphs]
            self._subgraphs.value = 0
            self._colouring.reset(model)
        set_visible(self._subgraphs, len(model.subgraphs) > 1)
        facts = [plural(len(model.ops), "op"), byte_size(model.size)]
        self._title.show(Document(" · ".join([model.name, *facts])))
        self._summary.show(model)
        self._opcodes.show(model)
        self._runs.reset(model)
        self._recolour()
        set_visible(self._body, True)

    @property
    def selected(self) -> Op | None:
        return self._selected

    @selected.setter
    def selected(self, op: Op | None) -> None:
        if op is not None and (not isinstance(op, Op) or op.subgraph.model is not self.model):
            raise InputError("Select an op of this explorer's own model, such as `app.model.ops[3]`.")
        self._pick(op)

    @property
    def target(self) -> TargetLike | None:
        return self._colouring.target

    @target.setter
    def target(self, target: TargetLike | None) -> None:
        self._colouring.target = target

    @property
    def overlay(self) -> str:
        """One of "version", "kind", "blockers", "divergence", "time", "memory", or an accelerator."""
        return self._colouring.name

    @overlay.setter
    def overlay(self, name: str) -> None:
        self._colouring.name = name

    @property
    def check(self) -> Check | None:
        return self._colouring.check()

    @property
    def comparison(self) -> Comparison | None:
        """The run panel's last."""
        return self._runs.comparison

    @property
    def localization(self) -> Localization | None:
        return self._colouring.localization

    @property
    def profile(self) -> Profile | None:
        return self._colouring.profile

    @property
    def retargeting(self) -> Retargeting | None:
        """The fix panel's last."""
        return self._fixes.retargeting

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write one HTML file that pans, zooms, searches and shows ops, in these colours, with no kernel."""
        if self.model is None:
            raise InputError("Open a model first.")
        return graph(self.model, self._overlay, subgraph=self._subgraphs.value).save(path)

    @contextmanager
    def _updating(self) -> Iterator[None]:
        """Set controls without their observers answering."""
        with self._lock:
            was_updating, self._is_updating = self._is_updating, True
            try:
                yield
            finally:
                self._is_updating = was_updating

    def _recolour(self) -> None:
        with self._lock, self._status.showing_errors():
            if self._is_updating or self.model is None:
                return
            found_before = self._overlay.findings
            self._overlay = overlay = self._colouring.overlay()
            self._fixes.follow(self.model, self.target)
            subgraphs = self.model.subgraphs
            marked = [Op(subgraphs[subgraph], index) for subgraph, index in overlay.findings]
            self._findings.show(self.model, marked, overlay, f"No op is marked under “{overlay.title}”.")
            set_visible(self._findings.widget, bool(marked) or overlay.source is None)
            self._report.show(None if overlay.source is None else _without_pictures(overlay.source))
            self._list_ops()
            # Keep the user's place, unless there is something new to see elsewhere and nothing here.
            is_news = marked and overlay.findings != found_before
            if is_news and self._matches is None and self._selected not in marked:
                subgraph, index = overlay.worst_first[0]
                self._pick(Op(subgraphs[subgraph], index))
            else:
                self._pick(self._selected)

    def _search(self) -> None:
        with self._lock, self._status.showing_errors():
            if self._is_updating or self.model is None:
                return
            query, ops = self._query.value.strip(), self.model.ops
            # While a word is typed, the ops that are passed are not places to go back to.
            is_refined = self._matches is not None
            self._matches = [ops[row] for row in self._finder.rows(query)] if query else None
            self._list_ops()
            self._pick(self._matches[0] if self._matches else self._selected, remember=not is_refined)

    def _list_ops(self) -> None:
        assert self.model
        if self._matches is None:
            self._ops.show(self.model, self.model.ops, self._overlay, "This model has no ops.")
            self._status.say(self._overlay.summary)
        else:
            self._ops.show(self.model, self._matches, self._overlay, "Nothing matches.", self._query.value)
            self._status.say(self._overlay.summary, f"The search finds {plural(len(self._matches), 'op')}.")
        for step in self._steps:
            step.disabled = not self._stepped.ops

    @property
    def _stepped(self) -> OpTable:
        return self._findings if self._matches is None else self._ops

    def _step(self, by: int) -> None:
        self._pick(self._stepped.beside(self._selected, by))

    def _pick(self, picked: Op | Tensor | None, *, remember: bool = True) -> None:
        with self._updating(), self._panel.showing_errors():
            if self.model is None:
                return
            op = picked if isinstance(picked, Op) else None
            if remember and self._selected and self._selected != op:
                self._history.append(self._selected)
            self._selected, self._back.disabled = op, not self._history
            shown = self.model.subgraphs[self._subgraphs.value]
            if picked and not (op and self._canvas.shows_inside(shown, op)):
                self._subgraphs.value = picked.subgraph.index
            subgraph = self.model.subgraphs[self._subgraphs.value]
            self._canvas.show(subgraph, self._overlay, op, matches=self._matches)
            for table in (self._ops, self._findings, self._opcodes):
                table.select(op)
            if op:
                self._panel.show(op_panel(op, self._overlay.of(op.subgraph.index).get(op.index)))
            elif isinstance(picked, Tensor):
                self._panel.show(tensor_panel(picked))
            else:
                self._panel.show(subgraph_panel(subgraph))
            self.keep_view()

    def _show_group(self, group: Group | None) -> None:
        with self._lock:
            if group and (outline := self._canvas.outline) is not None:
                self._panel.show(group_panel(outline, group, self._overlay))
            self.keep_view()

    def _follow(self, goal: str) -> None:
        place = self.model and place_of(goal, self.model)
        if isinstance(place, Subgraph):
            self._subgraphs.value = place.index
        elif place:
            self._pick(place)

    def _go_back(self) -> None:
        if self._history:
            self._pick(self._history.pop(), remember=False)

    def _static(self) -> Document:
        if self.model is None:
            return Document("Explorer", ["Live, it lets you pick a model, or upload one."])
        blocks: list[Block] = [*filter(None, [self._overlay.summary, self._canvas.picture()])]
        if (panel := self._panel.shown) and panel.title:
            blocks.append(Section(panel.title, _with_sections_folded(panel.blocks)))
        for pane in (self._runs.result, self._fixes.result):
            if pane.shown and pane.shown.title:
                blocks.append(Section(pane.shown.title, pane.shown.blocks))
        if self._report.shown:
            blocks.append(Section(self._report.shown.title, self._report.shown.blocks, collapsed=True))
        summary = self._summary.shown or Document("")
        return Document(summary.title, [*blocks, summary_section(summary, collapsed=len(blocks) > 2)])


def _with_sections_folded(blocks: Sequence[Block]) -> list[Block]:
    return [replace(block, collapsed=True) if isinstance(block, Section) else block for block in blocks]


def _without_pictures(result: object) -> Document:
    """The live graph is right above."""
    document = document_of(result)
    return Document(document.title, [block for block in document.blocks if not isinstance(block, Picture)])


def _subgraph_label(subgraph: Subgraph) -> str:
    return f"{subgraph.index} {printable(subgraph.name[:40])} ({plural(len(subgraph.ops), 'op')})"
