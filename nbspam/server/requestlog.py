"""One line in the log for each request."""

import json
import re
from datetime import datetime

from nbspam.mail import splice
from nbspam.mail.headers import MAX_HEADER_BYTES
from nbspam.server.protocol import Request
from nbspam.server.service import Answer

_MESSAGE_ID = re.compile(rb"(?im)^message-id[ \t]*:[ \t]*(?:\r?\n[ \t]+)?(.*)")
_MAX_CHARACTERS = 250
_PLAIN = re.compile(r"[!#-<>-\[\]-~]+")  # printable ASCII, less space, quote, = and backslash


def log_line(form: str, request: Request | None, answer: Answer, seconds: float) -> str:
    """A request's line in the log, which holds nothing of the mail but its Message-ID.

    `form` is "json", or "text" for `name=value` with a value quoted wherever it could mislead.
    """
    result = answer.result
    fields = {
        "time": datetime.now().astimezone().isoformat(timespec="milliseconds"),
        "verb": request and request.verb,
        "user": (request and request.user[:_MAX_CHARACTERS]) or None,
        "message_id": request and _message_id(request.message),
        "verdict": result and result.verdict,
        "score": result and result.score,
        "size": len(request.message) if request and request.message else None,
        "milliseconds": round(seconds * 1000, 2),
        "outcome": answer.outcome,
    }
    if form == "json":
        return json.dumps(fields)
    return " ".join(f"{name}={_as_text(value)}" for name, value in fields.items())


def _message_id(raw: splice.Bytes) -> str | None:
    found = _MESSAGE_ID.search(raw, 0, splice.header_end(raw[:MAX_HEADER_BYTES]))
    return found[1].strip()[:_MAX_CHARACTERS].decode(errors="replace") if found else None


def _as_text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    return str(value) if _PLAIN.fullmatch(str(value)) else json.dumps(value)
