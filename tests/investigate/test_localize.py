import json

import numpy as np
import pytest

import inspector
from inspector.errors import InputError, RunError
from inspector.investigate.op_by_op import activations
from inspector.model.edit.slicing import Slicer
from inspector.runtimes.manage import register_delegate, register_edgetpu
from tests.direct import skip_unless_litert_runs
from tests.extending import numpy_runner
from tests.investigate.networks import (
    buried_product,
    chain,
    dense_twins,
    division_by_zero,
    half_precision_layer,
    inside_a_branch,
)
from tests.runtimes.stand_ins import build_delegate, install_compiler
from tests.shared import each_tflite, shared_file


@pytest.fixture(scope="module")
def buried():
    return inspector.localize(buried_product(), ["stock", "tf-2.5"])


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLITE_INSPECTOR_CONFIG", str(tmp_path / "config"))
    return build_delegate(tmp_path)


def statuses(found):
    return [error.status for error in found.ops]


def test_a_buried_product_is_named_and_the_ops_after_it_only_inherit(buried):
    assert (buried.first.index, buried.first.name, buried.outcome) == (30, "REDUCE_PROD", "fault")
    assert [error.op for error in buried.faults] == [buried.first]
    assert set(statuses(buried)[31:]) == {"inherits"}
    assert buried.ops[31].own.steps in (None, pytest.approx(1))
    assert buried.ops[31].accumulated.steps > 50


def test_the_result_reads_plots_and_colours_the_graph(buried):
    assert "The first fault is op 30, REDUCE_PROD v1" in repr(buried)
    assert "<img" in inspector.to_html(buried)
    assert json.loads(inspector.to_json(buried))["first"]["index"] == 30
    _, at_fault = buried.plot().axes[0].collections
    assert at_fault.get_offsets().tolist() == [[30, buried.ops[30].own.steps]]
    assert inspector.graph(buried.model, buried).overlay.findings == [(0, 30)]


def test_the_same_model_has_no_fault_where_the_kernel_is_right():
    found = inspector.localize(buried_product(), ["stock", "tf-2.7"])
    assert found.first is None
    assert found.outcome in ("same", "rounding", "accumulated")


def test_the_size_of_the_windows_changes_nothing(buried, monkeypatch):
    monkeypatch.setattr(activations, "WINDOW_OPS", 7)
    assert statuses(inspector.localize(buried.model, ["stock", "tf-2.5"])) == statuses(buried)


def test_one_step_between_int8_convolutions_is_rounding_and_a_fault_only_on_request():
    path, on = (
        shared_file("models/mlperf-tiny/pretrainedResnet_quant.tflite"),
        ["litert:reference", "litert:optimized"],
    )
    found = inspector.localize(path, on, cases=4)
    assert (found.first, found.outcome, found.first_difference.name) == (None, "rounding", "CONV_2D")
    assert found.ok and found.comparison.rows[1].status == "rounding"
    assert inspector.localize(path, on, cases=4, tolerance=inspector.Tolerance()).outcome == "accumulated"
    assert "by 1 step, which is rounding" in repr(found)
    strict = inspector.localize(path, on, cases=4, tolerance=inspector.Tolerance(steps=0))
    assert strict.first.index == found.first_difference.index


def test_kernels_that_quantize_float_inputs_differently_only_round():
    found = inspector.localize(shared_file("models/mlperf-tiny/kws_ref_model_float32.tflite"), cases=2)
    assert (found.first, found.ops[0].status, found.ops[0].own.agreement) == (None, "rounding", "differs")


def test_an_activation_with_no_elements_is_traced():
    found = inspector.localize(shared_file("cases/data_dependent_shape.tflite"), cases=4)
    assert statuses(found) == ["same"] * 4


def test_three_kernel_sets_show_which_ops_xnnpack_ran():
    sets = inspector.compare_kernels(half_precision_layer(["ZEROS_LIKE"]))
    assert [bool(row.run.delegated_parts) for row in sets.comparison.rows] == [False, False, True]
    assert [error.delegated for error in sets.localizations["litert:xnnpack"].ops] == [False, True, False]
    assert not any(error.delegated for error in sets.localizations["litert:optimized"].ops)
    assert statuses(sets.localizations["litert:xnnpack"])[0] == "constant"
    assert "1 XNNPACK node" in repr(sets)


