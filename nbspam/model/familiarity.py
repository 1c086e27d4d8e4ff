"""Novelty detection: whether a message is like the spam that a model was fitted on.

Cross-validation only shows how a score does on mail like the training mail. On other mail the
calibration means nothing, and that is where the costliest false positives are: the first receipt,
or the first message from a new employer. Such mail shows itself by headers that the model has
never seen in spam.
"""

from typing import Any, NamedTuple

from nbspam.bayes.counts import Counts
from nbspam.labels import SPAM
from nbspam.model.evidence import Evidence, FloatOperations, Value
from nbspam.tokenizer import is_header_token


class Familiarity(NamedTuple):
    """What a model's own spam is like. The defaults are for a model that was never calibrated."""

    # Three in four of the model's held-out spam have at most this `novelty`.
    usual_novelty: float = 0.5
    # Whether the model was fitted on spam with no headers, such as the rows of a table.
    knows_bare_text: bool = True

    def novelty(self, evidence: Evidence[Value], operations: Any = FloatOperations) -> Value:
        """Return the share of a message's header tokens that no training spam had.

        A text with no headers is entirely new to a model of mail, and entirely familiar to a model
        of such texts. `operations` is `numpy` if the evidence is of many messages.
        """
        tokens = evidence.header_tokens
        share = (tokens - evidence.header_tokens_seen_in_spam) / operations.maximum(tokens, 1)
        novelty: Value = operations.where(tokens > 0, share, 0.0 if self.knows_bare_text else 1.0)
        return novelty


def novelty_added_by_pruning(
    counts: Counts, min_count: int | None, max_tokens: int | None
) -> float:
    """Estimate how much newer all spam will look once the rare tokens are dropped from `counts`.

    This is a leave-one-out estimate. If a training message were new, each of its tokens would have
    a count that is lower by one. So the tokens that are just common enough to be kept stand for
    those that new mail would have found, and no longer will.
    """
    if SPAM not in counts.columns:
        return 0.0
    by_label = [column.holding for column in counts.columns.values()]
    totals = [sum(row) for row in zip(*by_label, strict=True)]
    commonest_first = sorted((total for total in totals if total), reverse=True)
    if not commonest_first:
        return 0.0
    rarest_now = commonest_first[-1]
    rarest_kept = min_count or 1
    if max_tokens is not None and max_tokens < len(commonest_first):
        rarest_kept = max(rarest_kept, commonest_first[max_tokens])

    occurrences = lost = 0
    in_spam = counts.columns[SPAM].holding
    for token, spam_count, total in zip(
        counts.vocabulary.in_row_order(), in_spam, totals, strict=True
    ):
        if is_header_token(token):
            occurrences += spam_count
            if rarest_now < total <= rarest_kept:
                lost += spam_count
    return lost / max(occurrences, 1)
