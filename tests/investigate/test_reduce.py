import json
import random

import numpy as np
import pytest

import inspector
from inspector.errors import InputError, NoFailureError, UnavailableError
from inspector.investigate.reduce.failures import gist
from inspector.investigate.reduce.shrinking import shrink
from inspector.model.opcodes import opcode_entry
from tests.investigate.networks import (
    buried_product,
    chain,
    division_by_zero,
    half_precision_layer,
    index_out_of_range,
    inside_a_branch,
)
from tests.runtimes.stand_ins import install_compiler
from tests.shared import shared_file


def kept(reduction):
    assert [op.name for op in reduction.ops] == [op.name for op in reduction.model.subgraphs[0].ops]
    return [(op.index, op.name) for op in reduction.ops]


def has(*names):
    return lambda model: set(names) <= {op.name for op in model.ops}


def test_a_buried_wrong_product_is_reduced_to_that_op_and_is_still_wrong_when_saved(tmp_path):
    reduction = inspector.reduce(buried_product(), ["stock", "tf-2.5"])
    assert kept(reduction) == [(30, "REDUCE_PROD")]
    assert len(reduction.cases) == 1
    again = inspector.compare(reduction.model.save(tmp_path / "small.tflite"), reduction.on, reduction.inputs)
    assert again.rows[1].status == "differs"
    assert "Reduced from 60 ops" in repr(reduction)
    assert json.loads(inspector.to_json(reduction))["failure"]["kind"] == "differs"


@pytest.mark.parametrize(
    ("options", "kind"), [({"version": 2}, "rejected"), ({"product_scale": 0.003}, "failed")]
)
def test_a_refusal_and_an_error_are_reduced_with_no_reference(options, kind):
    reduction = inspector.reduce(buried_product(**options), "tf-2.5")
    assert (kept(reduction), reduction.failure.kind, reduction.notes) == ([(30, "REDUCE_PROD")], kind, ())


def test_the_inputs_are_those_of_the_failing_run():
    reduction = inspector.reduce(index_out_of_range(), "litert", np.array([1, 2, 3], np.int32))
    assert kept(reduction) == [(3, "GATHER")]
    assert reduction.inputs["y2"].tolist() == [301, 302, 303]
    assert inspector.run(reduction.model).ok  # other inputs do not fail


def test_a_fault_that_the_outputs_hide_is_reduced_too():
    model = buried_product(1, 1)
    tree = model.to_tree()
    tree["subgraphs"][0]["tensors"][model.outputs[0].index]["quantization"]["scale"] = [10.0]
    reduction = inspector.reduce(model.with_tree(tree), ["stock", "tf-2.5"])
    assert kept(reduction) == [(1, "REDUCE_PROD")]
    assert "does not reach" in reduction.notes[0]


def test_rounding_beyond_a_given_tolerance_is_reduced_to_a_chain_and_called_that():
    path = shared_file("models/mlperf-tiny/pretrainedResnet_quant.tflite")
    on = ["litert:optimized", "litert:xnnpack"]
    reduction = inspector.reduce(path, on, cases=4, tolerance=inspector.Tolerance(steps=1))
    assert 1 < len(reduction.ops) < 5
    assert reduction.comparison.rows[1].status == "differs"
    assert "each only rounds" in reduction.notes[0]


def test_a_crash_is_reduced():
    reduction = inspector.reduce(division_by_zero(), "tf-2.5")
    assert kept(reduction) == [(2, "DIV")]
    assert "SIGFPE" in reduction.failure.message
    assert not reduction.inputs["z"].any()


def test_one_refusal_is_not_traded_for_another():
    model = chain(["NO_SUCH_OP", "NEG", "SIN"])
    reduction = inspector.reduce(model.with_version(model.ops[1], 99), "litert")
    assert kept(reduction) == [(1, "NEG")]


def test_of_the_ops_that_share_a_refused_version_the_one_that_needs_it_is_kept():
    assert kept(inspector.reduce(shared_file("cases/grouped_conv.tflite"), "tf-2.5")) == [(1, "CONV_2D")]


def test_the_search_goes_on_inside_a_branch():
    reduction = inspector.reduce(inside_a_branch(buried_product(5, 5)), ["stock", "tf-2.5"])
    assert kept(reduction) == [(5, "REDUCE_PROD")]
    assert (reduction.ops[0].subgraph.index, len(reduction.model.subgraphs)) == (2, 1)


def test_a_refusal_of_an_unused_opcode_needs_no_op_at_all():
    model = chain(["NEG", "SIN"])
    tree = model.to_tree()
    tree["operator_codes"].append(opcode_entry("ABS", 99, model.schema))
    reduction = inspector.reduce(model.with_tree(tree), "litert")
    assert kept(reduction) == []
    assert "no op uses" in reduction.notes[0]


def test_a_predicate_can_need_ops_that_lie_far_apart():
    reduction = inspector.reduce(
        chain(["NEG"] * 9 + ["SIN"] + ["ABS"] * 30 + ["COS", "NEG"]), predicate=has("SIN", "COS")
    )
    assert (kept(reduction), reduction.is_minimal) == ([(9, "SIN"), (40, "COS")], True)


