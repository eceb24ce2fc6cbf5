"""Deciding which subgraph of one model is which of another, and what differs in how they are reached."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from inspector.diffing.alignment import align
from inspector.diffing.changes import Change
from inspector.diffing.flow import Flow
from inspector.diffing.matching import FREE, Matching
from inspector.diffing.op_changes import op_change
from inspector.model.calls import SubgraphCall
from inspector.model.columns import Side
from inspector.model.digests import ModelDigests
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.wording import plural


class ModelAlignment:
    """Subgraphs pair by signature key, then by who calls them, and failing that by content and name."""

    def __init__(self, a: Model, b: Model) -> None:
        self.a, self.b = a, b
        self._flows_a, self._flows_b = _flows(a), _flows(b)
        self._calls_a, self._calls_b = _calls_by_subgraph(a), _calls_by_subgraph(b)
        self.matchings: dict[int, Matching] = {}
        """By the subgraph's index in `a`."""
        self._taken: set[int] = set()

        keys = {signature.key: signature.subgraph for signature in b.signatures}
        for signature in a.signatures:
            self._pair(signature.subgraph, keys.get(signature.key, -1))
        self._pair(0, 0)
        for key in (_content, _name, _op_names):
            self._pair_by(key)
        rest_a, rest_b = self._unpaired()
        if len(rest_a) == len(rest_b) == 1 and not (a.callers.get(rest_a[0]) or b.callers.get(rest_b[0])):
            self._pair(rest_a[0], rest_b[0])

    def _unpaired(self) -> tuple[list[int], list[int]]:
        return (
            [index for index in range(len(self._flows_a)) if index not in self.matchings],
            [index for index in range(len(self._flows_b)) if index not in self._taken],
        )

    def _pair(self, first: int, second: int) -> None:
        pending = [(first, second)]
        for one, other in pending:
            exist = 0 <= one < len(self._flows_a) and 0 <= other < len(self._flows_b)
            if exist and one not in self.matchings and other not in self._taken:
                self.matchings[one] = align(self._flows_a[one], self._flows_b[other])
                self._taken.add(other)
                pending += [(x.callee, y.callee) for x, y in self._paired_calls(one) if x and y]

    def _pair_by(self, key: Callable[[Flow], Hashable]) -> None:
        rest_a, rest_b = self._unpaired()
        candidates = defaultdict(list)
        for index in reversed(rest_b):
            candidates[key(self._flows_b[index])].append(index)
        # Callers go first, so that they can lead the way to what they call.
        for index in sorted(rest_a, key=lambda index: index in self.a.callers):
            others = candidates[key(self._flows_a[index])]
            while others and index not in self.matchings:
                self._pair(index, others.pop())

    def _paired_calls(self, index: int) -> Iterator[tuple[SubgraphCall | None, SubgraphCall | None]]:
        matching = self.matchings[index]
        ours, theirs = self._calls_a[index], self._calls_b[matching.b.subgraph.index]
        for (op, role), call in ours.items():
            if matching.in_b[op] != FREE:
                yield call, theirs.get((matching.in_b[op], role))
        for (op, role), call in theirs.items():
            if matching.in_a[op] != FREE and (matching.in_a[op], role) not in ours:
                yield None, call

    def partner(self, index: int) -> int | None:
        return self.matchings[index].b.subgraph.index if index in self.matchings else None

    def changes(self) -> Iterator[Change]:
        rest_a, rest_b = self._unpaired()
        for index in rest_a:
            yield Change("subgraph", f"subgraph {index}", _summary(self._flows_a[index]), None)
        for index in rest_b:
            yield Change("subgraph", f"subgraph {index}", None, _summary(self._flows_b[index]))
        if self.partner(0):
            # An interpreter runs subgraph 0 unless it is given a signature.
            summaries = _summary(self._flows_a[0]), _summary(self._flows_b[0])
            yield Change("subgraph", "subgraph 0", *summaries, "the one that runs by default")
        for index in self.matchings:
            yield from self._call_changes(index)
        yield from self._signature_changes()

    def _call_changes(self, index: int) -> Iterator[Change]:
        matching = self.matchings[index]
        for one, other in self._paired_calls(index):
            before, after = (call.callee if call else None for call in (one, other))
            if one:
                x, role = one.op.index, one.role
            elif other:
                x, role = matching.in_a[other.op.index], other.role
            op_a, op_b = matching.a.subgraph.ops[x], matching.b.subgraph.ops[matching.in_b[x]]
            both_dangle = before == after and before not in range(len(self._flows_a))
            is_kept = (
                before is not None and after is not None and (self.partner(before) == after or both_dangle)
            )
            if op_a.name == op_b.name and not is_kept:
                yield op_change("option", op_a, op_b, before, after, role)

    def _signature_changes(self) -> Iterator[Change]:
        ours, theirs = ({s.key: s for s in model.signatures} for model in (self.a, self.b))
        for key, one in ours.items():
            other = theirs.pop(key, None)
            if other is None:
                moved_to = (
                    k for k, s in theirs.items() if k not in ours and s.subgraph == self.partner(one.subgraph)
                )
                other = theirs.pop(next(moved_to, key), None)
                yield Change("signature", f"signature {key}", key, other and other.key, "key")
            if other is not None and self.partner(one.subgraph) != other.subgraph:
                yield Change("signature", f"signature {key}", one.subgraph, other.subgraph, "subgraph")
            elif other is not None:
                yield from self._alias_changes(one, other)
        for key in theirs:
            yield Change("signature", f"signature {key}", None, key, "key")

    def _alias_changes(self, one: Signature, other: Signature) -> Iterator[Change]:
        matching = self.matchings[one.subgraph]
        for role in ("inputs", "outputs"):
            before, after = _aliases(matching.a, one, role), _aliases(matching.b, other, role)
            first = getattr(matching.a, role).start
            for x in getattr(matching.a, role):
                y = matching.in_b[x]
                if y != FREE and before[x] != after[y]:
                    field = f"{role[:-1]} {x - first}"
                    yield Change("signature", f"signature {one.key}", before[x], after[y], field)


def _aliases(flow: Flow, signature: Signature, side: Side) -> dict[int, str | None]:
    """What the signature itself calls each input or output. A tensor's own name does not count."""
    names = defaultdict(list)
    for index, name in flow.subgraph.model.signature_aliases(signature.key, side):
        names[index].append(name)
    aliases: dict[int, str | None] = {}
    for node in getattr(flow, side):
        tensor = flow.interface_tensor(node)
        own = sorted(names[tensor.index]) if tensor else []
        aliases[node] = ", ".join(own) or None
    return aliases


def _flows(model: Model) -> list[Flow]:
    digests = ModelDigests(model)
    return [Flow(subgraph, digests) for subgraph in model.subgraphs]


def _calls_by_subgraph(model: Model) -> defaultdict[int, dict[tuple[int, str], SubgraphCall]]:
    calls: defaultdict[int, dict[tuple[int, str], SubgraphCall]] = defaultdict(dict)
    for call in model.calls:
        calls[call.op.subgraph.index][call.op.index, call.role] = call
    return calls


def _content(flow: Flow) -> Hashable:
    return int(flow.with_neighbours(flow.labels("exact")).sum())


def _name(flow: Flow) -> Hashable:
    return flow.subgraph.name or flow


def _op_names(flow: Flow) -> Hashable:
    return int(flow.labels("named").sum())


def _summary(flow: Flow) -> str:
    return f"{flow.subgraph.name or 'unnamed'} ({plural(flow.op_count, 'op')})"
