"""What the drivers of real compilers share: a run with a time limit, and a folder that keeps a success."""

import hashlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from inspector.errors import UnavailableError
from inspector.runtimes.workers.process import run_captured


def run_limited(command: Sequence[str], limit: float, **options: Any) -> tuple[int | None, str]:
    """The exit code and all that was printed. The code is None if it was stopped after `limit` seconds."""
    deadline = time.monotonic() + limit
    try:
        return run_captured(command, on_wait=lambda: time.monotonic() > deadline, **options)
    except OSError as error:
        raise UnavailableError(f"{command[0]} cannot be started: {error.strerror}.") from None


def kept_folder(cache: Path, *key: object) -> Path:
    """Where a compilation is kept. The key is all that its result depends on."""
    return cache / "compiled" / hashlib.sha256(repr(list(key)).encode()).hexdigest()[:32]


@contextmanager
def scratch_beside(kept: Path) -> Iterator[Path]:
    """A folder to compile in, from which `keep` can move the results in one step."""
    try:
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
            yield Path(scratch)
    except OSError as error:
        raise UnavailableError(f"The compiler cannot work in {kept.parent}: {error.strerror}.") from None


def keep(results: Path, kept: Path) -> None:
    with suppress(OSError):  # another process has kept the same results first
        os.rename(results, kept)
