"""The bytes of a model: in memory, or read from a large file as they are needed."""

import mmap
import os
import stat
import struct
import threading
import weakref
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import ModelError

LARGE_FILE = 32 * 2**20
"""Smaller files are copied into memory, where nothing that later happens to the file can reach them."""
CHUNK = 2**20
"""Small enough for one chunk after another to get the same memory, which stays in the processor's cache."""
_PAGE_BITS = 12
_PAGE = 2**_PAGE_BITS
_WORD = 8
"""The largest value, in bytes."""


class Source:
    """Bytes held in memory."""

    def __init__(self, data: bytes | memoryview | mmap.mmap, name: str, path: Path | None = None) -> None:
        self._view = memoryview(data).toreadonly()
        self.name = name
        self.path = path
        self.size = len(data)
        self._overlapping: dict[np.dtype[Any], NDArray[Any]] = {}

    def read(self, start: int, size: int) -> memoryview:
        """A range, cut at the end of the file. It stays valid whatever happens to the file."""
        return self._view[start : start + size]

    def read_into(self, target: memoryview, start: int) -> None:
        """Fill `target`, for which the source must be long enough. Call `require_unchanged` afterwards."""
        target[:] = self._view[start : start + len(target)]

    def require_unchanged(self) -> None:
        """Raise ModelError if what was read may be from a later content of the file."""

    def gather(self, positions: NDArray[np.int64], item: np.dtype[Any]) -> NDArray[Any]:
        """The value at each byte position, aligned or not. Raises IndexError for one beyond the end."""
        if item not in self._overlapping:
            self._overlapping[item] = _at_every_byte(self._view, item)
        values: NDArray[Any] = self._overlapping[item][positions]
        return values

    def unpack(self, layout: str, position: int) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self._view, position)


def _at_every_byte(view: memoryview, item: np.dtype[Any]) -> NDArray[Any]:
    """The value that starts at each byte."""
    return np.ndarray((max(len(view) - item.itemsize + 1, 0),), item, view, strides=(1,))


class PagedSource(Source):
    """Bytes that are not in memory, and that a subclass gives through `read_into`.

    The pages that hold tables are copied into memory, end to end, when they are first needed.
    """

    def __init__(self, size: int, name: str, path: Path | None = None) -> None:
        super().__init__(b"", name, path)
        self.size = size
        self._copies = np.empty(_WORD, np.uint8).data
        self._used = _WORD
        self._places = np.zeros(size // _PAGE + 1, np.uint32)
        """Where in `_copies` each page is, in words. 0 until it is copied."""
        self._copying = threading.Lock()

    def read(self, start: int, size: int) -> memoryview:
        part = np.empty(max(0, min(size, self.size - start)), np.uint8).data
        self.read_into(part, start)
        self.require_unchanged()
        return part.toreadonly()

    def gather(self, positions: NDArray[np.int64], item: np.dtype[Any]) -> NDArray[Any]:
        if np.count_nonzero(positions > self.size - item.itemsize):
            raise IndexError
        pages = positions >> _PAGE_BITS
        places = self._places.take(pages)
        if np.count_nonzero(places) < places.size:
            with self._copying:
                self._copy(np.unique(pages[places == 0]))
            places = self._places.take(pages)
        copied = places.astype(np.int64) * _WORD + (positions & (_PAGE - 1))
        values: NDArray[Any] = _at_every_byte(self._copies, item)[copied]
        return values

    def unpack(self, layout: str, position: int) -> tuple[Any, ...]:
        page, within = divmod(position, _PAGE)
        place, size = self._places.item(page), struct.calcsize(layout)
        if place and within + size <= _PAGE:
            return struct.unpack_from(layout, self._copies, place * _WORD + within)
        return struct.unpack(layout, self.read(position, size))

    def _copy(self, pages: NDArray[np.int64]) -> None:
        """The pages are sorted. Neighbours take one read, and a word more for a value at their end."""
        starts_run = np.append(True, np.diff(pages) > 1)
        places = self._used + _PAGE * np.arange(len(pages)) + _WORD * (np.cumsum(starts_run) - 1)
        end = places.item(-1) + _PAGE + _WORD
        if end > len(self._copies):
            larger = np.empty(2 * end, np.uint8).data
            larger[: self._used] = self._copies[: self._used]
            self._copies = larger
        bounds = pairwise([*places[starts_run].tolist(), end])
        for start, (first, last) in zip((pages[starts_run] * _PAGE).tolist(), bounds, strict=True):
            self.read_into(self._copies[first : min(last, first + self.size - start)], start)
        self.require_unchanged()
        self._used = end
        self._places[pages] = places // _WORD


class FileSource(PagedSource):
    """A large file, which is never mapped: reading a mapping whose file has shrunk kills the process."""

    def __init__(self, descriptor: int, path: Path) -> None:
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._current_stamp()
        super().__init__(self._stamp[0], path.name, path)

    def read_into(self, target: memoryview, start: int) -> None:
        count = os.preadv(self._descriptor, [target], start)
        if count < len(target):
            self.require_unchanged()
            if not count:
                raise ModelError(f"{self.path} ends before its stated size.")
            self.read_into(target[count:], start + count)  # one read gives at most 2 GB

    def require_unchanged(self) -> None:
        if self._current_stamp() != self._stamp:
            raise ModelError(f"{self.path} was overwritten after it was loaded. Load it again.")

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns


def source_of_file(file: IO[bytes], path: Path) -> Source:
    """Reads the file as it is needed, even after it is closed."""
    if os.name == "nt":  # Windows does not let a mapped file shrink
        return Source(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path.name, path)
    return FileSource(file.fileno(), path)


def open_source(path: Path, copy_below: int = LARGE_FILE) -> Source:
    try:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            is_saved_model = (path / "saved_model.pb").exists()
            advice = (
                "It holds a SavedModel: convert it first." if is_saved_model else "Name a model file in it."
            )
            raise ModelError(f"{path} is a folder. {advice}")
        if stat.S_ISCHR(mode) and path != Path(os.devnull):
            raise ModelError(f"{path} is a device, not a model file.")
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < copy_below:
                return Source(file.read(), path.name, path)
            return source_of_file(file, path)
    except FileNotFoundError:
        raise ModelError(f"{path} does not exist.") from None
    except ValueError as error:
        raise ModelError(f"{str(path)!r} cannot be read: {error}.") from None
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
