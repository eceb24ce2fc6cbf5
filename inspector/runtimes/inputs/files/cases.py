"""The user's files as a stream of cases."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from inspector.errors import InputError
from inspector.model.signatures import Signature
from inspector.notes import Note, NoteKind
from inspector.runtimes.inputs.files.finding import FoundFile, LeftOut, short_labels
from inspector.runtimes.inputs.files.preprocess import Preprocess, PreprocessFunction
from inspector.runtimes.inputs.files.reader import Reader, Reading
from inspector.runtimes.inputs.files.routing import Router
from inspector.runtimes.inputs.files.selection import Entry, Selection, Source, names_files
from inspector.runtimes.inputs.fitting import Arrays, fit_case, input_name
from inspector.runtimes.inputs.seeded import seeded_cases
from inspector.wording import plural, some


def file_cases(
    given: Any,
    signature: Signature,
    preprocess: Preprocess | PreprocessFunction | None,
    notes: list[Note],
    *,
    seed: int = 0,
    shapes: Mapping[str, Sequence[int]] | None = None,
) -> "FileCases | None":
    """None if `given` names no file and holds no PIL image. An iterator is not looked into: pass a list.

    The files are found now, and read during iteration. `seed` and `shapes` are for inputs that get no file.
    """
    if not names_files(given, signature, callable(preprocess)):
        return None
    router = Router(signature, preprocess)
    selection = Selection(given, router)
    router.check_settings_are_used(source.reader for entry in selection.entries for source in entry.sources)
    return FileCases(selection, signature, notes, seed, shapes or {})


class FileCases:
    """Yields each case's label and its fitted arrays, reading one file at a time. It can be iterated again.

    The notes gain what was left out at once, and what was assumed when an iteration ends.
    """

    def __init__(
        self,
        selection: Selection,
        signature: Signature,
        notes: list[Note],
        seed: int,
        shapes: Mapping[str, Sequence[int]],
    ) -> None:
        self._entries = selection.entries
        self._signature = signature
        self._notes = notes
        self._seed = seed
        self._shapes = {input_name(signature, key): shape for key, shape in shapes.items()}
        contents = [source.content for entry in self._entries for source in entry.sources]
        self.file_count = len(contents)
        """A PIL image counts as a file."""
        self.files_done = 0
        """How many of them this iteration has finished, for a progress bar."""
        self._labels = short_labels([content for content in contents if isinstance(content, FoundFile)])
        for reason, files in selection.left_out.items():
            self._note_left_out(reason, files)

    def __iter__(self) -> Iterator[tuple[str, Arrays]]:
        self.files_done = 0
        tally = _Tally(self._signature)
        without_cases: list[FoundFile] = []
        case_count = 0
        for number, entry in enumerate(self._entries, 1):
            if not entry.sources:
                yield f"case {number}", fit_case(self._signature, entry.values, self._notes)
                case_count += 1
                continue
            label = " + ".join(self._label(source, number) for source in entry.sources)
            first_case = case_count
            for readings in _read_together(entry.sources, label):
                if case_count == first_case:
                    tally.add(entry, readings)
                place = max((reading.place for reading in readings), key=len)
                yield label + place, self._case(entry, readings, label + place, case_count)
                case_count += 1
            if case_count == first_case:
                without_cases += [
                    each.content for each in entry.sources if isinstance(each.content, FoundFile)
                ]
            self.files_done += len(entry.sources)
        if not case_count:
            raise InputError(f"`preprocess` yielded no case for any of {plural(self.file_count, 'file')}.")
        self._note_left_out(LeftOut.NO_CASES, without_cases)
        for note in tally.notes():
            self._add(note)

    def _label(self, source: Source, number: int) -> str:
        if isinstance(source.content, FoundFile):
            return self._labels[source.content.path]
        return f"picture {number}"

    def _case(self, entry: Entry, readings: list[Reading], label: str, index: int) -> Arrays:
        values = dict(entry.values)
        for reading in readings:
            values |= reading.values
        try:
            if missing := _missing_inputs(self._signature, values):
                values |= self._seeded(missing, index)
            return fit_case(self._signature, values, self._notes)
        except InputError as error:
            raise InputError(f"{label}: {error}") from None

    def _seeded(self, names: list[str], index: int) -> Arrays:
        part = replace(self._signature, inputs={name: self._signature.inputs[name] for name in names})
        shapes = {name: shape for name, shape in self._shapes.items() if name in names}
        [case] = seeded_cases(part, 1, self._seed + index, shapes)
        return case

    def _note_left_out(self, reason: LeftOut, files: list[FoundFile]) -> None:
        if files:
            names = [label.rpartition("/")[2] for label in short_labels(files).values()]
            self._add(
                NoteKind.FILES_SKIPPED(
                    count=plural(len(names), "file"), reason=reason.value, names=some(names)
                )
            )

    def _add(self, note: Note) -> None:
        if note not in self._notes:
            self._notes.append(note)


def _read_together(sources: tuple[Source, ...], label: str) -> Iterator[list[Reading]]:
    """One reading of each source at a time. One that has only one repeats it, as a picture beside sound."""
    streams = [source.reader.read(_path_or_image(source)) for source in sources]
    current: list[Reading] = []
    ended_after_one: set[int] = set()
    for step in count():
        following = [next(stream, None) for stream in streams]
        ended = {place for place, reading in enumerate(following) if reading is None}
        if len(ended) == len(streams) or (ended and step == 0):
            return
        if step == 1:
            ended_after_one = ended
        if ended != ended_after_one:
            raise InputError(f"{label}: these files are paired, but give different numbers of cases.")
        current = [reading or current[place] for place, reading in enumerate(following)]
        yield current


def _path_or_image(source: Source) -> Path | Any:
    return source.content.path if isinstance(source.content, FoundFile) else source.content


def _missing_inputs(signature: Signature, keys: Mapping[Any, Any]) -> list[str]:
    fed = {input_name(signature, key) for key in keys}
    return [name for name in signature.inputs if name not in fed]


class _Tally:
    """Which inputs each reader fed. Only reading shows that for an array file or a function."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._counts: Counter[tuple[Reader, str]] = Counter()
        self._seeded: dict[Reader, set[str]] = defaultdict(set)

    def add(self, entry: Entry, readings: list[Reading]) -> None:
        fed = set(entry.values)
        for source, reading in zip(entry.sources, readings, strict=True):
            names = [input_name(self._signature, key) for key in reading.values]
            self._counts.update((source.reader, name) for name in names)
            fed.update(names)
        self._seeded[entry.sources[0].reader] |= self._signature.inputs.keys() - fed

    def notes(self) -> Iterator[Note]:
        for (reader, name), files in self._counts.items():
            steps = ", ".join(reader.steps())
            if seeded := sorted(self._seeded[reader]):
                steps += f"; seeded values for {some(seeded, repr)}"
            yield NoteKind.FILES_READ(files=plural(files, reader.noun), name=name, steps=steps)
