"""Predicting what the Edge TPU compiler does with a model, without the compiler."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from inspector.model.columns import Mask, pick
from inspector.model.graph import Subgraph, Tensor
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.notes import RemedyKind
from inspector.targets.edgetpu.rules import EDGETPU_RULES, MAPPED_OPS, SUBSTITUTES
from inspector.targets.findings import Finding
from inspector.targets.placement.dynamic import dynamic_origins
from inspector.targets.placement.nodes import Node, NodeGroups, dense_bytes
from inspector.targets.placement.partition import (
    Partition,
    PlacementCheck,
    all_on_cpu,
    breach_findings,
    op_names,
    partitions_of,
    split,
    stranded_findings,
)
from inspector.targets.placement.rules import Breach, RuleTable, find_breaches
from inspector.targets.release.check import ReleaseCheck, check_release

COMPILER_RELEASE = "tf-2.5"
"""The TFLite inside compiler 16.0, the last one. It is also Coral's own pairing for the device."""
COMPILED_OP = "edgetpu-custom-op"
ACTIVATIONS_LISTED = 5

RULES = RuleTable(EDGETPU_RULES)


@dataclass(frozen=True)
class Activation:
    """A computed tensor on the Edge TPU."""

    tensor: Tensor
    size: int
    """In bytes."""
    op_index: int
    """The op that writes it."""
    cut: tuple[Tensor, ...] = field(metadata={"json": False})
    """The tensors at which to end the Edge TPU's part, so that this op and all later ones are left out."""

    @property
    def cut_argument(self) -> str | None:
        """The `-i` option for `cut`, quoted for a POSIX shell. None if the names cannot express it."""
        names = [tensor.name for tensor in self.cut]
        if not names or not all(name and "," not in name and name.isprintable() for name in names):
            return None
        return shlex.join(["-i", ",".join(names)])


@dataclass(frozen=True, kw_only=True, repr=False)
class EdgeTpuCheck(PlacementCheck):
    """Whether the Edge TPU compiler would take a model, and which ops it would map."""

    view = "edgetpu"

    multiple_subgraphs: bool
    device_runtime: str
    already_compiled: bool
    with_multiple_subgraphs: tuple[Partition, ...]
    """The partitions under the compiler's `-a`, once any `refusals` are fixed."""
    first_float: Tensor | None
    """The first computed float tensor that an op reads or writes."""
    largest_activations: tuple[Activation, ...]


def check_edgetpu(
    model: ModelLike, *, multiple_subgraphs: bool = False, device_runtime: str = COMPILER_RELEASE
) -> EdgeTpuCheck:
    """Predict whether the compiler takes the model, and which ops it maps.

    `multiple_subgraphs` is the compiler's `-a`. `device_runtime` is the TFLite on the device, which runs
    whatever stays on the CPU.
    """
    model = load(model)
    device = check_release(model, device_runtime)
    compiled = any(opcode.name == COMPILED_OP for opcode in model.opcodes)
    refusals: list[Finding] = []
    if not compiled:
        refusals += _refusals(
            device if device.target == COMPILER_RELEASE else check_release(model, COMPILER_RELEASE)
        )
    findings: list[Finding] = []
    main = model.subgraphs[0] if model.subgraphs else None
    mapped = mappable = np.zeros(0, bool)
    if main and compiled:
        mapped = mappable = main.op_columns.named(COMPILED_OP)
    elif main and main.ops:
        refusals += [*dynamic_origins(main, folds_shapes=False), *_infinite_scales(main)]
        mapped, mappable, findings = _map(main, multiple_subgraphs)
    findings += _other_subgraphs(model)
    findings += _device_findings(device, mapped, refusals)

    def partitions(on_device: Mask) -> tuple[Partition, ...]:
        return (*partitions_of(main, on_device, "edgetpu"), *all_on_cpu(model.subgraphs[1:])) if main else ()

    if_accepted = partitions(mapped)
    return EdgeTpuCheck(
        model=model,
        target="edgetpu",
        findings=(*refusals, *findings),
        refusals=tuple(refusals),
        partitions=all_on_cpu(model.subgraphs) if refusals else if_accepted,
        if_accepted=if_accepted,
        with_multiple_subgraphs=if_accepted if (mapped == mappable).all() else partitions(mappable),
        multiple_subgraphs=multiple_subgraphs,
        device_runtime=device.target,
        already_compiled=compiled,
        first_float=_first_float(main) if main else None,
        largest_activations=tuple(_largest_activations(main, mapped)) if main and not compiled else (),
    )


def node_breaches(node: Node) -> list[Breach]:
    if node.name in MAPPED_OPS and node.kind == "builtin":
        breaches = RULES.breaches(node)
        if node.name == "QUANTIZE" and node.input().dtype.startswith("float"):
            remedy = "Quantize the op that feeds it. At an input, convert with an int8 or uint8 input type."
            return [
                breach._replace(remedy=remedy) if breach.rule == "data-type" else breach
                for breach in breaches
            ]
        return breaches
    if node.name == "DEQUANTIZE":
        return [
            Breach("data-type", "It makes floats, which the Edge TPU does not have.", SUBSTITUTES[node.name])
        ]
    reason = "The Edge TPU has no such op." if node.kind == "builtin" else f"A {node.kind} op never maps."
    remedy = SUBSTITUTES.get(node.name, "Express it with ops that map, or move it to the end of the model.")
    return [Breach("unsupported-op", reason, remedy)]


