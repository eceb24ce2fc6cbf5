"""The one drawing of a graph. The explorer shows it live; `picture` frames it for a file."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from inspector.views.graph.faces import NAME_LETTER, PADDING, SMALL_LETTER, Face, Faces
from inspector.views.graph.folding import Box, Folded, Wiring
from inspector.views.graph.layout import is_affordable
from inspector.views.graph.marks import Overlay
from inspector.views.graph.members import Group
from inspector.views.graph.nesting import NODE_HEIGHT, Rectangle, Stretch, place
from inspector.views.render.document import printable

MIN_WIDTH, MAX_WIDTH = 140, 230
STEM = 10
"""An edge leaves its node straight down for this far, beside the words on what it carries."""
_HEAD = 6
_MARGIN = 14


@dataclass(frozen=True)
class Drawing:
    markup: str
    width: int
    height: int
    boxes: Sequence[Box]

    @property
    def ops(self) -> frozenset[int]:
        """The positions of those that have a node of their own."""
        return frozenset(box.indices[0] for box in self.boxes if box.kind == "op")


def draw_around(wiring: Wiring, overlay: Overlay, focus: Sequence[int], budget: int) -> Drawing:
    """About `budget` ops around `focus`, or fewer if their edges are too many to lay out."""
    folded = wiring.fold(wiring.neighbourhood(focus, budget))
    while budget > 1 and not is_affordable(len(folded.nodes), folded.edges):
        budget = min(budget, wiring.op_count) // 2
        folded = wiring.fold(wiring.neighbourhood(focus, budget))
    return _render(folded, Faces(wiring.outline, overlay))


def draw_groups(
    wiring: Wiring, overlay: Overlay, opened: Collection[Group], faces: Faces | None = None
) -> Drawing:
    """The whole subgraph, with every group closed but these. Many drawings can share their `faces`."""
    return _render(wiring.overview(opened), faces or Faces(wiring.outline, overlay))


def xml_text(text: str, limit: int) -> str:
    """One line, cut to `limit` characters, with nothing that XML would read or refuse."""
    line = " ".join(printable(text[: 2 * limit]).split())
    return escape(line if len(line) <= limit else line[: limit - 1] + "…")


def _render(folded: Folded, known: Faces) -> Drawing:
    faces = [known.of_box(box) for box in folded.nodes]
    width = 2 * round(min(MAX_WIDTH, max([MIN_WIDTH, *(face.width for face in faces)])) / 2)
    placed = place(folded, width)
    frames = [_frame(group, known.of(group), spot) for group, spot in placed.frames]
    edges = [_edge(*route) for route in placed.routes]
    nodes = [
        _node(number, box, faces[number], placed.boxes[number]) for number, box in enumerate(folded.nodes)
    ]
    # Titles come after the edges, which would otherwise cross them out.
    parts = [*(paper for paper, _ in frames), *edges, *(title for _, title in frames), *nodes]
    markup = f'<g transform="translate({_MARGIN} {_MARGIN})">{"".join(parts)}</g>'
    return Drawing(
        markup, round(placed.width) + 2 * _MARGIN + 24, round(placed.height) + 2 * _MARGIN, folded.nodes
    )


def _edge(source: int, target: int, way: list[Stretch]) -> str:
    """Straight through each row, and curved only between rows, where there are no nodes to cross."""
    first, last = way[0], way[-1]
    way = [first._replace(bottom=max(first.bottom, first.top + STEM)), *way[1:]]
    way[-1] = last._replace(top=min(last.top, last.bottom - _HEAD))
    path = f"M{first.x:.0f} {first.top:.0f}V{way[0].bottom:.0f}"
    for above, below in pairwise(way):
        middle = (above.bottom + below.top) / 2
        if round(above.x) != round(below.x):
            path += f"C{above.x:.0f} {middle:.0f} {below.x:.0f} {middle:.0f} {below.x:.0f} {below.top:.0f}"
        path += f"V{below.bottom:.0f}"
    # An edge against the order, as between two groups that feed each other, points up.
    x, y, head = (last.x, last.bottom, _HEAD) if source < target else (first.x, first.top, -_HEAD)
    return (
        f'<g class="edge" data-from="{source}" data-to="{target}"><path class="line" d="{path}"/>'
        f'<path class="head" d="M{x:.0f} {y:.0f}l-3.5 {-head}h7z"/></g>'
    )


def _frame(group: Group, face: Face, spot: Rectangle) -> tuple[str, str]:
    """What lies under the members, and the title that closes it."""
    start = f'data-group="{group.key}" transform="translate({spot.left:.0f} {spot.top:.0f})"'
    paper = f'<g class="frame" {start}><rect width="{spot.width:.0f}" height="{spot.height:.0f}" rx="8"/></g>'
    name = xml_text(face.name, round((spot.width - 30) / NAME_LETTER))
    length = min(spot.width, len(face.name) * NAME_LETTER + 30)
    title = (
        f'<g class="title" {start}><title>{xml_text(face.tooltip, 300)}</title>'
        f'<rect width="{length:.0f}" height="22" rx="8"/><path class="head" d="M9 9h8l-4 6z"/>'
        f'<text class="name" x="22" y="16">{name}</text></g>'
    )
    return paper, title


def _node(position: int, box: Box, face: Face, spot: Rectangle) -> str:
    width, label = int(spot.width), face.mark.label[:18]
    room = width - 2 * PADDING
    is_terminal = box.kind in ("input", "output")
    size = f'width="{width}" height="{NODE_HEIGHT}" rx="{NODE_HEIGHT // 2 if is_terminal else 5}"'
    start = f'x="{width // 2}" text-anchor="middle"' if is_terminal else f'x="{PADDING}"'
    detail = xml_text(face.detail, max(8, int(room / SMALL_LETTER) - len(label)))
    name = xml_text(face.name, round(room / NAME_LETTER))
    parts = [
        f"<title>{xml_text(face.tooltip, 300)}</title><rect {size}/>",
        f'<text class="name" {start} y="{16 if detail else 23}">{name}</text>',
        f'<text class="detail" {start} y="31">{detail}</text>',
    ]
    if label:
        parts.append(f'<text class="label" x="{width - PADDING}" y="31">{xml_text(label, 30)}</text>')
    if face.flows:
        flows = xml_text(face.flows, int((width / 2 + 45) / SMALL_LETTER))
        parts.append(f'<text class="flows" x="{width // 2 + 7}" y="{NODE_HEIGHT + 11}">{flows}</text>')
    what = f'data-index="{box.indices[0]}"'
    if box.group:
        what = f'data-group="{box.group.key}"'
        parts += [
            f'<path class="line" d="M5 -3H{width - 2}q5 0 5 5V{NODE_HEIGHT - 5}"/>',
            *_share_bars(face, width),
        ]
    return (
        f'<g class="node {box.kind} {face.mark.style}" data-node="{position}" data-kind="{box.kind}" {what} '
        f'transform="translate({spot.left:.0f} {spot.top:.0f})">{"".join(parts)}</g>'
    )


def _share_bars(face: Face, width: int) -> list[str]:
    bars, left = [], 4.0
    for style, share in sorted(face.shares):
        length = share * (width - 8)
        if style != "plain":
            box = f'x="{left:.1f}" y="{NODE_HEIGHT - 4}" width="{max(length, 2):.1f}" height="3"'
            bars.append(f'<g class="share {style}"><rect {box}/></g>')
            left += length
    return bars
