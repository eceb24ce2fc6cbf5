"""Driving the real edgetpu_compiler."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from inspector.errors import InputError, RunError, UnavailableError
from inspector.files import cache_folder
from inspector.model.loading import ModelLike, load
from inspector.model.model import Model
from inspector.results import Basis, Result
from inspector.runtimes.edgetpu.compiler_log import (
    FAILURES,
    CompilerLog,
    CompilerOutcome,
    lacks_segments,
    parse_compiler_log,
)
from inspector.runtimes.workers.compilers import keep, kept_folder, run_limited, scratch_beside
from inspector.runtimes.workers.process import describe_exit
from inspector.targets.edgetpu.check import COMPILED_OP
from inspector.targets.edgetpu.mapping import EdgeTpuMapping, recover_mapping

SETTING = "TFLITE_INSPECTOR_EDGETPU_COMPILER"
COMPILER_TIMEOUT = 180
"""The compiler's own default, in seconds for each attempt."""
GRACE = 60


@dataclass(frozen=True, kw_only=True, repr=False)
class Compilation(Result):
    """What the real Edge TPU compiler made of some models."""

    view = "compiler"

    sources: tuple[Model, ...]
    models: tuple[Model, ...]
    """One for each source, or each segment; none if it failed."""
    flags: tuple[str, ...]
    log: CompilerLog

    @property
    def ok(self) -> bool:
        """Whether it compiled. `log.ok` says whether every op was mapped too."""
        return bool(self.models)

    @property
    def basis(self) -> Basis:
        return "unknown" if self.log.outcome == "unrecognized" else "measured"

    @property
    def message(self) -> str:
        return "\n".join(self.log.errors) or self.log.text.strip()[-500:]

    @property
    def model(self) -> Model:
        if len(self.models) != 1:
            several = f"There are {len(self.models)} compiled models: see `models`."
            raise RunError(
                several if self.models else f"{self.sources[0].name} did not compile: {self.message}"
            )
        return self.models[0]

    @cached_property
    def mapping(self) -> EdgeTpuMapping | None:
        """Which nodes were mapped, beside the prediction. None unless one model was compiled."""
        return recover_mapping(self.sources[0], self.models) if self.ok and len(self.sources) == 1 else None


def is_compiled(model: Model) -> bool:
    return any(opcode.name == COMPILED_OP for opcode in model.opcodes)


def find_compiler() -> str:
    chosen = os.environ.get(SETTING)
    if found := shutil.which(os.path.expanduser(chosen or "edgetpu_compiler")):
        return os.path.abspath(found)
    if chosen:
        raise UnavailableError(f"{SETTING} names {chosen}, which is not a program.")
    raise UnavailableError(
        f"edgetpu_compiler is not on PATH. Install Coral's (x86-64 Debian Linux only), or set {SETTING}."
    )


def compiler_version() -> str:
    return parse_compiler_log(run_limited([find_compiler(), "-v"], GRACE)[1]).version or "unknown"


