"""The builds of TFLite Micro that are known. It has no releases, only a wheel for each day with a change."""

from inspector.errors import UnknownRuntimeError

NEWEST = "micro"
BUILDS = {
    "micro-2023.12": "0.dev20231221005749",
    "micro-2024.06": "0.dev20240624135632",
    "micro-2024.12": "0.dev20241223180107",
    "micro-2025.12": "0.dev20251210174019",
    NEWEST: "0.dev20261023182759",
}
"""The version of the `tflite-micro` wheel for each name, oldest first."""


def date_of(build: str) -> str:
    digits = BUILDS[build].removeprefix("0.dev")
    return f"{digits[:4]}-{digits[4:6]}-{digits[6:8]}"


def require_build(name: str) -> None:
    if name not in BUILDS:
        raise UnknownRuntimeError(
            f"There is no build {name!r} of TFLite Micro. The builds are: {', '.join(BUILDS)} "
            f"(of {date_of(NEWEST)}). Choose the last one that is not newer than your firmware's copy."
        )
