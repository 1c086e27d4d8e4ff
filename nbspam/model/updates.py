"""Change a model in place: count a message, take one out, and prune."""

from array import array
from collections import Counter
from collections.abc import Collection
from itertools import compress

from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts, Vocabulary, blob_of, reordered
from nbspam.labels import HAM, SPAM
from nbspam.model.calibration import logit
from nbspam.model.corrections import Correction, Traits
from nbspam.model.model import Model
from nbspam.model.origin import Origin
from nbspam.tokenizer import Features

# Two stray spam on a list whose mail the user has kept must not junk it. It takes four posters.
_VOTE_AGAINST_OWN_HAM = 1 / 4
_LIST_PREFIXES = (b"list:", b"sender:")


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
    if model.svm:
        weights = model.svm.weights
        weights.extend([0.0] * (counts.row_count - len(weights)))

    # A label goes with its last message, except that a spam filter always has its two.
    kept = {label for label, messages in counts.messages.items() if messages}
    if kept <= {HAM, SPAM}:
        kept = {HAM, SPAM}
    elif model.calibrated:
        kept.add(SPAM)
    for label in kept:
        counts.add_label(label)
    counts.columns = {label: column for label, column in counts.columns.items() if label in kept}


def correct(model: Model, features: Features, origin: Origin, label: str, score: float) -> None:
    """Let a message that is counted, and that had this score, speak for mail like it."""
    key = ledger.digest(features.token_set())
    new = Correction.of(key, features, origin, label, logit(score), model.counts)
    if new.is_spam and origin.list and _holds_list_as_ham(model, features):
        new = new._replace(list_vote=_VOTE_AGAINST_OWN_HAM)
    traits = Traits.of(features, origin)
    model.corrections = model.corrections.after_same_text(traits, new.is_spam).plus(new)


def _holds_list_as_ham(model: Model, features: Features) -> bool:
    named = [token for token in features.headers.split() if token.startswith(_LIST_PREFIXES)]
    rows = model.counts.vocabulary.find(named)
    ham = [column for label, column in model.counts.columns.items() if label != SPAM]
    return all(row is not None and any(each.holding[row] for each in ham) for row in rows)


def prune(model: Model) -> int:
    """Drop the tokens that the model's choices call too rare. Returns how many."""
    if not model.choices.prunes:
        return 0
    min_count, max_tokens = model.choices.min_count or 1, model.choices.max_tokens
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
    if model.svm:
        model.svm.weights = array("d", compress(reordered(model.svm.weights, runs), keep))
    model.counts = Counts(Vocabulary(blob_of(list(compress(blob.split(b"\n")[1:], keep)))), columns)
    model.note_pruned(keep.count(False))
    return keep.count(False)
