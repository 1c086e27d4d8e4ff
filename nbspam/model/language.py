"""Whether a model has seen any ham in the language of a message.

If all the mail that a model has seen in some language is spam, the model takes the language itself
for a sign of spam. No language is named here. A language counts as known if enough of a message's
words are common in the training ham.
"""

import re

from nbspam.labels import SPAM
from nbspam.model.model import Model
from nbspam.tokenizer import Features

_WORD = re.compile(rb"(?<!\S)(?:subject:)?([a-z\x80-\xff]+)(?!\S)")
_FIRST_BEYOND_LATIN = "\u0370".encode()
# A message is in a non-Latin script if more than this share of its words are. The share is low
# because the other words are often a footer in English.
_OWN_SCRIPT_SHARE = 0.2
# Languages in the Latin script share long words, such as "message", more than short ones.
_SHORT_WORD_BYTES = 4
# A message with fewer short words and no accents may well be terse spam in the user's language.
_LEAST_SHORT_WORDS = 6


def is_foreign(model: Model, features: Features) -> bool:
    """Return whether the model has seen next to no ham in the language of the subject and body."""
    words = set(_WORD.findall(features.token_string()))
    non_latin = {word for word in words if word >= _FIRST_BEYOND_LATIN}
    if len(non_latin) > _OWN_SCRIPT_SHARE * len(words):
        return _share_common_in_ham(model, non_latin, least_frequency=0.002) < 0.1

    short_words = {word for word in words if len(word) <= _SHORT_WORD_BYTES}
    has_accents = not all(word.isascii() for word in words)
    if len(short_words) < (1 if has_accents else _LEAST_SHORT_WORDS):
        return False
    return _share_common_in_ham(model, short_words, least_frequency=0.02) < 0.4


def _share_common_in_ham(model: Model, words: set[bytes], least_frequency: float) -> float:
    """Return the share of the words that occur in more than `least_frequency` of the ham."""
    ham = [column for label, column in model.counts.columns.items() if label != SPAM]
    least_count = least_frequency * sum(column.messages for column in ham)
    counts = (sum(column.holding[row] for column in ham) for row in model.counts.rows(words))
    return sum(count > least_count for count in counts) / len(words)
