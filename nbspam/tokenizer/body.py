"""Tokens from a message's parts. docs/tokens.md describes them."""

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from nbspam.mail import parts as part_texts
from nbspam.mail.kinds import HEADING
from nbspam.mail.message import ParsedMessage, Part, PartText
from nbspam.tokenizer import links, words
from nbspam.tokenizer.headers import SUBJECT_TAG
from nbspam.tokenizer.words import prefixed

# The opening gives most of what pairs are worth; all pairs would make a model five times as large.
PAIRED_WORDS = 20
PREVIEW_WORDS = 40  # honest newsletters hide about this many at most
PATH_WORDS = 4  # of one link
_COMPARED_CHARACTERS = 500
_MAX_ALTERNATIVES = 10
_MAX_RAW_BYTES = 20_000
_LEAST_DECODED = 0.9
# Bulk mail sends one body many times, so the tokens of recent small ones are remembered.
_REMEMBERED_BODIES = 2048
_SMALL_BODY_CHARACTERS = 20_000
_SMALL_BODY_PARTS = 16

_PRINTABLE = words.folding_table(b"+-./_")
_PATH_BYTES = words.folding_table(b"")
_MARKS = [(mark, b" mark:%c" % mark) for mark in b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"]
_DIGITS_TO_NINES = bytes.maketrans(b"012345678", b"999999999")
_HIGH_BYTES = re.compile(rb"[\x80-\xff][\x80-\xff]*")


class Body(NamedTuple):
    """What a message's parts give."""

    tokens: bytes
    text: str  # with its letter case
    link_hosts: Collection[bytes]  # where its links lead, in lower case and UTF-8


def read(message: ParsedMessage) -> Body:
    """The words and links of a message, and how its parts were sent."""
    parts = message.parts
    size = sum([len(part.text) + len(part.filename) + len(part.data) for part in parts])
    is_small = size <= _SMALL_BODY_CHARACTERS and len(parts) <= _SMALL_BODY_PARTS
    return (_remembered if is_small else _read)(tuple(parts))


def _read(parts: tuple[Part, ...]) -> Body:
    shown = part_texts.read([_untagged(part) for part in parts if part.is_shown])
    body = _body(shown)
    found = [_label_tokens(part) for part in parts if part.is_shown or part.filename]
    found += [prefixed(b"page:", each.actions) for each in shown]
    hidden = words.within_limit(" ".join([each.hidden_text for each in shown]))
    if count := len(words.split(hidden)):
        found.append(b" hidden:line" if count <= PREVIEW_WORDS else b" hidden:text")
    # An alternative that says the same adds nothing. One that does not may be what a reader sees.
    if unshown := [part for part in parts if not part.is_shown and part.text][:_MAX_ALTERNATIVES]:
        unhidden = _body([PartText(each.text) for each in shown]) if count > PREVIEW_WORDS else body
        seen = set(unhidden.tokens.split())
        if differing := [each for each in part_texts.read(unshown) if _differs(each.text, seen)]:
            found.append(b" alternative:differs")
            body = _body(shown + differing)
    return body._replace(tokens=body.tokens + b"".join(found))


_remembered = lru_cache(_REMEMBERED_BODIES)(_read)


def _untagged(part: Part) -> Part:
    is_heading = part.media_type == HEADING
    return part._replace(text=SUBJECT_TAG.sub(" ", part.text)) if is_heading else part


def _differs(alternative: str, seen: set[bytes]) -> bool:
    """Whether most of the words that an alternative opens with are not among those seen."""
    opening, _ = links.cut_out(alternative.lstrip()[:_COMPARED_CHARACTERS])
    own = set(words.split(words.undisguised(opening)[0]))
    return len(own - seen) * 2 > len(own)


def _body(texts: list[PartText]) -> Body:
    """The tokens of some texts. Hidden text comes last, so pairs and grams are of what is seen."""
    pieces = [each.text for each in texts] + [each.hidden_text for each in texts]
    text, found = words.within_limit("\n".join(pieces)), []
    is_garbled = False
    if not text.isascii() and (decoded := len(text.encode(errors="ignore").decode())) < len(text):
        text = re.sub("[\ud800-\udc7f\udd00-\udfff]", " ", text)  # these stand for no byte
        found.append(_raw_tokens(text))
        is_garbled = decoded < _LEAST_DECODED * len(text)

    prose, written_urls = links.cut_out(text)
    found.append(_mark_tokens(prose.encode("ascii", "ignore")))
    if is_garbled:  # the letters that it seems to have are accidents, and no disguise
        prose, is_mixed = prose.encode(errors="replace").decode(), False
    else:
        prose, is_mixed = words.undisguised(prose)
    sequence = words.split(prose)
    different = set(sequence)
    link_tokens, hosts = _link_tokens(written_urls + [url for each in texts for url in each.links])
    found += [
        _pair_tokens(sequence[: PAIRED_WORDS + 1]),
        _number_tokens(different),
        link_tokens,
    ]
    if is_mixed:
        found.append(b" script:mixed")
    return Body(b" ".join(different) + b"".join(found), text, hosts)


def _number_tokens(different: set[bytes]) -> bytes:
    """The length of each number among these words."""
    return prefixed(b"number:", filter(bytes.isdigit, different)).translate(_DIGITS_TO_NINES)


def _mark_tokens(text: bytes) -> bytes:
    """Each ASCII punctuation mark that is used."""
    return b"".join([token for mark, token in _MARKS if mark in text])


def _pair_tokens(sequence: list[bytes]) -> bytes:
    """A token for each word with the next."""
    pieces = [b" pair:", b"", b"+", b""] * (len(sequence) - 1)
    pieces[1::4], pieces[3::4] = sequence[:-1], sequence[1:]
    return b"".join(pieces)


def _label_tokens(part: Part) -> bytes:
    """A part's type, charset, transfer encoding and file ending."""
    found = b""
    # Unlabelled plain text is what any string of bytes is, so it says nothing.
    if part.media_type != "text/plain":
        found += b" type:" + _label(part.media_type)
    if part.charset:
        found += b" charset:" + _label(part.charset)
    if part.encoding:
        found += b" encoding:" + _label(part.encoding)
    if "." in part.filename:
        found += b" attachment:" + _label(part.filename.rpartition(".")[2][:10])
    return found


def _label(name: str) -> bytes:
    return name.encode(errors="replace").translate(_PRINTABLE).replace(b" ", b"")


def _raw_tokens(text: str) -> bytes:
    """Text in an unnamed charset is still evidence: four bytes are two characters in most."""
    text = text[:_MAX_RAW_BYTES]
    runs = map(bytes.hex, set(_HIGH_BYTES.findall(text.encode(errors="surrogateescape"))))
    pieces = [run[at : at + 8] for run in runs for at in range(0, max(len(run) - 6, 1), 4)]
    return " bytes:".join(["", *pieces]).encode()


def _link_tokens(urls: list[str]) -> tuple[bytes, frozenset[bytes]]:
    """The tokens of the first links, and their hosts."""
    tokens, hosts = set(), set()
    for url in islice(dict.fromkeys(urls), links.MAX_LINKS):
        found, host = _link(url)
        tokens.add(found)
        hosts.add(host)
    return b"".join(tokens), frozenset(hosts - {b""})


def _link(url: str) -> tuple[bytes, bytes]:
    link = links.followed(url)
    if not link:
        return b"", b""
    path = link.path[:200].encode("ascii", "ignore").translate(_PATH_BYTES)
    path_words = [word for word in path.split() if len(word) < 20]
    tokens, host = _host_tokens(link.host, link.wrapper)
    return b" path:".join([tokens, *path_words[:PATH_WORDS]]), host


@lru_cache(maxsize=2048)  # most of a message's links lead to a few hosts
def _host_tokens(host: str, wrapper: str) -> tuple[bytes, bytes]:
    tokens = prefixed(b"url:", _host_names(host))
    if wrapper and wrapper != host:
        tokens += prefixed(b"via:", _host_names(wrapper)[1:2])
    if words.undisguised(host)[1]:
        tokens += b" script:mixed"
    return tokens, host.encode()


def _host_names(host: str) -> list[bytes]:
    # The cut is by characters, since one by bytes could fall inside a letter.
    return words.host_parts(host[-100 if host.isascii() else -25 :].encode())
