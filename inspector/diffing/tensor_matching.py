"""Finding the same tensor in two files of one network: at their inputs and outputs, and inside."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from inspector.model.graph import Tensor
from inspector.model.signatures import Signature


def in_returned_order(names: Iterable[str]) -> list[str] | None:
    """Outputs as the converted function returned them, if TensorFlow's numbering of them says."""
    found = [re.fullmatch(r"output_(\d{1,9})|Identity(?:_(\d{1,9}))?", name) for name in names]
    numbered = {int(match[1] or match[2] or 0): match[0] for match in found if match}
    return [numbered[number] for number in sorted(numbered)] if len(numbered) == len(found) else None


def match_names(ours: Mapping[str, Tensor], theirs: Mapping[str, Tensor]) -> dict[str, str]:
    """Our name to theirs: by signature name, then by tensor name, and a sole one with a sole one.

    Never by position, since converters reorder them. What a newer converter calls x and output_1, an
    older one calls serving_default_x:0 and Identity_1.
    """
    if len(ours) == len(theirs) == 1:
        return dict(zip(ours, theirs, strict=True))
    matched = {name: name for name in ours if name in theirs}
    free = {tensor.name: name for name, tensor in theirs.items() if name not in matched and tensor.name}
    for name, tensor in ours.items():
        if name not in matched and (other := free.pop(tensor.name, None) or free.pop(name, None)):
            matched[name] = other
    own_order, their_order = in_returned_order(ours), in_returned_order(theirs)
    if not matched and own_order and their_order and len(ours) == len(theirs):
        return dict(zip(own_order, their_order, strict=True))
    bare = {_bare(name): name for name in theirs.keys() - matched.values()}
    return matched | {n: bare.pop(_bare(n)) for n in ours if n not in matched and _bare(n) in bare}


def _bare(name: str) -> str:
    return name.removeprefix("serving_default_").removesuffix(":0")


class TensorMatch:
    """Pairs the tensors of one subgraph with those of another. The first pairing of a tensor stands."""

    def __init__(self, may_pair: Callable[[Tensor, Tensor], bool]) -> None:
        self._may_pair = may_pair
        self.pairs: dict[int, int] = {}
        """Our tensor indices to theirs."""

    def pair(self, own: Tensor | None, other: Tensor | None) -> None:
        if own is None or other is None or not self._may_pair(own, other):
            return
        # An output that a custom op sizes may be stored with no shape.
        if own.shape == other.shape or not own.shape or not other.shape:
            self.pairs.setdefault(own.index, other.index)

    def pair_in_order(self, own: Iterable[Tensor | None], others: Iterable[Tensor | None]) -> None:
        for tensors in zip(own, others, strict=False):
            self.pair(*tensors)

    def pair_interfaces(self, own: Signature, other: Signature) -> None:
        for ours, theirs in ((own.inputs, other.inputs), (own.outputs, other.outputs)):
            for name, their_name in match_names(ours, theirs).items():
                self.pair(ours[name], theirs[their_name])

    def pair_by_name(self, own: Iterable[Tensor], others: Iterable[Tensor]) -> None:
        """A name that is empty, or that repeats among the others, says nothing."""
        named = uniquely_named(others)
        for tensor in own:
            self.pair(tensor, named.get(tensor.name))


def uniquely_named(tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    named = [(tensor.name, tensor) for tensor in tensors]
    counts = Counter(name for name, _ in named)
    return {name: tensor for name, tensor in named if name and counts[name] == 1}
