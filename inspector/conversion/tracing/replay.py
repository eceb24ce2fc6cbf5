"""From dumps to the state of the whole program after each pass.

Passes that work on one function run in batches, a function at a time, and dump only that function.
Here they are regrouped by pass, and their dumps put back into the module.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from inspector.conversion.tracing.dumps import Dump
from inspector.conversion.tracing.ir import MODULE_LEVEL, Function, Snapshot


class Moment(NamedTuple):
    kind: Literal["start", "pass", "between", "failed"]
    """'between' is a change that happened outside every pass."""
    name: str
    snapshot: Snapshot


def replay(dumps: Iterable[Dump]) -> list[Moment]:
    listed = list(_outermost(dumps))
    if not listed:
        return []
    state = _initial_state(listed)
    moments = [Moment("start", "", state)]
    batch: list[Dump] = []
    for dump in listed:
        if MODULE_LEVEL not in dump.functions:
            batch.append(dump)
            continue
        moments += _replay_batch(batch, moments[-1].snapshot)
        batch, state = [], Snapshot(dump.functions)
        if dump.is_after:
            moments.append(Moment("pass", dump.name, state))
        elif not state.reads_as(moments[-1].snapshot):
            moments.append(Moment("between", "", state))
    moments += _replay_batch(batch, moments[-1].snapshot)
    if not listed[-1].is_after and moments[-1].kind != "failed":
        moments.append(Moment("failed", listed[-1].name, moments[-1].snapshot))
    return moments


def _outermost(dumps: Iterable[Dump]) -> Iterator[Dump]:
    """Leave out what a pass runs on single functions as part of its own work, as the inliner does."""
    open_passes: list[str] = []
    for dump in dumps:
        if dump.is_after and dump.name in open_passes:
            while open_passes.pop() != dump.name:
                pass
        if not open_passes or MODULE_LEVEL in dump.functions:
            yield dump
        if not dump.is_after:
            open_passes.append(dump.name)


def _initial_state(dumps: list[Dump]) -> Snapshot:
    """The first module that was dumped, with each function as it was before any pass saw it."""
    untouched: dict[str, Function] = {}
    for dump in dumps:
        if MODULE_LEVEL in dump.functions:
            return Snapshot(dump.functions | untouched)
        untouched = dump.functions | untouched
    return Snapshot({MODULE_LEVEL: (), **dict(reversed(untouched.items()))})


def _replay_batch(batch: list[Dump], state: Snapshot) -> Iterator[Moment]:
    passes: dict[tuple[int, str], dict[str, Function]] = {}
    finished: Counter[str] = Counter()
    before: dict[str, Function] = {}
    running = None
    for dump in batch:
        name = next(iter(dump.functions), "")
        key = (finished[name], dump.name)
        running = None if dump.is_after else key
        if dump.is_after:
            passes.setdefault(key, {}).update(dump.functions)
            finished[name] += 1
        elif not finished[name]:
            before |= dump.functions
    if not (seen := Snapshot({**state.functions, **before})).reads_as(state):
        yield Moment("between", "", state := seen)
    for key in sorted(passes, key=lambda key: key[0]):
        if running and key[0] >= running[0]:
            break
        yield Moment("pass", key[1], state := Snapshot({**state.functions, **passes[key]}))
    if running:
        yield Moment("failed", running[1], state)
