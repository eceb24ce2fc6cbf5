import random

from inspector.conversion.tracing.dumps import read_dumps
from inspector.conversion.tracing.ir import IrOp, IrReader, Snapshot, SourceNode
from inspector.conversion.tracing.replay import replay
from inspector.conversion.tracing.steps import Steps
from inspector.views.render.formats import to_text

CALLER = 'fused["StatefulPartitionedCall:", "call"]'


def function(name, *ops):
    body = [f'  %{i} = "{op}"() : () -> tensor<f32> loc("{name}{i}")' for i, op in enumerate(ops)]
    return [f"func.func @{name}() {{", *body, "  return loc(unknown)", "} loc(unknown)"]


def module(*functions):
    return ["module {", *(f"  {line}" for lines in functions for line in lines), "} loc(unknown)"]


def run(name, before, after=None):
    lines = [f"// -----// IR Dump Before {name} (some-pass) //----- //", *before, ""]
    return lines + ([f"// -----// IR Dump After {name} (some-pass) //----- //", *after, ""] if after else [])


F, G = function("f", "tf.A"), function("g", "tf.B")
F2, G2 = function("f", "tfl.a"), function("g", "tfl.b")
STREAM = [
    *run("One", F, F2), *run("Two", F2, F2), *run("One", G, G), *run("Two", G, G2),
    "a warning between dumps",
    *run("Whole", module(F2, G2), module(F2)),
    *run("Breaks", module(function("f"))),
]  # fmt: skip


def moments(lines, folder):
    (folder / "stream.mlir").write_text("\n".join(lines), encoding="utf-8")
    return replay(read_dumps(folder, IrReader()))


def test_dumps_of_single_functions_are_regrouped_by_pass(tmp_path):
    assert [(m.kind, m.name, sorted(m.snapshot.counts)) for m in moments(STREAM, tmp_path)] == [
        ("start", "", ["tf.A", "tf.B"]),
        ("pass", "One", ["tf.B", "tfl.a"]),
        ("pass", "Two", ["tfl.a", "tfl.b"]),
        ("pass", "Whole", ["tfl.a"]),
        ("between", "", []),
        ("failed", "Breaks", []),
    ]


def test_a_dump_that_a_crash_cut_short_does_not_empty_the_program(tmp_path):
    last = moments(run("Whole", module(F, G), module(F2, G2))[:-4], tmp_path)[-1]
    assert (last.kind, last.name, sorted(last.snapshot.counts)) == ("failed", "Whole", ["tf.A", "tf.B"])


def test_locations_give_the_nodes_of_an_op_but_not_their_callers():
    relu = f'callsite(fused["Relu:", callsite("r\\C3\\A9lu (1)@f"("a.py":1:0) at "b.py":2:0)] at {CALLER})'
    scales = ",".join(["0.5"] * 99)
    result = f"tensor<!quant.uniform<i8:f32:0, {{{scales}}}>>"
    lines = [
        "func.func @main(%arg0: tensor<f32> loc(unknown)) {",
        f'  %0 = tfl.add(%arg0) : () -> {result} loc(fused[{relu}, "add"])',
        '  %1:2 = "tfl.while"(%0) ({',
        '    %o, %c = tf_executor.island(%x) wraps "tf.Erf"(%0) : () -> tensor<f32> loc("erf")',
        "  }, {",
        '    "tfl.yield"() : () -> () loc(unknown)',
        '  }) : () -> tensor<f32> loc("loop")',
        "} loc(unknown)",
    ]
    snapshot = Snapshot(IrReader().read(lines))
    assert list(snapshot.ops()) == [
        IrOp("tfl.add", {SourceNode("rélu (1)", "f"), SourceNode("add")}, "i8"),
        IrOp("tfl.while", {SourceNode("loop")}),
        IrOp("tf.Erf", {SourceNode("erf")}),
    ]
    assert snapshot.lines()[0] == "func.func @main(%arg0: tensor<f32>) {"
    assert snapshot.lines()[1].endswith("{0.5,…}>>")


def test_damaged_dumps_still_give_steps(tmp_path):
    generator, text = random.Random(0), "\n".join(STREAM)
    (tmp_path / "000-convert").mkdir()
    for _ in range(1000):
        damaged = text[: generator.randrange(len(text) * 2)]
        for _ in range(generator.randrange(6)):
            at = generator.randrange(len(damaged) + 1)
            junk = generator.choice(["", "{", "}", '"', "\n", " loc(", ")", "\\", "@", "\n}\n", "\0"])
            damaged = damaged[:at] + junk + damaged[at + generator.randrange(30) :]
        (tmp_path / "000-convert" / "stream.mlir").write_text(damaged)
        steps = Steps()
        steps.read(tmp_path, None)
        assert steps.passes[-1].failed and to_text(steps.passes[-1])
