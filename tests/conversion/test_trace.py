import json
import subprocess
import sys
from collections import Counter
from functools import cache

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from inspector.conversion.tracing.passes import STAGES
from inspector.errors import ConversionError, InputError, UnavailableError

INT8 = {"quantize": "int8", "calibration": np.random.default_rng(0).random((3, 1, 8, 8, 3))}
both = pytest.mark.parametrize("on", ["stock", "tf-2.22"])


def network():
    class Network(tf.Module):
        def __init__(self):
            self.kernel = tf.Variable(np.random.rand(3, 3, 3, 4).astype("float32"))
            self.bias = tf.Variable([0.1, 0.2, 0.3, 0.4])

        @tf.function(input_signature=[tf.TensorSpec([1, 8, 8, 3])])
        def run(self, x):
            y = tf.nn.bias_add(tf.nn.conv2d(x, self.kernel, 1, "SAME"), self.bias)
            return tf.reduce_prod(tf.nn.relu(y), axis=1)

    return Network()


def erf_in_a_loop(x):
    return tf.while_loop(lambda y: tf.reduce_sum(y) < 3, lambda y: [y + tf.math.erf(y)], [tf.abs(x)])[0]


def ragged_list(x):
    items = tf.TensorArray(tf.float32, size=0, dynamic_size=True, infer_shape=False)
    for index in tf.range(tf.cast(x[0], tf.int32)):
        items = items.write(index, x[:index])
    return items.concat()


@cache
def traced(on):
    return inspector.trace(network, on, **INT8)


@both
def test_the_trace_names_the_pass_that_fused_the_relu(on):
    fate = traced(on).fate("tf.Relu")
    assert (fate.step.name, fate.fused_by.name) == ("LegalizeTFPass", "OptimizePass")
    assert fate.survivors == {"tfl.conv_2d (i8)": 1}
    step = fate.fused_by
    assert step.removed == {"tfl.add": 1, "tfl.relu": 1}
    assert '"RELU"' in step.ir and '"RELU"' not in traced(on).passes[step.index - 1].ir
    assert traced(on).fate("tf.Prod").fused_by is None


@both
def test_the_trace_names_the_pass_that_created_reduce_prod(on):
    answer = traced(on).first_seen("tfl.reduce_prod")
    assert answer.step.name == "LegalizeTFPass"
    assert answer.events[-1].before == {"tf.Prod": 1}
    assert traced(on).first_seen("REDUCE_PROD").step is answer.step


@both
def test_a_final_op_is_followed_back_through_quantization_and_export(on):
    trace = traced(on)
    origin = trace.origin(trace.model.ops[0])
    assert origin.step.name == "PrepareTFPass"
    assert origin.events[0].after == Counter(["tf.Conv2D", "tf.BiasAdd", "tf.Relu"])
    assert trace.origin(1).events[0].after == {"tf.Prod": 1}


@both
def test_tracing_changes_neither_the_model_nor_later_conversions(on):
    assert bytes(traced(on).model) == bytes(inspector.convert(network, on, **INT8))
    with pytest.raises(ConversionError) as refusal:
        inspector.convert(erf_in_a_loop, on, inputs=(4,))
    assert "IR Dump" not in refusal.value.log


@both
def test_stages_follow_the_pipeline_and_large_constants_are_left_out(on):
    steps = traced(on).passes
    assert tuple(dict.fromkeys(step.stage for step in steps)) == STAGES
    assert all(step.purpose for step in traced(on).changed)
    assert "elided" in traced(on).step("Optimize").ir
    assert not any("loc(" in step.ir for step in steps)
    assert [step.name for step in steps if " v2(" in step.ir] == [steps[-1].name]


def test_what_a_release_cannot_dump_is_a_gap():
    gaps = [step.name for step in traced("stock").passes if step.is_gap]
    assert gaps == ["Import", "FreezeVariables", "Export", "Calibrate", "QuantizeModel"]
    assert traced("tf-2.22").origin(1).events[-1].step.name == "QuantizePass"


def test_two_releases_are_compared_pass_by_pass():
    result = inspector.diff_traces(traced("stock"), traced("tf-2.22"))
    assert "OptimizeBatchMatmulPass" in {step.name for step in result.only_in_b}
    assert "LegalizeTFPass" not in {step.name for step in result.only_in_a + result.only_in_b}
    assert "tf.VarHandleOp" in result.first.only_a and result.lasting is None
    assert inspector.diff_traces(traced("stock"), traced("stock")).ok
    assert json.loads(inspector.to_json(result))["ok"] is False and "first differ" in repr(result)


def test_an_op_that_no_pass_legalizes_fails_at_export():
    trace = inspector.trace(erf_in_a_loop, inputs=(4,))
    assert trace.model is None and (trace.failure.step.name, trace.failure.ops) == ("Export", ("tf.Erf",))
    (left,) = trace.unlegalized
    assert left.subject == "tf.Erf" and "LegalizeTFPass" in [step.name for step in left.passed_over]
    assert "No pass legalized tf.Erf" in repr(trace)
    assert trace.fate("tf.Abs").survivors == {"tfl.abs": 1}


@pytest.mark.parametrize("on", ["stock", pytest.param("tf-2.22", marks=pytest.mark.sweep)])
def test_a_failing_pass_is_named_with_its_op(on):
    trace = inspector.trace(ragged_list, on, inputs=(4,))
    assert trace.failure.step is trace.passes[-1]
    assert trace.failure.step.name == "LowerStaticTensorListPass"
    assert trace.failure.ops[0].startswith("tf.TensorList")
    assert trace.failure.ops[0] in trace.failure.step.ops
    assert "failed in LowerStaticTensorListPass" in repr(trace.widget())


