"""Bytes as people paste them: a list of numbers, or hex."""

import ast
import re
import warnings
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from inspector.errors import InputError

BytesLike: TypeAlias = bytes | bytearray | memoryview | str | Iterable[int]

_LABEL = re.compile(r"[^:=(\n]{0,60}[g-wyzG-WYZ_][^:=(\n]{0,60}[:=]")  # with a letter that no number has
_ARRAY = re.compile(r"(?:np\.|numpy\.)?array\((.*?)(?:,\s*(?:shape|dtype)=.*)?\)", re.DOTALL)
_HEX_STRING = re.compile(r"0[xX]((?:[0-9a-fA-F]{2}){2,})\"?>?\Z")  # as in MLIR's const_bytes
_ANNOTATION = re.compile(r"(?<=\d)\(.{1,3}?\)")  # 97(a)
_FORMS = "Give byte values (84, 0, 3), hex (540003 or 0x54 0x00 0x03) or a bytes literal."


def to_bytes(data: BytesLike) -> bytes:
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    if isinstance(data, str):
        return _parse(data.lstrip("\ufeff").strip())
    if not isinstance(data, Iterable):
        raise InputError(f"Expected bytes, but got {type(data).__name__}. {_FORMS}")
    return _from_numbers(data)


def _from_numbers(numbers: Iterable[Any]) -> bytes:
    values = list(numbers)
    for value in values:
        if not isinstance(value, int | np.integer) or not -128 <= value <= 255:
            raise InputError(f"{value!r} is not a byte value. {_FORMS}")
    return bytes(int(value) % 256 for value in values)  # Java, and C's char, print bytes signed


def _parse(text: str) -> bytes:
    if literal := re.fullmatch(r"""(?:bytearray\()?(b['"].*['"])\)?""", text, re.DOTALL):
        return _literal(literal[1])
    if text.lower().count("0x") == 1 and (hexadecimal := _HEX_STRING.search(text)):
        return bytes.fromhex(hexadecimal[1])
    if label := _LABEL.match(text):
        text = text[label.end() :].strip()
    if array := _ARRAY.fullmatch(text):
        text = array[1]
    is_list = "," in text or text.startswith(("[", "{", "("))
    text = text.strip("[]{};, \t\r\n\"'")
    text = text[1:-1] if text.startswith("(") and text.endswith(")") else text
    if "..." in text or "…" in text:
        raise InputError("The list is abbreviated with '...', so some bytes are missing. Print all of it.")
    words = re.findall(r"[^\s,:]+", _ANNOTATION.sub("", text).replace("\\x", " 0x"))
    is_hex = all(re.fullmatch(r"(?:[0-9a-fA-F]{2})+", word) for word in words)
    # Decimal lists have one- and three-digit numbers, and a FlexBuffer always ends in a single digit.
    if is_hex and (not is_list or any(re.search("[a-fA-F]|^0", word) for word in words)):
        return bytes.fromhex("".join(words))
    for word in words:
        if not re.fullmatch(r"0[xX][0-9a-fA-F]{1,2}|-?[0-9]{1,3}", word):
            raise InputError(f"{word[:40]!r} is not a byte. {_FORMS}")
    return _from_numbers(int(word, 16 if "x" in word.lower() else 10) for word in words)


def _literal(text: str) -> bytes:
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        value = None
    if not isinstance(value, bytes):
        raise InputError(f"The bytes literal is malformed. {_FORMS}")
    return value
