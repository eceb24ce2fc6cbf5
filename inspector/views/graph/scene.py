"""A drawing with all that canvas.js shows around it, for the live explorer and for a saved page."""

from collections.abc import Mapping
from html import escape
from itertools import groupby
from typing import Any

from inspector.views.graph.marks import Mark, Overlay
from inspector.views.graph.outline import Outline
from inspector.views.graph.svg import Drawing

_STRIP_CELLS = 400


def backdrop(outline: Outline, overlay: Overlay) -> dict[str, Any]:
    """What stays the same while groups open and close."""
    count = len(outline)
    legend = [
        f'<span><svg class="tfi-graph" width="14" height="14"><g class="node {style}">'
        f'<rect x="1" y="1" width="12" height="12" rx="3"/></g></svg>{escape(words)}</span>'
        for style, words in overlay.legend(outline)
    ]
    return {"ops": count, "strip": _strip(count, overlay.along(outline)), "legend": "".join(legend)}


def scene(drawing: Drawing) -> dict[str, Any]:
    return {"markup": drawing.markup, "width": drawing.width, "height": max(1, drawing.height)}


def _strip(count: int, marks: Mapping[int, Mark]) -> str:
    """Every op of the subgraph, left to right. Where ops share a cell, a finding gives it its colour."""
    step = -(-count // _STRIP_CELLS) or 1
    cells: dict[int, str] = {}
    for index, mark in marks.items():
        if mark.is_finding:
            cells[index // step] = f"{mark.style} finding"
        elif mark.style != "plain":
            cells.setdefault(index // step, mark.style)
    parts = ["<title>All ops in execution order. Click to go to one.</title>"]
    for style, run in groupby(range(-(-count // step)), cells.get):
        first, *rest = run
        if style:
            # A finding is taller than the rest, as well as of another colour.
            top = 0 if style.endswith("finding") else 0.5
            box = f'x="{first * step}" y="{top}" width="{(1 + len(rest)) * step}" height="1"'
            parts.append(f'<g class="node {style}"><rect {box}/></g>')
    return "".join(parts) + '<line class="cursor" y2="1"/>'
