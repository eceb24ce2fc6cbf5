import json
import subprocess
import sys

import pytest

from inspector.cli.main import main
from tests.targets.test_release import one_op


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models/deep").mkdir(parents=True)
    one_op("ABS").save("models/old.tflite")
    one_op("EXP", 2, "int8").save("models/deep/new.tflite")
    one_op("REDUCE_PROD", 1, "int8").save("understated.tflite")
    (tmp_path / "ops.txt").write_text("ABS\n")
    (tmp_path / "empty").mkdir()


@pytest.mark.parametrize(
    ("words", "code"),
    [
        ("models/old.tflite tf-2.5", 0),
        ("models/deep/new.tflite --target tf-2.5", 1),
        ("models/deep/new.tflite", 0),
        ("models -t tf-2.16", 0),
        ("models -t tf-2.16 -t tf-2.5", 1),
        ("models/old.tflite -t ops.txt", 0),
        ("models -t ops.txt", 1),
        ("understated.tflite tf-2.5", 1),
        ("models/old.tflite GPU --max-partitions 2", 0),
        ("models/deep/new.tflite tflite-runtime==2.14.0", 0),
        ("models/deep/new.tflite 2.5.0-rc1", 1),
        ("understated.tflite tf-2.5 --strict", 1),
        ("models/old.tflite gpu --max-partitions 2", 0),
        ("models -t gpu -t edgetpu --multiple-subgraphs --full", 1),
        ("models/old.tflite tf-2.5 --max-partitions 2", 2),
        ("models tf-2.99", 2),
        ("empty tf-2.5", 2),
        ("missing.tflite tf-2.5", 2),
    ],
)
def test_the_exit_code_tells_the_verdict(words, code, capsys):
    assert main(["check", *words.split()]) == code
    assert "Traceback" not in capsys.readouterr().err


def test_an_unreadable_file_does_not_stop_the_others_and_does_not_pass(tmp_path, capsys):
    (tmp_path / "models/broken.tflite").write_bytes(b"not a model")
    assert main(["check", "models", "-t", "tf-2.5", "--json"]) == 2
    files = json.loads(capsys.readouterr().out)["files"]
    assert [(bool(file["error"]), file["ok"]) for file in files] == [
        (True, False),
        (False, False),
        (False, True),
    ]


def test_a_check_does_not_even_import_what_starts_runtimes():
    code = "import sys, inspector; inspector.check('models/old.tflite', 'tf-2.5'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "inspector.targets.release.check" in modules
    assert "inspector.runtimes" not in modules


def test_a_misspelt_target_is_not_taken_for_a_second_model(capsys):
    assert main(["check", "models/old.tflite", "edgetup"]) == 2
    printed = capsys.readouterr()
    assert "Did you mean 'edgetpu'" in printed.err
    assert not printed.out
