"""Getting a Python of any age, and other programs, from conda-forge, with no conda.

Run as a program, so that an interrupt stops the download, and a notebook's event loop is not in the way.
"""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def python_in(prefix: Path) -> Path:
    return prefix / ("python.exe" if os.name == "nt" else "bin/python")


def python_spec(version: str) -> str:
    return f"python {version}.* *_cp*"  # not PyPy


def install_packages(
    specs: Sequence[str], prefix: Path, downloads: Path, platform: str | None = None, glibc: str = "2.34"
) -> None:
    """`platform`, such as linux-aarch64, is for an emulator, whose C library has the version `glibc`."""
    import asyncio

    import rattler

    options: dict[str, Any] = {}
    virtual_packages: list[Any] = rattler.VirtualPackage.detect()
    if platform:
        options["platforms"] = [platform, "noarch"]
        virtual_packages = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in (("__unix", "0"), ("__linux", "5.15"), ("__glibc", glibc))
        ]

    async def install() -> None:
        gateway = rattler.Gateway(cache_dir=downloads / "index")
        records = await rattler.solve(
            ["conda-forge"], specs, gateway=gateway, virtual_packages=virtual_packages, **options
        )
        target = rattler.Platform(platform) if platform else None
        await rattler.install(
            records, prefix, cache_dir=downloads / "packages", platform=target, show_progress=False
        )

    asyncio.run(install())


if __name__ == "__main__":
    try:
        install_packages(prefix=Path(sys.argv[1]), downloads=Path(sys.argv[2]), **json.loads(sys.argv[3]))
    except Exception as error:
        sys.exit(str(error))
    # rattler's native threads can outlive the interpreter, and then crash a finished install.
    os._exit(0)
