"""Some cases, each with its input beside every runtime's answer."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from inspector.accuracy.tasks.answers import answer_text
from inspector.accuracy.tasks.meter import AgreementMeter, TaskAgreement
from inspector.accuracy.tasks.reading import Outputs, problem_with, task_arrays
from inspector.accuracy.tasks.tally import Arrays
from inspector.accuracy.tasks.task import Kind, Task
from inspector.accuracy.tasks.writers import step_of
from inspector.errors import InputError
from inspector.model.layouts import picture_layout, sound_layout
from inspector.model.signatures import Signature
from inspector.views.plots.case_charts import draw_classes, draw_decision, draw_values
from inspector.views.plots.case_inputs import draw_input, draw_picture, draw_text, picture_of
from inspector.views.plots.case_overlays import Answer, draw_boxes, draw_keypoints, draw_mask
from inspector.views.plots.figure import Plot, label, new_plot

_PAINTERS: dict[Kind, Callable[[Axes, Answer], None]] = {
    "classes": draw_classes,
    "boxes": draw_boxes,
    "mask": draw_mask,
    "keypoints": draw_keypoints,
    "embedding": draw_values,
    "decision": draw_decision,
    "values": draw_values,
}
_KEYS = {
    "boxes": "A dashed box has no match on the other side.",
    "mask": "Striped pixels differ from the reference's.",
    "keypoints": "A line leads from the reference's point. A cross is a point that moved far.",
}
# In inches
_PANEL = 2.6
_GAP = 0.15
_HEADING = 0.6
_FOOT = 0.25
_CAPTION_LETTERS = 44


@dataclass(frozen=True)
class ShownCase:
    label: str
    inputs: Mapping[str, NDArray[Any]]
    """As the model received them."""
    answers: Sequence[tuple[str, Outputs]]
    """Each runtime's name and its real outputs, the reference first."""


def can_show(signature: Signature, tasks: Sequence[Task]) -> bool:
    """Whether `plot_cases` would show more than one output's values against another's."""
    if any(task.kind not in ("values", "embedding") for task in tasks):
        return True
    has_media = any(picture_layout(each) or sound_layout(each) for each in signature.inputs.values())
    return has_media and bool(tasks)


def plot_cases(signature: Signature, tasks: Sequence[Task], cases: Sequence[ShownCase]) -> Plot:
    """One row for each case. Of several tasks, a row shows one on which its answers disagree."""
    if not cases or not all(case.answers for case in cases):
        raise InputError("No runtime gave outputs, so there are no cases to plot.")
    if not tasks:
        raise InputError("No output can be drawn. Say what one holds with `task` (--task).")
    columns = 1 + max(len(case.answers) for case in cases)
    figure = new_plot(_GAP + columns * (_PANEL + _GAP), len(cases) * (_HEADING + _PANEL) + _FOOT)
    figure.set_layout_engine("none")  # the panels have fixed places, and a layout would draw them twice
    with np.errstate(all="ignore"):
        kinds = [_draw_row(figure, row, signature, tasks, case) for row, case in enumerate(cases)]
    keys = [text for kind, text in _KEYS.items() if kind in kinds]
    figure.text(_GAP, 0.08, " ".join(keys), fontsize=8, color="#555555", transform=figure.dpi_scale_trans)
    return figure


def _draw_row(figure: Plot, row: int, signature: Signature, tasks: Sequence[Task], case: ShownCase) -> Kind:
    measured = [(task, _agreements(signature, task, case)) for task in tasks]
    task, agreements = max(measured, key=lambda pair: _interest(*pair))
    picture = picture_of(signature, case.inputs)
    axes = _panel(figure, row, 0, case.label, f"output {task.name}" if len(tasks) > 1 else "")
    if picture is None:
        draw_input(axes, signature, case.inputs)
    else:
        draw_picture(axes, picture)

    step = step_of(signature.outputs[task.name])
    for column, (runtime, outputs) in enumerate(case.answers):
        agreement = agreements[column - 1] if column else None
        axes = _panel(figure, row, column + 1, *_heading(task, runtime, outputs, agreement))
        arrays = task_arrays(task, outputs)
        if arrays is None or not arrays[0].size or any(np.isnan(array).any() for array in arrays):
            draw_text(axes, answer_text(task, outputs))
            continue
        others = case.answers[1:] if column == 0 else case.answers[:1]
        comparable = _comparable(task, arrays, [outputs for _, outputs in others])
        _PAINTERS[task.kind](axes, Answer(task, arrays, comparable, column == 0, picture, step))
    return task.kind


def _heading(task: Task, runtime: str, outputs: Outputs, agreement: TaskAgreement | None) -> tuple[str, str]:
    """A title and a caption. The reference has no agreement."""
    if agreement is None:
        title, caption = f"{runtime} (reference)", answer_text(task, outputs)
    else:
        title, caption = f"≠ {runtime}" if agreement.changed_cases else runtime, "; ".join(agreement.phrases)
    is_written_out = task.kind in ("classes", "decision")
    return title, "" if is_written_out else caption


def _agreements(signature: Signature, task: Task, case: ShownCase) -> list[TaskAgreement]:
    """Of each side but the reference."""
    agreements = []
    for _, outputs in case.answers[1:]:
        meter = AgreementMeter([task], signature)
        meter.add(case.answers[0][1], outputs)
        agreements.append(meter.result())
    return agreements


def _interest(task: Task, agreements: list[TaskAgreement]) -> tuple[bool, bool, bool]:
    has_changed = any(agreement.changed_cases for agreement in agreements)
    return has_changed, any(agreement.worst_cases for agreement in agreements), task.kind != "values"


def _comparable(task: Task, arrays: Arrays, sides: list[Outputs]) -> list[Arrays]:
    readable = (task_arrays(task, outputs) for outputs in sides if not problem_with(task, arrays, outputs))
    return [each for each in readable if each is not None]


def _panel(figure: Plot, row: int, column: int, title: str, caption: str) -> Axes:
    width, height = figure.get_size_inches()
    left, top = _GAP + column * (_PANEL + _GAP), height - row * (_HEADING + _PANEL) - _HEADING
    if len(title) > 30:
        title = f"{title[:9]}…{title[-20:]}"  # paths and runtimes' names differ at their ends
    lines = textwrap.wrap(caption, _CAPTION_LETTERS, max_lines=2, placeholder=" …")
    place: dict[str, Any] = {"transform": figure.dpi_scale_trans, "va": "top"}
    figure.text(left, top + 0.48, label(title), fontsize=9, fontweight="bold", **place)
    figure.text(left, top + 0.31, "\n".join(map(label, lines)), fontsize=8, **place)
    return figure.add_axes((left / width, (top - _PANEL) / height, _PANEL / width, _PANEL / height))
