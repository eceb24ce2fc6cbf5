"""What is suspicious in a model, whichever runtime it is meant for. Each check runs over whole columns."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from inspector.errors import ModelError
from inspector.model.dtypes import BITS, is_float
from inspector.model.graph import Op, Tensor, version_rules
from inspector.model.options.kernels import is_control_flow
from inspector.model.wire.reader import Ints, Tables, Vectors

if TYPE_CHECKING:
    from inspector.model.model import Model

ProblemSeverity = Literal["error", "warning"]
MAX_LISTED = 20
"""Problems of one kind. The last one listed counts the rest."""


@dataclass(frozen=True, slots=True)
class Problem:
    kind: str
    severity: ProblemSeverity
    """An error is a fault in the file. A warning may be what its author meant."""
    message: str
    subgraph: int | None = None
    op_index: int | None = None
    tensor_index: int | None = None
    more: int = 0
    """How many more like it are not listed."""


def find_problems(model: Model) -> tuple[Problem, ...]:
    checks = (
        _bad_indices,
        _bad_scales,
        _bad_constants,
        _missing_values,
        _bad_opcodes,
        _understated,
        _float_ops,
        _bad_extras,
    )
    problems = [problem for check in checks for problem in check(model)]
    if any(problem.kind == "bad_index" for problem in problems):  # it may be why a tensor is never written
        problems = [problem for problem in problems if problem.kind != "missing_values"]
    return tuple(sorted(problems, key=lambda problem: problem.severity))


def _each(
    items: Any, rows: Any, kind: str, message: Callable[[Any], str], severity: ProblemSeverity = "error"
) -> Iterator[Problem]:
    """A problem for each of some rows of `model.ops` or `model.tensors`."""
    rows = list(dict.fromkeys(np.asarray(rows).tolist()))
    for place, item in enumerate(items.take(rows[:MAX_LISTED]), 1):
        yield _problem(item, kind, severity, message(item), len(rows) - place if place == MAX_LISTED else 0)


def _problem(item: Op | Tensor, kind: str, severity: ProblemSeverity, text: str, more: int = 0) -> Problem:
    subgraph, index = item.subgraph.index, item.index
    if isinstance(item, Op):
        text = f"Subgraph {subgraph}, op {index} ({item.name}): {text}"
        return Problem(kind, severity, text, subgraph, op_index=index, more=more)
    text = f"Subgraph {subgraph}, tensor {index} {item.name[:200]!r}: {text}"
    return Problem(kind, severity, text, subgraph, tensor_index=index, more=more)


def _tensor_rows(model: Model, indices: Vectors, owners: Ints) -> Ints:
    """Tensor indices as rows of `model.tensor_table`, given each row's subgraph. -1 where there is none."""
    tensors, owners = model.root.children("subgraphs").vectors("tensors"), owners[indices.rows]
    valid = (indices.flat >= 0) & (indices.flat < tensors.lengths[owners])
    return np.where(valid, indices.flat + tensors.bounds[owners], -1)


def _op_tensors(model: Model, field: str) -> tuple[Vectors, Ints]:
    indices = model.op_table.vectors(field)
    return indices, _tensor_rows(model, indices, model.root.children("subgraphs").vectors("operators").rows)


