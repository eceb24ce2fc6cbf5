"""Feed mutated models to the reader, and report anything but an InspectorError.

    nice python tools/fuzz_models.py --count 100000 FOLDER_OR_MODEL ...

Mutant N of a corpus is always the same, so `--first N --count 1` repeats a failure. Unix only.
"""

import argparse
import random
import resource
import signal
import struct
import sys
import time
import traceback
import warnings
from collections import Counter
from contextlib import suppress
from pathlib import Path

import inspector

EXAMPLES = Path(inspector.__file__).parent / "examples"
EDGE_WORDS = [0, 1, 2, 3, 4, 0x7F, 0x80, 0xFF, 0xFFFF, 0x10000, 2**31 - 1, 2**31, 2**32 - 1, 2**32 - 4]
EDGE_WORDS += [0x7F800000, 0x7FC00000, 0x7FA00000]  # as floats: infinity and both kinds of NaN
TOUCHED = 12
"""Ops, and tensors, that are read in each mutant. Smaller models have all of theirs read."""


def mutate(data, generator, places=()):
    """A few bytes or words changed, cut or moved. `places` are ranges worth hitting."""
    mutant = bytearray(data)
    for _ in range(generator.choice([1, 1, 1, 2, 3, 8])):
        if len(mutant) < 8:
            break
        start, end = generator.choice(places) if places else (0, len(mutant))
        at = min(generator.randrange(start, end), len(mutant) - 4)
        word, kind = at & ~3, generator.random()
        if kind < 0.35:
            mutant[at] = generator.randrange(256)
        elif kind < 0.55:
            mutant[at] ^= 1 << generator.randrange(8)
        elif kind < 0.75:
            struct.pack_into("<I", mutant, word, generator.choice(EDGE_WORDS))
        elif kind < 0.93:
            nudged = struct.unpack_from("<I", mutant, word)[0] + generator.choice([-8, -4, -1, 1, 4, 8, 64])
            struct.pack_into("<I", mutant, word, nudged % 2**32)
        elif kind < 0.97:
            source = generator.randrange(len(mutant))
            piece = mutant[source : source + generator.randrange(1, 32)]
            mutant[at : at + len(piece)] = piece
        else:
            del mutant[at:]
    return bytes(mutant)


def structure(model):
    """The ranges of a file that are not plain weights, where a mutation changes nothing of interest."""
    large = model.buffer_sizes > 1024
    weights = sorted(
        zip(model.buffer_starts[large].tolist(), model.buffer_sizes[large].tolist(), strict=True)
    )
    starts = [0, *(start + size for start, size in weights)]
    ends = [*(start for start, _ in weights), model.size]
    ranges = [(start, end) for start, end in zip(starts, ends, strict=True) if end > start]
    pieces = [(at, min(at + 256, end)) for start, end in ranges for at in range(start, end, 256)]
    return [(start, end) for start, end in pieces if end - start > 64] or ranges


def exercise(data, generator):
    """Load, summarize and read a model. Returns whether it loaded; raises whatever is not ours."""
    try:
        model = inspector.load(data)
    except inspector.InspectorError:
        return False
    inspector.to_html(model)  # a model that loads always has a summary
    inspector.to_json(model)

    def some(items):
        return items.take(generator.sample(range(len(items)), min(len(items), TOUCHED)))

    ops, tensors = some(model.ops), some(model.tensors)
    ops.records()
    tensors.records()
    for op in ops:
        if options := op.custom_options:
            exercise_options(options)
    for part in (*ops[:2], *tensors[:2]):
        inspector.to_html(part)
    steps = [lambda tensor=tensor: tensor.dequantized for tensor in tensors if tensor.is_constant]
    steps.append(lambda: dict(model.associated_files))
    if ops and model.size < 10_000 and generator.random() < 0.2:
        steps += [lambda: model.with_version(ops[0], 9), lambda: model.with_min_runtime("2.5.0")]
        steps += [lambda: model.with_custom_options(ops[0], {"key": 1}), model.randomize_weights]
    for step in steps:
        with suppress(inspector.InspectorError):
            step()
    return True


def exercise_options(options):
    inspector.to_html(options)
    inspector.to_json(options)
    inspector.to_html(inspector.option_bytes(options))
    with suppress(inspector.InspectorError):
        inspector.encode_options(options)


def corpus_of(paths, largest):
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    chosen = [f for f in files if f.suffix in (".tflite", ".circle") and f.stat().st_size <= largest]
    return [(model.name, bytes(model), structure(model)) for model in map(inspector.load, chosen)]


def try_mutant(corpus, number):
    generator = random.Random(number)
    _, data, places = corpus[number % len(corpus)]
    return exercise(mutate(data, generator, places), generator)


def on_timeout(*_):
    raise TimeoutError("over the time cap")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[EXAMPLES])
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--largest", type=int, default=1_000_000, help="skip models over this many bytes")
    parser.add_argument("--seconds", type=float, default=5, help="CPU time for one mutant")
    parser.add_argument("--megabytes", type=int, default=1500, help="address space of the process")
    arguments = parser.parse_args()
    corpus = corpus_of(arguments.paths, arguments.largest)
    resource.setrlimit(resource.RLIMIT_AS, (arguments.megabytes * 2**20,) * 2)
    signal.signal(signal.SIGPROF, on_timeout)
    warnings.simplefilter("error")
    outcomes, seen, slowest = Counter(), set(), 0.0
    for number in range(arguments.first, arguments.first + arguments.count):
        started = time.process_time()
        signal.setitimer(signal.ITIMER_PROF, arguments.seconds)
        try:
            outcomes["read" if try_mutant(corpus, number) else "refused"] += 1
        except Exception as error:
            outcomes["FAILED"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            ours = [f"{Path(f.filename).name}:{f.lineno}" for f in frames if "/inspector/" in f.filename]
            if (where := " < ".join(reversed(ours[-3:]))) not in seen:
                seen.add(where)
                print(
                    f"mutant {number} of {corpus[number % len(corpus)][0]}: {error!r:.200} at {where}",
                    flush=True,
                )
        signal.setitimer(signal.ITIMER_PROF, 0)
        slowest = max(slowest, time.process_time() - started)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(f"{arguments.count:,} mutants of {len(corpus)} models: {dict(outcomes)}")
    print(f"slowest {slowest:.2f} s, peak memory {peak} MB")
    return bool(outcomes["FAILED"])


if __name__ == "__main__":
    sys.exit(main())
