"""Decode transfer encodings, charsets and encoded words, as leniently as a mail program does.

Message identities are computed with this module, so its results must never change.
"""

import binascii
import codecs
import re
from collections.abc import Callable
from functools import lru_cache

import webencodings

# Python's codecs for the labels that mean something else in mail than in the WHATWG Encoding
# Standard. That standard bans the seven-bit encodings and lacks some vendors' names. Mailers
# write "ascii" when they do not know the charset, so it is treated like a missing label.
MAIL_CODECS = {
    "ascii": "utf-8",
    "us-ascii": "utf-8",
    "ansi_x3.4-1968": "utf-8",
    "utf-7": "utf-7",
    "unicode-1-1-utf-7": "utf-7",
    "hz-gb-2312": "hz",
    "iso-2022-kr": "iso2022_kr",
    "iso-2022-jp-2": "iso2022_jp_2",
    "utf-16": "utf-16-le",
    "cp850": "cp850",
    "cp932": "cp932",
    "cp936": "gb18030",
    "cp949": "cp949",
    "cp950": "cp950",
}
_SUPERSETS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext", "replacement": "utf-8"}

_ESCAPE = 0x1B  # This byte starts Japanese text in ISO-2022-JP.
_BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_BASE64 = bytes(set(range(256)) - set(_BASE64_ALPHABET))
_PROSE_WORD = re.compile(rb"[A-Z]?[a-z]+[.,:!]?")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+\n")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})(?:\*[\w-]*)?\?([bBqQ])\?([^?]*)\?=")


def to_text(data: bytes, charset: str, errors: str = "replace") -> str:
    """Decode bytes in the named charset. A missing or unknown name means UTF-8.

    Invalid UTF-8 becomes lone surrogates, so that the tokenizer can still use those bytes. In other
    charsets, invalid bytes go to the codec error handler that `errors` names.
    """
    encoding = encoding_of(charset)
    is_utf8 = encoding.name == "utf-8"
    try:
        text: str = webencodings.decode(data, encoding, "surrogateescape" if is_utf8 else errors)[0]
    except UnicodeError:  # A byte order mark chose UTF-16, where surrogateescape can fail.
        text = webencodings.decode(data, encoding, "replace")[0]
    except RuntimeError:  # Python's ISO-2022-JP-2 codec fails on some escape sequences.
        text = data.decode("ascii", "replace")
    return text


@lru_cache(maxsize=256)
def encoding_of(label: str) -> webencodings.Encoding:
    """Return the encoding that a charset label means in mail."""
    web_encoding = webencodings.lookup(label) or webencodings.UTF8
    name = MAIL_CODECS.get(label) or _SUPERSETS.get(web_encoding.name)
    return webencodings.Encoding(name, codecs.lookup(name)) if name else web_encoding


def header_text(value: bytes, charset: str, to_text: Callable[[bytes, str], str] = to_text) -> str:
    """Decode a header value's encoded words (RFC 2047). The bytes between them are in `charset`.

    >>> header_text(b"=?utf-8?q?caf=C3=A9?= au lait", "")
    'café au lait'
    """
    if value.isascii() and value.find(b"=?") < 0 and _ESCAPE not in value:
        return value.decode("ascii")
    runs: list[tuple[str, bytearray]] = []
    position = 0
    for word in _ENCODED_WORD.finditer(value):
        gap = value[position : word.start()]
        if gap.strip():
            runs.append((charset, bytearray(gap)))
        label = word[1].decode("latin-1").lower()
        data = from_base64(word[3]) if word[2] in b"bB" else binascii.a2b_qp(word[3], header=True)
        # Mailers cut words in the middle of a character, so join the bytes before decoding.
        if runs and runs[-1][0] == label:
            runs[-1][1].extend(data)
        else:
            runs.append((label, bytearray(data)))
        position = word.end()
    runs.append((charset, bytearray(value[position:])))
    return "".join(to_text(bytes(data), label) for label, data in runs)


def undo_transfer(body: bytes, encoding: str) -> bytes:
    """Undo a Content-Transfer-Encoding. An unknown one leaves the body as it is."""
    if encoding == "base64":
        return _base64_body(body)
    if encoding == "quoted-printable":
        return binascii.a2b_qp(_PADDED_SOFT_BREAK.sub(b"=\n", body))
    return body


def _base64_body(body: bytes) -> bytes:
    """Decode base64, up to any footer that a mailing list added. Return other text unchanged."""
    if not body.translate(None, _BASE64_ALPHABET + b"\n") and b"\n\n" not in body.strip():
        return from_base64(body)  # This is many times faster than going line by line.
    lines: list[bytes] = []
    after_gap = False
    for line in map(bytes.strip, body.split(b"\n")):
        if not line:
            after_gap = bool(lines)
        elif _is_base64(line, after_gap):
            lines.append(line)
            after_gap = False
        else:
            # A footer may start on the same line as the end of the base64.
            first_word = line.split()[0]
            if first_word.endswith(b"=") and _is_base64(first_word, after_gap=True):
                lines.append(first_word)
            # If only a word or two looked like base64, the body is really plain text.
            size = sum(map(len, lines))
            if size == 0 or (size < 40 and size % 4):
                return body
            break
    return from_base64(b"".join(lines))


def _is_base64(line: bytes, after_gap: bool) -> bool:
    """Return whether a line is base64. The test is stricter after an empty line (`after_gap`)."""
    stray = len(line.translate(None, _BASE64_ALPHABET))
    if not stray:
        return not after_gap or len(line) % 4 == 0
    if after_gap or stray * 3 > len(line):
        return False
    words = line.split()
    return len(words) == 1 or not any(map(_PROSE_WORD.fullmatch, words))


def from_base64(data: bytes) -> bytes:
    """Decode base64, ignoring stray characters and missing or misplaced padding."""
    runs = data.translate(None, _NOT_BASE64).split(b"=")
    # A single character after the last group of four encodes no whole byte, so it is dropped.
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )
