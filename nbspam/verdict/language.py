"""Whether a model has met any ham in a message's language."""

from nbspam.labels import SPAM
from nbspam.tokenizers import Features
from nbspam.verdict.model import Model

_LEAST_SHARE = 0.25


def is_foreign(model: Model, features: Features) -> bool:
    """Whether next to none of a message's words have been seen in ham."""
    words = {word for word in features.body.split() if b":" not in word}
    counts = model.counts.in_rows(model.counts.rows(words))
    counts.pop(SPAM, None)
    return sum(map(any, zip(*counts.values(), strict=True))) < _LEAST_SHARE * len(words)
