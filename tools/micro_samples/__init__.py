"""The one-op models with which tools/measure_micro.py asks each build what it takes."""
