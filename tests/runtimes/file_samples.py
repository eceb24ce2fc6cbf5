"""Inputs and files for the tests of reading the user's files."""

from pathlib import Path

import numpy as np
import skimage
import soundfile
from PIL import Image

from inspector.model.edit.builder import ModelBuilder
from inspector.model.signatures import read_signature
from inspector.runtimes.inputs.files.cases import file_cases

PHOTOS = Path(skimage.__file__).parent / "data"


def taking(shape, dtype="float32", **quantization):
    builder = ModelBuilder()
    x = builder.tensor("x", shape, dtype, **quantization)
    return builder.build([x], [x])


def taking_several(**shapes):
    builder = ModelBuilder()
    inputs = [builder.tensor(name, shape) for name, shape in shapes.items()]
    return builder.build(inputs, inputs)


def signature_of(model):
    return read_signature({}, model.subgraphs[0])


def read(given, model, preprocess=None, **options):
    """The cases by label, and the notes as one text."""
    notes = []
    cases = list(file_cases(given, signature_of(model), preprocess, notes, **options))
    assert len(dict(cases)) == len(cases)
    return dict(cases), " ".join(notes)


def read_one(given, model, preprocess=None):
    cases, notes = read(given, model, preprocess)
    [case] = cases.values()
    [array] = case.values()
    return array, notes


def save_picture(path, colour=(255, 51, 0), size=(12, 8)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)
    return path


def tone(seconds, rate, hertz=440):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


def save_sound(path, samples, rate=16000, subtype=None):
    soundfile.write(path, samples, rate, subtype)
    return path
