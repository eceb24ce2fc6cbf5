"""The summary of a model."""

from typing import Any

from inspector.model.graph import Tensor
from inspector.model.model import Model
from inspector.views.data import as_data
from inspector.views.document import Block, Document, Table, capped_table, describe
from inspector.views.wording import byte_size, plural, quantization_text, shape_text

FORMAT_NAMES = {"tflite": "TFLite", "circle": "Circle"}


@describe.register
def _(model: Model) -> Document:
    facts = [
        FORMAT_NAMES[model.format],
        byte_size(model.size),
        plural(len(model.subgraphs), "subgraph"),
        plural(len(model.op_table), "op"),
        plural(len(model.tensor_table), "tensor"),
        f"stored minimum runtime {model.stored_min_runtime or 'not set'}",
    ]
    signature = model.signature()
    opcodes = sorted(model.opcodes, key=lambda opcode: (opcode.name, opcode.version))
    blocks: list[Block] = [
        ", ".join(facts),
        _tensor_table("Inputs", signature.inputs),
        _tensor_table("Outputs", signature.outputs),
        capped_table(
            ["op", "version", "kind", "count"],
            ([opcode.name, opcode.version, opcode.kind, opcode.count] for opcode in opcodes),
            len(opcodes),
            "Opcodes",
        ),
    ]
    return Document(model.name, blocks)


def _tensor_table(caption: str, tensors: dict[str, Tensor]) -> Table:
    rows = ([name, t.dtype, shape_text(t), quantization_text(t)] for name, t in tensors.items())
    return capped_table(["name", "type", "shape", "quantization"], rows, len(tensors), caption)


def summary_data(model: Model) -> Any:
    fields = ("name", "format", "size", "stored_min_runtime", "inputs", "outputs", "signatures", "opcodes")
    return {field: as_data(getattr(model, field)) for field in fields}
