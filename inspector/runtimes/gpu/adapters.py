"""Choosing between this machine's GPU and the software driver."""

import glob
import os
import sys
from dataclasses import replace
from functools import cache
from pathlib import Path

from inspector.model.edit.builder import ModelBuilder
from inspector.model.model import Model
from inspector.runtimes.gpu.driver import SOFTWARE_DRIVER, driver_variables, own_driver_variables
from inspector.runtimes.gpu.log import read_adapter
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import START_TIMEOUT, WorkerFailure
from inspector.runtimes.workers.environment import Environment, included_environment

SESSION_SCRIPT = Path(__file__).with_name("session_task.py")
_LINUX_DEVICES = ("/dev/dri/renderD*", "/dev/nvidia[0-9]*", "/dev/dxg", "/dev/mali*", "/dev/kgsl*")
_CHOSEN_BY = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
"""Vulkan's own ways to name a driver."""


def gpu_environment(install: bool = True) -> Environment:
    """Raises UnavailableError if there is no GPU, and the software driver cannot be had."""
    chosen = {name: os.environ[name] for name in _CHOSEN_BY if os.environ.get(name)}
    if chosen or _has_working_gpu():
        return _environment("litert", own_driver_variables() | chosen)
    return _environment(SOFTWARE_DRIVER.name, driver_variables(SOFTWARE_DRIVER.obtain(install=install)))


def _environment(name: str, variables: dict[str, str]) -> Environment:
    return replace(
        included_environment(), name=name, variables=tuple(variables.items()), session=SESSION_SCRIPT
    )


def smallest_model() -> Model:
    builder = ModelBuilder()
    values, result = builder.tensor("x", (1, 4), "float32"), builder.tensor("y", (1, 4), "float32")
    builder.op("ABS", [values], [result])
    return builder.build([values], [result], "abs")


@cache
def _has_working_gpu() -> bool:
    """A software driver of the system's does not count: its version would decide the results."""
    if sys.platform == "linux" and not any(map(glob.glob, _LINUX_DEVICES)):
        return False
    with pool.borrow(_environment("litert", own_driver_variables()), reuse=False) as worker:
        try:
            worker.call("load", START_TIMEOUT, model=smallest_model(), key=None, float32=False)
        except WorkerFailure:
            return False
        adapter = read_adapter(worker.read_log())
    return adapter is not None and not adapter.is_software
