"""Dropping what a tree's ops do not use, and renumbering the rest. The cost follows what is kept."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, get_args

from inspector.model.columns import Side
from inspector.model.edit.entries import Entry

_SIDES = get_args(Side)


class DamagedTree(Exception):
    """An index names nothing. The message completes "The model is damaged: ..."."""


class _Renumbering:
    """Gives new indices, in order of first use, to the entries that are asked for."""

    def __init__(self, entries: Sequence[Entry], first: Sequence[Entry] = ()) -> None:
        self._entries = entries
        self._places: dict[int, int] = {}
        self.kept: list[Entry] = list(first)

    def __call__(self, index: Any) -> int:
        """-1 for an index that names nothing."""
        index = int(index)
        if index not in self._places:
            if not 0 <= index < len(self._entries):
                return -1
            self._places[index] = len(self.kept)
            self.kept.append(dict(self._entries[index]))
        return self._places[index]

    def all(self, indices: Iterable[Any]) -> list[int]:
        return [self(index) for index in indices]


def compacted(tree: Entry) -> Entry:
    """A copy of a tree with only the tensors, buffers and opcodes that its ops use."""
    all_buffers = tree.get("buffers", ())
    buffers = _Renumbering(all_buffers, first=[{}])  # by convention, buffer 0 is the empty one

    def buffer(index: int) -> int:
        if index >= max(len(all_buffers), 1):
            raise DamagedTree("a tensor names no buffer")
        return buffers(index) if all_buffers and len(all_buffers[index].get("data", ())) else 0

    graphs, tensor_numbers = [], []
    for graph in tree["subgraphs"]:
        tensors = _Renumbering(graph.get("tensors", ()))
        graphs.append(_compacted_graph(graph, tensors, buffer))
        tensor_numbers.append(tensors)
    changes: Entry = {"subgraphs": graphs, "operator_codes": _kept_opcodes(tree, graphs)}
    if signatures := tree.get("signature_defs"):
        changes["signature_defs"] = [
            _renumbered_signature(each, tensor_numbers[each["subgraph_index"]]) for each in signatures
        ]
    if "metadata" in tree:
        changes["metadata"] = [entry | {"buffer": buffer(entry["buffer"])} for entry in tree["metadata"]]
    if "metadata_buffer" in tree:
        changes["metadata_buffer"] = [buffer(index) for index in tree["metadata_buffer"]]
    return tree | changes | {"buffers": buffers.kept}


def _compacted_graph(graph: Entry, tensors: _Renumbering, buffer: Callable[[int], int]) -> Entry:
    inputs = tensors.all(graph.get("inputs", ()))
    ops = [
        op | {side: tensors.all(op[side]) for side in _SIDES if side in op}
        for op in graph.get("operators", ())
    ]
    outputs = tensors.all(graph.get("outputs", ()))
    for tensor in tensors.kept:  # which grows, if a tensor's scales are held by another
        tensor["buffer"] = buffer(tensor.get("buffer", 0))
        if "block_size" in (details := tensor.get("quantization", {}).get("details", {})):
            moved = {field: tensors(details[field]) for field in ("scales", "zero_points")}
            tensor["quantization"] = tensor["quantization"] | {"details": details | moved}
    return graph | {"tensors": tensors.kept, "operators": ops, "inputs": inputs, "outputs": outputs}


def _kept_opcodes(tree: Entry, graphs: list[Entry]) -> list[Entry]:
    """In their old order, since a runtime reports the first one that it lacks. It renumbers the ops too."""
    table = tree.get("operator_codes", [])
    ops = [op for graph in graphs for op in graph["operators"]]
    used = sorted({op["opcode_index"] for op in ops})
    if used and used[-1] >= len(table):
        raise DamagedTree("an op has no entry in the opcode table")
    places = {old: new for new, old in enumerate(used)}
    for op in ops:
        op["opcode_index"] = places[op["opcode_index"]]
    return [table[old] for old in used]


def _renumbered_signature(signature: Entry, tensors: _Renumbering) -> Entry:
    copy = dict(signature)
    for side in ("inputs", "outputs"):
        copy[side] = [
            each | {"tensor_index": tensors(each["tensor_index"])} for each in signature.get(side, ())
        ]
    return copy
