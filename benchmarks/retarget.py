"""What `retarget` costs: for the Edge TPU beside a release, and on very large models."""

import tempfile
from pathlib import Path

import numpy as np

import inspector
from benchmarks import large
from benchmarks.timing import side_by_side
from inspector.views.render.wording import byte_size, duration
from tests import pretrained

HEADERS = ["retarget", "measured", "against", "ratio", "met"]
RELEASE = "tf-2.9"
_RUN = "(r := inspector.retarget(path, {!r}, cases=2, timeout=300), r.comparisons[0].rows[1].run.outputs)[0]"
"""It raises unless the result ran."""
ON_THE_HUGE_MODEL = {
    "rewritten for tf-2.5, and saved": "inspector.retarget(path, 'tf-2.5').model.save(out)",
    "for litert, and run": _RUN.format("litert"),
    "for gpu, and run": _RUN.format("gpu"),
}


def _shown(*arguments, **options):
    return lambda: inspector.retarget(*arguments, **options)._repr_html_()


def _ratio_row(name, ours, theirs, limit):
    is_met = "" if limit is None else bool(ours <= limit * theirs)
    return [name, duration(ours), duration(theirs), f"{ours / theirs:.1f}x", is_met]


def edgetpu_row():
    path = pretrained.int8_file("resnet18")
    name = f"int8 ResNet18: for the Edge TPU, against {RELEASE}"
    return _ratio_row(name, *side_by_side(_shown(path, "edgetpu"), _shown(path, RELEASE)), 2)


def growth_rows(folder):
    """By the clock. The growth with the number of ops is a row of benchmarks/features.py."""
    few, many = large.SUBGRAPH_COUNTS
    paths = [large.many_subgraphs(count).save(Path(folder, f"{count}.tflite")) for count in (many, few)]
    results = [bytes(inspector.retarget(path, RELEASE).model) for path in paths]
    name = f"{many:,} subgraphs, against {few:,}"
    rewritten = side_by_side(*(_shown(path, RELEASE, verify=False) for path in paths))
    yield _ratio_row(f"{name}: rewritten", *rewritten, large.MAX_GROWTH)

    times = side_by_side(
        *(_shown(path, RELEASE) for path in paths),
        *(lambda result=result: inspector.run(result, RELEASE) for result in results),
    )
    verified, loading = times[:2], times[2:]
    yield _ratio_row(f"{name}: rewritten and verified", *verified, large.MAX_GROWTH)
    yield _ratio_row(f"of that, {RELEASE} loading the result", *loading, limit=None)
    yield _ratio_row("and all the rest", *np.subtract(verified, loading), large.MAX_GROWTH)


def memory_rows(folder):
    path, out = str(large.huge_model().save(Path(folder, "huge.tflite"))), str(Path(folder, "out.tflite"))
    for name, code in ON_THE_HUGE_MODEL.items():
        seconds, peak = large.memory_cells(code, (path, path), out)
        measured = f"{byte_size(peak)}, in {duration(seconds)}"
        yield [f"2.4 GB: {name}", measured, byte_size(large.MAX_MEMORY), "", peak < large.MAX_MEMORY]


def rows():
    """It needs 4.8 GB of disk while it runs."""
    yield edgetpu_row()
    with tempfile.TemporaryDirectory() as folder:
        yield from growth_rows(folder)
        yield from memory_rows(folder)
