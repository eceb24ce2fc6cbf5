"""A diff as HTML: its lines wrap, and the words that changed are marked."""

import html
import re
from itertools import groupby

from rapidfuzz.distance import Indel
from rapidfuzz.process import extractOne

from inspector.views.render.document import printable

_COLOURS = {"+": "46,160,67", "-": "248,81,73"}
_WORD = re.compile(r"%[\w.]+|\w+|.")
_SIMILAR, _MAX_CANDIDATES = 0.5, 20


def marked_diff(text: str) -> str:
    rows: list[str] = []
    for is_changed, run in groupby(map(printable, text.split("\n")), key=lambda line: line[:1] in _COLOURS):
        hunk = list(run)
        for line in hunk:
            others = [other for other in hunk if other[0] != line[0]] if is_changed else []
            colour = f"background-color:rgba({_COLOURS[line[0]]},.2)" if is_changed else ""
            rows.append(
                f'<div style="padding-left:4em;text-indent:-4em;{colour}">{_marked(line, others)}</div>'
            )
    return (
        '<div style="max-height:32em;overflow:auto;font-family:monospace;font-size:12px;'
        f'white-space:pre-wrap;overflow-wrap:break-word">{"".join(rows)}</div>'
    )


def _marked(line: str, others: list[str]) -> str:
    """With the words marked that the most similar line on the other side does not have."""
    words = _WORD.findall(line[1:])
    candidates = [_unnumbered(_WORD.findall(other[1:])) for other in others[:_MAX_CANDIDATES]]
    nearest = extractOne(
        _unnumbered(words), candidates, scorer=Indel.normalized_similarity, score_cutoff=_SIMILAR
    )
    if nearest is None:
        return html.escape(line)
    parts = [line[0]]
    style = f"background-color:rgba({_COLOURS[line[0]]},.45);color:inherit"
    for block in Indel.opcodes(_unnumbered(words), nearest[0]):
        text = html.escape("".join(words[block.src_start : block.src_end]))
        parts.append(f'<mark style="{style}">{text}</mark>' if text and block.tag != "equal" else text)
    return "".join(parts)


def _unnumbered(words: list[str]) -> list[str]:
    """MLIR numbers values as it prints, so their names change for no reason."""
    return ["%" if word.startswith("%") else word for word in words]
