"""The worker's session for LiteRT's CompiledModel, which is the only way to its GPU accelerator."""

from __future__ import annotations

import importlib
import importlib.metadata
import os
import time
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from inspector.runtimes.workers.worker import Session, Unsupported, stack_alike, unstack_alike

_CARRIED_TYPES = ("float32", "float16", "int64", "int32", "int8", "uint8", "bool")
"""Those that a TensorBuffer reads and writes. Others cross as their bytes."""


class GpuSession(Session):
    def start(self) -> dict[str, str]:
        self._api = importlib.import_module("ai_edge_litert.compiled_model")
        # A folder with no plugin in it keeps LiteRT from trying its NPU compilers on each model.
        folder = os.path.dirname(os.path.abspath(__file__))
        self._environment = self._api.Environment.create(
            compiler_plugin_path=folder, dispatch_library_path=folder
        )
        return {"package": "ai_edge_litert", "version": importlib.metadata.version("ai-edge-litert")}

    def load(self, model: bytes, key: str | None, float32: bool) -> None:  # type: ignore[override]
        self.stage = "load"
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._compiled: Any = None
        self._model = model  # LiteRT reads these bytes in place
        api = self._api
        options = api.Options(
            hardware_accelerators=api.HardwareAccelerator.GPU | api.HardwareAccelerator.CPU,
            cpu_options=api.CpuOptions(num_threads=1),
            gpu_options=api.GpuOptions(enforce_f32=float32),
        )
        self._compiled = api.CompiledModel.from_buffer(model, environment=self._environment, options=options)
        self._index = self._compiled.get_signature_index(key or "<placeholder signature>")
        if self._index < 0:
            raise Unsupported("CompiledModel cannot run a main subgraph that no signature names")
        self._signature = self._compiled.get_signature_by_index(self._index)
        self._has_names = key is not None

    def prepare(  # type: ignore[override]
        self, inputs: list[str], outputs: list[str], shapes: dict[str, list[int]]
    ) -> None:
        """`inputs` and `outputs` are our names, in our order. `shapes` are those that change, by name."""
        self.stage = "prepare"
        input_places, output_places = self._places(inputs, "inputs"), self._places(outputs, "outputs")
        for name, shape in shapes.items():
            place = input_places[inputs.index(name)]
            self._compiled.resize_input_tensor(place, shape, self._index, strict=False)
        self._inputs = self._compiled.create_input_buffers(self._index)
        self._outputs = self._compiled.create_output_buffers(self._index)
        self._input_places, self._output_places = input_places, output_places

    def _places(self, names: list[str], side: str) -> list[int]:
        """A signature lists its tensors in an order of its own."""
        theirs = self._signature[side]
        if not self._has_names:
            return list(range(len(names)))
        if sorted(theirs) != sorted(names):
            raise Unsupported(f"the signature does not give each of the subgraph's {side} a name of its own")
        return [theirs.index(name) for name in names]

    def invoke(self, values: list[Any], types: list[str]) -> dict[str, Any]:  # type: ignore[override]
        """`values`, and the outputs that it gives, are in the form of `stack_alike`."""
        self.stage = "inputs"
        for place, value in zip(self._input_places, unstack_alike(values)):
            flat = value.reshape(-1)
            self._inputs[place].write(flat if flat.dtype.name in _CARRIED_TYPES else flat.view(np.uint8))
        self.stage = "invoke"
        started = time.perf_counter()
        self._compiled.run_by_index(self._index, self._inputs, self._outputs)
        # A GPU may still be at work until its outputs are read.
        outputs = [self._read_output(place, dtype) for place, dtype in zip(self._output_places, types)]
        return {"outputs": stack_alike(outputs), "seconds": time.perf_counter() - started}

    def _read_output(self, place: int, dtype: str) -> Any:
        buffer = self._outputs[place]
        shape = buffer.get_tensor_details()["shape"]
        count = int(np.prod(shape))
        if dtype in _CARRIED_TYPES:
            return buffer.read(count, dtype).reshape(shape)
        return buffer.read(count * np.dtype(dtype).itemsize, np.uint8).view(dtype).reshape(shape)


SESSION = GpuSession
