"""A document for a notebook or a page. It needs no JavaScript.

A notebook from somebody else is not trusted, and JupyterLab drops its style sheets. It keeps tags and
`style` attributes, so those carry what the reader most needs: headings, verdicts and tables that read from
the left.
"""

import base64
import html
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from inspector.views.render.document import (
    MAX_CELL,
    MAX_CODE,
    Block,
    Cell,
    Code,
    Document,
    Links,
    Picture,
    Section,
    Table,
    Verdict,
    cell_text,
    code_spans,
    omission,
    printable,
)

STATIC = Path(__file__).parents[1] / "static"
_COLOURS = {"good": "#1a9850", "warning": "#d97a00", "bad": "#f03b30"}
"""Readable in both themes."""
_LEFT = 'style="text-align:left"'
_MAX_HEADLINE = 130
_MAX_LABEL, _MAX_WORD = 22, 28
"""A cell this short, such as "REDUCE_PROD v1", stays on one line, and leaves wrapping to the sentences."""
_SENTENCE, _MANY_COLUMNS = 50, 6
"""Beside so many columns there is no room for a sentence. A note then goes under its row."""


@cache
def stylesheet() -> str:
    return " ".join(static_text("document.css").split())


@cache
def static_text(*names: str) -> str:
    """Files of `static/`, one after another."""
    return "".join((STATIC / name).read_text(encoding="utf-8") for name in names)


def escape(text: str) -> str:
    return html.escape(printable(text))


def render_html(document: Document, *, styled: bool = True) -> str:
    """Without `styled`, the page must have document.css already."""
    style = f"<style>{stylesheet()}</style>" if styled else ""
    # The two ignore classes stop MathJax 2 and 3 from typesetting a name that holds dollar signs.
    return (
        f'<div class="tfi tex2jax_ignore mathjax_ignore">{style}'
        f'<div class="tfi-title">{_strong(document.title)}</div>{_blocks(document.blocks)}</div>'
    )


def _strong(text: str) -> str:
    return f"<strong>{escape(text)}</strong>"


def _blocks(blocks: Sequence[Block]) -> str:
    return "".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Section():
            tag = "<details>" if block.collapsed else "<details open>"
            return f"{tag}<summary>{_strong(block.title)}</summary>{_blocks(block.blocks)}</details>"
        case Table():
            return _table(block)
        case Code(is_diff=True):
            from inspector.views.render.marked_diff import marked_diff  # only a trace needs its matcher

            return marked_diff(block.text)
        case Code():
            return f'<pre style="padding:0.5em">{escape(block.text)}</pre>'
        case Picture():
            content = base64.b64encode(block.content).decode()
            kind = (
                ' class="tfi-chart"' if block.media_type == "image/png" and not block.has_photographs else ""
            )
            return f'<img{kind} alt="{escape(block.alt)}" src="data:{block.media_type};base64,{content}">'
        case Links():
            links = (
                f'<a href="#" data-goal="{escape(goal)}">{escape(text)}</a>' for text, goal in block.links
            )
            return f"<p>{escape(block.words)} {', '.join(links)}</p>"
        case _:
            return f"<p>{_inline(block, MAX_CODE)}</p>"


def _inline(cell: Cell, limit: int = MAX_CELL) -> str:
    text = cell_text(cell, limit)
    if not isinstance(cell, Verdict):
        return _with_code(text)
    # A whole paragraph in bold colour is hard to read, so a long verdict has only its first sentence so.
    end = len(text)
    if end > _MAX_HEADLINE:
        end = text.find(". ", 0, _MAX_HEADLINE) + 1 or text.find(": ", 0, _MAX_HEADLINE) + 1 or 1
        if text.count("`", 0, end) % 2:
            end = 1
    colour = _COLOURS.get(cell.tone)
    style = f' style="color:{colour};font-weight:600"' if colour else ""
    return f'<span class="tfi-{cell.tone}"{style}>{_with_code(text[:end])}</span>{_with_code(text[end:])}'


def _with_code(text: str) -> str:
    if "`" not in text:
        return html.escape(text)
    parts = map(html.escape, code_spans(text))
    return "".join(f"<code>{part}</code>" if place % 2 else part for place, part in enumerate(parts))


def _cell(cell: Cell) -> str:
    text = cell_text(cell)
    kind = ""
    if len(text) > _SENTENCE:
        kind = 'class="tfi-sentence" '
    elif _is_label(text):
        kind = 'class="tfi-label" '
    return f"<td {kind}{_LEFT}>{_inline(cell)}</td>"


def _is_label(text: str) -> bool:
    """Whether it is short, and a browser might break it at a space or a hyphen."""
    if " " in text:
        return len(text) <= _MAX_LABEL
    return "-" in text and len(text) <= _MAX_WORD


def _row(cells: Sequence[Cell]) -> str:
    return f"<tr>{''.join(map(_cell, cells))}</tr>"


def _row_with_note(cells: Sequence[Cell]) -> str:
    *first, note = cells
    if note == "":
        return _row(first)
    under = f'<td></td><td colspan="{len(first) - 1}" {_LEFT}>{_inline(note)}</td>'
    return f'{_row(first)}<tr class="tfi-note">{under}</tr>'


def _table(table: Table) -> str:
    caption = f"<caption {_LEFT}>{_strong(table.caption)}</caption>" if table.caption else ""
    has_notes = (
        table.ends_with_note
        and len(table.headers) >= _MANY_COLUMNS
        and any(len(cell_text(row[-1])) > _SENTENCE for row in table.rows)
    )
    headers = table.headers[:-1] if has_notes else table.headers
    head = "".join(f"<th {_LEFT}>{_inline(header)}</th>" for header in headers)
    body = "".join(map(_row_with_note if has_notes else _row, table.rows))
    rest = f"<p>{omission(table)}</p>" if table.omitted else ""
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{rest}"
