"""Decide how to read a MIME part, from its media type, its file name and its first bytes."""

import re

from nbspam.mail import decode

# The media type of a part that holds the Subject and From of an attached or bounced message.
ATTACHED_HEADERS = "text/rfc822-headers"
DOCUMENTS = ("svg", "docx", "pdf", "winmail")
_SNIFFED_BYTES = 1024
_TNEF_SIGNATURE = b"\x78\x9f\x3e\x22"
_UTF16_MARKS = (b"\xff\xfe", b"\xfe\xff")

BY_TYPE = {
    "text/html": "page",
    "application/xhtml+xml": "page",
    "application/html": "page",
    "text/calendar": "calendar",
    "text/x-vcalendar": "calendar",
    "application/ics": "calendar",
    ATTACHED_HEADERS: "headers",
    "message/global-headers": "headers",
    "message/delivery-status": "text",
    "message/global-delivery-status": "text",
    "message/disposition-notification": "text",
    "message/global-disposition-notification": "text",
    "message/feedback-report": "text",
    "image/svg+xml": "svg",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/pdf": "pdf",
    "application/ms-tnef": "winmail",
    "application/vnd.ms-tnef": "winmail",
    "application/pkcs7-mime": "signed",
    "application/x-pkcs7-mime": "signed",
}
_BY_EXTENSION = {
    **dict.fromkeys(["htm", "html", "shtm", "shtml", "xht", "xhtml"], "page"),
    **dict.fromkeys(["ics", "vcs"], "calendar"),
    **dict.fromkeys(["eml", "mht", "mhtml"], "message"),
    **dict.fromkeys(["docx", "docm", "dotx"], "docx"),
    "p7m": "signed",
    "txt": "text",
    "svg": "svg",
    "pdf": "pdf",
}
_SVG_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*+<[?!][^>]*+>)*\s*+<svg\s")
_PAGE_START = re.compile(
    rb"(?i)(?:\xef\xbb\xbf)?\s*+(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!--|(?:!doctype\s+html|html|head|body|meta|script|style|title|table|div|h1|p|a)[\s>])"
)


def kind_of(media_type: str, filename: str, encoding: str, body: memoryview) -> str:
    """Return a part's kind: "text", "page", "message" or another value of `BY_TYPE`.

    The result is "" if the part has no text to read. `body` is still in its transfer `encoding`.

    >>> kind_of("application/octet-stream", "invoice", "", memoryview(b"<html>Pay now"))
    'page'
    """
    if kind := BY_TYPE.get(media_type):
        return kind
    _, dot, extension = filename.rpartition(".")
    kind = _BY_EXTENSION.get(extension.strip().lower(), "") if dot else ""
    if media_type.startswith("text/"):
        return kind if kind and kind not in ("docx", "pdf", "signed") else "text"
    if not kind and not media_type.endswith(("/octet-stream", "/unknown", "download")):
        return ""
    opening = decode.undo_transfer(bytes(body[:_SNIFFED_BYTES]), encoding)
    if kind == "text" and b"\0" in opening and not opening.startswith(_UTF16_MARKS):
        return ""  # This is a binary file that is named like a text file.
    if opening.startswith(b"BEGIN:VCALENDAR"):
        return "calendar"
    if not kind and opening.startswith(b"%PDF-"):
        return "pdf"
    if not kind and opening.startswith(_TNEF_SIGNATURE):
        return "winmail"
    if not kind and _SVG_START.match(opening):
        return "svg"
    return kind or ("page" if _PAGE_START.match(opening) else "")
