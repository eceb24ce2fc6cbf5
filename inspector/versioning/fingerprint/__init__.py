"""Which TensorFlow release is inside a binary? Told from its strings; the file is never executed."""

from inspector.versioning.fingerprint.dating import Evidence, Fingerprint, Part, fingerprint

__all__ = ["Evidence", "Fingerprint", "Part", "fingerprint"]
