"""The one drawing of a graph. The explorer shows it live; `picture` frames it for a file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from inspector.model.graph import Subgraph, Tensor
from inspector.views.graph.folding import Box, Folded, Wiring
from inspector.views.graph.layout import Point, is_affordable, lay_out
from inspector.views.graph.marks import Mark
from inspector.views.render.document import cell_text, printable
from inspector.wording import plural

NODE_HEIGHT, ROW_HEIGHT, GAP = 38, 74, 18
MIN_WIDTH, MAX_WIDTH = 140, 230
PADDING = 9
STEM = 13
"""An edge leaves its node straight down for this far, beside the words on what it carries."""
NAME_LETTER, SMALL_LETTER = 8.2, 6.1
"""A generous width of one character, in pixels: there is no font to measure."""

_PLAIN = Mark("plain", "")


@dataclass(frozen=True)
class Drawing:
    markup: str
    width: int
    height: int
    ops: frozenset[int]
    """Those that have a node of their own."""


@dataclass(frozen=True)
class _Face:
    """The words on a node."""

    name: str
    detail: str
    tooltip: str
    mark: Mark = _PLAIN
    flows: str = ""

    @property
    def width(self) -> float:
        below = (len(self.detail) + len(self.mark.label) + 3) * SMALL_LETTER
        return max(len(self.name) * NAME_LETTER, below) + 2 * PADDING


def draw(wiring: Wiring, marks: Mapping[int, Mark], focus: Sequence[int], budget: int) -> Drawing:
    """Draw about `budget` ops around `focus`, or fewer if their edges are too many to lay out."""
    folded = wiring.fold(wiring.neighbourhood(focus, budget))
    while budget > 1 and not is_affordable(len(folded.nodes), folded.edges):
        budget = min(budget, wiring.op_count) // 2
        folded = wiring.fold(wiring.neighbourhood(focus, budget))
    return _render(folded, [_face(wiring.subgraph, node, marks) for node in folded.nodes])


def xml_text(text: str, limit: int) -> str:
    """One line, cut to `limit` characters, with nothing that XML would read or refuse."""
    line = " ".join(printable(text[: 2 * limit]).split())
    return escape(line if len(line) <= limit else line[: limit - 1] + "…")


def _face(subgraph: Subgraph, node: Box, marks: Mapping[int, Mark]) -> _Face:
    first, count = node.indices[0], len(node.indices)
    if node.kind == "fold":
        inside = [marks[i].style for i in node.indices if i in marks and marks[i].is_finding]
        span = f"#{first}–{node.indices[-1]}"  # noqa: RUF001
        mark = _PLAIN
        if inside:
            mark = Mark("bad" if "bad" in inside else inside[0], "", f"{len(inside):,} marked")
        return _Face(f"{plural(count, 'op')} folded", span, f"Folded ops {span}", mark)
    if node.kind == "op":
        op, mark = subgraph.ops[first], marks.get(first, _PLAIN)
        activation = op.options.get("fused_activation_function", "NONE")
        detail = f"#{first} · v{op.version}"
        if activation != "NONE":
            detail += f" · {activation}"
        output = subgraph.tensor_at(op.output_indices[0]) if len(op.output_indices) == 1 else None
        tooltip = f"{op.name} {detail}. {cell_text(mark.note)}"
        return _Face(op.name, detail, tooltip, mark, _type_text(output) if output else "")
    if count > 1:
        return _Face(plural(count, node.kind), "folded", plural(count, node.kind))
    tensor = subgraph.tensors[first]
    signatures = (s for s in subgraph.model.signatures if s.subgraph == subgraph.index)
    keys = (key for s in signatures for key, own in getattr(s, f"{node.kind}s").items() if own == tensor)
    name = next(keys, tensor.name or node.kind)
    # The end of a converter's long name is what tells it from the others.
    short = name if len(name) <= 16 else "…" + name[-15:]
    return _Face(short, _type_text(tensor), f"{node.kind} {name}")


def _type_text(tensor: Tensor) -> str:
    sizes = ("?" if size < 0 else str(size) for size in tensor.shape_signature[:12])
    return f"{tensor.dtype} {'×'.join(sizes)}".strip()  # noqa: RUF001


def _render(folded: Folded, faces: list[_Face]) -> Drawing:
    layout = lay_out(len(folded.nodes), folded.edges)
    width = 2 * round(min(MAX_WIDTH, max([MIN_WIDTH, *(face.width for face in faces)])) / 2)

    def in_pixels(point: Point) -> Point:
        return round(point[0] * (width + GAP)), round(point[1] * ROW_HEIGHT)

    centres = list(map(in_pixels, layout.centres))
    edges = [
        _edge(source, target, [centres[source], *map(in_pixels, bends), centres[target]])
        for source, target, bends in layout.routes
    ]
    nodes = [
        _node(position, node, faces[position], centres[position], width)
        for position, node in enumerate(folded.nodes)
    ]
    ops = frozenset(node.indices[0] for node in folded.nodes if node.kind == "op")
    size = in_pixels((layout.columns, layout.rows))
    return Drawing("".join(edges + nodes), int(size[0]) + 40, int(size[1]), ops)


def _edge(source: int, target: int, points: list[Point]) -> str:
    """Straight through each row, and curved only between rows, where there are no nodes to cross."""
    down = 1 if points[-1][1] > points[0][1] else -1
    half, head = down * NODE_HEIGHT // 2, down * 6
    x, y = points[-1][0], points[-1][1] - half
    path = f"M{points[0][0]} {points[0][1] + half}v{down * STEM}"
    for step, ((x0, y0), (x1, y1)) in enumerate(pairwise(points), 2):
        is_last = step == len(points)
        top = y0 + down * STEM if step == 2 else y0
        bottom = y1 - head if is_last else y1
        middle = (top + bottom) / 2
        end = f"{y1 - half - head}" if is_last else f"{y1 - half}V{y1 + half}"
        path += f"C{x0} {middle:g} {x1} {middle:g} {x1} {end}"
    return (
        f'<g class="edge" data-from="{source}" data-to="{target}"><path class="line" d="{path}"/>'
        f'<path class="head" d="M{x} {y}l-3.5 {-head}h7z"/></g>'
    )


def _node(position: int, node: Box, face: _Face, centre: Point, width: int) -> str:
    room = width - 2 * PADDING
    label = face.mark.label[:18]
    is_terminal = node.kind in ("input", "output")
    box = f'width="{width}" height="{NODE_HEIGHT}" rx="{NODE_HEIGHT // 2 if is_terminal else 5}"'
    start = f'x="{width // 2}" text-anchor="middle"' if is_terminal else f'x="{PADDING}"'
    detail = xml_text(face.detail, max(8, int(room / SMALL_LETTER) - len(label)))
    parts = [
        f"<title>{xml_text(face.tooltip, 300)}</title><rect {box}/>",
        f'<text class="name" {start} y="16">{xml_text(face.name, round(room / NAME_LETTER))}</text>',
        f'<text class="detail" {start} y="31">{detail}</text>',
    ]
    if label:
        parts.append(f'<text class="label" x="{width - PADDING}" y="31">{xml_text(label, 30)}</text>')
    if face.flows:
        flows = xml_text(face.flows, int((width / 2 + 45) / SMALL_LETTER))
        parts.append(f'<text class="flows" x="{width // 2 + 7}" y="{NODE_HEIGHT + 11}">{flows}</text>')
    return (
        f'<g class="node {node.kind} {face.mark.style}" data-node="{position}" data-kind="{node.kind}" '
        f'data-index="{node.indices[0]}" data-last="{node.indices[-1]}" '
        f'transform="translate({centre[0] - width // 2} {centre[1] - NODE_HEIGHT // 2})">{"".join(parts)}</g>'
    )
