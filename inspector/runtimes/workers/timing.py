"""Our end of the scripts that time an interpreter and run LiteRT's profiler beside it."""

import contextlib
import math
from pathlib import Path
from typing import Any

from inspector.model.signatures import Signature
from inspector.runtimes.inputs.fitting import Arrays
from inspector.runtimes.split import DelegateNode
from inspector.runtimes.timing import ProcessMemory, Step
from inspector.runtimes.workers.client import Worker, WorkerFailure
from inspector.runtimes.workers.interpreter import InterpreterSettings

TIMING_SCRIPT = Path(__file__).with_name("timing_task.py")
PROFILER_SCRIPT = Path(__file__).with_name("profiler_task.py")
PROFILER_RELEASES = ("2.4", "2.5")
"""Those of LiteRT whose C API is the one that the script calls. It changes between releases."""
TURNS, SHORTEST_TURN, LONGEST_TURN = 8, 5, 40
"""A turn starts with the other interpreter's weights in the cache, and its runs share one timeout."""


class ProfilerCrash(Exception):
    """The profiler took the worker with it, which says nothing about the interpreter."""


class Stopwatch:
    """Measures one interpreter, from before it is loaded."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self.machine = ""
        self.waited = 0.0
        self.memory = ProcessMemory()
        self.load_seconds: float | None = None
        self.nodes: list[DelegateNode] = []
        self.steps: tuple[Step, ...] | None = None

    def start(self, worker: Worker) -> None:
        self._worker = worker
        worker.loaded = None
        self._before = self._ask("forget_earlier_work")
        self.machine = self._before["machine"]

    def _ask(self, function: str, **arguments: Any) -> Any:
        return self._worker.task([TIMING_SCRIPT], function, self._timeout, **arguments)

    def note_first_run(self, op_count: int) -> None:
        before, after = self._before, self._ask("after_first_run", op_count=op_count)
        own = None if after["heap"] is None else max(0, after["heap"] - before["heap"])
        peak = None if before["idle"] is None else after["peak"]
        self.memory = ProcessMemory(idle=before["idle"], peak=peak, interpreter=own)
        self.load_seconds = after["load_seconds"]
        self.nodes = [DelegateNode(*node) for node in after["nodes"]]

    def tensor_shapes(self, count: int) -> list[list[int]] | None:
        shapes: list[list[int]] | None = self._ask("tensor_shapes", count=count)
        return shapes

    def plain_runs(self, count: int) -> list[float]:
        return [seconds for turn in _turns(count) for seconds in self._plain_turn(turn)]

    def _plain_turn(self, count: int) -> list[float]:
        try:
            reply = self._worker.task([TIMING_SCRIPT], "plain_runs", self._timeout * count, count=count)
        except WorkerFailure as failure:
            raise WorkerFailure(failure.ending, "invoke", str(failure)) from None
        self.waited += reply[1]
        return list(reply[0])

    @property
    def has_profiler(self) -> bool:
        identity = self._worker.identity
        release = ".".join(identity["version"].split(".")[:2])
        return identity["package"] == "ai_edge_litert" and release in PROFILER_RELEASES

    def runs_with_profiler(
        self, count: int, settings: InterpreterSettings, signature: Signature, case: Arrays
    ) -> list[float]:
        """Half of the runs are profiled, and set `steps`. Gives the times of the others.

        The two kinds take turns, so that a busy moment on the machine hits them alike.
        """
        seconds: list[float] = []
        fed = [(name, case[name]) for name in signature.inputs]
        choice = {"kernels": settings.kernels, "threads": settings.threads, "key": signature.key}
        try:
            is_open = self._profiler_does("open_profiler", 2, case=fed, **choice)
            for turn in _turns(max(1, count // 2)):
                is_open = is_open and self._profiler_does(
                    "profiled_runs", turn, count=turn, subgraph=signature.subgraph
                )
                seconds += self._plain_turn(turn)
            if is_open:
                self.steps = _steps(self._worker.task([PROFILER_SCRIPT], "profiler_results", self._timeout))
        finally:
            if self._worker.is_alive:
                with contextlib.suppress(WorkerFailure):
                    self._worker.task([PROFILER_SCRIPT], "close_profiler", self._timeout)
        return seconds + self.plain_runs(count - len(seconds) * (2 if is_open else 1))

    def _profiler_does(self, function: str, steps: int, **arguments: Any) -> bool:
        """False if it refuses. It runs a CompiledModel, which takes fewer models than an Interpreter."""
        try:
            self._worker.task([PROFILER_SCRIPT], function, self._timeout * steps, **arguments)
        except WorkerFailure as failure:
            if failure.ending != "error":
                raise ProfilerCrash from None
            return False
        finally:
            self._worker.read_log()  # a dozen lines on accelerators that were not asked for
        return True


def _turns(count: int) -> list[int]:
    length = min(max(math.ceil(count / TURNS), SHORTEST_TURN), LONGEST_TURN)
    return [min(length, count - done) for done in range(0, count, length)]


def _steps(results: dict[str, Any]) -> tuple[Step, ...]:
    seconds = (results["microseconds"] / 1e6).tolist()
    return tuple(
        Step(name, op if op >= 0 else None, tuple(each))
        for name, op, each in zip(results["names"], results["ops"], seconds, strict=True)
    )
