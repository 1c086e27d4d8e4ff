"""The model as `sort` uses it. Lessons go to the journal, and the model follows once a run."""

import os
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from nbspam.errors import BadDataError
from nbspam.model import sender_rules
from nbspam.model.readiness import lacking
from nbspam.sorting.outcome import Listener, Tally
from nbspam.sorting.placing import Opinion
from nbspam.sorting.rules import ToLearn
from nbspam.store import journal_files
from nbspam.store.journal import Journal
from nbspam.store.records import SORT, MessageRecord, NewExample

# A run with nothing new loads no model, and so imports nothing that scores.
if TYPE_CHECKING:
    from nbspam.api.classifier import Classifier

# So many at once may be a folder of spam, or wanted mail of a new kind. Only a refit can tell.
_MANY_DISPUTED = 20


class SortingModel:
    """The model at `path`, which need not exist yet."""

    def __init__(self, path: str, journal: Journal, spam_cutoff: float | None) -> None:
        self._path = path
        self.journal = journal
        self._spam_cutoff = spam_cutoff
        self._aside: set[bytes] | None = None  # before this run changed anything
        self._taught: set[bytes] = set()  # by this run
        self._disputed = 0  # lessons set aside since the model last caught up
        self.is_new = not os.path.exists(path)
        if not self.is_new and self.is_stale():
            # Before anything is written, in case the journal is another model's.
            journal_files.open_journal(path, self._classifier.model).close()

    @cached_property
    def _classifier(self) -> "Classifier":
        from nbspam.api.classifier import load

        return load(self._path, spam_cutoff=self._spam_cutoff)

    def stamp(self, revision: str | None = None) -> str:
        """Changes whenever the model's file, its lessons or the user's entries do."""
        with suppress(FileNotFoundError):
            file, listed = os.stat(self._path), sender_rules.stamp(self.journal.sender_rules)
            return f"{file.st_ino} {file.st_mtime_ns} {revision or self.journal.revision} {listed}"
        return ""

    def own_stamp(self) -> str:
        """The stamp without what another run has taught since the model caught up."""
        return self.stamp(self._classifier.model.journal.revision)

    def is_stale(self) -> bool:
        """Whether it may lack lessons, or be due for a refit."""
        return not self.journal.value(
            "SELECT 1 FROM sort_mailboxes WHERE model_stamp = ?", [self.stamp()]
        )

    def teach(self, record: MessageRecord, teach: ToLearn, is_filed: bool) -> bool:
        """Record a lesson. False if the message had that label already."""
        self._remember_aside()
        journal, lesson = self.journal, NewExample(record, teach.label, None, None, teach.implicit)
        known = journal.find(record.identity)
        is_news = not known or known.label != teach.label or (known.implicit and not teach.implicit)
        if is_news and not self.is_new and not self.lacks():
            verdict, score, _ = self.judge(record)
            lesson = lesson._replace(verdict=verdict, score=score)
        if journal.learn(SORT, [lesson._replace(filed=is_filed)]) == ["known"]:
            return False
        self._taught.add(record.identity)
        self._disputed += bool((taught := journal.find(record.identity)) and taught.is_excluded)
        return True

    def judge(self, record: MessageRecord) -> Opinion:
        """What the model says of a message."""
        result, is_corrected = self._classifier.judge(record)
        return Opinion(result.verdict, result.score or 0, is_corrected)

    def is_foreign(self, record: MessageRecord) -> bool:
        """Whether the model has met no ham in a message's language."""
        from nbspam.model.language import is_foreign

        return is_foreign(self._classifier.model, self.journal.unpack(record.packed))

    def lacks(self) -> dict[str, int]:
        """How many more messages of each label it needs before it can judge."""
        return lacking(self._classifier.model.counts.messages)

    def catch_up(self, listener: Listener, tally: Tally, jobs: int | None) -> None:
        """Bring the saved model up to date with the journal, by a refit if one is due."""
        from nbspam.api import classifier, refitting

        journal, held_back = self.journal, self.journal.held_back
        excluded = self._remember_aside()
        was_fitted = not self.is_new and self._classifier.model.calibrated
        if not self.is_new and journal_files.has_strayed(self._classifier.model, journal):
            listener.note(
                f"{self._path} and its journal are of different ages, as if one had been restored. "
                "The model is made again from the journal."
            )
        vars(self).pop("_classifier", None)
        messages = journal.messages()
        refit, if_due, self._disputed = None, self._disputed < _MANY_DISPUTED, 0
        if not lacking(messages):
            try:
                total = sum(messages.values()) + len(journal.set_aside())
                with listener.progress("Fitting the model", total) as progress:
                    refit = refitting.refit(self._path, if_due=if_due, jobs=jobs, progress=progress)
            except BadDataError as error:
                listener.note(f"The model was not refitted: {error}.")
        if refit:
            self._classifier = refit.classifier
            tally.refitted = tally.had_work = True
            if not was_fitted:
                listener.trained(refit)
        else:
            with classifier.edit(self._path, create=True, journal=journal) as edited:
                edited.changed = self.is_new
            self._classifier = edited
            for note in [] if self.is_new else edited.notes:
                listener.note(note)
        self._classifier.override_cutoffs(spam=self._spam_cutoff)
        self.is_new = False
        now_aside = {lesson.identity: lesson.label for lesson in journal.set_aside()}
        tally.set_aside = len(now_aside.keys() - excluded)
        tally.not_counted = Counter(now_aside[each] for each in now_aside.keys() & self._taught)
        for source in sorted(set(journal.held_back) - set(held_back)):
            listener.note(
                f"Held back {source}, which looks like mostly spam, so it is not learned as ham. "
                "If it is spam, name it with --spam-folder; if not, see nbspam audit."
            )

    def _remember_aside(self) -> set[bytes]:
        if self._aside is None:
            self._aside = {lesson.identity for lesson in self.journal.set_aside()}
        return self._aside