def test_a_window_that_xnnpack_does_not_take_is_still_measured(monkeypatch):
    monkeypatch.setattr(activations, "WINDOW_OPS", 1)
    found = inspector.localize(chain(["ABS", "ZEROS_LIKE"]), ["litert:reference", "litert:xnnpack"])
    assert [(error.status, error.delegated) for error in found.ops] == [("same", True), ("same", False)]


def test_the_wrong_op_of_an_external_delegate_is_found(library):
    register_delegate("skewed", library, options={"offset": 0.5})
    found = inspector.localize(chain(["SIN", "NEG", "COS", "NEG", "SIN"]), ["litert:optimized", "skewed"])
    assert statuses(found) == ["same", "fault", "inherits", "fault", "inherits"]
    assert [error.delegated for error in found.ops] == [False, True, False, True, False]
    assert found.ops[1].own.max_error == pytest.approx(0.5)


def test_a_fault_that_the_outputs_hide_is_still_a_fault(library):
    register_delegate("skewed", library, options={"offset": 0.5})
    found = inspector.localize(chain(["NEG", "ZEROS_LIKE"]), ["litert", "skewed"])
    assert found.comparison.ok
    assert not found.ok
    assert "does not reach the model's outputs" in repr(found)


def test_an_edge_tpu_is_examined_op_by_op_or_at_the_cut_of_a_compiled_file(library, tmp_path, monkeypatch):
    install_compiler(tmp_path, monkeypatch)
    register_edgetpu("coral", on="litert", library=library)
    builder = inspector.ModelBuilder()
    x, negated, size = (builder.tensor(name, [4]) for name in ("x", "negated", "size"))
    builder.op("NEG", [x], [negated])
    builder.op("ABS", [x], [size])
    model = builder.build([x], [negated, size])
    found = inspector.localize(model, ["litert", "coral"])
    assert [(error.status, error.delegated) for error in found.ops] == [("same", True)] * 2
    assert "negated, size" in repr(found)

    register_delegate("skewed", library, options={"offset": 0.5})
    found = inspector.localize(model, ["litert", ("skewed", inspector.compile_edgetpu(model).model)])
    assert found.first.name == "edgetpu-custom-op"
    assert [op.name for op in found.mapping.mapped] == ["NEG", "ABS"]
    assert found.ops[0].own.max_error == pytest.approx(0.5)


def test_a_well_quantized_twin_has_no_fault():
    float_model, quantized = dense_twins()
    found = inspector.localize(quantized, against=float_model)
    assert statuses(found) == ["rounding"] * 5
    assert found.ok
    assert inspector.localize(quantized, against=float_model, max_noise=0.001).first.index == 0


@pytest.mark.parametrize(("scale", "cause"), [(0.002, "is clipped to"), (2.0, "too coarse")])
def test_a_badly_calibrated_layer_is_named_with_its_cause(scale, cause):
    float_model, quantized = dense_twins(scale)
    found = inspector.localize(float_model, ["litert", ("litert", quantized)])
    assert [error.op.index for error in found.faults] == [2]
    assert cause in found.faults[0].message
    assert found.ops[3].status == "inherits"


def test_every_op_of_a_converters_twin_finds_its_counterpart():
    quantized, plain = (
        shared_file(f"models/mlperf-tiny/pretrainedResnet{end}.tflite") for end in ("_quant", "")
    )
    assert set(statuses(inspector.localize(quantized, against=plain, cases=4))) == {"rounding"}


def test_a_refusal_is_pinned_on_the_op_that_needs_the_version():
    found = inspector.localize(shared_file("cases/grouped_conv.tflite"), ["litert", "tf-2.5"])
    assert statuses(found) == ["rejected", "rejected"]
    assert found.first.index == 1


def test_the_runtime_that_runs_becomes_the_reference():
    found = inspector.localize(buried_product(4, 4, product_scale=0.003), ["tf-2.5", "stock"])
    assert (found.reference, found.first.index, found.ops[4].status) == ("stock", 4, "failed")
    assert len(found.faults) == 1


def test_a_fault_inside_a_branch_is_laid_on_the_op_that_calls_it():
    assert inspector.localize(inside_a_branch(buried_product(2, 2)), ["stock", "tf-2.5"]).first.name == "IF"


