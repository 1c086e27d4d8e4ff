"""Read CSS: the declarations that bear on what is seen, and the rules of a style sheet."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from nbspam.mail.page import values

Style = dict[str, str]  # each property's value


class Block:
    """A `style` attribute, or what stands between a rule's braces. It is never changed."""

    __slots__ = ("characters", "important", "normal")

    def __init__(self, normal: Style, important: Style, characters: int) -> None:
        self.normal = normal
        self.important = important
        self.characters = characters  # as written


class Screen(NamedTuple):
    """What media queries ask about."""

    width: int
    height: int
    features: tuple[str, ...]


# A rule's selectors; its declarations, unread, as most apply to nothing; and where it holds.
Rule = tuple[str, str, frozenset[Screen]]

DESKTOP = Screen(1000, 800, ("orientation:landscape", "prefers-color-scheme:light", "hover:hover"))
PHONE = Screen(375, 700, ("orientation:portrait", "prefers-color-scheme:dark", "hover:none"))
SCREENS = frozenset([DESKTOP, PHONE])

LONGEST_REMEMBERED = 1000
MAX_VARIABLES = 60
HAS_VARIABLES = "-"  # a property of each style that sets or uses one

_PROPERTIES = frozenset(
    "display visibility content-visibility mso-hide opacity filter font-size color text-fill-color "
    "text-shadow text-stroke background-color background-image background-clip text-indent "
    "position left top right bottom margin-left margin-top transform scale clip clip-path overflow "
    "overflow-x overflow-y height width max-height max-width min-height min-width line-height "
    "padding-right padding-bottom animation animation-name font background margin padding".split()
)
_DISPLAY = re.compile(
    r"none|contents|initial|inherit|unset|revert|list-item"
    r"|(?:-\w+-)?(?:block|inline|flex|grid|table|flow|box|ruby).*"
)
_PLACING = re.compile(
    r"none|.*repeat.*|scroll|fixed|left|right|top|bottom|center|auto|cover|contain|\w+-box"
    r"|-?[\d.]{1,2}|-?[\d.]+(?:%|px|em|pt)|/"
)
_STRING = r""""[^"\n]*"?|'[^'\n]*'?"""
# Some text, and the comment after it. What seems one in a string or an address is none.
_UP_TO_COMMENT = re.compile(
    rf"(?s)((?:[^\"'(/]++|{_STRING}|(?<=url)\([^)]*\)?|\(|/(?!\*))*+)(?:/\*.*?(?:\*/|\Z))?"
)
_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|(.))")
_DECLARATION = re.compile(rf"(?:[^;(\"']++|\([^)]*+\)?|{_STRING})+")
_WORD = re.compile(r"(?:[^\s(]+|\([^)]*\)?)+")
_UP_TO_DELIMITER = re.compile(rf"((?:[^{{}}\"']++|{_STRING})*)([{{}}]|\Z)")
_FEATURE = re.compile(r"\(([^()]*)\)")
_SIZE_FEATURE = re.compile(r"(min-|max-)?(?:device-)?(width|height)(:|[<>]=?)(.+)")
_LONGEST_VALUE = 200


def block(text: str) -> Block:
    """Parse declarations. Shorthands are given as the properties that they set."""
    return (_remembered_block if len(text) <= LONGEST_REMEMBERED else _block)(text)


def _block(text: str) -> Block:
    normal: Style = {}
    important: Style = {}
    text = _without_comments(text.lower())
    for each in _DECLARATION.findall(text) if _may_quote_semicolon(text) else text.split(";"):
        read = _remembered_declaration if len(each) <= _LONGEST_VALUE else _declaration
        if found := read(each):
            longhands, is_important, is_variable = found
            if not is_variable or len(normal) + len(important) <= MAX_VARIABLES:
                (important if is_important else normal).update(longhands)
    return Block(normal, important, len(text))


def _may_quote_semicolon(text: str) -> bool:
    return "'" in text or '"' in text or "(" in text


