"""Converting to TFLite on a chosen runtime."""
