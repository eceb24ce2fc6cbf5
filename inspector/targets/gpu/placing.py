"""How both GPU delegates choose their ops (delegates/utils.cc), and the result that both checks give."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from inspector.model.columns import Ints, Mask
from inspector.model.graph import Subgraph
from inspector.targets.findings import Finding
from inspector.targets.placement.nodes import Node, NodeGroups
from inspector.targets.placement.partition import (
    PlacementCheck,
    Split,
    breach_findings,
    op_names,
    split,
    stranded_findings,
)
from inspector.targets.placement.rules import Breach, Breaches, find_breaches


@dataclass(frozen=True, kw_only=True, repr=False)
class GpuPlacementCheck(PlacementCheck):
    """Which ops a GPU would take."""

    view = "gpu"

    miscomputed: tuple[Finding, ...]
    """The findings on ops that the GPU takes, and computes wrongly."""


@dataclass(frozen=True, kw_only=True)
class Delegate:
    breaches: Callable[[Node], Sequence[Breach]]
    failing: frozenset[str]
    """The rules that are tested only as the GPU graph is built. Breaking one fails the whole delegate."""
    miscomputing: frozenset[str]
    """The rules that the delegate never tests. It takes an op that breaks one, and gets it wrong."""
    max_partitions: int
    stranded_remedy: str
    in_a_runtime: bool = True
    """False for the offline check, which reads the file."""

    def refuses(self, breach: Breach) -> bool:
        return breach.certain and not self.takes_despite(breach.rule)

    def takes_despite(self, rule: str) -> bool:
        return rule in self.failing or rule in self.miscomputing


class Placement(NamedTuple):
    delegated: Mask
    findings: list[Finding]


def place(subgraph: Subgraph, delegate: Delegate) -> Placement:
    """The ops that the delegate takes, and the findings on all ops."""
    widening = float16_weight_ops(subgraph)
    folded = subgraph.topology.tensors_of("outputs", widening)
    if delegate.in_a_runtime:
        folded = folded | _constants_without_bytes(subgraph)
    verdicts = find_breaches(NodeGroups(subgraph, folded), delegate.breaches)
    exempt = np.where(widening, len(verdicts.breaches), verdicts.group_of)
    verdicts = Breaches(exempt, [*verdicts.breaches, ()])
    names = op_names(subgraph)
    findings = breach_findings(subgraph, verdicts, names)
    refused = verdicts.where(delegate.refuses)
    if not refused.any():
        return Placement(~refused, findings)

    # Unless it can take every op, the delegate leaves all the widening to the CPU.
    cut = split(subgraph, ~refused & ~widening)
    stages, sizes = cut.accepted_stages()
    limit = delegate.max_partitions
    delegated = cut.ops_in(stages[np.argsort(-sizes, kind="stable")[:limit]])
    # An op that stays on the CPU is never built, so the rules of that step do not reach it.
    findings = [f for f in findings if not delegate.takes_despite(f.kind) or delegated[f.op_index]]
    findings += stranded_findings(
        subgraph,
        cut.accepted & ~delegated,
        _cutters(cut, refused),
        names,
        f"the delegate takes only the {'largest partition' if limit == 1 else f'{limit} largest partitions'}",
        delegate.stranded_remedy,
    )
    return Placement(delegated, findings + _widening_notes(subgraph, widening))


def blockers_of_kind(findings: Sequence[Finding], kinds: frozenset[str]) -> list[Finding]:
    return [finding for finding in findings if finding.kind in kinds and finding.severity == "blocker"]


def float16_weight_ops(subgraph: Subgraph) -> Mask:
    """The DEQUANTIZE ops that only widen a stored constant. The delegate reads the constant instead."""
    weights = subgraph.tensor_columns.typed("float16") & subgraph.tensor_columns.is_constant
    return subgraph.op_columns.named("DEQUANTIZE") & subgraph.topology.ops_touching("inputs", weights)


def _constants_without_bytes(subgraph: Subgraph) -> Mask:
    """Weights in another file, and empty constants such as the shape of a RESHAPE to a scalar."""
    tensors = subgraph.tensor_columns
    is_input = np.isin(np.arange(len(tensors)), subgraph.input_indices)
    unfed: Mask = (subgraph.topology.producers < 0) & ~is_input & ~tensors.is_variable
    if subgraph.model.external_buffers:
        return unfed
    return unfed & tensors.shape.rows_with(tensors.shape.flat == 0)


def _widening_notes(subgraph: Subgraph, widening: Mask) -> list[Finding]:
    note = Finding(
        subgraph=subgraph.index,
        op_index=None,
        name="DEQUANTIZE",
        kind="float16-weights",
        reason="It only widens float16 weights, and stays on the CPU whenever another op does. It runs once.",
        basis="predicted",
        severity="warning",
    )
    return [replace(note, op_index=index) for index in np.flatnonzero(widening).tolist()]


def _cutters(cut: Split, refused: Mask) -> Ints:
    """For each op, the refused op that it waits for; failing that, the next refused op to run."""
    culprits = np.flatnonzero(refused)
    culprits = culprits[np.argsort(cut.stages[culprits], kind="stable")]
    following = culprits[np.minimum(cut.stages[culprits].searchsorted(cut.stages), len(culprits) - 1)]
    return np.where((cut.held_by >= 0) & refused[cut.held_by], cut.held_by, following)
