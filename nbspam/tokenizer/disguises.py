"""Read decorated alphabets, and letters from other scripts, as the letters they imitate."""

import os
import re
import unicodedata

from nbspam.tokenizer.characters import Translation, is_invisible, normalized

# Greek, Cyrillic, Armenian, Cherokee, Canadian syllabics, Coptic and Lisu. Mu and omega are left
# out, because units such as microgram and kilohm are honestly written with them.
_FOREIGN = (
    "\u0370-\u0373\u0376-\u037d\u037f\u0386\u0388-\u03a8\u03aa-\u03bb\u03bd-\u0481\u048a-\u0556"
    "\u0560-\u0588\u13a0-\u166c\u1c80-\u1c88\u2c80-\u2ce4\ua4d0-\ua4f7\ua640-\ua66e\uab70-\uabbf"
)
_LATIN = "A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u024f"
_FOREIGN_LETTER = re.compile(f"[{_FOREIGN}]")
_LATIN_LETTER = re.compile(f"[{_LATIN}]")
_MIXED = re.compile(f"[{_LATIN}](?:[{_FOREIGN}]|(?<=[{_FOREIGN}].))")
_WORD = re.compile(f"([{_LATIN}{_FOREIGN}\u03a9\u03bc]+)")

_DECORATED_NAME = re.compile(
    r"(?:LATIN (?:CAPITAL )?LETTER SMALL CAPITAL|REGIONAL INDICATOR SYMBOL LETTER"
    r"|(?:NEGATIVE |CROSSED NEGATIVE )?(?:CIRCLED|SQUARED|PARENTHESIZED) LATIN \w+ LETTER) (\w)"
)
# Anything but the everyday letters of Latin, Greek, Cyrillic and East Asia, which stay as they are.
_UNUSUAL_CHARACTER = (
    "[^\0-\xa9\xc0-\xff\u0391-\u03ce\u0400-\u045f\u3041-\u30fe\u4e00-\u9fff\uac00-\ud7a3]"
)
_UNUSUAL = re.compile(f"{_UNUSUAL_CHARACTER}{_UNUSUAL_CHARACTER}*")
_FLAG = re.compile(
    "(?<![\U0001f1e6-\U0001f1ff])[\U0001f1e6-\U0001f1ff]{2}(?![\U0001f1e6-\U0001f1ff])"
)
_RIGHT_TO_LEFT = re.compile("\u202e([^\u202c\u202e\n\u0590-\u08ff]*+)(?![\u0590-\u08ff])")
_ORNAMENT = re.compile(
    "[\u0332-\u0338\u0488\u0489\u1ab0-\u1aff\u1dc0-\u1dff\u20d0-\u20ff\ufe20-\ufe2f]"
)
_ACCENTS = re.compile("[\u0300-\u036f]+")
_MOST_ACCENTS = 3  # on one letter; Vietnamese and Greek need no more
_TURKISH = re.compile("[çğöşüÇĞİÖŞÜ]")


def _read_lookalikes() -> tuple[dict[str, str], dict[str, str]]:
    """Letters that pass for a Latin one anywhere, and those that do so only among Latin ones."""
    same, similar = {}, {}
    with open(os.path.join(os.path.dirname(__file__), "lookalikes.txt"), encoding="utf-8") as lines:
        for line in lines:
            if not line.startswith("#"):
                first, second = line[2:].strip().split("|")
                same.update(dict.fromkeys(first, line[0]))
                similar.update(dict.fromkeys(second, line[0]))
    return same, similar


_SAME, _SIMILAR = _read_lookalikes()
_TO_LATIN = str.maketrans(_SAME | _SIMILAR)
_FROM_LATIN = [
    {ord(_SAME[letter]): letter for letter in alphabet if letter in _SAME}
    for alphabet in ("аеорсухАВЕКМНОРСТУХ", "οΑΒΕΖΗΙΚΜΝΟΡΤΥΧ")
]
_NOT_SAME = re.compile(f"[{_FOREIGN}](?<![{''.join(_SAME)}])")


def _without_decoration(character: str) -> str:
    name = unicodedata.name(character, "")
    if decorated := _DECORATED_NAME.fullmatch(name):
        return decorated[1].lower()
    if name.startswith("LATIN") and character in _SAME:
        return _SAME[character]
    if is_invisible(character) or _ORNAMENT.match(character):
        return ""
    if character.isalpha() and not name.startswith("ARABIC"):  # one ligature is 18 letters
        return unicodedata.normalize("NFKC", character)
    return character


_UNDECORATED = Translation(_without_decoration)


def removed(text: str) -> tuple[str, bool]:
    """The text without disguises, and whether any word mixed scripts."""
    text = _undecorated(text)
    if not _FOREIGN_LETTER.search(text):
        return text, False
    is_mixed = bool(_MIXED.search(text))
    if not is_mixed and _NOT_SAME.search(text):
        return text, False  # real Russian or Greek, as it should be written
    pieces = _WORD.split(text)
    words = pieces[1::2]
    foreign = [word for word in words if not word.isascii() and not _LATIN_LETTER.search(word)]
    # A word that is all look-alikes may be a real one. The words around it tell.
    real = sum(len(word) > 1 and bool(_NOT_SAME.search(word)) for word in foreign)
    is_latin_text = not real and (is_mixed or len(words) > 2 * len(foreign))
    pieces[1::2] = [
        word if word.isascii() else _word(word[:100], is_latin_text, is_mixed) for word in words
    ]
    unmasked = "".join(pieces)
    return unmasked, is_mixed or unmasked != text


def _undecorated(text: str) -> str:
    if "\u202e" in text:  # an override, which shows what follows it backwards
        text = _RIGHT_TO_LEFT.sub(lambda run: run[1][::-1], text)
    if "ı" in text and not _TURKISH.search(text):
        text = text.replace("ı", "i")
    text = _UNUSUAL.sub(lambda run: _FLAG.sub(" ", run[0]).translate(_UNDECORATED), text)
    if _ACCENTS.search(text):
        # Accents that make a letter of some alphabet stay. The rest, and heaps of them, go.
        text = _ACCENTS.sub(lambda run: run[0] if len(run[0]) <= _MOST_ACCENTS else "", text)
        text = _ACCENTS.sub("", normalized(text))
    return text


def _word(word: str, is_latin_text: bool, among_mixed: bool) -> str:
    latin_letters = len(_LATIN_LETTER.findall(word))
    as_latin = word.translate(_TO_LATIN)
    can_be_latin = not _FOREIGN_LETTER.search(as_latin)
    if not latin_letters:
        # A lone Greek letter is a symbol, unless other words show that a disguise is in use.
        is_disguised = is_latin_text and (among_mixed or len(word) > 1)
        return as_latin if can_be_latin and is_disguised else word
    if can_be_latin and (is_latin_text or 2 * latin_letters > len(word)):
        return as_latin
    # The disguise also runs the other way: Latin letters in a Russian or Greek word.
    other = _FOREIGN_LETTER.search(word)
    if other and other[0] < "\u0500":
        as_foreign = word.translate(_FROM_LATIN[other[0] < "\u0400"])
        if not _LATIN_LETTER.search(as_foreign):
            return as_foreign
    return as_latin if can_be_latin else word
