"""Make a model hold what its journal does."""

from array import array
from collections.abc import Iterable

from nbspam.errors import BadJournalError, MissingInputError
from nbspam.labels import SPAM
from nbspam.model import corrections, updates
from nbspam.model.model import JournalPlace, Model
from nbspam.store import journal_files
from nbspam.store.journal import COUNTED, MOST_CHANGES, Changes, Journal
from nbspam.store.records import TRAIN, TrainingExample


def follow(model: Model, journal: Journal) -> None:
    """Make the model hold what the journal does: by its latest changes, or by counting again."""
    changes = journal.pop_changes(model.journal.revision)
    if changes and len(changes.added) <= MOST_CHANGES:
        apply(model, journal, changes)
    else:
        _count_again(model, journal)
    model.journal = place_in(journal, model.journal.fitted_entry)
    model.sender_rules = journal.sender_rules


def place_in(journal: Journal, fitted_entry: int) -> JournalPlace:
    """What a model notes once it holds all of a journal."""
    return JournalPlace(journal.get("id"), journal.last_entry, fitted_entry, journal.revision)


def apply(model: Model, journal: Journal, changes: Changes) -> None:
    """Make the same changes to the counts and corrections as were made to the journal."""
    started = [journal.examples("entry = ?", [entry])[0] for entry in sorted(changes.added)]
    # Adding first keeps a moved message's tokens in the vocabulary, with their refined weights.
    count(model, journal, started, +1)
    for (label, packed), copies in changes.removed.items():
        updates.count(model, journal.unpack(packed).token_set(), label, -copies)
    correct(model, journal, started)


def _count_again(model: Model, journal: Journal) -> None:
    """Make the counts and corrections afresh. What was fitted stays until the next refit."""
    lessons, old_tokens, fresh = journal.examples(COUNTED), model.counts.vocabulary, Model()
    if lessons:
        from nbspam.training import corpus  # which imports numpy

        fresh = Model(*corpus.from_journal(journal, lessons, False, 1, None).stored())
    model.counts, model.ledger.current = fresh.counts, fresh.ledger.current
    updates.count(model, [], SPAM, 0)  # which gives a spam filter both of its labels
    model.tokenizer, model.choices = journal.tokenizer, journal.choices
    if svm := model.svm:
        weights = dict(zip(old_tokens.in_row_order(), svm.weights, strict=False))
        tokens = model.counts.vocabulary.in_row_order()
        svm.weights = array("d", [weights.get(token, 0.0) for token in tokens])
    model.pruned, model.corrections = 0, fresh.corrections
    updates.prune(model)
    correct(model, journal, lessons)
    # The journal may have been restored or trained anew, so its entries say little of the fit.
    fitted_entry = min(model.journal.fitted_entry, journal.last_entry - sum(model.ledger.changes()))
    model.journal = model.journal._replace(fitted_entry=max(fitted_entry, 0))


def count(model: Model, journal: Journal, lessons: Iterable[TrainingExample], copies: int) -> None:
    """Put lessons into the counts, or take them out, by the features that the journal kept."""
    for lesson in lessons:
        updates.count(model, journal.features(lesson).token_set(), lesson.label, copies)


def correct(model: Model, journal: Journal, lessons: Iterable[TrainingExample]) -> None:
    """Make a correction of each lesson that the user meant, and that the model had needed."""
    taught = [lesson for lesson in lessons if lesson.learned_by != TRAIN]
    needed = [
        lesson.row_id
        for lesson in taught
        if not lesson.implicit and corrections.is_needed(lesson.label, lesson.score, model.cutoffs)
    ]
    latest = set(needed[-corrections.MOST_CORRECTIONS :])
    for lesson in taught:
        if lesson.row_id in latest:
            features, origin = journal.features(lesson), journal.origin(lesson)
            updates.correct(model, features, origin, lesson.label, lesson.score or 0)
        elif lesson.label != SPAM and model.corrections:
            model.corrections = model.corrections.after_ham(journal.origin(lesson))


def private_journal(model: Model, path: str | None, notes: list[str]) -> Journal | None:
    """A copy of a model's journal, which it then follows. An empty model gets a new one."""
    if not model.journal.id and not any(model.counts.messages.values()):
        copy = Journal().start(model.tokenizer)
        copy.choices = model.choices
        copy.set_sender_rules(model.sender_rules)
    elif not path:
        return None
    else:
        try:
            copy = journal_files.open_journal(path, model, private=True)
        except (BadJournalError, MissingInputError) as error:
            notes += journal_files.why_not_used(path, error)
            return None
    follow(model, copy)
    return copy
