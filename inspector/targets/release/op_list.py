"""A user's own list of ops, as a target: plain text, JSON, or the C++ that registers the kernels."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TypeAlias

from inspector.errors import InputError, did_you_mean
from inspector.files import read_text
from inspector.model.schema import schema_for
from inspector.versioning.support_table import Support, ranges_of

OpListSource: TypeAlias = str | os.PathLike[str] | bytes | Mapping[str, object] | Iterable[str]

MAX_BYTES = 1_000_000
MAX_OPS = 5_000
MAX_VERSION = 99
MICRO_RESOLVER = "TFLite Micro"
"""The `version` of a list that was read from a resolver, by which `check` knows whose kernels it names."""
_ANY_VERSION = range(1, MAX_VERSION + 1)

_Entry: TypeAlias = tuple[str, Iterable[int]]

_LINE = re.compile(r"(?:(custom)\s+)?([A-Za-z_][\w.>-]*)(?:[\s:=]+(.*))?")
_VERSIONS = re.compile(r"v?(\d{1,9})(?:-v?(\d{1,9}))?")
_CPP_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_CPP_CALL = re.compile(r"(?:\bAdd(Builtin|Custom)|(?:\.|->)Add(\w{1,60}))\s*\(")
_CPP_OP = re.compile(r'BuiltinOperator_(\w+)|"([^"]+)"')
_CPP_VERSIONS = re.compile(r",(\d{1,9})(?:,(\d{1,9}))?\)")

MICRO_CUSTOM_OPS = {
    "DetectionPostprocess": "TFLite_Detection_PostProcess",
    "EthosU": "ethos-u",
    "CircularBuffer": "CIRCULAR_BUFFER",
    "Decode": "TFLM_DECODE",
    "BasicClassifier": "BasicClassifier",
    "PCAN": "SignalPCAN",
} | {
    name: f"Signal{name}"
    for name in (
        "Delay", "Energy", "FftAutoScale", "FilterBank", "FilterBankLog", "FilterBankSpectralSubtraction",
        "FilterBankSquareRoot", "Framer", "Irfft", "OverlapAdd", "Rfft", "Stacker", "Window",
    )
}  # fmt: skip
"""The methods of TFLite Micro's resolver that register a custom op, and that op's name."""


def op_list(source: OpListSource, *, name: str | None = None) -> Support:
    """Make a target for `check` from a file, its text, a list of lines, or a mapping from op to versions.

    `CONV_2D` means any version, `CONV_2D 3` versions 1 to 3, and `CONV_2D 2-3, 5` just those.
    """
    label, content = _read(source)
    label = name or label
    ignores_versions = is_resolver = False
    if isinstance(content, Mapping):
        entries: Iterable[_Entry] = (_mapping_entry(op, versions) for op, versions in content.items())
    elif _CPP_CALL.search(content):
        code = _CPP_COMMENT.sub("", content)
        entries = _cpp_entries(code)
        ignores_versions = "AddBuiltin" not in content
        # TFLite's own resolver has AddCustom too.
        is_resolver = ignores_versions and any(
            call[2] not in (None, "Custom") for call in _CPP_CALL.finditer(code)
        )
    else:
        entries = _text_entries(content)
    accepted: dict[str, set[int]] = {}
    try:
        for count, (op, versions) in enumerate(entries):
            if count == MAX_OPS:
                raise InputError(f"It names more than the limit of {MAX_OPS:,} ops.")
            # TFLite Micro finds a kernel by its op alone.
            accepted.setdefault(op, set()).update(_ANY_VERSION if ignores_versions else versions)
        if not accepted:
            raise InputError("It names no op.")
    except InputError as error:
        raise InputError(f"{label} cannot be used as an op list. {error}") from None
    ranges, gaps = ranges_of(accepted)
    builtins = set(_builtins().values())
    return Support(
        name=label,
        version=MICRO_RESOLVER if is_resolver else "",
        versions={op: bounds for op, bounds in ranges.items() if op in builtins},
        custom_ops={op: bounds for op, bounds in ranges.items() if op not in builtins},
        gaps=gaps,
        resolves_unused=isinstance(content, str) and "AddBuiltin" in content,
        listed=True,
    )


def _read(source: object) -> tuple[str, str | Mapping[str, object]]:
    label = "the op list"
    if isinstance(source, os.PathLike) or (isinstance(source, str) and _names_a_file(source)):
        path = Path(os.path.expanduser(source))
        try:
            with path.open("rb") as file:
                label, source = path.name, file.read(MAX_BYTES + 1)
        except OSError as error:
            raise InputError(f"The op list {path} cannot be read: {error.strerror}.") from None
    if isinstance(source, str | bytes):
        if len(source) > MAX_BYTES:
            raise InputError(f"{label} is over the limit of {MAX_BYTES:,} bytes for an op list.")
        text = (read_text(source) if isinstance(source, bytes) else source).lstrip("\ufeff")
        if not text.lstrip().startswith(("[", "{")) or _CPP_CALL.search(text):
            return label, text
        try:
            source = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{label} starts like JSON, but is not: {error}.") from None
    if isinstance(source, Mapping):
        return label, source
    lines = list(source) if isinstance(source, Iterable) else [source]
    if not all(isinstance(line, str) for line in lines):
        raise InputError("An op list is a file, text, a list of op names, or a mapping from op to versions.")
    return label, "\n".join(map(str, lines))


def _names_a_file(text: str) -> bool:
    """Text with a path's look counts even if it is missing: a mistyped path must not become a custom op."""
    looks_like_path = re.fullmatch(r"[^\n(#\[{]*(\.(txt|json|cc|cpp|h|ino|csv)|/[^\n(/]*)", text[:4096])
    return bool(looks_like_path) or os.path.isfile(os.path.expanduser(text))


