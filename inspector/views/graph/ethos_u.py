"""The overlay of Vela's placement."""

from inspector.model.model import Model
from inspector.runtimes.vela.result import EthosUCheck
from inspector.views.graph.marks import Mark, Overlay
from inspector.views.graph.overlays import blockers, overlay_of, placement, require_same


@overlay_of.register
def _(check: EthosUCheck, model: Model) -> Overlay:
    if check.refusals:  # Vela placed nothing, or placed it for another NPU
        require_same(check.model, model)
        return blockers(check)
    overlay = placement(check, model)
    marks = {subgraph.index: dict(overlay.of(subgraph.index)) for subgraph in model.subgraphs}
    removed = Mark(
        "unknown", "removed by Vela", "removed", "Nothing reads it, or Vela computed it in advance."
    )
    for op in check.removed:
        marks[op.subgraph.index][op.index] = removed
    return Overlay(overlay.title, marks, overlay.summary, check)
