"""A stand-in for edgetpu_compiler. It maps a model of NEG and ABS ops on one input, and reverses its outputs.

It refuses a model with any op above version 1, hangs on one with SQRT, and maps nothing of any other.
Asked for segments, it writes the first, fails on the second, and exits with 0.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import inspector

parser = argparse.ArgumentParser()
for letter in "sdav":
    parser.add_argument(f"-{letter}", action="store_true")
for letter in "ominkt":
    parser.add_argument(f"-{letter}")
parser.add_argument("files", nargs="*")
arguments = parser.parse_args()
print("Edge TPU Compiler version 16.0.384591198")
if arguments.v:
    sys.exit()
with open(os.environ["STAND_IN_CALLS"], "a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)

for file in arguments.files:
    model = compiled = inspector.load(file)
    ops = model.subgraphs[0].ops
    if refused := next((op for op in ops if op.version > 1), None):
        sys.exit(
            f"ERROR: Didn't find op for builtin opcode '{refused.name}' version '{refused.version}'.\n"
            f"Invalid model: {file}\nModel could not be parsed"
        )
    if any(op.name == "SQRT" for op in ops):
        subprocess.run(["sleep", "299"])
    status = "Operation not supported"
    if all(op.name in ("NEG", "ABS") and op.inputs == model.inputs for op in ops):
        builder = inspector.ModelBuilder()
        x, *outputs = (builder.tensor(t.name, t.shape) for t in (*model.inputs, *model.outputs[::-1]))
        letters = "".join(tensor.producer.name[0] for tensor in model.outputs[::-1])
        builder.op("edgetpu-custom-op", [x], outputs, custom_options=letters.encode())
        compiled, status = builder.build([x], outputs), "Mapped to Edge TPU"
    segment = f"_segment_0_of_{arguments.n}" if arguments.n else ""
    output = compiled.save(Path(arguments.o, f"{Path(file).stem}{segment}_edgetpu.tflite"))
    print(f"Model compiled successfully in 1 ms.\nInput model: {file}\nOutput model: {output}")
    print("Operator  Count  Status", *(f"{o.name}  {o.count}  {status}" for o in model.opcodes), sep="\n")
    if segment:
        print("Internal compiler error. Aborting!")
