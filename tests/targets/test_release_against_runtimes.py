"""The static check beside what the real runtimes say when they load the same file."""

import re

import pytest

from inspector import check, load
from inspector.runtimes.install.obtain import obtain
from inspector.runtimes.workers import pool
from inspector.runtimes.workers.client import WorkerFailure
from inspector.targets.release.findings import OPCODE_KINDS
from inspector.versioning.support import releases, support_for
from tests.shared import ABSENT, SHARED

PATHS = sorted([*SHARED.glob("models/**/*.tflite"), *SHARED.glob("cases/*.tflite")])
OPCODE_ERROR = re.compile(r"find op for builtin opcode '(\w*)' version '(\d+)'|builtin_code out of range")
USUAL = ("tf-2.5", "tf-2.10", "tf-2.16")


def refusal(model, release):
    with pool.borrow(obtain(release)) as worker:
        worker.loaded = None
        try:
            worker.call("load", 60, kernels="default", subgraph=0, model=bytes(model))
        except WorkerFailure as failure:
            return str(failure)
    return ""


@pytest.mark.skipif(not PATHS, reason=ABSENT)
@pytest.mark.parametrize(
    "release", [pytest.param(name, marks=() if name in USUAL else pytest.mark.sweep) for name in releases()]
)
def test_an_opcode_blocker_is_reported_exactly_when_the_runtime_refuses_for_that_reason(release):
    for model in map(load, PATHS):
        message = refusal(model, release)
        blockers = [f for f in check(model, release).findings if f.severity == "blocker"]
        opcodes = [f for f in blockers if f.kind in OPCODE_KINDS]
        match = OPCODE_ERROR.search(message)
        assert bool(opcodes) == bool(match), (model.name, message)
        if match and match[1] and support_for(release).reads_wide_codes:
            assert (opcodes[0].name, opcodes[0].version) == (match[1], int(match[2])), model.name
        # A missing custom kernel, a misread opcode and missing weights show only after loading.
        at_load = [f for f in blockers if f.kind in {*OPCODE_KINDS, "format", "tensor_type", "bad_tensor"}]
        assert blockers if message else not at_load, (model.name, message, at_load)
