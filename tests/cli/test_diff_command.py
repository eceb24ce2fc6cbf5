import json
import subprocess
import sys

from inspector.cli.main import main
from tests.diffing.generated import chain


def test_the_exit_code_says_whether_the_models_differ(tmp_path, capsys):
    a, b = (str(chain([name]).save(tmp_path / f"{name}.tflite")) for name in ("RELU", "TANH"))
    assert main(["diff", a, a]) == 0
    assert main(["diff", a]) == main(["diff", a, "missing"]) == 2
    capsys.readouterr()
    assert main(["diff", a, b, "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["changes"][0]["kind"] == "replaced"


def test_git_uses_it_for_changed_new_deleted_renamed_and_broken_files(tmp_path):
    def git(*words):
        return subprocess.run(
            ["git", *words], cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout

    git("init")
    git("config", "diff.tflite.command", f"'{sys.executable}' -m inspector diff --")
    (tmp_path / ".gitattributes").write_text("*.tflite diff=tflite\n")
    chain(["RELU"]).save(tmp_path / "-a modèle.tflite")
    chain(["ABS"] * 9).save(tmp_path / "gone.tflite")
    chain(["NEG"] * 200).save(tmp_path / "moved.tflite")
    git("add", ".")
    before = git("write-tree").strip()
    chain([("RELU", 2)]).save(tmp_path / "-a modèle.tflite")
    (tmp_path / "gone.tflite").unlink()
    (tmp_path / "moved.tflite").unlink()
    chain([("NEG", 3)] * 200).save(tmp_path / "renamed.tflite")
    chain(["EXP"] * 60).save(tmp_path / "new.tflite")
    (tmp_path / "broken.tflite").write_text("no model")
    git("add", ".")
    shown = git("diff", "--cached", "-M90%", before)
    for expected in ("RELU: v1 to v2", "Deleted.", "A new model.", "Not compared.", "b/renamed.tflite"):
        assert expected in shown
