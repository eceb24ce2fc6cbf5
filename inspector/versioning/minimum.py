"""The oldest release for a model, and what rules out the one before it."""

from dataclasses import dataclass
from typing import NamedTuple

from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.opcodes import Opcode
from inspector.versioning.nodes import rows_where
from inspector.versioning.quirks import Quirk, quirky_rows
from inspector.versioning.required import (
    highest_known,
    lacking_releases,
    low_stamps,
    misled_releases,
    ops_at,
    required_versions,
    requirement,
)
from inspector.versioning.support import Support, releases, releases_that, shipped


@dataclass(frozen=True, repr=False)
class MinRuntime:
    """Prints as the release. It goes by op versions, tensor types and known faults; `check` adds more."""

    release: str | None
    """A name such as 'tf-2.7'. None if no measured release will do."""
    reason: str
    """A sentence on what sets it."""
    op: Op | None = None
    """The first node that sets it. None if nothing does, or if a tensor type or an unused opcode does."""
    stored: str | None = None
    """What the converter wrote into the file."""
    also_needs: tuple[str, ...] = ()
    """Custom and Flex ops, which come from the application and not with a release."""

    def __str__(self) -> str:
        return self.release or "none"

    def __repr__(self) -> str:
        stored = f" The file says {self.stored!r}." if self.stored else ""
        also = f" It also needs {', '.join(map(repr, self.also_needs))}." if self.also_needs else ""
        return f"{self}: {self.reason}{also}{stored}"


class _Need(NamedTuple):
    opcode: Opcode
    op: Op | None = None
    """A node that some releases load, and are too old for."""
    lacking: tuple[str, ...] = ()
    """Those releases."""
    quirk: Quirk | None = None
    """Why they are, if not for an understated version."""

    def is_met(self, support: Support) -> bool:
        if self.op:
            return support.name not in self.lacking
        is_ignored = not self.opcode.count and not support.resolves_unused
        return is_ignored or support.accepts(self.opcode.name, self.opcode.version)


def oldest_release(model: Model) -> MinRuntime:
    stored = model.stored_min_runtime
    if model.format != "tflite":
        return MinRuntime(None, "No TFLite release reads Circle files.", stored=stored)
    also_needs = tuple(dict.fromkeys(op.name for op in model.opcodes if op.kind != "builtin"))
    needs = _needs(model)
    dtypes = [model.schema.dtype_name(code) for code in set(model.tensor_table.scalars("type").tolist())]
    supports = [shipped()[name] for name in releases()]
    found = next(
        (s for s in supports if s.dtypes.issuperset(dtypes) and all(n.is_met(s) for n in needs)), None
    )
    if found is supports[0]:
        reason = "The oldest measured release has every builtin op version and tensor type in it."
        return MinRuntime(found.name, reason, None, stored, also_needs)
    refusing = supports[supports.index(found) - 1] if found else supports[-1]
    if unmet := [need for need in needs if not need.is_met(refusing)]:
        op, reason = _explain(model, max(unmet, key=lambda need: need.opcode.count > 0))
    else:
        op, reason = None, f"It holds tensors of type {min(set(dtypes) - refusing.dtypes)}."
    if found is None:
        reason += " No measured release has all that the model needs."
    return MinRuntime(found.name if found else None, reason, op, stored, also_needs)


def _needs(model: Model) -> list[_Need]:
    """The declared versions, without which it does not load, and what nodes need beyond them."""
    needs = [_Need(opcode) for opcode in model.opcode_table if opcode.kind == "builtin"]
    _, examples, _ = low_stamps(model)
    needs += [_Need(op.opcode, op, lacking_releases(op)) for op in examples if misled_releases(op)]
    for quirk, rows in quirky_rows(model):
        (op,) = ops_at(model, rows[:1])
        needs.append(_Need(op.opcode, op, releases_that(quirk.afflicts), quirk))
    return needs


def _explain(model: Model, need: _Need) -> tuple[Op | None, str]:
    name, declared = need.opcode.name, need.opcode.version
    rows = rows_where(model, lambda opcode: opcode.index == need.opcode.index)
    if not len(rows):
        return None, f"The opcode table lists {name} v{declared}. No op uses it, but the runtime looks it up."
    op = need.op or ops_at(model, rows[[required_versions(model)[rows].argmax()]])[0]
    where = f"Op {op.index}" + (f" of subgraph {op.subgraph.index}" if op.subgraph.index else "")
    if quirk := need.quirk:
        return op, f"{where} is {name}. {quirk.reason(need.lacking[-1])} No version marks this."
    needed = requirement(op)
    if need.op:
        return op, f"{where}, {name}, declares v{declared} but needs v{needed.version}: {needed.reason}."
    if 0 < needed.version < declared <= highest_known(name):
        return (
            op,
            f"{where}, {name}, declares v{declared}, although no node needs more than v{needed.version}.",
        )
    return op, f"{where} is {name} v{declared}" + (
        f": {needed.reason}." if needed.version == declared > 1 else "."
    )
