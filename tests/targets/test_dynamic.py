"""Where dynamic tensors start, against real runtimes that are offered a delegate for static sizes only."""

import shutil
import subprocess

import numpy as np
import pytest

import inspector
from inspector.targets.placement.dynamic import ALWAYS_DYNAMIC, FOLDED_EARLY, SIZED_BY_DATA, dynamic_origins
from tests.shared import shared_file
from tests.targets.oracles import ask
from tests.targets.sketches import Sketch as S
from tests.targets.sketches import add_operand

# The first two fields of a TfLiteDelegate. The rest, its flags among them, stay zero.
STATIC_ONLY_DELEGATE = """
#include <stdlib.h>
static int prepare(void *context, void *delegate) { return 0; }
void *tflite_plugin_create_delegate(char **keys, char **values, size_t count, void *report) {
    void **delegate = calloc(32, sizeof(void *));
    delegate[1] = prepare;
    return delegate;
}
void tflite_plugin_destroy_delegate(void *delegate) { free(delegate); }
"""

RUNTIMES = [
    ("tf-2.5", "tensorflow.lite.python.interpreter", False),
    ("litert", "ai_edge_litert.interpreter", True),
]

X, V = "f32[1,2,2,4]", "f32[4]"
i32 = np.int32
SHAPE, ONES, ZERO = i32([1, 2, 2, 4]), i32([1, 1, 1, 1]), np.array(0, i32)
ONE, STRIDES = np.array(1, i32), {"stride_h": 1, "stride_w": 1}
BOXES, HALF = ["f32[2,4]", "f32[2]", ONE], np.array(0.5, np.float32)

