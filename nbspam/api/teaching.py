"""The one way to teach: write the lesson in the journal, and let the model follow the journal."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from nbspam import labels, learning
from nbspam.bayes import ledger
from nbspam.errors import BadJournalError, MissingInputError, NbspamError, UsageError
from nbspam.labels import SPAM
from nbspam.mail.identity import identity_of
from nbspam.store import judged, pairing, records
from nbspam.store.database import IN_MEMORY
from nbspam.store.journal import COUNTED, MOST_CHANGES, Changes, Journal
from nbspam.store.lessons import TRAIN, Lesson, Outcome, Said
from nbspam.store.records import Record
from nbspam.tokenizers import Content, Features
from nbspam.verdict import corrections
from nbspam.verdict.model import JournalPlace, Model

ID_PREFIX = "id:"
_ID_BYTES = 6


def teach(
    model: Model, journal: Journal | None, taught: Sequence[tuple[Record, str, Said]], by: str
) -> list[Outcome]:
    """Hold each message under its label. `Said` is the model's verdict just before."""
    labels.check_count(len(model.counts.columns.keys() | {label for _, label, _ in taught}))
    with _followed(model, journal, [record for record, _, _ in taught]) as (book, known_as):
        return [
            book.teach(record, label, by, said)
            for record, (_, label, said) in zip(known_as, taught, strict=True)
        ]


def forget(model: Model, journal: Journal | None, record: Record, by: str) -> bool:
    """Take out all the copies of a message. False if there were none."""
    with _followed(model, journal, [record]) as (book, [known_as]):
        return book.forget(known_as.identity, by) | judged.erase(book, record.identity)


def undo(model: Model, journal: Journal) -> dict[bytes, str]:
    """Take back the last run of `learn`. Each of its messages is "removed", or else "restored"."""
    lessons = journal.undo()
    if lessons and lessons[-1].entry <= model.journal.fitted_entry:
        model.journal = model.journal._replace(fitted_entry=0)  # the fit has to be made again
    follow(model, journal)
    return {it.identity: "restored" if journal.copies(it.identity) else "removed" for it in lessons}


@contextmanager
def _followed(
    model: Model, journal: Journal | None, messages: list[Record]
) -> Iterator[tuple[Journal, list[Record]]]:
    """A journal to change, and the messages as it knows them. The model then follows it.

    A model with no journal knows a message by its tokens. It is lent one that holds just these.
    """
    if journal:
        yield journal, messages
        follow(model, journal)
        return
    messages = [each._replace(identity=_digest(records.unpack(each.packed))) for each in messages]
    with Journal(IN_MEMORY).start(model.tokenizer) as lent, lent.transaction():
        for digest, record in {each.identity: each for each in messages}.items():
            for label, copies in model.ledger.copies(digest).items():
                lent.add_trained([(record, label)] * copies)
        lent.changes_since(before := lent.revision)
        yield lent, messages
        if (changes := lent.changes_since(before)) and lent.revision != before:
            _apply(model, lent, changes)
            model.journal = model.journal._replace(revision=lent.revision)


def follow(model: Model, journal: Journal) -> None:
    """Make the model hold what the journal does: by its latest changes, or by counting again."""
    changes = journal.changes_since(model.journal.revision)
    if changes and len(changes.started) <= MOST_CHANGES:
        _apply(model, journal, changes)
    else:
        _count_again(model, journal)
    fitted_entry = model.journal.fitted_entry
    model.journal = place_in(journal, fitted_entry)
    model.entries = journal.entries


def place_in(journal: Journal, fitted_entry: int) -> JournalPlace:
    """What a model notes once it holds all of a journal."""
    return JournalPlace(journal.get("id"), journal.last_entry, fitted_entry, journal.revision)


def _apply(model: Model, journal: Journal, changes: Changes) -> None:
    started = [journal.lessons("entry = ?", [entry])[0] for entry in sorted(changes.started)]
    # Adding first keeps a moved message's tokens in the vocabulary, with their refined weights.
    count(model, journal, started, +1)
    for (label, packed), copies in changes.stopped.items():
        learning.count(model, journal.unpack(packed).token_set(), label, -copies)
    correct(model, journal, started)


