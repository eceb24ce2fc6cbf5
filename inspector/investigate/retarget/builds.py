"""Retargeting for a build: the model is rewritten for its oldest stand-in, and has to hold on all of them."""

from collections.abc import Sequence
from dataclasses import replace

from inspector.investigate.retarget.plan import Plan
from inspector.investigate.retarget.result import Obstacle
from inspector.model.model import Model
from inspector.notes import RemedyKind
from inspector.targets.builds.build import Build, StandIn
from inspector.targets.builds.check import check_build
from inspector.versioning.support import support_for


def runnable_stand_ins(build: Build, model: Model) -> list[StandIn]:
    """Oldest first. The small wheels cannot run a Flex op, so TensorFlow takes their place for one."""
    has_flex = any(opcode.kind == "flex" for opcode in model.opcodes)
    chosen = []
    for each in build.judged:
        if has_flex and each.flex and not support_for(each.runtime).flex:
            each = replace(each, runtime=each.flex, is_itself=False)
        chosen.append(each)
    return chosen


def with_build_obstacles(plan: Plan, build: Build) -> Plan:
    """With the remedies that suit the build, and with whatever only another stand-in refuses."""
    findings = [each for each in check_build(plan.model, build).findings if each.severity != "warning"]
    remedies = {finding.name: finding.remedy_without(RemedyKind.RETARGET) for finding in findings}
    unfixed: Sequence[Obstacle] = [
        replace(each, remedy=remedies.get(each.name, each.remedy)) for each in plan.unfixed
    ]
    if not unfixed:
        unfixed = [Obstacle.of(each) for each in findings if each.severity == "blocker"]
    return replace(plan, unfixed=list(unfixed))
