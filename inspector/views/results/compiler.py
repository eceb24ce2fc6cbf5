"""What the Edge TPU compiler did."""

from inspector.runtimes.edgetpu.compiler import Compilation
from inspector.runtimes.edgetpu.compiler_log import CompiledFile, CompilerLog
from inspector.views.render.document import (
    Block,
    Cell,
    Code,
    Document,
    Section,
    Table,
    Verdict,
    capped_table,
    describe,
    document_of,
)

FAILURE_VERDICTS = {
    "parse_failed": Verdict("The compiler could not parse the model.", "bad"),
    "not_quantized": Verdict("The model is not quantized.", "bad"),
    "internal_error": Verdict("The compiler crashed.", "bad"),
    "failed": Verdict("Compilation failed.", "bad"),
    "timeout": Verdict("The compiler ran out of time.", "bad"),
    "incomplete": Verdict("The log ends before the compiler's result.", "unknown"),
    "unrecognized": Verdict("This is not recognized as the Edge TPU compiler's output.", "unknown"),
}


@describe.register
def _(log: CompilerLog) -> Document:
    return Document(f"Edge TPU compiler {log.version or ''}".strip(), _log_blocks(log))


@describe.register
def _(compilation: Compilation) -> Document:
    blocks = _log_blocks(compilation.log)
    if compilation.mapping is not None:
        nodes = document_of(compilation.mapping)
        blocks.append(Section(nodes.title, nodes.blocks))
    blocks.append(Section("What the compiler printed", [Code(compilation.log.text)], collapsed=True))
    names = ", ".join(source.name for source in compilation.sources)
    return Document(f"{names} on the Edge TPU compiler {compilation.log.version or ''}".strip(), blocks)


def _verdict(log: CompilerLog) -> Verdict:
    if log.outcome != "compiled":
        return FAILURE_VERDICTS[log.outcome]
    if log.on_edgetpu is None or log.on_cpu is None:
        return Verdict("It compiled, but the log ends before it says how many ops were mapped.", "unknown")
    text = f"{log.on_edgetpu:,} of {log.on_edgetpu + log.on_cpu:,} ops run on the Edge TPU."
    if log.ok:
        return Verdict(text, "good")
    return Verdict(text, "warning" if log.on_edgetpu else "bad")


def _log_blocks(log: CompilerLog) -> list[Block]:
    blocks: list[Block] = [_verdict(log), *log.errors[:20]]
    if log.attempts > 1:
        blocks.append(f"This is the last of {log.attempts} attempts.")
    if log.errors:
        blocks.append("`diagnose` explains these messages.")
    return blocks + [block for part in log.parts[:20] for block in _part_blocks(part)]


def _part_blocks(part: CompiledFile) -> list[Block]:
    rows: list[list[Cell]] = [
        [row.op, row.count, Verdict(row.status, "good" if row.mapped else "warning")]
        for row in sorted(part.rows, key=lambda row: (row.mapped, row.op))
    ]
    table = capped_table(["op", "count", "status"], rows, len(rows), part.facts.get("Output", ""))
    facts = Section("Sizes and memory", [Table(["", ""], list(part.facts.items()))], collapsed=True)
    return [block for block, is_shown in ((table, rows), (facts, part.facts)) if is_shown]
