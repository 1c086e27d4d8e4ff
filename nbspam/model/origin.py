"""The sender and mailing list that a message claims to come from."""

import re
from typing import NamedTuple

from nbspam.mail.addresses import addresses_in, sender_of
from nbspam.mail.authentication import UNCHECKED, authentication_of
from nbspam.mail.headers import Fields, first

# The first of these that a message has names its list.
_LIST_FIELDS = (b"list-id", b"mailing-list", b"x-mailing-list", b"list-post", b"sender")
_MAX_FIELD_BYTES = 500
_BRACKETED = re.compile(r"<([^<>]+)>")


class Origin(NamedTuple):
    """A message's sender and mailing list, in lower case. What the message does not state is ""."""

    address: str = ""
    name: str = ""  # The display name in From.
    list: str = ""
    authentication: int = UNCHECKED  # FAILED, UNCHECKED or PASSED.

    @property
    def place(self) -> str:
        """The message's mailing list, or else `@` and its sender's domain."""
        return self.list or "@" + self.address.rpartition("@")[2]

    def encode(self) -> str:
        """Return the origin as one string, for storing."""
        return "\n".join(map(str, self))

    @classmethod
    def decode(cls, text: str) -> "Origin":
        """Return the origin that `encode` gave this text for. An empty text states nothing."""
        if not text:
            return cls()
        address, name, mailing_list, authentication = text.split("\n")
        return cls(address, name, mailing_list, int(authentication))

    def same_sender(self, other: "Origin") -> bool:
        """Return whether two messages have the same sender.

        Bulk senders vary their address, so the same display name at the same domain also counts.
        """
        if not self.address:
            return False
        if self.address == other.address:
            return True
        same_domain = self.address.rpartition("@")[2] == other.address.rpartition("@")[2]
        return same_domain and bool(self.name) and self.name == other.name


def origin_of(fields: Fields) -> Origin:
    """Return the origin that a message's header fields state.

    >>> origin_of({b"from": [b"Kim <kim@example.org>"], b"list-id": [b"Cats <cats.example.net>"]})
    Origin(address='kim@example.org', name='kim', list='cats.example.net', authentication=0)
    """
    address = sender_of(fields)
    name = _text(fields, b"from").replace(address, "").strip("<>()\"' ")
    mailing_list = ""
    for field in _LIST_FIELDS:
        if field in fields:
            mailing_list = _identifier(_text(fields, field))
            break
    if mailing_list == address:
        mailing_list = ""
    return Origin(address, name, mailing_list, authentication_of(fields))


def _text(fields: Fields, name: bytes) -> str:
    return b" ".join(first(fields, name)[:_MAX_FIELD_BYTES].lower().split()).decode("latin-1")


def _identifier(text: str) -> str:
    """Return the address or list id in a field, without the description around it."""
    in_brackets: list[str] = _BRACKETED.findall(text)
    if in_brackets:
        return in_brackets[-1]
    addresses = addresses_in([text.encode()])
    return addresses[0] if addresses else text
