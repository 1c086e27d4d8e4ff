"""Change a model in place: count a message, take one out, and prune."""

from array import array
from collections import Counter
from collections.abc import Collection
from itertools import compress

from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts
from nbspam.bayes.vocabulary import Vocabulary, blob_of, reordered
from nbspam.labels import HAM, SPAM
from nbspam.tokenizers import Features
from nbspam.verdict import corrections
from nbspam.verdict.corrections import Corrections
from nbspam.verdict.model import Model


def count(model: Model, tokens: Collection[bytes], label: str, copies: int) -> None:
    """Add copies of a message to a label, or take out as many of them as the label holds."""
    counts, digest = model.counts, ledger.digest(tokens)
    held = model.ledger.copies(digest).get(label, 0)
    if copies > 0:
        counts.add(tokens, label, copies)
    elif copies < 0 and held:
        counts.remove(tokens, label, min(-copies, held))
        model.corrections = model.corrections.without(digest)
    model.ledger.record(digest, label, max(held + copies, 0))
    if model.refinement:
        weights = model.refinement.weights
        weights.extend([0.0] * (counts.row_count - len(weights)))

    # A label goes with its last message, except that a spam filter always has its two.
    kept = {label for label, messages in counts.messages.items() if messages}
    if kept <= {HAM, SPAM}:
        kept = {HAM, SPAM}
    elif model.calibration:
        kept.add(SPAM)
    for label in kept:
        counts.add_label(label)
    counts.columns = {label: column for label, column in counts.columns.items() if label in kept}


def relabel(model: Model, tokens: Collection[bytes], label: str | None) -> set[str]:
    """Hold all the messages that have these tokens under `label`, or none. Gives their old ones."""
    held = model.ledger.copies(ledger.digest(tokens))
    misfiled = {old: copies for old, copies in held.items() if old != label}
    if label and (misfiled or not held):
        count(model, tokens, label, sum(misfiled.values()) or 1)
    for old, copies in misfiled.items():
        count(model, tokens, old, -copies)
    return set(held)


def correct(model: Model, features: Features, label: str) -> None:
    """A new correction replaces those that said the opposite of this message."""
    if SPAM in model.counts.columns and (written := features.sections().written()):
        is_spam, digest = label == SPAM, ledger.digest(features.token_set())
        matches = model.corrections.matches(written)
        opposed = {
            each.digest for each, strength in matches if each.is_spam != is_spam and strength == 1
        }
        kept = [each for each in model.corrections.each if each.digest not in {digest, *opposed}]
        new = corrections.correction_of(digest, written, is_spam, model.counts)
        model.corrections = Corrections([*kept, new])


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
