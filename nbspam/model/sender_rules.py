"""Allow and block entries: how they are written, and which one holds for a message.

An entry's text is an address, `@example.org` for a domain and those below it, or `list:NAME` for
the mailing list with that List-Id or posting address. Every command matches them here.
"""

import re
import zlib
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from nbspam.errors import UsageError
from nbspam.labels import HAM, SPAM
from nbspam.mail.addresses import registered, sender_of
from nbspam.mail.authentication import FAILED, authentication_of
from nbspam.mail.headers import Fields, first

# A run of sort with nothing new needs this module, but nothing that scores.
if TYPE_CHECKING:
    from nbspam.model.scoring import Result

ALLOW, BLOCK = "allow", "block"
LIST = "list:"

_LIST_FIELDS = (b"list-id", b"list-post", b"x-mailing-list", b"mailing-list")
_MAX_FIELD_BYTES = 1000
_NAME = r"[\w-]+(?:\.[\w-]+)*"
_MAILBOX = r"""[^\s<>(),;:"@*]+"""
_ENTRY = rf"(?:{_MAILBOX})?@{_NAME}|{LIST}{_MAILBOX}(?:@{_NAME})?"


def find(kinds: Mapping[str, str], fields: Fields) -> str | None:
    """The text of the most exact entry that holds for a message. `kinds` has each text's kind.

    An allow entry does not hold for mail that fails authentication. Nor does an allowed address
    where a list puts it in From for all its posters, since it is then not one person's.
    """
    for text in _most_exact_first(fields):
        if kinds.get(text) == BLOCK:
            return text
        if kinds.get(text) == ALLOW and authentication_of(fields) != FAILED:
            is_address = not text.startswith(("@", LIST))
            if not (is_address and is_from_whole_list(fields)):
                return text
    return None


def applied(kinds: Mapping[str, str], fields: Fields, result: "Result") -> "Result":
    """The result with the verdict that an entry gives, if one holds. The score stays as it is."""
    if not (text := kinds and find(kinds, fields)):
        return result
    wanted = {label: p or 0 for label, p in result.posteriors.items() if label != SPAM}
    verdict = SPAM if kinds[text] == BLOCK else max(wanted, key=wanted.__getitem__, default=HAM)
    return result._replace(verdict=verdict, entry=f"{kinds[text]} {text}")


def is_from_whole_list(fields: Fields) -> bool:
    """Whether From has the address of a mailing list, which all its posters then share."""
    names = dict(_list_names(fields))
    if b"list-post" in names:  # which a newsletter has too, to say that nobody may post
        names.pop(b"list-id", None)
    sender = sender_of(fields)
    is_named = not {sender, sender.replace("@", ".")}.isdisjoint(names.values())
    return is_named or (bool(names) and b" via " in first(fields, b"from"))


def _bracketed(text: str) -> str:
    """What is in the last angle brackets, if there are any, and is not a link's decoration."""
    inside = text.rpartition("<")[2].partition(">")[0].strip()
    return inside.removeprefix("mailto:").partition("?")[0]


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


def parse(typed: str) -> str:
    """An entry's text, from what the user typed or pasted from a header."""
    text = _bracketed(typed.lower())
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
    if not (text.isprintable() and re.fullmatch(_ENTRY, text)):
        raise UsageError(
            f"cannot tell what {typed!r} is",
            "give one address, a domain as @example.org, "
            "or a mailing list as list:NAME, with its List-Id or its address",
        )
    return text


def stamp(kinds: Mapping[str, str]) -> str:
    """A short text that changes whenever the entries do. Empty if there are none."""
    return f"{zlib.crc32(repr(sorted(kinds.items())).encode()):08x}" if kinds else ""
