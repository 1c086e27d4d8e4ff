"""What a model holds, and whether it is ready."""

from typing import TYPE_CHECKING, NamedTuple

from nbspam.labels import SPAM
from nbspam.store.format import FORMAT
from nbspam.verdict.model import Model
from nbspam.verdict.readiness import LEAST_MESSAGES, can_judge, can_validate

if TYPE_CHECKING:
    from nbspam.store.journal import Journal

ENOUGH_MESSAGES = 200
_LOPSIDED = 20
# A refit is due after this share of the mail has changed, or this many messages.
_DUE_SHARE = 0.1
_DUE_MESSAGES = 500


class Summary(NamedTuple):
    """`added` and `removed` count since training; a moved message is one of each."""

    k: float
    messages: dict[str, int]
    tokens: int
    ready: bool
    calibrated: bool
    refined: bool
    prior_variance: float | None
    ham_cutoff: float
    spam_cutoff: float
    added: int
    removed: int
    pruned: int
    warnings: list[str]
    tokenizer: int
    refit_due: bool
    words_only: bool
    format: int  # of the file that it was read from, or else of the one that it would be saved as


def summarise(model: Model, due: bool | None = None, has_journal: bool | None = None) -> Summary:
    """Describe a model. Whoever has looked at its journal knows the other two better."""
    added, removed = model.ledger.changes()
    ready = can_judge(model.counts.messages)
    if due is None:
        due = _is_due(model.counts.messages, model, model.journal.last_entry)
    if has_journal is None:
        has_journal = bool(model.journal.id)
    return Summary(
        model.k,
        model.counts.messages,
        len(model.counts.vocabulary),
        ready,
        model.calibration is not None,
        model.refinement is not None,
        model.refinement.variance if model.refinement else None,
        *model.cutoffs,
        added,
        removed,
        model.pruned,
        _warnings(model, ready, 0 if has_journal else added + removed, due),
        model.tokenizer.version,
        due,
        model.tokenizer.words_only,
        model.file_format or FORMAT,
    )


def is_due_by(journal: "Journal", model: Model) -> bool:
    """Whether a refit would help."""
    from nbspam.store.pairing import can_catch_up

    if not can_catch_up(model, journal):
        return True
    return _is_due(journal.messages(), model, journal.last_entry)


def _is_due(messages: dict[str, int], model: Model, last_entry: int) -> bool:
    mark = model.journal
    if not mark.id or mark.last_entry < 0:
        return bool(mark.id)
    spam, total = messages.get(SPAM, 0), sum(messages.values())
    changes = last_entry - mark.fitted_entry
    if changes <= 0 or not can_validate(messages):
        return False
    was_fitted = model.calibration if spam else mark.fitted_entry
    return not was_fitted or changes >= min(total * _DUE_SHARE, _DUE_MESSAGES)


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
    elif SPAM in messages and not model.calibration:
        warnings.append("Scores come from a cautious built-in map: train fits one to your mail.")
    elif model.calibration and unrecorded_changes * 3 > sum(messages.values()):
        warnings.append("Much has changed since training: train again to refit k and the scores.")
    return warnings
