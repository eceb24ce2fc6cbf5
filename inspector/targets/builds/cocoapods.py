"""Reading a Podfile, a podspec and a Podfile.lock. The first two are Ruby, and are never run."""

import re

from inspector.targets.builds.dependency import Dependency, constraints, items, parse_yaml, without_comments

_COMMENT = r"#[^\n]*|(?ms:^=begin\b.*?(?:^=end\b|\Z))"
_POD = re.compile(r"""(?:\bpod|\.dependency)[\s(]*["'](\w+)[\w/]*["']((?:\s*,\s*[^,\n;)]+)*)""")
_ASSIGNMENT = re.compile(r"""([$@]?\b\w+)[ \t]*=[ \t]*["']([^"'\n]*)["']""")
_OPTION = re.compile(r":(\w+)\s*=>|(\w+):")
_LOCKED = re.compile(r"(?:- )?(\w+)[\w/]*\s*[:@]?\s*\(?([^()]*)\)?:?")
_OTHER_SOURCES = ("git", "path", "podspec")


def read_podfile(text: str) -> list[Dependency]:
    code = without_comments(text, _COMMENT)
    variables = dict(_ASSIGNMENT.findall(code))
    return [_pod(name, arguments, variables) for name, arguments in _POD.findall(code)]


def _pod(name: str, arguments: str, variables: dict[str, str]) -> Dependency:
    if source := next((a or b for a, b in _OPTION.findall(arguments) if (a or b) in _OTHER_SOURCES), None):
        return Dependency("CocoaPods", name, f":{source}", None, is_fork=True)
    clauses = []
    for argument in map(str.strip, arguments.split(",")[1:]):
        if _OPTION.match(argument):
            break
        if quoted := re.match(r"""["']([^"']*)["']""", argument):
            clauses.append(re.sub(r"#\{(.*?)\}", lambda use: variables.get(use[1], use[0]), quoted[1]))
        else:
            clauses.append(variables.get(argument, argument))
    written = ", ".join(clauses)
    return Dependency("CocoaPods", name, written, constraints(written))


def read_lock(text: str) -> list[Dependency]:
    # A pod that has dependencies of its own is a table with one key.
    entries = (
        next(iter(pod), "") if isinstance(pod, dict) else pod for pod in items(parse_yaml(text).get("PODS"))
    )
    return [pod for entry in entries if isinstance(entry, str) for pod in read_entry(entry)]


def read_entry(entry: str) -> list[Dependency]:
    """'TensorFlowLiteC/Core (2.14.0)' as in a lock file, or 'TensorFlowLiteSwift ~> 2.14'."""
    if match := _LOCKED.fullmatch(entry.strip()):
        return [Dependency("CocoaPods", match[1], match[2], constraints(match[2]))]
    return []
