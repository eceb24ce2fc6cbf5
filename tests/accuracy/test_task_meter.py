import math
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from inspector.accuracy.tasks.answers import answer_text
from inspector.accuracy.tasks.inference import tasks_for
from inspector.accuracy.tasks.measures import MEASURES
from inspector.accuracy.tasks.meter import AgreementMeter
from inspector.accuracy.tasks.task import Task
from inspector.notes import NoteKind
from tests.accuracy.heads import agreement, detections, detector, head, heads

CLASSIFIER = head(["FULLY_CONNECTED", "SOFTMAX"], (1, 8))
WAKE_WORD = head(["FULLY_CONNECTED", "LOGISTIC"], (1, 1))
SEGMENTER = head(["CONV_2D", "ARG_MAX"], (1, 100, 100), dtype="int64")
POSE = head(["CONCATENATION"], (1, 1, 17, 3))
YOLO = head(["CONCATENATION"], (1, 6, 84))
CAT = (0.1, 0.1, 0.5, 0.5, 1, 0.9)
DOG = (0.6, 0.6, 0.9, 0.9, 2, 0.55)
RANKED = np.array([[0.4, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.0]])
EACH_CLASS = [np.roll(RANKED, shift) for shift in range(8)]


def scores(*first):
    return np.pad([first], [(0, 0), (0, 8 - len(first))])


def square(size, label=1, start=0):
    mask = np.zeros((1, 100, 100), np.int64)
    mask[0, start : start + size, :size] = label
    return mask


def pose(score=0.8):
    return np.stack([np.linspace(0.1, 0.9, 17), np.full(17, 0.5), np.full(17, score)], 1)[None, None]


def test_top_classes():
    second, last = np.roll(RANKED, -1), np.roll(RANKED, 1)
    second[0, 0], second[0, 7] = 0.3, 0.4
    result = agreement(
        CLASSIFIER, [RANKED, RANKED, RANKED, EACH_CLASS[3]], [RANKED, second, last, EACH_CLASS[3]]
    )
    assert (result.measures["top1"], result.measures["top5"]) == (0.5, 0.75)
    assert result.phrases == ("top-1 agrees in 2 of 4, top-5 in 3",)
    assert (result.worst_cases, result.changed_cases, result.notes) == ((2, 1), (1, 2), ())


def test_constant_and_shuffled_classes_score_badly():
    assert agreement(CLASSIFIER, EACH_CLASS, EACH_CLASS).measures == {"top1": 1, "top5": 1, "cosine": 1}
    assert agreement(CLASSIFIER, EACH_CLASS, [RANKED] * 8).measures["top1"] == 1 / 8
    assert agreement(CLASSIFIER, EACH_CLASS, EACH_CLASS[::-1]).measures["top1"] == 0
    flat = [np.full((1, 8), 0.125)] * 8
    for sides in ((EACH_CLASS, flat), (flat, EACH_CLASS)):
        measures = agreement(CLASSIFIER, *sides).measures
        assert (measures["top1"], measures["top5"]) == (0, 0)


@pytest.mark.parametrize(
    ("reference", "actual", "top1"),
    [
        (scores(0.4, 0.4), scores(0.39, 0.41), 1),
        (scores(0.398, 0.402), scores(0.4, 0.4), 1),
        (scores(0.1, 0.9), scores(0.5, 0.5), 0),
        (scores(9.0, 14.0, 3.0), scores(8.0, 8.0, 3.0), 0),  # clipped logits
        (scores(9.0, 14.0, -1e9), scores(8.0, 8.0, -1e9), 0),
    ],
)
def test_a_tie_agrees_only_where_the_reference_is_nearly_tied(reference, actual, top1):
    assert agreement(CLASSIFIER, [reference], [actual]).measures["top1"] == top1


def test_a_tie_among_the_lowest_scores_is_not_the_top_five():
    assert agreement(CLASSIFIER, [scores(1.0)], [scores(0, 0, 1.0)]).measures["top5"] == 0


