"""Part the text and links that a page's reader sees from those that are hidden."""

import re
from collections import defaultdict
from collections.abc import Iterator

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser

from nbspam.mail.budget import Budget, Spent
from nbspam.mail.html import MARKUP, within_limits
from nbspam.mail.page import css, defuse, looks
from nbspam.mail.page.selectors import Cascade
from nbspam.mail.page.walk import Walk
from nbspam.mail.views import View, Views, plainly

_STEPS_A_PAGE = 200
_BYTES_IN_A_STEP = 20
_TAG_PAIRS_IN_A_STEP = 300  # at worst, the parser looks through all open tags for each new one
_LINK = re.compile(rb"""(?i)(?:href|src)\s*+=\s*+["']?\s*+([^\s"'<>]+)""")
# Bytes that did not decode pass through the parser as private-use characters.
_STAND_INS = ((b"\xed\xb2", b"\xee\xb2"), (b"\xed\xb3", b"\xee\xb3"))


def render(sources: list[str], budget: Budget) -> Iterator[Views]:
    """A message's pages. What lies past the limit on tags, or the budget, is read as plain text."""
    encoded = [_encoded(source) for source in sources]
    limited = list(within_limits([document for document, _ in encoded]))
    all_tags = sum(tags for _, tags, _ in limited)
    for (opening, tags, harmless), (document, has_stand_ins) in zip(limited, encoded, strict=True):
        try:
            budget.spend(_STEPS_A_PAGE + len(opening) // _BYTES_IN_A_STEP)
            if budget.is_hurried:
                budget.spend(tags * tags // _TAG_PAIRS_IN_A_STEP)
            safe, renamed = (opening, False) if harmless else defuse.defused(opening, all_tags)
            tree = _parsed(safe)
            views = _styled(tree, Cascade(tree, tags, renamed, budget), budget)
        except Spent:
            views = plainly(_unstyled(document))
        else:
            if len(opening) < len(document):
                views = views.followed_by(_unstyled(document[len(opening) :]))
        yield views.changed(_with_stray_bytes) if has_stand_ins else views


def _encoded(source: str) -> tuple[bytes, bool]:
    try:
        return source.encode(), False
    except UnicodeEncodeError:
        document = source.encode(errors="surrogatepass")
        for surrogate, stand_in in _STAND_INS:
            document = document.replace(surrogate, stand_in)
        return document.decode(errors="replace").encode(), True


def _with_stray_bytes(view: View) -> View:
    data = view.text.encode()
    for surrogate, stand_in in _STAND_INS:
        data = data.replace(stand_in, surrogate)
    return View(data.decode(errors="surrogatepass"), view.links)


def _parsed(document: bytes) -> LexborHTMLParser:
    return LexborHTMLParser(document, options=LexborDocumentOptions.WO_EVENTS)


def _unstyled(document: bytes) -> View:
    """With no tags left, the parser has only the character references to read."""
    text = _parsed(MARKUP.sub(b" ", document).replace(b"<", b" ")).text()
    return View(text, [link.decode(errors="replace") for link in _LINK.findall(document)])


def _styled(tree: LexborHTMLParser, cascade: Cascade, budget: Budget) -> Views:
    """Text counts as hidden only if it is so both on a desktop and on a phone."""
    walk = Walk(tree.root, cascade.on(css.DESKTOP), budget)
    ways_used = {ways for ways, text in walk.hidden.values() if not text.isspace()}
    if ways_used and looks.could_show(ways_used, cascade.varying()):
        on_phone = cascade.on(css.PHONE)
        if on_phone != walk.rules:
            walk.add(Walk(tree.root, on_phone, budget))

    shown = View("".join(walk.pieces), walk.links + walk.doubtful_links)
    sure = whole = shown
    if walk.doubtful or walk.doubtful_links:
        sure = View(_replaced(walk.pieces, dict.fromkeys(walk.doubtful, " ")), walk.links)
    texts, links = defaultdict(list), defaultdict(list)
    for ways, text in walk.hidden.values():
        if not text.isspace():
            texts[ways].append(text)
    for ways, link in walk.hidden_links:
        links[ways].append(link)
    if texts or links:
        put_back = {at: text for at, (_, text) in walk.hidden.items()}
        every_link = [*shown.links, *(link for _, link in walk.hidden_links)]
        whole = View(_replaced(walk.pieces, put_back), every_link)
    return Views(sure, shown, whole, [View(" ".join(texts[ways]), links[ways]) for ways in texts])


def _replaced(pieces: list[str], changes: dict[int, str]) -> str:
    pieces = pieces.copy()
    for at, text in changes.items():
        pieces[at] = text
    return "".join(pieces)
