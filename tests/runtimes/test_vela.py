"""The check against an Ethos-U, on the real Vela."""

import csv
import json
import os
import signal
import subprocess
import sys
import threading
import time
from xml.etree import ElementTree

import numpy as np
import pytest

import inspector
from inspector import ModelBuilder
from inspector.cli.main import main
from inspector.errors import InputError
from inspector.model.edit.editor import Editor
from inspector.model.options.ethos_u import read_program
from inspector.runtimes.vela import compiler
from inspector.runtimes.vela.install import VELA, VERSION, vela_command
from inspector.runtimes.workers import process
from inspector.targets.ethos_u.target import CONFIGURATIONS
from inspector.targets.ethos_u.tracing import trace
from tests.shared import each_tflite, shared_file
from tests.targets.sketches import Sketch, graph, indices, kinds

U55 = "ethos-u55-128"
BOARD = """
[System_Config.Board]
core_clock=100e6
axi0_port=Sram
axi1_port=OffChipFlash
Sram_clock_scale=1.0
OffChipFlash_clock_scale=0.25

[Memory_Mode.Tight]
const_mem_area=Axi1
arena_mem_area=Axi0
cache_mem_area=Axi0
arena_cache_size=16
"""


@pytest.fixture(scope="module", autouse=True)
def _own_compilations(tmp_path_factory):
    """So that Vela really runs, whatever the user's cache holds."""
    folder = tmp_path_factory.mktemp("compilations")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiler, "cache_folder", lambda: folder)
        yield


def on_npu(size=64):
    return graph(("ADD", 0, 0), "RELU", operand=f"i8[1,{size}]")


def cut_in_the_middle(middle="SIN"):
    """Ops 0 and 4 are int8, and the three between them touch floats."""
    builder = ModelBuilder()
    types = ["int8", "int8", "float32", "float32", "int8", "int8"]
    for index, dtype in enumerate(types):
        builder.tensor(f"t{index}", [1, 8], dtype, scale=0.5 if dtype == "int8" else None)
    builder.op("ADD", [0, 0], [1], options=("AddOptions", {}))
    builder.op("DEQUANTIZE", [1], [2], version=2)
    builder.op(middle, [2], [3])
    builder.op("QUANTIZE", [3], [4])
    builder.op("ADD", [4, 1], [5], options=("AddOptions", {}))
    return builder.build([0], [5])


def edited(model, change):
    editor = Editor(model)
    change(editor)
    return editor.snapshot(model.name)


def run_vela(model, folder, *flags):
    command = [*vela_command(VELA.obtain()), str(model.save(folder / "m.tflite")), f"--output-dir={folder}"]
    subprocess.run([*command, *flags], check=True, capture_output=True)
    return inspector.load((folder / "m_vela.tflite").read_bytes())


def test_an_int8_model_runs_whole_on_the_npu():
    check = inspector.check(on_npu(), U55)
    assert (check.ok, check.basis, check.vela_version) == (True, "measured", VERSION)
    assert (indices(check.on_npu), check.on_cpu) == ([0, 1], ())
    assert [op.name for op in check.compiled.ops] == ["ethos-u"]
    assert check.summary.sram_bytes == check.programs[0].scratch_bytes >= 64
    assert check.summary.estimated_seconds > 0
    assert "Vela's estimate" in repr(check)


def test_the_cpus_ops_are_the_originals_each_with_velas_reason():
    model = cut_in_the_middle()
    check = inspector.check(model, U55)
    assert (check.ok, check.basis) == (False, "measured")
    assert [(p.device, p.op_indices) for p in check.partitions] == [
        (U55, (0,)),
        ("cpu", (1, 2, 3)),
        (U55, (4,)),
    ]
    assert all(op.subgraph.model is model for op in check.on_cpu)
    found = {finding.op_index: finding for finding in check.findings if finding.kind != "micro"}
    assert (found[1].kind, found[3].kind) == ("unsupported-op", "data-type")
    assert "Float32 (t3)" in found[3].reason
    assert "inference_input_type" in found[3].remedy
    assert "cannot run" not in repr(check)
    assert "without the ops on the CPU" in repr(check)


