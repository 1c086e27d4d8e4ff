"""The address in a header field, and the domain that its owner registered."""

import re

_MAX_FIELD_BYTES = 1000
_ADDRESS = re.compile(rb"(?<![\w.+=-])[\w.+=-]{1,64}@([\w.-]{1,100})")
_UP_TO_BRACKET = re.compile(rb'(?s)(?:[^"(<]++|"(?:[^"\\]|\\.)*+"|\((?:[^)\\]|\\.)*+\))*+<')
# Second-level names under which a country's domains are registered, as in example.co.uk.
_REGISTRIES = frozenset(b"ac co com edu go gob gov govt ne net or org".split())


def name_and_address(value: bytes) -> tuple[bytes, bytes]:
    """A field's first display name, still encoded, and its address in lower case.

    The address is the one in angle brackets if there is one, as a name may pose as an address.
    """
    value = value[:_MAX_FIELD_BYTES]
    name = _UP_TO_BRACKET.match(value)
    start = name.end() if name else value.find(b"<") + 1
    address = _ADDRESS.search(value, start) or _ADDRESS.search(value, value.find(b"<") + 1)
    return value[: max(start - 1, 0)], address[0].lower() if address else b""


def registered(name: bytes) -> bytes:
    """Of a host or an address. Near enough, without the list of public suffixes."""
    labels = name.rpartition(b"@")[2].strip(b".").rsplit(b".", 3)
    under_registry = len(labels) > 2 and len(labels[-1]) == 2 and labels[-2] in _REGISTRIES
    return b".".join(labels[-3 if under_registry else -2 :])
