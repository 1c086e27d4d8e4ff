"""Find the implicit training examples whose labels are probably wrong.

Two things are evidence of a wrong label: the message's score from a model that was not trained on
it, and the noise rate of its group, which is the examples with the same folder and label. So an
unusual message in a clean folder is learned, while the same message in an inbox full of opened
spam is not. Expectation maximisation estimates each of the two from the other in turn.

docs/first-month.md describes this for users.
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
from nbspam.training.matrix import BODY, CountArrays, Matrix
from nbspam.training.summing import spam_weights

_K = 0.3  # The smoothing of the token weights.
_ROUNDS = 4  # Each round counts the tokens again, without the examples that are now excluded.
_STEPS = 12  # The steps of expectation maximisation in each round.
_PRECISION = 0.3  # The strength of the logistic regression's L2 penalty.
_FEW_EXAMPLES = 5  # Fewer examples than this say little about their folder.
_FEW_TOKENS = 5  # This is added to a message's length, so that a very short one has less evidence.
# A folder that would lose more than this share of its ham is checked for mail of a new kind.
_LARGE_SHARE = 0.25
# A folder's share of spam is at most this times its `_overlap`. Spam outscores other spam half of
# the time, which would make the factor 2, but older or harder spam does so less often.
_SPAM_PER_OVERLAP = 4
_MESSAGES_AT_ONCE = 2000  # This keeps numpy's temporary arrays small.


class LabelNoise(NamedTuple):
    """The examples to exclude from training."""

    excluded: Flags  # One flag for each message. It is also set for all the ham of `folders`.
    folders: list[str]  # The folders of supposed ham that turn out to be mostly spam.


def find(matrix: Matrix, implicit: Sequence[bool], folders: Sequence[str]) -> LabelNoise:
    """Decide which of the messages in `matrix` to exclude from training.

    `implicit` says for each message whether its label is implicit feedback. Only those messages can
    be excluded. `folders` has each message's folder, or "" if the folder must never be excluded as
    a whole. Nothing is excluded if too little mail would be left to fit a model.
    """
    is_implicit = np.array(implicit, bool)
    is_spam = np.array([label == SPAM for label in matrix.labels])[matrix.y]
    no_noise = LabelNoise(np.zeros(len(matrix), bool), [])
    if not is_implicit.any() or not _is_enough(is_spam):
        return no_noise
    names, folder_of = np.unique(folders, return_inverse=True)
    p_wrong = _noise_probabilities(matrix, is_spam, is_implicit, folder_of)

    filed = is_implicit & ~is_spam & (names != "")[folder_of]
    size = np.bincount(folder_of, filed)
    spam = np.bincount(folder_of, filed & (p_wrong > 0.5))
    is_held_back = (spam >= _FEW_EXAMPLES) & (spam > size / 2)
    excluded = (p_wrong >= MOST_DOUBT) | (filed & is_held_back[folder_of])
    if not _is_enough(is_spam[~excluded]):
        return no_noise
    return LabelNoise(excluded, names[is_held_back].tolist())


def _is_enough(is_spam: Flags) -> bool:
    return not lacking({SPAM: int(is_spam.sum()), HAM: int((~is_spam).sum())})


def _noise_probabilities(
    matrix: Matrix, is_spam: Flags, is_implicit: Flags, folder_of: Ints
) -> Floats:
    """Return the probability that each example's label is wrong."""
    group_of = 2 * folder_of + is_spam  # Each folder has one group for ham and one for spam.
    implicit_ham = is_implicit & ~is_spam
    sizes = np.bincount(folder_of, implicit_ham)

    @cache
    def most_spam_in(folder: int) -> int:
        overlap = _overlap(matrix, implicit_ham & (folder_of == folder), is_spam)
        return round(_SPAM_PER_OVERLAP * overlap * float(sizes[folder]))

    excluded = np.zeros(len(matrix), bool)
    evidence = _held_out_evidence(matrix, is_spam, ~excluded)
    # The first guess is that ham is mislabelled if it outscores a quarter of the spam.
    outscores_spam = evidence[:, 0] > np.quantile(evidence[is_spam, 0], 0.25)
    p_wrong: Floats = np.where(implicit_ham & outscores_spam, 1.0, 0.0)
    for round_number in range(_ROUNDS):
        if round_number > 0:
            evidence = _held_out_evidence(matrix, is_spam, ~excluded)
        p_wrong = _expectation_maximisation(evidence, p_wrong, is_spam, is_implicit, group_of)
        excluded_per_folder = np.bincount(folder_of, implicit_ham & (p_wrong >= MOST_DOUBT))
        loses_many = excluded_per_folder >= _FEW_EXAMPLES
        for folder in np.flatnonzero(loses_many & (excluded_per_folder > _LARGE_SHARE * sizes)):
            members = np.flatnonzero(implicit_ham & (folder_of == folder))
            spammiest_first = members[np.argsort(-evidence[members, 0], kind="stable")]
            p_wrong[spammiest_first[most_spam_in(folder) :]] = 0
        before, excluded = excluded, p_wrong >= MOST_DOUBT
        if (excluded == before).all() or not _is_enough(is_spam[~excluded]):
            break
    return p_wrong


