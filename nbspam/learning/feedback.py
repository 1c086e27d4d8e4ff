"""The one way to teach: write the lesson in a journal, and let the model or the layer follow."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from nbspam import labels
from nbspam.bayes import ledger
from nbspam.errors import MissingInputError, NbspamError
from nbspam.learning import syncing
from nbspam.learning.open_model import OpenModel
from nbspam.mail.identity import identity_of
from nbspam.model.model import Model
from nbspam.runtime import parallel
from nbspam.sources.report import without_report
from nbspam.sources.scan import Item
from nbspam.store import journal_files, judged, records, user_corrections
from nbspam.store.database import IN_MEMORY
from nbspam.store.journal import COUNTED, Journal
from nbspam.store.records import TRAIN, MessageRecord, NewExample, Outcome, TrainingExample
from nbspam.tokenizer import Content, Features

_BATCH_MESSAGES = 100


def learn(
    judge: OpenModel, messages: Sequence[tuple[MessageRecord, str]], by: str
) -> list[Outcome]:
    """Hold each message under its label. The journal notes whom it was taught `by`."""
    names = [labels.checked(name, "learn") for _, name in messages]
    model, before = judge.model, judge.model.corrections
    labels.check_count(len(model.counts.columns.keys() | names))
    if judge.layer and judge.path:  # so that `forget` on the model finds this layer too
        with suppress(NbspamError):
            user_corrections.note_folder(judge.path, os.path.dirname(judge.layer.path))
    with _journal_for(judge, [record for record, _ in messages]) as (journal, known_as):
        # All are judged first, since each change to the model costs a new scorer.
        is_asked = judge.scorer.ready and not judge.layer
        said = [judge.judge(each)[0][:2] if is_asked else (None, None) for each in known_as]
        lessons = zip(known_as, names, said, strict=True)
        outcomes = journal.learn(by, [NewExample(each, name, *its) for each, name, its in lessons])
    judge.note_change(set(outcomes) != {"known"} or model.corrections is not before)
    return outcomes


def learn_items(judge: OpenModel, items: Iterable[Item], by: str) -> Iterator[Outcome]:
    """`learn` each of the items that `Inputs.read` gives, a batch at a time."""
    for batch in parallel.map_batches(list, items, _BATCH_MESSAGES, jobs=1):
        contents = [(item.content, item.source) for item in batch]
        read = zip(records.read_all(contents, judge.model.tokenizer), batch, strict=True)
        yield from learn(judge, [(record, item.label) for record, item in read], by)


def learn_id(judge: OpenModel, message_id: str, label: str, by: str) -> Outcome:
    """`learn` the message with an id. If `sort` has judged it, the next run moves it to match."""
    if not ((record := record_with_id(judge, message_id)) and (journal := judge.journal)):
        raise MissingInputError(
            f"the model's journal has no message with {message_id}", "name its file instead"
        )
    [outcome] = learn(judge, [(record, label)], by)
    for row in judged.listed(journal, "identity = ?", record.identity):
        judged.update(journal, row, is_asked=True)
        judge.notes.append(f"The next run of sort will move {message_id}, if it is misplaced.")
    return outcome


def forget(judge: OpenModel, record: MessageRecord, by: str) -> bool:
    """Take out all the copies of a message. False if there were none."""
    if judge.journal and (copies := judge.journal.copies(record.identity)):
        record = judge.journal.record(copies[0])  # with the tokens that were counted
    with _journal_for(judge, [record]) as (journal, [known_as]):
        found = journal.forget(known_as.identity, by) | judged.erase(journal, record.identity)
    judge.forgotten.append(record)
    judge.note_change(found)
    return found


def undo(model: Model, journal: Journal) -> dict[bytes, str]:
    """Take back the last run of `learn`. Each of its messages is "removed", or else "restored"."""
    lessons = journal.undo()
    if lessons and lessons[-1].row_id <= model.journal.fitted_entry:
        model.journal = model.journal._replace(fitted_entry=0)  # the fit has to be made again
    syncing.follow(model, journal)
    return {it.identity: "restored" if journal.copies(it.identity) else "removed" for it in lessons}


@contextmanager
def _journal_for(
    judge: OpenModel, messages: list[MessageRecord]
) -> Iterator[tuple[Journal, list[MessageRecord]]]:
    """A journal to change, and the messages as it knows them. The judge then follows it.

    A layer, or a model with no journal, is lent one that holds just what it has of these messages.
    Such a model knows a message by its tokens.
    """
    model, layer = judge.model, judge.layer
    if judge.journal:
        yield judge.journal, messages
        syncing.follow(model, judge.journal)
        return
    if not layer:
        messages = [each._replace(identity=_digest(each.unpacked()[0])) for each in messages]
    held = layer.labels_of if layer else model.ledger.copies
    different = {each.identity: each for each in messages}
    with Journal(IN_MEMORY).start(model.tokenizer) as lent, lent.transaction():
        for identity, record in different.items():
            for label, copies in held(identity).items():
                lent.learn(TRAIN, [NewExample(record, label)] * copies)
        lent.pop_changes(before := lent.revision)
        yield lent, messages
        if layer:
            for identity, record in different.items():
                if (now := [each.label for each in lent.copies(identity)]) != list(held(identity)):
                    layer.forget(identity)
                    for label in now:
                        layer.keep(record, label, judge.scorer)
        elif (changes := lent.pop_changes(before)) and lent.revision != before:
            syncing.apply(model, lent, changes)
            model.journal = model.journal._replace(revision=lent.revision)


def record_of(judge: OpenModel, message: Content) -> MessageRecord:
    """A message as it is taught: as it was sent, if SpamAssassin has put its report around it."""
    as_sent = message if isinstance(message, str) else without_report(bytes(message))
    return records.read(as_sent, judge.model.tokenizer)


def record_with_id(judge: OpenModel, message_id: str) -> MessageRecord | None:
    """The message that has this id, if it was taught, or `sort` judged it lately."""
    if not (journal := judge.sites_journal()):
        raise journal_files.no_journal(judge.path or "the model")
    found = judged.with_id(journal, message_id)
    return found[0].record if found else None


def holding(judge: OpenModel) -> Callable[[Content], bool]:
    """A test of whether the model holds a message: by identity if it can, and else by tokens.

    It keeps no file open, so worker processes may call it.
    """
    model, identities = judge.model, None
    with suppress(NbspamError):
        if journal := vars(judge).get("journal"):  # without making a private copy
            identities = set(journal.identities(where=COUNTED))
        elif judge.path:
            with journal_files.open_journal(judge.path, model, wait=1) as saved:
                identities = set(saved.identities(where=COUNTED))

    def holds(message: Content) -> bool:
        if identities is not None:
            return identity_of(message) in identities
        features = model.tokenizer.features(message, with_ngrams=False)
        return bool(model.ledger.copies(_digest(features)))

    return holds


def example_behind(journal: Journal, key: bytes) -> TrainingExample | None:
    """The lesson that the model's correction with this key was made from."""
    could_be = journal.examples(f"{COUNTED} AND NOT implied AND score IS NOT NULL")
    return next((it for it in reversed(could_be) if _digest(journal.features(it)) == key), None)


def _digest(features: Features) -> bytes:
    return ledger.digest(features.token_set())