def test_one_top_class_everywhere_is_noted():
    result = agreement(CLASSIFIER, [RANKED] * 3, [RANKED] * 3, Task("classes", labels=list("abcdefgh")))
    assert (result.measures["top1"], result.unexercised) == (1, ("y",))
    assert result.notes[0].kind is NoteKind.OUTPUT_NOT_EXERCISED
    assert "always 'a'" in result.notes[0]
    assert agreement(CLASSIFIER, [RANKED], [RANKED]).notes == ()
    assert agreement(CLASSIFIER, [scores(0.0)], [scores(0.0)]).measures == {}


def test_each_token_and_each_id_counts():
    tokens = head(["SOFTMAX"], (1, 8, 8))
    want = np.concatenate(EACH_CLASS)[None]
    assert agreement(tokens, [want], [want[:, [1, 0, 2, 3, 4, 5, 6, 7]]]).measures["top1"] == 0.75
    ids = head(["FULLY_CONNECTED", "ARG_MAX"], (1,), dtype="int64")
    assert agreement(ids, [[3], [4]], [[3], [5]]).measures == {"top1": 0.5}


def test_scores_for_several_labels_are_also_decisions():
    sounds = head(["FULLY_CONNECTED", "LOGISTIC"], (1, 8))
    result = agreement(sounds, [scores(0.9, 0.8)], [scores(0.9, 0.2)])
    assert (result.measures["top1"], result.measures["decisions"], result.changed_cases) == (1, 0.5, (0,))


@pytest.mark.parametrize(
    ("actual", "boxes"),
    [
        ([DOG, CAT], 1),
        ([CAT, (*DOG[:5], 0.48)], 1),
        ([CAT, (*DOG[:5], 0.41)], 1 / 2),
        ([(*CAT[:5], 0.45), DOG], 1 / 2),
        ([(0.1, 0.15, 0.5, 0.55, 1, 0.9), DOG], 1),
        ([(0.1, 0.3, 0.5, 0.7, 1, 0.9), DOG], 1 / 3),
        ([(*CAT[:4], 2, 0.9), (*DOG[:4], 1, 0.55)], 0),
        ([CAT, CAT, DOG], 2 / 3),
        ([], 0),
    ],
)
def test_boxes_match_by_class_place_and_score(actual, boxes):
    sides = [detections(CAT, DOG)], [detections(*actual)]
    for reference, other in (sides, sides[::-1]):
        result = agreement(detector("cadb"), reference, other)
        assert result.measures == {"boxes": boxes}
        assert result.changed_cases == (() if boxes == 1 else (0,))


def test_what_follows_the_count_of_boxes_is_ignored():
    for padding in (np.nan, 0.9):
        result = agreement(detector(), [detections(CAT)], [detections(CAT, padding=padding)])
        assert (result.phrases, result.worst_cases) == (("1 of 1 boxes above 0.5 match",), ())


def test_no_boxes_is_not_agreement():
    faint = [detections((*CAT[:5], 0.45))]
    result = agreement(detector(), faint, faint)
    assert (result.measures, result.unexercised) == ({}, tuple("abcd"))
    assert "no box with a score above 0.5" in result.notes[0]
    assert agreement(detector(), faint, faint, Task("boxes", threshold=0.3)).measures == {"boxes": 1}


def test_raw_boxes_are_suppressed_before_they_are_matched():
    want, got = np.zeros((2, 1, 6, 84))
    want[0, :, :3] = np.transpose(
        [(20, 20, 10, 10, 0.9, 0), (21, 20, 10, 10, 0.8, 0), (50, 50, 8, 8, 0, 0.7)]
    )
    got[0, :, 40] = (21, 20, 10, 10, 0.85, 0)
    assert agreement(YOLO, [want], [got]).phrases == ("1 of 2 boxes above 0.5 match",)
    older = np.zeros((1, 252, 7))
    older[0, :2] = [(0.2, 0.2, 0.1, 0.1, 0.9, 0, 0.9), (0.7, 0.7, 0.1, 0.1, 0.2, 0.9, 0)]
    assert (
        answer_text(tasks_for(head(["CONCATENATION"], older.shape))[0], {"y": older})
        == "1 box: class 1: 0.81"
    )


