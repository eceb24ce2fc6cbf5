"""The list of runtimes, and the checks of a patched build."""

from inspector.runtimes.doctor import Health
from inspector.runtimes.install.patch_checks import PatchChecks
from inspector.runtimes.manage import RuntimeList
from inspector.views.render.document import Cell, Document, Table, Verdict, describe
from inspector.views.render.wording import byte_size


@describe.register
def _(runtimes: RuntimeList) -> Document:
    rows = [
        [
            entry.name,
            entry.version,
            entry.state,
            byte_size(entry.download_size) if entry.download_size else "",
        ]
        for entry in runtimes
    ]
    own = [[e.name, e.location] for e in runtimes if e.state in ("registered", "damaged")]
    tables = [Table(["runtime", "version", "state", "wheel to download"], rows)]
    if own:
        tables.append(Table(["runtime", "what it is"], own, "Registered"))
    return Document("Runtimes", tables)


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
        [f"These install on first use: {', '.join(health.not_installed)}."] if health.not_installed else []
    )
    return Document("This machine", [Table(["what", "state", "detail"], rows), *later])
