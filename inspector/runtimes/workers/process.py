"""Child processes that can be stopped whole."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from typing import Any


def kill_group(process: "subprocess.Popen[Any]") -> None:
    """End a process that was started in its own session, and all that it started."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if os.name == "posix":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    process.wait()


def run_captured(
    command: Sequence[str | os.PathLike[str]],
    *,
    on_wait: Callable[[], bool | None] = lambda: None,
    **options: Any,
) -> tuple[int | None, str]:
    """Run to the end, and give the exit code and all that was printed.

    `on_wait` is called every second. If it returns true the process is stopped, and the code is None.
    """
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True, **options
        )
        try:
            while (code := process.poll()) is None and not on_wait():
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(1)
        finally:
            kill_group(process)
        log.seek(0)
        return code, log.read().decode(errors="replace")


def describe_exit(code: int) -> str:
    """A worker's supervisor reports a signal as a shell does: 128 plus its number."""
    number = -code if code < 0 else code - 128
    if 0 < number < 32:
        return f"was killed by {signal.Signals(number).name} ({signal.strsignal(number)})"
    return f"exited with code {code}"
