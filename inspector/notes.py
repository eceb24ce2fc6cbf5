"""What a result has to add to its verdict, and what it advises. Code tests the kind, and never the words."""

from enum import Enum, auto


class Note(str):
    """A sentence, with its `kind`. Make one by calling the kind with the fields of its text."""

    kind: "Wording"


class Wording(Enum):
    """Kinds of note, each with its text. A runner or a feature with notes of its own has its own subclass."""

    def __call__(self, **fields: object) -> Note:
        note = Note(self.value.format(**fields))
        note.kind = self
        return note


class NoteKind(Wording):
    # Inputs
    INPUTS_BY_POSITION = (
        "Inputs were taken by position, in the model's order, which may not be its source's: {names}."
    )
    INPUT_CLIPPED = "Some values of input {name!r} were clipped to its range, {low:.4g} to {high:.4g}."
    INPUTS_NOT_SEEDED = "{reason}"
    STORED_SIZES_ONLY = "Dynamic sizes were tried only as the model stores them. `shapes` sets others."

    FILES_READ = "Read {files} for input {name!r}: {steps}. `preprocess` changes that."
    FILES_SKIPPED = "Left out {count} that {reason}: {names}."

    # Running
    RECORDING = "{name} did not run here: it is a recording of {runtime}."
    OTHER_PACKAGE = "{name} was run as the TFLite inside TensorFlow {version}."
    DELEGATION_UNKNOWN = "Whether {name} delegated any op is known only for the main subgraph."

    # Comparing
    OTHER_SIGNATURES = "Only signature {key!r} was run. `signature` chooses among: {others}."
    OTHER_REFERENCE = "{first} did not run, so {reference} is the reference."
    ONE_RUNTIME = "Only one runtime ran, so no outputs were compared."
    NO_OUTPUT_VALUES = "The reference gave no output values, so none were compared."
    OUTPUT_ALWAYS_NAN = (
        "Output {name!r} is always NaN in the reference, so this comparison cannot tell whether it is right. "
        "Try other inputs."
    )
    FAULTY_REFERENCE = (
        "`check` predicts that the reference, {reference}, may compute {ops} wrongly in this model. So a "
        "runtime that agrees with it may be wrong too."
    )
    OUTPUT_CONSTANT = (
        "Output {name!r} is the same for every case in the reference, so this comparison cannot tell it from "
        "a constant. Try other inputs."
    )
    OUTPUT_COARSE = (
        "Output {name!r} varies by only {spread:.3g} in the reference, and a quantization step is "
        "{step:.3g}, "
        "so close says little. Check the calibration, or try other inputs."
    )
    EXPECTED_FED_BY_POSITION = (
        "`expected` got the inputs by position, in the model's order, which may not be its source's: {names}."
    )
    EXPECTED_READ_BY_POSITION = (
        "What `expected` returned was taken by position, in the model's order, which may not be its "
        "source's: "
        "{names}."
    )
    OUTPUT_NOT_EXERCISED = "This comparison cannot tell {question}: {reason}. Try other inputs."
    SEEDED_ANSWERS = (
        "The inputs are seeded noise, on which rounding changes an answer easily. Pass real data as `cases`."
    )
    GOLDEN = (
        "The inputs and the expected outputs are those of {name}: {model} on {runtime}. "
        "A recording cannot be "
        "run op by op, so no difference is excused as rounding, unless a `bar` allows it."
    )
    NOT_EXPECTED = "`expected` gave nothing for {name!r}."

    # Diffing
    NOT_COMPARED = "Not compared: {parts}."
    RENAMED = "{role} {before!r} is now named {after!r}."
    OPS_OUT_OF_ORDER = (
        "In subgraph {subgraph} of {model}, an op comes before the one that makes its input. "
        "A runtime runs them in the stored order."
    )

    # Reducing
    ONLY_ROUNDING = "No op is wrong alone: each only rounds, and the steps add up."
    FAULT_HIDDEN = "On these inputs the fault does not reach the original's outputs."
    SEEDED_STAND_INS = "No run gave a value for {names}, so seeded values were used."
    UNUSED_OPCODES_KEPT = (
        "It fails only with the entries of the opcode table that no op uses, so they were kept."
    )
    SEARCH_LIMIT = (
        "The search stopped at its limit, so fewer ops may be enough. Raise `max_trials`, or reduce again."
    )
    NOT_REDUCED = (
        "The model was not reduced: a new file with the same ops does not fail in the same way. "
        "The cause may "
        "be in its metadata, signatures, unused tensors or layout, or the failure may not happen every time."
    )

    # Retargeting
    NOTHING_RUN = "Nothing was run."
    OP_LIST_NOT_RUN = "An op list cannot be run, so nothing was."
    RUNTIME_UNAVAILABLE = "{runtime} cannot be used: {message}"
    ORIGINAL_DOES_NOT_RUN = (
        "The original does not run on {runtime} ({status}), so there is nothing to compare with. "
        "`reference`, `inputs` and `shapes` choose how it is run."
    )
    REFERENCE_KNOWN_WRONG = "{reference} is known to get some of these ops wrong. Choose another `reference`."
    REFERENCE_INEXACT = (
        "The kernels of {reference} are themselves off the exact value for some of these ops. "
        "The outputs are judged against the original with those ops computed in float32."
    )
    LOSSY = "`allow_lossy=False` keeps the accuracy, and leaves the ops that would lose it on the CPU."
    FLEX_KEPT = "Flex ops are left as they are wherever the full TensorFlow of the target runs them."


WEAK_OUTPUTS = (
    NoteKind.OUTPUT_ALWAYS_NAN,
    NoteKind.FAULTY_REFERENCE,
    NoteKind.OUTPUT_CONSTANT,
    NoteKind.OUTPUT_COARSE,
    NoteKind.OUTPUT_NOT_EXERCISED,
)
"""The notes that say that an output's agreement proves little."""


class Remedy(str):
    """One way out of a finding, as a sentence, with its `kind`."""

    kind: "RemedyKind"


class RemedyKind(Enum):
    CHANGE_MODEL = auto()
    CHANGE_APPLICATION = auto()
    CHANGE_RUNTIME = auto()
    RETARGET = auto()
    BUILD_FILE = auto()
    """How a change of runtime is written for each build tool."""

    def __call__(self, text: str) -> Remedy:
        remedy = Remedy(text)
        remedy.kind = self
        return remedy
