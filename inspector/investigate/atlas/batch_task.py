"""Runs many small models inside a runtime, through the worker's own interpreter.

They run in a forked child, so that a crash costs a fork and not a new worker.
"""

from __future__ import annotations

import ctypes
import os
import pickle
import signal
import sys
from typing import Any

import numpy as np

session: Any = globals().get("session")
"""Provided by the worker."""

CPU_SECONDS = 3.0
M_PERTURB = -6


def pack(array: Any) -> tuple[str, tuple[int, ...], Any]:
    """Without numpy's own pickles, which differ between its versions."""
    array = np.asarray(array)
    return array.dtype.str, array.shape, array.ravel().tolist() if array.dtype.hasobject else array.tobytes()


def unpack(dtype: str, shape: tuple[int, ...], content: Any) -> Any:
    flat = np.array(content, object) if isinstance(content, list) else np.frombuffer(content, dtype)
    return flat.reshape(shape)


def _run(kernels: str, job: Any) -> tuple[str, str, str, list[Any]]:
    """How it ended, at which stage, with what message, and the outputs of each case."""
    content, inputs, outputs, cases = job
    results = []
    try:
        session.load(kernels, 0, content)
        session.prepare([], sys.maxsize)  # which nodes were delegated is not asked
        for case in cases:
            values = [([place], unpack(*packed)[None]) for place, packed in enumerate(case)]
            stacks = session.invoke(inputs, values, outputs)["outputs"]
            found = {place: stack[row, ...] for places, stack in stacks for row, place in enumerate(places)}
            results.append([pack(found[place]) for place in range(len(outputs))])
    except Exception as error:
        is_unsupported = type(error).__name__ == "Unsupported"
        return "error", "unsupported" if is_unsupported else session.stage, str(error), []
    return "ok", "", "", results


def _serve(kernels: str, jobs: list[Any], pipe: int) -> None:
    try:
        if len(jobs) > 1:
            # Fill new memory with a pattern, or an output that is never written could hold the last answer.
            getattr(ctypes.CDLL(None), "mallopt", lambda *_: 0)(M_PERTURB, 0xA5)
        for job in jobs:
            signal.setitimer(signal.ITIMER_VIRTUAL, CPU_SECONDS)
            os.write(pipe, pickle.dumps(_run(kernels, job), 4))
    finally:
        os._exit(0)


def _in_a_child(kernels: str, jobs: list[Any]) -> tuple[list[Any], int]:
    """The answers that it lived to give, and the signal that ended it."""
    reading, writing = os.pipe()
    child = os.fork()
    if child == 0:
        _serve(kernels, jobs, writing)
    os.close(writing)
    answers = []
    with os.fdopen(reading, "rb") as stream:
        try:
            while True:
                answers.append(pickle.load(stream))
        except (EOFError, pickle.UnpicklingError):
            status = os.waitpid(child, 0)[1]
    return answers, os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0


def run_jobs(kernels: str, pickled: bytes, alone: bool) -> bytes:
    """With `alone`, each job has a process of its own."""
    jobs, answers = pickle.loads(pickled), []  # type: list[Any], list[Any]
    while len(answers) < len(jobs):
        remaining = jobs[len(answers) :]
        given, ending = _in_a_child(kernels, remaining[:1] if alone else remaining)
        # A crash counts only in a child's first job: a later one may have been damaged by those before it.
        if not given and ending == signal.SIGVTALRM:
            given = [("timeout", "invoke", "It does not finish.", [])]
        elif not given:
            cause = signal.Signals(ending).name if ending else "an exit"
            given = [("crashed", "invoke", f"The process ended with {cause}.", [])]
        answers += given
    return pickle.dumps(answers, 4)


def warm_up(kernels: str, pickled: bytes) -> None:
    """Run a safe job in the worker itself, so that no child repeats the library's own start."""
    _run(kernels, pickle.loads(pickled))
