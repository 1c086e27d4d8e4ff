"""Learn, forget and undo. Each change is written in a journal, and the model is synced with that.

A model without a journal, and a user's corrections, get a temporary journal for each change. So the
rules for learning are written only once, in `Journal.learn`.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from nbspam import labels
from nbspam.bayes import ledger
from nbspam.errors import BadDataError, MissingInputError, NbspamError
from nbspam.learning import syncing
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import ID_PREFIX, identity_of
from nbspam.model import updates
from nbspam.model.gtube import is_gtube
from nbspam.model.model import Model
from nbspam.runtime import parallel
from nbspam.sources.report import without_report
from nbspam.sources.scan import Item
from nbspam.store import journal_files, judged, records, user_corrections
from nbspam.store.database import IN_MEMORY
from nbspam.store.journal import COUNTED, Journal
from nbspam.store.records import TRAIN, MessageRecord, NewExample, Outcome, TrainingExample
from nbspam.store.user_corrections import UserCorrections
from nbspam.tokenizer import Content, Features

_BATCH_MESSAGES = 100


def learn(
    opened: OpenModel, messages: Sequence[tuple[MessageRecord, str]], by: str
) -> list[Outcome]:
    """Learn each `(record, label)` as explicit feedback from `by`, and return what that did."""
    new_labels = [labels.checked(label, "learn") for _, label in messages]
    model, corrections_before = opened.model, opened.model.corrections
    labels.check_count(len(model.counts.columns.keys() | new_labels))
    if any(is_gtube(record.unpacked()[0]) for record, _ in messages):
        opened.notes.append("The GTUBE test message is never learned, so it is counted as known.")
    if opened.user_corrections:
        _note_users_folder(opened, opened.user_corrections)
    elif not opened.open_journal():
        for (record, _), label in zip(messages, new_labels, strict=True):
            _check_can_relabel(opened, record, label)
    with _changing(opened, [record for record, _ in messages]) as (journal, known_as):
        # All the messages are scored first, because each change to the model needs a new scorer.
        examples = [
            _scored_example(opened, record, label)
            for record, label in zip(known_as, new_labels, strict=True)
        ]
        outcomes = journal.learn(by, examples)
    if set(outcomes) != {"known"} or model.corrections is not corrections_before:
        opened.note_change()
    return outcomes


def _scored_example(opened: OpenModel, record: MessageRecord, label: str) -> NewExample:
    """Return the example with the model's present verdict, which shows if it needs a correction."""
    if opened.user_corrections or not opened.scorer.ready:
        return NewExample(record, label)
    result, _ = opened.judge(record)
    return NewExample(record, label, result.verdict, result.score)


def _note_users_folder(opened: OpenModel, corrections: UserCorrections) -> None:
    """Record beside the model where its users' corrections are, so that `forget` finds them."""
    if not opened.path:
        return
    folder = os.path.dirname(corrections.path)
    try:
        user_corrections.note_folder(opened.path, folder)
    except NbspamError as error:  # a user may learn without the right to write beside the model
        note = f"nbspam forget will look in {folder} only if given --users, because {error.cause}."
        if note not in opened.notes:
            opened.notes.append(note)


def _check_can_relabel(opened: OpenModel, record: MessageRecord, label: str) -> None:
    """Refuse to count a message under a second label, in a model that has no journal.

    Such a model recognises a message only by its exact tokens. It cannot take out one that it read
    with an earlier tokenizer, or from a copy with other trace headers.
    """
    features, _ = record.unpacked()
    if opened.model.ledger.copies(_digest(features)):
        return
    likely_labels = updates.labels_likely_to_hold(opened.model, features)
    if likely_labels and label not in likely_labels:
        raise BadDataError(
            f"the model seems to hold {record.source or 'this message'} as {likely_labels[0]}, "
            "and without a journal it cannot move it",
            "file the message under its right label, and make the model again with nbspam train",
        )


def learn_items(opened: OpenModel, items: Iterable[Item], by: str) -> Iterator[Outcome]:
    """Learn the items that `Inputs.read` yields, a batch at a time, and yield each outcome."""
    for batch in parallel.map_batches(list, items, _BATCH_MESSAGES, jobs=1):
        contents = [(item.content, item.source) for item in batch]
        batch_records = records.read_all(contents, opened.model.tokenizer)
        batch_labels = [item.label for item in batch]
        yield from learn(opened, list(zip(batch_records, batch_labels, strict=True)), by)


def learn_id(opened: OpenModel, message_id: str, label: str, by: str) -> Outcome:
    """Learn the message with an id. If `sort` has judged it, the next run moves it to match."""
    journal = _required_journal(opened)
    record = _record_with_id(journal, message_id)
    if not record:
        raise MissingInputError(
            f"the model's journal has no message with {message_id}", "name its file instead"
        )
    [outcome] = learn(opened, [(record, label)], by)
    if _ask_sort_to_place(journal, record.identity):
        opened.notes.append(f"The next run of sort will move {message_id}, if it is misplaced.")
    return outcome


def _ask_sort_to_place(journal: Journal, identity: bytes) -> bool:
    """Ask the next `sort` to move a message to match its label. False if `sort` has not seen it."""
    rows = judged.listed(journal, "identity = ?", identity)
    for row in rows:
        judged.update(journal, row, is_asked=True)
    return bool(rows)


def forget(opened: OpenModel, record: MessageRecord, by: str) -> bool:
    """Remove every copy of a message, and return whether there was any."""
    own_journal = opened.open_journal()
    if own_journal and (copies := own_journal.copies(record.identity)):
        record = own_journal.record(copies[0])  # with the tokens that were counted
    with _changing(opened, [record]) as (journal, [known_as]):
        was_example = journal.forget(known_as.identity, by)
        was_judged = judged.erase(journal, record.identity)
    opened.forgotten.append(record.identity)
    if was_example or was_judged:
        opened.note_change()
        return True
    if not (own_journal or opened.user_corrections):
        note_cannot_search(opened)
    return False


