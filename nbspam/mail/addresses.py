"""The address in a header field, and the domain that its owner registered."""

import re
import unicodedata

_MAX_FIELD_BYTES = 1000
_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]{1,64}@([\w.-]{1,100})")
_QUOTED_OR_COMMENT = re.compile(rb'(?s)"(?:[^"\\]|\\.)*"|\((?:[^()\\]|\\.)*\)')
# Second-level names under which a country's domains are registered, as in example.co.uk.
_REGISTRIES = frozenset(b"ac co com edu go gob gov govt ne net or org".split())


def address_in(value: bytes) -> bytes:
    """A field's first address in lower case, and not a display name that poses as one."""
    value = value[:_MAX_FIELD_BYTES].lower()
    for text in (_QUOTED_OR_COMMENT.sub(b" ", value), value):
        if address := _ADDRESS.search(text, text.find(b"<") + 1):
            return address[0]
    return b""


def names_another(decoded: str, address: bytes) -> bool:
    """Whether a field that is for one address shows its reader a different one too."""
    text = unicodedata.normalize("NFKC", decoded).lower().encode("ascii", "ignore")
    named = {each[0].strip(b".") for each in _ADDRESS.finditer(text) if b"." in each[1]}
    return bool(named - {address.strip(b".")})


def registered(name: bytes) -> bytes:
    """Of a host or an address. Near enough, without the list of public suffixes."""
    labels = name.rpartition(b"@")[2].strip(b".").rsplit(b".", 3)
    under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return b".".join(labels[-3 if under_registry else -2 :])
