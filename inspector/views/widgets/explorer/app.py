"""The explorer of one model. It holds the selection, and every part follows it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from threading import RLock
from typing import Any

import ipywidgets

from inspector.errors import InputError
from inspector.investigate.compare.result import Comparison
from inspector.investigate.localize.result import Localization
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.runtimes.inputs.choice import CasesLike, Inputs, PreprocessLike
from inspector.targets.findings import Check
from inspector.targets.registry import TargetLike
from inspector.views.graph.marks import Overlay
from inspector.views.graph.picture import overview
from inspector.views.render.document import Document, Picture, document_of, printable
from inspector.views.render.wording import byte_size
from inspector.views.widgets.base import App
from inspector.views.widgets.explorer.canvas import GraphCanvas
from inspector.views.widgets.explorer.colouring import Colouring
from inspector.views.widgets.explorer.controls import Pane, bar, button, classed, set_visible, tabs
from inspector.views.widgets.explorer.opener import Opener
from inspector.views.widgets.explorer.panel import op_panel, tensor_panel
from inspector.views.widgets.explorer.runs import RunPanel
from inspector.views.widgets.explorer.search import Search
from inspector.views.widgets.explorer.tables import OpcodeTable, OpTable
from inspector.wording import plural

MODEL_VARIABLE = "TFLITE_INSPECTOR_MODEL"
"""`tflite-inspector lab MODEL` names the model here, so that no path is written into a notebook's code."""

_HELP = (
    "Click an op in the graph, or a row in a table, to see its options, version and tensors.",
    "Drag to pan, and hold Ctrl and scroll to zoom. The up and down arrows step through the ops.",
)
_MAX_LINKS = 12


