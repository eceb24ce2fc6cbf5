"""Our end of a TFLite Micro interpreter in a worker: its arena, its inputs and outputs, and its log."""

import re
from typing import Any

import numpy as np

from inspector.errors import UnavailableError
from inspector.model.dtypes import BITS
from inspector.model.model import Model
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.workers.client import Worker
from inspector.runtimes.workers.worker import stack_alike, unstack_alike

MIN_ARENA = 2**26
"""So large that the C library maps fresh pages: they hold zeros, and cost nothing until they are used."""
MAX_ARENA = 2**31 - 2**20
"""Micro's memory planner counts in 32 bits."""
ARENA_PER_TENSOR_BYTE = 10
"""Room for every tensor at once, and for a kernel's scratch copy of it in 64 bits."""
ARENA_PER_TENSOR = 1024
MAX_MESSAGE_LINES = 6

_REPORT = "[RecordingMicroAllocator]"
_ARENA_TOTAL = re.compile(r"Arena allocation total (\d+) bytes")


def allocation_arguments(model: Model) -> dict[str, Any]:
    """For the session's `allocate`: an arena that is surely large enough, and the count of variables."""
    tensors = model.tensor_columns
    sizes = tensors.by_dtype(lambda dtype: BITS.get(dtype, 8) / 8, float)
    with np.errstate(over="ignore", invalid="ignore"):
        np.multiply.at(sizes, tensors.shape.rows, np.abs(tensors.shape.flat))
    wanted = MIN_ARENA + ARENA_PER_TENSOR_BYTE * np.nansum(sizes) + ARENA_PER_TENSOR * len(sizes)
    handles = model.ops_at(np.flatnonzero(model.op_columns.named("VAR_HANDLE")))
    variables = {(op.options.get("container", ""), op.options.get("shared_name", "")) for op in handles}
    # A whole number of pages, so that no alignment is counted as used.
    arena_size = int(min(wanted, MAX_ARENA)) // 4096 * 4096
    return {"model": model, "arena_size": arena_size, "variable_count": len(variables)}


def own_words(log: str) -> str:
    """What Micro printed about a failure. The cause comes first, and each caller then adds a line."""
    lines = (line.strip() for line in log.splitlines() if not line.startswith(_REPORT))
    return "\n".join(list(dict.fromkeys(filter(None, lines)))[:MAX_MESSAGE_LINES])


class MicroInterpreter:
    """Its calls raise WorkerFailure, whose cause is then in the worker's log."""

    def __init__(self, worker: Worker, signature: Signature, timeout: float) -> None:
        self._worker, self._signature, self._timeout = worker, signature, timeout
        self._input_positions = {name: position for position, name in enumerate(signature.inputs)}
        # The wheel refuses to hand over a tensor that has no elements, although Micro computes with it.
        self._empty_outputs = {
            name: np.zeros(tensor.shape, tensor.dtype)
            for name, tensor in signature.outputs.items()
            if 0 in tensor.shape and min(tensor.shape) == 0 and tensor.dtype in np.sctypeDict
        }
        self._output_positions = {
            name: position
            for position, name in enumerate(signature.outputs)
            if name not in self._empty_outputs
        }
        self.allocation_log = ""

    def allocate(self, model: Model) -> int | None:
        """Gives the bytes of the arena that are used, as Micro reports them."""
        self._worker.call("allocate", self._timeout, **allocation_arguments(model))
        self.allocation_log = self._worker.read_log()
        total = _ARENA_TOTAL.search(self.allocation_log)
        return int(total[1]) if total else None

    def invoke(self, case: Arrays) -> Arrays:
        self._require_stored_shapes(case)
        fed = {self._input_positions[name]: value for name, value in case.items() if value.size}
        reply = self._worker.call(
            "invoke",
            self._timeout,
            inputs=list(fed),
            values=stack_alike(list(fed.values())),
            outputs=list(self._output_positions.values()),
        )
        outputs = dict(zip(self._output_positions, unstack_alike(reply["outputs"]), strict=True))
        outputs |= self._empty_outputs
        return {name: outputs[name] for name in self._signature.outputs}

    def _require_stored_shapes(self, case: Arrays) -> None:
        for name, value in case.items():
            stored = self._signature.inputs[name].shape
            if value.shape != stored:
                raise UnavailableError(
                    f"TFLite Micro cannot resize an input: {name!r} is stored as {list(stored)}, and was "
                    f"given as {list(value.shape)}. Give it the stored shape, or convert it again."
                )
