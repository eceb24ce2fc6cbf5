"""A row of a delegate's rule table, and the judging of a subgraph by such a table."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inspector.model.columns import Ints, Mask
from inspector.targets.placement.nodes import Node, NodeGroups


@dataclass(frozen=True)
class Rule:
    id: str
    """The `kind` of the findings that it gives."""
    ops: str
    """Names, separated by spaces. Empty for a rule on every op."""
    needs: str
    """Completes "It needs ..."."""
    remedy: str
    holds: Callable[[Node], object]
    found: Callable[[Node], str] = str
    """Completes "It has ...". By default, the node's operands."""
    certain: bool = True
    """False where the evidence is thin or conflicts. Breaking such a rule only raises a doubt."""


class Breach(NamedTuple):
    rule: str
    reason: str
    remedy: str
    certain: bool = True


def option_values(*names: str) -> Callable[[Node], str]:
    return lambda node: ", ".join(f"{name} = {node.option(name)}" for name in names)


class RuleTable:
    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = tuple(rules)
        self._general = [rule for rule in self.rules if not rule.ops]
        self._by_op: dict[str, list[Rule]] = {}
        for rule in self.rules:
            for name in rule.ops.split():
                self._by_op.setdefault(name, list(self._general)).append(rule)

    def breaches(self, node: Node) -> list[Breach]:
        return [
            Breach(rule.id, f"It needs {rule.needs}. It has {rule.found(node)}.", rule.remedy, rule.certain)
            for rule in self._by_op.get(node.name, self._general)
            if not rule.holds(node)
        ]


@dataclass(frozen=True)
class Breaches:
    """What each op of a subgraph breaks."""

    group_of: Ints
    breaches: Sequence[Sequence[Breach]]
    """For each group of ops that look alike."""

    def where(self, test: Callable[[Breach], bool]) -> Mask:
        """The ops that have such a breach."""
        return np.array([any(map(test, group)) for group in self.breaches], bool)[self.group_of]

    def of(self, index: int) -> Sequence[Breach]:
        return self.breaches[self.group_of.item(index)]


def find_breaches(nodes: NodeGroups, breaches: Callable[[Node], Sequence[Breach]]) -> Breaches:
    return Breaches(nodes.group_of, [breaches(node) for node in nodes])
