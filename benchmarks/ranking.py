"""`localize(int8, against=float)` beside ai-edge-quantizer's `validate`, on the same files and 8 inputs."""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

import inspector
from inspector.views.render.wording import byte_size, duration
from tests import pretrained

HEADERS = ["model", "localize", "validate", "times as fast", "our memory", "its memory", "met"]
CASES = 8
MEMORY_RUNS = 5
PEER = Path(__file__).with_name("validate_peer.py")
ONCE = """
import sys, numpy, inspector
stacks = dict(numpy.load(sys.argv[3]))
cases = [dict(zip(stacks, values)) for values in zip(*stacks.values())]
assert repr(inspector.localize(sys.argv[2], against=sys.argv[1], cases=cases))
"""


def rows():
    """Twice as fast on a trained network, in less memory, and never slower on a small one."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("ResNet18", "MiniLM"):
            files = pretrained.float_file(name.lower()), pretrained.int8_file(name.lower())
            yield row(name, *files, pretrained.cases(name.lower())[-CASES:], folder, factor=2, turns=8)
        yield small_row("3 dense layers", dense, (1, 64), folder)
        yield small_row("6 convolutions", convolutions, (1, 32, 32, 3), folder)


def small_row(name, network, shape, folder):
    plain = inspector.convert(network, on="stock", inputs=shape)
    (key,) = plain.signature().inputs
    samples = np.random.default_rng(0).uniform(-1, 1, (CASES, *shape)).astype(np.float32)
    files = plain.save(folder / f"{name}.tflite"), folder / f"{name}, int8.tflite"  # the peer makes that
    return row(name, *files, [{key: sample} for sample in samples], folder, factor=1, turns=200)


def row(name, float_file, int8_file, cases, folder, *, factor, turns):
    np.savez(folder / "cases.npz", **{key: [case[key] for case in cases] for key in cases[0]})
    files = [float_file, int8_file, folder / "cases.npz"]
    peer_command, ours, theirs = [pretrained.torch_python(), PEER, *files], [], []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(peer_command, text=True, **pipes) as peer:
        for _ in range(turns):
            print(file=peer.stdin, flush=True)
            theirs.append(float(next(line for line in peer.stdout if line.startswith("seconds ")).split()[1]))
            started = time.perf_counter()
            found = inspector.localize(int8_file, against=float_file, cases=cases)
            assert found.layers and repr(found)
            ours.append(time.perf_counter() - started)
    inspector.stop_workers()  # or they would take a share of the libraries' pages off our count
    our_peak, their_peak = usual_peak([sys.executable, "-c", ONCE, *files]), usual_peak(peer_command)
    is_met = min(ours) * factor <= min(theirs) and (factor == 1 or our_peak < their_peak)
    times = [duration(min(ours)), duration(min(theirs)), f"{min(theirs) / min(ours):.1f}"]
    return [name, *times, byte_size(our_peak), byte_size(their_peak), is_met]


def usual_peak(command):
    """A peak depends on how the work of the processes happens to overlap."""
    return statistics.median(peak_memory(command) for _ in range(MEMORY_RUNS))


def peak_memory(command):
    """Of a process and its workers together, sampled. A page that they share counts once."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process, peak = psutil.Popen(command, stdin=subprocess.PIPE, **quiet), 0
    process.stdin.write(b"\n")
    process.stdin.close()
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in family))
        time.sleep(0.005)
    assert process.returncode == 0
    return peak


def dense(x):
    import numpy as np
    import tensorflow as tf

    random = np.random.default_rng(0)
    for width in (64, 64, 10):
        x = tf.nn.relu(x @ random.normal(0, 0.15, (64, width)).astype("float32") + 0.1)
    return x


def convolutions(x):
    import numpy as np
    import tensorflow as tf

    random = np.random.default_rng(0)
    for place, width in enumerate((16, 16, 32, 32, 64, 64)):
        weights = random.normal(0, (4.5 * x.shape[-1]) ** -0.5, (3, 3, x.shape[-1], width)).astype("float32")
        x = tf.nn.relu(tf.nn.conv2d(x, weights, 1 + place % 2, "SAME") + 0.1)
    return tf.nn.softmax(tf.reduce_mean(x, (1, 2)) @ random.normal(0, 0.2, (64, 10)).astype("float32"))
