"""A document for a notebook or a page. It needs no JavaScript."""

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
    Picture,
    Section,
    Table,
    Verdict,
    cell_text,
    omission,
    printable,
)

STATIC = Path(__file__).parents[1] / "static"
_MAX_LABEL = 20
"""A cell this short, such as "REDUCE_PROD v1", stays on one line, and leaves wrapping to the sentences."""


@cache
def stylesheet() -> str:
    return " ".join((STATIC / "document.css").read_text(encoding="utf-8").split())


def escape(text: str) -> str:
    return html.escape(printable(text))


def render_html(document: Document) -> str:
    # The two ignore classes stop MathJax 2 and 3 from typesetting a name that holds dollar signs.
    return (
        f'<div class="tfi tex2jax_ignore mathjax_ignore"><style>{stylesheet()}</style>'
        f'<div class="tfi-title">{escape(document.title)}</div>{_blocks(document.blocks)}</div>'
    )


def _blocks(blocks: Sequence[Block]) -> str:
    return "".join(map(_block, blocks))


def _block(block: Block) -> str:
    match block:
        case Section():
            tag = "<details>" if block.collapsed else "<details open>"
            return f"{tag}<summary>{escape(block.title)}</summary>{_blocks(block.blocks)}</details>"
        case Table():
            return _table(block)
        case Code():
            return f"<pre>{escape(block.text)}</pre>"
        case Picture():
            content = base64.b64encode(block.draw()).decode()
            return f'<img alt="{escape(block.alt)}" src="data:{block.media_type};base64,{content}">'
        case _:
            return f"<p>{_inline(block, MAX_CODE)}</p>"


def _inline(cell: Cell, limit: int = MAX_CELL) -> str:
    text = html.escape(cell_text(cell, limit))
    return f'<span class="tfi-{cell.tone}">{text}</span>' if isinstance(cell, Verdict) else text


def _cell(cell: Cell) -> str:
    text = cell_text(cell)
    is_label = len(text) <= _MAX_LABEL and " " in text
    tag = '<td class="tfi-label">' if is_label else "<td>"
    return f"{tag}{_inline(cell)}</td>"


def _table(table: Table) -> str:
    caption = f"<caption>{escape(table.caption)}</caption>" if table.caption else ""
    head = "".join(f"<th>{_inline(header)}</th>" for header in table.headers)
    body = "".join("<tr>" + "".join(map(_cell, row)) + "</tr>" for row in table.rows)
    rest = f"<p>{omission(table)}</p>" if table.omitted else ""
    return f"<table>{caption}<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{rest}"