STATIC = [
    S("WHERE", [np.array([True])], ["i64[1,1]"]),
    S("SEGMENT_SUM", ["=f32[2]", i32([0, 0])], ["f32[1]"]),
    S("RESHAPE", [X, SHAPE], [X]),
    S("EXPAND_DIMS", [V, ZERO], ["f32[1,4]"]),
    S("BROADCAST_TO", [V, SHAPE], [X], version=2),
    S("FILL", [SHAPE, "f32[]"], [X]),
    S("RANGE", [ZERO, ONE, ONE], ["i32[1]"]),
    S("TILE", [X, ONES], [X]),
    S("SLICE", [X, ONES - 1, SHAPE], [X]),
    S("STRIDED_SLICE", [X, ONES - 1, SHAPE, ONES], [X]),
    S("TRANSPOSE", [X, i32([0, 2, 1, 3])], [X]),
    S("TRANSPOSE_CONV", [SHAPE, "=f32[4,1,1,4]", X], [X], STRIDES),
    S("SPLIT", [ZERO, V], [V], {"num_splits": 1}),
    S("SPLIT_V", [V, i32([4]), ZERO], [V], {"num_splits": 1}),
    S("ONE_HOT", ["i32[1]", ONE, HALF, HALF], ["f32[1,1]"], {"axis": -1}),
    S("TOPK_V2", [V, ONE], ["f32[1]", "i32[1]"]),
    S("SCATTER_ND", ["i32[1,1]", "f32[1]", i32([4])], [V]),
    S("SPARSE_TO_DENSE", ["i32[1]", i32([4]), "f32[1]", HALF], [V]),
    S("RFFT2D", ["f32[2,2]", i32([2, 2])], ["complex64[2,2]"]),
    *(S(name, [X, "=i32[4,2]"], [X]) for name in ("PAD", "PADV2", "MIRROR_PAD")),
    *(S(name, [X, i32([2, 2])], [X]) for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")),
    *(S(name, [X, i32([1, 1]), "=i32[2,2]"], [X]) for name in ("SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND")),
    S("NON_MAX_SUPPRESSION_V4", [*BOXES, HALF, HALF], ["i32[1]", "i32[]"]),
    S("NON_MAX_SUPPRESSION_V5", [*BOXES, HALF, HALF, HALF], ["i32[1]", "f32[1]", "i32[]"]),
    *(S(name, [i32([4])], [V]) for name in ("RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL")),
    *(S(name, [V, ZERO], ["i32[]"], {"output_type": "INT32"}) for name in ("ARG_MAX", "ARG_MIN")),
    *(S(name, [V, ZERO], ["f32[]"]) for name in ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")),
    *(S(name, ["bool[4]", ZERO], ["bool[]"]) for name in ("REDUCE_ANY", "REDUCE_ALL")),
]
DYNAMIC = [
    S("UNIQUE", [V], [V, "i32[4]"]),
    S("EMBEDDING_LOOKUP_SPARSE", ["i32[1]", "i32[1,2]", "i32[2]", "f32[1]", "=f32[2,4]"], ["f32[1,4]"]),
    S("SKIP_GRAM", ["string[1]"], ["string[1]"]),
    S("SLICE", [X, "i32[4]", SHAPE], ["f32[-1,2,2,4]"]),
    S("GATHER", ["string[2]", i32([0])], ["string[1]"]),
]


def fed(sketch, position):
    """The same op, with one constant turned into an input of the model."""
    value = sketch.inputs[position]
    return sketch.given(
        position, value[1:] if isinstance(value, str) else f"{value.dtype}{list(value.shape)}"
    )


def reshaped_through(name):
    """A RESHAPE whose target comes from SHAPE by way of this op."""
    builder = inspector.ModelBuilder()
    x, y = add_operand(builder, "x", V), add_operand(builder, "y", V)
    shape, target = add_operand(builder, "shape", "i32[1]"), add_operand(builder, "target", "i32[1]")
    zero, one = builder.constant("zero", i32([0])), builder.constant("one", i32([1]))
    scalar = add_operand(builder, "scalar", "i32[]")
    builder.op("SHAPE", [x], [shape], options=("ShapeOptions", {"out_type": "INT32"}))
    if name == "PACK":
        builder.op("REDUCE_PROD", [shape, zero], [scalar])
    inputs, options = {
        "STRIDED_SLICE": ([shape, zero, one, one], None),
        "PACK": ([scalar], ("PackOptions", {"values_count": 1})),
        "GATHER": ([shape, zero], None),
        "ADD": ([shape, zero], ("AddOptions", {})),
        "SUB": ([shape, zero], ("SubOptions", {})),
        "SLICE": ([shape, zero, one], None),
        "SUM": ([shape, zero], ("ReducerOptions", {"keep_dims": True})),
        "REDUCE_PROD": ([shape, zero], ("ReducerOptions", {"keep_dims": True})),
        "CONCATENATION": ([shape], None),
        "CAST": ([shape], None),
        "RANGE": ([builder.constant("bound", np.array(value, i32)) for value in (4, 5, 1)], None),
    }.get(name, ([shape, one], None))
    builder.op(name, inputs, [target], options=options)
    builder.op("RESHAPE", [x, target], [y])
    return builder.build([x], [y], name=f"RESHAPE through {name}")


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    path = tmp_path_factory.mktemp("delegate") / "static_only.so"
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", path]
    subprocess.run(command, input=STATIC_ONLY_DELEGATE, text=True, check=True)
    return str(path)


def disagreements(models, library, runtime, module, folds):
    """The models on which we differ, and how many the runtime found static and dynamic."""
    wrong, counts = [], [0, 0]
    answers = ask(runtime, "refuses_delegate", models, library=library, module=module)
    for model, is_dynamic in zip(models, answers, strict=True):
        if is_dynamic is None:
            continue  # the runtime lacks the op, so it has no opinion
        counts[is_dynamic] += 1
        if is_dynamic != any(dynamic_origins(graph, folds_shapes=folds) for graph in model.subgraphs):
            wrong.append((model.name, model.subgraphs[0].ops[0].name, is_dynamic))
    return wrong, counts


def test_every_op_of_the_tables_has_a_case():
    assert {sketch.name for sketch in STATIC} == SIZED_BY_DATA.keys()
    assert {sketch.name for sketch in DYNAMIC} >= set(ALWAYS_DYNAMIC)


@pytest.mark.parametrize(("runtime", "module", "folds"), RUNTIMES)
def test_a_real_runtime_refuses_a_static_delegate_exactly_where_we_say(library, runtime, module, folds):
    computed = [fed(sketch, position) for sketch in STATIC for position in SIZED_BY_DATA[sketch.name][0]]
    models = [sketch.build() for sketch in STATIC + computed + DYNAMIC]
    models += map(
        reshaped_through, sorted({*FOLDED_EARLY, "ADD", "SUB", "DIV", "SLICE", "SUM", "CAST", "PACK"})
    )
    wrong, (static, dynamic) = disagreements(models, library, runtime, module, folds)
    assert not wrong, str(wrong)
    assert static >= 30 and dynamic >= 45


@pytest.mark.parametrize(("runtime", "module", "folds"), RUNTIMES)
def test_a_real_runtime_agrees_on_real_models(library, runtime, module, folds):
    paths = [path for folder in ("models", "cases") for path in shared_file(folder).rglob("*.tflite")]
    models = [inspector.load(path) for path in sorted(paths)]
    models = [m for m in models if len(m.op_table) and all(op.kind == "builtin" for op in m.opcodes)]
    wrong, (static, dynamic) = disagreements(models, library, runtime, module, folds)
    assert not wrong, str(wrong)
    assert static >= 25 and dynamic >= 3


@pytest.mark.parametrize("target", ["gpu", "edgetpu"])
def test_the_dynamic_tensor_starts_at_the_where_and_not_at_its_heirs(target):
    check = inspector.check(shared_file("cases/data_dependent_shape.tflite"), target)
    assert [(f.kind, f.op_index, f.name) for f in check.refusals] == [("dynamic-tensor", 1, "WHERE")]


def test_a_resizable_batch_is_not_a_dynamic_tensor():
    assert inspector.check(S("RELU", ["i8[-1,4]"], ["i8[-1,4]"]).build(), "edgetpu").ok
