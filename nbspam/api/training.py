"""`train` and `tune_k`, which make a model and its journal from labelled mail."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Real
from typing import Any

from nbspam.api.classifier import Classifier
from nbspam.model.model import Choices
from nbspam.sources.memory import Data, WrongTypeError, as_inputs
from nbspam.sources.scan import InputCount
from nbspam.tokenizer import Tokenizer
from nbspam.training import fitting
from nbspam.training.labelled_mail import LabelledMail
from nbspam.training.metrics import Rate
from nbspam.training.options import DEFAULT_GRID, Splitting, SweepRow, check_choices, check_sweep
from nbspam.util.grouping import Progress

Pruning = tuple[int | None, int | None]  # `min_count` and `max_tokens` of `Classifier.prune`


@dataclass
class Training:
    """The result of `train`.

    Attributes
    ----------
    classifier : Classifier
        The model of all the mail. It has not been saved yet.
    notes : list of str
        Remarks for the user, such as that some mail was skipped.
    expected : dict of str to Rate, or None
        The rates of verdicts on held-out mail: "ham_lost" (false positives), "spam_caught" and
        "unsure". None if there was too little mail to hold any out, or no label is spam.
    inputs : sequence of InputCount
        How many messages each input had.

    Examples
    --------
    >>> import nbspam
    >>> sorted(nbspam.train(nbspam.Inputs(["data/sample/labelled"])).expected)
    ['ham_lost', 'spam_caught', 'unsure']
    """

    classifier: Classifier
    notes: list[str]
    expected: dict[str, Rate] | None
    inputs: Sequence[InputCount]


@dataclass
class Tuning:
    """The result of `tune_k`.

    Attributes
    ----------
    rows : list of SweepRow
        The validation results of each k, the smallest k first.
    best : SweepRow
        The row that won.
    test : SweepRow or None
        The best k's results on the test part, if one was held out.
    notes : list of str
        Remarks for the user.

    Examples
    --------
    >>> import nbspam
    >>> tuning = nbspam.tune_k(nbspam.Inputs(["data/sample/labelled"]), [0.1, 1])
    >>> tuning.classifier.info().k == tuning.best.k
    True
    """

    rows: list[SweepRow]
    best: SweepRow
    test: SweepRow | None
    notes: list[str]
    _fit: Callable[[], Training] = field(repr=False, compare=False)

    @cached_property
    def training(self) -> Training:
        """The `Training` of all the mail with the best k. It is computed once, on first use."""
        training = self._fit()
        del self._fit  # it holds the whole corpus in memory
        return training

    @property
    def classifier(self) -> Classifier:
        """The classifier of `training`."""
        return self.training.classifier

    def table(self) -> list[dict[str, object]]:
        """Return the rows as dictionaries, for `to_frame`.

        Returns
        -------
        list of dict
            The fields of each row, and "best", which is true for one of them.

        Examples
        --------
        >>> import nbspam
        >>> tuning = nbspam.tune_k(nbspam.Inputs(["data/sample/labelled"]), [0.1, 1])
        >>> [row["k"] for row in tuning.table()]
        [0.1, 1.0]
        """
        return [{**row._asdict(), "best": row == self.best} for row in self.rows]

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the fitted model in place of the corpus."""
        return {
            "rows": self.rows,
            "best": self.best,
            "test": self.test,
            "notes": self.notes,
            "training": self.training,
        }


