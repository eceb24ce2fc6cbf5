"""The target "litert:gpu": the accelerator of LiteRT's CompiledModel, which is ML Drift."""
