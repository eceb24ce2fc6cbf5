"""Where the package keeps its files, and how it writes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import BinaryIO

from inspector.errors import InputError, InspectorError

_APPLICATION = "tflite-inspector"

MODEL_SUFFIXES = (".tflite", ".lite", ".circle")
MODEL_IDENTIFIERS = {"tflite": b"TFL3", "circle": b"CIR0"}
"""Bytes 4 to 8 of a file of each format."""
BUNDLE_SUFFIXES = (".task", ".litertlm")
APP_SUFFIXES = (".apk", ".apks", ".xapk", ".aab", ".aar", ".ipa")
LITERTLM_MAGIC = b"LITERTLM"
ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06", b"\0\0PK\x03\x04", b"\0\0\0\0PK\x03\x04")
"""MediaPipe writes zeros before a .task, to align what it holds."""


def cache_folder() -> Path:
    """Holds what can be fetched or built again."""
    import platformdirs

    chosen = os.environ.get("TFLITE_INSPECTOR_CACHE") or platformdirs.user_cache_dir(_APPLICATION)
    return Path(chosen).expanduser().absolute()


def config_folder() -> Path:
    """Holds what the user registered, which must outlive a cleared cache."""
    chosen = os.environ.get("TFLITE_INSPECTOR_CONFIG")
    return Path(chosen).expanduser().absolute() if chosen else _usual_config_folder()


@cache
def _usual_config_folder() -> Path:
    """Every use of a runtime's name looks there."""
    import platformdirs

    return platformdirs.user_config_path(_APPLICATION).absolute()


def bundled_folder(name: str) -> Path:
    """`patches` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "bundled" / name
    return installed if installed.is_dir() else package.parent / name


def is_model_head(head: bytes | memoryview) -> bool:
    return bytes(head[4:8]) in MODEL_IDENTIFIERS.values()


def _head_of(path: Path) -> bytes:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return b""
    with path.open("rb") as file:
        return file.read(8)


def holds_model(path: Path) -> bool:
    return is_model_head(_head_of(path))


def is_bundle_or_app(path: Path) -> bool:
    """By its name and its first bytes. No output of ours is one."""
    has_suffix = path.name.lower().endswith((*BUNDLE_SUFFIXES, *APP_SUFFIXES))
    return has_suffix and _head_of(path).startswith((*ZIP_MAGIC, LITERTLM_MAGIC))


def require_no_model(path: Path) -> None:
    """For a path to which something other than a model is about to be written."""
    if holds_model(path):
        raise InputError(f"{path} is a model, and this output is not. Choose another output path.")


def split_part(given: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """The path, and the part if any, of FILE[#PART]. A file that has the whole name comes first."""
    text = os.path.expanduser(given)
    if "#" in text and not os.path.lexists(text):
        for place in reversed(range(len(text))):
            if text[place] == "#" and os.path.isfile(text[:place]):
                return Path(text[:place]), text[place + 1 :] or None
    return Path(text), None


@contextmanager
def atomic_write(
    path: Path, *, is_model: bool = False, failure: type[InspectorError] = InputError
) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. Every output of the package is written this way.

    Only a model may replace a model. An error of the file system is raised as `failure`.
    """
    try:
        if not is_model:
            require_no_model(path)
        if is_bundle_or_app(path):
            raise failure(
                f"{path} is a bundle or an app, and this output is not. Choose another output path."
            )
        if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/null, is not replaced
            with path.open("wb") as stream:
                yield stream
        else:
            with _replacing(path.resolve()) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise failure(f"{path} cannot be written: {error.strerror or error}.") from None


@contextmanager
def _replacing(target: Path) -> Iterator[BinaryIO]:
    """Whoever has the old file open keeps the old one."""
    partial = target.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with partial.open("xb") as file:
            if target.is_file():
                partial.chmod(target.stat().st_mode)
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def read_text(source: Path | bytes) -> str:
    """Text as a user saved it: in any common encoding, with or without a byte-order mark or CRLF."""
    from charset_normalizer import from_bytes

    data = source if isinstance(source, bytes) else source.read_bytes()
    readings = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0)
    # Valid UTF-8 is rarely chance, though a few Chinese words can score better as cp1252.
    as_utf8 = (each for each in readings if each.encoding == "utf_8" and b"\0" not in data)
    decoded = next(as_utf8, readings.best())
    if decoded is None:
        raise InputError(f"{'The input' if isinstance(source, bytes) else source} is not text.")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")


def split_word(word: str) -> tuple[str, str]:
    """The name, if any, and the path of [NAME=]FILE. A shell does not expand a tilde after the =."""
    name, _, path = ("", "", word) if Path(word).exists() or "=" not in word else word.partition("=")
    return name, os.path.expanduser(path)