@cache
def _builtins() -> dict[str, str]:
    """By a spelling that ignores case and underscores, as in Micro's `AddConv2D`."""
    return {_loose(name): name for name in schema_for("tflite").enums["BuiltinOperator"] if name != "CUSTOM"}


def _loose(name: str) -> str:
    return name.replace("_", "").lower()


def _op_name(word: str) -> str:
    word = word.removeprefix("BuiltinOperator_")
    if builtin := _builtins().get(_loose(word)):
        return builtin
    if word.isupper() and (suggestion := did_you_mean(word, _builtins().values())):
        raise InputError(f"{word!r} is not a builtin op.{suggestion} If not, write 'custom {word}'.")
    return word


def _span(low: int, high: int) -> range:
    if not 1 <= low <= high <= MAX_VERSION:
        raise InputError(f"Versions {low} to {high} are not in order between 1 and {MAX_VERSION}.")
    return range(low, high + 1)


def _versions(text: str) -> Iterable[int]:
    words = re.sub(r" ?(?:-|–|\.\.|to) ?", "-", " ".join(text.split())).replace(",", " ").split()  # noqa: RUF001
    if not words:
        return _ANY_VERSION
    versions: set[int] = set()
    for word in words:
        if not (match := _VERSIONS.fullmatch(word)):
            raise InputError(f"{word[:40]!r} is not a version. Write one op a line, such as 'CONV_2D 1-3'.")
        low = 1 if len(words) == 1 and not match[2] else int(match[1])
        versions.update(_span(low, int(match[2] or match[1])))
    return versions


def _text_entries(text: str) -> Iterator[_Entry]:
    for number, line in enumerate(text.splitlines(), 1):
        try:
            # A comma separates two ops, unless a version follows it.
            for item in re.split(r",(?!\s{0,9}v?\d)", line.partition("#")[0]):
                if item := item.strip():
                    yield _text_entry(item)
        except InputError as error:
            raise InputError(f"Line {number}: {error}") from None


def _text_entry(item: str) -> _Entry:
    if not (match := _LINE.fullmatch(item)):
        raise InputError(f"{item[:40]!r} is not an op. Write one a line, such as 'CONV_2D 1-3'.")
    return match[2] if match[1] else _op_name(match[2]), _versions(match[3] or "")


def _mapping_entry(op: object, versions: object) -> _Entry:
    """The versions are None or True for any, the highest, a (low, high) pair, a set, or text."""
    match versions:
        case None | True:
            text = ""
        case [int(low), int(high)]:
            text = f"{low}-{high}"
        case list() | tuple() | set() | frozenset() | range() if versions:
            text = " ".join(f"{version}-{version}" for version in versions)
        case _:
            text = str(versions)
    return _text_entry(f"{op} {text}".strip())


def _cpp_entries(code: str) -> Iterator[_Entry]:
    for statement in code.split(";"):
        calls = list(_CPP_CALL.finditer(statement))
        for call, end in zip(calls, [*(c.start() for c in calls[1:]), None], strict=False):
            arguments = statement[call.end() : end]
            if call[1] or call[2] in ("Builtin", "Custom"):
                if not (op := _CPP_OP.search(arguments)):
                    raise InputError(f"No op is named in {statement.strip()[:60]!r}.")
                # TFLite's resolver registers version 1 alone unless it is given a range.
                bounds = _CPP_VERSIONS.search("".join(arguments.split()))
                low, high = (int(bounds[1]), int(bounds[2] or bounds[1])) if bounds else (1, 1)
                yield op[2] or _op_name(op[1]), _span(low, high)
            elif name := _builtins().get(_loose(call[2])) or MICRO_CUSTOM_OPS.get(call[2]):
                yield name, _ANY_VERSION
            else:
                raise InputError(f"Add{call[2]}() registers no op that we know.")
