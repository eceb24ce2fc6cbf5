"""Whether a name or a text may be a build. Every target passes through here, so it parses nothing."""

import re
from enum import Enum
from pathlib import Path


class FileKind(Enum):
    """Each with the pattern of its files' names. The first that matches counts."""

    BINARY = r".*\.(apk|apks|xapk|aab|aar|ipa|whl|so(\.\d+)*|dylib|dll|framework|xcframework)"
    GRADLE = r".*\.gradle(\.kts)?|gradle\.lockfile"
    GRADLE_CATALOG = r".*\.versions\.toml"
    PODFILE = r"podfile"
    PODSPEC = r".*\.podspec"
    PODFILE_LOCK = r"podfile\.lock"
    PUBSPEC = r"pubspec\.ya?ml"
    PUBSPEC_LOCK = r"pubspec\.lock"
    PYPROJECT = r"pyproject\.toml"
    PYTHON_LOCK = r"(uv|poetry|pdm)\.lock"
    REQUIREMENTS = r".*requirements.*\.(txt|in)"
    TEXT = r".*\.(txt|in)"
    """A list of ops, unless it names a TFLite package."""


_PACKAGE = re.compile(r"tensorflow|tflite|litert|tf[-_]nightly|mediapipe|com\.google\.mlkit", re.IGNORECASE)


def file_kind(path: Path) -> FileKind | None:
    return next((kind for kind in FileKind if re.fullmatch(kind.value, path.name.lower())), None)


def names_a_package(text: str) -> bool:
    return _PACKAGE.search(text) is not None
