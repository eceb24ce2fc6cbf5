import json
from dataclasses import asdict

import numpy as np
import pytest

import inspector
from inspector.accuracy.tasks.bars import parse_bars
from inspector.accuracy.tasks.inference import tasks_for
from inspector.accuracy.tasks.shell import parse_task
from inspector.accuracy.tasks.task import Task
from inspector.accuracy.tasks.writers import holds_ids
from inspector.errors import InputError, ModelError
from inspector.model.edit.builder import ModelBuilder
from tests.accuracy.heads import detector, head, heads
from tests.shared import each_tflite, shared_file

TOKENS = {"source": (1, 16), "source_type": "int32"}
CHANNELS_FIRST = {"source": (1, 3, 64, 64)}
DENSE = "FULLY_CONNECTED"
PROBABILITY = {"dtype": "uint8", "scale": 1 / 256}


@pytest.mark.parametrize(
    ("ops", "shape", "options", "kind", "layout"),
    [
        ([DENSE, "SOFTMAX", "QUANTIZE", "DEQUANTIZE", "RESHAPE"], (1, 10), {}, "classes", "scores"),
        ([DENSE, "LOGISTIC"], (1, 521), {}, "classes", "scores"),
        ([DENSE], (1, 1000), {}, "classes", "scores"),
        (["CONV_2D"], (1, 1000, 1, 1), CHANNELS_FIRST, "classes", "scores"),
        ([DENSE], (1, 7), {"name": "logits"}, "classes", "scores"),
        ([DENSE], (1, 16, 32000), TOKENS, "classes", "scores"),
        ([DENSE, "ARG_MAX", "CAST"], (1,), {}, "classes", "ids"),
        (["edgetpu-custom-op"], (1, 10), PROBABILITY, "classes", "scores"),
        ([DENSE, "LOGISTIC"], (1, 1), {}, "decision", "scores"),
        (["CONV_2D", "ARG_MAX", "CAST"], (1, 64, 64), {}, "mask", "ids"),
        (["CONV_2D", "SOFTMAX"], (1, 32, 32, 5), {}, "mask", "nhwc"),
        (["CONV_2D", "RESIZE_BILINEAR", "TRANSPOSE"], (1, 21, 64, 64), CHANNELS_FIRST, "mask", "nchw"),
        (["CONV_2D", "LOGISTIC"], (1, 64, 64, 1), {}, "mask", "score"),
        (["CONV_2D", "LOGISTIC"], (1, 1, 64, 64), CHANNELS_FIRST, "mask", "score"),
        (["CONCATENATION"], (1, 1, 17, 3), {}, "keypoints", "yxs"),
        (["CONV_2D"], (1, 16, 16, 17), {"name": "heatmaps"}, "keypoints", "nhwc"),
        (["CONCATENATION"], (1, 7, 84), {}, "boxes", "yolo"),
        (["CONCATENATION"], (1, 252, 8), {}, "boxes", "yolov5"),
        ([DENSE, "L2_NORMALIZATION"], (1, 100), {}, "embedding", ""),
        (["CONV_2D", "MEAN"], (1, 96), {}, "embedding", ""),
        ([DENSE, "DIV"], (1, 384), TOKENS, "embedding", ""),
        # Too little evidence
        ([DENSE], (1, 10), {}, "values", ""),
        ([DENSE], (1, 10), {"name": "Logits/AvgPool"}, "values", ""),
        ([DENSE], (1, 16, 1024), TOKENS, "values", ""),
        ([DENSE, "LOGISTIC"], (1, 4), {}, "values", ""),
        ([DENSE, "LOGISTIC"], (1, 784), {"source": (1, 784)}, "values", ""),
        (["LOGISTIC"], (1, 10), {}, "values", ""),
        ([DENSE, ("SOFTMAX", (5, 2)), "RESHAPE"], (1, 10), {}, "values", ""),
        (["CONV_2D", "LOGISTIC"], (1, 64, 64, 3), {}, "values", ""),
        (["CONV_2D", "RESIZE_BILINEAR"], (1, 64, 64, 3), {}, "values", ""),
        (["CONCATENATION"], (1, 56, 84), {}, "values", ""),
        (["CONCATENATION"], (1, 7, 100), {}, "values", ""),
        (["edgetpu-custom-op"], (1, 10), {"dtype": "uint8", "scale": 0.1}, "values", ""),
    ],
)
def test_the_kind_is_recognized(ops, shape, options, kind, layout):
    (task,) = tasks_for(head(ops, shape, **options))
    assert (task.kind, task.layout) == (kind, layout)


