"""Reading what the accelerator prints. It tells its adapter, its split and its reasons nowhere else."""

import re
from dataclasses import dataclass

_ADAPTER = re.compile(r"Selected adapter: (?P<name>.*?), arch=.*adapterType=(?P<kind>.*)")
_SUBGRAPH = re.compile(
    r"not supported by GPU delegate:\n(?P<reasons>.*?)^(?P<on_gpu>No|\d+) operations will run on the GPU, "
    r"and (?:all|the remaining) (?P<on_cpu>\d+) |(?P<kernel>Initializing \S+ API from graph)",
    re.DOTALL | re.MULTILINE,
)
_NO_ADAPTER = re.compile(r"Failed to initialize \w+ environment: (?:[A-Z_]+: )?(.*)")
_ROUTINE = re.compile(
    r"INFO: |I\d{4} |WARNING: Logging before|WARNING: \[npu_registry|Warning: maxDynamic|$"
    r"|WARNING: \[compiled_model.cc:\d+\] Failed to get buffer requirements|WARNING: \[compiler_plugin"
)
_SOURCE_PLACE = re.compile(r"^(?:└ )?(?:ERROR: |WARNING: |E\d{4} \S+ +\d+ )?(?:\[\S+:\d+\]|\S+:\d+\])? ?")


@dataclass(frozen=True)
class Adapter:
    name: str
    is_software: bool


@dataclass(frozen=True)
class SubgraphReport:
    """What the accelerator said of a subgraph that it did not take whole."""

    on_gpu: int
    on_cpu: int
    reasons: tuple[str, ...]


def read_adapter(log: str) -> Adapter | None:
    found = _ADAPTER.search(log)
    return Adapter(found["name"], "Software" in found["kind"]) if found else None


def why_no_adapter(log: str) -> str:
    found = _NO_ADAPTER.search(log)
    return found[1].strip() if found else ""


def read_reports(log: str) -> list[SubgraphReport | None]:
    """One for each subgraph that it was offered, in order. None stands for one that it took whole."""
    reports: list[SubgraphReport | None] = []
    awaits_kernel = False
    for found in _SUBGRAPH.finditer(log):
        if found["kernel"]:
            if not awaits_kernel:
                reports.append(None)
            awaits_kernel = False
            continue
        on_gpu = 0 if found["on_gpu"] == "No" else int(found["on_gpu"])
        reasons = tuple(line.strip() for line in found["reasons"].splitlines() if line.strip())
        reports.append(SubgraphReport(on_gpu, int(found["on_cpu"]), reasons))
        awaits_kernel = on_gpu > 0
    return reports


def refused_work(log: str) -> str:
    """WebGPU's first complaint about a shader or a buffer. LiteRT goes on, and gives stale values."""
    found = re.search(r"(?:Validation|Out of memory|Internal) error: .*|Device lost.*", log, re.IGNORECASE)
    return found[0].strip() if found else ""


def is_said_once(log: str) -> bool:
    """A process gives these reasons only the first time."""
    return "only supports static-sized tensors" in log or bool(refused_work(log))


def without_routine(log: str) -> str:
    """It prints some twenty lines for each model, whatever happens."""
    return "".join(f"{line}\n" for line in log.splitlines() if not _ROUTINE.match(line))


def complaints(log: str, exception: str) -> str:
    """Why it stopped. Its exceptions hold little but places in its source, so the log must tell."""
    lines = [
        line
        for line in _SUBGRAPH.sub("", log).splitlines()
        if re.match(r"ERROR: |E\d{4} |WARNING: Attempting", line)
    ]
    said = (_SOURCE_PLACE.sub("", line).strip() for line in [*lines, *exception.splitlines()])
    useful = [line for line in said if line and not line.startswith(("Following op", "CompiledModel error"))]
    return "\n".join(dict.fromkeys(useful)) or exception
