"""The message inside a signed `smime.p7m` (RFC 8551). The signature is not checked.

ASN.1 libraries need the whole file, and have no limit on their work. This needs only its start.
"""

import re

# The identifier of signed data, and soon after it that of the plain data that was signed.
_BEFORE_CONTENT = re.compile(
    rb"(?s).{0,8}?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"
    rb".{0,500}?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01(?=\xa0)"
)
_OCTETS = 0x04
_WRAPPERS = (0xA0, 0x24)  # the content as a whole, and octets that come in pieces
_MAX_PIECES = 10_000


def signed_content(data: bytes) -> bytes:
    """The message that a file signs. Nothing if it is encrypted, or holds only certificates."""
    if not (before := _BEFORE_CONTENT.match(data)):
        return b""
    pieces = []
    at, end = before.end(), len(data)
    for _ in range(_MAX_PIECES):
        if at + 2 > end:
            break
        tag, length = data[at : at + 2]
        at += 2
        is_open_ended = length == 0x80
        if length >= 0x80:  # the length is in so many further bytes
            at, length = at + length - 0x80, int.from_bytes(data[at : at + length - 0x80])
        if tag == _OCTETS:
            pieces.append(data[at : at + length])
            at += length
        elif tag not in _WRAPPERS:
            break
        elif not is_open_ended:
            end = min(end, at + length)
    return b"".join(pieces)
