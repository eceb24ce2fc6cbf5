"""Telling the kind of an output from its metadata, the op that writes it, its name and its shape."""

import math
import re
from collections.abc import Callable
from functools import cached_property

from inspector.accuracy.tasks.shapes import Shape, picture_size, plane, trimmed
from inspector.accuracy.tasks.task import Kind, Task
from inspector.accuracy.tasks.writers import (
    POSTPROCESS,
    detector_order,
    forms_of,
    holds_ids,
    is_plain,
    last_quantization,
    writer_of,
)
from inspector.model.graph import Op
from inspector.model.signatures import Signature
from inspector.model.task_metadata import tensor_metadata

LANDMARK_LAYOUTS = {1404: "xyz", 1434: "xyz", 195: "xyzvp", 63: "xyz"}
"""By the size of the output: MediaPipe's face without and with irises, its pose and its hand."""
FACE_PART_LAYOUTS = {160: "xy", 142: "xy", 10: "xy", 213: "xyz", 15: "xyz"}

_CLASS_WORDS = {"probability", "probabilities", "probs", "logits", "softmax"}
_MASK_WORDS = {"mask", "masks", "segment", "segments", "segmentation"}
_EMBEDDING_WORDS = {"embedding", "embeddings", "embeds", "pooled", "pooler"}
_FACE_PART_WORDS = {"lips", "eye", "eyes", "iris"}
_IMAGENET_SIZES = (1000, 1001, 21841, 21843)
_EMBEDDING_SIZES = (128, 256, 384, 512, 768, 1024, 1280, 2048)
_SMALLEST_EMBEDDING = 32
_SMALLEST_VOCABULARY = 20_000
"""Above the width of any hidden state."""
_SMALLEST_MAP = 8
_BODY_POINTS = 17
_YOLO_POSE_ROWS = 5 + 3 * _BODY_POINTS
_BOX_LAYOUTS = {(1, 0, 3, 2): "yxyx", (0, 1, 2, 3): "xyxy", (): "xyxy"}


class Output:
    """The evidence about one output."""

    def __init__(self, name: str, signature: Signature) -> None:
        self.name = name
        self.signature = signature
        self.tensor = signature.outputs[name]
        self.shape = self.tensor.shape
        self.size = math.prod(self.shape)
        self.width = trimmed(self.shape)[-1] if self.shape else 1
        self.is_vector = len(plane(self.shape)) in (1, 2) and self.width > 1
        """One row, or one for each item of a batch."""
        self.is_one_row = self.size == self.width > 1
        self.has_open_shape = -1 in self.tensor.shape_signature[1:]
        self.written = forms_of(self.tensor)[-1]
        self.op = self.written.producer
        self.writer = self.op.name if self.op else ""
        self.metadata = tensor_metadata(self.tensor)
        self.picture = picture_size(signature)

    @cached_property
    def is_real(self) -> bool:
        """Whether it holds real numbers, each of which keeps its place."""
        is_number = self.tensor.dtype.startswith(("float", "bfloat", "int", "uint"))
        return is_number and not holds_ids(self.tensor)

    @cached_property
    def reads_tokens(self) -> bool:
        inputs = self.signature.inputs.values()
        return any(each.dtype in ("int32", "int64") and len(each.shape) == 2 for each in inputs)

    @cached_property
    def ends_a_network(self) -> bool:
        """Whether other ops come before the writer. A LOGISTIC or a MEAN that is alone means nothing."""
        return self.op is not None and any(map(writer_of, self.op.inputs[:1]))

    @cached_property
    def _words(self) -> tuple[set[str], set[str]]:
        # The scopes before the last slash name the layer's parents, as in 'MobilenetV1/Logits/AvgPool'.
        names = (self.metadata.name, self.name.rpartition("/")[2])
        in_metadata, in_name = (set(re.findall("[a-z]+", name.lower())) for name in names)
        return in_metadata, in_name

    def named(self, words: set[str]) -> str:
        """A source if one of the words is in the output's name, and otherwise nothing."""
        in_metadata, in_name = self._words
        if words & in_metadata:
            return f"the metadata calls it {self.metadata.name!r}"
        return "assumed from its name" if words & in_name else ""

    @property
    def by_writer(self) -> str:
        return f"{self.writer} writes it"

    @property
    def by_shape(self) -> str:
        return f"assumed from its shape {list(self.shape)}"

    @cached_property
    def map_layout(self) -> str:
        """'nhwc', 'nchw' or 'score' (one channel), if it covers the picture as a grid. Otherwise nothing."""
        if self._covers_picture(plane(self.shape)):
            return "score"
        if len(self.shape) == 4 and self._covers_picture(self.shape[1:3]):
            return "nhwc"
        if len(self.shape) == 4 and self._covers_picture(self.shape[2:]):
            return "nchw"
        return ""

    def _covers_picture(self, grid: Shape) -> bool:
        if not self.picture or len(grid) != 2 or min(grid) < _SMALLEST_MAP:
            return False
        return math.isclose(grid[0] / grid[1], self.picture[0] / self.picture[1], rel_tol=0.1)

    def task(self, kind: Kind, source: str, layout: str = "", threshold: float | None = None) -> Task:
        return Task(kind, self.name, layout=layout, threshold=threshold, source=source)


