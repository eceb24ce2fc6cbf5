"""The one limit of the OpenGL back end that is checked: all its tensors share a batch size (gl/api2.cc)."""

import numpy as np

from inspector.model.columns import Mask
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.targets.findings import Finding


def batch_findings(subgraph: Subgraph, delegated: Mask) -> list[Finding]:
    """A warning at the first op with another batch size. The delegate takes any first axis for the batch."""
    tensors, topology = subgraph.tensor_columns, subgraph.topology
    used = topology.tensors_of("inputs", delegated) | topology.tensors_of("outputs", delegated)
    batches = tensors.size_along(0)
    computed = used & ~_weights(subgraph) & (batches > 0)
    if len(np.unique(batches[computed])) < 2:
        return []

    # The first tensor to be computed is the model's input, if the delegate reads that.
    candidates = np.flatnonzero(computed)
    first = Tensor(subgraph, int(candidates[np.argmin(topology.producers[candidates])]))
    differing = computed & (batches != first.shape[0])
    touching = topology.ops_touching("inputs", differing) | topology.ops_touching("outputs", differing)
    op = Op(subgraph, int(np.argmax(touching & delegated)))
    other = next(tensor for tensor in (*op.inputs, *op.outputs) if tensor and differing[tensor.index])
    finding = Finding(
        subgraph=subgraph.index,
        op_index=op.index,
        name=op.name,
        kind="opengl-batch",
        reason="On a device without OpenCL the delegate uses OpenGL, and fails to start unless all tensors "
        f"have the same first dimension. It is {first.shape[0]} in {first.name!r}, and {other.shape[0]} in "
        f"{other.name!r}.",
        remedy="Keep the batch as the first axis of every tensor, or use the CPU on such devices.",
        basis="predicted",
        severity="warning",
    )
    return [finding]


def _weights(subgraph: Subgraph) -> Mask:
    """Constants, and what DENSIFY and DEQUANTIZE make of them."""
    weights, topology = subgraph.tensor_columns.is_constant, subgraph.topology
    for name in ("DENSIFY", "DEQUANTIZE"):
        unpacking = subgraph.op_columns.named(name) & topology.ops_touching("inputs", weights)
        weights = weights | topology.tensors_of("outputs", unpacking)
    return weights
