"""Anything that installs on first use, as data. Nothing here installs, so it is cheap to import."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import UnavailableError
from inspector.runtimes.install import store

if TYPE_CHECKING:
    from inspector.runtimes.install.installation import Installation


@dataclass(frozen=True, kw_only=True)
class Installable:
    name: str
    """Its folder in the cache, and its name in the list of runtimes."""
    contents: str
    """For the announcement, such as 'TensorFlow 2.5.0, Python 3.9'."""
    version: str
    download_size: int
    disk_size: int
    """Both are estimates, in bytes."""
    steps: Callable[["Installation"], Path]
    """Installs it, sees that it works, and gives the file by which it is found again, such as its Python."""
    why_not_here: str = ""
    """Set if it does not exist for this machine."""

    @property
    def is_installed(self) -> bool:
        return store.installed(self.name) is not None

    def obtain(self, *, install: bool = True) -> Path:
        """The file that `steps` gave. Raises UnavailableError, with the reason, if it cannot be had."""
        if record := store.installed(self.name):
            return Path(record["python"])
        if self.why_not_here or not install:
            raise UnavailableError(self.why_not_here or f"{self.name} is not installed.")
        # The installers take longer to import than a warm run takes.
        from inspector.runtimes.install.installation import install_now

        return install_now(self)
