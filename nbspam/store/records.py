"""What the journal keeps of a message, in a form that workers can prepare, and of a lesson."""

import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from nbspam.mail.identity import MessageSummary, identity_of, summary_of
from nbspam.model.origin import Origin, origin_of
from nbspam.tokenizer import Content, Features, Tokenizer
from nbspam.util.grouping import groups

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# The lengths of the body's tokens and of the grams. The grams follow, then the compressed tokens.
_LENGTHS = struct.Struct("<II")
_CHECKSUM_BYTES = 4
_COMPRESSOR = zstd.ZstdCompressor(level=1)

Outcome = Literal["learned", "moved", "known"]

TRAIN = "train"  # the teacher of the mail that a model was trained on
SORT = "sort"


class MessageRecord(NamedTuple):
    """A message as the journal keeps it."""

    identity: bytes
    summary: MessageSummary
    source: str  # where it was read from, for a person to find it by
    packed: bytes  # its features
    origin: str = ""  # `Origin.encode`

    def unpacked(self) -> tuple[Features, Origin]:
        """What a model needs in order to judge the message."""
        return unpack(self.packed), Origin.decode(self.origin)


class NewExample(NamedTuple):
    """A message to hold under a label. The other fields are as in a `TrainingExample`."""

    record: MessageRecord
    label: str
    verdict: str | None = None
    score: float | None = None
    implicit: bool = False
    filed: bool = False


def read(message: Content, tokenizer: Tokenizer, source: str = "") -> MessageRecord:
    """A message's record."""
    return next(read_all([(message, source)], tokenizer))[1]


def read_all(
    messages: Iterable[tuple[Content, str]], tokenizer: Tokenizer
) -> Iterator[tuple[Features, MessageRecord]]:
    """The features and the record of each `(message, source)`."""
    for group in groups(messages, lambda pair: len(pair[0])):
        identities = [identity_of(message) for message, _ in group]
        parsed = [tokenizer.parse(message) for message, _ in group]
        headings = list(map(summary_of, parsed))
        origins = [origin_of(each.fields).encode() for each in parsed]
        features = tokenizer.read_all(parsed, with_ngrams=True)
        packed = list(map(pack, features))
        # A file's name need not be UTF-8, and SQLite's text must be.
        sources = [source.encode(errors="backslashreplace").decode() for _, source in group]
        made = map(MessageRecord, identities, headings, sources, packed, origins)
        yield from zip(features, made, strict=True)


def pack(features: Features) -> bytes:
    """Features as one string. Grams are hashes, which no compression would shorten."""
    data = b"".join(
        [
            _LENGTHS.pack(len(features.body), len(features.ngrams)),
            features.ngrams,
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


class TrainingExample(NamedTuple):
    """One copy of a message under one label."""

    entry: int
    identity: bytes
    features: int  # the entry that first taught it, and so stored them
    label: str
    learned_by: str
    time: float
    source: str
    sender: str
    subject: str
    date: str
    origin: str  # as in a `MessageRecord`
    verdict: str | None = None  # what the model had said of it, if it was ready and was asked
    score: float | None = None
    relabelled: int = 0  # whether the message had another label before
    implicit: int = 0  # whether the user only read, filed or deleted it, and meant to teach nothing
    excluded: int = 0  # whether it is implied and disputed, and so is not counted
    filed: int = 0  # whether it is implied by a folder, which may be held back as a whole

    @property
    def summary(self) -> MessageSummary:
        return MessageSummary(self.sender, self.subject, self.date)


class LatestLabel(NamedTuple):
    """The last word on a message. `label` is None if that was to forget it."""

    label: str | None
    by: str
    time: float
    implicit: bool = False
    is_excluded: bool = False
