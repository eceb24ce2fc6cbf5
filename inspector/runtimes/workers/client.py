"""Our end of one worker process."""

import contextlib
import math
import os
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Literal

from inspector.errors import InputError, InspectorError, UnavailableError
from inspector.runtimes.workers.process import describe_exit, kill_group
from inspector.runtimes.workers.ssh import CONNECTION_FAILED
from inspector.runtimes.workers.worker import GREETING, receive, send

START_TIMEOUT = 180.0
WATCH_INTERVAL = 0.1
MAX_LOG = 64_000
CHANNEL_BYTES = 2**20

SessionCall = tuple[str, dict[str, Any]]
"""A method of the worker's Session, and its arguments."""
Ending = Literal["error", "crashed", "timeout"]
StopReason = Literal["crashed", "timeout", "interrupted"]

_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "-1",  # a TensorFlow with GPU support would otherwise claim the user's card
    "OPENBLAS_NUM_THREADS": "1",  # numpy only carries arrays here, and starts faster without a thread pool
    "MPLBACKEND": "agg",  # a notebook's own backend is not installed there
}


class WorkerFailure(InspectorError):
    """A call gave no result. Unless `ending` is "error", the worker is gone."""

    def __init__(self, ending: Ending, stage: str, message: str) -> None:
        super().__init__(message)
        self.ending = ending
        self.stage = stage