def forget_id(opened: OpenModel, message_id: str, by: str) -> bool:
    """Remove the message with an id, and return whether the journal had it."""
    if record := _record_with_id(_required_journal(opened), message_id):
        return forget(opened, record, by)
    opened.forgotten.append(identity_prefix(message_id))  # a backup may still have it
    return False


def note_cannot_search(opened: OpenModel) -> None:
    """Record that a model without a journal did not find a message, and may yet hold it."""
    opened.note_forget_failure(
        f"{opened.path or 'The model'} may still hold what was not found in it. Without a journal "
        "it recognises only an exact copy that was tokenized in the same way. "
        "To be sure, make the model again with nbspam train --force, and then forget again."
    )


def identity_prefix(message_id: str) -> bytes:
    """Return the start of the identity that an id stands for."""
    return bytes.fromhex(message_id[len(ID_PREFIX) :])


def undo(model: Model, journal: Journal) -> dict[bytes, str]:
    """Take back the last run of `learn`.

    The result says by identity whether each message was "removed", or "restored" to an old label.
    """
    undone = journal.undo()
    for example in undone:
        _ask_sort_to_place(journal, example.identity)
    if undone and undone[-1].row_id <= model.journal.fitted_row_id:
        # The model was fitted to some of these examples, so a refit is due.
        model.journal = model.journal._replace(fitted_row_id=0)
    syncing.sync(model, journal)
    return {
        example.identity: "restored" if journal.copies(example.identity) else "removed"
        for example in undone
    }


@contextmanager
def _changing(
    opened: OpenModel, messages: list[MessageRecord]
) -> Iterator[tuple[Journal, list[MessageRecord]]]:
    """Yield a journal in which to change some messages, and their records as it knows them.

    After the block, the model or the user's corrections are made to match that journal.
    """
    model, users = opened.model, opened.user_corrections
    if own_journal := opened.open_journal():
        yield own_journal, messages
        syncing.sync(model, own_journal)
    elif users:
        with _temporary_journal(model, messages, users.labels_of) as journal:
            yield journal, messages
            for record in {record.identity: record for record in messages}.values():
                new_labels = [example.label for example in journal.copies(record.identity)]
                if new_labels != list(users.labels_of(record.identity)):
                    users.forget(record.identity)
                    for label in new_labels:
                        users.keep(record, label, opened.scorer)
    else:
        # A model without a journal knows each message by the digest of its tokens.
        messages = [record._replace(identity=_digest(record.unpacked()[0])) for record in messages]
        with _temporary_journal(model, messages, model.ledger.copies) as journal:
            before = journal.revision
            journal.pop_changes(before)  # the model already has what the journal starts with
            yield journal, messages
            changes = journal.pop_changes(before)
            if changes and journal.revision != before:
                syncing.apply_changes(model, journal, changes)
                # If the model's own journal comes back, it will see that the model has changed.
                model.journal = model.journal._replace(revision=journal.revision)


@contextmanager
def _temporary_journal(
    model: Model, messages: list[MessageRecord], labels_of: Callable[[bytes], dict[str, int]]
) -> Iterator[Journal]:
    """Yield a journal in memory, with as many copies of each message as `labels_of` reports."""
    with Journal(IN_MEMORY).start(model.tokenizer) as journal, journal.transaction():
        for record in {record.identity: record for record in messages}.values():
            for label, copies in labels_of(record.identity).items():
                journal.learn(TRAIN, [NewExample(record, label)] * copies)
        yield journal


def record_of(opened: OpenModel, message: Content) -> MessageRecord:
    """Tokenize a message for learning, without any report that SpamAssassin has put around it."""
    as_sent = message if isinstance(message, str) else without_report(bytes(message))
    return records.read(as_sent, opened.model.tokenizer)


def _required_journal(opened: OpenModel) -> Journal:
    opened.check_is_not_a_users()
    if journal := opened.open_journal():
        return journal
    raise journal_files.no_journal(opened.path or "the model")


def _record_with_id(journal: Journal, message_id: str) -> MessageRecord | None:
    """Return the message with this id, if it was learned or `sort` has judged it lately."""
    if found := judged.with_id(journal, message_id):
        kept, _ = found
        return kept.record
    return None


def holding(opened: OpenModel) -> Callable[[Content], bool]:
    """Return a function that tells whether the model has counted a message.

    The function goes by the message's identity if there is a journal, and else by its tokens. It
    keeps no file open, so worker processes may call it.
    """
    model, identities = opened.model, None
    with suppress(NbspamError):
        if opened.journal:
            identities = set(opened.journal.identities(where=COUNTED))
        elif opened.path:
            with journal_files.open_journal(opened.path, model, wait=1) as saved:
                identities = set(saved.identities(where=COUNTED))

    def holds(message: Content) -> bool:
        if identities is not None:
            return identity_of(message) in identities
        features = model.tokenizer.features(message, with_ngrams=False)
        return bool(model.ledger.copies(_digest(features)))

    return holds


def example_behind(journal: Journal, key: bytes) -> TrainingExample | None:
    """Return the example from which the model's correction with this key was made."""
    for example in reversed(journal.examples(f"{COUNTED} AND NOT implied AND score IS NOT NULL")):
        if _digest(journal.features(example)) == key:
            return example
    return None


def _digest(features: Features) -> bytes:
    return ledger.digest(features.token_set())
