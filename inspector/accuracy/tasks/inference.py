"""The tasks of a model: those that the user chose, and for the other outputs those that are recognized."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from inspector.accuracy.tasks.bars import Bar
from inspector.accuracy.tasks.completion import complete, fits
from inspector.accuracy.tasks.measures import MEASURES
from inspector.accuracy.tasks.recognition import Output, recognize, recognize_detector
from inspector.accuracy.tasks.shapes import plane
from inspector.accuracy.tasks.task import Kind, Task, as_kind
from inspector.accuracy.tasks.writers import holds_ids
from inspector.errors import InputError, did_you_mean
from inspector.model.signatures import Signature
from inspector.wording import some

__all__ = ["TaskChoice", "holds_ids", "tasks_for"]

TaskChoice: TypeAlias = str | Task | Mapping[str, str | Task] | Sequence[str | Task] | None
_Outputs: TypeAlias = dict[str, Output]


def tasks_for(signature: Signature, chosen: TaskChoice = None, bars: Sequence[Bar] = ()) -> tuple[Task, ...]:
    """Complete tasks, in the order of the outputs. An output that no measure suits has none.

    Giving the result back as `chosen` gives the same result.
    """
    outputs = {name: Output(name, signature) for name in signature.outputs}
    recognized = _recognized(outputs)
    choices: list[Task] = []
    # A choice that names its outputs goes first, so that one which does not takes only the others.
    for choice in sorted(_as_tasks(chosen), key=lambda task: not task.outputs):
        choices += _placed(choice, outputs, recognized, choices)
    tasks = _completed(_with(recognized, choices), outputs)
    taken = {name for task in choices for name in task.outputs}
    for bar in bars:
        if not bar.outputs(tasks):
            tasks = _with_implied(bar, outputs, tasks, taken)
    order = {name: place for place, name in enumerate(outputs)}
    return tuple(sorted(tasks, key=lambda task: order[task.name]))


def _recognized(outputs: _Outputs) -> list[Task]:
    detector = recognize_detector(list(outputs.values()))
    if detector and not fits(detector, [outputs[name] for name in detector.outputs]):
        detector = None
    tasks = [detector] if detector else []
    others = [output for name, output in outputs.items() if not detector or name not in detector.outputs]
    return tasks + list(filter(None, map(recognize, others)))


def _completed(tasks: list[Task], outputs: _Outputs) -> list[Task]:
    return [complete(task, [outputs[name] for name in task.outputs]) for task in tasks]


def _with(tasks: list[Task], replacements: list[Task]) -> list[Task]:
    replaced = {name for task in replacements for name in task.outputs}
    return [task for task in tasks if replaced.isdisjoint(task.outputs)] + replacements


def _as_task(choice: object) -> Task:
    return choice if isinstance(choice, Task) else Task(as_kind(choice))


def _as_tasks(chosen: TaskChoice) -> list[Task]:
    if chosen is None:
        return []
    if isinstance(chosen, Mapping):
        return [_for_output(_as_task(choice), name) for name, choice in chosen.items()]
    if isinstance(chosen, list | tuple):
        return list(map(_as_task, chosen))
    return [_as_task(chosen)]


def _for_output(task: Task, name: str) -> Task:
    if task.outputs and name not in task.outputs:
        raise InputError(f"The task for output {name!r} names other outputs: {some(task.outputs, repr)}.")
    return task if task.outputs else replace(task, outputs=(name,))


def _placed(choice: Task, outputs: _Outputs, recognized: list[Task], earlier: list[Task]) -> list[Task]:
    """The choice, once for each output that it is meant for."""
    choice = replace(choice, source=choice.source or "your choice")
    alike = [task for task in recognized if task.kind == choice.kind]
    if not choice.outputs:
        return _placed_anywhere(choice, outputs, alike, {name for task in earlier for name in task.outputs})
    names = tuple(_output_name(name, outputs) for name in choice.outputs)
    groups = [names] if choice.kind == "boxes" else [(name,) for name in names]
    placed = []
    for group in groups:
        task = replace(choice, outputs=group)
        for known in alike:
            if group == known.outputs or (len(group) == 1 and group[0] in known.outputs):
                task = _refined(known, choice)
        if any((other.kind, other.name) == (task.kind, task.name) for other in earlier):
            raise InputError(f"Output {task.name!r} was given the task {task.kind!r} twice. Keep one.")
        if not fits(task, [outputs[name] for name in task.outputs]):
            raise _misfit(task, [outputs[name] for name in task.outputs])
        placed.append(task)
    return placed


def _placed_anywhere(choice: Task, outputs: _Outputs, alike: list[Task], taken: set[str]) -> list[Task]:
    free = [output for name, output in outputs.items() if name not in taken]
    candidates = [_refined(known, choice) for known in alike if taken.isdisjoint(known.outputs)]
    if not candidates or choice.kind == "values":
        suited = [output for output in free if _plainly_fits(choice.kind, output)]
        if not suited and len(free) == 1:
            suited = free
        candidates = [replace(choice, outputs=(output.name,)) for output in suited]
    placed = [task for task in candidates if fits(task, [outputs[name] for name in task.outputs])]
    if not placed:
        raise _misfit(choice, free)
    return placed


def _refined(known: Task, choice: Task) -> Task:
    """The choice, with what was recognized where it says nothing."""
    threshold = known.threshold if choice.threshold is None else choice.threshold
    return replace(choice, outputs=known.outputs, layout=choice.layout or known.layout, threshold=threshold)


def _plainly_fits(kind: Kind, output: Output) -> bool:
    if kind == "mask":
        return bool(output.map_layout)
    if not output.is_real:
        return False
    match kind:
        case "classes" | "embedding":
            return output.is_vector
        case "decision":
            return output.size == 1 or (output.size == 2 and output.writer == "SOFTMAX")
        case "keypoints":
            return len(plane(output.shape)) == 2 and output.width in (2, 3) and not output.is_one_row
        case "values":
            return output.size > 1
    return False  # boxes are stored in too many ways


def _with_implied(bar: Bar, outputs: _Outputs, tasks: list[Task], chosen: set[str]) -> list[Task]:
    """With tasks that give the bar's measure, for outputs that suit it and on which no choice was made."""
    kind = MEASURES[bar.measure].kind
    kinds = {name: task.kind for task in tasks for name in task.outputs}
    suited = [
        output.task(kind, "your bar")
        for name, output in outputs.items()
        if name not in chosen
        and bar.output in (None, name)
        and (_plainly_fits(kind, output) or (kind == "values" and kinds.get(name) == "keypoints"))
    ]
    unknown = [task for task in suited if kinds.get(task.name) in (None, "values", "embedding")]
    if unknown:
        return _with(tasks, _completed(unknown, outputs))
    # A cosine or a decision can be measured beside what an output is known to hold.
    return tasks + _completed(suited, outputs) if kind in ("values", "decision") else tasks


def _output_name(name: str, outputs: _Outputs) -> str:
    """An output answers to its signature name and to its tensor's name."""
    if name in outputs:
        return name
    for output in outputs.values():
        if output.tensor.name == name:
            return output.name
    raise InputError(
        f"The model has no output {name!r}.{did_you_mean(str(name), outputs)} "
        f"Its outputs are: {some(list(outputs), repr)}."
    )


def _misfit(task: Task, outputs: list[Output]) -> InputError:
    listing = some(outputs, lambda output: f"{output.name!r} {output.tensor.dtype}{list(output.shape)}")
    layout = f" in the layout {task.layout!r}" if task.layout else ""
    advice = "Choose another task, or name its output: task={OUTPUT: KIND} (--task OUTPUT=KIND)."
    if task.kind == "boxes":
        advice = (
            "Name the outputs of a detector in this order: Task('boxes', [BOXES, CLASSES, SCORES, COUNT]) "
            "(--task BOXES,CLASSES,SCORES,COUNT=boxes). The count may be left out."
        )
    return InputError(f"The task {task.kind!r}{layout} does not fit {listing or 'any output'}. {advice}")
