"""The one way to teach: write the lesson in the journal, and let the model follow the journal."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from nbspam import labels, learning
from nbspam.bayes import ledger
from nbspam.errors import BadJournalError, MissingInputError, NbspamError, UsageError
from nbspam.labels import SPAM
from nbspam.mail.identity import identity_of
from nbspam.store import judged, pairing, reading, records
from nbspam.store.journal import COUNTED, Journal
from nbspam.store.lessons import TRAIN, Lesson, Outcome, Said
from nbspam.store.records import Record
from nbspam.tokenizers import Content
from nbspam.verdict import corrections
from nbspam.verdict.model import JournalPlace, Model
from nbspam.verdict.origin import Origin

ID_PREFIX = "id:"
_ID_BYTES = 6


def teach(
    model: Model, journal: Journal | None, taught: Sequence[tuple[Record, str, Said]], by: str
) -> list[Outcome]:
    """Hold each message under its label. `Said` is the model's verdict just before."""
    labels.check_count(len(model.counts.columns.keys() | {label for _, label, _ in taught}))
    if not journal:
        return [_teach_model_alone(model, *each) for each in taught]
    since = journal.last_entry
    outcomes = [journal.teach(record, label, by, said) for record, label, said in taught]
    follow(model, journal, since)
    return outcomes


def _teach_model_alone(model: Model, record: Record, label: str, said: Said) -> Outcome:
    """With no journal, a message is known by its tokens."""
    features = records.unpack(record.packed)
    was = learning.relabel(model, features.token_set(), label)
    is_known = was == {label}
    if not is_known or said.verdict != label:
        origin = Origin.decode(record.origin)
        if corrections.is_needed(label, said.score, model.cutoffs):
            learning.correct(model, features, origin, label, said.score or 0)
        elif label != SPAM:
            model.corrections = model.corrections.after_ham(origin)
    return "known" if is_known else "moved" if was else "learned"


def forget(model: Model, journal: Journal | None, record: Record, by: str) -> bool:
    """Take out all the copies of a message. False if there were none."""
    if not journal:
        return bool(learning.relabel(model, records.unpack(record.packed).token_set(), None))
    since = journal.last_entry
    found = journal.forget(record.identity, by)
    follow(model, journal, since)
    return judged.erase(journal, record.identity) or found


def follow(model: Model, journal: Journal, since: int) -> None:
    """Apply the changes that came after an entry."""
    stopped, started = journal.changes(since)
    # Adding first keeps a moved message's tokens in the vocabulary, with their refined weights.
    count(model, journal, started, +1)
    count(model, journal, stopped, -1)
    correct(model, journal, started)
    if model.journal.last_entry != pairing.OUT_OF_STEP:
        model.journal = model.journal._replace(last_entry=journal.last_entry)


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


def catch_up(model: Model, journal: Journal) -> None:
    """Apply what `sort`, or a writer that was killed, left in the journal alone."""
    if _is_blank(model):
        model.tokenizer, model.choices = journal.tokenizer, journal.choices
        model.journal = JournalPlace(journal.get("id"))
        follow(model, journal, 0)
    elif pairing.can_catch_up(model, journal):
        follow(model, journal, model.journal.last_entry)
    elif model.tokenizer != journal.tokenizer:
        raise BadJournalError(
            f"{journal.path} is from a training that was cut off; run nbspam refit"
        )
    else:
        model.journal = JournalPlace(journal.get("id"), pairing.OUT_OF_STEP)


def _is_blank(model: Model) -> bool:
    return not model.journal.id and not any(model.counts.messages.values())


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
            catch_up(model, journal)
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
    if _is_blank(model):
        copy = Journal().start(model.tokenizer)
        copy.choices = model.choices
        catch_up(model, copy)
        return copy
    if not path:
        return None
    try:
        copy = pairing.snapshot(path, model)
        catch_up(model, copy)
    except (BadJournalError, MissingInputError) as error:
        notes += pairing.why_not_used(path, error)
        return None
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
        tokens = model.tokenizer.features(message, with_grams=False).token_set()
        return bool(model.ledger.copies(ledger.digest(tokens)))

    return holds


def id_of(identity: bytes) -> str:
    """A name for a message that is short enough to type."""
    return ID_PREFIX + identity[:_ID_BYTES].hex()


def is_id(text: str) -> bool:
    """Whether `id_of` could have made this."""
    return bool(re.fullmatch(f"(?i){ID_PREFIX}[0-9a-f]{{{2 * _ID_BYTES}}}", text))


def record_with_id(journal: Journal, message_id: str) -> Record | None:
    """The message that has this id, if it was taught, or `sort` judged it lately."""
    if not is_id(message_id):
        raise UsageError(f"{message_id!r} is not an id; take one from nbspam audit or review")
    prefix = bytes.fromhex(message_id[len(ID_PREFIX) :])
    found = {each: journal.record(journal.copies(each)[0]) for each in journal.identities(prefix)}
    for row in judged.with_prefix(journal, prefix):
        found[row.identity] = judged.content_of(journal, row).record
    if len(found) > 1:
        raise UsageError(f"several messages have {message_id}; name the message's file instead")
    return next(iter(found.values()), None)
