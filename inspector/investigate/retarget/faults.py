"""The ops that the target itself gets wrong or fails on. The rules do not predict all of them."""

import re
from collections.abc import Sequence

from inspector.errors import RunError, UnavailableError
from inspector.investigate.compare.result import Comparison, Row
from inspector.investigate.localize.localize import localize
from inspector.investigate.op_by_op.op_errors import OpError
from inspector.investigate.retarget.draft import OpKey
from inspector.investigate.retarget.plan import Plan
from inspector.investigate.retarget.verify import Verifier
from inspector.targets.release.known_faults import known_faults

_NODE = re.compile(r"Node number (\d+) \((\w+)\)")


def faults_in(verifier: Verifier, plan: Plan, comparison: Comparison) -> dict[OpKey, str]:
    reference, row = comparison.rows
    is_on_reference = row.runtime == reference.runtime and row.runtime != verifier.target
    if not reference.run.ok or row.ok or row.status in ("unavailable", "timeout") or is_on_reference:
        return {}
    keys, model, faults = plan.keys, plan.model, {}
    if (named := _NODE.search(row.message)) and not verifier.is_on_gpu:
        # The first node named is the innermost, and its subgraph is not given.
        index, said = int(named[1]), row.message[: named.start()].strip() or row.message
        for subgraph in model.subgraphs:
            if index < len(subgraph.ops) and subgraph.ops[index].name == named[2]:
                faults[keys[subgraph.index][index]] = f"{row.runtime} fails on it: {said}"
    if faults and len(model.subgraphs) > 1:
        return faults
    misjudged = known_faults(model, reference.runtime)
    for error in _ops_at_fault(verifier, plan, comparison):
        place = (error.op.subgraph.index, error.op.index)
        if not (error.op.called_subgraphs or error.float16_limit or place in misjudged):
            what = "computes it wrongly." if error.status == "fault" else f"fails on it: {error.message}"
            faults.setdefault(keys[place[0]][place[1]], f"{row.runtime} {what}")
    return faults


def _ops_at_fault(verifier: Verifier, plan: Plan, comparison: Comparison) -> Sequence[OpError]:
    reference, row = comparison.rows
    if verifier.is_on_gpu and row.run.ok:
        return _examined_on_gpu(row)
    try:
        return localize(
            plan.model,
            [reference.runtime, row.runtime],
            cases=reference.run.cases,
            tolerance=comparison.criteria.tolerance,
            signature=row.run.signature.key,
            timeout=verifier.timeout,
            progress=verifier.steps.within,
        ).faults
    except (RunError, UnavailableError):
        return ()


def _examined_on_gpu(row: Row) -> list[OpError]:
    """`agreement` has run it op by op already, unless the result was wrong on the CPU too."""
    errors = row.examination.ops if row.examination else ()
    return [each for each in errors if each.is_at_fault]


def underflows(comparison: Comparison) -> bool:
    return any(error.float16_limit == "underflow" for error in _examined_on_gpu(comparison.rows[1]))
