import io

import numpy as np
import pytest
from PIL import Image
from skimage import data

import inspector
from inspector.accuracy.tasks.inference import tasks_for
from inspector.accuracy.tasks.task import Task
from inspector.errors import InputError
from inspector.views.plots.cases import ShownCase, can_show, plot_cases
from tests.accuracy.heads import PICTURE, detections, detector, head, heads
from tests.shared import shared_file

pytestmark = pytest.mark.filterwarnings("error")

PIXELS = np.linspace(0, 255, np.prod(PICTURE)).round().reshape(PICTURE)
CLASSIFIER = head(["SOFTMAX"], (1, 3))
SCORES = np.array([[0.7, 0.2, 0.1]])


def plot(signature, *answers, x=PIXELS, task=None):
    named = [
        (f"side{place}", each if isinstance(each, dict) else {"y": each})
        for place, each in enumerate(answers)
    ]
    figure = plot_cases(signature, tasks_for(signature, task), [ShownCase("case", {"x": x}, named)])
    assert Image.open(io.BytesIO(figure.png())).width > 500
    return figure


def texts(holder):
    return [text.get_text() for text in holder.texts]


@pytest.mark.parametrize(
    "x",
    [
        PIXELS,
        PIXELS / 255,
        PIXELS / 127.5 - 1,
        (PIXELS - 120) / 58,
        PIXELS.astype(np.uint8),
        (PIXELS - 128).astype(np.int8),
        np.moveaxis(PIXELS, -1, 1),
    ],
    ids=["0 to 255", "0 to 1", "-1 to 1", "standardized", "uint8", "int8", "channels first"],
)
def test_the_picture_is_shown_without_its_normalization(x):
    figure = plot(head(["SOFTMAX"], (1, 3), source=x.shape, source_type=x.dtype.name), SCORES, x=x)
    np.testing.assert_array_equal(figure.axes[0].images[0].get_array(), PIXELS[0])


def test_a_sound_is_shown_as_its_spectrogram():
    tone = np.sin(2 * np.pi * 2000 * np.arange(8000) / 16000)[None]
    image = plot(head(["SOFTMAX"], (1, 3), source=tone.shape), SCORES, x=tone).axes[0].images[0]
    levels = image.get_array()
    assert list(image.get_extent()) == [0, 0.5, 0, 8]
    assert set(levels.argmax(axis=0) / (len(levels) - 1)) == {2 / 8}


def test_features_and_texts_are_shown_as_they_are():
    features = head(["SOFTMAX"], (1, 3), source=(1, 3), source_type="float32")
    assert list(plot(features, SCORES, x=np.array([[3.0, 1, 2]])).axes[0].lines[0].get_ydata()) == [3, 1, 2]
    reader = head(["SOFTMAX"], (1, 3), source=(1,), source_type="string")
    assert texts(plot(reader, SCORES, x=np.array([b"for $5"], object)).axes[0]) == [r"for \$5"]


def test_top_classes_have_their_labels_and_a_changed_one_is_marked():
    task = Task("classes", labels=["cat", r"$\oops$", "owl"])
    figure = plot(CLASSIFIER, SCORES, SCORES[:, ::-1], SCORES, task=task)
    assert texts(figure.axes[1]) == texts(figure.axes[3]) == ["cat 0.70", r"\$\oops\$ 0.20", "owl 0.10"]
    assert texts(figure.axes[2])[0] == "✗ owl 0.70"
    assert {"side0 (reference)", "≠ side1", "side2"} <= set(texts(figure))


def test_boxes_are_in_place_and_unmatched_ones_are_dashed():
    cat, dog, owl = (0.1, 0.2, 0.5, 0.8, 0, 0.9), (0.6, 0.6, 0.9, 0.9, 1, 0.8), (0, 0, 0.1, 0.1, 2, 0.7)
    task = Task("boxes", labels=["cat", "dog", "owl"])
    _, reference, other = plot(detector(), detections(cat, dog), detections(cat, owl), task=task).axes
    assert texts(reference) == ["✗ lost: dog 0.80", "cat 0.90"]
    assert texts(other) == ["✗ extra: owl 0.70", "cat 0.90"]
    assert [box.get_linestyle() for box in reference.patches] == ["--", "-"]
    assert reference.patches[1].get_bbox().extents == pytest.approx([0.2, 0.1, 0.8, 0.5])


