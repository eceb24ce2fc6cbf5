"""Op counts along a trace."""

from itertools import groupby

import numpy as np
from matplotlib.ticker import MaxNLocator

from inspector.conversion.trace import Trace
from inspector.conversion.tracing.ir import IrOp
from inspector.conversion.tracing.steps import Pass
from inspector.views.plots.figure import Plot, label, new_plot

COLOURS = {"TensorFlow": "#e69f00", "TFLite": "#56b4e9", "TFLite, quantized": "#0072b2", "other": "#999999"}


def _family(op: IrOp) -> str:
    if op.name.startswith("tfl."):
        return "TFLite, quantized" if op.storage else "TFLite"
    return "TensorFlow" if op.name.startswith("tf.") else "other"


def op_count_chart(trace: Trace, current: Pass | None = None) -> Plot:
    steps = trace.notable
    families = [[_family(op) for op in step.after.ops()] for step in steps]
    plot = new_plot(9, 3.6)
    axes = plot.subplots()
    bottom = np.zeros(len(steps))
    for family, colour in COLOURS.items():
        heights = np.array([found.count(family) for found in families])
        if heights.any():
            axes.bar(range(len(steps)), heights, bottom=bottom, color=colour, label=family)
            bottom += heights
    start = 0
    for stage, group in groupby(steps, key=lambda step: step.stage):
        width = len(list(group))
        axes.axvline(start - 0.5, color="#bbbbbb", linewidth=0.8)
        if width * 110 / len(steps) >= len(name := stage.replace(" variable", "")):
            axes.text(
                start + width / 2 - 0.5, 1.02, name, ha="center", size=8, transform=axes.get_xaxis_transform()
            )
        start += width
    if current in steps:
        at = steps.index(current)
        axes.axvspan(at - 0.5, at + 0.5, facecolor="none", edgecolor="black", linewidth=1.5)
    names = [label(step.name.removesuffix("Pass"), 22) for step in steps]
    axes.set_xticks(range(len(steps)), names, rotation=45, ha="right", size=8, rotation_mode="anchor")
    axes.set(ylabel="ops afterwards", xlim=(-0.5, len(steps) - 0.5), ylim=(0, 1.05 * max(bottom.max(), 1)))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True, nbins=5))
    axes.spines[["top", "right"]].set_visible(False)
    if bottom.any():
        plot.legend(loc="outside upper right", ncols=4, frameon=False, fontsize=8)
    return plot