def recognize_detector(outputs: list[Output]) -> Task | None:
    """A detector whose boxes, classes, scores and count are separate outputs, in any order."""
    if len(outputs) < 3:
        return None
    if names := _postprocess_outputs(outputs):
        return Task("boxes", names, layout="yxyx", source=f"{POSTPROCESS} writes it")
    if order := detector_order([output.metadata.name for output in outputs]):
        metadata = outputs[order[0]].metadata
        if metadata.box_type not in ("", "BOUNDARIES") or metadata.box_order not in _BOX_LAYOUTS:
            return None
        layout = _BOX_LAYOUTS[metadata.box_order] if metadata.content == "boxes" else "yxyx"
        source = f"the metadata calls it {metadata.name!r}"
        return Task("boxes", [outputs[at].name for at in order], layout=layout, source=source)
    if order := detector_order([output.name for output in outputs]):
        names = [outputs[at].name for at in order]
        return Task("boxes", names, layout="yxyx", source="assumed from the names of the outputs")
    return None


def _postprocess_outputs(outputs: list[Output]) -> list[str]:
    """Converters shuffle a model's outputs, but the op's own are always boxes, classes, scores and count."""
    op = next((output.op for output in outputs if output.writer == POSTPROCESS), None)
    if op is None:
        return []
    names = {output.written.index: output.name for output in outputs}
    if not all(index in names for index in op.output_indices[:3]) or len(op.output_indices) != 4:
        return []
    return [names[index] for index in op.output_indices if index in names]


def _ids(output: Output) -> Task | None:
    if output.writer != "ARG_MAX":
        return None
    if output.map_layout == "score":
        return output.task("mask", output.by_writer, "ids")
    if output.size == 1 and output.ends_a_network:
        return output.task("classes", output.by_writer, "ids")
    return None


def _keypoints(output: Output) -> Task | None:
    if not output.picture or is_plain(output.tensor) or output.writer in ("SOFTMAX", "LOGISTIC"):
        return None
    if output.shape == (1, 1, _BODY_POINTS, 3):
        return output.task("keypoints", f"{output.by_shape}, which is MoveNet's", "yxs")
    is_table = len(plane(output.shape)) == 2 and not output.is_one_row
    if is_table and output.width in (2, 3) and (source := output.named({"keypoints", "landmarks"})):
        # A third number may be a score or a depth. Taken for a depth, it hides no point.
        return output.task("keypoints", source, "xy" if output.width == 2 else "xyz")
    # MediaPipe's models also say whether anything is there, so they have more than one output.
    if not output.is_one_row or len(output.signature.outputs) == 1:
        return None
    if output.size in LANDMARK_LAYOUTS:
        source = f"{output.by_shape}, which is that of MediaPipe's landmarks"
        return output.task("keypoints", source, LANDMARK_LAYOUTS[output.size])
    if output.size in FACE_PART_LAYOUTS and (source := output.named(_FACE_PART_WORDS)):
        return output.task("keypoints", source, FACE_PART_LAYOUTS[output.size])
    return None


def _heatmaps(output: Output) -> Task | None:
    if output.map_layout not in ("nhwc", "nchw"):
        return None
    channels = output.shape[3 if output.map_layout == "nhwc" else 1]
    if channels == _BODY_POINTS and (source := output.named({"heatmap", "heatmaps"})):
        return output.task("keypoints", source, output.map_layout)
    return None