def _refusals(parser: ReleaseCheck) -> Iterator[Finding]:
    """The first gate. The compiler ignores unknown custom ops, but not Flex ops."""
    for finding in parser.findings:
        if finding.kind == "flex_op":
            kind, reason = "flex-op", "The compiler has no Flex delegate, and fails on any TensorFlow op."
            remedy = "Replace it with builtin ops, and convert without SELECT_TF_OPS."
        elif finding.severity == "blocker" and finding.kind not in ("custom_op", "kernel_limit"):
            kind, reason = (
                "parse",
                f"The compiler holds TFLite 2.5.0, and cannot parse the model. {finding.reason}",
            )
            # The advice to use a later release is of no use here: there is no later compiler.
            remedy = finding.remedy_without(RemedyKind.CHANGE_RUNTIME, RemedyKind.BUILD_FILE)
        else:
            continue
        for subgraph, index in finding.nodes or [(None, None)]:
            yield Finding(
                subgraph=subgraph,
                op_index=index,
                name=finding.name,
                kind=kind,
                reason=reason,
                remedy=remedy,
                basis="predicted",
            )


def _infinite_scales(subgraph: Subgraph) -> Iterator[Finding]:
    scales = subgraph.tensor_columns.scales
    for index in np.unique(scales.rows[~np.isfinite(scales.flat)]).tolist():
        tensor = Tensor(subgraph, index)
        op = tensor.producer or next(iter(tensor.consumers), None)
        yield Finding(
            subgraph=subgraph.index,
            op_index=op.index if op else None,
            name=op.name if op else tensor.name,
            kind="infinite-scale",
            reason=f"The scale of {tensor.name!r} is not finite. The compiler ends with an internal error.",
            remedy="Find the overflow in the weights or the calibration data, and quantize again.",
            basis="predicted",
        )


def _map(subgraph: Subgraph, multiple_subgraphs: bool) -> tuple[Mask, Mask, list[Finding]]:
    """The second gate: the ops that map, those that would under `-a`, and why the rest do not."""
    names = op_names(subgraph)
    verdicts = find_breaches(NodeGroups(subgraph), node_breaches)
    findings = breach_findings(subgraph, verdicts, names)
    mappable = ~verdicts.where(lambda breach: breach.certain)
    if multiple_subgraphs:
        return mappable, mappable, findings
    cut = split(subgraph, mappable)
    mapped = cut.ops_in(cut.accepted_stages()[0][:1])
    findings += stranded_findings(
        subgraph,
        mappable & ~mapped,
        cut.held_by,
        names,
        "the compiler maps only the first partition",
        "Deal with the refused op, or compile with -a.",
    )
    return mapped, mappable, findings


def _other_subgraphs(model: Model) -> Iterator[Finding]:
    for subgraph in model.subgraphs[1:]:
        if subgraph.ops:
            yield Finding(
                subgraph=subgraph.index,
                op_index=None,
                name=subgraph.name,
                kind="other-subgraph",
                reason="It is not the main subgraph. Its ops are counted as on the CPU; no real compilation "
                "that we know of shows what becomes of them.",
                remedy="Unroll loops, and export one signature to a file.",
                basis="unknown",
            )


def _device_findings(device: ReleaseCheck, mapped: Mask, refusals: Sequence[Finding]) -> Iterator[Finding]:
    """What the device's own TFLite makes of the ops that are left to it."""
    told = {(finding.subgraph, finding.op_index) for finding in refusals}
    for finding in device.findings:
        if finding.kind == "xnnpack_only" or (finding.kind, finding.severity) == ("kernel_fault", "warning"):
            continue
        kind, lead = "unsafe-on-device", "It stays on the CPU, and is unsafe there."
        if finding.kind in ("custom_op", "flex_op"):
            kind, lead = "needs-kernel", "It stays on the CPU."
        for subgraph, index in finding.nodes:
            if (subgraph, index) not in told and (subgraph or not mapped[index]):
                yield Finding(
                    subgraph=subgraph,
                    op_index=index,
                    name=finding.name,
                    kind=kind,
                    reason=f"{lead} {finding.reason}",
                    remedy=finding.remedy_without(RemedyKind.BUILD_FILE),
                    basis="predicted",
                    severity="unsafe" if finding.severity == "unsafe" else "blocker",
                )


def _first_float(subgraph: Subgraph) -> Tensor | None:
    floats = (
        subgraph.tensor_columns.typed("float16", "float32", "float64") & ~subgraph.tensor_columns.is_constant
    )
    places = []
    for order, operands in enumerate([subgraph.op_columns.inputs, subgraph.op_columns.outputs]):
        for place in np.flatnonzero(pick(floats, operands.flat, False))[:1]:
            places.append((operands.rows.item(place), order, operands.flat.item(place)))
    return Tensor(subgraph, min(places)[2]) if places else None


def _largest_activations(subgraph: Subgraph, mapped: Mask) -> Iterator[Activation]:
    if not mapped.any():
        return
    shapes = subgraph.tensor_columns.shape
    logs = np.bincount(shapes.rows, np.log2(np.maximum(shapes.flat, 1)), len(shapes))
    written = np.flatnonzero(subgraph.topology.tensors_of("outputs", mapped))
    # Of equal ones the last comes first, since a cut before it leaves the most on the Edge TPU.
    order = np.lexsort((-subgraph.topology.producers[written], -logs[written]))
    for index in written[order[:ACTIVATIONS_LISTED]].tolist():
        tensor, op_index = Tensor(subgraph, index), subgraph.topology.producers.item(index)
        before = mapped & (np.arange(len(mapped)) < op_index)
        cut = tuple(Tensor(subgraph, i) for i in np.flatnonzero(subgraph.topology.handed_on(before)).tolist())
        yield Activation(tensor, dense_bytes(tensor), op_index, cut)
