from inspector.targets.target import Target

ETHOS_U_TARGETS: tuple[Target, ...] = ()
