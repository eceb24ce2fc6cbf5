"""A whole runner: numpy computes a few elementwise ops, and gets ABS wrong."""

import numpy as np

from inspector.runtimes.registry import RUNNERS
from inspector.runtimes.runner import Execution, Runner

KERNELS = {"NEG": np.negative, "FLOOR": np.floor, "ABS": np.positive}


class NumpyRunner(Runner):
    def execute(self, model, signature, cases, timeout):
        ops = model.subgraphs[signature.subgraph].ops
        if missing := [op.name for op in ops if op.name not in KERNELS]:
            return Execution(status="rejected", stage="load", message=f"No kernel for {missing[0]}.")
        seen = Execution(version=np.__version__)
        for case in cases:
            values = {tensor: case[name] for name, tensor in signature.inputs.items()}
            for op in ops:
                values[op.outputs[0]] = KERNELS[op.name](values[op.inputs[0]])
            seen.results.append({name: values[tensor] for name, tensor in signature.outputs.items()})
        return seen


def register(monkeypatch):
    monkeypatch.setitem(RUNNERS, "numpy", NumpyRunner)
