"""`refit`, which fits a saved model again from its journal."""

import os
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from nbspam.api import summary
from nbspam.api.classifier import Classifier
from nbspam.learning import refitting
from nbspam.sources import StrPath
from nbspam.sources.scan import InputCount
from nbspam.store import journal_files, reading
from nbspam.util.grouping import Progress

# These import numpy, which a refit that is not due should not wait for.
if TYPE_CHECKING:
    from nbspam.training.forecast import Forecast
    from nbspam.training.metrics import Rate


@dataclass
class Refit:
    """The result of `refit`.

    Attributes
    ----------
    classifier : Classifier
        The model as it was saved.
    notes : list of str
        Remarks for the user.
    expected : dict of str to Rate, or None
        As in `Training`.
    expired : int
        The number of messages that `expire` dropped.
    backup : str or None
        Where the old model is kept.
    inputs : list of InputCount
        How many counted messages of each label came from `train`, `sort`, and so on.
    set_aside : int
        The number of examples of implicit feedback that were excluded as label noise.
    held_back : list of str
        The folders that were excluded as a whole, because they seem to be mostly spam.
    look_wrong : int
        The number of counted examples whose held-out score is very sure of the other label.
    held_out : Forecast or None
        The held-out scores, which show what to expect of other cut-offs.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("model.joblib")
    >>> nbspam.refit("model.joblib").backup
    'model.before-refit.joblib'
    """

    classifier: Classifier
    notes: list[str]
    expected: "dict[str, Rate] | None" = None
    expired: int = 0
    backup: str | None = None
    inputs: list[InputCount] = field(default_factory=list)
    set_aside: int = 0
    held_back: list[str] = field(default_factory=list)
    look_wrong: int = 0
    held_out: "Forecast | None" = None


def refit(
    path: StrPath | None = None,
    *,
    expire: float | None = None,
    k: float | None = None,
    refine: bool | None = None,
    ham_cutoff: float | None = None,
    spam_cutoff: float | None = None,
    max_ham_loss: float | None = None,
    if_due: bool = False,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Refit | None:
    """Choose k, fit the SVMs and calibrate the score again, from a model's journal, and save it.

    All that the model has learned is kept, including what it learns while this runs.

    Parameters
    ----------
    path : str or path, optional
        As for `load`. A model that is lost or damaged is made again from its journal.
    expire : float, optional
        First drop the mail that is older than this many days, except each label's newest 200.
    k, refine, ham_cutoff, spam_cutoff, max_ham_loss : optional
        As for `train`. Each replaces the earlier choice, for later refits too. A model without a
        journal cannot be refitted, but takes new cut-offs.
    if_due : bool, default False
        Do nothing unless a refit is due or a choice has changed.
    jobs, progress : optional
        As for `train`.

    Returns
    -------
    Refit or None
        None only with `if_due`, if no refit is due or another process is already making it.

    Raises
    ------
    NbspamError
        If the journal is missing or damaged, or has too little mail to fit.

    Examples
    --------
    >>> import nbspam
    >>> nbspam.train(nbspam.Inputs(["data/sample/labelled"])).classifier.save("model.joblib")
    >>> nbspam.refit("model.joblib", if_due=True) is None
    True
    >>> nbspam.refit("model.joblib", spam_cutoff=0.9).classifier.info().spam_cutoff
    0.9
    """
    path = reading.model_path(path)
    request = refitting.Request(
        expire=expire,
        k=k,
        refine=refine,
        ham_cutoff=ham_cutoff,
        spam_cutoff=spam_cutoff,
        max_ham_loss=max_ham_loss,
    )
    if request.sets_only_cutoffs() and not journal_files.is_there(path):
        model = refitting.set_cutoffs(path, request)
        note = "The model has no journal, so it has the new cut-offs but was not refitted."
        return Refit(Classifier(model, os.path.abspath(path)), [note])

    run = refitting.refit_if_due if if_due else refitting.refit
    installed = run(path, request, jobs, progress)
    if installed is None:
        return None
    fit, fitted = installed.fit, installed.fit.fitted
    counted = Counter(
        (example.learned_by, example.label) for example in fit.examples if not example.excluded
    )
    notes = fitted.notes + summary.label_noise_warnings(fitted.look_wrong)
    if fit.had_strayed:
        notes.append("The old model did not hold the same mail as its journal. The new one does.")
    return Refit(
        classifier=Classifier(fitted.model, os.path.abspath(path)),
        notes=notes,
        expected=fitted.expected,
        expired=installed.expired,
        backup=installed.backup,
        inputs=[InputCount(by, label, count) for (by, label), count in sorted(counted.items())],
        set_aside=sum(1 for example in fit.examples if example.excluded and not example.reporter),
        held_back=fit.held_back,
        look_wrong=fitted.look_wrong,
        held_out=fitted.held_out,
    )
