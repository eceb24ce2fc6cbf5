"""What to write in the build file, for a target that came from one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from inspector.notes import Remedy, RemedyKind
from inspector.targets.builds.build import StandIn
from inspector.targets.builds.flutter import BUNDLED, PLUGIN
from inspector.targets.builds.libraries import RUNTIME_PACKAGES
from inspector.targets.release.advice import Advice, Test, count_obstacles, use
from inspector.targets.release.packages import (
    ANDROID_LITERT,
    ANDROID_TFLITE,
    FLEX,
    IOS_TFLITE,
    LITERT_WHEEL,
    RUNTIMES,
    TENSORFLOW,
    TFLITE_RUNTIME,
    Offer,
    Tool,
    age_of,
    offers,
    runtime_offers,
)
from inspector.versioning.needs import ModelNeeds
from inspector.versioning.support import releases_that, support_for
from inspector.versioning.support_table import Support

_in_runtime = RemedyKind.CHANGE_RUNTIME

_FORCE_LOAD = "The pod also needs the linker flag `-force_load`, with the path of its framework."
_NOT_THROUGH_C = "tflite_flutter calls the C API, which is reported not to find that library by itself."
_PLATFORMS: dict[Tool, str] = {"Gradle": "Android", "CocoaPods": "iOS"}
_PLUGIN_FILES: dict[Tool, str] = {"Gradle": "android/build.gradle", "CocoaPods": "ios/tflite_flutter.podspec"}


class BuildAdvice(Advice):
    def __init__(self, needs: ModelNeeds, stand_in: StandIn, tool: Tool) -> None:
        self._needs = needs
        self._stand_in = stand_in
        self._tool = tool
        self._package = RUNTIME_PACKAGES.get(stand_in.package)
        self._obstacles: dict[str, int] = {}

    def upgrade(self, fixed_by: Test, *, is_alternative: bool) -> Iterator[Remedy]:
        lead = use(is_alternative)
        if self._stand_in.plugin:
            lead = f"For {_PLATFORMS[self._tool]}, you can {'instead ' if is_alternative else ''}use"
        if self._stand_in.plugin and (version := self._later_plugin(fixed_by)):
            yield _in_runtime(f"{lead} `{PLUGIN}: ^{version}` in pubspec.yaml.")
            return
        candidates = offers(TENSORFLOW) if self._package is TENSORFLOW else runtime_offers(self._tool)
        offer = self._best([each for each in candidates if fixed_by(each.support)])
        if offer is None:
            if releases_that(fixed_by):
                yield _in_runtime(f"No known package is new enough. {RUNTIMES[self._tool][-1].end_text}")
        elif self._stand_in.plugin:
            yield _in_runtime(
                f"{lead} a copy of the plugin, under `dependency_overrides`, with "
                f"{offer.package.name} {offer.version} in its {_PLUGIN_FILES[self._tool]}: no version of "
                f"{PLUGIN} bundles a TFLite that is new enough there."
            )
        else:
            yield _in_runtime(f"{lead} `{self._spelling(offer)}`.")
            yield from map(_in_runtime, self._consequences(offer))

    def _best(self, passing: Sequence[Offer]) -> Offer | None:
        """Of those that leave the fewest obstacles in the whole model, the smallest step up."""
        age = age_of(self._stand_in.support)

        def rank(offer: Offer) -> tuple[int, bool, bool]:
            is_older = age_of(offer.support) < age
            return self._obstacles_on(offer.support), is_older, offer.package is not self._package

        return min(passing, key=rank, default=None)

    def _obstacles_on(self, support: Support) -> int:
        if support.name not in self._obstacles:
            self._obstacles[support.name] = count_obstacles(self._needs, support)
        return self._obstacles[support.name]

    def _later_plugin(self, fixed_by: Test) -> str | None:
        for row in BUNDLED:
            runtime = row.package.stand_in(row.version)
            is_other = row.package.tool == self._tool and self._stand_in.plugin not in row.plugin_versions
            if is_other and row.is_confirmed and runtime and fixed_by(support_for(runtime)):
                return row.plugin_versions[-1]
        return None

    def _spelling(self, offer: Offer) -> str:
        """Under the name that the user has, such as TensorFlowLiteObjC or tensorflow-cpu."""
        if offer.package is self._package:
            return replace(offer.package, name=self._stand_in.package).spelling(offer.version)
        return offer.spelling

    def _consequences(self, offer: Offer) -> Iterator[str]:
        if offer.package is ANDROID_LITERT and self._package is not ANDROID_LITERT:
            yield (
                f"{ANDROID_TFLITE.name} ends at {ANDROID_TFLITE.versions[-1]}, and LiteRT continues it. Its "
                "-gpu and -support artifacts become litert-gpu and litert-support."
            )
        if offer.package is LITERT_WHEEL and self._package is TFLITE_RUNTIME:
            yield (
                f"{TFLITE_RUNTIME.name} ends at {TFLITE_RUNTIME.versions[-1]}, and LiteRT continues it. "
                "Import `ai_edge_litert.interpreter`."
            )
        if self._stand_in.flex and offer.package in (ANDROID_TFLITE, IOS_TFLITE):
            yield f"Give {FLEX[self._tool].name} the same version."

    def missing_flex(self, op: str) -> Iterator[Remedy]:
        package = FLEX[self._tool]
        running = [offer for offer in offers(package) if offer.support.runs_flex(op)]
        if not running:
            return
        if package is TENSORFLOW:
            yield _in_runtime(f"Or use `{running[-1].spelling}` and its `tf.lite.Interpreter`.")
            return
        own = self._own_flex_version(op)
        if own:
            yield _in_runtime(f"Or add `{package.spelling(own)}`.")
        elif self._stand_in.runtime.startswith("litert"):
            yield _in_runtime(f"Or add `{running[-1].spelling}`. That it works beside LiteRT is unconfirmed.")
        else:
            yield _in_runtime(f"Or use `{running[-1].spelling}`, beside a TFLite of the same version.")
        if self._tool == "CocoaPods":
            yield _in_runtime(_FORCE_LOAD)
        if self._stand_in.plugin:
            yield _in_runtime(_NOT_THROUGH_C)

    def _own_flex_version(self, op: str) -> str | None:
        """The runtime's own version, if the Flex library of that number exists and has the op."""
        version, package = self._stand_in.version, FLEX[self._tool]
        release = package.stand_in(version) if version and self._package is not ANDROID_LITERT else None
        return version if release and support_for(release).runs_flex(op) else None

    def present_flex(self, op: str, target: str) -> tuple[str, Remedy]:
        if self._tool == "pip":
            return super().present_flex(op, target)
        reason = (
            f"It runs through the Flex delegate, which this build has. {self._stand_in.flex} has a kernel "
            "for it on a desktop, but the library for phones holds only a part of those kernels."
        )
        remedy = f"Try it on a device, or replace {op} with builtin ops, which makes the app much smaller."
        if self._tool == "CocoaPods":
            remedy += f" {_FORCE_LOAD}"
        return reason, RemedyKind.CHANGE_APPLICATION(remedy)
