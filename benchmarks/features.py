"""Every feature that takes a model, through Python and through the command."""

import tempfile
from pathlib import Path

import inspector
from benchmarks import inputs
from benchmarks.timing import command, peak_allocation, side_by_side
from inspector.views.render.wording import duration

SIZES = (200, 5_000, 50_000)
GROWTH_HEADERS = [
    "feature",
    *(f"{size:,} ops" for size in SIZES),
    "command, 50,000",
    "time grows",
    "memory grows",
    "met",
]
MAX_GROWTH = 12
PAIR = ["stock", "tf-2.5"]
ERROR = "Node number 1 (RELU) failed to invoke."


def features(path, other, out):
    """Each feature as a call, and as the words of a command. `out` is a scratch folder."""
    file = out / "out.tflite"

    def edited():
        model = inspector.load(path)
        return model.with_version(model.subgraphs[0].ops[0], 4)

    def explored():
        inspector.explore(path).close()

    return {
        "show": (lambda: inspector.load(path), ["show", path]),
        "check tf-2.5": (lambda: inspector.check(path, "tf-2.5"), ["check", path, "--target", "tf-2.5"]),
        "check gpu": (lambda: inspector.check(path, "gpu"), ["check", path, "--target", "gpu"]),
        "check edgetpu": (lambda: inspector.check(path, "edgetpu"), ["check", path, "--target", "edgetpu"]),
        "diff": (lambda: inspector.diff(path, other), ["diff", path, other]),
        "diagnose": (lambda: inspector.diagnose(ERROR, path), ["diagnose", ERROR, "--model", path]),
        "graph": (lambda: inspector.graph(path), ["graph", path, "-o", out / "graph.svg"]),
        "explore": (explored, None),
        "edit and save": (lambda: edited().save(file), None),
        "strip weights": (
            lambda: inspector.load(path).strip_weights(),
            ["edit", path, "--strip-weights", "-o", file],
        ),
        "compare": (lambda: inspector.compare(path, PAIR), ["compare", path, "--on", *PAIR]),
        "localize": (lambda: inspector.localize(path, PAIR), ["localize", path, "--on", *PAIR]),
        "reduce": (lambda: inspector.reduce(path, PAIR), ["reduce", path, "--on", *PAIR, "-o", file]),
        "retarget": (lambda: inspector.retarget(path, "tf-2.5"), ["retarget", path, "tf-2.5", "-o", file]),
        "report": (lambda: inspector.report(inspector.check(path, "tf-2.5")), None),
    }


def shown(call):
    """A result is not there until it is displayed."""
    return lambda: getattr(call(), "_repr_html_", str)()


def growth_rows(wanted):
    with tempfile.TemporaryDirectory() as out:
        by_size = [features(inputs.network(n), inputs.network(n, edited=True), Path(out)) for n in SIZES]
        for name in filter(wanted, by_size[0]):
            works, words = [shown(table[name][0]) for table in by_size], by_size[-1][name][1]
            works[0]()  # imports, and the start of workers
            times = side_by_side(*works)
            whole = side_by_side(lambda words=words: command(*words))[0] if words else None
            growth = [times[2] / times[1], peak_allocation(works[2]) / peak_allocation(works[1])]
            figures = [*map(duration, [*times, whole]), *(f"{ratio:.1f}x" for ratio in growth)]
            yield [name, *figures, max(growth) <= MAX_GROWTH]


def model_rows(paths, wanted):
    """The features that need no fault to find, on models that were not made for this benchmark."""
    with tempfile.TemporaryDirectory() as out:
        tables = [features(path, path, Path(out)) for path in paths]
        for name in filter(wanted, tables[0]):
            if name not in ("reduce", "report"):
                cells = []
                for call, words in (table[name] for table in tables):
                    works = [shown(call), *([lambda words=words: command(*words)] if words else [])]
                    cells.append(" / ".join(map(duration, side_by_side(*works))))
                yield [name, *cells]
