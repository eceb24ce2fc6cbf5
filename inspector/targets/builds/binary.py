"""A built app or a library as a target, dated by `fingerprint`."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from inspector.errors import InputError
from inspector.notes import Note
from inspector.targets.builds.build import Build, BuildNote, StandIn
from inspector.targets.release.packages import ANDROID_TFLITE, Tool
from inspector.versioning.fingerprint import Fingerprint, fingerprint
from inspector.versioning.support import release_span, releases, releases_that, support_for
from inspector.wording import some

_TOOLS: dict[str, Tool] = {
    **dict.fromkeys((".apk", ".apks", ".xapk", ".aab", ".aar"), "Gradle"),
    **dict.fromkeys((".ipa", ".framework", ".xcframework"), "CocoaPods"),
    ".whl": "pip",
}


def from_binary(path: Path) -> Build:
    if not path.is_file():
        return _dated(path)
    status = path.stat()
    return _remembered(path.absolute(), status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=8)
def _remembered(path: Path, *_state: int) -> Build:
    """An app takes seconds to read, and the shell asks about its target twice."""
    return _dated(path)


def _dated(path: Path) -> Build:
    found = fingerprint(path)
    if found.earliest is None or found.latest is None:
        raise InputError(f"{path.name} cannot be used as a target. {found.why_undated}")
    # The Flex library may be of another release. It holds the interpreter too only if no other does.
    interpreters = [part for part in found.parts if part.name not in found.flex_libraries]
    spans = [(part.earliest, part.latest) for part in interpreters] or [(found.earliest, found.latest)]
    candidates = [name for name in releases() if any(name in _between(*span) for span in spans)]
    if found.or_later and releases()[-2] in candidates:
        candidates.append(releases()[-1])  # LiteRT has gone on from the last TensorFlow
    stand_ins = tuple(
        StandIn(
            title=f"{path.name} (as {release})" if len(candidates) > 1 else path.name,
            runtime=ANDROID_TFLITE.stand_in(release.removeprefix("tf-")) or release,
            flex=_flex_release(found, release),
            tool=_TOOLS.get(path.suffix.lower()),
        )
        for release in candidates
    )
    return Build(path.name, stand_ins, tuple(_notes(found, candidates)))


def _between(first: str, last: str) -> tuple[str, ...]:
    return releases()[releases().index(first) : releases().index(last) + 1]


def _flex_release(found: Fingerprint, interpreter: str) -> str | None:
    if not found.flex_libraries:
        return None
    release = next((part.earliest for part in found.parts if part.name in found.flex_libraries), interpreter)
    if support_for(release).flex:
        return release
    # That release's wheel has no delegate to ask, so the nearest one that has answers for it.
    place = releases().index
    return min(releases_that(lambda each: each.flex), key=lambda name: abs(place(name) - place(release)))


def _notes(found: Fingerprint, candidates: list[str]) -> Iterator[Note]:
    dated = BuildNote.DATED if len(candidates) > 1 else BuildNote.DATED_EXACTLY
    yield dated(name=found.path.name, span=release_span(candidates))
    if found.is_tentative or (found.is_contradictory and not found.is_mixed):
        yield BuildNote.DATED_LOOSELY()
    if found.or_earlier:
        yield BuildNote.OPEN_ENDED(direction="older")
    if found.or_later:
        yield BuildNote.OPEN_ENDED(direction="newer")
    if found.flex_libraries:
        yield BuildNote.FLEX_FOUND(names=some(found.flex_libraries))
    if found.skipped:
        yield BuildNote.UNREAD(members=some(found.skipped))
    yield BuildNote.SELECTIVE()
