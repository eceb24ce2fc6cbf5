"""Matching the inputs and outputs of two files of one network."""

from collections.abc import Mapping

from inspector.errors import InputError
from inspector.model.graph import Tensor
from inspector.model.signatures import Signature
from inspector.runtimes.inputs import Arrays, fit_case, quantization_of, real_values


def match_names(ours: Mapping[str, Tensor], theirs: Mapping[str, Tensor]) -> dict[str, str]:
    """Our name to theirs: by signature name, then by tensor name, and a sole one with a sole one.

    Never by position, since converters reorder them.
    """
    if len(ours) == len(theirs) == 1:
        return dict(zip(ours, theirs, strict=True))
    matched = {name: name for name in ours if name in theirs}
    free = {tensor.name: name for name, tensor in theirs.items() if name not in matched and tensor.name}
    for name, tensor in ours.items():
        if name not in matched and (other := free.pop(tensor.name, None) or free.pop(name, None)):
            matched[name] = other
    return matched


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
