"""Whom the user has allowed or blocked, in a table of the journal.

An entry's text is an address, `@example.org` for a domain and those below it, or `list:NAME` for
the mailing list with that List-Id or posting address.
"""

import re
import time
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nbspam.errors import UsageError
from nbspam.mail.addresses import sender_of
from nbspam.mail.authentication import FAILED, authentication_of
from nbspam.mail.headers import Fields, first
from nbspam.store.database import Database

ALLOW, BLOCK = "allow", "block"
LIST = "list:"

_LIST_FIELDS = (b"list-id", b"list-post", b"x-mailing-list", b"mailing-list")
_MAX_FIELD_BYTES = 1000
_NAME = r"[\w-]+(?:\.[\w-]+)*"
_MAILBOX = r"""[^\s<>(),;:"@*]+"""
_ENTRY = re.compile(rf"(?:{_MAILBOX})?@{_NAME}|{LIST}{_MAILBOX}(?:@{_NAME})?")


class Entry(NamedTuple):
    """Times are in seconds since 1970."""

    text: str
    kind: str  # ALLOW or BLOCK
    added: float
    fired: int = 0
    last_fired: float | None = None
    switched_off: float | None = None


def parse(typed: str) -> str:
    """An entry's text, from what the user typed or pasted from a header."""
    text = _bracketed(typed.lower())
    if typed.lower().startswith((LIST, "list-id:", "list-post:")):
        text = LIST + text.removeprefix(LIST).removeprefix("list-id:").strip()
    elif text.startswith("*@"):
        text = text[1:]
    elif "@" not in text and text.count(".") > 1:  # a List-Id is a name and then a domain
        text = LIST + text
    if not (text.isprintable() and _ENTRY.fullmatch(text)):
        raise UsageError(
            f"cannot tell what {typed!r} is; give one address, a domain as @example.org, "
            "or a mailing list as list:NAME, with its List-Id or its address"
        )
    return text


class Lists:
    """The entries as they stood when this was made. Reading them writes nothing."""

    def __init__(self, journal: Database, also_allowed: Sequence[str] = ()) -> None:
        self._journal = journal
        rows = journal.execute("SELECT * FROM sort_lists ORDER BY text")
        self.entries = {text: Entry(text, ALLOW, 0) for text in also_allowed}
        self.entries |= {row[0]: Entry(*row) for row in rows}

    def stamp(self) -> str:
        """Changes whenever an entry is added, removed or switched off. Empty if none is on."""
        on = [(entry.text, entry.kind) for entry in self.entries.values() if not entry.switched_off]
        return f"{zlib.crc32(repr(sorted(on)).encode()):08x}" if on else ""

    def allows_any(self) -> bool:
        """Whether any entry could bring mail back to the inbox."""
        return any(entry.kind == ALLOW for entry in self.entries.values())

    def find(self, fields: Fields) -> Entry | None:
        """The most exact entry that is on. None allows a message that fails authentication."""
        found = (self.entries.get(text) for text in _most_exact_first(fields))
        entry = next((entry for entry in found if entry and not entry.switched_off), None)
        return (
            None if entry and entry.kind == ALLOW and authentication_of(fields) == FAILED else entry
        )

    def count(self, text: str) -> None:
        """Note that an entry has decided where a message goes."""
        self._journal.execute(
            "UPDATE sort_lists SET fired = fired + 1, last_fired = ? WHERE text = ?",
            [time.time(), text],
        )

    def switch_off(self, text: str) -> bool:
        """It stays listed until it is added again or removed. False if it was not on."""
        entry = self.entries.get(text)
        if not entry or entry.switched_off:
            return False
        self._set_off(entry, time.time())
        return True

    def add(self, kind: str, text: str) -> None:
        """One text has one kind, so this replaces an entry of the other."""
        if (old := self.entries.get(text)) and old.kind == kind:
            self._set_off(old, None)
            return
        entry = self.entries[text] = Entry(text, kind, time.time())
        self._journal.execute("REPLACE INTO sort_lists VALUES (?, ?, ?, ?, ?, ?)", entry)

    def remove(self, text: str) -> None:
        """Take out an entry that is there."""
        del self.entries[text]
        self._journal.execute("DELETE FROM sort_lists WHERE text = ?", [text])

    def _set_off(self, entry: Entry, when: float | None) -> None:
        self.entries[entry.text] = entry._replace(switched_off=when)
        self._journal.execute(
            "UPDATE sort_lists SET switched_off = ? WHERE text = ?", [when, entry.text]
        )


def is_from_whole_list(fields: Fields) -> bool:
    """Whether From has the address of a mailing list, which all its posters then share."""
    names = dict(_list_names(fields))
    if b"list-post" in names:  # which a newsletter has too, to say that nobody may post
        names.pop(b"list-id", None)
    sender = sender_of(fields)
    is_named = not {sender, sender.replace("@", ".")}.isdisjoint(names.values())
    return is_named or (bool(names) and b" via " in first(fields, b"from"))


def _list_names(fields: Fields) -> Iterator[tuple[bytes, str]]:
    for name in _LIST_FIELDS:
        if value := first(fields, name)[:_MAX_FIELD_BYTES].decode(errors="replace").lower():
            # ezmlm writes "list NAME@HOST; contact ..."
            yield name, _bracketed(value).partition(";")[0].removeprefix("list ")


def _most_exact_first(fields: Fields) -> Iterator[str]:
    """Every text that would cover a message."""
    yield (sender := sender_of(fields))
    yield from (LIST + text for _, text in _list_names(fields))
    labels = sender[-_MAX_FIELD_BYTES:].rpartition("@")[2].split(".")
    for start in range(len(labels)):
        yield "@" + ".".join(labels[start:])


def _bracketed(text: str) -> str:
    """What is in the last angle brackets, if there are any, and is not a link's decoration."""
    inside = text.rpartition("<")[2].partition(">")[0].strip()
    return inside.removeprefix("mailto:").partition("?")[0]
