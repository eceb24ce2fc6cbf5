"""Choosing a file: on the kernel's machine, among the examples, or by upload."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets
import traitlets

from inspector.examples import example, example_names
from inspector.files import MODEL_SUFFIXES
from inspector.model.loading import ModelLike, load
from inspector.views.render.document import printable
from inspector.views.render.html import STATIC
from inspector.views.render.wording import byte_size
from inspector.views.widgets.explorer.controls import Pane, bar, classed

MAX_LISTED = 1_000


class Upload(anywidget.AnyWidget):
    """Unlike ipywidgets' own, it takes a file of any size. Files are kept for as long as the widget is."""

    _esm = (STATIC / "upload.js").read_text(encoding="utf-8")
    label = traitlets.Unicode().tag(sync=True)
    accept = traitlets.Unicode().tag(sync=True)

    def __init__(self, label: str, suffixes: tuple[str, ...], on_file: Callable[[Path], None]) -> None:
        super().__init__(label=label, accept=",".join(suffixes))
        self._on_file = on_file
        self._folders: list[tempfile.TemporaryDirectory[str]] = []
        self.on_msg(self._receive)

    def _receive(self, _: Any, message: dict[str, Any], pieces: list[memoryview]) -> None:
        try:
            if message["offset"] == 0:
                # A folder each, since an earlier upload of the same name may still be mapped.
                self._folders.append(tempfile.TemporaryDirectory(prefix="tflite-inspector-"))
            path = Path(self._folders[-1].name, Path(message["name"]).name)
            with path.open("ab") as file:
                file.writelines(pieces)
                received = file.tell()
        except OSError as error:
            self.send({"error": f"The upload could not be stored: {error.strerror}."})
            return
        is_whole = received >= message["size"]
        self.send({} if is_whole else {"next": received})
        if is_whole:
            self._on_file(path)


class Opener(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, on_model: Callable[[ModelLike], None]) -> None:
        self._on_model = on_model
        self._status = Pane()
        self.path = classed(ipywidgets.Text(description="Path", continuous_update=False), "grow", "path")
        self.files = classed(ipywidgets.Select(layout={"width": "100%", "margin": "2px 0"}), "files")
        examples = ipywidgets.Dropdown(options=[("Open an example…", ""), *((n, n) for n in example_names())])
        upload = Upload("Upload a model…", MODEL_SUFFIXES, self._go)
        super().__init__([bar(self.path, upload, classed(examples, "examples")), self.files, self._status])
        self.path.observe(lambda change: self._go(Path(change.new.strip())), "value")
        self.files.observe(lambda change: self._go(change.new) if change.new else None, "value")
        examples.observe(lambda change: on_model(example(change.new)) if change.new else None, "value")
        self.path.value = str(Path.cwd())

    def _go(self, path: Path) -> None:
        self._status.say()
        with self._status.showing_errors():
            path = path.expanduser() if path.parts[:1] == ("~",) else path
            if not path.is_dir():
                self._on_model(load(path))
            elif self.path.value != str(path := path.resolve()):
                self.path.value = str(path)
            else:
                self._list(path)

    def _list(self, folder: Path) -> None:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        models = [e for e in entries if e.suffix.lower() in MODEL_SUFFIXES and e.is_file()]
        options = [(f"{printable(e.name)}  ({byte_size(e.stat().st_size)})", e) for e in models]
        options += [(f"{printable(e.name)}/", e) for e in entries if e.is_dir()]
        if len(options) > MAX_LISTED:
            self._status.say(
                f"The first {MAX_LISTED:,} of {len(options):,} entries. Type a path for another."
            )
        # With a heading first: a list selects its first row whenever its options change.
        heading = "Pick a model or a folder:" if models else "No model here. Pick a folder:"
        self.files.rows = min(6, len(options) + 2)
        self.files.index = 0 if self.files.options else None
        self.files.options = [(heading, None), ("../", folder.parent), *options[:MAX_LISTED]]
