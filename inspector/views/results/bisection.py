"""The releases between which a model's behaviour changes."""

from collections.abc import Sequence
from itertools import groupby

from inspector.investigate.bisect.result import Bisection, ReleaseChange, TriedRelease
from inspector.investigate.compare.result import Row
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Section,
    Table,
    Verdict,
    describe,
    document_of,
    without_empty_columns,
)
from inspector.views.render.wording import op_text, steps_text
from inspector.views.results.run import status_verdict, version_text
from inspector.wording import plural

_SUBJECTS = {"loading": "Loading", "running": "Running", "result": "The result"}
_STATUS_WORDS = {
    "rejected": "refuses it",
    "failed": "fails",
    "crashed": "crashes",
    "timeout": "does not return",
}


@describe.register
def _(found: Bisection) -> Document:
    blocks: list[Block] = [_change(found.change) if found.change else _no_change(found)]
    blocks += [_change(change) for change in found.changes if change is not found.change]
    blocks += _silent_differences(found)
    newest = next((probe.release for probe in reversed(found.probes) if probe.run.ok), "")
    headers = ["release", "version", "status", "against", "max error", "message"]
    rows = [_row(probe, newest) for probe in found.probes]
    caption = f"Measured on {plural(len(found.cases), 'case')}"
    blocks.append(without_empty_columns(Table(headers, rows, caption, ends_with_note=True)))
    if found.not_run:
        blocks.append(Verdict(f"Not tested: {_spans(found.not_run, found.line)}.", "unknown"))
    blocks += found.notes
    blocks += [
        Section(f"{change.before} and {change.after}", document_of(change.comparison).blocks, collapsed=True)
        for change in found.changes
    ]
    return Document(f"{found.model.name} across releases", blocks)


def _silent_differences(found: Bisection) -> list[Verdict]:
    """Of a release that is said only to run the model, since the next one refuses it."""
    only_ran = {change.before for change in found.changes if change.kind != "result"}
    return [
        Verdict(
            f"{probe.release} gives no error, but its result differs from that of {probe.against}. "
            f"{probe.message}",
            "bad",
        )
        for probe in found.probes
        if probe.release in only_ran and probe.status == "differs" and probe.against != "expected"
    ]


def _spans(labels: Sequence[str], line: Sequence[str]) -> str:
    """Three or more releases in a row are given by their ends."""
    places = {name: place for place, name in enumerate(line)}
    # Along a run of releases, the distance between the two positions stays the same.
    runs = groupby(
        enumerate(labels), lambda pair: places.get(pair[1].partition(":")[0], -pair[0] - 1) - pair[0]
    )
    groups = ([label for _, label in run] for _, run in runs)
    return ", ".join(f"{group[0]} to {group[-1]}" if len(group) > 2 else ", ".join(group) for group in groups)


def _row(probe: TriedRelease, newest: str) -> list[Cell]:
    error = "" if probe.max_error is None else f"{probe.max_error:.3g}"
    return [
        probe.release,
        version_text(probe.release, probe.version),
        _status(probe, newest),
        probe.against or "",
        error,
        probe.message,
    ]


def _status(probe: TriedRelease, newest: str) -> Verdict:
    if probe.status in ("same", "close", "rounding") and probe.against not in (None, "expected", newest):
        return Verdict(f"like {probe.against}", "warning")
    if probe.status == "rounding":
        return Verdict("only rounds", "good")
    if probe.run.ok and probe.against is None:
        return Verdict("ran", "good")
    return status_verdict(probe.status, probe.run)


def _no_change(found: Bisection) -> Verdict:
    tried = [probe for probe in found.probes if probe.status != "unavailable"]
    opening = f"No change among the {len(tried)} releases that were run"
    if found.ok:
        rounds = any(probe.status == "rounding" for probe in tried)
        return Verdict(opening + (", except for rounding that adds up." if rounds else "."), "good")
    return Verdict(
        f"{opening}: each {_STATUS_WORDS.get(tried[-1].status, 'differs from what is expected')}.", "bad"
    )


def _change(change: ReleaseChange) -> Verdict:
    after, before = change.comparison.rows
    degree = " slightly" if change.is_slight else ""
    text = f"{_SUBJECTS[change.kind]} changes{degree} between {change.before} and {change.after}"
    if change.kind != "result" or change.comparison.reference == "expected":
        text += f": {change.before} {_deed(before)}, and {change.after} {_deed(after)}."
    elif before.max_steps is not None:
        text += f", by up to {steps_text(before.max_steps)}."
    else:
        text += "." if before.max_error is None else f", by up to {before.max_error:.3g}."
    if change.op:
        text += f" The op at fault is {op_text(change.op)}."
    if change.skipped:
        text += f" Between them, {', '.join(change.skipped)} could not be run."
    return Verdict(text, "warning" if change.is_slight else "bad")


def _deed(row: Row) -> str:
    if row.status in _STATUS_WORDS:
        return _STATUS_WORDS[row.status]
    if row.is_reference:
        return "runs it"
    return "is right" if row.ok else "is wrong"
