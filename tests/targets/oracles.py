"""Asking a real runtime, through delegates_task.py."""

from pathlib import Path

from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.workers import pool

TASK = Path(__file__).with_name("delegates_task.py")


def ask(runtime, function, models, **arguments):
    with pool.borrow(obtain(runtime), "full", reuse=False) as worker:
        return worker.task([TASK], function, 120, contents=[bytes(model) for model in models], **arguments)
