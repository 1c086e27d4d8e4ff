"""The address in a header field, and the domain that its owner registered."""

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
    """The addresses in some fields, in lower case. A name that only poses as one is left out."""
    found = []
    for value in values:
        for each in without_comments(value[:_MAX_FIELD_BYTES].lower(), _SPECIALS).split(b","):
            found += _WHOLE_ADDRESS.findall(b"".join(_BRACKETED.findall(each)) or each)
    return [address.decode(errors="replace") for address in found]


def sender_of(fields: Fields) -> str:
    """The address in From, or nothing unless there is exactly one."""
    senders = addresses_in([first(fields, b"from")])
    return senders[0] if len(senders) == 1 else ""


def address_token(value: bytes) -> bytes:
    """A field's address as tokens spell it: the first in angle brackets, and only its plain part.

    Names and comments count only in a field that has no address outside them.
    """
    value = value[:1000].lower()
    for text in (without_comments(value, None), value):
        if address := _ADDRESS.search(text, text.find(b"<") + 1):
            return address[0]
    return b""


def names_another(decoded: str, address: bytes) -> bool:
    """Whether a field that is for one address shows its reader a different one too."""
    text = unicodedata.normalize("NFKC", decoded).lower().encode("ascii", "ignore")
    named = {each[0].strip(b".") for each in _ADDRESS.finditer(text) if b"." in each[1]}
    return bool(named - {address.strip(b".")})


def registered(name: bytes) -> bytes:
    """The domain that the owner of a host or address registered, without the list of suffixes."""
    labels = name.rpartition(b"@")[2].strip(b".").rsplit(b".", 3)
    under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return b".".join(labels[-3 if under_registry else -2 :])
