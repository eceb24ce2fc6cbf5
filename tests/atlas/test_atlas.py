"""Looking things up in the atlas, in Python and in the shell."""

import argparse
import json
import subprocess
import sys

import numpy as np
import pytest

import inspector
from inspector.cli.commands import atlas as command
from inspector.investigate.atlas.atlas import atlas
from inspector.versioning.atlas.faults import fits
from inspector.views.render.formats import to_html

PER_CHANNEL = {"input": "int8", "weights": "int8", "weights.scales": "channel", "weights.from": "constant"}


def dense_cell(runtime):
    return atlas("FULLY_CONNECTED", runtime, where=PER_CHANNEL).cells[0]


def shell(capsys, *words):
    parser = argparse.ArgumentParser()
    command.add_arguments(parser)
    return command.main(parser.parse_args(words)), capsys.readouterr().out


def test_there_is_a_cell_for_each_variant_and_runtime():
    result = atlas("FULLY_CONNECTED")
    assert len(result.cells) == len(result.variants) * len(result.runtimes) == sum(result.counts.values())
    assert (result.ok, result.basis) == (False, "measured")
    assert (result.cells[0].variant.name, result.cells[0].runtime, result.cells[0].status) == (
        "plain",
        "tf-1.15",
        "right",
    )


def test_a_fault_is_described_by_the_traits_that_make_the_difference():
    (fault,) = atlas(
        "FULLY_CONNECTED", ["2.9", "stock"], where={"input": "int8", "weights.from": "constant"}
    ).faults
    assert (fault.when, fault.runtimes) == (({"weights.scales": ("channel",)},), ("tf-2.9",))
    assert not fault.needs_low_stamp


@pytest.mark.parametrize("op", ["FULLY_CONNECTED", "SUM", "BATCH_MATMUL"])
def test_the_faults_fit_every_wrong_cell_and_no_right_one(op):
    result = atlas(op)
    for variant, row in result.rows[op].items():
        fitting = [fault for fault in result.faults if any(fits(variant, each) for each in fault.when)]
        blamed = {runtime for fault in fitting for runtime in fault.runtimes}
        assert {runtime for runtime in row if row[runtime].status == "wrong"} <= blamed
        assert all(row[runtime].status != "right" for runtime in blamed)


def test_a_fault_that_an_honest_stamp_would_prevent_says_so():
    where = {**PER_CHANNEL, "input": "float32"}
    cell = atlas("FULLY_CONNECTED", "tf-2.10", where=where).cells[0]
    assert (cell.status, cell.variant.version, cell.variant.needs, cell.needs_low_stamp) == (
        "wrong",
        1,
        12,
        True,
    )
    assert inspector.run(cell.model.with_version(cell.model.ops[0], 12), "tf-2.10").status == "rejected"


def test_a_cell_can_be_run_again_here_or_elsewhere():
    cell = dense_cell("tf-2.5")
    assert (cell.status, cell.measure().status, cell.measure("litert:xnnpack").status) == (
        "wrong",
        "wrong",
        "right",
    )
    answer = inspector.run(cell.model, "litert", cell.cases[0]).real_outputs
    assert np.allclose(answer["output_0"], cell.expected[0]["output_0"], atol=0.1)


def test_a_wrong_cell_makes_a_report_that_reproduces(tmp_path):
    comparison = dense_cell("tf-2.5").reproduce()
    assert [(row.runtime, row.ok) for row in comparison.rows] == [
        ("litert:reference", True),
        ("tf-2.5", False),
    ]
    inspector.report(comparison).save(tmp_path)
    (step,) = inspector.open_report(tmp_path).steps
    assert step.check(step.rerun()).ok


def test_a_runtime_that_was_never_measured_does_not_pass():
    result = atlas("ADD", "patched")
    assert ({cell.status for cell in result.cells}, result.ok, result.basis) == (
        {"unmeasured"},
        False,
        "unknown",
    )
    assert "not measured" in repr(result)


def test_another_litert_than_the_one_that_was_measured_is_pointed_out(monkeypatch):
    assert "yours is" not in repr(atlas("SIGN"))
    monkeypatch.setattr("inspector.views.results.atlas.included_litert_version", lambda: "9.0.0")
    assert "yours is 9.0.0" in repr(atlas("SIGN"))
    assert "yours is" not in repr(atlas("SIGN", "tf-2.5"))


def test_a_refusal_has_the_runtimes_message():
    cell = atlas("GELU", "tf-2.5").cells[0]
    assert cell.status == "refused"
    assert cell.message in repr(cell)
    assert "150" in cell.message


def test_the_grid_has_a_mark_for_each_release():
    result = atlas("FULLY_CONNECTED", ["tf-2.8", "tf-2.9", "tf-2.10", "litert"], where=PER_CHANNEL)
    row = next(line for line in repr(result).splitlines() if f"  {result.variants[0].digest} input=" in line)
    assert row.split()[:4] == ["✗", "✗", "✓", "✓"]
    assert "tf-2.8 to tf-2.9" in to_html(result)


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (["conv_2d"], {}, "Did you mean 'CONV_2D'"),
        (["SKIP_GRAM"], {}, "no variants of SKIP_GRAM"),
        (["runtimes"], {}, "not a builtin"),
        ([7], {}, "named by a string"),
        (["ADD", "tf-9.9"], {}, "no runtime"),
        ([], {"where": {"input": "int8"}}, "Name the op"),
        (["ADD"], {"where": {"inptu": "int8"}}, "Did you mean 'input'"),
        (["ADD"], {"where": {"input": "int7"}}, "The values are: float32"),
        (["ADD"], {"where": {"input": "int8", "output": "int16"}}, "at once"),
        (["ADD"], {"variant": "abc"}, "no such variant"),
    ],
)
def test_mistakes_are_named(arguments, options, words):
    with pytest.raises(inspector.InspectorError, match=words):
        atlas(*arguments, **options)


def test_the_command_exits_with_what_it_found(capsys):
    where = ["--where", "input=int8", "weights=int8", "weights.from=constant"]
    assert shell(capsys, "FULLY_CONNECTED", *where, "--on", "litert,stock")[0] == 0
    code, out = shell(capsys, "FULLY_CONNECTED", *where, "--on", "tf-2.9", "--json")
    assert (code, json.loads(out)["faults"][0]["when"]) == (1, [{"weights.scales": ["channel"]}])
    assert "FULLY_CONNECTED" in shell(capsys, "--on", "tf-2.9")[1]
    with pytest.raises(inspector.InspectorError, match="Add --variant"):
        shell(capsys, "ADD", "--save", "unused")


def test_the_command_saves_a_variant_that_runs(capsys, tmp_path):
    cell = dense_cell("litert")
    _, out = shell(capsys, "FULLY_CONNECTED", "--variant", cell.variant.digest, "--save", str(tmp_path))
    assert "wrong, with no error" in out
    path = tmp_path / cell.model.name
    inputs, expected = (np.load(path.with_suffix(f".{part}.npz")) for part in ("inputs", "expected"))
    answer = inspector.run(path, "litert", inputs["input_0"][1]).real_outputs["output_0"]
    assert np.allclose(answer, expected["output_0"][1], atol=0.1)


def test_looking_up_an_op_imports_neither_the_generator_nor_a_runner():
    code = (
        "import sys; from inspector.investigate.atlas.atlas import atlas; repr(atlas('ADD'));"
        "print([name for name in sys.modules if 'atlas.families' in name or 'inspector.runtimes' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
