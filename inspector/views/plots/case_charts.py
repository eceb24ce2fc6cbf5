"""Answers that are not drawn over a picture: top classes, scores at a threshold, and plain values."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from inspector.accuracy.tasks.answers import answer_text, scored_label, short_label, top_classes
from inspector.accuracy.tasks.classes import is_flat, same_top, score_rows
from inspector.accuracy.tasks.decisions import decision_scores
from inspector.views.plots.case_inputs import draw_text, style_chart
from inspector.views.plots.case_overlays import AGREES, DIFFERS, Answer
from inspector.views.plots.figure import label

_BARS = 5
_MAX_POINTS = 1000


def _draw_bars(axes: Axes, bars: list[tuple[str, float, bool]]) -> None:
    """Each has a text, a length from 0 to 1, and whether it is a difference."""
    axes.set(xlim=(0, 1), ylim=(_BARS, 0))
    axes.set_axis_off()
    for place, (text, length, differs) in enumerate(bars):
        axes.text(0, place + 0.42, label(f"✗ {text}" if differs else text, 38), fontsize=9)
        axes.add_artist(Rectangle((0, place + 0.52), 0.95, 0.3, color="#e8e8e8", linewidth=0))
        width = 0.95 * float(np.nan_to_num(length).clip(0, 1))
        colour = DIFFERS if differs else AGREES
        axes.add_artist(Rectangle((0, place + 0.52), width, 0.3, color=colour, linewidth=0))


def draw_classes(axes: Axes, answer: Answer) -> None:
    task = answer.task
    if task.layout == "ids" or is_flat(score_rows(answer.arrays[0])).all():
        draw_text(axes, answer_text(task, {task.name: answer.arrays[0]}))
        return
    rows = score_rows(answer.arrays[0])
    differs = np.zeros(len(rows), bool)
    for other in answer.others:
        other_rows = score_rows(other[0])
        want, got = (rows, other_rows) if answer.is_reference else (other_rows, rows)
        differs |= ~same_top(want, got, answer.step) & ~(is_flat(want) & is_flat(got))
    row = int(differs.argmax())  # of several tokens, the first that differs
    scores = rows[row]
    lengths = scores
    if scores.min() < 0 or scores.max() > 1:
        lengths = np.exp(scores - scores.max())  # logits are drawn as the probabilities that they give
        lengths /= lengths.sum()
    prefix = f"row {row}: " if len(rows) > 1 else ""
    bars = []
    for place, index in enumerate(top_classes(scores, _BARS)):
        is_wrong = place == 0 and bool(differs[row]) and not answer.is_reference
        bars.append((prefix + scored_label(task, index, scores[index]), lengths[index], is_wrong))
    _draw_bars(axes, bars)


def draw_decision(axes: Axes, answer: Answer) -> None:
    task = answer.task
    scores = decision_scores(task, answer.arrays[0])
    others = [decision_scores(task, other[0]) for other in answer.others]
    flips = np.zeros(scores.size, bool)
    for other in others:
        flips |= (scores > task.cutoff) != (other > task.cutoff)
    # All sides share one scale, which is that of a probability unless a score is outside it.
    every = np.concatenate([scores, *others, [0, 1, task.cutoff]])
    low, high = every[np.isfinite(every)].min(), every[np.isfinite(every)].max()
    bars = []
    for index in np.lexsort((-scores, ~flips))[: _BARS - 1].tolist():
        name = f"{short_label(task, index)}: " if scores.size > 1 else ""
        verdict = "fires" if scores[index] > task.cutoff else "does not fire"
        is_wrong = bool(flips[index]) and not answer.is_reference
        bars.append((f"{name}{scores[index]:.3g}, {verdict}", (scores[index] - low) / (high - low), is_wrong))
    _draw_bars(axes, bars)
    x = 0.95 * (task.cutoff - low) / (high - low)
    places = np.arange(len(bars))
    axes.vlines(np.full(len(bars), x), places + 0.46, places + 0.92, color="black", linewidth=1.2)
    axes.text(
        min(max(x, 0.2), 0.75), len(bars), f"threshold {task.cutoff:g}", ha="center", va="top", fontsize=8
    )


def draw_values(axes: Axes, answer: Answer) -> None:
    values = answer.arrays[0].ravel().astype(np.float64)
    shown = np.arange(0, values.size, values.size // _MAX_POINTS + 1)
    if answer.reference is None:
        axes.plot(shown, values[shown], color=AGREES, linewidth=0.8)
        style_chart(axes, "position")
        return
    want = answer.reference[0].ravel().astype(np.float64)
    if shown.size < values.size:
        # An even sample alone could miss the few values that are wrong.
        worst = np.argpartition(np.nan_to_num(np.abs(values - want)), -_MAX_POINTS // 4)[-_MAX_POINTS // 4 :]
        shown = np.union1d(shown, worst)
    shown = shown[np.isfinite(want[shown]) & np.isfinite(values[shown])]
    axes.scatter(want[shown], values[shown], s=6, color=AGREES, linewidths=0)
    if shown.size:
        ends = [want[shown].min(), want[shown].max()]
        axes.plot(ends, ends, color="black", linewidth=0.8, linestyle="--")
    style_chart(axes, "the reference's value")
