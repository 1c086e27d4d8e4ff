"""Labelled mail, from inputs or from a journal, as the matrix that training works on."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

from nbspam import parallel
from nbspam.grouping import groups
from nbspam.mail.identity import date_of
from nbspam.sources import Item
from nbspam.store import records
from nbspam.store.journal import Journal, Lesson
from nbspam.store.records import Record
from nbspam.tokenizers import Features, Tokenizer
from nbspam.training.matrix import Batch, Matrix, batch_of

Progress = Callable[[int], None]  # told of each further number of messages read
Keep = Callable[[list[tuple[Record, str]]], None]  # given each batch's records and labels

# The larger a batch, the more of its tokens the worker has merged for the parent.
_BATCH_MESSAGES = 600


def from_mail(
    items: Iterable[Item],
    tokenizer: Tokenizer,
    keep: Keep | None,
    with_grams: bool,
    jobs: int | None,
    progress: Progress | None,
) -> tuple[Matrix, list[str]]:
    """The mail, and its Date fields. Records are made only if there is somewhere to `keep` them."""

    def tokenized(items: list[Item]) -> tuple[Batch, list[str], list[Record]]:
        features, dates, made = [], [], []
        if keep:
            contents = ((item.content, item.source) for item in items)
            for found, record in records.read_all(contents, tokenizer):
                features.append(found if with_grams else Features(found.body, found.headers))
                dates.append(record.heading.date)
                made.append(record)
        else:
            for group in groups((item.content for item in items), len):
                parsed = list(map(tokenizer.parse, group))
                features += tokenizer.read_all(parsed, with_grams)
                dates += map(date_of, parsed)
        return batch_of([item.label for item in items], features), dates, made

    def batches() -> Iterator[Batch]:
        for batch, dates, made in parallel.map_batches(tokenized, items, _BATCH_MESSAGES, jobs):
            all_dates.extend(dates)
            if keep:
                keep(list(zip(made, batch.labels, strict=True)))
            yield batch

    all_dates: list[str] = []
    return Matrix(_reported(batches(), progress)), all_dates


def from_journal(
    journal: Journal,
    lessons: list[Lesson],
    with_grams: bool,
    jobs: int | None,
    progress: Progress | None,
) -> Matrix:
    """The stored features of these lessons."""

    def unpacked(items: list[Item]) -> Batch:
        features = map(journal.unpack, [item.data for item in items])
        return batch_of(
            [item.label for item in items],
            [each if with_grams else each._replace(grams=b"") for each in features],
        )

    items = map(partial(Item, ""), [each.label for each in lessons], journal.packed(lessons))
    return Matrix(_reported(parallel.map_batches(unpacked, items, _BATCH_MESSAGES, jobs), progress))


def _reported(batches: Iterable[Batch], progress: Progress | None) -> Iterator[Batch]:
    for batch in batches:
        if progress:
            progress(len(batch.labels))
        yield batch
