"""Extract the message inside a signed `smime.p7m` (RFC 8551). The signature is not checked.

ASN.1 libraries are not used, because they need the whole file and do not limit their work.
"""

import re

# The content follows two object identifiers: that of signedData, and soon afterwards that of data.
_BEFORE_CONTENT = re.compile(
    rb"(?s).{0,8}?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"
    rb".{0,500}?\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x01(?=\xa0)"
)
_OCTET_STRING = 0x04
_WRAPPERS = (0xA0, 0x24)  # The tags of the whole content, and of an octet string in pieces.
_MAX_PIECES = 10_000


def signed_content(data: bytes) -> bytes:
    """Return the signed message, or b"" if the file is encrypted or holds only certificates."""
    if not (before := _BEFORE_CONTENT.match(data)):
        return b""
    pieces = []
    position, end = before.end(), len(data)
    for _ in range(_MAX_PIECES):
        if position + 2 > end:
            break
        tag, length = data[position : position + 2]
        position += 2
        is_open_ended = length == 0x80
        if length >= 0x80:  # The low bits say how many bytes the real length takes.
            length_end = position + length - 0x80
            length = int.from_bytes(data[position:length_end])
            position = length_end
        if tag == _OCTET_STRING:
            pieces.append(data[position : position + length])
            position += length
        elif tag not in _WRAPPERS:
            break
        elif not is_open_ended:
            end = min(end, position + length)
    return b"".join(pieces)
