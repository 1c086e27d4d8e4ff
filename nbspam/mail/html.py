"""All the text and links of an HTML page, in one pass over its tags.

No tree is built. That takes time in proportion to the page, whereas the standard's tree building
takes minutes on some shapes. Nor is it worked out what a reader sees: the score is proof against
padding. The commonest ways of hiding text are only noticed, so that hidden letters cannot split a
word. A mistake about that changes where some text is read, and never whether it is.
"""

import re
from collections import Counter
from html import unescape
from typing import NamedTuple

MAX_TAGS = 50_000  # what follows them is read as text

# These part the words on either side. Other tags and comments do not.
_BLOCKS = frozenset(
    "p br div td th tr table li ul ol dl dd dt h1 h2 h3 h4 h5 h6 hr center blockquote pre "
    "option select textarea button form caption section article header footer main nav aside "
    "address figure figcaption fieldset legend details summary".split()
)
_TABLE_PARTS = frozenset("td th tr caption".split())
_LINKING = frozenset("a area base link img image frame iframe embed input".split())
_NEVER_CLOSED = frozenset("br hr img image area base link frame embed input meta col wbr".split())

# A comment, script, style sheet, title or tag, as the standard delimits them. `_` is white space.
_MARKUP = re.compile(
    r"""<(?: (?i:script)(?=[_/>]) (?:[^<]++|<(?!/(?i:script)))*+ [^>]*+
           | (?i:style)(?=[_/>]) ((?:[^<]++|<(?!/(?i:style)))*+) [^>]*+
           | (?i:title)(?=[_/>]) [^<]*+ (?=<|\Z)
           | (/?[a-zA-Z][^_/>]*+) ((?:[^=>]++|=[_]*+(?:"[^"]*+"?|'[^']*+'?|[^_>]*+))*+)
           | !--(?:-?(?=>)|(?:[^-]++|-(?!-!?>))*+(?:--!?)?)
           | [!?/][^>]*+
         )>?""".replace("_", r"\t\n\f\r\x20"),
    re.VERBOSE | re.ASCII,
)
_LINK = re.compile(r"""[\s"'/](?ai:href|src)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S*+))""")
# In a link, `&copy=1` is a parameter and no character.
_REFERENCE_IN_LINK = re.compile(r"&(?:#\w++;?|\w++;)")
_LONG_NUMBER = re.compile(r"&#0*+(\d{1,8})\d*+")

_HIDING_STYLE = re.compile(
    r"""display\s*+:\s*+none | visibility\s*+:\s*+hidden | opacity\s*+:\s*+0(?!\.?0?[1-9])
      | font-size\s*+:\s*+(?P<tiny>0(?![.\d])|[0-3](?:\.\d++)?p[xt]|0?\.[01]\d*+r?em)
      | max-height\s*+:\s*+0(?![.\d]) | left\s*+:\s*+-\d{4} | text-indent\s*+:\s*+-\d{4}
      | color(?<!-color)\s*+:\s*+
        (?:transparent|(?P<ink>[\#\w]++)\s*+;\s*+background(?:-color)?\s*+:\s*+(?P=ink)\b)
      | \ hidden(?<!:\ hidden)(?=[\s=]|\Z)""",
    re.VERBOSE,
)
_FOR_SOME_SCREENS = re.compile(r"@media[^{}@]*+\{(?:[^{}@]*+\{[^{}@]*+\})*+")
_RULE_FOR_A_NAME = re.compile(r"[.#]([\w-]++)\s*+\{([^{}]*+)")
_NAMES = re.compile(r"""(?:class|id)\s*+=\s*+(?:["']([^"']*+)|(\S*+))""")


class Page(NamedTuple):
    """What an HTML part holds."""

    text: str
    hidden_text: str  # what has a style that hides it, and is not in `text`
    links: list[str]


def read(source: str) -> Page:
    """Any text gives a page."""
    pieces = _MARKUP.split(source, MAX_TAGS)
    hiding_names = _hiding_names(" ".join(filter(None, pieces[1::4])).lower())
    shown, hidden, links = [pieces[0]], [], []
    depths: dict[str, int] = Counter()  # how many elements of each name are open
    hider, hider_depth, is_tiny = "", 0, False  # the element that hides what is being read
    for tag, attributes, text in zip(pieces[2::4], pieces[3::4], pieces[4::4], strict=True):
        name = tag.lower() if tag else ""
        if name.startswith("/"):
            name = name[1:]
            if name == hider and depths[name] == hider_depth:
                depths[name] -= 1
                hider, name = "", name if is_tiny else ""
            elif depths[name]:
                depths[name] -= 1
            elif name not in ("p", "br"):  # it closes nothing, and browsers pass over it
                name = ""
        elif name in _TABLE_PARTS and not depths["table"]:
            name = ""
        elif name:
            depths[name] += 1
            if name in _LINKING and (link := _LINK.search(attributes)):
                links.append(link[link.lastindex or 0])
            if is_tiny and "font-size" in attributes:  # layouts shrink a box, but not its content
                hider, is_tiny = "", False
            if attributes and not hider and name not in _NEVER_CLOSED:
                hides, is_tiny = _hiding(attributes.lower(), hiding_names)
                if hides:
                    shown.append(" " if is_tiny and name in _BLOCKS else "")
                    hider, hider_depth = name, depths[name]
                    hidden.append(" ")
        (hidden if hider else shown).append(f" {text}" if name in _BLOCKS else text)
    return Page(_text(shown), _text(hidden), list(map(_unescaped_link, links)))


def _hiding_names(sheets: str) -> set[str]:
    """The classes and ids that style sheets hide on every screen."""
    rules = _RULE_FOR_A_NAME.findall(_FOR_SOME_SCREENS.sub("", sheets))
    return {name for name, style in rules if _HIDING_STYLE.search(style)}


def _hiding(attributes: str, hiding_names: set[str]) -> tuple[bool, bool]:
    """Whether an element's attributes hide its text, and whether by a tiny font."""
    if style := _HIDING_STYLE.search(attributes):
        return True, bool(style["tiny"])
    names = " ".join(map("".join, _NAMES.findall(attributes))) if hiding_names else ""
    return not hiding_names.isdisjoint(names.split()), False


def _text(pieces: list[str]) -> str:
    return unescaped("".join(pieces).replace("\0", ""))


def unescaped(text: str) -> str:
    """Undo character references. Python refuses a number of thousands of digits."""
    return unescape(_LONG_NUMBER.sub(r"&#\1", text) if "&#" in text else text)


def _unescaped_link(link: str) -> str:
    if ";" not in link and "&#" not in link:
        return link
    return _REFERENCE_IN_LINK.sub(lambda reference: unescaped(reference[0]), link)
