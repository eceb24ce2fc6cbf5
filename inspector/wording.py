"""Counts and lists in words, for messages in every layer."""

from collections.abc import Callable, Sequence
from typing import Any


def some(items: Sequence[Any], wording: Callable[[Any], str] = str, limit: int = 6) -> str:
    """The first few items, and how many more there are."""
    listed = ", ".join(map(wording, items[:limit]))
    return f"{listed} and {len(items) - limit:,} more" if len(items) > limit else listed


def all_of(words: Sequence[str]) -> str:
    """As in "a, b and c"."""
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} and {words[-1]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def abridged(items: Sequence[Any], limit: int, wording: Callable[[Any], str] = str) -> str:
    """The first few items, and a mark if there are more."""
    listed = ", ".join(map(wording, items[:limit]))
    return f"{listed}, …" if len(items) > limit else listed
