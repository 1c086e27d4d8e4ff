"""Text to case-folded words, in any script, with disguised letters read as they look."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import islice
from operator import add

from nbspam.tokenizer.characters import Translation, is_invisible, normalized

MAX_WORDS = 50_000
MAX_WORD_BYTES = 48


def folding_table(keep: bytes) -> bytes:
    """For `bytes.translate`: ASCII letters to lower case, digits and `keep` stay, else a space."""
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
# These are most of what is not ASCII in mostly ASCII mail, and are quick to be rid of.
_COMMON_MARKS = "\xa0\xa9\xad\xae\u034f\u200b\u200c\u2013\u2014\u2019\u201c\u201d\u2022\ufffd"
# Hebrew's points, and Arabic's vowels and stretching stroke: a word is the same without them.
_OPTIONAL_MARKS = (
    "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\ufb1e"
    "\u0610-\u061a\u0640\u064b-\u0652\u0656-\u065f\u0670\u06d6-\u06ed\u08ca-\u08ff]"
)
# Characters that may be part of a disguise. Western accents, usual punctuation, most emoji and
# the scripts of Asia are left out, so that most mail is spared the slow path.
_SUSPECT = (
    "[\u0131\u0180-\u058f\u13a0-\u167f\u1ab0-\u1aff\u1c80-\u1dff\u202e\u20d0-\u20ff\u249c-\u24b5"
    "\u2c60-\u2cff\ua4d0-\ua4ff\ua640-\ua7ff\uab30-\uabbf\ufe20-\ufe2f\U0001f110-\U0001f1ff]"
)
_MAX_DIFFERENT_CHARACTERS = 8000  # more than a Chinese novel has
_ASCII = bytes(range(128))


def _folded(character: str) -> str:
    """A character's plain lower-case form."""
    name, category = unicodedata.name(character, ""), unicodedata.category(character)
    if is_invisible(character):
        return ""
    if category in ("Sk", "So") and "LATIN" not in name:
        return " "  # or a trade mark sign would join its word as "tm"
    plain = unicodedata.normalize("NFKC", character).casefold()
    if name.startswith(("HEBREW", "ARABIC")):
        plain = re.sub(_OPTIONAL_MARKS, "", plain)
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain)


_FOLDING = Translation(_folded)
_FOLDING[0] = "\0"  # which joins the runs that are folded together


def undisguised(text: str) -> tuple[str, bool]:
    """The text in the letters that it appears to have, and whether it mixes scripts."""
    # Newsletters fill their preview lines with this invisible mark, which is no disguise.
    if text.isascii() or not re.search(_SUSPECT, _beyond_ascii(text).replace("\u034f", "")):
        return text, False
    from nbspam.tokenizer import disguises

    return disguises.removed(text)


def within_limit(text: str) -> str:
    """Text with spaces for characters past the limit, as each new one is slow to look up."""
    if len(text) <= _MAX_DIFFERENT_CHARACTERS or text.isascii():
        return text
    surplus = islice(dict.fromkeys(_beyond_ascii(text)), _MAX_DIFFERENT_CHARACTERS, None)
    blanks = dict.fromkeys(map(ord, surplus), " ")
    return text.translate(blanks) if blanks else text


def _beyond_ascii(text: str) -> str:
    """A text's characters beyond ASCII. These few are quicker to pick out than to search for."""
    return text.encode(errors="ignore").translate(None, _ASCII).decode()


def split(text: str) -> list[bytes]:
    """The words in order. Unspaced scripts give overlapping character pairs."""
    if not text.isascii():
        text = _in_plain_letters(text)
    data = text.encode().translate(_WORD_BYTES)
    found = data.split(None, MAX_WORDS)
    del found[MAX_WORDS:]
    if len(data) > MAX_WORD_BYTES and data.translate(_ALL_TO_X).find(_TOO_LONG) >= 0:
        return [word for word in found if len(word) <= MAX_WORD_BYTES]
    return found


def _in_plain_letters(text: str) -> str:
    for character in _COMMON_MARKS:
        if character in text:
            text = text.replace(character, _FOLDING[ord(character)])
    if text.isascii():
        return text
    # `re` compiles these on first use: it costs milliseconds that ASCII mail need not pay.
    pieces = re.split(_FOLDABLE, text)
    if len(pieces) > 1:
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
    """Tokens of one kind, each with a space before it."""
    return (b" " + prefix).join([b"", *words])


def host_parts(host: bytes) -> list[bytes]:
    """A name's last one, two and three labels, or an IPv4 address's /16 and /24."""
    labels = host[-100:].strip(b".").split(b".")
    if labels[-1].isdigit():
        return [b".".join(labels[:2]), b".".join(labels[:3])] if len(labels) == 4 else []
    return [labels[-1], b".".join(labels[-2:]), b".".join(labels[-3:])] if labels[-1] else []
