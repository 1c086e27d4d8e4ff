"""The options and result rows of `tune-k`, and checks of the options for training.

This module does not import numpy, so that `--help` and a refusal come at once.
"""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from nbspam.bayes.naive import MAX_K
from nbspam.errors import UsageError
from nbspam.model.calibration import Cutoffs
from nbspam.model.model import Choices

DEFAULT_FOLDS = 5
DEFAULT_GRID = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0)
METRICS = ("log_loss", "ranking_error", "accuracy", "ham_lost", "spam_missed")


class Splitting(NamedTuple):
    """How `tune_k` holds mail out. The default is five-fold cross-validation.

    Every split is stratified by label, and keeps the copies of a message together.

    Parameters
    ----------
    validation : float, optional
        Hold out one validation part with this share of the mail, and do not cross-validate.
    folds : int, optional
        Cross-validate in this many folds. Give either this or `validation`.
    test : float, default 0
        Hold back this share of the mail, and measure only the best k on it.
    split : {"random", "order"}, default "random"
        With "order", the last messages of each label are the ones held out.
    seed : int, default 0
        The seed of a random split.

    Examples
    --------
    >>> import nbspam
    >>> inputs = nbspam.Inputs(["data/sample/labelled"])
    >>> tuning = nbspam.tune_k(inputs, [0.1, 1], nbspam.Splitting(validation=0.3, test=0.2))
    >>> tuning.test.k == tuning.best.k
    True
    """

    validation: float | None = None
    folds: int | None = None
    test: float = 0.0
    split: Literal["random", "order"] = "random"
    seed: int = 0

    def check(self) -> None:
        """Raise `UsageError` if these shares or folds cannot be held out."""
        if self.validation is not None and self.folds is not None:
            raise UsageError("--validation and --folds are two ways to split", "give one")
        if self.folds is not None and self.folds < 2:
            raise UsageError(f"--folds cannot be {self.folds}", "give 2 or more")
        shares = [self.test] if self.validation is None else [self.test, self.validation]
        if not (min(shares) >= 0 and sum(shares) < 1) or self.validation == 0:
            raise UsageError("--validation and --test are shares above 0", "keep their sum below 1")


class SweepRow(NamedTuple):
    """How the naive Bayes model did on held-out mail with one value of k.

    A value is None if it is infinite, or if it needs a label named spam and there is none.
    """

    k: float
    log_loss: float | None  # This and the next are of the naive Bayes score, once calibrated.
    ranking_error: float | None  # It is 1 minus the area under the ROC curve.
    accuracy: float | None  # This and the rest are of the likeliest label.
    ham_lost: float | None
    spam_missed: float | None
    training_error: float | None


def check_choices(choices: Choices) -> None:
    """Raise `UsageError` for choices that no model could have. Call it before reading any mail."""
    if choices.k is not None:
        _check_ks([choices.k])
    Cutoffs().overridden(choices.ham_cutoff, choices.spam_cutoff)
    rate = choices.max_ham_loss
    if rate is not None and (choices.spam_cutoff is not None or not 0 <= rate <= 1):
        raise UsageError(
            "--max-ham-loss is a share such as 0.001", "give it in place of --spam-cutoff"
        )


def check_sweep(grid: Sequence[float], splitting: Splitting, metric: str) -> None:
    """Raise `UsageError` if k cannot be compared in this way. Call it before reading any mail."""
    splitting.check()
    _check_ks(grid)
    if not grid or metric not in METRICS:
        raise UsageError(
            "nothing to try", f"give at least one k, and a metric from: {', '.join(METRICS)}"
        )


def _check_ks(ks: Iterable[float]) -> None:
    for k in ks:
        if not 0 <= k <= MAX_K:
            raise UsageError(f"k cannot be {k}", f"give a number from 0 to {MAX_K}")
