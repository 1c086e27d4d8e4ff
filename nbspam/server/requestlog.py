"""One line in the log for each request."""

import json
import re
from datetime import datetime

from nbspam.mail import splice
from nbspam.mail.headers import MAX_HEADER_BYTES
from nbspam.server.protocol import Answer, Request

_MESSAGE_ID = re.compile(rb"(?im)^message-id[ \t]*:[ \t]*(?:\r?\n[ \t]+)?(.*)")
_MAX_CHARACTERS = 250
_PLAIN = re.compile(r"[!#-<>-\[\]-~]+")  # Printable ASCII, except space, quote, = and backslash.


def log_line(form: str, request: Request | None, answer: Answer, seconds: float) -> str:
    """Return a request's line in the log. The Message-ID is the only part of the mail in it.

    `form` is "json", or "text" for `name=value` with a value quoted wherever it could mislead.
    """
    result = answer.result
    fields = {
        "time": datetime.now().astimezone().isoformat(timespec="milliseconds"),
        "verb": request.verb if request else None,
        "user": request.user[:_MAX_CHARACTERS] if request and request.user else None,
        "message_id": _message_id(request.message) if request else None,
        "verdict": result.verdict if result else None,
        "score": result.score if result else None,
        "size": len(request.message) if request and request.message else None,
        "milliseconds": round(seconds * 1000, 2),
        "outcome": answer.outcome,
    }
    if form == "json":
        return json.dumps(fields)
    return " ".join(f"{name}={_as_text(value)}" for name, value in fields.items())


def _message_id(raw: splice.Bytes) -> str | None:
    match = _MESSAGE_ID.search(raw, 0, splice.header_end(raw[:MAX_HEADER_BYTES]))
    return match[1].strip()[:_MAX_CHARACTERS].decode(errors="replace") if match else None


def _as_text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    return str(value) if _PLAIN.fullmatch(str(value)) else json.dumps(value)
