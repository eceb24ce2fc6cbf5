"""Asking a real runtime what it accepts, and keeping the answers for `check`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from inspector.errors import UnavailableError
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.probe.questions import measure
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import Worker, WorkerFailure
from inspector.runtimes.workers.environment import Environment
from inspector.versioning.support import probe_path
from inspector.versioning.support_table import Support, write_table

TIMEOUT = 120.0
_SCRIPT = Path(__file__).with_name("probe_task.py")


def probe(name: str) -> Support:
    """Measure a runtime now, installing it if need be. It is shown a few thousand tiny models."""
    runtime = obtain(name)
    with ExitStack() as cleanup:
        workers = _ProbeWorkers(runtime, cleanup)
        try:
            return measure(name, workers.worker("lite").identity["version"], workers.ask)
        except WorkerFailure as failure:
            raise UnavailableError(f"What {name} accepts cannot be measured: {failure}") from None


def probe_registered(name: str) -> Support:
    """Measure a registered runtime, and store the result so that checks need not start it."""
    forget_probe(name)  # a failure must not leave the answers of another Python under this name
    support = probe(name)
    try:
        write_table(probe_path(name), [support])
    except OSError as error:
        raise UnavailableError(f"{probe_path(name)} cannot be written: {error.strerror}.") from None
    return support


def forget_probe(name: str) -> None:
    probe_path(name).unlink(missing_ok=True)


class _ProbeWorkers:
    """Workers of the probe's own, replaced as they crash: the pool must not keep these broken models."""

    def __init__(self, runtime: Environment, cleanup: ExitStack) -> None:
        self._runtime = runtime
        self._cleanup = cleanup
        self._workers: dict[pool.Mode, Worker] = {}

    def worker(self, mode: pool.Mode) -> Worker:
        if mode not in self._workers or not self._workers[mode].is_alive:
            self._workers[mode] = self._cleanup.enter_context(pool.borrow(self._runtime, mode, reuse=False))
        return self._workers[mode]

    def ask(self, function: str, *, full: bool = False, **arguments: Any) -> Any:
        worker = self.worker("full" if full else "lite")
        _ = worker.identity  # failing to start is an error, never an answer
        try:
            return worker.task([_SCRIPT], function, TIMEOUT, **arguments)
        except WorkerFailure as failure:
            if failure.ending != "crashed":
                raise
            return None
