"""Sync a model with its journal: make its counts and corrections those of the journal's examples.

Syncing leaves the fitted parts as they are: k, the SVM weights and the calibration.
"""

from array import array
from collections.abc import Iterable

from nbspam.errors import BadJournalError, MissingInputError
from nbspam.labels import SPAM
from nbspam.model import corrections, updates
from nbspam.model.model import Model
from nbspam.store import journal_files
from nbspam.store.journal import COUNTED, MOST_CHANGES, Changes, Journal
from nbspam.store.records import TRAIN, TrainingExample


def sync(model: Model, journal: Journal) -> None:
    """Apply the journal's latest changes to the model, or if they are unknown count it again."""
    changes = journal.pop_changes(model.journal.revision)
    if changes and len(changes.added) <= MOST_CHANGES:
        apply_changes(model, journal, changes)
    else:
        _count_again(model, journal)
    model.journal = journal.place(model.journal.fitted_row_id)
    model.sender_rules = journal.sender_rules


def apply_changes(model: Model, journal: Journal, changes: Changes) -> None:
    """Make the same changes to the model's counts and corrections as were made to the journal."""
    added = [journal.examples("entry = ?", [row_id])[0] for row_id in sorted(changes.added)]
    # Adding comes first, so that a relabelled message's tokens never leave the vocabulary, and so
    # keep their SVM weights.
    count(model, journal, added, copies=+1)
    for (label, packed), copies in changes.removed.items():
        updates.count(model, journal.unpack(packed).token_set(), label, -copies)
    add_corrections(model, journal, added)


def _count_again(model: Model, journal: Journal) -> None:
    """Replace the model's counts and corrections with ones made from all the journal's examples."""
    examples, old_vocabulary = journal.examples(COUNTED), model.counts.vocabulary
    fresh = Model()
    if examples:
        from nbspam.training import corpus  # imports numpy, which an ordinary `learn` does without

        matrix = corpus.from_journal(journal, examples, with_ngrams=False, jobs=1, progress=None)
        counts, ledger = matrix.stored()
        fresh = Model(counts, ledger)
        del matrix
    model.counts, model.ledger.current = fresh.counts, fresh.ledger.current
    updates.count(model, [], SPAM, copies=0)  # this gives a spam filter both of its labels
    model.tokenizer, model.choices = journal.tokenizer, journal.choices
    if model.svm:  # its weights are stored by row, and the tokens now have other rows
        weights = dict(zip(old_vocabulary.in_row_order(), model.svm.weights, strict=False))
        tokens = model.counts.vocabulary.in_row_order()
        model.svm.weights = array("d", [weights.get(token, 0.0) for token in tokens])
    model.pruned, model.corrections = 0, fresh.corrections
    updates.prune(model)
    add_corrections(model, journal, examples)
    # The journal may have been restored or trained again, so its row ids may understate how much
    # has changed since the fit. The model's own ledger gives a lower bound.
    fitted_row_id = min(
        model.journal.fitted_row_id, journal.last_row_id - sum(model.ledger.changes())
    )
    model.journal = model.journal._replace(fitted_row_id=max(fitted_row_id, 0))


def count(model: Model, journal: Journal, examples: Iterable[TrainingExample], copies: int) -> None:
    """Add examples to the counts, or with negative `copies` take them out."""
    for example in examples:
        updates.count(model, journal.features(example).token_set(), example.label, copies)


def add_corrections(model: Model, journal: Journal, examples: Iterable[TrainingExample]) -> None:
    """Make a correction of each explicit example that the model had not clearly got right."""
    feedback = [example for example in examples if example.learned_by != TRAIN]
    needed = [
        example.row_id
        for example in feedback
        if not example.implicit
        and corrections.is_needed(example.label, example.score, model.cutoffs)
    ]
    newest = set(needed[-corrections.MOST_CORRECTIONS :])
    for example in feedback:
        if example.row_id in newest:
            features, origin = journal.features(example), journal.origin(example)
            updates.correct(model, features, origin, example.label, example.score or 0)
        elif example.label != SPAM and model.corrections:
            model.corrections = model.corrections.after_ham(journal.origin(example))


def private_journal(model: Model, path: str | None, notes: list[str]) -> Journal | None:
    """Return a temporary copy of the journal of the model at `path`, and sync the model with it.

    An empty model gets a new journal. The result is None if the model has no usable journal, and
    then any reason is added to `notes`.
    """
    if not model.journal.id and not any(model.counts.messages.values()):
        journal = Journal().start(model.tokenizer)
        journal.choices = model.choices
        journal.set_sender_rules(model.sender_rules)
    elif not path:
        return None
    else:
        try:
            journal = journal_files.open_journal(path, model, private=True)
        except (BadJournalError, MissingInputError) as error:
            notes += journal_files.why_not_used(path, error)
            return None
    sync(model, journal)
    return journal
