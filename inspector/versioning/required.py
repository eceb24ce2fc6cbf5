"""The version that each node needs. The rules are evaluated once for a model, for all its ops together."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from inspector.model.graph import Op, Subgraph
from inspector.model.model import Model
from inspector.versioning.nodes import Column, ModelColumns, Nodes
from inspector.versioning.rule import Rule
from inspector.versioning.rules import RULES
from inspector.versioning.support import release_span, releases, releases_that, shipped
from inspector.versioning.traits import Condition, holding

if TYPE_CHECKING:
    from inspector.versioning.minimum import MinRuntime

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


class _Verdicts(NamedTuple):
    """One element for each op of a model. It must not refer to the model, which keys it weakly."""

    fitting: Column
    """Bit `i` is set where row `i` of the op's rules fits."""
    required: Column
    safe: Column
    """Lower than `required` where older kernels are known to compute the node rightly."""
    declared: Column
    right_from: Column
    """The place in `releases()` from which all kernels compute the node rightly, or NEVER."""


_verdicts: WeakKeyDictionary[Model, _Verdicts] = WeakKeyDictionary()
_loading: WeakKeyDictionary[Model, tuple[str, ...]] = WeakKeyDictionary()


def requirement(op: Op) -> Requirement:
    model, name = op.subgraph.model, op.name
    verdicts, row = _verdicts_of(model), row_of(op)
    if not verdicts.required[row]:
        kind = op.opcode.kind
        reason = UNKNOWN if kind == "builtin" else f"it is a {kind} op, which its provider versions"
        return Requirement(0, f"{name} has no version rule because {reason}.", reason=reason)
    bits = int(verdicts.fitting[row])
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
        return _verdicts_of(graph).required
    first, last = _op_bounds(graph.model)[graph.index : graph.index + 2]
    return _verdicts_of(graph.model).required[first:last]


def understated(model: Model, *, harmless: bool = False) -> tuple[Op, ...]:
    """The ops that declare a lower version than they need, so that a release too old for them loads them.

    `harmless` adds those that today's converter would stamp higher, but that no measured release is too
    old for. Older converters and the Edge TPU compiler write many such ops.
    """
    verdicts = _verdicts_of(model)
    if harmless and model.format == "tflite":
        return ops_at(
            model, np.flatnonzero((verdicts.declared < verdicts.required) & (verdicts.required > 1))
        )
    return ops_at(model, understated_rows(model))


def understated_rows(model: Model) -> Column:
    """The ops of `understated`, as rows of `model.op_table`."""
    rows, examples, which = low_stamps(model)
    return np.compress(np.array([bool(misled_releases(op)) for op in examples], bool)[which], rows)


def low_stamps(model: Model) -> tuple[Column, tuple[Op, ...], Column]:
    """The rows below their safe version, one op for each distinct case, and each row's case."""
    verdicts = _verdicts_of(model)
    rows = np.flatnonzero((verdicts.declared < verdicts.safe) & (verdicts.safe > 1))
    entries = model.op_table.scalars("opcode_index")[rows].astype(np.int64)
    keys = entries << 16 | verdicts.safe[rows] << 8 | verdicts.right_from[rows]
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return rows, ops_at(model, rows[first]), which


def safe_versions(model: Model, release: str | None = None) -> Column:
    """Like `required_versions`, but lower where older kernels, or this release's, handle the node as well."""
    verdicts = _verdicts_of(model)
    if release not in releases():
        return verdicts.safe
    return np.where(verdicts.right_from <= releases().index(release), 1, verdicts.safe)


def lacking_releases(op: Op) -> tuple[str, ...]:
    """The releases whose kernel is too old for this node, whatever it declares."""
    verdicts, row, name = _verdicts_of(op.subgraph.model), row_of(op), op.name
    needed = int(verdicts.safe[row])
    return tuple(r for r in releases()[: verdicts.right_from[row]] if not shipped()[r].accepts(name, needed))


def misled_releases(op: Op) -> tuple[str, ...]:
    """The releases that take all the model's declared versions, although they are too old for this node."""
    model = op.subgraph.model
    # No TFLite release reads a Circle file.
    if model.format != "tflite" or op.version >= safe_versions(model)[row_of(op)]:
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


def row_of(op: Op) -> int:
    """The op's row in `model.op_table`."""
    return int(_op_bounds(op.subgraph.model)[op.subgraph.index]) + op.index


def ops_at(model: Model, rows: Column) -> tuple[Op, ...]:
    """From rows of `model.op_table` to ops."""
    bounds, subgraphs = _op_bounds(model), model.subgraphs
    owners = np.searchsorted(bounds, rows, side="right") - 1
    places = zip(owners.tolist(), (rows - bounds[owners]).tolist(), strict=True)
    return tuple(Op(subgraphs[owner], index) for owner, index in places)


def min_runtime(model: Model) -> "MinRuntime":
    """The oldest release that has all that the model declares or needs, and no known fault for it."""
    from inspector.versioning.minimum import oldest_release

    return oldest_release(model)


def _op_bounds(model: Model) -> Column:
    return model.root.children("subgraphs").vectors("operators").bounds


def _verdicts_of(model: Model) -> _Verdicts:
    if model not in _verdicts:
        _verdicts[model] = _evaluate(model)
    return _verdicts[model]


def _evaluate(model: Model) -> _Verdicts:
    opcodes = model.opcode_table
    builtins = model.schema.enums["BuiltinOperator"]
    # One extra entry stands for every opcode index that the table does not have.
    entries = np.minimum(model.op_table.scalars("opcode_index"), len(opcodes))
    has_rule = np.array([op.kind == "builtin" and op.name in builtins for op in opcodes] + [False])
    codes = np.where(has_rule, [op.code for op in opcodes] + [0], -1)[entries]
    required = has_rule[entries].astype(np.int64)
    declared = np.array([op.version for op in opcodes] + [0])[entries]
    verdicts = _Verdicts(
        np.zeros(len(entries), np.uint64), required, required.copy(), declared, np.full(len(entries), NEVER)
    )
    columns = ModelColumns(model)
    for name in {op.name for op in opcodes if op.count and op.kind == "builtin"} & RULES.keys():
        rows = np.flatnonzero(codes == builtins[name])
        _apply(RULES[name], Nodes(columns, rows), rows, verdicts)
    required.flags.writeable = verdicts.safe.flags.writeable = False
    return verdicts


def _apply(rules: list[Rule], nodes: Nodes, rows: Column, verdicts: _Verdicts) -> None:
    answers: dict[Condition, Column] = {}
    # Last row first, so that an earlier row overwrites a later one.
    for index, rule in reversed(list(enumerate(rules))):
        if len(fits := rows[holding(rule.conditions, nodes, answers)]):
            verdicts.fitting[fits] |= np.uint64(1 << index)
            verdicts.required[fits] = rule.version
            verdicts.right_from[fits] = releases().index(rule.right_from) if rule.right_from else NEVER
            verdicts.safe[fits] = (
                np.maximum(verdicts.safe[fits], rule.enough) if rule.enough else rule.version
            )
