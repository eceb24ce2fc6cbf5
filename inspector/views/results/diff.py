"""A diff: a few lines of what matters, then the changes with repeats grouped, then all of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from inspector.diffing.changes import Change, Kind, same
from inspector.diffing.diff import Diff
from inspector.model.graph import Tensor
from inspector.model.quantization import Quantization
from inspector.model.slabs import real_slabs
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Section,
    Tone,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.render.wording import byte_size
from inspector.views.results.options import value_text
from inspector.wording import abridged, plural, some

MAX_LINES = 4
"""Of one sort in the summary."""
TENSOR_KINDS: tuple[Kind, ...] = ("dtype", "shape", "quantization", "weights", "tensor")
INTERFACE_KINDS: tuple[Kind, ...] = ("input", "output", "input_order", "output_order", "signature")
TITLES: dict[Kind, str] = {"dtype": "type", "rewired": "connection", "unknown": "not compared"}


@describe.register
def _(result: Diff) -> Document:
    title = f"{result.a.name} → {result.b.name}"
    notes = _capped(result.notes, "notes")
    if result.ok:
        text = "The files are identical." if result.identical else "No differences, names and layout aside."
        return Document(title, [Verdict(text, "good"), *notes])
    groups = grouped(result.changes)
    rows = ([kind_title(group[0].kind), _group_text(group), _places(group)] for group in groups)
    blocks: list[Block] = [
        *headlines(result),
        capped_table(["kind", "change", "where"], rows, len(groups)),
        *notes,
    ]
    if len(groups) < len(result.changes):
        table = capped_table(["kind", "where", "change"], map(_row, result.changes), len(result.changes))
        blocks.append(Section(f"All {plural(len(result.changes), 'change')}", [table], collapsed=True))
    return Document(title, blocks)


def kind_title(kind: Kind) -> str:
    return TITLES.get(kind, kind.replace("_", " "))


def _row(change: Change) -> list[Cell]:
    return [kind_title(change.kind), change.where, change_text(change)]


def _capped(lines: Sequence[str], noun: str) -> list[str]:
    extra = len(lines) - MAX_LINES
    return [*lines[:MAX_LINES], f"… and {extra:,} more {noun}."] if extra > 1 else list(lines)


def headlines(result: Diff) -> Iterator[Block]:
    """What can break a caller or a runtime comes first."""
    yield Verdict(_overview(result), "warning")
    broken = [c for c in result.of("quantization", "weights") if _turned_non_finite(c)]
    yield from _verdicts([f"No longer finite: {c.where}, {change_text(c)}." for c in broken], "bad")
    yield from _verdicts(list(_runtime_lines(result)), "warning")
    # Both ends count: where one op became several, its output may be paired with an inner tensor.
    before, after = ({*model.inputs, *model.outputs} for model in (result.a, result.b))
    retyped = result.of("dtype", "shape", "quantization")
    seen_by_callers = [
        *result.of(*INTERFACE_KINDS),
        *(c for c in retyped if c.tensor_before in before and c.tensor_after in after),
    ]
    if seen_by_callers:
        kinds = dict.fromkeys(kind_title(change.kind) for change in seen_by_callers)
        yield Verdict(f"Code that calls the model may need to change: {', '.join(kinds)}.", "warning")


def _verdicts(lines: Sequence[str], tone: Tone) -> list[Verdict]:
    return [Verdict(line, tone) for line in _capped(lines, "like these")]


def _overview(result: Diff) -> str:
    counts = Counter(change.kind for change in result.changes)
    parts = [
        f"{plural(counts[kind], 'op')} {kind}" for kind in ("added", "removed", "replaced") if counts[kind]
    ]
    if not parts and not result.of("rewired", "op_order", "subgraph"):
        parts = ["the same ops, connected the same way"]
    sizes = byte_size(result.a.size), byte_size(result.b.size)
    size = (
        f" Size {sizes[0]} to {sizes[1]}." if abs(result.a.size - result.b.size) > result.a.size / 20 else ""
    )
    count = plural(len(result.changes), "change")
    return f"{count}; {', '.join(parts)}.{size}" if parts else f"{count}.{size}"


def _runtime_lines(result: Diff) -> Iterator[str]:
    old, new = ({(o.name, o.version): o for o in model.opcodes} for model in (result.a, result.b))
    if old.keys() != new.keys() and result.a.format == result.b.format == "tflite":
        before, after = str(result.a.min_runtime), str(result.b.min_runtime)
        if before != after:
            yield f"Computed from the ops, the minimum runtime goes from {before} to {after}."
        elif result.of("min_runtime") and result.of("version"):
            yield f"The stored minimum runtime changes. Computed from the ops, it stays {before}."
    known = {name for name, _ in old}
    for kind, need in (("flex", "the Flex delegate"), ("custom", "a custom kernel")):
        if names := sorted({o.name for o in new.values() if o.kind == kind} - known):
            yield f"Now needs {need} for {some(names, limit=MAX_LINES)}."


def _turned_non_finite(change: Change) -> bool:
    def is_finite(tensor: Tensor | None) -> bool:
        if tensor is None:
            return True
        if change.kind == "weights":
            return all(np.isfinite(slab).all() for slab in real_slabs(tensor))
        return tensor.quantization is None or bool(np.isfinite(tensor.quantization.scales).all())

    if change.kind == "weights" and (change.magnitude is None or np.isfinite(change.magnitude.largest)):
        return False
    return is_finite(change.tensor_before) and not is_finite(change.tensor_after)


def grouped(changes: Sequence[Change]) -> list[list[Change]]:
    """Changes that say the same thing about different places."""
    groups: defaultdict[Any, list[Change]] = defaultdict(list)
    for position, change in enumerate(changes):
        groups[change.kind, _likeness(change) or position].append(change)
    # A few scales, shapes or weights are more useful one by one.
    return [
        part
        for group in groups.values()
        for part in ([[c] for c in group] if len(group) <= MAX_LINES and _varies(group) else [group])
    ]


def _likeness(change: Change) -> tuple[Any, ...] | None:
    if change.kind == "dtype":
        return change.before, change.after
    if change.kind in TENSOR_KINDS:
        return change.field, change.before is None, change.after is None
    if change.op is None:
        return None
    return change.op.name, change.field if change.kind == "rewired" else change_text(change)


def _varies(group: Sequence[Change]) -> bool:
    first = change_text(group[0])
    return any(change_text(change) != first for change in group[1:])


def _group_text(group: Sequence[Change]) -> str:
    first, count = group[0], len(group)
    if first.kind in TENSOR_KINDS:
        if count == 1:
            return change_text(first)
        subject = plural(count, "tensor")
    elif first.op is not None:
        subject = f"{count:,} {first.op.name}" if count > 1 else first.op.name
        if first.kind in ("added", "removed"):
            return subject
        if first.kind == "replaced":
            return f"{subject} by {first.after}"
    else:
        return change_text(first)
    if not _varies(group):
        return f"{subject}: {change_text(first)}"
    if measured := [change for change in group if change.magnitude]:
        worst = max(measured, key=lambda change: change.magnitude.relative if change.magnitude else 0)
        return f"{subject}; most of all {worst.where}: {change_text(worst)}"
    return f"{subject}, such as {change_text(first)}"


def _places(group: Sequence[Change]) -> str:
    first = group[0]
    where = first.where
    if first.kind in TENSOR_KINDS and first.op is not None:
        is_result = first.tensor_before in first.op.outputs
        where += f" ({'output' if is_result else 'input'} of op {first.op.index} {first.op.name})"
    return where + (f" and {len(group) - 1:,} more" if len(group) > 1 else "")


def change_text(change: Change) -> str:
    """One change in words, without its place."""
    before, after = change.before, change.after
    match change.kind:
        case "version":
            return f"v{before} to v{after}"
        case "added" | "removed":
            return str(before or after)
        case "encoding":
            return change.field
        case "unknown":
            return f"the files differ, perhaps in {change.field}"
        case "weights" if change.magnitude and not _are_exact_and_few(change):
            size = change.magnitude
            if not size.changed:
                return "the same values, stored differently"
            relative = f", {100 * size.relative:.3g}% of the norm" if np.isfinite(size.relative) else ""
            return f"{size.changed:,} of {plural(size.count, 'value')}, by up to {size.largest:.3g}{relative}"
    label = f"{change.field} " if change.field else ""
    if before is None or after is None:
        return (
            f"{label}{'added' if before is None else 'removed'}: {_text(after if before is None else before)}"
        )
    if (place := _first_difference(before, after)) is not None:
        noun = "byte" if isinstance(before, bytes) else "entry"
        values = f"{_text(before[place])} to {_text(after[place])}"
        return f"{label}first differs at {noun} {place:,} of {len(before):,}: {values}"
    texts = _text(before), _text(after)
    if texts[0] == texts[1]:
        texts = (repr(before), repr(after)) if len(repr(before)) < 120 else (texts[0], "other values")
    if isinstance(before, str) and " " in before + str(after):
        texts = f"'{texts[0]}'", f"'{texts[1]}'"
    if change.kind == "quantization":  # or "zero point 0 to 4 scales" would read as a range
        return f"{label}was {texts[0]}; now {texts[1]}"
    return f"{label}{texts[0]} to {texts[1]}"


def _are_exact_and_few(change: Change) -> bool:
    """Shapes, axes and scalars say more as values than as a distance."""
    tensor = change.tensor_before
    if tensor is None or isinstance(change.before, str) or isinstance(change.after, str):
        return False
    return np.size(change.before) == 1 or ("int" in tensor.dtype and tensor.quantization is None)


def _first_difference(before: Any, after: Any) -> int | None:
    """For two long sequences of one length, which would look alike when cut short."""
    if (
        isinstance(before, bytes | tuple | list)
        and type(before) is type(after)
        and len(before) == len(after) > 16
    ):
        return next((at for at, pair in enumerate(zip(before, after, strict=True)) if not same(*pair)), None)
    return None


def _text(value: Any) -> str:
    match value:
        case str():
            return value
        case float():
            return f"{value:.7g}"
        case Quantization() if value.per_channel:
            return f"{len(value.scales):,} scales along axis {value.axis}, up to {value.scale:.7g}"
        case Quantization():
            return f"scale {value.scale:.7g}, zero point {value.zero_point}"
        case bytes() if len(value) <= 64 and value.isascii() and value.decode().isprintable():
            return repr(value.decode())
        case bytes() if len(value) > 16:
            return byte_size(len(value))
        case tuple() | list():
            return f"[{abridged(value, 16, _text)}]"
    return value_text(value)
