"""The model as `sort` uses it. Lessons go to the journal, and the model follows once a run."""

import os
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from nbspam.errors import BadDataError
from nbspam.sorting import state
from nbspam.sorting.outcome import Listener
from nbspam.sorting.rules import SORT
from nbspam.store import pairing
from nbspam.store.journal import Journal, Said
from nbspam.store.records import Record
from nbspam.verdict.readiness import lacking

# A run with nothing new loads no model, and so imports nothing that scores.
if TYPE_CHECKING:
    from nbspam.api.classifier import Classifier
    from nbspam.verdict.scoring import Result


class SortingModel:
    """The model at `path`, which need not exist yet."""

    def __init__(self, path: str, journal: Journal) -> None:
        self._path = path
        self._journal = journal
        self.is_new = not os.path.exists(path)
        if not self.is_new and self.is_stale():
            # Before anything is written, in case the journal is another model's.
            pairing.open_journal(path, self._classifier.model).close()

    @cached_property
    def _classifier(self) -> "Classifier":
        from nbspam.api.classifier import load

        return load(self._path)

    def stamp(self) -> str:
        """Changes whenever the model or its lessons do."""
        with suppress(FileNotFoundError):
            file = os.stat(self._path)
            return f"{file.st_ino} {file.st_size} {file.st_mtime_ns} {self._journal.last_entry}"
        return ""

    def is_stale(self) -> bool:
        """Whether it may lack lessons, or be due for a refit."""
        return not state.has_stamp(self._journal, self.stamp())

    def teach(self, record: Record, label: str) -> bool:
        """Record a lesson. False if the message had that label already."""
        from nbspam.api.teaching import stock

        taught = self._journal.find(record.identity)
        said = Said()
        if not self.is_new and (not taught or taught.label != label) and not self.lacks():
            said = Said(*self.judge(record.packed)[:2])
        return stock(self._journal, [(record, label)], SORT, said)[0] != "known"

    def judge(self, packed: bytes) -> "Result":
        """The verdict on a message's packed features."""
        return self._classifier.classify_features(self._journal.unpack(packed))

    def lacks(self) -> dict[str, int]:
        """How many more messages of each label it needs before it can judge."""
        return lacking(self._classifier.model.counts.messages)

    def catch_up(self, listener: Listener, jobs: int | None) -> bool:
        """Bring the saved model up to date with the journal. True if that took a refit."""
        from nbspam.api import classifier, refitting

        was_fitted = not self.is_new and self._classifier.model.calibration is not None
        self.__dict__.pop("_classifier", None)
        messages = self._journal.messages()
        if self.is_new:
            self._journal.choices = self._journal.choices._replace(refine=True)
        refit = None
        if not lacking(messages):
            try:
                with listener.progress("Fitting the model", sum(messages.values())) as progress:
                    refit = refitting.refit(self._path, if_due=True, jobs=jobs, progress=progress)
            except BadDataError as error:
                listener.note(f"The model was not refitted: {error}.")
        if refit:
            self._classifier = refit.classifier
            if not was_fitted:
                listener.trained(refit)
        else:
            with classifier.edit(self._path, create=True) as edited:
                edited.changed = self.is_new
            self._classifier = edited
            for note in [] if self.is_new else edited.notes:
                listener.note(note)
        self.is_new = False
        return refit is not None