def _count_again(model: Model, journal: Journal) -> None:
    """Make the counts and corrections afresh. What was fitted stays until the next refit."""
    lessons, old_tokens, fresh = journal.lessons(COUNTED), model.counts.vocabulary, Model()
    if lessons:
        from nbspam.api import corpus

        fresh = Model(*corpus.from_journal(journal, lessons, False, 1, None).stored())
    model.counts, model.ledger.current = fresh.counts, fresh.ledger.current
    learning.count(model, [], SPAM, 0)  # which gives a spam filter both of its labels
    model.tokenizer, model.choices = journal.tokenizer, journal.choices
    if refinement := model.refinement:
        weights = dict(zip(old_tokens.in_row_order(), refinement.weights, strict=False))
        tokens = model.counts.vocabulary.in_row_order()
        refinement.weights = array("d", [weights.get(token, 0.0) for token in tokens])
    model.pruned, model.corrections = 0, fresh.corrections
    if model.choices.prunes:
        learning.prune(model, model.choices.min_count or 1, model.choices.max_tokens)
    correct(model, journal, lessons)
    # The journal may have been restored or trained anew, so its entries say little of the fit.
    fitted_entry = min(model.journal.fitted_entry, journal.last_entry - sum(model.ledger.changes()))
    model.journal = model.journal._replace(fitted_entry=max(fitted_entry, 0))


def count(model: Model, journal: Journal, lessons: Iterable[Lesson], copies: int) -> None:
    """Put lessons into the counts, or take them out, by the features that the journal kept."""
    for lesson in lessons:
        learning.count(model, journal.features(lesson).token_set(), lesson.label, copies)


def correct(model: Model, journal: Journal, lessons: Iterable[Lesson]) -> None:
    """Make a correction of each lesson that the user meant, and that the model had needed."""
    taught = [lesson for lesson in lessons if lesson.teacher != TRAIN]
    needed = [
        lesson.entry
        for lesson in taught
        if not lesson.implied and corrections.is_needed(lesson.label, lesson.score, model.cutoffs)
    ]
    latest = set(needed[-corrections.MOST_CORRECTIONS :])
    for lesson in taught:
        if lesson.entry in latest:
            features, origin = journal.features(lesson), journal.origin(lesson)
            learning.correct(model, features, origin, lesson.label, lesson.score or 0)
        elif lesson.label != SPAM and model.corrections:
            model.corrections = model.corrections.after_ham(journal.origin(lesson))


def private_journal(model: Model, path: str | None, notes: list[str]) -> Journal | None:
    """A copy of the journal of a model read from `path`, or a new one for an empty model."""
    if not model.journal.id and not any(model.counts.messages.values()):
        copy = Journal().start(model.tokenizer)
        copy.choices = model.choices
        copy.set_entries(model.entries)
    elif not path:
        return None
    else:
        try:
            copy = pairing.snapshot(path, model)
        except (BadJournalError, MissingInputError) as error:
            notes += pairing.why_not_used(path, error)
            return None
    follow(model, copy)
    return copy


def holding(model: Model, journal: Journal | None, path: str | None) -> Callable[[Content], bool]:
    """A test of whether the model holds a message: by identity if it can, and else by tokens."""
    identities = None
    with suppress(NbspamError):
        if journal:
            identities = set(journal.identities(where=COUNTED))
        elif path:
            with pairing.open_journal(path, model, wait=1) as saved:
                identities = set(saved.identities(where=COUNTED))

    def holds(message: Content) -> bool:
        if identities is not None:
            return identity_of(message) in identities
        features = model.tokenizer.features(message, with_grams=False)
        return bool(model.ledger.copies(_digest(features)))

    return holds


def lesson_behind(journal: Journal, key: bytes) -> Record | None:
    """The message that the model's correction with this key was made from."""
    could_be = journal.lessons(f"{COUNTED} AND NOT implied AND score IS NOT NULL")
    found = (each for each in reversed(could_be) if _digest(journal.features(each)) == key)
    return next(map(journal.record, found), None)


def _digest(features: Features) -> bytes:
    return ledger.digest(features.token_set())


def id_of(identity: bytes) -> str:
    """A name for a message that is short enough to type."""
    return ID_PREFIX + identity[:_ID_BYTES].hex()


def is_id(text: str) -> bool:
    """Whether `id_of` could have made this."""
    return bool(re.fullmatch(f"(?i){ID_PREFIX}[0-9a-f]{{{2 * _ID_BYTES}}}", text))


def record_with_id(journal: Journal, message_id: str) -> Record | None:
    """The message that has this id, if it was taught, or `sort` judged it lately."""
    if not is_id(message_id):
        raise UsageError(f"{message_id!r} is not an id", "take one from nbspam audit or review")
    prefix = bytes.fromhex(message_id[len(ID_PREFIX) :])
    found = {each: journal.record(journal.copies(each)[0]) for each in journal.identities(prefix)}
    for row in judged.with_prefix(journal, prefix):
        if content := judged.content_of(journal, row):
            found[row.identity] = content.record
    if len(found) > 1:
        raise UsageError(f"several messages have {message_id}", "name the message's file instead")
    return next(iter(found.values()), None)
