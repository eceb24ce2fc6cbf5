"""Bytes that stay where they are until they are read, and files that are put together from such bytes."""

import io
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from inspector.model.wire.source import CHUNK, LARGE_FILE, PagedSource, Source

SMALLEST_EXTENT = 4096
"""Fewer bytes are cheaper to hold than to refer to."""


class Extent(NDArrayOperatorsMixin):
    """A range of a source. In a model's tree it stands for a read-only uint8 array, and reads it on use."""

    dtype = np.dtype(np.uint8)

    def __init__(self, source: Source, start: int = 0, size: int | None = None) -> None:
        self.source = source
        self.start = start
        self.size = self.nbytes = source.size - start if size is None else size

    def __len__(self) -> int:
        return self.size

    def part(self, start: int, size: int) -> "Extent":
        """Cut at the end, as a slice is."""
        start = min(start, self.size)
        return Extent(self.source, self.start + start, min(size, self.size - start))

    def read(self) -> memoryview:
        return self.source.read(self.start, self.size)

    def chunks(self) -> Iterator[memoryview]:
        for at in range(0, self.size, CHUNK):
            yield self.source.read(self.start + at, min(CHUNK, self.size - at))

    def __bytes__(self) -> bytes:
        return bytes(self.read())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        array = np.frombuffer(self.read(), np.uint8)
        return array.astype(dtype or np.uint8, copy=bool(copy))

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(each, Extent) for each in options.get("out", ())):
            raise ValueError("output array is read-only")
        arrays = [np.asarray(each) if isinstance(each, Extent) else each for each in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice) and index.step is None:
            start, stop, _ = index.indices(self.size)
            return np.asarray(self.part(start, max(stop - start, 0)))
        return np.asarray(self)[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def __deepcopy__(self, memo: object) -> "Extent":
        return self

    def __repr__(self) -> str:
        return f"<{self.size:,} bytes, read when they are used>"


class ExtentFile(io.RawIOBase):
    """An extent as a file, without copying it."""

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._position = 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._position = max(offset + (0, self._position, self._extent.size)[whence], 0)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        data = bytes(
            self._extent.part(self._position, self._extent.size if size is None or size < 0 else size)
        )
        self._position += len(data)
        return data


Piece: TypeAlias = Extent | bytes | bytearray | memoryview


def joined(pieces: Iterable[Piece], name: str, copy_below: int = LARGE_FILE) -> Source:
    """The pieces end to end. It takes them over. A small whole is read now, and so outlives their files."""
    listed = list(pieces)
    size = sum(map(len, listed))
    if size < copy_below and not any(isinstance(piece, Extent) for piece in listed):
        return Source(b"".join(cast(list[bytes], listed)), name)
    whole = _Joined([extent for piece in listed for extent in _innermost(piece) if extent.size], name)
    return Source(whole.read(0, size), name) if size < copy_below else whole


def overwritten(whole: Extent, writes: Sequence[tuple[int, bytes]]) -> list[Piece]:
    """`whole` with other bytes at some places. Where writes overlap, the later one counts."""
    spans: list[list[int]] = []
    for start, end in sorted((place, place + len(data)) for place, data in writes):
        if spans and start <= spans[-1][1] + SMALLEST_EXTENT:
            spans[-1][1] = max(spans[-1][1], end)
        else:
            spans.append([start, end])
    starts = [start for start, _ in spans]
    copies = [bytearray(whole.part(start, end - start).read()) for start, end in spans]
    for place, data in writes:
        span = bisect_right(starts, place) - 1
        at = place - starts[span]
        copies[span][at : at + len(data)] = data
    pieces: list[Piece] = []
    done = 0
    for (start, end), copy in zip(spans, copies, strict=True):
        pieces += [whole.part(done, start - done), copy]
        done = end
    return [*pieces, whole.part(done, whole.size)]


def generated(size: int, block_size: int, make_block: Callable[[int], bytes]) -> Extent:
    """Bytes that are worked out whenever they are read. A block's number must always give the same bytes."""
    return Extent(_Generated(size, block_size, make_block))


def _innermost(piece: Piece) -> Iterator[Extent]:
    """So that an edit of an edit reads straight from the file, and holds on to no model in between."""
    if not isinstance(piece, Extent):
        yield Extent(Source(memoryview(piece), "edit"))
    elif isinstance(piece.source, _Joined):
        yield from piece.source.extents_in(piece.start, piece.size)
    else:
        yield piece


class _Joined(PagedSource):
    def __init__(self, extents: Sequence[Extent], name: str) -> None:
        self._extents = extents
        self._starts = [0, *accumulate(extent.size for extent in extents)]
        super().__init__(self._starts[-1], name)

    def extents_in(self, start: int, size: int) -> Iterator[Extent]:
        index, end = bisect_right(self._starts, start) - 1, min(start + size, self.size)
        while start < end:
            extent = self._extents[index].part(start - self._starts[index], end - start)
            yield extent
            start += extent.size
            index += 1

    def read_into(self, target: memoryview, start: int) -> None:
        at = 0
        for extent in self.extents_in(start, len(target)):
            extent.source.read_into(target[at : at + extent.size], extent.start)
            extent.source.require_unchanged()
            at += extent.size


class _Generated(PagedSource):
    def __init__(self, size: int, block_size: int, make_block: Callable[[int], bytes]) -> None:
        super().__init__(size, "generated")
        self._block_size = block_size
        self._make_block = make_block

    def read_into(self, target: memoryview, start: int) -> None:
        at = 0
        while at < len(target):
            number, skipped = divmod(start + at, self._block_size)
            count = min(self._block_size - skipped, len(target) - at)
            target[at : at + count] = memoryview(self._make_block(number))[skipped : skipped + count]
            at += count
