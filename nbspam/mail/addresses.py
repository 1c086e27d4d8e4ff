"""Find the email addresses in header fields, and the registered domain of an address."""

import re
import unicodedata
from collections.abc import Iterable

from nbspam.mail.headers import Fields, first, without_comments

_MAX_FIELD_BYTES = 64 << 10
_SPECIALS = b"@<>,;: \t\r\n"
_WHOLE_ADDRESS = re.compile(rb"(?<![^\s<>,;:])[^\s<>,;:@]++@[^\s<>,;:]++")
_BRACKETED = re.compile(rb"<[^<>]*+")
_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]{1,64}@([\w.-]{1,100})")
# Second-level names under which a country's domains are registered, as in example.co.uk.
_REGISTRIES = frozenset(b"ac co com edu go gob gov govt ne net or org".split())


def addresses_in(values: Iterable[bytes]) -> list[str]:
    """Return the addresses in some field values, in lower case.

    A display name that looks like an address is ignored.

    >>> addresses_in([b'"boss@bank.example" <Kim@example.org>, lee@example.net'])
    ['kim@example.org', 'lee@example.net']
    """
    addresses = []
    for value in values:
        text = without_comments(value[:_MAX_FIELD_BYTES].lower(), _SPECIALS)
        for mailbox in text.split(b","):
            in_angle_brackets = b"".join(_BRACKETED.findall(mailbox))
            addresses += _WHOLE_ADDRESS.findall(in_angle_brackets or mailbox)
    return [address.decode(errors="replace") for address in addresses]


def sender_of(fields: Fields) -> str:
    """Return the address in the From field, or "" if it has none or several."""
    senders = addresses_in([first(fields, b"from")])
    return senders[0] if len(senders) == 1 else ""


def address_token(value: bytes) -> bytes:
    """Return a field's first address as it is spelled in tokens, or b"" if there is none.

    An address in angle brackets is preferred. Quoted names and comments are searched only if there
    is no address outside them. Unusual characters, and whatever precedes them, are dropped.
    """
    value = value[:1000].lower()
    for text in (without_comments(value, None), value):
        if address := _ADDRESS.search(text, text.find(b"<") + 1):
            return address[0]
    return b""


def shows_other_address(field_text: str, address: bytes) -> bool:
    """Return whether a decoded field shows the reader an address besides its real `address`."""
    text = unicodedata.normalize("NFKC", field_text).lower().encode("ascii", "ignore")
    shown = {match[0].strip(b".") for match in _ADDRESS.finditer(text) if b"." in match[1]}
    return bool(shown - {address.strip(b".")})


def registered(name: bytes) -> bytes:
    """Estimate the registered domain of a host or address from its last two or three labels.

    Tokens use this estimate, because they must not change when the Public Suffix List does. To
    decide whether one domain may speak for another, use `domains.have_same_owner`.
    """
    labels = name.rpartition(b"@")[2].strip(b".").rsplit(b".", 3)
    under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return b".".join(labels[-3 if under_registry else -2 :])
