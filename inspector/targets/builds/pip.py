"""Reading Python's requirements files, pyproject.toml and lock files."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from inspector.targets.builds.dependency import Dependency, constraints, items, parse_toml, table, text_of

_COMMENT = re.compile(r"(?:^|\s)#.*")
_INCLUDE = re.compile(r"(?:-r|--requirement)[\s=]*(\S.*)")
_WHEEL = re.compile(r"\b([A-Za-z]\w*)-(\d[\w.]*)-[\w.-]+\.whl")
_NAME = re.compile(r"[A-Za-z][\w.-]*")


def read_requirements(
    text: str, folder: Path | None = None, seen: set[Path] | None = None
) -> list[Dependency]:
    """With a `folder`, the files that `-r` includes are read too."""
    seen = set() if seen is None else seen
    found: list[Dependency] = []
    for raw in text.replace("\\\n", " ").splitlines():
        line = _COMMENT.sub("", raw).strip()
        include = _INCLUDE.fullmatch(line)
        if not include:
            found += _requirement(re.split(r"\s--\w", line)[0])
        elif folder and "://" not in include[1] and (path := (folder / include[1]).resolve()) not in seen:
            seen.add(path)
            found += read_requirements(text_of(path), path.parent, seen)
    return found


def read_pasted(text: str) -> list[Dependency]:
    """Lines of a requirements file or of pyproject.toml, or a `pip install` command."""
    if command := re.search(r"\b(?:install|add)\s(.*)", text):
        words = re.findall(r""""[^"]*"|'[^']*'|\S+""", command[1])
        return read_requirements("\n".join(word.strip("\"'") for word in words))
    if re.match(r"""\s*[\w-]+\s*=\s*["'{]""", text):
        return list(_poetry(parse_toml(text)))
    lines = (re.sub(r"""^\s*(["'])(.*)\1,?""", r"\2", line) for line in text.splitlines())
    return read_requirements("\n".join(lines))


def _requirement(line: str) -> Iterator[Dependency]:
    if wheel := _WHEEL.search(line):
        line = f"{wheel[1]}=={wheel[2]}"
    try:
        parsed = Requirement(line)
    except InvalidRequirement:
        # A mistyped line about TFLite must be reported, and not passed over.
        if name := _NAME.match(line):
            yield Dependency("pip", canonicalize_name(name[0]), line[name.end() :].strip(), None)
        return
    name_only = canonicalize_name(parsed.name)
    if parsed.url:
        yield Dependency("pip", name_only, "a URL", None, is_fork=True)
    else:
        yield Dependency("pip", name_only, str(parsed.specifier), parsed.specifier)


def read_pyproject(text: str) -> tuple[list[Dependency], list[Dependency]]:
    """What it always needs, and what is in its extras and groups."""
    document = parse_toml(text)
    poetry = table(document, "tool", "poetry")
    needed = [
        *_listed(items(table(document, "project").get("dependencies"))),
        *_poetry(table(poetry, "dependencies")),
    ]
    groups = [
        *table(document, "project", "optional-dependencies").values(),
        *table(document, "dependency-groups").values(),
    ]
    optional = [dependency for group in groups for dependency in _listed(items(group))]
    for group in table(poetry, "group").values():
        optional += _poetry(table(group, "dependencies"))
    return needed, optional


def _listed(lines: Iterable[object]) -> list[Dependency]:
    return [dependency for line in lines if isinstance(line, str) for dependency in _requirement(line)]


def _poetry(dependencies: dict[str, object]) -> Iterator[Dependency]:
    for name, value in dependencies.items():
        for choice in items(value) or [value]:
            version = choice if isinstance(choice, str) else table(choice).get("version")
            if isinstance(version, str):
                yield Dependency("pip", canonicalize_name(name), version, constraints(version))
            else:
                yield Dependency("pip", canonicalize_name(name), "a URL or a path", None, is_fork=True)


def read_lock(text: str) -> list[Dependency]:
    """Of uv, Poetry or PDM."""
    packages = map(table, items(parse_toml(text).get("package")))
    return _listed(f"{package.get('name')}=={package.get('version')}" for package in packages)
