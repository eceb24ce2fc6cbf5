"""Applying patches/wheel-edits.toml to the official wheel.

A new wheel is written: installed files may be hard links, and editing one could change the stock runtime.
"""

import base64
import csv
import hashlib
import io
import tomllib
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspector.errors import BuildError
from inspector.files import atomic_write, bundled_folder


def read_edits() -> dict[str, Any]:
    return tomllib.loads((bundled_folder("patches") / "wheel-edits.toml").read_text(encoding="utf-8"))


def patch_wheel(official: Path, folder: Path, edits: dict[str, Any]) -> Path:
    """Write the patched wheel into `folder`. Anything unexpected is refused, and nothing is written."""
    with official.open("rb") as file:
        _require_hash(
            str(official), hashlib.file_digest(file, "sha256").hexdigest(), edits["wheel"]["sha256"]
        )
    return tag_wheel(
        official, folder, edits["wheel"]["local_version"], edits["library"], edits["wheel"]["name"]
    )


def tag_wheel(
    original: Path, folder: Path, tag: str, edited: Sequence[dict[str, Any]] = (), name: str | None = None
) -> Path:
    """Copy a wheel with a local version tag, editing libraries on the way. `name` is its proper file name."""
    project, version, platform = (name or original.name).split("-", 2)
    local = f"{version}+{tag}"
    old_info, new_info = (f"{project}-{number}.dist-info/" for number in (version, local))
    libraries = {library["path"]: library for library in edited}
    target = folder / f"{project}-{local}-{platform}"
    with (
        zipfile.ZipFile(original) as source,
        atomic_write(target, failure=BuildError) as file,
        zipfile.ZipFile(file, "w") as wheel,
    ):
        if missing := libraries.keys() - set(source.namelist()):
            raise BuildError(f"{original} lacks {', '.join(sorted(missing))}.")
        record = []
        for entry in source.infolist():
            if entry.is_dir() or entry.filename == old_info + "RECORD":
                continue
            content = source.read(entry)
            if entry.filename in libraries:
                content = _edit_library(content, libraries[entry.filename])
            elif entry.filename == old_info + "METADATA":
                content = content.replace(f"\nVersion: {version}".encode(), f"\nVersion: {local}".encode(), 1)
            copy = zipfile.ZipInfo(entry.filename.replace(f"{project}-{version}.", f"{project}-{local}."))
            copy.external_attr = entry.external_attr
            wheel.writestr(copy, content, zipfile.ZIP_DEFLATED, compresslevel=1)
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            record.append((copy.filename, f"sha256={digest}", len(content)))
        listing = io.StringIO()
        csv.writer(listing, lineterminator="\n").writerows([*record, (new_info + "RECORD", "", "")])
        wheel.writestr(zipfile.ZipInfo(new_info + "RECORD"), listing.getvalue(), zipfile.ZIP_DEFLATED)
    return target


def _edit_library(content: bytes, library: dict[str, Any]) -> bytes:
    _require_hash(library["path"], hashlib.sha256(content).hexdigest(), library["sha256"])
    edited = bytearray(content)
    for edit in library["edit"]:
        before, after = bytes.fromhex(edit["before"]), bytes.fromhex(edit["after"])
        site = slice(edit["offset"], edit["offset"] + len(before))
        if edited[site] != before or len(after) != len(before):
            raise BuildError(
                f"{library['path']} holds {edited[site].hex()} at {edit['offset']:#x}, where the edit for "
                f"{edit['source']} replaces {edit['before']} with {edit['after']}."
            )
        edited[site] = after
    return bytes(edited)


def _require_hash(name: str, found: str, expected: str) -> None:
    if found != expected:
        raise BuildError(
            f"{name} is not the file that the edits are for: its SHA-256 is {found}, not {expected}."
        )
