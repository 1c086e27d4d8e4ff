"""Make a model from counted mail: choose k, calibrate, refine, and say what to expect."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from nbspam.bayes.naive import DEFAULT_K, MAX_K
from nbspam.errors import BadDataError, UsageError
from nbspam.labels import SPAM
from nbspam.model import readiness, updates
from nbspam.model.calibration import Calibration, Cutoffs, Formula, Sums
from nbspam.model.model import Choices, Model
from nbspam.model.readiness import LEAST_MESSAGES
from nbspam.tokenizer import Tokenizer
from nbspam.training import calibrate, heldout, periods, splits
from nbspam.training import sweep as k_sweep
from nbspam.training.arrays import Floats
from nbspam.training.forecast import Forecast
from nbspam.training.matrix import Matrix
from nbspam.training.metrics import Rate
from nbspam.training.splits import Splitting
from nbspam.training.svm import refine
from nbspam.training.sweep import SweepRow, Validation

_NAME_SPAM = "name the label that is spam with --spam-label"


class Fitted(NamedTuple):
    """A model, remarks for the user, and how its score did on held-out mail, if that is known."""

    model: Model
    notes: list[str]
    held_out: Forecast | None
    look_wrong: int = 0  # messages whose held-out score was very sure of the other label

    @property
    def expected(self) -> dict[str, Rate] | None:
        """The rates of the model's verdicts on held-out mail."""
        return self.held_out.rates(self.model.cutoffs) if self.held_out else None


class Sweep(NamedTuple):
    """A row for each k tried."""

    rows: list[SweepRow]
    best: SweepRow
    test: SweepRow | None  # the winner on the test part, if one was held back
    notes: list[str]
    validation: Validation


def check_choices(choices: Choices) -> None:
    """Refuse choices that no model could have. Call it before reading any mail."""
    _check_ks([] if choices.k is None else [choices.k])
    Cutoffs().overridden(choices.ham_cutoff, choices.spam_cutoff)
    budget = choices.max_ham_loss
    if budget is not None and (choices.spam_cutoff is not None or not 0 <= budget <= 1):
        raise UsageError(
            "--max-ham-loss is a share such as 0.001", "give it in place of --spam-cutoff"
        )


def check_sweep(grid: Sequence[float], splitting: Splitting, metric: str) -> None:
    """Refuse a comparison of k that cannot be made. Call it before reading any mail."""
    splitting.check()
    _check_ks(grid)
    if not grid or metric not in k_sweep.METRICS:
        raise UsageError(
            "nothing to try",
            f"give at least one k, and a metric from: {', '.join(k_sweep.METRICS)}",
        )


def fit(
    matrix: Matrix,
    tokenizer: Tokenizer,
    choices: Choices,
    jobs: int | None = None,
    sweep: Sweep | None = None,
) -> Fitted:
    """Fit a model on all the mail. With a `sweep`, use its best k and its split."""
    if SPAM not in matrix.labels and choices.max_ham_loss is not None:
        raise UsageError("--max-ham-loss needs a label named spam", _NAME_SPAM)
    k = sweep.best.k if sweep else choices.k
    model = Model(*matrix.stored(), DEFAULT_K if k is None else k, tokenizer=tokenizer)
    model.choices = choices
    model.cutoffs = Cutoffs().overridden(choices.ham_cutoff, choices.spam_cutoff)
    notes, held_out, look_wrong = [], None, 0
    if can_validate(matrix):
        validation = sweep.validation if sweep else Validation.by_folds(matrix, choices, jobs)
        if k is None:
            model.k = validation.least_loss(k_sweep.DEFAULT_GRID)
        if validation.spam is not None:
            held_out = _fit_score(model, validation, periods.advice_on(matrix).late_share)
            look_wrong = held_out.look_wrong()
            if choices.max_ham_loss is not None:
                notes += _keep_budget(model, held_out, choices.max_ham_loss)
            held_out = held_out.of_newest(matrix.times_of(validation.messages))
    elif not sweep:
        fallback = f"using the default k = {DEFAULT_K}" if k is None else "using the k given"
        notes.append(
            f"Too few messages to validate ({LEAST_MESSAGES} different ones of each label are "
            f"needed): {fallback}, with no calibration, refinement or fitted cut-off."
        )
    updates.prune(model)
    return Fitted(model, notes, held_out, look_wrong)


