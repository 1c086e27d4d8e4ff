"""Split text in any script into case-folded words."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from operator import add

from nbspam.tokenizer.characters import Translation, is_invisible, normalized

MAX_WORDS = 50_000
MAX_WORD_BYTES = 48


def folding_table(keep: bytes) -> bytes:
    """Return a table for `bytes.translate` that lower-cases ASCII letters.

    Digits and the bytes in `keep` stay as they are, and every other byte becomes a space.
    """
    wanted = b"abcdefghijklmnopqrstuvwxyz0123456789" + keep
    return bytes(byte if byte in wanted else ord(" ") for byte in bytes(range(256)).lower())


_WORD_BYTES = folding_table(bytes(range(128, 256)))
_ALL_TO_X = bytes(byte if byte == ord(" ") else ord("x") for byte in range(256))
_TOO_LONG = b"x" * (MAX_WORD_BYTES + 1)
# Thai, Lao, kana, Han and Hangul: scripts whose words are not marked off by spaces alone.
_UNSPACED_LETTER = (
    "[\u0e00-\u0eff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af]"
)
# Written as "one, then more", which `re` searches for several times faster than "one or more".
_UNSPACED = f"({_UNSPACED_LETTER}{_UNSPACED_LETTER}*)"
# Anything but ASCII, and the kana, Han and Hangul that are in their plain form already.
_FOLDABLE_CHARACTER = "[^\0-\x7f\u3041-\u3096\u30a1-\u30fa\u4e00-\u9fff\uac00-\ud7a3]"
_FOLDABLE = f"({_FOLDABLE_CHARACTER}{_FOLDABLE_CHARACTER}*)"
# In much mail these are the only non-ASCII characters, so replacing them first saves the slow path.
_COMMON_MARKS = "\xa0\xa9\xad\xae\u034f\u200b\u200c\u2013\u2014\u2019\u201c\u201d\u2022\ufffd"
# Hebrew's points, and Arabic's vowels and stretching stroke: a word is the same without them.
_OPTIONAL_MARKS = (
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"
    "\u0610-\u061a\u0640\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed\u08ca-\u08ff]"
)
# Characters that may be part of a disguise. Western accents, usual punctuation, most emoji and
# the scripts of Asia are left out, so that most mail is spared the slow path.
_POSSIBLE_DISGUISE = (
    "[\u0131\u0180-\u058f\u13a0-\u167f\u1ab0-\u1aff\u1c80-\u1dff\u202e\u20d0-\u20ff\u249c-\u24b5"
    "\u2c60-\u2cff\ua4d0-\ua4ff\ua640-\ua7ff\uab30-\uabbf\ufe20-\ufe2f\U0001f110-\U0001f1ff]"
)
_MAX_DISTINCT_CHARACTERS = 8000  # This is more than a Chinese novel uses.
_ASCII = bytes(range(128))


def _folded(character: str) -> str:
    """Return a character's plain lower-case form, a space if it separates words, or ""."""
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if is_invisible(character):
        return ""
    if category in ("Sk", "So") and "LATIN" not in name:
        return " "  # Otherwise a trade mark sign would add "tm" to the word before it.
    plain = unicodedata.normalize("NFKC", character).casefold()
    if name.startswith(("HEBREW", "ARABIC")):
        plain = re.sub(_OPTIONAL_MARKS, "", plain)
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain)


_FOLDING = Translation(_folded)
_FOLDING[0] = "\0"  # `_in_plain_letters` uses NUL as a separator, so it must survive.


def undisguised(text: str) -> tuple[str, bool]:
    """Return the text with look-alike letters replaced, and whether any word mixed scripts."""
    # Newsletters fill their preview lines with this invisible mark, which is not a disguise.
    if text.isascii() or not re.search(_POSSIBLE_DISGUISE, _non_ascii(text).replace("\u034f", "")):
        return text, False
    from nbspam.tokenizer import disguises  # Imported here to speed up a cold start.

    return disguises.removed(text)


def within_limit(text: str) -> str:
    """Limit the number of distinct characters in a text, by replacing the later ones with spaces.

    Each new character is slow to look up in Unicode's tables.
    """
    if len(text) <= _MAX_DISTINCT_CHARACTERS or text.isascii():
        return text
    surplus = islice(dict.fromkeys(_non_ascii(text)), _MAX_DISTINCT_CHARACTERS, None)
    blanks = dict.fromkeys(map(ord, surplus), " ")
    return text.translate(blanks) if blanks else text


def _non_ascii(text: str) -> str:
    """Return a text's non-ASCII characters. Extracting them is faster than searching the text."""
    return text.encode(errors="ignore").translate(None, _ASCII).decode()


def split(text: str) -> list[bytes]:
    """Return a text's words in order, as UTF-8.

    Scripts that do not separate words with spaces give overlapping pairs of characters.

    >>> [word.decode() for word in split("Free CAFÉ, 東京都")]
    ['free', 'café', '東京', '京都']
    """
    return joined(text).split()


def joined(text: str) -> bytes:
    """Return the words of `split` in one string, with one or more spaces between them."""
    if not text.isascii():
        text = _in_plain_letters(text)
    data = text.encode().translate(_WORD_BYTES)
    if len(data) <= MAX_WORD_BYTES:
        return data
    # Few texts exceed a limit, and one search for a long word is faster than measuring each word.
    if len(data) > 2 * MAX_WORDS or data.translate(_ALL_TO_X).find(_TOO_LONG) >= 0:
        first_words = data.split(None, MAX_WORDS)[:MAX_WORDS]
        return b" ".join([word for word in first_words if len(word) <= MAX_WORD_BYTES])
    return data


def _in_plain_letters(text: str) -> str:
    """Fold a text's non-ASCII characters, and split unspaced scripts into character pairs."""
    for character in _COMMON_MARKS:
        if character in text:
            text = text.replace(character, _FOLDING[ord(character)])
    if text.isascii():
        return text
    # `re` compiles these on first use: it costs milliseconds that ASCII mail need not pay.
    pieces = re.split(_FOLDABLE, text)
    if len(pieces) > 1:  # The odd pieces are the matches, which are translated in one call.
        pieces[1::2] = "\0".join(pieces[1::2]).translate(_FOLDING).split("\0")
        text = "".join(pieces)
        if text.isascii():
            return text
    if not unicodedata.is_normalized("NFC", text):
        text = normalized(text)
    pieces = re.split(_UNSPACED, text)
    pieces[1::2] = [" ".join(map(add, run, run[1:])) or run for run in pieces[1::2]]
    return " ".join(pieces)


def prefixed(prefix: bytes, words: Iterable[bytes]) -> bytes:
    """Return the words as tokens with this prefix, each with a space before it.

    >>> prefixed(b"to:", [b"kim", b"lee"])
    b' to:kim to:lee'
    """
    return (b" " + prefix).join([b"", *words])


def host_parts(host: bytes) -> list[bytes]:
    """Return a host name's last one, two and three labels, or an IPv4 address's /16 and /24.

    >>> host_parts(b"a.mail.example.org")
    [b'org', b'example.org', b'mail.example.org']
    """
    labels = host[-100:].strip(b".").split(b".")
    if labels[-1].isdigit():
        return [b".".join(labels[:2]), b".".join(labels[:3])] if len(labels) == 4 else []
    return [labels[-1], b".".join(labels[-2:]), b".".join(labels[-3:])] if labels[-1] else []
