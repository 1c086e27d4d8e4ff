"""All the text and links of an HTML page, in one pass over its tags.

No tree is built. That takes time in proportion to the page, whereas the standard's tree building
takes minutes on some shapes. Nor is it worked out what a reader sees: the score is proof against
padding. The commonest ways of hiding text are only noticed, so that hidden letters cannot split a
word. A mistake about that changes where some text is read, and never whether it is.
"""

import re
from collections import defaultdict
from html import unescape
from itertools import compress, count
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

# An element that holds no markup, a tag or a comment, as the standard delimits them. `_` is white
# space. In an SVG picture, `<style/>` holds nothing at all.
_MARKUP = re.compile(
    r"""<(?: (?=[sStTxXiInN])((?i:script|style|title|textarea|xmp|iframe|noembed|noframes))
             (?=[_/>])(?![^<>]*+(?<=/)>) ((?:[^<]++|<(?!/(?i:\1)))*+) [^>]*+
           | (/?[a-zA-Z][^_/>]*+) ((?:[^=>]++|=[_]*+(?:"[^"]*+"?|'[^']*+'?|[^_>]*+))*+)
           | !--(?:-?(?=>)|(?:[^-]++|-(?!-!?>))*+(?:--!?)?)
           | [!?/][^>]*+
         )>?""".replace("_", r"\t\n\f\r\x20"),
    re.VERBOSE | re.ASCII,
)
_ANY_TAG = re.compile(r"<[^<>]*+>")
_LINK = re.compile(r"""[\s"'/](?ai:href|src)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S*+))""")
# In a link, `&copy=1` is a parameter and no character.
_REFERENCE_IN_LINK = re.compile(r"&(?:#\w++;?|\w++;)")
_LONG_NUMBER = re.compile(r"&#(?=\d{9})0*(\d{1,8})\d*+")

_REMOVED, _TINY = "removed", "tiny"  # how text is hidden
# For a style in lower case with no spaces. It starts at the colon, as `re` finds a fixed character
# many times faster than one of several words.
_HIDING_STYLE = re.compile(
    r""":(?: none(?<=display:none) | hidden(?<=visibility:hidden) | transparent(?<=[^-]color:.{11})
           | 0(?<=opacity:0)(?!\.?0?[1-9]) | 0(?<=max-height:0)(?![.\d])
           | rect\((?:[01](?:px)?,?){4}\) | inset\((?:50|100)%
           | -\d{4}(?:(?<=left:.{5})|(?<=indent:.{5}))
           | (?<=t-size:)(?P<tiny>0(?![.\d])|[0-3](?:\.\d++)?p[xt]|0?\.[01]\d*+r?em)
           | (?<=[^-]color:)(?P<ink>[\#\w]++);background(?:-color)?:(?P=ink)\b
         )""",
    re.VERBOSE,
)
_HIDDEN_ATTRIBUTE = re.compile(r"\shidden(?<!: hidden)(?=[\s=]|\Z)")
_FOR_SOME_SCREENS = re.compile(r"@media[^{}@]*+\{(?:[^{}@]*+\{[^{}@]*+\})*+")
_RULE_FOR_A_NAME = re.compile(r"[.#]([\w-]++)\s*+\{([^{}]*+)")
_NAMES = re.compile(r"""(?:class|id)\s*+=\s*+(?:["']([^"']*+)|(\S*+))""")


class Page(NamedTuple):
    """What an HTML part holds."""

    text: str
    hidden_text: str  # what has a style that hides it, and is not in `text`
    links: list[str]


