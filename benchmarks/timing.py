"""How a time or a peak of memory is taken."""

import gc
import subprocess
import sys
import time
import tracemalloc

BUDGET = 3.0
"""Seconds. Each measurement repeats until it has used them, and keeps its best time."""
MAX_REPEATS = 40


def side_by_side(*works, before=lambda: None):
    """The best time of each. They take turns, so that a busy moment on the machine hits them alike."""
    best, started = [float("inf")] * len(works), time.perf_counter()
    for repeat in range(MAX_REPEATS):
        for index, work in enumerate(works):
            before()
            gc.collect()
            start = time.perf_counter()
            work()
            best[index] = min(best[index], time.perf_counter() - start)
        # The first round is never the only one, since it may have installed a runtime.
        if repeat > 0 and time.perf_counter() - started > BUDGET:
            break
    return best


def peak_allocation(work):
    """Bytes that Python and numpy hold at most, in this process."""
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def command(*words):
    """Run tflite-inspector as a whole process."""
    done = subprocess.run(
        [sys.executable, "-m", "inspector", *map(str, words)], capture_output=True, text=True
    )
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stderr)


def peak_resident(code):
    """Bytes of a fresh Python that runs `code`. Unlike ru_maxrss, this does not inherit ours."""
    report = "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    return int(subprocess.check_output([sys.executable, "-c", f"{code}\n{report}"])) * 1024
