"""A diff as an overlay, on either of its models."""

from collections import defaultdict

from inspector.diffing.changes import Change
from inspector.diffing.diff import Diff
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.views.graph.marks import Mark, Overlay
from inspector.views.graph.overlays import Marks, headline, is_same, overlay_of, require_same
from inspector.views.results.diff import change_text, kind_title

_NOTED = 4


@overlay_of.register
def _(result: Diff, model: Model) -> Overlay:
    is_before = model is result.a or not is_same(model, result.b)
    require_same(result.a if is_before else result.b, model)
    return changes_overlay(result, is_before=is_before)


def changes_overlay(result: Diff, *, is_before: bool) -> Overlay:
    by_op: dict[Op, list[Change]] = defaultdict(list)
    for change in result.changes:
        if op := change.op_before if is_before else change.op_after:
            by_op[op].append(change)
    marks: Marks = defaultdict(dict)
    for op, changes in by_op.items():
        marks[op.subgraph.index][op.index] = _mark(changes)
    title = f"changes {f'to {result.b.name}' if is_before else f'from {result.a.name}'}"
    return Overlay(title, marks, headline(result), result)


def _mark(changes: list[Change]) -> Mark:
    kinds = list(dict.fromkeys(change.kind for change in changes))
    note = "; ".join(f"{kind_title(change.kind)}: {change_text(change)}" for change in changes[:_NOTED])
    if len(changes) > _NOTED:
        note += f"; and {len(changes) - _NOTED:,} more"
    if "added" in kinds:
        return Mark("good", "+ added", "+ added", note, is_finding=True)
    if "removed" in kinds:
        return Mark("bad", "- removed", "- removed", note, is_finding=True)
    label = kind_title(kinds[0]) if len(kinds) == 1 else f"{len(changes):,} changes"
    return Mark("warning", "~ changed", f"~ {label}", note, is_finding=True)
