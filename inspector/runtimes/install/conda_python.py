"""Getting a Python of any age from conda-forge, with no conda.

Run as a program, so that an interrupt stops the download, and a notebook's event loop is not in the way.
"""

import asyncio
import os
import sys
from pathlib import Path


def python_in(prefix: Path) -> Path:
    return prefix / ("python.exe" if os.name == "nt" else "bin/python")


def install_python(version: str, prefix: Path, downloads: Path) -> Path:
    import rattler

    async def install() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"python {version}.* *_cp*"],  # not PyPy
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    asyncio.run(install())
    return python_in(prefix)


if __name__ == "__main__":
    try:
        install_python(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
    except Exception as error:
        sys.exit(str(error))
    # rattler's native threads can outlive the interpreter, and then crash a finished install.
    os._exit(0)
