"""Finding, for each activation of one file, the same one in another file of that network."""

from collections import Counter
from typing import Any

from inspector.diffing.diff import diff
from inspector.diffing.tensor_matching import match_names
from inspector.model.edit.slicing import Slicer
from inspector.model.graph import Tensor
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
    found: dict[int, int] = {}

    def pair(own: Tensor | None, other: Tensor | None) -> None:
        if not (own and other and own.index in ours.activations and other.index in theirs.activations):
            return
        # An output that a custom op sizes may be stored with no shape.
        if own.shape == other.shape or not own.shape or not other.shape:
            found.setdefault(own.index, other.index)

    one, other = signatures
    for own_ends, their_ends in ((one.inputs, other.inputs), (one.outputs, other.outputs)):
        for name, their_name in match_names(own_ends, their_ends).items():
            pair(own_ends[name], their_ends[their_name])
    for their_op, own_op in diff(theirs.model, ours.model).pairs:
        is_here = own_op.subgraph is ours.subgraph and their_op.subgraph is theirs.subgraph
        if is_here and _does_the_same(own_op.name, their_op.name, own_op.options, their_op.options):
            for tensors in zip(own_op.outputs, their_op.outputs, strict=False):
                pair(*tensors)
    their_names = _unique_names(theirs)
    for name, tensor in _unique_names(ours).items():
        pair(tensor, their_names.get(name))
    _spread_over_recoders(ours, found)
    return found


def _does_the_same(
    name: str, other_name: str, options: dict[str, Any], other_options: dict[str, Any]
) -> bool:
    """A quantizer may drop a fused activation that the range implies, but then the names still agree."""
    fused = "fused_activation_function"
    return name == other_name and name not in RECODERS and options.get(fused) == other_options.get(fused)


def _unique_names(slicer: Slicer) -> dict[str, Tensor]:
    tensors = [slicer.tensor(index) for index in sorted(slicer.activations)]
    counts = Counter(tensor.name for tensor in tensors)
    return {tensor.name: tensor for tensor in tensors if tensor.name and counts[tensor.name] == 1}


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
