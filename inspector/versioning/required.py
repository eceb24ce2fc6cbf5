"""The version that each node needs. The rules are evaluated once for a model, for all its ops together."""

from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inspector.model.columns import Column
from inspector.model.graph import Op, Subgraph
from inspector.model.model import Model
from inspector.versioning.nodes import OpBatch
from inspector.versioning.rule import Rule
from inspector.versioning.rules import RULES
from inspector.versioning.support import release_span, releases, releases_that, shipped
from inspector.versioning.traits import Condition, holding

NEVER = 255
UNKNOWN = "it is not a builtin op that this version of tflite-inspector knows"
BASELINE = Rule(1, "nothing about it asks for a later one")
ONLY_VERSION = Rule(1, "no type, option or shape raises this op's version")


@dataclass(frozen=True)
class Requirement:
    version: int
    """0 for a custom, Flex or unknown op, which has no rule."""
    why: str
    """A sentence, such as "EXP needs version 2 because the input is int8."."""
    avoid: str = ""
    """How to do without that version. Empty where no way is known."""
    reason: str = ""
    """The clause of `why` that follows "because"."""
    others: tuple[Rule, ...] = ()
    """Further rules that fit the node, at other versions. The next applies once the first is avoided."""
    warning: str = ""
    """Set when the op declares too low a version, and some release would load it for that reason."""


class _OpVersions(NamedTuple):
    """One element for each op of a model. It must not refer to the model, which keys it weakly."""

    fitting: Column
    """Bit `i` is set where row `i` of the op's rules fits."""
    required: Column
    safe: Column
    """Lower than `required` where older kernels are known to compute the node correctly."""
    declared: Column
    right_from: Column
    """The place in `releases()` from which all kernels compute the node correctly, or NEVER."""


_known_versions: WeakKeyDictionary[Model, _OpVersions] = WeakKeyDictionary()
_loading: WeakKeyDictionary[Model, tuple[str, ...]] = WeakKeyDictionary()


def requirement(op: Op) -> Requirement:
    model, name = op.subgraph.model, op.name
    versions, row = _versions_of(model), op.row
    if not versions.required[row]:
        kind = op.opcode.kind
        reason = UNKNOWN if kind == "builtin" else f"it is a {kind} op, which its provider versions"
        return Requirement(0, f"{name} has no version rule because {reason}.", reason=reason)
    bits = int(versions.fitting[row])
    fitting = [rule for index, rule in enumerate(RULES.get(name, ())) if bits >> index & 1]
    first, *rest = fitting or [BASELINE if name in RULES else ONLY_VERSION]
    others = {rule.version: rule for rule in reversed(rest) if rule.version != first.version}
    why = f"{name} needs version {first.version} because {first.reason}."
    if op.version > highest_known(name):
        why += f" It declares version {op.version}, whose rule is not known here, so it may need that."
    return Requirement(
        first.version, why, first.avoid, first.reason, tuple(reversed(others.values())), _warning(op)
    )


def highest_known(name: str) -> int:
    """The highest version of a builtin op that a rule explains."""
    return max((rule.version for rule in RULES.get(name, ())), default=1)


def _warning(op: Op) -> str:
    misled = misled_releases(op)
    if not misled:
        return ""
    return (
        f"It declares version {op.version}, so {release_span(misled)} will load it, "
        "and may fail or compute the wrong thing."
    )


def required_versions(graph: Subgraph | Model) -> Column:
    """One number for each op of a subgraph, or of a whole model end to end. 0 where there is no rule."""
    if isinstance(graph, Model):
        return _versions_of(graph).required
    return _versions_of(graph.model).required[graph.model.layout.op_rows(graph.index)]


def understated(model: Model, *, harmless: bool = False) -> tuple[Op, ...]:
    """The ops that declare a lower version than they need, so that a release too old for them loads them.

    `harmless` adds those that today's converter would stamp higher, but that no measured release is too
    old for. Older converters and the Edge TPU compiler write many such ops.
    """
    versions = _versions_of(model)
    if harmless and model.format == "tflite":
        is_low = (versions.declared < versions.required) & (versions.required > 1)
        return model.ops_at(np.flatnonzero(is_low))
    return model.ops_at(understated_rows(model))


