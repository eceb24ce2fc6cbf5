"""From the dependencies of a build to the runtimes that stand in for its TFLite."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from inspector.errors import InputError
from inspector.notes import Note
from inspector.targets.builds.build import Build, BuildNote, StandIn
from inspector.targets.builds.dependency import Dependency, gradle_constraints, named_versions
from inspector.targets.builds.flutter import BUNDLED, PLUGIN, PLUGIN_VERSIONS
from inspector.targets.builds.libraries import (
    FLEX_PACKAGES,
    LITERT_1_MAY_BE,
    RELOCATED,
    RUNTIME_PACKAGES,
    SUPPORT_DEPENDS_ON,
    SUPPORT_LIBRARY,
    why_unknown,
)
from inspector.targets.release.packages import (
    ANDROID_LITERT,
    ANDROID_TFLITE,
    TENSORFLOW,
    Package,
    minor_of,
    numbers_of,
)
from inspector.versioning.support import support_for

PLATFORMS = ("Android", "iOS")

_OLDER_IN_RANGE = "{written} also allows {version}, which an earlier install may have kept."
_OLDER_LITERT = f"LiteRT 1.x for Android is reported to be only as new as {LITERT_1_MAY_BE}."


def is_runtime(dependency: Dependency) -> bool:
    # A Flutter app's Podfile.lock lists the plugin as a pod, with a version that means nothing.
    is_plugin = (dependency.tool, dependency.name) == ("Flutter", PLUGIN)
    return is_plugin or dependency.name in RUNTIME_PACKAGES


def resolve(
    name: str | None,
    dependencies: Sequence[Dependency],
    notes: Sequence[Note] = (),
    platforms: Collection[str] = PLATFORMS,
) -> Build:
    """With no `name`, the build is named for what it depends on. `platforms` are those of a Flutter app."""
    resolver = _Resolver(list(dict.fromkeys(dependencies)), list(notes))
    runtimes = resolver.runtimes()
    found: list[StandIn] = []
    for dependency in runtimes:
        if dependency.tool == "Flutter":
            found += resolver.plugin(dependency, platforms)
        else:
            found += resolver.package(dependency)
    # Pods that come together, such as TensorFlowLiteSwift and TensorFlowLiteC, are one TFLite.
    distinct: dict[object, StandIn] = {}
    for each in found:
        distinct.setdefault((each.runtime, each.tool, each.flex, each.doubt), each)
    stand_ins = tuple(distinct.values())
    judged = [each for each in stand_ins if not each.doubt]
    if len(judged) > 1 and len(runtimes) > 1:
        resolver.notes.append(BuildNote.SEVERAL())
    title = (
        f"{PLUGIN} {judged[0].plugin}" if judged[0].plugin else " and ".join(each.title for each in judged)
    )
    return Build(name or title, stand_ins, tuple(dict.fromkeys(resolver.notes)))


class _Resolver:
    def __init__(self, dependencies: Sequence[Dependency], notes: list[Note]) -> None:
        self._dependencies = dependencies
        self.notes = notes

    def runtimes(self) -> list[Dependency]:
        """Those that decide which TFLite is shipped. There is at least one."""
        declared = list(filter(is_runtime, self._dependencies))
        # A package that is named with no version takes the one that another line gives it.
        versioned = {RUNTIME_PACKAGES.get(each.name) for each in declared if each.written}
        runtimes = [
            each for each in declared if each.written or RUNTIME_PACKAGES.get(each.name) not in versioned
        ]
        unknown = []
        for each in self._dependencies:
            if each.name == SUPPORT_LIBRARY and each.pin in SUPPORT_DEPENDS_ON:
                runtimes = self._with_support_library(runtimes, each)
            elif why := why_unknown(each.name):
                unknown.append((each, why))
        if runtimes:
            self.notes += [BuildNote.NOT_JUDGED(name=each.name, why=why) for each, why in unknown]
            return runtimes
        if unknown:
            raise InputError(f"It names {unknown[0][0].name}, and no TFLite itself. {unknown[0][1]}")
        raise InputError(
            f"It names no TFLite runtime, such as {ANDROID_TFLITE.name}, {ANDROID_LITERT.name}, "
            f"TensorFlowLiteSwift, {PLUGIN}, tflite-runtime or ai-edge-litert. Give the file or the line "
            "that does, or the built app."
        )

    def _with_support_library(self, runtimes: list[Dependency], library: Dependency) -> list[Dependency]:
        version = SUPPORT_DEPENDS_ON[library.pin or ""]
        kept = [each for each in runtimes if not _is_overruled(each, version)]
        if kept and kept == runtimes:
            return runtimes
        self.notes.append(BuildNote.BROUGHT(library=library, runtime=ANDROID_TFLITE.spelling(version)))
        return [*kept, Dependency("Gradle", ANDROID_TFLITE.name, version, gradle_constraints(version))]

    def package(self, dependency: Dependency) -> Iterator[StandIn]:
        package = RUNTIME_PACKAGES[dependency.name]
        versions = self._versions(dependency, _known_versions(package, dependency), package.end_text)
        for each in self._stand_ins(package, dependency.name, versions[-1]):
            yield replace(each, is_itself=each.is_itself and dependency.pin is not None)
        if doubt := _older_member(dependency, versions):
            older = next(self._stand_ins(package, dependency.name, versions[0]))
            yield replace(older, doubt=doubt, is_itself=False)

    def plugin(self, dependency: Dependency, platforms: Collection[str]) -> Iterator[StandIn]:
        known = (
            f"What it bundles is known for {PLUGIN_VERSIONS[0]} to {PLUGIN_VERSIONS[-1]}. In earlier "
            "versions, the app's author chose the library. Check the built app."
        )
        versions = self._versions(dependency, PLUGIN_VERSIONS, known)
        yield from self._bundled(versions[-1], platforms, "")
        if doubt := _older_member(dependency, versions):
            yield from self._bundled(versions[0], platforms, doubt)

    def _bundled(self, version: str, platforms: Collection[str], doubt: str) -> Iterator[StandIn]:
        for row in BUNDLED:
            if version not in row.plugin_versions or row.platform not in platforms:
                continue
            if not doubt:
                self.notes.append(
                    BuildNote.PLUGIN(
                        version=version,
                        runtime=f"{row.package.name} {row.version}",
                        platform=row.platform,
                        doubt="" if row.is_confirmed else " (unconfirmed for this version)",
                    )
                )
            for each in self._stand_ins(row.package, row.package.name, row.version):
                title = f"{PLUGIN} {version} on {row.platform}"
                yield replace(each, title=title, plugin=version, doubt=each.doubt or doubt)

    def _versions(self, dependency: Dependency, known: Sequence[str], limits: str) -> list[str]:
        """Those that it allows, oldest first. The tool takes the last, unless a lock file says otherwise."""
        if dependency.allowed is None or _is_nightly(dependency):
            given = f"as {dependency.written[:80]!r}" if dependency.written else "with no version"
            raise InputError(
                f"It gives {dependency.name} {given}, which does not tell which TFLite that is. For a "
                "variable, give the version itself. For a nightly build or a fork, give the built app or "
                "the library."
            )
        versions = sorted(filter(dependency.allows, dict.fromkeys(known)), key=Version)
        if not versions:
            raise InputError(f"No runtime that was measured matches {dependency}. {limits}")
        if dependency.pin is None:
            self.notes.append(BuildNote.RANGE(written=dependency, version=versions[-1]))
        return versions

    def _stand_ins(self, package: Package, name: str, version: str) -> Iterator[StandIn]:
        """The first is the one to judge by."""
        if package is ANDROID_TFLITE and version in RELOCATED:
            old, package, version = package.spelling(version), ANDROID_LITERT, RELOCATED[version]
            name = package.name
            self.notes.append(BuildNote.RELOCATED(old=old, new=package.spelling(version)))
        runtime = package.stand_in(version) or ""
        title = f"{name}:{version}" if package.tool == "Gradle" else f"{name} {version}"
        is_same_wheel = package.tool == "pip" and runtime.startswith(package.wheels[0])
        has_own_flex = package is TENSORFLOW and support_for(runtime).flex
        stand_in = StandIn(
            title=title,
            runtime=runtime,
            flex=runtime if has_own_flex else self._flex(package, version, title),
            tool=package.tool,
            package=name,
            version=version,
            is_itself=is_same_wheel and support_for(runtime).version == version,
        )
        yield stand_in
        if package is ANDROID_LITERT:
            self.notes.append(BuildNote.LITERT_NUMBERS())
            if (1, 1) <= numbers_of(version) < (2,):
                yield replace(stand_in, runtime=LITERT_1_MAY_BE, doubt=_OLDER_LITERT)

    def _flex(self, runtime: Package, version: str, title: str) -> str | None:
        for dependency in self._dependencies:
            package = FLEX_PACKAGES.get(dependency.name)
            if package is None or package.tool != runtime.tool:
                continue
            if dependency.allowed is None or _is_nightly(dependency):
                # It is there, so the ops that the runtime's own release has are the best that can be said.
                self.notes.append(BuildNote.FLEX_MISMATCH(flex=dependency, runtime=title))
                chosen = package.versions[-1] if runtime is ANDROID_LITERT else version
            else:
                chosen = self._versions(dependency, _known_versions(package, dependency), package.end_text)[
                    -1
                ]
                if minor_of(chosen) != minor_of(version) or runtime is ANDROID_LITERT:
                    self.notes.append(BuildNote.FLEX_MISMATCH(flex=dependency, runtime=title))
            return package.stand_in(chosen)
        return None


def _known_versions(package: Package, dependency: Dependency) -> list[str]:
    named = named_versions(dependency.allowed) if dependency.allowed else []
    last = numbers_of(minor_of(package.versions[-1]))
    if package.ending:
        named = [version for version in named if numbers_of(minor_of(version)) <= last]
    known = [version for version in (*package.versions, *named) if package.stand_in(version)]
    return [*known, *RELOCATED] if package is ANDROID_TFLITE else known


def _older_member(dependency: Dependency, versions: Sequence[str]) -> str:
    """Why the oldest version of a range matters. Only a lower bound promises that it works."""
    has_lower_bound = any(each.operator in (">=", ">", "~=") for each in dependency.allowed or ())
    if not has_lower_bound or minor_of(versions[0]) == minor_of(versions[-1]):
        return ""
    return _OLDER_IN_RANGE.format(written=dependency, version=versions[0])


def _is_overruled(dependency: Dependency, version: str) -> bool:
    if dependency.name != ANDROID_TFLITE.name or dependency.pin is None or "!!" in dependency.written:
        return False
    return Version(dependency.pin) < Version(version)


def _is_nightly(dependency: Dependency) -> bool:
    return "nightly" in dependency.written.lower()
