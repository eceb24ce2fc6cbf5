"""Predicting what TFLite's GPU delegate does with a model."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from inspector.errors import InputError
from inspector.model.loading import ModelLike, load
from inspector.targets.findings import Finding
from inspector.targets.gpu.delegate_rules import (
    BUILD_RULES,
    DELEGATE_OPS,
    DELEGATE_RULES,
    MISCOMPUTE_RULES,
    NO_QUANTIZED_MODELS,
    OFFLINE_ONLY,
)
from inspector.targets.gpu.offline_rules import BROADCAST_RULES, OFFLINE_OPS, OFFLINE_RULES
from inspector.targets.gpu.opengl import batch_findings
from inspector.targets.gpu.placing import Delegate, GpuPlacementCheck, blockers_of_kind, place
from inspector.targets.placement.dynamic import dynamic_origins
from inspector.targets.placement.nodes import Node
from inspector.targets.placement.partition import Partition, all_on_cpu, partitions_of
from inspector.targets.placement.rules import Breach, Rule, RuleTable
from inspector.targets.release.check import check_release

Broadcast = Literal["standard", "enhanced"]

SUBSTITUTES = {
    **dict.fromkeys(("EXPAND_DIMS", "SQUEEZE"), "Use RESHAPE. The converter does, when sizes are fixed."),
    **dict.fromkeys(
        ("SHAPE", "FILL", "RANGE"), "Convert with fixed input sizes, so that it becomes a constant."
    ),
    **dict.fromkeys(
        ("ARG_MAX", "ARG_MIN", "TOPK_V2"), "End the model before it, and search in your own code."
    ),
    **dict.fromkeys(
        ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"),
        "Convert with fixed sizes, so that the pair around a convolution becomes its dilation.",
    ),
    **dict.fromkeys(
        ("VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "CALL_ONCE"),
        "Pass the state in and out as tensors.",
    ),
    **dict.fromkeys(("WHILE", "UNIDIRECTIONAL_SEQUENCE_LSTM"), "Unroll the loop, or export a single step."),
    "BROADCAST_TO": "Use TILE, or let the next op broadcast.",
    "GATHER_ND": "Flatten the source, and use GATHER with 1-D indices.",
    "L2_NORMALIZATION": "Leave it as the last op, or normalize in your own code.",
    "LOG_SOFTMAX": "Use SOFTMAX and LOG.",
    "CEIL": "Use -floor(-x).",
    "ROUND": "Use floor(x + 0.5), if halves may round up.",
}
MOVE_IT = "Express it with other ops, or move it to the start or the end of the model."
BUILD_IDS = frozenset(rule.id for rule in BUILD_RULES)
MISCOMPUTE_IDS = frozenset(rule.id for rule in MISCOMPUTE_RULES)


@dataclass(frozen=True, kw_only=True, repr=False)
class GpuCheck(GpuPlacementCheck):
    """Which ops the GPU delegate would take."""

    broadcast: Broadcast
    max_partitions: int
    quantized: bool
    offline: bool


def check_gpu(
    model: ModelLike,
    *,
    broadcast: Broadcast | None = None,
    max_partitions: int = 1,
    quantized: bool = True,
    offline: bool = False,
) -> GpuCheck:
    """Predict which ops the GPU delegate takes. The defaults are the delegate's own.

    `max_partitions` and `quantized` mirror its options. `offline` applies only the rules of TensorFlow's
    offline check, which assumes enhanced broadcasting and knows nothing of versions, types or ranks.
    """
    model = load(model)
    broadcast = broadcast or ("enhanced" if offline else "standard")
    if broadcast not in BROADCAST_RULES:
        raise InputError(f"broadcast is 'standard' or 'enhanced', not {broadcast!r}.")
    if not isinstance(max_partitions, int) or max_partitions < 1:
        raise InputError(f"max_partitions is a whole number from 1, not {max_partitions!r}.")
    delegate = Delegate(
        breaches=partial(_breaches, RuleTable(gpu_rules(broadcast, quantized, offline)), offline),
        failing=BUILD_IDS,
        miscomputing=MISCOMPUTE_IDS,
        max_partitions=max_partitions,
        stranded_remedy="Deal with the refused op, or raise the delegate's max_delegated_partitions.",
        in_a_runtime=not offline,
    )
    refusals: list[Finding] = []
    if model.format != "tflite" or not model.subgraphs:
        refusals += [
            finding for finding in check_release(model, "litert").findings if finding.kind == "format"
        ]
    findings = list(refusals)
    partitions: list[Partition] = []
    for subgraph in model.subgraphs:
        if not subgraph.ops:
            continue
        delegated, found = place(subgraph, delegate)
        partitions += partitions_of(subgraph, delegated, "gpu")
        if not offline:
            dynamic = dynamic_origins(subgraph, folds_shapes=True)
            refusals += dynamic + blockers_of_kind(found, BUILD_IDS)
            found = dynamic + found + batch_findings(subgraph, delegated)
        findings += found
    return GpuCheck(
        model=model,
        target="gpu",
        findings=tuple(findings),
        refusals=tuple(refusals),
        partitions=all_on_cpu(model.subgraphs) if refusals else tuple(partitions),
        if_accepted=tuple(partitions),
        miscomputed=tuple(blockers_of_kind(findings, MISCOMPUTE_IDS)),
        broadcast=broadcast,
        max_partitions=max_partitions,
        quantized=quantized,
        offline=offline,
    )


def gpu_rules(broadcast: Broadcast = "standard", quantized: bool = True, offline: bool = False) -> list[Rule]:
    """The rows that `check_gpu` applies with these options."""
    rules = [*OFFLINE_RULES, BROADCAST_RULES[broadcast]]
    if offline:
        return rules
    rules += [*DELEGATE_RULES, *BUILD_RULES, *MISCOMPUTE_RULES]
    return rules if quantized else [*rules, NO_QUANTIZED_MODELS]


def _breaches(table: RuleTable, offline: bool, node: Node) -> list[Breach]:
    if node.name not in (OFFLINE_OPS if offline else DELEGATE_OPS):
        reason = {
            "builtin": "The GPU delegate has no such op"
            + (", although the offline check lets it pass." if node.name in OFFLINE_ONLY else "."),
            "custom": "The stock GPU delegate does not know this custom op. An app's own build of it may.",
            "flex": "A Flex op runs in TensorFlow, on the CPU.",
        }[node.kind]
        return [Breach("unsupported-op", reason, SUBSTITUTES.get(node.name, MOVE_IT))]
    breaches = table.breaches(node)
    for position, breach in enumerate(breaches):
        if breach.rule == "broadcast-standard" and BROADCAST_RULES["enhanced"].holds(node):
            breaches[position] = breach._replace(
                reason=breach.reason + " Enhanced broadcasting accepts this."
            )
        elif breach.rule in BUILD_IDS:
            certain = not any(operand.vague or operand.shapeless for operand in node.inputs)
            reason = f"{breach.reason} The delegate takes such an op, and then fails to start."
            reason += "" if certain else " But some of these sizes are placeholders."
            breaches[position] = breach._replace(reason=reason, certain=certain)
    return breaches
