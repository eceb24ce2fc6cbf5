"""The TFLite that a build ships, and what stands in for it. Plain data, which a report can hold."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from inspector.notes import Note, Wording
from inspector.targets.release.packages import Tool, age_of, with_flex_of
from inspector.versioning.support import support_for
from inspector.versioning.support_table import Support


class BuildNote(Wording):
    RANGE = "{written} was taken as {version}, the newest version that it allows among those known here."
    LOCKED = "The version of {package} is from {lock}."
    RELOCATED = "{old} only points to {new}."
    BROUGHT = "{library} depends on {runtime}, and Gradle takes the highest version that is asked for."
    SEVERAL = "It names more than one TFLite, so the model has to pass on each."
    NOT_JUDGED = "Not judged: {name}. {why}"
    LITERT_NUMBERS = "That LiteRT for Android matches the wheel of the same number is unconfirmed."
    FLEX_MISMATCH = "That {flex} works beside {runtime} is unconfirmed: their versions differ."
    PLUGIN = "tflite_flutter {version} bundles {runtime} on {platform}{doubt}."
    ONE_PLATFORM = "Only {platform} was judged, since the project has no folder for {other}."
    DATED = "The TFLite in {name} was dated from its strings as {span}. The model has to pass on each."
    DATED_EXACTLY = "The TFLite in {name} was dated from its strings as {span}."
    DATED_LOOSELY = (
        "The library holds little of TFLite, or its evidence disagrees, so this date may be wrong."
    )
    OPEN_ENDED = "The library may be {direction} than every release that was sampled."
    UNREAD = "Not read: {members}."
    SELECTIVE = "A build that was made for chosen models has fewer kernels. For one, give its op list."
    FLEX_FOUND = "The Flex delegate is in {names}."


@dataclass(frozen=True, kw_only=True)
class StandIn:
    """One TFLite that the build may ship, and the measured runtime that answers for it."""

    title: str
    """Such as 'org.tensorflow:tensorflow-lite:2.9.0'."""
    runtime: str
    flex: str | None = None
    """The release whose Flex ops it is taken to have."""
    tool: Tool | None = None
    """What builds it, where that is known."""
    package: str = ""
    version: str = ""
    plugin: str = ""
    """The version of tflite_flutter that brings it."""
    is_itself: bool = False
    """Whether the runtime is this very wheel."""
    doubt: str = ""
    """For a TFLite that the build only might ship, why it might. Its findings are warnings."""

    @property
    def support(self) -> Support:
        measured = with_flex_of(support_for(self.runtime), self.flex)
        return replace(measured, name=self.title, exact=self.is_itself)


@dataclass(frozen=True)
class Build:
    name: str
    stand_ins: tuple[StandIn, ...]
    notes: tuple[Note, ...] = ()

    @property
    def judged(self) -> list[StandIn]:
        """Those on which a model has to pass, oldest first."""
        certain = [each for each in self.stand_ins if not each.doubt]
        return sorted(certain, key=lambda each: age_of(each.support))

    def with_text_changed(self, change: Callable[[str], str]) -> "Build":
        """`change` gets all the text that may hold the name of a user's file."""
        stand_ins = tuple(replace(each, title=change(each.title)) for each in self.stand_ins)
        notes = tuple(_note(note.kind, change(note)) for note in self.notes)
        return Build(change(self.name), stand_ins, notes)


def build_as_data(build: Build) -> dict[str, Any]:
    return {
        "name": build.name,
        "stand_ins": list(map(asdict, build.stand_ins)),
        "notes": [[note.kind.name, str(note)] for note in build.notes],
    }


def build_from_data(data: Mapping[str, Any]) -> Build:
    stand_ins = tuple(StandIn(**fields) for fields in data["stand_ins"])
    if all(each.doubt for each in stand_ins):
        raise ValueError("a build has no runtime")
    return Build(data["name"], stand_ins, tuple(_note(BuildNote[kind], text) for kind, text in data["notes"]))


def _note(kind: Wording, text: str) -> Note:
    note = Note(text)
    note.kind = kind
    return note
