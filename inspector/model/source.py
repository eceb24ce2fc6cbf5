"""The bytes of a model, and the guard against their file changing while it is mapped."""

import mmap
import os
import stat
import weakref
from pathlib import Path

from inspector.errors import ModelError

MAP_THRESHOLD = 32 * 2**20
"""Smaller files are copied into memory, where nothing that later happens to the file can reach them."""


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
