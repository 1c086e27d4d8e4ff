"""What the tokenizer adds to `decode`: vendors' characters and names, and UTF-8 in headers.

They are apart because a message's identity rests on `decode`, which so must never change.
"""

import codecs
import re
from functools import cache, lru_cache

import webencodings

from nbspam.mail import decode

_ESCAPE = 0x1B
_EXTENDS_ASCII = frozenset(["", "us-ascii", "utf-8", "iso-8859-1", "windows-1252"])


def to_text(data: bytes, charset: str) -> str:
    """Decode bytes by their label, with the characters that Windows added to Japanese and Big5."""
    if charset in _EXTENDS_ASCII and data.isascii():
        return data.decode()
    charset = _usual_name(charset)
    return decode.to_text(data, charset, _HANDLERS.get(decode.encoding_of(charset).name, "replace"))


@lru_cache(maxsize=256)
def _usual_name(label: str) -> str:
    """The usual name for a label that Java or another library wrote, such as `MS949`."""
    if not label or label in webencodings.LABELS or label in decode.MAIL_CODECS:
        return label
    return _usual_names().get(_gist(label), label)


@cache
def _usual_names() -> dict[str, str]:
    names = {_gist(label): label for label in [*webencodings.LABELS, *decode.MAIL_CODECS]}
    return names | {"euccn": "gb2312", "uhc": "cp949"}


def _gist(label: str) -> str:
    """A charset's label without punctuation, or the vendor's name before a number."""
    return re.sub(r"^x?(?:(?:ms|windows|win|ibm|cp|iso)(?=\d))?", "", re.sub(r"[\W_]", "", label))


def header_text(value: bytes, charset: str) -> str:
    """A header as text. Raw bytes are UTF-8 (RFC 6532), or from old mailers in `charset`."""
    if not value.isascii():
        is_utf8 = value.decode(errors="ignore").encode() == value
    elif _ESCAPE in value:
        is_utf8 = False
    elif value.find(b"=?") < 0:
        return value.decode()
    else:
        is_utf8 = True
    return decode.header_text(value, "utf-8" if is_utf8 else charset, to_text)


def _windows_japanese(error: UnicodeError) -> tuple[str, int]:
    """Look a JIS row and cell up in Windows' Shift JIS, which fills rows that JIS left empty."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    first_cell = 0xA1 if error.encoding == "euc_jp" else 0x21
    if len(pair) < 2 or not all(0 <= byte - first_cell < 94 for byte in pair):
        return "\ufffd", error.end
    lead, trail = divmod((pair[0] - first_cell) * 94 + pair[1] - first_cell, 188)
    shifted = [lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)]
    return bytes(shifted).decode("cp932", "replace")[0], error.start + 2


def _windows_big5(error: UnicodeError) -> tuple[str, int]:
    """Look a pair up in Windows' Big5, since browsers read its additions and Hong Kong's."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    character = pair.decode("cp950", "replace")[0]
    # An unknown pair is skipped whole, or its second byte would garble all that follows.
    is_pair = len(pair) == 2 and 0x80 < pair[0] < 0xFF and (character != "\ufffd" or pair[1] > 0x7F)
    return character, error.start + 1 + is_pair


codecs.register_error("nbspam-japanese", _windows_japanese)
codecs.register_error("nbspam-big5", _windows_big5)
_HANDLERS = {
    "euc-jp": "nbspam-japanese",
    "iso2022_jp_ext": "nbspam-japanese",
    "big5": "nbspam-big5",
}