def test_another_signature_is_traced_in_its_own_subgraph():
    model = inspector.load(shared_file("models/ai-edge-quantizer/two_signatures.tflite"))
    signature = next(each for each in model.signatures if each.subgraph)
    found = inspector.localize(model, signature=signature.key)
    assert [(error.op.subgraph.index, error.status) for error in found.ops] == [(signature.subgraph, "same")]


def test_resized_inputs_reach_every_op():
    found = inspector.localize(chain(["NEG", "ABS"], (-1, 8)), shapes={"x": (5, 8)})
    assert statuses(found) == ["same", "same"]


def test_random_numbers_are_no_fault():
    builder = inspector.ModelBuilder()
    shape, noise, last = (
        builder.constant("shape", np.array([8], np.int32)),
        *(builder.tensor(n, [8]) for n in "ab"),
    )
    builder.op("RANDOM_UNIFORM", [shape], [noise], options=("RandomOptions", {}))
    builder.op("NEG", [noise], [last])
    found = inspector.localize(builder.build([], [last]))
    assert (statuses(found), found.outcome) == (["unmeasured", "inherits"], "unexplained")


def test_with_no_runtime_that_runs_there_is_no_verdict():
    with pytest.raises(RunError, match="Neither runtime"):
        inspector.localize(division_by_zero(), ["litert", "stock"])


@pytest.mark.parametrize("on", [["litert"], ["litert"] * 3, "litert"])
def test_exactly_two_runtimes_are_needed(on):
    with pytest.raises(InputError, match="two runtimes"):
        inspector.localize(chain(["NEG"]), on)


def test_progress_only_grows_and_can_cancel():
    seen = []
    inspector.localize(
        buried_product(600, 600),
        ["stock", "tf-2.5"],
        cases=1,
        progress=lambda done, total, _: seen.append(done / total),
    )
    assert len(seen) == 5
    assert seen == sorted(seen)

    def cancel(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        inspector.localize(chain(["NEG"]), progress=cancel)


def test_each_op_is_written_out_once_and_again_only_if_its_inputs_differ(monkeypatch):
    sizes, cut = [], Slicer.cut
    monkeypatch.setattr(
        Slicer, "cut", lambda self, ops, *a, **k: sizes.append(len(ops)) or cut(self, ops, *a, **k)
    )
    numpy_runner.register(monkeypatch)
    model = chain(["NEG"] * 1000 + ["ABS"] + ["NEG"] * 500)
    assert inspector.localize(model, ["litert", "numpy"], -np.ones((1, 8), np.float32)).first.index == 1000
    assert sum(sizes) == 1501 + 500


@pytest.mark.sweep
@each_tflite
def test_a_runtime_never_disagrees_with_itself_on_a_real_model(path):
    skip_unless_litert_runs(path, with_xnnpack=False)
    found = inspector.localize(path, ["litert:optimized"] * 2, cases=3)
    assert found.outcome == "same"
    assert {error.message for error in found.ops if error.status == "unmeasured"} <= {
        "It has no output that can be read."
    }


def test_a_wrong_dequantize_of_weights_is_blamed_and_not_the_layer():
    builder = inspector.ModelBuilder()
    x, y, weights = builder.tensor("x", [1, 4]), builder.tensor("y", [1, 3]), builder.tensor("w", [3, 4])
    codes = builder.constant("codes", np.arange(12, dtype=np.int8).reshape(3, 4), scale=[0.1, 1, 2])
    builder.op("DEQUANTIZE", [codes], [weights], version=2)
    builder.op("FULLY_CONNECTED", [x, weights, -1], [y], options=("FullyConnectedOptions", {}))
    found = inspector.localize(builder.build([x], [y]), ["litert", "tf-2.5"])
    assert [error.op.name for error in found.faults] == ["DEQUANTIZE"]


def test_the_quantizers_mnist_is_wrong_on_an_old_release_because_of_its_dequantize():
    found = inspector.localize(
        shared_file("corpus/ai-edge-quantizer/mnist_quantized.tflite"), ["litert", "tf-2.5"]
    )
    assert found.first.name == "DEQUANTIZE"
    assert "CONV_2D" not in [error.op.name for error in found.faults]
