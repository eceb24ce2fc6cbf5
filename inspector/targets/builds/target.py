from inspector.targets.target import Target


def build_target(given: object) -> Target | None:
    return None
