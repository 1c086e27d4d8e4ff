"""Whether an element's text can be seen, given its style and its parent's look."""

import re
from functools import lru_cache

from nbspam.mail.page import values
from nbspam.mail.page.css import HAS_VARIABLES, MAX_VARIABLES, Style
from nbspam.mail.page.values import Colour, arguments, pixels

LARGEST_UNREADABLE_PIXELS = 3
FAINTEST_OPACITY = 0.05
SAME_COLOUR_DISTANCE = 16  # in each of red, green and blue
# In pixels. A reader can scroll down a long way, and a little to the right.
_ON_SCREEN_ACROSS = (-500, 2000)
_ON_SCREEN_DOWN = (-500, 9000)
_TALLEST_PICTURE = 900

_UNCHANGED = ("", "inherit", "unset", "currentcolor")
_SIDES = ("left", "top", "right", "bottom")
_LIFTED = ("absolute", "fixed")  # out of the flow
_SIZE_WORD = re.compile(r"(?:x+-)?(?:small|large)|medium|initial")
_SIZE_FACTORS = {"smaller": "83%", "larger": "120%"}
_FUNCTIONS = re.compile(r"([a-z3]{1,20})(\([^()]*\))")


# The ways in which text is hidden, as bits.
_UNDISPLAYED, _MOVED, _CLIPPED, _INVISIBLE, _FAINT, _INDENTED, _TINY, _BLENDED = (
    1 << bit for bit in range(8)
)
_REMOVED = _UNDISPLAYED | _MOVED | _CLIPPED  # takes no room, and no child can undo that
# Few elements have any of these, and the rest are spared the search for what they do.
_SELDOM_USED = frozenset(
    "visibility content-visibility mso-hide opacity filter text-indent position transform scale "
    "clip clip-path overflow overflow-x overflow-y".split()
)

Variables = tuple[tuple[str, str], ...]


class Look:
    """What an element passes on to its children. A colour that cannot be known is None."""

    def __init__(
        self,
        ways: int = 0,
        is_doubtful: bool = False,
        opacity: float = 1,
        font: tuple[float, Colour | None] = (values.MEDIUM_TEXT, values.BLACK),
        background: Colour | None = values.WHITE,
        variables: Variables = (),
    ) -> None:
        self.makings = (ways, is_doubtful, opacity, font, background, variables)
        self.size, self.colour = font
        if self.size <= LARGEST_UNREADABLE_PIXELS:
            ways |= _TINY
        if not _stands_out(self.colour, background):
            ways |= _BLENDED
        self.ways = ways  # in which its text is hidden
        self.is_doubtful = is_doubtful  # hidden in some programs, or in some layouts
        self.opacity = opacity
        self.background = background
        self.variables = variables
        self.is_plain = not (ways or is_doubtful)
        self.is_removed = bool(ways & _REMOVED)
        self.shows_images = not ways & (_REMOVED | _INVISIBLE | _FAINT)
        self.takes_room = not ways & (_REMOVED | _TINY)  # and so parts its neighbours


# So that what one page has worked out for a look holds for the next page too.
_shared_look = lru_cache(maxsize=4096)(Look)


def styled(parent: Look, style: Style, is_box: bool) -> tuple[Look, str]:
    """An element's look and its `display`.

    `is_box` says whether its tag alone makes it a block that can cut off what it holds.
    """
    variables = parent.variables
    if HAS_VARIABLES in style:
        style, variables = _resolved(style, variables)
    display = style.get("display", "")
    ways = parent.ways & ~(_TINY | _BLENDED)
    is_doubtful, opacity = parent.is_doubtful, parent.opacity
    if display == "none":
        ways |= _UNDISPLAYED
    if _is_off_screen(style):
        ways |= _MOVED
    if not _SELDOM_USED.isdisjoint(style):
        opacity *= _opacity(style)
        ways = _with_visibility_and_indent(ways, style) | _FAINT * (opacity <= FAINTEST_OPACITY)
        is_box = display != "inline" if display else is_box
        is_cut = _is_collapsed(style) or _is_scaled_away(style)
        if _is_clipped(style) or (is_cut and (is_box or style.get("position") in _LIFTED)):
            ways |= _CLIPPED
        is_doubtful = is_doubtful or is_cut or style.get("mso-hide") == "all"
    size = _size(style["font-size"], parent.size) if "font-size" in style else parent.size
    colour = _colour(style, parent.colour)
    background = _background(style, parent.background, colour)
    make = Look if variables else _shared_look  # variables may be too large to keep
    return make(ways, is_doubtful, opacity, (size, colour), background, variables), display


