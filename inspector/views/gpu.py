"""The prediction for the GPU delegate."""

from collections.abc import Iterable

from inspector.targets.gpu import GpuCheck
from inspector.targets.node_rules import Rule
from inspector.views.document import Document, Table, Verdict, describe
from inspector.views.placement import placement_blocks, share_verdict


def rules_document(title: str, rules: Iterable[Rule]) -> Document:
    rows = [[rule.id, rule.ops.replace(" ", ", ") or "every op", rule.needs, rule.remedy] for rule in rules]
    return Document(title, [Table(["Rule", "Ops", "Needs", "What would fix it"], rows)])


@describe.register
def _(check: GpuCheck) -> Document:
    lead = share_verdict(check.partitions, "gpu", "Predicted")
    if check.refusals:
        lead = Verdict("Predicted: the delegate fails to apply, so nothing runs on the GPU.", "bad")
    rules = "TensorFlow's offline rules alone" if check.offline else "the rules in the delegate's source"
    source = f"Predicted from {rules}, with {check.broadcast} broadcasting. Nothing was run on a GPU."
    return Document(
        f"{check.model.name} on the GPU delegate", [lead, *placement_blocks(check, "gpu"), source]
    )
