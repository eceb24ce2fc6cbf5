"""Finding the paths of a user's machine in text and in files."""

import re
from collections.abc import Collection, Iterable

PLACEHOLDER = "[path]"

_ROOTS = """
    home Users root tmp var private mnt media opt usr srv etc run nix Volumes Applications Library System
    data content kaggle workspace workspaces work scratch app code src build project projects
    storage sdcard net nfs gpfs lustre cygdrive
""".split()  # noqa: SIM905
"""Tensors are often named like absolute paths. A name under one of these is still a path."""
_EXTENSIONS = """
    tflite lite circle task recording pb h5 keras onnx pt pth np[yz] py ipynb cc cpp c h hpp java kt swift
    dart so dll dylib a apk aar zip log txt json csv ya?ml jpe?g png wav mlir sh
""".split()  # noqa: SIM905
_FILE = re.compile(rf"\.(?:{'|'.join(_EXTENSIONS)})(?!\w)")
_UPSTREAM = re.compile(r"(?<=[/\\])tensorflow[/\\](?:lite|core|compiler|python)[/\\].*")
"""A path inside TensorFlow's own source says which kernel spoke, and nothing about the user."""

_SEPARATOR = r"[/\\]+"
_WORD = r"""[^\s/\\"`'<>|:;,]+(?:'[^\s/\\"`'<>|:;,]*)*"""
"""It may hold apostrophes and brackets."""
_NOT_A_FILE = rf"(?![^\s/\\]*{_FILE.pattern}[^\w/\\.])"
_FOLDER = rf"{_SEPARATOR}{_NOT_A_FILE}{_WORD}(?:,? {_WORD}){{0,4}}(?=[/\\])"
"""Its name may hold spaces, since the next separator shows that the path goes on."""
_LAST_PART = re.compile(rf"{_SEPARATOR}({_WORD})?")
_SURNAMES = re.compile(r"(?: [A-Z(\[][\w'()\[\]-]*){1,3}")
_HOME = re.compile(r"[/\\](?:home|Users)[/\\]+[^/\\]+$")
_BOUNDARY = r"(?<![\w./\\)\]~-])"
_FLAG = r"(?<![\w-])-(?:isystem|iquote|include|[A-Za-z])"
_STARTS = (
    r"file://[\w.-]*",
    r"\.\.?(?=[/\\][^\s/\\]+[/\\.])",
    r"~[\w.-]*(?=/)",
    r"[A-Za-z]:(?=\\|/(?!/))",
    r"\\\\[\w.$-]+(?=\\)",
    r"(?=/[^\s/])",
)


class PathFinder:
    def __init__(self, own_folders: Iterable[str], tensor_roots: Collection[str]) -> None:
        """`tensor_roots` are the first parts of the tensor names that look like paths."""
        self._own = sorted(own_folders, key=len, reverse=True)
        self._roots = {*_ROOTS, *(folder.split("/")[1] for folder in self._own if folder.startswith("/"))}
        self._tensor_roots = tensor_roots
        own = [rf"{re.escape(folder)}(?!\w)" for folder in self._own]
        start = "|".join([*own, *_STARTS])
        self._start = re.compile(rf"(?:{_FLAG}|{_BOUNDARY})(?P<folders>(?:{start})(?:{_FOLDER})*)")
        roots = "|".join(map(re.escape, sorted(self._roots)))
        name = r"[\w .'()\[\]-]"
        self._in_bytes = re.compile(
            rf"/(?<![\w./]/)(?:{roots})(?:/{name}{{2,80}})+/|/(?:home|Users)/\w{{2,}}"
            rf"|:\\+Users(?:\\+{name}{{2,80}})+".encode()
        )

    def without_paths(self, text: str) -> str:
        """Of a path, only a file's name is kept. A folder's name may be a person's."""
        pieces, done = [], 0
        for match in self._start.finditer(text) if "/" in text or "\\" in text else ():
            start = match.start("folders")
            if start < done:
                continue
            end, file = self._end_of(text, start, match.end())
            path = text[start:end]
            if end > start and not self._is_tensor_name(path):
                upstream = _UPSTREAM.search(path)
                kept = upstream[0] if upstream else file
                pieces += [text[done:start], f"{PLACEHOLDER}/{kept}" if kept else PLACEHOLDER]
                done = end
        return "".join([*pieces, text[done:]])

    def _end_of(self, text: str, start: int, after_folders: int) -> tuple[int, str]:
        """Where a path ends, and the name of its file, if it is one."""
        last = _LAST_PART.match(text, after_folders)
        if last is None:
            return after_folders, ""
        if extension := _FILE.search(last[1] or ""):
            file = last[1][: extension.end()]
            return last.start(1) + len(file), file
        end = last.start() + len(last[0].rstrip(".'"))
        while text[end - 1] in ")]" and not set("([") & set(text[last.start() : end]):
            end -= 1
        quote = text[start - 1] if start else ""
        if quote in ("'", '"') and (rest := re.match(rf" [^\n{quote}]{{1,80}}(?={quote})", text[end:])):
            end += rest.end()
        elif _HOME.search(text[start:end]) and (surnames := _SURNAMES.match(text, end)):
            end = surnames.end()
        return end, ""

    def _is_tensor_name(self, path: str) -> bool:
        """Such as /model/layer1/Conv_output_0, which is how ONNX names them."""
        if not path.startswith("/"):
            return False
        root, *rest = path[1:].split("/")
        if not rest:
            return path not in self._own or root in self._tensor_roots
        if root in self._roots or _FILE.search(rest[-1]):
            return False
        ends_in_an_op = "_output_" in rest[-1] or (len(rest) > 1 and rest[-1][:1].isupper())
        return ends_in_an_op or root in self._tensor_roots

    def occurs_in(self, content: bytes | memoryview) -> bool:
        return bool(self._in_bytes.search(content))

    def masked(self, content: bytes | memoryview) -> bytes:
        """Binary data with letters in place of folders. The length stays, and so every offset in it."""
        return self._in_bytes.sub(lambda match: re.sub(rb"[^/\\:]", b"x", match[0]), content)
