"""Installing a release into an environment of its own."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Never

from tqdm import tqdm
from uv import find_uv_bin

from inspector.errors import UnavailableError
from inspector.runtimes.install import conda_python, store
from inspector.runtimes.install.catalogue import Release, this_platform
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import Worker, WorkerFailure
from inspector.runtimes.workers.environment import Environment, installed_environment
from inspector.runtimes.workers.process import run_captured

# Estimates, for the announcement and the progress bar: Python and the dependencies, and how a wheel grows.
OTHER_DOWNLOADS = 90_000_000
OTHER_FILES = 350_000_000
UNPACKED_PER_BYTE = 4


class Installation:
    """One attempt at one environment, with its progress bar."""

    def __init__(self, name: str, release: Release, bar: "tqdm[Never]") -> None:
        self.name = name
        self.release = release
        self.folder = store.new_attempt(name)
        self.downloads = self.folder / "downloads"
        self.downloads.mkdir()
        self.python = conda_python.python_in(self.folder / "env")
        self._bar = bar
        self._expected_size = bar.total or 0

    def announce(self, step: str) -> None:
        self._bar.set_postfix_str(step, refresh=False)
        self._update()

    def _update(self) -> None:
        if not self._bar.disable:
            self._bar.n = min(store.disk_size(self.folder), int(self._expected_size * 0.99))
            self._bar.refresh()

    def step(self, step: str, command: Sequence[str | Path]) -> None:
        self.announce(step)
        # The working folder is ours, so that no project's own uv settings apply.
        environment = os.environ | {"TMPDIR": str(self.downloads)}
        code, output = run_captured(command, on_wait=self._update, cwd=self.downloads, env=environment)
        if code:
            raise UnavailableError(
                f"{self.name} could not be installed: {step} failed. Installing needs the network, and "
                f"room in {self.folder.parent}.\n{output.strip()[-1500:]}"
            )

    def install_python(self) -> None:
        command = [sys.executable, "-P", conda_python.__file__, self.release.python]
        self.step(f"getting Python {self.release.python}", [*command, self.folder / "env", self.downloads])

    def install_wheels(self, requirement: str) -> None:
        (self.downloads / "requirements.txt").write_text(requirement, encoding="utf-8")
        (self.downloads / "pins.txt").write_text("\n".join(self.release.pins), encoding="utf-8")
        command: list[str | Path] = [find_uv_bin(), "pip", "install", "--python", self.python]
        command += ["--cache-dir", "uv", "--requirement", "requirements.txt", "--constraint", "pins.txt"]
        self.step("installing TensorFlow", command)

    @contextmanager
    def trial(self, mode: pool.Mode = "lite") -> Iterator[Worker]:
        """A worker in the unfinished environment."""
        self.announce("checking")
        worker = pool.start_worker(installed_environment(self.name, self.python), mode)
        try:
            yield worker
        except WorkerFailure as failure:
            log = worker.read_log(1500)
            raise UnavailableError(
                f"{self.name} installed, but does not run here: {failure}\n{log}"
            ) from None
        finally:
            worker.close()

    def finish(self, **facts: str) -> Environment:
        shutil.rmtree(self.downloads)
        store.mark_installed(self.name, self.python, **facts)
        self._bar.n = self._expected_size
        self._bar.set_postfix_str("done")
        return installed_environment(self.name, self.python)


@contextmanager
def installing(name: str, release: Release) -> Iterator[Installation]:
    """Call with the runtime's lock held."""
    size = (
        release.wheels.get(this_platform()) or release.wheels["linux-x86_64"]
    ).size  # or built from source
    on_disk = size * UNPACKED_PER_BYTE + OTHER_FILES
    print(
        f"Installing {name} (TensorFlow {release.version}, Python {release.python}), once: "
        f"about {(size + OTHER_DOWNLOADS) / 1e6:.0f} MB to download and {on_disk / 1e9:.1f} GB on disk.",
        file=sys.stderr,
    )
    layout = "{desc} {percentage:3.0f}%|{bar:30}| {elapsed}{postfix}"
    with tqdm(desc=name, total=on_disk, bar_format=layout) as bar:
        yield Installation(name, release, bar)


def install_release(release: Release) -> Environment:
    requirement = release.requirement()
    with store.locked(release.name):
        if record := store.installed(release.name):  # by whoever held the lock before us
            return installed_environment(release.name, record["python"])
        with installing(release.name, release) as installation:
            installation.install_python()
            installation.install_wheels(requirement)
            with installation.trial() as worker:
                version = worker.identity["version"]
            return installation.finish(version=version)
