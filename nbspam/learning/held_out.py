"""Fit models to a journal without some messages, in order to score those messages fairly."""

from collections.abc import Sequence

import numpy as np

from nbspam.labels import HAM
from nbspam.learning import syncing
from nbspam.model.model import Model
from nbspam.store.journal import COUNTED, Journal
from nbspam.store.records import MessageRecord
from nbspam.training import corpus, fitting
from nbspam.training.matrix import Matrix, batch_of


class HeldOutFits:
    """Makes each model as a refit would, so its verdicts have all the saved model's safeguards."""

    def __init__(self, journal: Journal, jobs: int | None) -> None:
        self._journal = journal
        self._jobs = jobs
        self._examples = journal.examples(COUNTED)
        self._groups = corpus.from_journal(journal, self._examples, False, jobs, None).groups

    def with_copies(self, records: Sequence[MessageRecord]) -> set[bytes]:
        """Return the identities of some messages, and of their copies in the journal."""
        batches = (batch_of([HAM], [self._journal.unpack(r.packed)], [""]) for r in records)
        is_copy = np.isin(self._groups, Matrix(batches).groups)
        copies = {self._examples[row].identity for row in np.flatnonzero(is_copy)}
        return copies | {record.identity for record in records}

    def fit_without(self, identities: set[bytes]) -> Model:
        """Return a model of all the other examples, which must include both spam and ham."""
        journal, choices = self._journal, self._journal.choices
        examples = [
            example for example in journal.examples(COUNTED) if example.identity not in identities
        ]
        matrix = corpus.from_journal(journal, examples, choices.refine, self._jobs, None)
        model = fitting.fit(matrix, journal.tokenizer, choices, self._jobs).model
        syncing.add_corrections(model, journal, examples)
        return model
