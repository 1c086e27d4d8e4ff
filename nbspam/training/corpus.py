"""Labelled mail, from inputs or from a journal, as the matrix that training works on."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from nbspam.mail.identity import date_of
from nbspam.runtime import parallel
from nbspam.sources.scan import Item
from nbspam.store import records
from nbspam.store.journal import Journal
from nbspam.store.records import MessageRecord, NewExample, TrainingExample
from nbspam.tokenizer import Features, Tokenizer
from nbspam.training.matrix import Batch, Matrix, batch_of
from nbspam.util.grouping import Progress, groups

# The larger a batch, the more of its tokens the worker has merged for the parent.
_BATCH_MESSAGES = 600


def from_mail(
    items: Iterable[Item],
    tokenizer: Tokenizer,
    keep: Callable[[list[NewExample]], object] | None,
    with_ngrams: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Matrix:
    """The mail. Each batch's records are made only if there is somewhere to `keep` them."""

    def tokenized(items: list[Item]) -> tuple[Batch, list[str], list[MessageRecord]]:
        features, dates, made = [], [], []
        if keep:
            contents = ((item.content, item.source) for item in items)
            for found, record in records.read_all(contents, tokenizer):
                features.append(found if with_ngrams else Features(found.body, found.headers))
                dates.append(record.summary.date)
                made.append(record)
        else:
            for group in groups((item.content for item in items), len):
                parsed = list(map(tokenizer.parse, group))
                features += tokenizer.read_all(parsed, with_ngrams)
                dates += map(date_of, parsed)
        return batch_of([item.label for item in items], features), dates, made

    def batches() -> Iterator[Batch]:
        for batch, dates, made in parallel.map_batches(tokenized, items, _BATCH_MESSAGES, jobs):
            all_dates.extend(dates)
            if keep:
                keep(list(map(NewExample, made, batch.labels)))
            yield batch

    all_dates: list[str] = []
    return Matrix(_reported(batches(), progress), all_dates)


def from_journal(
    journal: Journal,
    lessons: list[TrainingExample],
    with_ngrams: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Matrix:
    """The stored features of these lessons."""

    def unpacked(items: list[Item]) -> Batch:
        stored = map(journal.unpack, [item.data for item in items])
        features = [each if with_ngrams else each._replace(ngrams=b"") for each in stored]
        return batch_of([item.label for item in items], features)

    items = map(partial(Item, ""), [each.label for each in lessons], journal.packed(lessons))
    batches = parallel.map_batches(unpacked, items, _BATCH_MESSAGES, jobs)
    return Matrix(_reported(batches, progress), [each.date for each in lessons])


def _reported(batches: Iterable[Batch], progress: Progress | None) -> Iterator[Batch]:
    for batch in batches:
        if progress:
            progress(len(batch.labels))
        yield batch
