"""`Summary`, which says what a model holds and whether it is ready."""

from typing import NamedTuple

from nbspam.labels import SPAM
from nbspam.learning.refit_schedule import is_due
from nbspam.model.model import Model
from nbspam.model.readiness import ENOUGH_MESSAGES, LEAST_MESSAGES, can_judge
from nbspam.store.model_file import VERSION
from nbspam.util.wording import plural

_LEAST_LABEL_SHARE = 1 / 20  # A label with less of the mail than this draws a warning.
_TOKENIZER_VERSION = 2  # There is only one tokenizer, but users' programs read its number.


class Summary(NamedTuple):
    """What a model holds, and whether it is ready. `Classifier.info` returns it.

    Attributes
    ----------
    k : float
        The Laplace smoothing constant.
    messages : dict
        The number of training messages of each label.
    tokens : int
        The size of the vocabulary.
    ready : bool
        Whether there is enough mail for verdicts other than unsure.
    calibrated : bool
        Whether the score was calibrated on this model's own mail.
    refined : bool
        Whether the model has SVM weights.
    prior_variance : float or None
        The SVMs' regularisation constant, if the model has them.
    ham_cutoff, spam_cutoff : float
        A score below the first is ham, and a score from the second up is spam.
    added, removed : int
        How many messages have been added and removed since the last fit. A message whose label was
        changed counts as both.
    pruned : int
        How many tokens have been dropped.
    warnings : list of str
        What would most improve the model.
    tokenizer : int
        This is always 2.
    refit_due : bool
        Whether a refit would help.
    words_only : bool
        Whether the model counts only the body's words.
    format : int
        The format of the file that it was read from, or else the one that it would be saved in.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.info().messages
    {'ham': 52, 'spam': 48}
    """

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
    format: int


def summarise(model: Model, due: bool | None = None, has_journal: bool | None = None) -> Summary:
    """Describe a model.

    A caller that has opened the journal says whether a refit is `due`, and whether the journal is
    there. Otherwise both are worked out from the model, which may lack the journal's last examples.
    """
    added, removed = model.ledger.changes()
    if due is None:
        due = is_due(model)
    if has_journal is None:
        has_journal = bool(model.journal.id)
    return Summary(
        k=model.k,
        messages=model.counts.messages,
        tokens=len(model.counts.vocabulary),
        ready=can_judge(model.counts.messages),
        calibrated=model.calibrated,
        refined=model.svm is not None,
        prior_variance=model.svm.variance if model.svm else None,
        ham_cutoff=model.cutoffs.ham,
        spam_cutoff=model.cutoffs.spam,
        added=added,
        removed=removed,
        pruned=model.pruned,
        warnings=_warnings(model, 0 if has_journal else added + removed, due),
        tokenizer=_TOKENIZER_VERSION,
        refit_due=due,
        words_only=model.tokenizer.words_only,
        format=model.file_format or VERSION,
    )


def label_noise_warnings(count: int) -> list[str]:
    """Return a warning if the last refit found `count` examples that seem to be mislabelled."""
    if not count:
        return []
    examples = f"{plural(count, 'training example')} {'looks' if count == 1 else 'look'}"
    return [f"{examples} wrong, by the last refit: nbspam audit lists the worst."]


def _warnings(model: Model, changes_without_journal: int, refit_due: bool) -> list[str]:
    messages = model.counts.messages
    total = sum(messages.values())
    too_few = ", ".join(f"{n} {label}" for label, n in messages.items() if n < ENOUGH_MESSAGES)
    if not can_judge(messages):
        return [
            f"Too little mail ({too_few or 'none'}): every verdict is unsure until the model has "
            f"{LEAST_MESSAGES} spam and {LEAST_MESSAGES} other messages."
        ]

    warnings = []
    rarest = min(messages, key=lambda label: messages[label])
    if too_few:
        warnings.append(
            f"Too little mail for firm verdicts ({too_few}): "
            f"aim for {ENOUGH_MESSAGES} or more messages of each label."
        )
    elif messages[rarest] < _LEAST_LABEL_SHARE * total:
        warnings.append(f"Too little {rarest} beside the rest: more of it would help most.")
    if refit_due:
        warnings.append("A refit is due: run nbspam refit, to fit k and the scores to this mail.")
    elif SPAM in messages and not model.calibrated:
        warnings.append("Scores use a cautious built-in calibration: train fits one to your mail.")
    elif model.calibrated and changes_without_journal > total / 3:
        warnings.append("Much has changed since training: train again to refit k and the scores.")
    return warnings
