"""Extract the text and links of an HTML page, in one pass over its tags.

No tree is built, because the HTML standard's algorithm for that takes minutes on some pages, while
one pass takes linear time. The commonest ways of hiding text are recognised, so that hidden letters
cannot split a visible word. Hidden text is still returned, separately. Misjudging a style can
therefore change the order of the text, but cannot lose any.
"""

import re
from collections import defaultdict
from html import unescape
from itertools import compress, count
from typing import NamedTuple

MAX_TAGS = 50_000  # Any markup after this many tags is read as text.

# These tags separate the words on either side of them. Other tags and comments do not.
_BLOCKS = frozenset(
    "p br div td th tr table li ul ol dl dd dt h1 h2 h3 h4 h5 h6 hr center blockquote pre "
    "option select textarea button form caption section article header footer main nav aside "
    "address figure figcaption fieldset legend details summary".split()
)
_TABLE_PARTS = frozenset("td th tr caption".split())
_LINKING = frozenset("a area base link img image frame iframe embed input".split())
_VOID_ELEMENTS = frozenset("br hr img image area base link frame embed input meta col wbr".split())

# One piece of markup, as the HTML standard delimits it. `_` stands for white space. In order, the
# alternatives are:
#   1. A whole raw text element, such as <script>. Group 1 is its name, and group 2 its attributes
#      and content. The self-closing <style/> of SVG is left to the next alternative.
#   2. A start or end tag. Group 3 is its name, with any slash, and group 4 its attributes.
#   3. A comment.
#   4. A doctype, processing instruction or malformed end tag.
# In this file, every group with a possessive repeat ends in an empty alternative: `(?:a|b|)*+`.
# Early releases of Python 3.11, such as Debian 12's, otherwise keep the characters that the last,
# failed repetition consumed. The empty alternative means that no repetition fails.
_MARKUP = re.compile(
    r"""<(?: (?=[sStTxXiInN])((?i:script|style|title|textarea|xmp|iframe|noembed|noframes))
             (?=[_/>])(?![^<>]*+(?<=/)>) ((?:[^<]++|<(?!/(?i:\1))|)*+) [^>]*+
           | (/?[a-zA-Z][^_/>]*+) ((?:[^=>]++|=[_]*+(?:"[^"]*+"?|'[^']*+'?|[^_>]*+)|)*+)
           | !--(?:-?(?=>)|(?:[^-]++|-(?!-!?>)|)*+(?:--!?)?)
           | [!?/][^>]*+
         )>?""".replace("_", r"\t\n\f\r\x20"),
    re.VERBOSE | re.ASCII,
)
_ANY_TAG = re.compile(r"<[^<>]*+>")
_LINK = re.compile(r"""[\s"'/](?ai:href|src)\s*+=\s*+(?:"([^"]*+)|'([^']*+)|(\S*+))""")
# A named reference in a link needs its semicolon, because `&copy=1` is a query parameter.
_REFERENCE_IN_LINK = re.compile(r"&(?:#\w++;?|\w++;)")
_LONG_NUMBER = re.compile(r"&#(?=\d{9})0*(\d{1,8})\d*+")

# Text is hidden either by removing it from the layout, or by a font that is too small to read.
_REMOVED, _TINY = "removed", "tiny"
# A CSS declaration that hides text, in lower case and without spaces. The pattern starts at the
# colon and looks back for the property, as `re` finds a fixed character many times faster.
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
_MEDIA_QUERY = re.compile(r"@media[^{}@]*+\{(?:[^{}@]*+\{[^{}@]*+\}|)*+")
_CLASS_OR_ID_RULE = re.compile(r"[.#]([\w-]++)\s*+\{([^{}]*+)")
_CLASS_OR_ID = re.compile(r"""(?:class|id)\s*+=\s*+(?:["']([^"']*+)|(\S*+))""")


class Page(NamedTuple):
    """The content of an HTML page."""

    text: str
    hidden_text: str  # The text that styles hide. It is not repeated in `text`.
    links: list[str]


