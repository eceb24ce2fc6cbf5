"""The predictions for the classic GPU delegate and for LiteRT's GPU accelerator."""

from inspector.targets.gpu.check import GpuCheck
from inspector.targets.gpu.placing import GpuPlacementCheck
from inspector.targets.litert_gpu.check import LitertGpuCheck
from inspector.targets.litert_gpu.ops import MEASURED_RELEASE
from inspector.targets.registry import device_title
from inspector.views.render.document import Block, Document, Verdict, describe
from inspector.views.results.placement import (
    causes_table,
    placement_blocks,
    share_text,
    share_verdict,
)
from inspector.wording import plural


@describe.register
def _(check: GpuCheck) -> Document:
    rules = "TensorFlow's offline rules alone" if check.offline else "the rules in the delegate's source"
    source = f"Predicted from {rules}, with {check.broadcast} broadcasting. Nothing was run on a GPU."
    blocks = _blocks(check, "the delegate fails to apply, so nothing runs on the GPU")
    return Document(f"{check.model.name} on the GPU delegate", [*blocks, source])


@describe.register
def _(check: LitertGpuCheck) -> Document:
    source = (
        f"Predicted from the rules of LiteRT {MEASURED_RELEASE}'s accelerator. Nothing was run. To measure "
        f'the split and the results, use `compare(model, on=["litert", "{check.target}"])`.'
    )
    blocks = _blocks(check, "LiteRT cannot create this model for the GPU")
    return Document(f"{check.model.name} on the {device_title(check.target)}", [*blocks, source])


def _blocks(check: GpuPlacementCheck, when_refused: str) -> list[Block]:
    lead = share_verdict(check.partitions, check.target, "Predicted")
    if check.refusals:
        lead = Verdict(f"Predicted: {when_refused}.", "bad")
    elif check.miscomputed:
        wrong = plural(len({finding.places for finding in check.miscomputed}), "op")
        share = share_text(check.partitions, check.target)
        lead = Verdict(f"Predicted: {share}, which computes {wrong} wrongly.", "bad")
    miscomputed = causes_table(check.miscomputed, "Ops that the GPU takes, and computes wrongly")
    rest = list(placement_blocks(check, check.target, told=check.miscomputed))
    return [lead, *rest, *miscomputed] if check.refusals else [lead, *miscomputed, *rest]
