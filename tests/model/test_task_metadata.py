import numpy as np
import pytest

import inspector
from inspector.model.task_metadata import TensorMetadata, tensor_metadata
from tests.model.described import (
    FEATURE,
    associated_file,
    audio,
    boxes,
    described,
    entry,
    image,
    normalization,
    threshold,
    with_metadata,
)
from tests.model.samples import with_files
from tests.shared import shared_file
from tests.small_models import subtraction, unary


def of_input(description):
    return tensor_metadata(described(unary("ABS"), [description]).subgraphs[0].inputs[0])


def of_output(description, files=None):
    model = with_files(described(unary("ABS"), outputs=[description]), files or {"other.txt": ""})
    return tensor_metadata(model.subgraphs[0].outputs[0])


def test_a_picture():
    content, scale = image(2, width=640, height=480), normalization([1, 2, 3], 4)
    assert of_input(entry(content, scale, name="photo", description="A face")) == TensorMetadata(
        name="photo",
        description="A face",
        content="image",
        color_space="GRAYSCALE",
        default_size=(480, 640),
        mean=(1, 2, 3),
        std=(4,),
    )


def test_a_sound():
    assert of_input(entry(audio(44100, 2))) == TensorMetadata(content="audio", sample_rate=44100, channels=2)


def test_boxes_and_a_threshold():
    assert of_output(entry(boxes([1, 0, 3, 2], 3, 1), threshold(0.25))) == TensorMetadata(
        content="boxes", box_order=(1, 0, 3, 2), box_type="CENTER", box_unit="PIXEL", score_threshold=0.25
    )
    assert of_output(entry(boxes([], 1, 0))).box_unit == "RATIO"


def test_labels_come_from_the_first_label_file_that_is_packed():
    listed = [("readme.txt", 1), ("lost.txt", 2), ("en.txt", 3), ("fr.txt", 3)]
    files = {"readme.txt": "Hello", "en.txt": "\ufeffcat\r\n\r\ncafé\r\n", "fr.txt": "chat"}
    description = entry(FEATURE, files=[associated_file(*each) for each in listed])
    assert of_output(description, files).labels == ("cat", "", "café")


def test_each_input_gets_its_own_entry():
    model = described(subtraction(), [entry(name="first"), entry(name="second")])
    assert [tensor_metadata(tensor).name for tensor in model.subgraphs[0].inputs] == ["first", "second"]


def test_what_a_later_schema_adds_is_passed_over():
    later = {0: np.uint8(99), 1: {0: np.uint32(7)}}
    assert of_input(entry(later, later, normalization(5, 6))) == TensorMetadata(mean=(5,), std=(6,))
    assert of_input(entry(image(color_space=9))) == TensorMetadata(content="image")


@pytest.mark.parametrize(
    "model",
    [
        subtraction(),
        described(subtraction(), [entry(name="one entry for two inputs")]),
        with_metadata(subtraction(), b"\xff" * 40),
    ],
    ids=["absent", "unfitting", "damaged"],
)
def test_unusable_metadata_says_nothing(model):
    assert tensor_metadata(model.subgraphs[0].inputs[0]) == TensorMetadata()


def test_a_real_detector():
    path = shared_file("models/tflite-support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite")
    graph = inspector.load(path).subgraphs[0]
    picture, location, category = map(tensor_metadata, (*graph.inputs, *graph.outputs[:2]))
    assert (picture.color_space, picture.mean, picture.std) == ("RGB", (127.5,), (127.5,))
    assert (location.box_order, location.box_type, location.box_unit) == ((1, 0, 3, 2), "BOUNDARIES", "RATIO")
    assert category.labels[:2] == ("person", "bicycle")
