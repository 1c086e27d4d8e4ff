"""Tokens from what a reader sees of a message's parts. docs/tokens.md describes them."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from nbspam.mail.message import ParsedMessage, Part
from nbspam.mail.shown import HEADING
from nbspam.mail.shown import parse as parse
from nbspam.tokenizers.v1 import SETTINGS as SETTINGS
from nbspam.tokenizers.v1 import body as first_version
from nbspam.tokenizers.v1 import words as plain_words
from nbspam.tokenizers.v1.headers import SUBJECT_TAG
from nbspam.tokenizers.v1.words import prefixed
from nbspam.tokenizers.v2 import links, words

PREVIEW_WORDS = 40  # honest newsletters hide about this many at most
PATH_WORDS = 4  # of one link
_COMPARED_CHARACTERS = 500
_LEAST_DECODED = 0.9
# Bulk mail sends one body many times, so the tokens of recent small ones are remembered.
_REMEMBERED_BODIES = 2048
_SMALL_BODY_CHARACTERS = 20_000
_SMALL_BODY_PARTS = 16
# Footers and logos bring the same links in different bodies.
_REMEMBERED_LINKS = 2048
_SHORT_LINK_CHARACTERS = 200

_PATH_BYTES = plain_words.folding_table(b"")


class Body(NamedTuple):
    """What a message's parts give."""

    tokens: bytes
    text: str  # what a reader sees, with its letter case; encode it with `surrogateescape`
    link_hosts: Collection[bytes]  # where its links lead, in lower case and UTF-8


def read(message: ParsedMessage, with_others: bool) -> list[Body]:
    """The words that a reader sees, and how they were sent."""
    parts = message.parts
    size = sum([len(part.text) + len(part.filename) for part in parts])
    is_small = size <= _SMALL_BODY_CHARACTERS and len(parts) <= _SMALL_BODY_PARTS
    return (_remembered if is_small else _read)(tuple(parts), with_others)


def _read(parts: tuple[Part, ...], with_others: bool) -> list[Body]:
    text, urls, hidden = _seen(parts)
    shown = _body(parts, text, urls, hidden)
    if with_others and (b" hidden:text" in shown.tokens or b" alternative:" in shown.tokens):
        rest = _seen(tuple(part._replace(is_shown=True) for part in parts if not part.is_shown))
        return [shown, _body(parts, f"{text} {hidden} {rest[0]}", urls + rest[1], hidden)]
    return [shown]


def _body(parts: tuple[Part, ...], text: str, urls: list[str], hidden: str) -> Body:
    found = [first_version.label_tokens(part) for part in parts if part.is_shown or part.filename]
    is_garbled = False
    if not text.isascii() and (decoded := len(text.encode(errors="ignore").decode())) < len(text):
        text = re.sub("[\ud800-\udc7f\udd00-\udfff]", " ", text)  # these stand for no byte
        found.append(first_version.raw_tokens(text))
        is_garbled = decoded < _LEAST_DECODED * len(text)

    prose, written_urls = links.cut_out(text)
    found.append(first_version.mark_tokens(prose.encode("ascii", "ignore")))
    if is_garbled:  # the letters that it seems to have are accidents, and no disguise
        prose, is_mixed = prose.encode(errors="replace").decode(), False
    else:
        prose, is_mixed = words.undisguised(prose)
    sequence = plain_words.split(prose)
    different = set(sequence)
    link_tokens, hosts = _link_tokens(written_urls + urls)
    found += [
        first_version.pair_tokens(sequence[: first_version.PAIRED_WORDS + 1]),
        first_version.number_tokens(different),
        link_tokens,
    ]
    # Each of these traits is one token, so that no amount of unseen text can sway the verdict.
    if is_mixed:
        found.append(b" script:mixed")
    if hidden and (count := len(plain_words.split(hidden))):
        found.append(b" hidden:line" if count <= PREVIEW_WORDS else b" hidden:text")
    if len(parts) > 1 and any(_differs(part, different) for part in parts if not part.is_shown):
        found.append(b" alternative:differs")
    return Body(b" ".join(different) + b"".join(found), text, hosts)


_remembered = lru_cache(_REMEMBERED_BODIES)(_read)


def _seen(parts: tuple[Part, ...]) -> tuple[str, list[str], str]:
    """The visible text in reading order, the links behind it, and the text that styles hide."""
    shown = [part for part in parts if part.is_shown and part.text]
    if sources := [part.text for part in shown if part.is_page]:
        from nbspam.mail.page.render import render  # slow to import; plain mail has no use for it

        pages = render(sources)
    texts, urls, hidden = [], [], ""
    for part in shown:
        if part.is_page:
            page = next(pages)
            texts.append(page.text)
            urls += page.links
            hidden += page.hidden
        elif part.media_type == HEADING:
            texts.append(SUBJECT_TAG.sub(" ", part.text))
        else:
            texts.append(part.text)
    return "\n".join(texts), urls, hidden


def _differs(alternative: Part, seen: set[bytes]) -> bool:
    """Whether most of the words that an alternative opens with are not among those seen."""
    opening = alternative.text[:_COMPARED_CHARACTERS]
    if alternative.is_page:
        opening = re.sub(r"<[^>]*>?", " ", alternative.text)
    own = set(words.split(links.cut_out(opening)[0]))
    return len(own - seen) * 2 > len(own)


def _link_tokens(urls: list[str]) -> tuple[bytes, frozenset[bytes]]:
    """The tokens of the first links, and their hosts."""
    tokens, hosts = set(), set()
    for url in islice(dict.fromkeys(urls), links.MAX_LINKS):
        found, host = (_remembered_link if len(url) <= _SHORT_LINK_CHARACTERS else _link)(url)
        tokens.add(found)
        hosts.add(host)
    return b"".join(tokens), frozenset(hosts - {b""})


def _link(url: str) -> tuple[bytes, bytes]:
    link = links.followed(url)
    if not link:
        return b"", b""
    path = link.path[:200].encode("ascii", "ignore").translate(_PATH_BYTES)
    path_words = [word for word in path.split() if len(word) < 20][:PATH_WORDS]
    tokens = prefixed(b"url:", _host_names(link.host)) + prefixed(b"path:", path_words)
    if link.wrapper and link.wrapper != link.host:
        tokens += prefixed(b"via:", _host_names(link.wrapper)[1:2])
    if words.mixes_scripts(link.host):
        tokens += b" script:mixed"
    return tokens, link.host.encode()


_remembered_link = lru_cache(_REMEMBERED_LINKS)(_link)


def _host_names(host: str) -> list[bytes]:
    # The cut is by characters, since one by bytes could fall inside a letter.
    return plain_words.host_parts(host[-100 if host.isascii() else -25 :].encode())
