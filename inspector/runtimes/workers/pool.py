"""Keeping workers warm between calls."""

import atexit
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from inspector.runtimes.workers.client import Worker
from inspector.runtimes.workers.environment import Environment

Mode = Literal["lite", "full"]
"""A full worker imports all of TensorFlow, which converting and Flex ops need."""

MAX_IDLE = 8

_lock = threading.Lock()
_idle: dict[tuple[Environment, Mode], Worker] = {}
_busy: dict[Worker, threading.Thread] = {}


def start_worker(environment: Environment, mode: Mode) -> Worker:
    return Worker([*environment.command, environment.package, mode], environment.is_remote)


@contextmanager
def borrow(environment: Environment, mode: Mode = "lite", *, reuse: bool = True) -> Iterator[Worker]:
    """A worker for this thread alone. Without `reuse` it is new, and is ended afterwards."""
    with _lock:
        worker = _idle.pop((environment, mode), None) if reuse else None
    if worker and not worker.is_alive:
        worker.close()
        worker = None
    worker = worker or start_worker(environment, mode)
    with _lock:
        _busy[worker] = threading.current_thread()
    try:
        yield worker
    except KeyboardInterrupt:
        worker.interrupt()
        raise
    finally:
        with _lock:
            del _busy[worker]
            is_kept = reuse and worker.is_alive and _idle.setdefault((environment, mode), worker) is worker
            surplus = [_idle.pop(key) for key in list(_idle)[:-MAX_IDLE]]
        for unwanted in surplus if is_kept else [worker, *surplus]:
            unwanted.close()


def warm_up(environment: Environment, mode: Mode = "lite") -> None:
    """Start a worker without waiting for it."""
    with borrow(environment, mode):
        pass


def interrupt(thread: threading.Thread) -> None:
    """Stop the call that another thread is making, as a keyboard interrupt would."""
    with _lock:
        workers = [worker for worker, user in _busy.items() if user is thread]
    for worker in workers:
        worker.interrupt()


def stop_workers(name: str | None = None) -> None:
    """End the idle workers of one runtime, or of all, and free their memory. They restart when needed."""
    with _lock:
        workers = [_idle.pop(key) for key in list(_idle) if name in (None, key[0].name)]
    for worker in workers:
        worker.close()


atexit.register(stop_workers)
if hasattr(os, "register_at_fork"):
    # A forked child must not talk on its parent's pipes.
    os.register_at_fork(after_in_child=_idle.clear)
