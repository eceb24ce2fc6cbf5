"""Each runtime's outputs plotted against the reference's."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from inspector.errors import InputError
from inspector.investigate.compare.result import Comparison, Row
from inspector.views.plots.cases import ShownCase, plot_cases
from inspector.views.plots.figure import Plot, label, new_plot
from inspector.views.results.worst_cases import answered_cases

MAX_POINTS = 4000
MAX_VALUES = 2**22
"""Beyond these, the points are taken from the worst cases only."""
MAX_CASES = 24
COLUMNS = 3


def plot_comparison(comparison: Comparison, output: str | None) -> Plot:
    names = list(comparison.reference_values)
    if not names:
        raise InputError("No runtime gave outputs, so there is nothing to plot.")
    if output is not None and output not in names:
        raise InputError(f"There is no output {output!r}. The outputs are {names}.")
    name = output or max(names, key=lambda name: _badness(comparison, name))
    rows = [row for row in comparison.rows if not row.is_reference] or list(comparison.rows)
    columns, lines = min(len(rows), COLUMNS), -(-len(rows) // COLUMNS)
    figure = new_plot(max(3.3 * columns, 4.8), 3.1 * lines + 0.3)
    figure.suptitle(label(f"{comparison.model.name}: {name}", 80))
    for position, row in enumerate(rows, 1):
        _draw(figure.add_subplot(lines, columns, position), comparison, row, name)
    return figure


def plot_worst_cases(comparison: Comparison, count: int) -> Plot:
    if not 1 <= count <= MAX_CASES:
        raise InputError(f"From 1 to {MAX_CASES} cases can be drawn, not {count}.")
    cases = answered_cases(comparison, count) if comparison.reference_values else []
    signature = (comparison.reference_row or comparison.rows[0]).run.signature
    return plot_cases(signature, comparison.tasks, [ShownCase(*case) for case in cases])


def _badness(comparison: Comparison, name: str) -> tuple[int, float]:
    errors = [error for row in comparison.rows for error in row.errors if error.name == name]
    return sum(len(e.wrong_cases) for e in errors), max((e.max_error or 0 for e in errors), default=0)


def _flatten(values: Sequence[NDArray[Any]], cases: Iterable[int]) -> NDArray[Any]:
    return np.concatenate([values[case].ravel() for case in cases]) if values else np.empty(0)


def _draw(axes: Axes, comparison: Comparison, row: Row, name: str) -> None:
    axes.set_title(f"{label(row.runtime, 24)}: {row.status}")
    series = comparison.reference_values[name]
    room = max(1, MAX_VALUES // max(1, series[0].size))
    cases = sorted(list(dict.fromkeys([*row.worst_cases, *range(len(series))]))[:room])
    want, got = _flatten(series, cases), _flatten(row.values.get(name, []), cases)
    if not want.size or want.shape != got.shape or not {want.dtype.kind, got.dtype.kind} <= set("biuf"):
        axes.text(0.5, 0.5, "no values to plot", ha="center", va="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    finite = np.isfinite(want) & np.isfinite(got)
    want, got = want[finite].astype(np.float64), got[finite].astype(np.float64)
    remarks = [] if finite.all() else [f"{np.count_nonzero(~finite):,} not finite"]
    if len(cases) < len(series):
        remarks.append(f"{len(cases):,} of {len(series):,} cases")
    if want.size > MAX_POINTS:
        # An even sample alone could miss the few values that are wrong.
        half = MAX_POINTS // 2
        worst = np.argpartition(np.abs(got - want), -half)[-half:]
        shown = np.union1d(worst, np.linspace(0, want.size - 1, half).astype(int))
        remarks.append(f"{shown.size:,} of {want.size:,} shown")
        want, got = want[shown], got[shown]
    colour, marker = ("#0072b2", "o") if row.ok else ("#d55e00", "x")
    axes.scatter(want, got, s=10, color=colour, marker=marker, linewidths=0.7, alpha=0.6)
    if want.size:
        ends = [want.min(), want.max()]
        axes.plot(ends, ends, color="black", linewidth=0.8, linestyle="--")
    remark = f" ({', '.join(remarks)})" if remarks else ""
    axes.set(xlabel=label(f"{comparison.reference}{remark}"), ylabel=label(row.runtime, 24))
