"""A spam filter: Bernoulli naive Bayes with calibrated verdicts. docs/python.md is the guide."""

# Not imported from `typing`: until this file has run, Ctrl-C would print a traceback.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from nbspam.api.auditing import Audit as Audit
    from nbspam.api.auditing import audit as audit
    from nbspam.api.classifier import Classifier as Classifier
    from nbspam.api.classifier import edit as edit
    from nbspam.api.classifier import load as load
    from nbspam.api.evaluation import Evaluation as Evaluation
    from nbspam.api.evaluation import evaluate as evaluate
    from nbspam.api.frames import to_frame as to_frame
    from nbspam.api.refitting import Refit as Refit
    from nbspam.api.refitting import refit as refit
    from nbspam.api.reporting import Report as Report
    from nbspam.api.reporting import report as report
    from nbspam.api.tokens import tokenize as tokenize
    from nbspam.api.tokens import tokenize_all as tokenize_all
    from nbspam.api.top import TokenRow as TokenRow
    from nbspam.api.top import top_tokens as top_tokens
    from nbspam.api.training import Training as Training
    from nbspam.api.training import Tuning as Tuning
    from nbspam.api.training import train as train
    from nbspam.api.training import tune_k as tune_k
    from nbspam.api.users import edit_user as edit_user
    from nbspam.api.users import load_user as load_user
    from nbspam.errors import NbspamError as NbspamError
    from nbspam.sources import Inputs as Inputs
    from nbspam.training.splits import Splitting as Splitting
    from nbspam.verdict.scoring import Result as Result

__version__ = "2.0.0"

# Each name is imported on first use, so that classifying does not wait for numpy.
_HOMES = {
    "Audit": "api.auditing",
    "audit": "api.auditing",
    "Report": "api.reporting",
    "report": "api.reporting",
    "Classifier": "api.classifier",
    "edit": "api.classifier",
    "load": "api.classifier",
    "Evaluation": "api.evaluation",
    "evaluate": "api.evaluation",
    "Refit": "api.refitting",
    "refit": "api.refitting",
    "tokenize": "api.tokens",
    "tokenize_all": "api.tokens",
    "Training": "api.training",
    "Tuning": "api.training",
    "train": "api.training",
    "tune_k": "api.training",
    "edit_user": "api.users",
    "load_user": "api.users",
    "to_frame": "api.frames",
    "TokenRow": "api.top",
    "top_tokens": "api.top",
    "Result": "verdict.scoring",
    "Inputs": "sources",
    "NbspamError": "errors",
    "Splitting": "training.splits",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    from importlib import import_module

    if name not in _HOMES:
        raise AttributeError(f"module 'nbspam' has no attribute {name!r}")
    return getattr(import_module(f"nbspam.{_HOMES[name]}"), name)
