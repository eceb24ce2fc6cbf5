import ast
import io
import os
import platform
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import inspector
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.registry import runner_for
from inspector.runtimes.workers import pool, worker
from inspector.runtimes.workers.client import WorkerFailure
from tests.shared import shared_file
from tests.small_models import crasher, endless_loop, subtraction, unary


def descendants(pid=None):
    return {
        child for child in psutil.Process(pid).children(recursive=True) if "worker.py" in str(child.cmdline())
    }


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def fresh_worker():
    """The processes of one warm TF 2.5 worker."""
    inspector.stop_workers()
    assert inspector.run(unary("ABS"), "tf-2.5").ok
    processes = descendants()
    assert processes
    return processes


def test_a_worker_is_reused_and_never_imports_all_of_tensorflow(fresh_worker, tmp_path):
    script = tmp_path / "modules_task.py"
    script.write_text("import sys\ndef modules(): return list(sys.modules)")
    assert inspector.run(subtraction(), "tf-2.5").ok
    with pool.borrow(obtain("tf-2.5")) as borrowed:
        modules = borrowed.task([script], "modules", 30)
    assert "numpy" in modules
    assert "tensorflow" not in modules
    assert descendants() == fresh_worker


@pytest.mark.skipif(platform.machine() != "x86_64", reason="integer overflow traps only on x86")
def test_a_crash_is_a_result_and_the_next_run_works(fresh_worker):
    result = inspector.run(crasher(), "tf-2.5", np.array([-1], "i4"))
    assert (result.status, result.stage) == ("crashed", "invoke")
    assert "SIGFPE" in result.message
    assert all(map(is_gone, fresh_worker))
    assert inspector.run(unary("ABS"), "tf-2.5").ok


@pytest.mark.parametrize(
    ("divisor", "runtime", "status"),
    [
        (0, "litert", "failed"),
        pytest.param(
            -1,
            "tf-2.5",
            "crashed",
            marks=pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 only"),
        ),
    ],
)
def test_cases_that_are_sent_together_stop_at_the_one_that_fails(divisor, runtime, status):
    cases = [np.array([each], "i4") for each in (2, 4, divisor, 8)]
    result = inspector.run(crasher(), runtime, cases=cases)
    assert (result.status, [case["y"].item() for case in result.results]) == (status, [-(2**30), -(2**29)])
    assert inspector.run(crasher(), runtime, cases[3]).outputs["y"].item() == -(2**28)


def test_a_worker_whose_replies_were_left_unread_is_not_used_again():
    with pool.borrow(obtain("litert")) as abandoned:
        next(abandoned.call_each([("release", {})] * 2, 10))
    with pool.borrow(obtain("litert")) as another:
        assert another is not abandoned and another.call("release", 10) is None


def test_a_tasks_code_is_run_once_in_a_worker_unless_that_fails(tmp_path):
    counter, broken = tmp_path / "counter_task.py", tmp_path / "broken_task.py"
    counter.write_text("calls = []\ndef count(): calls.append(0); return len(calls)")
    broken.write_text("raise ValueError('no such package')")
    with pool.borrow(obtain("litert"), reuse=False) as borrowed:
        for expected in (1, 2):
            with pytest.raises(WorkerFailure, match="no such package"):
                borrowed.task([broken], "count", 10)
            assert borrowed.task([counter], "count", 10) == expected


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it asks glibc to return memory")
def test_a_runner_that_unloads_returns_the_memory_and_can_run_the_model_again():
    builder = inspector.ModelBuilder()
    x, y = builder.tensor("x", [1, 2048]), builder.tensor("y", [1, 2048])
    weights = builder.constant("w", np.eye(2048, dtype=np.float32))
    builder.op("FULLY_CONNECTED", [x, weights, -1], [y], options=("FullyConnectedOptions", {}))
    model, ones = builder.build([x], [y]), np.ones((1, 2048), np.float32)
    inspector.stop_workers()
    assert inspector.run(model, "litert", ones).ok

    def resident():
        return sum(process.memory_info().rss for process in descendants())

    loaded = resident()
    runner_for("litert").unload(model)
    assert loaded - resident() > model.size
    assert np.array_equal(inspector.run(model, "litert", ones).outputs["y"], ones)


