"""Finding, for each activation of one file, the same one in another file of that network."""

from typing import Any

from inspector.diffing.diff import diff
from inspector.diffing.tensor_matching import TensorMatch, uniquely_named
from inspector.model.edit.slicing import Slicer
from inspector.model.signatures import Signature

RECODERS = ("QUANTIZE", "DEQUANTIZE")


def find_counterparts(
    ours: Slicer, theirs: Slicer, signatures: tuple[Signature, Signature]
) -> dict[int, int]:
    """Our tensor indices to theirs.

    Structure comes before names, because a quantizer hands a tensor's name to its bias and numbers the rest.
    """
    if ours is theirs:
        return {tensor: tensor for tensor in ours.activations}
    match = TensorMatch(
        lambda own, other: own.index in ours.activations and other.index in theirs.activations
    )
    match.pair_interfaces(*signatures)
    for their_op, own_op in diff(theirs.model, ours.model).pairs:
        is_here = own_op.subgraph is ours.subgraph and their_op.subgraph is theirs.subgraph
        if is_here and _does_the_same(own_op.name, their_op.name, own_op.options, their_op.options):
            match.pair_in_order(own_op.outputs, their_op.outputs)
    own_activations, their_activations = (
        map(side.tensor, sorted(side.activations)) for side in (ours, theirs)
    )
    match.pair_by_name(uniquely_named(own_activations).values(), their_activations)
    _spread_over_recoders(ours, match.pairs)
    return match.pairs


def _does_the_same(
    name: str, other_name: str, options: dict[str, Any], other_options: dict[str, Any]
) -> bool:
    """A quantizer may drop a fused activation that the range implies, but then the names still agree."""
    fused = "fused_activation_function"
    return name == other_name and name not in RECODERS and options.get(fused) == other_options.get(fused)


def _spread_over_recoders(ours: Slicer, found: dict[int, int]) -> None:
    """Both sides of a QUANTIZE or DEQUANTIZE stand for the same real values."""
    ends = [
        (reads[0], writes[0])
        for name, reads, writes in zip(ours.names, ours.reads, ours.writes, strict=True)
        if name in RECODERS and len(reads) == len(writes) == 1 and {*reads, *writes} <= ours.activations
    ]
    for known, unknown in [*ends, *((after, before) for before, after in reversed(ends))]:
        if known in found:
            found.setdefault(unknown, found[known])
