"""One row of the version table, and short ways to write the common ones."""

from typing import Any, NamedTuple

from inspector.versioning.nodes import Slot
from inspector.versioning.traits import INPUT, OUTPUT, WEIGHTS, Condition, Option, RankOf, Trait, TypeOf

FLOAT8 = "float8_e4m3fn float8_e5m2"

KEEP_FLOAT = "Leave this op out of quantization, so that it runs in float32."
USE_INT8 = "Quantize to int8 rather than 16x8, or leave this op in float32."
WIDEN = "Quantize to 8 bits rather than fewer."
COMPUTE_IN_FLOAT32 = "Cast to float32 around this op."
CAST_TO_INT32 = "Cast to int32 around this op, if the values fit."

AVOIDING_TYPE = {
    "int8": KEEP_FLOAT,
    "uint8": KEEP_FLOAT,
    "int16": USE_INT8,
    **dict.fromkeys(["int4", "uint4", "int2"], WIDEN),
    **dict.fromkeys(["float16", "bfloat16", "float64", *FLOAT8.split()], COMPUTE_IN_FLOAT32),
    **dict.fromkeys(["int64", "uint32", "uint16"], CAST_TO_INT32),
    "int32": "Cast to float32 around this op, if the values stay below 2**24.",
    "bool": "Cast to float32 around this op.",
    "string": "Handle the strings outside the model, and pass in their indices.",
    "complex64": "Work on the real and imaginary parts as two float32 tensors.",
}


class Rule(NamedTuple):
    version: int
    reason: str
    """A clause that follows "because"."""
    conditions: tuple[Condition, ...] = ()
    avoid: str = ""
    enough: int | None = None
    """Set where older kernels were measured to compute such a node correctly: the version that they have."""
    right_from: str | None = None
    """Set where kernels gained the ability before it had a number: the first release measured to have it."""


def on(trait: Trait) -> Condition:
    return Condition(trait)


def off(trait: Trait) -> Condition:
    return Condition(trait, (False,))


def of_type(slot: Slot, dtypes: str) -> Condition:
    return Condition(TypeOf(slot), tuple(dtypes.split()))


def types(given: str, weights: str, result: str, slot: Slot = WEIGHTS) -> tuple[Condition, ...]:
    return of_type(INPUT, given), of_type(slot, weights), of_type(OUTPUT, result)


def when(
    version: int, reason: str, *conditions: Condition, avoid: str = "", enough: int | None = None
) -> list[Rule]:
    return [Rule(version, reason, conditions, avoid, enough)]


def typed(
    version: int, dtypes: str, slot: Slot = INPUT, avoid: str | None = None, enough: int | None = None
) -> list[Rule]:
    """A row for each type, so that the reason names the one that the node has."""
    return [
        Rule(
            version,
            f"{slot.label} is {dtype}",
            (of_type(slot, dtype),),
            AVOIDING_TYPE.get(dtype, "") if avoid is None else avoid,
            enough,
        )
        for dtype in dtypes.split()
    ]


def right_from(release: str, rules: list[Rule]) -> list[Rule]:
    return [rule._replace(right_from=release) for rule in rules]


def either_typed(version: int, dtypes: str, avoid: str | None = None) -> list[Rule]:
    return typed(version, dtypes, INPUT, avoid) + typed(version, dtypes, OUTPUT, avoid)


def all_int16(version: int) -> list[Rule]:
    conditions = of_type(INPUT, "int16"), of_type(OUTPUT, "int16")
    return when(version, "the input and the output are int16", *conditions, avoid=USE_INT8)


def rank_above(version: int, rank: int, slot: Slot = INPUT) -> list[Rule]:
    trait = RankOf(slot)
    return when(
        version,
        f"{slot.label} has more than {rank} dimensions",
        Condition(trait, tuple(range(rank + 1, trait.highest + 1))),
        avoid=f"Reshape to {rank} dimensions around this op: drop axes of size 1, or merge adjacent ones.",
    )


def option(table: str, field: str, *values: Any) -> Condition:
    """The option is on. `values` are the rest of `Option`."""
    return on(Option(table + "Options", field, *values))
