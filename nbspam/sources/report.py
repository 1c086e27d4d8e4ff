"""Take a message out of the report that SpamAssassin wraps around spam."""

from nbspam.mail import decode, headers

_SPAM_TYPE = b"x-spam-type"
_MAX_WRAPPINGS = 5  # mail that passed several servers may have been wrapped by each
_MAX_REPORT_BYTES = 64 << 10
_MAX_PARTS = 5  # a report has two


def without_report(raw: bytes) -> bytes:
    """The original message if `raw` is such a report, and otherwise `raw`.

    This is for learning. To classify only the inside would let a spammer fake the wrapper.
    """
    for _ in range(_MAX_WRAPPINGS):
        if raw.find(_SPAM_TYPE, 0, _MAX_REPORT_BYTES) < 0 or not (original := _original(raw)):
            break
        raw = original
    return raw


def _original(raw: bytes) -> bytes:
    """The message inside a report. Only its own parts count: a forwarded report is the sender's."""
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
        if (
            headers.parameters(headers.first(fields, b"content-type")).get(_SPAM_TYPE)
            == b"original"
        ):
            encoding = headers.first(fields, b"content-transfer-encoding").strip().lower()
            body = raw[body_start:end].removesuffix(b"\r")
            return decode.undo_transfer(body, encoding.decode("latin-1"))
        start = following
    return b""
