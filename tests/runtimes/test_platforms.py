"""Hosts other than x86-64 Linux. uv resolves for another platform without installing anything."""

import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

import inspector
from inspector.errors import UnavailableError
from inspector.investigate.patch_demo import investigate
from inspector.runtimes.install import catalogue, defaults
from inspector.runtimes.install.catalogue import ARM_LINUX, UV_PLATFORMS, all_releases

ROOT = Path(__file__).parents[2]
WINDOWS = "windows-amd64"
HOSTS = {
    "linux-x86_64": ("Linux", "x86_64"),
    ARM_LINUX: ("Linux", "aarch64"),
    "darwin-arm64": ("Darwin", "arm64"),
    WINDOWS: ("Windows", "AMD64"),
}
# These have no wheel at the pinned version, and need no compiler.
PLAIN_PYTHON = {
    "absl-py==0.8.1", "absl-py==0.9.0", "clang==5.0", "gast==0.2.2", "opt-einsum==3.1.0", "termcolor==1.1.0",
    "jax==0.4.14", "wrapt==1.11.2", "wrapt==1.12.1",
}  # fmt: skip
SAMPLE = {
    ("tf-2.16", ARM_LINUX),
    ("tf-2.18", WINDOWS),
    ("tf-2.19", WINDOWS),
    ("tflite-runtime-2.14", ARM_LINUX),
    ("litert-2.5", "darwin-arm64"),
}


def resolve(python, platform, *arguments):
    """With wheels only, so that nothing needs a compiler."""
    command = [find_uv_bin(), "pip", "compile", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", sys.executable, "--python-version", python, "--python-platform", platform]
    command += ["--only-binary", ":all:", *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def resolve_release(release, platform, pins, folder):
    (folder / "wheel.txt").write_text(release.requirement(platform))
    (folder / "pins.txt").write_text("\n".join(pins))
    (folder / "plain.txt").write_text("\n".join(pin.partition("==")[0] for pin in PLAIN_PYTHON & set(pins)))
    files = [folder / "wheel.txt", "--constraint", folder / "pins.txt", "--excludes", folder / "plain.txt"]
    return resolve(release.python, UV_PLATFORMS[platform], *files)


@pytest.mark.parametrize(
    ("name", "platform"),
    [
        pytest.param(name, platform, marks=() if (name, platform) in SAMPLE else pytest.mark.sweep)
        for name, release in all_releases().items()
        for platform in release.wheels
    ],
)
def test_a_release_resolves_to_its_pins_and_to_nothing_else(name, platform, tmp_path):
    release = all_releases()[name]
    pins = release.pins_for(platform)
    done = resolve_release(release, platform, pins, tmp_path)
    assert done.returncode == 0, done.stderr
    (unpinned,) = set(done.stdout.split()) - set(pins)
    assert unpinned.endswith(f"=={release.version}")


@pytest.mark.parametrize(("name", "platform"), [("tf-2.16", ARM_LINUX), ("tf-2.18", WINDOWS)])
def test_the_pins_of_x86_64_linux_would_not_do(name, platform, tmp_path):
    release = all_releases()[name]
    assert "No solution" in resolve_release(release, platform, release.common_pins, tmp_path).stderr


@pytest.mark.parametrize(
    "platform",
    ["x86_64-manylinux_2_34", "aarch64-manylinux_2_28", UV_PLATFORMS["darwin-arm64"], UV_PLATFORMS[WINDOWS]],
)
def test_the_package_needs_no_compiler(platform):
    done = resolve("3.11", platform, "pyproject.toml", "--constraint", "requirements.lock")
    assert done.returncode == 0, done.stderr


@pytest.fixture
def be(monkeypatch, tmp_path):
    def become(system, machine):
        monkeypatch.setenv("TFLITE_INSPECTOR_CACHE", str(tmp_path))
        monkeypatch.setattr(catalogue.platform, "system", lambda: system)
        monkeypatch.setattr(catalogue.platform, "machine", lambda: machine)

    return become


@pytest.mark.parametrize("platform", HOSTS)
def test_every_default_exists_there(platform, be):
    be(*HOSTS[platform])
    usable = {entry.name for entry in inspector.list_runtimes() if entry.state != "no wheel"}
    runtimes = defaults.default_runtimes()
    assert len(set(runtimes)) >= 2
    assert {*runtimes, defaults.default_converter(), defaults.default_edgetpu_interpreter()} <= usable
    assert (
        ("patched" in usable) == (runtimes == ("stock", "patched", "tf-2.5")) == (platform == "linux-x86_64")
    )


def test_a_platform_with_no_wheels_compares_kernels(be):
    be("Windows", "ARM64")
    assert defaults.default_runtimes() == ("litert:reference", "litert")


def test_the_demo_refuses_before_it_installs_anything(be, tmp_path):
    be(*HOSTS["darwin-arm64"])
    with pytest.raises(UnavailableError, match="darwin-arm64 does not have"):
        investigate()
    assert not list(tmp_path.iterdir())
