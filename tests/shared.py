"""Other people's models, which live outside the project. Tests that need them skip when they are absent."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"
ABSENT = "the model collection in ../shared is absent"


def shared_file(relative):
    if not (SHARED / relative).exists():
        pytest.skip(ABSENT)
    return SHARED / relative


def each_shared(*patterns):
    """Parametrize a test's `path` over the files that match."""
    paths = sorted(path for pattern in patterns for path in SHARED.glob(pattern))
    cases = [pytest.param(path, id=path.name[:50]) for path in paths]
    return pytest.mark.parametrize("path", cases or [pytest.param(None, marks=pytest.mark.skip(ABSENT))])


each_tflite = each_shared("models/*/*.tflite")
each_model = each_shared("models/*/*.tflite", "models/*/*.circle")


def fault_file(name):
    """One of the project's own small files, each of which once got a wrong answer."""
    return Path(__file__).with_name("faults") / name