def _overlap(matrix: Matrix, chosen: Flags, is_spam: Flags) -> float:
    """Return how often a chosen message outscores a spam, by a model of only those two sets.

    Wanted mail of a new kind may look more like spam than like the other ham. But it can still be
    separated from the spam, so its overlap is near 0, while that of real spam is not. Headers are
    left out, because they would also separate one month's spam from another's.
    """
    scores = _held_out_evidence(matrix, is_spam, chosen | is_spam, body_only=True)[:, 0]
    outscored = np.searchsorted(np.sort(scores[is_spam]), scores[chosen])
    return float(outscored.mean() / is_spam.sum())


def _held_out_evidence(
    matrix: Matrix, is_spam: Flags, counted: Flags, body_only: bool = False
) -> Floats:
    """Return the mean weight and mean cubed weight of each message's tokens, shaped (messages, 2).

    The weights are leave-one-out: they come from the `counted` messages without that message and
    its duplicates. Duplicates are counted once, so leaving them out subtracts one from each count.
    """
    label_counts, has_copy_in = [], []
    for side in (~is_spam, is_spam):
        members = np.flatnonzero(counted & side)
        groups, firsts = np.unique(matrix.groups[members], return_index=True)
        label_counts.append(matrix.count(np.isin(np.arange(len(matrix)), members[firsts])))
        has_copy_in.append(np.isin(matrix.groups, groups))
    totals = np.array([counts.messages.sum() for counts in label_counts])
    holding = np.array([counts.holding.sum(axis=0, dtype=np.int32) for counts in label_counts])

    evidence = np.zeros((len(matrix), 2))
    # Messages are taken in four sets, by whether they or a duplicate were counted in ham and spam.
    for in_ham, in_spam in np.ndindex(2, 2):
        messages = np.flatnonzero((has_copy_in[0] == in_ham) & (has_copy_in[1] == in_spam))
        others = np.maximum(holding - np.array([[in_ham], [in_spam]], np.int32), 0)
        weights, is_known = spam_weights(CountArrays(totals, others), 1, _K), others.any(axis=0)
        if body_only:
            weights[matrix.section_of != BODY] = 0
        for start in range(0, len(messages), _MESSAGES_AT_ONCE):
            batch = messages[start : start + _MESSAGES_AT_ONCE]
            tokens, lengths = matrix.tokens_of(batch), matrix.lengths[batch]
            known = sums(is_known[tokens], lengths)
            token_weights = weights[tokens]
            cubed_weights = token_weights * token_weights * token_weights
            for column, values in enumerate([token_weights, cubed_weights]):
                evidence[batch, column] = sums(values, lengths) / (known + _FEW_TOKENS)
    return evidence


def _expectation_maximisation(
    evidence: Floats, p_wrong: Floats, is_spam: Flags, is_implicit: Flags, group_of: Ints
) -> Floats:
    """Refine `p_wrong` by Bayes' rule, with each group's noise rate as the prior."""
    standardised = (evidence - evidence.mean(axis=0)) / (evidence.std(axis=0) + 1e-9)
    # The intercept's column holds 5 instead of 1, so that the penalty hardly affects it.
    x = np.column_stack([standardised, np.full(len(standardised), 5)])
    group_sizes = np.bincount(group_of, is_implicit)
    for _ in range(_STEPS):
        p_spam = np.abs(is_spam - p_wrong)
        coefficients = logistic_regression(x, p_spam, np.zeros(x.shape[1]), _PRECISION)
        log_likelihood_ratio = x @ coefficients - logit(p_spam.mean())
        noise_rate = (np.bincount(group_of, p_wrong) + 0.5) / (group_sizes + _FEW_EXAMPLES + 0.5)
        against_label = np.where(is_spam, -log_likelihood_ratio, log_likelihood_ratio)
        log_odds_wrong = against_label + logit(noise_rate)[group_of]
        p_wrong = expit(log_odds_wrong) * is_implicit
    return p_wrong
