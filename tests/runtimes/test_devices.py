import json

import numpy as np
import psutil
import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError, RunError
from inspector.runtimes.edgetpu import compiler
from tests.runtimes.stand_ins import build_delegate, install_compiler
from tests.small_models import two_outputs, unary


@pytest.fixture(autouse=True)
def _own_registrations(tmp_path, monkeypatch):
    monkeypatch.setenv("TFLITE_INSPECTOR_CONFIG", str(tmp_path))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build_delegate(tmp_path_factory.mktemp("delegate"))


@pytest.fixture
def calls(tmp_path, monkeypatch):
    return install_compiler(tmp_path, monkeypatch)


@pytest.mark.parametrize("on", ["litert", "stock", "tf-2.5"])
def test_an_external_delegate_runs_with_its_options_and_is_released(library, on):
    inspector.register_delegate("right", library, on=on)
    inspector.register_delegate("wrong", library, on=on, options={"offset": 0.5})
    rows = inspector.compare(two_outputs(1), [on, "right", "wrong", on]).rows
    assert [row.status for row in rows] == ["same", "same", "differs", "same"]
    assert [(e.name, e.max_error) for e in rows[2].errors] == [
        ("negated", pytest.approx(0.5)),
        ("absolute", 0),
    ]
    assert (rows[1].run.delegated_parts, rows[1].run.delegated_tensors) == (1, {1})
    assert "delegate released" in rows[1].run.log


def test_a_delegate_that_takes_nothing_or_refuses_its_options_is_unavailable(library):
    assert main(["runtimes", "register-delegate", "idle", str(library)]) == 0
    assert main(["runtimes", "register-delegate", "odd", str(library), "--option", "colour=red"]) == 0
    idle, odd = inspector.compare(unary("ABS"), ["idle", "odd"]).rows
    assert (idle.status, odd.status) == ("unavailable", "unavailable")
    assert "none of these ops" in idle.message
    assert "unknown option" in odd.message


def test_the_edge_tpu_compiles_once_and_matches_outputs_by_name(library, calls):
    inspector.register_edgetpu(library=library, device="usb", multiple_subgraphs=True)
    for name in ("edgetpu", "edgetpu:usb:0"):
        row = inspector.compare(two_outputs(1), ["stock", name]).rows[1]
        assert (row.status, row.version, row.run.delegated_parts) == ("same", "2.5.0", 1)
    assert ["-a" in json.loads(line) for line in calls.read_text().splitlines()] == [True]
    compiled = inspector.compile_edgetpu(two_outputs(1)).model
    assert inspector.compare({"stock": two_outputs(1), "edgetpu": compiled}).ok
    assert "edgetpu-custom-op" in inspector.run(compiled, "stock").message


def test_each_way_of_being_unavailable_has_its_own_message(library, calls, monkeypatch):
    def why(name="edgetpu", op="NEG"):
        result = inspector.run(unary(op), name)
        assert (result.status, result.basis) == ("unavailable", "unknown")
        return result.message

    inspector.register_edgetpu(library="libabsent.so.1")
    assert "Install Coral's libedgetpu" in why()
    inspector.register_edgetpu(library=library)
    assert "no usable Edge TPU at 'pci:1'" in why("edgetpu:pci:1")
    with pytest.raises(InputError, match="not an Edge TPU device"):
        why("edgetpu:usb0")
    assert "mapped no op" in why(op="SIN")
    monkeypatch.setenv(compiler.SETTING, "/bin/false")
    assert "does not run" in why()
    monkeypatch.setenv(compiler.SETTING, "/absent")
    assert "is not a program" in why()
    monkeypatch.delenv(compiler.SETTING)
    monkeypatch.setenv("PATH", "")
    assert "not on PATH" in why()


def test_the_compilers_refusal_is_a_result(library, calls):
    compilation = inspector.compile_edgetpu(unary("ABS", version=2))
    assert (compilation.ok, compilation.log.outcome) == (False, "parse_failed")
    with pytest.raises(RunError, match="'ABS' version '2'"):
        _ = compilation.model
    inspector.register_edgetpu(library=library)
    result = inspector.run(unary("ABS", version=2), "edgetpu")
    assert (result.status, result.stage) == ("rejected", "compile")


def test_every_flag_reaches_the_compiler_as_one_word(calls):
    options = {"min_runtime_version": 13, "num_segments": 1, "delegate_search_step": 2, "timeout_sec": 9}
    tensors = ["a;b/$(c)", "d e"]
    inspector.compile_edgetpu(unary("NEG"), intermediate_tensors=tensors, search_delegate=True, **options)
    flags = ["-m", "13", "-i", "a;b/$(c),d e", "-n", "1", "-k", "2", "-t", "9", "-d"]
    assert json.loads(calls.read_text()) == ["-s", "-o", "out", *flags, "model.tflite"]


def test_models_compile_together_from_the_shell(calls, tmp_path, capsys):
    files = [str(unary(op).save(tmp_path / f"{op} é.tflite")) for op in ("NEG", "SIN")]
    assert main(["compile", *files, "-o", str(tmp_path / "built")]) == 1
    assert "1 of 2 ops run on the Edge TPU" in capsys.readouterr().out
    assert compiler.is_compiled(inspector.load(tmp_path / "built/NEG é_edgetpu.tflite"))


def test_a_compilation_names_the_nodes_that_were_mapped(calls):
    compilation = inspector.compile_edgetpu(two_outputs(1))
    assert [op.name for op in compilation.mapping.mapped] == ["NEG", "ABS"]
    assert "2 of 2" in inspector.to_html(compilation)
    assert json.loads(inspector.to_json(compilation))["log"]["on_edgetpu"] == 2


def test_a_hung_compiler_is_stopped_with_its_children(calls, monkeypatch):
    monkeypatch.setattr(compiler, "compiler_version", lambda: "16")
    monkeypatch.setattr(compiler, "GRACE", 3)
    assert inspector.compile_edgetpu(unary("SQRT"), timeout_sec=1).log.outcome == "timeout"
    sleepers = [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", "299"]]
    assert not psutil.wait_procs(sleepers, timeout=5)[1]


def test_the_doctor_tells_what_is_missing_from_what_is_broken(library, calls, tmp_path, monkeypatch):
    monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path / "empty"))
    inspector.register_edgetpu(library=library)
    health = inspector.doctor()
    assert {item.name for item in health.items if item.ok} >= {"litert", "edgetpu", "Edge TPU compiler"}
    assert "stock" in health.not_installed
    assert health.ok
    inspector.register_delegate("gone", "libabsent.so")
    assert main(["doctor"]) == 1


def test_a_delegate_does_not_outlive_its_run(library):
    inspector.register_delegate("wrong", library, options={"offset": 1})
    model, x = unary("NEG"), np.ones((1, 4))
    assert [inspector.run(model, on, x).outputs["y"][0, 0] for on in ("wrong", "litert", "wrong")] == [
        0,
        -1,
        0,
    ]
