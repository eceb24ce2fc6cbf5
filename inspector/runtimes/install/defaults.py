"""The runtimes that are used when the user names none. Each exists for this machine."""

from inspector.runtimes.install import store
from inspector.runtimes.install.catalogue import ARM_LINUX, X86_LINUX, all_releases, this_platform

EDITED_PLATFORM = X86_LINUX
"""Where `patched` installs by itself, from the official wheel."""
SOURCE_PLATFORMS = (EDITED_PLATFORM, ARM_LINUX)
"""Where it can be built from source, and TensorFlow 2.10.1's dependencies then install."""


def exists_here(name: str) -> bool:
    """For 'patched', and for the names of the catalogue."""
    if name == "patched":
        return this_platform() == EDITED_PLATFORM or store.installed(name) is not None
    return this_platform() in all_releases()[name].wheels


def _oldest_here(*, tensorflow: bool) -> str | None:
    names = (name for name, release in all_releases().items() if release.is_tensorflow == tensorflow)
    return next(filter(exists_here, names), None)


def default_converter() -> str:
    """Where no TensorFlow exists it is 'stock' too, whose error says so."""
    if exists_here("stock"):
        return "stock"
    return _oldest_here(tensorflow=True) or "stock"


DEFAULT_CONVERTER = default_converter()


def default_runtimes() -> tuple[str, ...]:
    """For `compare`: a full TensorFlow as the reference, and then older or other builds."""
    usual = tuple(filter(exists_here, ("stock", "patched", "tf-2.5")))
    if "tf-2.5" in usual:
        return usual
    converter, small = default_converter(), _oldest_here(tensorflow=False)
    if small is None or not exists_here(converter):
        return ("litert:reference", "litert")
    return (converter, small, "litert")


def default_edgetpu_interpreter() -> str:
    """Google's libedgetpu 16.0 is built against 2.5, and crashes in much later releases."""
    if exists_here("tf-2.5"):
        return "tf-2.5"
    return _oldest_here(tensorflow=False) or "litert"
