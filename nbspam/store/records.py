"""What the journal keeps of a message, and the rows that it keeps about training examples."""

import struct
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from nbspam.mail.identity import MessageSummary, identity_of, summary_of
from nbspam.mail.message import ParsedMessage
from nbspam.model.origin import Origin, origin_of
from nbspam.tokenizer import Content, Features, Tokenizer
from nbspam.util.grouping import groups

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Packed features are a checksum, the lengths of the body's tokens and of the n-grams, the n-grams,
# and last the compressed tokens.
_LENGTHS = struct.Struct("<II")
_CHECKSUM_BYTES = 4
_COMPRESSOR = zstd.ZstdCompressor(level=1)

_NO_SUMMARY = MessageSummary()
_NO_ORIGIN = Origin().encode()

# What learning did with a message: added it, changed its label, or found it under that label.
Outcome = Literal["learned", "moved", "known"]

# Values of `TrainingExample.learned_by`. The others are "api", "learn:LOGIN" and "tell:USER".
TRAIN = "train"
SORT = "sort"
SHARED = "shared:"  # followed by the name of a server's user: see `learning.sharing`


def shared_by(user: str) -> str:
    """Return the `learned_by` of a user's shared reports."""
    # A name from the network need not be UTF-8, but SQLite's text must be.
    return SHARED + user.encode(errors="surrogateescape").decode(errors="backslashreplace")


class MessageRecord(NamedTuple):
    """A message as the journal keeps it: its features and a summary, but not its text."""

    identity: bytes  # the same for every delivered copy of the message
    summary: MessageSummary
    source: str  # where it was read from, so that a person can find it
    packed: bytes  # its features, from `pack`
    origin: str = ""  # its sender and mailing list, from `Origin.encode`

    def unpacked(self) -> tuple[Features, Origin]:
        """Return what a model needs in order to classify the message."""
        return unpack(self.packed), Origin.decode(self.origin)


class NewExample(NamedTuple):
    """A message to be learned under a label. The other fields are as in `TrainingExample`."""

    record: MessageRecord
    label: str
    verdict: str | None = None
    score: float | None = None
    implicit: bool = False
    filed: bool = False


class TrainingExample(NamedTuple):
    """One copy of a message under one label: a row of the journal."""

    row_id: int
    identity: bytes
    features_id: int  # the id of the message's first row, under which its features are stored
    label: str
    learned_by: str
    time: float
    source: str
    sender: str
    subject: str
    date: str
    origin: str  # as in `MessageRecord`
    verdict: str | None = None  # the model's, just before it learned the message, if it gave one
    score: float | None = None
    # SQLite stores these four flags as 0 or 1.
    relabelled: int = 0  # the message had another label before
    implicit: int = 0  # implicit feedback: the user only read, filed or deleted the message
    excluded: int = 0  # implicit feedback that looks like label noise, and so is not counted
    filed: int = 0  # implicit feedback from a folder, which may be excluded as a whole

    @property
    def summary(self) -> MessageSummary:
        """The message's sender, subject and date."""
        return MessageSummary(self.sender, self.subject, self.date)

    @property
    def reporter(self) -> str | None:
        """The user of a server who shared this example, or None if it is not such a report."""
        return self.learned_by.removeprefix(SHARED) if self.learned_by.startswith(SHARED) else None


class LatestLabel(NamedTuple):
    """The label that a message was last given, by whom and when. None means "forget it"."""

    label: str | None
    by: str
    time: float
    implicit: bool = False
    is_excluded: bool = False


def records_of(
    messages: Sequence[tuple[Content, str]],
    parsed: Sequence[ParsedMessage | str],
    features: Sequence[Features],
) -> list[MessageRecord]:
    """Make the record of each `(content, source)`, from its parsed form and its features.

    A bare text need not be parsed, since it has no headers.
    """
    # Doing one step for all the messages is faster than doing all the steps for each in turn.
    identities = [identity_of(content) for content, _ in messages]
    summaries = [_NO_SUMMARY if isinstance(one, str) else summary_of(one) for one in parsed]
    # A file's name need not be UTF-8, but SQLite's text must be.
    sources = [source.encode(errors="backslashreplace").decode() for _, source in messages]
    packed = [pack(message_features) for message_features in features]
    origins = [
        _NO_ORIGIN if isinstance(one, str) else origin_of(one.fields).encode() for one in parsed
    ]
    return list(map(MessageRecord, identities, summaries, sources, packed, origins))


def read(message: Content, tokenizer: Tokenizer, source: str = "") -> MessageRecord:
    """Tokenize one message and return its record.

    >>> read(b"Subject: Lunch\\n\\nAt noon?", Tokenizer()).summary.subject
    'Lunch'
    """
    return next(read_all([(message, source)], tokenizer))


def read_all(
    messages: Iterable[tuple[Content, str]], tokenizer: Tokenizer
) -> Iterator[MessageRecord]:
    """Tokenize each `(content, source)` that is to be learned, and yield its record."""
    for group in groups(messages, lambda message: len(message[0])):
        parsed = tokenizer.parse_all([content for content, _ in group])
        yield from records_of(group, parsed, tokenizer.read_all(parsed, with_ngrams=True))


def pack(features: Features) -> bytes:
    """Encode features as one string. The n-grams are hashes, which would not compress.

    >>> features = Features(b"at noon", b" subject:lunch")
    >>> unpack(pack(features)) == features
    True
    """
    data = b"".join(
        [
            _LENGTHS.pack(len(features.body), len(features.ngrams)),
            features.ngrams,
            _COMPRESSOR.compress(features.body + features.headers, _COMPRESSOR.FLUSH_FRAME),
        ]
    )
    return _checksum(data) + data


def unpack(packed: bytes) -> Features:
    """Decode what `pack` returned. Raises ValueError if the bytes are damaged."""
    data = packed[_CHECKSUM_BYTES:]
    if packed[:_CHECKSUM_BYTES] != _checksum(data):
        raise ValueError("a message's checksum is wrong")
    body_bytes, ngram_bytes = _LENGTHS.unpack_from(data)
    ngrams_end = _LENGTHS.size + ngram_bytes
    tokens = zstd.decompress(data[ngrams_end:])
    return Features(tokens[:body_bytes], tokens[body_bytes:], data[_LENGTHS.size : ngrams_end])


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
