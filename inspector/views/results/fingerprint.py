"""The release inside a binary, and the strings that tell it."""

from collections.abc import Iterator, Sequence

from inspector.versioning.fingerprint import Evidence, Fingerprint
from inspector.views.render.document import Block, Document, Section, Table, Verdict, capped_table, describe
from inspector.wording import plural, some

EXAMPLES = 4
_HEADERS = ("String", "Kind", "Here", "Releases that have it")


def _span(first: str | None, last: str | None) -> str:
    return str(first) if first == last else f"{first} to {last}"


def _rows(evidence: Sequence[Evidence]) -> Iterator[list[str]]:
    """Strings that were found come first, and among them names, which a reader can look up."""
    for item in sorted(evidence, key=lambda item: (not item.found, item.kind.endswith("message"))):
        yield [item.marker, item.kind, "found" if item.found else "missing", _span(item.first, item.last)]


def _examples(caption: str, evidence: Sequence[Evidence]) -> Iterator[Table]:
    if evidence:
        rows = list(_rows(evidence))[:EXAMPLES]
        yield Table(_HEADERS, rows, caption, len(evidence) - len(rows))


def _verdicts(result: Fingerprint) -> Iterator[Block]:
    span = _span(result.earliest, result.latest)
    if result.or_earlier:
        span += " or earlier"
    if result.or_later:
        span += " or later"
    found = plural(sum(item.found for item in result.evidence), "marker")
    yield Verdict(
        f"{span} (predicted from {found}).", "good" if result.ok and not result.is_tentative else "warning"
    )
    if result.is_tentative:
        yield "It holds only a fragment of TFLite or TensorFlow, so this is tentative."
    if result.flex_libraries:
        yield f"The Flex delegate is in {some(result.flex_libraries)}."
    if result.is_mixed:
        yield "Its libraries come from different releases, so each is dated below."
    elif result.earliest != result.latest and result.contradictions:
        yield (
            f"{result.best} fits best, but some evidence points each way. That is what a build from "
            "a commit between two releases looks like, or a patch release with fixes carried back."
        )
    elif result.is_contradictory:
        yield "Much of the evidence disagrees. It may hold more than one TensorFlow, or a fork."


@describe.register
def _(result: Fingerprint) -> Document:
    title = f"TensorFlow in {result.path.name or result.path}"
    skipped: list[Block] = [Verdict(f"Not read: {line}.", "warning") for line in result.skipped[:EXAMPLES]]
    if len(result.skipped) > EXAMPLES:
        skipped.append(f"{len(result.skipped) - EXAMPLES:,} more were not read. They are in `.skipped`.")
    if result.earliest is None:
        return Document(title, [Verdict(result.why_undated, "unknown"), *skipped])
    blocks = [*_verdicts(result), *skipped]
    if result.binaries_read > 1 and result.parts:
        rows = ((p.name, _span(p.earliest, p.latest), p.markers_found) for p in result.parts)
        blocks.append(capped_table(["Library", "Release", "Markers found"], rows, len(result.parts)))
    for end, caption in [
        ("earliest", f"Not before {result.earliest}"),
        ("latest", f"Not after {result.latest}"),
    ]:
        blocks += _examples(caption, [item for item in result.evidence if item.bears_on == end])
    blocks += _examples(f"Contradicting evidence, which does not fit {result.best}", result.contradictions)
    if not result.contradictions:
        blocks.append("No evidence contradicts this.")
    telling = [item for item in result.evidence if item.bears_on or item.contradicts]
    table = capped_table(_HEADERS, _rows(telling), len(telling))
    return Document(title, [*blocks, Section("All the evidence that tells", [table], collapsed=True)])
