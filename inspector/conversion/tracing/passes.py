"""What the converter's main passes do, and where each stage of its pipeline begins."""

from typing import Literal, get_args

Stage = Literal[
    "before variable freezing", "after variable freezing", "legalization", "quantization", "export"
]
STAGES: tuple[Stage, ...] = get_args(Stage)

IMPORT, FREEZE, BETWEEN, EXPORT = "Import", "FreezeVariables", "BetweenPasses", "Export"
REIMPORT, FINISH = "ReadFlatbuffer", "Finish"
PHASE_NAMES = {
    "convert": "Convert",
    "calibrate": "Calibrate",
    "calibrate_and_quantize": "CalibrateAndQuantize",
    "quantize": "QuantizeModel",
    "set_io_types": "SetInputOutputTypes",
    "sparsify": "Sparsify",
}

VERSIONS_ARE_STAMPED = (
    "Op versions do not exist in the IR. They are stamped when a flatbuffer is written, after every pass, "
    "from each op's types and options. A change to the version rules, such as the REDUCE_PROD patch, "
    "therefore touches no pass."
)

_STAGE_STARTS: dict[str, Stage] = {
    "PrepareCompositeFunctions": "after variable freezing",
    "LowerStaticTensorList": "after variable freezing",
    "PrepareTF": "legalization",
    "LegalizeTF": "legalization",
    "PrepareQuantize": "quantization",
    "PrepareDynamicRangeQuantize": "quantization",
    "CleanupOptimizationBarrier": "export",
    "SplitMergedOperands": "export",
    "WhileOutline": "export",
}

_PURPOSES = {
    # Steps that are not passes.
    IMPORT: "Loads the TensorFlow graph as MLIR. What TensorFlow did to the graph beforehand is not traced.",
    FREEZE: "Replaces reads of variables that are never written by their values, between two pipelines.",
    BETWEEN: "Stands for a change that the converter made outside any pass.",
    EXPORT: "Writes the flatbuffer: stamps each op's version, and makes leftover TF ops Flex or custom ops.",
    REIMPORT: "Reads the flatbuffer back as MLIR, with the ranges that calibration measured.",
    FINISH: "Stands for what the converter's Python code did to the flatbuffer last.",
    "Convert": "Converts the graph. No pass was recorded.",
    "Calibrate": "Runs the float model on the calibration samples, and records each tensor's range.",
    "CalibrateAndQuantize": "Quantizes the older way, by editing the flatbuffer, and stamps versions anew.",
    "QuantizeModel": "Quantizes by passes that this release cannot dump, and stamps versions anew.",
    "SetInputOutputTypes": "Drops or rewrites the QUANTIZE and DEQUANTIZE at the model's inputs and outputs.",
    "Sparsify": "Stores weights that are mostly zero in a sparse format.",
    # MLIR's own.
    "Canonicalizer": "Folds constants, drops unused ops and applies each op's own simplifications.",
    "CSE": "Merges ops that compute the same thing from the same operands.",
    "Inliner": "Replaces calls by the body of the function called, and simplifies the result.",
    "SymbolDCE": "Deletes functions and variables that nothing refers to.",
    # On TensorFlow's ops.
    "ExecutorGraphPruning": "Deletes nodes that no output depends on.",
    "ExecutorIslandCoarsening": "Merges the graph's islands, so that it can become a plain function.",
    "TensorFlowShapeInference": "Works out shapes and types from the inputs onwards.",
    "TensorFlowOptimize": "Simplifies TF ops, such as by folding a scale into a convolution's filter.",
    "FunctionalControlFlowToRegions": "Moves the bodies of If and While into the ops themselves.",
    "RegionControlFlowToFunctional": "Moves the branches and bodies of If and While back into functions.",
    "DecomposeResourceOps": "Splits ops that update a variable into a read, arithmetic and a write.",
    "OptimizeGlobalTensors": "Marks the variables that are never written as immutable.",
    "FreezeGlobalTensors": "Turns immutable variables into constants.",
    "UnfreezeMutableGlobalTensors": "Keeps variables that are written as resources, set by an initializer.",
    "VariableFreezingPipeline": "Runs the passes listed before it, which freeze variables.",
    "FreezeAssets": "Turns the paths of a SavedModel's asset files into constants.",
    "LayoutAssignment": "Makes ops that care about layout use NHWC, with transposes around them.",
    "MoveTransposes": "Moves transposes towards each other, so that pairs cancel.",
    # Towards TFLite's ops.
    "PrepareCompositeFunctions": "Replaces annotated functions, such as a Keras LSTM, by one fused op.",
    "LowerStaticTensorList": "Turns TensorList ops into ops on ordinary tensors.",
    "LegalizeWhile": "Turns tf.While into tfl.while.",
    "ReduceWhileOperands": "Drops loop variables that do not affect a loop's results.",
    "PrepareTF": "Rewrites ops that need more than renaming, such as convolutions and batch norm.",
    "LegalizeTF": "Replaces each TF op that it has a pattern for by TFLite ops, and leaves the others.",
    "AnalyzeVariables": "Decides whether all uses of variables can be TFLite's own variable ops.",
    "LegalizeVariables": "Turns TF's variable ops into TFLite's.",
    "LegalizeHashTables": "Turns TF's hash table ops into TFLite's.",
    "Optimize": "Fuses TFLite ops: a bias, a scale or an activation goes into the op before it.",
    "OptimizeBatchMatmul": "Turns a batch matmul with a constant matrix into a fully connected op.",
    "OptimizeBroadcastLike": "Drops explicit broadcasts that the next op can do itself.",
    "PushTransposeThroughEwise": "Moves transposes past elementwise ops.",
    "OptimizeFunctionalOps": "Replaces an If whose condition is constant by the branch taken.",
    "RaiseCustomOps": "Wraps ops that the converter does not know, so that other passes leave them alone.",
    # Quantization.
    "PrepareQuantize": "Turns recorded ranges into quantize and dequantize pairs, and spreads their scales.",
    "PrepareDynamicRangeQuantize": "Marks the weights to be stored as int8 or float16.",
    "Quantize": "Merges the pairs around an op into it. An op that cannot take them stays float.",
    "PostQuantize": "Tidies up the quantize and dequantize ops that are left.",
    "PostQuantizeRemoveQDQ": "Removes each quantize that is directly undone by a dequantize.",
    "OptimizeOpOrder": "Moves a dequantize past ops that only move data.",
    "ModifyIONodes": "Gives the model's inputs and outputs the requested type.",
    # Before export.
    "SplitMergedOperands": "Gives stateful ops their own state tensors again, where CSE had merged them.",
    "InsertCallOnceOpFromSessionInitializer": "Adds a CALL_ONCE that runs the model's initializer.",
    "WhileOutline": "Moves each loop's condition and body into functions, which become subgraphs.",
    "IfOutline": "Moves each If's branches into functions, which become subgraphs.",
    "RuntimeVerify": "Checks that each TFLite op has types and shapes that its kernel takes.",
}


def is_unlegalized(op_name: str) -> bool:
    """Whether export would need a Flex or custom op for it. It writes If and While as builtins by itself."""
    return op_name.startswith("tf.") and op_name not in ("tf.If", "tf.While")


def pass_key(name: str) -> str:
    """One name over all releases: they differ in which passes end in 'Pass'."""
    return name.removesuffix("Pass")


def purpose_of(name: str) -> str:
    return _PURPOSES.get(pass_key(name), "")


def next_stage(stage: Stage, name: str) -> Stage:
    return max(stage, _STAGE_STARTS.get(pass_key(name), stage), key=STAGES.index)
