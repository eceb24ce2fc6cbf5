"""The runtimes that the user has registered: one JSON file each, in the configuration folder."""

import json
import os
import re
from pathlib import Path
from typing import Any

from inspector.errors import UnavailableError
from inspector.files import atomic_write, config_folder

FORMAT = 1
NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,63}", re.ASCII)
_FIELDS = {
    "python": {"python", "package", "version", "ssh", "ssh_options"},
    "delegate": {"library", "on", "options", "is_edgetpu", "compiler_options"},
}


def _path(name: str) -> Path:
    return config_folder() / f"runtimes/{name}.json"


def registered_names() -> list[str]:
    return sorted(path.stem for path in _path("any").parent.glob("*.json") if NAME.fullmatch(path.stem))


def is_registered(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and os.path.isfile(_path(name))


def read_registration(name: str) -> dict[str, Any]:
    path = _path(name)
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = record["format"] > FORMAT
        is_whole = is_newer or _FIELDS[record["kind"]] <= record.keys()
    except (OSError, ValueError, KeyError, TypeError):
        is_whole = False
    if not is_whole:
        raise UnavailableError(f"{path} is damaged. Register {name} again.")
    if is_newer:
        raise UnavailableError(f"{path} was written by a newer tflite-inspector. Upgrade to use {name}.")
    return record


def write_registration(name: str, record: dict[str, Any]) -> None:
    path = _path(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path, failure=UnavailableError) as file:
            file.write(json.dumps({"format": FORMAT, **record}, indent=2).encode())
    except OSError as error:
        raise UnavailableError(
            f"{path} cannot be written: {error.strerror}. TFLITE_INSPECTOR_CONFIG chooses another folder."
        ) from None


def delete_registration(name: str) -> None:
    _path(name).unlink()
