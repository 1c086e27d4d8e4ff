"""A whole corpus as a sparse binary matrix: a row for each message, and a column for each token.

Workers turn their messages into `Batch`es, and `Matrix` merges those. Everything that training does
afterwards works on the matrix, and never on the mail again.
"""

from array import array
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import count
from time import time
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nbspam import labels
from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts, LabelCounts, Vocabulary, blob_of
from nbspam.mail.identity import MessageSummary
from nbspam.tokenizer import SENDER_PREFIXES, SUBJECT_PREFIX, TRACE_PREFIXES, Features, Sections
from nbspam.training.arrays import Flags, Floats, Ints, number, sorted_within, sums
from nbspam.util.times import DAY

# The sections of a message are numbered in the order of `Sections`.
SECTIONS = len(Sections._fields)
BODY, SENDER, TRACE = range(SECTIONS)

# Work on the whole corpus goes in steps of about this many items, to keep temporary arrays small.
_ITEMS_PER_STEP = 250_000
_TOKENS_HASHED_PER_STEP = 20_000
_COLON = ord(":")  # `in` finds a number in a byte string far faster than it finds another string.


class Batch(NamedTuple):
    """Some messages with a vocabulary of their own, in a form that is cheap to hand over."""

    vocabulary: bytes  # The batch's different tokens, with spaces between them.
    ids: Ints  # Each message's tokens as positions in that vocabulary, end to end.
    lengths: list[int]  # How many tokens each message has.
    labels: list[str]
    ngrams: list[bytes]
    dates: NDArray[np.bytes_]  # Each message's Date field, which may be empty.


def batch_of(
    message_labels: list[str], features: list[Features], dates: Sequence[str] = ()
) -> Batch:
    """Number the tokens of some messages. `dates` has their Date fields, if they have any."""
    texts = [message.token_string() for message in features]
    ids, token_starts, vocabulary = number(b" ".join(texts))
    text_ends = np.cumsum([len(text) + 1 for text in texts])
    ids, lengths = sorted_within(ids, np.diff(np.searchsorted(token_starts, text_ends), prepend=0))
    ngrams = [message.ngrams for message in features]
    # Strings that outlive the vocabulary's would keep Python from freeing the memory around them.
    packed_dates = np.array([date.encode() for date in dates] or [b""] * len(texts), np.bytes_)
    return Batch(vocabulary, ids, lengths.tolist(), message_labels, ngrams, packed_dates)


class SparseRows(NamedTuple):
    """The rows of a binary matrix, in compressed sparse row (CSR) form."""

    columns: Ints  # The columns that are 1 in each row, end to end.
    offsets: Ints  # Where each row starts in `columns`, and then where the last row ends.

    def of(self, rows: Ints) -> Ints:
        """Return the columns of these rows, end to end."""
        starts, lengths = self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows]
        shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        columns: Ints = self.columns.take(shifts + np.arange(len(shifts)))
        return columns

    def in_steps(self, rows: Ints, items: int = _ITEMS_PER_STEP) -> Iterator[Ints]:
        """Divide row numbers into consecutive groups, each with about this many columns in all."""
        step_of = np.cumsum(self.offsets[rows + 1] - self.offsets[rows]) // items
        if len(rows):
            yield from np.split(rows, np.flatnonzero(np.diff(step_of)) + 1)

    def column_counts(self, rows: Ints, width: int) -> Ints:
        """Return how many of these rows have each of the `width` columns."""
        totals = np.zeros(width, np.int32)
        # Each step costs a pass over all the columns, so a wide matrix takes longer steps.
        for step in self.in_steps(rows, max(_ITEMS_PER_STEP, width)):
            totals += np.bincount(self.of(step), minlength=width)
        return totals


class CountArrays(NamedTuple):
    """`bayes.counts.Counts` for some of a matrix's messages, as numpy arrays."""

    messages: Ints  # N_y, of shape (labels,).
    holding: Ints  # c_iy, of shape (labels, tokens).

    def without(self, part: "CountArrays") -> "CountArrays":
        """Return the counts of the messages that are not in `part`."""
        return CountArrays(self.messages - part.messages, self.holding - part.holding)


