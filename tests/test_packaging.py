"""The package as others get it: built, installed, and used far from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from inspector.runtimes.install.conda_python import python_in, python_spec

ROOT = Path(__file__).parent.parent
USE = """
import pathlib, shutil, sys, inspector
from inspector.cli.commands.lab import TOUR, notebook_folder
from inspector.runtimes.install.wheel_edits import read_edits
assert pathlib.Path(inspector.__file__).is_relative_to(sys.prefix)
model = inspector.example("product")
model.save("model é.tflite")
assert read_edits()["library"] and (notebook_folder(pathlib.Path("notebooks")) / TOUR).exists()
inspector.explore(model), inspector.netron(model), inspector.version_lesson(), inspector.graph(model).png()
assert [row.status for row in inspector.compare(model, ["stock", "patched"]).rows] == ["same", "rejected"]
"""


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_usable(environment, folder):
    call(python_in(environment), "-I", "-c", USE, cwd=folder)
    shown = call(environment / "bin/tflite-inspector", "show", "model é.tflite", "--json", cwd=folder)
    assert json.loads(shown)["opcodes"][0]["name"] == "REDUCE_PROD"


def test_a_wheel_works_outside_the_checkout(tmp_path):
    uv, environment = find_uv_bin(), tmp_path / "env"
    call(uv, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, ROOT)
    call(uv, "venv", "--python", sys.executable, environment)
    wheel, lock = next(tmp_path.glob("*.whl")), ROOT / "requirements.lock"
    call(uv, "pip", "install", "--python", environment, "--constraint", lock, wheel)
    assert_usable(environment, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_pip_installs_the_last_commit_with_the_newest_dependencies(version, tmp_path):
    call(
        sys.executable,
        "-m",
        "inspector.runtimes.install.conda_python",
        tmp_path / "python",
        tmp_path / "downloads",
        json.dumps({"specs": [python_spec(version)]}),
    )
    environment = tmp_path / "env"
    call(python_in(tmp_path / "python"), "-m", "venv", environment)
    call(python_in(environment), "-m", "pip", "install", f"git+{ROOT.as_uri()}")
    assert_usable(environment, tmp_path)
    own_cache = os.environ | {"TFLITE_INSPECTOR_CACHE": str(tmp_path / "cache")}
    assert "✗" not in call(environment / "bin/tflite-inspector", "build-tf", cwd=tmp_path, env=own_cache)
