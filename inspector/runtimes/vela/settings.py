"""The user's options for Vela, checked, as its flags."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral

from inspector.errors import InputError
from inspector.targets.ethos_u.target import STRATEGIES

CONFIG_COPY = "./config.ini"


@dataclass(frozen=True)
class Settings:
    flags: tuple[str, ...]
    config: str | None
    """The text of the user's file, which the flags name as `CONFIG_COPY`."""
    ignored_ops: tuple[str, ...]


def settings_for(
    configuration: str,
    *,
    system_config: str | None = None,
    memory_mode: str | None = None,
    optimise: str | None = None,
    arena_cache_size: int | None = None,
    config: str | None = None,
    ignore_ops: str | Sequence[str] | None = None,
) -> Settings:
    """`config` is the text of the file."""
    if optimise is not None and optimise not in STRATEGIES:
        raise InputError(f"optimise is {' or '.join(map(repr, STRATEGIES))}, not {optimise!r}.")
    if arena_cache_size is not None and not (
        isinstance(arena_cache_size, Integral) and arena_cache_size >= 0
    ):
        raise InputError(f"arena_cache_size is a number of bytes, such as 393216, not {arena_cache_size!r}.")
    if config is not None and not (system_config and memory_mode):
        raise InputError("With a config file, Vela needs system_config and memory_mode too. Give both.")
    names = ignore_ops if isinstance(ignore_ops, list | tuple) else str(ignore_ops or "").split(",")
    ignored = tuple(filter(None, (str(name).strip().upper() for name in names)))
    values = {
        "--accelerator-config": configuration,
        "--config": None if config is None else CONFIG_COPY,
        "--system-config": system_config,
        "--memory-mode": memory_mode,
        "--optimise": optimise,
        "--arena-cache-size": arena_cache_size,
        "--ignore-ops": ",".join(ignored) or None,
    }
    flags = tuple(f"{flag}={value}" for flag, value in values.items() if value is not None)
    return Settings(flags, config, ignored)
