"""Score many messages at once with numpy, for bulk `classify`, `evaluate` and the Python API."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from nbspam.bayes.counts import Vocabulary
from nbspam.labels import SPAM
from nbspam.model.evidence import length_scale
from nbspam.model.model import Model
from nbspam.model.scoring import Assessment, Scorer
from nbspam.tokenizer import SUBJECT_PREFIX, Features
from nbspam.training.arrays import Floats, Ints, TokenSpans, sorted_within, sums
from nbspam.training.matrix import SECTIONS, CountArrays
from nbspam.training.summing import EvidenceTable, KnownTokens, NaiveBayesTable, different_rows

# For fewer messages than this, numpy's cost for each call outweighs what it saves.
_LEAST_MESSAGES = 4
_BYTES_HASHED_PER_STEP = 1 << 18


class TokenIndex:
    """Finds the rows of many tokens in a vocabulary at once, by their hashes."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        blob, spans = vocabulary.merged()
        self.rows = np.concatenate([np.arange(*span, dtype=np.int32) for span in spans])
        pieces = [np.zeros(0, np.uint64)]
        start = 0
        while start < len(blob) - 1:  # Small steps keep the temporary arrays small.
            stop = blob.index(b"\n", min(start + _BYTES_HASHED_PER_STEP, len(blob) - 1))
            pieces.append(TokenSpans.of(blob[start:stop].replace(b"\n", b" ")).hashes())
            start = stop
        hashes = np.concatenate(pieces)

        # The hashes are sorted, and end in a sentinel that stops every search.
        order = hashes.argsort()
        self._hashes = np.append(hashes[order], np.iinfo(np.uint64).max)
        self._row_at = np.append(self.rows[order], np.int32(-1))
        # A hash's top bits give its bucket. There are at least as many buckets as tokens.
        bits = max(len(hashes).bit_length(), 1)
        self._shift = np.uint64(64 - bits)
        sizes = np.bincount(self._buckets(hashes), minlength=1 << bits)
        self._bucket_starts = (np.cumsum(sizes) - sizes).astype(np.int32)

    def _buckets(self, hashes: Ints) -> Ints:
        return (hashes >> self._shift).view(np.int64)

    def find(self, hashes: Ints) -> Ints:
        """Return the row of the token with each hash, or -1 if the vocabulary has none."""
        places = self._bucket_starts.take(self._buckets(hashes)).astype(np.int64)
        searching = np.flatnonzero(self._hashes.take(places) < hashes)
        while len(searching):
            places[searching] += 1
            searching = searching[self._hashes.take(places[searching]) < hashes[searching]]
        return np.where(self._hashes.take(places) == hashes, self._row_at.take(places), -1)


