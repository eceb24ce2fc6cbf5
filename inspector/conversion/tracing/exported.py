"""A flatbuffer as one more snapshot, whose ops inherit what is known about the ops that they were."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from inspector.conversion.tracing.ir import MODULE_LEVEL, Function, IrOp, Line, Snapshot, SourceNode
from inspector.diffing.diff import diff
from inspector.model.graph import Op, Subgraph, Tensor
from inspector.model.model import Model
from inspector.model.opcodes import FLEX_PREFIX

_STORAGE = {"int4": "i4", "int8": "i8", "uint8": "u8", "int16": "i16", "int32": "i32"}


@dataclass(frozen=True)
class Exported:
    model: Model
    ops: Mapping[Op, IrOp]

    def snapshot(self) -> Snapshot:
        functions: dict[str, Function] = {MODULE_LEVEL: ()}
        for subgraph in self.model.subgraphs:
            header = (
                f"subgraph {subgraph.index} {subgraph.name}({', '.join(map(_value, subgraph.inputs))}) {{"
            )
            body = [Line(_op_text(op), self.ops[op]) for op in subgraph.ops]
            functions[f"{subgraph.index}"] = (Line(header, None), *body, Line("}", None))
        return Snapshot(functions)

    def aliases(self) -> dict[str, frozenset[SourceNode]]:
        """When the converter reads a flatbuffer back, it locates each op by the names of its results."""
        return {tensor.name: known.nodes for op, known in self.ops.items() for tensor in op.outputs if tensor}


def mlir_name(op: Op) -> str:
    if op.opcode.kind == "builtin":
        return f"tfl.{op.name.lower()}"
    return f"tf.{op.name.removeprefix(FLEX_PREFIX)}"


def from_ir(model: Model, last: Snapshot) -> Exported:
    """Export writes a function's ops in order, so the two are lined up as sequences of names."""
    known: dict[Op, IrOp] = {}
    for subgraph in model.subgraphs:
        ops = list(subgraph.ops)
        written = [line.op for line in _function_of(subgraph, last) if line.op]
        names = [mlir_name(op) for op in ops], [op.name for op in written]
        for block in Levenshtein.opcodes(*names):
            # A few ops have another name in MLIR, such as tfl.basic_lstm. Those line up as replacements.
            if block.tag in ("equal", "replace"):
                pairs = zip(
                    ops[block.src_start : block.src_end],
                    written[block.dest_start : block.dest_end],
                    strict=True,
                )
                known.update(pairs)
    return _with_known(model, known)


def from_model(model: Model, earlier: Exported) -> Exported:
    pairs = diff(earlier.model, model).pairs
    return _with_known(model, {new: earlier.ops[old] for old, new in pairs if old.name == new.name})


def _with_known(model: Model, known: Mapping[Op, IrOp]) -> Exported:
    ops = {}
    for op in model.ops:
        result = next(iter(op.outputs), None)
        storage = _STORAGE.get(result.dtype, "") if result and result.quantization else ""
        ops[op] = known.get(op, IrOp(mlir_name(op), frozenset()))._replace(storage=storage)
    return Exported(model, ops)


def _function_of(subgraph: Subgraph, snapshot: Snapshot) -> Function:
    """A subgraph has its function's name, except that a lone entry point is renamed 'main'."""
    if subgraph.name and subgraph.name in snapshot.functions:
        return snapshot.functions[subgraph.name]
    entries = (f for f in snapshot.functions.values() if f and not re.search(r"func private @", f[0].text))
    return (
        max(entries, key=lambda f: "tf.entry_function" in f[0].text, default=())
        if subgraph.index == 0
        else ()
    )


def _value(tensor: Tensor | None) -> str:
    if tensor is None:
        return "none"
    shape = "".join(f"{'?' if size < 0 else size}x" for size in tensor.shape_signature)
    return f"%{tensor.index}: {shape}{tensor.dtype}"


def _op_text(op: Op) -> str:
    results, operands = (", ".join(map(_value, tensors)) for tensors in (op.outputs, op.inputs))
    call = f"{op.name} v{op.version}({operands})"
    return f"  {results} = {call}" if results else f"  {call}"
