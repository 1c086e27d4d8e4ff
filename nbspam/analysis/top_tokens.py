"""List a model's tokens with their counts and weights, the most informative first."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from math import inf, log
from typing import NamedTuple

from nbspam.bayes.naive import estimate
from nbspam.errors import BadModelError
from nbspam.labels import SPAM
from nbspam.model.explanation import HALDANE_K, standard_error
from nbspam.model.model import Model

# Tokens are ranked by the low end of a 95% confidence interval for their weight. The interval uses
# Haldane's smoothing, because with the model's own small k a count of 0 would make it huge.
_STANDARD_ERRORS = 1.96


class TokenRow(NamedTuple):
    """What a model has learned about one token.

    Attributes
    ----------
    label : str
        The label whose messages have the token most often, as a share of their number.
    token : str
        The token.
    counts : dict of str to int
        For each label, the number of its messages that have the token.
    probabilities : dict of str to float or None
        For each label, the smoothed estimate of P(token | label). None if it is undefined.
    weight : float or None
        The log odds ratio that the token's presence adds. With spam and one other label it is for
        spam, and otherwise for `label` against all the rest. None if it is infinite.
    standard_error : float or None
        The standard error of `weight`. None if there is no useful estimate.

    Examples
    --------
    >>> import nbspam
    >>> classifier = nbspam.Classifier()
    >>> outcomes = classifier.learn("prize", "spam"), classifier.learn("lunch", "ham")
    >>> row = nbspam.top_tokens(classifier, top=1, words=True)[0]
    >>> row.token, row.counts
    ('lunch', {'ham': 1, 'spam': 0})
    """

    label: str
    token: str
    counts: dict[str, int]
    probabilities: dict[str, float | None]
    weight: float | None
    standard_error: float | None


def ranked_tokens(model: Model, limit: int | None, words_only: bool) -> Iterator[TokenRow]:
    """Yield the `limit` most informative tokens of each label, or all of them if it is None.

    Raises `BadModelError` unless the model has messages of at least two labels.
    """
    messages = model.counts.messages
    if len([count for count in messages.values() if count]) < 2:
        raise BadModelError("the model has no two labels to compare", "teach it another first")

    # Most tokens have the same counts as many others, so a row is computed once for each group.
    tokens_by_counts = defaultdict(list)
    all_counts = zip(*(column.holding for column in model.counts.columns.values()), strict=True)
    for token, counts in zip(model.counts.vocabulary.in_row_order(), all_counts, strict=True):
        if token and not (words_only and b":" in token):
            tokens_by_counts[counts].append(token)
    groups_by_label = defaultdict(list)
    for counts, tokens in tokens_by_counts.items():
        row = _unnamed_row(dict(zip(messages, counts, strict=True)), messages, model.k)
        groups_by_label[row.label].append((_rank(row, messages), sorted(tokens), row))

    for label in messages:
        rows = (
            TokenRow(
                label=label,
                token=token.decode(),
                counts=dict(row.counts),
                probabilities=dict(row.probabilities),
                weight=row.weight,
                standard_error=row.standard_error,
            )
            for _, tokens, row in sorted(groups_by_label[label])
            for token in tokens
        )
        yield from islice(rows, limit)


def _unnamed_row(counts: dict[str, int], messages: dict[str, int], k: float) -> TokenRow:
    """Return the row for any token with these counts. `messages` has each label's total."""
    top_label = max(messages, key=lambda label: counts[label] / (messages[label] or inf))
    probabilities = {
        label: estimate(counts[label], total, k) if total + k > 0 else None
        for label, total in messages.items()
    }
    favoured = SPAM if SPAM in messages and len(messages) == 2 else top_label
    cells = _contingency_table(favoured, counts, messages)
    weight = _log_odds_ratio([cell + k for cell in cells]) if min(cells) + k > 0 else None
    return TokenRow(top_label, "", counts, probabilities, weight, standard_error(cells, k))


def _rank(row: TokenRow, messages: dict[str, int]) -> tuple[bool, float]:
    """Return a sort key that puts the most informative tokens first, and those seen once last."""
    cells = [cell + HALDANE_K for cell in _contingency_table(row.label, row.counts, messages)]
    lower_bound = _log_odds_ratio(cells) - _STANDARD_ERRORS * (standard_error(cells, 0) or 0)
    seen_once = sum(row.counts.values()) == 1
    return seen_once, -lower_bound


def _contingency_table(label: str, counts: dict[str, int], messages: dict[str, int]) -> list[int]:
    """Count the messages of `label` with and without the token, and then those of other labels."""
    others = sum(messages.values()) - messages[label]
    others_with_token = sum(counts.values()) - counts[label]
    return [
        counts[label],
        messages[label] - counts[label],
        others_with_token,
        others - others_with_token,
    ]


def _log_odds_ratio(cells: list[float]) -> float:
    with_token, without_token, others_with, others_without = cells
    return log(with_token) - log(without_token) - log(others_with) + log(others_without)