def _declaration(text: str) -> tuple[Style, bool, bool] | None:
    """The properties that it sets, whether it is `!important`, and whether it sets a variable."""
    if "\\" in text:
        text = _ESCAPE.sub(_unescaped, text)
    name, _, value = text.partition(":")
    name = name.strip().removeprefix("-webkit-")[:_LONGEST_VALUE]
    is_variable = name.startswith("--")
    if not is_variable and name not in _PROPERTIES:
        return None
    value, _, priority = value.partition("!")
    if not (value := value.strip()[:_LONGEST_VALUE]):
        return None
    longhands = _longhands(name, value)
    if is_variable or "var(" in value:
        longhands[HAS_VARIABLES] = ""
    return longhands, priority.strip() == "important", is_variable


_remembered_block = lru_cache(maxsize=4096)(_block)
_remembered_declaration = lru_cache(maxsize=8192)(_declaration)


def _without_comments(text: str) -> str:
    return "".join(_UP_TO_COMMENT.findall(text)) if "/*" in text else text


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or chr(min(int(escape[1], 16), 0xFF)).lower()


def _longhands(name: str, value: str) -> Style:
    if value.startswith("var("):
        return {"background-color" if name == "background" else name: value}
    if name == "display" and not _DISPLAY.fullmatch(value):
        return {}
    if name == "font":
        for word in value.replace("/", " ").split():
            is_weight = word.isdigit() and len(word) == 3
            if not is_weight and (values.pixels(word) is not None or word == "inherit"):
                return {"font-size": word}
        return {"font-size": "medium"}
    if name == "background":
        # What does not place the background is its colour, or an image, which is no known colour.
        paints = [word for word in _WORD.findall(value) if not _PLACING.fullmatch(word)]
        return {"background-color": " ".join(paints) or "transparent", "background-image": "none"}
    if name in ("margin", "padding"):
        given = value.split()
        top, right, bottom, left = [*given, given[1]] if len(given) == 3 else (given * 4)[:4]
        if name == "margin":
            return {"margin-top": top, "margin-left": left}
        return {"padding-right": right, "padding-bottom": bottom}
    return {name: value}


def rules(sheet: str, media: str) -> Iterator[Rule]:
    """The rules that hold on some screen, of a sheet that is meant for `media`."""
    sheet = _without_comments(sheet).replace("<!--", " ").replace("-->", " ")
    opened = [("@", _screens(media.lower()))]  # what stands before each open brace
    for text, delimiter in _UP_TO_DELIMITER.findall(sheet):
        prelude, screens = opened[-1]
        if delimiter == "{":
            prelude = text.rpartition(";")[2].strip()
            if prelude.startswith("@"):
                screens &= _screens_inside(prelude.lower())
            opened.append((prelude, screens))
        elif len(opened) > 1:
            opened.pop()
            if screens and not prelude.startswith("@"):
                yield prelude, text, screens


def _screens_inside(at_rule: str) -> frozenset[Screen]:
    if at_rule.startswith("@media"):
        return _screens(at_rule.removeprefix("@media"))
    return SCREENS if at_rule.startswith(("@supp", "@layer")) else frozenset()


def _screens(media: str) -> frozenset[Screen]:
    return _screens_of(media[:LONGEST_REMEMBERED])


@lru_cache(maxsize=256)
def _screens_of(media: str) -> frozenset[Screen]:
    queries = media.split(",")
    return frozenset(s for s in SCREENS if any(_holds(query, s) for query in queries))


def _holds(query: str, screen: Screen) -> bool:
    words = set(_FEATURE.sub(" ", query).split())
    holds = words <= {"only", "not", "and", "all", "screen"} and all(
        _has("".join(feature.split()), screen) for feature in _FEATURE.findall(query)
    )
    return holds != ("not" in words)


def _has(feature: str, screen: Screen) -> bool:
    size = _SIZE_FEATURE.fullmatch(feature)
    if not size or (limit := values.pixels(size[4])) is None:
        return feature in screen.features or feature.startswith(("-webkit-min-", "color"))
    actual = screen.width if size[2] == "width" else screen.height
    return actual >= limit if size[1] == "min-" or ">" in size[3] else actual <= limit
