"""A model's tree while it is being rewritten. The original's tensors keep their indices throughout."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from inspector.investigate.retarget.site import Entry, Site, Value, require
from inspector.model.edit.slicing import UNPACKERS, renumber_scales
from inspector.model.model import Model
from inspector.model.opcodes import opcode_entry

Key: TypeAlias = tuple[int, ...]
"""An op's subgraph and index in the original, then its place in each replacement that led to it."""

_WIRING = ("inputs", "outputs", "intermediates")
_BOUND_TO_INDICES = ("OfflineMemoryAllocation", "model_control_dependencies")
"""Metadata that names tensors or ops by index, and so would be wrong after a rewrite."""


class Draft:
    def __init__(self, original: Model) -> None:
        self.original = original
        self.model = original
        """The tree as of the last `refresh`."""
        self.tree = original.to_tree()
        self.graphs: list[Entry] = self.tree.setdefault("subgraphs", [])
        self.keys: list[list[Key]] = [
            [(graph.index, index) for index in range(len(graph.ops))] for graph in original.subgraphs
        ]
        self._buffers: list[Entry] = self.tree.setdefault("buffers", [{}])
        self._constants: dict[bytes, int] = {}
        self._opcodes = {(op.name, op.version): op.index for op in reversed(original.opcode_table)}

    def opcode(self, name: str, version: int) -> int:
        if (name, version) not in self._opcodes:
            self._opcodes[name, version] = len(self.tree["operator_codes"])
            self.tree["operator_codes"].append(opcode_entry(name, version, self.original.schema))
        return self._opcodes[name, version]

    def take(self, site: Site, results: Sequence[Value]) -> list[Entry]:
        """Add a site's tensors, and return its ops, wired to the outputs of the op that they replace."""
        graph = self.graphs[site.op.subgraph.index]
        first, renamed = len(graph["tensors"]), dict[int, int]()
        folded = {}
        require(len(results) == len(site.outputs))
        for result, output in zip(results, site.outputs, strict=True):
            made = site.new_tensors[result.index - first] if result.index >= first else None
            if made and "data" in made and output.index not in graph["outputs"]:
                folded[output.index] = made
                continue
            if made is None or "data" in made or made["buffer"] or result.index in renamed:
                result = site.copy(result)
            renamed[result.index] = output.index
        for tensor in site.new_tensors:
            if (data := tensor.pop("data", None)) is not None:
                if data not in self._constants:
                    self._constants[data] = len(self._buffers)
                    self._buffers.append({"data": data})
                tensor["buffer"] = self._constants[data]
        graph["tensors"] += site.new_tensors
        for index, made in folded.items():
            graph["tensors"][index]["buffer"] = made["buffer"]
        for op in site.new_ops:
            op["opcode_index"] = self.opcode(op.pop("name"), 1)
            op |= {side: [renamed.get(index, index) for index in op[side]] for side in ("inputs", "outputs")}
        return site.new_ops

    def refresh(self) -> None:
        self.model = self.original.with_tree(self.tree, keep_files=False)

    def drop_orphans(self) -> None:
        """Remove what only the replaced ops used: readers of their weights, and decompositions."""
        for subgraph, before in zip(self.model.subgraphs, self.original.subgraphs, strict=True):
            graph, keys = self.graphs[subgraph.index], self.keys[subgraph.index]
            is_signature = any(each.subgraph == subgraph.index for each in self.original.signatures)
            if subgraph.index and before.callers and not subgraph.callers and not is_signature:
                graph.update(operators=[], inputs=[], outputs=[])
                keys.clear()
                continue
            readers = {op.index for op in self.model.opcode_table if op.name in UNPACKERS}
            needed, kept = set(map(int, graph.get("outputs", ()))), []
            for op, key in reversed(list(zip(graph.get("operators", ()), keys, strict=True))):
                if op["opcode_index"] not in readers or not needed.isdisjoint(map(int, op["outputs"])):
                    needed.update(map(int, op.get("inputs", ())))
                    kept.append((op, key))
            graph["operators"], keys[:] = [op for op, _ in kept[::-1]], [key for _, key in kept[::-1]]

    def finish(self, name: str) -> Model:
        """The model, less the tensors, buffers and opcodes that nothing uses."""
        graphs = list(self.graphs)
        while (
            len(graphs) > 1
            and self.original.subgraphs[len(graphs) - 1].ops
            and not self.keys[len(graphs) - 1]
        ):
            if self.model.subgraphs[len(graphs) - 1].callers or len(graphs[-1].get("outputs", ())):
                break
            graphs.pop()
        entries = {entry.get("name"): entry for entry in reversed(self.tree.get("metadata", ()))}
        metadata = [entry for key, entry in reversed(entries.items()) if key not in _BOUND_TO_INDICES]
        return self.original.with_tree(compact(self.tree | {"subgraphs": graphs, "metadata": metadata}), name)


class _Renumbering:
    """Gives new indices, in order of first use, to the entries that are asked for."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._places: dict[int, int] = {}
        self.kept: list[Entry] = []

    def __call__(self, index: Any) -> int:
        if index < 0:
            return -1
        if index not in self._places:
            self._places[int(index)] = len(self.kept)
            self.kept.append(dict(self._entries[index]))
        return self._places[index]

    def all(self, indices: Iterable[Any]) -> list[int]:
        return [self(index) for index in indices]


def compact(tree: Entry) -> Entry:
    """A copy of a tree with only what its ops use. The cost follows what is kept."""
    buffers, opcodes = _Renumbering(tree["buffers"]), _Renumbering(tree.get("operator_codes", ()))
    buffers(0)
    graphs, renumberings = [], []
    for graph in tree["subgraphs"]:
        tensors = _Renumbering(graph.get("tensors", ()))
        inputs = tensors.all(graph.get("inputs", ()))
        ops = [
            op
            | {side: tensors.all(op[side]) for side in _WIRING if side in op}
            | {"opcode_index": opcodes(op["opcode_index"])}
            for op in graph.get("operators", ())
        ]
        outputs = tensors.all(graph.get("outputs", ()))
        for tensor in tensors.kept:  # which grows, if a tensor's scales are held by another
            renumber_scales(tensor, tensors)
            has_data = len(tree["buffers"][tensor["buffer"]].get("data", ()))
            tensor["buffer"] = buffers(tensor["buffer"]) if has_data else 0
        graphs.append(
            graph | {"tensors": tensors.kept, "operators": ops, "inputs": inputs, "outputs": outputs}
        )
        renumberings.append(tensors)
    signatures = [
        signature
        | {
            side: [
                entry | {"tensor_index": renumberings[signature["subgraph_index"]](entry["tensor_index"])}
                for entry in signature.get(side, ())
            ]
            for side in ("inputs", "outputs")
        }
        for signature in tree.get("signature_defs", ())
    ]
    return tree | {
        "subgraphs": graphs,
        "signature_defs": signatures,
        "metadata": [entry | {"buffer": buffers(entry["buffer"])} for entry in tree.get("metadata", ())],
        "metadata_buffer": buffers.all(tree.get("metadata_buffer", ())) or None,
        "operator_codes": opcodes.kept,
        "buffers": buffers.kept,
    }
