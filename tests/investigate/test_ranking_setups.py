"""Ranking files and runtimes that are out of the ordinary."""

import threading

import numpy as np
import pytest

import inspector
from inspector.investigate.op_by_op import stages
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import tensor_entry
from inspector.model.edit.slicing import Slicer
from inspector.runtimes.runners.wheel import WheelRunner
from tests.investigate.networks import counted_loop, dense_twins
from tests.model.samples import with_files
from tests.runtimes.stand_ins import build_delegate


def accumulated(found):
    return [error.accumulated.noise for error in found.ops]


def test_damaged_appended_files_do_not_stop_a_ranking():
    plain, int8 = dense_twins()
    damaged = inspector.load(bytes(with_files(int8, {"labels.txt": "cat"})).replace(b"PK\1\2", b"PK\1\7"))
    assert damaged.associated_files.damage
    found, usual = (inspector.localize(each, against=plain) for each in (damaged, int8))
    assert found.layers and accumulated(found) == accumulated(usual)


def test_a_memory_plan_for_micro_does_not_overwrite_the_traced_tensors():
    plain, int8 = dense_twins()
    offsets = [-1] * len(int8.tensors)
    for op in int8.ops[:4]:
        offsets[op.outputs[0].index] = op.index % 2 * 256
    editor = Editor(int8)
    plan = editor.add_buffer({"data": np.int32([0, 0, len(offsets), *offsets]).tobytes()})
    planned = editor.snapshot(metadata=[{"name": "OfflineMemoryAllocation", "buffer": plan}])
    found, usual = (inspector.localize(each, ["litert", "micro"], against=plain) for each in (planned, int8))
    assert accumulated(found) == accumulated(usual)


def test_a_tensor_can_be_replaced_in_each_stage_that_computes_it(monkeypatch):
    builder = inspector.ModelBuilder()
    x, state, stacked, y = (builder.tensor(name, [8]) for name in ("x", "state", "stacked", "y"))
    items = builder.tensor("items", [], "variant")
    builder.op("NEG", [x], [negated := builder.tensor("negated", [8])])
    builder.op("Loop", [negated], [state, items])
    builder.op("Stack", [items], [stacked])
    builder.op("ADD", [state, stacked], [y])
    monkeypatch.setattr(stages, "MAX_OPS", 2)
    _, last = stages.cut_stages(Slicer(builder.build([x], [y])))
    assert [op.name for op in last.model.ops if op.name != "SELECT"] == ["Loop", "Stack", "ADD"]
    assert state in last.ends.switched


def negation(is_quantized):
    builder = inspector.ModelBuilder()
    x, last = builder.tensor("x", [4, 8]), builder.tensor("y", [4, 8])
    builder.op("NEG", [x], [last])
    if is_quantized:
        real, last = last, builder.tensor("codes", [4, 8], "int8", scale=0.01)
        builder.op("QUANTIZE", [real], [last])
    return builder.build([x], [last])


@pytest.fixture
def threads(monkeypatch):
    """Those that have run a model."""
    seen, execute = set(), WheelRunner.execute

    def noted(*arguments):
        seen.add(threading.current_thread())
        return execute(*arguments)

    monkeypatch.setattr(WheelRunner, "execute", noted)
    return seen


def test_a_device_gets_the_two_files_in_turn(threads, tmp_path):
    inspector.register_delegate("one-at-a-time", build_delegate(tmp_path))
    try:
        assert inspector.localize(negation(True), "one-at-a-time", against=negation(False)).layers
    finally:
        inspector.remove_runtime("one-at-a-time")
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_runtime_is_installed_by_the_thread_that_can_be_interrupted(threads, monkeypatch, is_installed):
    monkeypatch.setattr(WheelRunner, "is_installed", is_installed)
    assert inspector.localize(negation(True), against=negation(False)).layers
    assert len(threads) == (2 if is_installed else 1)


def loop_with(weights):
    editor = Editor(counted_loop(3))
    layer = editor.ops(2)[1]
    entry = tensor_entry("w", weights.dtype.name, weights.shape)
    stored = read = editor.add_tensor(entry | {"buffer": editor.shared_buffer(weights.tobytes())}, 2)
    if weights.dtype == np.float16:
        read = editor.add_tensor(tensor_entry("unpacked", "float32", weights.shape), 2)
        unpack = {"opcode_index": editor.opcode("DEQUANTIZE", 3), "inputs": [stored], "outputs": [read]}
        editor.ops(2).insert(0, unpack)
    layer["inputs"] = [layer["inputs"][0], read, -1]
    return editor.finish("loop.tflite")


@pytest.mark.parametrize(("dtype", "gain", "ok"), [("f2", 1, True), ("f2", 1.5, False), ("f4", 1.01, False)])
def test_a_loop_may_round_if_its_body_is_quantized(dtype, gain, ok):
    weights = np.random.default_rng(0).normal(0, 0.4, (8, 8)).astype(np.float32)
    found = inspector.localize(loop_with((weights * gain).astype(dtype)), against=loop_with(weights))
    assert (found.ok, found.first is None) == (ok, ok)
