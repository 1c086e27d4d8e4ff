"""Where a message says that it comes from: its sender, and its mailing list."""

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
    """A message's sender and list: in lower case, and empty where the message does not say."""

    address: str = ""
    name: str = ""
    list: str = ""
    authentication: int = UNCHECKED

    @property
    def place(self) -> str:
        """The message's list, or else its sender's domain."""
        return self.list or "@" + self.address.rpartition("@")[2]

    def encode(self) -> str:
        """The origin as one string, for a journal or a file."""
        return "\n".join(map(str, self))

    @classmethod
    def decode(cls, text: str, sender: str = "") -> "Origin":
        """The origin that `encode` gave this text for.

        Journals of schema 1 kept none, and the From field must do.
        """
        if not text:
            return origin_of({b"from": [sender.encode()]})
        address, name, listed, authentication = text.split("\n")
        return cls(address, name, listed, int(authentication))

    def same_sender(self, other: "Origin") -> bool:
        """Whether two have one sender. Bulk mail varies its address, so name and domain will do."""
        if not self.address:
            return False
        domains = self.address.rpartition("@")[2], other.address.rpartition("@")[2]
        return self.address == other.address or (
            bool(self.name) and self.name == other.name and domains[0] == domains[1]
        )


def origin_of(fields: Fields) -> Origin:
    """Read it from a message's header fields."""
    address = sender_of(fields)
    name = _text(fields, b"from").replace(address, "").strip("<>()\"' ")
    listed = next((_identifier(_text(fields, each)) for each in _LIST_FIELDS if each in fields), "")
    return Origin(address, name, "" if listed == address else listed, authentication_of(fields))


def _text(fields: Fields, name: bytes) -> str:
    return b" ".join(first(fields, name)[:_MAX_FIELD_BYTES].lower().split()).decode("latin-1")


def _identifier(text: str) -> str:
    """The address or list id in a field, less the description around it."""
    found: str = (_BRACKETED.findall(text)[::-1] or addresses_in([text.encode()]) or [text])[0]
    return found