def test_boxes_in_pixels_are_scaled_to_the_picture():
    raw = np.zeros((1, 6, 84))
    raw[0, :, 0] = (32, 16, 32, 16, 0.9, 0)
    (box,) = plot(head(["CONCATENATION"], raw.shape), raw).axes[1].patches
    assert box.get_bbox().extents == pytest.approx([0.25, 0.125, 0.75, 0.375])


def test_only_the_pixels_that_differ_are_striped():
    want, got = np.zeros((2, 1, 64, 64), np.int64)
    want[0, :32], got[0, :20] = 5, 5
    _, reference, other = plot(head(["ARG_MAX"], want.shape, dtype="int64"), want, got).axes
    stripes = [np.asarray(axes.images[1].get_array())[..., 3] == 255 for axes in (reference, other)]
    assert not stripes[0].any()
    assert list(np.flatnonzero(stripes[1].any(axis=1))) == list(range(20, 32))
    assert texts(other) == ["class 5"]


def test_a_keypoint_that_moved_is_set_apart():
    want = np.tile([0.2, 0.4, 0.9], (1, 1, 17, 1))
    got = want.copy()
    got[..., 3, :2] = (0.9, 0.6)
    _, kept, moved = plot(head(["CONCATENATION"], want.shape), want, got).axes[2].collections
    assert kept.get_offsets().tolist() == [[0.4, 0.2]] * 16
    assert moved.get_offsets().tolist() == [[0.6, 0.9]]


def test_a_score_is_shown_against_its_threshold():
    figure = plot(head(["ADD", "LOGISTIC"], (1, 1)), np.array([[0.9]]), np.array([[0.2]]))
    assert texts(figure.axes[1]) == ["0.9, fires", "threshold 0.5"]
    assert texts(figure.axes[2])[0] == "✗ 0.2, does not fire"


def test_one_wrong_value_among_many_is_plotted():
    want = np.linspace(0, 1, 50_000)[None]
    got = want.copy()
    got[0, 1234] = 7
    points = plot(head(["ADD"], want.shape), want, got).axes[2].collections[0].get_offsets()
    assert len(points) < 2000
    assert points[:, 1].max() == 7


def test_of_several_outputs_the_one_that_changed_is_shown():
    signature = heads(a=("SOFTMAX", (1, 3)), b=("SOFTMAX", (1, 3)))
    assert "output b" in texts(
        plot(signature, {"a": SCORES, "b": SCORES}, {"a": SCORES, "b": SCORES[:, ::-1]})
    )


def test_answers_that_cannot_be_drawn_are_described():
    figure = plot(CLASSIFIER, SCORES, {}, SCORES * np.nan, np.ones(1), 0 * SCORES)
    assert [texts(axes) for axes in figure.axes[2:]] == [
        ["no output"],
        ["NaN in 3 values"],
        ["an output of shape [1]"],
        ["every class has 0"],
    ]
    with pytest.raises(InputError, match="no cases to plot"):
        plot_cases(CLASSIFIER, tasks_for(CLASSIFIER), [])


def test_there_is_something_to_show_with_a_picture_or_a_task():
    signatures = [
        head(["ADD"], (1, 3)),
        head(["SOFTMAX"], (1, 3), source=(1, 3)),
        head(["ADD"], (1, 3), source=(1, 3)),
    ]
    assert [can_show(each, tasks_for(each)) for each in signatures] == [True, True, False]


def test_a_real_detector_finds_the_cat_and_its_random_copy_loses_it():
    model = inspector.load(
        shared_file("models/tflite-support/coco_ssd_mobilenet_v1_1.0_quant_2018_06_29.tflite")
    )
    signature = model.signature()
    inputs = dict.fromkeys(
        signature.inputs, np.asarray(Image.fromarray(data.chelsea()).resize((300, 300)))[None]
    )
    copies = {"real": model, "random": model.randomize_weights()}
    answers = [
        (name, inspector.run(each, on="litert", inputs=inputs).real_outputs) for name, each in copies.items()
    ]
    figure = plot_cases(signature, tasks_for(signature), [ShownCase("chelsea", inputs, answers)])
    assert texts(figure.axes[1])[0].startswith("✗ lost: cat 0.")
