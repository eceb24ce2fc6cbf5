"""Matching the inputs and outputs of two files of one network."""

import re
from collections.abc import Iterable, Mapping

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.signatures import Signature
from inspector.model.values import quantization_of, real_values
from inspector.runtimes.inputs.fitting import Arrays, fit_case


def in_returned_order(names: Iterable[str]) -> list[str] | None:
    """Outputs as the converted function returned them, if TensorFlow's numbering of them says."""
    found = [re.fullmatch(r"output_(\d{1,9})|Identity(?:_(\d{1,9}))?", name) for name in names]
    numbered = {int(match[1] or match[2] or 0): match[0] for match in found if match}
    return [numbered[number] for number in sorted(numbered)] if len(numbered) == len(found) else None


def match_names(ours: Mapping[str, Tensor], theirs: Mapping[str, Tensor]) -> dict[str, str]:
    """Our name to theirs: by signature name, then by tensor name, and a sole one with a sole one.

    Never by position, since converters reorder them. What a newer converter calls x and output_1, an
    older one calls serving_default_x:0 and Identity_1.
    """
    if len(ours) == len(theirs) == 1:
        return dict(zip(ours, theirs, strict=True))
    matched = {name: name for name in ours if name in theirs}
    free = {tensor.name: name for name, tensor in theirs.items() if name not in matched and tensor.name}
    for name, tensor in ours.items():
        if name not in matched and (other := free.pop(tensor.name, None) or free.pop(name, None)):
            matched[name] = other
    own_order, their_order = in_returned_order(ours), in_returned_order(theirs)
    if not matched and own_order and their_order and len(ours) == len(theirs):
        return dict(zip(own_order, their_order, strict=True))
    bare = {_bare(name): name for name in theirs.keys() - matched.values()}
    return matched | {n: bare.pop(_bare(n)) for n in ours if n not in matched and _bare(n) in bare}


def _bare(name: str) -> str:
    return name.removeprefix("serving_default_").removesuffix(":0")


def carry_case(case: Arrays, source: Signature, target: Signature, notes: list[str]) -> Arrays:
    """The same real values, as inputs of another file."""
    if source is target:
        return case
    names = match_names(source.inputs, target.inputs)
    if not len(names) == len(source.inputs) == len(target.inputs):
        raise InputError(f"The models' inputs do not match: {list(source.inputs)} and {list(target.inputs)}.")
    carried = {}
    for name, other in names.items():
        ours, theirs = source.inputs[name], target.inputs[other]
        is_alike = ours.dtype == theirs.dtype and quantization_of(ours) == quantization_of(theirs)
        carried[other] = case[name] if is_alike else real_values(ours, case[name])
    return fit_case(target, carried, notes)
