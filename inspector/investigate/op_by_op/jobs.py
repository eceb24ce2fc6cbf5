"""Handing jobs to a staged model's worker so that it never waits for the next, and holds few at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, islice
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

MESSAGE_JOBS, _MESSAGE_BYTES = 64, 2**20
_JOBS_AHEAD, _BYTES_AHEAD = 16, 2**22
"""So many stay with the worker, which is thus busy while we make the next and read the last."""

Tensors: TypeAlias = dict[int, NDArray[Any]]


class Job(NamedTuple):
    case: int | None
    """Of those that were traced. None for a new one, of which all inputs are `replaced`."""
    replaced: Mapping[int, NDArray[Any]]
    wanted: Sequence[int]


class Request(NamedTuple):
    """The arguments of `run_jobs` in staged_task.py."""

    jobs: list[Any]
    answers: int
    """How many to wait for. If they are slow, fewer come."""
    is_first: bool
    """The worker then drops what an earlier series has left behind."""


def run_ahead(
    jobs: Iterable[Job], size_of: Callable[[Job], float], ask: Callable[[Request], list[Any]]
) -> Iterator[tuple[Job, Tensors]]:
    """Each job with its answer, in order. `size_of` gives the bytes that are sent for one, both ways."""
    waiting = deque[Job]()
    for batch, is_last in _batches(jobs, size_of):
        is_first = not waiting
        waiting += batch
        if not waiting:
            return
        left_running = 0 if is_last else _may_run_on(waiting, size_of)
        unsent = [(job.case, list(job.replaced.items()), list(job.wanted)) for job in batch]
        while unsent or len(waiting) > left_running:
            for found in ask(Request(unsent, len(waiting) - left_running, is_first)):
                yield waiting.popleft(), dict(found)
            unsent, is_first = [], False


def _may_run_on(waiting: deque[Job], size_of: Callable[[Job], float]) -> int:
    """How many of the latest jobs. At least one, or the worker would wait for us."""
    latest = islice(reversed(waiting), _JOBS_AHEAD)
    fitting = [total for total in accumulate(map(size_of, latest)) if total <= _BYTES_AHEAD]
    return max(len(fitting), 1)


def _batches(jobs: Iterable[Job], size_of: Callable[[Job], float]) -> Iterator[tuple[list[Job], bool]]:
    """Each with whether it is the last, which may be empty."""
    batch, size = list[Job](), 0.0
    for job in jobs:
        batch.append(job)
        size += size_of(job)
        if size > _MESSAGE_BYTES or len(batch) == MESSAGE_JOBS:
            yield batch, False
            batch, size = [], 0
    yield batch, True
