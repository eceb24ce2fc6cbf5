from inspector.targets.target import Target

MICRO_TARGETS: tuple[Target, ...] = ()
