"""The allow and block entries in a journal, with how often each has decided.

`nbspam.entries` matches them against mail. The model file has a copy of those that are on.
"""

import re
import time
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from nbspam import entries
from nbspam.entries import ALLOW, LIST, bracketed
from nbspam.errors import UsageError
from nbspam.mail.addresses import registered
from nbspam.mail.headers import Fields
from nbspam.store.database import Database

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
    text = bracketed(typed.lower())
    if typed.lower().startswith((LIST, "list-id:", "list-post:")):
        text = LIST + text.removeprefix(LIST).removeprefix("list-id:").strip()
    elif text.startswith("*@"):
        text = text[1:]
    elif "." in text and re.fullmatch(_NAME, text):
        # A List-Id is a name and then a domain, so it looks just like a host below that domain.
        if registered(text.encode()) != text.encode():
            raise UsageError(
                f"{text} could be a domain or a mailing list", f"write @{text} or {LIST}{text}"
            )
        text = "@" + text
    if not (text.isprintable() and _ENTRY.fullmatch(text)):
        raise UsageError(
            f"cannot tell what {typed!r} is",
            "give one address, a domain as @example.org, "
            "or a mailing list as list:NAME, with its List-Id or its address",
        )
    return text


class Lists:
    """The entries as they stood when this was made. Reading them writes nothing."""

    def __init__(self, journal: Database, also_allowed: Sequence[str] = ()) -> None:
        self._journal = journal
        rows = journal.execute("SELECT * FROM sort_lists ORDER BY text")
        self.entries = {text: Entry(text, ALLOW, 0) for text in also_allowed}
        self.entries |= {row[0]: Entry(*row) for row in rows}
        self._on = {e.text: e.kind for e in self.entries.values() if not e.switched_off}

    def stamp(self) -> str:
        """Changes whenever an entry is added, removed or switched off. Empty if none is on."""
        return f"{zlib.crc32(repr(sorted(self._on.items())).encode()):08x}" if self._on else ""

    def allows_any(self) -> bool:
        """Whether any entry could bring mail back to the inbox."""
        return ALLOW in self._on.values()

    def find(self, fields: Fields) -> Entry | None:
        """The entry that holds for a message, if any."""
        text = entries.find(self._on, fields)
        return self.entries[text] if text else None

    def count(self, text: str) -> None:
        """Note that an entry has decided where a message goes."""
        self._journal.execute(
            "UPDATE sort_lists SET fired = fired + 1, last_fired = ? WHERE text = ?",
            [time.time(), text],
        )

    def switch_off(self, text: str) -> None:
        """Stop an entry that is on. It stays listed until it is added again or removed."""
        del self._on[text]
        self._set_switched_off(text, time.time())

    def add(self, kind: str, text: str) -> None:
        """One text has one kind, so this replaces an entry of the other."""
        self._on[text] = kind
        if text in self.entries and self.entries[text].kind == kind:
            self._set_switched_off(text, None)
        else:
            entry = self.entries[text] = Entry(text, kind, time.time())
            self._journal.execute("REPLACE INTO sort_lists VALUES (?, ?, ?, ?, ?, ?)", entry)

    def remove(self, text: str) -> None:
        """Take out an entry, if it is there."""
        self.entries.pop(text, None)
        self._on.pop(text, None)
        self._journal.execute("DELETE FROM sort_lists WHERE text = ?", [text])

    def _set_switched_off(self, text: str, when: float | None) -> None:
        self.entries[text] = self.entries[text]._replace(switched_off=when)
        self._journal.execute("UPDATE sort_lists SET switched_off = ? WHERE text = ?", [when, text])
