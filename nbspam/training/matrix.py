"""A whole corpus as a sparse table of messages by tokens."""

from array import array
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nbspam import labels
from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts, LabelCounts
from nbspam.bayes.vocabulary import Vocabulary, blob_of
from nbspam.tokenizers import ROUTE_PREFIXES, SENDER_PREFIXES, Features, Sections
from nbspam.training.arrays import Flags, Ints, sorted_within, sums
from nbspam.training.numbering import Numbering, sorted_order

SECTIONS = len(Sections._fields)
BODY = Sections._fields.index("body")

# Work over all messages goes in steps, so that numpy's scratch stays small.
_MESSAGES_PER_STEP = 5000
_LEAST_BYTES_PER_MERGE = 1 << 20
_COLON = ord(":")  # `in` takes a number far faster than it takes bytes


class Batch(NamedTuple):
    """Some messages with a vocabulary of their own, in a form that is cheap to hand over."""

    vocabulary: bytes  # tokens, with spaces between
    size: int  # how many
    ids: Ints  # each message's tokens, end to end
    lengths: Ints
    labels: list[str]
    grams: list[bytes]


def batch_of(names: list[str], features: list[Features]) -> Batch:
    """Pack messages and their labels."""
    messages = [each.token_string() for each in features]
    numbering = Numbering()
    ids, starts, vocabulary = numbering.number(b" ".join(messages))
    ends = np.cumsum([len(message) + 1 for message in messages])
    lengths = np.diff(np.searchsorted(starts, ends), prepend=0)
    return Batch(
        vocabulary,
        len(numbering),
        *sorted_within(ids, lengths),
        names,
        [each.grams for each in features],
    )


