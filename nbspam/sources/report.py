"""Take a message out of the report that SpamAssassin wraps around spam."""

from nbspam.mail import decode, headers

_SPAM_TYPE = b"x-spam-type"
_MAX_WRAPPINGS = 5  # Each server that a message passes may wrap it again.
_MAX_REPORT_BYTES = 64 << 10
_MAX_PARTS = 5  # A report has two parts.


def without_report(raw: bytes) -> bytes:
    """Return the original message if `raw` is such a report, and otherwise `raw`.

    Use this only for learning. If classifying used it, a spammer could fake a report, and so
    choose which part of a message is classified.
    """
    for _ in range(_MAX_WRAPPINGS):
        if raw.find(_SPAM_TYPE, 0, _MAX_REPORT_BYTES) < 0:
            break
        original = _original(raw)
        if not original:
            break
        raw = original
    return raw


def _original(raw: bytes) -> bytes:
    """Return the message inside a report, or no bytes if `raw` is not a report.

    Only top-level parts are searched, because a message that forwards a report is not one itself.
    """
    fields, body_start = headers.head_of(raw)
    content_type = headers.first(fields, b"content-type")
    boundary = headers.parameters(content_type).get(b"boundary")
    if not boundary or not content_type.strip().lower().startswith(b"multipart/mixed"):
        return b""
    delimiter = b"\n--" + boundary
    start = raw.find(delimiter, body_start - 1)
    for _ in range(_MAX_PARTS):
        if start < 0:
            break
        following = raw.find(delimiter, start + 1)
        end = following if following >= 0 else len(raw)
        fields, body_start = headers.head_of(raw, raw.find(b"\n", start + 1) + 1, end)
        parameters = headers.parameters(headers.first(fields, b"content-type"))
        if parameters.get(_SPAM_TYPE) == b"original":
            encoding = headers.first(fields, b"content-transfer-encoding").strip().lower()
            body = raw[body_start:end].removesuffix(b"\r")
            return decode.undo_transfer(body, encoding.decode("latin-1"))
        start = following
    return b""
