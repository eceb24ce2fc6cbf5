"""The atlas: its silent faults first, and then a grid of variants by releases."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from inspector.investigate.atlas.result import Atlas, AtlasCell
from inspector.versioning.atlas.faults import Fault, needs_low_stamp
from inspector.versioning.atlas.runtimes import lines, setting_of, spans_text
from inspector.versioning.atlas.table import Outcome, Rows, Status, Variant, shipped_table
from inspector.versioning.runtime_names import included_litert_version, parse_runtime_name
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import (
    MAX_CODE,
    Block,
    Cell,
    Code,
    Document,
    Section,
    Table,
    Tone,
    Verdict,
    capped_table,
    describe,
)
from inspector.wording import plural

LOOKS: dict[Status, tuple[str, Tone, str]] = {
    # Its mark in the grid, its tone, and its words.
    "right": ("✓", "good", "right"),
    "wrong": ("✗", "bad", "wrong, with no error"),
    "crashes": ("C", "bad", "crashes"),
    "fails": ("F", "warning", "fails when run"),
    "refused": ("-", "warning", "refused"),
    "unjudged": ("?", "unknown", "cannot be judged"),
    "unmeasured": (".", "unknown", "not measured"),
}
LEGEND = "   ".join(f"{mark} {words}" for mark, _, words in LOOKS.values())
MAX_PATTERNS = 3
LOW_STAMP = "only because the stamp is understated"


def error_text(error: float, only_at_edges: bool) -> str:
    size = "100%" if error == 1 else f"over {error * 100:g}%"
    return f"{size}, on extreme inputs only" if only_at_edges else size


def when_text(fault: Fault) -> str:
    texts = [" ".join(f"{name}={'|'.join(values)}" for name, values in each.items()) for each in fault.when]
    shown = "; or ".join(texts[:MAX_PATTERNS]) or "whenever it runs"
    return f"{shown}; or {len(texts) - MAX_PATTERNS} more" if len(texts) > MAX_PATTERNS else shown


def where_text(fault: Fault) -> str:
    spans = spans_text(fault.runtimes, {*shipped_table().runtimes, *fault.runtimes})
    return f"{spans}, {LOW_STAMP}" if fault.needs_low_stamp else spans


def outcome_text(outcome: Outcome) -> str:
    words = LOOKS[outcome.status][2]
    return f"{words} (off by {error_text(outcome.error, outcome.only_at_edges)})" if outcome.error else words


def stamp_text(variant: Variant) -> str:
    if variant.version == variant.needs:
        return f"It is stamped version {variant.version}."
    return f"It needs version {variant.needs}, and is stamped {variant.version}, as real quantizers leave it."


def _verdict(result: Atlas) -> Verdict:
    counts = result.counts
    size = f"{plural(len(result.variants), 'variant')} on {plural(len(result.runtimes), 'runtime')}"
    parts = "; ".join(f"{counts[status]:,} {LOOKS[status][2]}" for status in LOOKS if counts.get(status))
    if result.basis == "unknown":
        return Verdict(f"Nothing is known of {size}. Cells: {parts}.", "unknown")
    found = plural(len(result.faults), "silent fault") if result.faults else "No silent fault"
    return Verdict(f"{found} in {size} (measured). Cells: {parts}.", "good" if result.ok else "bad")


def _other_litert(result: Atlas) -> Iterator[Verdict]:
    measured, installed = shipped_table().versions["litert"], included_litert_version()
    has_litert = any(parse_runtime_name(runtime).base == "litert" for runtime in result.runtimes)
    if has_litert and installed not in (None, measured):
        words = f"'litert' was measured at version {measured}, and yours is {installed}."
        yield Verdict(f"{words} `cell.measure()` asks yours.", "warning")


def _fault_table(faults: Sequence[Fault]) -> Table:
    ordered = sorted(
        faults, key=lambda fault: (fault.needs_low_stamp, -len(fault.variants) * len(fault.runtimes))
    )
    rows = (
        [
            when_text(f),
            where_text(f),
            error_text(f.error, f.only_at_edges),
            len(f.variants),
            f.variants[0].digest,
        ]
        for f in ordered
    )
    return capped_table(("When", "Wrong on", "Off by", "Variants", "Example"), rows, len(faults))  # type: ignore[arg-type]


def _grid(rows: Rows, line: Sequence[str]) -> Code:
    """Variants that fare alike are one row, under the plainest one's name."""
    alike: dict[tuple[str, ...], list[Variant]] = defaultdict(list)
    for variant, row in rows.items():
        alike[tuple(LOOKS[row[runtime].status][0] for runtime in line)].append(variant)
    numbers = [parse_runtime_name(runtime).base.rpartition("-")[2].partition(".") for runtime in line]
    headers = [
        [f"{major}." if minor else "" for major, _, minor in numbers],
        [minor or major for major, _, minor in numbers],
    ]
    widths = [max(map(len, column)) for column in zip(*headers, strict=True)]
    text = [" ".join(map(str.rjust, header, widths)).rstrip() for header in headers if any(header)]
    for shown, (marks, variants) in enumerate(alike.items()):
        if sum(map(len, text)) > MAX_CODE - 1000:
            text.append(f"… and {len(alike) - shown} more rows. Choose fewer variants with `where`.")
            break
        first = min(variants, key=lambda variant: len(variant.name.split()))
        more = f" (and {len(variants) - 1} more)" if len(variants) > 1 else ""
        text.append(f"{' '.join(map(str.rjust, marks, widths))}  {first.digest} {first.name}{more}")
    return Code("\n".join(text))


