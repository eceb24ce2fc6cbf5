"""Time and live memory, plotted along the graph."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator

from inspector.investigate.profile.result import Profile
from inspector.views.plots.figure import Plot, label, new_plot
from inspector.views.render.wording import byte_size
from inspector.views.results.placement import ACCELERATOR_COLOUR, CPU_COLOUR
from inspector.views.results.profile import place_text

MEMORY_COLOUR = "#009e73"
MOST_SEPARATE_BARS = 150


def plot_profile(found: Profile) -> Plot:
    has_times = bool(found.op_seconds)
    figure = new_plot(8, 4.4 if has_times else 2.6)
    rows = figure.subplots(1 + has_times, 1, sharex=True, squeeze=False)[:, 0]
    if has_times:
        _draw_times(rows[0], found)
    _draw_memory(rows[-1], found)
    rows[0].set_title(f"{label(found.model.name, 36)} on {label(found.runtime, 20)}", loc="left", size=10)
    rows[-1].set(xlabel="op, in the file's order", xlim=(-0.5, max(len(found.ops), 1) - 0.5))
    rows[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    for axes in rows:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def _draw_times(axes: Axes, found: Profile) -> None:
    """One shape for each placement: a bar for each op would take minutes on a large model."""
    count = len(found.ops)
    gap = 0.1 if count <= MOST_SEPARATE_BARS else 0
    edges = np.add.outer(np.arange(count), [gap - 0.5, 0.5 - gap]).ravel()
    for placement in sorted({each.placement for each in found.ops}):
        heights = np.zeros(2 * count - 1)
        heights[::2] = [(each.seconds or 0) if each.placement == placement else 0 for each in found.ops]
        colour = {"cpu": CPU_COLOUR, "unknown": "#999999"}.get(placement, ACCELERATOR_COLOUR)
        # The outline keeps a single op visible among thousands.
        style: dict[str, Any] = {
            "color": colour,
            "linewidth": 0 if gap else 0.6,
            "label": place_text(placement),
        }
        axes.fill_between(edges, np.append(heights, 0), step="post", **style)
    axes.set(ylabel="time", ylim=(0, None))
    axes.yaxis.set_major_formatter(EngFormatter("s"))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3, frameon=False, borderaxespad=0)


def _draw_memory(axes: Axes, found: Profile) -> None:
    live, memory = [each.live_bytes for each in found.ops], found.memory
    edges = np.arange(len(live) + 1) - 0.5
    axes.fill_between(edges, [*live, 0], step="post", color=MEMORY_COLOUR, alpha=0.6, linewidth=0.6)
    axes.set(ylabel="live activations", ylim=(0, 1.25 * max(memory.activations, 1)))
    axes.yaxis.set_major_formatter(EngFormatter("B"))
    if memory.peak_op:
        index, is_right = memory.peak_op.index, memory.peak_op.index > len(live) / 2
        axes.plot([index], [memory.activations], "v", color="black", markersize=5)
        axes.annotate(
            label(f"{byte_size(memory.activations)} at op {index}, {memory.peak_op.name}"),
            (index, memory.activations),
            xytext=(-6 if is_right else 6, 4),
            textcoords="offset points",
            ha="right" if is_right else "left",
        )
