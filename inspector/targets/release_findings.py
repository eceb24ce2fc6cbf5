"""Each way in which a runtime can refuse a model as it loads, with the reason and the remedy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from inspector.model.opcodes import FLEX_PREFIX
from inspector.model.options.kernels import kernel_for
from inspector.model.problems import Problem
from inspector.targets.demands import Demands, Node, Rows, Use
from inspector.targets.findings import Basis, Finding
from inspector.versioning.quirks import Quirk, quirky_rows
from inspector.versioning.required import ops_at, required_versions, requirement, safe_versions
from inspector.versioning.support import Support, official_build, release_span, releases_that

OPCODE_KINDS = frozenset({"op_version", "missing_op", "unknown_opcode"})
"""What a runtime reports as "Didn't find op for builtin opcode" or "builtin_code out of range"."""

SCHEMA_VERSION = 3
NODES_EXPLAINED = 12
"""Reasons are worded node by node, so they are taken from a spread of this many."""

_NO_ROWS: Rows = np.zeros(0, np.intp)
_FATAL_PROBLEMS = ("bad_index", "short_buffer", "scale_count")
_FAULTS = {
    "negative_size": ("a negative size in its shape", "Put 1 in `shape`, and -1 in `shape_signature` only."),
    "quantized_dimension": (
        "a quantized dimension beyond its rank",
        "For a bias, set `quantized_dimension` to 0.",
    ),
}
_NOT_IN_TENSORFLOW = (
    "No measured TensorFlow has this op built in. If it comes from a library such as TensorFlow Text, "
    "load that library as well as the Flex delegate."
)


@dataclass(frozen=True, kw_only=True)
class ReleaseFinding(Finding):
    """One cause, however many nodes it touches. `subgraph` and `op_index` are those of the first."""

    nodes: tuple[Node, ...] = ()
    bystanders: tuple[Node, ...] = ()
    """Nodes that the target could run, but that share the refused opcode."""
    version: int | None = None
    """The version that the file declares."""
    accepted: tuple[int, int] | None = None
    """The lowest and highest version of this op that the target takes."""
    first_release: str | None = None
    """The oldest official release that is free of this finding."""


def basis_of(support: Support) -> Basis:
    return "measured" if support.exact and not support.listed else "predicted"


def range_text(accepted: tuple[int, int]) -> str:
    low, high = accepted
    return f"v{low} only" if low == high else f"v{low} to v{high}"


def findings_for(demands: Demands, support: Support) -> Iterator[ReleaseFinding]:
    judge = _Judge(demands, support)
    yield from judge.file()
    for use in demands.uses:
        yield from judge.builtin(use) if use.opcode.kind == "builtin" else judge.other(use)
    yield from judge.tensors()


class _Judge:
    def __init__(self, demands: Demands, support: Support) -> None:
        self._demands = demands
        self._support = support
        self._target = support.name
        self._official = official_build(support)

    def _finding(
        self,
        kind: str,
        name: str,
        reason: str,
        *remedies: str,
        rows: Rows = _NO_ROWS,
        cured_by: Callable[[Support], bool] | None = None,
        **fields: Any,
    ) -> ReleaseFinding:
        nodes = self._demands.nodes(rows)
        subgraph, op_index = nodes[0] if nodes else (None, None)
        cures = releases_that(cured_by) if cured_by else ()
        if cures and not self._support.listed:
            remedies = (*remedies, f"{'Or use' if any(remedies) else 'Use'} {release_span(cures)}.")
        fields.setdefault("basis", basis_of(self._support))
        return ReleaseFinding(
            subgraph=subgraph,
            op_index=op_index,
            name=name,
            kind=kind,
            reason=reason,
            remedy=" ".join(filter(None, remedies)),
            nodes=nodes,
            first_release=cures[0] if cures else None,
            **fields,
        )

    def file(self) -> Iterator[ReleaseFinding]:
        model, again = self._demands.model, "Convert the model again."
        stored_version = model.root.scalars("version").item(0)
        if model.format == "circle":
            if not self._support.listed:
                reason = "The file is a Circle model, and TFLite reads only .tflite files."
                remedy = "Run it with ONE's runtime, or use the .tflite file that it was made from."
                yield self._finding("format", "Circle", reason, remedy, basis="predicted")
        elif stored_version != SCHEMA_VERSION:
            reason = (
                f"The file declares schema version {stored_version}; runtimes read {SCHEMA_VERSION} only."
            )
            yield self._finding("format", "schema version", reason, again, basis="predicted")
        if not model.subgraphs:
            yield self._finding("format", "subgraphs", "The model has no subgraph.", again, basis="predicted")
        elif not model.root.vectors("buffers").starts.any():
            yield self._finding(
                "format", "buffers", "The model has no buffer list.", again, basis="predicted"
            )
        for problem in model.problems:
            if problem.kind in _FATAL_PROBLEMS and (problem.op_index, problem.tensor_index) != (None, None):
                yield self._damage(problem)
        if self._demands.outside_buffer_count and not self._support.reads_outside_buffers:
            yield self._finding(
                "outside_buffers",
                "weights",
                f"Weights are stored after the flatbuffer, where {self._target} does not look for them.",
                "If the model is under 2 GB, convert it with the weights inside the flatbuffer.",
                cured_by=lambda release: release.reads_outside_buffers,
            )

    def _damage(self, problem: Problem) -> ReleaseFinding:
        subgraph, index = problem.subgraph, problem.op_index
        return ReleaseFinding(
            subgraph=subgraph,
            op_index=index,
            nodes=() if subgraph is None or index is None else ((subgraph, index),),
            name=problem.kind.replace("_", " "),
            kind="format",
            reason=problem.message,
            remedy="Convert the model again.",
            basis="predicted",
        )

    def builtin(self, use: Use) -> Iterator[ReleaseFinding]:
        opcode, support = use.opcode, self._support
        name, version = opcode.name, opcode.version
        common: dict[str, Any] = {"version": version, "accepted": support.versions.get(name)}
        if not support.reads_wide_codes and name in support.versions and use.narrow_code != opcode.code:
            yield self._misread(use, common)
        elif not support.accepts(name, version):
            common["cured_by"] = lambda release: release.accepts(name, version)
            yield self._refused(use, common)
        elif len(use.rows):
            understated = list(self._understated(use, common))
            yield from understated or self._quirks(use, common)

    def _misread(self, use: Use, common: dict[str, Any]) -> ReleaseFinding:
        name, version = use.opcode.name, use.opcode.version
        read_as = self._demands.model.schema.enum_name("BuiltinOperator", use.narrow_code) or "nothing"
        return self._finding(
            "misread_opcode" if self._support.accepts(read_as, version) else "op_version",
            name,
            f"The file names this op only in the newer `builtin_code` field. {self._target} reads "
            f"`deprecated_builtin_code`, and so takes it for {read_as}.",
            "Write the model with both fields set.",
            rows=use.rows,
            cured_by=lambda release: release.reads_wide_codes and release.accepts(name, version),
            **common,
        )

    def _refused(self, use: Use, common: dict[str, Any]) -> ReleaseFinding:
        opcode, support, target = use.opcode, self._support, self._target
        name, rows, accepted = opcode.name, use.rows, common["accepted"]
        remedies = ["Add it to the list." if support.listed else ""]
        if accepted:
            kind, reason = "op_version", f"{name} v{opcode.version} is refused: {target} accepts "
            reason += range_text(accepted) + (
                ", less this one." if accepted[0] < opcode.version < accepted[1] else "."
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
            remedies = ["Remove the entry from the opcode table."]
            common["severity"] = "blocker" if support.resolves_unused else "warning"
        elif accepted:
            rows, why, remedies = self._version_causes(use, common)
            reason += f" {why}"
        elif not support.listed:
            remedies = [f"Express the computation without {name} before converting."]
        if not releases_that(common["cured_by"]) and not support.listed:
            remedies.append(
                "No measured release takes it: it needs a newer or a custom runtime, or a delegate."
            )
        return self._finding(kind, name, reason, *remedies, rows=rows, **common)

    def _version_causes(self, use: Use, common: dict[str, Any]) -> tuple[Rows, str, list[str]]:
        """The rows that force the refused version, why they do, and the ways out."""
        low, high = common["accepted"]
        needed = required_versions(self._demands.model)[use.rows]
        culprits = needed > high
        if culprits.any():
            common["bystanders"] = self._demands.nodes(use.rows[~culprits])
            return use.rows[culprits], *self._explain(use.rows[culprits])
        if not needed.all() or not releases_that(common["cured_by"]):
            return use.rows, "Our rules do not say what calls for this version.", []
        enough = max(low, int(needed.max()))
        remedy = (
            f"Declare v{enough} with `edit --set-version {use.opcode.name}={enough}`, then compare outputs."
        )
        return use.rows, f"By our rules v{enough} would do for every node.", [remedy]

    def _explain(self, rows: Rows) -> tuple[str, list[str]]:
        spread = rows[:: -(-len(rows) // NODES_EXPLAINED)]
        needs = [requirement(op) for op in ops_at(self._demands.model, spread)]
        whys = dict.fromkeys(_sentence(need.why) for need in needs)
        return " ".join(whys), list(dict.fromkeys(_sentence(need.avoid) for need in needs if need.avoid))

    def _understated(self, use: Use, common: dict[str, Any]) -> Iterator[ReleaseFinding]:
        name, high = use.opcode.name, common["accepted"][1]
        if self._official:
            # A build that only narrows the registered range, as the patched one does, keeps the kernel.
            high = max(high, self._official.versions.get(name, (0, 0))[1])
        # Most ops have no version beyond the target's, and then the nodes need not be read at all.
        if not releases_that(lambda release: release.accepts(name, high + 1)):
            return
        needed = safe_versions(self._demands.model, self._official.name if self._official else None)[use.rows]
        if len(rows := use.rows[needed > high]):
            why, remedies = self._explain(rows)
            highest = int(needed.max())
            yield self._finding(
                "understated_version",
                name,
                f"{name} declares v{use.opcode.version} but needs v{highest}, which {self._target} lacks. "
                f"The model loads, and may then fail or compute the wrong thing with no error. {why}",
                *remedies,
                rows=rows,
                cured_by=lambda release: release.accepts(name, highest),
                severity="unsafe",
                basis="predicted",
                **common,
            )

    def _quirks(self, use: Use, common: dict[str, Any]) -> Iterator[ReleaseFinding]:
        for quirk, afflicted in quirky_rows(self._demands.model, self._support):
            if quirk.op == use.opcode.name and len(rows := np.intersect1d(afflicted, use.rows, True)):
                yield self._finding(
                    "kernel_fault",
                    quirk.op,
                    f"{quirk.reason(self._target)} No version marks this, so the model loads.",
                    quirk.avoid,
                    "Or try `retarget`.",
                    rows=rows,
                    cured_by=partial(_is_cured, quirk, use.opcode.version),
                    severity="unsafe",
                    basis="predicted",
                    **common,
                )

    def other(self, use: Use) -> Iterator[ReleaseFinding]:
        """A custom or Flex op. These are looked up only for the nodes that use them."""
        opcode, support = use.opcode, self._support
        if len(use.rows) and not support.accepts(opcode.name, opcode.version, custom=True):
            yield self._flex(use) if opcode.kind == "flex" else self._custom(use)

    def _custom(self, use: Use) -> ReleaseFinding:
        name, version, support = use.opcode.name, use.opcode.version, self._support
        accepted = support.custom_ops.get(name)
        reason = f"{self._target} has no kernel for this custom op."
        basis = basis_of(support)
        if accepted:
            reason = f"This custom op is v{version}, and {self._target} accepts {range_text(accepted)}."
        elif name not in support.absent_custom_ops and not support.listed:
            reason = f"This custom op is not among those that {self._target} was found to have."
            basis = "predicted"
        remedy = "Register its kernel with the interpreter, or load the delegate that supplies it."
        if kernel := kernel_for(name):
            reason += f" It is supplied by {kernel.supplier}."
            remedy = kernel.advice
        return self._finding(
            "custom_op",
            name,
            reason,
            remedy,
            rows=use.rows,
            cured_by=lambda release: release.accepts(name, version, custom=True),
            version=version,
            accepted=accepted,
            basis=basis,
        )

    def _flex(self, use: Use) -> ReleaseFinding:
        name, target = use.opcode.name, self._target
        op = name.removeprefix(FLEX_PREFIX)

        kernel = kernel_for(name)
        if kernel and not kernel.runs:
            reason = f"No TFLite runtime can run {op}, with or without the Flex delegate."
            return self._finding("flex_op", name, reason, kernel.advice, rows=use.rows, basis="predicted")
        if self._support.runs_flex(op):
            return self._finding(
                "flex_op",
                name,
                f"{op} is a TensorFlow op. It runs through the Flex delegate, which the full TensorFlow "
                f"package of {target} has. tflite-runtime and the plain Android, iOS and C libraries do not.",
                f"On a device, link the select-tf-ops library too, or replace {op} with builtin ops.",
                rows=use.rows,
                severity="warning",
            )
        lack = (
            f"the TensorFlow in {target} has no kernel for it" if self._support.flex else f"{target} has none"
        )
        return self._finding(
            "flex_op",
            name,
            f"{op} is a TensorFlow op that needs the Flex delegate, and {lack}.",
            f"Replace {op} with builtin ops before converting.",
            "" if releases_that(lambda release: release.runs_flex(op)) else _NOT_IN_TENSORFLOW,
            rows=use.rows,
            cured_by=lambda release: release.runs_flex(op),
        )

    def tensors(self) -> Iterator[ReleaseFinding]:
        if not self._support.listed:
            yield from map(self._dtype, sorted(self._demands.dtypes.keys() - self._support.dtypes))

        for fault in sorted(self._support.refused_faults & _FAULTS.keys()):
            if len(self._demands.faults[fault]):
                yield self._fault(fault)

    def _some_tensors(self, rows: Rows) -> str:
        (first,) = self._demands.tensors(rows[:1])
        others = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return f"tensor {first.index} {first.name[:200]!r}{others}"

    def _fault(self, fault: str) -> ReleaseFinding:
        rows, (what, remedy) = self._demands.faults[fault], _FAULTS[fault]
        return self._finding(
            "bad_tensor",
            fault.replace("_", " "),
            f"{self._target} does not load a tensor with {what}: {self._some_tensors(rows)}.",
            remedy,
            rows=self._demands.rows_touching(rows),
        )

    def _dtype(self, dtype: str) -> ReleaseFinding:
        rows = self._demands.dtypes[dtype]
        return self._finding(
            "tensor_type",
            dtype,
            f"{self._target} has no tensor type {dtype}. It is the type of {self._some_tensors(rows)}.",
            f"Convert without {dtype} tensors.",
            rows=self._demands.rows_touching(rows),
            cured_by=lambda release: dtype in release.dtypes,
        )


def _is_cured(quirk: Quirk, version: int, release: Support) -> bool:
    return release.accepts(quirk.op, version) and not quirk.afflicts(release)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."