def test_a_model_with_no_tensor_names_is_traced_all_the_same():
    def strip(editor):
        for tensor in editor.tensors():
            tensor["name"] = ""

    model = edited(cut_in_the_middle(), strip)
    check = inspector.check(model, U55)
    assert (check.basis, indices(check.on_cpu), indices(check.on_npu)) == ("measured", [1, 2, 3], [0, 4])
    assert [finding.kind for finding in check.findings if finding.op_index == 3][:1] == ["data-type"]
    assert all(op.subgraph.model is model for op in check.on_cpu)
    assert check.compiled.inputs[0].name == ""
    # The same file cannot be traced directly, and that is noticed.
    assert trace(model, model, check.compiled, U55).added


def test_an_op_that_vela_removes_is_on_neither_side():
    model = edited(
        graph("RELU", ("SIN", 0), operand="i8[1,8]"), lambda editor: editor.set_interface([0], [1])
    )
    check = inspector.check(model, U55)
    assert (check.ok, indices(check.on_npu), indices(check.removed)) == (True, [0], [1])
    assert "removed by Vela" in inspector.graph(model, check).svg()


def test_it_says_when_micro_cannot_run_an_op_on_the_cpu():
    check = inspector.check(cut_in_the_middle("MyOwnOp"), U55)
    assert [f.op_index for f in check.findings if (f.kind, f.severity) == ("micro", "blocker")] == [2]
    assert "TFLite Micro cannot run 1 op" in repr(check)


def test_a_refusal_is_a_result_on_the_op_at_fault():
    model = graph("RELU", "HARD_SWISH")
    check = inspector.check(model, U55)
    assert (check.ok, check.basis, check.compiled, check.on_npu) == (False, "measured", None, ())
    [refusal] = check.refusals
    assert (refusal.kind, refusal.op_index) == ("refused", 1)
    assert "8bit" in refusal.reason
    assert "if not refused" not in inspector.graph(model, check).svg()


@pytest.fixture
def vela_processes(monkeypatch):
    """The real processes, handed to the test as they start."""
    VELA.obtain()
    started, actions, popen = [], [], subprocess.Popen

    def watched(*arguments, **options):
        started.append(popen(*arguments, **options))
        for action in actions:
            action(started[-1])
        return started[-1]

    monkeypatch.setattr(process.subprocess, "Popen", watched)
    return started, actions


posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX signals")


@posix_only
@pytest.mark.parametrize(
    ("sent", "kind", "basis", "words"),
    [("SIGSEGV", "crashed", "measured", "SIGSEGV"), ("SIGSTOP", "timeout", "unknown", "stopped after 0.5 s")],
)
def test_a_crash_or_a_hang_is_a_result_and_is_not_kept(vela_processes, sent, kind, basis, words):
    started, actions = vela_processes
    actions.append(lambda child: child.send_signal(getattr(signal, sent)))
    model = on_npu(len(kind) + len(basis))
    check = inspector.check(model, U55, timeout=0.5)
    assert (check.ok, check.basis, kinds(check)) == (False, basis, {kind})
    assert words in repr(check)
    assert started[0].poll() is not None
    actions.clear()
    assert inspector.check(model, U55).ok


@posix_only
def test_an_interrupt_stops_vela(vela_processes):
    started, actions = vela_processes
    actions.append(lambda child: child.send_signal(signal.SIGSTOP))
    actions.append(lambda _: threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start())
    began = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        inspector.check(on_npu(3), U55, timeout=30)
    assert time.monotonic() - began < 10
    assert started[0].poll() is not None


def test_a_compilation_is_kept_by_content_and_options(vela_processes):
    started, _ = vela_processes
    first = inspector.check(on_npu(5), U55)
    again = inspector.check(inspector.load(bytes(on_npu(5)), name="other.tflite"), U55)
    assert (len(started), again.summary, again.compiled.name) == (1, first.summary, "other_vela.tflite")
    inspector.check(on_npu(5), U55, optimise="Size")
    assert len(started) == 2
    for path in compiler.cache_folder().glob("compiled/*/model_vela.tflite"):
        if path.read_bytes() == bytes(first.compiled):
            path.write_bytes(b"damaged")
    assert inspector.check(on_npu(5), U55).compiled.sha256 == first.compiled.sha256
    assert len(started) == 3


