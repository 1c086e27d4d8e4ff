"""Make large markup safe to parse, keeping its styles. Some shapes would take minutes."""

import re
from collections import Counter
from functools import partial

from nbspam.mail.html import COSTLY_ELEMENTS, MARKUP

RENAMED = "x-"

_MAX_UNTOUCHED_ATTRIBUTES = 8000  # the parser takes quadratic time over different names
_MAX_COPIED_BYTES = 32 << 20
_NODE_BYTES = 200
_KEPT_ATTRIBUTES = frozenset(
    b"href src style class id hidden open color bgcolor background size text link media".split()
)
_ATTRIBUTE = re.compile(rb"""([^\s/=]+)(?:\s*=\s*("[^"]*"|'[^']*'|\S*))?""")
# The usual tag holds no `<`, and has a few attributes, with values. `_` is white space.
_UNUSUAL_TAG = re.compile(
    rb"""<(?=/?[a-zA-Z]) (?! /?[-:a-zA-Z0-9]++ (?:> | (?>
        [_]*+ (?: [-:\w]++ = [_]*+ (?: "[^"<]*+" | '[^'<]*+' | [^_<>"']++(?=[_>]) )
                | (?:alt|class|style|title|hidden|nowrap|noshade|itemscope)(?=[_/>]) )
    ){0,40} [_/]*+ >) )""".replace(b"_", rb"\t\n\f\r\x20"),
    re.VERBOSE,
)
_NAMES = b"|".join(sorted(COSTLY_ELEMENTS))
_COSTLY_START = re.compile(rb"(?i)<(%s)(?=[\s/>])([^<]*>)" % _NAMES)
_COSTLY_TAG = re.compile(rb"(?i)<(/?)(?=(?:%s)[\s/>])" % _NAMES)


def defused(document: bytes, tags: int) -> bytes:
    """The same page, with no tag of endless attributes and no element that is copied endlessly.

    `tags` is the number in all of the message's pages, which share one limit on copies.
    """
    is_crowded = document.count(b"=") > _MAX_UNTOUCHED_ATTRIBUTES
    if is_crowded or _UNUSUAL_TAG.search(document):
        document = MARKUP.sub(partial(_tidied, is_crowded), document)
    if _copied_bytes(document) * tags > _MAX_COPIED_BYTES:
        return _COSTLY_TAG.sub(rb"<\1" + RENAMED.encode(), document)
    return document


def _tidied(is_crowded: bool, markup: re.Match[bytes]) -> bytes:
    """Leaves no `<` inside a tag, so that the parser cannot find tags where none were counted."""
    whole = markup[0]
    if markup[3] and not is_crowded and not _UNUSUAL_TAG.match(whole):
        return whole
    raw_text, slash, name, attributes = markup.groups()
    if name:
        return b"<%s%s%s>" % (slash, name.replace(b"<", b"-"), _kept(attributes))
    if raw_text and raw_text.lower() == b"style":
        attributes, _, sheet = whole[len(b"<style") :].partition(b">")
        sheet = re.sub(rb"(?i)<!--|</style.*|<", b" ", sheet)
        return b"<style%s>%s</style>" % (_kept(attributes), sheet)
    return b"<!---->"


def _kept(attributes: bytes) -> bytes:
    kept: dict[bytes, bytes] = {}
    for name, value in _ATTRIBUTE.findall(attributes):
        if name.lower() in _KEPT_ATTRIBUTES:
            bare = value[1:-1] if value.startswith((b'"', b"'")) else value
            kept.setdefault(name.lower(), bare.replace(b'"', b"&quot;").replace(b"<", b"&lt;"))
    return b"".join(b' %s="%s"' % pair for pair in kept.items())


def _copied_bytes(document: bytes) -> int:
    """The most memory that one tag can cost, by making the parser reopen unclosed elements.

    The standard reopens at most three that are alike, and one link.
    """
    total = largest_link = 0
    for (name, rest), count in Counter(_COSTLY_START.findall(document)).items():
        size = len(rest) + _NODE_BYTES * (1 + len(_ATTRIBUTE.findall(rest[:-1])))
        if name.lower() == b"a":
            largest_link = max(largest_link, size)
        else:
            total += size * min(count, 3)
    return total + largest_link
