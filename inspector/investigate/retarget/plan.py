"""Choosing a rewrite for each op that a target would refuse or get wrong. Nothing is run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from inspector.errors import ModelError
from inspector.investigate.retarget import detours, formulas, layers, layouts, mappable, retyping
from inspector.investigate.retarget.draft import Draft, OpKey
from inspector.investigate.retarget.result import Obstacle, Rewrite
from inspector.investigate.retarget.site import Declined, Recipe, Site, Value
from inspector.model.edit.entries import Entry
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.targets.edgetpu.check import check_edgetpu
from inspector.targets.micro.target import micro_target_for
from inspector.targets.registry import target_for
from inspector.targets.release.check import check_release
from inspector.versioning.atlas.advice import reason as fault_reason
from inspector.versioning.kernel_faults import grave_faults, source_for, with_closest_example
from inspector.versioning.required import highest_known, required_versions, requirement, safe_versions
from inspector.versioning.support import support_for
from inspector.versioning.support_table import Support
from inspector.versioning.xnnpack_ops import xnnpack_takes

RECIPES = (
    retyping.fold, retyping.plain_weights, layouts.inline,
    layers.split_activation, layers.split_groups, layers.scales_as_multiply, layers.per_channel_dense,
    layers.wide_bias, layers.zero_bias, layers.flatten_dense, layers.split_bias,
    layers.batch_from_input,
    layouts.plain_slice, layouts.pad_by_axis, layouts.transpose_by_axis, layouts.update_slice,
    detours.merge_axes, detours.narrow_paddings, detours.reverse_by_axis, detours.square,
    detours.centred_state,
    formulas.gelu, formulas.erf, formulas.sign, formulas.unit_relu, formulas.integer_abs, formulas.long_add,
    formulas.reduce_all, formulas.numeric_where, formulas.broadcast_to, formulas.broadcast_args,
    formulas.squeeze, retyping.long_product, retyping.through_float, retyping.wider_integers,
)  # fmt: skip
"""The first that suits an op is taken. What it writes is judged in turn, so rewrites combine."""
MAPPABLE_RECIPES = (
    mappable.product_tree, mappable.larger_of_two, mappable.hard_swish, mappable.sigmoid_gelu,
    mappable.slices,
    mappable.pool_activation, layers.dense_as_convolution,
)  # fmt: skip
MAX_ROUNDS = 12
UNMAPPED = "As it is, it would not map to the Edge TPU."
_MICRO_KINDS = ("op_types", "kernel_limit", "kernel_fault", "sparse_weights")
_MAPPABLE_KINDS = ("unsupported-op", "dense-one-row", "fused-activation")


@dataclass(frozen=True)
class Goal:
    support: Support
    for_edgetpu: bool = False
    allow_lossy: bool = True


@dataclass
class Plan:
    draft: Draft
    model: Model
    rewrites: list[Rewrite]
    unfixed: list[Obstacle]


@dataclass
class _History:
    """What has been done to one op of the original."""

    first_reason: str
    recipes: list[Recipe] = field(default_factory=list)
    later_faults: list[str] = field(default_factory=list)
    """What the target said of the ops that replaced it."""

    @property
    def why(self) -> str:
        return " ".join([self.first_reason, *(f"Once rewritten, {fault}" for fault in self.later_faults)])


def make_plan(original: Model, goal: Goal, faults: Mapping[OpKey, str] | None = None) -> Plan:
    """`faults` are ops that the real target failed on although the rules allow them, with what it said."""
    dead_end_ops: dict[OpKey, str] = {}
    while True:
        planner = _Planner(original, goal, faults or {}, dead_end_ops)
        dead_ends = planner.rewrite_all()
        if not dead_ends:
            return planner.finish()
        # Half a rewrite is useless, so those ops are left as they were.
        dead_end_ops |= dead_ends


def with_ops_computed_exactly(original: Model, places: Sequence[OpKey]) -> Model:
    """The model with these ops computed in float32 or int32, and all else untouched."""
    if not places:
        return original
    planner = _Planner(original, Goal(support_for("litert")), {}, {})
    recipes = (retyping.long_product, retyping.through_float, retyping.wider_integers)
    planner.apply(dict.fromkeys(places, ("", recipes)))
    planner.stamp(only_new=True)
    return planner.draft.finish(f"{original.name}, exact")


class _Planner:
    def __init__(
        self, original: Model, goal: Goal, faults: Mapping[OpKey, str], dead_end_ops: Mapping[OpKey, str]
    ) -> None:
        self.draft = Draft(original)
        self._goal = goal
        self._support = goal.support
        self._faults = faults
        self._dead_end_ops = dead_end_ops
        self._histories: dict[OpKey, _History] = {}
        self._left: dict[OpKey, str] = {}

    def _ops(self) -> Iterator[tuple[OpKey, Op, int, int]]:
        """Each op of the draft, with the version that a converter would stamp and the least that serves."""
        model = self.draft.model
        keys = (key for keys in self.draft.keys for key in keys)
        versions = required_versions(model).tolist(), safe_versions(model).tolist()
        ops = (op for subgraph in model.subgraphs for op in subgraph.ops)
        return zip(keys, ops, *versions, strict=True)

    def _version(self, key: OpKey, op: Op, required: int, safe: int) -> int | None:
        """The version to declare. None if the target has none that serves."""
        name, declared, accepts = op.name, op.version, self._support.accepts
        if op.opcode.kind != "builtin":
            has_flex = op.opcode.kind == "flex" and not self._goal.for_edgetpu
            runs = has_flex and self._support.runs_flex(name.removeprefix("Flex"))
            runs = runs or xnnpack_takes(op, self._support)
            return declared if runs or accepts(name, declared, custom=True) else None
        is_original = len(key) == 2
        if is_original and accepts(name, declared) and (declared >= safe or accepts(name, safe)):
            return declared
        if not required or (is_original and declared > highest_known(name)):
            return None
        return next((v for v in range(max(required, safe), safe - 1, -1) if accepts(name, v)), None)

    def _trouble(self, key: OpKey, op: Op, required: int, safe: int, strange_types: bool) -> str:
        """Why the op cannot stay as it is; empty if it can."""
        target = self._support.name
        if self._version(key, op, required, safe) is None:
            if op.name not in self._support.versions:
                return f"{target} has no {op.name}."
            need = requirement(op)
            if op.version < safe and len(key) == 2:
                return f"{need.why} It declares version {op.version}, which hides that."
            return need.why
        if strange_types:
            for tensor in filter(None, (*op.inputs, *op.outputs)):
                if tensor.dtype not in self._support.dtypes:
                    return f"{target} has no tensor type {tensor.dtype}."
        return self._faults.get(key, "")

    def _troubles(self) -> dict[OpKey, tuple[str, Sequence[Recipe]]]:
        model, goal = self.draft.model, self._goal
        dtypes = set(model.tensor_columns.dtypes.values())
        strange = bool(goal.support.dtypes) and not dtypes <= goal.support.dtypes
        faulty: dict[Op, str] = {}
        for verdict, rows in grave_faults(model, source_for(goal.support)):
            why = fault_reason(with_closest_example(model, verdict, rows), goal.support.name)
            faulty |= dict.fromkeys(model.ops_at(rows), why)
        if micro := micro_target_for(goal.support):
            for finding in micro.check(model).findings:
                if finding.kind in _MICRO_KINDS:
                    faulty |= {model.subgraphs[at].ops[index]: finding.reason for at, index in finding.places}
        unmapped = {}
        if goal.for_edgetpu:
            findings = check_edgetpu(model).findings
            unmapped = {(f.subgraph, f.op_index): f.reason for f in findings if f.kind in _MAPPABLE_KINDS}
        preferred = [recipe for recipe in MAPPABLE_RECIPES if goal.allow_lossy or not recipe.lossy]
        troubles: dict[OpKey, tuple[str, Sequence[Recipe]]] = {}
        for key, op, required, safe in self._ops():
            if key in self._dead_end_ops:
                continue
            why = self._trouble(key, op, required, safe, strange) or faulty.get(op, "")
            is_unknown = op.opcode.kind == "builtin" and op.version > highest_known(op.name)
            recipes = [*RECIPES] if why and not (is_unknown and op.name in goal.support.versions) else []
            if reason := unmapped.get((op.subgraph.index, op.index)):
                recipes[:0] = preferred
            if why or (reason and any(recipe.suits(op) for recipe in preferred)):
                troubles[key] = why, recipes
        return troubles

    def rewrite_all(self) -> dict[OpKey, str]:
        """Returns the ops of the original whose rewrites led only to further trouble."""
        troubles = self._troubles()
        for _ in range(MAX_ROUNDS):
            if not self.apply(troubles):
                break
            troubles = self._troubles()
        self._left = {key: why for key, (why, _) in troubles.items() if why}
        return {key[:2]: f"{self._histories[key[:2]].why} Its rewrite fails too: {why}"
                for key, why in self._left.items() if len(key) > 2}  # fmt: skip

    def apply(self, troubles: Mapping[OpKey, tuple[str, Sequence[Recipe]]]) -> bool:
        draft, changed = self.draft, False
        for subgraph, keys in zip(draft.model.subgraphs, draft.keys, strict=True):
            entries = draft.editor.ops(subgraph.index)
            new_entries: list[Entry] = []
            new_keys: list[OpKey] = []
            for index, (key, entry) in enumerate(zip(keys, entries, strict=True)):
                ops = None
                if key in troubles:
                    ops = self._rewrite(key, Op(subgraph, index), entry, *troubles[key])
                if ops is None:
                    new_entries.append(entry)
                    new_keys.append(key)
                else:
                    new_entries += ops
                    new_keys += [(*key, place) for place in range(len(ops))]
                    changed = True
            entries[:], keys[:] = new_entries, new_keys
        if changed:
            draft.refresh()
            count = len(draft.model.ops)
            draft.drop_orphans()
            if count > sum(map(len, draft.keys)):
                draft.refresh()
        return changed

    def _rewrite(
        self, key: OpKey, op: Op, entry: Entry, why: str, recipes: Sequence[Recipe]
    ) -> list[Entry] | None:
        for recipe in recipes:
            if recipe.suits(op):
                site = Site(op, entry, len(self.draft.editor.tensors(key[0])), self._support)
                try:
                    results = recipe.write(site)
                    ops = self.draft.take(site, [results] if isinstance(results, Value) else results)
                except Declined:
                    continue
                except (ArithmeticError, LookupError, ValueError) as error:
                    raise ModelError(
                        f"Op {key[1]} ({op.name}) of subgraph {key[0]} could not be rewritten by "
                        f"{recipe.kind}: "
                        f"{error}. Either its shapes and options contradict each other, or this is a bug in "
                        "tflite-inspector."
                    ) from error
                history = self._histories.setdefault(key[:2], _History(why or UNMAPPED))
                if key in self._faults and len(key) > 2 and why not in history.later_faults:
                    history.later_faults.append(why)
                history.recipes.append(recipe)
                return ops
        return None

    def stamp(self, *, only_new: bool = False) -> tuple[list[Rewrite], dict[OpKey, list[str]]]:
        """Returns the ops that only changed version, and the ops that stand in each rewritten one's place."""
        restamped, replacements = [], dict[OpKey, list[str]]()
        for key, op, required, safe in self._ops():
            if len(key) == 2 and (only_new or key in self._left or key in self._dead_end_ops):
                continue
            version = self._version(key, op, required, safe) or required
            if version != op.version:
                entry = self.draft.editor.ops(op.subgraph.index)[op.index]
                entry["opcode_index"] = self.draft.editor.opcode(op.name, version)
            if len(key) > 2:
                replacements.setdefault(key[:2], []).append(f"{op.name} v{version}")
            elif version != op.version:
                why = requirement(op).why
                if version < required:
                    why += f" The kernel of version {version} computes it as well."
                how = f"declares version {version}"
                restamped.append(self._record(key, ("restamp",), why, how, [f"{op.name} v{version}"]))
        return restamped, replacements

    def _record(
        self, key: OpKey, kinds: Sequence[str], why: str, how: str, ops: Sequence[str], lossy: bool = False
    ) -> Rewrite:
        op = self.draft.original.subgraphs[key[0]].ops[key[1]]
        return Rewrite(
            subgraph=key[0],
            op_index=key[1],
            name=op.name,
            version=op.version,
            kinds=tuple(kinds),
            why=why,
            how=how,
            replacement=tuple(ops),
            lossy=lossy,
        )

    def finish(self) -> Plan:
        draft, original = self.draft, self.draft.original
        rewrites, replacements = self.stamp()
        for key, history in self._histories.items():
            recipes = list(dict.fromkeys(history.recipes))
            how, lossy = "; ".join(each.how for each in recipes), any(each.lossy for each in recipes)
            kinds = [each.kind for each in recipes]
            rewrites.append(self._record(key, kinds, history.why, how, replacements.get(key, ()), lossy))
        rewrites.sort(key=lambda rewrite: (rewrite.subgraph, rewrite.op_index))
        model = original
        if rewrites or not check_release(original, self._support).ok:
            model = draft.finish(
                f"{original.name} for {'edgetpu' if self._goal.for_edgetpu else self._support.name}"
            )
            if model.stored_min_runtime and (release := model.min_runtime.release):
                model = model.with_min_runtime(support_for(release).version.rpartition(".")[0] + ".0")
        return Plan(draft, model, rewrites, list(self._obstacles(model)))

    def _obstacles(self, model: Model) -> Iterator[Obstacle]:
        left = {**self._left, **self._dead_end_ops}
        findings = check_edgetpu(model).refusals if self._goal.for_edgetpu else ()
        remedies: dict[OpKey, str] = {}
        for finding in (*target_for(self._support).check(model).findings, *findings):
            for subgraph, index in finding.places or [(None, None)]:
                key = () if subgraph is None or index is None else self.draft.keys[subgraph][index][:2]
                is_obstacle = finding.severity == "blocker" or finding.kind == "missing_weights"
                if key and (key in left or is_obstacle):
                    left.setdefault(key, finding.reason)
                    remedies.setdefault(key, finding.remedy)
                elif is_obstacle:
                    yield Obstacle(
                        subgraph=None,
                        op_index=None,
                        name=finding.name,
                        reason=finding.reason,
                        remedy=finding.remedy,
                    )
        for key, reason in sorted(left.items()):
            op = self.draft.original.subgraphs[key[0]].ops[key[1]]
            # The compiler ignores a custom op, and the device's own code may supply it.
            if not (self._goal.for_edgetpu and op.opcode.kind == "custom"):
                remedy = remedies.get(key, "")
                yield Obstacle(subgraph=key[0], op_index=key[1], name=op.name, reason=reason, remedy=remedy)
