"""Aligning two models, and listing their changes."""
