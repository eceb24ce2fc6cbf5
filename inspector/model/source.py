"""The bytes of a model, and the guard against their file changing while it is mapped."""

import mmap
import os
import stat
import weakref
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from inspector.errors import ModelError

MAP_THRESHOLD = 32 * 2**20
"""Smaller files are copied into memory, where nothing that later happens to the file can reach them."""
_REGION = 2 * 2**20
"""Touching one byte of a mapping can make this much of it resident."""
_MAX_REGIONS = 8


class Source:
    """Bytes held in memory."""

    is_mapped = False

    def __init__(self, data: bytes | memoryview | mmap.mmap, name: str, path: Path | None = None) -> None:
        self._view = memoryview(data).toreadonly()
        self.name = name
        self.path = path
        self.size = len(data)

    def check(self) -> None:
        """Call before touching a view that was taken earlier."""

    def view(self) -> memoryview:
        """All the bytes, without a copy. For immediate use: see `keep`."""
        self.check()
        return self._view

    def gather(self, positions: NDArray[np.int64], item: np.dtype[Any]) -> NDArray[Any]:
        """The value at each byte position, aligned or not."""
        count = max(self.size - item.itemsize + 1, 0)
        values: NDArray[Any] = np.ndarray((count,), item, self.view(), strides=(1,))[positions]
        return values

    def keep(self, start: int, size: int) -> memoryview:
        """A range that stays valid whatever happens to the file: a view, or a copy if it is mapped."""
        part = self.view()[start : start + size]
        return memoryview(bytes(part)) if self.is_mapped else part


class MappedSource(Source):
    """A large file. Reading a mapping whose file has shrunk kills the process, so each read checks first."""

    is_mapped = True

    def __init__(self, descriptor: int, path: Path) -> None:
        self._descriptor = os.dup(descriptor)
        weakref.finalize(self, os.close, self._descriptor)
        self._stamp = self._current_stamp()
        super().__init__(mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ), path.name, path)

    def _current_stamp(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns

    def check(self) -> None:
        if self._current_stamp() != self._stamp:
            raise ModelError(f"{self.path} was overwritten after it was loaded. Load it again.")

    def gather(self, positions: NDArray[np.int64], item: np.dtype[Any]) -> NDArray[Any]:
        """Buffers' headers lie between the weights. Reading them through the mapping would page those in."""
        is_scattered = np.count_nonzero(np.bincount(positions // _REGION)) > _MAX_REGIONS
        if not is_scattered or not hasattr(os, "pread"):  # Windows has none
            return super().gather(positions, item)
        content = bytearray().join(os.pread(self._descriptor, item.itemsize, at) for at in positions.tolist())
        self.check()
        return np.frombuffer(content, item)


def open_source(path: Path) -> Source:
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
            if os.fstat(file.fileno()).st_size < MAP_THRESHOLD:
                return Source(file.read(), path.name, path)
            return MappedSource(file.fileno(), path)
    except FileNotFoundError:
        raise ModelError(f"{path} does not exist.") from None
    except ValueError as error:
        raise ModelError(f"{str(path)!r} cannot be read: {error}.") from None
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
