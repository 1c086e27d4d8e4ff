"""Which implied lessons are probably wrong, by the word of a model that has not seen them.

Two things count: what a message says, and how many others from the same place seem wrong. So an
odd message in a clean folder is learned, and the same one in an inbox full of opened spam is not.
Each of the two is estimated from the other in turn, which is expectation maximisation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.labels import HAM, SPAM
from nbspam.training.arrays import Flags, Floats, Ints, sums
from nbspam.training.calibrate import probabilities
from nbspam.training.heldout import spam_weights
from nbspam.training.matrix import CountArrays, Matrix
from nbspam.verdict.doubt import MOST_DOUBT
from nbspam.verdict.readiness import lacking

_K = 0.3
_ROUNDS = 4  # of counting again without what is set aside
_STEPS = 12  # of estimating, in each round
# A place is taken to have so many more lessons, right and wrong, so that a few cannot condemn it.
_MORE_RIGHT, _MORE_WRONG = 5, 0.5
_PRIOR_PRECISION = 0.3  # of the logistic regression's coefficients
_MESSAGES_PER_STEP = 2000  # keeps numpy's scratch small
# Spam that is taught as ham outscores other spam half of the time, so twice that rate is its share.
# Spam that was missed scores lower than most, which is why this is more than 2.
_WRONG_PER_OVERLAP = 3


class Doubts(NamedTuple):
    """What to leave out of a fit."""

    aside: Flags  # (messages,) the held-back folders' messages among them
    scores: Floats  # (messages,) the probability that each is spam
    folders: list[str]  # those that are mostly spam


def find(matrix: Matrix, implied: Sequence[bool], folders: Sequence[str]) -> Doubts:
    """Judge the implied lessons. `folders` names each message's, or is "" for none to hold back."""
    is_implied = np.array(implied, bool)
    is_spam = np.array([label == SPAM for label in matrix.labels])[matrix.y]
    nothing = Doubts(np.zeros(len(matrix), bool), is_spam.astype(float), [])
    if not is_implied.any() or not _is_enough(is_spam):
        return nothing
    names, folder_of = np.unique(folders, return_inverse=True)
    places = 2 * folder_of + is_spam

    aside = nothing.aside
    evidence = _held_out_evidence(matrix, is_spam, ~aside)
    overlap = _overlap(evidence[:, 0], is_spam)
    most_wrong = _WRONG_PER_OVERLAP * _wrong_shares(overlap, is_implied, places)
    # To start with, ham is in doubt if it is more like spam than some of the spam is.
    like_spam = evidence[:, 0] > np.quantile(evidence[is_spam, 0], 0.25)
    scores = (is_spam | (is_implied & like_spam)).astype(float)
    for round_ in range(_ROUNDS):
        if round_:
            evidence = _held_out_evidence(matrix, is_spam, ~aside)
        scores = _estimate(evidence, scores, is_spam, is_implied, places, most_wrong)
        before, aside = aside, np.abs(scores - is_spam) >= MOST_DOUBT
        if (aside == before).all() or not _is_enough(is_spam[~aside]):
            break

    may_hold = is_implied & ~is_spam & (names != "")[folder_of]
    held = may_hold & (np.minimum(_wrong_shares(scores, is_implied, places), most_wrong) > 0.5)
    aside = aside | held
    if not _is_enough(is_spam[~aside]):
        return nothing
    return Doubts(aside, scores, names[np.unique(folder_of[held])].tolist())


def _is_enough(is_spam: Flags) -> bool:
    return not lacking({SPAM: int(is_spam.sum()), HAM: int((~is_spam).sum())})


def _held_out_evidence(matrix: Matrix, is_spam: Flags, counted: Flags) -> Floats:
    """The mean weight and mean cubed weight of each message's tokens, of shape (messages, 2).

    The weights come from all the counted mail but that message and its copies. Copies are counted
    once, so leaving them out takes one off each count.
    """
    once, own = [], []
    for side in (~is_spam, is_spam):
        members = np.flatnonzero(counted & side)
        groups, firsts = np.unique(matrix.groups[members], return_index=True)
        once.append(matrix.count(np.isin(np.arange(len(matrix)), members[firsts])))
        own.append(np.isin(matrix.groups, groups))
    totals = np.array([each.messages.sum() for each in once])
    holding = np.array([each.holding.sum(axis=0, dtype=np.int32) for each in once])

    evidence = np.zeros((len(matrix), 2))
    for in_ham, in_spam in np.ndindex(2, 2):
        messages = np.flatnonzero((own[0] == in_ham) & (own[1] == in_spam))
        if not len(messages):
            continue
        others = np.maximum(holding - np.array([[in_ham], [in_spam]], np.int32), 0)
        weights, is_known = spam_weights(CountArrays(totals, others), 1, _K), others.any(axis=0)
        for some in np.array_split(messages, len(messages) // _MESSAGES_PER_STEP + 1):
            tokens, lengths = matrix.tokens_of(some), matrix.lengths[some]
            each, known = weights[tokens], sums(is_known[tokens], lengths)
            for column, values in enumerate([each, each * each * each]):
                evidence[some, column] = sums(values, lengths) / (known + 5)
    return evidence


def _overlap(evidence: Floats, is_spam: Flags) -> Floats:
    """For ham, the share of the spam that looks less like spam than it; for spam, the reverse."""
    ham, spam = np.sort(evidence[~is_spam]), np.sort(-evidence[is_spam])
    return np.where(
        is_spam,
        1 - np.searchsorted(ham, evidence, "right") / len(ham),
        1 - np.searchsorted(spam, -evidence, "right") / len(spam),
    )


def _estimate(
    evidence: Floats,
    scores: Floats,
    is_spam: Flags,
    is_implied: Flags,
    places: Ints,
    most_wrong: Floats,
) -> Floats:
    """Better probabilities of spam than `scores`. A deliberate lesson's stays at 0 or 1."""
    standard = (evidence - evidence.mean(axis=0)) / (evidence.std(axis=0) + 1e-9)
    x = np.column_stack([standard, np.full(len(standard), 5)])
    w = np.zeros(x.shape[1])
    for step in range(_STEPS):
        for _ in range(8 if step == 0 else 2):
            p = probabilities(x @ w)
            curvature = (x.T * (p * (1 - p))) @ x + _PRIOR_PRECISION * np.eye(len(w))
            w -= np.linalg.solve(curvature, x.T @ (p - scores) + _PRIOR_PRECISION * w)
        by_content = x @ w - _logit(scores.mean())
        wrong = _logit(
            np.minimum(_wrong_shares(np.abs(scores - is_spam), is_implied, places), most_wrong)
        )
        by_place = np.where(is_spam, -wrong, wrong)
        scores = np.where(is_implied, probabilities(by_content + by_place), is_spam)
    return scores


def _wrong_shares(wrong: Floats, chosen: Flags, places: Ints) -> Floats:
    """For each message, the share of the chosen lessons from its place that are wrong."""
    lessons = np.bincount(places, chosen) + _MORE_RIGHT + _MORE_WRONG
    shares: Floats = (np.bincount(places, wrong * chosen) + _MORE_WRONG) / lessons
    return shares[places]


def _logit(shares: Floats) -> Floats:
    return np.log(shares / (1 - shares))
