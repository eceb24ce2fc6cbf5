"""Where announcements and progress bars are written: to standard error, unless a widget shows them."""

import io
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TextIO

Progress = Callable[[int, int, str], None]
"""Is told how much is done, of how much, and the step that is under way."""

QUIET_SECONDS = 1.0
"""Work that ends sooner shows no bar."""
_stream: ContextVar[TextIO | None] = ContextVar("progress", default=None)


def progress_stream() -> TextIO:
    return _stream.get() or sys.stderr


def is_watched() -> bool:
    """Whether somebody would see a bar. A log gets none, and other threads have their own."""
    is_live = sys.stderr.isatty() or "ipykernel" in sys.modules
    return is_live and threading.current_thread() is threading.main_thread()


@contextmanager
def progress_shown_by(show: Callable[[str, str], None]) -> Iterator[None]:
    """In this thread, `show` gets the last whole line and the bar that is being drawn.

    A notebook would print what a thread writes under whichever cell ran last.
    """
    token = _stream.set(_Relay(show))
    try:
        yield
    finally:
        _stream.reset(token)


class _Relay(io.StringIO):
    def __init__(self, show: Callable[[str, str], None]) -> None:
        super().__init__()
        self._show = show
        self._line = ""

    def write(self, text: str) -> int:
        # A bar starts with a carriage return, and moves the cursor with escape sequences.
        if words := re.sub(r"\x1b\[\d*[A-Z]", "", text).strip():
            is_bar = text.startswith("\r")
            self._line = self._line if is_bar else words
            self._show(self._line, words if is_bar else "")
        return len(text)