def train(
    inputs: Data,
    k: float | None = None,
    *,
    refine: bool | None = None,
    ham_cutoff: float | None = None,
    spam_cutoff: float | None = None,
    max_ham_loss: float | None = None,
    words_only: bool = False,
    journal: bool = True,
    seed: int = 0,
    pruning: Pruning = (None, None),
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    spam_label: object = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Training:
    """Fit a model to labelled mail. Nothing is saved until `Classifier.save`.

    Parameters
    ----------
    inputs : Inputs, DataFrame or iterable of (message, label)
        The labelled mail.
    k : float, optional
        The constant of Laplace smoothing. By default it is chosen as `tune_k` would.
    refine : bool, optional
        Whether the score also uses linear SVMs. By default it does, unless `words_only`.
    ham_cutoff, spam_cutoff : float, optional
        Scores below the first get the verdict ham, and scores from the second up get spam.
    max_ham_loss : float, optional
        In place of `spam_cutoff`: choose the cut-off with at most this false positive rate on
        held-out mail.
    words_only : bool, default False
        Use only plain words as tokens, as a textbook does.
    journal : bool, default True
        Keep the examples in a journal, which `refit`, `report` and `nbspam sort` need.
    seed : int, default 0
        The seed of the split for cross-validation.
    pruning : (int or None, int or None), optional
        The `min_count` and `max_tokens` of `Classifier.prune`. By default nothing is dropped.
    text_column, label_column, spam_label : optional
        How to read a table or a DataFrame, as for `Inputs`.
    jobs : int, optional
        The number of worker processes for a large job. The default is one a core, up to 8.
    progress : callable, optional
        Called as `progress(n)` whenever `n` more messages have been read.

    Returns
    -------
    Training

    Raises
    ------
    NbspamError
        If an option is out of range, an input cannot be read, or the mail has only one label.

    Examples
    --------
    >>> import nbspam
    >>> training = nbspam.train([("win a free prize", "spam"), ("lunch at noon?", "ham")], k=1)
    >>> training.classifier.classify("a free prize").label
    'spam'
    """
    if k is not None:
        _refuse_labels_for_k([k])
    min_count, max_tokens = pruning
    choices = Choices(
        k=k,
        refine=not words_only if refine is None else refine,
        ham_cutoff=ham_cutoff,
        spam_cutoff=spam_cutoff,
        max_ham_loss=max_ham_loss,
        seed=seed,
        min_count=min_count,
        max_tokens=max_tokens,
    )
    check_choices(choices)
    mail = LabelledMail(
        as_inputs(inputs, text_column, label_column, spam_label),
        Tokenizer(words_only),
        with_ngrams=choices.refine,
        with_journal=journal,
        jobs=jobs,
        progress=progress,
    )
    training = _fit(mail, choices)
    training.notes += mail.notes
    return training


def tune_k(
    inputs: Data,
    grid: Sequence[float] = DEFAULT_GRID,
    splitting: Splitting | None = None,
    *,
    metric: str = "log_loss",
    refine: bool | None = None,
    ham_cutoff: float | None = None,
    spam_cutoff: float | None = None,
    max_ham_loss: float | None = None,
    words_only: bool = False,
    journal: bool = True,
    pruning: Pruning = (None, None),
    text_column: str | Sequence[str] | None = None,
    label_column: str | None = None,
    spam_label: object = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Compare values of the smoothing constant k on held-out mail. The mail is tokenized once.

    Parameters
    ----------
    inputs : Inputs, DataFrame or iterable of (message, label)
        The labelled mail.
    grid : sequence of float, optional
        The values to try. The default is 0.0001, 0.0003, 0.001, and so on up to 10.
    splitting : Splitting, optional
        How to hold mail out. The default is five-fold cross-validation.
    metric : str, default "log_loss"
        The field of the rows by which the best is chosen.
    refine, ham_cutoff, spam_cutoff, max_ham_loss, journal, pruning : optional
        As for `train`. They apply to `Tuning.classifier`.
    words_only, text_column, label_column, spam_label, jobs, progress : optional
        As for `train`.

    Returns
    -------
    Tuning

    Raises
    ------
    NbspamError
        For the reasons that `train` does, or if there is too little mail to split as asked.

    Examples
    --------
    >>> import nbspam
    >>> mail = nbspam.Inputs(["data/sample/labelled"])
    >>> tuning = nbspam.tune_k(mail, [0.01, 0.1, 1], nbspam.Splitting(folds=3))
    >>> [row.k for row in tuning.rows]
    [0.01, 0.1, 1.0]
    """
    splitting, grid = splitting or Splitting(), list(grid)
    _refuse_labels_for_k(grid)
    min_count, max_tokens = pruning
    choices = Choices(
        refine=not words_only if refine is None else refine,
        ham_cutoff=ham_cutoff,
        spam_cutoff=spam_cutoff,
        max_ham_loss=max_ham_loss,
        seed=splitting.seed,
        min_count=min_count,
        max_tokens=max_tokens,
    )
    check_sweep(grid, splitting, metric)
    check_choices(choices)
    mail = LabelledMail(
        as_inputs(inputs, text_column, label_column, spam_label),
        Tokenizer(words_only),
        with_ngrams=choices.refine,
        with_journal=journal,
        jobs=jobs,
        progress=progress,
    )
    result = fitting.tune(mail.matrix, grid, splitting, metric, jobs, choices)
    fit_best = partial(_fit, mail, choices._replace(k=result.best.k))
    return Tuning(result.rows, result.best, result.test, result.notes + mail.notes, fit_best)


def _refuse_labels_for_k(values: Sequence[object]) -> None:
    """Explain the mistake in a call such as `train(X, y)`, where the labels are taken for k."""
    if not all(isinstance(value, Real) for value in values):
        raise WrongTypeError(
            "the second argument is for k, and cannot be the labels",
            "give (message, label) pairs such as zip(X, y), "
            "or use nbspam.sklearn.SpamClassifier().fit(X, y)",
        )


def _fit(mail: LabelledMail, choices: Choices) -> Training:
    fitted = mail.fit(choices)
    classifier = Classifier(fitted.model)
    classifier.use_journal(mail.journal)
    return Training(classifier, list(fitted.notes), fitted.expected, mail.input_counts)
