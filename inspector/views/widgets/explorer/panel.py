"""What the side panel says about an op or a tensor."""

from collections.abc import Sequence
from itertools import islice

from inspector.model.graph import Op, Tensor
from inspector.versioning.required import requirement
from inspector.views.graph.marks import Mark
from inspector.views.render.document import Block, Document, Section, Verdict, capped_table, document_of
from inspector.views.render.wording import byte_size, quantization_text, shape_text
from inspector.views.results.options import value_text
from inspector.views.widgets.explorer.histogram import value_blocks
from inspector.wording import plural

MAX_TENSORS = 24
"""Of one op's inputs, or of its outputs. An LSTM has this many."""


def op_panel(op: Op, mark: Mark | None) -> Document:
    needs = requirement(op)
    where = f"Op {op.index}"
    if len(op.subgraph.model.subgraphs) > 1:
        where += f" of subgraph {op.subgraph.index}"
    blocks: list[Block] = []
    if mark and isinstance(mark.note, Verdict) and mark.note.text != needs.warning:
        blocks += [Verdict(mark.meaning[2:].capitalize(), mark.note.tone), mark.note.text]
    elif mark and isinstance(mark.note, str):
        blocks.append(mark.note)
    blocks += [
        f"{where}, {op.opcode.kind}. Declares version {op.version}. {needs.why}",
        needs.warning and Verdict(needs.warning, "bad"),
        needs.avoid and f"To avoid that version: {needs.avoid}",
    ]
    if options := op.options:
        rows = (
            [name, value if isinstance(value, str) else value_text(value)] for name, value in options.items()
        )
        blocks.append(Section("Options", [capped_table(["", ""], rows, len(options))]))
    if op.custom_options.layout != "empty":
        blocks.append(Section("Custom options", document_of(op.custom_options).blocks))
    blocks += _tensor_sections("Input", op.inputs) + _tensor_sections("Output", op.outputs)
    return Document(f"{op.name} v{op.version}", [block for block in blocks if block])


def tensor_panel(tensor: Tensor) -> Document:
    consumers = tensor.consumers
    readers = ", ".join(f"#{op.index} {op.name}" for op in consumers[:MAX_TENSORS])
    blocks = _tensor_blocks(tensor)
    if producer := tensor.producer:
        blocks.append(f"Written by #{producer.index} {producer.name}.")
    if consumers:
        blocks.append(f"Read by {plural(len(consumers), 'op')}: {readers}.")
    return Document(f"{tensor.dtype} {shape_text(tensor)}", blocks)


def _tensor_sections(role: str, tensors: Sequence[Tensor | None]) -> list[Block]:
    present = [(position, tensor) for position, tensor in enumerate(tensors) if tensor]
    blocks: list[Block] = [
        Section(f"{role} {position}: {tensor.dtype} {shape_text(tensor)}", _tensor_blocks(tensor))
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
