"""Tokens from a message's parts. docs/accuracy.md has what each kind is worth."""

import re
from itertools import islice, pairwise

from nbspam.features import words
from nbspam.features.words import prefixed
from nbspam.mail.message import Part

# Pairs from the opening alone do as well as all pairs, with a quarter of the vocabulary.
PAIRED_WORDS = 60
_MAX_LINKS = 200
_MAX_RAW_BYTES = 20_000

_URL = re.compile(rb"://(?:[^\s/@<>\"]{0,200}@)?([a-z0-9.-]+)([^\s<>\"]{0,200})")
_PRINTABLE = words.folding_table(b"+-./_")
_PATH_BYTES = words.folding_table(b"")
_NOT_PUNCTUATION = bytes(set(range(256)) - set(b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"))
_PUNCTUATION = [(mark, b"mark:%c" % mark) for mark in range(256) if mark not in _NOT_PUNCTUATION]
_DIGITS_TO_NINES = bytes.maketrans(b"012345678", b"999999999")
_UNDECODED_BYTE = re.compile("[\udc80-\udcff]")
_HIGH_BYTES = re.compile(rb"[\x80-\xff][\x80-\xff]*")


def tokens(parts: list[Part]) -> set[bytes]:
    """The words that a reader sees, and how they were sent."""
    text, links = _visible(parts)
    sequence = words.split(text)
    found = set(sequence)
    found.update(
        [b"number:" + word.translate(_DIGITS_TO_NINES) for word in filter(bytes.isdigit, found)]
    )
    opening = sequence[: PAIRED_WORDS + 1]
    found.update(prefixed(b"pair:", map(b"+".join, pairwise(opening))))
    plain = text.encode("ascii", "ignore")
    found.update([token for mark, token in _PUNCTUATION if mark in plain])
    found.update(_link_tokens(plain + b" " + links.encode("ascii", "ignore")))
    for part in parts:
        found.update(_part_tokens(part))
    return found


def _visible(parts: list[Part]) -> tuple[str, str]:
    texts = [part.text for part in parts if part.media_type != "text/html"]
    markup = [
        part.text.encode(errors="replace") for part in parts if part.media_type == "text/html"
    ]
    links = []
    if markup:
        from nbspam.mail import html  # slow to import, and plain mail has no use for it

        for page in html.render(markup):
            texts.append(page.text)
            links += page.links
    return "\n".join(texts), " ".join(links)


def _link_tokens(text: bytes) -> list[bytes]:
    found = []
    urls = _URL.finditer(
        text.lower().replace(b" www.", b" ://www.").replace(b"\nwww.", b" ://www.")
    )
    for host, path in {url.groups() for url in islice(urls, _MAX_LINKS)}:
        found += prefixed(b"url:", words.host_parts(host))
        found += [b"path:" + word for word in path.translate(_PATH_BYTES).split() if len(word) < 20]
    return found


def _part_tokens(part: Part) -> list[bytes]:
    found = []
    # Unlabelled plain text is what any string of bytes is, so it says nothing.
    if part.media_type != "text/plain":
        found.append(b"type:" + _label(part.media_type))
    if part.charset:
        found.append(b"charset:" + _label(part.charset))
    if part.encoding:
        found.append(b"encoding:" + _label(part.encoding))
    if "." in part.filename:
        found.append(b"attachment:" + _label(part.filename.rpartition(".")[2][:10]))
    if not part.text.isascii() and _UNDECODED_BYTE.search(part.text):
        found += _raw_tokens(part.text)
    return found


def _label(name: str) -> bytes:
    return name.encode(errors="replace").translate(_PRINTABLE).replace(b" ", b"")


def _raw_tokens(text: str) -> list[bytes]:
    """Text in an unnamed charset is still evidence: four bytes are two characters in most."""
    # UTF-7 can decode to surrogates that stand for no byte.
    data = re.sub("[\ud800-\udc7f\udd00-\udfff]", " ", text[:_MAX_RAW_BYTES])
    runs = _HIGH_BYTES.findall(data.encode(errors="surrogateescape"))
    pieces = {run[at : at + 4] for run in set(runs) for at in range(0, max(len(run) - 3, 1), 2)}
    return [b"bytes:" + piece.hex().encode() for piece in pieces]
