"""The program that runs inside a runtime. It needs Python 3.7, numpy and a TFLite, and nothing of ours.

It answers requests on standard input and output. A message is the length of its JSON, the room that its
arrays need, the JSON, and then the raw arrays that the JSON lists. All else goes to standard error.
A request is a list of calls, and gets a reply to each, up to the first error.
"""

from __future__ import annotations

import contextlib
import ctypes
import glob
import importlib
import importlib.util
import json
import os
import re
import select
import signal
import struct
import sys
import time
import traceback
from typing import IO, Any

# In order of preference, should a Python have several.
PACKAGES = ("ai_edge_litert", "tflite_runtime", "tensorflow_core", "tensorflow")
RESOLVERS = {"default": 1, "xnnpack": 1, "reference": 2, "optimized": 3}
MAX_HEADER = 2**28
ARRAY_ALIGNMENT = 64
GREETING = b"tflite-inspector worker\n"
"""Sent first. What comes before it, such as a login banner, is not ours."""


def send(stream: IO[bytes], message: Any) -> None:
    import numpy as np

    blobs: list[Any] = []
    room = 0

    def encode(value: Any) -> Any:
        nonlocal room
        if isinstance(value, (bytes, memoryview)):
            blobs.append([value])
            return {"$bytes": len(value)}
        if hasattr(value, "chunks"):  # a model, which may be too large to hold twice
            blobs.append(value.chunks())
            return {"$bytes": value.size}
        if not isinstance(value, (np.ndarray, np.generic)):
            raise TypeError(f"a {type(value).__name__} cannot be sent to a runtime")
        array = np.asarray(value)
        if array.dtype.kind in "OSU":
            items = [item.encode() if isinstance(item, str) else item for item in array.ravel().tolist()]
            blobs.append([b"".join(items)])
            return {"$strings": [len(item) for item in items], "shape": array.shape}
        if array.dtype.isbuiltin == 2:  # an extension type, such as bfloat16, which the other end may lack
            array = array.astype(np.float32)
        blobs.append([np.ascontiguousarray(array).reshape(-1).view(np.uint8).data])
        place, room = room, room + array.nbytes + -array.nbytes % ARRAY_ALIGNMENT
        return {"$array": array.dtype.str, "shape": array.shape, "place": place}

    header = json.dumps(message, default=encode).encode()
    stream.write(struct.pack("<QQ", len(header), room) + header)
    for parts in blobs:
        stream.writelines(parts)
    stream.flush()


def receive(stream: Any) -> Any:
    import numpy as np

    def read(size: int) -> Any:
        data = stream.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def decode(entry: dict[str, Any]) -> Any:
        if "$bytes" in entry:
            return read(entry["$bytes"])
        if "$strings" in entry:
            return np.array([read(size) for size in entry["$strings"]], object).reshape(entry["shape"])
        if "$array" in entry:
            array = np.ndarray(entry["shape"], entry["$array"], block, entry["place"])
            if stream.readinto(array.reshape(-1).view(np.uint8)) < array.nbytes:
                raise EOFError
            return array
        return entry

    start = read(8)
    (size,) = struct.unpack("<Q", start)
    if size > MAX_HEADER:
        raise EOFError(f"it printed {start!r} where a message should start")
    # numpy asks for huge pages for one large block. Those take a tenth of the time to fill.
    block = np.empty(struct.unpack("<Q", read(8))[0], np.uint8)
    return json.loads(read(size), object_hook=decode)


def stack_alike(arrays: list[Any]) -> list[tuple[list[int], Any]]:
    """Small arrays of one type and shape as one array, with their places in the list. Each array of a
    message costs far more than its bytes."""
    import numpy as np

    groups: dict[Any, list[int]] = {}
    for place, array in enumerate(arrays):
        is_small = array.nbytes < 2**16 and not array.dtype.hasobject
        groups.setdefault((array.dtype, array.shape) if is_small else place, []).append(place)
    return [
        (
            places,
            np.array([arrays[place] for place in places]) if len(places) > 1 else arrays[places[0]][None],
        )
        for places in groups.values()
    ]


def unstack_alike(stacks: list[tuple[list[int], Any]]) -> list[Any]:
    arrays: list[Any] = [None] * sum(len(places) for places, _ in stacks)
    for places, stack in stacks:
        for row, place in enumerate(places):
            arrays[place] = stack[row, ...]  # the dots keep a scalar an array
    return arrays


