"""Building and installing the runtime `patched`, by either route."""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from inspector.errors import BuildError
from inspector.runtimes.install import store
from inspector.runtimes.install.catalogue import releases, this_platform
from inspector.runtimes.install.defaults import EDITED_PLATFORM, SOURCE_PLATFORMS
from inspector.runtimes.install.installation import Installation, installing
from inspector.runtimes.install.patch_checks import PatchChecks, check_patch
from inspector.runtimes.install.releases import installable_release
from inspector.runtimes.install.wheel_edits import patch_wheel, read_edits
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.environment import Environment, installed_environment


@dataclass(frozen=True)
class PatchedBuild:
    runtime: Environment
    wheel: Path
    checks: PatchChecks | None
    """None if it was installed already."""


def build_patched(*, rebuild: bool, official_wheel: Path | None = None) -> PatchedBuild:
    """Edit the official wheel, which is downloaded unless it is given."""
    if this_platform() != EDITED_PLATFORM:
        advice = f"Use it on {EDITED_PLATFORM}, for example in a container."
        if this_platform() in SOURCE_PLATFORMS:
            advice = "./build_tf.sh --from-source applies the same patch to the source."
        raise BuildError(
            f"The wheel edits exist only for {EDITED_PLATFORM}, and this is {this_platform()}. {advice}"
        )
    edits = read_edits()

    def make_wheel(installation: Installation) -> Path:
        official = official_wheel or _download(installation, edits["wheel"]["name"])
        installation.announce("patching the wheel")
        return patch_wheel(official, installation.folder, edits)

    return _install(make_wheel, rebuild)


def install_built_wheel(wheel: Path) -> PatchedBuild:
    return _install(lambda installation: Path(shutil.copy(wheel, installation.folder)), rebuild=True)


def _download(installation: Installation, filename: str) -> Path:
    release = releases()["stock"]
    (installation.downloads / "official.txt").write_text(release.requirement(), encoding="utf-8")
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--no-deps",
        "--no-cache-dir",
        "--only-binary",
        ":all:",
    ]
    command += ["--python-version", release.python, "--platform", "manylinux2014_x86_64"]
    installation.step("downloading the official wheel", [*command, "--requirement", "official.txt"])
    return installation.downloads / filename


def _install(make_wheel: Callable[[Installation], Path], rebuild: bool) -> PatchedBuild:
    """An earlier `patched` stays in place until the new one has passed every check."""
    with store.locked("patched"):
        if not rebuild and (record := store.installed("patched")):
            return PatchedBuild(
                installed_environment("patched", record["python"]), Path(record["wheel"]), None
            )
        release = releases()["stock"]
        with installing(replace(installable_release(release), name="patched")) as installation:
            wheel = make_wheel(installation)
            installation.install_python(release.python)
            installation.install_wheels(wheel.as_uri(), release.pins)
            environment = installed_environment("patched", installation.python)
            with installation.trial(environment, "full") as worker:
                checks, version = check_patch(worker), worker.identity["version"]
            if not checks.ok:
                raise BuildError(
                    f"The build does not behave as the patch should, and was not kept.\n\n{checks}"
                )
            pool.stop_workers("patched")
            installation.finish(installation.python, version=version, wheel=str(wheel))
            return PatchedBuild(environment, wheel, checks)
