"""The package itself on an Arm Python, in the emulator."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from inspector.runtimes.install.catalogue import ARM_LINUX, UV_PLATFORMS
from inspector.runtimes.install.shared import emulated_python, why_no_emulator

ROOT = Path(__file__).parent.parent
PYTHON = "3.11"
TEST_PACKAGES = ("pytest", "hypothesis", "tflite", "circle-schema", "psutil")
READING_TESTS = [
    *(
        f"tests/model/test_{name}.py"
        for name in ("loading", "options", "weights", "summary", "task_metadata")
    ),
    "tests/model/test_agreement.py",
    "tests/model/test_commands.py",
    "tests/views/test_plain_layout.py",
]
# These make their models with TensorFlow, which takes too long to install from inside the emulator.
NEED_TENSORFLOW = ("the_converters_flex_op", "as_tensorflow_wrote_it", "conversion_metadata_records")
AS_AN_ARM_HOST = """
import inspector
run = inspector.run(inspector.example("product"), "tflite-runtime-2.14@arm64")
installed = [entry.name for entry in inspector.list_runtimes() if entry.state == "installed"]
print(run.status, run.version, installed)
"""


@pytest.mark.sweep
@pytest.mark.skipif(bool(why_no_emulator()), reason=why_no_emulator())
def test_the_reading_tests_pass_on_arm(tmp_path):
    packages = tmp_path / "packages"
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--target", packages]
    install += ["--python-version", PYTHON, "--python-platform", UV_PLATFORMS[ARM_LINUX]]
    install += ["--only-binary", ":all:", "--constraint", "requirements.lock"]
    subprocess.run([*install, "--requirement", "pyproject.toml", *TEST_PACKAGES], cwd=ROOT, check=True)
    assert not list(packages.glob("fast_sugiyama*"))

    python = emulated_python(PYTHON)
    variables = {**os.environ, **dict(python.variables), "PYTHONPATH": f"{packages}{os.pathsep}{ROOT}"}
    # The runtimes in the usual cache are for this machine's own CPU.
    variables["TFLITE_INSPECTOR_CACHE"] = str(tmp_path / "cache")
    # With these, a program that a test starts is emulated too.
    variables |= {"QEMU_EXECVE": python.command[0], "QEMU_LD_PREFIX": python.command[-2]}

    def on_arm(*arguments):
        command = [*python.command, *arguments]
        done = subprocess.run(command, cwd=ROOT, env=variables, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-5000:] + done.stderr[-5000:]
        return done.stdout

    assert on_arm("-c", "import platform; print(platform.machine())").strip() == "aarch64"
    chosen = " and ".join(f"not {words}" for words in NEED_TENSORFLOW)
    print(on_arm("-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", chosen, *READING_TESTS))
    assert on_arm("-c", AS_AN_ARM_HOST).strip() == "ok 2.14.0 ['tflite-runtime-2.14', 'python-3.11']"
