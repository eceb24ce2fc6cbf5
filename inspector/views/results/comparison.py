"""Comparisons of runtimes."""

import math

from inspector.accuracy.tolerance import Tolerance
from inspector.investigate.compare.result import Comparison, ComparisonGrid, Row
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Section,
    Table,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.render.wording import duration
from inspector.views.results.run import log_section, status_verdict
from inspector.wording import plural


@describe.register
def _(comparison: Comparison) -> Document:
    rows, has_steps = comparison.rows, any(row.max_steps is not None for row in comparison.rows)
    has_files = len({row.run.model for row in rows}) > 1
    columns: dict[str, list[Cell]] = {
        "runtime": [row.runtime for row in rows],
        "version": [row.version for row in rows],
        "model": [row.run.model.name if has_files else "" for row in rows],
        "status": [row_verdict(row) for row in rows],
        "max error": [_number(row.max_error) for row in rows],
        "in steps": [_number(row.max_steps) if has_steps else "" for row in rows],
        "would pass at": [_tolerance(row.passing) if row.status == "differs" else "" for row in rows],
        "latency": [duration(row.latency) for row in rows],
        "message": [row.message for row in rows],
    }
    shown = {header: cells for header, cells in columns.items() if any(cells)}
    blocks: list[Block] = [_method(comparison), Table(list(shown), list(zip(*shown.values(), strict=True)))]
    blocks += [*comparison.notes, *_by_output(comparison)]
    blocks += [section for row in rows for section in log_section(row.run)]
    return Document(comparison.model.name, blocks)


@describe.register
def _(grid: ComparisonGrid) -> Document:
    comparisons = grid.comparisons
    if not comparisons:
        return Document("No models were compared")
    runtimes = [row.runtime for row in next(iter(comparisons.values())).rows]
    statuses: list[list[Cell]] = [[label, *map(row_verdict, c.rows)] for label, c in comparisons.items()]
    models_by_problem: dict[tuple[str, str], list[str]] = {}
    for label, comparison in comparisons.items():
        for row in comparison.rows:
            if not row.ok:
                models_by_problem.setdefault(
                    (row.runtime, f"{row.message} {_worst(row)}".strip()), []
                ).append(label)
    reasons = [
        ["each" if len(labels) == len(comparisons) > 1 else "; ".join(labels), runtime, message]
        for (runtime, message), labels in models_by_problem.items()
    ]
    blocks: list[Block] = [*dict.fromkeys(map(_method, comparisons.values()))]
    blocks.append(Table(["model", *runtimes], statuses))
    if reasons:
        blocks.append(Table(["model", "runtime", "message"], reasons, "Why"))
    blocks += [f"{label}: {note}" for label, comparison in comparisons.items() for note in comparison.notes]
    return Document(f"{plural(len(comparisons), 'model')} on {plural(len(runtimes), 'runtime')}", blocks)


def _method(comparison: Comparison) -> str:
    if comparison.reference is None:
        return "No runtime ran the model."
    against = "the expected function" if comparison.reference == "expected" else comparison.reference
    method = f"Measured on {plural(comparison.case_count, 'case')}, against {against}."
    if any(row.max_steps is not None for row in comparison.rows):
        method += f" Close means within {comparison.tolerance.steps:g} of the output's quantization steps."
    return method


def row_verdict(row: Row) -> Cell:
    return Verdict("ran (reference)", "good") if row.is_reference else status_verdict(row.status, row.run)


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.3g}" if value < 1000 else f"{value:.6g}"


def _worst(row: Row) -> str:
    if row.max_error is None or not math.isfinite(row.max_error):
        return ""
    steps = "" if row.max_steps is None else f", or {_number(row.max_steps)} steps"
    return f"The largest error is {_number(row.max_error)}{steps}."


def _tolerance(tolerance: Tolerance | None) -> str:
    if tolerance is None:
        return "no tolerance"
    parts = []
    if tolerance.atol is None or tolerance.steps > 1:
        parts.append(f"steps={tolerance.steps:g}")
    if tolerance.atol is not None:
        parts.append(f"atol={tolerance.atol:g}")
    return ", ".join(parts)


def _by_output(comparison: Comparison) -> list[Block]:
    rows: list[list[Cell]] = [
        [
            row.runtime,
            error.name,
            status_verdict(error.status, row.run),
            f"{error.wrong_values:,} of {error.values:,}",
            _number(error.max_error),
            _number(error.max_steps),
        ]
        for row in comparison.rows
        for error in row.errors
    ]
    table = capped_table(
        ["runtime", "output", "status", "values off", "max error", "in steps"], rows, len(rows)
    )
    return (
        [Section("By output", [table], collapsed=True)]
        if len(comparison.reference_values) > 1 and rows
        else []
    )
