"""Changing a model: a few fields in place, or its graph through the one editor."""
