"""What a model holds, and whether it is ready."""

from typing import TYPE_CHECKING, NamedTuple

from nbspam.labels import SPAM
from nbspam.model.model import Model
from nbspam.model.readiness import ENOUGH_MESSAGES, LEAST_MESSAGES, can_judge, is_refit_due
from nbspam.store.model_file import VERSION
from nbspam.util.wording import plural

if TYPE_CHECKING:
    from nbspam.store.journal import Journal

_LOPSIDED = 20
_TOKENIZER = 2  # there is one now, and programs still read its number


class Summary(NamedTuple):
    """What a model holds, and whether it is ready."""

    k: float
    messages: dict[str, int]
    tokens: int
    ready: bool
    calibrated: bool
    refined: bool
    prior_variance: float | None
    ham_cutoff: float
    spam_cutoff: float
    added: int  # messages since the last fit; one that changed its label was also removed
    removed: int
    pruned: int
    warnings: list[str]
    tokenizer: int
    refit_due: bool
    words_only: bool
    format: int  # of the file that it was read from, or else of the one that it would be saved as


def summarise(model: Model, due: bool | None = None, has_journal: bool | None = None) -> Summary:
    """Describe a model.

    A caller that has opened the journal says whether a refit is `due` and whether the journal is
    there. Otherwise both are guessed from the model, which lacks any lessons not yet applied.
    """
    added, removed = model.ledger.changes()
    ready = can_judge(model.counts.messages)
    if due is None:
        due = is_due(model)
    if has_journal is None:
        has_journal = bool(model.journal.id)
    return Summary(
        model.k,
        model.counts.messages,
        len(model.counts.vocabulary),
        ready,
        model.calibrated,
        model.svm is not None,
        model.svm.variance if model.svm else None,
        *model.cutoffs,
        added,
        removed,
        model.pruned,
        _warnings(model, ready, 0 if has_journal else added + removed, due),
        _TOKENIZER,
        due,
        model.tokenizer.words_only,
        model.file_format or VERSION,
    )


def is_due(model: Model, journal: "Journal | None" = None) -> bool:
    """Whether a refit would help. The journal tells of lessons that the model has yet to count."""
    messages, last_entry = model.counts.messages, model.journal.last_entry
    new_spam = model.ledger.gain(SPAM)
    if journal:
        from nbspam.store.journal_files import has_strayed

        if has_strayed(model, journal):
            return True
        messages, last_entry = journal.messages(), journal.last_entry
        new_spam += messages.get(SPAM, 0) - model.counts.messages.get(SPAM, 0)
    fitted_entry = model.journal.fitted_entry
    was_fitted = bool(fitted_entry and (model.calibrated or not messages.get(SPAM)))
    changes = last_entry - fitted_entry
    return bool(model.journal.id) and is_refit_due(messages, changes, new_spam, was_fitted)


def label_noise_warnings(count: int) -> list[str]:
    """A remark on the lessons that a refit found to look wrong, if there are any."""
    lessons = f"{plural(count, 'lesson')} look{'s' * (count == 1)}"
    return [f"{lessons} wrong, by the last refit: nbspam audit lists the worst."] * bool(count)


def _warnings(model: Model, ready: bool, unrecorded_changes: int, due: bool) -> list[str]:
    messages = model.counts.messages
    few = ", ".join(f"{n} {label}" for label, n in messages.items() if n < ENOUGH_MESSAGES)
    if not ready:
        return [
            f"Too little mail ({few or 'none'}): every verdict is unsure until the model has "
            f"{LEAST_MESSAGES} spam and {LEAST_MESSAGES} other messages."
        ]
    warnings = []
    rarest = min(messages, key=messages.__getitem__)
    if few:
        warnings.append(
            f"Too little mail for firm verdicts ({few}): "
            f"aim for {ENOUGH_MESSAGES} or more messages of each label."
        )
    elif messages[rarest] * _LOPSIDED < sum(messages.values()):
        warnings.append(f"Too little {rarest} beside the rest: more of it would help most.")
    if due:
        warnings.append("A refit is due: run nbspam refit, to fit k and the scores to this mail.")
    elif SPAM in messages and not model.calibrated:
        warnings.append("Scores come from a cautious built-in map: train fits one to your mail.")
    elif model.calibrated and unrecorded_changes * 3 > sum(messages.values()):
        warnings.append("Much has changed since training: train again to refit k and the scores.")
    return warnings
