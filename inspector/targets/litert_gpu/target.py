from inspector.targets.target import Target

LITERT_GPU_TARGETS: tuple[Target, ...] = ()
