"""The rows of the registry for Arm's Ethos-U NPUs: one for each configuration that Vela knows."""

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from inspector.errors import InputError
from inspector.model.model import Model
from inspector.targets.findings import Check
from inspector.targets.target import Target, TargetOption

_MACS = {"u55": (32, 64, 128, 256), "u65": (256, 512), "u85": (128, 256, 512, 1024, 2048)}
CONFIGURATIONS = tuple(f"ethos-{product}-{macs}" for product, sizes in _MACS.items() for macs in sizes)
STRATEGIES = ("Performance", "Size")
TIMEOUT = 300
OWN_CONFIG = "Arm/vela.ini"
"""Vela's name for the config file that comes with it, and that it takes by default."""

OPTIONS = (
    TargetOption("system_config", "Vela's system configuration, such as Ethos_U55_High_End_Embedded"),
    TargetOption("memory_mode", "Vela's memory mode, such as Shared_Sram"),
    TargetOption("optimise", "whether Vela aims for speed or for little SRAM", choices=STRATEGIES),
    TargetOption("arena_cache_size", "the bytes of SRAM that Vela should keep within", int),
    TargetOption("config", "your board's .ini file for Vela"),
    TargetOption("ignore_ops", "kinds of op for Vela to leave on the CPU, such as ADD,MEAN"),
    TargetOption("timeout", f"the seconds after which Vela is stopped (default: {TIMEOUT})", float),
)


def _check(configuration: str, model: Model, **options: Any) -> Check:
    """Vela is a process, and `runtimes` sits above this package. So it is looked up by name, on first use."""
    check: Check = import_module("inspector.runtimes.vela.check").check_ethos_u(
        model, configuration, **options
    )
    return check


class _EthosU(Target):
    def check(self, model: Model, **options: Any) -> Check:
        """The result records the config's text and not its path, so that a report can repeat it anywhere."""
        if "config" in options:
            options["config"] = _config_text(options["config"])
        return super().check(model, **options)


def _config_text(config: object) -> str | None:
    if config is None or config == OWN_CONFIG:
        return None
    if isinstance(config, str) and "\n" in config:
        return config
    if not isinstance(config, str | os.PathLike):
        raise InputError(f"config is the path or the text of an .ini file for Vela, not {config!r}.")
    try:
        return Path(config).expanduser().read_text(encoding="utf-8", errors="replace") + "\n"
    except OSError as error:
        raise InputError(f"Vela's config file {config} cannot be read: {error.strerror}.") from None


ETHOS_U_TARGETS: tuple[Target, ...] = tuple(
    _EthosU(name, f"{name.title()} NPU", partial(_check, name), OPTIONS) for name in CONFIGURATIONS
)
