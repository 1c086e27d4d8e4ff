"""Undo transfer encodings, charsets and encoded words, as forgivingly as a mail program."""

import binascii
import codecs
import re
from collections.abc import Callable
from functools import lru_cache

import webencodings

# Where mail differs from the web's table. ASCII is what mailers claim when nobody told them
# better, so it reads as no label. The web bans the seven-bit encodings and lacks vendor names.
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

_ESCAPE = 0x1B  # opens text in the seven-bit Japanese charset
_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="
_NOT_ALPHABET = bytes(set(range(256)) - set(_ALPHABET))
_PROSE_WORD = re.compile(rb"[A-Z]?[a-z]+[.,:!]?")
_PADDED_SOFT_BREAK = re.compile(rb"=[ \t]+\n")
_ENCODED_WORD = re.compile(rb"=\?([^?\s*]{1,40})(?:\*[\w-]*)?\?([bBqQ])\?([^?]*)\?=")


def to_text(data: bytes, charset: str, errors: str = "replace") -> str:
    """Decode by the label, which means UTF-8 if missing or unknown. Nothing is guessed.

    Bytes that are not UTF-8 survive as lone surrogates, so that they can still be features.
    """
    encoding = encoding_of(charset)
    is_utf8 = encoding.name == "utf-8"
    try:
        text: str = webencodings.decode(data, encoding, "surrogateescape" if is_utf8 else errors)[0]
    except UnicodeError:  # a byte order mark made it UTF-16, whose stray bytes cannot be escaped
        text = webencodings.decode(data, encoding, "replace")[0]
    except RuntimeError:  # Python's ISO-2022-JP-2 codec fails on some escape sequences
        text = data.decode("ascii", "replace")
    return text


@lru_cache(maxsize=256)
def encoding_of(label: str) -> webencodings.Encoding:
    """What a charset label means in mail."""
    listed = webencodings.lookup(label) or webencodings.UTF8
    name = MAIL_CODECS.get(label) or _SUPERSETS.get(listed.name)
    return webencodings.Encoding(name, codecs.lookup(name)) if name else listed


def header_text(value: bytes, charset: str, to_text: Callable[[bytes, str], str] = to_text) -> str:
    """Decode a header's encoded words. Raw bytes around them are in `charset`."""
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
        if b"= " in body or b"=\t" in body:  # seldom, and this is much quicker to find out
            body = _PADDED_SOFT_BREAK.sub(b"=\n", body)
        return binascii.a2b_qp(body)
    return body


def _base64_body(body: bytes) -> bytes:
    """Decode up to any footer that a list appended. A body that is not base64 stays as it is."""
    if not body.translate(None, _ALPHABET + b"\n") and b"\n\n" not in body.strip():
        return from_base64(body)  # the usual case, many times quicker than line by line
    lines: list[bytes] = []
    after_gap = False
    for line in map(bytes.strip, body.split(b"\n")):
        if not line:
            after_gap = bool(lines)
        elif _is_base64(line, after_gap):
            lines.append(line)
            after_gap = False
        else:
            if (last := line.split()[0]).endswith(b"=") and _is_base64(last, after_gap=True):
                lines.append(last)
            # Prose can open with a lone word, which passes for base64 until the next line.
            size = sum(map(len, lines))
            if size == 0 or (size < 40 and size % 4):
                return body
            break
    return from_base64(b"".join(lines))


def _is_base64(line: bytes, after_gap: bool) -> bool:
    stray = len(line.translate(None, _ALPHABET))
    if not stray:
        return not after_gap or len(line) % 4 == 0
    if after_gap or stray * 3 > len(line):
        return False
    words = line.split()
    return len(words) == 1 or not any(map(_PROSE_WORD.fullmatch, words))


def from_base64(data: bytes) -> bytes:
    """Decode despite stray characters, and padding that is missing or in the middle."""
    runs = data.translate(None, _NOT_ALPHABET).split(b"=")
    # One character left over holds no whole byte.
    return b"".join(
        binascii.a2b_base64((run[:-1] if len(run) % 4 == 1 else run) + b"==") for run in runs if run
    )
