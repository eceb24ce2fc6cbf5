"""A dependency as a build file declares it. Each tool's way to write a range becomes a PEP 440 specifier."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

from inspector.errors import InputError
from inspector.files import read_text
from inspector.targets.release.packages import Tool, numbers_of

MAX_BYTES = 20_000_000

_CLAUSE = re.compile(r"(\^|~>|~=|~|[<>!=]=|[<>=])?\s*v?(\d[\w.*+-]{0,60})[\s,]*")
_INTERVAL = re.compile(r"([\[\](])\s*([^,\s]*)\s*,\s*([^,\s]*?)\s*([\[\])])")


@dataclass(frozen=True)
class Dependency:
    tool: Tool
    name: str
    written: str
    """Its version or range, as the file has it."""
    allowed: SpecifierSet | None
    """None if the text does not tell the version: a nightly build, a fork, or a variable."""
    is_fork: bool = False
    """Whether it comes from a repository, a URL or a path, and not from the registry."""

    @property
    def pin(self) -> str | None:
        """The version, if it allows only one."""
        pins = (each.version for each in self.allowed or () if each.operator in ("==", "==="))
        return next((pin for pin in pins if not pin.endswith("*")), None)

    def allows(self, version: str) -> bool:
        return self.allowed is not None and self.allowed.contains(version, prereleases=True)

    def __str__(self) -> str:
        return f"{self.name} {self.written}".strip()


def constraints(text: str) -> SpecifierSet | None:
    """Of CocoaPods, pub and Poetry: '~> 2.14', '^0.10.4', '>=0.10.0 <0.12.0', or a bare version."""
    text = text.strip()
    if text in ("", "any", "*"):
        return SpecifierSet()
    if _CLAUSE.sub("", text):
        return None
    return _specifiers(_clause(operator, version) for operator, version in _CLAUSE.findall(text))


def _clause(operator: str, version: str) -> str:
    numbers = numbers_of(version)
    if operator == "^":
        place = next((place for place, number in enumerate(numbers) if number), 0)
    elif operator == "~>":
        place = max(len(numbers) - 2, 0)
    elif operator == "~":
        place = min(len(numbers) - 1, 1)
    else:
        return f"=={version}" if operator in ("", "=") else operator + version
    limit = ".".join(map(str, [*numbers[:place], numbers[place] + 1]))
    return f">={version},<{limit}"


def gradle_constraints(text: str) -> SpecifierSet | None:
    """'2.9.0', '2.9.0!!', '2.+', 'latest.release', or an interval such as '[2.9, 2.12)'."""
    text = text.strip().partition("!!")[0]
    if text in ("", "+", "latest.release"):
        return SpecifierSet()
    if interval := _INTERVAL.fullmatch(text):
        opening, low, high, closing = interval.groups()
        bounds = [(">=" if opening == "[" else ">", low), ("<=" if closing == "]" else "<", high)]
        return _specifiers(operator + version for operator, version in bounds if version)
    if text.endswith("+"):
        return _specifiers([f"=={text.rstrip('.+')}.*"])
    return _specifiers([f"=={text.strip('[]')}"])


def _specifiers(clauses: Iterable[str]) -> SpecifierSet | None:
    try:
        return SpecifierSet(",".join(clauses))
    except InvalidSpecifier:
        return None


def named_versions(allowed: SpecifierSet) -> list[str]:
    """Those that a range names as members: whoever wrote it knew that they exist."""
    found = []
    for each in allowed:
        if each.operator in ("==", "===", ">=", "~="):
            try:
                version = Version(each.version.removesuffix(".*"))
            except InvalidVersion:
                continue
            is_short = len(version.release) < 3
            found.append(
                f"{version.major}.{version.minor}.0" if is_short else each.version.removesuffix(".*")
            )
    return found


def text_of(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a build file.")
        return read_text(path).lstrip("\ufeff")
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


def without_comments(text: str, comment: str) -> str:
    """`comment` is a pattern. Strings are kept whole, since a URL in one looks like a comment."""
    pattern = rf"""("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')|{comment}"""
    return re.sub(pattern, lambda match: match[1] or "", text)


def parse_toml(text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"It is not valid TOML: {error}.") from None


def parse_yaml(text: str) -> dict[str, Any]:
    """Every value is a string, so that 2.10 does not become 2.1."""
    import yaml  # type: ignore[import-untyped, unused-ignore]

    try:
        return table(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"It is not valid YAML: {' '.join(str(error).split())}.") from None


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table under these keys. Empty where the file has something else there."""
    for key in keys:
        value = table(value).get(key)
    return value if isinstance(value, dict) else {}


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