def test_single_values_and_plain_integers_have_no_task():
    assert tasks_for(head([DENSE], (1, 1))) == ()
    assert tasks_for(head([DENSE], (-1, 1))) == ()
    assert tasks_for(head(["ADD"], (1, 8), dtype="int32")) == ()


@pytest.mark.parametrize("order", ["abcd", "cadb", "cba"])
def test_a_detectors_outputs_are_found_in_any_order(order):
    signature = detector(order)
    (task,) = tasks_for(signature)
    assert (task.kind, task.outputs, task.threshold) == ("boxes", tuple(sorted(order)), 0.5)
    assert all(map(holds_ids, signature.outputs.values()))


def test_a_compiled_detector_is_found_by_its_metadata():
    model = inspector.load(
        shared_file("models/tflite-support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite")
    )
    tree = model.to_tree()
    for opcode in tree["operator_codes"]:
        if opcode.get("custom_code"):
            opcode["custom_code"] = "edgetpu-custom-op"
    signature = model.with_tree(tree).signature()
    (task,) = tasks_for(signature)
    assert (task.outputs, task.layout) == (tuple(signature.outputs), "yxyx")
    assert (task.source, task.labels[0]) == ("the metadata calls it 'locations'", "person")
    assert all(map(holds_ids, signature.outputs.values()))


@pytest.mark.parametrize(
    ("path", "kinds", "source"),
    [
        ("models/coral-test_data/mobilenet_v1_0.25_128_quant", ["classes"], "SOFTMAX writes it"),
        ("models/tflite-support/deeplabv3", ["mask"], "the metadata calls it 'segmentation masks'"),
        ("models/coral-test_data/deeplabv3_mnv2_dm05_pascal_quant", ["mask"], "ARG_MAX writes it"),
        ("models/micro-wake-word/okay_nabu", ["decision"], "LOGISTIC writes it"),
        ("models/mediapipe/face_landmark_with_attention", ["keypoints"] * 6, "MediaPipe"),
        ("models/mediapipe/face_detection_full_range_sparse", ["values"] * 2, "nothing says"),
        ("models/libredgetpu/bright_16x16_edgetpu", ["values"], "nothing says"),
    ],
)
def test_real_models(path, kinds, source):
    tasks = tasks_for(inspector.load(shared_file(f"{path}.tflite")).signature())
    assert [task.kind for task in tasks] == kinds
    assert source in tasks[0].source


@each_tflite
def test_stored_tasks_give_the_same_tasks(path):
    try:
        signature = inspector.load(path).signature()
    except ModelError:
        pytest.skip("it is not a whole model")
    tasks = tasks_for(signature)
    stored = json.loads(json.dumps(list(map(asdict, tasks))))
    assert tasks_for(signature, [Task(**fields) for fields in stored]) == tasks


def test_ids_are_followed_through_the_ops_that_move_them():
    builder = ModelBuilder()
    x = builder.tensor("x", (8, 4))
    top, places = builder.tensor("top", (2,)), builder.tensor("places", (2,), "int32")
    picked, scaled, cast, looked_up = (
        builder.tensor(name, (2, 4)) for name in ("picked", "scaled", "cast", "row")
    )
    tokens = builder.tensor("tokens", (2,), "int32")
    builder.op("TOPK_V2", [x, builder.constant("k", np.int32([2]))], [top, places])
    builder.op("GATHER", [x, places], [picked])
    builder.op("MUL", [picked, builder.constant("two", np.float32([2]))], [scaled])
    builder.op("CAST", [tokens], [cast])
    builder.op("GATHER", [x, tokens], [looked_up])
    outputs = builder.build([x, tokens], [top, places, scaled, cast, looked_up]).signature().outputs
    assert [name for name, tensor in outputs.items() if holds_ids(tensor)] == ["places", "scaled", "cast"]
    assert not holds_ids(head(["SOFTMAX"], (1, 4), **PROBABILITY).outputs["y"])


