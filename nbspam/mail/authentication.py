"""What the receiving server says of a message's sender, in Authentication-Results (RFC 8601).

The sender chooses much of what stands in that field's comments, quoted strings and properties, so
a result counts only where the grammar has one.
"""

import re
from typing import NamedTuple

from nbspam.mail.addresses import address_in, registered
from nbspam.mail.headers import Fields, first

FIELD = b"authentication-results"
_MAX_FIELD_BYTES = 32 << 10

_DELIMITER = re.compile(rb'(?s)(\\.|[()"])')
_DISARMED = bytes.maketrans(b";= \t\r\n", b"______")
_RESULT = re.compile(rb";\s*+([\w-]++)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)([^;]*)")
_SERVER = re.compile(rb"\s*+([^\s;=]++)(?!\s*[=/])")
_PROPERTY = re.compile(rb"(?<!\S)(header\.[di]|smtp\.mailfrom)\s*+=\s*+(\S+)")


class Result(NamedTuple):
    """One check, in lower case: as `dkim`, `pass` and ` header.d=example.com`."""

    method: bytes
    outcome: bytes
    properties: bytes


class Report(NamedTuple):
    """One Authentication-Results field. Microsoft's name no server."""

    server: bytes
    results: list[Result]


class Standing(NamedTuple):
    """Whether a message is from the domain in its From field. All are false if nobody says."""

    forged: bool = False  # DMARC failed
    failed: bool = False  # that, or with no word from DMARC, SPF or DKIM failed and neither passed
    passed: bool = False  # DMARC passed, or with no word from it, SPF or DKIM did for that domain


def parse(value: bytes) -> Report:
    """Read a field's value. What follows an unclosed comment or quotation mark is part of it."""
    text = _bare(value[:_MAX_FIELD_BYTES].lower())
    server = _SERVER.match(text)
    results = list(map(Result._make, _RESULT.findall(b";" + text)))
    return Report(server[1] if server else b"", results)


def standing(fields: Fields) -> Standing:
    """By the topmost field alone. The receiving server writes it, and the rest may be forged."""
    if FIELD not in fields:
        return Standing()
    results = parse(fields[FIELD][0]).results
    dmarc = {result.outcome for result in results if result.method == b"dmarc"}
    if b"fail" in dmarc:
        return Standing(forged=True, failed=True)
    if b"pass" in dmarc:
        return Standing(passed=True)
    checks = [result for result in results if result.method in (b"spf", b"dkim")]
    vouched = {_domain(check) for check in checks if check.outcome == b"pass"}
    own = registered(address_in(first(fields, b"from")))
    return Standing(
        failed=not vouched and any(check.outcome in (b"fail", b"softfail") for check in checks),
        passed=bool(own) and own in vouched,
    )


def _domain(check: Result) -> bytes:
    """The one that SPF or DKIM checked."""
    named = dict(reversed(_PROPERTY.findall(check.properties)))
    if check.method == b"spf":
        return registered(named.get(b"smtp.mailfrom", b""))
    return registered(named.get(b"header.d") or named.get(b"header.i", b""))


def _bare(text: bytes) -> bytes:
    """Without comments, and with each quoted string made one harmless word."""
    kept = []
    depth = 0
    is_quoted = False
    for piece in _DELIMITER.split(text):
        if piece == b'"' and not depth:
            is_quoted = not is_quoted
        elif is_quoted:
            kept.append(piece.translate(_DISARMED))
        elif piece == b"(":
            depth += 1
            kept.append(b" ")
        elif depth:
            depth -= piece == b")"
        else:
            kept.append(piece)
    return b"".join(kept)
