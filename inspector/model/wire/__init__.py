"""The flatbuffer itself. Nothing outside `model` imports this package."""
