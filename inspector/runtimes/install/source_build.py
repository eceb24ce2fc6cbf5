"""Building the patched wheel from TensorFlow's source, with Bazel.

Every step finds out for itself whether it is done, so running the build again resumes it.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from uv import find_uv_bin

from inspector.errors import BuildError
from inspector.files import bundled_folder
from inspector.runtimes.install import conda_python
from inspector.runtimes.install.catalogue import releases, this_platform
from inspector.runtimes.install.defaults import SOURCE_PLATFORMS
from inspector.runtimes.install.wheel_edits import read_edits, tag_wheel

UPSTREAM = "https://github.com/tensorflow/tensorflow.git"
TAG = "v2.10.1"
COMMIT = "fdfc646704c37bdf450525f6ced9d80df86e4993"
BAZEL_VERSION = "5.1.1"
NEWEST_GCC = 12
"""Later ones no longer include <cstdint> through other headers, which this source relies on."""
MARKER = ".tflite-inspector-build"
PACKAGER = "tensorflow/tools/pip_package/build_pip_package"
BUILD_PACKAGES = (
    "numpy",
    "packaging",
    "wheel",
    "setuptools",
    "requests",
    "opt-einsum",
    "keras-preprocessing",
)
FREE_SPACE = 30 * 10**9
"""An estimate, not a measurement."""


@dataclass(frozen=True)
class SourceBuild:
    folder: Path
    source: Path | None = None
    """A git clone to take the commit from, in place of upstream. It is only read."""
    bazel_flags: Sequence[str] = ()
    commit: str = COMMIT

    @property
    def checkout(self) -> Path:
        return self.folder / "tensorflow"

    @property
    def python(self) -> Path:
        return conda_python.python_in(self.folder / "python")

    def run(self) -> Path:
        """Build, and give the wheel."""
        if this_platform() not in SOURCE_PLATFORMS:
            raise BuildError(
                f"This is {this_platform()}, and the source build gives a wheel that installs only on "
                f"{' and '.join(SOURCE_PLATFORMS)}. Build and use it there, for example in a container."
            )
        self.claim_folder()
        try:
            with FileLock(self.folder / "lock", timeout=0):
                bazel = self.check_prerequisites()
                self.get_source()
                self.apply_patches()
                self.prepare_python()
                return self.compile(bazel)
        except Timeout:
            raise BuildError(f"Another build is using {self.folder}.") from None

    def claim_folder(self) -> None:
        """The steps delete and reset what they find, so it must not be the user's own, such as a clone."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / MARKER).exists() and any(self.folder.iterdir()):
            raise BuildError(f"{self.folder} holds other files. Choose a new or empty --build-dir.")
        (self.folder / MARKER).touch()

    def check_prerequisites(self) -> str:
        """Name all that is missing at once. Gives the path of Bazel."""
        compiler = os.environ.get("CC") or "gcc"  # as Bazel chooses it
        missing = [f"{tool} on PATH" for tool in ("git", compiler, "g++") if not shutil.which(tool)]
        if (major := self._gcc_version(compiler)) > NEWEST_GCC:
            missing.append(
                f"GCC {NEWEST_GCC} or older (found: GCC {major}, which cannot compile {TAG}). "
                f"Choose another with CC=gcc-{NEWEST_GCC}"
            )
        bazel = shutil.which("bazelisk") or shutil.which("bazel") or ""
        found = self._output([bazel, "--version"]) if bazel else None
        if not re.search(rf"\b{re.escape(BAZEL_VERSION)}\b", found or ""):
            missing.append(f"Bazel {BAZEL_VERSION}, or bazelisk" + (f" (found: {found})" if found else ""))
        free = shutil.disk_usage(self.folder).free
        if free < FREE_SPACE and not (self.folder / "bazel").exists():
            missing.append(f"{FREE_SPACE / 1e9:.0f} GB free in {self.folder} (found: {free / 1e9:.0f})")
        if missing:
            raise BuildError("Building from source needs:\n" + "\n".join(f"  - {item}" for item in missing))
        return bazel

    def _gcc_version(self, compiler: str) -> int:
        """0 if it cannot be told. Clang answers 4."""
        if not shutil.which(compiler):
            return 0
        macros = self._output([compiler, "-dM", "-E", "-x", "c", os.devnull]) or ""
        found = re.search(r"^#define __GNUC__ (\d+)", macros, re.MULTILINE)
        return int(found[1]) if found else 0

    def get_source(self) -> None:
        if self._git_output("rev-parse", "HEAD") == self.commit:
            return
        shutil.rmtree(self.checkout, ignore_errors=True)
        self.checkout.mkdir()
        if (
            self.source
            and self._output(["git", "-C", self.source, "cat-file", "-t", self.commit]) != "commit"
        ):
            raise BuildError(f"{self.source} is not a git clone that holds {TAG}, commit {self.commit}.")
        origin = [self.source.as_uri(), self.commit] if self.source else [UPSTREAM, f"refs/tags/{TAG}"]
        self._step("Making a work tree", ["git", "init", "--quiet"])
        self._step(f"Fetching {TAG}", ["git", "fetch", "--depth", "1", *origin])
        fetched = self._git_output("rev-parse", "FETCH_HEAD^{commit}")
        if fetched != self.commit:
            raise BuildError(f"{TAG} should be commit {self.commit}, but {origin[0]} gave {fetched}.")
        self._step("Checking it out", ["git", "checkout", "--quiet", "--detach", self.commit])

    def apply_patches(self) -> None:
        patches = sorted(bundled_folder("patches").glob("*.patch"))
        # Applying again would touch the files, and Bazel would have to look at them anew.
        if self._git_output("apply", "--reverse", "--check", *patches) is None:
            self._step("Undoing any half-applied patch", ["git", "checkout", "--quiet", "--", "."])
            self._step("Applying the patch", ["git", "apply", *patches])

    def prepare_python(self) -> None:
        stock, done = releases()["stock"], self.folder / "python.done"
        if done.exists():
            return
        prefix, pins = self.folder / "python", self.folder / "pins.txt"
        shutil.rmtree(prefix, ignore_errors=True)
        pins.write_text("\n".join(stock.pins), encoding="utf-8")
        wanted = json.dumps({"specs": [conda_python.python_spec(stock.python)]})
        install = [sys.executable, "-P", conda_python.__file__]
        self._step(f"Getting Python {stock.python}", [*install, prefix, self.folder / "downloads", wanted])
        install = [find_uv_bin(), "pip", "install", "--quiet", "--python", str(self.python)]
        self._step("Getting the build's packages", [*install, "--constraint", pins, *BUILD_PACKAGES])
        done.touch()

    def compile(self, bazel: str) -> Path:
        # Batch mode leaves no Bazel server behind an interrupt.
        command = [
            bazel,
            "--batch",
            f"--output_user_root={self.folder / 'bazel'}",
            "build",
            *self.bazel_flags,
        ]
        self._step("Compiling, which takes hours", [*command, "//" + ":".join(PACKAGER.rsplit("/", 1))])
        built = self.folder / "wheel"
        shutil.rmtree(built, ignore_errors=True)
        self._step("Packaging", [self.checkout / "bazel-bin" / PACKAGER, built / "plain"])
        wheels = list(built.glob("plain/*.whl"))
        if len(wheels) != 1:
            raise BuildError(
                f"Packaging should leave one wheel in {built / 'plain'}, but left {len(wheels)}."
            )
        return tag_wheel(wheels[0], built, read_edits()["wheel"]["local_version"])

    def _environment(self) -> dict[str, str]:
        return os.environ | {
            "PATH": f"{self.python.parent}{os.pathsep}{os.environ.get('PATH', '')}",
            "PYTHON_BIN_PATH": str(self.python),
            "USE_BAZEL_VERSION": BAZEL_VERSION,
            # Without this, git would take a repository that merely contains our folder for ours.
            "GIT_CEILING_DIRECTORIES": str(self.folder),
        }

    def _step(self, title: str, command: Sequence[str | Path]) -> None:
        print(f"==> {title}", file=sys.stderr, flush=True)
        # Standard output is kept for the result.
        if code := subprocess.run(command, cwd=self.checkout, env=self._environment(), stdout=2).returncode:
            raise BuildError(f"{title} failed with exit code {code}. Run the same command again to resume.")

    def _output(self, command: Sequence[str | Path]) -> str | None:
        done = subprocess.run(
            command, cwd=self.folder, env=self._environment(), capture_output=True, text=True
        )
        return None if done.returncode else done.stdout.strip()

    def _git_output(self, *arguments: str | Path) -> str | None:
        return self._output(["git", "-C", self.checkout, *arguments])