def could_show(hidings: set[int], properties: set[str]) -> bool:
    """False if other values of these properties would leave all these `ways` hidden."""
    if "display" in properties or any(name.startswith("--") for name in properties):
        return True
    return bool(properties) and not all(ways & _UNDISPLAYED for ways in hidings)


def _with_visibility_and_indent(ways: int, style: Style) -> int:
    """A child can undo these two."""
    visibility = style.get("visibility")
    if visibility in ("hidden", "collapse"):
        ways |= _INVISIBLE
    elif visibility in ("visible", "initial"):
        ways &= ~_INVISIBLE
    if (indent := pixels(style.get("text-indent", ""))) is not None:
        is_away = _is_far(indent) or (indent >= 1000 and "overflow" in style)
        ways = ways | _INDENTED if is_away else ways & ~_INDENTED
    return ways


def _resolved(style: Style, inherited: Variables) -> tuple[Style, Variables]:
    """The style with each `var()` that is a whole value filled in, and the variables in force."""
    variables = inherited + tuple([pair for pair in style.items() if pair[0].startswith("--")])
    known, filled = dict(variables), style.copy()
    for name, value in style.items():
        if value.startswith("var("):
            variable, _, fallback = value[len("var(") : -1].partition(",")
            filled[name] = known.get(variable.strip(), fallback.strip() or value)
    return filled, variables[-MAX_VARIABLES:]


def _stands_out(colour: Colour | None, background: Colour | None) -> bool:
    if colour is None:
        return True
    if background is None:
        return colour[3] > FAINTEST_OPACITY
    ink = values.painted(colour, background)
    return any(abs(ink[at] - background[at]) > SAME_COLOUR_DISTANCE for at in range(3))


def _colour(style: Style, inherited: Colour | None) -> Colour | None:
    # Such letters are drawn by their outline, or filled with their background.
    outline = style.get("text-shadow") or style.get("text-stroke") or "none"
    if outline != "none" or style.get("background-clip") == "text":
        return None
    value = style.get("text-fill-color") or style.get("color", "")
    return inherited if value in _UNCHANGED else values.colour(value)


def _background(style: Style, under: Colour | None, ink: Colour | None) -> Colour | None:
    if style.get("background-image", "none") not in ("none", "initial", *_UNCHANGED):
        return None
    value = style.get("background-color", "")
    if value in ("", "initial", "inherit", "unset"):
        # What is lifted out of the flow may lie over a picture.
        return None if style.get("position") in _LIFTED else under
    colour = ink if value == "currentcolor" else values.colour(value)
    if colour is None or colour[3] == 1:
        return colour
    return under and values.painted(colour, under)


@lru_cache(maxsize=1024)
def _size(value: str, inherited: float) -> float:
    if value in _UNCHANGED:
        return inherited
    size = pixels(_SIZE_FACTORS.get(value, value), inherited, inherited)
    if size is None:
        return values.MEDIUM_TEXT if "(" in value or _SIZE_WORD.fullmatch(value) else inherited
    return size if size >= 0 else inherited


def _opacity(style: Style) -> float:
    if style.get("animation", style.get("animation-name", "none")) != "none":
        return 1  # it may fade in
    value = style.get("opacity", "")
    if "opacity" in style.get("filter", ""):
        value = "".join(arguments(style["filter"]))
        if "=" in value:  # Internet Explorer's alpha(opacity=50)
            value = value.partition("=")[2] + "%"
    opacity = pixels(value, whole=1)
    return 1 if opacity is None else min(max(opacity, 0), 1)


