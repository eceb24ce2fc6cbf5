import random
import time

import pytest

from inspector import InspectorError, check, op_list
from inspector.runtimes.probe import models as probe_models
from tests.targets.test_release import one_op

TEXT = """# our firmware
CONV_2D 1-3
add: 2          # up to version 2
EXP v2
MUL 1, 3
SOFTMAX, RESHAPE
custom CIRCULAR_BUFFER
edgetpu-custom-op
"""


def test_a_plain_list_gives_ranges_gaps_and_custom_ops():
    target = op_list(TEXT)
    assert {op: target.versions[op] for op in ("CONV_2D", "ADD", "EXP")} == {
        "CONV_2D": (1, 3),
        "ADD": (1, 2),
        "EXP": (1, 2),
    }
    assert [target.accepts("MUL", version) for version in (1, 2, 3)] == [True, False, True]
    assert target.accepts("RESHAPE", 7)
    assert set(target.custom_ops) == {"CIRCULAR_BUFFER", "edgetpu-custom-op"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "mes opérations.txt"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert op_list(path, name="list") == op_list(TEXT, name="list")


@pytest.mark.parametrize(
    "source",
    [
        {"EXP": 2},
        {"EXP": (1, 2)},
        {"EXP": {1, 2}},
        ["EXP 1..2"],
        '{"EXP": [1, 2]}',
        "AddBuiltin(BuiltinOperator_EXP, Register_EXP(), /* min_version = */ 1,\n /* max_version = */ 2);",
    ],
)
def test_every_form_says_the_same(source):
    assert op_list(source).versions == {"EXP": (1, 2)}


def test_a_micro_resolver_takes_any_version_of_what_it_adds():
    target = op_list("resolver.AddConv2D();\n// resolver.AddExp();\nENSURE(ops->AddDetectionPostprocess());")
    assert set(target.versions) == {"CONV_2D"}
    assert target.accepts("CONV_2D", 8)
    assert set(target.custom_ops) == {"TFLite_Detection_PostProcess"}


def test_a_list_is_a_target_whose_verdicts_are_predictions():
    assert check(one_op("EXP", 2, "int8"), ["EXP"]).ok
    assert check(one_op("FlexErf"), ["FlexErf"]).ok
    (too_new,) = check(one_op("EXP", 2, "int8"), {"EXP": 1}).findings
    (missing,) = check(one_op("ABS"), ["EXP"]).findings
    assert (too_new.kind, missing.kind, missing.basis) == ("op_version", "missing_op", "predicted")


def test_an_unused_entry_blocks_only_a_list_that_is_known_to_be_a_tflite_resolver():
    model = probe_models.unused_opcode_model()
    assert check(model, ["ADD"]).ok
    assert not check(model, op_list("AddBuiltin(BuiltinOperator_ADD, Register_ADD());")).ok


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("ADD\nCONV_2DD", "Line 2.*CONV_2D'"),
        ("ADD 3-1", "order"),
        ("ADD 1-999999999", "between"),
        ("ADD MUL", "not a version"),
        ("# nothing", "no op"),
        ("missing/ops.txt", "cannot be read"),
        ('{"ADD": ', "JSON"),
        ("[" * 100_000, "JSON"),
        ("resolver.AddCnov2D();", "AddCnov2D"),
        ("ADD\n" * 300_000, "limit"),
        ([1], "mapping"),
        ({"ADD": False}, "not a version"),
    ],
    ids=range(12),
)
def test_a_bad_list_is_refused_with_the_cause(source, words):
    with pytest.raises(InspectorError, match=words):
        op_list(source)


@pytest.mark.parametrize("unit", ["/", "A", "ADD  ", ".AddAbs(", "/*", ", ", "AddBuiltin(", "1,"])
def test_long_repetitive_text_is_dealt_with_quickly(unit):
    started = time.process_time()
    with pytest.raises(InspectorError):
        op_list("ADD " + unit * (400_000 // len(unit)) + "\n?!.AddNothing(" * (unit[-1] == "(") + "\n?")
    assert time.process_time() - started < 2


def test_mutated_lists_are_read_or_refused():
    rng, read = random.Random(0), 0
    seeds = [TEXT, '{"ADD": [1, 2], "Foo": null}', 'AddCustom("A", R(), 1, 2); r.AddAbs();']
    for _ in range(1500):
        characters = list(rng.choice(seeds))
        for _ in range(2):
            characters[rng.randrange(len(characters))] = rng.choice('(){}[]",;:-0 9v\n\0é/')
        try:
            read += op_list("".join(characters)).listed
        except InspectorError:
            continue
    assert read > 50
