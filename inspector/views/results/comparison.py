"""Comparisons of runtimes."""

import math
from collections.abc import Iterator
from dataclasses import replace

from inspector.accuracy.tasks.writers import holds_ids
from inspector.accuracy.tolerance import RELATIVE_COMPUTED_IN_FLOAT16, Tolerance
from inspector.investigate.compare.result import Comparison, ComparisonGrid, Row
from inspector.notes import WEAK_OUTPUTS
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Section,
    Table,
    Verdict,
    capped_table,
    describe,
    without_empty_columns,
)
from inspector.views.render.wording import duration, op_text
from inspector.views.results.op_errors import fault_text
from inspector.views.results.profile_hints import time_gap_lines
from inspector.views.results.run import log_section, split_blocks, status_verdict, version_text
from inspector.views.results.worst_cases import worst_cases
from inspector.wording import all_of, plural, some


@describe.register
def _(comparison: Comparison) -> Document:
    rows = comparison.rows
    has_files = len({row.run.model for row in rows}) > 1
    distances = [_distances(comparison, row) for row in rows]
    columns: dict[str, list[Cell]] = {
        "runtime": [row.runtime for row in rows],
        "version": [version_text(row.runtime, row.version) for row in rows],
        "model": [row.run.model.name if has_files else "" for row in rows],
        "status": [row_verdict(row) for row in rows],
        "agreement": ["; ".join(row.task_agreement.phrases) if row.status != "same" else "" for row in rows],
        "max error": [_number(error) for error, _ in distances],
        "in steps": [_number(steps) for _, steps in distances],
        "would pass at": ["" if comparison.criteria.bars else _advice(row) for row in rows],
        "latency": [duration(row.latency) for row in rows],
        "message": [row.message for row in rows],
    }
    table = Table(list(columns), list(zip(*columns.values(), strict=True)), ends_with_note=True)
    blocks: list[Block] = [*_headline(comparison), without_empty_columns(table)]
    blocks += [Verdict(note, "unknown") for note in comparison.notes if note.kind in WEAK_OUTPUTS]
    blocks += [*_faults(comparison), *(block for row in rows for block in split_blocks(row.run))]
    blocks += time_gap_lines(row.run for row in rows)
    blocks += [*worst_cases(comparison), _method(comparison), *_readings(comparison)]
    blocks += [note for note in comparison.notes if note.kind not in WEAK_OUTPUTS]
    blocks += _by_output(comparison)
    blocks += [section for row in rows for section in log_section(row.run)]
    return Document(comparison.model.name, blocks)


_HEADLINES = {
    "same": "On {0} it agrees with {1}.",
    "close": "On {0} it agrees with {1}.",
    "rounding": "On {0} it agrees with {1}, except for rounding.",
    "differs": "On {0} it differs from {1}.",
    "unavailable": "On {0} it could not be judged.",
}


def _headline(comparison: Comparison) -> list[Block]:
    judged = [row for row in comparison.rows if not row.is_reference]
    if comparison.reference is None or not judged:
        return []
    against = "what is expected" if comparison.reference == "expected" else comparison.reference
    names: dict[str, list[str]] = {}
    for row in sorted(judged, key=lambda row: row.ok):
        names.setdefault(_HEADLINES.get(row.status, "On {0} it does not run."), []).append(row.runtime)
    text = " ".join(sentence.format(all_of(runtimes), against) for sentence, runtimes in names.items())
    if comparison.ok:
        return [Verdict(text, "good")]
    return [Verdict(text, "bad" if comparison.basis == "measured" else "unknown")]


def _distances(comparison: Comparison, row: Row) -> tuple[float | None, float | None]:
    """The largest error, in real units and in steps. That between two class ids means nothing."""
    outputs = (comparison.reference_row or row).run.signature.outputs
    of_boxes = {name for task in comparison.tasks if task.kind in ("boxes", "mask") for name in task.outputs}
    ids = {name for name in of_boxes if name in outputs and holds_ids(outputs[name])}
    shown = replace(row, errors=tuple(error for error in row.errors if error.name not in ids))
    return shown.max_error, shown.max_steps


def _advice(row: Row) -> str:
    if row.status != "differs" or not any(error.status == "differs" for error in row.errors):
        return ""
    return _tolerance(row.passing)


def _faults(comparison: Comparison) -> Iterator[Block]:
    for row in comparison.rows:
        if row.fault and row.examination:
            said = fault_text(row.examination.ops[row.fault.index], row.runtime)
            yield f"On {row.runtime}, {op_text(row.fault)} is at fault. {said} `localize` shows every op."


def _readings(comparison: Comparison) -> Iterator[Block]:
    """Which kind of output was assumed, where it was used."""
    tasks = [task for task in comparison.tasks if task.kind != "values"]
    if tasks and any(row.agreement for row in comparison.rows):
        read = some(tasks, lambda task: f"{task.name!r} as {task.kind} ({task.source})", limit=4)
        yield f"Outputs were read so: {read}. `task` changes that, and `bar` sets what a measure must reach."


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
    against = "the expected outputs" if comparison.reference == "expected" else comparison.reference
    method = f"Measured on {plural(comparison.case_count, 'case')}, against {against}."
    if comparison.criteria.bars:
        method += f" Required: {', '.join(map(str, comparison.criteria.bars))}."
    elif any(row.max_steps is not None for row in comparison.rows):
        method += f" Close means within {comparison.tolerance.steps:g} of the output's quantization steps."
    elif comparison.criteria.tolerance is None and any(row.run.is_float16 for row in comparison.rows):
        method += f" In float16, close means within {RELATIVE_COMPUTED_IN_FLOAT16:.1%}."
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
