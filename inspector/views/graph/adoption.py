"""The layer that each op is drawn in, where its own name gives none, or one far from where it is used."""

from collections import defaultdict
from functools import cache

import numpy as np

from inspector.model.columns import pick
from inspector.model.graph import Subgraph
from inspector.model.source_layers import LayerPath, common_path, layer_paths
from inspector.views.graph.members import MAX_MEMBERS
from inspector.views.graph.outline import Outline

UNPACKERS = ("DEQUANTIZE", "DENSIFY")


def drawn_paths(outline: Outline) -> list[LayerPath]:
    """For each position. A composite is a step of its own, inside the layer of its op."""
    own = _paths_in(outline.subgraph)
    if not outline.composites:
        return own
    paths: list[LayerPath] = []
    inside = cache(_paths_inside)
    places = zip(outline.callers.tolist(), outline.indices.tolist(), strict=True)
    for position, (caller, index) in enumerate(places):
        composite = outline.composites.get(caller)
        path = own[index] if composite is None else paths[caller]
        if composite and composite.end - caller > MAX_MEMBERS:
            path += inside(composite.decomposition)[index]
        paths.append((*path, f"composite {position}") if position in outline.composites else path)
    return paths


def _paths_inside(decomposition: Subgraph) -> list[LayerPath]:
    """Without the layers around it, which its names repeat."""
    paths = _paths_in(decomposition)
    shared = len(common_path(list(filter(None, paths))))
    return [path[shared:] for path in paths]


def _paths_in(subgraph: Subgraph) -> list[LayerPath]:
    paths, suppliers = layer_paths(subgraph), _suppliers(subgraph)
    if not suppliers and (all(paths) or not any(paths)):
        return paths
    before: dict[int, list[int]] = defaultdict(list)
    after: dict[int, list[int]] = defaultdict(list)
    for writer, reader in zip(*(side.tolist() for side in subgraph.topology.edges), strict=True):
        after[writer].append(reader)
        if writer not in suppliers:
            before[reader].append(writer)

    # Converters add ops that have no layer, such as QUANTIZE. Each joins what is on both its sides.
    adopted = list(paths)
    for op in reversed(range(len(paths))):
        if paths[op] or op in suppliers:
            continue
        named_before = [paths[writer] for writer in before[op] if paths[writer]]
        if op in after:
            adopted[op] = common_path([*named_before, *(adopted[reader] for reader in after[op])])
        elif not subgraph.ops[op].output_indices:  # ASSIGN_VARIABLE
            adopted[op] = common_path(named_before)

    # A supplier is named after a variable or a folded batch norm, but belongs with the ops that read it.
    for op in sorted(suppliers, reverse=True):
        readers = set(after[op])
        if len(readers) == 1 and not adopted[reader := min(readers)]:
            adopted[reader] = paths[op] or (f"{subgraph.ops[reader].name} #{reader}",)
        if readers:
            adopted[op] = common_path([adopted[reader] for reader in readers])
    return adopted


def _suppliers(subgraph: Subgraph) -> set[int]:
    """The ops that only unpack a weight, perhaps in two steps, or name a variable."""
    ops = subgraph.op_columns
    unpacks, source = ops.where(lambda opcode: opcode.name in UNPACKERS), ops.inputs.column(0, -1)
    first = unpacks & pick(subgraph.tensor_columns.is_constant, source, False)
    second = unpacks & pick(first, pick(subgraph.topology.producers, source, -1), False)
    names_a_variable = ops.where(lambda opcode: opcode.name == "VAR_HANDLE")
    return set(np.flatnonzero(first | second | names_a_variable).tolist())
