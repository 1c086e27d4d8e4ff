"""Which implied lessons a model that has not seen them disputes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nbspam.labels import SPAM
from nbspam.training import calibrate, fitting, splits
from nbspam.training.arrays import Flags, Floats
from nbspam.training.heldout import HeldOut
from nbspam.training.matrix import Matrix
from nbspam.verdict.doubt import DISPUTED_HAM, DISPUTED_SPAM

_K = 0.1
_ROUNDS = 3


class Doubts(NamedTuple):
    """What to leave out of a fit."""

    aside: Flags  # (messages,) the held-back folders' messages among them
    scores: Floats  # (messages,) by a model that saw neither the message nor its copies
    folders: list[str]  # those that are mostly spam


def find(matrix: Matrix, implied: Sequence[bool], folders: Sequence[str]) -> Doubts:
    """Judge the implied lessons. `folders` names each message's, or is "" for none to hold back."""
    is_implied = np.array(implied, bool)
    aside, scores = np.zeros(len(matrix), bool), np.full(len(matrix), 0.5)
    if SPAM not in matrix.labels or not is_implied.any() or not fitting.can_validate(matrix):
        return Doubts(aside, scores, [])
    spam = matrix.labels.index(SPAM)
    is_spam = matrix.y == spam
    parts = splits.split(matrix.y, matrix.groups, splits.Splitting()).validation
    order = np.argsort(np.concatenate([np.flatnonzero(part) for part in parts]))
    for _ in range(_ROUNDS):
        folds = [
            HeldOut(matrix, np.flatnonzero(part), matrix.count(~part & ~aside), spam)
            for part in parts
        ]
        predictors = np.vstack([fold.predictors(_K) for fold in folds])[order]
        fitted = calibrate.fit(predictors[~aside], is_spam[~aside])
        scores = calibrate.probabilities(predictors @ np.array(fitted))
        aside = is_implied & np.where(is_spam, scores < DISPUTED_SPAM, scores >= DISPUTED_HAM)
    return Doubts(aside, scores, [])
