"""Reading a build from its file, or from lines that were pasted out of one."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from inspector.errors import InputError
from inspector.notes import Note
from inspector.targets.builds import cocoapods, flutter, gradle, pip
from inspector.targets.builds.build import Build, BuildNote
from inspector.targets.builds.dependency import Dependency, text_of
from inspector.targets.builds.libraries import why_unknown
from inspector.targets.builds.recognize import FileKind
from inspector.targets.builds.resolve import PLATFORMS, is_runtime, resolve
from inspector.targets.release.op_list import op_list

Reader = Callable[[str], list[Dependency]]

_LOCKS: dict[FileKind, tuple[Reader, tuple[str, ...]]] = {
    FileKind.PODFILE: (cocoapods.read_lock, ("Podfile.lock",)),
    FileKind.PUBSPEC: (flutter.read_lock, ("pubspec.lock",)),
    FileKind.PYPROJECT: (pip.read_lock, ("uv.lock", "poetry.lock", "pdm.lock")),
}
_READERS: dict[FileKind, Reader] = {
    FileKind.GRADLE_CATALOG: gradle.read_catalog,
    FileKind.PODFILE: cocoapods.read_podfile,
    FileKind.PODSPEC: cocoapods.read_podfile,
    FileKind.PODFILE_LOCK: cocoapods.read_lock,
    FileKind.PUBSPEC: flutter.read_pubspec,
    FileKind.PUBSPEC_LOCK: flutter.read_lock,
    FileKind.PYTHON_LOCK: pip.read_lock,
}
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u00a0", "''\"\" ")
_TOML_ENTRY = re.compile(r"""^\s*(?:\[libraries\]|[\w.-]+\s*=\s*(?:\{|["'][\w.]+:))""", re.MULTILINE)


def from_file(path: Path, kind: FileKind) -> Build | None:
    """None for a text file that is a list of ops."""
    text = text_of(path)
    with _naming(path.name):
        dependencies = _declared(text, path.absolute().parent, kind)
        if kind is FileKind.TEXT and (not any(map(is_runtime, dependencies)) or _lists_ops(path, text)):
            return None
        if kind is FileKind.REQUIREMENTS and _lists_ops(path, text):
            return None
        notes: list[Note] = []
        dependencies = _locked(dependencies, path, kind, notes)
        is_flutter = kind in (FileKind.PUBSPEC, FileKind.PUBSPEC_LOCK)
        return resolve(
            path.name, dependencies, notes, _platforms(path.parent, notes) if is_flutter else PLATFORMS
        )


def from_text(text: str) -> Build | None:
    """None for text that only resembles a dependency, such as a misspelt name of a runtime."""
    text = "\n".join(text.translate(_STRAIGHT_QUOTES).strip("`\ufeff").splitlines())
    with _naming(repr(" ".join(text.split())[:80])):
        dependencies = _pasted(text)
        is_a_word = re.fullmatch(r"[\w.-]+(?::[\w-]+)?(?:@[\w-]+)?", text) and not text.startswith(
            ("org.", "com.")
        )
        if is_a_word and not any(
            each.allowed is not None and _is_about_tflite(each) for each in dependencies
        ):
            return None
        return resolve(None, dependencies)


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{name} cannot be used as a target. {error}") from None


def _declared(text: str, folder: Path, kind: FileKind) -> list[Dependency]:
    if kind is FileKind.GRADLE:
        return gradle.read_script(text, folder)
    if kind in (FileKind.REQUIREMENTS, FileKind.TEXT):
        return pip.read_requirements(text, folder)
    if kind is FileKind.PYPROJECT:
        needed, optional = pip.read_pyproject(text)
        return needed if any(map(is_runtime, needed)) else [*needed, *optional]
    return _READERS[kind](text)


def _pasted(text: str) -> list[Dependency]:
    if "org.tensorflow" in text or "com.google." in text:
        return gradle.read_catalog(text) if _TOML_ENTRY.search(text) else gradle.read_script(text)
    if re.search("TensorFlowLite|LiteRT[A-Z]|MediaPipeTasks", text):
        if "PODS:" in text:
            return cocoapods.read_lock(text)
        entries = [pod for line in text.splitlines() for pod in cocoapods.read_entry(line)]
        return cocoapods.read_podfile(text) or entries
    if "flutter" in text:
        return flutter.read_pasted(text)
    return pip.read_pasted(text)


def _is_about_tflite(dependency: Dependency) -> bool:
    return is_runtime(dependency) or why_unknown(dependency.name) is not None


def _lists_ops(path: Path, text: str) -> bool:
    """Names are matched loosely there, so a Python package called `pad` must not count as an op."""
    try:
        return any(name in text for name in op_list(path).versions)
    except InputError:
        return False


def _locked(declared: list[Dependency], path: Path, kind: FileKind, notes: list[Note]) -> list[Dependency]:
    """The versions of a lock file beside it, wherever the file itself still allows them."""
    if kind not in _LOCKS:
        return declared
    read, names = _LOCKS[kind]
    lock = next((path.with_name(name) for name in names if path.with_name(name).is_file()), None)
    if lock is None:
        return declared
    with _naming(lock.name):
        pinned = read(text_of(lock))
    if not any(map(is_runtime, declared)):  # another dependency may bring it
        notes += [BuildNote.LOCKED(package=each.name, lock=lock.name) for each in pinned if is_runtime(each)][
            :1
        ]
        return [*declared, *pinned]
    chosen = []
    for dependency in declared:
        matches = [] if dependency.pin else _pins_for(dependency, pinned)
        if matches and is_runtime(dependency):
            notes.append(BuildNote.LOCKED(package=dependency.name, lock=lock.name))
        chosen += matches or [dependency]
    return chosen


def _pins_for(dependency: Dependency, pinned: Sequence[Dependency]) -> list[Dependency]:
    same = [each for each in pinned if each.name == dependency.name]
    if dependency.allowed is None:
        # The lock file tells what a variable held, but a fork's own number says nothing.
        return [] if dependency.is_fork else same
    return [each for each in same if each.pin and dependency.allows(each.pin)]


def _platforms(folder: Path, notes: list[Note]) -> Sequence[str]:
    present = [platform for platform in PLATFORMS if (folder / platform.lower()).is_dir()]
    if len(present) != 1:
        return PLATFORMS
    (other,) = set(PLATFORMS) - set(present)
    notes.append(BuildNote.ONE_PLATFORM(platform=present[0], other=other))
    return present
