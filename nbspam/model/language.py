"""Whether a model has met any ham in a message's language.

If all that it has met in a language is spam, it takes the language itself for a sign of spam.
No language is named here: one is known if enough of the message's words are usual in ham.
"""

import re

from nbspam.labels import SPAM
from nbspam.model.model import Model
from nbspam.tokenizer import Features

_WORD = re.compile(rb"(?<!\S)(?:subject:)?([a-z\x80-\xff]+)(?!\S)")
_FIRST_BEYOND_LATIN = "\u0370".encode()
# From this share of the words, another script is the message's own. The rest is often a footer.
_OWN_SCRIPT_SHARE = 0.2
# Languages in the Latin script share long words, such as "message", more than short ones.
_SHORT_WORD_BYTES = 4
# With fewer of them and no accents, it may well be terse spam in the user's own language.
_LEAST_SHORT_WORDS = 6


def is_foreign(model: Model, features: Features) -> bool:
    """Whether the model has met next to no ham in the language of its subject and body."""
    words = set(_WORD.findall(features.token_string()))
    beyond_latin = {word for word in words if word >= _FIRST_BEYOND_LATIN}
    if len(beyond_latin) > _OWN_SCRIPT_SHARE * len(words):
        return _usual_share(model, beyond_latin, of_ham=0.002) < 0.1
    short = {word for word in words if len(word) <= _SHORT_WORD_BYTES}
    can_tell = len(short) >= (_LEAST_SHORT_WORDS if all(map(bytes.isascii, words)) else 1)
    return can_tell and _usual_share(model, short, of_ham=0.02) < 0.4


def _usual_share(model: Model, words: set[bytes], of_ham: float) -> float:
    """The share of the words that are each in more than the share `of_ham` of the ham."""
    ham = [column for label, column in model.counts.columns.items() if label != SPAM]
    stray = of_ham * sum(column.messages for column in ham)
    holding = (sum(column.holding[row] for column in ham) for row in model.counts.rows(words))
    return sum(count > stray for count in holding) / len(words)
