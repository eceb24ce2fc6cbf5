"""MLIR's text, read line by line: which ops it holds, and which TensorFlow nodes each stands for.

Most lines are the same from one pass to the next, so each is parsed once and shared by all snapshots.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

MAX_LINE = 1200
MODULE_LEVEL = ""
"""In a snapshot, the key of the lines that are outside every function."""

_OP = re.compile(r'(?:%[^=]{1,400}= )?(?:tf_executor\.island\b[^"{]{0,2000}wraps )?"?([A-Za-z_][\w.$]*)')
_FUNCTION = re.compile(r'(?:\w+\.)?func(?:_v\d)? (?:\w+ )?@("[^"]*"|[^\s(]+)')
_LOCATION_TOKEN = re.compile(r'<"[^"]*">|"[^"]*":\d+|"[^"]*"|[()\[\]]| at ')
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")
_MANY_SCALES = re.compile(r"\{(-?\d[^,{} ]*),(?:[^,{} ]+,){3,}[^,{} ]+\}")
_LONG_STRING = re.compile(r'"([^"]{100})[^"]{60,}"|("[^"]*")')
_STORAGE = re.compile(r"quant\.uniform<(\w+)")
_SCAFFOLDING = re.compile(
    r"(tf_executor|tf_saved_model|func|builtin|std)\..*|[^.]*|tfl\.(custom_tf|no_value|control_node)"
    r"|.*\.(Const|\w*const(ant)?|[Yy]ield|return)(_v\d)?|vhlo\.func_v\d"
)


class SourceNode(NamedTuple):
    """A node of the TensorFlow graph."""

    name: str
    function: str = ""


class IrOp(NamedTuple):
    """What identifies an op from one pass to the next. Its operands and attributes do not."""

    name: str
    nodes: frozenset[SourceNode]
    """The TensorFlow nodes that it was made from, by the converter's own record."""
    storage: str = ""
    """The type of its result, such as 'i8', if that is quantized."""

    @property
    def label(self) -> str:
        return f"{self.name} ({self.storage})" if self.storage else self.name


class Line(NamedTuple):
    text: str
    op: IrOp | None
    """None for constants, terminators, wrappers, and lines that hold no op."""


Function: TypeAlias = tuple[Line, ...]


@dataclass(frozen=True)
class Snapshot:
    """The whole program at one moment."""

    functions: Mapping[str, Function]

    def lines(self) -> list[str]:
        return [line.text for function in self.functions.values() for line in function]

    def ops(self) -> Iterator[IrOp]:
        return (line.op for function in self.functions.values() for line in function if line.op)

    @cached_property
    def counts(self) -> Counter[str]:
        return Counter(op.name for op in self.ops())

    def reads_as(self, other: "Snapshot") -> bool:
        """Whether the text is the same. Locations are not part of it."""
        if self.functions.keys() != other.functions.keys():
            return False
        return all(
            ours is theirs or [line.text for line in ours] == [line.text for line in theirs]
            for ours, theirs in (
                (function, other.functions[name]) for name, function in self.functions.items()
            )
        )


class IrReader:
    """`aliases` gives the nodes behind a location's name, for IR that was read back from a flatbuffer."""

    def __init__(self, aliases: Mapping[str, frozenset[SourceNode]] | None = None) -> None:
        self._aliases = aliases or {}
        # Keyed by hash, since with their Python stacks the raw lines are ten times the size of what is kept.
        self._lines: dict[int, tuple[Line, frozenset[SourceNode]]] = {}
        self._locations: dict[int, tuple[frozenset[SourceNode], str]] = {}
        self._functions: dict[Function, Function] = {}

    def read(self, lines: Iterable[str]) -> dict[str, Function]:
        """One function, or a module's functions and then also MODULE_LEVEL. Empty if it is cut short."""
        functions: dict[str, list[Line]] = {}
        name, indent, is_complete = MODULE_LEVEL, 0, False
        regions: list[int] = []
        for raw in lines:
            if not functions and raw.startswith(("module", '"builtin.module', "builtin.module")):
                functions[MODULE_LEVEL], indent = [], 2
                continue
            is_complete = raw.startswith("}")
            if is_complete and indent:
                break
            line, nodes = self._line(raw[indent:].rstrip("\n"))
            if name == MODULE_LEVEL and (header := _FUNCTION.match(line.text)):
                name, regions = header[1].strip('"'), []
            if name not in functions and name == MODULE_LEVEL:
                return {}
            body = functions.setdefault(name, [])
            body.append(line)
            if line.text.lstrip().startswith("}") and not line.text.endswith("{") and regions:
                _close_region(body, regions.pop(), line, nodes)
            elif line.text.endswith("{") and not line.text.lstrip().startswith("}"):
                regions.append(len(body) - 1)
            if not regions:
                name = MODULE_LEVEL
                if not indent:
                    is_complete = True
                    break
        bodies = {key: tuple(body) for key, body in functions.items()} if is_complete else {}
        return {key: self._functions.setdefault(body, body) for key, body in bodies.items()}

    def _line(self, raw: str) -> tuple[Line, frozenset[SourceNode]]:
        if (key := hash(raw)) not in self._lines:
            text, *located = raw.split(" loc(")
            nodes: frozenset[SourceNode] = frozenset()
            for part in located:
                nodes, rest = self._location(part)
                text += rest
            match = _OP.match(text.lstrip())
            is_op = match and not _SCAFFOLDING.fullmatch(match[1])
            op = IrOp(match[1], nodes, _storage(text)) if match and is_op else None
            self._lines[key] = Line(_shortened(text), op), nodes
        return self._lines[key]

    def _location(self, text: str) -> tuple[frozenset[SourceNode], str]:
        """The nodes in a location, given what follows `loc(`, and the text after its end."""
        if (key := hash(text)) not in self._locations:
            nodes: set[SourceNode] = set()
            depth, caller_depth, end = 1, 0, len(text)
            for match in _LOCATION_TOKEN.finditer(text):
                token = match[0]
                if token in "([":
                    depth += 1
                elif token in ")]":
                    depth -= 1
                    caller_depth = caller_depth if depth >= caller_depth else 0
                    if not depth:
                        end = match.end()
                        break
                elif token == " at ":  # what follows is who called, not what this is
                    caller_depth = caller_depth or depth
                elif not caller_depth and token[0] == token[-1] == '"' and token[-2] not in ':"':
                    name = _unescaped(token[1:-1])
                    nodes |= self._aliases.get(name, {SourceNode(*name.split("@", 1))})
            self._locations[key] = frozenset(nodes), text[end:]
        return self._locations[key]


def _close_region(body: list[Line], start: int, closing: Line, nodes: frozenset[SourceNode]) -> None:
    """An op that has regions gives its type and location only after them."""
    opening = body[start]
    if opening.op:
        body[start] = Line(opening.text, IrOp(opening.op.name, nodes, _storage(closing.text)))


def _storage(text: str) -> str:
    result = text.rpartition(" -> " if " -> " in text else " : ")[2]
    return match[1] if (match := _STORAGE.search(result)) else ""


def _unescaped(name: str) -> str:
    data = _ESCAPE.sub(lambda m: m[1] if m[1] == b"\\" else bytes.fromhex(m[1].decode()), name.encode())
    return data.decode(errors="replace")


def _shortened(text: str) -> str:
    if len(text) > 200:
        text = _LONG_STRING.sub(lambda m: m[2] or f'"{m[1]}…"', _MANY_SCALES.sub(r"{\1,…}", text))
    return text if len(text) <= MAX_LINE else f"{text[: MAX_LINE - 200]} … {text[-197:]}"