def compile_edgetpu(
    model: ModelLike | Sequence[ModelLike],
    *,
    min_runtime_version: int | None = None,
    intermediate_tensors: Sequence[str] | str = (),
    num_segments: int | None = None,
    search_delegate: bool = False,
    delegate_search_step: int | None = None,
    timeout_sec: int | None = None,
    multiple_subgraphs: bool = False,
    extra_flags: Sequence[str] = (),
) -> Compilation:
    """Run the real compiler in a fresh folder. Several models are compiled together. A refusal is a result.

    The options are the compiler's flags; `multiple_subgraphs` is -a. A success is cached by the content of
    the models, the flags and the compiler's version.
    """
    sources = tuple(map(load, model)) if isinstance(model, list | tuple) else (load(model),)  # type: ignore[arg-type]
    if not sources or any(map(is_compiled, sources)):
        raise InputError("Give the compiler at least one model, and none that is compiled already.")
    tensors = [intermediate_tensors] if isinstance(intermediate_tensors, str) else intermediate_tensors
    values = {
        "-m": min_runtime_version,
        "-i": ",".join(tensors) or None,
        "-n": num_segments,
        "-k": delegate_search_step,
        "-t": timeout_sec,
    }
    flags = [word for flag, value in values.items() if value is not None for word in (flag, str(value))]
    switches = {"-d": search_delegate, "-a": multiple_subgraphs}
    flags += [flag for flag, is_on in switches.items() if is_on] + list(extra_flags)
    hashes = [source.sha256 for source in sources]
    kept = kept_folder(cache_folder(), hashes, flags, find_compiler(), compiler_version())
    if kept.is_dir():
        if _is_complete(kept, sources, parse_compiler_log(kept / "output.txt")):
            return _read(kept, sources, flags)
        shutil.rmtree(kept, ignore_errors=True)
    attempts = 1
    if search_delegate:  # it makes one attempt for each step back through the ops
        attempts += sum(len(source.ops) for source in sources) // (delegate_search_step or 1)
    limit = attempts * (timeout_sec or COMPILER_TIMEOUT) + GRACE
    with scratch_beside(kept) as scratch:
        return _compile(scratch, kept, sources, flags, limit)


def _stems(sources: tuple[Model, ...]) -> list[str]:
    """Our own names: the compiler's wrapper is a shell script, and a model's name can be anything."""
    return ["model"] if len(sources) == 1 else [f"model{number}" for number in range(len(sources))]


def _compile(
    scratch: Path, kept: Path, sources: tuple[Model, ...], flags: list[str], limit: float
) -> Compilation:
    files = [
        source.save(scratch / f"{stem}.tflite").name
        for source, stem in zip(sources, _stems(sources), strict=True)
    ]
    results = scratch / "out"
    results.mkdir()
    command = [find_compiler(), "-s", "-o", results.name, *flags, *files]
    code, output = run_limited(command, limit, cwd=scratch)
    log = parse_compiler_log(output)
    if code == 0 and _is_complete(results, sources, log):
        (results / "output.txt").write_text(output, encoding="utf-8")
        compilation = _read(results, sources, flags)
        keep(results, kept)
        return compilation
    ending = (
        f"was stopped after {limit:.0f} s"
        if code is None
        else f"{describe_exit(code)}, and did not write every model"
    )
    if code is None or log.outcome in ("compiled", "incomplete", "unrecognized"):
        errors = (*log.errors, f"The compiler {ending}.", *output.strip().splitlines()[-1:])
        outcome: CompilerOutcome = "unrecognized" if log.outcome == "unrecognized" else "failed"
        if code is None:
            outcome = "timeout"
        log = replace(log, outcome=outcome, errors=errors, on_edgetpu=None, on_cpu=None)
    return Compilation(sources=sources, models=(), flags=tuple(flags), log=log)


def _is_complete(folder: Path, sources: tuple[Model, ...], log: CompilerLog) -> bool:
    """The exit code does not say: it can be 0 although a segment failed."""
    for stem in _stems(sources):
        names = [path.name for path in folder.glob(f"{stem}_*edgetpu.tflite")]
        if not names or lacks_segments(names):
            return False
    return log.outcome not in FAILURES


def _read(folder: Path, sources: tuple[Model, ...], flags: list[str]) -> Compilation:
    models = []
    for source, stem in zip(sources, _stems(sources), strict=True):
        paths = sorted(
            folder.glob(f"{stem}_*edgetpu.tflite"), key=lambda p: list(map(int, re.findall(r"\d+", p.name)))
        )
        name = source.name.removesuffix(".tflite")
        models += [load(path.read_bytes(), name=name + path.name.removeprefix(stem)) for path in paths]
    log = parse_compiler_log(folder / "output.txt")
    return Compilation(sources=sources, models=tuple(models), flags=tuple(flags), log=log)
