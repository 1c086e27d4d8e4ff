"""Decode text for the tokenizer: vendors' charset names and characters, and UTF-8 in headers.

This module extends `decode`. The two are separate because message identities are computed with
`decode`, whose results must therefore never change.
"""

import codecs
import re
from functools import cache, lru_cache

import webencodings

from nbspam.mail import decode

_ESCAPE = 0x1B
_EXTENDS_ASCII = frozenset(["", "us-ascii", "utf-8", "iso-8859-1", "windows-1252"])
# The Windows code pages whose charset name is not simply "cp" and the number.
_CODE_PAGE_NAMES = {
    20866: "koi8-r",
    50220: "iso-2022-jp",
    51932: "euc-jp",
    51949: "euc-kr",
    54936: "gb18030",
    **{28590 + number: f"iso-8859-{number}" for number in range(1, 16)},
}


def to_text(data: bytes, charset: str) -> str:
    """Decode bytes in the named charset, including Windows' additions to Japanese and Big5.

    >>> to_text("안녕".encode("cp949"), "ms949")
    '안녕'
    """
    if charset in _EXTENDS_ASCII and data.isascii():
        return data.decode()
    charset = _usual_name(charset)
    error_handler = _HANDLERS.get(decode.encoding_of(charset).name, "replace")
    return decode.to_text(data, charset, error_handler)


def of_code_page(number: int) -> str:
    """Return the charset name for a Windows code page."""
    return _CODE_PAGE_NAMES.get(number, f"cp{number}")


@lru_cache(maxsize=256)
def _usual_name(label: str) -> str:
    """Return the standard name for a charset label from Java or another library, such as ms949."""
    if not label or label in webencodings.LABELS or label in decode.MAIL_CODECS:
        return label
    return _usual_names().get(_simplified(label), label)


@cache
def _usual_names() -> dict[str, str]:
    names = {_simplified(label): label for label in [*webencodings.LABELS, *decode.MAIL_CODECS]}
    return names | {"euccn": "gb2312", "uhc": "cp949"}


def _simplified(label: str) -> str:
    """Strip a charset label of punctuation, and of a vendor's prefix before a number."""
    return re.sub(r"^x?(?:(?:ms|windows|win|ibm|cp|iso)(?=\d))?", "", re.sub(r"[\W_]", "", label))


def header_text(value: bytes, charset: str) -> str:
    """Decode a header field's value, including its encoded words (RFC 2047).

    Unencoded bytes are read as UTF-8 if they are valid (RFC 6532). Otherwise they are read in
    `charset`, which should be that of the body, because old mailers used it for headers too.
    """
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
    """Decode a JIS character that Python lacks by Windows' Shift JIS, which has more of them."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    first_cell = 0xA1 if error.encoding == "euc_jp" else 0x21
    if len(pair) < 2 or not all(0 <= byte - first_cell < 94 for byte in pair):
        return "\ufffd", error.end
    lead, trail = divmod((pair[0] - first_cell) * 94 + pair[1] - first_cell, 188)
    shifted = [lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)]
    return bytes(shifted).decode("cp932", "replace")[0], error.start + 2


def _windows_big5(error: UnicodeError) -> tuple[str, int]:
    """Decode a Big5-HKSCS character that Python lacks by Windows' Big5, as browsers do."""
    assert isinstance(error, UnicodeDecodeError)
    pair = error.object[error.start : error.start + 2]
    character = pair.decode("cp950", "replace")[0]
    # Skip both bytes of an unknown pair. Otherwise the second would garble the text after it.
    is_pair = len(pair) == 2 and 0x80 < pair[0] < 0xFF and (character != "\ufffd" or pair[1] > 0x7F)
    return character, error.start + (2 if is_pair else 1)


codecs.register_error("nbspam-japanese", _windows_japanese)
codecs.register_error("nbspam-big5", _windows_big5)
_HANDLERS = {
    "euc-jp": "nbspam-japanese",
    "iso2022_jp_ext": "nbspam-japanese",
    "big5": "nbspam-big5",
}
