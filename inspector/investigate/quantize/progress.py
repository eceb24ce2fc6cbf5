"""Saying how far a quantization has come."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

from inspector.progress import Progress, is_watched

_LAYOUT = "Quantizing |{bar:12}| {n}/{total} {elapsed}{postfix}"


@contextmanager
def announcing(progress: Progress | None, max_trials: int) -> Iterator[Callable[[int, str], None]]:
    """Tells the user's function, or else shows a bar to whoever is watching."""
    is_shown = progress is None and is_watched()
    # A long run shows a bar of its own. Under a real tqdm that takes a second line, which notebooks lack.
    show, started = tqdm.status_printer(sys.stderr), time.monotonic()

    def announce(done: int, text: str) -> None:
        total = max(max_trials, done + 1)
        if progress:
            progress(done, total, text)
        if is_shown:
            show(tqdm.format_meter(done, total, time.monotonic() - started, bar_format=_LAYOUT, postfix=text))

    try:
        yield announce
    finally:
        if is_shown:
            show("")
            print(end="\r", file=sys.stderr, flush=True)
