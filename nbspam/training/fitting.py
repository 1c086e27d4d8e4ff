"""Make a model from a matrix of mail: choose k, fit the SVMs, calibrate, and estimate the rates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nbspam.bayes.naive import DEFAULT_K
from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM
from nbspam.model import readiness, updates
from nbspam.model.calibration import Cutoffs
from nbspam.model.evidence import Evidence
from nbspam.model.model import Choices, Model
from nbspam.model.readiness import LEAST_MESSAGES
from nbspam.runtime import memory
from nbspam.tokenizer import Tokenizer
from nbspam.training import calibrate, periods, splits, svm, sweep
from nbspam.training.arrays import Floats
from nbspam.training.folds import Folds
from nbspam.training.forecast import Forecast
from nbspam.training.matrix import Matrix
from nbspam.training.metrics import Rate
from nbspam.training.options import DEFAULT_GRID, Splitting, SweepRow
from nbspam.training.sweep import Validation

_NAME_THE_SPAM_LABEL = "name the label that is spam with --spam-label"
# `--max-ham-loss` chooses no spam cut-off below these. Unfamiliar mail scores up to 0.88, and
# held-out mail cannot show how much of it is wanted, so the cut-off for mail stays above that.
_LOWEST_CUTOFF_FOR_MAIL = 0.9
_LOWEST_CUTOFF_FOR_TEXTS = 0.5


class Fitted(NamedTuple):
    """A fitted model, with notes for the user and what is known of its accuracy."""

    model: Model
    notes: list[str]
    held_out: Forecast | None  # It is None with too little mail, or if no label is spam.
    look_wrong: int = 0  # How many messages' held-out scores were very sure of the other label.

    @property
    def expected(self) -> dict[str, Rate] | None:
        """The rates of the model's verdicts on the newest held-out mail."""
        return self.held_out.rates(self.model.cutoffs) if self.held_out else None


class Sweep(NamedTuple):
    """The result of `tune`: a row for each k that was tried."""

    rows: list[SweepRow]
    best: SweepRow
    test: SweepRow | None  # The best k on the test part, if one was held back.
    notes: list[str]


def fit(matrix: Matrix, tokenizer: Tokenizer, choices: Choices, jobs: int | None = None) -> Fitted:
    """Fit a model to all the mail. This is what `train`, `tune-k --save` and `refit` all do."""
    if SPAM not in matrix.labels and choices.max_ham_loss is not None:
        raise UsageError("--max-ham-loss needs a label named spam", _NAME_THE_SPAM_LABEL)
    memory.trim()
    counts, ledger = matrix.stored()
    model = Model(counts, ledger, DEFAULT_K if choices.k is None else choices.k, tokenizer)
    model.choices = choices
    model.cutoffs = Cutoffs().overridden(choices.ham_cutoff, choices.spam_cutoff)

    notes, held_out, look_wrong = [], None, 0
    if can_validate(matrix):
        folds = Folds.for_calibration(matrix, choices)
        # The SVMs do not depend on k. They go first, so that their memory is free for the rest.
        svm_sums = None
        if SPAM in matrix.labels and choices.refine:
            model.svm, svm_sums = svm.fit(folds)
            memory.trim()
        validation = Validation(folds, jobs)
        if choices.k is None:
            model.k = validation.least_loss(DEFAULT_GRID)
        if SPAM in matrix.labels:
            held_out = _calibrate(model, folds, validation.evidence(model.k), svm_sums)
            look_wrong = held_out.look_wrong()
            if choices.max_ham_loss is not None:
                is_mail = matrix.is_header.any()
                lowest = _LOWEST_CUTOFF_FOR_MAIL if is_mail else _LOWEST_CUTOFF_FOR_TEXTS
                notes += _choose_spam_cutoff(model, held_out, choices.max_ham_loss, lowest)
            held_out = held_out.of_newest(matrix.times_of(folds.messages))
    else:
        which_k = f"the default k = {DEFAULT_K}" if choices.k is None else "the k given"
        notes.append(
            f"Too few messages to validate ({LEAST_MESSAGES} different ones of each label are "
            f"needed): using {which_k}, with no SVMs, calibration or fitted cut-off."
        )
    updates.prune(model)
    return Fitted(model, notes, held_out, look_wrong)


