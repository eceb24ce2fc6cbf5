"""The list of runtimes, and the checks of a patched build."""

from inspector.runtimes.doctor import Health
from inspector.runtimes.install.patch_checks import PatchChecks
from inspector.runtimes.listing import Group, RuntimeEntry, RuntimeList
from inspector.versioning.runtime_names import ARM64
from inspector.views.render.document import Block, Cell, Document, Table, Verdict, describe
from inspector.views.render.wording import byte_size

_CAPTIONS: dict[Group, str] = {
    "litert": "LiteRT",
    "tflite-runtime": "tflite-runtime",
    "tf": "TensorFlow",
    "micro": "TFLite Micro",
}


@describe.register
def _(runtimes: RuntimeList) -> Document:
    def of(group: Group) -> list[RuntimeEntry]:
        return [entry for entry in runtimes if entry.group == group]

    blocks: list[Block] = [_line_table(of(group), caption) for group, caption in _CAPTIONS.items()]
    parts = [[entry.name, entry.contents, _state(entry)] for entry in of("part")]
    blocks.append(Table(["part", "what it is", "state"], parts, "Parts that runtimes and checks share"))
    if own := [[entry.name, entry.version, entry.state, entry.location] for entry in of("registered")]:
        blocks.append(Table(["runtime", "version", "state", "what it is"], own, "Registered"))
    blocks.append(
        "Each installs on first use, and the size is its download. With no GPU, 'litert:gpu' needs mesa. "
        f"'@{ARM64}' after a name runs its Arm build, as in 'litert@{ARM64}'."
    )
    return Document("Runtimes", blocks)


def _line_table(entries: list[RuntimeEntry], caption: str) -> Table:
    """A release and its emulated Arm build share a row."""
    by_name = {entry.name: entry for entry in entries}
    native = [entry for entry in entries if "@" not in entry.name]
    headers = ["runtime", "version", "state"]
    rows = [[entry.name, entry.version, _state(entry)] for entry in native]
    if len(native) < len(entries):
        headers.append(f"@{ARM64}")
        for entry, row in zip(native, rows, strict=True):
            for_arm = by_name.get(f"{entry.name}@{ARM64}")
            row.append(_state(for_arm) if for_arm else "")
    return Table(headers, rows, caption)


def _state(entry: RuntimeEntry) -> str:
    return f"{entry.state} ({byte_size(entry.download_size)})" if entry.download_size else entry.state


@describe.register
def _(checks: PatchChecks) -> Document:
    rows: list[list[Cell]] = [
        [check.claim, Verdict(check.observed, "good" if check.ok else "bad")] for check in checks.checks
    ]
    return Document("Behaviour of the patched build", [Table(["check", "observed"], rows)])


@describe.register
def _(health: Health) -> Document:
    def state(ok: bool, optional: bool) -> Verdict:
        if ok:
            return Verdict("ok", "good")
        return Verdict("missing", "warning") if optional else Verdict("broken", "bad")

    rows: list[list[Cell]] = [
        [item.name, state(item.ok, item.optional), item.detail] for item in health.items
    ]
    later = (
        [f"{len(health.not_installed)} more install on first use. `tflite-inspector runtimes` lists them."]
        if health.not_installed
        else []
    )
    return Document("This machine", [Table(["what", "state", "detail"], rows), *later])
