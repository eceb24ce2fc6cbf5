"""What one pass did to the IR, as a diff of its lines."""

import re
from collections.abc import Iterator

from rapidfuzz.distance import Indel, Opcodes

from inspector.conversion.tracing.steps import Pass

CONTEXT = 2
_VALUE_NAME = re.compile(r"%[\w.]+")


def diff_lines(step: Pass, limit: int, *, whole: bool = False) -> list[str]:
    """Lines that start with '+', '-' or a space. Past `limit`, the rest are counted."""
    if not step.changed and not whole:
        return []
    before, after = step.before.lines(), step.after.lines()
    # MLIR numbers values as it prints, so one op fewer renames all that follow.
    keys = [[_VALUE_NAME.sub("%", line) for line in lines] for lines in (before, after)]
    blocks = Indel.opcodes(*(keys if keys[0] != keys[1] else (before, after)))
    lines = list(_hunks(before, after, blocks, whole))
    extra = len(lines) - limit
    return (
        [*lines[:limit], f"  … and {extra:,} more lines; `.ir` has the whole program"] if extra > 0 else lines
    )


def _hunks(before: list[str], after: list[str], blocks: Opcodes, whole: bool) -> Iterator[str]:
    removed: list[str] = []
    added: list[str] = []
    for block in blocks:
        new = after[block.dest_start : block.dest_end]
        if block.tag != "equal":
            removed += before[block.src_start : block.src_end]
            added += new
            continue
        yield from _changed(removed, added)
        removed, added = [], []
        head = 0 if block.src_start == block.dest_start == 0 else CONTEXT
        tail = 0 if (block.src_end, block.dest_end) == (len(before), len(after)) else CONTEXT
        if not whole and len(new) > head + tail + 1:
            new = [*new[:head], "⋯", *new[len(new) - tail :]]
        yield from (f"  {line}" for line in new)
    yield from _changed(removed, added)


def _changed(removed: list[str], added: list[str]) -> list[str]:
    return [f"- {line}" for line in removed] + [f"+ {line}" for line in added]
