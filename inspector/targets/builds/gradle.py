"""Reading Gradle's scripts, lock files and version catalogs. A script is a program, and is never run."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from inspector.targets.builds.dependency import (
    Dependency,
    gradle_constraints,
    items,
    parse_toml,
    table,
    text_of,
    without_comments,
)

MAX_PARENTS = 4

_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_GROUP = r"(?:org\.tensorflow|com\.google\.(?:ai\.edge\.litert|android\.gms|mediapipe|mlkit))"
_VALUE = r"""["'][^"'\n]*["']|[\w.]+"""
_COORDINATE = re.compile(
    rf"(?P<name>{_GROUP}:[\w.-]+)"
    r"(?::(?P<version>[\[\](][^\[\]()\n]*[\[\])]|(?:\$\{[^}\n]*\}|[\w.+!$-])*))?"
    r"""(?:["']\s*\+\s*(?P<added>[\w.]+)|[ \t]+->[ \t]+(?P<resolved>\d[\w.-]*))?"""
    r"""(?:["']\)\s*\{\s*version\s*\{\s*(?:strictly|require)[\s(]*["'](?P<strict>[^"'\n]*))?"""
)
_NAMED = re.compile(
    rf"""group\s*[:=]\s*["'](?P<group>{_GROUP})["']\s*,\s*name\s*[:=]\s*["'](?P<name>[\w.-]+)["']"""
    rf"(?:\s*,\s*version\s*[:=]\s*(?P<version>{_VALUE}))?"
)
_ASSIGNMENT = re.compile(
    r"""\b(\w+)(?:["']\])?(?:\s*:\s*String)?\s*(?:[=:]|by\s+extra\s*\(|["']\s*,)\s*["'](\d[^"'\n]*)["']"""
)
_PROPERTY = re.compile(r"^[ \t]*(\w+)[ \t]*[=:][ \t]*(\d\S*)", re.MULTILINE)
_REFERENCE = re.compile(r"\$\{([^}]*)\}|\$([\w.]+)")
_NOT_SHIPPED = re.compile(
    r"^[ \t]*(?:(?:test|androidTest)\w*(?:Implementation|Api|RuntimeOnly)|compileOnly|exclude)\b.*",
    re.MULTILINE,
)
_CATALOG_USE = re.compile(r"\blibs\.([\w.]+)")


def read_script(text: str, folder: Path | None = None) -> list[Dependency]:
    """`folder` holds the script. Variables and the version catalog are looked for there and above it."""
    code = _NOT_SHIPPED.sub("", without_comments(text, _COMMENT))
    folders = _project_folders(folder) if folder else []
    catalog = _catalog_in(folders) if _CATALOG_USE.search(code) else {}
    variables = _inherited_variables(folders) | _variables(code)
    for alias, version in table(catalog, "versions").items():
        variables[f"libs.versions.{_accessor(alias)}"] = _catalog_version(version, catalog)
    found = []
    for match in _COORDINATE.finditer(code):
        version = match["strict"] or match["resolved"] or match["version"] or ""
        if match["added"]:
            version += f"${match['added']}"
        found.append(_dependency(match["name"], _expanded(version, variables)))
    for match in _NAMED.finditer(code):
        version = match["version"] or "''"
        version = version.strip("\"'") if version[0] in "\"'" else f"${version}"
        found.append(_dependency(f"{match['group']}:{match['name']}", _expanded(version, variables)))
    return [*found, *_libraries(catalog, _aliases_used(code, catalog))]


def read_catalog(text: str) -> list[Dependency]:
    """A whole catalog, or entries pasted from its [libraries]."""
    catalog = parse_toml(text)
    if "libraries" not in catalog:
        catalog = {"libraries": catalog, "versions": table(catalog, "versions") or catalog}
    return list(_libraries(catalog, None))


def _dependency(name: str, version: str) -> Dependency:
    # With no version, another file chooses it. That is not the same as "+".
    return Dependency("Gradle", name, version, gradle_constraints(version) if version else None)


def _project_folders(folder: Path) -> list[Path]:
    """Up to the root of the project, nearest first."""
    folders = []
    for each in [folder, *folder.parents][: MAX_PARENTS + 1]:
        folders.append(each)
        if (each / "settings.gradle").exists() or (each / "settings.gradle.kts").exists():
            return folders
    return folders[:2]


def _catalog_in(folders: list[Path]) -> dict[str, Any]:
    paths = (folder / "gradle" / "libs.versions.toml" for folder in folders)
    return next((parse_toml(text_of(path)) for path in paths if path.is_file()), {})


def _inherited_variables(folders: list[Path]) -> dict[str, str]:
    variables: dict[str, str] = {}
    for folder in reversed(folders):
        if (properties := folder / "gradle.properties").is_file():
            variables |= dict(_PROPERTY.findall(text_of(properties)))
        for script in (folder / "build.gradle", folder / "build.gradle.kts"):
            if script.is_file():
                variables |= _variables(without_comments(text_of(script), _COMMENT))
    return variables


def _variables(code: str) -> dict[str, str]:
    """One that gets two values is left empty, since only running the script would choose."""
    variables: dict[str, str] = {}
    for name, value in _ASSIGNMENT.findall(code):
        variables[name] = value if variables.get(name, value) == value else ""
    return variables


def _expanded(version: str, variables: Mapping[str, str]) -> str:
    def value(reference: re.Match[str]) -> str:
        expression = (reference[1] or reference[2] or "").removesuffix("()").removesuffix(".get")
        # The last word is the name in `rootProject.ext.tflite` and in `property("tflite")` alike.
        words = re.findall(r"\w+", expression) or [""]
        return variables.get(expression) or variables.get(words[-1]) or reference[0]

    return _REFERENCE.sub(value, version)


def _accessor(alias: object) -> str:
    return re.sub(r"[-_]", ".", str(alias))


def _aliases_used(code: str, catalog: Mapping[str, Any]) -> set[str]:
    used = {use.removesuffix(".get").removesuffix(".asProvider") for use in _CATALOG_USE.findall(code)}
    for bundle, members in table(catalog, "bundles").items():
        if f"bundles.{_accessor(bundle)}" in used:
            used.update(map(_accessor, items(members)))
    return used


def _libraries(catalog: Mapping[str, Any], used: set[str] | None) -> Iterator[Dependency]:
    for alias, entry in table(catalog, "libraries").items():
        if used is not None and _accessor(alias) not in used:
            continue
        if isinstance(entry, str):
            group, _, rest = entry.partition(":")
            artifact, _, version = rest.partition(":")
            yield _dependency(f"{group}:{artifact}", version)
        elif isinstance(entry, dict):
            name = entry.get("module") or f"{entry.get('group')}:{entry.get('name')}"
            yield _dependency(str(name), _catalog_version(entry.get("version", ""), catalog))


def _catalog_version(version: object, catalog: Mapping[str, Any]) -> str:
    if reference := table(version).get("ref"):
        version = table(catalog, "versions").get(str(reference), f"${reference}")
    if not isinstance(version, dict):
        return str(version)
    return str(version.get("prefer") or version.get("strictly") or version.get("require") or "")
