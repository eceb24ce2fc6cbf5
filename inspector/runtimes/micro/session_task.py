"""A worker's session for TFLite Micro. It sees the names of worker.py, and nothing else of ours."""

from __future__ import annotations

import importlib
import importlib.metadata
import os
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspector.runtimes.workers.worker import Session, find_package, stack_alike, unstack_alike


class MicroSession(Session):
    """Micro prints the cause of a failure, and raises only a general sentence. The client reads the log."""

    def start(self) -> dict[str, str]:
        package, folder = find_package("tflite_micro")
        # The native module loads alone. The package around it would import TensorFlow.
        sys.path.append(os.path.join(folder, "python", "tflite_micro"))
        self._wrapper = importlib.import_module("_runtime")
        importlib.import_module("numpy")
        return {"package": package, "version": importlib.metadata.version(package)}

    def allocate(self, model: bytes, arena_size: int, variable_count: int) -> None:
        """Make a fresh interpreter, which prepares every op, and print how much of the arena it uses."""
        self.stage = "prepare"
        self._interpreter = None
        create = self._wrapper.InterpreterWrapper
        recording = self._wrapper.PythonInterpreterConfig.kAllocationRecording
        # Recent builds also take the size of a second memory, for decompressed weights.
        no_second_memory = (0,) if "arg5" in create.__init__.__doc__ else ()
        self._interpreter = create(model, [], arena_size, variable_count, recording, *no_second_memory)
        self._interpreter.PrintAllocations()

    def invoke(self, inputs: list[int], values: list[Any], outputs: list[int]) -> dict[str, Any]:
        """`inputs` and `outputs` are positions among those of the main subgraph."""
        self.stage = "inputs"
        for position, value in zip(inputs, unstack_alike(values)):
            self._interpreter.SetInputTensor(value, position)
        self.stage = "invoke"
        status = self._interpreter.Invoke()
        if status:
            raise RuntimeError(f"Invoke() returned the status {status}.")
        self.stage = "outputs"
        return {"outputs": stack_alike([self._read(position) for position in outputs])}

    def _read(self, index: int) -> Any:
        import numpy as np

        return np.asarray(self._interpreter.GetOutputTensor(index))


SESSION = MicroSession
