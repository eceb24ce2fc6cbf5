"""Messages about files, inputs and failing kernels, and those that hide their cause."""

import math

from inspector.investigate.diagnose.accelerators import SEGFAULTS
from inspector.investigate.diagnose.message import (
    LISTED,
    Additions,
    Message,
    Scene,
    another_file,
    fixed,
    node_tensors,
    node_text,
    some,
    tensor_text,
)
from inspector.investigate.diagnose.pasted import Found
from inspector.investigate.diagnose.result import Cause
from inspector.model.dtypes import BITS
from inspector.model.graph import Tensor
from inspector.model.model import Model
from inspector.versioning.required import requirement

MAX_RANK = 16
UNEQUAL_SCALES = "input->params.scale != op_context->output->params.scale"


def _size_text(tensor: Tensor) -> str:
    if tensor.dtype not in BITS or len(tensor.shape) > MAX_RANK:
        return ""
    return f", {math.prod(tensor.shape) * BITS[tensor.dtype] // 8:,} bytes"


def _interface(model: Model, *_: object) -> Additions:
    sides = [("Input", model.inputs), ("Output", model.outputs)]
    return {
        "details": tuple(
            f"{side} {position}: {tensor_text(tensor)}{_size_text(tensor)}."
            for side, tensors in sides
            for position, tensor in enumerate(tensors[:LISTED])
        )
    }


def _readable(model: Model, *_: object) -> Additions:
    if model.format == "circle":
        return {"details": (f"{model.name} is a Circle model, which TFLite does not read.",)}
    return {
        "details": (
            f"{model.name} itself is a valid model of {model.size:,} bytes. Compare it with the copy.",
        )
    }


def _demands(model: Model, *_: object) -> Additions:
    oldest = model.min_runtime
    details = [f"The oldest release for this model: {oldest}. {oldest.reason}"]
    details += [f"It also needs kernels for {some(oldest.also_needs)}."] if oldest.also_needs else []
    return {"details": tuple(details), "nodes": (oldest.op,) if oldest.op else ()}


def _node_failed(scene: Scene, found: Found) -> Cause:
    name, index, stage = found["op"], int(found["index"]), found["stage"].lower()
    said = scene.text[max(0, found.start - 400) : found.start].strip().rpartition("\n")[2]
    explanation = (
        "The kernel refused its types, shapes or options." if stage == "prepare" else "The kernel gave up."
    )
    remedy = (
        "Compare the node's tensors with that message. "
        "`inspector.bisect(model)` finds a release that runs it."
    )
    if name == "REDUCE_PROD" and scene.first(UNEQUAL_SCALES):
        explanation = (
            "Kernels before tf-2.7 cannot rescale a quantized product. They load the op only because it "
            "declares v1 where it needs v2, as the REDUCE_PROD patch makes it do."
        )
        remedy = (
            "Use tf-2.7 or later, or `inspector.retarget` the model. Do not make the scales equal: "
            "the old kernel then runs, and is wrong with no error."
        )
    additions: Additions = {}
    if model := scene.model:
        candidates = (graph.ops[index] for graph in model.subgraphs if 0 <= index < len(graph.ops))
        if nodes := tuple(op for op in candidates if op.name == name):
            details = (node_tensors(nodes[0]), requirement(nodes[0]).warning)
            ambiguity = f"The message names no subgraph, and fits {some(nodes, node_text)}." * (
                len(nodes) > 1
            )
            additions = {"nodes": nodes, "details": tuple(filter(None, (*details, ambiguity)))}
        elif "delegate" not in name.lower():
            additions = {"details": (another_file(model, f"{name} at node {index}"),)}
    if "delegate" in name.lower():
        explanation, remedy = (
            "That node is a delegate's, not the model's.",
            "Run without the delegate, to compare.",
        )
    return Cause(
        kind="kernel_failed",
        summary=f"Node {index} ({name}) failed to {stage}.",
        explanation=explanation + (f" Before that came: {said}" if said else ""),
        remedy=remedy,
        **additions,
    )


def _unequal_scales(scene: Scene, found: Found) -> Cause | None:
    if scene.first("Node number"):
        return None
    return Cause(
        kind="kernel_failed",
        summary="An old reduction kernel needs equal input and output scales.",
        explanation="For REDUCE_PROD this means a kernel before tf-2.7, loaded through a lowered version.",
        remedy="Use tf-2.7 or later. Equal scales would make the old product run, "
        "and be wrong with no error.",
        **_demands(scene.model) if scene.model else {},
    )


