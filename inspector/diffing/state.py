"""The one case in which the order of ops matters: they read and write the same variable."""

from collections.abc import Hashable, Iterator

import numpy as np

from inspector.diffing.changes import Change
from inspector.diffing.flow import Flow
from inspector.diffing.matching import FREE, Matching
from inspector.diffing.op_changes import op_change
from inspector.model.columns import pick

READERS = frozenset({"READ_VARIABLE", "HASHTABLE_FIND", "HASHTABLE_SIZE"})
"""Any other op that is given a variable is taken to write it."""


def order_changes(matching: Matching) -> Iterator[Change]:
    a, b = matching.a, matching.b
    writers_a, writers_b = _last_writers(a, matching.in_b), _last_writers(b, matching.in_a)
    for (x, slot), writer in writers_a.items():
        y = matching.in_b[x]
        other = writers_b.get((y, slot))
        if other is not None and other != (FREE if writer == FREE else matching.in_b[writer]):
            texts = [
                f"after op {op.index} {op.name}" if op else "before any write"
                for op in (a.op(writer), b.op(other))
            ]
            yield op_change("op_order", a.op(x), b.op(y), texts[0], texts[1], f"input {slot}")


def _last_writers(flow: Flow, partners: list[int]) -> dict[tuple[int, int], int]:
    """For each paired op and operand that is a variable, the last paired op to write it beforehand."""
    tensors, reads = flow.subgraph.tensor_columns, flow.reads
    is_state = pick(tensors.is_variable | tensors.typed("resource"), reads.tensors)
    uses = np.column_stack((reads.nodes, reads.slots, reads.tensors))[
        is_state & (reads.nodes < flow.op_count)
    ]
    latest: dict[Hashable, int] = {}
    writers = {}
    for node, slot, tensor in uses.tolist():
        if partners[node] != FREE:
            # Two handles with the same options, and so the same digest, name one variable.
            handle = flow.op(flow.writer.item(tensor))
            is_named = handle is not None and handle.name in ("VAR_HANDLE", "HASHTABLE")
            variable = ("named", flow.op_digests.item(flow.writer.item(tensor))) if is_named else tensor
            writers[node, slot] = latest.get(variable, FREE)
            if flow.subgraph.ops[node].name not in READERS:
                latest[variable] = node
    return writers
