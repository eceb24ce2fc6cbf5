"""The parts of a log that a diagnosis rests on. Only these are kept, since a log can hold anything."""

from collections.abc import Iterable
from typing import TypeAlias

Span: TypeAlias = tuple[int, int]

GAP = "[…]"
"""A line that stands for what was left out."""
MAX_CONTEXT = 200
"""Characters on each side of a match. An exported log can be one very long line."""


def whole_lines(text: str, span: Span) -> Span:
    """The span, widened to the start of its first line and the end of its last."""
    start, end = span
    if text[end - 1] == "\n":
        end -= 1
    earliest, latest = max(0, start - MAX_CONTEXT), min(len(text), end + MAX_CONTEXT)
    line_end = text.find("\n", end, latest)
    return max(earliest, text.rfind("\n", earliest, start) + 1), latest if line_end < 0 else line_end


def excerpt(text: str, spans: Iterable[Span]) -> tuple[str, ...]:
    """The lines of these spans, in the order of the text."""
    merged: list[list[int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + 1:
            merged[-1][1] = max(merged[-1][1], end)
        else:
            merged.append([start, end])
    return tuple(f"\n{GAP}\n".join(text[start:end].strip() for start, end in merged).splitlines())
