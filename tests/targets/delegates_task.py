"""Real runtimes as oracles for the delegate predictions. This runs inside a runtime."""

import importlib
import os


def analyze(contents):
    """The text of TensorFlow's own offline GPU check, for each model."""
    from tensorflow.lite.python.analyzer_wrapper import _pywrap_analyzer_wrapper as analyzer

    return [analyzer.ModelAnalyzer(bytes(content), False, True) for content in contents]


def refuses_delegate(contents, library, module):
    """For each model, whether applying this delegate fails. None if the model fails without it too."""
    lite = importlib.import_module(module)
    plain = lite.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES

    def succeeds(content, *libraries):
        # In a child, since some kernels abort as they prepare.
        child = os.fork()
        if not child:
            try:
                lite.Interpreter(
                    model_content=bytes(content),
                    experimental_delegates=[lite.load_delegate(path) for path in libraries],
                    experimental_op_resolver_type=plain,
                ).allocate_tensors()
                os._exit(0)
            finally:
                os._exit(1)
        return os.waitpid(child, 0)[1] == 0

    return [False if succeeds(content, library) else succeeds(content) or None for content in contents]
