"""Runs a conversion inside a runtime, and leaves its IR dumps and intermediate models in a folder.

Everything is written as it happens, so that a converter that crashes still leaves a trace.
This shares a namespace with convert_task.py and mlir_task.py.
"""

from __future__ import annotations

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from inspector.conversion.convert_task import make_converter
    from inspector.conversion.tracing.mlir_task import (
        converter_library,
        redirect_mlir_output,
        set_mlir_options,
    )

PRINTING = ["--mlir-elide-elementsattrs-if-larger=16", "--mlir-print-debuginfo", "--mlir-print-local-scope"]
EVERY_PASS = ["--mlir-print-ir-before-all", "--mlir-print-ir-after-all", "--mlir-disable-threading"]
# The Python functions that each give a whole flatbuffer. A release has only some of them.
PHASES = (
    ("convert", "convert", "convert"),
    ("convert", "convert", "toco_convert_protos"),
    ("calibrate", "optimize.calibrator", "Calibrator.calibrate"),
    ("calibrate_and_quantize", "optimize.calibrator", "Calibrator.calibrate_and_quantize"),
    ("quantize", "lite", "_mlir_quantize"),
    ("set_io_types", "lite", "_modify_model_io_type"),
    ("sparsify", "lite", "_mlir_sparsify"),
)


class Recorder:
    """Each phase gets a numbered folder, with its dumps, and `model.tflite` if it finishes."""

    def __init__(self, folder: str, converter: Any) -> None:
        self.folder, self.count = folder, 0
        self.pending = os.path.join(folder, "dumps")
        self.library = converter_library()
        self.prints_to_stream = not hasattr(converter, "ir_dump_dir")
        set_mlir_options(self.library, PRINTING + EVERY_PASS if self.prints_to_stream else PRINTING)
        if not self.prints_to_stream:
            converter.ir_dump_dir = self.pending
            converter.ir_dump_pass_regex = converter.ir_dump_func_regex = ".*"

    def watch(self, phase: str, module: str, dotted: str) -> None:
        owner: Any = importlib.import_module("tensorflow.lite.python." + module)
        parent, _, name = dotted.rpartition(".")
        owner = getattr(owner, parent) if parent else owner
        original = getattr(owner, name, None)
        if original:
            setattr(owner, name, lambda *args, **kwargs: self.run(phase, lambda: original(*args, **kwargs)))

    def run(self, phase: str, work: Any) -> Any:
        folder = os.path.join(self.folder, f"{self.count:03}-{phase}")
        self.count += 1
        os.mkdir(folder)
        # The converter keeps one folder for its dumps, so that is made to lead to the current phase's.
        if os.path.lexists(self.pending):
            os.remove(self.pending)
        os.symlink(folder, self.pending)
        flush = self.prints_to_stream and redirect_mlir_output(
            self.library, os.path.join(folder, "stream.mlir")
        )
        try:
            model = work()
        finally:
            if flush:
                flush()
        with open(os.path.join(folder, "model.tflite"), "wb") as file:
            file.write(model)
        return model


def record(request: dict[str, Any], scratch: str, folder: str) -> dict[str, Any]:
    converter = make_converter(request, scratch)
    try:
        recorder = Recorder(folder, converter)
    except LookupError as error:
        return {"untraceable": str(error)}
    for phase in PHASES:
        recorder.watch(*phase)
    return {"model": bytes(converter.convert())}
