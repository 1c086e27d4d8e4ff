"""Make a model hold what its journal does."""

from array import array
from collections.abc import Iterable

from nbspam import learning
from nbspam.errors import BadJournalError, MissingInputError
from nbspam.labels import SPAM
from nbspam.store import pairing
from nbspam.store.journal import COUNTED, MOST_CHANGES, Changes, Journal
from nbspam.store.records import TRAIN, Lesson
from nbspam.verdict import corrections
from nbspam.verdict.model import JournalPlace, Model


def follow(model: Model, journal: Journal) -> None:
    """Make the model hold what the journal does: by its latest changes, or by counting again."""
    changes = journal.changes_since(model.journal.revision)
    if changes and len(changes.started) <= MOST_CHANGES:
        apply(model, journal, changes)
    else:
        _count_again(model, journal)
    model.journal = place_in(journal, model.journal.fitted_entry)
    model.entries = journal.entries


def place_in(journal: Journal, fitted_entry: int) -> JournalPlace:
    """What a model notes once it holds all of a journal."""
    return JournalPlace(journal.get("id"), journal.last_entry, fitted_entry, journal.revision)


def apply(model: Model, journal: Journal, changes: Changes) -> None:
    """Make the same changes to the counts and corrections as were made to the journal."""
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
        from nbspam.api import corpus  # which imports numpy

        fresh = Model(*corpus.from_journal(journal, lessons, False, 1, None).stored())
    model.counts, model.ledger.current = fresh.counts, fresh.ledger.current
    learning.count(model, [], SPAM, 0)  # which gives a spam filter both of its labels
    model.tokenizer, model.choices = journal.tokenizer, journal.choices
    if refinement := model.refinement:
        weights = dict(zip(old_tokens.in_row_order(), refinement.weights, strict=False))
        tokens = model.counts.vocabulary.in_row_order()
        refinement.weights = array("d", [weights.get(token, 0.0) for token in tokens])
    model.pruned, model.corrections = 0, fresh.corrections
    learning.prune(model)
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
    """A copy of a model's journal, which it then follows. An empty model gets a new one."""
    if not model.journal.id and not any(model.counts.messages.values()):
        copy = Journal().start(model.tokenizer)
        copy.choices = model.choices
        copy.set_entries(model.entries)
    elif not path:
        return None
    else:
        try:
            copy = pairing.open_journal(path, model, private=True)
        except (BadJournalError, MissingInputError) as error:
            notes += pairing.why_not_used(path, error)
            return None
    follow(model, copy)
    return copy
