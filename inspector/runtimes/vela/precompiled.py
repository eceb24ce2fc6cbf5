"""The check of a model that Vela has compiled already. The file is only read."""

from collections.abc import Iterator, Sequence

from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.options.decoded import LayoutError
from inspector.model.options.ethos_u import ETHOS_U_OP, EthosUProgram, read_program, vela_version_of
from inspector.results import Basis
from inspector.runtimes.vela.cpu_side import micro_findings
from inspector.runtimes.vela.result import EthosUCheck
from inspector.targets.findings import Finding
from inspector.targets.placement.partition import all_on_cpu, ops_on_cpu, partitions_of
from inspector.versioning.conflicts import Severity


def check_precompiled(model: Model, configuration: str, given_options: Sequence[str]) -> EthosUCheck:
    programs: list[EthosUProgram] = []
    refusals: list[Finding] = []
    remedy = f"Compile the original model for {configuration}."
    for op in model.ops.filter(name=ETHOS_U_OP):
        try:
            program = read_program(op)
        except LayoutError as error:
            reason = f"The configuration that it was compiled for cannot be read: {error}."
            refusals.append(_finding(op, "unreadable", reason, remedy, basis="unknown"))
            continue
        programs.append(program)
        if program.configuration != configuration:
            reason = (
                f"It was compiled for {program.configuration}. On {configuration}, Arm's driver refuses it "
                'with "NPU config mismatch".'
            )
            refusals.append(_finding(op, "other-configuration", reason, remedy))
    partitions = tuple(
        partition
        for subgraph in model.subgraphs
        for partition in partitions_of(subgraph, subgraph.op_columns.named(ETHOS_U_OP), configuration)
    )
    on_cpu = ops_on_cpu(partitions)
    return EthosUCheck(
        model=model,
        target=configuration,
        findings=(
            *refusals,
            *micro_findings(model, on_cpu),
            *map(_left_on_cpu, on_cpu),
            *_unused(given_options),
        ),
        refusals=tuple(refusals),
        partitions=all_on_cpu(model.subgraphs) if refusals else partitions,
        if_accepted=partitions,
        already_compiled=True,
        vela_version=vela_version_of(model),
        compiled=model,
        programs=tuple(programs),
    )


def _finding(
    op: Op, kind: str, reason: str, remedy: str, basis: Basis = "predicted", severity: Severity = "blocker"
) -> Finding:
    return Finding(
        subgraph=op.subgraph.index,
        op_index=op.index,
        name=op.name,
        kind=kind,
        reason=reason,
        remedy=remedy,
        basis=basis,
        severity=severity,
    )


def _left_on_cpu(op: Op) -> Finding:
    remedy = "Check the original model, to see Vela's reason."
    return _finding(op, "on-cpu", "Vela left it on the CPU.", remedy, severity="warning")


def _unused(given_options: Sequence[str]) -> Iterator[Finding]:
    if given_options:
        yield Finding(
            subgraph=None,
            op_index=None,
            name="options",
            kind="unused-options",
            reason=f"Not checked, since the file does not record them: {', '.join(given_options)}.",
            remedy="Check the original model with these options.",
            basis="unknown",
            severity="warning",
        )