def _line_title(line: Sequence[str]) -> str:
    ends = " to ".join(dict.fromkeys(parse_runtime_name(runtime).base for runtime in (line[0], line[-1])))
    return ends if setting_of(line[0]) == "default" else f"{ends} ({setting_of(line[0])})"


def outcome_table(variant: Variant, row: Mapping[str, Outcome], runtimes: Sequence[str]) -> Table:
    sharing: dict[tuple[Outcome, bool], list[str]] = defaultdict(list)
    for runtime in runtimes:
        is_misled = row[runtime].status in ("wrong", "crashes") and needs_low_stamp(variant, runtime)
        sharing[row[runtime], is_misled].append(runtime)
    known = {*shipped_table().runtimes, *runtimes}
    rows: list[list[Cell]] = []
    for (outcome, is_misled), chosen in sorted(
        sharing.items(), key=lambda item: list(LOOKS).index(item[0][0].status)
    ):
        words = f"{outcome_text(outcome)}, {LOW_STAMP}" if is_misled else outcome_text(outcome)
        rows.append([Verdict(words, LOOKS[outcome.status][1]), spans_text(chosen, known), outcome.message])
    return Table(("Outcome", "Runtimes", "Message"), rows)


def _one_op(result: Atlas, op: str) -> Iterator[Block]:
    rows = result.rows[op]
    if len(rows) == 1:
        ((variant, row),) = rows.items()
        yield f"Variant {variant.digest}: {variant.name}. {stamp_text(variant)}"
        yield outcome_table(variant, row, result.runtimes)
        yield "Each of `.cells` has the `.model` and its `.cases`. In the shell, add `--save FOLDER`."
        return
    if result.faults:
        yield _fault_table(result.faults)
    yield LEGEND
    all_lines = lines(result.runtimes)
    for place, line in enumerate(all_lines):
        yield Section(_line_title(line), [_grid(rows, line)], collapsed=place > 0 and len(all_lines) > 3)
    usual = next(iter(shipped_table().rows(op))).traits
    traits = [
        [name, value, ", ".join(dict.fromkeys(each.traits[name] for each in rows))]
        for name, value in usual.items()
    ]
    yield Section("Traits", [Table(("Trait", "In the plain variant", "Values"), traits)], collapsed=True)
    example = result.faults[0].variants[0] if result.faults else next(iter(rows))
    yield (
        "A variant is named by how it differs from the plain one. "
        f"For its messages and its model: inspector.atlas({op!r}, variant={example.digest!r})"
    )


def _every_op(result: Atlas) -> Iterator[Block]:
    faults = Counter(fault.op for fault in result.faults)
    rows: list[list[Cell]] = []
    for op, found in result.rows.items():
        counts = Counter(row[runtime].status for row in found.values() for runtime in result.runtimes)
        rows.append([op, len(found), faults[op], counts["wrong"], counts["crashes"]])
    rows.sort(key=lambda row: -int(str(row[3])))
    headers = ("Op", "Variants", "Silent faults", "Wrong cells", "Crashes")
    if any(row[3] for row in rows):
        yield Table(headers, [row for row in rows if row[3]])
    yield Section(
        "Ops with no wrong cell", [Table(headers, [row for row in rows if not row[3]])], collapsed=True
    )
    yield f"For the grid of one op: inspector.atlas({rows[0][0]!r})"


@describe.register
def _(result: Atlas) -> Document:
    head = [_verdict(result), *_other_litert(result)]
    if result.op is None:
        return Document("The kernel atlas", [*head, *_every_op(result)])
    return Document(f"{result.op} in the kernel atlas", [*head, *_one_op(result, result.op)])


@describe.register
def _(cell: AtlasCell) -> Document:
    variant = cell.variant
    words = outcome_text(cell.outcome)
    blocks: list[Block] = [Verdict(f"{words[0].upper()}{words[1:]}.", LOOKS[cell.status][1])]
    if cell.message:
        blocks.append(Code(cell.message))
    blocks.append(f"Variant {variant.digest}: {variant.name}. {stamp_text(variant)}")
    if cell.status in ("wrong", "crashes", "fails"):
        blocks.append("For a bug report: inspector.report(cell.reproduce())")
    return Document(f"{variant.op} on {cell.runtime}", blocks)


@plain.register
def _(result: Atlas) -> Any:
    """Runtimes with the same outcome share an entry: the whole atlas has over half a million cells."""
    variants = []
    for rows in result.rows.values():
        for variant, row in rows.items():
            sharing = defaultdict(list)
            for runtime in result.runtimes:
                sharing[row[runtime]].append(runtime)
            outcomes = [outcome._asdict() | {"runtimes": runtimes} for outcome, runtimes in sharing.items()]
            variants.append(as_data(variant) | {"traits": dict(variant.traits), "outcomes": outcomes})
    faults = [
        as_data(fault) | {"variants": [each.digest for each in fault.variants]} for fault in result.faults
    ]
    head = {"op": result.op, "ok": result.ok, "basis": result.basis, "runtimes": list(result.runtimes)}
    return head | {"counts": dict(result.counts), "faults": faults, "variants": variants}