def read(source: str) -> Page:
    """Return the text and links of an HTML page. Malformed markup raises no error.

    >>> read('<a href="https://example.com">pri<span hidden>x</span>ze</a>')
    Page(text='prize', hidden_text=' x', links=['https://example.com'])
    """
    # For each piece of markup, `split` gives the pattern's four groups and the text after it.
    opening, *pieces = _MARKUP.split(source, MAX_TAGS)
    raw_names, raw_contents = pieces[0::5], pieces[1::5]
    tags, tag_attributes, texts = pieces[2::5], pieces[3::5], pieces[4::5]
    shown = [opening]
    hidden: list[str] = []
    links: list[str] = []

    # Raw text elements come first, because a style sheet also applies to the tags before it.
    style_sheets = []
    for index in compress(count(), raw_names):  # These are the indexes that have a name.
        name = raw_names[index].lower()
        attributes, _, content = raw_contents[index].partition(">")
        if name == "style":
            style_sheets.append(content)
        elif name in ("textarea", "xmp"):
            texts[index] = f" {content} {texts[index]}"
        elif name not in ("script", "title"):  # This is the fallback content of a frame.
            links += _link_in(attributes)
            hidden.append(_ANY_TAG.sub(" ", f"{content} "))
    hiding_names = _hiding_names(" ".join(style_sheets).lower())

    # This loop runs for every tag, so it keeps its state in local variables for speed.
    output = shown
    open_count: dict[str, int] = defaultdict(int)  # The number of open elements of each name.
    # The name of the element that hides the current text, its `open_count`, and how it hides.
    hider, hider_depth, hiding = "", 0, ""
    hiding_by_attributes = {"": ""}  # A cache, since a page repeats the same few attributes.
    for tag, attributes, text in zip(tags, tag_attributes, texts, strict=True):
        if not tag:  # This is a comment, a doctype or a raw text element.
            output.append(text)
            continue
        name = tag.lower()
        # Below, `name` is cleared for a tag that must not separate words.
        if name[0] == "/":
            name = name[1:]
            if open_count[name]:
                open_count[name] -= 1
                if name == hider and open_count[name] < hider_depth:
                    output, hider = shown, ""
                    if hiding == _REMOVED:
                        name = ""
            elif name not in ("p", "br"):  # Browsers ignore other end tags that close nothing.
                name = ""
        elif name in _TABLE_PARTS and not open_count["table"]:  # Browsers ignore these too.
            name = ""
        else:
            open_count[name] += 1
            if name in _LINKING:
                links += _link_in(attributes)
            # Layouts often give a container a tiny font, and restore the size for its content.
            if hider and hiding == _TINY and "font-size" in attributes:
                output, hider = shown, ""
            if not hider and name not in _VOID_ELEMENTS:
                if attributes not in hiding_by_attributes:
                    hiding_by_attributes[attributes] = _hiding(attributes.lower(), hiding_names)
                if hiding := hiding_by_attributes[attributes]:
                    if hiding == _TINY and name in _BLOCKS:
                        shown.append(" ")
                    output, hider, hider_depth = hidden, name, open_count[name]
                    hidden.append(" ")
        if name in _BLOCKS:
            output.append(" ")
        output.append(text)
    return Page(_text(shown), _text(hidden), [_unescaped_link(link) for link in links])


def _link_in(attributes: str) -> list[str]:
    """Return a list of the first href or src among a tag's attributes, or an empty list."""
    link = _LINK.search(attributes)
    return [link[link.lastindex or 0]] if link else []


def _hiding_names(sheets: str) -> set[str]:
    """Return the classes and ids that style sheets hide outside any media query."""
    sheets = sheets.replace(" ", "")
    if not _HIDING_STYLE.search(sheets):
        return set()
    rules = _CLASS_OR_ID_RULE.findall(_MEDIA_QUERY.sub("", sheets))
    return {name for name, style in rules if _HIDING_STYLE.search(";" + style)}


def _hiding(attributes: str, hiding_names: set[str]) -> str:
    """Return `_REMOVED` or `_TINY` if an element's attributes hide its text, and otherwise ""."""
    if style := _HIDING_STYLE.search(attributes.replace(" ", "")):
        return _TINY if style["tiny"] else _REMOVED
    if "hidden" in attributes and _HIDDEN_ATTRIBUTE.search(attributes):
        return _REMOVED
    if hiding_names:
        for quoted, unquoted in _CLASS_OR_ID.findall(attributes):
            if not hiding_names.isdisjoint((quoted or unquoted).split()):
                return _REMOVED
    return ""


def _text(pieces: list[str]) -> str:
    text = "".join(pieces).replace("\0", "")
    # Newsletters have hundreds of these two, and `replace` is far faster than `unescape`.
    return unescaped(text.replace("&nbsp;", "\xa0").replace("&zwnj;", "\u200c"))


def unescaped(text: str) -> str:
    """Decode HTML character references. Huge numbers, which `int` would refuse, are cut first."""
    return unescape(_LONG_NUMBER.sub(r"&#\1", text))


def _unescaped_link(link: str) -> str:
    if link.count("&") == link.count("&amp;"):  # This shortcut covers nearly all links.
        return link.replace("&amp;", "&")
    return _REFERENCE_IN_LINK.sub(lambda reference: unescaped(reference[0]), link)