def _yolo(output: Output) -> Task | None:
    """A model that also gives masks or poses has more numbers after its scores, so it is left alone."""
    if not output.picture or len(output.shape) != 3 or len(output.signature.outputs) != 1:
        return None
    height, width = output.picture
    cells = sum((height // stride) * (width // stride) for stride in (8, 16, 32))
    _, rows, columns = output.shape
    source = f"{output.by_shape}, which is YOLO's for this size of picture"
    if columns == cells and 5 <= rows < cells and rows != _YOLO_POSE_ROWS:
        return output.task("boxes", source, "yolo")
    if rows == 3 * cells and 6 <= columns < rows:
        return output.task("boxes", source, "yolov5")
    return None


def _mask(output: Output) -> Task | None:
    layout = output.map_layout
    if not layout:
        return None
    if source := output.named(_MASK_WORDS):
        return output.task("mask", source, layout)
    if not output.ends_a_network:
        return None
    if output.writer == ("LOGISTIC" if layout == "score" else "SOFTMAX"):
        return output.task("mask", f"{output.by_writer}, as a map of the picture", layout)
    if layout != "score" and _enlarges_scores(output):
        return output.task("mask", f"{output.by_shape}, which {output.writer} gives it", layout)
    return None


def _enlarges_scores(output: Output) -> bool:
    """Whether a convolution's channels are resized to the picture. With up to four it may be a picture."""
    grid = output.shape[1:3] if output.map_layout == "nhwc" else output.shape[2:]
    if output.writer != "RESIZE_BILINEAR" or grid != output.picture or output.size <= 4 * math.prod(grid):
        return False
    before = _before(output.op)
    if before and before.name == "RESIZE_BILINEAR":
        before = _before(before)
    return before is not None and before.name == "CONV_2D" and _is_linear(before)


def _before(op: Op | None, position: int = 0) -> Op | None:
    if op is None or position >= len(op.input_indices):
        return None
    return writer_of(op.inputs[position])


def _is_linear(op: Op) -> bool:
    return bool(op.options.get("fused_activation_function", "NONE") == "NONE")


def _scores(output: Output) -> Task | None:
    if output.writer == "LOGISTIC" and output.ends_a_network and len(plane(output.shape)) <= 2:
        if output.width == 1:
            return output.task("decision", output.by_writer, "scores")
        # Up to four may be a place in a picture, and as many as the input has may be a copy of it.
        input_sizes = [math.prod(each.shape) for each in output.signature.inputs.values()]
        if output.is_one_row and output.width > 4 and output.size not in input_sizes:
            return output.task("classes", f"{output.by_writer}, with a score for each class", "scores", 0.5)
    has_same_rows = output.is_vector and output.written.shape[-1:] == (output.width,)
    if output.writer in ("SOFTMAX", "LOG_SOFTMAX") and has_same_rows:
        return output.task("classes", output.by_writer, "scores")
    if output.is_one_row and len(output.metadata.labels) == output.width:
        return output.task("classes", "the metadata has a label for each value", "scores")
    return None


def _logits(output: Output) -> Task | None:
    is_per_token = output.reads_tokens and output.is_vector
    if (output.is_one_row or is_per_token) and (source := output.named(_CLASS_WORDS)):
        return output.task("classes", source, "scores")
    if is_per_token and output.width >= _SMALLEST_VOCABULARY:
        return output.task("classes", f"{output.by_shape}, as a score for each token", "scores")
    if output.picture and len(trimmed(output.shape)) == 2 and output.width in _IMAGENET_SIZES:
        return output.task("classes", f"{output.by_shape}, which is ImageNet's", "scores")
    return None


def _compiled_scores(output: Output) -> Task | None:
    """The Edge TPU's compiler hides the ops, but SOFTMAX and LOGISTIC must have this one quantization."""
    if output.writer != "edgetpu-custom-op" or not (output.is_one_row or output.size == 1):
        return None
    quantization = last_quantization(output.tensor)
    if not quantization or quantization.scale != 1 / 256 or quantization.zero_point not in (0, -128):
        return None
    source = "assumed from its quantization, which is that of a probability"
    return output.task("decision" if output.size == 1 else "classes", source, "scores")


def _embedding(output: Output) -> Task | None:
    if not output.is_vector or output.width < _SMALLEST_EMBEDDING:
        return None
    if source := output.named(_EMBEDDING_WORDS):
        return output.task("embedding", source)
    if output.writer == "L2_NORMALIZATION":
        return output.task("embedding", output.by_writer)
    if not output.is_one_row or not output.ends_a_network:
        return None
    if output.writer in ("MEAN", "AVERAGE_POOL_2D"):
        return output.task("embedding", f"{output.by_writer}, by pooling")
    if output.width in _EMBEDDING_SIZES and (output.picture or output.reads_tokens):
        return output.task("embedding", output.by_shape)
    return None


_RULES_FOR_REAL_VALUES: tuple[Callable[[Output], Task | None], ...] = (
    _heatmaps, _yolo, _mask, _scores, _logits, _compiled_scores, _embedding,
)  # fmt: skip
"""The first that answers is taken."""


def recognize(output: Output) -> Task | None:
    """None if nothing can be measured but equality, or the distance of a single value."""
    # Keypoints may be picked by ARG_MAX, but each keeps its place.
    if task := _ids(output) or _keypoints(output):
        return task
    if not output.is_real:
        return None
    for rule in _RULES_FOR_REAL_VALUES:
        if task := rule(output):
            return task
    if output.size > 1 or output.has_open_shape:
        return output.task("values", "nothing says what it holds")
    return None
