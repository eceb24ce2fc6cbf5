"""The variants of an op, each with its model, its inputs and what it should compute."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from inspector.investigate.atlas.families import recipes
from inspector.investigate.atlas.operands import CASES, Array, Operand, data
from inspector.investigate.atlas.oracle import Expected, expectations
from inspector.investigate.atlas.recipe import Output, Recipe
from inspector.investigate.atlas.writing import Graph
from inspector.model.edit.editor import Editor
from inspector.model.loading import load
from inspector.model.model import Model
from inspector.versioning.atlas.table import Variant, name_of
from inspector.versioning.atlas.traits import traits_of
from inspector.versioning.nodes import OpBatch
from inspector.versioning.required import required_versions

QUANTIZER_OPS = (
    "ADD AVERAGE_POOL_2D BATCH_MATMUL BROADCAST_TO CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEQUANTIZE DIV "
    "DYNAMIC_UPDATE_SLICE EMBEDDING_LOOKUP EQUAL FULLY_CONNECTED GATHER GATHER_ND GELU HARD_SWISH LOGISTIC "
    "MAXIMUM MAX_POOL_2D MEAN MIRROR_PAD MUL NOT_EQUAL PACK PAD PADV2 QUANTIZE REDUCE_MIN RELU RESHAPE "
    "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SELECT SELECT_V2 SLICE SOFTMAX SPACE_TO_DEPTH SPLIT SQRT "
    "SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TRANSPOSE TRANSPOSE_CONV UNPACK"
)
"""The ops that ai-edge-quantizer quantizes. It leaves each with the stamp that it had in float32."""


@dataclass(frozen=True)
class Specimen:
    variant: Variant
    content: bytes
    """The model."""
    inputs: list[int]
    outputs: list[int]
    """The indices of its tensors."""
    cases: list[list[Array]]
    expected: list[list[Expected]]

    def model(self) -> Model:
        return load(self.content, name=f"{self.variant.op.lower()}_{self.variant.digest}.tflite")

    def named_cases(self, model: Model) -> list[dict[str, Array]]:
        return [dict(zip(model.signature().inputs, case, strict=True)) for case in self.cases]


@cache
def specimens(op: str) -> tuple[Specimen, ...]:
    """The plain one is first. Of recipes with the same traits, only the first is kept. Under 1 ms each."""
    listed = [(recipe, expectations(recipe)) for recipe in recipes(op)]
    # One model holds every node, so that the rules and the traits are each read once.
    editor = Editor.empty()
    graph = Graph(editor)
    rows = [_add_node(graph, recipe, expected[0])[0] for recipe, expected in listed]
    stamped_rows = []
    for row, (recipe, expected) in zip(rows, listed, strict=True):
        twin = _as_stamped(recipe, expected[0])
        stamped_rows.append(_add_node(graph, *twin)[0] if twin else row)
    together = editor.snapshot()
    versions = required_versions(together).tolist()
    distinct, which = traits_of(op, OpBatch(together, np.array(rows)))
    found: dict[str, Specimen] = {}
    for (recipe, expected), row, stamped, place in zip(listed, rows, stamped_rows, which, strict=True):
        name = name_of(distinct[place], distinct[which[0]])
        if name not in found:
            variant = Variant(
                op, name, distinct[place], min(versions[stamped], versions[row]), versions[row], ""
            )
            found[name] = _specimen(variant, recipe, expected)
    return tuple(found.values())


def _add_node(
    graph: Graph, recipe: Recipe, expected: Sequence[Expected], version: int = 1
) -> tuple[int, list[int]]:
    """Gives the node's index, and the tensors that hold the results."""
    inputs = [graph.operand(each, f"input_{n}") if each else -1 for n, each in enumerate(recipe.inputs)]
    outputs = [
        graph.tensor(each.output.dtype, each.values.shape, each.output.quantization, f"output_{n}")
        for n, each in enumerate(expected)
    ]
    if recipe.write:
        return recipe.write(graph, inputs, outputs), outputs
    tensors = {"inputs": inputs, "outputs": outputs}
    if recipe.intermediates:
        tensors["intermediates"] = [
            graph.tensor(each.dtype, (0,), each.quantization) for each in recipe.intermediates
        ]
    if recipe.is_folded:
        tensors["outputs"] = [graph.tensor("float32", expected[0].values.shape)]
    node = graph.stamped_op(recipe.op, version, tensors, dict(recipe.options))
    if recipe.is_folded:
        zeros = graph.operand(data("float32", expected[0].values.shape, 0, 0), "zeros")
        graph.op("ADD", [*tensors["outputs"], zeros], outputs)
    return node, outputs


def _as_stamped(recipe: Recipe, expected: Sequence[Expected]) -> tuple[Recipe, list[Expected]] | None:
    """The node whose version real tools write on this one, if that is another node."""
    dtypes = {
        each.dtype for each in recipe.inputs if each and each.scale is not None and not each.unpacked_by
    }
    dtypes |= {each.output.dtype for each in expected if each.output.is_quantized}
    is_sparse = any(each and each.sparse_block for each in recipe.inputs)
    if recipe.op in QUANTIZER_OPS.split() and dtypes and "uint8" not in dtypes and not is_sparse:
        retyped = dict.fromkeys(dtypes, "float32")
    elif "int16" in dtypes and not any(each and each.source == "variable" for each in recipe.inputs):
        retyped = {"int16": "int8"}  # the converter gives 16x8 ops the versions of int8
    else:
        return None

    def operand(each: Operand | None) -> Operand | None:
        if each is None or each.scale is None or each.dtype not in retyped:
            return each
        return Operand(retyped[each.dtype], each.values)

    outputs = [
        replace(each, output=Output(retyped.get(each.output.dtype, each.output.dtype))) for each in expected
    ]
    return replace(recipe, inputs=[operand(each) for each in recipe.inputs]), outputs


def _specimen(variant: Variant, recipe: Recipe, expected: list[list[Expected]]) -> Specimen:
    editor = Editor.empty()
    graph = Graph(editor)
    _, outputs = _add_node(graph, recipe, expected[0], variant.version)
    graph.close(list(graph.fed), outputs)
    content = editor.to_bytes()
    cases = [[each.values[case] for each in graph.fed.values()] for case in CASES]
    digest = hashlib.sha256(content)
    for values in (values for case in cases for values in case):
        digest.update(repr(values.tolist()).encode() if values.dtype == object else values.tobytes())
    variant = replace(variant, digest=digest.hexdigest()[:8])
    return Specimen(variant, content, list(graph.fed), outputs, cases, expected)
