"""LiteRT called directly, as an oracle that shares no code with the package."""

import subprocess
import sys

import pytest

_SCRIPT = """
import sys
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

interpreter = Interpreter(sys.argv[1], experimental_op_resolver_type=OpResolverType[sys.argv[2]])
interpreter.allocate_tensors()
for each in interpreter.get_input_details():
    if each["shape"].all():
        interpreter.set_tensor(each["index"], np.ones(each["shape"], each["dtype"]))
interpreter.invoke()
for each in interpreter.get_output_details():
    interpreter.get_tensor(each["index"])
"""


def skip_unless_litert_runs(path, *, with_xnnpack=True):
    """Our own `run` must not decide this, or a fault in it would turn into a skip."""
    resolver = "AUTO" if with_xnnpack else "BUILTIN_WITHOUT_DEFAULT_DELEGATES"
    try:
        subprocess.run(
            [sys.executable, "-c", _SCRIPT, path, resolver], capture_output=True, timeout=10, check=True
        )
    except subprocess.SubprocessError:
        pytest.skip("LiteRT itself does not run it")