def test_masks_agree_on_their_foreground():
    want = square(20) + square(10, label=2, start=50)
    result = agreement(SEGMENTER, [want], [square(20)])
    assert result.measures == {"mask": 0.8, "mask_iou": 0.5}
    assert (result.phrases, result.changed_cases) == (("80% of the mask's foreground agrees",), (0,))
    assert agreement(SEGMENTER, [want], [square(0)]).measures == {"mask": 0, "mask_iou": 0}
    edge = agreement(SEGMENTER, [square(50)], [square(49)])
    assert (edge.measures["mask"], edge.worst_cases, edge.changed_cases) == (49**2 / 50**2, (0,), ())


def test_a_mask_with_only_specks_is_not_exercised():
    result = agreement(SEGMENTER, [square(2)], [square(1)])
    assert (result.measures, result.unexercised, result.changed_cases) == ({}, ("y",), ())
    assert agreement(SEGMENTER, [square(0)], [square(30)]).measures["mask"] == 0


@pytest.mark.parametrize("layout", ["nhwc", "nchw", "score"])
def test_score_maps_are_read_as_masks(layout):
    def score_map(mask):
        planes = mask[..., None] if layout == "score" else np.eye(3)[mask]
        return np.moveaxis(planes, -1, 1) if layout == "nchw" else planes.astype(float)

    want, got = score_map(square(20)), score_map(square(10))
    signature = head(["CONV_2D"], want.shape, name="mask")
    assert agreement(signature, [{"mask": want}], [{"mask": got}]).measures["mask"] == 0.25
    assert agreement(signature, [{"mask": want}], [{"mask": 0 * want}]).measures["mask"] == 0


def test_a_tie_in_a_score_map_is_no_difference():
    want = np.eye(3)[square(20)]
    tied = want.copy()
    tied[0, 50:, :, 2] = 1
    broken = tied + np.array([0, 0, 0.01])
    assert agreement(head(["CONV_2D", "SOFTMAX"], want.shape), [tied], [broken]).measures["mask"] == 1


def test_keypoints_move_by_a_share_of_the_picture():
    moved = pose()
    moved[..., 0, :2] += (0.3, 0.4)
    result = agreement(POSE, [pose(), pose()], [pose(), moved])
    assert result.measures == pytest.approx({"keypoints": 0.5 / 34, "keypoints_max": 0.5})
    assert result.phrases == ("keypoints move by 1.47% of the picture, 50% at worst",)
    assert result.changed_cases == (1,)
    landmarks = np.linspace(5, 60, 1404).reshape(1, -1)
    face = heads(y=("CONV_2D", (1, 1404)), flag=("CONV_2D", (1, 1)))
    shifted = landmarks + np.tile([16, 0, 99], 468)
    assert agreement(face, [landmarks], [shifted]).measures["keypoints"] == pytest.approx(0.25)


def test_only_keypoints_with_a_score_count():
    assert agreement(POSE, [pose(0.1)], [pose(0.1)[:, :, ::-1]]).measures == {}
    assert agreement(POSE, [pose(0.32)], [pose(0.28)]).measures["keypoints"] == 0
    one_faint = pose()
    one_faint[..., 0, 2] = 0.1
    assert agreement(POSE, [pose()], [one_faint]).measures["keypoints"] == 0
    assert agreement(POSE, [pose(0.8)], [pose(0.0)]).measures["keypoints"] == 1
    assert agreement(POSE, [pose(0.0)], [pose(0.8)]).measures["keypoints"] == 1


