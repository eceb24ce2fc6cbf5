"""From the user's `cases` to the files of each case. No picture or sound is opened here."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from inspector.errors import InputError
from inspector.model.signatures import Signature
from inspector.runtimes.inputs.files.finding import FoundFile, Kind, LeftOut, find_files
from inspector.runtimes.inputs.files.reader import Reader
from inspector.runtimes.inputs.files.routing import Router
from inspector.runtimes.inputs.fitting import check_shape, input_name
from inspector.wording import plural, some


@dataclass(frozen=True)
class Source:
    content: Any
    """A FoundFile, or a PIL image."""
    reader: Reader


@dataclass(frozen=True)
class Entry:
    """One case, or several if its files give several. With no sources, `values` is a whole case."""

    sources: tuple[Source, ...] = ()
    values: Any = field(default_factory=dict)


def is_pil_image(value: Any) -> bool:
    # Nobody can hold one unless Pillow is loaded, so it need not be loaded to ask.
    module = sys.modules.get("PIL.Image")
    return module is not None and isinstance(value, module.Image)


def names_files(given: Any, signature: Signature, has_function: bool) -> bool:
    if isinstance(given, list | tuple):
        return any(_item_names_files(item, signature, has_function) for item in given)
    return isinstance(given, str) or _item_names_files(given, signature, has_function)


def _item_names_files(item: Any, signature: Signature, has_function: bool) -> bool:
    if isinstance(item, Mapping):
        return any(_value_names_files(key, value, signature) for key, value in item.items())
    if isinstance(item, str):
        return has_function or [tensor.dtype for tensor in signature.inputs.values()] != ["string"]
    return isinstance(item, os.PathLike) or is_pil_image(item)


def _value_names_files(key: str | int, value: Any, signature: Signature) -> bool:
    if isinstance(value, list | tuple) and value:
        value = value[0]
    if isinstance(value, str):
        return signature.inputs[input_name(signature, key)].dtype != "string"
    return isinstance(value, os.PathLike) or is_pil_image(value)


class Selection:
    """The `entries` that `given` stands for, and the files that were `left_out`."""

    def __init__(self, given: Any, router: Router) -> None:
        self._router = router
        self.left_out: dict[LeftOut, list[FoundFile]] = defaultdict(list)
        self.entries: list[Entry] = []
        if isinstance(given, str):
            self.entries = [Entry((source,)) for source in self._sources([given], None)[0]]
        else:
            self._add_items(given if isinstance(given, list | tuple) else [given])

    def _add_items(self, items: list[Any] | tuple[Any, ...]) -> None:
        has_function = self._router.function is not None
        places = {
            place
            for place, item in enumerate(items)
            if _item_names_files(item, self._router.signature, has_function)
        }
        # The paths are judged together: a shell turns photos/* into a list, with the README in it.
        locations = {place: items[place] for place in sorted(places) if not isinstance(items[place], Mapping)}
        sources = dict(zip(locations, self._sources(list(locations.values()), None), strict=True))
        for place, item in enumerate(items):
            if place in sources:
                self.entries += [Entry((source,)) for source in sources[place]]
            elif place in places:
                self.entries += self._paired(item)
            else:
                self.entries.append(Entry(values=item))

    def _paired(self, item: Mapping[str | int, Any]) -> list[Entry]:
        """The first files of all inputs, then the second ones. A sole file or a value is in every case."""
        signature = self._router.signature
        columns: dict[str, list[Source]] = {}
        values = {}
        for key, value in item.items():
            name = input_name(signature, key)
            if name in columns or name in values:
                raise InputError(f"Input {name!r} was given twice, under two names.")
            if _value_names_files(key, value, signature):
                locations = list(value) if isinstance(value, list | tuple) else [value]
                columns[name] = [source for found in self._sources(locations, name) for source in found]
            else:
                values[name] = value
        count = max(map(len, columns.values()))
        if any(len(column) not in (1, count) for column in columns.values()):
            counts = ", ".join(f"{name!r} has {len(column):,}" for name, column in columns.items())
            raise InputError(f"Files are paired in order, so the inputs need as many each, but {counts}.")
        return [
            Entry(tuple(column[row % len(column)] for column in columns.values()), values)
            for row in range(count)
        ]

    def _sources(self, locations: list[Any], name: str | None) -> list[list[Source]]:
        """For each location, what is read from it for the input of that name, or for any."""
        found = [self._contents(location) for location in locations]
        files = [content for contents in found for content in contents if isinstance(content, FoundFile)]
        reasons = self._reasons_to_leave_out(files, name)
        for file, reason in reasons.items():
            self.left_out[reason].append(file)
        sources = [
            [self._source(each, name) for each in contents if is_pil_image(each) or each not in reasons]
            for contents in found
        ]
        if locations and not any(sources):
            raise InputError(_nothing_to_read(locations, files))
        return sources

    def _contents(self, location: Any) -> list[Any]:
        if is_pil_image(location):
            return [location]
        if not isinstance(location, str | os.PathLike):
            raise InputError(f"A list of files for one input also holds a {type(location).__name__}.")
        files, hidden = find_files(location)
        self.left_out[LeftOut.HIDDEN] += hidden
        return files

    def _source(self, content: Any, name: str | None) -> Source:
        kind = content.kind if isinstance(content, FoundFile) else Kind.PICTURE
        return Source(content, self._router.reader(kind, name))

    def _reasons_to_leave_out(self, files: list[FoundFile], name: str | None) -> dict[FoundFile, LeftOut]:
        unknown = {file: LeftOut.SUFFIX for file in files if file.kind is None}
        if self._router.function:
            # The function may read any format. Only beside files that we know are the others taken for notes.
            known_folders = {file.folder for file in files if file.kind}
            return {f: why for f, why in unknown.items() if not f.is_named and f.folder in known_folders}

        counts = Counter(file.kind for file in files if file.kind)
        if len(counts) < 2:
            return unknown
        taken = [kind for kind in counts if kind is not Kind.ARRAY and self._router.takes(kind, name)]
        others = [file for file in files if file.kind and file.kind not in taken]
        unsuited = [file for file in others if file.kind is not Kind.ARRAY or not self._fits(file, name)]
        if len(unsuited) == counts.total():
            # Nothing suits, so the most common kind stays, and its reader says why not.
            [(most_common, _)] = counts.most_common(1)
            unsuited = [file for file in unsuited if file.kind is not most_common]
        return unknown | dict.fromkeys(unsuited, LeftOut.UNSUITED)

    def _fits(self, file: FoundFile, name: str | None) -> bool:
        """An array file among pictures may be one more case, or may be their labels."""
        signature = self._router.signature
        try:
            reading = next(self._router.reader(Kind.ARRAY, name).read(file.path))
            for key, array in reading.values.items():
                check_shape("", signature.inputs[input_name(signature, key)], array.shape)
        except InputError:
            return False
        return True


def _nothing_to_read(locations: list[Any], files: list[FoundFile]) -> str:
    where = some(locations, os.fspath, limit=3)
    if not files:
        return f"There are no files in {where}, other than hidden ones."
    suffixes = sorted({file.path.suffix.lower() or "no suffix" for file in files})
    return (
        f"Nothing in {where} can be read: found {plural(len(files), 'file')} ({some(suffixes)}). "
        "Pictures, WAV, FLAC, MP3 and OGG sound, and .npy and .npz files are read. For other formats, "
        "convert the files, or pass `preprocess` a function that reads one."
    )
