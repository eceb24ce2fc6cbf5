"""What a result has to say, before it is text, HTML or Markdown.

Blocks hold plain strings, and the renderers escape them: no view writes markup from a model's text.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, singledispatch
from importlib import import_module
from itertools import islice
from typing import Literal, NamedTuple, TypeAlias

from inspector.display import Displayable
from inspector.errors import InputError

Tone = Literal["good", "warning", "bad", "unknown"]
MARKS: dict[Tone, str] = {"good": "✓", "warning": "!", "bad": "✗", "unknown": "?"}
"""Shown beside each tone's colour, so that colour alone never carries a meaning."""

MAX_ROWS = 200
MAX_CELL = 600
MAX_CODE = 20_000
_CODE_SPAN = re.compile(r"(?<![\w`])`([^`\s][^`\n]{0,300})`(?![\w`])")


@dataclass(frozen=True)
class Verdict:
    text: str
    tone: Tone


Cell: TypeAlias = str | int | Verdict


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""
    omitted: int = 0
    ends_with_note: bool = False
    """Whether its last column holds a remark on each row, which needs no heading."""


@dataclass(frozen=True)
class Code:
    """Text whose line breaks and spacing matter."""

    text: str
    is_diff: bool = False
    """Whether each line starts with `+`, `-` or a space."""


@dataclass(frozen=True)
class Picture:
    """Drawn only when a renderer can show it. Markdown gives `alt`, and a terminal nothing."""

    alt: str
    draw: Callable[[], bytes]
    media_type: str = "image/png"
    has_photographs: bool = False
    """A dark theme inverts other bitmaps."""

    @cached_property
    def content(self) -> bytes:
        return self.draw()


class Link(NamedTuple):
    text: str
    goal: str
    """What an explorer is told when it is clicked."""


@dataclass(frozen=True)
class Links:
    """Words, and then places to go in an explorer. Anywhere else they are only text."""

    words: str
    links: Sequence[Link]

    def __str__(self) -> str:
        return f"{self.words} {', '.join(link.text for link in self.links)}"


@dataclass(frozen=True)
class Section:
    """A titled part. When `collapsed`, HTML and Markdown fold it, and text shows it only in full mode."""

    title: str
    blocks: Sequence["Block"]
    collapsed: bool = False


Block: TypeAlias = str | Verdict | Table | Code | Picture | Links | Section


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block] = field(default_factory=tuple)


@singledispatch
def describe(result: object) -> Document:
    """Each result's view module registers its own implementation."""
    raise InputError(f"There is no view of a {type(result).__name__}.")


@singledispatch
def outline(result: object) -> list[Block]:
    """What can be said of a result without any of its weights or inputs, if its parts would not say it."""
    return []


def load_view(result: object) -> None:
    if isinstance(result, Displayable) and result.view:
        import_module(f"inspector.views.results.{result.view}")


def document_of(result: object) -> Document:
    load_view(result)
    return result if isinstance(result, Document) else describe(result)


def capped_table(
    headers: Sequence[str], rows: Iterable[Sequence[Cell]], total: int, caption: str = ""
) -> Table:
    """A table of the first rows of `total`. The rest are never computed, and the cap is announced."""
    shown = list(islice(rows, MAX_ROWS))
    return Table(headers, shown, caption, total - len(shown))


def without_empty_columns(table: Table) -> Table:
    used = [place for place in range(len(table.headers)) if any(row[place] != "" for row in table.rows)]
    if not used:
        return table
    rows = [[row[place] for place in used] for row in table.rows]
    headers = [table.headers[place] for place in used]
    ends_with_note = table.ends_with_note and used[-1] == len(table.headers) - 1
    return replace(table, headers=headers, rows=rows, ends_with_note=ends_with_note)


def printable(text: str, limit: int = MAX_CODE) -> str:
    """Bound a text, and spell out the characters that would steer a terminal or reorder a line."""
    if len(text) > limit:
        text = f"{text[:limit]}… ({len(text) - limit:,} more characters)"
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in text)


def cell_text(cell: Cell, limit: int = MAX_CELL) -> str:
    if isinstance(cell, Verdict):
        return f"{MARKS[cell.tone]} {printable(cell.text, limit)}"
    return f"{cell:,}" if isinstance(cell, int) else printable(cell, limit)


def code_spans(text: str) -> list[str]:
    """Plain text at the even places, and what stood between backticks at the odd ones."""
    return _CODE_SPAN.split(text)


def omission(table: Table) -> str:
    return f"… and {table.omitted:,} more rows"
