"""The real TFLite Micro, from its `tflite-micro` wheels."""
