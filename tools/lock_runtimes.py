"""Write the catalogue of runtimes: each release's official wheels, and its dependencies on each platform.

python tools/lock_runtimes.py                  every release
python tools/lock_runtimes.py litert tf        only these lines; the other entries are kept

A dependency keeps the version that the catalogue has for it, as long as that still resolves.
"""

import json
import subprocess
import sys
import tempfile
from datetime import timedelta
from pathlib import Path

from packaging.utils import canonicalize_name, parse_wheel_filename
from pypi_simple import ACCEPT_JSON_ONLY, PyPISimple
from uv import find_uv_bin

from inspector.runtimes.install.catalogue import UV_PLATFORMS
from inspector.runtimes.install.conda_python import install_packages, python_in, python_spec

OUTPUT = Path(__file__).parent.parent / "inspector" / "runtimes" / "install" / "catalogue.json"

# The first release of a minor version is what a device or an app most often froze on, so TensorFlow's early
# ones stay at .0. 2.5.0 is inside the Edge TPU compiler, and 2.10.1 is the one that gets patched.
RELEASES = {
    "tf": {
        "3.7": ["1.15.0", "2.1.0", "2.2.0", "2.3.0", "2.4.0"],
        "3.9": ["2.5.0", "2.6.0", "2.7.0", "2.8.0", "2.9.1"],
        "3.10": ["2.10.1", "2.11.1", "2.12.1", "2.13.1", "2.14.1"],
        "3.11": ["2.15.1", "2.16.2", "2.17.1", "2.18.1", "2.19.1", "2.20.0", "2.21.0", "2.22.1"],
    },
    "tflite-runtime": {
        "3.9": ["2.7.0", "2.8.0", "2.9.1", "2.10.0", "2.11.0", "2.12.0", "2.13.0"],
        "3.11": ["2.14.0"],
    },
    "litert": {
        "3.11": [
            "1.0.1", "1.1.2", "1.2.0", "1.3.0", "1.4.0", "2.0.3", "2.1.6", "2.2.0", "2.3.0", "2.4.1", "2.5.1",
        ],
    },
}  # fmt: skip
# In order of preference. Up to 2.15, TensorFlow's own wheel for Arm Linux only points to tensorflow-cpu-aws.
# Where that lacks a wheel, tensorflow-aarch64 has one.
PROJECTS = {
    "tf": ("tensorflow-cpu", "tensorflow", "tensorflow-cpu-aws", "tensorflow-aarch64"),
    "tflite-runtime": ("tflite-runtime",),
    "litert": ("ai-edge-litert",),
}
# Smaller wheels hold no interpreter.
SMALLEST_REAL_WHEEL = 1_000_000
PLATFORMS = {
    "linux-x86_64": ("linux", "x86_64"),
    "linux-aarch64": ("linux", "aarch64"),
    "darwin-x86_64": ("macosx", "x86_64"),
    "darwin-arm64": ("macosx", "arm64"),
    "windows-amd64": ("win", "amd64"),
}
MAIN_PLATFORM = "linux-x86_64"
# Old releases leave their dependencies unbounded, and break with later numpy, protobuf and keras.
DEPENDENCY_WINDOW = timedelta(days=30)
# LiteRT 1.0 was compiled for numpy 1, and does not say so.
UNDECLARED_BOUNDS = {"ai-edge-litert==1.0.1": "numpy<2"}
# These must come as wheels: a user need not have a compiler.
COMPILED = (
    "cffi", "cryptography", "grpcio", "h5py", "libclang", "markupsafe", "ml-dtypes", "numpy", "optree",
    "pillow", "protobuf", "scipy", "tensorflow-io-gcs-filesystem",
)  # fmt: skip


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


def pinned_dependencies(wheel, platform, interpreter, released, preferred, scratch):
    output = scratch / "pins.txt"
    output.write_text("\n".join(preferred))  # uv keeps what it can of an existing output
    command = [find_uv_bin(), "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python", interpreter, "--python-platform", UV_PLATFORMS[platform], "--output-file", output]
    command += ["--exclude-newer", f"{released + DEPENDENCY_WINDOW:%Y-%m-%d}"]
    for name in ("setuptools", "wheel", wheel.project):
        command += ["--exclude-newer-package", f"{name}=false"]
    command += ["--no-emit-package", wheel.project, *(f"--only-binary={name}" for name in COMPILED)]
    requirement = f"{canonicalize_name(wheel.project)}=={wheel.version}"
    requirements = f"{requirement}\n{UNDECLARED_BOUNDS.get(requirement, '')}"
    subprocess.run(command, input=requirements, text=True, check=True)
    return output.read_text().split()


def locked(line, version, python, files, earlier_pins, scratch):
    # Some dependencies have no wheel, and tell their own needs only to the Python of their day.
    interpreter = python_in(scratch / python)
    if not interpreter.exists():
        install_packages([python_spec(python)], scratch / python, scratch / "downloads")
    wheels = official_wheels(files, version, python)
    main = wheels[MAIN_PLATFORM]
    pins = pinned_dependencies(main, MAIN_PLATFORM, interpreter, main.upload_time, earlier_pins, scratch)
    entries = {}
    for platform, file in sorted(wheels.items()):
        entries[platform] = {"project": file.project, "size": file.size, "sha256": file.digests["sha256"]}
        if platform == MAIN_PLATFORM:
            continue
        # Packages for the other platforms often came some weeks later.
        released = max(main.upload_time, file.upload_time) + DEPENDENCY_WINDOW
        theirs = pinned_dependencies(file, platform, interpreter, released, pins, scratch)
        if other_pins := [pin for pin in theirs if pin not in pins]:
            entries[platform]["other_pins"] = " ".join(other_pins)
    return {"line": line, "version": version, "python": python, "wheels": entries, "pins": " ".join(pins)}


def main(lines, scratch):
    if unknown := set(lines) - set(RELEASES):
        sys.exit(f"{', '.join(sorted(unknown))}: not one of {', '.join(RELEASES)}")
    earlier = json.loads(OUTPUT.read_bytes())
    earlier_pins = {(entry["line"], entry["version"]): entry["pins"].split() for entry in earlier}
    entries = []
    for line, by_python in RELEASES.items():
        if lines and line not in lines:
            entries += [entry for entry in earlier if entry["line"] == line]
            continue
        with PyPISimple(accept=ACCEPT_JSON_ONLY) as index:
            files = [file for name in PROJECTS[line] for file in index.get_project_page(name).packages]
        for python, versions in by_python.items():
            for version in versions:
                print(line, version, flush=True)
                pins = earlier_pins.get((line, version), [])
                entries.append(locked(line, version, python, files, pins, scratch))
    OUTPUT.write_text(json.dumps(entries, indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], Path(folder))
