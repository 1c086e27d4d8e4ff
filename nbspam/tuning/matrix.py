"""A whole corpus as a sparse table of messages by tokens."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from nbspam import labels
from nbspam.bayes import ledger
from nbspam.bayes.counts import Counts, LabelCounts
from nbspam.bayes.vocabulary import Vocabulary, blob_of

Ints = NDArray[np.integer]
Floats = NDArray[np.floating]
Flags = NDArray[np.bool_]

# Work over all messages goes in steps, so that numpy's scratch stays small.
_MESSAGES_PER_STEP = 10_000
_COLON = ord(":")  # `in` takes a number far faster than it takes bytes


class Batch(NamedTuple):
    """Some messages with a vocabulary of their own, in a form that is cheap to hand over."""

    vocabulary: bytes  # tokens, joined by line feeds
    ids: "array[int]"  # each message's tokens in sorted order, end to end
    lengths: list[int]
    labels: list[str]
    digests: list[bytes]
    groups: Ints


def batch_of(messages: Iterable[tuple[str, Collection[bytes]]]) -> Batch:
    """Pack `(label, tokens)` pairs."""
    numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
    ids = array("i")
    lengths, names, digests = [], [], []
    for label, tokens in messages:
        ordered = sorted(tokens)
        ids.fromlist(list(map(numbers.__getitem__, ordered)))
        lengths.append(len(ordered))
        names.append(label)
        digests.append(ledger.digest_of_sorted(ordered))
    # Messages with the same body words are copies, whatever their headers say.
    hashes = np.array([0 if _COLON in token else crc32(token) for token in numbers], np.int64)
    bodies = sums(hashes[np.asarray(ids)], np.array(lengths))
    groups = np.where(bodies, bodies, [-crc32(digest) for digest in digests])
    return Batch(b"\n".join(numbers), ids, lengths, names, digests, groups)


def sums(values: NDArray[Any], lengths: Ints) -> NDArray[Any]:
    """The sum of each run of `values`; the runs have the given lengths, which may be 0."""
    filled = lengths > 0
    result = np.zeros(len(lengths), np.result_type(values, np.int64))
    starts = np.cumsum(lengths) - lengths
    result[filled] = np.add.reduceat(values, starts[filled], dtype=result.dtype)
    return result


class Matrix:
    """Messages in input order; tokens and labels in sorted order, however it was batched."""

    def __init__(self, batches: Iterable[Batch]) -> None:
        numbers: defaultdict[bytes, int] = defaultdict(count().__next__)
        ids = array("i")
        lengths: list[int] = []
        names: list[str] = []
        groups: list[int] = []
        self.digests: list[bytes] = []
        for batch in batches:
            ours = np.array(list(map(numbers.__getitem__, batch.vocabulary.split())), np.int32)
            ids.frombytes(ours[np.asarray(batch.ids)].tobytes())
            lengths += batch.lengths
            names += batch.labels
            groups += batch.groups.tolist()
            self.digests += batch.digests

        self.labels = sorted(set(names))
        labels.check_count(len(self.labels))
        self.y = np.array(list(map(self.labels.index, names)), np.int32)  # (messages,)
        self.groups = np.array(groups, np.int64)  # (messages,) equal for copies
        self.lengths = np.array(lengths, np.int64)  # (messages,)
        self.offsets = np.concatenate([[0], np.cumsum(self.lengths)])  # (messages + 1,)
        self.ids = np.asarray(ids)  # (sum of lengths,)

        tokens = sorted(numbers)
        self.token_count = len(tokens)
        ranks = np.empty(len(tokens), np.int32)
        ranks[np.fromiter(map(numbers.pop, tokens), np.int32, len(tokens))] = np.arange(len(tokens))
        numbers.clear()
        self.blob = blob_of(tokens)
        for start in range(0, len(self.ids), 1 << 20):
            step = self.ids[start : start + (1 << 20)]
            step[:] = ranks[step]

    def __len__(self) -> int:
        return len(self.y)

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

    def count(self, chosen: Flags) -> "Tally":
        """Count the chosen messages."""
        holding = np.zeros((len(self.labels), self.token_count), np.int32)
        for label, row in enumerate(holding):
            for messages in _steps(np.flatnonzero(chosen & (self.y == label))):
                row += np.bincount(self.tokens_of(messages), minlength=self.token_count)
        return Tally(np.bincount(self.y[chosen], minlength=len(self.labels)), holding)

    def stored(self, tally: "Tally") -> tuple[Counts, ledger.Ledger]:
        """The tally of all messages, in the form that a model keeps."""
        columns, digests = {}, {}
        for at, label in enumerate(self.labels):
            holding = tally.holding[at]
            histogram = Counter(dict(enumerate(np.bincount(holding).tolist())))
            del histogram[0]
            columns[label] = LabelCounts(
                int(tally.messages[at]), array("I", holding.tobytes()), +histogram
            )
            digests[label] = b"".join(sorted(self.digests[i] for i in np.flatnonzero(self.y == at)))
        return Counts(Vocabulary(self.blob), columns), ledger.Ledger(digests, dict(digests))


class Tally(NamedTuple):
    """Counts over some of a matrix's messages."""

    messages: Ints  # (labels,) N_y
    holding: Ints  # (labels, tokens) c_iy

    def without(self, part: "Tally") -> "Tally":
        """The counts of the messages that are not in `part`."""
        return Tally(self.messages - part.messages, self.holding - part.holding)


def _steps(messages: Ints) -> Iterator[Ints]:
    for start in range(0, len(messages), _MESSAGES_PER_STEP):
        yield messages[start : start + _MESSAGES_PER_STEP]