class Unsupported(Exception):
    """This runtime cannot be asked to do that, which says nothing about the model."""


def find_package(preferred: str | None) -> tuple[str, str]:
    for package in (preferred,) if preferred else PACKAGES:
        spec = importlib.util.find_spec(package)
        if spec and spec.submodule_search_locations:
            return package, next(iter(spec.submodule_search_locations))
    raise Unsupported("this Python has none of ai-edge-litert, tflite-runtime and tensorflow")


def import_wrapper(package: str, folder: str, full: bool) -> Any:
    """The native interpreter module. Alone it loads in a tenth of the time that TensorFlow takes."""
    if not package.startswith("tensorflow"):
        return importlib.import_module(package + ".interpreter")._interpreter_wrapper
    if not full:
        for pattern in ("interpreter_wrapper/*wrap*interpreter_wrapper.*", "_pywrap_*interpreter_wrapper.*"):
            for path in sorted(glob.glob(os.path.join(glob.escape(folder), "lite/python", pattern))):
                name, extension = os.path.splitext(os.path.basename(path))
                is_swig = name.startswith("tensorflow_wrap")
                if is_swig or (name.startswith("_pywrap") and extension in (".so", ".pyd")):
                    sys.path.append(os.path.dirname(path))
                    return importlib.import_module(name)
    import tensorflow as tf

    return sys.modules[tf.lite.Interpreter.__module__]._interpreter_wrapper


def neutral_argument(type_name: str) -> Any:
    if type_name == "bool":
        return False
    return 1 if "int" in type_name.lower() else []


def create_interpreter(wrapper: Any, model: bytes, kernels: str, threads: int = 1) -> Any:
    """The arguments differ between releases, so they are read from the function's own signature."""
    create = getattr(wrapper, "CreateWrapperFromBuffer", None)
    if create is None:  # up to 2.2, wrapped by SWIG
        create = wrapper.InterpreterWrapper_CreateWrapperCPPFromBuffer
        types = ["list"] if hasattr(wrapper.InterpreterWrapper, "NumNodes") else []
    else:
        types = re.findall(r"arg\d+: ([\w.]+)", re.findall(r"FromBuffer\(arg0.*", create.__doc__)[0])[1:]
    arguments: list[Any] = [neutral_argument(name) for name in types]
    if arguments[:1] == [1]:
        arguments[0] = RESOLVERS[kernels]
    elif kernels == "reference":
        raise Unsupported("releases before 2.5 cannot be asked for the reference kernels")
    if threads == 1:
        return create(model, *arguments)
    # After the kernels, the only number is that of the threads. Older releases are told afterwards.
    arguments[1:] = [threads if each == 1 else each for each in arguments[1:]]
    interpreter = create(model, *arguments)
    if not hasattr(interpreter, "SetNumThreads"):
        raise Unsupported("releases before 2.3 cannot be given a number of threads from Python")
    interpreter.SetNumThreads(threads)
    return interpreter


def scalar_string(text: bytes) -> Any:
    """The wrapper copies the raw bytes of an array of rank 0. Those of an object array are a pointer."""
    import numpy as np

    # np.array would store an empty string as one zero byte.
    return np.array(text) if text else np.ndarray((), "S0")


def return_freed_memory() -> None:
    """To the system. glibc keeps much of it, and what one thread has freed no other can use."""
    with contextlib.suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


class Clock:
    """Leaves out the time in which other programs had the processor, where the system tells it."""

    def __init__(self) -> None:
        self.waited = 0.0
        self.has_helpers = False
        """Whether other threads share the work. They go on while this one waits, so nothing is left out."""
        try:
            self._counters: int | None = os.open("/proc/thread-self/schedstat", os.O_RDONLY)
            self._waited()
        except (OSError, IndexError, ValueError):
            self._counters = None

    def _waited(self) -> float:
        return 0.0 if self._counters is None else int(os.pread(self._counters, 100, 0).split()[1]) / 1e9

    def time(self, function: Any, *arguments: Any) -> float:
        before = self._waited()
        started = time.perf_counter()
        function(*arguments)
        seconds = time.perf_counter() - started
        waited = self._waited() - before
        if waited >= seconds:  # the wait was just before or after the call
            return seconds
        self.waited += waited
        return seconds if self.has_helpers else seconds - waited


