"""What the side panel says about an op, a tensor or a group."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from inspector.model.columns import Ints, OpColumns
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.source_layers import layer_name
from inspector.versioning.required import requirement
from inspector.views.graph.adoption import UNPACKERS
from inspector.views.graph.histogram import value_blocks
from inspector.views.graph.marks import PLAIN, Mark, Overlay
from inspector.views.graph.members import Group
from inspector.views.graph.outline import Outline
from inspector.views.render.document import (
    Block,
    Document,
    Link,
    Links,
    Section,
    Table,
    Verdict,
    capped_table,
    document_of,
)
from inspector.views.render.wording import byte_size, quantization_text, shape_text
from inspector.views.results.options import value_text
from inspector.wording import plural

MAX_TENSORS = 24
"""Of one op's inputs, or of its outputs. An LSTM has this many."""
MAX_LINKS = 24
_HELP = (
    "Click an op to see its options and tensors, and a group to open it. Click its title to close it again.",
    "Drag to pan, and hold Ctrl and scroll to zoom. The up and down arrows step through the ops.",
)
_KINDS = {
    "layer": "A layer or module of the source",
    "composite": "A composite op, and the ops that a runtime runs if it has no kernel for it",
    "stack": "Alike parts that run side by side",
    "block": "One turn of a pattern that repeats",
    "range": "Neighbours in the graph",
}


def op_panel(op: Op, mark: Mark | None) -> Document:
    needs = requirement(op)
    where = f"Op {op.index}"
    if len(op.subgraph.model.subgraphs) > 1:
        where += f" of subgraph {op.subgraph.index}"
    blocks: list[Block] = []
    if mark and isinstance(mark.note, Verdict) and mark.note.text != needs.warning:
        meaning = mark.meaning[2:]
        blocks += [Verdict(meaning[:1].upper() + meaning[1:], mark.note.tone), mark.note.text]
    elif mark and isinstance(mark.note, str):
        blocks.append(mark.note)
    if layer := layer_name(op):
        where += f", from {layer}"
    blocks += [
        f"{where}, {op.opcode.kind}. Declares version {op.version}. {needs.why}",
        needs.warning and Verdict(needs.warning, "bad"),
        needs.avoid and f"To avoid that version: {needs.avoid}",
        *_call_links(op),
    ]
    settings: list[Block] = []
    if options := op.options:
        rows = (
            [name, value if isinstance(value, str) else value_text(value)] for name, value in options.items()
        )
        settings.append(Section("Options", [capped_table(["", ""], rows, len(options))]))
    if op.custom_options.layout != "empty":
        settings.append(Section("Custom options", document_of(op.custom_options).blocks))
    blocks += [*settings, *_tensor_sections("Input", op.inputs), *_tensor_sections("Output", op.outputs)]
    return Document(f"{op.name} v{op.version}", [block for block in blocks if block])


def tensor_panel(tensor: Tensor) -> Document:
    blocks = [*_producer_links(tensor), *_consumer_links(tensor), *_tensor_blocks(tensor)]
    return Document(f"{tensor.dtype} {shape_text(tensor)}", blocks)


def group_panel(outline: Outline, group: Group, overlay: Overlay) -> Document:
    is_inside = np.zeros(len(outline), bool)
    is_inside[group.ops] = True
    tensors = outline.model.tensor_columns
    read = outline.tensor_rows[outline.flow.tensors_of("inputs", is_inside)]
    first_use = np.unique(tensors.buffer[read], return_index=True)[1]
    weights = int(tensors.nbytes[read][first_use].sum())
    blocks: list[Block] = [
        f"{_KINDS[group.kind]}: {plural(len(group.ops), 'op')}, {byte_size(weights)} of constants."
    ]
    own = overlay.along(outline)
    marked: dict[str, dict[Op, None]] = defaultdict(dict)  # an op of a shared decomposition is listed once
    findings = [op for op in group.ops.tolist() if own.get(op, PLAIN).is_finding]
    for op in sorted(findings, key=lambda op: own[op].style != "bad"):
        marked[own[op].meaning][outline.op(op)] = None
    blocks += [_op_links(f"{meaning}:", list(ops)) for meaning, ops in marked.items()]
    if not marked and (note := overlay.roll_up(overlay.of_group(outline, group)).note):
        blocks.append(note)
    return Document(group.title, [*blocks, _op_counts(outline.op_columns, group.ops)])


