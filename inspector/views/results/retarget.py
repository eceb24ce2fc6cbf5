"""A retargeted model: the verdict, each rewrite, and what was measured."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.retarget.result import WORTH_SAVING, Obstacle, Retargeting, Rewrite
from inspector.notes import NoteKind
from inspector.targets.gpu.placing import GpuPlacementCheck
from inspector.targets.placement.partition import PlacementCheck
from inspector.targets.registry import device_title
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Section,
    Verdict,
    capped_table,
    describe,
    document_of,
)
from inspector.views.render.wording import byte_size, steps_text
from inspector.views.results.check import stand_ins_text
from inspector.views.results.op_errors import agreement_sentences
from inspector.views.results.run import version_text
from inspector.wording import plural, some

NOTABLE_GROWTH = 0.1
MAX_STEM = 80


@plain.register
def _(result: Retargeting) -> Any:
    figures = {name: as_data(getattr(result, name)) for name in ("max_error", "max_steps", "size_change")}
    return plain.dispatch(object)(result) | figures


@describe.register
def _(result: Retargeting) -> Document:
    blocks: list[Block] = [_verdict(result), *_stand_ins(result), *_placement(result), *_costs(result)]
    blocks += _saving(result)
    blocks += [f"Repaired in {plural(repair.count, 'place')}: {repair.how}." for repair in result.repairs]
    blocks += _obstacles(result.unfixed, "Not fixed")
    if result.rewrites:
        headers, rows = ["node", "op", "why", "rewritten as", "error alone"], _rewrite_rows(result.rewrites)
        blocks.append(capped_table(headers, rows, len(rows), "Rewrites"))
    blocks += _obstacles(result.left_on_cpu, "Left on the CPU")
    blocks += result.notes
    for comparison in _all_comparisons(result):
        key = comparison.rows[0].run.signature.key
        title = f"The comparison on {comparison.rows[1].runtime}"
        if comparison is result.cpu_share:
            title += ", of the ops left on the CPU"
        elif len(result.original.signatures) > 1:
            title += f", for signature {key!r}"
        blocks.append(Section(title, document_of(comparison).blocks, collapsed=comparison.ok))
    return Document(f"{result.original.name}, retargeted to {result.target}", blocks)


def _all_comparisons(result: Retargeting) -> Sequence[Comparison]:
    return result.comparisons if result.cpu_share is None else (*result.comparisons, result.cpu_share)


def _stand_ins(result: Retargeting) -> Iterator[Block]:
    if text := stand_ins_text(result.stand_ins):
        yield f"{text} The build itself was not run, so for it this is a prediction."


def _placement(result: Retargeting) -> Iterator[Block]:
    before, after = result.placement_before, result.placement
    if before is None or after is None or after.refusals:
        return
    splits = (comparison.rows[-1].run.split for comparison in result.comparisons)
    split, total = next(filter(None, splits), None), len(result.model.ops)
    taken, basis = total - len(after.on_cpu), "Predicted" if after.basis == "predicted" else "By Vela"
    if split and len(result.model.subgraphs) == 1:
        taken, basis = split.on_gpu, "Measured"
    text = f"{basis}: {taken:,} of {plural(total, 'op')} on the {device_title(result.target)}."
    if result.model is not result.original:
        text += f" {_original_placement(before)}"
    if after.stranded:
        text += f" {plural(len(after.stranded), 'more op')} would go there if those left on the CPU did."
    yield text if taken == total else Verdict(text, "warning")


def _original_placement(before: PlacementCheck) -> str:
    source = "By the rules, the" if before.basis == "predicted" else "The"
    if before.refusals:
        return f"{source} original is refused."
    total = len(before.model.ops)
    text = f"{source} original had {total - len(before.on_cpu):,} of {total:,}"
    wrong = before.miscomputed if isinstance(before, GpuPlacementCheck) else ()
    return f"{text}, and {len(wrong):,} of them went wrong." if wrong else f"{text}."


def _saving(result: Retargeting) -> Iterator[Block]:
    if result.model is not result.original and result.status in WORTH_SAVING:
        stem = f"{result.original.name.removesuffix('.tflite')}_{result.target}"
        name = re.sub(r"(?:[^\w-]|_)+", "_", stem)[:MAX_STEM] + ".tflite"
        yield f'To save it: `result.model.save("{name}")`, or `-o {name}` in the shell.'


def _obstacles(obstacles: Sequence[Obstacle], caption: str) -> Iterator[Block]:
    if rows := _merged([[_place(o.subgraph, o.op_index), o.name, o.reason, o.remedy] for o in obstacles]):
        yield capped_table(["node", "op", "why", "what to do"], rows, len(rows), caption)


def _costs(result: Retargeting) -> Iterator[Block]:
    before, after = result.original, result.model
    if after is not before:
        text = (
            f"Size: {byte_size(before.size)} to {byte_size(after.size)} ({result.size_change:+,} bytes). "
            f"Ops: {len(before.ops):,} to {len(after.ops):,}."
        )
        yield Verdict(text, "warning") if result.size_change > NOTABLE_GROWTH * before.size else text
    for row in (comparison.rows[-1] for comparison in result.comparisons):
        if row.status == "rounding":
            text = (
                "No op is at fault, but the outputs are beyond the default tolerance, since rounding adds up."
            )
            yield Verdict(" ".join([text, *agreement_sentences(row)]), "warning")
            break
    if result.dropped_metadata:
        names = ", ".join(result.dropped_metadata)
        yield Verdict(f"This metadata was dropped, since a rewrite makes it wrong: {names}.", "warning")


def _rewrite_rows(rewrites: Sequence[Rewrite]) -> list[list[Cell]]:
    """Rewrites that say the same are one row, with the worst error that was measured among them."""
    groups: dict[tuple[object, ...], list[Rewrite]] = {}
    for rewrite in rewrites:
        key = (rewrite.name, rewrite.version, rewrite.why, rewrite.how, rewrite.replacement)
        groups.setdefault(key, []).append(rewrite)
    return [
        [_places([_place(each.subgraph, each.op_index) for each in group]), *_row(max(group, key=_badness))]
        for group in groups.values()
    ]


def _badness(rewrite: Rewrite) -> tuple[bool, float]:
    error = -1 if rewrite.alone is None else rewrite.alone.max_error
    return rewrite.is_off_alone, error or 0


def _merged(rows: Sequence[Sequence[str]]) -> list[list[Cell]]:
    """Rows that differ only in their first cell, a node, are one row."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for place, *rest in rows:
        groups.setdefault(tuple(rest), []).append(place)
    return [[_places(places), *rest] for rest, places in groups.items()]


