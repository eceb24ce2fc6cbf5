"""Version rules for the ops that hold weights: convolutions, dense layers and recurrent cells."""

from inspector.versioning import traits
from inspector.versioning.nodes import Slot
from inspector.versioning.rule import (
    KEEP_FLOAT,
    USE_INT8,
    WIDEN,
    Rule,
    of_type,
    off,
    on,
    option,
    right_from,
    typed,
    types,
    when,
)
from inspector.versioning.traits import OUTPUT, WEIGHTS, Condition, Fact

GATE_WEIGHTS = Slot("inputs", 2, "the weight tensor")
OUTPUT_SHAPE = Slot("inputs", 0, "the output shape")
BIAS = Slot("inputs", 2, "the bias")
TRANSPOSED_BIAS = Slot("inputs", 3, "the bias")

HYBRID = types("float32", "int8", "float32")
INT8 = types("int8", "int8", "int8")
INT16_BY_8 = types("int16", "int8", "int16")
PER_CHANNEL = on(Fact("a scale for each channel", traits.has_many_scales, WEIGHTS))
ONE_CHANNEL = on(Fact("a single output channel", traits.has_one_channel, WEIGHTS))
INT32_BIAS = of_type(BIAS, "int32")
BLOCKWISE = on(Fact("a scale for each block of weights", traits.is_blockwise, WEIGHTS))

HYBRID_WORDS = "the input is float32 and the weights are int8 (dynamic-range quantization)"
NO_HYBRID = "Leave the weights in float32 or float16, or quantize the activations too."
PER_TENSOR = "Set `converter._experimental_disable_per_channel = True`, for one scale per tensor."
PER_TENSOR_DENSE = (
    "Set `converter._experimental_disable_per_channel_quantization_for_dense_layers = True`, "
    "for one scale per tensor."
)


def per_channel(version: int, avoid: str, one_channel: Condition = ONE_CHANNEL) -> list[Rule]:
    return when(
        version,
        "the input is float32 and the weights are per-channel int8",
        *HYBRID,
        PER_CHANNEL,
        avoid=avoid,
    ) + when(
        version,
        "the input is float32 and the int8 weights have one output channel, which counts as per-channel",
        *HYBRID,
        one_channel,
        avoid=NO_HYBRID,
        enough=1,
    )


def int8(version: int) -> list[Rule]:
    return when(version, "the input, weights and output are int8", *INT8, avoid=KEEP_FLOAT)


def int4_weights(version: int, activations: str = "int8") -> list[Rule]:
    conditions = types(activations, "int4", activations)
    return when(version, f"the weights are int4, with {activations} activations", *conditions, avoid=WIDEN)


def int16_weights(version: int) -> list[Rule]:
    conditions = types("int16", "int16", "int16")
    return when(version, "the input, weights and output are int16", *conditions, avoid=USE_INT8)


def sixteen_by_eight(version: int, enough: int | None, words: str = "", *also: Condition) -> list[Rule]:
    """The converter means to ask for a named bias type, but an unset one reads as float32 and counts too."""
    reason = f"the activations are int16 and the weights are int8 (16x8){words}"
    return when(version, reason, *INT16_BY_8, *also, avoid=USE_INT8, enough=enough)


def asymmetric(
    version: int, table: str, conditions: tuple[Condition, ...] = HYBRID, enough: int | None = None
) -> list[Rule]:
    return when(
        version,
        "it has int8 weights and quantizes its float32 input asymmetrically",
        *conditions,
        option(table, "asymmetric_quantize_inputs"),
        avoid=NO_HYBRID,
        enough=enough,
    )


def hybrid(version: int, conditions: tuple[Condition, ...] = HYBRID) -> list[Rule]:
    return when(version, HYBRID_WORDS, *conditions, avoid=NO_HYBRID)


def recurrent(table: str) -> list[Rule]:
    conditions = of_type(WEIGHTS, "int8"), of_type(OUTPUT, "float32")
    return asymmetric(3, table, conditions) + hybrid(2, conditions)


def dilated(axis: str, words: str) -> list[Rule]:
    return when(
        2,
        f"it is dilated in {words}",
        option("DepthwiseConv2D", f"dilation_{axis}_factor", 1, 2, 1),
        avoid="Use an undilated kernel with zeros between the taps.",
    )


LSTM_HYBRID = types("float32", "int8", "float32", GATE_WEIGHTS)
LSTM_16_BY_8 = types("int16", "int8", "int16", GATE_WEIGHTS)
LSTM_16_BY_8_WORDS = "the activations are int16 and the weights are int8"
BASIC_KERNEL = option("LSTM", "kernel_type", "FULL", "BASIC")
FULL_KERNEL = off(BASIC_KERNEL.trait)

