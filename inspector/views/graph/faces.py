"""The words on each box of a picture."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.source_layers import layer_name
from inspector.views.graph.adoption import UNPACKERS
from inspector.views.graph.bundling import MAX_TITLE
from inspector.views.graph.folding import Box
from inspector.views.graph.kinds import is_layer
from inspector.views.graph.marks import PLAIN, Mark, Overlay
from inspector.views.graph.members import Group, Member
from inspector.views.graph.outline import COMPOSITE, Outline, composite_name
from inspector.views.render.document import cell_text
from inspector.wording import plural

PADDING = 9
NAME_LETTER, SMALL_LETTER = 7.6, 5.8
"""A generous width of one character, in pixels: there is no font to measure."""


@dataclass(frozen=True)
class Face:
    name: str
    detail: str
    tooltip: str
    mark: Mark = PLAIN
    flows: str = ""
    shares: tuple[tuple[str, float], ...] = ()
    """For a group whose ops differ in colour: each style, with its share of them."""

    @property
    def width(self) -> float:
        below = (len(self.detail) + len(self.mark.label) + 3) * SMALL_LETTER
        letter = NAME_LETTER + 0.6 if self.name.isupper() else NAME_LETTER
        return max(len(self.name) * letter, below) + 2 * PADDING


class Faces:
    """Each is made once: a saved page draws the same large groups in a thousand views."""

    def __init__(self, outline: Outline, overlay: Overlay) -> None:
        self._outline, self._overlay = outline, overlay
        self._made: dict[Member, Face] = {}

    def of_box(self, box: Box) -> Face:
        if box.kind in ("input", "output"):
            return _terminal_face(self._outline.subgraph, box)
        return self.of(box.group or box.indices[0])

    def of(self, member: Member) -> Face:
        outline, overlay = self._outline, self._overlay
        if member in self._made:
            return self._made[member]
        if isinstance(member, Group):
            face = _group_face(outline, member, overlay)
        else:
            mark = overlay.along(outline).get(member, PLAIN)
            face = _op_face(outline.op(member), mark, is_opened=member in outline.composites)
        self._made[member] = face
        return face


def _terminal_face(subgraph: Subgraph, box: Box) -> Face:
    if len(box.indices) > 1:
        name = plural(len(box.indices), box.kind)
        return Face(name, "", name)
    tensor = subgraph.tensors[box.indices[0]]
    signatures = (s for s in subgraph.model.signatures if s.subgraph == subgraph.index)
    keys = (key for s in signatures for key, own in getattr(s, f"{box.kind}s").items() if own == tensor)
    name = next(keys, tensor.name or box.kind)
    return Face(by_its_end(name, 16), _type_text(tensor), f"{box.kind} {name}")


def _group_face(outline: Outline, group: Group, overlay: Overlay) -> Face:
    marks, detail = overlay.of_group(outline, group), plural(len(group.ops), "op")
    if group.kind == "stack" and group.parts and len(group.parts) < len(group.ops):
        detail = f"{len(group.parts)} alike · {detail}"
    elif group.kind == "composite":
        detail = f"composite of {plural(len(group.ops) - 1, 'op')}"
    elif not group.is_named and group.kind != "stack":
        detail += f" · {_main_ops(outline, group)}"
    styles = Counter(mark.style for mark in marks)
    shares = tuple((style, count / len(marks)) for style, count in styles.items()) if len(styles) > 1 else ()
    mark = overlay.roll_up(marks)
    tooltip = f"{group.title}: {detail}. {cell_text(mark.note)}"
    return Face(by_its_end(group.title, MAX_TITLE), detail, tooltip, mark, _leaving(outline, group), shares)


def _main_ops(outline: Outline, group: Group) -> str:
    """For a group whose title says nothing of what it does: its commonest layer, or else its commonest op."""
    counts = Counter(outline.op_names[group.ops].tolist())
    name = max(counts, key=lambda each: (is_layer(each), each not in UNPACKERS, counts[each]))
    return f"{counts[name]:,} {name}"


def _leaving(outline: Outline, group: Group) -> str:
    """Its edges all start at one point, so one tensor's type there would pass for that of each."""
    is_inside = np.zeros(len(outline), bool)
    is_inside[group.ops] = True
    tensors = np.flatnonzero(outline.flow.handed_on(is_inside))
    if len(tensors) == 1:
        return _type_text(outline.tensor(int(tensors[0])))
    return plural(len(tensors), "tensor") if len(tensors) else ""


def _op_face(op: Op, mark: Mark, is_opened: bool) -> Face:
    """A composite that `is_opened` hands its inputs to its decomposition, and shows no output."""
    options = op.options
    detail = f"#{op.index} · v{op.version}"
    if (activation := options.get("fused_activation_function", "NONE")) != "NONE":
        detail += f" · {activation}"
    if op.name == COMPOSITE:
        detail += f" · {composite_name(op)}"
    tooltip = f"{op.name} {detail} {layer_name(op)}. {cell_text(mark.note)}"
    return Face(op.name, detail, tooltip, mark, "" if is_opened else _flows(op))


def by_its_end(name: str, limit: int) -> str:
    """The end of a converter's long name is what tells it from the others."""
    return name if len(name) <= limit else "…" + name[1 - limit :]


def _flows(op: Op) -> str:
    output = op.subgraph.tensor_at(op.output_indices[0]) if len(op.output_indices) == 1 else None
    return _type_text(output) if output else ""


def _type_text(tensor: Tensor) -> str:
    sizes = ("?" if size < 0 else str(size) for size in tensor.shape_signature[:12])
    return f"{tensor.dtype} {'×'.join(sizes)}".strip()  # noqa: RUF001
