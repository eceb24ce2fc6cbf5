import pytest

import inspector
from inspector.versioning.rules import RULES


def shown(lesson):
    return lesson.children[-1].value


def test_the_answer_follows_the_controls():
    lesson = inspector.version_lesson("REDUCE_PROD")
    assert "needs version 1" in shown(lesson)
    lesson.children[1].children[0].value = "int8"
    assert "needs version 2 because the input is int8" in shown(lesson)
    assert "loads on tf-2.7 or later" in shown(lesson)
    assert "refused by tf-1.15 to tf-2.6" in shown(lesson)


def test_every_builtin_can_be_picked_and_has_controls_if_it_has_rules():
    lesson = inspector.version_lesson()
    for name in lesson.picker.options:
        lesson.picker.value = name
        assert f"{name} needs version" in shown(lesson)
        assert bool(lesson.settings) == (name in RULES)
        assert len(lesson.settings) == len(lesson.children[1].children)
        assert shown(lesson).count("✓ decides") == (name in RULES)


def test_it_can_start_from_a_real_node():
    for op in inspector.example("classifier_int8").subgraphs[0].ops:
        assert inspector.version_lesson(op).requirement.reason in op.why


def test_a_saved_notebook_keeps_the_answer():
    bundle = inspector.version_lesson("CONV_2D", {"grouped": True})._repr_mimebundle_()
    assert "needs version 6" in bundle["text/html"]
    assert "application/vnd.jupyter.widget-view+json" in bundle


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["conv_2d"], "Did you mean 'CONV_2D'"),
        (["EXP", {"x": 1}], "no control"),
        (["CONV_2D", {"grouped": 7}], "cannot be"),
    ],
)
def test_mistakes_are_named(arguments, words):
    with pytest.raises(inspector.InspectorError, match=words):
        inspector.version_lesson(*arguments)