def test_a_hang_is_a_result_and_leaves_no_process(fresh_worker):
    result = inspector.run(endless_loop(), "tf-2.5", timeout=2)
    assert (result.status, result.stage, result.basis) == ("timeout", "invoke", "measured")
    assert all(map(is_gone, fresh_worker))


@pytest.mark.parametrize(
    "call",
    [
        lambda model, _: inspector.run(model, "tf-2.5"),
        lambda model, folder: inspector.record(model, "tf-2.5", folder / "a.recording"),
        lambda model, _: inspector.compare(model, ["tf-2.5", "litert"]),
        lambda model, _: inspector.compare_each({"a": model, "b": model}, ["tf-2.5"]),
        lambda model, _: inspector.localize(model, ["tf-2.5", "litert"]),
        lambda model, _: inspector.bisect(model, releases=["litert", "tf-2.5"]),
        lambda model, _: inspector.reduce(model, "tf-2.5"),
        lambda model, _: inspector.retarget(model, "litert", reference="tf-2.5"),
    ],
    ids=["run", "record", "compare", "compare_each", "localize", "bisect", "reduce", "retarget"],
)
def test_a_keyboard_interrupt_ends_the_worker_and_is_raised(call, fresh_worker, tmp_path):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
    threading.Timer(0.7, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call(endless_loop(), tmp_path)
    assert all(map(is_gone, fresh_worker))
    assert not list(tmp_path.iterdir())


def test_another_thread_can_interrupt_a_run(fresh_worker):
    threading.Timer(1, pool.interrupt, [threading.current_thread()]).start()
    with pytest.raises(KeyboardInterrupt):
        inspector.run(endless_loop(), "tf-2.5")


def test_a_hung_worker_dies_with_a_killed_kernel():
    code = (
        "import inspector, tests.small_models as m; inspector.run(m.unary('ABS')); print(flush=True);"
        "inspector.run(m.endless_loop(), timeout=60)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as kernel:
        kernel.stdout.readline()
        time.sleep(0.5)
        workers = descendants(kernel.pid)
        os.kill(kernel.pid, signal.SIGKILL)
    assert workers
    wait_until(lambda: all(map(is_gone, workers)))


def test_native_logs_go_to_the_result_and_not_to_the_terminal(capfd):
    inspector.stop_workers()
    first, second = inspector.run(subtraction()), inspector.run(subtraction())
    assert "XNNPACK" in first.log
    assert second.log == ""
    assert capfd.readouterr() == ("", "")


def test_messages_carry_arrays_of_every_kind():
    arrays = [
        np.float16(2),
        np.zeros((0, 3), "i8"),
        np.eye(2, dtype=bool),
        np.array([1j], "c8"),
        np.array(b"x", "O"),
    ]
    stream = io.BytesIO()
    worker.send(stream, {"arrays": arrays, "bytes": b"\0\1"})
    received = worker.receive(io.BytesIO(stream.getvalue()))
    assert received["bytes"] == b"\0\1"
    for got, sent in zip(received["arrays"], arrays, strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
    with pytest.raises(EOFError):
        worker.receive(io.BytesIO(stream.getvalue()[:-1]))


@pytest.mark.parametrize(
    "script",
    [Path(worker.__file__), *Path(inspector.__file__).parent.rglob("*_task.py")],
    ids=lambda p: p.name,
)
def test_code_for_the_runtimes_is_python_3_7_and_needs_nothing_of_ours(script):
    tree = ast.parse(script.read_text(), feature_version=(3, 7))
    tree.body = [node for node in tree.body if not ast.unparse(node).startswith("if TYPE_CHECKING:")]
    imported = [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    assert not [module for module in imported if module.startswith("inspector")]


def test_a_crash_that_an_earlier_model_caused_is_not_laid_on_the_next():
    inspector.stop_workers()
    damaging = shared_file("corpus/tflite-micro/keyword_scrambled_8bit.tflite")
    healthy = shared_file("corpus/ai-edge-quantizer/blockwise_i4rangedvalues_fc.tflite")
    inspector.run(damaging, "stock", cases=4)
    assert inspector.run(healthy, "stock", cases=4).ok
