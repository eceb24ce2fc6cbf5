"""A profile: the time, the advice, where the time goes, and the memory."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from inspector.investigate.profile.profile import ProfileNote
from inspector.investigate.profile.result import OpProfile, Profile, Total, total
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import (
    Block,
    Cell,
    Document,
    Picture,
    Section,
    Table,
    Verdict,
    capped_table,
    describe,
)
from inspector.views.render.wording import byte_size, duration
from inspector.views.results.costs import count_text
from inspector.views.results.profile_hints import left_rows
from inspector.views.results.run import log_section, split_blocks, status_verdict, version_text
from inspector.wording import abridged, plural, some

ROWS_SHOWN = 8
FEWEST_LAYERS = 4
MAX_DEPTH = 6
PLACES = {"xnnpack": "XNNPACK", "gpu": "GPU", "edgetpu": "Edge TPU", "cpu": "built-in", "unknown": "unknown"}


def place_text(placement: str) -> str:
    return PLACES.get(placement, placement)


def share_text(found: Profile, seconds: float | None) -> str:
    share = found.share(seconds)
    if share is None:
        return ""
    return f"{share:.0%}" if share >= 0.095 else f"{share:.1%}"


def time_text(seconds: float | None) -> str:
    return "0" if seconds == 0 else duration(seconds)


def group_text(ops: Sequence[OpProfile]) -> tuple[str, str]:
    """The indices and the names."""
    ordered = sorted((each.op for each in ops), key=lambda op: op.index)
    names = list(dict.fromkeys(op.name for op in ordered))
    more = " + …" if len(names) > 4 else ""
    return abridged([op.index for op in ordered], 4), " + ".join(names[:4]) + more


@describe.register
def _(found: Profile) -> Document:
    title = f"Profile of {found.model.name} on {found.runtime}"
    title += f" ({version_text(found.runtime, found.version)})" if found.version else ""
    if not found.ok:
        failure: list[Block] = [
            status_verdict(found.status, found.run),
            *filter(None, found.message.splitlines()),
        ]
        notes = [note for note in found.notes if note not in found.message]
        return Document(title, [*failure, *_advice(found), _memory(found), *notes, *log_section(found.run)])
    blocks: list[Block] = [*_lead(found), *_advice(found)]
    if found.ops:
        blocks.append(Picture("Time and live memory along the graph", lambda: found.plot().png()))
    blocks += _totals_table(found, found.by_type(), "op", "By type of op")
    blocks += _slowest(found)
    blocks += _left(found)
    blocks.append(_memory(found))
    blocks += found.notes
    blocks += _details(found)
    return Document(title, blocks)


def _work_text(found: Profile) -> str:
    if not found.macs:
        return ""
    is_partial = any(note.kind is ProfileNote.UNCOUNTED for note in found.notes)
    return f"{'at least ' if is_partial else ''}{count_text(found.macs)} multiply-adds"


def _lead(found: Profile) -> Iterator[Block]:
    work = _work_text(found)
    if found.latency is not None and found.spread is not None:
        time = f"A run takes {duration(found.latency)}, on {plural(found.threads, 'thread')}"
        yield Verdict(f"{time}: {work}." if work else f"{time}.", "good")
        low, high = map(duration, found.spread)
        facts = [f"That is the median of {plural(len(found.seconds), 'run')}; half took {low} to {high}."]
        if len(found.seconds) == 1:
            facts = ["Only one whole run was timed, so that is rough."]
        if found.load_seconds is not None:
            facts.append(f"Loading took {duration(found.load_seconds)}.")
        if found.first_seconds is not None:
            facts.append(f"The first run took {duration(found.first_seconds)}.")
        if found.method == "profiler" and found.op_seconds:
            facts.append(f"By LiteRT's profiler, the ops add up to {time_text(found.op_seconds)}.")
        yield " ".join(facts)
    else:
        arena = found.memory.arena
        ran = "The model ran" if arena is None else f"The model ran, in an arena of {arena:,} bytes"
        yield Verdict(f"{ran}: {work}." if work else f"{ran}.", "good")
        yield "There are no times: those of this run would say nothing about a real device."
    yield from split_blocks(found.run)
    taken = [partition for partition in found.partitions if partition.name != "cpu"]
    if taken and found.run.split is None:
        count = sum(len(partition.ops) for partition in taken)
        who = "The delegate" if taken[0].name == "delegate" else place_text(taken[0].name)
        text = f"{who} ran {count:,} of {plural(len(found.ops), 'op')}"
        if found.hand_overs:
            text += f", in {plural(len(taken), 'partition')}, with {plural(found.hand_overs, 'hand-over')}"
        yield f"{text}."
    elif found.partitions and not taken:
        has_calls = any(note.kind is ProfileNote.CALLS for note in found.notes)
        yield f"Every {'listed ' if has_calls else ''}op ran on the built-in kernels."


def _advice(found: Profile) -> Iterator[Block]:
    for advice in found.advice:
        yield Verdict(advice.cause, "warning")
        yield f"Remedy: {advice.remedy}"


def _totals_table(
    found: Profile, totals: Sequence[Total], header: str, caption: str, limit: int = ROWS_SHOWN
) -> list[Table]:
    headers = [header, "ops", *(["time", "share"] if found.op_seconds else []), "multiply-adds"]
    rows: list[list[Cell]] = []
    for each in totals[:limit]:
        times = [time_text(each.seconds), share_text(found, each.seconds)]
        shown = times if found.op_seconds else []
        rows.append([each.name, len(each.ops), *shown, count_text(each.macs) if each.macs else ""])
    return [Table(headers, rows, caption, len(totals) - len(rows))] if rows else []


def _op_row(found: Profile, leader: OpProfile) -> list[Cell]:
    group = [found.ops[index] for index in leader.group]
    macs = sum(each.macs for each in group)
    spread = " to ".join(map(time_text, leader.spread)) if leader.spread and leader.spread.high else ""
    return [
        *group_text(group),
        time_text(leader.seconds),
        share_text(found, leader.seconds),
        spread,
        place_text(leader.placement),
        count_text(macs) if macs else "",
    ]


_OP_HEADERS = ["index", "op", "time", "share", "half of the runs", "ran on", "multiply-adds"]


def _slowest(found: Profile) -> list[Table]:
    timed = sorted((each for each in found.ops if each.seconds), key=lambda each: -(each.seconds or 0))
    rows = [_op_row(found, each) for each in timed[:ROWS_SHOWN]]
    return [Table(_OP_HEADERS, rows, "The slowest ops")] if len(rows) > 1 else []


def _left(found: Profile) -> list[Table]:
    causes = [
        (total(names, (found.ops[index] for index in indices)), why)
        for names, indices, why in left_rows((each.op, each.reason, each.remedy) for each in found.ops)
    ]
    causes.sort(key=lambda cause: -(cause[0].seconds or 0))
    rows = [[each.name, some(each.ops), share_text(found, each.seconds), why] for each, why in causes]
    headers = ["op", "where", "share", "why (predicted)"]
    return [capped_table(headers, rows, len(rows), "The ops that the delegate left")] if rows else []


def _memory(found: Profile) -> Table:
    memory = found.memory
    rows: list[list[Cell]] = [["weights", byte_size(memory.weights), "as the file stores them"]]
    if memory.unpacked_weights:
        rows.append(["unpacked weights", byte_size(memory.unpacked_weights), "expanded at run time"])
    if memory.peak_op:
        where = f"by the shapes; the peak is at op {memory.peak_op.index}, {memory.peak_op.name}"
        rows.append(["live activations", byte_size(memory.activations), where])
    if memory.arena is not None:
        how = "measured with 64-bit pointers, so a microcontroller needs a little less"
        rows.append(["arena", f"{memory.arena:,} bytes", how])
    if memory.interpreter is not None:
        rows.append(["one interpreter", byte_size(memory.interpreter), "measured, beside the model's file"])
    if memory.worker_peak is not None and memory.worker_idle is not None:
        how = f"measured; it held {byte_size(memory.worker_idle)} before it got the model"
        rows.append(["the worker's peak", byte_size(memory.worker_peak), how])
    return Table(["what", "size", "how it is known"], rows, "Memory")


def _layers(found: Profile) -> Sequence[Total]:
    """At the first depth that tells several parts apart."""
    for depth in range(1, MAX_DEPTH):
        totals = found.by_layer(depth)
        if not totals or len(totals) >= FEWEST_LAYERS:
            return totals
    return found.by_layer()


def _details(found: Profile) -> Iterator[Section]:
    layers = _layers(found)
    if len(layers) > 1:
        yield Section("By source layer", _totals_table(found, layers, "layer", "", 40), collapsed=True)
    if len(found.partitions) > 1:
        named = [
            Total(
                name=f"{place_text(p.name)}: {abridged(p.ops, 4)}", ops=p.ops, seconds=p.seconds, macs=p.macs
            )
            for p in found.partitions[:40]
        ]
        table = _totals_table(found, [*named, *found.partitions[40:]], "partition", "", 40)
        yield Section("By partition, in running order", table, collapsed=True)
    if found.memory.alive_at_peak:
        alive: list[list[Cell]] = [
            [tensor.index, tensor.name, tensor.dtype, byte_size(size)]
            for tensor, size in found.memory.alive_at_peak
        ]
        title = "The largest activations at the peak"
        yield Section(title, [Table(["index", "name", "type", "size"], alive)], collapsed=True)
    leaders = [each for each in found.ops if each.leads]
    rows = ([*_op_row(found, each), *_byte_cells(found, each)] for each in leaders)
    headers = [*_OP_HEADERS, "weights", "reads", "writes", "alive"]
    yield Section("Every op", [capped_table(headers, rows, len(leaders))], collapsed=True)


def _byte_cells(found: Profile, leader: OpProfile) -> list[str]:
    group = [found.ops[index] for index in sorted(leader.group)]
    weights, alive = sum(each.weight_bytes for each in group), max(each.live_bytes for each in group)
    sizes = (weights, group[0].read_bytes, group[-1].written_bytes, alive)
    return [byte_size(size) if size else "" for size in sizes]


@plain.register
def _(each: OpProfile) -> Any:
    """Only a group's first op lists its members: a group can hold thousands."""
    own = each if each.leads else replace(each, group=())
    return plain.dispatch(object)(own) | {"timed_with": each.group[0]}


@plain.register
def _(found: Profile) -> Any:
    derived = ("latency", "spread", "op_seconds", "macs", "peak_bytes", "hand_overs")
    data = {name: getattr(found, name) for name in derived}
    data |= {"by_type": found.by_type(), "by_layer": found.by_layer()}
    return plain.dispatch(object)(found) | as_data(data)
