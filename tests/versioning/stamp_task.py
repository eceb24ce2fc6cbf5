"""Runs inside a TensorFlow runtime: has the converter's own routine stamp the versions in a file."""

import ctypes
import sys
from pathlib import Path

import tensorflow

path = Path(sys.argv[1])
content = ctypes.create_string_buffer(path.read_bytes())
library = ctypes.CDLL(str(Path(tensorflow.__file__).with_name("libtensorflow_cc.so.2")))
library._ZN6tflite15UpdateOpVersionEPh(content)  # tflite::UpdateOpVersion(uint8_t*)
path.write_bytes(content.raw)
