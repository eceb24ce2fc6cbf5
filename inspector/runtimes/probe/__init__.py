"""Measuring what a runtime accepts."""
