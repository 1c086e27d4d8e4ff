"""Change a model in place: count a message or take it out, add a correction, and prune."""

from array import array
from collections import Counter
from collections.abc import Collection
from itertools import compress

from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts, Vocabulary, blob_of, reordered
from nbspam.labels import HAM, SPAM
from nbspam.model.calibration import logit
from nbspam.model.corrections import Correction, Traits
from nbspam.model.familiarity import novelty_added_by_pruning
from nbspam.model.model import Model
from nbspam.model.origin import Origin
from nbspam.tokenizer import Features

# Two stray spam messages must not junk a list whose mail the user keeps, so that takes four.
_VOTE_AGAINST_OWN_HAM = 1 / 4
_LIST_PREFIXES = (b"list:", b"sender:")
_SENDER_PREFIX = b"from:"
_SUBJECT_PREFIX = b"subject:"


def count(model: Model, tokens: Collection[bytes], label: str, copies: int) -> None:
    """Count `copies` of a message under a label. A negative number takes out that many, if held.

    >>> model = Model()
    >>> count(model, [b"win", b"prize"], "spam", copies=2)
    >>> count(model, [b"win", b"prize"], "spam", copies=-1)
    >>> model.counts.messages
    {'ham': 0, 'spam': 1}
    """
    counts, digest = model.counts, ledger.digest(tokens)
    held = model.ledger.copies(digest).get(label, 0)
    if copies > 0:
        counts.add(tokens, label, copies)
    elif copies < 0 and held:
        counts.remove(tokens, label, min(-copies, held))
        model.corrections = model.corrections.without(digest)
    model.ledger.record(digest, label, max(held + copies, 0))
    if model.svm:  # a new token has no SVM weight until the next fit
        weights = model.svm.weights
        weights.extend([0.0] * (counts.row_count - len(weights)))

    # A label is dropped with its last message, except that a spam filter keeps spam and ham.
    kept = {label for label, messages in counts.messages.items() if messages}
    if kept <= {HAM, SPAM}:
        kept = {HAM, SPAM}
    elif model.calibrated:
        kept.add(SPAM)
    for label in kept:
        counts.add_label(label)
    counts.columns = {label: column for label, column in counts.columns.items() if label in kept}


def correct(model: Model, features: Features, origin: Origin, label: str, score: float) -> None:
    """Add a correction for a counted message, which had this `score` before it was learned."""
    key = ledger.digest(features.token_set())
    new = Correction.of(key, features, origin, label, logit(score), model.counts)
    if new.is_spam and origin.list and _holds_list_as_ham(model, features):
        new = new._replace(list_vote=_VOTE_AGAINST_OWN_HAM)
    traits = Traits.of(features, origin)
    model.corrections = model.corrections.after_same_text(traits, new.is_spam).plus(new)


def _holds_list_as_ham(model: Model, features: Features) -> bool:
    """Return whether the model has counted ham from the message's mailing list."""
    list_tokens = [token for token in features.headers.split() if token.startswith(_LIST_PREFIXES)]
    rows = model.counts.vocabulary.find(list_tokens)
    ham = [column for label, column in model.counts.columns.items() if label != SPAM]
    return all(row is not None and any(column.holding[row] for column in ham) for row in rows)


def labels_likely_to_hold(model: Model, features: Features) -> list[str]:
    """Return the labels under which the model has counted a message's sender and all its words.

    That is so for nearly every message that the model holds, whichever release tokenized it, and
    for hardly any message of another label. Text with no sender is too weak a sign, and gets none.
    """
    header_tokens = features.headers.split()
    # Only the words of From, because not every tokenizer has counted the address as a whole.
    sender = [
        token for token in header_tokens if token.startswith(_SENDER_PREFIX) and b"@" not in token
    ]
    if not sender:
        return []
    subject = [token for token in header_tokens if token.startswith(_SUBJECT_PREFIX)]
    words = [token for token in features.body.split() if b":" not in token]
    rows = list(model.counts.vocabulary.find({*sender, *subject, *words}))
    return [
        label
        for label, column in model.counts.columns.items()
        if all(row is not None and column.holding[row] for row in rows)
    ]


def prune(model: Model) -> int:
    """Drop the tokens that are too rare for `model.choices`, and return how many they were."""
    if not model.choices.prunes:
        return 0
    min_count, max_tokens = model.choices.min_count or 1, model.choices.max_tokens
    blob, runs = model.counts.vocabulary.merged()
    columns = model.counts.columns
    holdings = [reordered(column.holding, runs) for column in columns.values()]
    totals = list(map(sum, zip(*holdings, strict=True)))  # each token's count over all labels
    keep = [total >= min_count for total in totals]
    if max_tokens is not None:
        commonest_first = sorted(range(len(totals)), key=lambda row: totals[row], reverse=True)
        for row in commonest_first[max_tokens:]:
            keep[row] = False

    for column, holding in zip(columns.values(), holdings, strict=True):
        column.holding = array("I", compress(holding, keep))
        column.histogram = Counter(messages for messages in column.holding if messages)
    if model.svm:
        model.svm.weights = array("d", compress(reordered(model.svm.weights, runs), keep))
    kept_tokens = list(compress(blob.split(b"\n")[1:], keep))
    model.counts = Counts(Vocabulary(blob_of(kept_tokens)), columns)
    model.pruned += keep.count(False)
    return keep.count(False)


def prune_after_fitting(model: Model) -> int:
    """Do `prune` on a model that was calibrated with the rare tokens, and allow for their loss."""
    added = novelty_added_by_pruning(
        model.counts, model.choices.min_count, model.choices.max_tokens
    )
    familiarity = model.formula.familiarity
    familiarity = familiarity._replace(usual_novelty=familiarity.usual_novelty + added)
    model.formula = model.formula._replace(familiarity=familiarity)
    return prune(model)
