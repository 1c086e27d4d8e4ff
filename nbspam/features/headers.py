"""Tokens from a message's header fields.

Only the fields named here are read. That is what keeps out every filter's verdict and all
mailbox state, whatever their fields are called.
"""

import re
from functools import lru_cache
from itertools import chain

from nbspam.features import words
from nbspam.features.words import prefixed
from nbspam.mail.headers import first
from nbspam.mail.message import Message

_MAX_FIELD_CHARACTERS = 1000
_MAX_RECEIVED = 30

_WORDS_OF = {
    b"from": b"from:",
    b"reply-to": b"reply-to:",
    b"to": b"to:",
    b"cc": b"cc:",
    b"list-id": b"list:",
    b"x-mailer": b"mailer:",
    b"user-agent": b"mailer:",
}
_PRESENCE_OF = frozenset(
    b"cc reply-to sender date message-id mime-version content-type content-disposition "
    b"content-language in-reply-to references organization precedence importance errors-to "
    b"list-id list-unsubscribe list-post mailing-list user-agent thread-index dkim-signature "
    b"domainkey-signature x-mailer x-priority x-msmail-priority x-mimeole x-sender "
    b"x-originating-ip x-accept-language x-authentication-warning".split()
)

_VERDICT = r"(?:(?:possibl[ey]|probabl[ey]|suspect(?:ed)?|likely|maybe)[ _-]?)?(?:spam|junk|unsure)"
_SUBJECT_TAG = re.compile(
    rf"""[*\[{{(<?+#!-]{{1,8}}\ {{0,3}}(?:{_VERDICT}|bulk(?=\])|ham(?=\]))(?![a-z])
         (?:[\ :_=-]{{0,3}}(?:score|high|medium|low|suspected))?[-\d\ .,:=/%?!(*#]{{0,20}}
         [*\]}})>?+#!-]{{1,8}}
       | (?:^|(?<=:))\s{{0,3}}{_VERDICT}\s?:""",
    re.IGNORECASE | re.VERBOSE,
)
_HOST_BYTES = words.folding_table(b".-")
_SHAPE_BYTES = bytes(
    ord("9" if c.isdigit() else "a" if c.isalpha() else c if c in "+-,:()" else "_")
    for c in bytes(range(256)).decode("ascii", "replace")
)
_ZONE = re.compile(rb" ([+-]\d{4})")


def tokens(message: Message) -> list[bytes]:
    """Who sent it, to whom, with what, and by which way."""
    fields = message.fields
    found = prefixed(b"has:", _PRESENCE_OF.intersection(fields))
    subject = _SUBJECT_TAG.sub(" ", message.header(b"subject")[:_MAX_FIELD_CHARACTERS])
    found += prefixed(b"subject:", words.split(subject))
    for name, prefix in _WORDS_OF.items():
        if name in fields:
            found += prefixed(prefix, words.split(message.header(name)[:_MAX_FIELD_CHARACTERS]))
    if date := first(fields, b"date").strip()[:40]:
        # Bulk mailers write dates in their own ways.
        found.append(b"date:" + date.translate(_SHAPE_BYTES))
        found += prefixed(b"zone:", _ZONE.findall(date))
    return found + _route_tokens(fields.get(b"received", []))


def _route_tokens(received: list[bytes]) -> list[bytes]:
    """Hosts and plain words, without the queue numbers and dates that never come again."""
    hops = [hop[:_MAX_FIELD_CHARACTERS].rsplit(b";", 1)[0] for hop in received[:_MAX_RECEIVED]]
    route = set(b" ".join(hops).translate(_HOST_BYTES).split())
    return list(chain.from_iterable(map(_route_word_tokens, route)))


@lru_cache(maxsize=2048)  # most mail comes by the same few ways
def _route_word_tokens(word: bytes) -> list[bytes]:
    if word.isalpha():
        return [b"received:" + word] if len(word) <= words.MAX_WORD_BYTES else []
    return prefixed(b"received:", words.host_parts(word)) if word.find(b".") >= 0 else []
