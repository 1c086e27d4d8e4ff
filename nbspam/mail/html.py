"""All the text and links of HTML parts, hidden or not. Tokenizer 1 reads this, so it is frozen."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

MAX_TAGS = 8000
# Markup below both sizes cannot be costly, whatever its shape.
HARMLESS_BYTES = 16 << 10
HARMLESS_TAGS = 400

BLOCKS = frozenset(
    "p br div td th tr table li ul ol dl dd dt h1 h2 h3 h4 h5 h6 hr center blockquote pre title "
    "option select textarea button form caption section article header footer main nav aside "
    "address figure figcaption fieldset legend details summary".split()
)
_LINKING = frozenset("a x-a area base link img frame iframe embed input".split())

# A comment, a script, a style sheet or a tag, as the standard delimits them. `_` is white space.
MARKUP = re.compile(
    rb"""<!--(?:-?>|.*?(?:--!?>|\Z))
       | <(script|style)(?=[_/>]).*?(?:</\1[^>]*>?|\Z)
       | <(/?)([a-z][^_/>]*)((?:[^=>]+|=[_]*(?:"[^"]*"?|'[^']*'?|[^_>]*))*)>?
    """.replace(b"_", rb"\t\n\f\r\x20"),
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_LINK = re.compile(rb"""(?:href|src)\s*=\s*["']?\s*([^\s"'<>]*)""", re.IGNORECASE)
# The standard copies these elements into each later paragraph, or merges their attributes.
COSTLY_ELEMENTS = frozenset(
    b"a b big code em font i nobr s small strike strong tt u body html".split()
)


class Page(NamedTuple):
    """An HTML part as read."""

    text: str
    links: list[str]


def render(documents: list[bytes]) -> Iterator[Page]:
    """Parse UTF-8 markup. Blocks separate words; inline tags and comments do not."""
    for document, _, harmless in within_limits(documents):
        yield _page(document if harmless else MARKUP.sub(_defuse, document))


def within_limits(documents: list[bytes]) -> Iterator[tuple[bytes, int, bool]]:
    """Each document cut to the tags that are left, their number, and if it is safe as it is."""
    tags = [document.count(b"<") for document in documents]
    harmless = sum(tags) <= HARMLESS_TAGS and sum(map(len, documents)) <= HARMLESS_BYTES
    allowance = MAX_TAGS
    for document, count in zip(documents, tags, strict=True):
        if count > allowance:
            document = b"<".join(document.split(b"<", allowance + 1)[:-1])
        yield document, min(count, allowance), harmless
        allowance = max(allowance - count, 0)


def _defuse(markup: re.Match[bytes]) -> bytes:
    """Cut a tag down to its name and link: on some shapes, tree building takes minutes."""
    _, slash, name, attributes = markup.groups()
    if not name:
        return b"<!---->"
    prefix = b"x-" if name.lower() in COSTLY_ELEMENTS else b""
    link = _LINK.search(attributes)
    kept = b' href="%s"' % link[1] if link else b""
    return b"<%s%s%s%s>" % (slash, prefix, name.replace(b"<", b"-"), kept)


def _page(document: bytes) -> Page:
    tree = LexborHTMLParser(document, options=LexborDocumentOptions.WO_EVENTS)
    tree.strip_tags(["script", "style"])
    links = []
    for node in tree.root.traverse() if tree.root else ():
        tag = node.tag
        if tag in BLOCKS:
            node.insert_before(" ")
            if node.first_child:
                node.insert_after(" ")
        elif tag in _LINKING:
            attributes = node.attributes
            links.append(attributes.get("href") or attributes.get("src") or "")
    return Page(tree.text(), links)
