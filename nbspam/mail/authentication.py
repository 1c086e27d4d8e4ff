"""Read the SPF, DKIM and DMARC results in a message's Authentication-Results fields (RFC 8601).

The receiving server writes its results at the top of the message, but a sender can write the same
fields too. This module reads what the fields claim. `model.own_servers` decides whether to believe
a claim that a message passed.
"""

import re
from typing import NamedTuple

from nbspam.mail import domains
from nbspam.mail.addresses import registered, sender_of
from nbspam.mail.headers import Fields, without_comments

FIELD = b"authentication-results"
MAX_FIELDS = 20
_MAX_FIELD_BYTES = 32 << 10

# Whether a message comes from the domain in its From field, in order from worst to best.
FAILED, UNCHECKED, PASSED = -1, 0, 1

# The prefixes of the tokens that name a server which passed a message, and a server which did so
# in a field below its first.
SERVER_PREFIX = b"auth:server="
SEVERAL_FIELDS_PREFIX = b"auth:several-fields="

_METHODS = (b"spf", b"dkim", b"dmarc")
_RESULT = re.compile(rb";\s*+([\w-]++)\s*+(?:/\s*+\d++\s*+)?=\s*+(\w++)([^;]*)")
# The server's name opens the field, and may have a slash and a queue id after it.
_SERVER = re.compile(rb"\s*+([\w.-]{1,100}+)[^\s;=]*+(?!\s*[=/])")
# Most mail never needs this one, so it is compiled on first use to speed up a cold start.
_PROPERTY = rb"(?<!\S)(header\.[di]|smtp\.mailfrom)\s*+=\s*+(\S+)"


class Check(NamedTuple):
    """One result in lower case, such as `dkim`, `pass` and ` header.d=example.com`."""

    method: bytes
    outcome: bytes
    properties: bytes

    def domain(self) -> str:
        """Return the domain that SPF or DKIM checked, or "" if the server does not say."""
        # Reversing makes the first of two properties with the same name win.
        properties = dict(reversed(re.findall(_PROPERTY, self.properties)))
        if self.method == b"spf":
            name = properties.get(b"smtp.mailfrom", b"")
        else:
            name = properties.get(b"header.d") or properties.get(b"header.i", b"")
        domain: str = name.rpartition(b"@")[2].decode(errors="replace")
        return domain


class Report(NamedTuple):
    """The results of the server that wrote a message's topmost Authentication-Results field."""

    server: bytes  # The server's registered domain. Outlook.com gives no name, and has b"".
    topmost: list[Check]  # The results in the first field.
    lower: list[Check]  # Those for other methods, in the fields that follow from the same server.

    @property
    def checks(self) -> list[Check]:
        """All of the server's results."""
        return self.topmost + self.lower


def read(fields: Fields) -> Report:
    """Return the topmost server's results. Both the tokens and trust in a sender use this.

    iCloud, Fastmail and Proton spread their results over several fields, and iCloud gives each
    field another host name. So this reads the leading fields whose servers share a registered
    domain, and takes each method from the first of those fields that has it.

    >>> report = read({FIELD: [b"bimi.icloud.com; bimi=none", b"dmarc.icloud.com; dmarc=fail"]})
    >>> report.server, report.checks
    (b'icloud.com', [Check(method=b'dmarc', outcome=b'fail', properties=b'')])
    """
    if FIELD not in fields:
        return Report(b"", topmost=[], lower=[])
    server, topmost = _parse(fields[FIELD][0])
    report = Report(server, topmost, lower=[])
    for value in fields[FIELD][1:MAX_FIELDS]:
        missing = set(_METHODS) - {check.method for check in report.checks}
        if not server or not missing:
            break
        next_server, checks = _parse(value)
        if next_server != server:
            break
        report.lower.extend(check for check in checks if check.method in missing)
    return report


def _parse(value: bytes) -> tuple[bytes, list[Check]]:
    """Return the registered domain of one field's server, and its SPF, DKIM and DMARC results."""
    # The sender chooses much of the text in comments, quoted strings and properties, so a result
    # counts only where the grammar allows one.
    text = without_comments(value[:_MAX_FIELD_BYTES].lower(), b";= \t\r\n")
    server = _SERVER.match(text)
    checks = [
        Check(method, outcome, properties)
        for method, outcome, properties in _RESULT.findall(b";" + text)
        if method in _METHODS
    ]
    return registered(server[1]) if server else b"", checks


def authentication_of(fields: Fields) -> int:
    """Return FAILED, UNCHECKED or PASSED, according to what a message's fields claim.

    FAILED can be believed, since no sender gains by forging it. Before trusting a sender because
    of PASSED, use `OwnServers.authentication_of` instead.
    """
    if FIELD not in fields:
        return UNCHECKED
    report = read(fields)
    # A lower field may be the sender's own, so it cannot undo a failure in the first.
    if has_failed(report.topmost):
        return FAILED
    return result_of(report.checks, fields)


def result_of(checks: list[Check], fields: Fields) -> int:
    """Return FAILED, UNCHECKED or PASSED for a message with these results and header fields.

    Where DMARC has no result, a message passes if SPF or DKIM passed for its From domain.
    """
    if has_failed(checks):
        return FAILED
    if not any_passed(checks):
        return UNCHECKED
    if b"pass" in _outcomes(checks, b"dmarc"):
        return PASSED
    return PASSED if passed_for(checks, sender_of(fields)) else UNCHECKED


def has_failed(checks: list[Check]) -> bool:
    """Return whether DMARC failed, or SPF failed and nothing passed.

    A broken DKIM signature counts as no signature (RFC 6376, section 6.1), because mailing lists
    and forwarders break the signatures of real mail.
    """
    if b"fail" in _outcomes(checks, b"dmarc"):
        return True
    return bool(_outcomes(checks, b"spf") & {b"fail", b"softfail"}) and not any_passed(checks)


def any_passed(checks: list[Check]) -> bool:
    """Return whether any check passed, for whatever domain."""
    return any(check.outcome == b"pass" for check in checks)


def passed_for(checks: list[Check], name: str) -> bool:
    """Return whether SPF or DKIM passed for the owner of an address, domain or List-Id."""
    domain = name.rpartition("@")[2]
    return any(
        domains.have_same_owner(domain, check.domain())
        for check in checks
        if check.method != b"dmarc" and check.outcome == b"pass"
    )


def _outcomes(checks: list[Check], method: bytes) -> set[bytes]:
    return {check.outcome for check in checks if check.method == method}