MESSAGES = [
    fixed(
        "bad_file",
        [
            "Model provided has model identifier",
            "must have at least 7 bytes to hold identifier",
            "is not a valid Flatbuffer",
            "is not a valid TensorFlow Lite model flatbuffer",
            "does not encode a valid TensorFlow Lite model",
            "Model provided is schema version",
        ],
        "The bytes that the runtime was given are not a TFLite model.",
        "Common causes: a Git LFS pointer, a web page, a Keras file, a cut-off download, "
        "or a compressed asset.",
        "Run `tflite-inspector show` on the very file that is shipped: it says what the file is. "
        'On Android, keep the asset uncompressed with `noCompress "tflite"`.',
        _readable,
    ),
    fixed(
        "file_missing",
        [
            "ValueError: Could not open '{path:text}'.",
            "ERROR: Could not open '{path:text}'.",
            "Mmap of '{path:text}' failed",
        ],
        "The runtime could not open {path!r}.",
        "The file is missing, empty, a folder or unreadable. A relative path starts at the working folder.",
        "Check the path and the file's size.",
    ),
    fixed(
        "input_type",
        "Cannot set tensor: Got ... of type {given:op} but expected type {wanted:op}",
        "The input is {given}, and the model takes {wanted}.",
        "The interpreter converts nothing.",
        "Convert the array to {wanted}. A quantized input takes round(value / scale) + zero_point, "
        "not a cast.",
        _interface,
    ),
    fixed(
        "input_shape",
        "Cannot set tensor: Dimension mismatch",
        "The input's shape is not the model's.",
        "Often the batch axis is missing, or the channels come first where the model has them last.",
        "Reshape the array, or call `resize_tensor_input` and then `allocate_tensors`.",
        _interface,
    ),
    fixed(
        "buffer_size",
        [
            "TensorFlowLite tensor ... with {wanted:int} bytes from a ... with {given:int} bytes",
            "TensorFlowLite tensor ... with {wanted:int} bytes to a ... with {given:int} bytes",
            "TensorFlowLite buffer with {wanted:int} bytes and a ... with {given:int} bytes",
        ],
        "The tensor has {wanted} bytes, and the app's buffer has {given}.",
        "A factor of 4 means float32 against uint8, and one of 3 colour against grey. "
        "Otherwise the sizes differ.",
        "Take the buffer's type and shape from the tensor.",
        _interface,
    ),
    fixed(
        "buffer_shape",
        [
            "TensorFlowLite tensor ... with shape [{wanted:list}] ... object with shape [{given:list}]",
            "interpreter returned output of shape: [{wanted:list}] while ... is: [{given:list}]",
        ],
        "The tensor's shape is [{wanted}], and the app's array has [{given}].",
        "The app was written for another model, or the outputs come in another order than it expects.",
        "Take each array's shape from its tensor, and find outputs by name rather than by position.",
        _interface,
    ),
    fixed(
        "not_allocated",
        ["Invoke called on model that is not ready", "Tensor is unallocated"],
        "The interpreter's tensors have not been allocated.",
        "Allocation was never called, failed, or was undone by resizing an input.",
        "Call `allocate_tensors` after loading and after each resize, and check that it succeeds.",
    ),
    fixed(
        "held_view",
        "reference to internal data in the interpreter",
        "An array still points into the interpreter's memory.",
        "`interpreter.tensor(i)()` gives a view, which must be gone before the next invocation.",
        "Use `get_tensor` and `set_tensor`, which copy.",
    ),
    Message([UNEQUAL_SCALES], _unequal_scales),
    Message(
        [
            "Node number {index:int} ({op:inside}) failed to {stage:stage}",
            "Node {op:op} (number {index:int}...) failed to {stage:stage}",
        ],
        _node_failed,
        "sequel",
    ),
    fixed(
        "load_failed",
        ["Unable to create interpreter", "Cannot create interpreter", "Failed to create the interpreter"],
        "The runtime refused the model.",
        "This line hides the cause. Most often the runtime is older than the converter, "
        "and lacks an op version.",
        "The cause is in the native log: `adb logcat -s tflite`, or Xcode's console. Paste that. "
        "`check(model, release)` finds it without the device.",
        _demands,
        vague=True,
    ),
    fixed(
        "delegate_failed",
        ["Error applying delegate", "Failed to apply delegate", "after delegate application failure"],
        "A delegate could not take the model.",
        "This line hides the cause, which the delegate logs before it.",
        'Paste those lines too. For the GPU delegate, `check(model, "gpu")` predicts the cause.',
        vague=True,
    ),
    fixed(
        "crash",
        SEGFAULTS,
        "The process crashed.",
        "A crash names no cause. With a Coral at allocate_tensors, libedgetpu and TFLite do not match. "
        "Otherwise "
        "suspect a damaged model, an unset string input, or an op newer than it declares.",
        "`inspector.compare(model, on=[...])` runs it on several releases in workers, and survives a crash.",
        _demands,
        vague=True,
        only_with=(
            "tflite",
            "tf.lite",
            "tensorflow",
            "litert",
            "allocate_tensors",
            "interpreter",
            "process was killed",
        ),
    ),
]
