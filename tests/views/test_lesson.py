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


def test_a_version_that_loads_is_not_called_right_where_the_atlas_found_it_wrong():
    int8 = dict.fromkeys(["type of the input", "type of the weight tensor", "type of the output"], "int8")
    lesson = inspector.version_lesson("FULLY_CONNECTED", int8)
    assert "✓ On tf-1.15 or later: right" in shown(lesson)
    assert "wrong" not in shown(lesson)
    lesson.set({"a scale for each channel": True})
    assert lesson.variant.traits["weights.scales"] == "channel"
    assert "Version 4 loads on tf-1.15 or later" in shown(lesson)
    assert "✗ On tf-1.15 to tf-2.9: wrong, with no error" in shown(lesson)
    assert "✓ On tf-2.10 or later: right" in shown(lesson)


def test_a_node_that_was_never_measured_is_said_to_be():
    lesson = inspector.version_lesson("FULLY_CONNECTED", {"type of the input": "int32"})
    assert lesson.variant is None
    assert "is not known" in shown(lesson)


def test_unquantized_integers_have_variants_of_their_own():
    lesson = inspector.version_lesson("MUL", {"type of the input": "int16"})
    assert lesson.variant.traits["input.scales"] == "usual"
    lesson.set({"input not quantized": True})
    assert lesson.variant.traits["input.scales"] == "none"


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
