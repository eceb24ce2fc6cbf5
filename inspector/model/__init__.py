"""The immutable, typed model, and the flatbuffers behind it."""
