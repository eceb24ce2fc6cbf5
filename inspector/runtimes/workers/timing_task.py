"""Measuring the interpreter that a worker's session holds: its time, its memory and its nodes."""

from __future__ import annotations

import ctypes
import platform
from typing import Any

session: Any = globals().get("session")


class HeapInfo(ctypes.Structure):
    """glibc's `mallinfo2`."""

    _fields_ = tuple(
        (name, ctypes.c_size_t)
        for name in "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost".split()  # noqa: SIM905
    )


def c_function(name: str) -> Any:
    try:
        return getattr(ctypes.CDLL(None), name, None)
    except (OSError, TypeError):  # Windows has no such handle
        return None


def heap_bytes() -> int | None:
    mallinfo = c_function("mallinfo2")
    if mallinfo is None:
        return None
    mallinfo.restype = HeapInfo
    info = mallinfo()
    return int(info.uordblks + info.hblkhd)


def resident_bytes(field: str) -> int | None:
    try:
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) * 1024 for line in status if line.startswith(field))
    except (OSError, StopIteration):
        return None


def forget_earlier_work() -> dict[str, Any]:
    """A worker serves many calls, and none of their memory must count for this one."""
    session.unload()
    try:
        with open("/proc/self/clear_refs", "w") as switch:
            switch.write("5")  # resets the peak
        idle = resident_bytes("VmRSS")
    except OSError:
        idle = None
    return {"idle": idle, "heap": heap_bytes(), "machine": platform.machine()}


def after_first_run(op_count: int) -> dict[str, Any]:
    heap, peak = heap_bytes(), resident_bytes("VmHWM")
    interpreter = session._interpreter
    added = range(op_count, getattr(interpreter, "NumNodes", lambda: 0)())
    return {
        "heap": heap and heap - len(session._model),
        "peak": peak,
        "load_seconds": session.load_seconds,
        "nodes": [(interpreter.NodeInputs(n).tolist(), interpreter.NodeOutputs(n).tolist()) for n in added],
    }


def plain_runs(count: int) -> tuple[list[float], float]:
    """On the inputs of the last run. Also gives how long they waited for the processor."""
    session.stage = "invoke"
    clock = session.clock
    clock.waited = 0.0
    seconds = [clock.time(session._interpreter.Invoke, *session._where) for _ in range(count)]
    return seconds, clock.waited


def tensor_shapes(count: int) -> list[list[int]] | None:
    size_of = session._interpreter.TensorSize
    takes_subgraph = "arg1" in (size_of.__doc__ or "")
    if session._where and not takes_subgraph:
        return None
    where = (session._where or (0,)) if takes_subgraph else ()
    return [size_of(index, *where).tolist() for index in range(count)]
