"""Write inspector/versioning/fingerprint/markers.json from the official Linux x86-64 wheels.

A marker is a string that an unbroken run of releases contains, and the others lack. Candidates are proposed
by comparing each release with the next, and are then searched for in every library of every release, just as
`fingerprint` searches. Missing releases are installed. Nothing in them is executed.
"""

import json
import re
import zlib
from bisect import bisect
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from inspector.model.schema import schema_for
from inspector.runtimes.install.catalogue import releases
from inspector.runtimes.install.obtain import obtain
from inspector.versioning.fingerprint.containers import native_binaries
from inspector.versioning.fingerprint.markers import MARKERS_FILE, Searcher

# How many of each kind to keep, for each release and for each direction (added, removed).
QUOTAS = {
    "builtin op": 20,
    "TensorFlow op": 25,
    "attribute": 15,
    "TFLite message": 60,
    "TensorFlow message": 25,
}
OVERSAMPLING = 4
SHORTEST_NAME = 12  # a shorter one could be anybody's
SHORTEST_BUILTIN = 7
BINDINGS = ("_pywrap_file_io", "_pywrap_events_writer", "_pywrap_record_io", "_pywrap_utils", "_dtypes")
SOURCE_REACH = 60  # how many strings away the source paths on both sides may be
ANCHOR_REACH = 4

STRING = re.compile(rb"(?<=\0)([ -~]{8,})\n?\0")
SOURCE_PATH = re.compile(r"\S+/\S+\.(?:cc|h|c|cpp|inc)\b")
ATTRIBUTE = re.compile(r"([a-z]+(?:_[a-z0-9]+)+): (?:bool|int|float|string|type|shape|func|list\(|\{)")
SIGNATURE = re.compile(r"^def (\w+)\((.*)\).*:$", re.MULTILINE)
RAW_OP = re.compile(r'tf_export\("raw_ops\.(\w+)"\)')
# Paths and mangled or spelled-out C++ names depend on the toolchain, not on the release.
TOOLCHAIN = re.compile(r"::|/|\\|^_Z|^[?@*>]|^N?\d+[a-zA-Z]|^[NPZ]\w*\d|\{%\}")


class Candidate(NamedTuple):
    kind: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    """What may anchor it: the strings stored on each side of it, nearest first."""


def package_folder(release):
    environment = Path(obtain(release.name).command[0]).parents[1]
    folders = environment.glob(f"lib/python{release.python}/site-packages/tensorflow*")
    return max((f for f in folders if f.name in ("tensorflow", "tensorflow_core")), key=lambda f: f.name)


def constant_strings(library):
    with library.open("rb") as file:
        section = ELFFile(file).get_section_by_name(".rodata")
        data = section.data() if section else b""
    return [text.decode() for text in STRING.findall(data)]


def with_neighbours(kind, texts, index):
    before = texts[max(0, index - ANCHOR_REACH) : index][::-1]
    return Candidate(kind, tuple(before), tuple(texts[index + 1 : index + 1 + ANCHOR_REACH]))


def messages(strings, kind, own_sources):
    """Strings stored between two of TensorFlow's own source paths, which leaves out its dependencies'."""
    paths = [index for index, text in enumerate(strings) if SOURCE_PATH.match(text)]
    texts = []
    for index, text in enumerate(strings):
        place = bisect(paths, index)
        around = paths[max(0, place - 1) : place + 1]
        is_own = len(around) == 2 and all(
            abs(index - path) <= SOURCE_REACH and re.search(own_sources, strings[path]) for path in around
        )
        if is_own and 16 <= len(text) <= 140 and not TOOLCHAIN.search(text):
            texts.append(text)
    return {text: with_neighbours(kind, texts, index) for index, text in enumerate(texts)}


def attributes(strings, generated):
    """Each is anchored on a sibling: an attribute that no op has without having this one too."""
    names = {m[1] for m in map(ATTRIBUTE.match, strings) if m and len(m[1]) >= SHORTEST_NAME}
    ops = defaultdict(set)
    for op, parameters in (match for source in generated for match in SIGNATURE.findall(source)):
        for name in names.intersection(re.findall(r"\w+", parameters)):
            ops[name].add(op)
    found = {}
    for name in names:
        siblings = tuple(
            sorted(other for other in ops if other != name and ops[other] <= ops.get(name, set()))
        )
        found[name] = Candidate("attribute", siblings, siblings)
    return found


