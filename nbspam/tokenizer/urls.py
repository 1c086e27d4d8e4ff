"""Where a link leads: its host and path as a browser reads them, and past any redirector.

Nothing is fetched.
"""

import os
import re
import unicodedata
from functools import cache
from typing import NamedTuple

from nbspam.mail import decode

LONGEST_HOST = 253
MAX_LINK_CHARACTERS = 4000

_URL = re.compile(
    r"(?ai:(?:https?|ftp):/*+|[a-z]{0,10}:?//|(?=www\.))"
    r"(?:[^/?#]*@)?([^\0-$&-,/:-@\[-^`{-~]*)[^/?#]*(.*)"
)
_PLAIN_HOST = re.compile(r"[a-z0-9._-]*")
_NUMERIC_HOST = re.compile(r"(?:(?:0x[0-9a-f]+|\d+)\.?){1,4}")
_PERCENT_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")

_MAX_ESCAPE_LAYERS = 5

_INNER_LINK = re.compile(r"(?i)https?:/|www\.")
_INNER_HOST = re.compile(r"(?i)(?://)?((?:[\w-]+\.)+([a-z]{2,24})(?:[/?].*)?)")
_IN_PATH = re.compile(r"(?i)(?<![a-z])https?(?::/|(?::|%(?:25)*3a)%(?:25)*2f)")
_BASE64_LINK = re.compile(r"aHR0c[\w+-]{7,}", re.ASCII)  # how "http" starts in base64
_AMP_PATH = re.compile(r"/(?:amp|[cv])/(?:s/)?(.+)")
_PARAMETER = re.compile(r"[?&;#](?:([\w.-]{1,40})=)?([^&#]*)")
# Parameters that tell of another page, such as where the visitor came from, and lead nowhere.
_ASIDE = re.compile(r"(?i)utm_.*|ref(?:err?er)?|source|from|origin|via|image|img|logo|media")
_DESTINATION = re.compile(r"(?i).*(?:url|uri)|redir.*|dest.*|target|goto|link|domain|[udq]")
MAX_WRAPPERS = 8


class Link(NamedTuple):
    """Where a link leads. Hosts are in lower case, and in Unicode rather than punycode."""

    host: str
    path: str
    wrapper: str = ""  # the host of the outermost redirector on the way


def parsed(url: str) -> Link | None:
    """A link's host and path, or None if it names no host."""
    url = url[:MAX_LINK_CHARACTERS].strip().replace("\\", "/")
    if not url.isprintable():  # browsers drop tabs and line ends
        url = "".join(filter(str.isprintable, url))
    found = _URL.match(url)
    if not found:
        return None
    written, path = found.groups()
    host = _host(written)
    return Link(host, path) if host else None


def _host(written: str) -> str:
    host = written.lower()
    if not _PLAIN_HOST.fullmatch(host):
        host = unicodedata.normalize("NFKC", _unquoted(host)[:LONGEST_HOST]).lower()
        host = "".join(filter(str.isprintable, host)).replace("\u3002", ".")
        host = re.split(r"[^\w.-]", host, maxsplit=1)[0]
    host = host[-LONGEST_HOST:].strip(".").partition("..")[0]
    if "xn--" in host:
        return ".".join(map(_from_punycode, host.split(".")))
    if host[:1].isdigit() and _NUMERIC_HOST.fullmatch(host):
        return _dotted(host)
    return host


def _from_punycode(label: str) -> str:
    if not label.startswith("xn--"):
        return label
    try:
        decoded = label[len("xn--") :].encode().decode("punycode")
    except UnicodeError:
        return label
    return decoded.lower() if decoded.replace("-", "").isalnum() else label


def _dotted(address: str) -> str:
    """An IPv4 address with dots, though it was written as one number, in octal or hexadecimal."""
    import socket

    try:
        return socket.inet_ntoa(socket.inet_aton(address))
    except OSError:
        return address


def _unquoted(text: str) -> str:
    """Undo percent escapes. `urllib.parse` is slow to import."""
    return _PERCENT_ESCAPES.sub(
        lambda run: bytes.fromhex(run[0].replace("%", "")).decode(errors="replace"), text
    )


@cache
def endings() -> frozenset[str]:
    with open(os.path.join(os.path.dirname(__file__), "endings.txt"), encoding="ascii") as lines:
        return frozenset(word for line in lines if line[0] != "#" for word in line.split())


def destination(link: Link) -> str:
    """The link that this one carries inside it, or nothing."""
    host, path = link.host, link.path
    if host.endswith(".translate.goog"):  # dots are written as dashes, and dashes doubled
        name = host.removesuffix(".translate.goog").replace("-", ".").replace("..", "-")
        return f"//{name}{path}"
    if "urldefense" in host:  # Proofpoint's own escapes
        if path.startswith("/v3/__"):
            return path[len("/v3/__") :].partition("__;")[0]
        if path.startswith("/v2/"):
            path = path.replace("-", "%").replace("_", "/")
    if ("google." in host or host.endswith(".ampproject.org")) and (amp := _AMP_PATH.match(path)):
        return _without_scheme(amp[1])
    folders, _, query = path.partition("?")
    if "http" in folders.casefold() and (inner := _IN_PATH.search(folders)):
        rest = path[inner.start() :]
        return rest if inner[0].endswith("/") else _unescaped(rest.partition("/")[0])
    if "aHR0c" in folders and (encoded := _BASE64_LINK.search(folders)):
        return _from_base64(encoded[0])
    if "#" in folders:
        query = path.partition("#")[2]
    return _from_parameters("?" + query) if _has_signs_of_a_link(query) else ""


def _has_signs_of_a_link(text: str) -> bool:
    return "." in text or "%" in text or ":" in text or "aHR0c" in text


def _from_parameters(query: str) -> str:
    best, best_rank = "", 0
    for name, written in _PARAMETER.findall(query):
        if (
            len(written) < len("t.co")
            or not _has_signs_of_a_link(written)
            or _ASIDE.fullmatch(name)
        ):
            continue
        value, is_named = _unescaped(written), bool(_DESTINATION.fullmatch(name))
        if _INNER_LINK.match(value):
            rank = 2 + is_named
        elif encoded := _BASE64_LINK.search(value, 0, MAX_LINK_CHARACTERS):
            value, rank = _from_base64(encoded[0]), 2 + is_named
        elif is_named and name != "q":  # a search for a name does not lead to it
            value, rank = _without_scheme(value), 1
        else:
            continue
        if value and rank > best_rank:
            best, best_rank = value, rank
    return best


def _unescaped(value: str) -> str:
    """Undo as many layers of percent escapes as hide the scheme."""
    for _ in range(_MAX_ESCAPE_LAYERS):
        if "%" not in value:
            break
        value = _unquoted(value)
        if "/" in value:
            break
    return value


def _without_scheme(value: str) -> str:
    found = _INNER_HOST.fullmatch(value)
    return "//" + found[1] if found and found[2].lower() in endings() else ""


def _from_base64(encoded: str) -> str:
    digits = encoded.replace("-", "+").replace("_", "/")
    return decode.from_base64(digits.encode()).decode(errors="replace")
