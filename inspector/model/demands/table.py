"""All the rows, and how they are put to one op."""

from functools import cache

import numpy as np

from inspector.model.demands import layer_rows, moving_rows, operand_rows, scale_rows
from inspector.model.demands.demand import Demand
from inspector.model.demands.kernels import node_of
from inspector.model.demands.node import Node, StoredOperands, answer
from inspector.model.graph import Op

DEMANDS: dict[str, Demand] = {
    row.id: row for row in (*operand_rows.ROWS, *layer_rows.ROWS, *moving_rows.ROWS, *scale_rows.ROWS)
}
"""By id. Of two that an op does not meet, the earlier is the more basic."""


@cache
def demands_on(op_name: str) -> tuple[Demand, ...]:
    return tuple(demand for demand in DEMANDS.values() if op_name in demand.ops)


def matching_demands(node: Node) -> list[Demand]:
    """Those whose `when` holds. One that has `scales` may still be met."""
    return [demand for demand in demands_on(node.name) if answer(demand.when, node)]


def unmet_demands(op: Op) -> tuple[Demand, ...]:
    """Judged by the shapes that the file stores. `find_faults` also computes the shapes that reach the op."""
    model = op.subgraph.model
    node = node_of(op, StoredOperands(model))
    if node is None:
        return ()
    rows = np.array([op.row])
    return tuple(demand for demand in matching_demands(node) if len(demand.failing_rows(model, rows)))
