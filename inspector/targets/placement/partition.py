"""How TFLite splits a graph between a delegate and the CPU, and the result that says where each op runs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from inspector.model.columns import Ints, Mask
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.targets.findings import Check, Finding
from inspector.targets.placement.rules import Breaches
from inspector.wording import plural

Device: TypeAlias = str
"""'cpu', or the name of a target."""

CONTROL_FLOW = ("IF", "WHILE", "CALL_ONCE", "STABLEHLO_WHILE")


@dataclass(frozen=True, slots=True, repr=False)
class Partition:
    """Ops that run on one device with no hand-over between them. They need not be adjacent in the file."""

    subgraph: int
    device: Device
    op_indices: tuple[int, ...]
    _graph: Subgraph = field(compare=False)

    @property
    def ops(self) -> tuple[Op, ...]:
        return tuple(Op(self._graph, index) for index in self.op_indices)

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        """The tensors that it is handed, constants aside."""
        inside, graph = self._inside, self._graph
        handed = graph.topology.tensors_of("inputs", inside) & ~graph.topology.tensors_of("outputs", inside)
        return self._tensors(handed & ~graph.tensor_columns.is_constant)

    @property
    def outputs(self) -> tuple[Tensor, ...]:
        """The tensors that it hands on, to another partition or out of the subgraph."""
        return self._tensors(self._graph.topology.handed_on(self._inside))

    @property
    def op_names(self) -> tuple[str, ...]:
        """The kinds of op in it, in order of first use."""
        indices = np.array(self.op_indices, np.intp)
        _, first = np.unique(self._graph.op_columns.opcode_index[indices], return_index=True)
        return tuple(dict.fromkeys(Op(self._graph, index).name for index in indices[np.sort(first)].tolist()))

    @property
    def _inside(self) -> Mask:
        inside = np.zeros(len(self._graph.ops), bool)
        inside[list(self.op_indices)] = True
        return inside

    def _tensors(self, wanted: Mask) -> tuple[Tensor, ...]:
        return tuple(Tensor(self._graph, index) for index in np.flatnonzero(wanted).tolist())

    def __repr__(self) -> str:
        count = len(self.op_indices)
        return f"<Partition of subgraph {self.subgraph} on {self.device}: {plural(count, 'op')}>"


def ops_on_cpu(partitions: Iterable[Partition]) -> tuple[Op, ...]:
    ops = [op for partition in partitions if partition.device == "cpu" for op in partition.ops]
    return tuple(sorted(ops, key=lambda op: (op.subgraph.index, op.index)))


@dataclass(frozen=True, kw_only=True, repr=False)
class PlacementCheck(Check):
    """A prediction of where each op runs. It is `ok` when nothing keeps an op from the accelerator."""

    view = "placement"

    partitions: tuple[Partition, ...]
    """In the order in which they run. All on the CPU, if there are `refusals`."""
    refusals: tuple[Finding, ...]
    """The findings for which the whole model is refused, and not just one op."""
    if_accepted: tuple[Partition, ...]
    """The partitions once the `refusals` are fixed. Equal to `partitions` when there are none."""

    @cached_property
    def on_cpu(self) -> tuple[Op, ...]:
        return ops_on_cpu(self.partitions)

    @property
    def stranded(self) -> tuple[Op, ...]:
        """The ops that break no rule, and stay on the CPU because of where they are."""
        return tuple(
            self.model.subgraphs[finding.subgraph or 0].ops[finding.op_index or 0]
            for finding in self.findings
            if finding.kind == "stranded"
        )

    @property
    def culprits(self) -> tuple[Op, ...]:
        """The ops that are themselves at fault."""
        blockers = [finding for finding in self.findings if finding.severity == "blocker"]
        places = {place for finding in blockers for place in finding.places}
        return tuple(self.model.subgraphs[subgraph].ops[index] for subgraph, index in sorted(places))


@dataclass(frozen=True)
class Split:
    """A subgraph cut into stages, which hold accepted and refused ops by turns."""

    subgraph: Subgraph
    accepted: Mask
    stages: Ints
    """For each op, its stage."""
    held_by: Ints
    """For each op, a refused op that it waits for and that puts it in its stage; or -1."""

    def accepted_stages(self) -> tuple[Ints, Ints]:
        """The stages that the delegate could take, in order, and their sizes."""
        return np.unique(self.stages[self.accepted], return_counts=True)

    def ops_in(self, stages: Ints) -> Mask:
        return np.isin(self.stages, stages)


def split(subgraph: Subgraph, accepted: Mask) -> Split:
    """TFLite's greedy partitioning, in one pass.

    The runtime fills a stage with every op of one kind whose inputs are ready, then turns to the other
    kind. So an op falls in the first stage of its kind that is not before any stage that it reads from.
    """
    count = len(accepted)
    if accepted.all() or not accepted.any():
        return Split(subgraph, accepted, np.zeros(count, np.int64), np.full(count, -1))
    is_accepted, parities = accepted.tolist(), (accepted != accepted[0]).tolist()
    stages, held_by = [int(parity) for parity in parities], [-1] * count
    for producer, consumer in _dependencies(subgraph):
        stage = stages[producer] + (parities[producer] != parities[consumer])
        if stage > stages[consumer] or (stage == stages[consumer] and held_by[consumer] < 0):
            stages[consumer] = stage
            held_by[consumer] = held_by[producer] if is_accepted[producer] else producer
    return Split(subgraph, accepted, np.array(stages), np.array(held_by))


def _dependencies(subgraph: Subgraph) -> Iterator[tuple[int, int]]:
    """Pairs of an op and a later one that waits for it, ordered by the later one."""
    writers, readers = subgraph.topology.edges
    # Ops with side effects keep their order even where no tensor joins them.
    resources = subgraph.tensor_columns.typed("resource")
    effects = np.flatnonzero(
        subgraph.op_columns.named(*CONTROL_FLOW)
        | subgraph.topology.ops_touching("inputs", resources)
        | subgraph.topology.ops_touching("outputs", resources)
    )
    producers = np.concatenate((writers, effects[:-1]))
    consumers = np.concatenate((readers, effects[1:]))
    forward = np.flatnonzero(producers < consumers)
    order = forward[np.argsort(consumers[forward], kind="stable")]
    return zip(producers[order].tolist(), consumers[order].tolist(), strict=True)


def partitions_of(subgraph: Subgraph, delegated: Mask, device: Device) -> list[Partition]:
    """What runs, once the delegate has chosen its ops. The runtime splits the graph again around them."""
    if not len(delegated):
        return []
    stages = split(subgraph, delegated).stages
    order = np.argsort(stages, kind="stable")
    starts = np.flatnonzero(np.diff(stages[order], prepend=-1))
    indices, bounds = order.tolist(), [*starts.tolist(), len(order)]
    return [
        Partition(subgraph.index, device if on_device else "cpu", tuple(indices[start:end]), subgraph)
        for start, end, on_device in zip(bounds, bounds[1:], delegated[order[starts]].tolist(), strict=False)
    ]


def all_on_cpu(subgraphs: Sequence[Subgraph]) -> tuple[Partition, ...]:
    return tuple(
        p for graph in subgraphs for p in partitions_of(graph, np.zeros(len(graph.ops), bool), "cpu")
    )


def op_names(subgraph: Subgraph) -> list[str]:
    """The name of every op, at a lookup for each opcode."""
    _, examples, which = np.unique(subgraph.op_columns.opcode_index, return_index=True, return_inverse=True)
    names = [Op(subgraph, index).name for index in examples.tolist()]
    return [names[entry] for entry in which.tolist()]


def breach_findings(subgraph: Subgraph, verdicts: Breaches, names: list[str]) -> list[Finding]:
    return [
        Finding(
            subgraph=subgraph.index,
            op_index=index,
            name=names[index],
            kind=rule,
            reason=reason,
            remedy=remedy,
            basis="predicted" if certain else "unknown",
            severity="blocker" if certain else "warning",
        )
        for index, group in enumerate(verdicts.group_of.tolist())
        for rule, reason, remedy, certain in verdicts.breaches[group]
    ]


def stranded_findings(
    subgraph: Subgraph, stranded: Mask, culprits: Ints, names: list[str], why: str, remedy: str
) -> list[Finding]:
    """`culprits` gives, for each op, the refused op that cuts it off."""
    indices = np.flatnonzero(stranded)
    reasons = {
        culprit: f"It breaks no rule, but node {culprit} ({names[culprit]}) cuts it off, and {why}."
        for culprit in np.unique(culprits[indices]).tolist()
    }
    return [
        Finding(
            subgraph=subgraph.index,
            op_index=index,
            name=names[index],
            kind="stranded",
            reason=reasons[culprit],
            remedy=remedy,
            basis="predicted",
            severity="warning",
            cut_off_by=culprit,
        )
        for index, culprit in zip(indices.tolist(), culprits[indices].tolist(), strict=True)
    ]
