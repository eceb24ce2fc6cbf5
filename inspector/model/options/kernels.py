"""Who supplies the kernel of each custom op that we know."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from inspector.model.opcodes import FLEX_PREFIX


@dataclass(frozen=True, slots=True)
class Kernel:
    supplier: str
    advice: str
    runs: bool = True
    """False if no TFLite runtime can run the op."""


_JUMPS = ("Switch", "Merge", "Enter", "Exit", "NextIteration")
_CONTROL_FLOW = frozenset({*_JUMPS, *(f"Ref{name}" for name in _JUMPS), "LoopCond", "ControlTrigger"})

_NOBODY = Kernel(
    "nobody",
    "This is TensorFlow 1 control flow, which Flex cannot run. Rebuild the graph with control flow v2 "
    "(tf.compat.v1.enable_control_flow_v2), so that it converts to WHILE and IF.",
    runs=False,
)
_FLEX = Kernel(
    "the Flex delegate",
    "Link the Select TF ops library, or run with a TensorFlow package that includes the Flex delegate.",
)
_FLEX_TEXT = Kernel("the Flex delegate with TensorFlow Text", "Link or import TensorFlow Text's ops as well.")

# Patterns for the op's name. The first row that matches is taken.
_KERNELS = [
    (
        "TFLite_Detection_PostProcess Mfcc AudioSpectrogram NumericVerify",
        Kernel("the stock runtime", "BuiltinOpResolver registers it. A resolver of your own must add it."),
    ),
    (
        "edgetpu-custom-op",
        Kernel(
            "libedgetpu", "Load libedgetpu as a delegate, with an Edge TPU attached. No CPU kernel exists."
        ),
    ),
    (
        "Convolution2DTransposeBias MaxPoolingWithArgmax2D MaxUnpooling2D Landmarks2TransformMatrix "
        "TransformLandmarks TransformTensorBilinear",
        Kernel("MediaPipe", "Run the model with MediaPipe's op resolver."),
    ),
    (
        "LiteRtMaxUnpooling2D MaxPoolWithArgmax DenseImageWarp",
        Kernel("TFLite's perception kernels", "They are not linked by default: register the op yourself."),
    ),
    ("PosenetDecoderOp", Kernel("Coral's PoseNet decoder", "Load posenet_decoder.so as a delegate.")),
    (
        "SignalWindow SignalFftAutoScale SignalRfft SignalIrfft SignalEnergy SignalFilterBank* SignalPCAN "
        "SignalFramer SignalDelay SignalStacker SignalOverlapAdd",
        Kernel("TFLite Micro's signal library", "Add the op to the MicroMutableOpResolver."),
    ),
    ("ethos-u", Kernel("TFLite Micro with Arm's Ethos-U driver", "It needs the NPU that Vela compiled for.")),
    (
        "DISPATCH_OP",
        Kernel(
            "LiteRT's NPU dispatch library", "It needs the vendor's library, and the chip it was built for."
        ),
    ),
    ("MTKEXT_*", Kernel("MediaTek's Neuron delegate", "Run the model with MediaTek's runtime.")),
    ("tftext:*", Kernel("TFLite Support's text kernels", "Register the op with the op resolver.")),
    ("TFText>*", Kernel("TensorFlow Text", "Pass its TFLite registrars to the interpreter.")),
    ("FlexSentencepiece* FlexWhitespaceTokenize* FlexWordpieceTokenize* FlexTFText>*", _FLEX_TEXT),
    (f"{FLEX_PREFIX}?*", _FLEX),
]

registered_kernels: dict[str, Kernel] = {}


def is_control_flow(name: str) -> bool:
    """Whether a custom or Flex op is one of TensorFlow 1's control-flow ops."""
    return name.removeprefix(FLEX_PREFIX) in _CONTROL_FLOW


def kernel_for(name: str) -> Kernel | None:
    """None for an op that we do not know, whose kernel the application has to register."""
    if name in registered_kernels:
        return registered_kernels[name]
    if is_control_flow(name):
        return _NOBODY
    matching = (kernel for names, kernel in _KERNELS if any(fnmatchcase(name, n) for n in names.split()))
    return next(matching, None)