class BatchScorer(Scorer):
    """A scorer that is several times faster for many messages, and agrees to within 1e-9.

    Making one takes time and memory in proportion to the model's size. The model must have at least
    one token.
    """

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        columns = model.counts.columns.values()
        counts = CountArrays(
            messages=np.array([column.messages for column in columns]),
            holding=np.array([column.holding for column in columns], np.int32),
        )
        self._index = TokenIndex(model.counts.vocabulary)
        rows, self._row_of = different_rows(counts, self._index.rows)
        histograms = [np.bincount(holding[self._index.rows]) for holding in counts.holding]
        self._naive_bayes = NaiveBayesTable(rows, histograms, model.k)
        self._seen_in_spam = np.zeros(len(self._row_of), bool)
        if SPAM in self.labels:
            self._spam = list(self.labels).index(SPAM)
            self._evidence = EvidenceTable(rows, self._spam, model.k)
            self._seen_in_spam = counts.holding[self._spam] > 0

    def assess_all(self, messages: Sequence[Features]) -> Iterable[Assessment]:
        if len(messages) < _LEAST_MESSAGES:
            return super().assess_all(messages)
        tokens, ids = self._look_up(messages)
        joints = self._naive_bayes.log_joints(tokens)
        names = list(self.labels)
        labels = _likeliest(joints, names)
        with np.errstate(invalid="ignore"):  # With k = 0, every joint can be 0.
            by_label = np.exp(joints - np.logaddexp.reduce(joints, axis=1, keepdims=True))
        # Filling the dicts a label at a time is faster than making each from pairs.
        posteriors: list[dict[str, float | None]] = [{} for _ in messages]
        for name, column in zip(names, _finite(by_label.T), strict=True):
            for of_message, posterior in zip(posteriors, column, strict=True):
                of_message[name] = posterior
        if SPAM not in names:
            return zip(labels, repeat(None), posteriors, repeat(None), repeat(False), labels)

        others = np.delete(joints, self._spam, axis=1)
        with np.errstate(invalid="ignore"):
            log_odds = joints[:, self._spam] - np.logaddexp.reduce(others, axis=1)
        evidence = self._evidence.evidence(
            tokens, self._svm_sums(ids, tokens.known), self._ngram_sums(messages)
        )
        is_informative = (evidence.known_tokens > 0) & (joints.max(axis=1) > -np.inf)
        score_log_odds = np.where(is_informative, self.model.formula.steps(evidence, np).final, 0.0)
        return zip(
            labels,
            _finite(log_odds),
            posteriors,
            score_log_odds.tolist(),
            is_informative.tolist(),
            _likeliest(others, [name for name in names if name != SPAM]),
            strict=True,
        )

    def _look_up(self, messages: Sequence[Features]) -> tuple[KnownTokens, Ints]:
        """Find the messages' tokens. Also return the known ones' places in the vocabulary."""
        # There is a run for each section of each message, in the order that `KnownTokens` has.
        sections = zip(*[message.section_strings() for message in messages], strict=True)
        texts = [text for section in sections for text in section]
        spans = TokenSpans.of(b" ".join(texts))
        text_ends = np.cumsum(np.fromiter(map(len, texts), np.int64) + 1)
        lengths = np.diff(np.searchsorted(spans.starts, text_ends), prepend=0)

        # Unknown tokens count towards a section's size, so they get ids after the known ones'.
        hashes = spans.hashes()
        ids = self._index.find(hashes)
        first_unknown_id = len(self._row_of)
        unknown = np.flatnonzero(ids < 0)
        ids[unknown] = first_unknown_id + np.unique(hashes[unknown], return_inverse=True)[1]

        header_lengths = lengths[len(messages) :]
        first_header = len(ids) - int(header_lengths.sum())
        is_counted = ~spans.start_with(SUBJECT_PREFIX, first_header)
        header_ids, header_sizes = sorted_within(
            ids[first_header:][is_counted], sums(is_counted, header_lengths)
        )
        is_seen = header_ids < first_unknown_id
        is_seen[is_seen] = self._seen_in_spam[header_ids[is_seen]]

        ids, sizes = sorted_within(ids, lengths)
        is_known = ids < first_unknown_id
        known_ids = ids.compress(is_known)
        tokens = KnownTokens(
            rows=self._row_of.take(known_ids).astype(np.intp),  # `take` is fastest with these.
            known=sums(is_known, sizes).reshape(SECTIONS, -1),
            sizes=sizes.reshape(SECTIONS, -1),
            header_tokens=header_sizes.reshape(SECTIONS - 1, -1).sum(axis=0),
            header_tokens_seen_in_spam=(
                sums(is_seen, header_sizes).reshape(SECTIONS - 1, -1).sum(axis=0)
            ),
        )
        return tokens, known_ids

    def _svm_sums(self, ids: Ints, known: Ints) -> Floats:
        if not self.model.svm:
            return np.zeros(known.shape)
        # The array is not kept, because a view would stop the model from adding a token's weight.
        weights = np.asarray(self.model.svm.weights).take(ids).astype(float)
        return sums(weights, known.ravel()).reshape(known.shape)

    def _ngram_sums(self, messages: Sequence[Features]) -> Floats:
        if not (self.model.svm and self.model.svm.ngrams):
            return np.zeros(len(messages))
        buckets = np.frombuffer(b"".join([message.ngrams for message in messages]), "<u2")
        lengths = np.array([len(message.ngrams) for message in messages]) // buckets.itemsize
        weights = np.asarray(self.model.svm.ngrams).take(buckets).astype(float)
        scaled: Floats = sums(weights, lengths) * length_scale(lengths)
        return scaled


def _likeliest(joints: Floats, names: list[str]) -> list[str | None]:
    """Return `naive.likeliest` for each row of joints."""
    # The first of equal values wins, so this first column wins only if every joint is 0.
    padded = np.column_stack([np.full(len(joints), -np.inf), joints])
    labels: list[str | None] = np.array([None, *names]).take(padded.argmax(axis=1)).tolist()
    return labels


def _finite(values: Floats) -> list[Any]:
    """Return an array as lists of floats, with None for NaN and the infinities."""
    objects = values.astype(object)
    objects[~np.isfinite(values)] = None
    as_lists: list[Any] = objects.tolist()
    return as_lists
