"""Small models that ship with the package. tools/make_examples.py converts them, with random weights."""

from pathlib import Path

from inspector.errors import InputError, did_you_mean
from inspector.model.loading import load
from inspector.model.model import Model

FOLDER = Path(__file__).parent


def example_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.tflite"))


def example(name: str = "classifier") -> Model:
    """One of: classifier, classifier_v2, classifier_int8, loop, flex and product."""
    names = example_names()
    if name not in names:
        raise InputError(
            f"There is no example {name!r}.{did_you_mean(str(name), names)} There are: {', '.join(names)}."
        )
    # From bytes, so that no path inside the installation ends up in a report.
    return load((FOLDER / f"{name}.tflite").read_bytes(), name=f"{name}.tflite")