class Matrix:
    """A corpus. Its messages are numbered in input order, and its tokens and labels sorted.

    Attributes
    ----------
    labels, y
        The labels' names, and the number of each message's label.
    tokens, lengths
        Each message's token numbers in ascending order, and how many it has.
    ngrams
        Each message's character n-grams, as numbers of hash buckets.
    blob, token_count
        The vocabulary in the form that a model stores, and its size.
    section_of, is_header
        For each token, its section's number and whether it is from a header other than the subject.
    digests
        Each message's `bayes.ledger.digest`.
    groups
        A number for each message. Copies of a message have the same number.
    """

    def __init__(self, batches: Iterable[Batch]) -> None:
        arrival_numbers = self._merge(batches)
        vocabulary = sorted(arrival_numbers)
        in_sorted_order = np.fromiter(map(arrival_numbers.__getitem__, vocabulary), np.int32)
        del arrival_numbers  # This is the largest object in all of training.
        self._renumber(in_sorted_order.argsort())
        self.token_count = len(vocabulary)
        self.blob = blob_of(vocabulary)
        self.section_of, self.is_header = _kinds_of(vocabulary)
        self.digests, self.groups = self._fingerprints(vocabulary)

    def _merge(self, batches: Iterable[Batch]) -> dict[bytes, int]:
        """Read the batches. Return each token's number, in the order in which the tokens came."""
        numbers: dict[bytes, int] = defaultdict(count().__next__)  # A new token gets the next one.
        ids, ngrams = array("i"), bytearray()  # Unlike numpy's arrays, these can grow in place.
        lengths, ngram_lengths, message_labels = [], [], []
        dates = [np.array([], np.bytes_)]
        for batch in batches:
            translation = np.fromiter(map(numbers.__getitem__, batch.vocabulary.split()), np.int32)
            ids.frombytes(translation.take(batch.ids).tobytes())
            lengths += batch.lengths
            ngrams += b"".join(batch.ngrams)
            ngram_lengths += [len(packed) // 2 for packed in batch.ngrams]
            message_labels += batch.labels
            dates.append(batch.dates)
        self._dates = np.concatenate(dates)
        self.labels = sorted(set(message_labels))
        labels.check_count(len(self.labels))
        self.y = np.array([self.labels.index(label) for label in message_labels], np.int32)
        self.lengths = np.array(lengths, np.int64)
        self.tokens = SparseRows(np.asarray(ids), np.cumsum([0, *lengths]))
        self.ngrams = SparseRows(np.frombuffer(ngrams, "<u2"), np.cumsum([0, *ngram_lengths]))
        return numbers

    def _renumber(self, new_number_of: Ints) -> None:
        for messages, tokens in self._views():
            tokens[:], _ = sorted_within(new_number_of.take(tokens), self.lengths[messages])

    def _fingerprints(self, vocabulary: list[bytes]) -> tuple[NDArray[np.bytes_], Ints]:
        """Return each message's digest, and the number of its group of copies."""
        packed = bytearray()
        for start in range(0, len(vocabulary), _TOKENS_HASHED_PER_STEP):
            packed += ledger.token_hashes(vocabulary[start : start + _TOKENS_HASHED_PER_STEP])
        first_hash, second_hash = np.frombuffer(packed, "<u8").reshape(-1, 2).T
        halves = np.column_stack([self.totals(first_hash), self.totals(second_hash)]).astype("<u8")
        digests = np.frombuffer(halves.tobytes(), f"S{ledger.DIGEST_BYTES}")
        # Messages with the same body words are copies, whatever their headers say. Messages with
        # no words are copies only if all their tokens are the same.
        is_word = np.array([_COLON not in token for token in vocabulary], bool)
        of_words = self.totals(first_hash * is_word)
        return digests, np.where(of_words, of_words, halves[:, 1])

    def __len__(self) -> int:
        return len(self.y)

    def _views(self) -> Iterator[tuple[Ints, Ints]]:
        """Yield all the messages in steps, each with a view of its token numbers, not a copy."""
        columns, offsets = self.tokens
        for messages in self.tokens.in_steps(np.arange(len(self))):
            yield messages, columns[offsets[messages[0]] : offsets[messages[-1] + 1]]

    def totals(self, by_token: NDArray[Any]) -> NDArray[Any]:
        """Given a value for each token, return each message's sum. Flags are counted."""
        totals = np.zeros(len(self), np.int64 if by_token.dtype == bool else by_token.dtype)
        for messages, tokens in self._views():
            totals[messages] = sums(by_token[tokens], self.lengths[messages])
        return totals

    def tokens_of(self, messages: Ints) -> Ints:
        """Return the token numbers of these messages, end to end."""
        steps = (self.tokens.of(step) for step in self.tokens.in_steps(messages))
        return np.concatenate([self.tokens.columns[:0], *steps])

    def times_of(self, messages: Ints) -> Floats:
        """Return when these messages say that they were sent, in seconds since 1970.

        A date that is missing, unreadable, before 1970 or in the future is minus infinity.
        """
        times = np.full(len(messages), -np.inf)
        latest = time() + DAY
        for index, date in enumerate(self._dates[messages].tolist()):
            sent = MessageSummary(date=date.decode()).sent() if date else None
            if sent and 0 < sent.timestamp() < latest:
                times[index] = sent.timestamp()
        return times

    def count(self, chosen: Flags) -> CountArrays:
        """Return the naive Bayes counts of the chosen messages."""
        holding = np.zeros((len(self.labels), self.token_count), np.int32)
        for label in range(len(self.labels)):
            messages = np.flatnonzero(chosen & (self.y == label))
            holding[label] = self.tokens.column_counts(messages, self.token_count)
        return CountArrays(np.bincount(self.y[chosen], minlength=len(self.labels)), holding)

    @cached_property
    def counts(self) -> CountArrays:
        """The counts of all the messages."""
        return self.count(np.ones(len(self), bool))

    @cached_property
    def section_sizes(self) -> Ints:
        """How many tokens each message has in each section, of shape (messages, sections)."""
        return np.column_stack([self.totals(self.section_of == n) for n in range(SECTIONS)])

    def stored(self) -> tuple[Counts, ledger.Ledger]:
        """Return the counts and digests of all the messages, in the forms that a model keeps."""
        columns, digests = {}, {}
        for index, label in enumerate(self.labels):
            holding = self.counts.holding[index]
            values, frequencies = np.unique(holding[holding > 0], return_counts=True)
            histogram = Counter(dict(zip(values.tolist(), frequencies.tolist(), strict=True)))
            messages = int(self.counts.messages[index])
            columns[label] = LabelCounts(messages, array("I", holding.tobytes()), histogram)
            digests[label] = np.sort(self.digests[self.y == index]).tobytes()
        return Counts(Vocabulary(self.blob), columns), ledger.Ledger(digests, dict(digests))


def _kinds_of(vocabulary: list[bytes]) -> tuple[Ints, Flags]:
    """Return `Matrix.section_of` and `Matrix.is_header` for a sorted vocabulary."""
    section_of = np.full(len(vocabulary), BODY, np.int8)
    is_header = np.zeros(len(vocabulary), bool)
    for section, prefixes in ((SENDER, SENDER_PREFIXES), (TRACE, TRACE_PREFIXES)):
        for prefix in prefixes:
            # No token has the byte 0xFF, which is not UTF-8.
            first, end = bisect_left(vocabulary, prefix), bisect_left(vocabulary, prefix + b"\xff")
            section_of[first:end] = section
            is_header[first:end] = prefix != SUBJECT_PREFIX
    return section_of, is_header
