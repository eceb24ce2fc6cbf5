"""Which TensorFlow release is inside a binary? Told from its strings; the file is never executed."""

from inspector.versioning.fingerprint.dating import Evidence, Fingerprint, Library, fingerprint

__all__ = ["Evidence", "Fingerprint", "Library", "fingerprint"]
