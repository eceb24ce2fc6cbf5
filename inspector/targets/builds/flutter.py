"""Reading pubspec.yaml and pubspec.lock, and which TFLite each version of tflite_flutter bundles."""

import re
from typing import NamedTuple

from inspector.targets.builds.dependency import Dependency, constraints, parse_yaml, table
from inspector.targets.release.packages import ANDROID_LITERT, ANDROID_TFLITE, IOS_TFLITE, Package

PLUGIN = "tflite_flutter"


class Bundled(NamedTuple):
    plugin_versions: tuple[str, ...]
    platform: str
    package: Package
    version: str
    source: str
    """Numbers are issues and pull requests of tensorflow/flutter-tflite."""
    is_confirmed: bool = True
    """Whether the source names these very versions of the plugin."""


_EARLY = ("0.10.0", "0.10.1", "0.10.2", "0.10.3")

BUNDLED = (
    Bundled(_EARLY, "Android", ANDROID_TFLITE, "2.12.0", "73: its main branch in November 2023", False),
    Bundled(("0.10.4",), "Android", ANDROID_TFLITE, "2.11.0", "73 asks for it, and 0.11.0 has it", False),
    Bundled(("0.11.0",), "Android", ANDROID_TFLITE, "2.11.0", "250"),
    Bundled(("0.12.0",), "Android", ANDROID_TFLITE, "2.12.0", "its changelog, and 299"),
    Bundled(("0.12.1",), "Android", ANDROID_LITERT, "1.4.0", "its changelog, and 299"),
    Bundled((*_EARLY, "0.10.4", "0.11.0", "0.12.0"), "iOS", IOS_TFLITE, "2.12.0", "its podspec", False),
    Bundled(("0.12.1",), "iOS", IOS_TFLITE, "2.12.0", "308"),
)
"""For each platform, oldest first. Before 0.10.0, the app's author put the libraries in place."""

PLUGIN_VERSIONS = tuple(dict.fromkeys(version for row in BUNDLED for version in row.plugin_versions))


def read_pubspec(text: str) -> list[Dependency]:
    document = parse_yaml(text)
    declared = table(document, "dependencies") | table(document, "dependency_overrides")
    return [_dependency(name, value) for name, value in declared.items()]


def read_lock(text: str) -> list[Dependency]:
    found = []
    for name, entry in table(parse_yaml(text), "packages").items():
        source = str(table(entry).get("source"))
        found.append(_dependency(name, entry if source == "hosted" else {source: ""}))
    return found


def read_pasted(text: str) -> list[Dependency]:
    """Lines of a pubspec.yaml, or the plugin's name and a version in any spelling."""
    if match := re.fullmatch(rf"{PLUGIN}[ :@-]*(?:==)?([^#\n]*)(?:#.*)?", text.strip()):
        return [_dependency(PLUGIN, match[1].strip(" \"'"))]
    return read_pubspec(text) or [_dependency(name, value) for name, value in parse_yaml(text).items()]


def _dependency(name: str, value: object) -> Dependency:
    version = value if isinstance(value, str) else table(value).get("version")
    if not isinstance(version, str) or table(value).keys() & {"git", "path"}:
        return Dependency("Flutter", name, "git or a path", None, is_fork=True)
    return Dependency("Flutter", name, version, constraints(version))