def read(source: str) -> Page:
    """Read a page. Any text gives one."""
    opening, *pieces = _MARKUP.split(source, MAX_TAGS)
    names, contents, tags, attributes_of, texts = (pieces[at::5] for at in range(5))
    shown, hidden, links = [opening], list[str](), list[str]()
    sheets = []
    for at in compress(count(), names):  # the elements that hold no markup
        name, (attributes, _, content) = names[at].lower(), contents[at].partition(">")
        if name == "style":
            sheets.append(content)
        elif name in ("textarea", "xmp"):
            texts[at] = f" {content} {texts[at]}"
        elif name not in ("script", "title"):  # what is shown only in place of a frame
            links += _link_in(attributes)
            hidden.append(_ANY_TAG.sub(" ", f"{content} "))
    hiding_names = _hiding_names(" ".join(sheets).lower())
    into = shown
    depths: dict[str, int] = defaultdict(int)  # how many elements of each name are open
    hider, hider_depth, how = "", 0, ""  # the element that hides what is being read
    known: dict[str, str] = {"": ""}  # how some attributes hide; a page repeats a few many times
    for tag, attributes, text in zip(tags, attributes_of, texts, strict=True):
        if not tag:  # a comment or the like
            into.append(text)
            continue
        name = tag.lower()
        if name[0] == "/":
            name = name[1:]
            if depths[name]:
                depths[name] -= 1
                if name == hider and depths[name] < hider_depth:
                    into, hider = shown, ""
                    name = name if how == _TINY else ""  # what is removed parts no words
            elif name not in ("p", "br"):  # it closes nothing, and browsers pass over it
                name = ""
        elif name in _TABLE_PARTS and not depths["table"]:  # and over this
            name = ""
        else:
            depths[name] += 1
            if name in _LINKING:
                links += _link_in(attributes)
            if hider and how == _TINY and "font-size" in attributes:
                into, hider = shown, ""  # layouts shrink the font of a box, but not of its content
            if not hider and name not in _NEVER_CLOSED:
                if attributes not in known:
                    known[attributes] = _hiding(attributes.lower(), hiding_names)
                if how := known[attributes]:
                    shown.append(" " if how == _TINY and name in _BLOCKS else "")
                    into, hider, hider_depth = hidden, name, depths[name]
                    hidden.append(" ")
        if name in _BLOCKS:
            into.append(" ")
        into.append(text)
    return Page(_text(shown), _text(hidden), list(map(_unescaped_link, links)))


def _link_in(attributes: str) -> list[str]:
    link = _LINK.search(attributes)
    return [link[link.lastindex or 0]] if link else []


def _hiding_names(sheets: str) -> set[str]:
    """The classes and ids that style sheets hide on every screen."""
    sheets = sheets.replace(" ", "")
    if not _HIDING_STYLE.search(sheets):
        return set()
    rules = _RULE_FOR_A_NAME.findall(_FOR_SOME_SCREENS.sub("", sheets))
    return {name for name, style in rules if _HIDING_STYLE.search(";" + style)}


def _hiding(attributes: str, hiding_names: set[str]) -> str:
    """How an element's attributes hide its text, if they do."""
    if style := _HIDING_STYLE.search(attributes.replace(" ", "")):
        return _TINY if style["tiny"] else _REMOVED
    if "hidden" in attributes and _HIDDEN_ATTRIBUTE.search(attributes):
        return _REMOVED
    names = " ".join(map("".join, _NAMES.findall(attributes))) if hiding_names else ""
    return "" if hiding_names.isdisjoint(names.split()) else _REMOVED


def _text(pieces: list[str]) -> str:
    text = "".join(pieces).replace("\0", "")
    # Newsletters have hundreds of these two, which are far quicker to replace than to look up.
    return unescaped(text.replace("&nbsp;", "\xa0").replace("&zwnj;", "\u200c"))


def unescaped(text: str) -> str:
    """Undo character references. Python refuses a number of thousands of digits."""
    return unescape(_LONG_NUMBER.sub(r"&#\1", text))


def _unescaped_link(link: str) -> str:
    if link.count("&") == link.count("&amp;"):  # as in nearly all
        return link.replace("&amp;", "&")
    return _REFERENCE_IN_LINK.sub(lambda reference: unescaped(reference[0]), link)
