"""Random edits to a model, each with the change that a diff should report, and a shuffle that hides them."""

import heapq
import random
from itertools import pairwise

import numpy as np

from inspector import encode_options
from inspector.model.calls import subgraph_fields
from inspector.model.opcodes import opcode_entry

UNARY = ["ABS", "NEG", "RELU", "LOGISTIC", "TANH", "QUANTIZE", "RESHAPE"]


class Mutant:
    """A model as a tree. Each op and tensor remembers its old index under '_was'."""

    def __init__(self, model, seed):
        self.model, self.random = model, random.Random(seed)
        self.tree = model.to_tree(strict=False)
        self.expected = []
        self._touched = set()
        for graph in self.tree.get("subgraphs", ()):
            for field in ("tensors", "operators"):
                for index, entry in enumerate(graph.setdefault(field, [])):
                    entry["_was"] = index
            for holder in (graph, *graph["operators"]):
                for field in ("inputs", "outputs"):
                    holder[field] = [int(index) for index in holder.get(field, ())]

    def edit(self, count):
        edits = [
            self.bump_version, self.change_option, self.change_weights, self.change_scale, self.change_type,
            self.change_shape, self.insert, self.remove, self.replace, self.rewire, self.swap_outputs,
            self.change_custom_option, self.add_metadata,
        ]  # fmt: skip
        ops = list(self.model.ops)
        for _ in range(count * 20 if ops else 0):
            op = self.random.choice(ops)
            graph = self.tree["subgraphs"][op.subgraph.index]
            if len(self.expected) < count and (op.subgraph.index, op.index) not in self._touched:
                entry = next(entry for entry in graph["operators"] if entry["_was"] == op.index)
                if found := self.random.choice(edits)(op, graph, entry):
                    self.expected.append(found)
                    self._touch(op, found[0] in ("added", "removed", "replaced", "rewired"))
        return self

    def _touch(self, op, is_structural):
        """Two edits of one spot can have a shorter description than the two, so keep them apart."""
        near = {op}
        if is_structural:
            near |= {t.producer for t in op.inputs if t and t.producer}
            near |= {consumer for t in op.outputs if t for consumer in t.consumers}
        self._touched |= {(other.subgraph.index, other.index) for other in near}

    def _claim(self, *key):
        is_new = key not in self._touched
        self._touched.add(key)
        return is_new

    def _opcode(self, name, version=1):
        self.tree["operator_codes"].append(opcode_entry(name, version, self.model.schema))
        return len(self.tree["operator_codes"]) - 1

    def bump_version(self, op, graph, entry):
        codes = self.tree["operator_codes"]
        codes.append(codes[entry["opcode_index"]] | {"version": op.version + 1})
        entry["opcode_index"] = len(codes) - 1
        return "version", op.subgraph.index, op.index

    def change_option(self, op, graph, entry):
        options = entry.get("builtin_options", {})
        names = [n for n, v in options.items() if type(v) in (int, bool) and not subgraph_fields([n])]
        if not names:
            return None
        name = self.random.choice(names)
        options[name] = not options[name] if isinstance(options[name], bool) else options[name] ^ 1
        return "option", op.subgraph.index, op.index

    def change_custom_option(self, op, graph, entry):
        if op.opcode.kind != "custom" or op.custom_options.layout != "flexbuffer" or not op.custom_options:
            return None
        entry["custom_options"] = encode_options({**op.custom_options, "added_by_test": 1})
        return "custom_option", op.subgraph.index, op.index

    def _tensor(self, op, candidates):
        chosen = [t for t in candidates if t and not t.blockwise and not t.sparsity]
        tensor = self.random.choice(chosen) if chosen else None
        return tensor if tensor and self._claim("tensor", op.subgraph.index, tensor.index) else None

    def change_weights(self, op, graph, entry):
        tensor = self._tensor(op, [t for t in op.inputs if t and t.is_constant and len(t.consumers) == 1])
        if tensor is None:
            return None
        data = bytearray(tensor.raw)
        data[self.random.randrange(len(data))] ^= 1
        self.tree["buffers"].append({"data": bytes(data)})
        graph["tensors"][tensor.index]["buffer"] = len(self.tree["buffers"]) - 1
        return "weights", op.subgraph.index, tensor.index

    def change_scale(self, op, graph, entry):
        tensor = self._tensor(op, [t for t in op.outputs if t and t.quantization])
        if tensor is None:
            return None
        graph["tensors"][tensor.index]["quantization"]["scale"] = np.array(tensor.quantization.scales) * 2 + 1
        return "quantization", op.subgraph.index, tensor.index

    def change_type(self, op, graph, entry):
        tensor = self._tensor(op, [t for t in op.outputs if t and t.dtype not in ("float64", "resource")])
        if tensor is None:
            return None
        graph["tensors"][tensor.index]["type"] = "FLOAT64"
        return "dtype", op.subgraph.index, tensor.index

    def change_shape(self, op, graph, entry):
        tensor = self._tensor(op, op.outputs)
        if tensor is None:
            return None
        graph["tensors"][tensor.index].update(shape=[*tensor.shape, 7], shape_signature=None)
        return "shape", op.subgraph.index, tensor.index

    def _plain_result(self, op):
        """An op's only result, if it is read, is no variable, and no edit has claimed it."""
        result = op.outputs[0] if len(op.outputs) == 1 else None
        usable = result and result.dtype != "resource" and (result.consumers or result in op.subgraph.outputs)
        return result if usable and self._claim("tensor", op.subgraph.index, result.index) else None

    def _redirect(self, graph, old, new):
        for entry in graph["operators"]:
            entry["inputs"] = [new if index == old else index for index in entry["inputs"]]

    def insert(self, op, graph, entry):
        result = self._plain_result(op)
        if result is None or result in op.subgraph.outputs:
            return None
        graph["tensors"].append(graph["tensors"][result.index] | {"_was": None})
        new = len(graph["tensors"]) - 1
        self._redirect(graph, result.index, new)
        name = self.random.choice(UNARY)
        added = {"opcode_index": self._opcode(name), "inputs": [result.index], "outputs": [new], "_was": None}
        after = next(at for at, other in enumerate(graph["operators"]) if other is entry)
        graph["operators"].insert(after + 1, added)
        return "added", op.subgraph.index, name

    def remove(self, op, graph, entry):
        source, result = op.inputs[0] if op.inputs else None, self._plain_result(op)
        if (
            not (source and result and source.producer)
            or result in op.subgraph.outputs
            or op.called_subgraphs
        ):
            return None
        if source.dtype == "resource" or any(t and t.is_variable for t in op.inputs):
            return None
        if any(t and t != source and not t.is_constant and len(t.consumers) == 1 for t in op.inputs):
            return None  # it would strand a branch
        graph["operators"] = [other for other in graph["operators"] if other is not entry]
        self._redirect(graph, result.index, entry["inputs"][0])
        return "removed", op.subgraph.index, op.name

    def replace(self, op, graph, entry):
        if op.called_subgraphs or any(t and t.dtype == "resource" for t in (*op.inputs, *op.outputs)):
            return None
        entry["opcode_index"] = self._opcode(self.random.choice([n for n in UNARY if n != op.name]))
        return "replaced", op.subgraph.index, op.index

    def rewire(self, op, graph, entry):
        """Feeds the first operand to the second too."""
        if len(op.inputs) != 2 or not all(t and t.producer and t.dtype != "resource" for t in op.inputs):
            return None
        if op.inputs[0] == op.inputs[1] or len(op.inputs[1].consumers) < 2:
            return None
        entry["inputs"][1] = entry["inputs"][0]
        return "rewired", op.subgraph.index, op.index

    def swap_outputs(self, op, graph, entry):
        outputs = op.subgraph.outputs
        kinds = {(t.dtype, t.shape, t.producer and t.producer.name) for t in outputs}
        if len(outputs) < 2 or len(kinds) < len(outputs) or not self._claim("outputs", op.subgraph.index):
            return None
        graph["outputs"].reverse()
        return "output_order", None, None

    def add_metadata(self, op, graph, entry):
        if not self._claim("metadata"):
            return None
        self.tree.setdefault("buffers", [{}]).append({"data": b"note"})
        self.tree.setdefault("metadata", []).append({"name": "note", "buffer": len(self.tree["buffers"]) - 1})
        return "metadata", None, None

    def shuffled(self):
        """The model with new names, and its ops, tensors, buffers, opcodes and subgraphs in another order."""
        tree = self.tree
        buffers = self._permute(tree, "buffers", keep_first=True)
        opcodes = self._permute(tree, "operator_codes")
        for index, graph in enumerate(tree.get("subgraphs", ())):
            graph["_was"] = index
        subgraphs = self._permute(tree, "subgraphs", keep_first=True)
        for entry in tree.get("metadata", ()):
            entry["buffer"] = buffers(entry["buffer"])
        if "metadata_buffer" in tree:
            tree["metadata_buffer"] = [buffers(index) for index in tree["metadata_buffer"]]
        for graph in tree.get("subgraphs", ()):
            was, graph["name"] = graph.pop("_was"), self._name()
            graph["operators"] = self._another_order(graph)
            tensors = self._permute(graph, "tensors")
            graph["tensors"] = [self._renumber_tensor(t, tensors, buffers) for t in graph["tensors"]]
            for holder in (graph, *graph["operators"]):
                for field in {"inputs", "outputs", "intermediates"} & holder.keys():
                    holder[field] = [tensors(index) for index in holder[field]]
            for entry in graph["operators"]:
                del entry["_was"]
                entry["opcode_index"] = opcodes(entry["opcode_index"])
                options = entry.get("builtin_options") or entry.get("builtin_options_2") or {}
                for name in subgraph_fields(options):
                    options[name] = np.vectorize(subgraphs, [int])(options[name]).tolist()
            for signature in tree.get("signature_defs", ()):
                if signature["subgraph_index"] == was:
                    for alias in (*signature.get("inputs", ()), *signature.get("outputs", ())):
                        alias["tensor_index"] = tensors(alias["tensor_index"])
        for signature in tree.get("signature_defs", ()):
            signature["subgraph_index"] = subgraphs(signature["subgraph_index"])
        return self.model.with_tree(tree, "shuffled")

    def _name(self):
        return f"n{self.random.getrandbits(40):x}"

    def _renumber_tensor(self, tensor, tensors, buffers):
        tensor = {key: value for key, value in tensor.items() if key != "_was"}
        tensor.update(name=self._name(), buffer=buffers(tensor["buffer"]))
        details = tensor.get("quantization", {}).get("details", {})
        details.update({key: tensors(details[key]) for key in ("scales", "zero_points") if key in details})
        return tensor

    def _permute(self, holder, field, keep_first=False):
        entries = holder.get(field, [])
        first = min(int(keep_first), len(entries))
        order = [*range(first), *self.random.sample(range(first, len(entries)), len(entries) - first)]
        holder[field] = [entries[index] for index in order]
        new_index = {old: new for new, old in enumerate(order)}
        return lambda index: new_index.get(int(index), int(index))

    def _another_order(self, graph):
        """A random order that computes the same: producers first, and users of variables as they were."""
        ops, tensors = graph["operators"], graph["tensors"]
        writer = {tensor: index for index, op in enumerate(ops) for tensor in op["outputs"]}
        waits = [
            {writer[t] for t in op["inputs"] if writer.get(t, index) < index} for index, op in enumerate(ops)
        ]
        state = {
            i for i, tensor in enumerate(tensors) if tensor["is_variable"] or tensor["type"] == "RESOURCE"
        }
        stateful = [index for index, op in enumerate(ops) if state.intersection(op["inputs"])]
        for earlier, later in pairwise(stateful):
            waits[later].add(earlier)
        followers = [[] for _ in ops]
        for index, needed in enumerate(waits):
            for earlier in needed:
                followers[earlier].append(index)
        ready = sorted((self.random.random(), index) for index, needed in enumerate(waits) if not needed)
        order = []
        while ready:
            _, index = heapq.heappop(ready)
            order.append(ops[index])
            for later in followers[index]:
                waits[later].discard(index)
                if not waits[later]:
                    heapq.heappush(ready, (self.random.random(), later))
        return order


def reported(result):
    """A diff's changes in the form of `Mutant.expected`."""
    found = []
    for change in result.changes:
        if change.kind in ("dtype", "shape", "quantization", "weights"):
            found.append((change.kind, change.tensor_before.subgraph.index, change.tensor_before.index))
        elif change.kind == "added":
            graph = next(a.subgraph for a, b in result.pairs if b.subgraph is change.op_after.subgraph)
            found.append(("added", graph.index, change.after))
        elif change.op_before:
            op = change.op_before
            found.append((change.kind, op.subgraph.index, op.name if change.kind == "removed" else op.index))
        else:
            found.append((change.kind, None, None))
    return sorted(found, key=str)