class Session:
    """The calls that a client can make. `stage` says what was under way if one raises."""

    def __init__(self, package: str | None, full: bool) -> None:
        self.stage = "start"
        self.clock = Clock()
        self.load_seconds = 0.0
        """What it took to make the interpreter and to allocate its tensors."""
        self._package = package
        self._full = full
        self._wrapper: Any = None
        self._interpreter: Any = None
        self._delegate: Any = None
        self._tasks: dict[int, dict[str, Any]] = {}

    def start(self) -> dict[str, str]:
        package, folder = find_package(self._package)
        self._wrapper = import_wrapper(package, folder, self._full)
        records = glob.glob(glob.escape(folder.replace("tensorflow_core", "tensorflow")) + "*.dist-info")
        builds = "_cpu|_gpu|_macos|_intel|_cpu_aws|_aarch64"
        pattern = rf"(?:tensorflow(?:{builds})?|tflite_runtime|ai_edge_litert)-(.*)\.dist-info$"
        versions = re.findall(pattern, "\n".join(records), re.MULTILINE)
        return {"package": package.replace("_core", ""), "version": versions[0] if versions else "unknown"}

    def open_delegate(self, library: str, options: list[tuple[str, str]]) -> None:
        """Make an external delegate, which interpreters then use until it is released."""
        self.release()
        self.stage = "library"
        plugin = ctypes.CDLL(library)
        create, destroy = plugin.tflite_plugin_create_delegate, plugin.tflite_plugin_destroy_delegate
        create.restype = ctypes.c_void_p
        keys, values = ((ctypes.c_char_p * len(options))(*[o[i].encode() for o in options]) for i in (0, 1))
        reasons: list[bytes] = []
        report = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(reasons.append)
        self.stage = "delegate"
        address = create(keys, values, ctypes.c_size_t(len(options)), report)
        if not address:
            raise ValueError(b" ".join(reasons).decode(errors="replace") or "it gave no reason")
        self._delegate = (address, destroy, report)

    def release(self) -> None:
        """Let go of the delegate: a device serves one process at a time."""
        self._interpreter = None
        if self._delegate:
            (address, destroy, _), self._delegate = self._delegate, None
            destroy(ctypes.c_void_p(address))

    def unload(self, keep_pages: bool = False) -> None:
        """Let go of the last model too. With `keep_pages`, its memory stays ours, for the next."""
        self.release()
        self._model = b""
        if not keep_pages:
            return_freed_memory()

    def load(self, kernels: str, subgraph: int, model: bytes | None = None, threads: int = 1) -> None:
        """Make a fresh interpreter, for the last model if none is sent."""
        self.stage = "load"
        self._interpreter = None
        if model is not None:
            self._model = model  # the interpreter reads these bytes in place
        self.clock.has_helpers = threads > 1
        started = time.perf_counter()
        self._interpreter = interpreter = create_interpreter(self._wrapper, self._model, kernels, threads)
        if self._delegate:
            if not hasattr(self._wrapper, "CreateWrapperFromBuffer"):
                raise Unsupported("delegates need release 2.3 or later")
            interpreter.ModifyGraphWithDelegate(self._delegate[0])
        self.load_seconds = time.perf_counter() - started
        takes_subgraph = "subgraph_index" in (interpreter.Invoke.__doc__ or "")
        if subgraph and not takes_subgraph:
            raise Unsupported("releases before 2.7 can run only a model's first signature")
        # Naming the main subgraph would make some releases skip their default delegate.
        self._where = (subgraph,) if subgraph else ()

    def prepare(self, shapes: list[tuple[int, list[int]]], op_count: int) -> list[Any]:
        """Resize inputs and allocate. Gives the output tensors of each node that a delegate has added."""
        import numpy as np

        self.stage = "prepare"
        started = time.perf_counter()
        for index, shape in shapes:
            takes_strict = "bool" in (self._interpreter.ResizeInputTensor.__doc__ or "")
            strict = (False,) if takes_strict else ()
            self._interpreter.ResizeInputTensor(index, np.array(shape, np.int32), *strict, *self._where)
        self._interpreter.AllocateTensors(*self._where)
        self.load_seconds += time.perf_counter() - started
        node_count = getattr(self._interpreter, "NumNodes", lambda: 0)()
        return [self._interpreter.NodeOutputs(node).tolist() for node in range(op_count, node_count)]

    def invoke(self, inputs: list[int], values: list[Any], outputs: list[int]) -> dict[str, Any]:
        """`values`, and the outputs that it gives, are in the form of `stack_alike`."""
        self.stage = "inputs"
        for index, value in zip(inputs, unstack_alike(values)):
            self.write(index, value)
        self.stage = "invoke"
        seconds = self.clock.time(self._interpreter.Invoke, *self._where)
        self.stage = "outputs"
        return {"outputs": stack_alike([self.read(index) for index in outputs]), "seconds": seconds}

    def write(self, index: int, value: Any) -> None:
        is_text = value.dtype.hasobject
        if value.dtype.char == "e" and not hasattr(self._wrapper, "CreateWrapperFromBuffer"):
            raise Unsupported("releases before 2.3 cannot be given float16 inputs from Python")
        if is_text and value.ndim == 0:
            value = scalar_string(value.item())
        if value.size or is_text:  # older releases refuse to be given no numbers
            self._interpreter.SetTensor(index, value, *self._where)

    def read(self, index: int) -> Any:
        interpreter = self._interpreter
        try:
            return interpreter.GetTensor(index, *self._where)
        except ValueError:
            import numpy as np

            # A tensor that has no elements is not handed over.
            takes_subgraph = "arg1" in (interpreter.TensorSize.__doc__ or "")
            where = (self._where or (0,)) if takes_subgraph else ()
            shape = interpreter.TensorSize(index, *where)
            if (self._where and not takes_subgraph) or 0 not in shape:
                raise
            return np.zeros(shape, interpreter.TensorType(index, *where))

    def define(self, key: int, sources: list[tuple[str, str]]) -> None:
        """Take code that the client sends. The sources share one namespace, kept for `task`."""
        self.stage = "task"
        namespace = {"__name__": "task", "session": self}
        for name, source in sources:
            exec(compile(source, name, "exec"), namespace)
        self._tasks[key] = namespace

    def task(self, key: int, function: str, arguments: dict[str, Any]) -> Any:
        self.stage = "task"
        return self._tasks[key][function](**arguments)


