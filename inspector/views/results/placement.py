"""What the GPU and Edge TPU views share: causes grouped by op, and the partitions."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from inspector.model.graph import Op
from inspector.targets.findings import Finding
from inspector.targets.placement.nodes import dense_bytes
from inspector.targets.placement.partition import Device, Partition, PlacementCheck
from inspector.targets.registry import device_title
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import (
    MAX_ROWS,
    Block,
    Cell,
    Document,
    Picture,
    Section,
    Table,
    Tone,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.render.wording import byte_size
from inspector.views.results.check import finding_tone, nodes_text
from inspector.wording import abridged, plural

CPU_COLOUR, ACCELERATOR_COLOUR = "#e69f00", "#0072b2"

NAMES_SHOWN = 4
PARTITIONS_SHOWN = 30
OPS_DRAWN = 7


def accelerated(partitions: Iterable[Partition]) -> list[Partition]:
    return [partition for partition in partitions if partition.device != "cpu"]


def op_count(partitions: Iterable[Partition]) -> int:
    return sum(len(partition.op_indices) for partition in partitions)


def share_text(partitions: Sequence[Partition], device: Device) -> str:
    """'64 of 72 ops on the Edge TPU, in 2 partitions'."""
    taken = accelerated(partitions)
    text = f"{op_count(taken):,} of {plural(op_count(partitions), 'op')} on the {device_title(device)}"
    return f"{text}, in {len(taken):,} partitions" if len(taken) > 1 else text


def share_verdict(partitions: Sequence[Partition], device: Device, basis: str) -> Verdict:
    taken = op_count(accelerated(partitions))
    tone: Tone = "good" if taken == op_count(partitions) else "warning"
    if not taken:
        tone = "bad"
    return Verdict(f"{basis}: {share_text(partitions, device)}.", tone)


def cost_text(check: PlacementCheck, stranded: int) -> str:
    """Whether the CPU's share is a cheap head or tail, or a split in the middle."""
    if stranded:
        return (
            f"The model is cut in the middle, which strands {plural(stranded, 'op')} on the CPU. "
            "The table of stranded ops names the ones to deal with first."
        )
    widening = {f.op_index for f in check.findings if f.kind == "float16-weights" and f.subgraph == 0}
    devices = [
        p.device for p in check.if_accepted if p.subgraph == 0 and not widening.issuperset(p.op_indices)
    ]
    if "cpu" not in devices or set(devices) == {"cpu"}:
        return ""
    if len(devices) - devices.count("cpu") > 1:
        return (
            "The CPU runs ops in the middle. Each hand-over copies tensors and waits, so measure the latency."
        )
    ends = " and ".join(
        end for end, device in (("head", devices[0]), ("tail", devices[-1])) if device == "cpu"
    )
    return (
        f"The CPU runs only the {ends} of the model. With no round trip, that costs just those ops' own time."
    )


def causes_table(findings: Iterable[Finding], caption: str) -> list[Table]:
    """A row for each rule and kind of op, with the first node's reason. Empty if there is nothing to say."""
    groups: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in findings:
        groups.setdefault((finding.name, finding.kind, finding.remedy), []).append(finding)
    rows = map(_cause_row, groups.values())
    return (
        [capped_table(["Op", "Where", "Why", "What would fix it"], rows, len(groups), caption)]
        if groups
        else []
    )


def _cause_row(group: list[Finding]) -> list[Cell]:
    first = group[0]
    nodes = [place for finding in group for place in finding.places]
    where = nodes_text(nodes) or ("the model" if first.subgraph is None else f"subgraph {first.subgraph}")
    varies = any(finding.reason != first.reason for finding in group)
    tone = "unknown" if first.basis == "unknown" else finding_tone(first)
    reason = f"Node {first.op_index}: {first.reason}" if varies else first.reason
    return [Verdict(first.name, tone), where, reason, first.remedy]


def stranded_table(findings: Iterable[Finding]) -> list[Table]:
    groups: dict[tuple[int | None, str], list[tuple[int, int]]] = {}
    for finding in findings:
        groups.setdefault((finding.subgraph, finding.reason), []).append(
            (finding.subgraph or 0, finding.op_index or 0)
        )
    worst = sorted(groups.items(), key=lambda group: -len(group[1]))
    rows: Iterator[list[Cell]] = ([len(nodes), nodes_text(nodes), reason] for (_, reason), nodes in worst)
    return [capped_table(["Ops", "Where", "Why"], rows, len(groups), "Stranded")] if groups else []


