"""Split a link into its host and path, as a browser would."""

import os
import re
import unicodedata
from functools import cache
from typing import NamedTuple

LONGEST_HOST = 253
MAX_LINK_CHARACTERS = 4000

_URL = re.compile(
    r"(?ai:(?:https?|ftp):/*+|[a-z]{0,10}:?//|(?=www\.))"
    r"(?:[^/?#]*@)?([^\0-$&-,/:-@\[-^`{-~]*)[^/?#]*(.*)"
)
_PLAIN_HOST = re.compile(r"[a-z0-9._-]*")
_NUMERIC_HOST = re.compile(r"(?:(?:0x[0-9a-f]+|\d+)\.?){1,4}")
_PERCENT_ESCAPES = re.compile(r"(?:%[0-9a-fA-F]{2})+")


class Link(NamedTuple):
    """Where a link leads. Hosts are in lower case, and in Unicode rather than punycode."""

    host: str
    path: str
    wrapper: str = ""  # the host of the outermost redirector on the way


def parsed(url: str) -> Link | None:
    """None if the link names no host."""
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
        host = unicodedata.normalize("NFKC", unquoted(host)[:LONGEST_HOST]).lower()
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
    """An IPv4 address may be written as one number, or in octal or hexadecimal."""
    import socket

    try:
        return socket.inet_ntoa(socket.inet_aton(address))
    except OSError:
        return address


def unquoted(text: str) -> str:
    """Undo percent escapes. `urllib.parse` is slow to import."""
    return _PERCENT_ESCAPES.sub(
        lambda run: bytes.fromhex(run[0].replace("%", "")).decode(errors="replace"), text
    )


@cache
def endings() -> frozenset[str]:
    """The top-level domains."""
    with open(os.path.join(os.path.dirname(__file__), "endings.txt"), encoding="ascii") as lines:
        return frozenset(word for line in lines if line[0] != "#" for word in line.split())