def test_a_choice_goes_to_the_outputs_that_it_suits():
    signature = heads(a=(DENSE, (1, 10)), b=(DENSE, (1, 1)), c=("CONV_2D", (1, 64, 64, 2)))

    def kinds(chosen):
        return {task.name: task.kind for task in tasks_for(signature, chosen)}

    assert kinds("classes") == {"a": "classes", "c": "values"}
    assert kinds("mask") == {"a": "values", "c": "mask"}
    assert kinds({"a": "embedding", "b": Task("decision")}) == {
        "a": "embedding",
        "b": "decision",
        "c": "values",
    }
    assert kinds(["values", Task("classes", "a")]) == {"a": "classes", "c": "values"}
    decision = tasks_for(signature, "decision")[1]
    assert (decision.threshold, decision.source) == (0.0, "your choice")  # a layer writes logits


def test_a_choice_keeps_what_was_recognized():
    for chosen in (Task("boxes", threshold=0.3), {"c": Task("boxes", threshold=0.3)}):
        (task,) = tasks_for(detector("cadb"), chosen)
        assert (task.outputs, task.layout, task.threshold) == (tuple("abcd"), "yxyx", 0.3)


def test_a_bar_implies_a_kind_that_plainly_fits():
    (task,) = tasks_for(head([DENSE], (1, 10)), None, parse_bars("top1 >= 0.9"))
    assert (task.kind, task.source) == ("classes", "your bar")
    assert tasks_for(head([DENSE], (1, 10)), "values", parse_bars("top1 >= 0.9"))[0].kind == "values"
    assert tasks_for(head([DENSE], (1, 10)), None, parse_bars("mask >= 0.9"))[0].kind == "values"
    pose = head(["CONCATENATION"], (1, 1, 17, 3))
    tasks = tasks_for(pose, None, parse_bars("keypoints <= 0.01, cosine >= 0.9"))
    assert [task.kind for task in tasks] == ["keypoints", "values"]
    assert tasks_for(pose, tasks) == tasks


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ("clases", "Did you mean 'classes'"),
        ({"score": "classes"}, "no output 'score'. Did you mean 'scores'"),
        ("mask", r"does not fit 'scores' float32\[1, 10\]"),
        ("boxes", "BOXES,CLASSES,SCORES,COUNT"),
        (Task("classes", labels=list("abc")), "has 10 classes, but there are 3 labels"),
        ([Task("classes", "scores"), Task("classes", "scores")], "twice"),
    ],
)
def test_a_wrong_choice_is_explained(chosen, message):
    with pytest.raises(InputError, match=message):
        tasks_for(head([DENSE], (1, 10), name="scores"), chosen)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"kind": "boxes", "iou": 0}, "above 0"),
        ({"kind": "boxes", "threshold": float("nan")}, "finite"),
        ({"kind": "embedding", "threshold": 0.9}, "set a bar"),
        ({"kind": "mask", "layout": "hwc"}, "It has: ids"),
        ({"kind": "classes", "labels": "absent.txt"}, "absent.txt cannot be read"),
    ],
)
def test_a_wrong_task_is_explained(fields, message):
    with pytest.raises(InputError, match=message):
        Task(**fields)


def test_labels_are_read_from_files(tmp_path):
    path = tmp_path / "labels.txt"
    path.write_text("cat\r\ncrème\r\n\r\n", encoding="utf-16", newline="")
    assert Task("classes", labels=path).labels == ("cat", "crème")
    path.write_text("0  person\n2  traffic light\n")
    assert list(map(Task("boxes", labels=str(path)).label, range(4))) == [
        "person",
        "class 1",
        "traffic light",
        "class 3",
    ]


def test_tasks_in_the_shell(tmp_path):
    (tmp_path / "a=b.txt").write_text("no\nyes\n")
    words = ["classes", f"labels={tmp_path / 'a=b.txt'}", "iou=embedding", "a,b,c=boxes", "threshold=0.3"]
    assert parse_task(words) == [
        Task("classes", labels=["no", "yes"]),
        Task("embedding", "iou"),
        Task("boxes", ["a", "b", "c"], threshold=0.3),
    ]
    assert parse_task([]) is None
    for wrong, message in [
        (["threshold=0.3"], "Name the task before"),
        (["boxes", "treshold=0.3"], "Did you mean 'threshold'"),
        (["boxes", "iou=high"], "must be a number"),
        (["y=embeding"], "Did you mean 'embedding'"),
    ]:
        with pytest.raises(InputError, match=message):
            parse_task(wrong)