class Explorer(App):
    """Read or set `selected`, `target` and `overlay`. Read `model`, `check`, `comparison`, `localization`."""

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
        self._matches: frozenset[Op] | None = None
        self._overlay = Overlay("", {})
        self._lock = RLock()  # a run ends in a thread of its own
        self._is_updating = False
        self._colouring = Colouring(self._recolour)
        self._runs = RunPanel(
            Inputs.from_arguments(inputs, cases, preprocess=preprocess), self._colouring.show_divergence
        )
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
        self._panel, self._links = classed(Pane(), "panel"), bar()
        self._canvas = GraphCanvas(self._pick)
        self._ops, self._findings = OpTable("ops", self._pick), OpTable("findings", self._pick)
        self._opcodes = OpcodeTable(self._pick)
        self._query = classed(ipywidgets.Text(placeholder="Search: op, tensor, v3, #12"), "search", "grow")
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
        side = classed(ipywidgets.VBox([self._links, self._panel]), "side")
        panes = classed(ipywidgets.HBox([self._canvas, side], layout={"height": f"{height}px"}), "panes")
        pages = {
            "Ops": self._ops.widget,
            "Opcodes": self._opcodes.widget,
            "Findings": ipywidgets.VBox([self._findings.widget, self._report]),
            "Run": self._runs,
            "Summary": self._summary,
        }
        toolbar = bar(self._query, self._subgraphs, *self._colouring.widgets)
        rows = [self._title, toolbar, bar(self._status, *self._steps), panes, tabs(pages)]
        return classed(ipywidgets.VBox(rows), "body")

    def load(self, model: ModelLike) -> None:
        """Show another model, with the same target."""
        model = load(model)
        if not model.subgraphs:
            raise InputError(f"{model.name} has no subgraph, so there is no graph to explore.")
        with self._updating():
            self.model, self._selected, self._matches = model, None, None
            self._finder = Search(model)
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
        """One of "version", "kind", "blockers", "gpu", "edgetpu" and "divergence"."""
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
            self._overlay = overlay = self._colouring.overlay()
            subgraphs = self.model.subgraphs
            marked = [Op(subgraphs[subgraph], index) for subgraph, index in overlay.findings]
            self._findings.show(self.model, marked, overlay, f"No op is marked under “{overlay.title}”.")
            set_visible(self._findings.widget, bool(marked) or overlay.source is None)
            self._report.show(None if overlay.source is None else _without_pictures(overlay.source))
            self._list_ops()
            # Keep the user's place, unless there is something to see elsewhere and nothing here.
            if marked and self._matches is None and self._selected not in marked:
                subgraph, index = overlay.worst_first[0]
                self._selected = Op(subgraphs[subgraph], index)
            self._pick(self._selected)

    def _search(self) -> None:
        with self._lock, self._status.showing_errors():
            if self._is_updating or self.model is None:
                return
            query, ops = self._query.value.strip(), self.model.ops
            self._matches = frozenset(ops[row] for row in self._finder.rows(query)) if query else None
            self._list_ops()
            is_elsewhere = self._matches and self._selected not in self._matches
            self._pick(self._ops.ops[0] if is_elsewhere else self._selected)

    def _list_ops(self) -> None:
        assert self.model
        if self._matches is None:
            self._ops.show(self.model, self.model.ops, self._overlay, "This model has no ops.")
            self._status.say(self._overlay.summary)
        else:
            found = sorted(self._matches, key=lambda op: (op.subgraph.index, op.index))
            self._ops.show(self.model, found, self._overlay, "Nothing matches.")
            self._status.say(f"The search finds {plural(len(found), 'op')}.")
        for step in self._steps:
            step.disabled = not self._stepped.ops

    @property
    def _stepped(self) -> OpTable:
        return self._findings if self._matches is None else self._ops

    def _step(self, by: int) -> None:
        self._pick(self._stepped.beside(self._selected, by))

    def _pick(self, picked: Op | Tensor | None) -> None:
        with self._updating(), self._panel.showing_errors():
            if self.model is None:
                return
            self._selected = op = picked if isinstance(picked, Op) else None
            if picked:
                self._subgraphs.value = picked.subgraph.index
            subgraph = self.model.subgraphs[self._subgraphs.value]
            self._canvas.show(subgraph, self._overlay, op, matches=self._matches)
            for table in (self._ops, self._findings, self._opcodes):
                table.select(op)
            self._show_links(subgraph, op)
            if op:
                self._panel.show(op_panel(op, self._overlay.of(subgraph.index).get(op.index)))
            elif isinstance(picked, Tensor):
                self._panel.show(tensor_panel(picked))
            else:
                self._panel.say(*_HELP)

    def _show_links(self, subgraph: Subgraph, op: Op | None) -> None:
        """Buttons into the subgraphs that the op calls, and back to the ops that call this one."""
        links = [
            (f"{name.removesuffix('_index').replace('_', ' ')} {index} →", partial(self._enter, index))
            for name, index in (op.called_subgraphs.items() if op else ())
            if 0 <= index < len(subgraph.model.subgraphs)
        ]
        links += [
            (f"← caller #{caller.index} in subgraph {caller.subgraph.index}", partial(self._pick, caller))
            for caller in subgraph.callers[:_MAX_LINKS]
        ]
        old, self._links.children = self._links.children, [button(*link) for link in links[:_MAX_LINKS]]
        for widget in old:
            widget.close()

    def _enter(self, subgraph: int) -> None:
        self._subgraphs.value = subgraph

    def _static(self) -> Document:
        if self.model is None:
            return Document("Explorer", ["Run this cell in JupyterLab to pick a model, or to upload one."])
        return overview(self.model, self._overlay)


def _without_pictures(result: object) -> Document:
    """The live graph is right above."""
    document = document_of(result)
    return Document(document.title, [block for block in document.blocks if not isinstance(block, Picture)])


def _subgraph_label(subgraph: Subgraph) -> str:
    return f"{subgraph.index} {printable(subgraph.name[:40])} ({plural(len(subgraph.ops), 'op')})"
