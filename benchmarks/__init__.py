"""`make bench`: each feature beside its peer, and how each grows with the model."""
