"""The prediction for the Edge TPU, and the real compiler's mapping beside it."""

import shlex
from collections.abc import Iterator

from inspector.model.graph import Op
from inspector.targets.edgetpu.check import EdgeTpuCheck
from inspector.targets.edgetpu.mapping import EdgeTpuMapping
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import (
    Block,
    Cell,
    Code,
    Document,
    Section,
    Table,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.render.wording import byte_size, shape_text
from inspector.views.results.check import nodes_text
from inspector.views.results.placement import (
    accelerated,
    causes_table,
    op_count,
    partition_blocks,
    placement_blocks,
    share_text,
    share_verdict,
)
from inspector.wording import plural

DEVICE_KINDS = ("unsafe-on-device", "needs-kernel")
_SMALL_TENSOR = 2**18
"""In bytes. MobileNets compile with larger ones, so these are hardly suspects."""


@describe.register
def _check(check: EdgeTpuCheck) -> Document:
    on_device = [finding for finding in check.findings if finding.kind in DEVICE_KINDS]
    blocks = [
        *_lead(check),
        *causes_table(on_device, f"On the device's TFLite ({check.device_runtime})"),
        *placement_blocks(check, "edgetpu", DEVICE_KINDS),
        *_multiple_subgraphs(check),
        *_activations(check),
    ]
    if not check.already_compiled:
        blocks.append(
            "This is a prediction: no compiler was run. The compiler also has limits on size that are not "
            "published, and may leave more ops on the CPU."
        )
    return Document(f"{check.model.name} on the Edge TPU", blocks)


def _lead(check: EdgeTpuCheck) -> Iterator[Block]:
    if check.already_compiled:
        taken = plural(op_count(accelerated(check.partitions)), "Edge TPU op")
        yield Verdict(
            f"Already compiled: {taken}, and {plural(len(check.on_cpu), 'op')} on the CPU.",
            "good" if check.ok else "bad",
        )
        yield "It needs libedgetpu and a device. `recover_mapping(source, compiled)` shows what was mapped."
    elif check.refusals:
        yield Verdict("Predicted: the compiler refuses the model.", "bad")
    else:
        yield share_verdict(
            check.partitions, "edgetpu", "Predicted with -a" if check.multiple_subgraphs else "Predicted"
        )
        if not accelerated(check.partitions):
            yield 'The compiler can still report "compiled successfully".'
    if (tensor := check.first_float) and not check.already_compiled:
        origin = (
            f"from node {tensor.producer.index}, {tensor.producer.name}" if tensor.producer else "an input"
        )
        yield f"The first float tensor is {tensor.name!r} ({origin})."
    if any(finding.kind == "unsafe-on-device" for finding in check.findings):
        yield Verdict(
            f"Unsafe on a device with {check.device_runtime}: an op left on its CPU may fail or be wrong.",
            "bad",
        )


def _multiple_subgraphs(check: EdgeTpuCheck) -> Iterator[Block]:
    if check.with_multiple_subgraphs != check.if_accepted:
        yield (
            f"With -a: {share_text(check.with_multiple_subgraphs, 'edgetpu')}. Each further partition "
            "adds a round trip to the CPU, so it can be slower: measure both."
        )
    elif not check.ok and not check.multiple_subgraphs and not check.already_compiled:
        yield "Compiling with -a would change nothing."


def _activations(check: EdgeTpuCheck) -> Iterator[Block]:
    if not check.largest_activations:
        return
    rows: list[list[Cell]] = [
        [item.op_index, item.tensor.name, shape_text(item.tensor), byte_size(item.size)]
        for item in check.largest_activations
    ]
    blocks: list[Block] = [
        Table(["Node", "Tensor", "Shape", "Size"], rows),
        'If the compiler fails with "large activation tensors", these are the suspects. No threshold is '
        "published. A smaller input is the most reliable fix.",
    ]
    if item := next((item for item in check.largest_activations if item.cut_argument), None):
        file = f"./{check.model.name}" if check.model.name.startswith("-") else check.model.name
        blocks += [
            f"This leaves node {item.op_index} and all after it on the CPU:",
            Code(f"edgetpu_compiler {item.cut_argument} {shlex.quote(file)}"),
        ]
    yield Section("Largest activations", blocks, collapsed=check.largest_activations[0].size < _SMALL_TENSOR)


@describe.register
def _mapping(mapping: EdgeTpuMapping) -> Document:
    blocks: list[Block] = [share_verdict(mapping.partitions, "edgetpu", "Measured")]
    blocks += [
        Verdict(f"It may have been compiled from another calibration: {doubt}", "warning")
        for doubt in mapping.doubts[:3]
    ]
    surprises = {op.index for op in mapping.surprises}
    if surprises:
        wrong = f"The prediction is wrong for {plural(len(surprises), 'op')}. Trust the compiler."
        blocks.append(Verdict(wrong, "warning"))
    elif mapping.absent:
        blocks.append(Verdict("The prediction agrees on the ops that these files hold.", "good"))
    else:
        blocks.append(Verdict("The prediction agrees on every op.", "good"))
    reasons: dict[int | None, str] = {}
    for finding in mapping.prediction.findings:
        if finding.subgraph == 0:
            reasons.setdefault(finding.op_index, finding.reason)
    on_cpu = {op.index for op in mapping.on_cpu}

    def row(op: Op) -> list[Cell]:
        predicted = "CPU" if (op.index in on_cpu) != (op.index in surprises) else "Edge TPU"
        return [
            op.index,
            op.name,
            "CPU" if op.index in on_cpu else "Edge TPU",
            Verdict(predicted, "bad" if op.index in surprises else "good"),
            reasons.get(op.index, ""),
        ]

    if shown := [*mapping.surprises, *(op for op in mapping.on_cpu if op.index not in surprises)]:
        headers = ["Node", "Op", "Measured", "Predicted", "Predicted reason"]
        blocks.append(capped_table(headers, map(row, shown), len(shown)))
    if mapping.absent:
        where = nodes_text([(0, op.index) for op in mapping.absent])
        blocks.append(f"In no compiled file, being unused or in another segment: {where}.")
    if mapping.added:
        names = ", ".join(dict.fromkeys(op.name for op in mapping.added))
        blocks.append(
            f"The compiled model has {plural(len(mapping.added), 'CPU op')} that the source lacks: {names}."
        )
    names = ", ".join(file.name for file in mapping.compiled)
    return Document(
        f"{mapping.model.name} as compiled to {names}", blocks + partition_blocks(mapping.partitions)
    )


@plain.register
def _(mapping: EdgeTpuMapping) -> object:
    lists = {name: as_data(getattr(mapping, name)) for name in ("mapped", "on_cpu", "surprises")}
    return dict(plain.dispatch(object)(mapping), **lists)
