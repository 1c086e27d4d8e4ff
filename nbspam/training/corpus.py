"""Turn labelled mail into the matrix that training works on.

`from_mail` is the one place where training tokenizes. A refit uses `from_journal`, which reads the
features that the journal has kept.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import compress
from typing import NamedTuple

from nbspam.errors import BadDataError
from nbspam.mail.identity import date_of
from nbspam.model.gtube import is_gtube
from nbspam.runtime import parallel
from nbspam.sources.scan import Item
from nbspam.store import records
from nbspam.store.journal import Journal
from nbspam.store.records import MessageRecord, NewExample, TrainingExample
from nbspam.tokenizer import Features, Tokenizer
from nbspam.training.matrix import Batch, Matrix, batch_of
from nbspam.util.grouping import Progress, groups

# A worker merges the tokens of a whole batch, so larger batches leave less for the parent to do.
_BATCH_MESSAGES = 600


class _Tokenized(NamedTuple):
    """What a worker returns for one batch of mail."""

    batch: Batch
    records: list[MessageRecord]  # empty if nobody keeps them


def from_mail(
    items: Iterable[Item],
    tokenizer: Tokenizer,
    keep: Callable[[list[NewExample]], object] | None,
    with_ngrams: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Matrix:
    """Tokenize labelled mail in `jobs` processes, and return its matrix.

    `keep` is called with the examples of each batch, for a journal to store. The matrix has
    character n-grams only `with_ngrams`. Those examples always have them, for any later refit.
    The GTUBE test message is left out.
    """

    def tokenize(items: list[Item]) -> _Tokenized:
        all_features, dates, made = [], [], []
        messages = ((item.content, item.source) for item in items)
        for group in groups(messages, lambda message: len(message[0])):
            parsed = tokenizer.parse_all([content for content, _ in group])
            features = tokenizer.read_all(parsed, with_ngrams or keep is not None)
            all_features += features
            dates += ["" if isinstance(message, str) else date_of(message) for message in parsed]
            if keep:
                made += records.records_of(group, parsed, features)
        is_real = [not is_gtube(features) for features in all_features]
        batch = _batch(
            [item.label for item in compress(items, is_real)],
            list(compress(all_features, is_real)),
            list(compress(dates, is_real)),
            with_ngrams,
        )
        return _Tokenized(batch, list(compress(made, is_real)))

    def batches() -> Iterator[Batch]:
        for tokenized in parallel.map_batches(tokenize, items, _BATCH_MESSAGES, jobs):
            if keep:
                labelled = zip(tokenized.records, tokenized.batch.labels, strict=True)
                keep([NewExample(record, label) for record, label in labelled])
            yield tokenized.batch

    matrix = Matrix(_with_progress(batches(), progress))
    if len(matrix) == 0:
        raise BadDataError("the only mail is the GTUBE test message", "give some real mail")
    return matrix


def from_journal(
    journal: Journal,
    examples: list[TrainingExample],
    with_ngrams: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Matrix:
    """Return the matrix of some of a journal's examples, from their stored features."""

    def unpack(items: list[Item]) -> Batch:
        features = [journal.unpack(item.data) for item in items]
        dates = [item.source for item in items]
        return _batch([item.label for item in items], features, dates, with_ngrams)

    # A stored example has no source to name, so that field carries its date to the worker.
    items = (
        Item(example.date, example.label, journal.packed_features(example)) for example in examples
    )
    batches = parallel.map_batches(unpack, items, _BATCH_MESSAGES, jobs)
    return Matrix(_with_progress(batches, progress))


def _batch(
    labels: list[str], features: list[Features], dates: list[str], with_ngrams: bool
) -> Batch:
    if not with_ngrams:
        features = [Features(message.body, message.headers) for message in features]
    return batch_of(labels, features, dates)


def _with_progress(batches: Iterable[Batch], progress: Progress | None) -> Iterator[Batch]:
    for batch in batches:
        if progress:
            progress(len(batch.labels))
        yield batch