def placement_blocks(
    check: PlacementCheck, device: Device, elsewhere: Sequence[str] = (), *, told: Sequence[Finding] = ()
) -> Iterator[Block]:
    """The refusals, the causes, the stranded ops and the partitions.

    The caller shows the kinds of finding in `elsewhere`, and the findings in `told`.
    """
    shown = set(map(id, (*check.refusals, *told)))
    rest = [f for f in check.findings if id(f) not in shown and f.kind not in elsewhere]
    stranded = [finding for finding in rest if finding.kind == "stranded"]
    yield from causes_table(check.refusals, "Why the whole model is refused")
    if check.refusals:
        yield f"Without that problem, it would have {share_text(check.if_accepted, device)}."
    if cost := cost_text(check, len(stranded)):
        yield cost
    yield from causes_table((f for f in rest if f.severity == "blocker"), "Why ops stay on the CPU")
    yield from stranded_table(stranded)
    if stranded:
        yield Picture("The graph around the cut", partial(_cut_picture, check, stranded), "image/svg+xml")
    yield from causes_table((f for f in rest if f.severity != "blocker" and f.kind != "stranded"), "Notes")
    yield from partition_blocks(check.if_accepted)


def partition_blocks(partitions: Sequence[Partition], *, collapsed: bool = False) -> list[Block]:
    if len(partitions) < 2:
        return []
    rows = [_partition_row(partition) for partition in partitions[:PARTITIONS_SHOWN]]
    table = Table(
        ["Runs on", "Ops", "Where", "Kinds", "Is handed"], rows, omitted=len(partitions) - len(rows)
    )
    main = [partition for partition in partitions if partition.subgraph == 0]
    strip = Picture("The partitions of the main subgraph, in running order", partial(_strip, main))
    return [Section("Partitions, in running order", [strip, table] if len(main) > 1 else [table], collapsed)]


@describe.register
def _(check: PlacementCheck) -> Document:
    """For an accelerator that has no view of its own."""
    blocks = [
        share_verdict(check.partitions, check.target, "Predicted"),
        *placement_blocks(check, check.target),
    ]
    return Document(f"{check.model.name} on the {device_title(check.target)}", blocks)


def _partition_row(partition: Partition) -> list[Cell]:
    names = partition.op_names
    handed = partition.inputs
    return [
        device_title(partition.device),
        len(partition.op_indices),
        _ranges(partition.op_indices) + (f" of subgraph {partition.subgraph}" if partition.subgraph else ""),
        abridged(names, NAMES_SHOWN),
        f"{plural(len(handed), 'tensor')}, {byte_size(sum(map(dense_bytes, handed)))}",
    ]


def _ranges(indices: Sequence[int]) -> str:
    """'0-63, 70'."""
    ordered = np.array(indices)
    gaps = np.diff(ordered) > 1
    starts, ends = ordered[np.append(True, gaps)].tolist(), ordered[np.append(gaps, True)].tolist()
    spans = [f"{a}-{b}" if a < b else str(a) for a, b in zip(starts[: NAMES_SHOWN + 1], ends, strict=False)]
    return abridged(spans, NAMES_SHOWN)


def _cut_picture(check: PlacementCheck, stranded: Sequence[Finding]) -> bytes:
    """Centred on a refused op that has a stranded neighbour."""
    from inspector.views.graph import graph

    subgraph = check.model.subgraphs[stranded[0].subgraph or 0]
    victims = {finding.op_index for finding in stranded if finding.subgraph == subgraph.index}

    def borders_a_victim(op: Op) -> bool:
        before = [tensor.producer for tensor in op.inputs if tensor]
        after = [reader for tensor in op.outputs if tensor for reader in tensor.consumers]
        return any(other and other.index in victims for other in before + after)

    culprits = [op for op in check.culprits if op.subgraph is subgraph]
    centre = next(filter(borders_a_victim, culprits), culprits[0])
    return graph(check.model, check, subgraph=subgraph.index, around=centre, max_ops=OPS_DRAWN).svg().encode()


def _strip(partitions: Sequence[Partition]) -> bytes:
    from inspector.views.plots.figure import new_plot

    plot = new_plot(7, 1.2)
    axes = plot.subplots()
    spans: dict[Device, list[tuple[int, int]]] = {}
    done = 0
    for partition in partitions:
        spans.setdefault(partition.device, []).append((done, len(partition.op_indices)))
        done += len(partition.op_indices)
    lanes = sorted(spans)
    for lane, device in enumerate(lanes):
        axes.broken_barh(
            spans[device],
            (lane - 0.4, 0.8),
            color=CPU_COLOUR if device == "cpu" else ACCELERATOR_COLOUR,
            linewidth=len(partitions) < MAX_ROWS,
        )
    axes.set_yticks(range(len(lanes)), list(map(device_title, lanes)))
    axes.set(xlim=(0, done), xlabel="ops run")
    axes.locator_params(axis="x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    return plot.png()


@plain.register
def _(check: PlacementCheck) -> object:
    return dict(plain.dispatch(object)(check), on_cpu=as_data(check.on_cpu))
