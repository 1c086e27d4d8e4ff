"""What the journal keeps of one message, in a form that workers can prepare."""

import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nbspam.grouping import groups
from nbspam.mail.identity import Heading, heading_of, identity_of
from nbspam.tokenizers import Content, Features, Tokenizer
from nbspam.verdict.origin import origin_of

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# The lengths of the body's tokens and of the grams. The grams follow, then the compressed tokens.
_LENGTHS = struct.Struct("<II")
_CHECKSUM_BYTES = 4
_COMPRESSOR = zstd.ZstdCompressor(level=1)


class Record(NamedTuple):
    """`source` is where the message was read from, for a person to find it by."""

    identity: bytes
    heading: Heading
    source: str
    packed: bytes  # its features
    origin: str = ""  # `Origin.encode`


def read(message: Content, tokenizer: Tokenizer, source: str = "") -> tuple[Features, Record]:
    """A message's features, and its record."""
    return next(read_all([(message, source)], tokenizer))


def read_all(
    messages: Iterable[tuple[Content, str]], tokenizer: Tokenizer
) -> Iterator[tuple[Features, Record]]:
    """`read` each `(message, source)`, a few at a time."""
    for group in groups(messages, lambda pair: len(pair[0])):
        identities = [identity_of(message) for message, _ in group]
        parsed = [tokenizer.parse(message) for message, _ in group]
        headings = list(map(heading_of, parsed))
        origins = [origin_of(each.fields).encode() for each in parsed]
        features = tokenizer.read_all(parsed, with_grams=True)
        packed = list(map(pack, features))
        # A file's name need not be UTF-8, and SQLite's text must be.
        sources = [source.encode(errors="backslashreplace").decode() for _, source in group]
        made = map(Record, identities, headings, sources, packed, origins)
        yield from zip(features, made, strict=True)


def pack(features: Features) -> bytes:
    """Features as one string. Grams are hashes, which no compression would shorten."""
    data = b"".join(
        [
            _LENGTHS.pack(len(features.body), len(features.grams)),
            features.grams,
            _COMPRESSOR.compress(features.body + features.headers, _COMPRESSOR.FLUSH_FRAME),
        ]
    )
    return _checksum(data) + data


def unpack(packed: bytes) -> Features:
    """The features that were packed. Raises ValueError if they have been damaged."""
    data = packed[_CHECKSUM_BYTES:]
    if packed[:_CHECKSUM_BYTES] != _checksum(data):
        raise ValueError("a message's checksum is wrong")
    body_bytes, gram_bytes = _LENGTHS.unpack_from(data)
    grams_end = _LENGTHS.size + gram_bytes
    tokens = zstd.decompress(data[grams_end:])
    return Features(tokens[:body_bytes], tokens[body_bytes:], data[_LENGTHS.size : grams_end])


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