def test_the_peak_of_a_heatmap_is_its_keypoint():
    want = np.zeros((1, 16, 16, 17))
    want[0, 4, 4] = 0.9
    signature = head(["CONV_2D"], want.shape)
    assert agreement(signature, [want], [np.roll(want, 2, 2)], "keypoints").measures["keypoints"] == 2 / 16


def test_a_wake_word_that_never_fires_scores_nothing():
    want = [[[0.9]], [[0.8]]] + [[[0.01]]] * 98
    assert agreement(WAKE_WORD, want, [[[0.02]]] * 100).measures == {"decisions": 0}
    assert agreement(WAKE_WORD, want, [[[0.9]]] * 100).measures == {"decisions": 0.02}
    result = agreement(WAKE_WORD, want, [[[0.6]], [[0.4]], *want[2:]])
    assert (result.phrases, result.worst_cases) == (("1 of 2 firings above 0.5 agree",), (1, 0))
    assert (result.changed_cases, result.notes) == ((1,), ())


def test_a_decision_that_never_changes_is_noted():
    quiet = agreement(WAKE_WORD, [[[0.1]], [[0.2]]], [[[0.0]]] * 2)
    assert quiet.measures == {}
    assert "highest score is 0.2, and the threshold is 0.5" in quiet.notes[0]
    assert "always above 0.5" in agreement(WAKE_WORD, [[[0.9]]] * 2, [[[0.9]]] * 2).notes[0]


def test_of_two_probabilities_the_second_decides():
    want, got = [[[0.1, 0.9]]] + [[[0.9, 0.1]]] * 9, [[[0.9, 0.1]]] * 10
    assert agreement(head(["SOFTMAX"], (1, 2)), want, got, "decision").measures == {"decisions": 0}


@pytest.mark.parametrize(
    ("reference", "actual", "cosine"),
    [
        ([1.0, 0], [1.0, 1], math.sqrt(0.5)),
        ([1e300, 0], [1e300, 1e300], math.sqrt(0.5)),
        ([1e-300, 0], [1e-300, 1e-300], math.sqrt(0.5)),
        ([1.0, 2], [0.0, 0], 0),
        ([1.0, np.nan, -np.inf], [2.0, np.nan, -np.inf], 1),
        ([1.0, 2], [1.0, np.inf], -1),
    ],
)
def test_cosine(reference, actual, cosine):
    assert agreement(head(["ADD"], (2,)), [reference], [actual]).measures == pytest.approx({"cosine": cosine})


def test_an_embedding_is_as_good_as_its_worst_row():
    want, got = [[100.0, 0], [1, 0], [0, 0]], [[100.0, 0], [3, 4], [0, 0]]
    assert agreement(head(["ADD"], (3, 2)), [want], [got], "embedding").phrases == ("cosine 0.6 at worst",)
    assert agreement(head(["ADD"], (3, 2)), [want], [got]).phrases == ("cosine 0.999 at worst",)
    assert agreement(head(["ADD"], (2,)), [[1.0, 0]], [[1, 1e-4]]).phrases == ("cosine 0.999999 at worst",)


def test_a_shared_measure_is_the_worst_and_each_is_named():
    signature = heads(a=("SOFTMAX", (1, 2)), b=("SOFTMAX", (1, 2)))
    yes, no = np.array([[0.0, 1]]), np.array([[1.0, 0]])
    result = agreement(signature, [{"a": yes, "b": yes}], [{"a": yes, "b": no}])
    assert [result.measures[name] for name in ("top1", "top1[a]", "top1[b]")] == [0, 1, 0]
    assert result.phrases == ("b: top-1 agrees in 0 of 1",)