def test_a_config_file_reaches_vela_and_a_report_repeats_it_without_the_file(tmp_path):
    (path := tmp_path / "board.ini").write_text(BOARD)
    check = inspector.check(on_npu(), U55, config=path, system_config="Board", memory_mode="Tight")
    assert (check.summary.clock_hz, kinds(check)) == (100e6, {"over-arena-cache-size"})
    path.unlink()
    report = inspector.report(check, to=tmp_path / "bug")
    assert "core_clock=100e6" in report.markdown
    assert str(tmp_path) not in report.markdown
    assert main(["report", "--rerun", str(tmp_path / "bug")]) == 0


def test_ignored_ops_and_the_memory_mode_reach_vela():
    check = inspector.check(on_npu(), U55, ignore_ops=["add"], memory_mode="Sram_Only", arena_cache_size=4096)
    assert (indices(check.on_cpu), kinds(check)) == ([0], {"ignored"})
    assert (check.summary.memory_mode, check.summary.arena_cache_size) == ("Sram_Only", 4096)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"system_config": "Nope"}, "system_config can be Ethos_U55_Deep_Embedded"),
        ({"ignore_ops": "NOPE"}, "'NOPE'"),
        ({"optimise": "fast"}, "'Performance' or 'Size'"),
        ({"arena_cache_size": "1MB"}, "number of bytes"),
        ({"config": BOARD}, "system_config and memory_mode"),
        (
            {
                "config": BOARD.replace("Sram_clock_scale=1.0", ""),
                "system_config": "Board",
                "memory_mode": "Tight",
            },
            "not configured",
        ),
        ({"config": "absent.ini"}, "cannot be read"),
        ({"timeout": 0}, "above 0"),
        ({"optimize": "Size"}, "optimise"),
    ],
)
def test_a_bad_option_is_an_error_and_no_verdict(options, words):
    with pytest.raises(InputError, match=words):
        inspector.check(on_npu(), U55, **options)


def test_velas_output_is_read_and_not_compiled_again(vela_processes):
    compiled = inspector.check(cut_in_the_middle(), U55).compiled
    started, _ = vela_processes
    started.clear()
    same, other = (inspector.check(compiled, target) for target in (U55, "ethos-u55-256"))
    assert (same.ok, same.already_compiled, same.basis, len(same.on_cpu)) == (True, True, "predicted", 3)
    assert (other.ok, {finding.kind for finding in other.refusals}) == (False, {"other-configuration"})
    assert f"for {U55} and not for ethos-u55-256" in repr(other)
    assert U55 in repr(compiled)
    assert started == []


def test_a_command_stream_that_cannot_be_read_never_passes():
    noise = np.arange(64, dtype=np.uint8)
    model = Sketch("ethos-u", [noise, noise, "i8[64]", "i8[64]", "i8[1,4]"], ["i8[1,4]"]).build()
    for each in (model, graph("ethos-u")):
        check = inspector.check(each, U55)
        assert (check.ok, check.basis, kinds(check)) == (False, "unknown", {"unreadable"})
        assert "not known" in repr(each)


def test_a_file_from_an_older_vela(capsys):
    path = shared_file("models/tflite-micro/person_detect_vela.tflite")
    check = inspector.check(path, "ethos-u55-256")
    assert (check.ok, check.vela_version) == (True, "3.11.0")
    assert main(["show", str(path), "--json"]) == 0
    [program] = json.loads(capsys.readouterr().out)["ethos_u"]
    sizes = [program[f"{part}_bytes"] for part in ("command_stream", "flash", "scratch")]
    assert (program["configuration"], sizes) == ("ethos-u55-256", [8168, 260480, 74464])


def test_the_shell_the_graph_and_the_explorer(tmp_path, capsys):
    model = cut_in_the_middle()
    assert (
        main(["check", str(model.save(tmp_path / "m.tflite")), U55, "--json", "--memory-mode", "Sram_Only"])
        == 1
    )
    data = json.loads(capsys.readouterr().out)
    assert ([op["index"] for op in data["on_cpu"]], data["basis"]) == ([1, 2, 3], "measured")
    assert data["summary"]["memory_mode"] == "Sram_Only"
    assert "NPU 2" in inspector.graph(model, U55).svg()
    assert "(measured)" in repr(inspector.graph(model, inspector.check(model, U55)))
    assert len(inspector.explore(model, target=U55).check.on_cpu) == 3


