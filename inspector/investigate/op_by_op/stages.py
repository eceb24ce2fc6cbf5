"""Cutting a float model into stages in which any activation can be read, and replaced.

After each op, a SELECT passes on either the op's output or a value from outside. A run that replaces a late
tensor skips the stages before it.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from inspector.model.costs import Costs
from inspector.model.edit.cutting import Cut, write_cut
from inspector.model.edit.editor import Editor
from inspector.model.edit.entries import Entry, tensor_entry
from inspector.model.edit.slicing import Slicer
from inspector.model.model import Model

MAX_OPS = 256
_STAGE_WORK = 1e8
"""What it takes to write and load a stage. Work is counted in multiply-adds that take as long."""
_OP_WORK, _ACTIVATION_WORK, _WEIGHT_WORK = 3e5, 20, 5
"""For each op, and for each byte."""
_SELECTABLE = ("float32", "int32", "int64", "bool")


class Ends(NamedTuple):
    """What a stage takes and gives, by the tensors' indices in the whole model."""

    inputs: list[int]
    switched: list[int]
    """After its inputs, it takes two for each of these: whether to replace the tensor, and with what."""
    outputs: list[int]
    """As their ops compute them, even where they are replaced."""


class Stage(NamedTuple):
    model: Model
    op_count: int
    """With the SELECTs. Asking `model` would mean reading it."""
    ends: Ends


class _Switch(NamedTuple):
    """The inputs of the SELECT that writes one tensor."""

    flag: int
    given: int
    computed: int


def cut_stages(slicer: Slicer) -> Iterator[Stage]:
    varying = slicer.activations - slicer.from_constants
    # An op that also writes what cannot be handed on, such as a list, is repeated where that is read.
    groups = [slicer.with_support(group, varying) for group in _groups(slicer, varying)]
    editor = Editor(slicer.model)
    # A tensor that only later stages read is replaced between the stages.
    switched = {tensor for group in groups for tensor in _read_inside(slicer, group) & varying}
    switches, places = _add_switches(editor, slicer, switched)

    # Only a cut of a written model takes along the subgraphs that its ops call, and leaves out the others.
    whole = editor.snapshot().subgraphs[slicer.subgraph.index] if len(slicer.model.subgraphs) > 1 else None
    for ops in groups:
        read = {tensor for op in ops for tensor in slicer.reads[op]} & varying
        made = [tensor for op in ops for tensor in slicer.writes[op] if tensor in slicer.activations]
        ends = Ends(sorted(read.difference(made)), [tensor for tensor in made if tensor in switches], made)
        inputs, outputs = _interface(ends, switches)
        taken = [place for op in ops for place in places[op]]
        if whole is None:
            model = editor.part(taken, inputs, outputs)
        else:
            model = write_cut(Cut(whole, taken, inputs, outputs, stand_ins=inputs), lazy=True)
        yield Stage(model, len(taken), ends)


def _interface(ends: Ends, switches: dict[int, _Switch]) -> tuple[list[int], list[int]]:
    """The inputs and the outputs, in the model that has the switches."""
    added = [index for tensor in ends.switched for index in (switches[tensor].flag, switches[tensor].given)]
    outputs = [switches[tensor].computed if tensor in switches else tensor for tensor in ends.outputs]
    return [*ends.inputs, *added], outputs


def _groups(slicer: Slicer, varying: set[int]) -> Iterator[list[int]]:
    """Of the ops whose outputs vary. The others come along with those that need them."""
    ops = [op for op, writes in enumerate(slicer.writes) if not varying.isdisjoint(writes)]
    costs = Costs(slicer.subgraph)
    works = _OP_WORK + costs.macs
    works += _ACTIVATION_WORK * costs.op_written_bytes + _WEIGHT_WORK * costs.op_weight_bytes
    # Each op gets a run, which repeats half a stage for nothing. With this share, that costs what stages do.
    share = math.sqrt(2 * _STAGE_WORK * works[ops].sum() / max(len(ops), 1))
    group, size = list[int](), 0.0
    for op, work in zip(ops, works[ops].tolist(), strict=True):
        if size > max(share, _STAGE_WORK) or len(group) == MAX_OPS:
            yield group
            group, size = [], 0
        group.append(op)
        size += work

    if group:
        yield group


def _read_inside(slicer: Slicer, group: list[int]) -> set[int]:
    read = {tensor for op in group for tensor in slicer.reads[op]}
    made = (tensor for op in group for tensor in slicer.writes[op] if tensor in read)
    return {tensor for tensor in made if slicer.tensor(tensor).dtype in _SELECTABLE}


def _add_switches(
    editor: Editor, slicer: Slicer, switched: set[int]
) -> tuple[dict[int, _Switch], list[range]]:
    """Gives the switch of each tensor, and for each op its new place and those of its SELECTs."""
    subgraph = slicer.subgraph.index
    switches, places, ops = {}, [], list[Entry]()
    for entry in editor.ops(subgraph):
        start = len(ops)
        ops.append(entry)
        written = entry["outputs"] = list(map(int, entry.get("outputs", ())))
        for position, tensor in enumerate(written):
            if tensor in switched:
                ops.append(select := _select(editor, subgraph, tensor))
                switches[tensor] = _Switch(*select["inputs"])
                written[position] = switches[tensor].computed
        places.append(range(start, len(ops)))
    editor.ops(subgraph)[:] = ops
    return switches, places


def _select(editor: Editor, subgraph: int, index: int) -> Entry:
    """An op that writes the tensor, from one of two new ones like it."""
    stored = editor.tensors(subgraph)[index]
    like: Entry = {name: stored[name] for name in ("shape", "shape_signature", "type") if name in stored}
    inputs = [editor.add_tensor(entry, subgraph) for entry in (tensor_entry("", "bool", ()), like, like)]
    return {"opcode_index": editor.opcode("SELECT"), "inputs": inputs, "outputs": [index]}
