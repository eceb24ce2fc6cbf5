"""What LiteRT's CompiledModel refuses before the accelerator sees it (litert/core/model/model_load.cc)."""

from collections.abc import Iterator

import numpy as np

from inspector.model.columns import Mask
from inspector.model.graph import Subgraph
from inspector.model.model import Model
from inspector.targets.findings import Finding
from inspector.targets.litert_gpu.ops import CUSTOM_OPS, UNLOADABLE_OPS
from inspector.targets.placement.partition import op_names
from inspector.targets.release.check import check_release


def load_findings(model: Model) -> tuple[list[Finding], list[Finding]]:
    """What stops the load; and the custom ops that lack a CPU kernel, but load because the GPU has them."""
    # A limit of a CPU kernel says nothing of the accelerator's.
    on_cpu = [f for f in check_release(model, "litert").findings if f.kind != "kernel_limit"]
    blockers = [f for f in on_cpu if f.severity == "blocker" or f.kind == "missing_weights"]
    refusals: list[Finding] = [finding for finding in blockers if finding.name not in CUSTOM_OPS]
    for subgraph in model.subgraphs:
        refusals += _loader_findings(subgraph)
    return refusals, [finding for finding in blockers if finding.name in CUSTOM_OPS]


def left_without_a_kernel(lacking: list[Finding], taken: dict[int, Mask]) -> list[Finding]:
    """`taken` has the ops on the GPU, by subgraph."""
    return [
        Finding(
            subgraph=subgraph,
            op_index=index,
            name=finding.name,
            kind="no-cpu-kernel",
            reason="It stays on the CPU, which has no kernel for it. The model loads, and fails as it runs.",
            remedy=f"Deal with what keeps it from the GPU. Or: {finding.remedy}",
            basis="predicted",
        )
        for finding in lacking
        for subgraph, index in finding.places
        if subgraph in taken and not taken[subgraph][index]
    ]


def _loader_findings(subgraph: Subgraph) -> Iterator[Finding]:
    variables = subgraph.tensor_columns.is_variable
    if variables.any():
        yield from _on_ops(
            subgraph,
            subgraph.topology.ops_touching("inputs", variables),
            kind="variable-tensor",
            reason="It keeps state in a variable tensor. LiteRT's CompiledModel loads no model that has one.",
            remedy="Unroll the recurrent layer, or pass its state in and out as tensors.",
        )
    unloadable = subgraph.op_columns.named(*UNLOADABLE_OPS)
    if unloadable.any():
        yield from _on_ops(
            subgraph,
            unloadable,
            kind="unloadable-op",
            reason="LiteRT's CompiledModel loads no model that has this op, though its Interpreter does.",
            remedy="Express it with other ops.",
        )


def _on_ops(subgraph: Subgraph, ops: Mask, *, kind: str, reason: str, remedy: str) -> Iterator[Finding]:
    """One finding for each of the ops, or one for the subgraph if there is none."""
    names = op_names(subgraph)
    indices: list[int | None] = [*np.flatnonzero(ops).tolist()]
    for index in indices or [None]:
        yield Finding(
            subgraph=subgraph.index,
            op_index=index,
            name="subgraph" if index is None else names[index],
            kind=kind,
            reason=reason,
            remedy=remedy,
            basis="predicted",
        )
