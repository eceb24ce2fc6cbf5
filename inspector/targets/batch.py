"""Checking many files at once, as a CI job does."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inspector.errors import InputError, InspectorError
from inspector.files import MODEL_SUFFIXES
from inspector.model.loading import load
from inspector.results import Basis, Judged, Result, weakest_basis
from inspector.targets.findings import Check
from inspector.targets.registry import TargetLike, target_for
from inspector.targets.release.check import ReleaseMatrix, check_official_releases


@dataclass(frozen=True)
class FileCheck(Judged):
    path: Path
    results: tuple[Check | ReleaseMatrix, ...]
    """One for each target."""
    error: str | None = None
    """Why the file could not be checked."""

    @property
    def ok(self) -> bool:
        return self.error is None and all(result.ok for result in self.results)

    @property
    def basis(self) -> Basis:
        return weakest_basis(self.results)


@dataclass(frozen=True, repr=False)
class BatchCheck(Result):
    view = "check"

    files: tuple[FileCheck, ...]

    @property
    def ok(self) -> bool:
        return all(file.ok for file in self.files)

    @property
    def basis(self) -> Basis:
        return weakest_basis(self.files)


def check_files(
    paths: Iterable[str | os.PathLike[str]],
    targets: Sequence[TargetLike] = (),
    options: Mapping[str, Mapping[str, Any]] | None = None,
) -> BatchCheck:
    """Check files, and the models anywhere under folders. With no target, against every release.

    `options` holds those of each target, under its name.
    A file that cannot be read is recorded as such, and the rest are still checked.
    """
    resolved = list(map(target_for, targets))
    files = []
    for path in dict.fromkeys(found for given in paths for found in _models_under(Path(given).expanduser())):
        try:
            model = load(path)
            results = [target.check(model, **(options or {}).get(target.name, {})) for target in resolved]
            files.append(FileCheck(path, tuple(results) or (check_official_releases(model),)))
        except InspectorError as error:
            files.append(FileCheck(path, (), str(error)))
    return BatchCheck(tuple(files))


def _models_under(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    found = []
    for folder, subfolders, names in os.walk(path, onerror=_refuse):
        # Hidden folders hold version control and virtual environments, with other people's models.
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        found += [Path(folder, name) for name in names if name.lower().endswith(MODEL_SUFFIXES)]
    if not found:
        raise InputError(f"{path} holds no file that ends in {', '.join(MODEL_SUFFIXES)}.")
    yield from sorted(found)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be searched for models: {error.strerror}.")
