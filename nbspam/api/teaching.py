"""Change a model and its journal together, and bring a model up to date with its journal."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from nbspam import labels, learning
from nbspam.bayes import ledger
from nbspam.errors import BadJournalError, MissingInputError, NbspamError, UsageError
from nbspam.learning import Outcome
from nbspam.mail.identity import identity_of
from nbspam.store import pairing, reading, writing
from nbspam.store.journal import NOT_ASKED, Journal, Lesson, Said
from nbspam.store.records import Record
from nbspam.tokenizers import Content, Features, Tokenizer
from nbspam.verdict.model import JournalPlace, Model

ID_PREFIX = "id:"
_ID_BYTES = 6


def learn(
    model: Model,
    journal: Journal,
    message: tuple[Features, Record],
    label: str,
    by: str,
    said: Said,
) -> Outcome:
    """Hold a message under `label`. One that is held already keeps the features that it had."""
    features, record = message
    if copies := journal.copies(record.identity):
        return relabel(model, journal, copies, label, by, said)
    _recount(model, features, None, label)
    journal.add([(record, label)], by, said)
    note_entry(model, journal)
    return "learned"


def relabel(
    model: Model, journal: Journal, copies: list[Lesson], label: str, by: str, said: Said
) -> Outcome:
    """Put all the copies of a message under `label`."""
    misfiled = [lesson for lesson in copies if lesson.label != label]
    for lesson in misfiled:
        _recount(model, journal.features(lesson), lesson.label, label)
        journal.move(lesson, label, by, said)
    journal.confirm(copies[0].identity, by)
    note_entry(model, journal)
    return "moved" if misfiled else "known"


def forget(model: Model, journal: Journal, identity: bytes, by: str) -> bool:
    """Take out all the copies of a message. False if there were none."""
    copies = journal.copies(identity)
    for lesson in copies:
        _recount(model, journal.features(lesson), lesson.label, None)
    journal.forget(identity, by)
    note_entry(model, journal)
    return bool(copies)


def attach(model: Model, journal: Journal) -> bool:
    """Apply what a killed writer left in the journal alone. True if that changed the model."""
    before = model.journal
    if not before.id and not any(model.counts.messages.values()):
        model.tokenizer, model.choices = journal.tokenizer, journal.choices
        model.journal = JournalPlace(journal.get("id"))
        apply(model, journal, [], journal, journal.lessons())
    elif pairing.can_catch_up(model, journal):
        since = [before.last_entry]
        ended = journal.lessons("ended > ?1 AND +entry <= ?1", since)
        apply(model, journal, ended, journal, journal.lessons("entry > ? AND ended IS NULL", since))
    elif model.tokenizer != journal.tokenizer:
        raise BadJournalError(
            f"{journal.path} is from a training that was cut off; run nbspam refit"
        )
    else:
        model.journal = JournalPlace(journal.get("id"), pairing.OUT_OF_STEP)
    note_entry(model, journal)
    return model.journal.last_entry != before.last_entry


def apply(
    model: Model, old: Journal, ended: list[Lesson], new: Journal, begun: list[Lesson]
) -> None:
    """Take `old`'s ended lessons out of the counts, and put `new`'s in."""
    was = {(lesson.identity, lesson.features): lesson for lesson in ended}
    for lesson in begun:
        moved = was.pop((lesson.identity, lesson.features), None)
        _recount(model, new.features(lesson), moved.label if moved else None, lesson.label)
    for lesson in was.values():
        _recount(model, old.features(lesson), lesson.label, None)


def note_entry(model: Model, journal: Journal) -> None:
    """Record in the model that it holds all of the journal."""
    if model.journal.last_entry != pairing.OUT_OF_STEP:
        model.journal = model.journal._replace(last_entry=journal.last_entry)


def _recount(model: Model, features: Features, old: str | None, new: str | None) -> None:
    """Move one copy of a message from one label to another. None is out of the model.

    `learning` takes all messages with the same tokens for one, and the journal tells them apart.
    So the others are kept out of the ledger meanwhile.
    """
    digest = ledger.digest(features.token_set())
    others = Counter(model.ledger.copies(digest))
    own = others & Counter([old] if old else [])
    others -= own
    for label in others:
        model.ledger.record(digest, label, own[label])
    try:
        if new is None:
            learning.forget(model, features)
        else:
            learning.learn(model, features, new)
    finally:
        now = model.ledger.copies(digest)
        for label, copies in others.items():
            model.ledger.record(digest, label, now.get(label, 0) + copies)


@contextmanager
def journal_for_edit(
    path: str, model: Model, exists: bool, notes: list[str]
) -> Iterator[Journal | None]:
    """The journal of a model whose lock is held, caught up with; None if it has none to use."""
    with ExitStack() as stack:
        journal = None
        try:
            opening = pairing.for_writing(path, model if exists else None, model.tokenizer)
            journal = stack.enter_context(opening)
            attach(model, journal)
        except (BadJournalError, MissingInputError) as error:
            if not exists:
                raise
            stack.close()
            journal = None
            notes += pairing.why_not_used(path, error)
        if model.journal.last_entry == pairing.OUT_OF_STEP:
            notes.append(f"{path} and its journal are of different ages: run nbspam refit.")
        if not exists and any(model.counts.messages.values()):
            notes.append(
                f"{path} was missing, and has been rebuilt from its journal: run nbspam refit. "
                f"To start afresh, remove {reading.journal_path(path)} as well."
            )
        yield journal


def private_journal(model: Model, path: str | None, notes: list[str]) -> Journal | None:
    """A copy of the journal of a model read from `path`, or a new one for an empty model."""
    if not model.journal.id and not any(model.counts.messages.values()):
        copy = Journal().start(model.tokenizer)
        copy.choices = model.choices
        attach(model, copy)
        return copy
    if not path:
        return None
    try:
        copy = pairing.snapshot(path, model)
        attach(model, copy)
    except (BadJournalError, MissingInputError) as error:
        notes += pairing.why_not_used(path, error)
        return None
    return copy


def holding(model: Model, journal: Journal | None, path: str | None) -> Callable[[Content], bool]:
    """A test of whether the model holds a message: by identity if it can, and else by tokens."""
    identities = None
    with suppress(NbspamError):
        if journal:
            identities = set(journal.identities())
        elif path:
            with pairing.open_journal(path, model, wait=1) as saved:
                identities = set(saved.identities())

    def holds(message: Content) -> bool:
        if identities is not None:
            return identity_of(message) in identities
        tokens = model.tokenizer.features(message, with_grams=False).token_set()
        return bool(model.ledger.copies(ledger.digest(tokens)))

    return holds


def id_of(identity: bytes) -> str:
    """A name for a message that is short enough to type."""
    return ID_PREFIX + identity[:_ID_BYTES].hex()


def is_id(text: str) -> bool:
    """Whether `id_of` could have made this."""
    return bool(re.fullmatch(f"(?i){ID_PREFIX}[0-9a-f]{{{2 * _ID_BYTES}}}", text))


def copies_with_id(journal: Journal, message_id: str) -> list[Lesson]:
    """The standing lessons about the message that has this id."""
    if not is_id(message_id):
        raise UsageError(f"{message_id!r} is not an id; take one from nbspam audit")
    found = journal.identities(bytes.fromhex(message_id[len(ID_PREFIX) :]))
    if len(found) > 1:
        raise UsageError(f"several messages have {message_id}; name the message's file instead")
    return journal.copies(found[0]) if found else []


def open_journal(path: str, create: bool = False) -> Journal:
    """A model's journal, without the model. With `create`, start one if there is neither."""
    if create and not os.path.exists(path):
        with writing.locked(path):
            if not os.path.exists(path):
                with pairing.for_writing(path, None, Tokenizer()) as journal:
                    journal.commit()
    return pairing.open_journal(path)


def stock(
    journal: Journal, labelled: Iterable[tuple[Record, str]], by: str, said: Said = NOT_ASKED
) -> Sequence[Outcome]:
    """Teach the journal alone, which is far quicker. Follow it with a refit."""
    outcomes: list[Outcome] = []
    with journal.transaction():
        for record, label in labelled:
            label = labels.checked(label, "learn")
            copies = journal.copies(record.identity)
            misfiled = [lesson for lesson in copies if lesson.label != label]
            for lesson in misfiled:
                journal.move(lesson, label, by, said)
            if copies:
                journal.confirm(record.identity, by)
            else:
                journal.add([(record, label)], by, said)
            outcomes.append("moved" if misfiled else "known" if copies else "learned")
    return outcomes
