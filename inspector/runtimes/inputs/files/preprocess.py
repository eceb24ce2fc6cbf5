"""The user's choices of how files become a model's inputs."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from inspector.errors import InputError, did_you_mean

Fit = Literal["stretch", "crop", "pad"]
Filter = Literal["nearest", "box", "bilinear", "bicubic", "lanczos"]
ChannelOrder = Literal["rgb", "bgr"]
PreprocessFunction: TypeAlias = Callable[[Path], Any]
"""Returns one case for a file, or yields several."""

MAX_SAMPLE_RATE = 768_000
_CHOICES = {"fit": get_args(Fit), "filter": get_args(Filter), "channels": get_args(ChannelOrder)}


@dataclass(frozen=True, kw_only=True, repr=False)
class Preprocess:
    """How pictures and sound files become inputs. What is left as None is taken from the model."""

    fit: Fit | None = None
    """For a picture of other proportions: stretch it, crop its centre, or pad it with black."""
    filter: Filter | None = None
    channels: ChannelOrder | None = None
    mean: float | tuple[float, ...] | None = None
    std: float | tuple[float, ...] | None = None
    """The input is (pixel - mean) / std, for pixels of 0 to 255. One number, or one for each channel."""
    range: tuple[float, float] | None = None
    """The input's values for black and white, or for the lowest and highest sample of a sound."""
    size: int | tuple[int, int] | None = None
    """For a dynamic input: a picture's height and width, or the samples in a window of sound."""
    sample_rate: int | None = None
    """The rate that the model takes, in Hz."""
    hop: float | None = None
    """Seconds from the start of one window of sound to the next."""
    input: str | int | None = None
    """The input that gets the files, by name or position."""

    def __post_init__(self) -> None:
        # Lists and numpy's numbers become plain values, so that equal choices are equal.
        for name, value in self.chosen().items():
            object.__setattr__(self, name, _checked(name, value))
        if self.range is not None and (self.mean is not None or self.std is not None):
            raise InputError("Give either `range`, or `mean` and `std`: both set the scale of the values.")

    def chosen(self) -> dict[str, Any]:
        """The fields that are set."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def __repr__(self) -> str:
        return f"Preprocess({', '.join(f'{name}={value!r}' for name, value in self.chosen().items())})"


def parse_preprocess(words: list[str]) -> Preprocess:
    """From the shell's words, such as `fit=crop`, `mean=123.7,116.3,103.5` and `size=480x640`."""
    names = [field.name for field in fields(Preprocess)]
    values: dict[str, Any] = {}
    for word in words:
        key, _, text = word.partition("=")
        name = key.replace("-", "_")
        if not text:
            raise InputError(f"--preprocess takes KEY=VALUE, as in fit=crop, but got {word!r}.")
        if name not in names:
            raise InputError(
                f"--preprocess has no key {key!r}.{did_you_mean(key, names)} "
                f"The keys are: {', '.join(names)}."
            )
        if name in values:
            raise InputError(f"--preprocess got {key!r} twice.")
        values[name] = _parse_value(name, text)
    return Preprocess(**values)


def _parse_value(name: str, text: str) -> Any:
    if name in _CHOICES:
        return text
    if name == "input":
        return int(text) if text.isdecimal() else text
    try:
        numbers = tuple(float(part) for part in text.strip("()[]").replace("x", ",").split(","))
    except ValueError:
        raise InputError(f"`{name}` takes numbers, with commas between them, but got {text!r}.") from None
    return numbers[0] if len(numbers) == 1 else numbers


def _checked(name: str, value: Any) -> Any:
    if name in _CHOICES:
        if not isinstance(value, str) or value.lower() not in _CHOICES[name]:
            raise InputError(f"`{name}` is one of {', '.join(_CHOICES[name])}, but got {value!r}.")
        return value.lower()
    if name == "input":
        if not isinstance(value, str | Integral):
            raise InputError(f"`input` is an input's name or position, but got {value!r}.")
        return value if isinstance(value, str) else int(value)

    rule = _NUMBER_RULES[name]
    items = list(value) if isinstance(value, Iterable) else [value]
    are_numbers = all(isinstance(item, Real) and math.isfinite(item) for item in items)
    if not are_numbers or len(items) not in rule.counts or not rule.accepts(items):
        raise InputError(f"`{name}` is {rule.wording}, but got {value!r}.")
    numbers = tuple(map(rule.convert, items))
    return numbers[0] if len(numbers) == 1 else numbers


@dataclass(frozen=True)
class _NumberRule:
    wording: str
    counts: tuple[int, ...]
    accepts: Callable[[list[Any]], bool] = lambda numbers: True
    convert: Callable[[Any], float] = float


def _are_counts(numbers: list[Any]) -> bool:
    return all(number >= 1 and number == int(number) for number in numbers)


_NUMBER_RULES = {
    "mean": _NumberRule("one number, or one for each channel", (1, 3, 4)),
    "std": _NumberRule("one number above 0, or one for each channel", (1, 3, 4), lambda std: min(std) > 0),
    "range": _NumberRule("two different numbers, such as (0, 1)", (2,), lambda ends: ends[0] != ends[1]),
    "size": _NumberRule("a whole number above 0, or a height and a width", (1, 2), _are_counts, int),
    "sample_rate": _NumberRule(
        f"a whole number of Hz, from 1 to {MAX_SAMPLE_RATE:,}",
        (1,),
        lambda rate: _are_counts(rate) and rate[0] <= MAX_SAMPLE_RATE,
        int,
    ),
    "hop": _NumberRule("a number of seconds above 0", (1,), lambda hop: hop[0] > 0),
}
