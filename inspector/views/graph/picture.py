"""A static picture of a model's graph."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from inspector.errors import InputError
from inspector.files import atomic_write
from inspector.model.edit.fields import select_rows
from inspector.model.graph import Op, Subgraph
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.results import Basis, Judged, Result
from inspector.views.graph.faces import SMALL_LETTER
from inspector.views.graph.folding import FLAT_UP_TO, Wiring
from inspector.views.graph.marks import Overlay
from inspector.views.graph.overlays import overlay_for
from inspector.views.graph.svg import Drawing, draw_around, draw_groups, xml_text
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import (
    Block,
    Document,
    Picture,
    Section,
    capped_table,
    cell_text,
    describe,
    document_of,
)
from inspector.views.render.html import static_text
from inspector.wording import plural

DEFAULT_OPS = FLAT_UP_TO
MAX_OPS = 2_000
MAX_PIXELS, MAX_SIDE = 40_000_000, 30_000
_MARGIN, _LINE = 12, 20


def graph(
    model: ModelLike,
    overlay: object = "version",
    *,
    subgraph: int | None = None,
    around: Op | int | str | None = None,
    max_ops: int = DEFAULT_OPS,
) -> "Graph":
    """Draw one subgraph, coloured by `overlay`.

    `overlay` is "version", "kind", a target such as "tf-2.5", "gpu" or "edgetpu", or the result of
    `check`, `localize`, `profile` or `diff`. Past `max_ops`, the picture keeps the ops near `around`, or
    else near the findings, and folds the rest. With neither, it is an overview of the model's layers.
    `around` is an op, its index, or a name, which stands for the first op of that name. The subgraph
    defaults to the first one with a finding.
    """
    model = load(model)
    if not isinstance(max_ops, int | np.integer) or not 1 <= max_ops <= MAX_OPS:
        raise InputError(f"max_ops must be from 1 to {MAX_OPS:,}. To move about a larger graph, use explore.")
    colours = overlay_for(model, overlay)
    if isinstance(around, str):
        around = _op_called(model, around, subgraph)
    if not isinstance(around, Op | int | np.integer | None):
        raise InputError(f"`around` is an op, its index or its name, not {around!r}.")
    if not isinstance(subgraph, int | np.integer | None):
        raise InputError(f"`subgraph` is an index, not {subgraph!r}.")
    if isinstance(around, Op):
        subgraph, around = around.subgraph.index, around.index
    if subgraph is None:
        subgraph = colours.worst_first[0][0] if colours.findings and around is None else 0
    if not 0 <= subgraph < len(model.subgraphs):
        count = plural(len(model.subgraphs), "subgraph")
        raise InputError(f"{model.name} has {count}, numbered from 0: none is {subgraph}.")
    chosen = model.subgraphs[subgraph]
    if around is not None and not 0 <= around < len(chosen.ops):
        raise InputError(f"Subgraph {subgraph} of {model.name} has no op {around}.")
    focus = [op for index, op in colours.worst_first if index == subgraph] if around is None else [around]
    wiring = Wiring(chosen)
    if not focus or wiring.op_count <= max_ops:
        return Graph(wiring, colours, (), max_ops)
    return Graph(wiring.unopened(chosen), colours, tuple(focus), max_ops)


def _op_called(model: Model, name: str, subgraph: int | None) -> Op:
    for op in model.ops.take(select_rows(model, name)):
        if subgraph in (None, op.subgraph.index):
            return op
    raise InputError(f"Subgraph {subgraph} of {model.name} has no op named {name!r}.")


def overview(model: Model, overlay: object = "version") -> Document:
    """The graph and the tables: what a widget leaves for a reader who has no kernel."""
    summary = document_of(model)
    picture = document_of(graph(model, overlay)).blocks if model.subgraphs else ()
    return Document(summary.title, [*picture, summary_section(summary)])


def summary_section(summary: Document, *, collapsed: bool = False) -> Section:
    return Section("Inputs, outputs and opcodes", summary.blocks, collapsed)


@dataclass(frozen=True, repr=False)
class Graph(Result):
    """A picture of one subgraph."""

    wiring: Wiring
    overlay: Overlay
    focus: tuple[int, ...]
    """The ops to keep, if the rest are folded."""
    max_ops: int
    drawn: Drawing | None = None
    """An explorer's view, to show in place of its own."""

    @property
    def subgraph(self) -> Subgraph:
        return self.wiring.subgraph

    @property
    def model(self) -> Model:
        return self.subgraph.model

    @property
    def ok(self) -> bool:
        """The verdict of the result behind the overlay. Without one, whether no op is marked."""
        source = self.overlay.source
        return source.ok if isinstance(source, Judged) else not self.overlay.findings

    @property
    def basis(self) -> Basis:
        source = self.overlay.source
        return source.basis if isinstance(source, Judged) else "predicted"

    @cached_property
    def drawing(self) -> Drawing:
        if self.drawn:
            return self.drawn
        wiring = self.wiring
        if self.focus or not wiring.needs_groups(self.max_ops):
            return draw_around(wiring, self.overlay, self.focus, self.max_ops)
        return draw_groups(wiring, self.overlay, wiring.opened_at_first(self.max_ops))

    @property
    def ops(self) -> list[Op]:
        """Those that are drawn, not folded."""
        return list(map(self.wiring.outline.op, sorted(self.drawing.ops)))

    @property
    def caption(self) -> str:
        total, drawn = self.wiring.op_count, len(self.drawing.ops)
        where = f"Subgraph {self.subgraph.index}" if len(self.model.subgraphs) > 1 else ""
        if composites := len(self.wiring.outline.composites):
            where += f", with {plural(composites, 'composite')}"
        where += ": " if where else ""
        if drawn == total:
            return where + plural(total, "op")
        if self.focus:
            return f"{where}{drawn:,} of {total:,} ops; the rest are folded"
        return f"{where}{total:,} ops, in groups"

    def svg(self) -> str:
        """Follows the reader's light or dark theme."""
        return self._framed[0]

    def html(self) -> str:
        """A page with every subgraph, which pans, zooms, searches and shows ops. It needs no kernel."""
        from inspector.views.graph.page import page

        return page(self.model, self.overlay, self.subgraph.index)

    def png(self) -> bytes:
        from resvg_py import svg_to_bytes

        markup, width, height = self._framed
        zoom = min(2, (MAX_PIXELS / (width * height)) ** 0.5, MAX_SIDE / max(width, height))
        # matplotlib's own fonts, so that the picture is the same on every machine.
        matplotlib = find_spec("matplotlib")
        fonts = Path(str(matplotlib and matplotlib.origin)).parent / "mpl-data" / "fonts" / "ttf"
        files = [str(fonts / name) for name in ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf")]
        markup = markup.replace('class="tfi-graph', 'class="tfi-dejavu tfi-graph', 1)
        return svg_to_bytes(markup, zoom=zoom, font_files=files, skip_system_fonts=True)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write SVG, PNG or HTML, as the name's ending says."""
        target = Path(os.path.expanduser(path))
        makers: dict[str, Callable[[], str | bytes]] = {
            ".svg": self.svg,
            ".png": self.png,
            ".html": self.html,
        }
        if target.suffix.lower() not in makers:
            raise InputError(f"{target} must end in .svg, .png or .html.")
        content = makers[target.suffix.lower()]()
        with atomic_write(target) as file:
            file.write(content.encode() if isinstance(content, str) else content)
        return target

    def picture(self) -> Picture:
        """A block for another result's Document."""
        alt = f"Graph of {self.model.name}, coloured by {self.overlay.title}. {self.caption}."
        return Picture(alt, lambda: self.svg().encode(), "image/svg+xml")

    @cached_property
    def _framed(self) -> tuple[str, int, int]:
        """The drawing under a heading and a legend, with the size of it all."""
        drawing = self.drawing
        width = max(drawing.width, 460) + 2 * _MARGIN
        letters = int((width - 2 * _MARGIN) / 7)
        about = xml_text(f"{self.caption} · {self.overlay.title}", letters + 12)
        heading = [
            f'<text class="name" x="{_MARGIN}" y="22">{xml_text(self.model.name, letters - 10)}</text>',
            f'<text x="{_MARGIN}" y="40">{about}</text>',
        ]
        x, y = float(_MARGIN), 50
        for style, words in self.overlay.legend(self.wiring.outline):
            length = 30 + len(words) * SMALL_LETTER
            if x > _MARGIN and x + length > width:
                x, y = _MARGIN, y + _LINE
            heading.append(
                f'<g class="node {style}" transform="translate({x:.0f} {y})"><rect width="14" height="14" '
                f'rx="3"/><text class="detail" x="19" y="11">{xml_text(words, letters)}</text></g>'
            )
            x += length
        top = y + _LINE
        height = top + drawing.height
        style = " ".join(static_text("graph.css").split())
        markup = (
            f'<svg xmlns="http://www.w3.org/2000/svg" class="tfi-graph tfi-framed" width="{width}" '
            f'height="{height}" viewBox="0 0 {width} {height}"><style>{style}</style>'
            f'<rect class="paper" width="{width}" height="{height}"/>{"".join(heading)}'
            f'<g transform="translate({(width - drawing.width) // 2} {top})">{drawing.markup}</g></svg>'
        )
        return markup, width, height


@describe.register
def _(result: Graph) -> Document:
    subgraphs, overlay = result.model.subgraphs, result.overlay
    blocks: list[Block] = [overlay.summary] if overlay.summary else []
    blocks.append(result.picture())
    if overlay.findings:
        rows = (
            [s, str(i), subgraphs[s].ops[i].name, overlay.of(s)[i].note or overlay.of(s)[i].meaning]
            for s, i in overlay.findings
        )
        table = capped_table(["subgraph", "#", "op", "finding"], rows, len(overlay.findings))
        blocks.append(Section(plural(len(overlay.findings), "marked op"), [table], len(overlay.findings) > 8))
    return Document(f"Graph of {result.model.name}", blocks)


@plain.register
def _(result: Graph) -> Any:
    overlay = result.overlay
    return {
        "model": as_data(result.model),
        "subgraph": result.subgraph.index,
        "overlay": overlay.title,
        "ok": result.ok,
        "basis": result.basis,
        "drawn": as_data(result.ops),
        "findings": [
            {"subgraph": s, "op_index": i, "note": cell_text(overlay.of(s)[i].note)}
            for s, i in overlay.findings
        ],
    }
