"""Append words to a message where every filter will read them."""

import base64
import email


def padded(raw: bytes, text: str) -> bytes:
    """`text` at the end of the first text part, or of the file if that is where the part ends."""
    message = email.message_from_bytes(raw)
    addition = f"\n{text}\n".encode()
    for part in message.walk():
        if part.get_content_maintype() != "text":
            continue
        # The payload as it stands in the file, which `get_payload` would decode.
        body = part._payload.encode("ascii", "surrogateescape")
        at = raw.rfind(body) if body.strip() else -1
        if at < 0:
            continue
        if (
            str(part.get("content-transfer-encoding")).strip().lower() == "base64"
            and body.isascii()
        ):
            longer = base64.encodebytes(part.get_payload(decode=True) + addition)
        else:
            longer = body + addition
        return raw[:at] + longer + raw[at + len(body) :]
    return raw + addition
