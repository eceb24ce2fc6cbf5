"""What each library that a build file may name means for its TFLite."""

from fnmatch import fnmatchcase

from inspector.targets.release.packages import (
    ANDROID_FLEX,
    ANDROID_LITERT,
    ANDROID_TFLITE,
    IOS_FLEX,
    IOS_TFLITE,
    LITERT_WHEEL,
    TENSORFLOW,
    TFLITE_RUNTIME,
    Package,
)

RUNTIME_PACKAGES: dict[str, Package] = {
    **{
        each.name: each for each in (ANDROID_TFLITE, ANDROID_LITERT, TFLITE_RUNTIME, LITERT_WHEEL, TENSORFLOW)
    },
    **{f"TensorFlowLite{language}": IOS_TFLITE for language in ("Swift", "ObjC", "C")},
    **{f"tensorflow-{kind}": TENSORFLOW for kind in ("cpu", "gpu", "aarch64", "cpu-aws", "macos", "intel")},
}
FLEX_PACKAGES = {each.name: each for each in (ANDROID_FLEX, IOS_FLEX)}

RELOCATED = {"2.17.0": "1.0.1"}
"""Versions of org.tensorflow:tensorflow-lite that hold only a pointer to LiteRT. Source: their POM."""

SUPPORT_LIBRARY = "org.tensorflow:tensorflow-lite-support"
SUPPORT_DEPENDS_ON = {"0.2.0": "2.4.0", "0.4.1": "2.9.0"}
"""From the POMs, as mvnrepository.com shows them. Those of the other versions were not seen."""

LITERT_1_MAY_BE = "tf-2.17"
"""tensorflow/flutter-tflite issue 308 calls LiteRT 1.4.0 for Android a runtime of that age. Unconfirmed."""

_OWN_COPY = "It has a TFLite of its own inside, whose version is not known here. Check the built app."
_NIGHTLY = "It is a nightly build, which its version does not date. Check the built app or the library."
_OTHER_PLUGIN = "Which TFLite this plugin bundles is not known here. Check the built app."

_UNKNOWN = {
    "com.google.android.gms:play-services-tflite*": (
        "Google Play services supplies this TFLite and updates it on the device, so neither a build file nor "
        "the app tells its version. It takes no custom ops. `check_releases`, or `check` with no target "
        "in the shell, says which releases load the model."
    ),
    "*:*-support": (
        "It may depend on a TFLite, whose version is not known here. `gradlew dependencies` shows which "
        "version Gradle chose: give that coordinate, or the built app."
    ),
    "org.tensorflow:tensorflow-lite-task-*-play-services": "It takes its TFLite from Google Play services.",
    "org.tensorflow:tensorflow-lite-task-*": _OWN_COPY,
    "com.google.mediapipe:tasks-*": _OWN_COPY,
    "com.google.mlkit:*-custom": _OWN_COPY,
    "TensorFlowLiteTask*": _OWN_COPY,
    "MediaPipeTasks*": _OWN_COPY,
    "tflite-support": _OWN_COPY,
    "mediapipe": _OWN_COPY,
    "LiteRT*": _NIGHTLY,
    "tf-nightly*": _NIGHTLY,
    "tflite-runtime-nightly": _NIGHTLY,
    "ai-edge-litert-nightly": _NIGHTLY,
    "flutter_litert": _OTHER_PLUGIN,
    "flutter_tflite": _OTHER_PLUGIN,
    "tflite_v2": _OTHER_PLUGIN,
    "tflite_flutter_plus": _OTHER_PLUGIN,
}


def why_unknown(name: str) -> str | None:
    """For a library that runs models on a TFLite that its version does not tell."""
    return next((why for pattern, why in _UNKNOWN.items() if fnmatchcase(name, pattern)), None)
