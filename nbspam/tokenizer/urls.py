"""Parse a URL as a browser does, and find the destination inside a redirector's URL.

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
_PERCENT_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")

_MAX_ESCAPE_LAYERS = 5

_INNER_LINK = re.compile(r"(?i)https?:/|www\.")
_BASE64_LINK = re.compile(r"aHR0c[\w+-]{7,}", re.ASCII)  # "http" starts so in base64.
_PARAMETER = re.compile(r"[?&;#](?:([\w.-]{1,40})=)?([^&#]*)")
# Parameters that may hold a URL which is not the destination, such as the referring page.
_NOT_DESTINATION = re.compile(
    r"(?i)utm_.*|ref(?:err?er)?|source|from|origin|via|image|img|logo|media"
)
_DESTINATION = re.compile(r"(?i).*(?:url|uri)|redir.*|dest.*|target|goto|link|domain|[udq]")
MAX_WRAPPERS = 8

# Few messages need these, so they are compiled on first use, which speeds up a cold start.
_NUMERIC_HOST = r"(?:(?:0x[0-9a-f]+|\d+)\.?){1,4}"
_INNER_HOST = r"(?i)(?://)?((?:[\w-]+\.)+([a-z]{2,24})(?:[/?].*)?)"
_IN_PATH = r"(?i)(?<![a-z])https?(?::/|(?::|%(?:25)*3a)%(?:25)*2f)"
_AMP_PATH = r"/(?:amp|[cv])/(?:s/)?(.+)"


class Link(NamedTuple):
    """Where a link leads. Hosts are in lower case, and in Unicode rather than punycode."""

    host: str
    path: str
    wrapper: str = ""  # The host of the outermost redirector, if there was one.


def parsed(url: str) -> Link | None:
    """Return a URL's host and path, or None if it names no host.

    >>> parsed("HTTP://bank.example@0x7f.1/login")
    Link(host='127.0.0.1', path='/login', wrapper='')
    """
    url = url[:MAX_LINK_CHARACTERS].strip().replace("\\", "/")
    if not url.isprintable():  # Browsers drop tabs and line ends.
        url = "".join(filter(str.isprintable, url))
    match = _URL.match(url)
    if not match:
        return None
    written, path = match.groups()
    host = _host(written)
    return Link(host, path) if host else None


def _host(written: str) -> str:
    """Normalise a host name: undo escapes, compatibility characters, punycode and numeric forms."""
    host = written.lower()
    if not _PLAIN_HOST.fullmatch(host):
        host = unicodedata.normalize("NFKC", _unquoted(host)[:LONGEST_HOST]).lower()
        host = "".join(filter(str.isprintable, host)).replace("\u3002", ".")
        host = re.split(r"[^\w.-]", host, maxsplit=1)[0]
    host = host[-LONGEST_HOST:].strip(".").partition("..")[0]
    if "xn--" in host:
        return ".".join(map(_from_punycode, host.split(".")))
    if host[:1].isdigit() and re.fullmatch(_NUMERIC_HOST, host):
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
    """Return an IPv4 address in dotted decimal, even if it was one number, octal or hexadecimal."""
    import socket  # Imported here to speed up a cold start.

    try:
        return socket.inet_ntoa(socket.inet_aton(address))
    except OSError:
        return address


def _unquoted(text: str) -> str:
    """Undo percent escapes. `urllib.parse` would do this, but it is slow to import."""
    return _PERCENT_ESCAPES.sub(
        lambda run: bytes.fromhex(run[0].replace("%", "")).decode(errors="replace"), text
    )


@cache
def top_level_domains() -> frozenset[str]:
    """Return the top-level domains that the tokenizer recognises."""
    with open(os.path.join(os.path.dirname(__file__), "endings.txt"), encoding="ascii") as lines:
        return frozenset(word for line in lines if line[0] != "#" for word in line.split())


def destination(link: Link) -> str:
    """Return the URL that a redirector's link holds in its path or query, or "" if it has none."""
    host, path = link.host, link.path
    if host.endswith(".translate.goog"):  # Google writes dots as dashes, and doubles dashes.
        name = host.removesuffix(".translate.goog").replace("-", ".").replace("..", "-")
        return f"//{name}{path}"
    if "urldefense" in host:  # Proofpoint has escapes of its own.
        if path.startswith("/v3/__"):
            return path[len("/v3/__") :].partition("__;")[0]
        if path.startswith("/v2/"):
            path = path.replace("-", "%").replace("_", "/")
    if ("google." in host or host.endswith(".ampproject.org")) and (
        amp := re.match(_AMP_PATH, path)
    ):
        return _without_scheme(amp[1])
    folders, _, query = path.partition("?")
    if "http" in folders.casefold() and (inner := re.search(_IN_PATH, folders)):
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
    """Return the URL in the query parameter that is most likely to be the destination, or ""."""
    best, best_rank = "", 0
    for name, written in _PARAMETER.findall(query):
        if (
            len(written) < len("t.co")
            or not _has_signs_of_a_link(written)
            or _NOT_DESTINATION.fullmatch(name)
        ):
            continue
        value = _unescaped(written)
        # A full URL outranks a bare host name, and a name such as "url" outranks other names.
        is_named = bool(_DESTINATION.fullmatch(name))
        rank = 3 if is_named else 2
        if _INNER_LINK.match(value):
            url = value
        elif encoded := _BASE64_LINK.search(value, 0, MAX_LINK_CHARACTERS):
            url = _from_base64(encoded[0])
        elif is_named and name != "q":  # A search for a host name does not lead to that host.
            url, rank = _without_scheme(value), 1
        else:
            continue
        if url and rank > best_rank:
            best, best_rank = url, rank
    return best


def _unescaped(value: str) -> str:
    """Undo layers of percent escapes until a slash appears."""
    for _ in range(_MAX_ESCAPE_LAYERS):
        if "%" not in value:
            break
        value = _unquoted(value)
        if "/" in value:
            break
    return value


def _without_scheme(value: str) -> str:
    """Return `//` and the value if it starts with a host name, and otherwise ""."""
    match = re.fullmatch(_INNER_HOST, value)
    return "//" + match[1] if match and match[2].lower() in top_level_domains() else ""


def _from_base64(encoded: str) -> str:
    digits = encoded.replace("-", "+").replace("_", "/")
    return decode.from_base64(digits.encode()).decode(errors="replace")
