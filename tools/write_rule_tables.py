"""Write the delegates' rule tables to docs/. A test fails when the pages are stale."""

from pathlib import Path

from inspector.targets.edgetpu import rules as edgetpu_rules
from inspector.targets.gpu import delegate_rules as delegate
from inspector.targets.gpu import offline_rules as offline

DOCS = Path(__file__).resolve().parents[1] / "docs"
GENERATED = "Written from the tables in the code by `python tools/write_rule_tables.py`."


def names(ops):
    return ", ".join(f"`{name}`" for name in sorted(ops)) or "every op"


def table(rules):
    rows = [
        f"| `{rule.id}`{'' if rule.certain else ' (a doubt only)'} | {names(rule.ops.split())} "
        f"| {rule.needs} | {rule.remedy} |"
        for rule in rules
    ]
    return "\n".join(["| Rule | Ops | The node needs | What would fix it |", "|---|---|---|---|", *rows])


def pages():
    limits = delegate.MAX_VERSIONS
    versions = [
        f"| {v} | {names(op for op in limits if limits[op] == v)} |" for v in sorted({*limits.values()})
    ]
    extras = [
        f"| `{op}` | {', '.join(inputs)} | {', '.join(outputs)} |"
        for op, (inputs, outputs) in sorted(delegate.EXTRA_TYPES.items())
    ]
    gpu = [
        "# GPU delegate rules",
        f"The rules behind [the GPU prediction](gpu.md). {GENERATED}",
        "## Ops",
        f"The delegate has: {names(delegate.DELEGATE_OPS)}.",
        f"Only the offline check passes: {names(delegate.OFFLINE_ONLY)}.",
        f"Only the delegate takes: {names(delegate.DELEGATE_OPS - offline.OFFLINE_OPS)}.",
        "## The offline check",
        table([*offline.BROADCAST_RULES.values(), *offline.OFFLINE_RULES]),
        "## What the delegate adds",
        table([*delegate.DELEGATE_RULES, delegate.NO_QUANTIZED_MODELS]),
        "\n".join(["| Highest version | Ops |", "|---|---|", *versions]),
        "\n".join(["| Op | Further input types | Further output types |", "|---|---|---|", *extras]),
        "## What makes the delegate fail after it has chosen its ops",
        table(delegate.BUILD_RULES),
    ]
    edgetpu = [
        "# Edge TPU rules",
        f"The rules behind [the Edge TPU prediction](edgetpu.md). {GENERATED}",
        f"These ops can map: {names(edgetpu_rules.MAPPED_OPS)}.",
        table(edgetpu_rules.EDGETPU_RULES),
    ]
    return {
        DOCS / "gpu-rules.md": "\n\n".join(gpu) + "\n",
        DOCS / "edgetpu-rules.md": "\n\n".join(edgetpu) + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
