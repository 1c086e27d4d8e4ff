"""Make the tokens of a message's body. docs/tokens.md lists the kinds of token.

Functions here return tokens as one byte string, with a space before each token.
"""

import re
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import islice

from nbspam.mail import parts as part_texts
from nbspam.mail.kinds import ATTACHED_HEADERS
from nbspam.mail.message import MAX_TEXT_BYTES, ParsedMessage, Part, PartText
from nbspam.tokenizer import links, words
from nbspam.tokenizer.headers import without_tags
from nbspam.tokenizer.words import prefixed

# Word pairs are made only from the opening, which gives most of their benefit. Pairs from the
# whole text would make a model five times as large.
PAIRED_WORDS = 20
PREVIEW_WORDS = 40  # Legitimate newsletters hide a preview line of up to this many words.
PATH_WORDS = 4  # The number of words that are taken from each link's path.
_COMPARED_CHARACTERS = 500
_MAX_ALTERNATIVES = 10
_MAX_RAW_BYTES = 20_000
_MIN_DECODED_SHARE = 0.9
# Bulk mail sends one body many times, so the tokens of recent small ones are cached.
_CACHED_BODIES = 2048
_SMALL_BODY_CHARACTERS = 20_000
_SMALL_BODY_PARTS = 16
# A shorter text repeats so few words that removing the repeats costs more than it saves.
_BYTES_WORTH_DEDUPLICATING = 400

_PRINTABLE = words.folding_table(b"+-./_")
_PATH_BYTES = words.folding_table(b"")
_MARK_TOKENS = {mark: b" mark:%c" % mark for mark in b"!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"}
_NOT_MARKS = bytes(byte for byte in range(256) if byte not in _MARK_TOKENS)
_DIGITS_TO_NINES = bytes.maketrans(b"012345678", b"999999999")
_NINE = ord("9")
_HIGH_BYTES = re.compile(rb"[\x80-\xff][\x80-\xff]*")


# What is read from a body. It is a plain tuple, because making a named one would take a tenth of
# the time for a short text. It holds:
# - the tokens;
# - the text in its original letter case, for character n-grams;
# - the hosts that its links lead to, in lower case and UTF-8.
Body = tuple[bytes, str, Collection[bytes]]


def read(message: ParsedMessage, words_only: bool = False) -> Body:
    """Tokenize a message's text and links, and the types and encodings of its parts."""
    parts = message.parts
    size = sum([len(part.text) + len(part.filename) + len(part.data) for part in parts])
    is_small = size <= _SMALL_BODY_CHARACTERS and len(parts) <= _SMALL_BODY_PARTS
    return (_read_cached if is_small else _read)(tuple(parts), words_only)


def read_text(text: str, words_only: bool) -> Body:
    """Return what `read` would for a message that is only this plain text, without making one."""
    return _tokenize(text[:MAX_TEXT_BYTES] + "\n", (), words_only)


def _read(parts: tuple[Part, ...], words_only: bool) -> Body:
    shown = part_texts.read([_untagged(part) for part in parts if part.is_shown])
    body = _body(shown, words_only)
    hidden_text = words.within_limit(" ".join([content.hidden_text for content in shown]))
    hidden_words = len(words.split(hidden_text))

    # An alternative that repeats the shown text adds nothing. One that differs is read too,
    # because some mail programs may display it instead.
    differing = []
    unshown = [part for part in parts if not part.is_shown and part.text][:_MAX_ALTERNATIVES]
    if unshown:
        visible_tokens, _, _ = body
        if hidden_words > PREVIEW_WORDS:
            visible = [PartText(content.text) for content in shown]
            visible_tokens, _, _ = _body(visible, words_only=True)
        seen = set(visible_tokens.split())
        differing = [other for other in part_texts.read(unshown) if _differs(other.text, seen)]
        if differing:
            body = _body(shown + differing, words_only)
    if words_only:
        return body

    tokens = [_label_tokens(part) for part in parts if part.is_shown or part.filename]
    tokens += [prefixed(b"page:", content.actions) for content in shown]
    if hidden_words:
        tokens.append(b" hidden:line" if hidden_words <= PREVIEW_WORDS else b" hidden:text")
    if differing:
        tokens.append(b" alternative:differs")
    text_tokens, text, link_hosts = body
    return text_tokens + b"".join(tokens), text, link_hosts


_read_cached = lru_cache(_CACHED_BODIES)(_read)


def _untagged(part: Part) -> Part:
    """Remove any spam filter's tag from the subject of an attached message."""
    if part.media_type == ATTACHED_HEADERS:
        return part._replace(text=without_tags(part.text))
    return part


def _differs(alternative: str, seen: set[bytes]) -> bool:
    """Return whether most of an alternative's opening words are missing from `seen`."""
    opening, _ = links.cut_out(alternative.lstrip()[:_COMPARED_CHARACTERS])
    opening, _ = words.undisguised(opening)
    opening_words = set(words.split(opening))
    return len(opening_words - seen) * 2 > len(opening_words)


def _body(contents: list[PartText], words_only: bool) -> Body:
    """Tokenize the text and links of some parts."""
    # Hidden text goes last, so that word pairs and n-grams come from what the reader sees.
    pieces = [content.text for content in contents] + [content.hidden_text for content in contents]
    markup_urls = [url for content in contents for url in content.links]
    return _tokenize("\n".join(pieces), markup_urls, words_only)


