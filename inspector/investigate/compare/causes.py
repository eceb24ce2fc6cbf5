"""Finding out whether outputs that differ do so by rounding, or through a faulty op."""

from dataclasses import replace
from typing import Any

from inspector.errors import InspectorError
from inspector.investigate.compare.judging import outputs_left_to_bars
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.op_by_op.examine import Examination, examine, is_same_file
from inspector.notes import NoteKind
from inspector.progress import Progress


def with_causes(
    comparison: Comparison, progress: Progress | None = None, *, is_rewrite: bool = False
) -> Comparison:
    """Each row that differs from the reference on the same file is run op by op.

    `is_rewrite` is for `retarget` alone, which made the other file to compute the same, op for op.
    """
    rows = []
    for row in comparison.rows:
        if may_be_rounding(comparison, row, is_rewrite):
            try:
                examination = examine_row(comparison, row, progress=progress, is_rewrite=is_rewrite)
                row = with_cause(comparison, row, examination)
            except InspectorError as error:
                row = _still_differing(row, f"Whether that is rounding could not be measured. {error}")
        rows.append(row)
    rounding = [row for row in rows if row.status == "rounding"]
    notes = comparison.notes
    notes += tuple(note for row in rows if row.examination for note in row.examination.notes)
    if comparison.is_seeded and any(row.task_agreement.changed_cases for row in rounding):
        notes += (NoteKind.SEEDED_ANSWERS(),)
    # `compare` would not excuse two files, so its call would give another result.
    call = None if is_rewrite and rounding else comparison.call
    return replace(comparison, rows=tuple(rows), notes=notes, call=call)


def may_be_rounding(comparison: Comparison, row: Row, is_rewrite: bool = False) -> bool:
    """Not against a function or a recording of another model, nor where the user's own rule is broken."""
    reference, criteria = comparison.reference_row, comparison.criteria
    if row.status != "differs" or reference is None or criteria.tolerance is not None:
        return False
    if not all(bar.holds(row.agreement) for bar in criteria.bars):
        return False
    return is_rewrite or is_same_file(reference.run, row.run)


def examine_row(comparison: Comparison, row: Row, **options: Any) -> Examination:
    """`options` are those of `examine`."""
    reference = comparison.reference_row
    assert reference is not None
    changed = set(row.task_agreement.changed_cases)
    suspects = [case for case in row.task_agreement.worst_cases if case in changed]
    tolerance = comparison.criteria.tolerance
    return examine(
        reference.run,
        row.run,
        row.errors,
        suspects,
        tolerance=tolerance,
        timeout=comparison.timeout,
        **options,
    )


def with_cause(comparison: Comparison, row: Row, examination: Examination) -> Row:
    row = replace(row, examination=examination, fault=examination.first_fault)
    if fault := examination.first_fault:
        limit = examination.ops[fault.index].float16_limit
        cause = f": float16 {limit}" if limit else ""
        return _still_differing(row, f"The first op at fault is {fault.index} {fault.name}{cause}.")
    if doubt := doubt_about_rounding(comparison, row, examination):
        return _still_differing(row, doubt)
    return replace(row, status="rounding", message="No op is at fault: each only rounds, and that adds up.")


def doubt_about_rounding(comparison: Comparison, row: Row, examination: Examination) -> str:
    """For a row in which no op is at fault, what keeps rounding from being its cause.

    Empty if nothing does.
    """
    if blind := examination.blind_spot:
        op = blind.op
        return f"Whether that is rounding could not be measured at op {op.index} {op.name}. {blind.message}"
    left_to_bars = outputs_left_to_bars(comparison.criteria, comparison.tasks)
    for error in row.errors:
        if error.status != "differs" or (error.name in left_to_bars and not error.problem):
            continue
        if error.name not in examination.drifts:
            return (
                f"Whether that is rounding could not be measured: output {error.name!r} could not be traced."
            )
        if not examination.accounts_for(error):
            return "No op is at fault when run alone, but their rounding does not account for it."
    return ""


def _still_differing(row: Row, reason: str) -> Row:
    return replace(row, message=f"{row.message} {reason}")
