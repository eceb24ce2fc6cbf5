"""What real runtimes do with other people's models. It is slow, so the answers can be kept in a folder."""

import hashlib
import json
import os
from pathlib import Path

import inspector
from inspector.errors import InspectorError

RUNTIMES = ("litert", "stock", "tf-2.5", "tf-2.16", "micro")
JUDGES = ("litert:optimized", "litert:reference")
"""An op is at fault if it differs from each of these that runs the model."""
OPTIONS = {"cases": 4, "timeout": 30}


def measured(path, runtime):
    """Set MEASURED_MODELS to a folder, and each model is run only once."""
    if not (folder := os.environ.get("MEASURED_MODELS")):
        return _measure(path, runtime)
    kept = Path(folder) / f"{hashlib.sha256(path.read_bytes()).hexdigest()[:16]}-{runtime}.json"
    if not kept.exists():
        kept.write_text(json.dumps(_measure(path, runtime)))
    return json.loads(kept.read_text())


def _measure(path, runtime):
    try:
        run = inspector.run(path, runtime, **OPTIONS)
    except InspectorError as error:
        return {"status": "not run", "stage": "", "message": str(error), "faults": None}
    faults = _faults(path, runtime) if run.ok else None
    return {"status": run.status, "stage": run.stage, "message": run.message, "faults": faults}


def _faults(path, runtime):
    """The indices of the ops at fault. None if nothing could judge them."""
    faults = None
    for judge in JUDGES:
        try:
            if not inspector.run(path, judge, **OPTIONS).ok:
                continue
            errors = inspector.localize(path, [judge, runtime], **OPTIONS).faults
        except InspectorError:
            continue
        found = {error.op.index for error in errors if not error.is_slight}
        faults = sorted(found if faults is None else found.intersection(faults))
        if not faults:
            break
    return faults
