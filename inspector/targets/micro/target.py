"""TFLite Micro as a target: each build, and a user's resolver. The table is read only when one is used."""

from dataclasses import replace
from functools import cache, partial

from inspector.model.model import Model
from inspector.targets.findings import Check
from inspector.targets.micro.builds import BUILDS, NEWEST, date_of
from inspector.targets.release.op_list import MAX_VERSION, MICRO_CUSTOM_OPS, MICRO_RESOLVER
from inspector.targets.target import Target
from inspector.versioning.support_table import Support


@cache
def support_of(build: str) -> Support:
    """Its kernels, in the form that `retarget` plans with. Micro finds a kernel by its op alone."""
    from inspector.targets.micro.table import measured_builds

    kernels, any_version = measured_builds()[build], (1, MAX_VERSION)
    custom = kernels.ops.intersection(MICRO_CUSTOM_OPS.values())
    return Support(
        name=build,
        version=BUILDS[build],
        versions=dict.fromkeys(sorted(kernels.ops - custom), any_version),
        custom_ops=dict.fromkeys(sorted(custom), any_version),
        dtypes=kernels.dtypes,
        resolves_unused=False,
        reads_outside_buffers=kernels.reads_outside_buffers,
    )


def _check(model: Model, build: str, resolver: Support | None = None) -> Check:
    from inspector.targets.micro.check import check_micro

    return check_micro(model, build, resolver or support_of(build))


def _row(build: str) -> Target:
    title = "newest TFLite Micro" if build == NEWEST else f"TFLite Micro of {date_of(build)}"
    return Target(build, title, partial(_check, build=build), is_known_by_name=True)


_ROWS = {build: _row(build) for build in reversed(BUILDS)}
MICRO_TARGETS: tuple[Target, ...] = tuple(_ROWS.values())


def micro_target(build: str) -> Target:
    """Its row of `MICRO_TARGETS`, with the support that is too slow to read on import."""
    return replace(_ROWS[build], support=support_of(build))


def micro_target_for(support: Support) -> Target | None:
    """None unless the support is that of a build, or of a resolver."""
    if support.version == MICRO_RESOLVER:
        return Target(
            support.name, support.name, partial(_check, build=NEWEST, resolver=support), (), support
        )
    return micro_target(support.name) if BUILDS.get(support.name) == support.version else None