EXAMPLES = {
    "top1": (CLASSIFIER, {"y": RANKED}),
    "decisions": (WAKE_WORD, {"y": np.array([[0.1]])}),
    "mask": (SEGMENTER, {"y": square(20)}),
    "keypoints": (POSE, {"y": pose()}),
    "boxes": (detector(), detections(CAT)),
    "cosine": (head(["ADD"], (1, 8)), {"y": RANKED}),
}
DAMAGES = {
    "is missing": lambda case: {},
    "has another shape": lambda case: {name: values[None] for name, values in case.items()},
    "has NaN on one side only": lambda case: {name: values * np.nan for name, values in case.items()},
    "holds no numbers": lambda case: {name: values.astype(str) for name, values in case.items()},
}


@pytest.mark.parametrize("measure", EXAMPLES)
@pytest.mark.parametrize("damage", DAMAGES)
def test_an_output_that_cannot_be_read_is_wholly_wrong(measure, damage):
    signature, case = EXAMPLES[measure]
    result = agreement(signature, [case], [DAMAGES[damage](case)])
    assert (result.measures[measure], result.changed_cases) == (MEASURES[measure].worst, (0,))
    assert result.phrases[-1] == f"the output {damage} in 1 case"


def test_what_the_reference_lacks_is_not_compared():
    assert agreement(CLASSIFIER, [{}], [RANKED]).measures == {}
    assert "of shape [2], cannot be read" in agreement(POSE, [[1.0, 2]], [[1.0, 2]]).notes[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "signature",
    [CLASSIFIER, WAKE_WORD, POSE, YOLO, detector(), head(["CONV_2D", "SOFTMAX"], (1, 8, 8, 2))],
    ids=["classes", "decision", "keypoints", "yolo", "boxes", "mask"],
)
@settings(max_examples=30, deadline=None, derandomize=True)
@given(data=st.data())
def test_any_values_agree_with_themselves_and_nothing_raises(signature, data):
    first, second = (
        {name: data.draw(arrays(np.float32, tensor.shape)) for name, tensor in signature.outputs.items()}
        for _ in range(2)
    )
    same = agreement(signature, [first], [first])
    assert same.worst_cases == ()
    assert all(value == MEASURES[name].best for name, value in same.measures.items())
    assert not any(map(math.isnan, agreement(signature, [first], [second]).measures.values()))
    assert answer_text(tasks_for(signature)[0], first)


def test_the_meter_keeps_no_arrays():
    for signature, case in EXAMPLES.values():
        meter = AgreementMeter(tasks_for(signature), signature)
        copies = {name: values.copy() for name, values in case.items()}
        alive = list(map(weakref.ref, copies.values()))
        meter.add(copies, copies)
        del copies
        assert all(each() is None for each in alive)


@pytest.mark.parametrize(
    ("signature", "task", "outputs", "text"),
    [
        (
            CLASSIFIER,
            Task("classes", labels=["tabby, tabby cat", *"bcdefgh"]),
            scores(0.71, 0, 0.12),
            "tabby 0.71, c 0.12",
        ),
        (CLASSIFIER, None, scores(0.0), "every class has 0"),
        (CLASSIFIER, None, scores(np.nan), "NaN in 1 value"),
        (CLASSIFIER, None, {}, "no output"),
        (
            detector(),
            Task("boxes", labels=["", "cat"]),
            detections(DOG, CAT),
            "2 boxes: cat 0.90, class 2: 0.55",
        ),
        (SEGMENTER, None, square(20), "class 1: 4.0%"),
        (POSE, None, pose(), "17 of 17 keypoints above 0.3"),
        (WAKE_WORD, None, np.array([[0.25]]), "does not fire: 0.25 is not above 0.5"),
        (CLASSIFIER, "values", RANKED, "8 values: 0.4, 0.2, 0.15, 0.1, …"),
    ],
)
def test_answers_in_words(signature, task, outputs, text):
    case = outputs if isinstance(outputs, dict) else {"y": outputs}
    assert answer_text(tasks_for(signature, task)[0], case) == text
