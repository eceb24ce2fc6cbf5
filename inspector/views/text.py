"""A document for a terminal."""

from collections.abc import Iterator, Sequence

from tabulate import tabulate

from inspector.views.document import (
    MAX_CODE,
    Block,
    Code,
    Document,
    Picture,
    Section,
    Table,
    cell_text,
    omission,
    printable,
)

COLUMN_WIDTH = 64


def render_text(document: Document, full: bool) -> str:
    return "\n\n".join([printable(document.title), *_blocks(document.blocks, full)])


def _blocks(blocks: Sequence[Block], full: bool) -> Iterator[str]:
    for block in blocks:
        match block:
            case Section():
                if full or not block.collapsed:
                    yield printable(block.title)
                    yield from _blocks(block.blocks, full)
            case Table():
                lines = [printable(block.caption), _table(block), omission(block) if block.omitted else ""]
                yield "\n".join(filter(None, lines))
            case Code():
                yield printable(block.text)
            case Picture():
                yield f"[{printable(block.alt)}]"
            case _:
                yield cell_text(block, MAX_CODE)


def _table(table: Table) -> str:
    rows = [[cell_text(cell) for cell in row] for row in table.rows]
    needs_wrapping = any(len(cell) > COLUMN_WIDTH for row in rows for cell in row)
    return tabulate(
        rows,
        [cell_text(header) for header in table.headers],
        disable_numparse=True,
        maxcolwidths=COLUMN_WIDTH if needs_wrapping else None,
    )
