"""Stepping through the passes that changed something."""

from functools import partial

import ipywidgets

from inspector.conversion.trace import Trace
from inspector.conversion.tracing.passes import VERSIONS_ARE_STAMPED
from inspector.conversion.tracing.steps import Pass
from inspector.views.render.document import Document, Section
from inspector.views.render.formats import to_html
from inspector.views.render.html import escape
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
_LINE_STYLES = {"+": "background:rgba(46,160,67,.2)", "-": "background:rgba(248,81,73,.2)"}


class TraceWidget(App):
    def __init__(self, trace: Trace) -> None:
        self.trace, self.steps = trace, trace.notable
        choices = [(pass_label(step), position) for position, step in enumerate(self.steps)]
        self.chooser = ipywidgets.Dropdown(options=choices, layout={"width": "26em"})
        self.previous, self.next = (ipywidgets.Button(description=word) for word in ("Previous", "Next"))
        self.whole = ipywidgets.Checkbox(description="Whole IR", indent=False)
        self.chart, self.detail = ipywidgets.Image(layout={"max_width": "900px"}), ipywidgets.HTML()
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
        self.chart.value = chart_picture(self.trace, step).draw()
        lines = diff_lines(step, LIVE_LINES, whole=self.whole.value or step.failed)
        facts = to_html(Document(f"{pass_label(step)}: {step.stage}", list(pass_facts(step))))
        self.detail.value = facts + _highlighted(lines)

    def _saved_form(self) -> Document:
        sections = [Section(pass_label(s), pass_blocks(s, SAVED_LINES), collapsed=True) for s in self.steps]
        blocks = [*summary_blocks(self.trace), chart_picture(self.trace), *sections, VERSIONS_ARE_STAMPED]
        return Document(title_of(self.trace), blocks)


def _highlighted(lines: list[str]) -> str:
    rows = "".join(f'<div style="{_LINE_STYLES.get(line[0], "")}">{escape(line)}</div>' for line in lines)
    return (
        '<div class="tex2jax_ignore mathjax_ignore" style="max-height:32em;overflow:auto">'
        f'<div style="font:12px/1.5 monospace;white-space:pre;width:max-content;min-width:100%">'
        f"{rows}</div></div>"
    )


def trace_widget(trace: Trace) -> TraceWidget:
    return TraceWidget(trace)
