"""A Python that holds a TFLite, and the command that starts a worker in it."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspector.runtimes.workers.ssh import ssh_command

WORKER_SCRIPT = Path(__file__).with_name("worker.py")


@dataclass(frozen=True)
class Environment:
    name: str
    command: tuple[str, ...]
    package: str = "any"
    """Which TFLite the worker imports, if its Python has several."""
    is_remote: bool = False
    variables: tuple[tuple[str, str], ...] = ()
    """Environment variables for the worker."""
    session: Path | None = None
    """For a TFLite with another API: a `*_task.py` script whose `SESSION` subclasses the worker's own."""
    is_emulated: bool = False
    """Whether software stands in for the processor, so that its times say nothing about a real one."""


def included_environment() -> Environment:
    """The LiteRT that comes with this package."""
    return Environment("litert", (sys.executable, str(WORKER_SCRIPT)), "ai_edge_litert")


def installed_environment(name: str, python: Path) -> Environment:
    # Isolated mode keeps the user's PYTHONPATH and site-packages out of a pinned environment.
    return Environment(name, (str(python), "-I", str(WORKER_SCRIPT)))


def own_environment(name: str, record: dict[str, Any]) -> Environment:
    """From the record of a Python that the user registered."""
    if record["ssh"] is None:
        return Environment(name, (record["python"], str(WORKER_SCRIPT)), record["package"])
    command = ssh_command(record["ssh"], record["ssh_options"], record["python"], WORKER_SCRIPT)
    return Environment(name, command, record["package"], is_remote=True)
