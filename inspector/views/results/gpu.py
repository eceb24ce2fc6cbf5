"""The prediction for the GPU delegate."""

from inspector.targets.gpu.check import GpuCheck
from inspector.views.render.document import Document, Verdict, describe
from inspector.views.results.placement import placement_blocks, share_verdict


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
