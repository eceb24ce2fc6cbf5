"""The order of the atlas's runtimes: in lines of releases, each oldest first."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import groupby

from inspector.versioning.runtime_names import GPU_KERNELS, RuntimeName, parse_runtime_name

_FAMILIES = ("tf", "tflite-runtime", "litert", "micro")
_NUMBERED = re.compile(r"(.+?)-(\d+(?:\.\d+)*)")
_NEWEST = (10_000,)


@cache
def _place(runtime: str) -> tuple[str, str, str, tuple[int, ...]]:
    """Its platform, family, kernels and release."""
    name = parse_runtime_name(runtime)
    if match := _NUMBERED.fullmatch(name.base):
        family, release = match[1], tuple(map(int, match[2].split(".")))
    else:
        family, release = name.base, _NEWEST
    # The included LiteRT continues TensorFlow's line, as it does in `check` and `bisect`.
    return name.platform or "", "tf" if name.base == "litert" else family, name.suffix or "", release


def in_order(runtimes: Iterable[str]) -> list[str]:
    def key(runtime: str) -> tuple[object, ...]:
        platform, family, kernels, release = _place(runtime)
        position = _FAMILIES.index(family) if family in _FAMILIES else len(_FAMILIES)
        return kernels in GPU_KERNELS, platform, position, family, kernels, release

    return sorted(set(runtimes), key=key)


def lines(runtimes: Iterable[str]) -> list[list[str]]:
    """Releases of one package, with the same kernels and platform."""
    return [list(line) for _, line in groupby(in_order(runtimes), lambda runtime: _place(runtime)[:3])]


def stretches(chosen: Collection[str], ordered: Sequence[str]) -> list[list[str]]:
    """The chosen runtimes, in runs of neighbours."""
    return [list(run) for is_chosen, run in groupby(ordered, chosen.__contains__) if is_chosen]


def engine_of(runtime: str) -> str:
    _, family, kernels, _ = _place(runtime)
    if kernels in GPU_KERNELS:
        return "GPU"
    return "Micro" if family == "micro" else "TFLite"


def column_name(name: RuntimeName) -> str:
    """The table's spelling of a runtime: 'tf-2.10' for 'stock'."""
    kernels = f":{name.suffix}" if name.suffix else ""
    return name.runtime + kernels + (f"@{name.platform}" if name.platform else "")


def spans_text(chosen: Collection[str], runtimes: Iterable[str]) -> str:
    """Such as 'tf-2.3 to tf-2.9; tf-2.5 to tf-2.9 (optimized, reference)'."""
    settings: dict[str, list[str]] = {}
    for line in lines(runtimes):
        bases = [[parse_runtime_name(each).base for each in run] for run in stretches(chosen, line)]
        spans = ", ".join(" to ".join(dict.fromkeys([run[0], run[-1]])) for run in bases)
        if spans:
            settings.setdefault(spans, []).append(setting_of(line[0]))
    parts = [
        spans if names == ["default"] else f"{spans} ({', '.join(names)})"
        for spans, names in settings.items()
    ]
    return "; ".join(parts)


def setting_of(runtime: str) -> str:
    """Its kernels and platform, in a word or two."""
    platform, _, kernels, _ = _place(runtime)
    return f"{kernels} {platform}".strip() or "default"
