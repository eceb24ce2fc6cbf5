import pytest

from inspector.accuracy.tasks.bars import Bar, parse_bars, require_measurable
from inspector.accuracy.tasks.inference import tasks_for
from inspector.errors import InputError
from tests.accuracy.heads import detector, heads


@pytest.mark.parametrize(
    ("text", "bars"),
    [
        (None, []),
        ("top1 >= 0.99", [Bar("top1", ">=", 0.99)]),
        ("Top-1>=99.9%", [Bar("top1", ">=", 0.999)]),
        ("keypoints <= 1e-2, cosine ≥ .999", [Bar("keypoints", "<=", 0.01), Bar("cosine", ">=", 0.999)]),
        (["boxes > 0 and mask >= 1", "boxes>0"], [Bar("boxes", ">", 0), Bar("mask", ">=", 1)]),
        ("top5[a[0], b:1] >= 0.5", [Bar("top5", ">=", 0.5, "a[0], b:1")]),
    ],
)
def test_bars_are_parsed_and_written_back(text, bars):
    assert list(parse_bars(text)) == bars
    assert list(parse_bars(list(map(str, bars)))) == bars


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("top1", "put it in quotes"),
        ("", "is not a bar"),
        (0.99, "is not a bar"),
        ("top1 >= 0,99", "is not a bar"),
        ("top1 >= nan", "is not a bar"),
        ("cosin >= 0.9", "Did you mean 'cosine'"),
        ("top1 <= 0.9", "wrong way: higher is better. Write 'top1 >= 0.9'"),
        ("top1 == 1", "Write 'top1 >= 1'"),
        ("keypoints >= 0.01", "wrong way: lower is better"),
        ("top1 >= 0", "can never fail"),
        ("cosine >= -1", "can never fail"),
        ("keypoints <= 2", "not in pixels"),
        ("top1 >= 99", "can never hold.*write 99%"),
        ("keypoints < 0", "can never hold"),
    ],
)
def test_a_wrong_bar_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_bars(text)


def test_a_bar_holds_fails_or_cannot_tell():
    plain, named = parse_bars("top1 >= 0.9, top1[a] > 0.9")
    assert [plain.holds(each) for each in ({"top1": 0.9}, {"top1": 0.89}, {"top5": 1})] == [True, False, None]
    assert named.holds({"top1": 0.1, "top1[a]": 1.0, "top1[b]": 0.1}) is True
    assert named.holds({"top1": 1.0, "top1[b]": 1.0}) is None
    assert named.holds({"top1": 0.9}) is False


def test_a_bar_speaks_for_the_outputs_that_give_its_measure():
    tasks = tasks_for(heads(a=("SOFTMAX", (1, 3)), b=("SOFTMAX", (1, 9)), c=("ADD", (1, 9))))
    bars = parse_bars("top1 >= 1, top5 >= 1, top1[a] >= 1, cosine >= 1")
    assert ["".join(bar.outputs(tasks)) for bar in bars] == ["ab", "b", "a", "abc"]
    assert parse_bars("boxes >= 1")[0].outputs(tasks_for(detector())) == tuple("abcd")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("boxes >= 0.9", r"'scores' as classes \(top1, cosine\).*task='boxes'"),
        ("top5 >= 0.9", "more than five classes"),
        ("top1[score] >= 0.9", "Did you mean 'scores'"),
    ],
)
def test_a_bar_that_cannot_be_measured_is_refused(text, message):
    tasks = tasks_for(heads(scores=("SOFTMAX", (1, 3))))
    require_measurable(parse_bars("top1 >= 0.9"), tasks)
    with pytest.raises(InputError, match=message):
        require_measurable(parse_bars(text), tasks)