class _Merger:
    """Gathers batches under one vocabulary, numbered as it comes."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        self.tokens: list[bytes] = []
        self.ids = array("i")
        self.lengths: list[int] = []
        self.names: list[str] = []
        self.grams = bytearray()
        self.gram_lengths: list[int] = []
        self.digests = bytearray()
        self.groups: list[int] = []
        self._numbering = Numbering()
        self._hashes = bytearray()
        self._is_word = bytearray()
        waiting: list[Batch] = []
        for batch in batches:
            waiting.append(batch)
            # A merge costs time in proportion to the vocabulary, so they grow rarer with it.
            size = sum(len(each.vocabulary) + each.ids.nbytes for each in waiting)
            if size > _LEAST_BYTES_PER_MERGE + 4 * len(self.tokens):
                self._merge(waiting)
                waiting = []
        self._merge(waiting)
        del self._numbering, self._hashes

    def _merge(self, batches: list[Batch]) -> None:
        numbers, _, new = self._numbering.number(b" ".join(batch.vocabulary for batch in batches))
        new_tokens = new.split()
        self.tokens += new_tokens
        self._hashes += ledger.token_hashes(new_tokens)
        self._is_word += bytes([_COLON not in token for token in new_tokens])
        hashes = np.frombuffer(self._hashes, "<u8").reshape(-1, 2)
        is_word = np.frombuffer(self._is_word, bool)
        for batch in batches:
            ours, numbers = numbers[: batch.size], numbers[batch.size :]
            first, second = hashes.take(ours, axis=0).T
            digests = [sums(half.take(batch.ids), batch.lengths) for half in (first, second)]
            # Messages with the same body words are copies, whatever their headers say.
            bodies = sums((first * is_word[ours]).take(batch.ids), batch.lengths)
            self.groups += np.where(bodies, bodies, digests[1]).tolist()
            self.digests += np.column_stack(digests).astype("<u8").tobytes()
            self.ids.frombytes(ours.take(batch.ids).tobytes())
            self.lengths += batch.lengths.tolist()
            self.names += batch.labels
            self.grams += b"".join(batch.grams)
            self.gram_lengths += [len(each) // 2 for each in batch.grams]


class Matrix:
    """Messages in input order; tokens and labels in sorted order, however it was batched."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        merged = _Merger(batches)
        self.labels = sorted(set(merged.names))
        labels.check_count(len(self.labels))
        self.y = np.array(list(map(self.labels.index, merged.names)), np.int32)  # (messages,)
        self.digests = np.frombuffer(merged.digests, f"S{ledger.DIGEST_BYTES}")  # (messages,)
        self.groups = np.array(merged.groups, np.uint64)  # (messages,) equal for copies
        self.lengths = np.array(merged.lengths, np.int64)  # (messages,)
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])  # (messages + 1,)
        self.ids = np.asarray(merged.ids)  # (sum of lengths,)
        self.grams = np.frombuffer(merged.grams, "<u2")  # (sum of gram_lengths,)
        self.gram_lengths = np.array(merged.gram_lengths, np.int64)  # (messages,)
        self.token_count = len(merged.tokens)

        tokens = np.array(merged.tokens, object)
        merged.tokens.clear()
        order = sorted_order(tokens)
        in_order = tokens[order].tolist()
        self.blob = blob_of(in_order)
        self.section_of = np.zeros(self.token_count, np.int8)  # (tokens,) as in `Sections`
        for section, prefixes in enumerate([SENDER_PREFIXES, ROUTE_PREFIXES], 1):
            for prefix in prefixes:
                first, last = bisect_left(in_order, prefix), bisect_left(in_order, prefix + b"\xff")
                self.section_of[first:last] = section
        ranks = np.empty(len(order), np.int32)
        ranks[order] = np.arange(len(order))
        for messages in _steps(np.arange(len(self))):
            ids = self._ids_of_run(messages)
            ids[:] = sorted_within(ranks.take(ids), self.lengths[messages])[0]

    def __len__(self) -> int:
        return len(self.y)

    def _ids_of_run(self, messages: Ints) -> Ints:
        """A view of `ids`, for messages that follow one another."""
        return self.ids[self.offsets[messages[0]] : self.offsets[messages[-1] + 1]]

    def tokens_of(self, messages: Ints) -> Ints:
        """The token numbers of these messages, end to end."""
        spans = zip(
            self.offsets[messages].tolist(), self.offsets[messages + 1].tolist(), strict=True
        )
        return np.concatenate([self.ids[:0], *(self.ids[start:stop] for start, stop in spans)])

    def restricted(self, wanted: Flags) -> tuple[Ints, Ints]:
        """`ids` and `offsets` as they would be if there were only the wanted tokens."""
        numbers = np.cumsum(wanted, dtype=np.int32) - 1
        ids = array("i")
        lengths = [np.zeros(1, np.int64)]
        for messages in _steps(np.arange(len(self))):
            tokens = self.tokens_of(messages)
            ids.frombytes(numbers[tokens[wanted[tokens]]].tobytes())
            lengths.append(sums(wanted[tokens], self.lengths[messages]))
        return np.asarray(ids), np.cumsum(np.concatenate(lengths), dtype=np.int32)

    def count(self, chosen: Flags) -> "CountArrays":
        """Count the chosen messages."""
        holding = np.zeros((len(self.labels), self.token_count), np.int32)
        for label, row in enumerate(holding):
            for messages in _steps(np.flatnonzero(chosen & (self.y == label))):
                row += np.bincount(self.tokens_of(messages), minlength=self.token_count)
        return CountArrays(np.bincount(self.y[chosen], minlength=len(self.labels)), holding)

    @cached_property
    def section_sizes(self) -> Ints:
        """How many tokens each message has in each section, of shape (messages, sections)."""
        sizes = np.zeros((len(self), SECTIONS), np.int64)
        for messages in _steps(np.arange(len(self))):
            section = self.section_of.take(self._ids_of_run(messages))
            for each in range(SECTIONS):
                sizes[messages, each] = sums(section == each, self.lengths[messages])
        return sizes

    @cached_property
    def counts(self) -> "CountArrays":
        """Those of all the messages."""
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
