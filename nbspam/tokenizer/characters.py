"""Helpers for Unicode characters, which `words` and `disguises` share."""

import re
import unicodedata
from collections.abc import Callable

_MAX_CACHED_CHARACTERS = 1 << 16
_INVISIBLE_NAMES = ("VARIATION SELECTOR", "GRAPHEME JOINER", "FILLER")


class Translation(dict[int, str]):
    """A table for `str.translate` that calls `rule` on each new character and caches the result."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        result = self._rule(chr(code))
        if len(self) < _MAX_CACHED_CHARACTERS:
            self[code] = result
        return result


def is_invisible(character: str) -> bool:
    """Return whether a character is neither displayed nor a break between words."""
    name = unicodedata.name(character, "")
    return unicodedata.category(character) == "Cf" or any(part in name for part in _INVISIBLE_NAMES)


def normalized(text: str) -> str:
    """Return the text in Unicode's NFC form.

    Runs of over 500 characters without a space are truncated first, because normalising a very long
    run of accents takes quadratic time.
    """
    return unicodedata.normalize("NFC", re.sub(r"(?<!\S)(\S{500})\S+", r"\1", text))