def candidates_of(folder):
    """Each string that might be a marker, and all the strings that the release was seen to have."""
    libraries = sorted((f for f in folder.rglob("*.so*") if f.is_file()), key=lambda f: f.stat().st_size)
    lite = next(filter(is_interpreter, libraries), libraries[-1])
    # Small Python bindings elsewhere in the package show which strings are pybind11's or Abseil's.
    bindings = [
        f for f in libraries if f.name.startswith(BINDINGS) and "lite" not in f.relative_to(folder).parts
    ]
    foreign = {text for library in bindings for text in constant_strings(library)}
    core, interpreter = constant_strings(libraries[-1]), constant_strings(lite)
    generated = [path.read_text() for path in folder.glob("python/**/gen_*.py")]
    ops = {op for source in generated for op in RAW_OP.findall(source) if len(op) >= SHORTEST_NAME}
    builtins = set(interpreter).intersection(schema_for("tflite").enums["BuiltinOperator"])
    found = messages(core, "TensorFlow message", r"^(\./)?tensorflow/(core|compiler/mlir|lite)/")
    own = [text for text in interpreter if text not in foreign]
    found |= messages(own, "TFLite message", r"tensorflow/(compiler/mlir/lite/core|lite)/")
    found |= attributes(core, generated) | dict.fromkeys(ops, Candidate("TensorFlow op"))
    found |= dict.fromkeys((op for op in builtins if len(op) >= SHORTEST_BUILTIN), Candidate("builtin op"))
    return found, {*core, *interpreter, *found}


def is_interpreter(library):
    return "calibration" not in library.name and b"Didn't find op for builtin" in library.read_bytes()


def scrambled(texts):
    """An order that favours no part of the alphabet, and is the same on every run."""
    return sorted(texts, key=lambda text: (zlib.crc32(text.encode()), text))


def anchors_of(candidate, stable):
    sides = [next((text for text in side if text in stable), None) for side in candidate[1:]]
    return tuple(dict.fromkeys(sides)) if all(sides) else ()


def propose(folders):
    """From text to its kind, its anchors, and the change of release that it may mark."""
    proposals = {}
    for step, (old, new) in enumerate(pairwise(candidates_of(folder) for folder in folders), 1):
        for direction, (own, _), (_, other) in [("added", new, old), ("removed", old, new)]:
            taken = Counter()
            for text in scrambled(own.keys() - other):
                kind = own[text].kind
                if text not in proposals and taken[kind] < QUOTAS[kind] * OVERSAMPLING:
                    taken[kind] += 1
                    proposals[text] = (kind, anchors_of(own[text], other), (step, direction))
        print(f"compared {step} of {len(folders) - 1}", flush=True)
    return proposals


def main():
    names = [release.aliases[0] for release in releases().values()]
    folders = [package_folder(release) for release in releases().values()]
    proposals = propose(folders)
    searcher = Searcher(sorted({t for text, (_, anchors, _) in proposals.items() for t in (text, *anchors)}))
    contents = [
        set().union(*(searcher.search(c) for _, c in native_binaries(folder, []))) for folder in folders
    ]
    rows, kept = [], Counter()
    for text in scrambled(proposals):
        kind, anchors, (step, direction) = proposals[text]
        holders = [index for index, strings in enumerate(contents) if text in strings]
        if not holders or holders[-1] - holders[0] + 1 != len(holders):
            continue
        marks_the_step = holders[0] == step if direction == "added" else holders[-1] == step - 1
        if marks_the_step and kept[kind, step, direction] < QUOTAS[kind]:
            kept[kind, step, direction] += 1
            rows.append((holders[0], holders[-1], kind, text, anchors))
    lines = (
        json.dumps([text, kind, names[a], names[b], *anchors]) for a, b, kind, text, anchors in sorted(rows)
    )
    MARKERS_FILE.write_text(
        f'{{"releases": {json.dumps(names)}, "markers": [\n' + ",\n".join(lines) + "\n]}\n"
    )
    print(f"{len(rows):,} markers")


if __name__ == "__main__":
    main()