def tune(
    matrix: Matrix,
    grid: Sequence[float],
    splitting: Splitting,
    metric: str,
    jobs: int | None = None,
) -> Sweep:
    """Try each k on held-out mail."""
    if SPAM not in matrix.labels and metric in ("ham_lost", "spam_missed"):
        raise UsageError(
            f"{metric} needs a label named spam", f"{_NAME_SPAM}, or choose another --metric"
        )
    parts = splits.split(matrix.y, matrix.groups, splitting)
    sides = [side for part in parts.validation for side in (part, ~part & ~parts.test)]
    if (
        not can_validate(matrix, 2)
        or not sides
        or not all(map(np.any, sides))
        or len(np.unique(matrix.y[np.any(parts.validation, axis=0)])) < 2
        or (splitting.test and not parts.test.any())
    ):
        raise BadDataError(
            "too few different messages to split as asked", "hold out a larger share, or add mail"
        )
    validation = Validation(matrix, parts, jobs)
    rows = validation.sweep(sorted(set(map(float, grid))))
    best = k_sweep.best(rows, metric)
    test = validation.test(best.k) if splitting.test else None
    return Sweep(rows, best, test, _edge_notes(grid, best.k), validation)


def can_validate(matrix: Matrix, least: int = LEAST_MESSAGES) -> bool:
    """Whether there is enough mail, not counting copies."""
    sizes = dict(zip(matrix.labels, splits.distinct(matrix.y, matrix.groups).tolist(), strict=True))
    return readiness.can_validate(sizes, least)


def _check_ks(ks: Iterable[float]) -> None:
    for k in ks:
        if not 0 <= k <= MAX_K:
            raise UsageError(f"k cannot be {k}", f"give a number from 0 to {MAX_K}")


def _fit_score(model: Model, validation: Validation, late_share: float) -> Forecast:
    """Fit what the verdict needs on top of the counts."""
    sections, ngrams = validation.sections(model.k), None
    if model.choices.refine:
        model.svm, refined = refine(validation)
        sections[:, Sums._fields.index("refined")], ngrams = refined[:-1], refined[-1]
    whole, routeless = (heldout.predictors(sections, ngrams, route) for route in (True, False))
    if model.choices.prunes:  # see `Model.note_pruned`
        unknown = Calibration._fields.index("unknown")
        whole[:, unknown] = routeless[:, unknown] = 0
    model.formula = calibrate.fit_formula(whole, validation.is_spam, late_share)
    if np.array_equal(whole, routeless):
        # Mail with no route has no real headers. The second map would go by the subject, and err.
        model.formula = Formula(model.formula.usual)
    model.calibrated = True
    return Forecast.of(model.formula, whole, routeless, validation.is_spam)


def _keep_budget(model: Model, held_out: Forecast, budget: float) -> list[str]:
    """Set the spam cut-off by the share of ham that may be called spam. Returns notes."""
    cutoff, ham = held_out.spam_cutoff(budget), int(np.sum(~held_out.is_spam))
    notes = []
    if budget * ham < 1:
        cutoff = max(cutoff, Cutoffs().spam)
        notes.append(
            f"{ham} ham messages are too few to show a loss of {budget:g}: "
            "the spam cut-off lies above them all, and no lower than the default."
        )
    model.cutoffs = Cutoffs().overridden(None, cutoff).overridden(model.choices.ham_cutoff, None)
    return notes


def _edge_notes(grid: Sequence[float], k: float) -> list[str]:
    if k == 0 or (k == min(grid)) == (k == max(grid)):
        return []
    way = "smaller" if k == min(grid) else "larger"
    return [f"The best k, {k:g}, is at the edge of the grid: try {way} values with tune-k -k."]


def held_out_scores(matrix: Matrix, jobs: int | None = None) -> Floats:
    """Each message's log odds of spam or, if no label is spam, against its own label.

    They are from a model that saw neither the message nor its copies.
    """
    if not can_validate(matrix, 2):
        raise BadDataError(
            "an audit needs at least two different messages of two labels", "add mail"
        )
    parts = splits.split(matrix.y, matrix.groups, splits.Splitting())
    k = Validation(matrix, parts, jobs).least_loss(k_sweep.DEFAULT_GRID)
    validation = Validation(matrix, parts, jobs, most_messages=len(matrix) * len(parts.validation))
    if validation.spam is None:
        joints = np.vstack([fold.log_joints(k) for fold in validation.folds])
        is_own = validation.y[:, None] == np.arange(joints.shape[1])
        others = np.logaddexp.reduce(np.where(is_own, -np.inf, joints), axis=1)
        found = np.nan_to_num(others - joints[is_own], posinf=1e6, neginf=-1e6)
    else:
        predictors = validation.predictors(k)
        found = predictors @ np.array(calibrate.fit(predictors, validation.is_spam))
    scores = np.empty(len(matrix))
    scores[validation.messages] = found
    return scores
