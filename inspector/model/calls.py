"""Which ops run which subgraphs."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from inspector.model.graph import Op
    from inspector.model.model import Model

OPTION_UNIONS = {"builtin_options": "BuiltinOptions", "builtin_options_2": "BuiltinOptions2"}


class SubgraphCall(NamedTuple):
    op: Op
    role: str
    """The option that names the subgraph, such as 'body_subgraph_index'."""
    callee: int


def subgraph_fields(names: Iterable[str]) -> list[str]:
    """Those of an options table's fields that hold subgraph indices."""
    return [name for name in names if "subgraph" in name or name == "called_computations"]


def find_calls(model: Model) -> tuple[SubgraphCall, ...]:
    calling = np.zeros(len(model.op_table), bool)
    for field, union in OPTION_UNIONS.items():
        codes = model.op_table.scalars(field + "_type")
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            table = model.schema.union_table(union, code)
            if table and subgraph_fields(model.schema.tables[table]):
                calling |= codes == code
    ops = model.ops.take(np.flatnonzero(calling).tolist())
    return tuple(SubgraphCall(op, role, callee) for op in ops for role, callee in op.called_subgraphs.items())
