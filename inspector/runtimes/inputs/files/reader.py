"""What every way of reading a file has in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple


class Reading(NamedTuple):
    values: dict[str | int, Any]
    """For some or all of the inputs, by name or position, and not yet fitted."""
    place: str = ""
    """The end of the label, if a file gives several cases: ' at 0.98 s'."""


class Reader(ABC):
    noun: str
    """What the note calls one file."""
    settings: tuple[str, ...] = ()
    """The fields of `Preprocess` that it follows."""

    @abstractmethod
    def read(self, source: Any) -> Iterator[Reading]:
        """Each case in one file."""

    @abstractmethod
    def steps(self) -> list[str]:
        """What is done to a file, and where each choice came from."""
