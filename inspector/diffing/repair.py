"""Undoing greedy choices: where an edge is broken, try the pairing that would keep it."""

from collections.abc import Iterator

import numpy as np

from inspector.diffing.flow import LEVELS
from inspector.diffing.matching import FREE, LOOK_THROUGH, Matching

MAX_ROUNDS = 8


def repair(matching: Matching) -> None:
    a, b = matching.a, matching.b
    for _ in range(MAX_ROUNDS):
        broken = ~matching.kept_edges()
        if not broken.any():
            return
        names = a.labels("named").tolist(), b.labels("named").tolist()
        search = _Search(matching, names)
        ends = np.unique(np.concatenate((a.heads[broken], a.tails[broken]))).tolist()
        improved = [x for end in ends for x, y in search.candidates(end) if search.try_pair(x, y)]
        if not improved:
            return
        matching.spread(names, matching.frontier())


class _Search:
    def __init__(self, matching: Matching, names: tuple[list[int], list[int]]) -> None:
        self.matching, self.names = matching, names
        self.a, self.b = matching.a, matching.b
        self.labels = [(self.a.labels(level), self.b.labels(level)) for level in LEVELS[:-1]]

    def candidates(self, node: int) -> Iterator[tuple[int, int]]:
        """Ops of one name that touch this pair in the same way, but are not paired with each other."""
        a, b, in_b = self.a, self.b, self.matching.in_b
        if (partner := in_b[node]) == FREE:
            return
        pairs = list(zip(a.producers[node], b.producers[partner], strict=False))
        if max(a.consumers.count(node), b.consumers.count(partner)) <= LOOK_THROUGH:
            ours, theirs = {(c, in_b[x]): x for c, x in a.consumers.of(node)}, set(b.consumers.of(partner))
            spare = theirs - ours.keys()
            pairs += [(x, y) for key, x in ours.items() if key not in theirs for c, y in spare if c == key[0]]
        for x, y in pairs:
            if 0 <= x < a.op_count and y >= 0 and in_b[x] != y and self.names[0][x] == self.names[1][y]:
                yield x, y

    def try_pair(self, x: int, y: int) -> bool:
        """Pair the two, and their old partners with each other, if that keeps more of the graph."""
        matching = self.matching
        rival, old = matching.in_a[y], matching.in_b[x]
        before = [(one, other) for one, other in ((x, old), (rival, y)) if FREE not in (one, other)]
        after = [(x, y)]
        if FREE not in (rival, old):
            after.append((rival, old))
        score = self._score(before)
        self._exchange(before, after)
        if self._score(after) > score:
            return True
        self._exchange(after, before)
        return False

    def _exchange(self, old: list[tuple[int, int]], new: list[tuple[int, int]]) -> None:
        for x, _ in old:
            self.matching.part(x)
        for x, y in new:
            self.matching.join(x, y)

    def _score(self, pairs: list[tuple[int, int]]) -> float:
        """The edges that the pairs keep. Each level of likeness is worth a little less than an edge."""
        a, b, in_b = self.a, self.b, self.matching.in_b
        score = 0.0
        for x, y in pairs:
            operands = zip(a.producers[x][:LOOK_THROUGH], b.producers[y], strict=False)
            score += sum(p >= 0 and q >= 0 and in_b[p] == q for p, q in operands)
            readers = {(connection, in_b[reader]) for connection, reader in a.consumers.of(x, LOOK_THROUGH)}
            score += len(readers.intersection(b.consumers.of(y, LOOK_THROUGH)))
            score += 0.75 * sum(bool(ours[x] == theirs[y]) for ours, theirs in self.labels)
            if a.weight_labels[x] == b.weight_labels[y] != 0:
                score += 1.5
        return score
