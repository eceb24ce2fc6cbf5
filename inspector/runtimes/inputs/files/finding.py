"""From folders, patterns and paths to files, in a stable order and with short labels."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path
from typing import NoReturn

from inspector.errors import InputError, did_you_mean


class Kind(Enum):
    PICTURE = "picture"
    SOUND = "sound file"
    ARRAY = "array file"


class LeftOut(Enum):
    """Each reason reads well after both "1 file that" and "2 files that"."""

    HIDDEN = "had a hidden name"
    SUFFIX = "had a suffix that is not read"
    UNSUITED = "did not suit the model's inputs"
    NO_CASES = "gave no case"


SUFFIXES = {
    Kind.PICTURE: (
        ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".gif", ".webp", ".bmp", ".tif", ".tiff", ".avif", ".heic",
        ".heif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm",
    ),
    Kind.SOUND: (".wav", ".wave", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".aif", ".aiff", ".au", ".caf"),
    Kind.ARRAY: (".npy", ".npz"),
}  # fmt: skip
_KINDS = {suffix: kind for kind, suffixes in SUFFIXES.items() for suffix in suffixes}
_SYSTEM_NAMES = ("__macosx", "thumbs.db", "desktop.ini", ".ds_store", "@eadir")
_WILDCARD = re.compile(r"[*?[]")


@dataclass(frozen=True)
class FoundFile:
    path: Path
    folder: Path
    """The folder that the user named, or else the file's own."""
    is_named: bool
    """Whether a path or a pattern named the file itself, and not only its folder."""

    @property
    def kind(self) -> Kind | None:
        return _KINDS.get(self.path.suffix.lower())


def find_files(location: str | os.PathLike[str]) -> tuple[list[FoundFile], list[FoundFile]]:
    """The files of a folder at any depth, those of a pattern, or one file; and the hidden ones among them."""
    if not os.fspath(location):
        raise InputError("An empty string names no file or folder.")
    path = Path(os.path.expanduser(location))
    found: list[FoundFile] = []
    hidden: list[FoundFile] = []
    for match in [path] if os.path.lexists(path) else _matches(path):
        if _is_system_file(match.name):
            hidden.append(FoundFile(match, match.parent, is_named=True))
        elif not os.path.isdir(match):
            found.append(FoundFile(match, match.parent, is_named=True))
        else:
            for inside in _walk(match):
                listed = hidden if _is_hidden(inside.name) else found
                listed.append(FoundFile(inside, match, is_named=False))
    return _in_natural_order(found), _in_natural_order(hidden)


def _is_system_file(name: str) -> bool:
    """What a file manager leaves behind. macOS stores the attributes of x.jpg in ._x.jpg."""
    return name.startswith("._") or name.lower() in _SYSTEM_NAMES


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or _is_system_file(name)


def _walk(folder: Path) -> Iterator[Path]:
    """Every file, and each hidden folder in place of its files."""
    visited = set()
    for parent, folders, files in os.walk(folder, onerror=_refuse_folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link can lead back up
            folders.clear()
            continue
        visited.add(real)
        yield from (Path(parent, name) for name in [*files, *filter(_is_hidden, folders)])
        folders[:] = sorted(name for name in folders if not _is_hidden(name))


def _refuse_folder(error: OSError) -> NoReturn:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}.")


def _matches(path: Path) -> list[Path]:
    # The part that exists is a name, even if it has brackets.
    root = next((parent for parent in path.parents if os.path.isdir(parent)), Path())
    pattern = str(path.relative_to(root))
    if not _WILDCARD.search(pattern):
        names = glob.glob("*", root_dir=root)
        raise InputError(f"{path} does not exist.{did_you_mean(Path(pattern).parts[0], names)}")
    for attempt in (pattern, pattern.replace("[", "[[]")):
        matches = map(Path, glob.glob(_with_any_case_suffix(attempt), root_dir=root, recursive=True))
        wanted = [root / match for match in matches if not any(map(_is_system_file, match.parent.parts))]
        if wanted:
            return sorted(wanted)
    raise InputError(f"No file matches {path}.")


def _with_any_case_suffix(pattern: str) -> str:
    stem, suffix = os.path.splitext(pattern)
    if not suffix[1:].isalnum():
        return pattern
    return stem + "." + "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix[1:])


def _in_natural_order(files: list[FoundFile]) -> list[FoundFile]:
    """2.jpg comes before 10.jpg. A pattern can match a file and its folder too, so each is kept once."""
    if len(files) < 2:
        return files
    from natsort import natsorted, ns

    distinct = {file.path: file for file in reversed(files)}
    return [distinct[path] for path in natsorted(sorted(distinct), alg=ns.PATH | ns.IGNORECASE)]


def short_labels(files: list[FoundFile]) -> dict[Path, str]:
    """The end of each path: from the user's folder down, and from further up only to tell files apart."""
    folders = {file.folder: os.path.abspath(file.folder) for file in files}
    folder_parts = 1 if len(set(folders.values())) > 1 else 0
    parts = {file.path: Path(os.path.abspath(file.path)).parts[1:] for file in files}
    lengths = {file.path: len(file.path.parts) - len(file.folder.parts) + folder_parts for file in files}
    while True:
        owners = defaultdict(set)
        for path, length in lengths.items():
            owners[parts[path][-length:]].add(parts[path])
        unclear = [
            path
            for path, length in lengths.items()
            if len(owners[parts[path][-length:]]) > 1 and length < len(parts[path])
        ]
        if not unclear:
            return {path: _printable("/".join(parts[path][-length:])) for path, length in lengths.items()}
        for path in unclear:
            lengths[path] += 1


def _printable(name: str) -> str:
    """A file's name need not be valid text."""
    return os.fsencode(name).decode(errors="replace")


def require_content(path: Path) -> None:
    """Before a decoder opens the file, since its own errors hide these causes."""
    if not os.path.isfile(path):
        raise InputError(f"{path} is not a regular file, or is a link that leads nowhere.")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path} cannot be read: permission denied.")
    if path.stat().st_size == 0:
        raise InputError(f"{path} is empty. Remove it, or copy it again.")
