"""Keeping workers warm between calls."""

import atexit
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from contextvars import copy_context
from typing import Literal, TypeVar

from inspector.runtimes.workers.client import Worker, WorkerFailure
from inspector.runtimes.workers.environment import Environment

Mode = Literal["lite", "full"]
"""A full worker imports all of TensorFlow, which converting and Flex ops need."""

First = TypeVar("First")
Second = TypeVar("Second")

MAX_IDLE = 8
_INTERRUPT_EVERY = 0.1
_UNLOAD_TIMEOUT = 30.0
_ONE_HEAP = {
    "MALLOC_ARENA_MAX": "1",
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(256 * 2**20),
}
"""Fresh pages take half of the time of loading a model, so glibc is to reuse those of the last one."""

_lock = threading.Lock()
_idle: dict[Worker, tuple[Environment, Mode]] = {}
"""The one that was used last is last."""
_busy: dict[Worker, threading.Thread] = {}


class _SideThread(threading.Thread):
    """Works for the thread that started it, and is interrupted with it."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__(target=copy_context().run, args=[work], name="other runtime", daemon=True)
        self.owner = threading.current_thread()
        self.is_stopped = False


def start_worker(environment: Environment, mode: Mode) -> Worker:
    command = [*environment.command, environment.package, mode]
    if environment.session:
        command.append(str(environment.session))
    is_plain = mode == "lite" and not environment.session  # the others have busy threads
    variables = (_ONE_HEAP if is_plain else {}) | dict(environment.variables)
    return Worker(command, environment.is_remote, variables)


@contextmanager
def borrow(environment: Environment, mode: Mode = "lite", *, reuse: bool = True) -> Iterator[Worker]:
    """A worker for this thread alone. Without `reuse` it is new, and is ended afterwards."""
    if isinstance(thread := threading.current_thread(), _SideThread) and thread.is_stopped:
        raise KeyboardInterrupt
    with _lock:
        suitable = [worker for worker, kind in _idle.items() if reuse and kind == (environment, mode)]
        worker = suitable[-1] if suitable else None
        if worker:
            del _idle[worker]
    if worker and not worker.is_alive:
        worker.close()
        worker = None
    worker = worker or start_worker(environment, mode)
    with _lock:
        _busy[worker] = thread
    try:
        yield worker
    except KeyboardInterrupt:
        worker.interrupt()
        raise
    finally:
        with _lock:
            del _busy[worker]
            is_kept = reuse and worker.is_alive
            if is_kept:
                _idle[worker] = (environment, mode)
            surplus = list(_idle)[:-MAX_IDLE]
            for unwanted in surplus:
                del _idle[unwanted]
        for unwanted in surplus if is_kept else [worker, *surplus]:
            unwanted.close()


def warm_up(environment: Environment, mode: Mode = "lite") -> None:
    """Start a worker without waiting for it."""
    with borrow(environment, mode):
        pass


def unload(environment: Environment, mode: Mode) -> None:
    """Have the worker that was used last let go of its model."""
    with borrow(environment, mode) as worker, suppress(WorkerFailure):
        if worker.has_run_a_model:
            worker.unload(_UNLOAD_TIMEOUT)


def side_by_side(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Do two jobs at once, each with workers of its own. If either raises, both have ended."""
    outcome: Future[Second] = Future()

    def work() -> None:
        try:
            outcome.set_result(second())
        except BaseException as error:
            outcome.set_exception(error)

    thread = _SideThread(work)
    thread.start()
    try:
        return first(), outcome.result()
    finally:
        thread.is_stopped = True
        while not outcome.done():
            interrupt(thread)
            thread.join(_INTERRUPT_EVERY)


def in_turn(first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """For jobs of a few milliseconds, which two threads would only slow down."""
    return first(), second()


def interrupt(thread: threading.Thread) -> None:
    """Stop the call that another thread is making, as a keyboard interrupt would."""
    with _lock:
        workers = [worker for worker, user in _busy.items() if _works_for(user, thread)]
    for worker in workers:
        worker.interrupt()


def _works_for(user: threading.Thread, thread: threading.Thread) -> bool:
    return user is thread or (isinstance(user, _SideThread) and user.owner is thread)


def stop_workers(name: str | None = None) -> None:
    """End the idle workers of one runtime, or of all, and free their memory. They restart when needed."""
    with _lock:
        workers = [worker for worker, (environment, _) in _idle.items() if name in (None, environment.name)]
        for worker in workers:
            del _idle[worker]
    for worker in workers:
        worker.close()


atexit.register(stop_workers)
if hasattr(os, "register_at_fork"):
    # A forked child must not talk on its parent's pipes.
    os.register_at_fork(after_in_child=_idle.clear)
