"""Change a model in place: learn, forget and prune."""

from array import array
from collections import Counter
from collections.abc import Collection
from itertools import compress
from math import fsum
from typing import Literal

from nbspam import labels
from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts
from nbspam.bayes.vocabulary import Vocabulary, blob_of, reordered
from nbspam.labels import HAM, SPAM
from nbspam.tokenizers import Features
from nbspam.verdict import corrections
from nbspam.verdict.corrections import Corrections
from nbspam.verdict.evidence import Weigher
from nbspam.verdict.model import Model
from nbspam.verdict.scoring import Scorer

Outcome = Literal["learned", "moved", "known"]


def learn(model: Model, features: Features, label: str) -> Outcome:
    """Count a message under `label`, and under no other. All its copies move together."""
    tokens = features.token_set()
    identity = ledger.digest(tokens)
    filed = model.ledger.copies(identity)
    if filed.keys() == {label}:
        return "known"
    labels.check_count(len(model.counts.columns.keys() | {label}))
    copies = sum(filed.values()) or 1
    _undo_correction(model, tokens, identity)
    # Judged before it is counted, as the next message like it will be.
    scorer = Scorer(model)
    is_correction = scorer.ready and _falls_short(scorer, features, label)
    # Adding first keeps the tokens in the vocabulary, and so keeps their refined weights.
    model.counts.add(tokens, label, copies - filed.pop(label, 0))
    model.ledger.record(identity, label, copies)
    _remove(model, tokens, identity, filed)
    if model.refinement:
        weights = model.refinement.weights
        weights.extend([0.0] * (model.counts.row_count - len(weights)))
    if is_correction:
        _remember(model, features, identity, label == SPAM)
    return "moved" if filed else "learned"


def forget(model: Model, features: Features) -> bool:
    """Take back every copy of a message. False if the model does not hold it."""
    tokens = features.token_set()
    identity = ledger.digest(tokens)
    filed = model.ledger.copies(identity)
    if filed:
        _undo_correction(model, tokens, identity)
        _remove(model, tokens, identity, filed)
    return bool(filed)


def _remove(
    model: Model, tokens: Collection[bytes], identity: bytes, filed: dict[str, int]
) -> None:
    counts = model.counts
    for label, copies in filed.items():
        counts.remove(tokens, label, copies)
        model.ledger.record(identity, label, 0)
    # A label goes with its last message, except that a spam filter always has its two.
    kept = {label for label, messages in counts.messages.items() if messages}
    if kept <= {HAM, SPAM}:
        kept = {HAM, SPAM}
    elif model.calibration:
        kept.add(SPAM)
    for label in kept:
        counts.add_label(label)
    counts.columns = {label: column for label, column in counts.columns.items() if label in kept}


def _falls_short(scorer: Scorer, features: Features, label: str) -> bool:
    """Whether a message's score is not well past its label's cut-off."""
    model = scorer.model
    if SPAM not in model.counts.columns:
        return False
    log_odds = scorer.spam_log_odds(features)
    log_odds += model.corrections.shift(features.sections().written(), log_odds, model.cutoffs)
    return bool(corrections.shortfall(log_odds, label == SPAM, model.cutoffs))


def _remember(model: Model, features: Features, identity: bytes, is_spam: bool) -> None:
    """A new correction replaces those that said the opposite of this message."""
    if written := features.sections().written():
        matches = model.corrections.matches(written)
        opposed = {
            each.digest for each, strength in matches if each.is_spam != is_spam and strength == 1
        }
        kept = [each for each in model.corrections.each if each.digest not in opposed]
        new = corrections.correction_of(identity, written, is_spam, model.counts)
        model.corrections = Corrections([*kept, new])


def _undo_correction(model: Model, tokens: Collection[bytes], identity: bytes) -> None:
    model.corrections = model.corrections.without(identity)
    if model.refinement and (step := model.refinement.steps.pop(identity, 0)):
        # Format 1 shared a step among the tokens in proportion to their weights.
        rows = model.counts.rows(tokens)
        sizes = list(map(abs, Weigher(model).spam_weights(rows)))
        total = fsum(sizes) or 1.0
        for row, size in zip(rows, sizes, strict=True):
            model.refinement.weights[row] -= step * size / total


def prune(model: Model, min_count: int, max_tokens: int | None) -> int:
    """Drop tokens seen in fewer than `min_count` messages, then the rarest over `max_tokens`."""
    blob, runs = model.counts.vocabulary.merged()
    columns = model.counts.columns
    holdings = [reordered(column.holding, runs) for column in columns.values()]
    totals = list(map(sum, zip(*holdings, strict=True)))
    keep = [total >= min_count for total in totals]
    if max_tokens is not None:
        for row in sorted(range(len(totals)), key=totals.__getitem__, reverse=True)[max_tokens:]:
            keep[row] = False

    for column, holding in zip(columns.values(), holdings, strict=True):
        column.holding = array("I", compress(holding, keep))
        column.histogram = Counter(filter(None, column.holding))
    if model.refinement:
        model.refinement.weights = array(
            "d", compress(reordered(model.refinement.weights, runs), keep)
        )
    model.counts = Counts(Vocabulary(blob_of(list(compress(blob.split(b"\n")[1:], keep)))), columns)
    # The share of a message's tokens that are unknown no longer means what it did.
    if not all(keep) and model.calibration:
        model.calibration = model.calibration._replace(unknown=0.0)
    model.pruned += keep.count(False)
    return keep.count(False)
