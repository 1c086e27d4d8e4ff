"""The steps that `train` and `tune-k` share: read labelled mail once, and fit a model to it."""

from contextlib import ExitStack
from functools import partial

from nbspam.errors import BadDataError
from nbspam.model.model import Choices
from nbspam.sources import advice
from nbspam.sources.memory import Data, as_inputs
from nbspam.sources.scan import Scan
from nbspam.store.journal import Journal
from nbspam.store.records import TRAIN
from nbspam.tokenizer import Tokenizer
from nbspam.training import corpus, fitting, periods
from nbspam.training.fitting import Fitted
from nbspam.util.grouping import Progress


class LabelledMail:
    """Labelled mail, tokenized into a `matrix`, and `with_journal` into a temporary `journal` too.

    Raises BadDataError if the mail has only one label.
    """

    def __init__(
        self,
        inputs: Data,
        tokenizer: Tokenizer,
        *,
        with_ngrams: bool,
        with_journal: bool,
        jobs: int | None,
        progress: Progress | None,
    ) -> None:
        self._tokenizer = tokenizer
        self._jobs = jobs
        self.journal = Journal().start(tokenizer) if with_journal else None
        keep = partial(self.journal.learn, TRAIN) if self.journal else None
        scan = Scan(need_labels=True)
        items = as_inputs(inputs).read(scan)
        # With a commit after each batch, SQLite would write most of its indexes again each time.
        with ExitStack() as stack:
            if self.journal:
                stack.enter_context(self.journal.transaction())
                stack.enter_context(self.journal.indexes_rebuilt("lessons"))
            self.matrix = corpus.from_mail(items, tokenizer, keep, with_ngrams, jobs, progress)
        if len(self.matrix.labels) < 2:
            raise BadDataError(
                f"training needs two labels, and all this mail is {self.matrix.labels[0]}",
                "give both --spam and --ham",
            )
        self.input_counts = scan.counts
        self.notes = scan.notes() + advice.warnings(scan) + periods.advice_on(self.matrix).notes

    def fit(self, choices: Choices) -> Fitted:
        """Fit a model to all the mail, and tie it to the journal."""
        fitted = fitting.fit(self.matrix, self._tokenizer, choices, self._jobs)
        if self.journal:
            self.journal.choices = choices
            fitted.model.journal = self.journal.place(fitted_row_id=self.journal.last_row_id)
        return fitted