def _bad_indices(model: Model) -> Iterator[Problem]:
    subgraphs, buffers = model.root.children("subgraphs"), len(model.buffer_sizes)
    for field in ("inputs", "outputs", "intermediates"):
        indices, rows = _op_tensors(model, field)

        def message(op: Op, field: str = field) -> str:
            count = len(op.subgraph.tensors)
            wrong = next(i for i in op.subgraph.op_table.vectors(field)[op.index] if not -1 <= i < count)
            return f"its {field} name tensor {wrong}, and the subgraph has {count} tensors."

        yield from _each(model.ops, indices.rows[(rows < 0) & (indices.flat != -1)], "bad_index", message)
    for field in ("inputs", "outputs"):
        indices = subgraphs.vectors(field)
        rows = _tensor_rows(model, indices, np.arange(len(subgraphs)))
        for at in np.flatnonzero((rows < 0) & (indices.flat != -1))[:MAX_LISTED]:
            text = f"Subgraph {indices.rows[at]}: its {field} name tensor {indices.flat[at]}, which it lacks."
            yield Problem("bad_index", "error", text, int(indices.rows[at]))
    rows = np.flatnonzero(model.op_table.scalars("opcode_index") >= len(model.opcode_table))
    yield from _each(model.ops, rows, "bad_index", lambda op: "its opcode is beyond the opcode table.")
    rows = np.flatnonzero(model.tensor_table.scalars("buffer") >= max(buffers, 1))
    yield from _each(
        model.tensors,
        rows,
        "bad_index",
        lambda t: f"it names buffer {t.buffer}, and the model has {buffers}.",
    )
    for op, role, callee in [call for call in model.calls if not 0 <= call.callee < len(subgraphs)][
        :MAX_LISTED
    ]:
        yield _problem(op, "bad_index", "error", f"its {role} is {callee}, which is no subgraph.")
    blocks = model.tensor_table.children("quantization").members("details", "BlockwiseQuantization")
    if blocks.positions.any():
        tensors, scales = subgraphs.vectors("tensors"), blocks.scalars("scales")
        wrong = (scales < 0) | (
            np.maximum(scales, blocks.scalars("zero_points")) >= tensors.lengths[tensors.rows]
        )
        rows = np.flatnonzero(wrong & (blocks.positions > 0))
        yield from _each(model.tensors, rows, "bad_index", lambda t: "its scales are in a missing tensor.")
    metadata = model.root.children("metadata")
    for row in np.flatnonzero(metadata.scalars("buffer") >= buffers)[:MAX_LISTED].tolist():
        name = metadata.vectors("name").text(row)
        yield Problem(
            "bad_index", "error", f"The metadata entry {name!r} names a buffer that does not exist."
        )
    yield from _bad_signatures(model.root.children("signature_defs"), subgraphs.vectors("tensors").lengths)


def _bad_signatures(signatures: Tables, tensor_counts: Ints) -> Iterator[Problem]:
    owners = np.minimum(signatures.scalars("subgraph_index"), len(tensor_counts))
    wrong, counts = owners == len(tensor_counts), np.append(tensor_counts, 0)[owners]
    for field in ("inputs", "outputs"):
        rows = signatures.vectors(field).rows
        wrong[rows[signatures.children(field).scalars("tensor_index") >= counts[rows]]] = True
    for row in np.flatnonzero(wrong)[:MAX_LISTED].tolist():
        key = signatures.vectors("signature_key").text(row)
        yield Problem(
            "bad_index", "error", f"The signature {key!r} names a subgraph or tensor that is missing."
        )


def _by_dtype(model: Model, value: Callable[[str], int]) -> NDArray[np.int64]:
    """A number for each tensor, from its type's name."""
    table = np.zeros(256, np.int64)
    for name, code in model.schema.enums["TensorType"].items():
        table[code] = value(name.lower())
    return np.asarray(table[model.tensor_table.scalars("type")])


