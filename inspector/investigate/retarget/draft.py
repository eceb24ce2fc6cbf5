"""A model while it is being rewritten. The original's tensors keep their indices throughout."""

from collections.abc import Sequence
from typing import TypeAlias

from inspector.investigate.retarget.site import Site, Value, require
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import Entry
from inspector.model.edit.slicing import UNPACKERS
from inspector.model.graph import Subgraph
from inspector.model.model import Model

OpKey: TypeAlias = tuple[int, ...]
"""An op's subgraph and index in the original, then its place in each replacement that led to it."""

_BOUND_TO_INDICES = ("OfflineMemoryAllocation", "model_control_dependencies")
"""Metadata that names tensors or ops by index, and so would be wrong after a rewrite."""


class Draft:
    def __init__(self, original: Model) -> None:
        self.original = original
        self.editor = Editor(original)
        self.model = original
        """The editor's tree as of the last `refresh`."""
        self.keys: list[list[OpKey]] = [
            [(graph.index, index) for index in range(len(graph.ops))] for graph in original.subgraphs
        ]

    def take(self, site: Site, results: Sequence[Value]) -> list[Entry]:
        """Add a site's tensors, and return its ops, wired to the outputs of the op that they replace."""
        subgraph = site.op.subgraph
        tensors = self.editor.tensors(subgraph.index)
        renamed: dict[int, int] = {}
        folded: dict[int, Entry] = {}
        require(len(results) == len(site.outputs))
        for result, output in zip(results, site.outputs, strict=True):
            is_new = result.index >= len(tensors)
            made = site.new_tensors[result.index - len(tensors)] if is_new else {}
            if "data" in made and output.index not in subgraph.output_indices:
                folded[output.index] = made
                continue
            if not is_new or "data" in made or made["buffer"] or result.index in renamed:
                result = site.copy(result)
            renamed[result.index] = output.index
        for tensor in site.new_tensors:
            if "data" in tensor:
                tensor["buffer"] = self.editor.shared_buffer(tensor.pop("data"))
            self.editor.add_tensor(tensor, subgraph.index)
        for index, made in folded.items():
            tensors[index]["buffer"] = made["buffer"]
        for op in site.new_ops:
            op["opcode_index"] = self.editor.opcode(op.pop("name"))
            op |= {side: [renamed.get(index, index) for index in op[side]] for side in ("inputs", "outputs")}
        return site.new_ops

    def refresh(self) -> None:
        self.model = self.editor.snapshot()

    def drop_orphans(self) -> None:
        """Remove what only the replaced ops used: the ops that unpack their weights, and decompositions."""
        unpackers = {opcode.index for opcode in self.model.opcode_table if opcode.name in UNPACKERS}
        for subgraph in self.model.subgraphs:
            index, kept = subgraph.index, []
            if self._is_no_longer_called(subgraph):
                self.editor.set_interface([], [], index)
            else:
                kept = self.editor.ops_needed_for(
                    index, subgraph.output_indices, must_stay=lambda op: op["opcode_index"] not in unpackers
                )
            ops, keys = self.editor.ops(index), self.keys[index]
            ops[:], keys[:] = [ops[place] for place in kept], [keys[place] for place in kept]

    def _is_no_longer_called(self, subgraph: Subgraph) -> bool:
        was_called = subgraph.index > 0 and bool(self.original.subgraphs[subgraph.index].callers)
        is_signature = any(each.subgraph == subgraph.index for each in self.original.signatures)
        return was_called and not subgraph.callers and not is_signature

    def finish(self, name: str) -> Model:
        """Only the last subgraphs can be dropped, since `keys` and the calls rest on their numbers."""
        count = len(self.model.subgraphs)
        while self._is_no_longer_called(self.model.subgraphs[count - 1]):
            count -= 1
        first_of_each_name: dict[str | None, Entry] = {}
        for entry in self.editor.tree.get("metadata", ()):
            first_of_each_name.setdefault(entry.get("name"), entry)
        metadata = [entry for key, entry in first_of_each_name.items() if key not in _BOUND_TO_INDICES]
        return self.editor.finish(name, subgraphs=self.editor.graphs[:count], metadata=metadata)
