"""Text to case-folded words, in any script, with disguised letters read as they look."""

import re
from itertools import islice

from nbspam.tokenizers.v1 import words as plain_words

# Characters that may be part of a disguise. Western accents, usual punctuation, most emoji and
# the scripts of Asia are left out, so that most mail is spared the slow path.
_SUSPECT = (
    "[\u0131\u0180-\u058f\u13a0-\u167f\u1ab0-\u1aff\u1c80-\u1dff\u202e\u20d0-\u20ff\u249c-\u24b5"
    "\u2c60-\u2cff\ua4d0-\ua4ff\ua640-\ua7ff\uab30-\uabbf\ufe20-\ufe2f\U0001f110-\U0001f1ff]"
)
_MAX_DIFFERENT_CHARACTERS = 8000  # more than a Chinese novel has
_ASCII = bytes(range(128))


def split(text: str) -> list[bytes]:
    """The words in order. Unspaced scripts give overlapping character pairs."""
    return plain_words.split(text if text.isascii() else undisguised(text)[0])


def mixes_scripts(text: str) -> bool:
    """Whether a word has both Latin letters and those of a script that looks like it."""
    return undisguised(text)[1]


def undisguised(text: str) -> tuple[str, bool]:
    """The text in the letters that it appears to have, and whether it mixes scripts."""
    if text.isascii() or not re.search(_SUSPECT, _beyond_ascii(text)):
        return text, False
    from nbspam.tokenizers.v2 import disguises

    return disguises.removed(text)


def within_limit(text: str) -> str:
    """With spaces for the characters that are one too many, as each new one is slow to look up."""
    if len(text) <= _MAX_DIFFERENT_CHARACTERS or text.isascii():
        return text
    surplus = islice(dict.fromkeys(_beyond_ascii(text)), _MAX_DIFFERENT_CHARACTERS, None)
    blanks = dict.fromkeys(map(ord, surplus), " ")
    return text.translate(blanks) if blanks else text


def _beyond_ascii(text: str) -> str:
    """Usually a few characters, which are quicker to pick out than to search for."""
    return text.encode(errors="ignore").translate(None, _ASCII).decode()
