"""Driving the real Vela."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from inspector.errors import InputError, ModelError
from inspector.files import cache_folder
from inspector.model.loading import load
from inspector.model.model import Model
from inspector.runtimes.vela.install import VELA, VERSION, vela_command
from inspector.runtimes.vela.output import (
    Summary,
    blames_the_config,
    error_message,
    flag_error,
    is_refusal,
    read_summary,
)
from inspector.runtimes.vela.settings import CONFIG_COPY, Settings
from inspector.runtimes.workers.compilers import keep, kept_folder, run_limited, scratch_beside
from inspector.runtimes.workers.process import describe_exit
from inspector.targets.ethos_u.target import OWN_CONFIG

LISTING_TIMEOUT = 30


@dataclass(frozen=True)
class Compiled:
    model: Model
    summary: Summary
    output: str


@dataclass(frozen=True)
class Failed:
    kind: Literal["refused", "crashed", "timeout"]
    message: str
    output: str


def compile_with_vela(source: Model, settings: Settings, timeout: float) -> Compiled | Failed:
    """Installs Vela if need be. A success is cached by the model's content, the settings and Vela's version.

    Raises InputError if Vela does not take the settings.
    """
    kept = kept_folder(cache_folder(), "vela", VERSION, source.sha256, settings.flags, settings.config)
    if (compiled := _read(kept, source)) is not None:
        return compiled
    shutil.rmtree(kept, ignore_errors=True)
    vela = vela_command(VELA.obtain())
    with scratch_beside(kept) as scratch:
        source.save(scratch / "model.tflite")
        if settings.config is not None:
            (scratch / CONFIG_COPY).write_text(settings.config, encoding="utf-8")
        results = scratch / "out"
        results.mkdir()
        command = [*vela, *settings.flags, f"--output-dir={results.name}", "model.tflite"]
        code, output = run_limited(command, timeout, cwd=scratch)
        output = output.replace("\r\n", "\n")
        if code and (cause := flag_error(output)):
            raise InputError(f"Vela does not take these options. {cause.rstrip('.')}.")
        if code and blames_the_config(output):
            cause = error_message(output)
            known = _sections(vela, OWN_CONFIG if settings.config is None else CONFIG_COPY, scratch)
            raise InputError(f"Vela does not take this configuration. {cause.rstrip('.')}.{known}")
        (results / "output.txt").write_text(output, encoding="utf-8")
        if code == 0 and (compiled := _read(results, source)) is not None:
            keep(results, kept)
            return compiled
        return _failure(code, output, timeout)


def _read(folder: Path, source: Model) -> Compiled | None:
    """None unless everything is there and whole."""
    try:
        [summary] = folder.glob("model_summary_*.csv")
        name = f"{source.name.removesuffix('.tflite')}_vela.tflite"
        return Compiled(
            load((folder / "model_vela.tflite").read_bytes(), name=name),
            read_summary(summary.read_text(encoding="utf-8")),
            (folder / "output.txt").read_text(encoding="utf-8"),
        )
    except (OSError, ValueError, LookupError, ModelError):
        return None


def _failure(code: int | None, output: str, timeout: float) -> Failed:
    if code is None:
        return Failed("timeout", f"Vela did not finish, and was stopped after {timeout:g} s.", output)
    if code == 0:
        return Failed("crashed", "Vela reported success, but wrote no model that can be read.", output)
    if is_refusal(output):
        return Failed("refused", error_message(output), output)
    return Failed("crashed", f"Vela {describe_exit(code)}. {error_message(output)}".strip(), output)


def _sections(vela: list[str], config: str, scratch: Path) -> str:
    """The names that the config file offers, as sentences."""
    _, listing = run_limited([*vela, f"--list-configs={config}"], LISTING_TIMEOUT, cwd=scratch)
    text = ""
    for option, prefix in (("system_config", "System_Config"), ("memory_mode", "Memory_Mode")):
        if names := re.findall(rf"^\s+{prefix}\.(\S+)\s*$", listing, re.MULTILINE):
            text += f" {option} can be {', '.join(names)}."
    return text
