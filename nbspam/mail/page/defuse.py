"""Make large markup safe to parse, keeping its styles. Some shapes would take minutes."""

import re
from collections import Counter
from functools import partial

from nbspam.mail.html import COSTLY_ELEMENTS, MARKUP

RENAMED = "x-"

_MAX_UNTOUCHED_ATTRIBUTES = 8000  # the parser takes quadratic time over different names
_MAX_COPIED_BYTES = 32 << 20
_NODE_BYTES = 200
_MAX_UNTOUCHED_UNUSUAL_BYTES = 8000
_KEPT_ATTRIBUTES = frozenset(
    b"href src style class id hidden open color bgcolor background size text link media".split()
)
_SPACE = rb"\t\n\f\r\x20"
_ATTRIBUTE = re.compile(rb"""([^\s/=]+)(?:\s*=\s*("[^"]*"|'[^']*'|\S*))?""")
# A tag without its `>`, exactly as the parser takes it. `_` is white space.
_TAG = re.compile(
    rb"""[^_/>]++ (?: [_/]++ | [^>][^_/>=]*+
        (?: [_]*+ = [_]*+ (?: "[^"]*+"? | '[^']*+'? | [^_>]*+ ) )? )*+
    """.replace(b"_", _SPACE),
    re.VERBOSE,
)
# The usual tag has a few attributes, with values.
_UNUSUAL_TAG = re.compile(
    rb"""<(?! /?[a-zA-Z][-:a-zA-Z0-9]*+ (?:> | (?:
        [_]*+ (?: [-:\w]++ = [_]*+ (?: "[^"]*+" | '[^']*+' | [^_<>"']++(?=[_>]) )
                | (?:alt|class|style|title|hidden|nowrap|noshade|itemscope)(?=[_/>]) )
    ){0,40}+ [_/]*+ >) ) (?=/?[a-zA-Z])""".replace(b"_", _SPACE),
    re.VERBOSE,
)
# Looking at the first letter alone makes the search a third quicker.
_INITIALS = bytes({name[0] for name in COSTLY_ELEMENTS})
_NAME = rb"(?=[%s])((?i:%s))(?=[\s/>])" % (
    _INITIALS + _INITIALS.upper(),
    b"|".join(sorted(COSTLY_ELEMENTS)),
)
# It only looks ahead, since what seems to be a value may be a comment's end and another tag.
_COSTLY_START = re.compile(rb"""<%s(?=((?:[^>"']++|"[^"]*+"|'[^']*+')*+))""" % _NAME)
_COSTLY_TAG = re.compile(rb"<(/?)(?=%s)" % _NAME)


def defused(document: bytes, tags: int) -> tuple[bytes, bool]:
    """The same page, with no tag of endless attributes and no element that is copied endlessly.

    `tags` is the number in all of the message's pages, which share one limit on copies.
    Also says whether elements were `RENAMED` to keep within it.
    """
    most = _MAX_UNTOUCHED_ATTRIBUTES
    is_crowded = len(document) > most * len(b" ab=c") and document.count(b"=") > most
    if is_crowded or not _is_nearly_usual(document):
        document = MARKUP.sub(partial(_tidied, is_crowded), document)
    if _copied_bytes(document) * tags > _MAX_COPIED_BYTES:
        return _COSTLY_TAG.sub(rb"<\1" + RENAMED.encode(), document), True
    return document, False


def _is_nearly_usual(document: bytes) -> bool:
    """Whether its unusual tags are a small part of it, and none is of a kind that is copied."""
    allowance = min(len(document) // 8, _MAX_UNTOUCHED_UNUSUAL_BYTES)
    for found in _UNUSUAL_TAG.finditer(document):
        tag = _TAG.match(document, found.start())
        allowance -= len(tag[0]) if tag else 0
        if allowance < 0 or _COSTLY_TAG.match(document, found.start()):
            return False
    return True


def _tidied(is_crowded: bool, markup: re.Match[bytes]) -> bytes:
    """Leaves no `<` inside a tag, so that the parser cannot find tags where none were counted."""
    whole = markup[0]
    if markup[3] and not (is_crowded or whole.count(b"<") > 1 or _UNUSUAL_TAG.match(whole)):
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
        size = len(rest) + _NODE_BYTES * (1 + len(_ATTRIBUTE.findall(rest)))
        if name.lower() == b"a":
            largest_link = max(largest_link, size)
        else:
            total += size * min(count, 3)
    return total + largest_link
