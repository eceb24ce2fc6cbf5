"""The demands of the kernels, against the kernels themselves."""

import random

import numpy as np
import pytest

import inspector
from inspector.errors import ModelError
from inspector.model.demands.demand import Effect
from inspector.model.demands.groups import group_ops
from inspector.model.demands.kernels import KERNELS, node_of
from inspector.model.demands.node import StoredOperands
from inspector.model.demands.search import find_faults
from inspector.model.demands.table import DEMANDS, unmet_demands
from inspector.model.edit.builder import ModelBuilder
from tests.model.demand_cases import BREAKS, SOUND, pairs
from tests.shared import each_shared, shared_file

RUNTIMES = ("litert", "litert:reference", "stock", "tf-2.5")
STOPPED = ("rejected", "failed", "crashed")
each_demand = pytest.mark.parametrize("demand", DEMANDS.values(), ids=DEMANDS)


def faults_of(model):
    return [(problem.kind, problem.demand, problem.op_index) for problem in model.problems if problem.demand]


def padded_then_reshaped(amount, *, batch=1, stored=(1, 12), between=None, format="tflite"):
    """Sound with an `amount` of 2."""
    builder = ModelBuilder(format)
    x, padded = builder.tensor("x", (batch, 10)), builder.tensor("padded", stored)
    builder.op("PAD", [x, builder.constant("paddings", np.array([[0, 0], [0, amount]], "i4"))], [padded])
    if between:
        before, padded = padded, builder.tensor("between", stored)
        builder.op(between, [before], [padded])
    y = builder.tensor("y", (3, 4))
    builder.op("RESHAPE", [padded, builder.constant("shape", np.array([3, 4], "i4"))], [y])
    return builder.build([x], [y])


def test_every_row_and_op_has_a_case():
    assert list(BREAKS) == list(DEMANDS)
    assert KERNELS.keys() - SOUND.keys() == {"DENSIFY"}


@pytest.mark.parametrize("case", SOUND.values(), ids=SOUND)
def test_shapes_are_those_that_the_runtime_computes(case):
    model = case.model()
    computed = KERNELS[case.op].shapes(node_of(model.ops[0], StoredOperands(model)))
    assert computed == [each.shape for each in inspector.run(model, "litert:reference").outputs.values()]


@each_demand
def test_a_row_tells_a_broken_op_from_its_twin(demand):
    for twin, broken in pairs(demand):
        assert not unmet_demands(twin.model().ops[0]) and not faults_of(twin.model())
        assert demand in unmet_demands(broken.model().ops[0]), broken.op
        assert faults_of(broken.model())


def assert_runtimes_agree(demand, twin, broken):
    assert inspector.run(twin.model(), "litert").ok, twin.op
    stops = (inspector.run(broken.model(), runtime).status in STOPPED for runtime in RUNTIMES)
    assert all(stops) if demand.effect(broken.op) is Effect.ALL_STOP else any(stops), broken.op


@each_demand
def test_runtimes_stop_at_the_broken_op_and_run_its_twin(demand):
    assert_runtimes_agree(demand, *next(pairs(demand)))


@pytest.mark.sweep
@each_demand
def test_runtimes_agree_for_every_op_of_a_row(demand):
    for twin, broken in pairs(demand):
        assert_runtimes_agree(demand, twin, broken)


@pytest.mark.parametrize("between", [None, "RELU"])
def test_the_fault_is_laid_on_the_first_op_that_leaves_its_stored_shape(between):
    assert not faults_of(padded_then_reshaped(2, between=between))
    model = padded_then_reshaped(0, between=between)
    assert faults_of(model) == [("broken_op", "reshape_size", 0)]
    assert model.min_runtime.release is None
    for runtime in RUNTIMES:
        (finding,) = inspector.check(model, runtime).findings
        assert (finding.kind, finding.name, finding.severity) == ("bad_op", "PAD", "blocker")
        assert "[1, 10]" in finding.reason and "RESHAPE" in finding.reason and "PAD" in finding.remedy
        assert inspector.run(model, runtime).status == "rejected"


def test_the_reported_reshape_is_laid_on_its_pad():
    (finding,) = inspector.check(shared_file("reports/reshape_after_bad_pad/model.tflite"), "stock").findings
    assert (finding.name, finding.op_index) == ("PAD", 1)


@pytest.mark.parametrize("stored", [(1, 7), ()])
def test_a_stale_or_absent_shape_is_harmless(stored):
    model = padded_then_reshaped(2, stored=stored, between="RELU")
    assert not faults_of(model)
    assert inspector.run(model, "stock").ok


def test_an_absent_shape_takes_no_blame():
    assert faults_of(padded_then_reshaped(0, stored=())) == [("broken_op", "reshape_size", 1)]


