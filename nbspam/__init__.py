"""A spam filter: Bernoulli naive Bayes with calibrated verdicts. docs/python.md is the guide."""

# Not imported from `typing`: until this file has run, Ctrl-C would print a traceback.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.api.auditing import Audit as Audit
    from nbspam.api.auditing import Report as Report
    from nbspam.api.auditing import audit as audit
    from nbspam.api.auditing import report as report
    from nbspam.api.bulk import tokenize as tokenize
    from nbspam.api.bulk import tokenize_all as tokenize_all
    from nbspam.api.classifier import Classifier as Classifier
    from nbspam.api.classifier import edit as edit
    from nbspam.api.classifier import edit_user as edit_user
    from nbspam.api.classifier import load as load
    from nbspam.api.classifier import load_user as load_user
    from nbspam.api.evaluation import Evaluation as Evaluation
    from nbspam.api.evaluation import evaluate as evaluate
    from nbspam.api.frames import to_frame as to_frame
    from nbspam.api.refitting import Refit as Refit
    from nbspam.api.refitting import refit as refit
    from nbspam.api.top import TokenRow as TokenRow
    from nbspam.api.top import top_tokens as top_tokens
    from nbspam.api.training import Training as Training
    from nbspam.api.training import Tuning as Tuning
    from nbspam.api.training import train as train
    from nbspam.api.training import tune_k as tune_k
    from nbspam.errors import NbspamError as NbspamError
    from nbspam.model.scoring import Result as Result
    from nbspam.sources.inputs import Inputs as Inputs
    from nbspam.training.options import Splitting as Splitting

__version__ = "2.1.0"

# Each name is imported on first use, so that classifying does not wait for numpy.
_NAMES_IN = {
    "api.auditing": ["Audit", "audit", "Report", "report"],
    "api.bulk": ["tokenize", "tokenize_all"],
    "api.classifier": ["Classifier", "load", "load_user", "edit", "edit_user"],
    "api.evaluation": ["Evaluation", "evaluate"],
    "api.frames": ["to_frame"],
    "api.refitting": ["Refit", "refit"],
    "api.top": ["TokenRow", "top_tokens"],
    "api.training": ["Training", "train", "Tuning", "tune_k"],
    "errors": ["NbspamError"],
    "sources.inputs": ["Inputs"],
    "training.options": ["Splitting"],
    "model.scoring": ["Result"],
}
__all__ = [name for names in _NAMES_IN.values() for name in names]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module, names in _NAMES_IN.items():
        if name in names:
            return getattr(import_module(f"nbspam.{module}"), name)
    raise AttributeError(f"module 'nbspam' has no attribute {name!r}")
