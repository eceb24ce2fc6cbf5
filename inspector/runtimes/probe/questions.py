"""From a runtime's answers to its `Support`."""

import itertools
from collections.abc import Callable, Iterable
from functools import cache
from itertools import compress
from typing import Any, TypeAlias

from inspector.errors import UnavailableError
from inspector.model.opcodes import PLACEHOLDER_CODE
from inspector.model.schema import schema_for
from inspector.runtimes.probe import models
from inspector.versioning.support_table import Support, ranges_of
from inspector.versioning.xnnpack_ops import PADDINGS, XNNPACK_OPS, xnnpack_form

Ask: TypeAlias = Callable[..., Any]
"""Calls a function of `probe_task` inside the runtime. Gives None if the runtime dies.

`full=True` asks with all of TensorFlow imported, which is what brings the Flex delegate.
"""

VERSIONS_AT_ONCE = 8
MAX_VERSION = 64
SPARE_CODES = 32
"""How far past our own schema to look, for a runtime that is newer than this package."""

CUSTOM_OPS = (
    "AudioSpectrogram", "Mfcc", "NumericVerify", "TFLite_Detection_PostProcess", "BroadcastGradientArgs",
    "AudioMicrofrontend", "RFFT2D", "Rfft2d", "HashTable", "HashTableV2", "ParseExample", "ParseExampleV2",
    "RandomStandardNormal", "RandomUniform", "RandomUniformInt", "Multinomial", "Sign", "Atan2", "Roll",
    "Table", "AveragePool3D", "MaxPool3D", "Irfft2d", "DenseImageWarp", "MaxPoolWithArgmax", "MaxUnpooling2D",
    "MaxPoolingWithArgmax2D", "Convolution2DTransposeBias", "Landmarks2TransformMatrix", "TransformLandmarks",
    "TransformTensorBilinear", "Resampler", "PosenetDecoderOp", "edgetpu-custom-op", "ethos-u", "DISPATCH_OP",
)  # fmt: skip
"""A runtime cannot list its custom kernels, so it is asked for those that models commonly use."""

_NO_KERNEL = "Didn't find op for builtin opcode"
_NO_CODE = "builtin_code out of range"
_NO_CUSTOM_KERNEL = ("unresolved custom op", "Didn't find custom op")
_SENTINEL = f"version '{models.SENTINEL_VERSION}'"
_opcode_model = cache(models.opcode_model)


def measure(name: str, version: str, ask: Ask) -> Support:
    questions = _Questions(name, ask)
    # Asked first, since it also shows that this runtime words its refusals as we expect.
    reads_wide_codes = questions.reads_wide_codes()
    highest_code = questions.highest_code()
    versions, gaps = ranges_of(questions.builtin_versions(highest_code, reference=False))
    custom_ops, _ = ranges_of(questions.custom_versions(reference=False))
    reference: dict[str, Any] = {}
    if ask("has_reference_kernels", model=models.dtype_model(0)):
        reference["reference_versions"] = ranges_of(questions.builtin_versions(highest_code, True))[0]
        reference["reference_custom_ops"] = ranges_of(questions.custom_versions(True))[0]
    values = models.INPUT
    flex = ask("computes", full=True, model=models.flex_model(), values=values) == (-values).tolist()
    return Support(
        name=name,
        version=version,
        versions=versions,
        gaps=gaps,
        custom_ops=custom_ops,
        absent_custom_ops=frozenset(CUSTOM_OPS).difference(custom_ops),
        xnnpack_ops=questions.xnnpack_ops(),
        highest_code=highest_code,
        dtypes=questions.dtypes(),
        refused_faults=questions.refused_faults(),
        flex=flex,
        flex_ops=frozenset((flex and ask("tensorflow_ops", full=True)) or ()),
        resolves_unused=_SENTINEL in questions.refusals([models.unused_opcode_model()])[0],
        reads_wide_codes=reads_wide_codes,
        reads_outside_buffers=(
            ask("computes", model=models.outside_buffer_model(), values=values) == (2 * values).tolist()
        ),
        **reference,
    )


