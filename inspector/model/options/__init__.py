"""Custom options: the bytes that only an op's own kernel is meant to understand."""
