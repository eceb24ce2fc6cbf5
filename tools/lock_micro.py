"""Write inspector/runtimes/micro/wheels.json: for each build of TFLite Micro, its wheels and numpy's."""

import json

from packaging.utils import parse_wheel_filename
from pypi_simple import ACCEPT_JSON_ONLY, PyPISimple

from inspector.runtimes.micro.install import WHEELS_FILE
from inspector.targets.micro.builds import BUILDS, date_of

PYTHONS = ("3.11", "3.12", "3.13", "3.14")
# Builds before late 2024 do not load with numpy 2, and numpy 1 has no wheel for Python 3.13.
OLD_NUMPY, NEW_NUMPY, NEW_NUMPY_FROM = "1.26.4", "2.3.4", "2025"


def wheel_for(files, version, python):
    abi = "cp" + python.replace(".", "")
    for file in files:
        if file.version == version and file.package_type == "wheel":
            tags = parse_wheel_filename(file.filename)[3]
            if any(t.abi == abi and "manylinux" in t.platform and "x86_64" in t.platform for t in tags):
                return file
    return None


def requirement(file):
    return f"{file.project}=={file.version} --hash=sha256:{file.digests['sha256']}"


def main():
    with PyPISimple(accept=ACCEPT_JSON_ONLY) as index:
        micro_files = index.get_project_page("tflite-micro").packages
        numpy_files = index.get_project_page("numpy").packages
    table = {}
    for name, version in BUILDS.items():
        numpy_version = NEW_NUMPY if date_of(name) > NEW_NUMPY_FROM else OLD_NUMPY
        table[name] = {}
        for python in PYTHONS:
            wheels = [wheel_for(micro_files, version, python), wheel_for(numpy_files, numpy_version, python)]
            if all(wheels):
                table[name][python] = {
                    "size": sum(wheel.size for wheel in wheels),
                    "requirements": [requirement(wheel) for wheel in wheels],
                }
    WHEELS_FILE.write_text(json.dumps(table, indent=1) + "\n")


if __name__ == "__main__":
    main()
