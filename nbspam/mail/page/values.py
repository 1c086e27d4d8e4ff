"""CSS lengths and colours. Whatever is not understood is None, and never hides text."""

import colorsys
import os
import re
from functools import cache, lru_cache

Colour = tuple[float, float, float, float]  # red, green and blue to 255, and opacity to 1

WHITE: Colour = (255, 255, 255, 1)
BLACK: Colour = (0, 0, 0, 1)
TRANSPARENT: Colour = (0, 0, 0, 0)
MEDIUM_TEXT = 16.0

_NUMBER = re.compile(r"([-+]?(?:\d{1,20}(?:\.\d{0,20})?|\.\d{1,20})(?:e[-+]?\d\d?)?)([a-z%]{0,4})")
_PIXELS = {
    "": 1,
    "px": 1,
    "pt": 4 / 3,
    "pc": 16,
    "in": 96,
    "cm": 37.8,
    "mm": 3.78,
    "q": 0.94,
    "rem": MEDIUM_TEXT,
    "vw": 10,
    "vh": 8,
    "vmin": 8,
    "vmax": 10,
}
_OF_FONT = {"em": 1, "ex": 0.5, "ch": 0.5}
_HEX = re.compile(r"#?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
_FUNCTION = re.compile(r"(rgb|hsl)a?\(([^()]*)\)?")


@lru_cache(maxsize=1024)
def pixels(value: str, whole: float = 1000, font: float = MEDIUM_TEXT) -> float | None:
    """A length or plain number. A percentage is of `whole`."""
    found = _NUMBER.fullmatch(value.removeprefix("calc(").rstrip(")").strip())
    if not found:
        return None
    number, unit = float(found[1]), found[2]
    if unit == "%":
        return number * whole / 100
    if unit in _OF_FONT:
        return number * _OF_FONT[unit] * font
    return number * _PIXELS[unit] if unit in _PIXELS else None


def arguments(value: str) -> list[str]:
    """What stands between a function's brackets."""
    inside = value.partition("(")[2].partition(")")[0]
    return inside.replace(",", " ").replace("/", " ").split()


@lru_cache(maxsize=1024)
def colour(value: str) -> Colour | None:
    """A name, hexadecimal digits, `rgb()` or `hsl()`."""
    if value == "transparent":
        return TRANSPARENT
    if found := _HEX.fullmatch(value) or _HEX.fullmatch(_names().get(value, "")):
        digits = found[1] if len(found[1]) > 4 else "".join(digit * 2 for digit in found[1])
        red, green, blue, alpha = bytes.fromhex(digits.ljust(8, "f"))
        return red, green, blue, alpha / 255
    if found := _FUNCTION.fullmatch(value):
        return _from_function(found[1], arguments(value.replace("deg", "")))
    return None


@lru_cache(maxsize=256)
def attribute_colour(value: str) -> str:
    """As CSS would write it. In an attribute such as `bgcolor`, almost any text is a colour."""
    value = value.strip().lower()
    if value in ("", "transparent"):
        return ""
    if value in _names() or re.fullmatch("#[0-9a-f]{3}", value):
        return value
    digits = re.sub("[^0-9a-f]", "0", value.removeprefix("#")) or "0"
    size = -(-len(digits) // 3)
    thirds = [digits.ljust(3 * size, "0")[at * size : (at + 1) * size][-8:] for at in range(3)]
    width = max(2, *(len(third.lstrip("0")) for third in thirds))
    return "#" + "".join(third[-width:][:2].zfill(2) for third in thirds)


def _from_function(name: str, given: list[str]) -> Colour | None:
    if len(given) not in (3, 4):
        return None
    wholes = (255, 255, 255, 1) if name == "rgb" else (360, 100, 100, 1)
    shares = []
    for text, whole in zip([*given, "1"], wholes, strict=False):
        if (number := pixels(text, whole)) is None:
            return None
        shares.append(min(max(number / whole, 0), 1))
    first, second, third, alpha = shares
    if name == "hsl":
        first, second, third = colorsys.hls_to_rgb(first, third, second)
    return first * 255, second * 255, third * 255, alpha


def painted(top: Colour, under: Colour) -> Colour:
    """The colour that results where one lies over another."""
    red, green, blue = (top[at] * top[3] + under[at] * (1 - top[3]) for at in range(3))
    return red, green, blue, 1


@cache
def _names() -> dict[str, str]:
    with open(os.path.join(os.path.dirname(__file__), "colours.txt"), encoding="ascii") as lines:
        return dict(line.split() for line in lines if not line.startswith("#"))
