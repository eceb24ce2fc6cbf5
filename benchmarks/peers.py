"""Our features beside the tools that people use for the same work."""

import mmap
import subprocess
import sys

import numpy as np
import tflite
from ai_edge_litert import _pywrap_analyzer_wrapper as analyzer
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

import inspector
from benchmarks import inputs
from benchmarks.timing import command, peak_resident, side_by_side
from inspector.runtimes.install.obtain import obtain
from inspector.views.render.wording import byte_size, duration

HEADERS = ["work", "ours", "peer", "peer's time", "result", "target", "met"]
RUNTIMES = ("stock", "patched", "tf-2.5")
PEER_SCRIPT = """import sys, numpy, tensorflow
interpreter = tensorflow.lite.Interpreter(sys.argv[1])
interpreter.allocate_tensors()
for detail in interpreter.get_input_details():
    interpreter.set_tensor(detail["index"], numpy.zeros(detail["shape"], detail["dtype"]))
interpreter.invoke()
"""


def read_with_tflite_package(path):
    """The peer at its best: on a mapped file it does not read the weights either."""
    with path.open("rb") as file:
        model = tflite.Model.GetRootAs(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), 0)
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for op in map(graph.Operators, range(graph.OperatorsLength())):
            op.OpcodeIndex(), op.InputsAsNumpy(), op.OutputsAsNumpy()
        for tensor in map(graph.Tensors, range(graph.TensorsLength())):
            tensor.Name(), tensor.Type(), tensor.ShapeAsNumpy(), tensor.Buffer()


def summary(path):
    model = inspector.load(path)
    inspector.to_text(model)
    return model


def faster(work, ours, peer, theirs, times, **options):
    our_time, their_time = side_by_side(ours, theirs, **options)
    ratio = their_time / our_time
    return [
        work,
        duration(our_time),
        peer,
        duration(their_time),
        f"{ratio:.1f}x faster",
        f"{times}x",
        ratio >= times,
    ]


def reading_rows(path, edited):
    def checked(target):
        return lambda: inspector.to_text(
            inspector.check(summary(path) if target == "tf-2.5" else path, target)
        )

    def package():
        read_with_tflite_package(path)

    work = "load, summary and check for a release"
    yield faster(
        work, checked("tf-2.5"), "C++ analyzer", lambda: analyzer.ModelAnalyzer(str(path), True, False), 2
    )
    yield faster(work, checked("tf-2.5"), "tflite package", package, 12)
    for target in ("gpu", "edgetpu"):
        yield faster(f"check for {target}", checked(target), "tflite package", package, 4)
    yield faster(
        "diff, with a few edits",
        lambda: inspector.to_text(inspector.diff(path, edited)),
        "read_model, twice",
        lambda: [flatbuffer_utils.read_model(str(file)) for file in (path, edited)],
        10,
    )


def heavy_rows():
    path, work = inputs.heavy(), "load and summary of 1 GB"
    yield faster(work, lambda: summary(path), "tflite package", lambda: read_with_tflite_package(path), 2)
    peak = peak_resident(f"import inspector; inspector.to_text(inspector.load({str(path)!r}))")
    yield [work + ": memory", byte_size(peak), "", "", "", "100 MB", peak < 100e6]


def running_rows():
    small, pythons = inputs.network(200), [obtain(name).command[0] for name in RUNTIMES]

    def scripts():
        for python in pythons:
            subprocess.run([python, "-I", "-c", PEER_SCRIPT, small], check=True, capture_output=True)

    def first_compare():
        inspector.compare(small, RUNTIMES)

    scripts()  # a first import also writes bytecode
    yield faster(
        "first compare on three runtimes",
        first_compare,
        "three scripts",
        scripts,
        10,
        before=inspector.stop_workers,
    )

    model, image = inspector.load(inputs.mobilenet()), np.ones((1, 224, 224, 3), "f4")
    direct = Interpreter(str(inputs.mobilenet()))
    direct.allocate_tensors()
    x, y = direct.get_input_details()[0]["index"], direct.get_output_details()[0]["index"]
    ours, theirs = side_by_side(
        lambda: inspector.run(model, "litert", image).outputs,
        lambda: (direct.set_tensor(x, image), direct.invoke(), direct.get_tensor(y)),
    )
    allowed = 0.1 * theirs + 1e-3
    result, target = f"{(ours - theirs) * 1e3:+.2f} ms", f"{allowed * 1e3:+.2f} ms"
    yield [
        "warm run of MobileNetV2",
        duration(ours),
        "direct call",
        duration(theirs),
        result,
        target,
        ours - theirs <= allowed,
    ]

    ours, theirs = side_by_side(
        lambda: command("show", small), lambda: subprocess.run([sys.executable, "-c", "import numpy"])
    )
    result = f"{ours / theirs:.1f}x its time"
    yield [
        "the show command",
        duration(ours),
        "import numpy",
        duration(theirs),
        result,
        "2.5x",
        ours <= 2.5 * theirs,
    ]


def rows():
    yield from reading_rows(inputs.network(50_000), inputs.network(50_000, edited=True))
    yield from heavy_rows()
    yield from running_rows()