class Worker:
    """Starts at once, and is waited for only by the first call. Use it from one thread at a time."""

    def __init__(
        self, command: Sequence[str], is_remote: bool, variables: Mapping[str, str] | None = None
    ) -> None:
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (lives as long as the worker)
        self._log_read = 0
        self._is_remote = is_remote
        self._stopped_for: StopReason | None = None
        self._identity: dict[str, str] | None = None
        self._owes_replies = False
        self._defined: dict[tuple[Path, ...], int] = {}
        """The number under which it knows the scripts of each task."""
        self.has_run_a_model = False
        self.loaded: Any = None
        """What the last user left in the worker, for the next one to reuse."""
        (its_input, self._requests), (self._replies, its_output) = _channel(), _channel()
        try:
            self._process = subprocess.Popen(
                command,
                stdin=its_input,
                stdout=its_output,
                stderr=self._log,
                env={**os.environ, **_ENVIRONMENT, **(variables or {})},
                start_new_session=True,
            )
        except OSError as error:
            self._close_streams()
            raise UnavailableError(f"{command[0]} cannot be started: {error.strerror}.") from None
        finally:
            its_input.close()
            its_output.close()
        self._deadline = math.inf
        threading.Thread(target=self._watch, name="worker watchdog", daemon=True).start()

    def _watch(self) -> None:
        """One thread for the worker's life: to start one takes longer than a small model's run."""
        while self._process.returncode is None:
            time.sleep(WATCH_INTERVAL)
            if time.monotonic() > self._deadline:
                self.interrupt("timeout")

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def is_alive(self) -> bool:
        """Whether it can take a call. One whose replies were left unread cannot."""
        return self._stopped_for is None and not self._owes_replies and self._process.poll() is None

    @property
    def identity(self) -> dict[str, str]:
        """The `package` and `version` that the worker found. Waits for it to start."""
        if self._identity is None:
            try:
                self._identity = self._exchange(None, "start", START_TIMEOUT)
            except WorkerFailure:
                self.interrupt()
                raise
        return self._identity

    def call(self, name: str, timeout: float | None, **arguments: Any) -> Any:
        """Call a method of the worker's Session. Raises WorkerFailure if it gives no result."""
        (result,) = self.call_each([(name, arguments)], timeout)
        return result

    def call_each(self, calls: Sequence[SessionCall], timeout: float | None) -> Iterator[Any]:
        """They are all sent at once, and the timeout is for each."""
        _ = self.identity
        for place, (name, _arguments) in enumerate(calls):
            self._owes_replies = False
            result = self._exchange(None if place else calls, name, timeout)
            self._owes_replies = place < len(calls) - 1
            yield result

    def task(self, scripts: Sequence[Path], function: str, timeout: float | None, **arguments: Any) -> Any:
        """Call a function of `*_task.py` scripts, which are sent along and share one namespace."""
        (result,) = self.task_each(scripts, function, timeout, [arguments])
        return result

    def task_each(
        self, scripts: Sequence[Path], function: str, timeout: float | None, each: Sequence[dict[str, Any]]
    ) -> Iterator[Any]:
        """`task` with each of these arguments, as in `call_each`."""
        key = self._defined.get(tuple(scripts))
        if key is None:
            key = len(self._defined)
            sources = [(script.name, script.read_text(encoding="utf-8")) for script in scripts]
            self.call("define", timeout, key=key, sources=sources)
            self._defined[tuple(scripts)] = key
        calls = [("task", {"key": key, "function": function, "arguments": arguments}) for arguments in each]
        return self.call_each(calls, timeout)

    def unload(self, timeout: float | None, *, keep_pages: bool = False) -> None:
        self.loaded = None
        self.call("unload", timeout, keep_pages=keep_pages)

    def _exchange(self, request: Any, stage: str, timeout: float | None) -> Any:
        started = time.monotonic()
        try:
            self._deadline = started + (timeout or math.inf)
            if request is not None:
                send(self._requests, request)
            elif stage == "start" and not any(line.endswith(GREETING) for line in self._replies):
                raise EOFError
            reply = receive(self._replies)
        except TypeError as error:
            raise InputError(f"Bad argument: {error}.") from None
        except (EOFError, OSError, ValueError) as error:
            raise self._failure(error, stage, time.monotonic() - started) from None
        except BaseException:
            self.interrupt()  # half a message is on its way
            raise
        finally:
            self._deadline = math.inf
        if "error" in reply:
            raise WorkerFailure("error", reply["stage"], reply["error"])
        return reply["result"]

    def _failure(self, error: BaseException, stage: str, seconds: float) -> BaseException:
        self._reap()
        ending = self._stopped_for = self._stopped_for or "crashed"
        if ending == "interrupted":  # by another thread
            return KeyboardInterrupt()
        code = self._process.returncode
        cause = str(error) if isinstance(error, EOFError) else ""
        if ending == "crashed" and self._is_remote and code == CONNECTION_FAILED:
            return WorkerFailure(ending, "connection", f"The SSH connection failed: {self._last_words()}")
        if ending == "crashed" and stage == "start":
            cause = self._last_words()
        if ending == "timeout":
            return WorkerFailure(ending, stage, f"No answer after {seconds:.3g} s, during {stage}.")
        message = f"The process {describe_exit(code)} during {stage}"
        if cause:
            message += f": {cause}"
        return WorkerFailure(ending, stage, message.rstrip(".") + ".")

    def _last_words(self) -> str:
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 500))
        return self._log.read().decode(errors="replace").strip().rpartition("\n")[2]

    def interrupt(self, reason: StopReason = "interrupted") -> None:
        """End the process. Safe from any thread: an interrupted call raises KeyboardInterrupt."""
        self._stopped_for = self._stopped_for or reason
        self._process.terminate()
        self._reap()

    def _reap(self) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        kill_group(self._process)

    def read_log(self, limit: int | None = MAX_LOG) -> str:
        """What the worker has printed since this was last called. A long log keeps its end."""
        end = os.fstat(self._log.fileno()).st_size
        start = self._log_read if limit is None else max(self._log_read, end - limit)
        cut, self._log_read = start - self._log_read, end
        self._log.seek(start)
        text = self._log.read(end - start).decode(errors="replace")
        return f"[{cut:,} earlier bytes left out]\n{text}" if cut else text

    def close(self) -> None:
        if self._process.returncode is None:
            self.interrupt()
        self._close_streams()

    def _close_streams(self) -> None:
        for stream in (self._requests, self._replies, self._log):
            with contextlib.suppress(OSError):
                stream.close()


def _channel() -> tuple[IO[bytes], IO[bytes]]:
    """Its end for reading, and its end for writing. Sockets carry arrays three times as fast as a pipe."""
    if os.name == "posix":
        reader, writer = socket.socketpair()
        reader.setblocking(True)  # a notebook may have set a default timeout for all sockets
        writer.setblocking(True)
        writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, CHANNEL_BYTES)
        ends = reader.detach(), writer.detach()
    else:
        ends = os.pipe()
    return os.fdopen(ends[0], "rb"), os.fdopen(ends[1], "wb")
