"""Stepping through the passes that changed something."""

from dataclasses import replace
from functools import partial

import ipywidgets

from inspector.conversion.trace import Trace
from inspector.conversion.tracing.passes import VERSIONS_ARE_STAMPED
from inspector.conversion.tracing.steps import Pass
from inspector.views.render.document import Code, Document, Section
from inspector.views.render.formats import to_html
from inspector.views.results.trace import (
    chart_picture,
    pass_blocks,
    pass_facts,
    pass_label,
    summary_blocks,
    title_of,
)
from inspector.views.results.trace_ir import diff_lines
from inspector.views.widgets.base import App

LIVE_LINES, SAVED_LINES = 1000, 16


class TraceWidget(App):
    def __init__(self, trace: Trace) -> None:
        self.trace, self.steps = trace, trace.notable
        choices = [(pass_label(step), position) for position, step in enumerate(self.steps)]
        self.chooser = ipywidgets.Dropdown(options=choices, layout={"width": "26em"})
        self.previous, self.next = (ipywidgets.Button(description=word) for word in ("Previous", "Next"))
        self.whole = ipywidgets.Checkbox(description="Whole IR", indent=False)
        self.chart, self.detail = ipywidgets.HTML(layout={"max_width": "900px"}), ipywidgets.HTML()
        self._sections = {
            step.index: Section(pass_label(step), pass_blocks(step, SAVED_LINES), collapsed=True)
            for step in self.steps
        }
        for button, move in ((self.previous, -1), (self.next, 1)):
            button.on_click(partial(self._move, move))
        for control in (self.chooser, self.whole):
            control.observe(lambda _: self._show(), "value")
        heading = ipywidgets.HTML(to_html(Document(title_of(trace), list(summary_blocks(trace)))))
        controls = ipywidgets.HBox([self.previous, self.next, self.chooser, self.whole])
        super().__init__([heading, self.chart, controls, self.detail], self._saved_form)
        self._show()

    @property
    def step(self) -> Pass:
        return self.steps[int(self.chooser.value)]

    def _move(self, by: int, _button: object) -> None:
        self.chooser.value = min(max(self.chooser.value + by, 0), len(self.steps) - 1)

    def _show(self) -> None:
        step = self.step
        self.previous.disabled, self.next.disabled = step is self.steps[0], step is self.steps[-1]
        self._picture = chart_picture(self.trace, step)
        self.chart.value = to_html(Document("", [self._picture]))
        lines = diff_lines(step, LIVE_LINES, whole=self.whole.value or step.failed)
        blocks = [*pass_facts(step), Code("\n".join(lines), is_diff=True)]
        self.detail.value = to_html(Document(f"{pass_label(step)}: {step.stage}", blocks))
        self.keep_view()

    def _saved_form(self) -> Document:
        chosen = self.step.index
        sections = [replace(section, collapsed=index != chosen) for index, section in self._sections.items()]
        blocks = [*summary_blocks(self.trace), self._picture, *sections, VERSIONS_ARE_STAMPED]
        return Document(title_of(self.trace), blocks)


def trace_widget(trace: Trace) -> TraceWidget:
    return TraceWidget(trace)
