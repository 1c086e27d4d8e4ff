"""Tokens from what a reader sees of a message's parts. docs/tokens.md describes them."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from nbspam.mail.message import ParsedMessage, Part
from nbspam.mail.parts import Opener
from nbspam.mail.shown import HEADING
from nbspam.mail.shown import parse as parse
from nbspam.mail.views import View, Views, joined
from nbspam.tokenizers import HIDDEN_ALONE, SHOWN, SURELY_SEEN, WITH_HIDDEN
from nbspam.tokenizers.v1 import SETTINGS as SETTINGS
from nbspam.tokenizers.v1 import body as first_version
from nbspam.tokenizers.v1 import words as plain_words
from nbspam.tokenizers.v1.headers import SUBJECT_TAG
from nbspam.tokenizers.v1.words import prefixed
from nbspam.tokenizers.v2 import links, words

PREVIEW_WORDS = 40  # honest newsletters hide about this many at most
PATH_WORDS = 4  # of one link
_COMPARED_CHARACTERS = 500
_MAX_COMPARED = 10
_COMPARED_MARKUP = 2000
_MAX_READ_ALONE = 4
_MAX_OTHER_CHARACTERS = 30_000
_LEAST_DOUBTED_CHARACTERS = 100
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
    name: str  # of the reading


def read(message: ParsedMessage, with_others: bool) -> list[Body]:
    """The reading that is learned, and then on request any others that are worth judging."""
    parts = message.parts
    size = sum([len(part.text) + len(part.filename) + len(part.data) for part in parts])
    is_small = size <= _SMALL_BODY_CHARACTERS and len(parts) <= _SMALL_BODY_PARTS
    return (_remembered if is_small else _read)(tuple(parts), with_others)


def _read(parts: tuple[Part, ...], with_others: bool) -> list[Body]:
    opener = Opener()
    opened = opener.open([_untagged(part) for part in parts if part.is_shown])
    shown = joined([each.shown for each in opened])
    hidden = [view for each in opened for view in each.hidden]
    first, sequence = _body(shown, SHOWN)
    traits, has_unseen = _traits(parts, opened, hidden, sequence)
    bodies = [first]
    # Nobody sends a page on which nothing can be seen, so it must have been misread.
    is_blank = bool(hidden) and not sequence and not first.link_hosts
    if is_blank or (with_others and has_unseen):
        rest = opener.open([part for part in parts if not part.is_shown])
        bodies += _wider(opened, hidden, rest, least_words=min(len(sequence), PREVIEW_WORDS))
        if is_blank:
            bodies[:2] = bodies[1::-1]
    if with_others and any(each.sure is not each.shown for each in opened):
        sure = joined([each.sure for each in opened])
        if len(shown.text) - len(sure.text) > min(len(sure.text), _LEAST_DOUBTED_CHARACTERS):
            bodies.append(_other_body(sure, SURELY_SEEN)[0])
    wanted = bodies if with_others else bodies[:1]
    return [each._replace(tokens=each.tokens + traits) for each in wanted]


_remembered = lru_cache(_REMEMBERED_BODIES)(_read)


def _untagged(part: Part) -> Part:
    is_heading = part.media_type == HEADING
    return part._replace(text=SUBJECT_TAG.sub(" ", part.text)) if is_heading else part


def _traits(
    parts: tuple[Part, ...], opened: list[Views], hidden: list[View], seen: list[bytes]
) -> tuple[bytes, bool]:
    """How the parts were sent, and whether they have unseen text enough to matter.

    Each trait is one token, so that no amount of unseen text can sway the reading as shown.
    """
    found = [first_version.label_tokens(part) for part in parts if part.is_shown or part.filename]
    found += [prefixed(b"page:", each.traits) for each in opened if each.traits]
    count = len(plain_words.split(words.within_limit(joined(hidden).text))) if hidden else 0
    if count:
        found.append(b" hidden:line" if count <= PREVIEW_WORDS else b" hidden:text")
    has_unseen = count > min(len(seen), PREVIEW_WORDS)
    if alternatives := [part for part in parts if not part.is_shown and part.text]:
        different = set(seen)
        if any(_differs(part, different) for part in alternatives[:_MAX_COMPARED]):
            found.append(b" alternative:differs")
            has_unseen = True
        # A page's words may all come after the markup that is compared.
        has_unseen = has_unseen or any(part.is_page for part in alternatives)
    return b"".join(found), has_unseen


def _wider(
    opened: list[Views], hidden: list[View], rest: list[Views], least_words: int
) -> Iterator[Body]:
    """Everything, and then each of the longest unseen texts alone.

    Alone, spam that only seems to be hidden cannot be watered down with ham that really is.
    """
    yield _other_body(joined([each.whole for each in opened + rest]), WITH_HIDDEN)[0]
    unseen = sorted(hidden + [each.whole for each in rest], key=lambda view: -len(view.text))
    for view in unseen[:_MAX_READ_ALONE]:
        body, sequence = _other_body(view, HIDDEN_ALONE)
        if len(sequence) > least_words:
            yield body


def _other_body(view: View, name: str) -> tuple[Body, list[bytes]]:
    return _body(View(view.text[:_MAX_OTHER_CHARACTERS], view.links), name)


def _body(view: View, name: str) -> tuple[Body, list[bytes]]:
    """The tokens of some text and links, and its words in order."""
    text, found = words.within_limit(view.text), []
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
    link_tokens, hosts = _link_tokens([*written_urls, *view.links])
    found += [
        first_version.pair_tokens(sequence[: first_version.PAIRED_WORDS + 1]),
        first_version.number_tokens(different),
        link_tokens,
    ]
    if is_mixed:
        found.append(b" script:mixed")
    return Body(b" ".join(different) + b"".join(found), text, hosts, name), sequence


def _differs(alternative: Part, seen: set[bytes]) -> bool:
    """Whether most of the words that an alternative opens with are not among those seen."""
    opening = alternative.text[:_COMPARED_CHARACTERS]
    if alternative.is_page:
        opening = re.sub(r"<[^>]*>?", " ", alternative.text[:_COMPARED_MARKUP])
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
    path_words = [word for word in path.split() if len(word) < 20]
    tokens, host = _host_tokens(link.host, link.wrapper)
    return b" path:".join([tokens, *path_words[:PATH_WORDS]]), host


_remembered_link = lru_cache(_REMEMBERED_LINKS)(_link)


@lru_cache(_REMEMBERED_LINKS)
def _host_tokens(host: str, wrapper: str) -> tuple[bytes, bytes]:
    tokens = prefixed(b"url:", _host_names(host))
    if wrapper and wrapper != host:
        tokens += prefixed(b"via:", _host_names(wrapper)[1:2])
    if words.mixes_scripts(host):
        tokens += b" script:mixed"
    return tokens, host.encode()


def _host_names(host: str) -> list[bytes]:
    # The cut is by characters, since one by bytes could fall inside a letter.
    return plain_words.host_parts(host[-100 if host.isascii() else -25 :].encode())