def test_bad_questions_get_advice():
    trace = traced("stock")
    with pytest.raises(InputError, match=r"Did you mean 'tf\.Relu'"):
        trace.fate("tf.Rellu")
    with pytest.raises(InputError, match="use fate"):
        trace.origin("tf.Relu")
    with pytest.raises(InputError, match="not an op of this trace"):
        trace.origin(inspector.example("product").ops[0])
    with pytest.raises(InputError, match="no pass 999"):
        trace.step(999)
    with pytest.raises(UnavailableError, match="no converter"):
        inspector.trace(network, "litert")


def test_the_widget_steps_through_changes_and_has_a_static_form():
    widget = traced("stock").widget()
    assert widget.previous.disabled
    while widget.step.name != "OptimizePass":
        chart = widget.chart.value
        widget.next.click()
        assert widget.chart.value != chart
    removed = [row for row in widget.detail.value.split("<div") if "248,81,73" in row]
    assert any("tfl.relu" in row for row in removed) and not any("reduce_prod" in row for row in removed)
    saved = widget._repr_mimebundle_()["text/html"]
    assert "<img" in saved and "OptimizePass" in saved
    assert len(json.loads(inspector.to_json(traced("stock")))["passes"]) == len(traced("stock").passes)


@pytest.mark.sweep
def test_the_patch_touches_no_pass():
    result = inspector.diff_traces(traced("stock"), traced("patched"))
    assert not (result.only_in_a or result.only_in_b or result.divergences)
    assert [change.kind for change in result.models.graph_changes] == ["version"]
    assert all(
        a.ir == b.ir for a, b in zip(traced("stock").passes[:-1], traced("patched").passes, strict=False)
    )


@pytest.mark.sweep
@both
@pytest.mark.parametrize(("option", "name"), [("flex", "FlexErf"), ("custom_ops", "Erf")])
def test_a_flex_or_custom_op_in_a_loop_was_legalized_by_no_pass(on, option, name):
    trace = inspector.trace(erf_in_a_loop, on, inputs=(4,), **{option: True})
    (op,) = (op for op in trace.model.ops if op.name == name)
    assert op.subgraph.index > 0 and trace.origin(op).passed_over
    assert f"op {name}." in repr(trace)
    assert all(trace.origin(op).nodes for op in trace.model.ops)
    assert trace.origin("WHILE").step.name == "LegalizeWhilePass"


@pytest.mark.sweep
@pytest.mark.parametrize("minor", range(8, 22))
def test_every_release_from_2_8_is_traced(minor):
    trace = inspector.trace(network, f"tf-2.{minor}", **INT8)
    assert trace.fate("tf.Relu").fused_by.name == "OptimizePass"
    assert trace.origin("REDUCE_PROD").step.name.startswith("LegalizeTF")
    assert not any(step.name == "BetweenPasses" for step in trace.passes)


@pytest.mark.sweep
def test_a_condition_needs_no_legalizing():
    trace = inspector.trace(lambda x: tf.cond(x[0] > 0, lambda: tf.tanh(x), lambda: -x), inputs=(2,))
    assert trace.unlegalized == () and trace.origin("IF").passed_over == ()


@pytest.mark.sweep
def test_a_converter_that_prints_nothing_is_refused():
    with pytest.raises(UnavailableError, match="printed no pass"):
        inspector.trace(network, "tf-2.7")


@pytest.mark.sweep
def test_the_command_answers_questions_and_writes_the_ir(tmp_path, capsys):
    graph = tmp_path / "graph.pbtxt"
    shape = "attr { key: 'shape' value { shape { dim { size: 4 } } } }"
    graph.write_text(
        f"node {{ name: 'x' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }} {shape} }}"
        "node { name: 'y' op: 'Relu' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }"
    )
    assert main(["trace", str(graph), "--origin", "0", "--json", "--ir-folder", str(tmp_path / "ir")]) == 0
    assert json.loads(capsys.readouterr().out)["step"]["name"] == "LegalizeTFPass"
    assert "tfl.relu" in next((tmp_path / "ir").glob("*LegalizeTFPass*")).read_text()
    assert main(["trace", str(graph), "--against", "patched"]) == 0


MOBILENET = """
import os, sys
import inspector

def mobilenet():
    return tf.keras.applications.MobileNetV2(weights=None)

def seconds(work):
    start = sum(os.times()[:4])
    result = work(mobilenet, sys.argv[1])
    inspector.stop_workers()  # a child's CPU time counts once it has ended
    return result, sum(os.times()[:4]) - start

traced, tracing = seconds(inspector.trace)
repr(traced), traced.origin(0)
megabytes = int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
plain, converting = seconds(inspector.convert)
print(tracing, converting, megabytes, int(inspector.diff(plain, traced.model).ok))
"""


@pytest.mark.sweep
@both
def test_tracing_mobilenet_is_affordable(on, tmp_path):
    (tmp_path / "measure.py").write_text(MOBILENET)
    output = subprocess.check_output([sys.executable, tmp_path / "measure.py", on], text=True)
    print(on, output)
    tracing, converting, megabytes, is_same = map(float, output.split())
    assert is_same and tracing < 3 * converting and megabytes < 200
