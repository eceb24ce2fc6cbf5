"""A model while it is being rewritten. The original's tensors keep their indices throughout."""

from collections.abc import Sequence
from typing import TypeAlias

from inspector.investigate.retarget.shortcuts import with_shortcuts
from inspector.investigate.retarget.site import Site, Value, require
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import Entry
from inspector.model.edit.fields import MEMORY_PLAN
from inspector.model.edit.slicing import UNPACKERS
from inspector.model.model import Model

OpKey: TypeAlias = tuple[int, ...]
"""An op's subgraph and index in the original, then its place in each replacement that led to it."""
Keys: TypeAlias = Sequence[Sequence[OpKey]]
"""By subgraph, one for each op."""

_BOUND_TO_INDICES = (MEMORY_PLAN, "model_control_dependencies")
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
        self.has_shortcuts = False
        """Whether the last `finish_with_shortcuts` found any."""
        self._only_called = original.callers.keys() - {0, *(each.subgraph for each in original.signatures)}

    def take(self, site: Site, results: Sequence[Value | None]) -> list[Entry]:
        """Add a site's tensors, and return its ops, wired to the outputs of the op that they replace."""
        subgraph = site.op.subgraph
        tensors = self.editor.tensors(subgraph.index)
        renamed: dict[int, int] = {}
        folded: dict[int, Entry] = {}
        require(len(results) == len(site.outputs))
        for result, output in zip(results, site.outputs, strict=True):
            if result is None:
                continue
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
        if self._drop_orphans():
            self.model = self.editor.snapshot()

    def _drop_orphans(self) -> bool:
        """Remove what only the replaced ops used: the ops that unpack their weights, and decompositions."""
        unpackers = {opcode.index for opcode in self.model.opcode_table if opcode.name in UNPACKERS}
        dropped = False
        for index, keys in enumerate(self.keys):
            ops, kept = self.editor.ops(index), []
            if self._is_no_longer_called(index):
                self.editor.set_interface([], [], index)
            elif any(op["opcode_index"] in unpackers for op in ops):
                outputs = self.model.subgraphs[index].output_indices
                kept = self.editor.ops_needed_for(
                    index, outputs, must_stay=lambda op: op["opcode_index"] not in unpackers
                )
            else:
                continue
            dropped = dropped or len(kept) < len(ops)
            ops[:], keys[:] = [ops[place] for place in kept], [keys[place] for place in kept]
        return dropped

    def _is_no_longer_called(self, subgraph: int) -> bool:
        return subgraph in self._only_called and subgraph not in self.model.callers

    def finish_with_shortcuts(self, name: str) -> tuple[Model, Keys]:
        """The draft keeps the long way, on which each rewrite ends at the outputs of its op."""
        graphs, all_keys = list(self.editor.graphs), list(self.keys)
        self.has_shortcuts = False
        for index, keys in enumerate(self.keys):
            if any(is_new := [len(key) > 2 for key in keys]):
                kept = with_shortcuts(self.model.subgraphs[index], self.editor.ops(index), is_new)
                graphs[index] = graphs[index] | {"operators": list(kept.values())}
                all_keys[index] = [keys[place] for place in kept]
                self.has_shortcuts = self.has_shortcuts or len(kept) < len(keys)
        return self.finish(name, graphs), all_keys

    def finish(self, name: str, graphs: Sequence[Entry] | None = None) -> Model:
        """Only the last subgraphs can be dropped, since `keys` and the calls rest on their numbers."""
        count = len(self.keys)
        while self._is_no_longer_called(count - 1):
            count -= 1
        first_of_each_name: dict[str | None, Entry] = {}
        for entry in self.editor.tree.get("metadata", ()):
            first_of_each_name.setdefault(entry.get("name"), entry)
        metadata = [entry for key, entry in first_of_each_name.items() if key not in _BOUND_TO_INDICES]
        return self.editor.finish(name, subgraphs=(graphs or self.editor.graphs)[:count], metadata=metadata)
