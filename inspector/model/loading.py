"""From a path or bytes to a model."""

import os
from pathlib import Path
from typing import TypeAlias, cast

from inspector.errors import ModelError
from inspector.files import MODEL_IDENTIFIERS
from inspector.model.foreign import explain_foreign
from inspector.model.model import Model
from inspector.model.schema import Format, schema_for
from inspector.model.wire.reader import Wire
from inspector.model.wire.source import Source, open_source

ModelLike: TypeAlias = Model | str | os.PathLike[str] | bytes | bytearray | memoryview


def load(model: ModelLike, *, name: str = "model") -> Model:
    """Read a .tflite or .circle model from a path or from bytes. A Model is returned as it is.

    Costs a few numpy passes over the tables; the weights of a large file are not touched.
    `name` labels a model that comes as bytes.
    """
    if isinstance(model, Model):
        return model
    if isinstance(model, bytes | bytearray | memoryview):
        source = Source(bytes(model), name)
    elif isinstance(model, str | os.PathLike):
        source = open_source(Path(os.path.expanduser(model)))
    else:
        raise ModelError(f"Expected a model, a path or bytes, but got {type(model).__name__}.")
    head = bytes(source.read(0, 512))
    for format, identifier in MODEL_IDENTIFIERS.items():
        if head[4:8] == identifier:
            return Model(Wire(source, schema_for(cast(Format, format))))
    raise ModelError(f"{source.path or source.name} {explain_foreign(head)}")
