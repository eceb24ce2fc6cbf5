"""Tells a build from every other kind of target. The parsers are imported only for a build."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from inspector.errors import UnknownRuntimeError
from inspector.model.model import Model
from inspector.results import Call
from inspector.targets.builds.build import Build
from inspector.targets.builds.recognize import FileKind, file_kind, names_a_package
from inspector.targets.findings import Check
from inspector.targets.target import Target
from inspector.versioning.runtime_names import parse_runtime_name
from inspector.versioning.support import support_for


@dataclass(frozen=True, kw_only=True)
class BuildTarget(Target):
    build: Build

    def check(self, model: Model, **options: Any) -> Check:
        """The call holds what was read, so that a report needs none of the user's files."""
        call = Call("check", {"model": model, "target": self.build})
        return replace(super().check(model, **options), call=call)


def build_target(given: object) -> Target | None:
    """None for a runtime's name and for an op list."""
    build = given if isinstance(given, Build) else _read(given)
    if build is None:
        return None
    from inspector.targets.builds.check import check_build

    return BuildTarget(build.name, build.name, partial(check_build, build=build), build=build)


def _read(given: object) -> Build | None:
    if not isinstance(given, str | os.PathLike):
        return None
    text = os.fsdecode(given)
    path = Path(os.path.expanduser(text))
    kind = file_kind(path)
    if not (kind or names_a_package(text)) or (isinstance(given, str) and _is_for_a_runtime(given)):
        return None
    exists = os.path.exists(path)
    if kind is FileKind.BINARY and (exists or "://" not in text):
        from inspector.targets.builds.binary import from_binary

        return from_binary(path)
    if kind is FileKind.TEXT and not os.path.isfile(path):
        return None
    from inspector.targets.builds.sources import from_file, from_text

    if kind not in (None, FileKind.BINARY) and "\n" not in text:
        return from_file(path, kind)
    is_path = exists or not isinstance(given, str) or (os.sep in text and not set(text) & set("\n:'\"("))
    return None if is_path else from_text(text)


def _is_for_a_runtime(text: str) -> bool:
    """Even with kernels or a platform that it lacks, of which its own error says more."""
    try:
        support_for(parse_runtime_name(text).base)
    except UnknownRuntimeError:
        return False
    return True
