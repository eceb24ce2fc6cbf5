"""A failing model, made small."""

from inspector.investigate.reduce.failures import Failure
from inspector.investigate.reduce.result import Reduction
from inspector.model.graph import Op, Tensor
from inspector.views.render.document import (
    Block,
    Cell,
    Code,
    Document,
    Section,
    Verdict,
    capped_table,
    describe,
    document_of,
    outline,
)
from inspector.views.render.wording import byte_size, quantization_text, shape_text
from inspector.wording import plural

_SYMPTOMS = {
    "rejected": "{} refuses it",
    "failed": "it fails on {}",
    "crashed": "it crashes {}",
    "timeout": "it does not return on {}",
    "differs": "{} gives other results",
    "compiler": "the Edge TPU compiler fails on it",
    "predicate": "the predicate holds",
}


@outline.register
def _outline(reduction: Reduction) -> list[Block]:
    small, original, failure = reduction.model, reduction.original, reduction.failure
    if small is original:
        headline = f"Not reduced: {_symptom(failure)}."
    elif len(small.ops) == len(original.ops):
        headline = f"No op could be removed: {_symptom(failure)}."
    else:
        headline = (
            f"Reduced from {plural(len(original.ops), 'op')} ({byte_size(original.size)}) to "
            f"{len(small.ops):,} ({byte_size(small.size)}), with the same failure: {_symptom(failure)}."
        )
    headers = ["subgraph", "op", "name", "inputs", "outputs"]
    kept = capped_table(headers, map(_row, reduction.ops), len(reduction.ops), "Kept from the original")
    return [Verdict(headline, "bad"), kept]


@describe.register
def _(reduction: Reduction) -> Document:
    small, failure = reduction.model, reduction.failure
    headline, kept = _outline(reduction)
    blocks = [headline]
    if failure.kind == "differs" and reduction.comparison is not None:
        blocks += document_of(reduction.comparison).blocks[:2]
    elif failure.message:
        blocks.append(Code(failure.message))
    blocks.append(kept)
    method = f"Measured in {plural(reduction.trials, 'trial')}."
    if reduction.is_minimal and len(reduction.ops) > 1:
        method += " With any one of these ops removed, the failure goes or changes."
    if any(tensor.is_constant for tensor in small.tensors):
        method += " The small model holds the original's constants for these ops."
    blocks += [method, *reduction.notes]
    if reduction.comparison is not None and failure.kind != "differs":
        blocks.append(Section("The small model", document_of(reduction.comparison).blocks, collapsed=True))
    return Document(small.name, blocks)


def _symptom(failure: Failure) -> str:
    return _SYMPTOMS[failure.kind].format(failure.runtime)


def _row(op: Op) -> list[Cell]:
    inputs, outputs = ("; ".join(map(_tensor, filter(None, side))) for side in (op.inputs, op.outputs))
    return [op.subgraph.index, op.index, f"{op.name} v{op.version}", inputs, outputs]


def _tensor(tensor: Tensor) -> str:
    details = "constant" if tensor.is_constant else quantization_text(tensor)
    return f"{tensor.dtype}{shape_text(tensor)}" + (f" ({details})" if details else "")