def subgraph_panel(subgraph: Subgraph) -> Document:
    """While nothing is selected."""
    counts = _op_counts(subgraph.op_columns, np.arange(len(subgraph.ops)))
    return Document("", [*_caller_links(subgraph), *_HELP, counts])


def _op_counts(columns: OpColumns, ops: Ints) -> Table:
    counts = Counter(columns.by_opcode(lambda opcode: opcode.name, "?")[ops].tolist())
    return capped_table(["op", "count"], map(list, counts.most_common()), len(counts))


def _goal(op: Op) -> str:
    return f"op {op.subgraph.index} {op.index}"


def _op_links(words: str, ops: Sequence[Op]) -> Links:
    if len(ops) > MAX_LINKS:
        words += f" (the first {MAX_LINKS} of {len(ops):,})"
    return Links(words, [Link(f"#{op.index} {op.name}", _goal(op)) for op in ops[:MAX_LINKS]])


def _call_links(op: Op) -> Iterator[Links]:
    for name, index in op.called_subgraphs.items():
        if 0 <= index < len(op.subgraph.model.subgraphs):
            words = name.removesuffix("_index").replace("_", " ")
            yield Links("Runs", [Link(f"{words} {index}", f"subgraph {index}")])
    yield from _caller_links(op.subgraph)


def _caller_links(subgraph: Subgraph) -> Iterator[Links]:
    if callers := subgraph.callers[:MAX_LINKS]:
        links = [Link(f"#{op.index} {op.name} in subgraph {op.subgraph.index}", _goal(op)) for op in callers]
        yield Links("This subgraph is run by", links)


def _producer_links(tensor: Tensor) -> list[Block]:
    producer = tensor.producer
    return [_op_links("From", [producer])] if producer else []


def _consumer_links(tensor: Tensor) -> list[Block]:
    consumers = tensor.subgraph.topology.consumers(tensor.index)
    return [_op_links("To", tensor.subgraph.ops.take(consumers))] if consumers else []


def _stored_form(tensor: Tensor) -> Tensor | None:
    """The constant that is unpacked to give this tensor, perhaps in two steps."""
    for _ in UNPACKERS:
        producer = tensor.producer
        source = next(iter(producer.inputs), None) if producer and producer.name in UNPACKERS else None
        if source is None or source.is_constant:
            return source
        tensor = source
    return None


def _operand_blocks(role: str, tensor: Tensor) -> list[Block]:
    if role == "Output":
        return [*_consumer_links(tensor), *_tensor_blocks(tensor)]
    if stored := _stored_form(tensor):
        return [*_producer_links(tensor), f"A weight, stored as {stored.dtype}.", *_tensor_blocks(stored)]
    return [*_producer_links(tensor), *_tensor_blocks(tensor)]


def _tensor_sections(role: str, tensors: Sequence[Tensor | None]) -> list[Block]:
    present = [(position, tensor) for position, tensor in enumerate(tensors) if tensor]
    blocks: list[Block] = [
        Section(f"{role} {position}: {tensor.dtype} {shape_text(tensor)}", _operand_blocks(role, tensor))
        for position, tensor in islice(present, MAX_TENSORS)
    ]
    if len(present) > MAX_TENSORS:
        blocks.append(f"… and {len(present) - MAX_TENSORS:,} more")
    return blocks


def _tensor_blocks(tensor: Tensor) -> list[Block]:
    facts = [f"Tensor {tensor.index}"]
    if tensor.is_constant:
        facts.append(f"constant, {byte_size(tensor.nbytes)}")
    if tensor.is_variable:
        facts.append("variable")
    if quantization := tensor.quantization:
        span = f" ({min(quantization.scales):.3g} to {max(quantization.scales):.3g})"
        facts.append(quantization_text(tensor) + (span if quantization.per_channel else ""))
    name = tensor.name
    short = name if len(name) <= 160 else f"{name[:100]} … {name[-56:]}"
    return [f"“{short}”", ", ".join(facts), *value_blocks(tensor)]
