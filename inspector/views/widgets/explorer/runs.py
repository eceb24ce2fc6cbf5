"""The run panel: compare runtimes, or localize their disagreement, while the notebook stays free."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import ipywidgets

from inspector.errors import InputError, InspectorError
from inspector.investigate.compare.compare import compare
from inspector.investigate.compare.result import Comparison
from inspector.investigate.localize.localize import localize
from inspector.investigate.localize.result import Localization
from inspector.model.model import Model
from inspector.runtimes.inputs.array_files import read_arrays, unstack
from inspector.runtimes.inputs.choice import Inputs
from inspector.runtimes.inputs.files.finding import find_files
from inspector.runtimes.listing import list_runtimes
from inspector.runtimes.workers import pool
from inspector.versioning.runtime_names import GPU_KERNELS, KERNELS
from inspector.views.render.document import Verdict, printable
from inspector.views.render.wording import byte_size
from inspector.views.widgets.explorer.controls import Pane, bar, button, classed, set_visible
from inspector.views.widgets.explorer.opener import Upload
from inspector.wording import plural

SEEDED = "Seeded"
_INTERRUPT_EVERY = 0.1


class RunPanel(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, given: Inputs, on_localized: Callable[[Localization], None]) -> None:
        self.comparison: Comparison | None = None
        self._on_localized = on_localized
        self._model: Model | None = None
        self._thread: threading.Thread | None = None
        self._cancelled = threading.Event()
        self._preprocess = given.preprocess
        self._sources: dict[str, dict[str, Any]] = {SEEDED: {"cases": given.count}}
        """For each choice of inputs, the arguments that stand for it."""
        if given.given is not None:
            arguments = {"cases": given.given, "preprocess": given.preprocess}
            self._sources = {"Given in Python": arguments, **self._sources}

        choices = _runtime_choices()
        self.reference = classed(ipywidgets.Dropdown(description="Reference", options=choices), "reference")
        self.others = ipywidgets.SelectMultiple(
            description="Against", options=choices, value=["litert:reference"], rows=5
        )
        self.source = classed(
            ipywidgets.Dropdown(description="Inputs", options=list(self._sources)), "inputs"
        )
        self.seed = ipywidgets.BoundedIntText(0, max=2**31 - 1, description="Seed", layout={"width": "110px"})
        self.signature = ipywidgets.Dropdown(description="Signature")
        self._starters = [
            classed(button("Compare", self.compare, button_style="primary"), "compare"),
            classed(button("Localize", self.localize, "Find the first op at which two disagree"), "localize"),
        ]
        self._cancel = classed(button("Cancel", self.cancel), "cancel")
        self._progress = classed(ipywidgets.FloatProgress(max=1), "grow")
        self._status, self._result = classed(Pane(), "run-status"), classed(Pane(), "result")
        upload = Upload("Upload .npy or .npz…", (".npy", ".npz"), self._add_file)
        self.files = classed(
            ipywidgets.Text(
                description="Files", placeholder="photos/ or clips/*.wav", continuous_update=False
            ),
            "files",
        )
        self.files.observe(lambda change: self._add_files(change["new"].strip()), "value")
        rows = [
            bar(self.source, upload),
            bar(self.files),
            bar(self.seed, self.signature),
            bar(*self._starters, self._cancel, self._progress),
        ]
        settings = classed(ipywidgets.VBox(rows, layout={"min_width": "330px"}), "grow", "stack")
        top = classed(bar(self.reference, classed(self.others, "others"), settings), "top")
        super().__init__([top, self._status, self._result])
        self._set_running(False)

    def reset(self, model: Model) -> None:
        self.cancel()
        self._model, self.comparison = model, None
        keys = [signature.key for signature in model.signatures if signature.subgraph]
        self.signature.options = [("main", None), *((printable(str(key)), key) for key in keys)]
        self.signature.index = 0
        set_visible(self.signature, bool(keys))
        self._status.say("Hold Ctrl to pick several runtimes. One that is not installed is downloaded first.")
        self._result.show(None)

    def compare(self) -> None:
        self._start(compare, [self.reference.value, *self.others.value])

    def localize(self) -> None:
        if len(self.others.value) == 1:
            self._start(localize, [self.reference.value, *self.others.value])
        else:
            self._status.say(
                Verdict("To localize, pick exactly one runtime against the reference.", "warning")
            )

    def cancel(self) -> None:
        if (thread := self._thread) and not self._cancelled.is_set():
            self._cancelled.set()
            self._status.say("Cancelling. An installation that is under way finishes first.")
            threading.Thread(target=_keep_interrupting, args=[thread], daemon=True).start()

    def _start(self, analysis: Callable[..., Any], runtimes: list[str]) -> None:
        if self._thread or self._model is None:
            return
        options = {"seed": self.seed.value, "signature": self.signature.value, "progress": self._report}
        job = partial(analysis, self._model, runtimes, **options, **self._sources[self.source.value])
        self._cancelled.clear()
        self._thread = threading.Thread(target=self._work, args=[job, self._model], daemon=True)
        self._set_running(True)
        self._result.show(None)
        self._status.say("Starting.")
        self._thread.start()

    def _work(self, job: Callable[[], Any], model: Model) -> None:
        outcome: Verdict | str = Verdict(
            "It stopped on an error, which is in JupyterLab's log console.", "bad"
        )
        try:
            result = job()
            outcome = ""
            if model is self._model:  # or the user has opened another since
                self._deliver(result)
        except KeyboardInterrupt:
            outcome = ""
        except (InspectorError, OSError) as error:
            outcome = Verdict(str(error), "bad")
        finally:
            self._status.say(Verdict("Cancelled.", "unknown") if self._cancelled.is_set() else outcome)
            self._thread = None
            self._set_running(False)

    def _deliver(self, result: Comparison | Localization) -> None:
        if self._cancelled.is_set():
            return
        if isinstance(result, Comparison):
            self.comparison = result
        else:
            self._on_localized(result)
        self._result.show(result)

    def _report(self, done: int, total: int, doing: str = "") -> None:
        if self._cancelled.is_set():
            raise KeyboardInterrupt
        self._progress.value = (done + 0.5) / max(total, 1)
        self._status.say(f"Step {done + 1:,} of {total:,}: {doing}")

    def _set_running(self, is_running: bool) -> None:
        for starter in self._starters:
            starter.disabled = is_running
        self._cancel.disabled = not is_running
        self._progress.value = 0
        self._progress.layout.visibility = None if is_running else "hidden"

    def _add_file(self, path: Path) -> None:
        with self._status.showing_errors():
            arrays, name = read_arrays([str(path)]), printable(path.name)
            if not arrays:
                raise InputError(f"{name} holds no array.")
            self._sources[name] = {"cases": [arrays]}
            if len({array.shape[:1] for array in arrays.values()}) == 1 and all(
                array.ndim and len(array) > 1 for array in arrays.values()
            ):
                self._sources[f"{name}, a case for each row"] = {"cases": unstack(arrays)}
            self._choose_source(name)

    def _add_files(self, location: str) -> None:
        """A folder or a pattern on the machine that runs the notebook. It is read when a run starts."""
        if location:
            with self._status.showing_errors():
                files, _ = find_files(location)
                name = f"{printable(location)} ({plural(len(files), 'file')})"
                self._sources[name] = {"cases": location, "preprocess": self._preprocess}
                self._choose_source(name)

    def _choose_source(self, name: str) -> None:
        self.source.options = list(self._sources)
        self.source.value = name


def _keep_interrupting(thread: threading.Thread) -> None:
    """Once is not enough: the thread may be between two workers."""
    while thread.is_alive():
        pool.interrupt(thread)
        thread.join(_INTERRUPT_EVERY)


def _runtime_choices() -> list[tuple[str, str]]:
    """Those that are ready come first."""
    ready = [
        (name, name) for name in ("litert", *(f"litert:{kernels}" for kernels in (*KERNELS, *GPU_KERNELS)))
    ]
    later = []
    for entry in list_runtimes():
        if entry.group == "part":
            continue
        if entry.state in ("installed", "registered"):
            ready.append((entry.name, entry.name))
        elif entry.state == "not installed":
            later.append((f"{entry.name} ({byte_size(entry.download_size or 0)} download)", entry.name))
    return [*ready, *later, ("edgetpu (needs a device)", "edgetpu")]
