"""A whole target: an accelerator that takes every op but ABS, unless its firmware is new."""

from inspector.targets.placement.nodes import NodeGroups
from inspector.targets.placement.partition import PlacementCheck, breach_findings, op_names, partitions_of
from inspector.targets.placement.rules import Rule, RuleTable, find_breaches
from inspector.targets.registry import TARGETS
from inspector.targets.target import Target, TargetOption


def check_npu(model, *, firmware=1):
    rule = Rule("old-firmware", "ABS", "firmware 2", "Use MAXIMUM and NEG.", lambda node: firmware >= 2)
    main = model.subgraphs[0]
    breaches = find_breaches(NodeGroups(main), RuleTable([rule]).breaches)
    partitions = tuple(partitions_of(main, ~breaches.where(bool), "npu"))
    findings = tuple(breach_findings(main, breaches, op_names(main)))
    return PlacementCheck(
        model=model,
        target="npu",
        findings=findings,
        refusals=(),
        partitions=partitions,
        if_accepted=partitions,
    )


def register(monkeypatch):
    options = [TargetOption("firmware", "the firmware's version", int)]
    monkeypatch.setitem(TARGETS, "npu", Target("npu", "Toy NPU", check_npu, options))