class _Questions:
    def __init__(self, name: str, ask: Ask) -> None:
        self._name = name
        self._ask = ask
        self._schema = schema_for("tflite")
        self._codes = self._schema.enums["BuiltinOperator"]

    def _unusable(self, cause: str) -> UnavailableError:
        return UnavailableError(f"What {self._name} accepts cannot be measured: {cause}.")

    def refusals(self, batch: Iterable[bytes], reference: bool = False) -> list[str]:
        messages: list[str] | None = self._ask(
            "refusals", models=list(batch), allocate=False, reference=reference
        )
        if messages is None:
            raise self._unusable("it died while loading a model")
        return messages

    def _finds_kernel(self, message: str) -> bool:
        if _NO_KERNEL not in message and _NO_CODE not in message:
            raise self._unusable(f"it answered {message or 'nothing'!r} to an op version that does not exist")
        return _SENTINEL in message

    def reads_wide_codes(self) -> bool:
        model = models.opcode_model(self._codes["MUL"], models.SENTINEL_VERSION, wide_only=True)
        (message,) = self.refusals([model])
        return self._finds_kernel(message) and "'MUL'" in message

    def highest_code(self) -> int:
        codes = range(max(self._codes.values()) + SPARE_CODES)
        codes_asked = [code for code in codes if code not in (self._codes["CUSTOM"], PLACEHOLDER_CODE)]
        messages = self.refusals(_opcode_model(code, 1) for code in codes_asked)
        return max(c for c, message in zip(codes_asked, messages, strict=True) if _NO_CODE not in message)

    def builtin_versions(self, highest_code: int, reference: bool) -> dict[str, list[int]]:
        """Ask for a block of versions of every op, and for the next block of each op that took any."""
        accepted: dict[int, list[int]] = {}
        pending = [code for code in range(highest_code + 1) if code != self._codes["CUSTOM"]]
        for first in range(1, MAX_VERSION, VERSIONS_AT_ONCE):
            pairs = [(code, first + step) for code in pending for step in range(VERSIONS_AT_ONCE)]
            messages = self.refusals((_opcode_model(*pair) for pair in pairs), reference)
            found = [pair for pair, m in zip(pairs, messages, strict=True) if self._finds_kernel(m)]
            for code, version in found:
                accepted.setdefault(code, []).append(version)
            pending = sorted({code for code, _ in found})
            if not pending:
                break
        return {
            self._schema.enum_name("BuiltinOperator", code) or f"UNKNOWN_{code}": versions
            for code, versions in accepted.items()
        }

    def custom_versions(self, reference: bool) -> dict[str, list[int]]:
        accepted: dict[str, list[int]] = {}
        for name in CUSTOM_OPS:
            for version in range(1, VERSIONS_AT_ONCE + 1):
                model = models.custom_model(name, version)
                answer = self._ask("refusals", models=[model], allocate=True, reference=reference)
                # The node is nonsense to a real kernel, so any other complaint, or a crash, proves one.
                if answer is not None and any(sign in answer[0] for sign in _NO_CUSTOM_KERNEL):
                    break
                accepted.setdefault(name, []).append(version)
        return accepted

    def xnnpack_ops(self) -> frozenset[str]:
        taken = set()
        for name, padding in itertools.product(XNNPACK_OPS, PADDINGS):
            model = models.xnnpack_model(name, padding)
            if self._ask("refusals", models=[model], allocate=True, reference=False) == [""]:
                taken.add(xnnpack_form(name, padding))
        return frozenset(taken)

    def refused_faults(self) -> frozenset[str]:
        faulty = models.faulty_tensor_models()
        return frozenset(compress(faulty, self.refusals(faulty.values())))

    def dtypes(self) -> frozenset[str]:
        codes = range(max(self._schema.enums["TensorType"].values()) + SPARE_CODES)
        messages = self.refusals(map(models.dtype_model, codes))
        return frozenset(self._schema.dtype_name(code) for code in codes if not messages[code])
