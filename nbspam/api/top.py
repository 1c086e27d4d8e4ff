"""A model as a table of tokens, the most telling first."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from math import inf, log
from typing import NamedTuple

from nbspam.api.classifier import Classifier
from nbspam.bayes.naive import estimate
from nbspam.errors import BadModelError, UsageError
from nbspam.labels import SPAM
from nbspam.model.explanation import HALDANE_K, standard_error

# Tokens are ranked by the low end of a 95% interval for their weight. That takes Haldane's
# smoothing and not the model's: under a small k, a count of 0 makes any interval vast.
_STANDARD_ERRORS = 1.96


class TokenRow(NamedTuple):
    """A token, and the label that has it most often. None stands for infinite or undefined.

    With spam and one other label, `weight` is for spam, as in an explanation. Otherwise it is for
    `label` against all the rest.
    """

    label: str
    token: str
    counts: dict[str, int]  # of the messages that hold it
    probabilities: dict[str, float | None]  # P(token | label)
    weight: float | None
    standard_error: float | None  # None if there is no useful estimate


def top_tokens(classifier: Classifier, top: int | None = 20, words: bool = False) -> list[TokenRow]:
    """The `top` most telling tokens of each label; with None, all. `words` keeps bare words."""
    return list(each_top_token(classifier, top, words))


def each_top_token(classifier: Classifier, top: int | None, words: bool) -> Iterator[TokenRow]:
    """The most telling tokens of each label, a row at a time."""
    if not isinstance(classifier, Classifier):
        raise UsageError("top_tokens takes a Classifier", "get one from load(), or .classifier")
    if top is not None and top < 0:
        raise UsageError(f"cannot list {top} tokens", "give a number from 0 up, or None for all")
    model = classifier.model
    sizes = model.counts.messages
    if sum(map(bool, sizes.values())) < 2:
        raise BadModelError("the model has no two labels to compare", "teach it another first")

    # Tokens with the same counts have the same row but for their names, and most share theirs.
    alike = defaultdict(list)
    columns = zip(*(column.holding for column in model.counts.columns.values()), strict=True)
    for token, counts in zip(model.counts.vocabulary.in_row_order(), columns, strict=True):
        if token and not (words and b":" in token):
            alike[counts].append(token)
    groups = defaultdict(list)
    for counts, tokens in alike.items():
        row = _row(dict(zip(sizes, counts, strict=True)), sizes, model.k)
        groups[row.label].append((_rank(row, sizes), sorted(tokens), row))

    for label in sizes:
        rows = (
            TokenRow(label, token.decode(), dict(row.counts), dict(row.probabilities), *row[4:])
            for _, tokens, row in sorted(groups[label])
            for token in tokens
        )
        yield from islice(rows, top)


def _row(counts: dict[str, int], sizes: dict[str, int], k: float) -> TokenRow:
    label = max(sizes, key=lambda y: counts[y] / (sizes[y] or inf))
    probabilities = {y: estimate(counts[y], n, k) if n + k else None for y, n in sizes.items()}
    favoured = SPAM if SPAM in sizes and len(sizes) == 2 else label
    cells = _table(favoured, counts, sizes)
    weight = _log_odds_ratio([cell + k for cell in cells]) if min(cells) + k else None
    return TokenRow(label, "", counts, probabilities, weight, standard_error(cells, k))


def _rank(row: TokenRow, sizes: dict[str, int]) -> tuple[bool, float]:
    """Sorts the most telling first, and those seen once last."""
    cells = [cell + HALDANE_K for cell in _table(row.label, row.counts, sizes)]
    margin = _STANDARD_ERRORS * (standard_error(cells, 0) or 0)
    return sum(row.counts.values()) == 1, margin - _log_odds_ratio(cells)


def _table(label: str, counts: dict[str, int], sizes: dict[str, int]) -> list[int]:
    """Messages of `label` with the token and without it, and then the same for the rest."""
    ours, theirs = counts[label], sum(counts.values()) - counts[label]
    return [ours, sizes[label] - ours, theirs, sum(sizes.values()) - sizes[label] - theirs]


def _log_odds_ratio(cells: list[float]) -> float:
    a, b, c, d = map(log, cells)
    return a - b - c + d
