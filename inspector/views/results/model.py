"""The summary of a model."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.model.graph import Subgraph, Tensor
from inspector.model.metadata import ConversionMetadata, read_model_card
from inspector.model.model import Model
from inspector.model.options.decoded import LayoutError
from inspector.model.options.ethos_u import ETHOS_U_OP, is_compiled_by_vela, read_program
from inspector.model.problems import Problem
from inspector.views.render.data import as_data
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Section,
    Table,
    Verdict,
    capped_table,
    describe,
    without_empty_columns,
)
from inspector.views.render.wording import byte_size, quantization_text, shape_text
from inspector.views.results.app_warnings import app_warnings
from inspector.views.results.costs import cost_data, cost_lines
from inspector.wording import plural, some

FORMAT_NAMES = {"tflite": "TFLite", "circle": "Circle"}
PROBLEMS_SHOWN = 3
"""Of each kind."""


@describe.register
def _(model: Model) -> Document:
    facts = [
        FORMAT_NAMES[model.format],
        byte_size(model.size),
        plural(len(model.subgraphs), "subgraph"),
        plural(len(model.ops), "op"),
        plural(len(model.tensors), "tensor"),
    ]
    signature = model.signature()
    blocks: list[Block] = [
        ", ".join(facts) + _origin(model),
        *([_runtime(model)] if model.format == "tflite" else []),
        *cost_lines(model),
        *_problems(model.problems),
        *app_warnings(model),
        *_external_weights(model),
        _tensor_table("Inputs", signature.inputs),
        _tensor_table("Outputs", signature.outputs),
        _opcodes(model),
        *_blockwise_weights(model),
        *_custom_ops(model),
        *_ethos_u_ops(model),
        *_subgraphs(model),
        *_signatures(model),
        Section("Metadata and associated files", list(_metadata(model)), collapsed=True),
        Section("Size", [_sizes(model)], collapsed=True),
    ]
    return Document(model.name, [block for block in blocks if not isinstance(block, Table) or block.rows])


def _conversion(model: Model) -> ConversionMetadata | None:
    with suppress(ModelError):  # `problems` says so
        return model.conversion_metadata
    return None


def _origin(model: Model) -> str:
    conversion = _conversion(model)
    version = conversion and conversion.tensorflow_version
    return f", converted by TensorFlow {version}" if version else ""


def _runtime(model: Model) -> str:
    computed = model.min_runtime
    stored = (
        f"the file says {model.stored_min_runtime}" if model.stored_min_runtime else "the file names none"
    )
    text = f"Minimum runtime: {computed} (predicted; {stored}). {computed.reason}"
    if computed.also_needs:
        text += f" The application has to bring kernels for {', '.join(computed.also_needs)}."
    return text


def _problems(problems: tuple[Problem, ...]) -> Iterator[Verdict]:
    by_kind: dict[str, list[Problem]] = {}
    for problem in problems:
        by_kind.setdefault(problem.kind, []).append(problem)
    for alike in by_kind.values():
        shown = alike[:PROBLEMS_SHOWN]
        more = len(alike) - len(shown) + sum(problem.more for problem in alike)
        for problem in shown:
            rest = f" ({more:,} more like it.)" if more and problem is shown[-1] else ""
            yield Verdict(problem.message + rest, "bad" if problem.severity == "error" else "warning")


def _external_failures(model: Model) -> list[tuple[str, str]]:
    return model.external_weights.failures(model.tensor_columns.external_buffer.tolist())


def _external_weights(model: Model) -> Iterator[Block]:
    if not model.tensor_columns.external_buffer.any():
        return
    failures = _external_failures(model)
    for name, reason in failures[:PROBLEMS_SHOWN]:
        yield Verdict(f"Weights cannot be read from {name[:200]!r}: {reason}.", "warning")
    if not failures:
        yield "The weights in other files were found. `embed_weights()` moves them into the model."


def _tensor_table(caption: str, tensors: dict[str, Tensor]) -> Table:
    rows = ([name, t.dtype, shape_text(t), quantization_text(t)] for name, t in tensors.items())
    return without_empty_columns(
        capped_table(["name", "type", "shape", "quantization"], rows, len(tensors), caption)
    )


def _opcodes(model: Model) -> Table:
    opcodes = sorted(model.opcodes, key=lambda opcode: (opcode.name, opcode.version))
    rows: Iterator[list[Cell]] = ([op.name, op.version, op.kind, op.count] for op in opcodes)
    return capped_table(["op", "version", "kind", "count"], rows, len(opcodes), "Opcodes")


def _blockwise_weights(model: Model) -> Iterator[str]:
    rows = np.flatnonzero(model.tensor_columns.is_blockwise)
    if not len(rows):
        return
    from inspector.views.results.graph_parts import block_text

    kinds = Counter(f"{tensor.dtype} in {block_text(tensor)}" for tensor in model.tensors.take(rows.tolist()))
    yield f"Blockwise weights: {some(kinds.most_common(), lambda kind: f'{kind[1]:,} of {kind[0]}')}."


def _custom_ops(model: Model) -> Iterator[Table]:
    opcodes = [opcode for opcode in model.opcodes if opcode.kind != "builtin"]
    if not opcodes:
        return
    from inspector.views.results.graph_parts import place_text
    from inspector.views.results.options import options_text, supplier_cell

    def row(entry: int) -> list[Cell]:
        op = model.ops[int(np.argmax(model.op_columns.opcode_index == entry))]
        return [op.name, supplier_cell(op.name), place_text(op), options_text(op.custom_options)]

    rows = (row(opcode.index) for opcode in opcodes)
    yield capped_table(
        ["op", "kernel from", "first at", "its options"], rows, len(opcodes), "Custom and Flex ops"
    )


def _ethos_u_ops(model: Model) -> list[Block]:
    if not is_compiled_by_vela(model):
        return []
    from inspector.views.results.ethos_u_ops import ethos_u_blocks

    return ethos_u_blocks(model.ops.filter(name=ETHOS_U_OP))


def _ethos_u_data(model: Model) -> Iterator[dict[str, Any]]:
    for op in model.ops.filter(name=ETHOS_U_OP):
        try:
            yield {"op": op, **asdict(read_program(op))}
        except LayoutError as error:
            yield {"op": op, "error": str(error)}


def _entered_by(subgraph: Subgraph, keys: dict[int, list[str]]) -> str:
    ways = ["main"] if subgraph.index == 0 else []
    ways += [f"signature {key!r}" for key in keys.get(subgraph.index, ())]
    for op in subgraph.callers[:5]:
        roles = [name.split("_")[0] for name, index in op.called_subgraphs.items() if index == subgraph.index]
        ways.append(f"op {op.index} ({op.name}) of subgraph {op.subgraph.index}, as {' and '.join(roles)}")
    if len(subgraph.callers) > 5:
        ways.append(plural(len(subgraph.callers) - 5, "more op"))
    return "; ".join(ways) or "nothing"


def _subgraphs(model: Model) -> Iterator[Table]:
    if len(model.subgraphs) > 1:
        keys: dict[int, list[str]] = {}
        for signature in model.signatures:
            keys.setdefault(signature.subgraph, []).append(signature.key or "")
        rows: Iterator[list[Cell]] = (
            [s.index, s.name, len(s.ops), len(s.tensors), _entered_by(s, keys)] for s in model.subgraphs
        )
        yield capped_table(
            ["index", "name", "ops", "tensors", "called by"], rows, len(model.subgraphs), "Subgraphs"
        )


def _signatures(model: Model) -> Iterator[Block]:
    def listed(tensors: dict[str, Tensor]) -> str:
        return ", ".join(f"{name}: {t.dtype}{shape_text(t)}" for name, t in list(tensors.items())[:50])

    signatures = model.signatures
    rows: Iterator[list[Cell]] = (
        [s.key or "", s.subgraph, listed(s.inputs), listed(s.outputs)] for s in signatures
    )
    if signatures:
        table = capped_table(["key", "subgraph", "inputs", "outputs"], rows, len(signatures))
        yield Section("Signatures", [table], collapsed=len(signatures) == 1)


def _metadata(model: Model) -> Iterator[Block]:
    facts: dict[str, Any] = {"description": model.description}
    if conversion := _conversion(model):
        facts |= asdict(conversion)
    try:
        facts |= {f"model {name}": text for name, text in read_model_card(model).items()}
    except ModelError:
        yield Verdict("TFLITE_METADATA is damaged, and is not shown.", "warning")
    rows: list[list[Cell]] = [
        [name, ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)]
        for name, value in facts.items()
        if value
    ]
    rows += [[f"metadata {name}", _entry_text(content)] for name, content in model.metadata.items()]
    rows += [[f"file {name}", byte_size(size)] for name, size in model.associated_files.sizes.items()]
    for index, group in enumerate(model.external_buffer_groups):
        file = model.external_weights.files.get(index)
        state = "not read" if file is None else byte_size(len(file))
        rows.append(["weights in another file", f"{group.get('name', '')} ({state})"])
    yield capped_table(["entry", "content"], rows, len(rows)) if rows else "None."


def _entry_text(content: bytes) -> str:
    text = content[:200].rstrip(b"\0").decode("latin-1")
    is_text = len(content) <= 200 and text.isascii() and text.isprintable()
    return repr(text) if is_text else byte_size(len(content))


def _sizes(model: Model) -> Table:
    rows = [
        [part, byte_size(size), f"{size / model.size:.1%}"] for part, size in model.size_breakdown.items()
    ]
    return Table(["part", "size", "share"], rows)


def summary_data(model: Model) -> Any:
    fields = (
        "name",
        "format",
        "size",
        "description",
        "stored_min_runtime",
        "inputs",
        "outputs",
        "signatures",
    )
    summary = {field: getattr(model, field) for field in (*fields, "opcodes", "problems", "size_breakdown")}
    is_tflite = model.format == "tflite"
    summary |= {
        "min_runtime": model.min_runtime.release if is_tflite else None,
        "min_runtime_reason": model.min_runtime.reason if is_tflite else None,
        "subgraphs": [
            {
                "index": s.index,
                "name": s.name,
                "ops": len(s.ops),
                "tensors": len(s.tensors),
                "callers": s.callers,
            }
            for s in model.subgraphs
        ],
        "costs": cost_data(model),
        "metadata": {name: len(content) for name, content in model.metadata.items()},
        "conversion_metadata": _conversion(model),
        "associated_files": model.associated_files.sizes,
    }
    summary["app_warnings"] = [each.text for each in app_warnings(model) if isinstance(each, Verdict)]
    if model.external_buffers:
        summary["unread_weights"] = [{"file": name, "reason": why} for name, why in _external_failures(model)]
    if model.part is not None:
        summary["part"] = model.part
    if is_compiled_by_vela(model):
        summary["ethos_u"] = list(_ethos_u_data(model))
    return as_data(summary)
