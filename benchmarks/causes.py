"""What it costs to find a cause, beside the comparison itself; and the memory of a run on many pictures."""

import shutil
import tempfile
import time
from pathlib import Path

import skimage

import inspector
from benchmarks import features, inputs
from benchmarks.timing import peak_resident, side_by_side
from inspector.views.render.wording import byte_size, duration

HEADERS = ["model", "outputs alone", "compare", "localize", "met"]
SLACK = 0.3
PICTURE_HEADERS = ["pictures", "time", "peak memory", "met"]
PICTURES, MAX_MEMORY = 1000, 500e6


def rows(paths):
    """`localize` may take twice its `compare`, or 0.3 s more."""
    networks = [(f"{size:,} ops", inputs.network(size), features.PAIR) for size in features.SIZES]
    others = [(path.stem[:24], path, ["litert", "stock"]) for path in paths]
    for name, path, on in [*networks, *others]:
        works = [
            features.shown(
                lambda path=path, on=on: inspector.compare(path, on, tolerance=inspector.Tolerance())
            ),
            features.shown(lambda path=path, on=on: inspector.compare(path, on)),
            features.shown(lambda path=path, on=on: inspector.localize(path, on)),
        ]
        _, compare, localize = times = side_by_side(*works)
        yield [name, *map(duration, times), localize <= max(2 * compare, compare + SLACK)]


def picture_rows():
    photographs = sorted((Path(skimage.__file__).parent / "data").glob("*.jpg"))
    model = str(inputs.mobilenet())
    with tempfile.TemporaryDirectory() as folder:
        for number in range(PICTURES):
            shutil.copy(photographs[number % len(photographs)], Path(folder, f"{number}.jpg"))
        started = time.perf_counter()
        peak = peak_resident(
            "import inspector\n"
            f"comparison = inspector.compare({model!r}, ['litert', 'stock'], cases={folder!r})\n"
            f"assert comparison.case_count == {PICTURES} and comparison.ok and comparison._repr_html_()"
        )
        yield [PICTURES, duration(time.perf_counter() - started), byte_size(peak), peak < MAX_MEMORY]