def test_nothing_reaches_for_vela_unasked():
    script = (
        "import sys, inspector\n"
        "from inspector.cli.main import main\n"
        "model = inspector.example()\n"
        "inspector.check(model, 'gpu'), inspector.check_releases(model), inspector.explore(model)\n"
        "assert 'inspector.runtimes.vela.compiler' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_targets_are_the_configurations_that_vela_knows():
    usage = subprocess.run([*vela_command(VELA.obtain()), "--help"], capture_output=True, text=True).stdout
    assert "{" + ",".join(CONFIGURATIONS) + "}" in usage


@pytest.mark.parametrize("driver_format", ["COP1", "COP2"])
@pytest.mark.parametrize(
    "configuration",
    [pytest.param(name, marks=() if "512" in name else pytest.mark.sweep) for name in CONFIGURATIONS],
)
def test_the_configuration_is_read_back_from_the_file(tmp_path, configuration, driver_format):
    flags = f"--accelerator-config={configuration}", f"--cop-format={driver_format}"
    program = read_program(run_vela(on_npu(), tmp_path, *flags).ops[0])
    assert (program.configuration, program.driver_format) == (configuration, driver_format)


def cpu_ops_in_velas_database(folder):
    """By the op's index in its subgraph. Vela keeps this apart from the model that it writes."""
    tables = {
        table.get("name"): list(csv.DictReader(table.text.strip().splitlines()))
        for table in ElementTree.parse(folder / "m_debug.xml").getroot()
    }
    index_of = {row["id"]: int(row["ext_key"]) for row in tables["source"]}
    return sorted(index_of[row["source_id"]] for row in tables["perf"] if row["operator"] == "Passthrough")


def needed_ops(model):
    """Those that an output or a variable depends on, except where all that they read is constant."""
    needed = set(model.ops.filter(name="ASSIGN_VARIABLE"))
    pending = [tensor for subgraph in model.subgraphs for tensor in subgraph.outputs]
    pending += [tensor for op in needed for tensor in op.inputs]
    while pending:
        if (tensor := pending.pop()) and (op := tensor.producer) and op not in needed:
            needed.add(op)
            pending += op.inputs
    return {op for op in needed if not (op.inputs and all(t.is_constant for t in op.inputs if t))}


def test_variables_that_an_ethos_u85_takes_are_on_the_npu():
    path = shared_file("models/micro-wake-word/okay_nabu.tflite")
    check = inspector.check(path, "ethos-u85-256")
    assert ([op.name for op in check.on_cpu], check.removed) == (["CALL_ONCE"], ())
    assert len(check.on_npu) == len(check.model.ops) - 1


def test_the_placement_is_the_one_in_velas_debug_database(tmp_path):
    run_vela(cut_in_the_middle(), tmp_path, f"--accelerator-config={U55}", "--enable-debug-db")
    assert cpu_ops_in_velas_database(tmp_path) == indices(inspector.check(cut_in_the_middle(), U55).on_cpu)


@pytest.mark.sweep
@pytest.mark.parametrize("target", [U55, "ethos-u85-256"])
@each_tflite
def test_every_op_of_other_peoples_models_is_accounted_for(path, target, tmp_path):
    model = inspector.load(path)
    check = inspector.check(model, target, timeout=30)
    assert repr(check)
    if check.refusals:
        assert not check.ok
        return
    places = [(op.subgraph.index, op.index) for op in (*check.on_cpu, *check.on_npu, *check.removed)]
    assert sorted(places) == [(op.subgraph.index, op.index) for op in model.ops]
    left = [op.name for op in check.compiled.ops if op.name != "ethos-u"]
    assert sorted(op.name for op in check.on_cpu) == sorted(left)
    assert not set(check.removed) & needed_ops(model)
    assert check.already_compiled or check.basis == "measured"
    if not check.already_compiled and len(model.subgraphs) == 1:  # the database holds only one
        run_vela(model, tmp_path, f"--accelerator-config={target}", "--enable-debug-db")
        assert cpu_ops_in_velas_database(tmp_path) == sorted(indices(check.on_cpu))