def supervise() -> None:
    """Fork, and stay behind to kill the child when the client goes away.

    A thread could not do this: a native kernel may loop for ever without releasing the interpreter lock.
    """
    child_alive, held_by_child = os.pipe()
    child = os.fork()
    if child == 0:
        return
    os.close(held_by_child)
    signal.signal(signal.SIGTERM, lambda *_: os.kill(child, signal.SIGKILL))
    watch = select.poll()
    watch.register(0, select.POLLHUP | getattr(select, "POLLRDHUP", 0))
    watch.register(child_alive, select.POLLHUP)
    if child_alive not in dict(watch.poll()):
        os.kill(child, signal.SIGKILL)
    status = os.waitpid(child, 0)[1]
    os._exit(128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status))


def session_class(script: str | None) -> Any:
    """The script sees this module's names."""
    if script is None:
        return Session
    namespace = dict(globals(), __name__="session")
    with open(script, encoding="utf-8") as file:
        exec(compile(file.read(), script, "exec"), namespace)
    return namespace["SESSION"]


def answer(session: Session, call: str, arguments: dict[str, Any], replies: IO[bytes]) -> bool:
    """Gives whether the call had a result."""
    try:
        reply = {"result": getattr(session, call)(**arguments)}
    except Exception as error:
        # Neither of these says anything about the model.
        stage = "unsupported" if isinstance(error, (Unsupported, MemoryError)) else session.stage
        reply = {"error": str(error).strip() or type(error).__name__, "stage": stage}
        if stage in ("start", "task"):
            traceback.print_exc()
    sys.stdout.flush()
    sys.stderr.flush()
    send(replies, reply)
    return "result" in reply


def main(package: str, mode: str, script: str | None = None) -> None:
    if hasattr(os, "fork"):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are routine here
        supervise()
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    replies.write(GREETING)
    session = session_class(script)(None if package == "any" else package, mode == "full")
    # Starting needs no request, so several workers can start side by side.
    request: list[tuple[str, dict[str, Any]]] = [("start", {})]
    while True:
        for call, arguments in request:
            if not answer(session, call, arguments, replies):
                break
        try:
            request = receive(requests)
        except EOFError:
            os._exit(0)


if __name__ == "__main__":
    # The modules beside this script are not the runtime's, and must not hide any of its own.
    if sys.path[0] == os.path.dirname(os.path.abspath(globals().get("__file__", "worker"))):
        del sys.path[0]
    main(*sys.argv[1:])
