"""Which implied lessons are probably wrong, by the word of a model that has not seen them.

Two things count: what a message says, and how many others from the same place seem wrong. So an
odd message in a clean folder is learned, and the same one in an inbox full of opened spam is not.
Each of the two is estimated from the other in turn, which is expectation maximisation.
docs/first-month.md describes it for users.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from nbspam.labels import HAM, SPAM
from nbspam.model.corrections import MOST_DOUBT
from nbspam.model.readiness import lacking
from nbspam.training.arrays import Flags, Floats, Ints, sums
from nbspam.training.calibrate import logistic_regression
from nbspam.training.heldout import spam_weights
from nbspam.training.matrix import BODY, CountArrays, Matrix

_K = 0.3
_ROUNDS = 4  # of counting again without what is set aside
_STEPS = 12  # of estimating, in each round
_PRECISION = 0.3  # of the prior that holds the coefficients near 0
_FEW = 5  # lessons, which say little of their place
_FEW_TOKENS = 5  # added to a message's length, so that a very short one says less
# A place that would lose more than this share of its ham is checked for mail of a new kind.
_LARGE_SHARE = 0.25
# Spam outscores other spam half of the time, which would make this 2. But spam from another
# month, or spam that was missed, does so less often.
_SPAM_PER_OVERLAP = 4
_MESSAGES_AT_ONCE = 2000  # keeps numpy's scratch small


class Doubts(NamedTuple):
    """What to leave out of a fit."""

    excluded: Flags  # (messages,) the held-back folders' messages among them
    folders: list[str]  # those that are mostly spam


def find(matrix: Matrix, implicit: Sequence[bool], folders: Sequence[str]) -> Doubts:
    """Judge the implied lessons. `folders` names each message's, or is "" for none to hold back.

    Nothing is set aside if too little would be left to fit a model.
    """
    is_implied = np.array(implicit, bool)
    is_spam = np.array([label == SPAM for label in matrix.labels])[matrix.y]
    nothing = Doubts(np.zeros(len(matrix), bool), [])
    if not is_implied.any() or not _is_enough(is_spam):
        return nothing
    names, folder_of = np.unique(folders, return_inverse=True)
    doubt = _doubt(matrix, is_spam, is_implied, folder_of)

    filed = is_implied & ~is_spam & (names != "")[folder_of]
    size, spam = np.bincount(folder_of, filed), np.bincount(folder_of, filed & (doubt > 0.5))
    is_held = (spam >= _FEW) & (spam > size / 2)
    excluded = (doubt >= MOST_DOUBT) | (filed & is_held[folder_of])
    return Doubts(excluded, names[is_held].tolist()) if _is_enough(is_spam[~excluded]) else nothing


def _is_enough(is_spam: Flags) -> bool:
    return not lacking({SPAM: int(is_spam.sum()), HAM: int((~is_spam).sum())})


def _doubt(matrix: Matrix, is_spam: Flags, is_implied: Flags, folder_of: Ints) -> Floats:
    """The probability that each lesson is wrong. A place is one folder's lessons of one label."""
    places = 2 * folder_of + is_spam
    implied_ham = is_implied & ~is_spam
    sizes = np.bincount(folder_of, implied_ham)

    @cache
    def most_spam_in(folder: int) -> int:
        overlap = _overlap(matrix, implied_ham & (folder_of == folder), is_spam)
        return round(_SPAM_PER_OVERLAP * overlap * float(sizes[folder]))

    excluded = np.zeros(len(matrix), bool)
    evidence = _held_out_evidence(matrix, is_spam, ~excluded)
    # To start with, ham is in doubt if it is more like spam than a quarter of the spam is.
    doubt: Floats = 1.0 * implied_ham * (evidence[:, 0] > np.quantile(evidence[is_spam, 0], 0.25))
    for done in range(_ROUNDS):
        if done:
            evidence = _held_out_evidence(matrix, is_spam, ~excluded)
        doubt = _estimate(evidence, doubt, is_spam, is_implied, places)
        lost = np.bincount(folder_of, implied_ham & (doubt >= MOST_DOUBT))
        for folder in np.flatnonzero((lost >= _FEW) & (lost > _LARGE_SHARE * sizes)):
            members = np.flatnonzero(implied_ham & (folder_of == folder))
            spammiest_first = members[np.argsort(-evidence[members, 0], kind="stable")]
            doubt[spammiest_first[most_spam_in(folder) :]] = 0
        before, excluded = excluded, doubt >= MOST_DOUBT
        if (excluded == before).all() or not _is_enough(is_spam[~excluded]):
            break
    return doubt


