"""Stand-ins for the Edge TPU and its compiler."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


def build_delegate(folder):
    if not shutil.which("cc"):
        pytest.skip("no C compiler to build the test delegate")
    library = folder / "test delegate.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HERE / "delegate.c", "-lm"], check=True)
    return library


def install_compiler(folder, monkeypatch):
    """Like the real one, a shell wrapper around a child. Gives the file that lists its calls."""
    program = folder / "edgetpu_compiler"
    program.write_text(f'#!/bin/sh\n{shlex.join([sys.executable, str(HERE / "compiler.py")])} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("TFLITE_INSPECTOR_EDGETPU_COMPILER", str(program))
    monkeypatch.setenv("STAND_IN_CALLS", str(folder / "calls"))
    monkeypatch.setattr("inspector.runtimes.edgetpu.compiler.cache_folder", lambda: folder / "cache")
    return folder / "calls"
