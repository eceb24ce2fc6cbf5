"""LiteRT called directly, as an oracle that shares only its seeded inputs with the package."""

import pickle
import subprocess
import sys

import pytest

import inspector
from inspector.errors import UnavailableError
from inspector.runtimes.inputs.seeded import seeded_cases

_SCRIPT = """
import pickle
import sys

from ai_edge_litert.interpreter import Interpreter, OpResolverType

interpreter = Interpreter(sys.argv[1], experimental_op_resolver_type=OpResolverType[sys.argv[2]])
interpreter.allocate_tensors()
for each, array in zip(interpreter.get_input_details(), pickle.load(sys.stdin.buffer)):
    if array.size:
        interpreter.set_tensor(each["index"], array)
interpreter.invoke()
for each in interpreter.get_output_details():
    interpreter.get_tensor(each["index"])
"""


def skip_unless_litert_runs(path, *, with_xnnpack=True):
    """Our own `run` must not decide this, or a fault in it would turn into a skip."""
    resolver = "AUTO" if with_xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    try:
        (case,) = seeded_cases(inspector.load(path).signature(), 1)
        command = [sys.executable, "-c", _SCRIPT, path, resolver]
        subprocess.run(
            command, input=pickle.dumps(list(case.values())), capture_output=True, timeout=10, check=True
        )
    except (subprocess.SubprocessError, UnavailableError):
        pytest.skip("LiteRT itself does not run it")
