"""Edits to versions, custom options and the stored minimum runtime."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from inspector.errors import InputError, did_you_mean
from inspector.model.edit.patching import Patch
from inspector.model.graph import Op

if TYPE_CHECKING:
    from inspector.model.model import Model

Selection: TypeAlias = Op | str | int | Iterable[Op | str | int]
"""Ops, names that stand for all ops so named, or indices into the main subgraph."""


MEMORY_PLAN = "OfflineMemoryAllocation"
"""The metadata entry that tells TFLite Micro where in its arena each tensor goes."""


def select_rows(model: Model, selection: Selection) -> list[int]:
    """Rows of `model.op_table`. An op of another model stands for its place, so that edits can be chained."""
    rows: set[int] = set()
    for item in [selection] if isinstance(selection, Op | str | int | np.integer) else selection:
        if isinstance(item, str):
            named = np.flatnonzero(model.op_columns.named(item)).tolist()
            if not named:
                names = [opcode.name for opcode in model.opcodes]
                raise InputError(f"{model.name} has no op named {item!r}.{did_you_mean(item, names)}")
            rows.update(named)
            continue
        op = model.op_at(f"{item.subgraph.index}:{item.index}" if isinstance(item, Op) else item)
        if isinstance(item, Op) and op.name != item.name:
            raise InputError(f"{item!r} belongs to another model than {model.name}.")
        rows.add(op.row)
    return sorted(rows)


def set_version(model: Model, selection: Selection, version: int) -> Model:
    if isinstance(version, bool) or not isinstance(version, int | np.integer) or not 1 <= version < 2**31:
        raise InputError(f"A version is a whole number from 1 up, not {version!r}.")
    table, rows = model.opcode_table, select_rows(model, selection)
    used = dict(zip(rows, model.op_table.scalars("opcode_index")[rows].tolist(), strict=True))
    if max(used.values(), default=-1) >= len(table):
        raise InputError(f"An op of {model.name} has no opcode, and so no version.")
    counts = Counter(index for index in used.values() if table[index].version != version)
    whole = {
        index: {"version": int(version)} for index, count in counts.items() if count == table[index].count
    }
    patch = Patch(model)
    if len(whole) == len(counts):
        patch.set_rows(model.root, "operator_codes", whole)
        return patch.apply()
    # The version belongs to the opcode. Ops that share one with ops that stay need an entry of their own.
    entries = [entry | whole.get(index, {}) for index, entry in enumerate(model.entries("operator_codes"))]
    moved = {}
    for index in counts.keys() - whole.keys():
        entry = entries[index] | {"version": int(version)}
        if entry not in entries:
            entries.append(entry)
        moved[index] = {"opcode_index": entries.index(entry)}
    patch.replace_list("operator_codes", entries)
    changes = {row: moved[index] for row, index in used.items() if index in moved}
    patch.set_rows(model.root.children("subgraphs"), "operators", changes)
    return patch.apply()


def set_custom_options(model: Model, selection: Selection, options: Any, replace: bool) -> Model:
    from inspector.model.options.codec import change_options

    changes: dict[int, dict[str, Any]] = {}
    for row in select_rows(model, selection):
        op = model.ops[row]
        if op.opcode.kind == "builtin":
            raise InputError(f"{op!r} is a builtin op, and its kernel reads no custom options.")
        changes[row] = {"custom_options": change_options(op, options, keep_others=not replace)}
        if model.op_table.scalars("large_custom_options_offset")[row]:
            changes[row] |= {"large_custom_options_offset": 0, "large_custom_options_size": 0}
    patch = Patch(model)
    # The old options may be what the user meant to remove. Other ops can share them.
    kept = set(np.delete(model.option_starts, list(changes)).tolist())
    for row in changes:
        if (
            model.option_starts[row] not in kept
            and not model.op_table.scalars("large_custom_options_offset")[row]
        ):
            patch.erase(model.option_starts.item(row), model.option_sizes.item(row))
    patch.set_rows(model.root.children("subgraphs"), "operators", changes)
    return patch.apply()


def set_min_runtime(model: Model, release: str) -> Model:
    version = re.sub(r"^tf-(\d+\.\d+)$", r"\1.0", str(release))  # a runtime's name is accepted too
    stored = version.encode().ljust(16, b"\0")  # as the converter pads it
    metadata, key = model.root.children("metadata"), "min_runtime_version"
    rows = [row for row in range(len(metadata)) if metadata.vectors("name").text(row) == key]
    held = metadata.scalars("buffer")
    buffers, in_use = (
        held[rows],
        np.concatenate(([0], np.delete(held, rows), model.tensor_table.scalars("buffer"))),
    )
    if rows and buffers.max() < len(model.buffer_sizes) and not np.isin(buffers, in_use).any():
        patch, offsets = Patch(model), model.root.children("buffers").scalars("offset")
        inline = {"offset": 0, "size": 0}
        changes = {
            index: {"data": stored, **(inline if offsets[index] else {})} for index in buffers.tolist()
        }
        patch.set_rows(model.root, "buffers", changes)
        return patch.apply()
    tree = model.to_tree()
    tree["buffers"] = [*(tree.get("buffers") or [{}]), {"data": stored}]
    others = [entry for entry in tree.get("metadata", ()) if entry.get("name") != key]
    tree["metadata"] = [*others, {"name": key, "buffer": len(tree["buffers"]) - 1}]
    return model.with_tree(tree, outside=model.has_outside_buffers)


def set_outputs(model: Model, outputs: Sequence[int]) -> Model:
    """Of the main subgraph, for a file that is only run. The signatures go, since they name the old ones."""
    patch = Patch(model)
    patch.set_rows(model.root, "subgraphs", {0: {"outputs": outputs}})
    if model.signatures:
        patch.replace_list("signature_defs", [])
    entries = model.entries("metadata")
    # In that plan, later tensors take the memory of what are now outputs.
    kept = [entry for entry in entries if entry.get("name") != MEMORY_PLAN]
    if len(kept) < len(entries):
        patch.replace_list("metadata", kept)
    return patch.apply(only_runs=True)
