"""What is left once no rewrite helps any more, by the places of the original's ops."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from inspector.investigate.retarget.draft import Keys, OpKey
from inspector.investigate.retarget.goal import Goal
from inspector.investigate.retarget.result import Obstacle
from inspector.investigate.retarget.troubles import accelerated_ops, refused_ops
from inspector.model.model import Model
from inspector.notes import RemedyKind
from inspector.targets.findings import Finding
from inspector.targets.gpu.placing import GpuPlacementCheck
from inspector.targets.placement.partition import PlacementCheck
from inspector.targets.registry import target_for


def obstacles(
    original: Model,
    model: Model,
    keys: Keys,
    goal: Goal,
    placement: PlacementCheck | None,
    stuck: Mapping[OpKey, str],
) -> Iterator[Obstacle]:
    """What stops the result from running, or from being right. `stuck` are the ops that had no rewrite."""
    left = {key[:2]: why for key, why in stuck.items()}
    fatal = [] if placement is None else _fatal_findings(placement)
    needs_no_kernel: set[OpKey] = set()
    if placement is not None and goal.accelerator and goal.accelerator.is_compiled_for:
        needs_no_kernel = accelerated_ops(placement, keys)
    remedies: dict[OpKey, str] = {}
    unplaced: dict[tuple[str, str], Finding] = {}
    for finding in (*target_for(goal.support).check(model).findings, *fatal):
        is_obstacle = finding.severity == "blocker" or finding.kind == "missing_weights"
        if is_obstacle and not finding.places:
            unplaced.setdefault((finding.name, finding.reason), finding)
        for key in (keys[at][index] for at, index in finding.places):
            if key not in needs_no_kernel and (key[:2] in left or is_obstacle):
                left.setdefault(key[:2], finding.reason)
                remedies.setdefault(key[:2], finding.remedy_without(RemedyKind.RETARGET))
    yield from map(Obstacle.of, unplaced.values())

    refused = {keys[at][index][:2] for finding in fatal for at, index in finding.places}
    for key, reason in sorted(left.items()):
        op = original.subgraphs[key[0]].ops[key[1]]
        # An accelerator passes over a custom op, and the device's own code may supply it.
        if goal.accelerator is None or op.opcode.kind != "custom" or key in refused:
            remedy = remedies.get(key, "")
            yield Obstacle(subgraph=key[0], op_index=key[1], name=op.name, reason=reason, remedy=remedy)


def _fatal_findings(placement: PlacementCheck) -> list[Finding]:
    findings = [*placement.refusals, *(f for f in placement.findings if f.kind == "no-cpu-kernel")]
    return [*findings, *placement.miscomputed] if isinstance(placement, GpuPlacementCheck) else findings


def left_on_cpu(original: Model, keys: Keys, placement: PlacementCheck) -> Iterator[Obstacle]:
    """The ops that the accelerator refuses, without those that only wait for them."""
    on_cpu = {keys[op.subgraph.index][op.index] for op in placement.on_cpu}
    found = {key[:2]: each for key, each in refused_ops(placement, keys).items() if key in on_cpu}
    for (subgraph, index), finding in sorted(found.items()):
        name, reason = original.subgraphs[subgraph].ops[index].name, finding.reason
        if finding.name != name:
            reason = f"Its rewrite leaves {finding.name} on the CPU. {reason}"
        yield replace(Obstacle.of(finding), subgraph=subgraph, op_index=index, name=name, reason=reason)
