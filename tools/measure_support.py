"""Write inspector/versioning/support.json by asking the real runtimes. It installs those that are missing.

python tools/measure_support.py                  everything, with the small wheels' Arm builds
python tools/measure_support.py tf-2.7 litert    only these; the other entries are kept
"""

import sys

from inspector.runtimes.install.catalogue import ARM_LINUX, releases, small_releases
from inspector.runtimes.probe.asking import probe
from inspector.versioning.support import SHIPPED_TABLE, shipped
from inspector.versioning.support_table import write_table

ORDER = [*(release.aliases[0] for release in releases().values()), "litert"]
ORDER.insert(ORDER.index("tf-2.10") + 1, "patched")  # beside its base, so its entry shows just the patch
for release in small_releases().values():
    ORDER.append(release.name)
    if ARM_LINUX in release.wheels:
        ORDER.append(f"{release.name}@arm64")


def main(names):
    if unknown := set(names) - set(ORDER):
        sys.exit(f"{', '.join(sorted(unknown))}: not one of {', '.join(ORDER)}")
    table = dict(shipped()) if names else {}
    for name in names or ORDER:
        table[name] = probe(name)
        print(table[name], flush=True)
    write_table(SHIPPED_TABLE, [table[name] for name in ORDER if name in table])


if __name__ == "__main__":
    main(sys.argv[1:])
