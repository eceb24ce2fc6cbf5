"""Mesa's software Vulkan driver, for a machine that has no GPU. Cheap to import."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from inspector.errors import UnavailableError
from inspector.files import cache_folder
from inspector.runtimes.install.catalogue import X86_LINUX, this_platform
from inspector.runtimes.install.installable import Installable

if TYPE_CHECKING:
    from inspector.runtimes.install.installation import Installation

MESA_VERSION = "26.2.3"
# LLVM compiles the shaders, so it decides how float16 rounds.
_PACKAGES = (f"mesa-lavapipe =={MESA_VERSION}", "libllvm23 ==23.1.3", "libvulkan-loader ==1.4.357.0")
_PLATFORMS = (X86_LINUX,)


def _install(installation: "Installation") -> Path:
    prefix = installation.install_conda("getting Mesa", _PACKAGES)
    manifest = next(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"), None)
    if manifest is None:
        raise UnavailableError(f"Mesa installed, but {prefix} holds no Vulkan driver.")
    library = prefix / "lib" / "libvulkan_lvp.so"
    installation.step("checking", [sys.executable, "-c", f"import ctypes; ctypes.CDLL({str(library)!r})"])
    return manifest


def _why_not_here() -> str:
    if this_platform() in _PLATFORMS:
        return ""
    return (
        f"LiteRT found no GPU on this machine, and we have no software driver for {this_platform()}. "
        "Run it on a machine with a GPU, or on x86-64 Linux, and bring the results here with `record`."
    )


SOFTWARE_DRIVER = Installable(
    name="mesa",
    contents=f"Mesa {MESA_VERSION}, a software GPU for litert:gpu",
    version=MESA_VERSION,
    download_size=80_000_000,
    disk_size=320_000_000,
    steps=_install,
    why_not_here=_why_not_here(),
)
INSTALLABLES = (SOFTWARE_DRIVER,)


def driver_variables(manifest: Path) -> dict[str, str]:
    """What makes a process use that driver alone. `manifest` is the file that the install gave."""
    prefix = manifest.parents[3]
    libraries = filter(None, [str(prefix / "lib"), os.environ.get("LD_LIBRARY_PATH")])
    return {
        "VK_DRIVER_FILES": str(manifest),
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        # Inside the install, so that removing the driver removes its shaders.
        "MESA_SHADER_CACHE_DIR": str(prefix / "shaders"),
        "MESA_SHADER_CACHE_DISABLE": "false",
    }


def own_driver_variables() -> dict[str, str]:
    """For the machine's own driver. Mesa's and NVIDIA's can be told where to keep compiled shaders."""
    shaders = str(cache_folder() / "shaders")
    return {"MESA_SHADER_CACHE_DIR": shaders, "__GL_SHADER_DISK_CACHE_PATH": shaders}
