"""Is the REDUCE_PROD patch safe? The investigation that `make demo` prints."""

from typing import Any

import numpy as np

from inspector.accuracy.tolerance import Tolerance
from inspector.conversion.convert import convert
from inspector.errors import UnavailableError
from inspector.investigate.compare.compare import compare_each
from inspector.investigate.compare.result import ComparisonGrid
from inspector.runtimes.install.catalogue import this_platform
from inspector.runtimes.install.defaults import EDITED_PLATFORM, exists_here

RUNTIMES = ("stock", "patched", "tf-2.5")
CASES = 1000
TOLERANCE = Tolerance(steps=3)
"""The kernel rounds after each of its three multiplications."""


def product(x: Any) -> Any:
    import tensorflow as tf  # this function runs in the converter's process

    return tf.reduce_prod(x, axis=1)


def investigate() -> ComparisonGrid:
    """Convert a product of four int8 values three ways, and judge each on each runtime against numpy."""
    if missing := [name for name in RUNTIMES if not exists_here(name)]:
        raise UnavailableError(
            f"The demo needs {' and '.join(missing)}, which {this_platform()} does not have. Run it on "
            f"{EDITED_PLATFORM}, or read its results in the first notebook: `tflite-inspector lab`."
        )

    def converted(on: str, largest: float) -> Any:
        # Inputs reach `largest`, and products its fourth power: the scales are equal only when it is 1.
        samples = [np.zeros((1, 4)), np.full((1, 4), largest)]
        return convert(product, on, quantize="int8", calibration=samples)

    models = {
        "converted by stock": converted("stock", 1.5),
        "converted by patched, scales differ": converted("patched", 1.5),
        "converted by patched, scales equal": converted("patched", 1.0),
    }
    return compare_each(models, RUNTIMES, expected=lambda x: x.prod(axis=1), cases=CASES, tolerance=TOLERANCE)
