"""Keeping this machine's paths and its user's name out of a report."""

import contextlib
import getpass
import re
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from inspector.errors import ModelError
from inspector.files import cache_folder, config_folder
from inspector.model.model import Model
from inspector.views.document import Block, Cell, Code, Document, Picture, Section, Table, Verdict

_ROOTS = "home|Users|root|tmp|var|private|mnt|media|opt|usr|srv|Volumes|nix|workspaces?|scratch"
"""Tensors are often named like absolute paths, so only these count as the start of one."""
_COMMON_USERS = frozenset({"root", "user", "admin", "runner", "ubuntu", "pi", "jovyan", "mendel"})
"""They identify no one, and some are everyday words."""
_NAME = r"""[^\s/\\'"`:;,<>|()\[\]]+"""
_DEBUG_METADATA = "debug_metadata"
"""It holds the file and line of Python that made each op."""


class Scrubber:
    def __init__(self, models: Iterable[Model]) -> None:
        folders = [Path.home(), Path.cwd(), Path(tempfile.gettempdir()), cache_folder(), config_folder()]
        folders += [Path(sys.prefix), Path(__file__).parents[3]]
        folders += [model.origin.parent for model in models if model.origin]
        known = {str(each) for folder in folders for each in (folder, *folder.parents) if each.name}
        users = {Path.home().name}
        with contextlib.suppress(KeyError, OSError):  # a container's user may have no name
            users.add(getpass.getuser())
        self._secrets = [text for text in known if text.count("/") > 1]
        users = {user for user in users - _COMMON_USERS if len(user) > 2}
        starts = [*map(re.escape, sorted(known, key=len, reverse=True)), f"/(?:{_ROOTS})(?=/)"]
        starts += [r"[A-Za-z]:(?=\\)", rf"\\\\{_NAME}", "~(?=/)"]
        # A folder's name may hold single spaces, where a further separator shows that the path goes on.
        folder = rf"[/\\]+{_NAME}(?: {_NAME}){{0,3}}(?=[/\\])"
        self._path = re.compile(rf"(?<![\w.])(?:{'|'.join(starts)})(?!\w)(?:{folder})*(?:[/\\]+({_NAME}))?")
        self._user = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, users)) or '(?!)'})(?![^\W_])")

    def text(self, text: str) -> str:
        def shortened(match: re.Match[str]) -> str:
            # The last part is kept only if it is plainly a file: a folder's name may be a person's.
            is_file = re.search(
                r"\.(tflite|circle|py|cc|h|so|dll|dylib|np[yz]|log|txt|recording)\b", match[1] or ""
            )
            return f"[path]/{match[1]}" if is_file else "[path]"

        return self._user.sub("[user]", self._path.sub(shortened, text))

    def document(self, document: Document) -> Document:
        return Document(self.text(document.title), [self._block(block) for block in document.blocks])

    def _block(self, block: Block) -> Block:
        match block:
            case Section():
                return replace(
                    block, title=self.text(block.title), blocks=list(map(self._block, block.blocks))
                )
            case Table():
                rows = [list(map(self._cell, row)) for row in block.rows]
                headers = list(map(self.text, block.headers))
                return replace(block, headers=headers, rows=rows, caption=self.text(block.caption))
            case Picture():
                return replace(block, alt=self.text(block.alt))
            case Code() | Verdict():
                return replace(block, text=self.text(block.text))
        return self.text(block)

    def _cell(self, cell: Cell) -> Cell:
        if isinstance(cell, Verdict):
            return replace(cell, text=self.text(cell.text))
        return self.text(cell) if isinstance(cell, str) else cell

    def model(self, model: Model) -> Model:
        """The same object, unless its names, description or debug metadata give something away."""
        name = self.text(model.name)
        with contextlib.suppress(ModelError):  # it cannot be rewritten, and `leaks` will say so
            tree = model.to_tree()
            graphs = tree.get("subgraphs", ())
            named = [*graphs, *(tensor for graph in graphs for tensor in graph.get("tensors", ()))]
            changed = [self._field(tree, "description"), *(self._field(entry, "name") for entry in named)]
            for entry in [
                entry for entry in tree.get("metadata", ()) if entry.get("name") == _DEBUG_METADATA
            ]:
                tree["metadata"].remove(entry)
                tree["buffers"][entry["buffer"]] = {}
                for holder in (*graphs, *(op for graph in graphs for op in graph.get("operators", ()))):
                    holder.pop("debug_metadata_index", None)
                changed.append(True)
            if any(changed):
                return model.with_tree(tree, name, outside=model.has_outside_buffers)
        return model if name == model.name else model.with_content(bytes(model), name)

    def _field(self, entry: dict[str, Any], field: str) -> bool:
        before: str = entry.get(field, "")
        if changed := (after := self.text(before)) != before:
            entry[field] = after
        return changed

    def leaks(self, model: Model) -> bool:
        """Whether a path is left where it cannot be changed, such as in a custom op's options."""
        paths = [re.escape(secret.encode()) for secret in self._secrets]
        return bool(re.search(b"|".join([*paths, rb"/(?:home|Users)/\w+/", rb":\\Users\\"]), model.read()))
