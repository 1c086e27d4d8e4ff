"""Replace decorated letters and homoglyphs with the plain letters that they imitate.

Here "foreign" means a non-Latin script that has look-alikes of Latin letters, such as Cyrillic.
"""

import os
import re
import unicodedata

from nbspam.tokenizer.characters import Translation, is_invisible, normalized

# Greek, Cyrillic, Armenian, Cherokee, Canadian syllabics, Coptic and Lisu. Mu and omega are left
# out, because units such as microgram and kilohm are legitimately written with them.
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
_MAX_ACCENTS = 3  # Vietnamese and Greek put no more than this many on one letter.
_TURKISH = re.compile("[çğöşüÇĞİÖŞÜ]")


def _read_lookalikes() -> tuple[dict[str, str], dict[str, str]]:
    """Return two maps to Latin letters: from identical-looking letters, and from similar ones."""
    identical, similar = {}, {}
    with open(os.path.join(os.path.dirname(__file__), "lookalikes.txt"), encoding="utf-8") as lines:
        for line in lines:
            if not line.startswith("#"):
                latin = line[0]
                identical_letters, similar_letters = line[2:].strip().split("|")
                identical.update(dict.fromkeys(identical_letters, latin))
                similar.update(dict.fromkeys(similar_letters, latin))
    return identical, similar


_IDENTICAL, _SIMILAR = _read_lookalikes()
_TO_LATIN = str.maketrans(_IDENTICAL | _SIMILAR)
_TO_CYRILLIC, _TO_GREEK = (
    {ord(_IDENTICAL[letter]): letter for letter in alphabet if letter in _IDENTICAL}
    for alphabet in ("аеорсухАВЕКМНОРСТУХ", "οΑΒΕΖΗΙΚΜΝΟΡΤΥΧ")
)
_CYRILLIC_START, _CYRILLIC_END = "\u0400", "\u0500"  # Greek comes just before.
_CLEARLY_FOREIGN = re.compile(f"[{_FOREIGN}](?<![{''.join(_IDENTICAL)}])")


def _without_decoration(character: str) -> str:
    name = unicodedata.name(character, "")
    if decorated := _DECORATED_NAME.fullmatch(name):
        return decorated[1].lower()
    if name.startswith("LATIN") and character in _IDENTICAL:
        return _IDENTICAL[character]
    if is_invisible(character) or _ORNAMENT.match(character):
        return ""
    if character.isalpha() and not name.startswith("ARABIC"):  # A ligature can be 18 letters.
        return unicodedata.normalize("NFKC", character)
    return character


_UNDECORATED = Translation(_without_decoration)


def removed(text: str) -> tuple[str, bool]:
    r"""Return the text without disguises, and whether it had any homoglyphs in place of letters.

    >>> removed("Your p\u0430yment")
    ('Your payment', True)
    """
    text = _undecorated(text)
    if not _FOREIGN_LETTER.search(text):
        return text, False
    is_mixed = bool(_MIXED.search(text))
    if not is_mixed and _CLEARLY_FOREIGN.search(text):
        return text, False  # This is ordinary Russian or Greek.
    pieces = _WORD.split(text)
    words = pieces[1::2]
    foreign = [word for word in words if not word.isascii() and not _LATIN_LETTER.search(word)]
    # A word made only of look-alikes may be real Russian, so the rest of the text decides.
    has_foreign_word = any(len(word) > 1 and _CLEARLY_FOREIGN.search(word) for word in foreign)
    is_latin_text = not has_foreign_word and (is_mixed or len(words) > 2 * len(foreign))
    pieces[1::2] = [
        word if word.isascii() else _in_one_script(word[:100], is_latin_text, is_mixed)
        for word in words
    ]
    unmasked = "".join(pieces)
    return unmasked, is_mixed or unmasked != text


def _undecorated(text: str) -> str:
    if "\u202e" in text:  # The right-to-left override displays the text after it backwards.
        text = _RIGHT_TO_LEFT.sub(lambda run: run[1][::-1], text)
    if "ı" in text and not _TURKISH.search(text):
        text = text.replace("ı", "i")
    text = _UNUSUAL.sub(lambda run: _FLAG.sub(" ", run[0]).translate(_UNDECORATED), text)
    if _ACCENTS.search(text):
        # Drop heaps of accents. Then keep only those that NFC composes into a real letter.
        text = _ACCENTS.sub(lambda run: run[0] if len(run[0]) <= _MAX_ACCENTS else "", text)
        text = _ACCENTS.sub("", normalized(text))
    return text


def _in_one_script(word: str, is_latin_text: bool, text_is_mixed: bool) -> str:
    """Rewrite a word in the script that it appears to be in, if its look-alikes allow that."""
    latin_letters = len(_LATIN_LETTER.findall(word))
    as_latin = word.translate(_TO_LATIN)
    can_be_latin = not _FOREIGN_LETTER.search(as_latin)
    if not latin_letters:
        # A lone Greek letter is a symbol, unless other words show that a disguise is in use.
        is_disguised = is_latin_text and (text_is_mixed or len(word) > 1)
        return as_latin if can_be_latin and is_disguised else word
    if can_be_latin and (is_latin_text or 2 * latin_letters > len(word)):
        return as_latin
    # The disguise also runs the other way: Latin letters in a Russian or Greek word.
    other = _FOREIGN_LETTER.search(word)
    if other and other[0] < _CYRILLIC_END:
        as_foreign = word.translate(_TO_GREEK if other[0] < _CYRILLIC_START else _TO_CYRILLIC)
        if not _LATIN_LETTER.search(as_foreign):
            return as_foreign
    return as_latin if can_be_latin else word
