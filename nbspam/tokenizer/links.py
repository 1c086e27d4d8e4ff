"""Find links in text, and where each one really leads."""

import re
from collections.abc import Iterator
from itertools import islice

from nbspam.tokenizer.urls import (
    LONGEST_HOST,
    MAX_LINK_CHARACTERS,
    MAX_WRAPPERS,
    Link,
    destination,
    endings,
    parsed,
)

MAX_LINKS = 200
_MAX_CUT_OUT = 5000  # later links are read as words

_AFTER_SCHEME = re.compile(r'://[^\s<>"]*')
_SCHEME = re.compile(r"(?ai)(?:https?|ftp|[a-z]{0,10})\Z")
# East Asian text goes on after a link with no space. Its letters may only open a host name.
_UNSPACED_TEXT = "(?<=[!-,/-~])(?<!://)[\u3000-\udfff]|[\u3001\uff08\uff09\uff0c]"

# With no scheme and no path, only these endings make a name a link. Many others are also words or
# file endings, as in "ok.call me" and "setup.py".
_USUAL_ENDINGS = (
    "com net org edu gov biz info io co eu uk de fr nl ru cn jp kr br au ca ch tk ly xyz top "
    "online site shop club icu vip"
)
_USUAL = "|".join([*_USUAL_ENDINGS.split(), *_USUAL_ENDINGS.upper().split(), "Com", "Org"])
# This starts at the dot, as `re` finds a fixed character many times faster than a word.
_ENDING = re.compile(
    rf"\.(?=\w)(?<=[^\W_]\.)(?:(?:{_USUAL})(?![A-Za-z0-9\xc0-\xff_@-]|\.[A-Za-z0-9])"
    r"|(?<=www\.)|(?<=WWW\.)"
    r"|(?P<other>[a-zA-Z]{2,24}+)(?=(?::\d+)?/)|(?P<number>\d{1,3}+)(?=(?::\d+)?/[a-z]))"
)
_NAME_BACKWARDS = re.compile(
    r"(?:[a-zA-Z0-9\xad\xc0-\u052f\u200b-\u200d\uff10-\uff19\uff21-\uff5a%-]+(?:\.(?!\.))?)*"
)
_AFTER_ENDING = re.compile(r'(?:\.?[\w-]+)*(?::\d+)?(?:(?:/|\?\w+=)[^\s<>"]*)?')


def cut_out(text: str) -> tuple[str, list[str]]:
    """The text without its links, and the links."""
    text, with_scheme = _cut(text, _with_scheme(text))
    text, bare = _cut(text, _without_scheme(text))
    return text, with_scheme + bare


def _cut(text: str, spans: Iterator[tuple[int, int, int]]) -> tuple[str, list[str]]:
    """Take links out of a text. A span is where one starts, where its host does, and its end."""
    kept, found = [], []
    position = 0
    for start, host_start, end in spans:
        kept.append(text[position:start])
        found.append("//" + text[host_start:end])
        position = end
    return " ".join([*kept, text[position:]]) if kept else text, found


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
    for ending in islice(_ENDING.finditer(text), _MAX_CUT_OUT):
        dot = ending.start()
        if dot <= position or (ending["other"] and ending["other"].lower() not in endings()):
            continue
        before = text[max(position, dot - LONGEST_HOST) : dot][::-1]
        backwards = _NAME_BACKWARDS.match(before)
        name = backwards[0].rstrip(".-") if backwards else ""
        if not name or before.startswith(("@", "_"), len(name)):
            continue  # an address, or part of a longer name
        if ending["number"] and name.count(".") != 2:
            continue
        if rest := _AFTER_ENDING.match(text, dot, dot + MAX_LINK_CHARACTERS):
            position = _end(rest)
            yield dot - len(name), dot - len(name), position


def _end(link: re.Match[str]) -> int:
    if not link[0].isascii() and (prose := re.search(_UNSPACED_TEXT, link[0])):
        return link.start() + prose.start()
    return link.end()


def followed(url: str) -> Link | None:
    """Where a link leads in the end, past redirectors and link protectors."""
    link = parsed(url)
    if not link and ":" not in url and (bare := next(_without_scheme(url), None)) and not bare[0]:
        link = parsed("//" + url)
    for _ in range(MAX_WRAPPERS):
        if not link or not (carried := destination(link)):
            break
        if not (inner := parsed(carried)) or "." not in inner.host:
            break
        link = Link(inner.host, inner.path, link.wrapper or link.host)
    return link
