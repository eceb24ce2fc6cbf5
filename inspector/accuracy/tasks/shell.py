"""Tasks as they are written on a command line."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from inspector.accuracy.tasks.task import LAYOUTS, Task, as_kind
from inspector.errors import InputError, did_you_mean

_SETTINGS = ("threshold", "iou", "labels", "layout")


def parse_task(words: Sequence[str] | None) -> list[Task] | None:
    """From words such as `classes labels=FILE OUTPUT=decision threshold=0.3`. None if there are none.

    A setting belongs to the task before it.
    """
    tasks: list[Task] = []
    for word in words or ():
        setting, _, value = word.partition("=")
        if setting in _SETTINGS and value not in LAYOUTS:
            if not tasks:
                raise InputError(f"Name the task before its settings, as in `--task classes {word}`.")
            tasks[-1] = replace(tasks[-1], **{setting: _setting(setting, value)})
        else:
            tasks.append(_task(word))
    return tasks or None


def _task(word: str) -> Task:
    output, _, kind = word.rpartition("=")
    if kind not in LAYOUTS and (suggestion := did_you_mean(output, _SETTINGS)):
        raise InputError(f"A task has no setting {output!r}.{suggestion}")
    if not output:
        return Task(as_kind(kind))
    return Task(as_kind(kind), output.split(",") if kind == "boxes" else output)


def _setting(name: str, value: str) -> Any:
    if not value:
        raise InputError(f"The task's {name} has no value. Write {name}=VALUE, with no spaces.")
    if name in ("labels", "layout"):
        return value
    try:
        return float(value)
    except ValueError:
        raise InputError(f"The task's {name} must be a number, not {value!r}.") from None
