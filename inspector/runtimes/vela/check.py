"""The check against an Ethos-U: Vela compiles the model, and its output says where each op runs."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

from inspector.errors import InputError
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.model.options.ethos_u import ETHOS_U_OP, is_compiled_by_vela, read_program
from inspector.runtimes.vela.compiler import Compiled, Failed, compile_with_vela
from inspector.runtimes.vela.cpu_side import micro_findings
from inspector.runtimes.vela.install import VERSION
from inspector.runtimes.vela.output import Summary, other_warnings, rejections
from inspector.runtimes.vela.precompiled import check_precompiled
from inspector.runtimes.vela.reasons import cpu_findings, failure_finding
from inspector.runtimes.vela.result import EthosUCheck
from inspector.runtimes.vela.settings import Settings, settings_for
from inspector.targets.ethos_u.target import TIMEOUT
from inspector.targets.ethos_u.tracing import trace, with_unique_names
from inspector.targets.findings import Finding
from inspector.targets.placement.partition import all_on_cpu, ops_on_cpu


def check_ethos_u(
    model: Model, configuration: str, *, timeout: float = TIMEOUT, **options: Any
) -> EthosUCheck:
    """`options` are those of `settings_for`."""
    if not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout is a number of seconds above 0, not {timeout!r}.")
    if model.format != "tflite":
        raise InputError(f"{model.name} is a Circle model, which Vela cannot read. Give it a TFLite model.")
    settings = settings_for(configuration, **options)
    if is_compiled_by_vela(model):
        given = [name for name, value in options.items() if value is not None]
        return replace(check_precompiled(model, configuration, given), config=settings.config)
    outcome = compile_with_vela(model, settings, timeout)
    if isinstance(outcome, Failed):
        return _failed(model, configuration, settings, outcome)
    named, traceable = _traceable(model, outcome, settings, timeout)
    traced = trace(model, named, traceable.model, configuration)
    on_cpu = ops_on_cpu(traced.partitions)
    findings = (
        *cpu_findings(on_cpu, named, rejections(traceable.output), settings.ignored_ops),
        *micro_findings(model, on_cpu),
        *map(_untraced, traced.added),
        *_over_the_target(outcome.summary),
        *(_warning("vela-warning", f"Vela: {text}") for text in other_warnings(outcome.output)),
    )
    return EthosUCheck(
        model=model,
        target=configuration,
        findings=findings,
        refusals=(),
        partitions=traced.partitions,
        if_accepted=traced.partitions,
        vela_version=VERSION,
        compiled=outcome.model,
        programs=tuple(map(read_program, outcome.model.ops.filter(name=ETHOS_U_OP))),
        summary=outcome.summary,
        removed=traced.removed,
        config=settings.config,
        log=outcome.output,
    )


def _failed(model: Model, configuration: str, settings: Settings, failure: Failed) -> EthosUCheck:
    findings, on_cpu = (failure_finding(model, failure),), all_on_cpu(model.subgraphs)
    return EthosUCheck(
        model=model,
        target=configuration,
        findings=findings,
        refusals=findings,
        partitions=on_cpu,
        if_accepted=on_cpu,
        vela_version=VERSION,
        config=settings.config,
        log=failure.output,
    )


def _traceable(
    model: Model, compiled: Compiled, settings: Settings, timeout: float
) -> tuple[Model, Compiled]:
    """The model and its compilation; or, where tensors lack names, those of a copy that is placed alike."""
    if compiled.model.op_columns.named(ETHOS_U_OP).all():
        return model, compiled
    named = with_unique_names(model)
    if named is not model:
        again = compile_with_vela(named, settings, timeout)
        if isinstance(again, Compiled) and _op_names(again.model) == _op_names(compiled.model):
            return named, again
    return model, compiled


def _op_names(model: Model) -> list[str]:
    return [op.name for op in model.ops]


def _untraced(op: Op) -> Finding:
    return Finding(
        subgraph=None,
        op_index=None,
        name=op.name,
        kind="untraced",
        reason=f"Op {op.index} in subgraph {op.subgraph.index} of Vela's output runs on the CPU, and we "
        "cannot find it in the original. So the original's op may be shown in the wrong place.",
        remedy="Look at the compiled model, which the result holds as `compiled`.",
        basis="unknown",
    )


def _over_the_target(summary: Summary) -> Iterator[Finding]:
    """Vela takes the size as a wish, and says nothing when it cannot keep to it."""
    if summary.sram_bytes > summary.arena_cache_size:
        yield _warning(
            "over-arena-cache-size",
            f"The model needs {summary.sram_bytes:,} bytes of SRAM, "
            f"more than the arena cache size of {summary.arena_cache_size:,}.",
            "Give it more SRAM, or make its largest activations smaller, as with a smaller input.",
        )


def _warning(kind: str, reason: str, remedy: str = "") -> Finding:
    return Finding(
        subgraph=None,
        op_index=None,
        name="Vela",
        kind=kind,
        reason=reason,
        remedy=remedy,
        basis="measured",
        severity="warning",
    )
