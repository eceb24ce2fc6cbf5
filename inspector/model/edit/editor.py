"""The one set of graph edits. Building and rewriting a model are written on it."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from inspector.errors import ModelError
from inspector.model.edit.cutting import NOT_IN_A_PIECE
from inspector.model.edit.entries import Entry
from inspector.model.edit.renumbering import DamagedTree, compacted
from inspector.model.edit.tree import write_tree
from inspector.model.loading import load
from inspector.model.model import Model
from inspector.model.opcodes import opcode_entry
from inspector.model.schema import Format, schema_for
from inspector.model.wire.writer import write_model


class Editor:
    """A model's tree under edit. Reading the tree costs as much as its tables; each edit costs little.

    The weights of a large model are never read: a model that is made from the tree refers to the original's
    file, and saving it copies them from there. They go after the flatbuffer only if they do not fit its 2 GB.

    Edits only add, so every index stays valid until a model is made. The original is never changed.
    """

    def __init__(self, original: Model) -> None:
        self.original = original
        self.schema = original.schema
        self.tree = original.to_tree(lazy=True)
        self.graphs: list[Entry] = self.tree.setdefault("subgraphs", [])
        self._buffers: list[Entry] = self.tree.setdefault("buffers", [{}])
        self._opcode_entries: list[Entry] = self.tree.setdefault("operator_codes", [])
        self._opcodes = {(each.name, each.version): each.index for each in reversed(original.opcode_table)}
        self._shared_buffers: dict[bytes, int] = {}

    @classmethod
    def empty(cls, format: Format = "tflite") -> "Editor":
        """With one subgraph, which has nothing in it."""
        editor = cls(_empty_model(format))
        editor.graphs.append({"name": "main", "tensors": [], "operators": []})
        return editor

    def opcode(self, name: str, version: int = 1) -> int:
        """Its index in the opcode table, where it is added if need be."""
        if (name, version) not in self._opcodes:
            self._opcodes[name, version] = self.add_opcode(opcode_entry(name, version, self.schema))
        return self._opcodes[name, version]

    def add_opcode(self, entry: Entry) -> int:
        return _append(self._opcode_entries, entry)

    def add_buffer(self, entry: Entry) -> int:
        return _append(self._buffers, entry)

    def shared_buffer(self, data: bytes) -> int:
        """A buffer that holds these bytes. Asking again gives the same one."""
        if data not in self._shared_buffers:
            self._shared_buffers[data] = self.add_buffer({"data": data})
        return self._shared_buffers[data]

    def tensors(self, subgraph: int = 0) -> list[Entry]:
        entries: list[Entry] = self.graphs[subgraph].setdefault("tensors", [])
        return entries

    def ops(self, subgraph: int = 0) -> list[Entry]:
        """In execution order. Assign to a slice of it to replace ops."""
        entries: list[Entry] = self.graphs[subgraph].setdefault("operators", [])
        return entries

    def add_tensor(self, entry: Entry, subgraph: int = 0) -> int:
        return _append(self.tensors(subgraph), entry)

    def add_op(self, entry: Entry, subgraph: int = 0) -> int:
        return _append(self.ops(subgraph), entry)

    def set_interface(self, inputs: Sequence[int], outputs: Sequence[int], subgraph: int = 0) -> None:
        self.graphs[subgraph].update(inputs=inputs, outputs=outputs)

    def ops_needed_for(
        self,
        subgraph: int,
        outputs: Iterable[int],
        given: Iterable[int] = (),
        must_stay: Callable[[Entry], bool] = lambda op: False,
    ) -> list[int]:
        """The ops that lead from the `given` tensors to the outputs, or to an op that must stay."""
        needed, known, kept = set(map(int, outputs)), {-1, *given}, []
        for index, op in reversed(list(enumerate(self.ops(subgraph)))):
            if must_stay(op) or not needed.isdisjoint(map(int, op.get("outputs", ()))):
                needed |= set(map(int, op.get("inputs", ()))) - known
                kept.append(index)
        return kept[::-1]

    def snapshot(self, name: str | None = None, **replaced: Any) -> Model:
        """The tree as it is now, with every index unchanged, and without the appended files."""
        pieces = write_tree(self.tree | replaced, self.schema, outside=False)
        return self.original.with_pieces(pieces, name, verify=False)

    def part(self, ops: Iterable[int], inputs: Sequence[int], outputs: Sequence[int]) -> Model:
        """Some ops of the first subgraph as a model to run, with only what they use. They call no other."""
        entries = self.ops()
        graph = {"operators": [entries[op] for op in ops], "inputs": inputs, "outputs": outputs}
        tree = {name: value for name, value in self.tree.items() if name not in NOT_IN_A_PIECE}
        tree = self._compacted(tree | {"subgraphs": [self.graphs[0] | graph]})
        pieces = write_tree(tree, self.schema, outside=False)
        return self.original.with_pieces(pieces, verify=False, lazy=True)

    def finish(self, name: str, *, keep_files: bool = True, **replaced: Any) -> Model:
        """The edited model, without what nothing uses. `replaced` are fields of the tree's root."""
        return self.original.with_tree(self._compacted(self.tree | replaced), name, keep_files=keep_files)

    def _compacted(self, tree: Entry) -> Entry:
        try:
            return compacted(tree)
        except DamagedTree as damage:
            raise ModelError(f"{self.original.name} is damaged: {damage}.") from None

    def to_bytes(self) -> bytes:
        """The tree as it is now, even if no reader would take it."""
        return write_model(self.tree, self.schema)


def _append(entries: list[Entry], entry: Entry) -> int:
    entries.append(entry)
    return len(entries) - 1


@cache
def _empty_model(format: Format) -> Model:
    return load(write_model({"version": 3}, schema_for(format)))
