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
from inspector.versioning.runtime_names import RuntimeName, parse_runtime_name
from inspector.versioning.support_table import Support as Support
from inspector.versioning.support_table import read_table

SHIPPED_TABLE = Path(__file__).with_name("support.json")


@cache
def shipped() -> dict[str, Support]:
    return {support.name: support for support in read_table(SHIPPED_TABLE)}


@cache
def releases() -> tuple[str, ...]:
    """The official releases' names, oldest first: 'tf-1.15', 'tf-2.1' and so on, then 'litert'."""
    return tuple(name for name in shipped() if name != "patched")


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
    """The support of a release ('tf-2.5', '2.5.0', 'stock', 'patched', 'litert') or a registered runtime.

    The suffix ':reference' selects the reference kernels, which are registered apart from the others.
    """
    parsed = parse_runtime_name(name)
    kernels = parsed.kernels()
    support = _find(parsed)
    if kernels == "xnnpack":
        return replace(support, name=f"{support.name}:xnnpack")
    if kernels == "optimized":
        return replace(support, name=f"{support.name}:optimized", xnnpack_ops=frozenset())
    if kernels != "reference":
        return support
    if not support.reference_versions:
        raise UnknownRuntimeError(f"{parsed.base} has no way to select the reference kernels.")
    return replace(
        support,
        name=f"{support.name}:reference",
        versions=support.reference_versions,
        custom_ops=support.reference_custom_ops,
        xnnpack_ops=frozenset(),
    )


def _find(parsed: RuntimeName) -> Support:
    table, name = shipped(), parsed.base
    parsed.require_this_machine()
    if name in table or name == "stock":
        support = table[parsed.runtime]
        return replace(support, name=name, exact=name != "litert" or support.version == _installed_litert())
    if name in probed_names():
        return read_table(probe_path(name), _with_xnnpack_ops)[0]
    if parsed.release in table:
        support = table[parsed.runtime]
        return replace(support, exact=parsed.version in (None, support.version))
    if parsed.release:
        first, second, *_, last, _ = releases()
        raise UnknownRuntimeError(
            f"Release {parsed.release.removeprefix('tf-')} has not been measured. "
            f"The table holds {first}, and {second} to {last}. "
            "To measure another build, register it: `tflite-inspector runtimes register`."
        )
    names = [*table, "stock", *probed_names()]
    raise UnknownRuntimeError(
        f"Nothing is known of a runtime named {name!r}.{did_you_mean(name, names)} "
        "Name a release such as 'tf-2.5', or 'stock', 'patched', 'litert' or a registered runtime."
    )


def _with_xnnpack_ops(support: Support) -> Support:
    """Format 1 did not measure them, so those of the release with the same kernels stand in."""
    release = generation(support)
    return replace(support, xnnpack_ops=shipped()[release].xnnpack_ops) if release else support


@cache
def _installed_litert() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("ai-edge-litert")
    except metadata.PackageNotFoundError:
        return None


def is_shipped(support: Support) -> bool:
    """Whether its name stands for these very measurements in every installation."""
    is_known = parse_runtime_name(support.name).base in (*shipped(), "stock")
    return is_known and not support.listed and support == support_for(support.name)