def _overlap(matrix: Matrix, chosen: Flags, is_spam: Flags) -> float:
    """How often a chosen message outscores a spam, by a model of these and the spam alone.

    Wanted mail of a new kind may look more like spam than like the other ham. But unlike spam,
    it can be told from the spam, so its overlap is near 0. Headers are left out, since they can
    tell one month's spam from another's.
    """
    scores = _held_out_evidence(matrix, is_spam, chosen | is_spam, body_only=True)[:, 0]
    outscored = np.searchsorted(np.sort(scores[is_spam]), scores[chosen])
    return float(outscored.mean() / is_spam.sum())


def _held_out_evidence(
    matrix: Matrix, is_spam: Flags, counted: Flags, body_only: bool = False
) -> Floats:
    """The mean weight and mean cubed weight of each message's tokens, of shape (messages, 2).

    The weights come from all the counted mail but that message and its copies. Copies are counted
    once, so leaving them out takes one off each count.
    """
    once, has_copy_in = [], []
    for side in (~is_spam, is_spam):
        members = np.flatnonzero(counted & side)
        groups, firsts = np.unique(matrix.groups[members], return_index=True)
        once.append(matrix.count(np.isin(np.arange(len(matrix)), members[firsts])))
        has_copy_in.append(np.isin(matrix.groups, groups))
    totals = np.array([each.messages.sum() for each in once])
    holding = np.array([each.holding.sum(axis=0, dtype=np.int32) for each in once])

    evidence = np.zeros((len(matrix), 2))
    for in_ham, in_spam in np.ndindex(2, 2):
        messages = np.flatnonzero((has_copy_in[0] == in_ham) & (has_copy_in[1] == in_spam))
        others = np.maximum(holding - np.array([[in_ham], [in_spam]], np.int32), 0)
        weights, is_known = spam_weights(CountArrays(totals, others), 1, _K), others.any(axis=0)
        if body_only:
            weights[matrix.section_of != BODY] = 0
        for start in range(0, len(messages), _MESSAGES_AT_ONCE):
            some = messages[start : start + _MESSAGES_AT_ONCE]
            tokens, lengths = matrix.tokens_of(some), matrix.lengths[some]
            each, known = weights[tokens], sums(is_known[tokens], lengths)
            for column, values in enumerate([each, each * each * each]):
                evidence[some, column] = sums(values, lengths) / (known + _FEW_TOKENS)
    return evidence


def _estimate(
    evidence: Floats, doubt: Floats, is_spam: Flags, is_implied: Flags, places: Ints
) -> Floats:
    """Improve on `doubt`, by Bayes' rule with each place's share of wrong lessons as the prior."""
    standard = (evidence - evidence.mean(axis=0)) / (evidence.std(axis=0) + 1e-9)
    x = np.column_stack([standard, np.full(len(standard), 5)])  # 5 frees the intercept
    lessons = np.bincount(places, is_implied)
    for _ in range(_STEPS):
        truth = np.abs(is_spam - doubt)
        coefficients = logistic_regression(x, truth, np.zeros(x.shape[1]), _PRECISION)
        for_spam = x @ coefficients - logit(truth.mean())
        wrong_share = (np.bincount(places, doubt) + 0.5) / (lessons + _FEW + 0.5)
        against = np.where(is_spam, -for_spam, for_spam) + logit(wrong_share)[places]
        doubt = expit(against) * is_implied
    return doubt
