"""What the folding of words and the removal of disguises share."""

import re
import unicodedata
from collections.abc import Callable

_MAX_REMEMBERED_CHARACTERS = 1 << 16
_INVISIBLE_NAMES = ("VARIATION SELECTOR", "GRAPHEME JOINER", "FILLER")


class Translation(dict[int, str]):
    """For `str.translate`: what a rule makes of each character, worked out when first met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, code: int) -> str:
        result = self._rule(chr(code))
        if len(self) < _MAX_REMEMBERED_CHARACTERS:
            self[code] = result
        return result


def is_invisible(character: str) -> bool:
    """Whether it shows nothing, and parts no words."""
    name = unicodedata.name(character, "")
    return unicodedata.category(character) == "Cf" or any(part in name for part in _INVISIBLE_NAMES)


def normalized(text: str) -> str:
    """Text in NFC, with any endless run of accents cut short: that would take quadratic time."""
    return unicodedata.normalize("NFC", re.sub(r"(?<!\S)(\S{500})\S+", r"\1", text))
