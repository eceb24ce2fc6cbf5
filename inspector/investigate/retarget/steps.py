"""Saying what a retargeting is doing."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

from inspector.progress import QUIET_SECONDS, Progress, is_watched


class Stage(IntEnum):
    PLANNING = 0
    RUNNING = 1
    RUNNING_ALONE = 2
    ON_DEVICE = 3


class Steps:
    """Tells the caller's function. With none, a terminal or a notebook gets a line after a second."""

    def __init__(self, progress: Progress | None = None) -> None:
        self._progress = progress
        self._stage = Stage.PLANNING
        self._started = time.monotonic()
        self._line: Any = None

    def say(self, text: str, stage: Stage | None = None) -> None:
        self._stage = self._stage if stage is None else stage
        if self._progress:
            self._progress(int(self._stage), len(Stage), text)
        elif self._line is not None:
            self._line.set_description_str(text)
        elif time.monotonic() - self._started > QUIET_SECONDS and is_watched():
            from tqdm import tqdm

            self._line = tqdm(desc=text, bar_format="{desc}", leave=False)

    def within(self, done: int, total: int, text: str) -> None:
        """For a part that counts its own steps."""
        self.say(f"{text} ({done * 100 // max(total, 1)}%)")

    @contextmanager
    def shown(self) -> Iterator["Steps"]:
        try:
            yield self
        finally:
            if self._line is not None:
                self._line.close()
