import json
import shlex
import sys

import numpy as np
import pytest

import inspector
from inspector.cli.main import main
from tests.investigate.networks import buried_product, chain, dense_twins


@pytest.fixture
def buried(tmp_path):
    return str(buried_product().save(tmp_path / "a modèl.tflite"))


def test_localize_names_the_op_and_saves_a_plot(buried, tmp_path, capsys):
    assert (
        main(["localize", buried, "--on", "stock", "tf-2.5", "--json", "--plot", str(tmp_path / "p.png")])
        == 1
    )
    assert json.loads(capsys.readouterr().out)["first"]["name"] == "REDUCE_PROD"
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")


def test_localize_takes_a_twin_or_the_three_kernel_sets(tmp_path, capsys):
    plain, quantized = (str(model.save(tmp_path / model.name)) for model in dense_twins(0.002))
    assert main(["localize", quantized, "--against", plain]) == 1
    assert main(["localize", plain, "--kernels", "litert"]) == 0
    printed = capsys.readouterr().out
    assert "is clipped to" in printed
    assert "XNNPACK node" in printed


def test_bisect_prints_the_neighbours(buried, capsys):
    assert main(["bisect", buried, "--between", "tf-2.5", "tf-2.7"]) == 1
    assert "between tf-2.6 and tf-2.7" in capsys.readouterr().out


def test_what_reduce_saves_fails_again_under_compare(buried, tmp_path):
    small, on = tmp_path / "small.tflite", ["--on", "stock", "tf-2.5"]
    assert main(["reduce", buried, *on, "-o", str(small)]) == 1
    assert len(inspector.load(small).ops) == 1
    assert main(["compare", str(small), *on, "--input", str(tmp_path / "small.inputs.npz")]) == 1


def test_reduce_finds_nothing_in_a_sound_model_and_never_overwrites_its_source(buried, capsys):
    assert main(["reduce", buried, "--on", "litert", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ok"]
    assert main(["reduce", buried, "--on", "stock", "tf-2.5", "-o", buried]) == 2
    assert len(inspector.load(buried).ops) == 60


def test_reduce_keeps_a_commands_exit_code_the_same(tmp_path, capsys):
    path = chain(["OTHER", "NEG", "CULPRIT", "NEG"]).save(tmp_path / "m.tflite")
    code = "import sys; b = open(sys.argv[1], 'rb').read(); sys.exit(3 if b'CULPRIT' in b else 4)"
    assert (
        main(
            ["reduce", str(path), "--json", "--command", shlex.join([sys.executable, "-c", code, "{model}"])]
        )
        == 1
    )
    assert [op["name"] for op in json.loads(capsys.readouterr().out)["ops"]] == ["CULPRIT"]


def test_extract_takes_ranges_and_refuses_what_is_none(buried, tmp_path):
    output = tmp_path / "part.tflite"
    assert main(["extract", buried, "3,29-31", "-o", str(output)]) == 0
    assert len(inspector.load(output).ops) == 4
    for ops in ("7-3", "x", "0-99999999999", "60"):
        assert main(["extract", buried, ops, "-o", str(output)]) == 2


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("localize MODEL --plot p.txt", "must end in"),
        ("localize MODEL --plot missing/p.png", "no folder"),
        ("reduce MODEL --on stock tf-2.5 -o missing/small.tflite", "no folder"),
        ("reduce MODEL --on stock tf-2.5 -o .", "is a folder"),
        ("reduce MODEL --on stock tf-2.5 -o MODEL", "source of this command"),
        ("reduce MODEL --on stock tf-2.5 --input s.inputs.npz -o s.tflite", "source of this command"),
        ("extract MODEL 1 -o MODEL", "source of this command"),
        ("retarget MODEL ops.txt -o ops.txt", "source of this command"),
        ("retarget MODEL tf-2.5 --reference old.recording", "a recording cannot"),
        ("report reduce MODEL --on tf-2.5", "no result to report"),
        ("report -o . show MODEL", "not an earlier report"),
        ("report --rerun MODEL", "This is a model"),
    ],
)
def test_a_mistake_gives_one_json_error_and_loses_no_file(
    words, cause, buried, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    np.savez("s.inputs.npz", np.ones((2, 4, 4, 4), np.int8))
    (tmp_path / "ops.txt").write_text("ADD\n")
    (tmp_path / "report.md").write_text("My own notes\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    command, *rest = (buried if word == "MODEL" else word for word in words.split())
    assert main([command, "--json", *rest]) == 2
    assert cause in json.loads(capsys.readouterr().out)["error"]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_report_prints_one_json_document_and_replaces_an_earlier_report(buried, tmp_path, capsys):
    folder = str(tmp_path / "bug")
    for words in (["--json", "check", buried, "tf-2.5"], ["check", buried, "tf-2.5", "--json"]):
        assert main(["report", "-o", folder, *words]) == 1
        assert json.loads(capsys.readouterr().out)["has_weights"]
    assert main(["report", "--rerun", folder]) == 0


def test_bisect_gives_the_releases_that_it_did_not_run_by_their_ends(buried, capsys):
    assert main(["bisect", buried, "--between", "tf-2.1", "tf-2.7"]) == 1
    assert "Not tested: tf-2.1 to tf-2.5." in capsys.readouterr().out
