import json
import os
import socket
import subprocess
import sys

import psutil
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError, UnavailableError, UnknownRuntimeError
from inspector.files import config_folder
from inspector.runtimes.install import catalogue, store
from tests.runtimes.test_workers import wait_until
from tests.small_models import unary

INSTALL = [sys.executable, "-m", "inspector", "runtimes", "install", "tf-1.15"]


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path / "caché with spaces"))


def state_of(name):
    return {entry.name: entry.state for entry in inspector.list_runtimes()}.get(name)


def attempts():
    return [path for path in store.runtime_folder("tf-1.15").glob("*") if path.is_dir()]


def test_a_killed_install_and_then_two_at_once_leave_one_whole_runtime(empty_cache):
    with subprocess.Popen(INSTALL, stderr=subprocess.DEVNULL) as first:
        wait_until(lambda: any(store.runtime_folder("tf-1.15").glob("*/env/bin/python")), 300)
        for process in [psutil.Process(first.pid), *psutil.Process(first.pid).children(recursive=True)]:
            if process.is_running():
                process.kill()
    assert attempts()
    assert state_of("tf-1.15") == "not installed"

    both = [subprocess.Popen(INSTALL, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    printed = "".join(process.communicate()[1] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert printed.count("MB to download") == 1
    assert "100%" in printed
    assert len(attempts()) == 1
    # The oldest Python in the catalogue.
    assert inspector.run(unary("NEG"), "tf-1.15", [[1, 2, 3, 4]]).outputs["y"].tolist() == [[-1, -2, -3, -4]]

    inspector.remove_runtime("tf-1.15")
    assert (state_of("tf-1.15"), attempts()) == ("not installed", [])


def test_without_a_network_the_runtime_is_unavailable_and_nothing_is_left(empty_cache, monkeypatch):
    # A port of our own that nothing listens on stands for the missing network.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in ("https_proxy", "HTTPS_PROXY"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        result = inspector.run(unary("ABS"), "tf-1.15")
    assert result.status == "unavailable"
    assert "needs the network" in result.message
    assert attempts() == []


def test_a_cache_folder_that_cannot_be_written_is_named(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path / "file"))
    with pytest.raises(UnavailableError, match="TFLITE_INSPECTOR_CACHE"):
        inspector.install_runtime("tf-2.5")


def test_a_release_with_no_wheel_names_those_that_have_one(empty_cache, monkeypatch):
    monkeypatch.setattr(catalogue.platform, "machine", lambda: "aarch64")
    with pytest.raises(
        UnavailableError, match=r"no official wheel for linux-aarch64.*linux-x86_64.*litert, tf-2\.\d+"
    ):
        inspector.install_runtime("tf-2.5")


def test_a_registered_python_runs_models_until_it_is_removed(capsys):
    assert main(["runtimes", "register", "mine", sys.executable]) == 0
    assert "registered" in capsys.readouterr().out
    assert inspector.run(unary("ABS"), "mine:reference").ok
    inspector.remove_runtime("mine")
    assert os.path.exists(sys.executable)
    with pytest.raises(UnknownRuntimeError):
        inspector.run(unary("ABS"), "mine")


def test_a_python_without_tflite_and_a_taken_name_are_refused(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    with pytest.raises(UnavailableError, match=r"numpy|none of"):
        inspector.register_runtime("bare", tmp_path / "bin/python")
    assert state_of("bare") is None
    for name in ("stock", "../up", "a:b"):
        with pytest.raises(InputError, match="cannot name"):
            inspector.register_runtime(name, sys.executable)


def test_a_stored_registration_opens_unless_it_is_from_a_later_release(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLITE_INSPECTOR_CONFIG", str(tmp_path))
    (config_folder() / "runtimes").mkdir()
    python = {"kind": "python", "python": sys.executable, "package": "any", "version": "2.4.1"}
    delegate = {"kind": "delegate", "library": "libabsent.so", "on": "old", "is_edgetpu": False}
    records = {
        "old": {"format": 1, **python, "ssh": None, "ssh_options": []},
        "npu": {"format": 1, **delegate, "options": {"a": "b"}, "compiler_options": {}},
        "later": {"format": 99},
    }
    for name, record in records.items():
        (config_folder() / f"runtimes/{name}.json").write_text(json.dumps(record))
    assert inspector.run(unary("ABS"), "old").ok
    assert "libabsent.so cannot be loaded" in inspector.run(unary("ABS"), "npu").message
    with pytest.raises(UnavailableError, match="newer tflite-inspector"):
        inspector.run(unary("ABS"), "later")
