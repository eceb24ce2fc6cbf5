"""Where the package keeps its files, and how it writes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from inspector.errors import InputError

_APPLICATION = "tflite-inspector"


def cache_folder() -> Path:
    """Holds what can be fetched or built again."""
    import platformdirs

    chosen = os.environ.get("TFLITE_INSPECTOR_CACHE") or platformdirs.user_cache_dir(_APPLICATION)
    return Path(chosen).expanduser().absolute()


def config_folder() -> Path:
    """Holds what the user registered, which must outlive a cleared cache."""
    import platformdirs

    chosen = os.environ.get("TFLITE_INSPECTOR_CONFIG") or platformdirs.user_config_dir(_APPLICATION)
    return Path(chosen).expanduser().absolute()


def bundled_folder(name: str) -> Path:
    """`patches` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "bundled" / name
    return installed if installed.is_dir() else package.parent / name


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write a file that appears whole or not at all. Whoever has the old one open keeps the old one."""
    if path.exists() and not path.is_file():  # a pipe or a device, such as /dev/null, must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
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
    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if decoded is None:
        raise InputError(f"{'The input' if isinstance(source, bytes) else source} is not text.")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")