def _places(places: Sequence[str]) -> str:
    return some([place for place in places if place])


def _verdict(result: Retargeting) -> Verdict:
    rows = [comparison.rows[-1] for comparison in _all_comparisons(result)]
    shown = [row for row in rows if not row.ok] or [each.rows[-1] for each in result.comparisons]
    counts: Counter[str] = Counter()
    for row in shown:
        counts[f"{row.runtime} ({version_text(row.runtime, row.version)})"] += len(row.run.cases)
    where, cases = " and ".join(counts) or result.target, plural(max(counts.values(), default=0), "case")
    error = f"the largest error is {_distance(result.max_error, result.max_steps)}"
    match result.status:
        case "verified":
            start = "Verified"
            if result.model is result.original:
                start = "Verified as it is" if result.left_on_cpu else "Nothing needed rewriting"
            if result.is_on_stand_in:
                start += f" (by a stand-in for {result.target})"
            reference = f"the original on {result.comparisons[0].reference}"
            if any(note.kind is NoteKind.REFERENCE_INEXACT for note in result.notes):
                reference += ", with its inexact ops computed in float32"
            text = f"{start}: on {where} it agrees with {reference}. Over {cases}, {error}."
            return Verdict(text, "good")
        case "blocked":
            return Verdict(
                f"Not fixed: {plural(len(result.unfixed), 'obstacle')} could not be removed.", "bad"
            )
        case "failed":
            row = next(row for row in rows if not row.run.ok)
            return Verdict(f"Not fixed: the result does not run on {row.runtime} ({row.status}).", "bad")
        case "differs" if all(row.ok for row in rows):
            return Verdict(
                f"Not verified: the outputs agree on {where}, but a rewrite is off by itself.", "bad"
            )
        case "differs":
            return Verdict(f"Not verified: it runs on {where}, but differs. Over {cases}, {error}.", "bad")
        case "approximate":
            gain = "stays in 8 bits" if result.placement is None else "maps"
            text = f"Approximate: accuracy was given up so that it {gain}. Over {cases}, {error}."
            return Verdict(text, "warning")
    measured = f" On {where}, over {cases}, {error}." if rows and all(row.errors for row in rows) else ""
    outlook = "by the rules, it should be accepted"
    if result.placement is not None and len(result.placement.on_cpu) == len(result.model.ops):
        outlook = "all its ops stay on the CPU"
    return Verdict(f"Not verified on {result.target}: {outlook}.{measured}", "unknown")


def _place(subgraph: int | None, index: int | None) -> str:
    if index is None:
        return ""
    return f"{subgraph}:{index}" if subgraph else str(index)


def _row(rewrite: Rewrite) -> list[Cell]:
    names = [op.rpartition(" ")[0] for op in rewrite.replacement]
    how = rewrite.how
    if names and rewrite.kinds != ("restamp",):
        counted = (name if count == 1 else f"{name} x{count}" for name, count in Counter(names).items())
        how += f" ({', '.join(counted)})"
    return [f"{rewrite.name} v{rewrite.version}", rewrite.why, how, _alone(rewrite, rewrite.alone)]


def _alone(rewrite: Rewrite, row: Row | None) -> Cell:
    if row is None:
        return Verdict("not measured", "unknown")
    against = "the exact value" if rewrite.against == "exact" else rewrite.against
    text = f"{_distance(row.max_error, row.max_steps)} from {against}"
    if row.ok:
        return Verdict(text, "good")
    return Verdict(text, "warning" if rewrite.lossy else "bad")


def _distance(error: float | None, steps: float | None) -> str:
    if error is None:
        return "not a distance"
    return f"{error:.3g}" if not steps else f"{error:.3g} ({steps_text(steps)})"
