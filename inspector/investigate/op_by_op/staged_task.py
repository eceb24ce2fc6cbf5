"""Holds the stages of one model in a worker, and runs them with some tensors replaced. See stages.py."""

from __future__ import annotations

import copy
import os
import threading
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

session: Any = globals().get("session")
"""The worker's own."""

MAX_THREADS = 4
ALL_NODES = 2**30
"""As a count of ops, it asks for no report of what a delegate took."""
GLANCE = 256
ON, OFF = np.array(True), np.array(False)

stages: list[Stage] = []
handed_on: dict[int, dict[int, Any]] = {}
"""For each case, what the stages read when nothing is replaced."""
tensor_shapes: dict[int, dict[int, Any]] = {}


class Stage:
    def __init__(
        self, model: bytes, op_count: int, inputs: Any, switched: Any, outputs: Any, shapes: Any
    ) -> None:
        self._lock = threading.Lock()
        self._session = copy.copy(session)
        self._session.load("default", 0, model)
        self.delegated = self._session.prepare([], op_count)
        interpreter = self._session._interpreter
        taken = iter(interpreter.InputIndices().tolist())
        self.inputs = {tensor: next(taken) for tensor in inputs}
        self.switches = {tensor: (next(taken), next(taken)) for tensor in switched}
        self.outputs = dict(zip(outputs, interpreter.OutputIndices().tolist()))
        self._shapes = {tensor: tuple(shape) for tensor, shape in shapes}
        self._on = set(self.switches)  # a flag holds anything until it is set

    def run(self, values: dict[int, Any], shapes: dict[int, Any], wanted: list[int]) -> list[Any]:
        """`values` has each of its inputs, and the tensors to replace."""
        with self._lock:
            self._resize(shapes)
            on = self.switches.keys() & values.keys()
            self._on |= on  # in case that it fails halfway
            for tensor, index in self.inputs.items():
                self._session.write(index, values[tensor])
            for tensor in on:
                self._session.write(self.switches[tensor][1], values[tensor])
            for tensor in self._on:
                self._session.write(self.switches[tensor][0], ON if tensor in on else OFF)
            self._on = on
            self._session._interpreter.Invoke()
            return [self._session.read(self.outputs[tensor]) for tensor in wanted]

    def _resize(self, shapes: dict[int, Any]) -> None:
        changed = {t: shapes[t] for t, shape in self._shapes.items() if shapes.get(t, shape) != shape}
        if changed:
            places = {**self.inputs, **{tensor: given for tensor, (_, given) in self.switches.items()}}
            self._shapes.update(changed)
            self._on = set(self.switches)
            self._session.prepare([(places[tensor], shape) for tensor, shape in changed.items()], ALL_NODES)


def add_stage(**stage: Any) -> int:
    """Gives how many of its parts a delegate took."""
    stages.append(Stage(**stage))
    return len(stages[-1].delegated)


class Queue:
    """Runs jobs in threads. A kernel lets go of Python's lock, so jobs at different stages run at once."""

    def __init__(self) -> None:
        self._threads: ThreadPoolExecutor | None = None
        self.started: deque[Future[Any]] = deque()

    def start(self, job: Any) -> None:
        self._threads = self._threads or ThreadPoolExecutor(min(MAX_THREADS, (os.cpu_count() or 1) + 1))
        self.started.append(self._threads.submit(run_job, *job))

    def stop(self) -> None:
        while self.started:
            self.started.pop().cancel()
        if self._threads:
            self._threads.shutdown()
            self._threads = None


queue = Queue()


def release() -> None:
    queue.stop()
    stages.clear()
    handed_on.clear()
    tensor_shapes.clear()


def remember(case: int, values: Any, shapes: Any) -> None:
    handed_on[case] = dict(values)
    tensor_shapes[case] = {tensor: tuple(shape) for tensor, shape in shapes}


def trace(case: int, number: int, inputs: Any, kept: list[int]) -> Any:
    """What one stage computes, once those before it have been traced. Later ones read the `kept` tensors."""
    stage, known = stages[number], handed_on.setdefault(case, {})
    known.update(inputs)
    own = {tensor: known[tensor] for tensor in stage.inputs}
    made = dict(zip(stage.outputs, stage.run(own, {}, list(stage.outputs))))
    known.update((tensor, made[tensor]) for tensor in kept)
    tensor_shapes.setdefault(case, {}).update(
        (tensor, value.shape) for tensor, value in {**own, **made}.items()
    )
    return list(made.items())


def run_jobs(jobs: Any, answers: int, is_first: bool, seconds: float) -> Any:
    """Gives so many `answers`, to the oldest jobs. The others run on, while the client makes the next.

    After so many `seconds` it gives those that it has, so that slow jobs can be told from one that hangs.
    """
    deadline, found = time.monotonic() + seconds, []
    needs_no_threads = is_first and answers == len(jobs) and (len(stages) == 1 or len(jobs) == 1)
    if is_first:
        queue.stop()  # a series that failed has left its jobs behind
    for job in jobs:
        if needs_no_threads and time.monotonic() < deadline:
            found.append(run_job(*job))
        else:
            queue.start(job)
    while len(found) < answers and (not found or time.monotonic() < deadline):
        found.append(queue.started.popleft().result())
    return found


def run_job(case: int | None, replacements: Any, wanted: list[int]) -> Any:
    """What the ops compute for the `wanted` tensors. Those that no replacement reaches are left out."""
    replaced = dict(replacements)
    unchanged, shapes = ({}, {}) if case is None else (handed_on[case], tensor_shapes[case])
    computed: dict[int, Any] = {}
    for stage, outputs, spent in stages_for(wanted, replaced):
        changed = {**computed, **replaced}
        if case is not None and changed.keys().isdisjoint([*stage.inputs, *stage.switches]):
            continue
        values = {t: changed[t] if t in changed else unchanged[t] for t in stage.inputs}
        values.update((tensor, replaced[tensor]) for tensor in stage.switches if tensor in replaced)
        for tensor, value in zip(outputs, stage.run(values, shapes, outputs)):
            # An error may end here, as that in a padding does in a max pooling. No later stage runs then.
            if tensor not in unchanged or not is_equal(value, unchanged[tensor]):
                computed[tensor] = value
        for tensor in spent:
            computed.pop(tensor, None)
    return [(tensor, computed[tensor]) for tensor in wanted if tensor in computed]


def is_equal(first: Any, second: Any) -> bool:
    """Quick for arrays that differ in many places."""
    return np.array_equal(first.flat[:GLANCE], second.flat[:GLANCE]) and np.array_equal(first, second)


def stages_for(wanted: list[int], replaced: dict[int, Any]) -> list[tuple[Stage, list[int], list[int]]]:
    """Those that lead to the `wanted` tensors, in order.

    Each comes with the outputs that are needed of it, and the inputs that nothing needs after it.
    """
    needed, found = set(wanted), []
    for stage in reversed(stages):
        outputs = [tensor for tensor in stage.outputs if tensor in needed]
        if outputs:
            inputs = [tensor for tensor in stage.inputs if tensor not in replaced and tensor not in needed]
            found.append((stage, outputs, inputs))
            needed.update(inputs)
    return found[::-1]
