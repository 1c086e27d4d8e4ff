"""What the receiving server says of a message's sender, in Authentication-Results (RFC 8601).

The sender chooses much of what stands in that field's comments, quoted strings and properties, so
a result counts only where the grammar has one.
"""

import re
from typing import NamedTuple

from nbspam.mail.addresses import registered, sender_of
from nbspam.mail.headers import Fields, without_comments

FIELD = b"authentication-results"
_MAX_FIELD_BYTES = 32 << 10
# Whether a message is from the domain in its From field, from worst to best.
FAILED, UNCHECKED, PASSED = -1, 0, 1

_RESULT = re.compile(rb";\s*+([\w-]++)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)([^;]*)")
_SERVER = re.compile(rb"\s*+([^\s;=]++)(?!\s*[=/])")
_PROPERTY = re.compile(rb"(?<!\S)(header\.[di]|smtp\.mailfrom)\s*+=\s*+(\S+)")


class Check(NamedTuple):
    """One check, in lower case: as `dkim`, `pass` and ` header.d=example.com`."""

    method: bytes
    outcome: bytes
    properties: bytes


class ResultsField(NamedTuple):
    """One Authentication-Results field. Microsoft's name no server."""

    server: bytes
    results: list[Check]


def parse(value: bytes) -> ResultsField:
    """Read a field's value. What follows an unclosed comment or quotation mark is part of it."""
    text = without_comments(value[:_MAX_FIELD_BYTES].lower(), b";= \t\r\n")
    server = _SERVER.match(text)
    results = list(map(Check._make, _RESULT.findall(b";" + text)))
    return ResultsField(server[1] if server else b"", results)


def authentication_of(fields: Fields) -> int:
    """Whether a message is from its From domain, by the topmost field: the rest may be forged.

    DMARC decides. Without it, a message has passed if SPF or DKIM did for its own domain, and has
    failed if one of them failed and neither passed.
    """
    if FIELD not in fields:
        return UNCHECKED
    results = parse(fields[FIELD][0]).results
    dmarc = {result.outcome for result in results if result.method == b"dmarc"}
    if dmarc & {b"fail", b"pass"}:
        return FAILED if b"fail" in dmarc else PASSED
    checks = [result for result in results if result.method in (b"spf", b"dkim")]
    if vouched := {_domain(check) for check in checks if check.outcome == b"pass"}:
        own = registered(sender_of(fields).encode())
        return PASSED if own and own in vouched else UNCHECKED
    return FAILED if any(each.outcome in (b"fail", b"softfail") for each in checks) else UNCHECKED


def _domain(check: Check) -> bytes:
    """The one that SPF or DKIM checked."""
    named = dict(reversed(_PROPERTY.findall(check.properties)))
    if check.method == b"spf":
        return registered(named.get(b"smtp.mailfrom", b""))
    return registered(named.get(b"header.d") or named.get(b"header.i", b""))
