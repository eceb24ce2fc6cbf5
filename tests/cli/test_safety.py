"""No command loses a file or ends in a traceback."""

import os
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import inspector
from inspector.cli.main import main
from inspector.errors import InputError
from tests.small_models import unary


def command(*words, **options):
    return subprocess.run(
        [sys.executable, "-m", "inspector", *map(str, words)], capture_output=True, **options
    )


@pytest.fixture
def models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    unary("ABS").save("a.tflite")


@pytest.mark.parametrize(
    ("victim", "words"),
    [
        ("b.tflite", "run a.tflite -o b.tflite"),
        ("b.tflite", "encode-options {} -o b.tflite"),
        ("b.png", "compare a.tflite --on litert litert:reference --plot b.png"),
        ("b.png", "localize a.tflite --plot b.png"),
        ("b.svg", "graph a.tflite -o b.svg"),
        ("b.recording", "record a.tflite --on litert -o b.recording"),
    ],
)
def test_only_a_model_replaces_a_model(models, victim, words, capsys):
    unary("NEG").save(victim)
    assert main(words.split()) == 2
    assert "is a model" in capsys.readouterr().err
    assert Path(victim).read_bytes() == bytes(unary("NEG"))


@pytest.mark.parametrize("words", ["compare a.tflite --on litert litert:reference", "localize a.tflite"])
def test_a_plot_that_does_not_fit_leaves_the_old_file(models, words):
    Path("plot.png").write_bytes(b"the old plot")
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (4000, 4000))
    done = command(*words.split(), "--plot", "plot.png", preexec_fn=limit)
    assert done.returncode == 2 and b"plot.png cannot be written" in done.stderr
    assert Path("plot.png").read_bytes() == b"the old plot"
    assert sorted(os.listdir()) == ["a.tflite", "plot.png"]


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_a_terminal_without_our_marks_gets_plain_ones(models, encoding):
    unary("ABS").save("模型.tflite")
    done = command("check", "模型.tflite", "litert", env=os.environ | {"PYTHONIOENCODING": encoding})
    assert (done.returncode, done.stderr) == (0, b"")
    assert b"+ No blocker" in done.stdout and rb"\u6a21\u578b.tflite" in done.stdout


def test_running_out_of_memory_is_said_in_a_line(models):
    unary("ABS", shape=(2**28,)).save("large.tflite")
    limit = partial(resource.setrlimit, resource.RLIMIT_AS, (2**30, 2**30))
    done = command("run", "large.tflite", preexec_fn=limit, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert done.returncode == 2
    assert done.stderr.startswith(b"error: There is not enough memory") and b"Traceback" not in done.stderr


def test_an_op_list_as_the_last_argument_is_the_target(models, capsys):
    Path("resolver.cc").write_text("resolver.AddNeg();")
    assert main(["check", "a.tflite", "resolver.cc"]) == 1
    assert "resolver.cc does not add" in capsys.readouterr().out
    unary("NEG").save("no_suffix")
    assert main(["check", "a.tflite", "no_suffix"]) == 0
    assert "2 files" in capsys.readouterr().out


@pytest.mark.parametrize("target", ["gpu", "edgetpu", "litert"])
def test_an_unknown_option_of_a_check_is_named(target):
    with pytest.raises(InputError, match="bogus"):
        inspector.check(unary("ABS"), target, bogus=1)


def test_a_graph_is_drawn_around_an_op_that_is_given_by_name():
    model = inspector.example("classifier")
    by_name, by_index = (inspector.graph(model, around=op, max_ops=2) for op in ("SOFTMAX", model.ops[-1]))
    assert by_name.svg() == by_index.svg() != inspector.graph(model, around=0, max_ops=2).svg()
    for options in ({"around": "GELU"}, {"around": 1.5}, {"subgraph": "main"}, {"max_ops": "9"}):
        with pytest.raises(InputError):
            inspector.graph(model, **options)