def _calibrate(
    model: Model, folds: Folds, evidence: Evidence[Floats], svm_sums: svm.HeldOutSums | None
) -> Forecast:
    """Give the model its formula, and return the scores that this gives the held-out messages."""
    if svm_sums:
        evidence = evidence._replace(
            body=evidence.body._replace(svm=svm_sums.body),
            sender=evidence.sender._replace(svm=svm_sums.sender),
            trace=evidence.trace._replace(svm=svm_sums.trace),
            ngrams=svm_sums.ngrams,
        )
    newer_spam_share = periods.advice_on(folds.matrix).newer_spam_share
    model.formula = calibrate.fit_formula(evidence, folds.is_spam, newer_spam_share)
    model.calibrated = True
    return Forecast(expit(model.formula.steps(evidence, np).final), folds.is_spam)


def _choose_spam_cutoff(
    model: Model, held_out: Forecast, max_ham_loss: float, lowest: float
) -> list[str]:
    """Set the spam cut-off from the highest acceptable false positive rate. Return any notes."""
    cutoff, ham = held_out.spam_cutoff(max_ham_loss, lowest), int(np.sum(~held_out.is_spam))
    notes = []
    if max_ham_loss * ham < 1:
        cutoff = max(cutoff, Cutoffs().spam)
        notes.append(
            f"{ham} ham messages are too few to show a loss of {max_ham_loss:g}: "
            "the spam cut-off lies above them all, and no lower than the default."
        )
    model.cutoffs = Cutoffs().overridden(None, cutoff).overridden(model.choices.ham_cutoff, None)
    return notes


def tune(
    matrix: Matrix,
    grid: Sequence[float],
    splitting: Splitting,
    metric: str,
    jobs: int | None = None,
    choices: Choices | None = None,
) -> Sweep:
    """Try each k on held-out mail, with counts that are pruned as the `choices` say."""
    if SPAM not in matrix.labels and metric in ("ham_lost", "spam_missed"):
        raise UsageError(
            f"{metric} needs a label named spam",
            f"{_NAME_THE_SPAM_LABEL}, or choose another --metric",
        )
    parts = splits.split(matrix.y, matrix.groups, splitting)
    if not _is_usable(parts, matrix) or (splitting.test and not parts.test.any()):
        raise BadDataError(
            "too few different messages to split as asked", "hold out a larger share, or add mail"
        )
    validation = Validation(Folds(matrix, parts, choices), jobs)
    rows = validation.sweep(sorted({float(k) for k in grid}))
    best = sweep.best(rows, metric)
    test = validation.test(best.k) if splitting.test else None
    return Sweep(rows, best, test, _edge_notes(grid, best.k))


def _is_usable(parts: splits.Split, matrix: Matrix) -> bool:
    """Return whether every fold has mail to train on and to score, and two labels are scored."""
    if not parts.validation or not can_validate(matrix, least=2):
        return False
    for held_out in parts.validation:
        trained_on = ~held_out & ~parts.test
        if not (held_out.any() and trained_on.any()):
            return False
    return len(np.unique(matrix.y[np.any(parts.validation, axis=0)])) >= 2


def _edge_notes(grid: Sequence[float], k: float) -> list[str]:
    if k == 0 or min(grid) == max(grid) or min(grid) < k < max(grid):
        return []
    way = "smaller" if k == min(grid) else "larger"
    return [f"The best k, {k:g}, is at the edge of the grid: try {way} values with tune-k -k."]


def can_validate(matrix: Matrix, least: int = LEAST_MESSAGES) -> bool:
    """Return whether there is enough mail to cross-validate, not counting copies."""
    sizes = splits.distinct(matrix.y, matrix.groups).tolist()
    return readiness.can_validate(dict(zip(matrix.labels, sizes, strict=True)), least)


def held_out_scores(matrix: Matrix, jobs: int | None = None) -> Floats:
    """Score each message with a model that saw neither it nor its copies, for `audit`.

    The result is the log odds of spam. If no label is spam, it is the log odds against the
    message's own label.
    """
    if not can_validate(matrix, least=2):
        raise BadDataError(
            "an audit needs at least two different messages of two labels", "add mail"
        )
    parts = splits.split(matrix.y, matrix.groups, Splitting())
    k = Validation(Folds(matrix, parts), jobs).least_loss(DEFAULT_GRID)
    folds = Folds(matrix, parts, most_messages=len(matrix) * len(parts.validation))
    validation = Validation(folds, jobs)
    if folds.spam is None:
        joints = validation.log_joints(k)
        is_own_label = folds.y[:, None] == np.arange(joints.shape[1])
        others = np.logaddexp.reduce(np.where(is_own_label, -np.inf, joints), axis=1)
        log_odds = np.nan_to_num(others - joints[is_own_label], posinf=1e6, neginf=-1e6)
    else:
        log_odds = calibrate.fitted_log_odds(validation.predictors(k), folds.is_spam)
    in_matrix_order = np.empty(len(matrix))
    in_matrix_order[folds.messages] = log_odds
    return in_matrix_order