@lru_cache(maxsize=256)
def _shift(length: str) -> float:
    return pixels(length) or 0


def _is_far(shift: float, on_screen: tuple[int, int] = _ON_SCREEN_ACROSS) -> bool:
    return not on_screen[0] < shift < on_screen[1]


def _is_off_screen(style: Style) -> bool:
    across = _shift(style["margin-left"]) if "margin-left" in style else 0
    down = _shift(style["margin-top"]) if "margin-top" in style else 0
    if not (across or down or "position" in style or "transform" in style):
        return False
    if _TALLEST_PICTURE > -down > 0:  # honest pages pull text up over a picture
        down = 0
    if style.get("position") in ("absolute", "fixed", "relative"):
        left, top, right, bottom = (_shift(style.get(side, "")) for side in _SIDES)
        if _is_far(right) or _is_far(bottom):
            return True
        across += left
        down += top
    for name, given in _FUNCTIONS.findall(style.get("transform", "")):
        # A percentage is of the element's own size: -50% is the usual way to centre it.
        shifts = [pixels(argument, whole=100) or 0 for argument in arguments(given)]
        if name.startswith("translate") and any(map(_is_far, shifts)):
            return True
    return _is_far(across) or _is_far(down, _ON_SCREEN_DOWN)


def _is_nothing(length: str) -> bool:
    size = pixels(length)
    return size is not None and 0 <= size <= 1


def _is_clipped(style: Style) -> bool:
    return (
        style.get("content-visibility") == "hidden"
        or ("clip" in style and _is_empty_rectangle(style["clip"]))
        or ("clip-path" in style and _is_empty_shape(style["clip-path"]))
    )


def _is_collapsed(style: Style) -> bool:
    """Whether a box has no height or no width, and cuts off what overflows it."""
    for axis, size, far_side in (("y", "height", "bottom"), ("x", "width", "right")):
        overflow = style.get(f"overflow-{axis}") or style.get("overflow", "")
        if not overflow.startswith(("hidden", "clip", "auto", "scroll")):
            continue
        limits = [size, f"max-{size}"]
        if size == "height" and "height" not in style and pixels(style.get("line-height", "")) == 0:
            return True
        room = [pixels(style.get(name, "")) or 0 for name in (f"min-{size}", f"padding-{far_side}")]
        if (
            any(_is_nothing(style.get(name, "")) for name in limits)
            and max(room) < values.MEDIUM_TEXT
        ):
            return True
    return False


def _is_empty_rectangle(clip: str) -> bool:
    edges = [edge for edge in map(pixels, arguments(clip)) if edge is not None]
    return len(edges) == 4 and (edges[2] - edges[0] <= 1 or edges[1] - edges[3] <= 1)


def _is_empty_shape(shape: str) -> bool:
    given = arguments(shape)
    if not given:
        return False
    if shape.startswith("inset"):
        cuts = [pixels(cut) or 0 for cut in given[:4]]
        top, right, bottom, left = [*cuts, cuts[1]] if len(cuts) == 3 else (cuts * 4)[:4]
        return max(top + bottom, left + right) >= 1000
    if shape.startswith("polygon"):
        corners = list(map(pixels, given))
        return None not in corners and 1 in (len(set(corners[::2])), len(set(corners[1::2])))
    return shape.startswith(("circle", "ellipse")) and _is_nothing(given[0])


def _is_scaled_away(style: Style) -> bool:
    factors = style.get("scale", "").split()
    for name, given in _FUNCTIONS.findall(style.get("transform", "")):
        if name.startswith("scale"):
            factors += arguments(given)[:2]
    sizes = [pixels(factor, whole=1) for factor in factors]
    return any(size is not None and abs(size) <= 0.1 for size in sizes)
