"""What each runtime accepts, as measured by `inspector.runtimes.probe.asking`.

The releases' table ships with the package. A registered runtime's is kept beside its registration.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path
from urllib.parse import quote, unquote

from inspector.errors import UnknownRuntimeError, did_you_mean
from inspector.files import config_folder
from inspector.versioning.runtime_names import (
    ARM64,
    RuntimeName,
    included_litert_version,
    parse_runtime_name,
)
from inspector.versioning.support_table import Support as Support
from inspector.versioning.support_table import read_table

SHIPPED_TABLE = Path(__file__).with_name("support.json")

_LITERT_GENERATIONS = {
    "litert-1.0": "tf-2.17",
    "litert-1.1": "tf-2.19",
    "litert-1.2": "tf-2.19",
    "litert-1.3": "tf-2.20",
    "litert-1.4": "tf-2.20",
    "litert-2.0": "tf-2.20",
    "litert-2.1": "tf-2.22",
    "litert-2.2": "tf-2.22",
    "litert-2.3": "tf-2.22",
}
"""LiteRT is cut between TensorFlow's releases, and its schema does not say where. Each of these has the
kernel faults of the release beside it, which a sweep holds against the real wheels."""


@cache
def shipped() -> dict[str, Support]:
    return {support.name: support for support in read_table(SHIPPED_TABLE)}


@cache
def releases() -> tuple[str, ...]:
    """The official releases' names, oldest first: 'tf-1.15', 'tf-2.1' and so on, then 'litert'."""
    return (*release_lines()["tf"], "litert")


@cache
def release_lines() -> dict[str, tuple[str, ...]]:
    """The releases of 'tf', 'tflite-runtime' and 'litert', each oldest first, such as 'litert-1.0'."""
    lines: dict[str, tuple[str, ...]] = {}
    for name in shipped():
        line = name.rpartition("-")[0]
        if line and "@" not in name:
            lines[line] = (*lines.get(line, ()), name)
    return lines


def first_release(op: str, version: int = 1) -> str | None:
    """The name of the oldest release that accepts this version of a builtin op, such as 'tf-2.7'."""
    return next(iter(releases_that(lambda release: release.accepts(op, version))), None)


def releases_that(test: Callable[[Support], bool]) -> tuple[str, ...]:
    return tuple(name for name in releases() if test(shipped()[name]))


def official_build(support: Support) -> Support | None:
    """The TensorFlow release that a runtime is a build of. The number alone would make LiteRT 2.4 tf-2.4."""
    official = shipped().get(f"tf-{'.'.join(support.version.split('.')[:2])}")
    return official if official and official.highest_code == support.highest_code else None


def generation(support: Support) -> str | None:
    """The release whose kernels a runtime has: its own, or else the newest whose schema is no later."""
    if support.listed or (code := support.highest_code) is None:
        return None
    if official := official_build(support):
        return official.name
    wheel = shipped().get(parse_runtime_name(f"litert-{support.version}").runtime)
    if wheel and wheel.highest_code == code and wheel.name in _LITERT_GENERATIONS:
        return _LITERT_GENERATIONS[wheel.name]
    return (releases()[0], *releases_that(lambda release: (release.highest_code or 0) <= code))[-1]


def release_span(names: Iterable[str]) -> str:
    """Some of the official releases, in words: 'tf-2.7 or later', 'tf-2.3 to tf-2.19'."""
    chosen, spans = set(names), []
    for is_chosen, group in groupby(releases(), chosen.__contains__):
        first, *rest = group
        if is_chosen and rest:
            spans.append(f"{first} or later" if rest[-1] == releases()[-1] else f"{first} to {rest[-1]}")
        elif is_chosen:
            spans.append(first)
    return ", ".join(spans)


def probe_path(name: str) -> Path:
    """Where a registered runtime's measurements are kept."""
    return config_folder() / "support" / f"{quote(name, safe='')}.json"


def probed_names() -> list[str]:
    return sorted(unquote(path.stem) for path in probe_path("any").parent.glob("*.json"))


def support_for(name: str) -> Support:
    """The support of a registered runtime, or of a release, such as 'tf-2.5', 'tflite-runtime==2.14.0',
    'litert-1.2@arm64', 'stock', 'patched' or 'litert'.

    The suffix ':reference' selects the reference kernels, which are registered apart from the others.
    """
    parsed = parse_runtime_name(name)
    kernels = parsed.kernels()
    support = _find(parsed)
    named = parse_runtime_name(support.name).with_kernels(kernels)
    if kernels == "xnnpack":
        return replace(support, name=named)
    if kernels == "optimized":
        return replace(support, name=named, xnnpack_ops=frozenset())
    if kernels != "reference":
        return support
    if not support.reference_versions:
        raise UnknownRuntimeError(f"{parsed.base} has no way to select the reference kernels.")
    return replace(
        support,
        name=named,
        versions=support.reference_versions,
        custom_ops=support.reference_custom_ops,
        xnnpack_ops=frozenset(),
    )


def _find(parsed: RuntimeName) -> Support:
    table, name = shipped(), parsed.base
    # First, since the user may have taken the name before it became a release's.
    if name in probed_names():
        parsed.require_this_machine()
        return read_table(probe_path(name), _with_xnnpack_ops)[0]
    if name == "patched":
        parsed.require_this_machine()
        return table[name]
    if name == "litert" or parsed.release in table:
        return _of_release(parsed)
    if parsed.release:
        line, _, number = parsed.release.rpartition("-")
        names = release_lines()[line]
        raise UnknownRuntimeError(
            f"Release {number} has not been measured. The table holds {names[0]} to {names[-1]}. "
            "To measure another build, register it: `tflite-inspector runtimes register`."
        )
    known = [*table, "stock", *probed_names()]
    raise UnknownRuntimeError(
        f"Nothing is known of a runtime named {name!r}.{did_you_mean(name, known)} Name a release such as "
        "'tf-2.5', 'tflite-runtime-2.14' or 'litert-1.2', or 'stock', 'patched', 'litert' or a registered "
        "runtime."
    )


def _of_release(parsed: RuntimeName) -> Support:
    """Where the very build was not measured, the nearest one stands in, and is not `exact`."""
    table, entry, version = shipped(), parsed.runtime, parsed.version
    name = "stock" if parsed.base == "stock" else parsed.stands_in_for or entry
    if entry == "litert":
        version = included_litert_version() or "unknown"
        release = parse_runtime_name(f"litert-{version}").runtime
        entry = release if release in table else entry
    support = table[entry]
    is_exact = version in (None, support.version)
    if parsed.platform is not None:
        parsed.arm_cpu()  # which refuses a platform that is not known. A build has the same ops on every CPU.
        name += f"@{parsed.platform}"
        is_exact = is_exact and f"{entry}@{ARM64}" in table
        support = table.get(f"{entry}@{ARM64}", support)
    if parsed.stands_in_for:
        return replace(support, name=name, exact=False, flex=False, flex_ops=frozenset())
    return replace(support, name=name, exact=is_exact)


def _with_xnnpack_ops(support: Support) -> Support:
    """Format 1 did not measure them, so those of the release with the same kernels stand in."""
    release = generation(support)
    return replace(support, xnnpack_ops=shipped()[release].xnnpack_ops) if release else support


def is_shipped(support: Support) -> bool:
    """Whether its name stands for these very measurements in every installation."""
    name = parse_runtime_name(support.name)
    is_known = name.runtime in shipped() and name.base not in probed_names()
    return is_known and not support.listed and support == support_for(support.name)
