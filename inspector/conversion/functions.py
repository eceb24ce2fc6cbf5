"""Sending a notebook's function to a runtime as source code, with the names that it uses.

A runtime has another Python version, so bytecode would be of no use there, and nothing is pickled.
"""

import ast
import contextlib
import dis
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from inspector.errors import InputError

_LIBRARY_FOLDERS = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def pack_function(root: FunctionType) -> list[dict[str, Any]]:
    """The function, then the user's other functions that it reaches. They refer to each other by position."""
    functions = [root]

    def pack(value: Any, name: str) -> Any:
        if value is None or isinstance(value, bool | int | float | str | bytes | np.ndarray | np.generic):
            return {"value": value}
        if isinstance(value, list | tuple):
            return {"tuple" if isinstance(value, tuple) else "list": [pack(item, name) for item in value]}
        if isinstance(value, dict):
            return {"dict": [[pack(key, name), pack(item, name)] for key, item in value.items()]}
        if isinstance(value, ModuleType):
            return {"module": value.__name__}
        if isinstance(value, FunctionType) and _is_users(value, root):
            if value not in functions:
                functions.append(value)
            return {"function": functions.index(value)}
        module, attribute = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        if module != root.__module__ and getattr(sys.modules.get(module), attribute, None) is value:
            return {"module": module, "attribute": attribute}
        raise InputError(
            f"{root.__name__} uses {name!r}, a {type(value).__name__}, which cannot be sent to a runtime. "
            "Numbers, strings, arrays, lists, dicts, modules and functions can. Make it inside the function."
        )

    packed = []
    for function in functions:  # grows as other functions are found
        packed.append(
            {
                "source": _source_of(function),
                "names": {name: pack(value, name) for name, value in _outside_names(function).items()},
                "defaults": pack(function.__defaults__, "a default"),
                "keyword_defaults": pack(function.__kwdefaults__, "a default"),
            }
        )
    return packed


def _is_users(function: FunctionType, root: FunctionType) -> bool:
    return function.__module__ == root.__module__ or not inspect.getfile(function).startswith(
        _LIBRARY_FOLDERS
    )


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _global_names(code: CodeType) -> Iterator[str]:
    for part in _nested_code(code):
        yield from (i.argval for i in dis.get_instructions(part) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME"))


def _outside_names(function: FunctionType) -> dict[str, Any]:
    known = function.__globals__
    names = {name: known[name] for name in _global_names(function.__code__) if name in known}
    names |= inspect.getclosurevars(function).nonlocals
    names.pop("tf", None)  # always the runtime's own
    return names


def _source_of(function: FunctionType) -> str:
    """Code that binds the function to `converted`, without what was evaluated where it was defined."""
    code = function.__code__
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except (OSError, SyntaxError):
        tree = _parse_timed(code) or _parse_alone(code)
    candidates = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.Lambda)]
    matches = [node for node in candidates if _defines(node, code)]
    if not matches:
        raise InputError(
            f"The source of {function.__name__} cannot be found. Define it in a notebook or a file."
        )
    node = matches[0]
    node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
    if isinstance(node, ast.Lambda):
        return f"converted = {ast.unparse(node)}\n"
    node.decorator_list, node.returns = [], None
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"{ast.unparse(node)}\nconverted = {node.name}\n"


def _parse_timed(code: CodeType) -> ast.Module | None:
    """IPython keeps no source for what %time runs. Its history has it: the text that compiles to `code`."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is None or not code.co_filename.startswith("<timed"):
        return None
    for cell in reversed(shell.history_manager.input_hist_raw):
        for body, line in re.findall(r"%%time\b.*\n((?s:.*))|%time +(.*)", cell):
            with contextlib.suppress(SyntaxError):
                tree: ast.Module = ast.parse(shell.transform_cell(body or line))
                if code in _nested_code(compile(tree, code.co_filename, "exec")):
                    return tree
    return None


def _parse_alone(code: CodeType) -> ast.Module:
    """Only the function's own lines, for a cell whose other lines are not Python."""
    try:
        lines, first = inspect.getsourcelines(code)
        return ast.increment_lineno(ast.parse("".join(lines)), first - 1)
    except (OSError, SyntaxError):
        return ast.Module([], [])


def _defines(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = min([node.lineno, *(decorator.lineno for decorator in node.decorator_list)])
        return node.name == code.co_name and first_line == code.co_firstlineno
    # Several lambdas can share a line. The right one's body is the span of one of the instructions.
    body = node.body
    start, end = (body.lineno, body.col_offset), (body.end_lineno or 0, body.end_col_offset or 0)
    spans = [((a, c), (b, d)) for a, b, c, d in code.co_positions() if a and b and c is not None and d]
    inside = [start <= first and last <= end for first, last in spans]
    is_parent = isinstance(body, ast.Lambda) and (start, end) not in spans
    return code.co_name == "<lambda>" and node.lineno == code.co_firstlineno and any(inside) and not is_parent
