"""Each way in which a runtime can refuse a model as it loads, with the reason and the remedy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from inspector.model.columns import Ints, Mask
from inspector.model.opcodes import FLEX_PREFIX
from inspector.model.options.kernels import kernel_for
from inspector.model.problems import Problem
from inspector.model.topology import Place
from inspector.notes import Remedy, RemedyKind
from inspector.results import Basis
from inspector.targets.findings import Finding
from inspector.versioning.conflicts import NO_ROWS, SCHEMA_VERSION, Conflict, ConflictKind, conflicts
from inspector.versioning.needs import TENSOR_FAULTS, ModelNeeds, OpcodeUse
from inspector.versioning.quirks import Quirk
from inspector.versioning.required import required_versions, requirement, safe_versions
from inspector.versioning.support import official_build, release_span, releases_that
from inspector.versioning.support_table import Support
from inspector.versioning.xnnpack_ops import XNNPACK_OPS, xnnpack_takes

OPCODE_KINDS = frozenset({"op_version", "missing_op", "unknown_opcode"})
"""What a runtime reports as "Didn't find op for builtin opcode" or "builtin_code out of range"."""

NODES_EXPLAINED = 12
"""Reasons are worded node by node, so they are taken from a spread of this many."""

_in_model = RemedyKind.CHANGE_MODEL
_in_application = RemedyKind.CHANGE_APPLICATION
_in_runtime = RemedyKind.CHANGE_RUNTIME

_FAULT_REMEDIES = {
    "negative_size": "`retarget` repairs it: it puts 1 in `shape`, and -1 in `shape_signature` only.",
    "quantized_dimension": "For a bias, `retarget` repairs it: it sets `quantized_dimension` to 0.",
}

_CONVERT_AGAIN = "Convert the model again."
_PROBLEM_REMEDIES = {
    "external_values": "Convert or export the model with its weights inside the file.",
    "missing_values": "Use the model from before its weights were removed, or convert it again.",
}
_NOT_IN_TENSORFLOW = (
    "No measured TensorFlow has this op built in. If it comes from a library such as TensorFlow Text, "
    "load that library as well as the Flex delegate."
)


@dataclass(frozen=True, kw_only=True)
class ReleaseFinding(Finding):
    """One cause, however many nodes it touches. `subgraph` and `op_index` are those of the first."""

    nodes: tuple[Place, ...] = ()
    bystanders: tuple[Place, ...] = ()
    """NodeGroups that the target could run, but that share the refused opcode."""
    version: int | None = None
    """The version that the file declares."""
    accepted: tuple[int, int] | None = None
    """The lowest and highest version of this op that the target takes."""
    first_release: str | None = None
    """The oldest official release that is free of this finding."""
    remedies: tuple[Remedy, ...] = field(default=(), metadata={"json": False})
    """The sentences of `remedy`."""

    @property
    def places(self) -> tuple[Place, ...]:
        return self.nodes or super().places


def basis_of(support: Support) -> Basis:
    return "measured" if support.exact and not support.listed else "predicted"


def range_text(accepted: tuple[int, int]) -> str:
    low, high = accepted
    return f"v{low} only" if low == high else f"v{low} to v{high}"


def findings_for(needs: ModelNeeds, support: Support) -> Iterator[ReleaseFinding]:
    wording = _Wording(needs, support)
    for conflict in conflicts(needs, support):
        yield replace(wording.finding(conflict), severity=conflict.severity)


class _Wording:
    """Gives each conflict with one runtime its reason and remedy."""

    def __init__(self, needs: ModelNeeds, support: Support) -> None:
        self._needs = needs
        self._support = support
        self._target = support.name
        self._official = official_build(support)

    def _finding(
        self,
        kind: str,
        name: str,
        reason: str,
        *remedies: Remedy,
        rows: Ints = NO_ROWS,
        fixed_by: Callable[[Support], bool] | None = None,
        **fields: Any,
    ) -> ReleaseFinding:
        nodes = self._needs.model.layout.op_places(rows)
        subgraph, op_index = nodes[0] if nodes else (None, None)
        fixes = releases_that(fixed_by) if fixed_by else ()
        remedies = tuple(filter(None, remedies))
        if fixes and not self._support.listed:
            remedies += (_in_runtime(f"{'Or use' if remedies else 'Use'} {release_span(fixes)}."),)
        fields.setdefault("basis", basis_of(self._support))
        return ReleaseFinding(
            subgraph=subgraph,
            op_index=op_index,
            name=name,
            kind=kind,
            reason=reason,
            remedy=" ".join(remedies),
            remedies=remedies,
            nodes=nodes,
            first_release=fixes[0] if fixes else None,
            **fields,
        )

    def finding(self, conflict: Conflict) -> ReleaseFinding:
        if conflict.use:
            return self._about_opcode(conflict, conflict.use)
        if conflict.problem:
            return self._damage(conflict.problem)
        match conflict.kind:
            case ConflictKind.TENSOR_TYPE:
                return self._dtype(conflict.subject)
            case ConflictKind.BAD_TENSOR:
                return self._fault(conflict.subject)
            case ConflictKind.OUTSIDE_BUFFERS:
                return self._outside_buffers()
        return self._file(conflict.subject)

    def _about_opcode(self, conflict: Conflict, use: OpcodeUse) -> ReleaseFinding:
        name, version = use.opcode.name, use.opcode.version
        common: dict[str, Any] = {"version": version, "accepted": self._support.versions.get(name)}
        if conflict.quirk:
            return self._kernel_fault(conflict.quirk, use, common)
        match conflict.kind:
            case ConflictKind.MISREAD_OPCODE:
                return self._misread(use, common)
            case ConflictKind.UNDERSTATED_VERSION:
                return self._understated(use, common)
            case ConflictKind.CUSTOM_OP:
                return self._custom(use)
            case ConflictKind.XNNPACK_ONLY:
                return self._xnnpack_only(use)
            case ConflictKind.FLEX_OP:
                return self._flex(use)
        return self._refused(use, common | {"fixed_by": lambda release: release.accepts(name, version)})

    def _file(self, part: str) -> ReleaseFinding:
        declared = self._needs.model.schema_version
        reasons = {
            "Circle": "The file is a Circle model, and TFLite reads only .tflite files.",
            "schema version": f"Its schema version is {declared}. Runtimes read only {SCHEMA_VERSION}.",
            "subgraphs": "The model has no subgraph.",
            "buffers": "The model has no buffer list.",
        }
        remedy = _in_model(_CONVERT_AGAIN)
        if part == "Circle":
            remedy = _in_model("Run it with ONE's runtime, or use the .tflite file that it was made from.")
        return self._finding("format", part, reasons[part], remedy, basis="predicted")

    def _outside_buffers(self) -> ReleaseFinding:
        return self._finding(
            "outside_buffers",
            "weights",
            f"Weights or options are stored after the flatbuffer, where {self._target} does not look.",
            _in_model("If the model is under 2 GB, `retarget` moves them into the flatbuffer."),
            fixed_by=lambda release: release.reads_outside_buffers,
        )

    def _damage(self, problem: Problem) -> ReleaseFinding:
        subgraph, indices = problem.subgraph or 0, [] if problem.op_index is None else [problem.op_index]
        lacks_values = problem.kind in _PROBLEM_REMEDIES
        if lacks_values and problem.tensor_index is not None:
            indices = self._needs.model.subgraphs[subgraph].topology.consumers(problem.tensor_index)
        remedy = _in_model(_PROBLEM_REMEDIES.get(problem.kind, _CONVERT_AGAIN))
        return ReleaseFinding(
            subgraph=problem.subgraph,
            op_index=indices[0] if indices else None,
            nodes=tuple((subgraph, index) for index in indices),
            name=problem.kind.replace("_", " "),
            kind="missing_weights" if lacks_values else "format",
            reason=problem.message,
            remedy=remedy,
            remedies=(remedy,),
            basis="predicted",
        )

    def _misread(self, use: OpcodeUse, common: dict[str, Any]) -> ReleaseFinding:
        name, version = use.opcode.name, use.opcode.version
        read_as = self._needs.model.schema.enum_name("BuiltinOperator", use.opcode.narrow_code) or "nothing"
        return self._finding(
            "misread_opcode" if self._support.accepts(read_as, version) else "op_version",
            name,
            f"The file names this op only in the newer `builtin_code` field. {self._target} reads "
            f"`deprecated_builtin_code`, and so takes it for {read_as}.",
            _in_model("`retarget` repairs it: it sets both fields."),
            rows=use.rows,
            fixed_by=lambda release: release.reads_wide_codes and release.accepts(name, version),
            **common,
        )

    def _refused(self, use: OpcodeUse, common: dict[str, Any]) -> ReleaseFinding:
        opcode, support, target = use.opcode, self._support, self._target
        name, rows, accepted = opcode.name, use.rows, common["accepted"]
        remedies = [_in_application("Add it to the list.")] if support.listed else []
        if accepted:
            kind, reason = "op_version", f"{name} v{opcode.version} is refused: {target} accepts "
            reason += range_text(accepted) + (
                ", except this one." if accepted[0] < opcode.version < accepted[1] else "."
            )
            remedies = []
        elif support.highest_code is not None and not 0 <= opcode.code <= support.highest_code:
            kind = "unknown_opcode"
            reason = (
                f"{name} is builtin code {opcode.code}, and {target} knows codes 0 to {support.highest_code}."
            )
        else:
            kind, reason = "missing_op", f"{target} has no kernel for {name}."
        if not len(rows):
            reason += " No node uses this opcode entry, but TFLite looks up every entry as it loads."
            remedies = [_in_model("Remove the entry from the opcode table.")]

        elif accepted:
            rows, why, remedies = self._version_causes(use, common)
            reason += f" {why}"
        elif not support.listed:
            remedies = [_in_model(f"Express the computation without {name} before converting.")]
        if not releases_that(common["fixed_by"]) and not support.listed:
            remedies.append(
                _in_runtime(
                    "No measured release takes it: it needs a newer or a custom runtime, or a delegate."
                )
            )
        return self._finding(kind, name, reason, *remedies, rows=rows, **common)

    def _version_causes(self, use: OpcodeUse, common: dict[str, Any]) -> tuple[Ints, str, list[Remedy]]:
        """The rows that force the refused version, why they do, and the ways out."""
        low, high = common["accepted"]
        needed = required_versions(self._needs.model)[use.rows]
        culprits = needed > high
        if culprits.any():
            common["bystanders"] = self._needs.model.layout.op_places(use.rows[~culprits])
            return use.rows[culprits], *self._explain(use.rows[culprits])
        if not needed.all() or not releases_that(common["fixed_by"]):
            return use.rows, "Our rules do not say what calls for this version.", []
        enough = max(low, int(needed.max()))
        remedy = (
            f"Declare v{enough} with `edit --set-version {use.opcode.name}={enough}`, then compare outputs."
        )
        return use.rows, f"By our rules v{enough} is enough for every node.", [_in_model(remedy)]

    def _explain(self, rows: Ints) -> tuple[str, list[Remedy]]:
        spread = rows[:: -(-len(rows) // NODES_EXPLAINED)]
        needs = [requirement(op) for op in self._needs.model.ops_at(spread)]
        whys = dict.fromkeys(_sentence(need.why) for need in needs)
        return " ".join(whys), list(
            dict.fromkeys(_in_model(_sentence(need.avoid)) for need in needs if need.avoid)
        )

    def _understated(self, use: OpcodeUse, common: dict[str, Any]) -> ReleaseFinding:
        name, release = use.opcode.name, self._official.name if self._official else None
        needed = int(safe_versions(self._needs.model, release)[use.rows].max())
        why, remedies = self._explain(use.rows)
        return self._finding(
            "understated_version",
            name,
            f"{name} declares v{use.opcode.version} but needs v{needed}, which {self._target} lacks. "
            f"The model loads, and may then fail or compute the wrong thing with no error. {why}",
            *remedies,
            rows=use.rows,
            fixed_by=lambda release: release.accepts(name, needed),
            basis="predicted",
            **common,
        )

    def _kernel_fault(self, quirk: Quirk, use: OpcodeUse, common: dict[str, Any]) -> ReleaseFinding:
        return self._finding(
            "kernel_fault",
            quirk.op,
            f"{quirk.reason(self._target)} No version marks this, so the model loads.",
            _in_model(quirk.avoid),
            _in_model("Or try `retarget`."),
            rows=use.rows,
            fixed_by=partial(_is_fixed, quirk, use.opcode.version),
            basis="predicted",
            **common,
        )

    def _xnnpack_only(self, use: OpcodeUse) -> ReleaseFinding:
        return self._finding(
            "xnnpack_only",
            use.opcode.name,
            f"{self._target} has no kernel for this custom op, but its default delegate, XNNPACK, runs it.",
            _in_application("Leave XNNPACK on, or register the op's kernel."),
            rows=use.rows,
            version=use.opcode.version,
            basis="predicted",
        )

    def _custom(self, use: OpcodeUse) -> ReleaseFinding:
        name, version, support = use.opcode.name, use.opcode.version, self._support
        accepted = support.custom_ops.get(name)
        reason = f"{self._target} has no kernel for this custom op."
        basis = basis_of(support)
        if accepted:
            reason = f"This custom op is v{version}, and {self._target} accepts {range_text(accepted)}."
        elif name in XNNPACK_OPS and support.xnnpack_ops:
            reason += " XNNPACK runs other nodes of this op, but not with these types, shapes or options."
            basis = "predicted"
        elif name not in support.absent_custom_ops and not support.listed:
            reason = f"This custom op is not among those that {self._target} was found to have."
            basis = "predicted"
        remedy = "Register its kernel with the interpreter, or load the delegate that supplies it."
        if kernel := kernel_for(name):
            reason += f" It is supplied by {kernel.supplier}."
            remedy = kernel.advice
        ops = self._needs.model.ops_at(use.rows) if name in XNNPACK_OPS else ()

        def runs_it(release: Support) -> bool:
            if ops and all(xnnpack_takes(op, release) for op in ops):
                return True
            return release.accepts(name, version, custom=True)

        return self._finding(
            "custom_op",
            name,
            reason,
            _in_application(remedy),
            rows=use.rows,
            fixed_by=runs_it,
            version=version,
            accepted=accepted,
            basis=basis,
        )

    def _flex(self, use: OpcodeUse) -> ReleaseFinding:
        name, target = use.opcode.name, self._target
        op = name.removeprefix(FLEX_PREFIX)

        kernel = kernel_for(name)
        if kernel and not kernel.runs:
            reason = f"No TFLite runtime can run {op}, with or without the Flex delegate."
            return self._finding(
                "flex_op", name, reason, _in_model(kernel.advice), rows=use.rows, basis="predicted"
            )
        if self._support.runs_flex(op):
            return self._finding(
                "flex_op",
                name,
                f"{op} is a TensorFlow op. It runs through the Flex delegate, which the full TensorFlow "
                f"package of {target} has. tflite-runtime and the plain Android, iOS and C libraries do not.",
                _in_application(
                    f"On a device, link the select-tf-ops library too, or replace {op} with builtin ops."
                ),
                rows=use.rows,
            )
        remedies = [_in_model(f"Replace {op} with builtin ops before converting.")]
        if not releases_that(lambda release: release.runs_flex(op)):
            remedies.append(_in_application(_NOT_IN_TENSORFLOW))
        lack = (
            f"the TensorFlow in {target} has no kernel for it" if self._support.flex else f"{target} has none"
        )
        return self._finding(
            "flex_op",
            name,
            f"{op} is a TensorFlow op that needs the Flex delegate, and {lack}.",
            *remedies,
            rows=use.rows,
            fixed_by=lambda release: release.runs_flex(op),
        )

    def _some_tensors(self, tensors: Mask) -> str:
        rows = np.flatnonzero(tensors)
        first = self._needs.model.tensors[rows[0]]
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"tensor {first.index} {first.name[:200]!r}{others}"

    def _rows_touching(self, tensors: Mask) -> Ints:
        return np.flatnonzero(self._needs.model.layout.ops_touching(tensors))

    def _fault(self, fault: str) -> ReleaseFinding:
        tensors, what, remedy = (
            self._needs.faults[fault],
            TENSOR_FAULTS[fault],
            _in_model(_FAULT_REMEDIES[fault]),
        )
        return self._finding(
            "bad_tensor",
            fault.replace("_", " "),
            f"{self._target} does not load a tensor with {what}: {self._some_tensors(tensors)}.",
            remedy,
            rows=self._rows_touching(tensors),
        )

    def _dtype(self, dtype: str) -> ReleaseFinding:
        tensors = self._needs.model.tensor_columns.typed(dtype)
        return self._finding(
            "tensor_type",
            dtype,
            f"{self._target} has no tensor type {dtype}. It is the type of {self._some_tensors(tensors)}.",
            _in_model(f"Convert without {dtype} tensors."),
            rows=self._rows_touching(tensors),
            fixed_by=lambda release: dtype in release.dtypes,
        )


def _is_fixed(quirk: Quirk, version: int, release: Support) -> bool:
    return release.accepts(quirk.op, version) and not quirk.affects(release)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."