RULES: dict[str, list[Rule]] = {
    "CONV_2D": [
        *sixteen_by_eight(8, 6, ", with an int32 bias", INT32_BIAS),
        *sixteen_by_eight(8, 4),
        *when(
            6,
            "it is a grouped convolution, whose filter spans fewer channels than the input has",
            on(Fact("grouped", traits.is_grouped, WEIGHTS)),
            avoid="Split the input by channel, convolve each group on its own, and concatenate the results.",
        ),
        *int16_weights(4),
        *int8(3),
        *int4_weights(7),
        *per_channel(5, f"{PER_TENSOR} Not if the model has depthwise convolutions, which that breaks."),
        *hybrid(2),
    ],
    "DEPTHWISE_CONV_2D": [
        *int16_weights(5),
        # One scale would lower the version, but no kernel computes that correctly.
        *per_channel(6, NO_HYBRID, on(Fact("a single output channel", traits.has_one_last_channel, WEIGHTS))),
        *hybrid(4),
        *int8(3),
        *int4_weights(7),
        *dilated("w", "width"),
        *dilated("h", "height"),
    ],
    "TRANSPOSE_CONV": [
        # TensorFlow tests input 0, which is the int32 output shape here, so no converter stamps version 5.
        *when(
            5,
            "its first input and its output are int16, and its weights are int8",
            of_type(OUTPUT_SHAPE, "int16"),
            *INT16_BY_8[1:],
        ),
        *when(
            4,
            "it has a fused activation",
            option("TransposeConv", "fused_activation_function", "NONE", "RELU"),
            avoid="Keep the activation as a separate op after it.",
        ),
        *when(
            3,
            "it has a bias",
            on(Fact("a bias", traits.is_present, TRANSPOSED_BIAS)),
            avoid="Drop the bias, or keep it as a separate ADD.",
        ),
        *typed(2, "int8", WEIGHTS),
    ],
    "FULLY_CONNECTED": [
        *when(
            15,
            "it carries a quant_spec, which asks for arithmetic of its own",
            option("FullyConnected", "quant_spec", (), (1,)),
            avoid="Use plain int8 or int4 quantization.",
        ),
        *typed(14, "int2", WEIGHTS),
        *int4_weights(13, "int16"),
        *per_channel(12, PER_TENSOR_DENSE),
        *sixteen_by_eight(11, None, ", per channel", PER_CHANNEL),
        *right_from("tf-2.10", sixteen_by_eight(11, 10, ", with an int32 bias", INT32_BIAS)),
        *sixteen_by_eight(11, 7),
        *when(
            8,
            "the weights are stored sparse",
            on(Fact("sparse weights", traits.is_sparse, WEIGHTS)),
            avoid="Convert without `tf.lite.Optimize.EXPERIMENTAL_SPARSITY`.",
        ),
        *int16_weights(7),
        *when(
            6,
            "it lists only two inputs, with no place for a bias",
            on(Fact("only two inputs", traits.is_unlisted, BIAS)),
            avoid="Give it a bias of zeros.",
        ),
        *when(
            5,
            "keep_num_dims is set, so the output keeps the input's leading dimensions",
            option("FullyConnected", "keep_num_dims"),
            avoid="Reshape the input to two dimensions, and the output back.",
        ),
        *int8(4),
        *int4_weights(10),
        *asymmetric(9, "FullyConnected", enough=3),
        *hybrid(3),
        *when(
            2,
            "the weights are stored shuffled",
            option("FullyConnected", "weights_format", "DEFAULT", "SHUFFLED4x16INT8"),
            avoid="Store the weights in the default format.",
        ),
    ],
    "BATCH_MATMUL": [
        *when(5, "the weights have a scale for each block", BLOCKWISE, avoid="Quantize to plain int8."),
        *typed(5, "int4 uint4 int2", WEIGHTS),
        *typed(3, "int16"),
        *typed(2, "int8"),
        *asymmetric(4, "BatchMatMul"),
    ],
    "EMBEDDING_LOOKUP": [
        *typed(4, "int4", WEIGHTS),
        *when(4, "the table has a scale for each row", PER_CHANNEL, avoid="Give the table a single scale."),
        *typed(5, "int2", WEIGHTS),
    ],
    "SVDF": [*typed(3, "int8"), *asymmetric(4, "SVDF"), *hybrid(2)],
    "RNN": recurrent("RNN"),
    "UNIDIRECTIONAL_SEQUENCE_RNN": recurrent("SequenceRNN"),
    "BIDIRECTIONAL_SEQUENCE_RNN": recurrent("BidirectionalSequenceRNN"),
    "BIDIRECTIONAL_SEQUENCE_LSTM": recurrent("BidirectionalSequenceLSTM"),
    "LSTM": [
        *when(5, LSTM_16_BY_8_WORDS, *LSTM_16_BY_8, FULL_KERNEL, avoid=USE_INT8),
        *asymmetric(4, "LSTM", (*LSTM_HYBRID, FULL_KERNEL)),
        *hybrid(3, (*LSTM_HYBRID, FULL_KERNEL)),
        *when(2, "it uses the basic kernel", BASIC_KERNEL, avoid="Use the full LSTM kernel."),
    ],
    "UNIDIRECTIONAL_SEQUENCE_LSTM": [
        *when(5, LSTM_16_BY_8_WORDS, *LSTM_16_BY_8, avoid=USE_INT8),
        *when(
            4,
            "its recurrent weights are diagonal",
            option("UnidirectionalSequenceLSTM", "diagonal_recurrent_tensors"),
            avoid="Store the recurrent weights as full matrices.",
        ),
        *asymmetric(3, "UnidirectionalSequenceLSTM", LSTM_HYBRID),
        *hybrid(2, LSTM_HYBRID),
    ],
}
