"""Looking up an op in the atlas."""

from collections.abc import Iterable, Mapping

from inspector.errors import InputError, did_you_mean
from inspector.investigate.atlas.result import Atlas
from inspector.model.schema import schema_for
from inspector.versioning.atlas.runtimes import column_name, in_order
from inspector.versioning.atlas.table import UNMEASURED, Rows, shipped_table
from inspector.wording import some


def atlas(
    op: str | None = None,
    on: str | Iterable[str] | None = None,
    *,
    where: Mapping[str, object] | None = None,
    variant: str | None = None,
) -> Atlas:
    """What each runtime was measured to do with each variant of an op, or of every op. It runs nothing.

    `on` chooses runtimes. `where` chooses variants by their traits, such as {"weights.scales": "channel"},
    and `variant` chooses one by the digest that the grid shows.
    """
    table = shipped_table()
    if op is None and (where or variant):
        raise InputError("Each op has traits and variants of its own. Name the op too.")
    if op is not None and (not isinstance(op, str) or not table.rows(op)):
        raise InputError(_why_absent(op))
    runtimes = _columns(on) if on else table.runtimes
    rows = {name: table.rows(name) for name in ([op] if op else table.ops)}
    if op:
        rows[op] = _chosen(op, rows[op], where or {}, variant)
    if absent := dict.fromkeys(set(runtimes) - set(table.runtimes), UNMEASURED):
        rows = {
            name: {each: {**row, **absent} for each, row in found.items()} for name, found in rows.items()
        }
    return Atlas(op=op, runtimes=runtimes, rows=rows)


def _why_absent(op: object) -> str:
    if not isinstance(op, str):
        return f"An op is named by a string, such as 'CONV_2D', not by a {type(op).__name__}."
    if op in schema_for("tflite").enums["BuiltinOperator"]:
        return f"The atlas has no variants of {op}. To test a model that has it, use `compare`."
    return f"{op!r} is not a builtin op.{did_you_mean(op.upper(), shipped_table().ops)}"


def _columns(on: str | Iterable[str]) -> tuple[str, ...]:
    from inspector.runtimes.registry import runner_for  # it says what is wrong with a name

    names = [on] if isinstance(on, str) else on
    return tuple(in_order(column_name(runner_for(name).name) for name in names))


def _chosen(op: str, rows: Rows, where: Mapping[str, object], digest: str | None) -> Rows:
    wanted = {
        name: {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)
        for name, value in where.items()
    }
    names = list(next(iter(rows)).traits)
    for name, value in wanted.items():
        if name not in names:
            raise InputError(
                f"{op} has no trait {name!r}.{did_you_mean(name, names)} It has: {', '.join(names)}."
            )
        values = list(dict.fromkeys(variant.traits[name] for variant in rows))
        if value not in values:
            raise InputError(
                f"No variant of {op} has {name}={value}. The values are: {some(values, limit=20)}."
            )
    chosen = {
        variant: row
        for variant, row in rows.items()
        if variant.has(wanted) and digest in (None, variant.digest)
    }
    if not chosen and digest:
        raise InputError(f"{op} has no such variant {digest!r}. The grid shows the digest of each.")
    if not chosen:
        raise InputError(f"No variant of {op} has all of these traits at once. Leave one out.")
    return chosen