def _tokenize(text: str, markup_urls: Sequence[str], words_only: bool) -> Body:
    """Tokenize a text, with the links in it and those that its markup had."""
    is_ascii = text.isascii()
    undecoded = 0
    if not is_ascii:
        text, undecoded = _checked_characters(text)
    prose, urls = links.cut_out(text)
    plain, is_mixed = prose, False
    if undecoded and len(text) - undecoded < _MIN_DECODED_SHARE * len(text):
        # Odd letters in wrongly decoded text are accidents, and not a disguise.
        plain = prose.encode(errors="replace").decode()
    elif not is_ascii:
        plain, is_mixed = words.undisguised(prose)

    in_order = word_tokens = words.joined(plain)
    if len(in_order) > _BYTES_WORTH_DEDUPLICATING:
        word_tokens = b" ".join(set(in_order.split()))
    if words_only:
        return word_tokens, text, ()

    tokens = [
        word_tokens,
        _pair_tokens(in_order.split(None, PAIRED_WORDS + 1)[: PAIRED_WORDS + 1]),
        _number_tokens(word_tokens),
        _mark_tokens(prose),
    ]
    hosts: Collection[bytes] = ()
    if urls or markup_urls:
        link_tokens, hosts = _link_tokens([*urls, *markup_urls])
        tokens.append(link_tokens)
    if undecoded:
        tokens.append(_undecoded_byte_tokens(text))
    if is_mixed:
        tokens.append(b" script:mixed")
    return b"".join(tokens), text, hosts


def _checked_characters(text: str) -> tuple[str, int]:
    """Return a text within the limit on distinct characters, and how many are not valid."""
    text = words.within_limit(text)
    # Bytes that could not be decoded are in the text as the lone surrogates U+DC80 to U+DCFF.
    undecoded = len(text) - len(text.encode(errors="ignore").decode())
    if undecoded:
        text = re.sub("[\ud800-\udc7f\udd00-\udfff]", " ", text)  # Drop any other surrogates.
    return text, undecoded


def _number_tokens(word_tokens: bytes) -> bytes:
    """Return a token for the length of each number: 2024 gives `number:9999`."""
    nines = word_tokens.translate(_DIGITS_TO_NINES)
    return prefixed(b"number:", filter(bytes.isdigit, nines.split())) if _NINE in nines else b""


def _mark_tokens(text: str) -> bytes:
    """Return a token for each ASCII punctuation mark that the text uses."""
    marks = text.encode("ascii", "ignore").translate(None, _NOT_MARKS)
    return b"".join(map(_MARK_TOKENS.__getitem__, set(marks)))


def _pair_tokens(sequence: list[bytes]) -> bytes:
    """Return a token for each two neighbouring words, such as `pair:dear+friend`."""
    # Filling the gaps of a repeated template by slices is faster than formatting each pair.
    pieces = [b" pair:", b"", b"+", b""] * (len(sequence) - 1)
    pieces[1::4], pieces[3::4] = sequence[:-1], sequence[1:]
    return b"".join(pieces)


def _label_tokens(part: Part) -> bytes:
    """Return tokens for a part's media type, charset, transfer encoding and file extension."""
    tokens = b""
    # text/plain is the default for any input without headers, so it carries no information.
    if part.media_type != "text/plain":
        tokens += b" type:" + _label(part.media_type)
    if part.charset:
        tokens += b" charset:" + _label(part.charset)
    if part.encoding:
        tokens += b" encoding:" + _label(part.encoding)
    if "." in part.filename:
        tokens += b" attachment:" + _label(part.filename.rpartition(".")[2][:10])
    return tokens


def _label(name: str) -> bytes:
    return name.encode(errors="replace").translate(_PRINTABLE).replace(b" ", b"")


def _undecoded_byte_tokens(text: str) -> bytes:
    """Return tokens for text in an unknown charset: runs of four non-ASCII bytes, in hexadecimal.

    The runs start two bytes apart. In most East Asian charsets they are pairs of characters.
    """
    text = text[:_MAX_RAW_BYTES]
    runs = map(bytes.hex, set(_HIGH_BYTES.findall(text.encode(errors="surrogateescape"))))
    pieces = [run[start : start + 8] for run in runs for start in range(0, max(len(run) - 6, 1), 4)]
    return " bytes:".join(["", *pieces]).encode()


def _link_tokens(urls: list[str]) -> tuple[bytes, frozenset[bytes]]:
    """Return the tokens and the hosts of the first `MAX_LINKS` distinct links."""
    tokens, hosts = set(), set()
    for url in islice(dict.fromkeys(urls), links.MAX_LINKS):
        link_tokens, host = _link(url)
        tokens.add(link_tokens)
        hosts.add(host)
    return b"".join(tokens), frozenset(hosts - {b""})


def _link(url: str) -> tuple[bytes, bytes]:
    """Return one link's tokens, and the host that it finally leads to."""
    link = links.followed(url)
    if not link:
        return b"", b""
    path = link.path[:200].encode("ascii", "ignore").translate(_PATH_BYTES)
    path_words = [word for word in path.split() if len(word) < 20]
    tokens, host = _host_tokens(link.host, link.wrapper)
    return b" path:".join([tokens, *path_words[:PATH_WORDS]]), host


@lru_cache(maxsize=2048)  # Most of a message's links lead to the same few hosts.
def _host_tokens(host: str, wrapper: str) -> tuple[bytes, bytes]:
    tokens = prefixed(b"url:", _host_names(host))
    if wrapper and wrapper != host:
        tokens += prefixed(b"via:", _host_names(wrapper)[1:2])
    _, is_mixed = words.undisguised(host)
    if is_mixed:
        tokens += b" script:mixed"
    return tokens, host.encode()


def _host_names(host: str) -> list[bytes]:
    # Truncate before encoding, because cutting the bytes could split a character.
    return words.host_parts(host[-100 if host.isascii() else -25 :].encode())
