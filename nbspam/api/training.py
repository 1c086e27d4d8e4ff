"""Labelled mail to a model and its journal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from nbspam.api.classifier import Classifier
from nbspam.errors import BadDataError
from nbspam.learning import syncing
from nbspam.model.model import Choices
from nbspam.sources import advice
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import InputCount, Scan
from nbspam.store.journal import Journal
from nbspam.store.records import TRAIN
from nbspam.tokenizer import Tokenizer
from nbspam.training import corpus, fitting, periods, sweep
from nbspam.training.fitting import Sweep
from nbspam.training.metrics import Rate
from nbspam.training.splits import Splitting
from nbspam.training.sweep import SweepRow
from nbspam.util.grouping import Progress

Pruning = tuple[int | None, int | None]  # as for `Classifier.prune`


@dataclass
class Training:
    """A model fitted on all the mail given, not yet saved, and how that went."""

    classifier: Classifier
    notes: list[str]
    expected: dict[str, Rate] | None  # ham_lost, spam_caught and unsure, on held-out mail
    inputs: Sequence[InputCount]


@dataclass
class Tuning:
    """A row for each k tried, and a model with the best, which is fitted when first asked for."""

    rows: list[SweepRow]
    best: SweepRow
    test: SweepRow | None  # the winner on the test part, if one was held back
    notes: list[str]
    _fit: Callable[[], Training] = field(repr=False, compare=False)

    @cached_property
    def training(self) -> Training:
        """The model of all the mail, and what to expect of it."""
        training = self._fit()
        del self._fit  # which holds the whole corpus
        return training

    @property
    def classifier(self) -> Classifier:
        """The model of all the mail."""
        return self.training.classifier

    def table(self) -> list[dict[str, object]]:
        """A row for each k, with the best one marked."""
        return [{**row._asdict(), "best": row == self.best} for row in self.rows]

    def __getstate__(self) -> dict[str, Any]:
        return {"training": self.training, **vars(self)}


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
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Training:
    """Fit a model. Without `k`, choose it as `tune_k` does by default.

    Unless `refine` says otherwise, the score is refined, but not for `words_only`.
    """
    refine = not words_only if refine is None else refine
    choices = Choices(k, refine, ham_cutoff, spam_cutoff, max_ham_loss, seed, *pruning)
    mail = _Corpus(inputs, words_only, choices, journal, jobs, progress)
    return mail.fit(choices, mail.notes)


def tune_k(
    inputs: Data,
    grid: Sequence[float] = sweep.DEFAULT_GRID,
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
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Tokenize once, and try each k on held-out mail. `train`'s options shape the model."""
    splitting, grid = splitting or Splitting(), list(grid)
    refine = not words_only if refine is None else refine
    choices = Choices(None, refine, ham_cutoff, spam_cutoff, max_ham_loss, splitting.seed, *pruning)
    fitting.check_sweep(grid, splitting, metric)
    mail = _Corpus(inputs, words_only, choices, journal, jobs, progress)
    found = fitting.tune(mail.matrix, grid, splitting, metric, jobs)
    fit = partial(mail.fit, choices._replace(k=found.best.k), [], found)
    return Tuning(found.rows, found.best, found.test, found.notes + mail.notes, fit)


class _Corpus:
    def __init__(
        self,
        inputs: Data,
        words_only: bool,
        choices: Choices,
        with_journal: bool,
        jobs: int | None,
        progress: Progress | None,
    ) -> None:
        fitting.check_choices(choices)
        self._tokenizer, self._jobs, self._scan = (
            Tokenizer(words_only),
            jobs,
            Scan(need_labels=True),
        )
        self._journal = Journal().start(self._tokenizer) if with_journal else None
        items, keep = as_inputs(inputs).read(self._scan), None
        if self._journal:
            keep = partial(self._journal.learn, TRAIN)
        self.matrix = corpus.from_mail(items, self._tokenizer, keep, choices.refine, jobs, progress)
        if len(self.matrix.labels) < 2:
            raise BadDataError(
                f"training needs two labels, and all this mail is {self.matrix.labels[0]}",
                "give both --spam and --ham",
            )
        warnings = advice.warnings(self._scan) + periods.advice_on(self.matrix).notes
        self.notes = self._scan.notes() + warnings

    def fit(self, choices: Choices, notes: list[str], found: Sweep | None = None) -> Training:
        fitted = fitting.fit(self.matrix, self._tokenizer, choices, self._jobs, found)
        classifier = Classifier(fitted.model)
        classifier.journal = journal = self._journal
        if journal:
            journal.choices = choices
            fitted.model.journal = syncing.place_in(journal, journal.last_entry)
        return Training(classifier, fitted.notes + notes, fitted.expected, self._scan.counts)
