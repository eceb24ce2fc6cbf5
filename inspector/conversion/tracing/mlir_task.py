"""Sets MLIR's command-line options inside a running TensorFlow, which offers no way to pass them.

The functions for this are private to its libraries, so they are found in the ELF symbol table.
The options last for the life of the process.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import struct
from typing import Any

import numpy as np

# Where the converter's copy of MLIR lives, from old releases to new.
MLIR_LIBRARIES = ("_pywrap_tensorflow_internal.so", "libtensorflow_cc.so.2", "libtensorflow_framework.so.2")
# Each group of options is made on demand, and is in force once a static variable points to it.
OPTION_GROUPS = {
    "17AsmPrinterOptions": "_ZL9clOptions",
    "18MLIRContextOptions": "_ZL9clOptions",
    "18PassManagerOptions": "_ZL7options",
}
CREATOR = "_ZN4llvm14object_creatorIN12_GLOBAL__N_1{}EE4callEv"
ELF_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
SYMBOL_TABLE, FILE_SYMBOL = 2, 4


class Library:
    def __init__(self, path: str, base: int) -> None:
        self.base = base
        with open(path, "rb") as file:
            self.data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        start, size, count = struct.unpack_from("<40xQ10xHH", self.data)
        sections = [struct.unpack_from("<4xI16xQQI", self.data, start + size * i) for i in range(count)]
        _, offset, length, link = next((s for s in sections if s[0] == SYMBOL_TABLE), (0, 0, 0, 0))
        self.symbols = np.frombuffer(self.data, ELF_SYMBOL, length // ELF_SYMBOL.itemsize, offset)
        self.names = (sections[link][1], sections[link][1] + sections[link][2])
        self.source_files = np.cumsum(self.symbols["info"] & 15 == FILE_SYMBOL)

    def find(self, prefix: str) -> list[int]:
        """The rows of the defined symbols that start so, without the compiler's `.cold` fragments."""
        (start, end), offsets = self.names, []
        at = self.data.find(prefix.encode(), start, end)
        while at >= 0:
            if b"." not in self.data[at : self.data.find(b"\0", at)]:
                offsets.append(at - start)
            at = self.data.find(prefix.encode(), at + 1, end)
        return list(np.flatnonzero(np.isin(self.symbols["name"], offsets) & (self.symbols["section"] != 0)))

    def address(self, row: int) -> int:
        return self.base + int(self.symbols["value"][row])

    def function(self, prefix: str, argument_count: int = 0) -> Any:
        """Every argument and the result are taken as one machine word."""
        rows = self.find(prefix)
        if not rows:
            raise LookupError(f"its library lacks the symbol {prefix}")
        return ctypes.CFUNCTYPE(*[ctypes.c_void_p] * (1 + argument_count))(self.address(rows[0]))

    def enable_options(self, group: str) -> None:
        creators = self.find(CREATOR.format(group))
        files = self.source_files[creators]
        statics = [row for row in self.find(OPTION_GROUPS[group]) if self.source_files[row] in files]
        statics = [row for row in statics if self.symbols["size"][row] == 24]  # an llvm::ManagedStatic
        if len(statics) != 1:
            raise LookupError(f"its library lacks MLIR's {group[2:]}")
        pointer = ctypes.c_void_p.from_address(self.address(statics[0]))
        if not pointer.value:
            pointer.value = ctypes.CFUNCTYPE(ctypes.c_void_p)(self.address(creators[0]))()


def converter_library() -> Library:
    if not os.path.exists("/proc/self/maps"):
        raise LookupError("tracing needs Linux")
    bases: dict[str, int] = {}
    with open("/proc/self/maps") as maps:
        for line in maps:
            bases.setdefault(line.rstrip("\n").split(None, 5)[-1], int(line.split("-")[0], 16))
    for name in MLIR_LIBRARIES:
        for path, base in bases.items():
            if os.path.basename(path) == name:
                library = Library(path, base)
                if library.find(CREATOR.format("18PassManagerOptions")):
                    return library
    raise LookupError("its libraries have no MLIR pass manager that can be reached")


def set_mlir_options(library: Library, flags: list[str]) -> None:
    for group in OPTION_GROUPS:
        library.enable_options(group)
    if library.data.find(b"mlir-print-ir-after-all") < 0:  # before 2.10, these had no prefix
        flags = [flag.replace("--mlir-print-ir-", "--print-ir-") for flag in flags]
    words = [word.encode() for word in ["trace", *flags]]
    argv = (ctypes.c_char_p * len(words))(*words)
    # Given a stream for errors, it returns false where it would otherwise end the process.
    errors = library.function("_ZN4llvm4errsEv")()
    parse = library.function("_ZN4llvm2cl23ParseCommandLineOptionsEi", 8)
    if not (parse(len(words), argv, b"", 0, errors, 0, 0, 0) or 0) & 0xFF:
        raise LookupError("its MLIR does not know the options that print the IR")


def redirect_mlir_output(library: Library, path: str) -> Any:
    """Send LLVM's error stream to a file, and return a function that flushes it.

    As it comes, the stream is unbuffered: one system call for each token triples the conversion's time.
    """
    stream = library.function("_ZN4llvm4errsEv")()
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    library.function("_ZN4llvm14raw_fd_ostreamC1Eibb", 5)(stream, descriptor, 0, 0, 0)
    write = library.function("_ZN4llvm11raw_ostream5writeEPKcm", 3)
    flush_nonempty = library.function("_ZN4llvm11raw_ostream14flush_nonemptyEv", 1)

    def flush() -> None:
        write(stream, b"\n", 1)
        flush_nonempty(stream)

    return flush
