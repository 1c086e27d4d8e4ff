"""A whole corpus as a sparse table of messages by tokens."""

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

SECTIONS = len(Sections._fields)
BODY = Sections._fields.index("body")

# Work over all messages goes in steps, so that numpy's scratch stays small.
_MESSAGES_PER_STEP = 5000
_COLON = ord(":")  # `in` takes a number far faster than it takes bytes


class Batch(NamedTuple):
    """Some messages with a vocabulary of their own, in a form that is cheap to hand over."""

    vocabulary: bytes  # tokens, with spaces between
    ids: Ints  # each message's tokens, end to end
    lengths: list[int]
    labels: list[str]
    ngrams: list[bytes]


def batch_of(names: list[str], features: list[Features]) -> Batch:
    messages = [each.token_string() for each in features]
    ids, starts, vocabulary = number(b" ".join(messages))
    ends = np.cumsum([len(message) + 1 for message in messages])
    ids, lengths = sorted_within(ids, np.diff(np.searchsorted(starts, ends), prepend=0))
    return Batch(vocabulary, ids, lengths.tolist(), names, [each.ngrams for each in features])


class Matrix:
    """A corpus. Its messages are in input order, and its tokens and labels are sorted."""

    def __init__(self, batches: Iterable[Batch], dates: Sequence[str] = ()) -> None:
        numbers: dict[bytes, int] = defaultdict(count().__next__)  # a new token gets the next
        ids, ngrams = array("i"), bytearray()
        lengths, names, ngram_lengths = [], [], []
        for batch in batches:
            ours = np.fromiter(map(numbers.__getitem__, batch.vocabulary.split()), np.int32)
            ids.frombytes(ours.take(batch.ids).tobytes())
            ngrams += b"".join(batch.ngrams)
            lengths += batch.lengths
            names += batch.labels
            ngram_lengths += [len(each) // 2 for each in batch.ngrams]
        self._dates = dates or [""] * len(names)  # each message's Date field
        self.labels = sorted(set(names))
        labels.check_count(len(self.labels))
        self.y = np.array(list(map(self.labels.index, names)), np.int32)  # (messages,)
        self.lengths = np.array(lengths, np.int64)  # (messages,)
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])  # (messages + 1,)
        self.ids = np.asarray(ids)  # (sum of lengths,)
        self.ngrams = np.frombuffer(ngrams, "<u2")  # (sum of ngram_lengths,)
        self.ngram_lengths = np.array(ngram_lengths, np.int64)  # (messages,)

        tokens = sorted(numbers)
        ranks = np.fromiter(map(numbers.__getitem__, tokens), np.int32).argsort()
        del numbers
        for messages in _steps(np.arange(len(self))):
            run = self._ids_of_run(messages)
            run[:] = sorted_within(ranks.take(run), self.lengths[messages])[0]
        self.token_count = len(tokens)
        self.blob = blob_of(tokens)
        self.section_of = np.zeros(len(tokens), np.int8)  # (tokens,) as in `Sections`
        self.is_header = np.zeros(len(tokens), bool)
        for section, prefixes in enumerate([SENDER_PREFIXES, TRACE_PREFIXES], 1):
            for prefix in prefixes:
                first, last = bisect_left(tokens, prefix), bisect_left(tokens, prefix + b"\xff")
                self.section_of[first:last] = section
                self.is_header[first:last] = prefix != SUBJECT_PREFIX

        hashes = np.frombuffer(ledger.token_hashes(tokens), "<u8").reshape(-1, 2).T
        halves = np.column_stack(list(map(self.totals, hashes))).astype("<u8")
        self.digests = np.frombuffer(halves.tobytes(), f"S{ledger.DIGEST_BYTES}")  # (messages,)
        # Messages with the same body words are copies, whatever their headers say.
        bodies = self.totals(hashes[0] * np.array([_COLON not in each for each in tokens], bool))
        self.groups = np.where(bodies, bodies, halves[:, 1])  # (messages,) equal for copies

    def __len__(self) -> int:
        return len(self.y)

    def _ids_of_run(self, messages: Ints) -> Ints:
        """A view of `ids`, for messages that follow one another."""
        return self.ids[self.offsets[messages[0]] : self.offsets[messages[-1] + 1]]

    def totals(self, by_token: NDArray[Any]) -> NDArray[Any]:
        """For each message, the sum of its tokens' values."""
        found = np.zeros(len(self), np.int64 if by_token.dtype == bool else by_token.dtype)
        for messages in _steps(np.arange(len(self))):
            found[messages] = sums(by_token[self._ids_of_run(messages)], self.lengths[messages])
        return found

    def tokens_of(self, messages: Ints) -> Ints:
        """The token numbers of these messages, end to end."""
        spans = zip(
            self.offsets[messages].tolist(), self.offsets[messages + 1].tolist(), strict=True
        )
        return np.concatenate([self.ids[:0], *(self.ids[start:stop] for start, stop in spans)])

    def times_of(self, messages: Ints) -> Floats:
        """When these messages say that they were sent; minus infinity if they do not."""
        dates = (self._dates[at] for at in messages.tolist())
        moments = (MessageSummary(date=date).sent() if date else None for date in dates)
        times = np.array([moment.timestamp() if moment else -np.inf for moment in moments])
        return np.where((times > 0) & (times < time() + DAY), times, -np.inf)

    def restricted(self, wanted: Flags) -> tuple[Ints, Ints]:
        """`ids` and `offsets` as they would be if there were only the wanted tokens."""
        numbers = np.cumsum(wanted, dtype=np.int32) - 1
        offsets = np.concatenate([[0], np.cumsum(self.totals(wanted))])
        return numbers[self.ids[wanted[self.ids]]], offsets.astype(np.int32)

    def count(self, chosen: Flags) -> "CountArrays":
        holding = np.zeros((len(self.labels), self.token_count), np.int32)
        for label, row in enumerate(holding):
            for messages in _steps(np.flatnonzero(chosen & (self.y == label))):
                row += np.bincount(self.tokens_of(messages), minlength=self.token_count)
        return CountArrays(np.bincount(self.y[chosen], minlength=len(self.labels)), holding)

    @cached_property
    def section_sizes(self) -> Ints:
        """How many tokens each message has in each section, of shape (messages, sections)."""
        return np.column_stack([self.totals(self.section_of == each) for each in range(SECTIONS)])

    @cached_property
    def counts(self) -> "CountArrays":
        """The counts of all the messages."""
        return self.count(np.ones(len(self), bool))

    def stored(self) -> tuple[Counts, ledger.Ledger]:
        """The counts of all messages, in the form that a model keeps."""
        columns, digests = {}, {}
        for at, label in enumerate(self.labels):
            holding = self.counts.holding[at]
            histogram = Counter(dict(enumerate(np.bincount(holding).tolist())))
            del histogram[0]
            columns[label] = LabelCounts(
                int(self.counts.messages[at]), array("I", holding.tobytes()), +histogram
            )
            digests[label] = np.sort(self.digests[self.y == at]).tobytes()
        return Counts(Vocabulary(self.blob), columns), ledger.Ledger(digests, dict(digests))


class CountArrays(NamedTuple):
    """`bayes.counts.Counts` for some of a matrix's messages, in the form that numpy takes."""

    messages: Ints  # (labels,) N_y
    holding: Ints  # (labels, tokens) c_iy

    def without(self, part: "CountArrays") -> "CountArrays":
        """The counts of the messages that are not in `part`."""
        return CountArrays(self.messages - part.messages, self.holding - part.holding)


def _steps(messages: Ints) -> Iterator[Ints]:
    for start in range(0, len(messages), _MESSAGES_PER_STEP):
        yield messages[start : start + _MESSAGES_PER_STEP]
