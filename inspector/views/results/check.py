"""Static checks: one release, the matrix of all releases, and a batch of files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from inspector.model.topology import Place
from inspector.targets.batch import BatchCheck, FileCheck
from inspector.targets.builds.build import StandIn
from inspector.targets.builds.check import BuildCheck
from inspector.targets.findings import Check, Finding
from inspector.targets.release.check import ReleaseCheck, ReleaseMatrix
from inspector.targets.release.subject import ReleaseFinding
from inspector.versioning.conflicts import Severity
from inspector.versioning.kernel_faults import Coverage
from inspector.versioning.support import release_span, releases
from inspector.views.render.document import (
    MAX_ROWS,
    Block,
    Cell,
    Document,
    Section,
    Tone,
    Verdict,
    capped_table,
    describe,
    document_of,
)
from inspector.wording import plural, some

NODES_SHOWN = 8
FINDINGS_SHOWN = 50
NAMES_SHOWN = 6
NOUNS: dict[Severity, str] = {"blocker": "blocker", "unsafe": "unsafe opcode", "warning": "warning"}
_NOT_RUN = "This model was not run: one that loads can still fail, or compute something else."


def nodes_text(nodes: Sequence[Place]) -> str:
    """'node 3', 'nodes 1, 4 of subgraph 2'."""
    parts = []
    for subgraph, group in groupby(nodes[:NODES_SHOWN], key=lambda node: node[0]):
        indices = [str(index) for _, index in group]
        place = f" of subgraph {subgraph}" if subgraph else ""
        noun = "node" if len(indices) == 1 else "nodes"
        parts.append(f"{noun} {', '.join(indices)}{place}")
    more = f" and {len(nodes) - NODES_SHOWN:,} more" if len(nodes) > NODES_SHOWN else ""
    return "; ".join(parts) + more


def _label(finding: Finding) -> str:
    if isinstance(finding, ReleaseFinding) and finding.kind in ("op_version", "understated_version"):
        return f"{finding.name} v{finding.version}"
    return f"{finding.name} tensors" if finding.kind == "tensor_type" else finding.name


def _column(finding: Finding) -> tuple[str, bool]:
    """One for each op, since a release that lacks the op must get no tick for one of its versions."""
    return finding.name, finding.kind == "tensor_type"


def finding_tone(finding: Finding) -> Tone:
    return "warning" if finding.severity == "warning" else "bad"


def _tally(check: Check) -> Verdict:
    counts = Counter(finding.severity for finding in check.findings)
    words = ", ".join(plural(counts[severity], noun) for severity, noun in NOUNS.items() if counts[severity])
    if not words:
        return Verdict("no blocker", "good")
    return Verdict(words, "warning" if check.ok else "bad")


def _causes(check: Check) -> str:
    return some(list(dict.fromkeys(map(_label, check.findings))), limit=NAMES_SHOWN)


def _finding_blocks(finding: Finding) -> Iterator[Block]:
    nodes = finding.nodes if isinstance(finding, ReleaseFinding) else finding.places
    place = f" at {nodes_text(nodes)}" if nodes else ""
    yield Verdict(f"{_label(finding)}{place} ({finding.basis})", finding_tone(finding))
    lines = [finding.reason]
    if isinstance(finding, ReleaseFinding) and finding.bystanders:
        lines.append(f"Refused only for sharing the opcode: {nodes_text(finding.bystanders)}.")
    yield " ".join(lines)
    if finding.remedy:
        yield f"Remedy: {finding.remedy}"


def stand_ins_text(stand_ins: Sequence[StandIn]) -> str:
    """What stood in for what. Empty where each is the very wheel."""
    sentences = []
    for each in stand_ins:
        if not each.is_itself:
            flex = f"with the Flex ops of {each.flex}" if each.flex else "with no Flex ops"
            sentences.append(f"{each.runtime} ({each.support.version}), {flex}, stands in for {each.title}.")
    return " ".join(sentences)


def _about_build(check: BuildCheck) -> Iterator[Block]:
    if check.passing and not check.ok:
        yield f"It has no blocker on {', '.join(check.passing)}."
    if check.notes:
        yield " ".join(check.notes)
    if text := stand_ins_text(check.stand_ins):
        yield f"{text} So this is a prediction."


def coverage_text(coverage: Coverage) -> str:
    if not coverage.uncovered:
        return f"The kernel atlas covers every node ({coverage.total:,})."
    gaps = [f"{each.name} at {nodes_text(each.nodes)} ({each.reason})" for each in coverage.uncovered]
    return (
        f"The kernel atlas covers {coverage.covered:,} of {plural(coverage.total, 'node')}. "
        f"Not covered: {some(gaps, limit=NAMES_SHOWN)}."
    )


def _source(check: Check) -> str:
    if isinstance(check, BuildCheck):
        measured = ", ".join(dict.fromkeys(each.runtime for each in check.stand_ins))
        return f"The answers are those measured on {measured}, on Linux. {_NOT_RUN}"
    if not isinstance(check, ReleaseCheck):
        return "This is a prediction. Nothing was run."
    if check.support.listed:
        return "Only the ops and their versions were compared with the list. Nothing was run."
    build = f"version {check.measured_version}" if check.measured_version else "this runtime"
    source = f"What {check.target} accepts was measured on {build}"
    if not check.support.exact:
        source += ", which is not the build in question, so this is a prediction"
    return f"{source}. {_NOT_RUN}"


@describe.register
def _check(check: Check) -> Document:
    tally = _tally(check)
    leads = {
        "blocker": "Would be refused: ",
        "unsafe": "Would load, and may be wrong: ",
        "warning": "No blocker, but ",
    }
    if isinstance(check, BuildCheck) and check.passing and not check.stand_ins[0].package:
        # Its stand-ins are the releases that one library may be.
        leads["blocker"] = "May be refused: "
    severities = {finding.severity for finding in check.findings}
    lead = next(
        (words + tally.text for severity, words in leads.items() if severity in severities), "No blocker"
    )
    blocks: list[Block] = [Verdict(f"{lead}.", tally.tone)]
    for finding in check.findings[:FINDINGS_SHOWN]:
        blocks += _finding_blocks(finding)
    if len(check.findings) > FINDINGS_SHOWN:
        blocks.append(f"… and {len(check.findings) - FINDINGS_SHOWN:,} more, which are in `.findings`.")
    if isinstance(check, BuildCheck):
        blocks += _about_build(check)
    if isinstance(check, ReleaseCheck) and check.ok and check.coverage:
        blocks.append(coverage_text(check.coverage))
    return Document(f"{check.model.name} on {check.target}", [*blocks, _source(check)])


def _acceptance(matrix: ReleaseMatrix) -> Verdict:
    if not matrix.accepted:
        return Verdict("every target refuses it, or is unsafe", "bad")
    is_official = tuple(check.target for check in matrix.checks) == releases()
    names = release_span(matrix.accepted) if is_official else ", ".join(matrix.accepted)
    if any(check.ok and check.findings for check in matrix.checks):
        return Verdict(f"no blocker on {names}, but there are warnings", "warning")
    return Verdict(f"no blocker on {names}", "good")


@describe.register
def _matrix(matrix: ReleaseMatrix) -> Document:
    """Rows are releases, and neighbours with the same findings share one. Columns are causes."""
    columns: dict[tuple[str, bool], str] = {}
    for finding in (finding for check in matrix.checks for finding in check.findings):
        columns[_column(finding)] = max(columns.get(_column(finding), ""), _label(finding), key=len)
    as_columns = len(columns) <= NAMES_SHOWN
    rows: list[list[Cell]] = []
    for _, group in groupby(matrix.checks, lambda c: {(_label(f), f.severity) for f in c.findings}):
        checks = list(group)
        names = [check.target for check in checks]
        is_run = len(names) > 2 and " ".join(names) in " ".join(releases())
        row: list[Cell] = [f"{names[0]} to {names[-1]}" if is_run else ", ".join(names), _tally(checks[0])]
        found = {_column(finding): finding_tone(finding) for finding in checks[0].findings[::-1]}
        marks = [Verdict("", found.get(column, "good")) for column in columns]
        rows.append([*row, *marks] if as_columns else [*row, _causes(checks[0])])
    acceptance = _acceptance(matrix)
    return Document(
        f"{matrix.model.name} on {plural(len(matrix.checks), 'target')}",
        [
            Verdict(f"{acceptance.text[0].upper()}{acceptance.text[1:]}.", acceptance.tone),
            capped_table(
                ["Target", "Verdict", *(columns.values() if as_columns else ["Causes"])], rows, len(rows)
            ),
            "This model was not run. Check one target to see the nodes, the reasons and the remedies.",
        ],
    )


def _file_rows(file: FileCheck) -> Iterator[list[Cell]]:
    if file.error:
        yield [str(file.path), "", Verdict("not checked", "unknown"), file.error]
    for result in file.results:
        if isinstance(result, ReleaseMatrix):
            causes = "" if result.ok else _causes(result.checks[-1])
            yield [str(file.path), "every release", _acceptance(result), causes]
        else:
            yield [str(file.path), result.target, _tally(result), _causes(result)]


@describe.register
def _batch(batch: BatchCheck) -> Document:
    unread = sum(bool(file.error) for file in batch.files)
    passed = sum(file.ok for file in batch.files)
    summary = f"{passed:,} with no blocker, {len(batch.files) - passed - unread:,} blocked or unsafe"
    summary += f", {unread:,} not checked." if unread else "."
    # Failures come first, so that the cap on rows never hides one behind files that pass.
    files = sorted(batch.files, key=lambda file: file.ok)
    rows = [row for file in files for row in _file_rows(file)]
    details = [
        Section(f"{file.path} on {result.target}", document_of(result).blocks, collapsed=True)
        for file in files[:MAX_ROWS]
        for result in file.results
        if isinstance(result, Check) and result.findings
    ]
    return Document(
        f"Check of {plural(len(batch.files), 'file')}",
        [
            Verdict(summary, "good" if batch.ok else "bad"),
            capped_table(["File", "Target", "Verdict", "Causes"], rows, len(rows)),
            *details,
        ],
    )
