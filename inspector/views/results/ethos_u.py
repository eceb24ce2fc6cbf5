"""Vela's placement of a model on an Ethos-U."""

from collections.abc import Iterator

from inspector.model.options.ethos_u import ETHOS_U_OP
from inspector.runtimes.vela.cpu_side import MICRO_KIND
from inspector.runtimes.vela.output import Summary
from inspector.runtimes.vela.result import EthosUCheck
from inspector.targets.placement.partition import ops_on_cpu
from inspector.targets.registry import device_title
from inspector.views.render.data import as_data, plain
from inspector.views.render.document import Block, Cell, Code, Document, Section, Table, Verdict, describe
from inspector.views.render.wording import byte_size, duration
from inspector.views.results.check import nodes_text
from inspector.views.results.ethos_u_ops import ethos_u_blocks
from inspector.views.results.placement import causes_table, placement_blocks, share_verdict
from inspector.wording import plural

_FAILURES = {
    "refused": Verdict("Measured: Vela refuses the model.", "bad"),
    "crashed": Verdict("Measured: Vela crashes on the model.", "bad"),
    "timeout": Verdict("Unknown: Vela did not finish in time.", "unknown"),
}


@describe.register
def _(check: EthosUCheck) -> Document:
    if check.already_compiled:
        blocks = list(_precompiled(check))
    elif check.summary is None:
        blocks = [
            _FAILURES[check.refusals[0].kind],
            *causes_table(check.refusals, ""),
            f"Vela {check.vela_version} wrote no model. The result's `log` holds all that it printed.",
        ]
    else:
        blocks = list(_compiled(check, check.summary))
    if check.config is not None:
        blocks.append(Section("Vela's config file", [Code(check.config.strip())], collapsed=True))
    return Document(f"{check.model.name} on the {device_title(check.target)}", blocks)


def _compiled(check: EthosUCheck, summary: Summary) -> Iterator[Block]:
    if check.basis == "unknown":
        yield Verdict("Unknown: Vela compiled the model, but not every op could be traced.", "unknown")
    else:
        yield share_verdict(check.partitions, check.target, "Measured")
    yield from _on_micro(check)
    if check.removed:
        where = nodes_text([(op.subgraph.index, op.index) for op in check.removed])
        yield f"Vela removed {plural(len(check.removed), 'more op')}, as unused or constant: {where}."
    yield Table(["Needs", "Amount", "For"], list(_needs(check, summary)))
    yield from placement_blocks(check, check.target, elsewhere=[MICRO_KIND])
    yield (
        f"Compiled by Vela {check.vela_version}, with the system config {summary.system_config} and the "
        f"memory mode {summary.memory_mode}. Memory and time hold only for those. Nothing was run on an NPU."
    )


def _on_micro(check: EthosUCheck) -> Iterator[Block]:
    findings = [finding for finding in check.findings if finding.kind == MICRO_KIND]
    refused = {finding.places for finding in findings if finding.severity == "blocker"}
    if refused:
        count = plural(len(refused), "op")
        yield Verdict(f"Predicted: TFLite Micro cannot run {count} that Vela left on the CPU.", "bad")
    elif not findings and ops_on_cpu(check.if_accepted):
        yield "Predicted: the newest TFLite Micro runs the ops on the CPU."
    yield from causes_table(findings, "The CPU's ops on the newest TFLite Micro")


def _needs(check: EthosUCheck, summary: Summary) -> Iterator[list[Cell]]:
    if summary.sram_bytes:
        yield ["SRAM", byte_size(summary.sram_bytes), "activations and buffers, without TFLite Micro's own"]
    if summary.flash_bytes:
        yield ["Flash", byte_size(summary.flash_bytes), "the NPU's weights and tables"]
    if summary.dram_bytes:
        yield ["DRAM", byte_size(summary.dram_bytes), "what the memory mode keeps out of SRAM"]
    if check.compiled is not None:
        yield ["File", byte_size(check.compiled.size), "the whole compiled model"]
    if check.programs:
        scope = ", without the ops on the CPU" if check.on_cpu else ""
        source = f"Vela's estimate at {summary.clock_hz / 1e6:g} MHz{scope}"
        yield ["Time", f"about {duration(summary.estimated_seconds)}", source]


def _precompiled(check: EthosUCheck) -> Iterator[Block]:
    found = ", ".join(dict.fromkeys(program.configuration for program in check.programs))
    if check.basis == "unknown":
        yield Verdict("Already compiled, for a configuration that cannot be read.", "unknown")
    elif check.refusals:
        yield Verdict(f"Already compiled, for {found} and not for {check.target}.", "bad")
    else:
        on_cpu = plural(len(ops_on_cpu(check.if_accepted)), "op")
        text = (
            f"Already compiled for {found}: {plural(len(check.programs), 'NPU op')}, and {on_cpu} on the CPU."
        )
        yield Verdict(text, "good" if check.ok else "bad")
    yield from causes_table(check.refusals, "Why it cannot run")
    yield from _on_micro(check)
    yield from ethos_u_blocks(check.model.ops.filter(name=ETHOS_U_OP))
    notes = (f for f in check.findings if f.severity == "warning" and f.kind != MICRO_KIND)
    yield from causes_table(notes, "Notes")
    yield "Read from the file: Vela was not run. The file does not say which memory mode it was compiled for."


@plain.register
def _(check: EthosUCheck) -> object:
    lists = {name: as_data(getattr(check, name)) for name in ("on_cpu", "on_npu")}
    return dict(plain.dispatch(object)(check), **lists)