def _bad_scales(model: Model) -> Iterator[Problem]:
    quantization = model.tensor_table.children("quantization")
    scales, zero_points = quantization.vectors("scale"), quantization.vectors("zero_point")
    if not scales.lengths.any():
        return
    is_integer = _by_dtype(model, lambda name: "int" in name) > 0  # kernels ignore a float tensor's scale
    values, applies = scales.flat, is_integer[scales.rows]
    faults: list[tuple[str, str, ProblemSeverity, Any]] = [
        ("infinite_scale", "infinite", "error", np.isinf(values)),
        ("nan_scale", "NaN", "error", np.isnan(values)),
        ("zero_scale", "zero", "warning", values == 0),
        ("negative_scale", "negative", "warning", (values < 0) & np.isfinite(values)),
    ]
    for kind, word, severity, mask in faults:

        def message(tensor: Tensor, word: str = word) -> str:
            which = (
                "a channel's scale"
                if tensor.quantization and tensor.quantization.per_channel
                else "its scale"
            )
            cause = " Calibration probably met an infinite or NaN value." * (word in ("infinite", "NaN"))
            return f"{which} is {word}.{cause}"

        yield from _each(model.tensors, scales.rows[mask & applies], kind, message, severity)
    rows = np.flatnonzero(is_integer & (scales.lengths > 0) & (zero_points.lengths > 1))
    rows = rows[zero_points.lengths[rows] != scales.lengths[rows]]
    yield from _each(
        model.tensors, rows, "scale_count", lambda t: "its scales and zero points differ in number."
    )
    rows, shapes = np.flatnonzero(is_integer & (scales.lengths > 1)), model.tensor_table.vectors("shape")
    ranks = shapes.lengths[rows]
    # Old converters give a bias the quantized dimension of its filter.
    axes = np.where(ranks == 1, 0, quantization.scalars("quantized_dimension")[rows])
    inside = (axes >= 0) & (axes < ranks)
    fits = inside.copy()
    fits[inside] = shapes.flat[(shapes.bounds[rows] + axes)[inside]] == scales.lengths[rows][inside]
    yield from _each(
        model.tensors,
        rows[~fits & (ranks > 0)],
        "scale_count",
        lambda t: "its scales do not match its shape.",
    )


def _bad_constants(model: Model) -> Iterator[Problem]:
    tensors, shapes = model.tensor_table, model.tensor_table.vectors("shape")
    sizes = np.append(model.buffer_sizes, 0)[np.minimum(tensors.scalars("buffer"), len(model.buffer_sizes))]
    plain = (sizes > 0) & (tensors.children("sparsity").positions == 0)
    if model.format == "circle":
        plain &= tensors.scalars("compression_type") == 0
    if not plain.any() or "COMPRESSION_METADATA" in model.metadata:  # TFLite Micro's lookup tables
        return
    counts, has_dims = np.ones(len(tensors)), shapes.lengths > 0
    with np.errstate(all="ignore"):
        if has_dims.any():
            counts[has_dims] = np.multiply.reduceat(shapes.flat.astype(float), shapes.bounds[:-1][has_dims])
        short = plain & (counts * _by_dtype(model, lambda name: BITS.get(name, 0)) > 8 * sizes)
    yield from _each(
        model.tensors,
        np.flatnonzero(short),
        "short_buffer",
        lambda t: f"its {t.nbytes:,} bytes are too few for {t.dtype}{list(t.shape[:32])}.",
    )


def _missing_values(model: Model) -> Iterator[Problem]:
    """Tensors that an op reads, and to which neither the file, the caller nor another op gives values."""
    tensors, subgraphs = model.tensor_table, model.root.children("subgraphs")
    shapes = tensors.vectors("shape")
    # The extra last element stands for an omitted input.
    has_values = np.append(tensors.scalars("is_variable"), True)
    has_values[:-1] |= np.append(model.buffer_sizes, 1).take(tensors.scalars("buffer"), mode="clip") > 0
    has_values[:-1] |= _by_dtype(model, lambda name: name not in BITS) > 0
    has_values[shapes.rows[shapes.flat <= 0]] = True
    has_values[_op_tensors(model, "outputs")[1]] = True
    has_values[_tensor_rows(model, subgraphs.vectors("inputs"), np.arange(len(subgraphs)))] = True
    inputs, rows = _op_tensors(model, "inputs")
    lacks_values = ~has_values[rows]
    if not lacks_values.any():
        return
    # A custom kernel may fill its own inputs, and RESHAPE reads its shape only if that is a vector.
    lacks_values &= _with_opcode(model, lambda name, kind: kind == "builtin")[inputs.rows]
    is_second = np.arange(len(rows)) == inputs.bounds[inputs.rows] + 1
    is_reshape = _with_opcode(model, lambda name, kind: name == "RESHAPE")[inputs.rows]
    lacks_values &= ~(is_reshape & is_second & (shapes.lengths[rows] != 1))
    is_external = np.zeros(len(tensors), bool)
    if "external_buffer" in model.schema.tables["Tensor"]:
        is_external = tensors.scalars("external_buffer") != 0
    rows = rows[lacks_values]
    external = "its values are in another file, which an interpreter does not open."
    yield from _each(model.tensors, rows[is_external[rows]], "external_values", lambda t: external, "warning")
    missing = "an op reads it, but it has no values and no op writes it."
    yield from _each(model.tensors, rows[~is_external[rows]], "missing_values", lambda t: missing, "warning")


