"""A scikit-learn estimator. It needs the extra `nbspam[sklearn]`."""

from typing import Any, Self

import numpy as np
import pandas
from numpy.typing import NDArray
from scipy.special import logit

from nbspam import labels
from nbspam.api.training import train
from nbspam.errors import UsageError
from nbspam.model.scoring import Result
from nbspam.sources import StrPath
from nbspam.sources.memory import as_inputs
from nbspam.sources.scan import Scan
from nbspam.sources.tables.label_column import LabelColumn

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "nbspam.sklearn needs scikit-learn; add it with 'pip install scikit-learn'", name=error.name
    ) from error

# Probabilities are kept this far from 0 and 1, so that their log odds are finite.
_EPSILON = 1e-15


class SpamClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """nbspam's model as a scikit-learn classifier, which does its own tokenizing.

    `X` is a list, array or Series of texts (`str`) or raw mail (`bytes`), or a DataFrame that is
    read as a table. `y` may be "ham" and "spam", 0 and 1, booleans, or any other labels.

    Parameters
    ----------
    k : float, optional
        The smoothing strength, which is `alpha` in `BernoulliNB`. By default it is chosen by
        cross-validation within `fit`.
    refine : bool, optional
        Whether the score uses linear SVMs, or naive Bayes alone. The default is to use them,
        unless `words_only` is true.
    words_only : bool, default False
        Use only the words of the body as tokens.
    ham_cutoff, spam_cutoff : float, optional
        The cut-offs for `verdicts`, and for a saved model. They do not affect `predict`.
    text_column : str or list of str, optional
        The columns that hold the text, if `X` is a DataFrame and that is not clear.
    spam_label : optional
        The value in `y` that means spam, if that is not clear.
    journal : bool, default True
        Keep each training example's tokens, so that a saved model can be corrected and refitted.
        Fitting is quicker without.
    random_state : int, default 0
        The seed for the cross-validation within `fit`.
    n_jobs : int, optional
        The number of worker processes for large inputs. None means 1, and -1 one for each core.

    Attributes
    ----------
    classes_ : ndarray
        The distinct values of `y`, sorted.
    classifier_ : nbspam.Classifier
        The fitted model.

    Examples
    --------
    >>> import pandas
    >>> from nbspam.sklearn import SpamClassifier
    >>> table = pandas.read_csv("data/sample/texts.csv")
    >>> model = SpamClassifier(k=0.1).fit(table.text, table.label)
    >>> model.predict(["claim your free prize now", "see you at lunch"]).tolist()
    ['spam', 'ham']
    """

    def __init__(
        self,
        k: float | None = None,
        *,
        refine: bool | None = None,
        words_only: bool = False,
        ham_cutoff: float | None = None,
        spam_cutoff: float | None = None,
        text_column: str | list[str] | None = None,
        spam_label: object = None,
        journal: bool = True,
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.k = k
        self.refine = refine
        self.words_only = words_only
        self.ham_cutoff = ham_cutoff
        self.spam_cutoff = spam_cutoff
        self.text_column = text_column
        self.spam_label = spam_label
        self.journal = journal
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the messages `X` with the labels `y`, and return the estimator.

        Raises an `NbspamError` if there are not two labels, or if it is unclear which is spam.
        """
        messages = self._messages(X)
        targets = column_or_1d(y)
        check_consistent_length(messages, targets)
        self.classes_, class_numbers = np.unique(targets, return_inverse=True)
        self._labels = self._labels_of_classes(column_name=str(getattr(y, "name", None) or ""))
        examples = [
            (message, self._labels[number])
            for message, number in zip(messages, class_numbers, strict=True)
        ]
        self.classifier_ = train(
            examples,
            k=None if self.k is None else float(self.k),
            refine=self.refine,
            words_only=self.words_only,
            ham_cutoff=self.ham_cutoff,
            spam_cutoff=self.spam_cutoff,
            journal=self.journal,
            seed=self.random_state,
            jobs=self._jobs(),
        ).classifier
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the most probable class of each message.

        This calls a message spam from a score of 0.5. To avoid false positives, use `verdicts`.
        """
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each message's probability of each class, in the order of `classes_`.

        The probability of spam is the calibrated score. The other classes share the rest in
        proportion to their naive Bayes posteriors.
        """
        results = self._classify(X)
        # With k = 0 a posterior may be undefined, and with any k it may underflow to 0.
        posteriors = [
            [result.posteriors[label] or np.finfo(float).tiny for label in self._labels]
            for result in results
        ]
        probabilities = np.array(posteriors).reshape(len(results), len(self._labels))
        if labels.SPAM not in self._labels:
            return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))
        spam = self._labels.index(labels.SPAM)
        scores = np.array([result.score for result in results], float)
        probabilities[:, spam] = 0
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        probabilities *= (1 - scores)[:, None]
        probabilities[:, spam] = scores
        return probabilities

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Return the log odds of `classes_[1]`, or of every class if there are more than two."""
        log_odds = logit(np.clip(self.predict_proba(X), _EPSILON, 1 - _EPSILON))
        return np.asarray(log_odds[:, 1] if len(self.classes_) == 2 else log_odds)

    def verdicts(self, X: Any) -> NDArray[np.str_]:
        """Return the verdicts that the command line would give, such as "ham" or "unsure"."""
        return np.array([result.verdict for result in self._classify(X)])

    def save(self, path: StrPath | None = None, force: bool = False) -> None:
        """Write a model for the command line and `nbspam.load`, as `Classifier.save` does."""
        check_is_fitted(self, "classifier_")
        self.classifier_.save(path, force)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def _labels_of_classes(self, column_name: str) -> list[str]:
        """Return the model's label for each of `classes_`, such as "spam" for 1."""
        values = [str(value) for value in self.classes_]
        meanings = labels.Meanings(spam=None if self.spam_label is None else str(self.spam_label))
        column = LabelColumn(values, column_name, meanings, "y", spam_option="spam_label")
        names = [column.label(value, "y") for value in values]
        if len(set(names)) < len(names):
            raise UsageError(f"y spells one label in several ways: {values}", "use one spelling")
        return names

    def _messages(self, X: Any) -> list[bytes | str]:
        if getattr(X, "ndim", 1) == 2:
            X = pandas.DataFrame(X)
        return [item.content for item in as_inputs(X, self.text_column).read(Scan())]

    def _classify(self, X: Any) -> list[Result]:
        check_is_fitted(self, "classifier_")
        return self.classifier_.classify_many(self._messages(X), self._jobs())

    def _jobs(self) -> int | None:
        return None if self.n_jobs == -1 else self.n_jobs or 1
