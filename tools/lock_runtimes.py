"""Write the catalogue of runtimes: each release's official wheels, and its pinned dependencies."""

import json
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path

from packaging.utils import parse_wheel_filename
from pypi_simple import ACCEPT_JSON_ONLY, PyPISimple
from uv import find_uv_bin

from inspector.runtimes.install.conda_python import install_packages, python_in, python_spec

OUTPUT = Path(__file__).parent.parent / "inspector" / "runtimes" / "install" / "catalogue.json"

# The first release of a minor version is what a device or an app most often froze on, so the early
# ones stay at .0. 2.5.0 is inside the Edge TPU compiler, and 2.10.1 is the one that gets patched.
RELEASES = {
    "3.7": ["1.15.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0"],
    "3.9": ["2.5.0", "2.6.0", "2.7.0", "2.8.0", "2.9.1"],
    "3.10": ["2.10.1", "2.11.1", "2.12.1", "2.13.1", "2.14.1"],
    "3.11": ["2.15.1", "2.16.2", "2.17.1", "2.18.1", "2.19.1", "2.20.0", "2.21.0", "2.22.1"],
}
PLATFORMS = {
    "linux-x86_64": ("linux", "x86_64"),
    "linux-aarch64": ("linux", "aarch64"),
    "darwin-x86_64": ("macosx", "x86_64"),
    "darwin-arm64": ("macosx", "arm64"),
    "windows-amd64": ("win", "amd64"),
}
# Old releases leave their dependencies unbounded, and break with later numpy, protobuf and keras.
DEPENDENCY_WINDOW = timedelta(days=30)
# Smaller wheels only point to a third party's build.
SMALLEST_REAL_WHEEL = 10_000_000


def official_wheels(files, version, python):
    wheels = {}
    for file in files:
        if file.version != version or file.package_type != "wheel" or file.size < SMALLEST_REAL_WHEEL:
            continue
        tag = min(parse_wheel_filename(file.filename)[3], key=str)
        for platform, words in PLATFORMS.items():
            if tag.interpreter == "cp" + python.replace(".", "") and all(w in tag.platform for w in words):
                wheels.setdefault(platform, file)
    return wheels


def pinned_dependencies(version, python, released):
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", str(python), "--python-platform", "x86_64-manylinux_2_28"]
    command += ["--exclude-newer", f"{released + DEPENDENCY_WINDOW:%Y-%m-%d}"]
    command += ["--exclude-newer-package", "setuptools=false", "--exclude-newer-package", "wheel=false"]
    command += ["--no-emit-package", "tensorflow-cpu"]
    requirement = f"tensorflow-cpu=={version}"
    return subprocess.run(
        command, input=requirement, text=True, stdout=subprocess.PIPE, check=True
    ).stdout.split()


def main(scratch):
    with PyPISimple(accept=ACCEPT_JSON_ONLY) as index:
        files = [
            file
            for name in ("tensorflow-cpu", "tensorflow")
            for file in index.get_project_page(name).packages
        ]
    releases = []
    for python, versions in RELEASES.items():
        # Some dependencies have no wheel, and tell their own needs only to the Python of their day.
        install_packages([python_spec(python)], scratch / python, scratch / "downloads")
        interpreter = python_in(scratch / python)
        for version in versions:
            wheels = official_wheels(files, version, python)
            releases.append(
                {
                    "version": version,
                    "python": python,
                    "wheels": {
                        platform: {
                            "project": file.project,
                            "size": file.size,
                            "sha256": file.digests["sha256"],
                        }
                        for platform, file in sorted(wheels.items())
                    },
                    "pins": " ".join(
                        pinned_dependencies(version, interpreter, wheels["linux-x86_64"].upload_time)
                    ),
                }
            )
    OUTPUT.write_text(json.dumps(releases, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