def _with_opcode(model: Model, test: Callable[[str, str], bool]) -> NDArray[np.bool_]:
    """Whether each op's name and kind pass a test."""
    passes = np.array([test(opcode.name, opcode.kind) for opcode in model.opcode_table] + [False])
    return np.asarray(passes.take(model.op_table.scalars("opcode_index"), mode="clip"))


def _bad_opcodes(model: Model) -> Iterator[Problem]:
    rows = np.flatnonzero(_with_opcode(model, lambda name, kind: kind != "builtin" and is_control_flow(name)))
    yield from _each(
        model.ops, rows, "control_flow", lambda op: "it is TensorFlow 1 control flow, which Flex cannot run."
    )
    known = model.schema.enums["BuiltinOperator"]
    rows = np.flatnonzero(_with_opcode(model, lambda name, kind: kind == "builtin" and name not in known))
    yield from _each(model.ops, rows, "unknown_opcode", lambda op: "our schema does not have it.", "warning")


def _understated(model: Model) -> Iterator[Problem]:
    rules = version_rules()

    def message(op: Op) -> str:
        requirement = rules.requirement(op)
        return f"{requirement.why} {requirement.warning}"

    yield from _each(model.ops, rules.understated_rows(model), "understated_version", message, "warning")


def _float_ops(model: Model) -> Iterator[Problem]:
    """Ops that compute in float, where other ops compute on quantized activations."""
    is_quantized = model.tensor_table.children("quantization").vectors("scale").lengths > 0
    if not is_quantized.any():
        return
    outputs, rows = _op_tensors(model, "outputs")
    ops, rows = outputs.rows[rows >= 0], rows[rows >= 0]
    converts = ("QUANTIZE", "DEQUANTIZE", "DENSIFY")
    computes = _with_opcode(model, lambda name, kind: kind != "custom" and name not in converts)[ops]
    floats = _by_dtype(model, is_float)[rows] > 0
    is_compiled = _with_opcode(model, lambda name, kind: kind == "custom")[ops]
    if ((computes | is_compiled) & is_quantized[rows] & ~floats).any():
        yield from _each(
            model.ops,
            ops[computes & floats],
            "float_op",
            lambda op: "it computes in float in a quantized model, which integer-only hardware cannot do.",
            "warning",
        )


def _bad_extras(model: Model) -> Iterator[Problem]:
    if not model.subgraphs:
        yield Problem("no_subgraphs", "error", "The model has no subgraphs, so no runtime will load it.")
    if model.unknown_fields:
        listed = ", ".join(model.unknown_fields[:5])
        yield Problem("newer_schema", "warning", f"Not shown, since it is from a newer schema: {listed}.")
    if damage := model.associated_files.damage:
        yield Problem("damaged_metadata", "warning", damage)
    elif "TFLITE_METADATA" in model.metadata and model.associated_files.is_cut_short():
        yield Problem("damaged_metadata", "warning", "The appended files are cut short. Download it again.")
    try:
        _ = model.conversion_metadata
    except ModelError:
        yield Problem("damaged_metadata", "warning", "CONVERSION_METADATA is damaged, and is not shown.")