def understated_rows(model: Model) -> Column:
    """The ops of `understated`, as rows of the model's columns."""
    rows, examples, which = low_stamps(model)
    return np.compress(np.array([bool(misled_releases(op)) for op in examples], bool)[which], rows)


def low_stamps(model: Model) -> tuple[Column, tuple[Op, ...], Column]:
    """The rows below their safe version, one op for each distinct case, and each row's case."""
    versions = _versions_of(model)
    rows = np.flatnonzero((versions.declared < versions.safe) & (versions.safe > 1))
    entries = model.op_columns.opcode_index[rows].astype(np.int64)
    keys = entries << 16 | versions.safe[rows] << 8 | versions.right_from[rows]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return rows, model.ops_at(rows[first]), which


def safe_versions(model: Model, release: str | None = None) -> Column:
    """Like `required_versions`, but lower where older kernels, or this release's, handle the node as well."""
    versions = _versions_of(model)
    if release not in releases():
        return versions.safe
    return np.where(versions.right_from <= releases().index(release), 1, versions.safe)


def lacking_releases(op: Op) -> tuple[str, ...]:
    """The releases whose kernel is too old for this node, whatever it declares."""
    versions, row, name = _versions_of(op.subgraph.model), op.row, op.name
    needed = int(versions.safe[row])
    return tuple(r for r in releases()[: versions.right_from[row]] if not shipped()[r].accepts(name, needed))


def misled_releases(op: Op) -> tuple[str, ...]:
    """The releases that take all the model's declared versions, although they are too old for this node."""
    model = op.subgraph.model
    # No TFLite release reads a Circle file.
    if model.format != "tflite" or op.version >= safe_versions(model)[op.row]:
        return ()
    if model not in _loading:
        declared = {(each.name, each.version) for each in model.opcode_table if each.kind == "builtin"}
        loading = releases_that(lambda support: all(support.accepts(*each) for each in declared))
        # If none does, the model is meant for a runtime of unknown age.
        _loading[model] = loading or releases()
    return tuple(
        release
        for release in lacking_releases(op)
        if release in _loading[model] and shipped()[release].accepts(op.name, op.version)
    )


def _versions_of(model: Model) -> _OpVersions:
    if model not in _known_versions:
        _known_versions[model] = _evaluate(model)
    return _known_versions[model]


def _evaluate(model: Model) -> _OpVersions:
    ops, builtins = model.op_columns, model.schema.enums["BuiltinOperator"]
    has_rule = ops.where(lambda opcode: opcode.kind == "builtin" and opcode.name in builtins)
    codes = np.where(has_rule, ops.by_opcode(lambda opcode: opcode.code, 0), -1)
    versions = _OpVersions(
        fitting=np.zeros(len(ops), np.uint64),
        required=has_rule.astype(np.int64),
        safe=has_rule.astype(np.int64),
        declared=ops.by_opcode(lambda opcode: opcode.version, 0),
        right_from=np.full(len(ops), NEVER),
    )
    for name in {opcode.name for opcode in model.opcodes if opcode.kind == "builtin"} & RULES.keys():
        rows = np.flatnonzero(codes == builtins[name])
        _apply(RULES[name], OpBatch(model, rows), rows, versions)
    versions.required.flags.writeable = versions.safe.flags.writeable = False
    return versions


def _apply(rules: list[Rule], nodes: OpBatch, rows: Column, versions: _OpVersions) -> None:
    answers: dict[Condition, Column] = {}
    # Last row first, so that an earlier row overwrites a later one.
    for index, rule in reversed(list(enumerate(rules))):
        if len(fits := rows[holding(rule.conditions, nodes, answers)]):
            versions.fitting[fits] |= np.uint64(1 << index)
            versions.required[fits] = rule.version
            versions.right_from[fits] = releases().index(rule.right_from) if rule.right_from else NEVER
            versions.safe[fits] = (
                np.maximum(versions.safe[fits], rule.enough) if rule.enough else rule.version
            )
