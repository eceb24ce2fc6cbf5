"""Runs inside a worker. Each model gets a process of its own, since many of them crash or damage it."""

import os
import pickle
import signal
import tempfile

SECONDS = 20


def try_all(trials):
    return [try_one(calls) for calls in trials]


def try_one(calls):
    """`calls` are those of the session. Gives the status, the log, and the reply to the last."""
    with tempfile.TemporaryFile() as log, tempfile.TemporaryFile() as answer:
        child = os.fork()
        if child == 0:
            os.dup2(log.fileno(), 2)
            signal.alarm(SECONDS)
            pickle.dump(_call(calls), answer)
            answer.flush()
            os._exit(0)
        has_crashed = os.waitpid(child, 0)[1] != 0
        log.seek(0)
        answer.seek(0)
        status, reply = ("crashed", None) if has_crashed else pickle.load(answer)
        return status, log.read().decode(errors="replace"), reply


def _call(calls):
    try:
        for name, arguments in calls:
            reply = getattr(session, name)(**arguments)  # noqa: F821
    except Exception as error:
        return "rejected" if session.stage in ("load", "prepare") else "failed", str(error)  # noqa: F821
    return "ok", reply
