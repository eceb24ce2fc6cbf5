"""Real TFLite releases: getting them, and running models on them in worker processes."""
