"""A node made to order from trait values, to put a "what if" to the rules. It is not meant to be run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from inspector.model.edit.builder import ModelBuilder
from inspector.model.graph import Op
from inspector.model.model import Model
from inspector.versioning import traits
from inspector.versioning.nodes import OpBatch, Slot
from inspector.versioning.rules import RULES
from inspector.versioning.traits import INPUT, OUTPUT, Fact, Option, RankOf, Trait, TypeOf

Settings: TypeAlias = Mapping[Trait, Any]

SIZE = 4
COMMON_TYPES = ("float32", "int8", "uint8", "int16", "int32")


@dataclass
class _Tensor:
    dtype: str = "float32"
    shape: list[int] = field(default_factory=lambda: [SIZE] * 4)
    fields: dict[str, Any] = field(default_factory=lambda: {"quantization": {}})

    def quantize(self, **parameters: Any) -> None:
        self.fields.setdefault("quantization", {}).update(parameters)


def choices(name: str) -> dict[Trait, tuple[Any, ...]]:
    """Each trait that the op's rules look at, with the values worth trying. The plainest is first."""
    conditions = [condition for rule in RULES.get(name, ()) for condition in rule.conditions]
    found: dict[Trait, tuple[Any, ...]] = {}
    for trait, values, _ in conditions:
        if isinstance(trait, TypeOf):
            plainest = (_plain_type(trait.slot), *COMMON_TYPES)
            found[trait] = tuple(dict.fromkeys((*found.get(trait, plainest), *values)))
        else:
            found[trait] = (4, 1, 2, 3, 5, 6, 7) if isinstance(trait, RankOf) else (False, True)
    return dict(sorted(found.items(), key=lambda item: _order(item[0])))


def settings_for(name: str, row: int) -> dict[Trait, Any]:
    """Plain settings, changed just enough to fit one row of the op's rules."""
    offered = choices(name)
    settings = {trait: values[0] for trait, values in offered.items()}
    for trait, values, negated in RULES[name][row].conditions:
        settings[trait] = next(value for value in offered[trait] if (value in values) != negated)
    return settings


def settings_of(op: Op) -> dict[Trait, Any]:
    """The offered values that describe a real node."""
    nodes = OpBatch(op.subgraph.model, np.array([op.row]))
    return {
        trait: next((value for value in values if trait.among(nodes, (value,))[0]), values[0])
        for trait, values in choices(op.name).items()
    }


def sketch(name: str, settings: Settings) -> Model:
    builder = ModelBuilder()
    add_sketch(builder, name, settings)
    return builder.build([], [], name=name)


def add_sketch(builder: ModelBuilder, name: str, settings: Settings, version: int = 1) -> None:
    sides = {"inputs": [_Tensor() for _ in range(3)], "outputs": [_Tensor(), _Tensor()]}
    options: tuple[str, dict[str, Any]] | None = None
    for trait, value in sorted(settings.items(), key=lambda item: _order(item[0])):
        if isinstance(trait, TypeOf):
            sides[trait.slot.side][trait.slot.position].dtype = value
        elif isinstance(trait, RankOf):
            sides[trait.slot.side][trait.slot.position].shape = [SIZE] * value
        elif isinstance(trait, Option):
            options = options or (trait.table, {})
            options[1][trait.field] = trait.on if value else trait.off
        elif value:
            _make_true(trait, sides)
    inputs, outputs = (
        [builder.tensor("", tensor.shape, tensor.dtype, **tensor.fields) for tensor in tensors]
        for tensors in sides.values()
    )
    builder.op(name, inputs, outputs, version=version, options=options)


def _make_true(fact: Fact, sides: dict[str, list[_Tensor]]) -> None:
    inputs = sides["inputs"]
    if fact.read is traits.is_present:
        inputs.append(_Tensor())
        return
    tensor = sides[fact.slot.side][fact.slot.position]
    match fact.read:
        case traits.is_unlisted:
            del inputs[fact.slot.position :]
        case traits.is_grouped:
            tensor.shape[3] = SIZE // 2
        case traits.has_many_scales:
            tensor.quantize(scale=[1.0] * SIZE)
        case traits.has_one_channel | traits.has_one_last_channel:
            tensor.shape[0 if fact.read is traits.has_one_channel else 3] = 1
            tensor.quantize(scale=[1.0])
        case traits.is_unquantized:
            del tensor.fields["quantization"]
        case traits.is_blockwise:
            tensor.quantize(details_type="BlockwiseQuantization", details={"block_size": 32})
        case traits.is_sparse:
            tensor.fields["sparsity"] = {}
        case traits.broadcasts_past_rank_4:
            inputs[INPUT.position].shape = [SIZE] * 5
        case traits.scales_product_up:
            for each in (inputs[INPUT.position], tensor, sides["outputs"][OUTPUT.position]):
                each.quantize(scale=[2.0])


def _plain_type(slot: Slot) -> str:
    if slot.label == "the condition":
        return "bool"
    return "int32" if "index" in slot.label or slot.label in ("k", "the output shape") else "float32"


def _order(trait: Trait) -> tuple[Any, ...]:
    """Types, ranks, options, facts. A fact may alter a shape or drop a tensor, so those come last."""
    kind = (TypeOf, RankOf, Option, Fact).index(type(trait))
    if isinstance(trait, Fact):
        return kind, trait.read is traits.has_one_channel or trait.read is traits.has_one_last_channel
    return (kind,) if isinstance(trait, Option) else (kind, *trait.slot[:2])
