"""Finding the native code in a file, a folder or an archive. Nothing is unpacked under its own name."""

import bz2
import gzip
import lzma
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from inspector.errors import InputError

CHUNK = 2**20
MAX_EXPANDED = 8 * 2**30
MAX_RATIO = 100
"""Of all that is read to the size of the file. Native code compresses about fivefold."""
ALWAYS_ALLOWED = 256 * 2**20
MAX_MEMBERS = 200_000
MAX_DEPTH = 6

_NATIVE = (
    b"\x7fELF", b"MZ", b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe\0\0", b"\0asm",
    b"!<arch>\n",
)  # fmt: skip
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_DEBIAN = b"!<arch>\ndebian-binary"
_ZSTANDARD = b"\x28\xb5\x2f\xfd"
_COMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
_DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError, OverflowError, zipfile.BadZipFile, tarfile.TarError,
    zlib.error, lzma.LZMAError,
)  # fmt: skip

Binary = tuple[str, Iterator[bytes]]
"""A name, and content that must be read before the next binary is asked for."""


def native_binaries(path: Path, skipped: list[str]) -> Iterator[Binary]:
    """A lone file is given whatever it is. In a folder or an archive, only programs and libraries are.

    `skipped` gains a line for each member that cannot be read, such as an encrypted one.
    """
    if path.is_dir():
        files = sorted(Path(folder, name) for folder, _, names in os.walk(path) for name in names)
        for file in filter(Path.is_file, files):
            name = str(file.relative_to(path))
            with _skipping(name, skipped):
                yield from _Walk(file, skipped).start(name, native_only=True)
    elif path.is_file():
        try:
            yield from _Walk(path, skipped).start(path.name, native_only=False)
        except _DAMAGE as error:
            raise _unreadable(path, error) from None
    else:
        raise InputError(f"{path} {'is not a regular file' if path.exists() else 'does not exist'}.")


@contextmanager
def _skipping(name: str, skipped: list[str]) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        skipped.append(f"{name}: {_cause(error)}")


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error) or "it ends early"


def _unreadable(path: Path, error: Exception) -> InputError:
    return InputError(f"{path} cannot be read: {_cause(error)}.")


class _Walk:
    """One file on disk, and the allowance for all that is nested in it."""

    def __init__(self, path: Path, skipped: list[str]) -> None:
        self._path = path
        self._skipped = skipped
        size = path.stat().st_size
        self._limit = max(size, min(MAX_EXPANDED, max(ALWAYS_ALLOWED, MAX_RATIO * size)))
        self._expanded = self._members = 0

    def start(self, name: str, native_only: bool) -> Iterator[Binary]:
        with self._path.open("rb") as file:
            yield from self._visit(name, file, 0, native_only)

    def _refusal(self, excess: str) -> InputError:
        return InputError(f"{self._path} {excess}. Unpack it, and fingerprint the library itself.")

    def _require_room(self, size: int, members: int = 0) -> None:
        if self._expanded + size > self._limit:
            raise self._refusal(f"expands to more than the limit of {self._limit:,} bytes")
        if self._members + members > MAX_MEMBERS:
            raise self._refusal(f"holds more than the limit of {MAX_MEMBERS:,} files")

    def _chunks(self, head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
        try:
            for chunk in chain([head], iter(partial(stream.read, CHUNK), b"")):
                self._require_room(len(chunk))
                self._expanded += len(chunk)
                yield chunk
        except _DAMAGE as error:
            raise _unreadable(self._path, error) from None

    def _visit(self, name: str, stream: IO[bytes], depth: int, native_only: bool = True) -> Iterator[Binary]:
        head = stream.read(512)
        if head.startswith(_ZSTANDARD) and (not native_only or "data.tar" in name):
            raise self._refusal("is compressed with Zstandard, which is not supported")
        if not (head.startswith((*_ZIP, _DEBIAN, *_COMPRESSORS)) or head[257:262] == b"ustar"):
            if head.startswith(_NATIVE) or not native_only:
                yield name, self._chunks(head, stream)
        elif depth == MAX_DEPTH:
            raise self._refusal(f"nests archives deeper than the limit of {MAX_DEPTH}")
        elif depth == 0:
            yield from self._unpack(name, stream, head, depth, native_only)
        else:
            # Archives are read out of order, and each step back in a compressed stream starts it again.
            with tempfile.TemporaryFile() as copy:
                copy.writelines(self._chunks(head, stream))
                yield from self._unpack(name, copy, head, depth, native_only)

    def _unpack(
        self, name: str, file: IO[bytes], head: bytes, depth: int, native_only: bool
    ) -> Iterator[Binary]:
        file.seek(0)
        for magic, decompress in _COMPRESSORS.items():
            if head.startswith(magic):
                yield from self._visit(name, decompress(file), depth + 1, native_only)
                return
        list_members = _debian if head.startswith(_DEBIAN) else _tar
        members = self._zip(file) if head.startswith(_ZIP) else list_members(file)
        for member, stream in members:
            self._members += 1
            self._require_room(0)
            full_name = f"{name}/{member}" if depth else member
            if isinstance(stream, str):
                self._skipped.append(f"{full_name}: {stream}")
            elif stream:
                with _skipping(full_name, self._skipped):
                    yield from self._visit(full_name, stream, depth + 1)

    def _zip(self, file: IO[bytes]) -> Iterator[tuple[str, IO[bytes] | str]]:
        """A member that cannot be opened comes with the reason, in place of its content."""
        with zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            self._require_room(sum(member.file_size for member in members), len(members))
            for member in members:
                try:
                    stream = archive.open(member)
                except _DAMAGE as error:
                    is_encrypted = member.flag_bits & 1
                    yield member.filename, "it is encrypted" if is_encrypted else _cause(error)
                    continue
                with stream:
                    yield member.filename, stream


def _tar(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes] | None]]:
    with tarfile.open(fileobj=file, mode="r:") as archive:
        for member in archive:
            yield member.name, archive.extractfile(member) if member.isfile() else None


def _debian(file: IO[bytes]) -> Iterator[tuple[str, IO[bytes] | None]]:
    """An `ar` archive: each member has a 60-byte header, and is padded to an even length."""
    file.seek(len(b"!<arch>\n"))
    while header := file.read(60):
        left = size = int(header[48:58])
        with tempfile.TemporaryFile() as member:
            while left > 0 and (chunk := file.read(min(left, CHUNK))):
                left -= member.write(chunk)
            if left:
                raise EOFError
            member.seek(0)
            yield header[:16].decode(errors="replace").strip(" /"), member
        file.read(size % 2)
