"""Holds the stages of one model in a worker, and runs them with some tensors replaced. See stages.py."""

from __future__ import annotations

import copy
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

session: Any = globals().get("session")
"""The worker's own."""

MAX_THREADS = 4
ALL_NODES = 2**30
"""As a count of ops, it asks for no report of what a delegate took."""
ON, OFF = np.array(True), np.array(False)

stages: list[Stage] = []
handed_on: dict[int, dict[int, Any]] = {}
"""For each case, what the stages read when nothing is replaced."""
tensor_shapes: dict[int, dict[int, Any]] = {}


class Stage:
    def __init__(self, model: bytes, inputs: Any, switched: Any, outputs: Any, shapes: Any) -> None:
        self._lock = threading.Lock()
        self._session = copy.copy(session)
        self._session.load("default", 0, model)
        self._session.prepare([], ALL_NODES)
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
            on = {tensor for tensor in self.switches if tensor in values}
            fed = [(index, values[tensor]) for tensor, index in self.inputs.items()]
            fed += [(self.switches[tensor][1], values[tensor]) for tensor in on]
            fed += [(self.switches[tensor][0], ON if tensor in on else OFF) for tensor in on | self._on]
            self._on = on
            stacks = [([place], value[None]) for place, (_, value) in enumerate(fed)]
            reply = self._session.invoke(
                [index for index, _ in fed], stacks, [self.outputs[t] for t in wanted]
            )
        found = {at: stack[row, ...] for places, stack in reply["outputs"] for row, at in enumerate(places)}
        return [found[place] for place in range(len(wanted))]

    def _resize(self, shapes: dict[int, Any]) -> None:
        changed = {t: shapes[t] for t, shape in self._shapes.items() if shapes.get(t, shape) != shape}
        if changed:
            places = {**self.inputs, **{tensor: given for tensor, (_, given) in self.switches.items()}}
            self._shapes.update(changed)
            self._on = set(self.switches)
            self._session.prepare([(places[tensor], shape) for tensor, shape in changed.items()], ALL_NODES)


def add_stage(**stage: Any) -> None:
    stages.append(Stage(**stage))


def release() -> None:
    stages.clear()
    handed_on.clear()
    tensor_shapes.clear()


def remember(case: int, values: Any, shapes: Any) -> None:
    handed_on[case] = dict(values)
    tensor_shapes[case] = {tensor: tuple(shape) for tensor, shape in shapes}


def trace(case: int, inputs: Any) -> Any:
    """Every activation."""
    values = dict(inputs)
    for stage in stages:
        own = {tensor: values[tensor] for tensor in stage.inputs}
        values.update(zip(stage.outputs, stage.run(own, {}, list(stage.outputs))))
    read = {tensor: values[tensor] for stage in stages for tensor in stage.inputs}
    remember(case, read, [(tensor, value.shape) for tensor, value in values.items()])
    return list(values.items())


def run_jobs(jobs: Any) -> Any:
    if len(stages) == 1 or len(jobs) == 1:
        return [run_job(*job) for job in jobs]
    # A kernel lets go of Python's lock, so jobs that are at different stages run at once.
    with ThreadPoolExecutor(min(MAX_THREADS, (os.cpu_count() or 1) + 1)) as threads:
        return list(threads.map(lambda job: run_job(*job), jobs))


def run_job(case: int, replacements: Any, wanted: list[int]) -> Any:
    """What the ops compute for the `wanted` tensors. Those that no replacement reaches are left out."""
    replaced = dict(replacements)
    computed: dict[int, Any] = {}
    for stage, outputs in stages_for(wanted, replaced):
        changed = {**computed, **replaced}
        if changed.keys().isdisjoint([*stage.inputs, *stage.switches]):
            continue
        values = {tensor: changed.get(tensor, handed_on[case][tensor]) for tensor in stage.inputs}
        values.update((tensor, replaced[tensor]) for tensor in stage.switches if tensor in replaced)
        computed.update(zip(outputs, stage.run(values, tensor_shapes[case], outputs)))
    return [(tensor, computed[tensor]) for tensor in wanted if tensor in computed]


def stages_for(wanted: list[int], replaced: dict[int, Any]) -> list[tuple[Stage, list[int]]]:
    """Those that lead to the `wanted` tensors, in order, each with the outputs that are needed of it."""
    needed, found = set(wanted), []
    for stage in reversed(stages):
        outputs = [tensor for tensor in stage.outputs if tensor in needed]
        if outputs:
            found.append((stage, outputs))
            needed.update(tensor for tensor in stage.inputs if tensor not in replaced)
    return found[::-1]
