"""Find the links in plain text, and follow a link to its final destination without fetching it."""

import re
from collections.abc import Iterator
from itertools import islice

from nbspam.tokenizer.urls import (
    LONGEST_HOST,
    MAX_LINK_CHARACTERS,
    MAX_WRAPPERS,
    Link,
    destination,
    parsed,
    top_level_domains,
)

MAX_LINKS = 200
_MAX_CUT_OUT = 5000  # Any further links are read as words.

_AFTER_SCHEME = re.compile(r'://[^\s<>"]*')
_SCHEME = re.compile(r"(?ai)(?:https?|ftp|[a-z]{0,10})\Z")
# East Asian text goes on after a link with no space. So an East Asian letter ends the link, unless
# it is at the start of a label of the host name.
_UNSPACED_TEXT = "(?<=[!-,/-~])(?<!://)[\u3000-\udfff]|[\u3001\uff08\uff09\uff0c]"

# A name with no scheme and no path is a link only under these top-level domains. Many others are
# also words or file extensions, as in "ok.call me" and "setup.py".
_COMMON_TLDS = (
    "com net org edu gov biz info io co eu uk de fr nl ru cn jp kr br au ca ch tk ly xyz top "
    "online site shop club icu vip"
)
_COMMON_TLD = "|".join([*_COMMON_TLDS.split(), *_COMMON_TLDS.upper().split(), "Com", "Org"])
# The sign of a link without a scheme: a common top-level domain, "www.", or a path after any other
# name or after a number. The pattern starts at the dot, as `re` finds a fixed character many times
# faster than a word. The name before the dot is then matched backwards.
_DOMAIN_END = re.compile(
    rf"\.(?=\w)(?<=[^\W_]\.)(?:(?:{_COMMON_TLD})(?![A-Za-z0-9\xc0-\xff_@-]|\.[A-Za-z0-9])"
    r"|(?<=www\.)|(?<=WWW\.)"
    r"|(?P<other>[a-zA-Z]{2,24}+)(?=(?::\d+)?/)|(?P<number>\d{1,3}+)(?=(?::\d+)?/[a-z]))"
)
_NAME_BACKWARDS = re.compile(
    r"(?:[a-zA-Z0-9\xad\xc0-\u052f\u200b-\u200d\uff10-\uff19\uff21-\uff5a%-]+(?:\.(?!\.))?)*"
)
_FROM_DOMAIN_END = re.compile(r'(?:\.?[\w-]+)*(?::\d+)?(?:(?:/|\?\w+=)[^\s<>"]*)?')


def cut_out(text: str) -> tuple[str, list[str]]:
    """Return the text without its links, and the links with `//` in place of their scheme.

    >>> cut_out("See https://example.org/a or example.com")
    ('See   or  ', ['//example.org/a', '//example.com'])
    """
    if "://" not in text and not _DOMAIN_END.search(text):  # Most short texts have no link.
        return text, []
    text, with_scheme = _cut(text, _with_scheme(text))
    text, bare = _cut(text, _without_scheme(text))
    return text, with_scheme + bare


def _cut(text: str, spans: Iterator[tuple[int, int, int]]) -> tuple[str, list[str]]:
    """Remove links from a text. Each span has the offsets of a link's start, host and end."""
    kept, urls = [], []
    position = 0
    for start, host_start, end in spans:
        kept.append(text[position:start])
        urls.append("//" + text[host_start:end])
        position = end
    return " ".join([*kept, text[position:]]) if kept else text, urls


def _with_scheme(text: str) -> Iterator[tuple[int, int, int]]:
    position = 0
    for rest in islice(_AFTER_SCHEME.finditer(text), _MAX_CUT_OUT):
        start = rest.start()
        if text.endswith("http", position, start):
            start -= len("http")
        elif scheme := _SCHEME.search(text, max(position, start - 10), start):
            start = scheme.start()
        position = _end(rest)
        yield start, rest.start() + len("://"), position


def _without_scheme(text: str) -> Iterator[tuple[int, int, int]]:
    position = 0
    for domain_end in islice(_DOMAIN_END.finditer(text), _MAX_CUT_OUT):
        dot = domain_end.start()
        if dot <= position or (
            domain_end["other"] and domain_end["other"].lower() not in top_level_domains()
        ):
            continue
        before = text[max(position, dot - LONGEST_HOST) : dot][::-1]
        backwards = _NAME_BACKWARDS.match(before)
        name = backwards[0].rstrip(".-") if backwards else ""
        if not name or before.startswith(("@", "_"), len(name)):
            continue  # This is an email address, or part of an identifier.
        if domain_end["number"] and name.count(".") != 2:
            continue
        if rest := _FROM_DOMAIN_END.match(text, dot, dot + MAX_LINK_CHARACTERS):
            position = _end(rest)
            yield dot - len(name), dot - len(name), position


def _end(link: re.Match[str]) -> int:
    """Return the offset at which a link ends, leaving out any East Asian text that follows it."""
    if not link[0].isascii() and (prose := re.search(_UNSPACED_TEXT, link[0])):
        return link.start() + prose.start()
    return link.end()


def followed(url: str) -> Link | None:
    """Return the link that a URL finally leads to, or None if it names no host.

    Redirectors and link protectors are unwrapped if the URL itself holds their destination.

    >>> followed("https://click.example.net/?url=https%3A%2F%2Fexample.org%2Fa")
    Link(host='example.org', path='/a', wrapper='click.example.net')
    """
    link = parsed(url)
    if not link and ":" not in url:
        span = next(_without_scheme(url), None)
        if span and span[0] == 0:
            link = parsed("//" + url)
    if not link:
        return None
    for _ in range(MAX_WRAPPERS):
        inner_url = destination(link)
        inner = parsed(inner_url) if inner_url else None
        if not inner or "." not in inner.host:
            break
        link = Link(inner.host, inner.path, wrapper=link.wrapper or link.host)
    return link