def test_a_predicate_can_take_the_frozen_inputs():
    def gives_nan(model, inputs):
        return any(np.isnan(value).any() for value in inspector.run(model, inputs=inputs).outputs.values())

    model = chain(["ABS", "NEG", "SQRT", "NEG"])
    reduction = inspector.reduce(model, inputs=np.ones((1, 8)), predicate=gives_nan)
    assert kept(reduction) == [(2, "SQRT")]
    assert (reduction.inputs["y1"] == -1).all()


def test_packed_weights_are_folded_in_unless_unpacking_them_is_what_fails():
    model = half_precision_layer(["SIN"])
    reduction = inspector.reduce(model, predicate=has("FULLY_CONNECTED"))
    assert kept(reduction) == [(1, "FULLY_CONNECTED")]
    assert inspector.compare(half_precision_layer(), ["litert", ("litert", reduction.model)]).ok
    assert kept(inspector.reduce(model, predicate=has("DEQUANTIZE"))) == [(0, "DEQUANTIZE")]


def test_a_compiler_failure_is_reduced(tmp_path, monkeypatch):
    install_compiler(tmp_path, monkeypatch)
    model = chain(["NEG", "ABS", "NEG", "NEG"])
    reduction = inspector.reduce(model.with_version(model.ops[1], 2), "edgetpu-compiler")
    assert (kept(reduction), reduction.failure.kind) == ([(1, "ABS")], "compiler")
    with pytest.raises(NoFailureError, match="The compiler takes"):
        inspector.reduce(model, "edgetpu-compiler")


def test_a_missing_compiler_is_no_failure_of_the_model(monkeypatch):
    monkeypatch.setenv("TFLITE_INSPECTOR_EDGETPU_COMPILER", "no-such-program")
    with pytest.raises(UnavailableError):
        inspector.reduce(chain(["NEG"]), "edgetpu-compiler")


def test_a_search_that_hits_its_limit_says_so():
    reduction = inspector.reduce(chain(["NEG"] * 64), predicate=has("NEG"), max_trials=3)
    assert (len(reduction.ops), reduction.is_minimal) == (16, False)
    assert "stopped at its limit" in repr(reduction)


def test_a_failure_that_no_piece_shows_returns_the_original_and_says_so():
    model = chain(["NEG", "ABS"]).with_min_runtime("9.0.0")
    reduction = inspector.reduce(model, predicate=lambda candidate: bool(candidate.stored_min_runtime))
    assert reduction.model is model
    assert "Not reduced" in repr(reduction)


@pytest.mark.parametrize(
    "options", [{"on": "litert"}, {"on": ["litert", "stock"]}, {"predicate": has("SIN")}]
)
def test_a_model_that_does_not_fail_is_not_reduced(options):
    with pytest.raises(NoFailureError):
        inspector.reduce(chain(["NEG"]), **options)


@pytest.mark.parametrize("options", [{}, {"on": ["litert"] * 3}, {"predicate": "yes"}, {"on": "a.recording"}])
def test_bad_arguments_are_refused(options):
    with pytest.raises(InputError):
        inspector.reduce(chain(["NEG"]), **options)


def test_all_trials_together_hold_a_small_multiple_of_the_ops():
    sizes = []
    model = chain(["NEG"] * 1999 + ["SIN"])
    inspector.reduce(model, predicate=lambda m: sizes.append(len(m.ops)) or has("SIN")(m))
    assert sum(sizes) < 5 * 2000


def test_messages_differ_by_version_and_line_but_not_by_node_or_garbage():
    error = "reduce.cc:{} a != b ({} != 104)Node number {} (CONV_2D) failed"
    assert (
        gist(error.format(552, 0, 30)) == gist(error.format(552, -1.5e9, 0)) != gist(error.format(553, 0, 30))
    )
    assert gist("opcode 'ADD' version '2'") != gist("opcode 'ADD' version '3'")
    complaint = "axis must be in [0, 1). Was 3.Tensor {} is invalid."
    assert gist(complaint.format(14) + complaint.format(17)) == gist(complaint.format(0))
    assert gist("type int8") != gist("type int16")


@pytest.mark.parametrize("seed", range(30))
def test_shrinking_finds_exactly_the_culprits(seed):
    generator = random.Random(seed)
    items = range(generator.randint(1, 300))
    culprits = sorted(generator.sample(items, min(len(items), generator.randint(1, 5))))
    assert shrink(items, lambda rest: set(culprits) <= set(rest), lambda: True) == (culprits, True)


@pytest.mark.sweep
def test_a_hang_is_reduced_to_the_inner_loop():
    reduction = inspector.reduce(shared_file("models/litert/nested_while.tflite"), "litert", 0.0, timeout=2)
    assert reduction.failure.kind == "timeout"
    assert [(op.subgraph.index, op.name) for op in reduction.ops] == [(2, "WHILE")]


def test_a_model_of_one_op_is_not_said_to_be_reduced():
    reduction = inspector.reduce(chain(["NEG"]), predicate=has("NEG"))
    assert len(reduction.ops) == 1 and "Reduced" not in repr(reduction)