def test_an_input_that_can_be_resized_to_fit_is_no_fault():
    builder = ModelBuilder()
    x, y = builder.tensor("x", (-1, 4)), builder.tensor("y", (3, 4))
    builder.op("RESHAPE", [x, builder.constant("shape", np.array([3, 4], "i4"))], [y])
    model = builder.build([x], [y])
    assert not faults_of(model)
    assert inspector.run(model, shapes={"x": (3, 4)}).ok


def test_an_input_that_fits_at_no_size_is_a_fault():
    assert faults_of(padded_then_reshaped(0, batch=-1)) == [("broken_op", "reshape_size", 0)]


def test_nothing_is_known_after_an_op_without_rules():
    assert not faults_of(padded_then_reshaped(0, stored=(1, 10), between="MyOp"))


def test_circle_is_not_judged_by_the_kernels_of_tflite():
    assert not faults_of(padded_then_reshaped(0, format="circle"))


def test_another_subgraph_counts_only_if_it_can_be_run():
    sound, broken = padded_then_reshaped(2), padded_then_reshaped(0).to_tree()
    tree = sound.to_tree()
    for tensor in broken["subgraphs"][0]["tensors"]:
        tensor["buffer"] += len(tree["buffers"])
    tree["buffers"] += broken["buffers"]
    tree["subgraphs"] += broken["subgraphs"]
    assert not faults_of(sound.with_tree(tree))
    tree["signature_defs"] = [{"signature_key": "second", "subgraph_index": 1}]
    assert faults_of(sound.with_tree(tree)) == [("unsound_op", "reshape_size", 0)]


def test_an_op_that_some_runtimes_compute_rightly_is_a_warning():
    _, broken = next(pairs(DEMANDS["logistic_scale"]))
    model = broken.model().with_version(0, 2)
    assert faults_of(model) == [("unportable_op", "logistic_scale", 0)]
    assert "bad_op" not in [finding.kind for finding in inspector.check(model, "litert").findings]
    assert inspector.run(model, "litert").ok


def test_an_op_that_some_runtimes_run_unchecked_is_unsafe_and_no_blocker():
    _, broken = next(pairs(DEMANDS["bias_size"]))
    (finding,) = inspector.check(broken.model(), "litert").findings
    assert (finding.kind, finding.name, finding.severity) == ("bad_op", "CONV_2D", "unsafe")
    assert inspector.run(broken.model(), "litert").ok
    assert inspector.run(broken.model(), "litert:reference").status == "rejected"


def test_one_broken_op_is_found_among_many_that_look_alike():
    def model(odd_shape=(2, 3), odd_axis=1, odd_scale=0.5):
        builder = ModelBuilder()
        x = builder.tensor("x", (2, 3), "int8", scale=0.5)
        for index in range(30):
            shape, axis, scale = (odd_shape, odd_axis, odd_scale) if index == 7 else ((2, 3), 1, 0.5)
            y, z = (builder.tensor("", each, "int8", scale=0.5) for each in ((2, 3), (2, 6)))
            builder.op("RESHAPE", [x, builder.constant("", np.array(shape, "i4"))], [y])
            other = builder.constant("", np.ones((2, 3), "i1"), scale=scale)
            builder.op("CONCATENATION", [y, other], [z], options=("ConcatenationOptions", {"axis": axis}))
        return builder.build([x], [z])

    assert len(group_ops(model())[0]) == 2 and not faults_of(model())
    assert [fault[1:] for fault in faults_of(model(odd_shape=(2, 4)))] == [("reshape_size", 14)]
    assert [fault[1:] for fault in faults_of(model(odd_axis=2))] == [("axis", 15)]
    assert [fault[1:] for fault in faults_of(model(odd_scale=0.25))] == [("joined_scales", 15)]


def test_damaged_files_raise_nothing():
    generator, judged = random.Random(0), 0
    for case in SOUND.values():
        content = bytes(case.model())
        for _ in range(12):
            damaged = bytearray(content)
            damaged[generator.randrange(8, len(content))] = generator.choice((0, 1, 2, 127, 255))
            try:
                model = inspector.load(bytes(damaged))
            except ModelError:
                continue
            judged += bool(faults_of(model))
            for op in model.ops:
                unmet_demands(op)
    assert judged


@each_shared(
    "models/*/*.tflite", "corpus/*/*.tflite", "reports/*/*.tflite", "faults/*.tflite", "cases/*.tflite"
)
def test_no_runtime_runs_a_real_model_that_has_a_fault(path):
    try:
        model = inspector.load(path)
    except ModelError:
        pytest.skip("it is not a model")
    if find_faults(model):
        assert not any(inspector.run(model, runtime).ok for runtime in RUNTIMES)
