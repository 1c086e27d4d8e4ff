"""The model as `sort` uses it. Examples go to the journal, and the saved model then catches up."""

import copy
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from nbspam.errors import BadDataError
from nbspam.labels import SPAM
from nbspam.mail.authentication import PASSED
from nbspam.mailboxes.roles import Role
from nbspam.model import sender_rules
from nbspam.model.origin import Origin
from nbspam.model.own_servers import OwnServers
from nbspam.model.readiness import lacking
from nbspam.sorting.outcome import Listener, Reporter
from nbspam.sorting.plan.placing import NEAR_CERTAIN, Opinion
from nbspam.sorting.readiness import Readiness, readiness_of
from nbspam.store import journal_files
from nbspam.store.journal import Journal
from nbspam.store.judged import Kept
from nbspam.store.records import SORT, MessageRecord, NewExample

# A run with nothing new loads no model, so all that scores is imported only where it is needed.
if TYPE_CHECKING:
    from nbspam.api.classifier import Classifier
    from nbspam.api.refitting import Refit
    from nbspam.learning.held_out import HeldOutFits

# So many excluded examples at once may be a folder of spam, or wanted mail of a new kind. Only a
# refit can tell which.
_MANY_EXCLUDED = 20


class SortingModel:
    """The model at `path`, which need not exist yet."""

    def __init__(self, path: str, journal: Journal, spam_cutoff: float | None) -> None:
        self._path = path
        self._journal = journal
        self._spam_cutoff = spam_cutoff
        self._loaded: Classifier | None = None
        self._fits: HeldOutFits | None = None
        self._can_score: bool | None = None
        self._readiness: Readiness | None = None
        self._excluded_at_start: set[bytes] | None = None
        self._learned: set[bytes] = set()  # The messages that this run has learned.
        self._newly_excluded = 0  # Since the model last caught up.
        self.is_new = not os.path.exists(path)
        if not self.is_new and self.is_stale():
            # Refuse another model's journal before anything is written to it.
            journal_files.open_journal(path, self._classifier().model).close()

    def _classifier(self) -> "Classifier":
        if self._loaded is None:
            from nbspam.api.classifier import load

            self._loaded = load(self._path, spam_cutoff=self._spam_cutoff)
        return self._loaded

    def stamp(self, revision: str | None = None) -> str:
        """Return a text that changes whenever the model's file, its examples or the rules do."""
        with suppress(FileNotFoundError):
            file, rules = os.stat(self._path), sender_rules.stamp(self._journal.sender_rules)
            return f"{file.st_ino} {file.st_mtime_ns} {revision or self._journal.revision} {rules}"
        return ""

    def own_stamp(self) -> str:
        """Return the stamp, ignoring what another run has learned since the model caught up."""
        return self.stamp(self._classifier().model.journal.revision)

    def is_stale(self) -> bool:
        """Whether the saved model may lack some examples, or be due for a refit."""
        find = "SELECT 1 FROM sort_mailboxes WHERE model_stamp = ?"
        return not self._journal.value(find, [self.stamp()])

    def can_score(self) -> bool:
        """Whether the model has enough mail of both labels to give a score. This loads no model."""
        if self._can_score is None:
            self._can_score = not self.is_new and not lacking(self._journal.messages())
        return self._can_score

    def readiness(self) -> Readiness:
        """Return how far the scores of the saved model can be trusted."""
        if self._readiness is None:
            fitted_up_to = 0 if self.is_new else self._classifier().model.journal.fitted_row_id
            self._readiness = readiness_of(self._journal, fitted_up_to)
        return self._readiness

    def without(self, records: Sequence[MessageRecord], jobs: int | None) -> "SortingModel":
        """Return a model that was trained on neither these messages nor their copies.

        It is only for judging them, and gives no score if too little other mail is left.
        """
        from nbspam.api.classifier import Classifier
        from nbspam.learning.held_out import HeldOutFits

        held_out = copy.copy(self)
        held_out._can_score = False
        if self.readiness().worst_place == Role.INBOX:
            return held_out
        self._fits = self._fits or HeldOutFits(self._journal, jobs)
        identities = self._fits.with_copies(records)
        held_out._readiness = readiness_of(self._journal, without=identities)
        if held_out._readiness.worst_place != Role.INBOX:
            held_out._loaded = Classifier(self._fits.fit_without(identities))
            held_out._loaded.override_cutoffs(spam=self._spam_cutoff)
            held_out._can_score = True
        return held_out

    def own_servers(self) -> OwnServers:
        """Return the servers whose authentication results are believed."""
        return OwnServers.of(self._classifier().model.counts)

    def judge(self, record: MessageRecord) -> Opinion:
        """Return the model's verdict on a message, and its score."""
        result, is_corrected = self._classifier().judge(record)
        return Opinion(result.verdict, result.score or 0, is_corrected)

    def opinion(self, content: Kept, authentication: int, has_many_authors: bool) -> Opinion:
        """Return all that the model has to say about where a message belongs."""
        from nbspam.model.language import is_foreign

        record = content.to_judge
        if has_many_authors:
            # Corrections may then apply for the same text, but not for the same sender or list.
            anonymous = Origin(authentication=Origin.decode(record.origin).authentication)
            record = record._replace(origin=anonymous.encode())
        opinion = self.judge(record)
        is_high = opinion.verdict == SPAM or opinion.score >= NEAR_CERTAIN
        if is_high and authentication == PASSED:
            features = self._journal.unpack(content.record.packed)
            return opinion._replace(is_foreign=is_foreign(self._classifier().model, features))
        return opinion

    def learn(self, record: MessageRecord, label: str, implicit: bool, is_filed: bool) -> bool:
        """Add a training example to the journal. Return False if it held that already."""
        journal = self._journal
        self._remember_excluded()
        example = NewExample(record, label, implicit=implicit, filed=is_filed)
        known = journal.find(record.identity)
        is_news = not known or known.label != label or (known.implicit and not implicit)
        if is_news and self.can_score():
            opinion = self.judge(record)
            example = example._replace(verdict=opinion.verdict, score=opinion.score)
        if journal.learn(SORT, [example]) == ["known"]:
            return False
        self._learned.add(record.identity)
        if (stored := journal.find(record.identity)) and stored.is_excluded:
            self._newly_excluded += 1
        return True

    def catch_up(self, reporter: Reporter, jobs: int | None) -> None:
        """Bring the saved model up to date with the journal, by a refit if one is due."""
        from nbspam.api import classifier

        journal, tally = self._journal, reporter.tally
        held_back_before, excluded_before = journal.held_back, self._remember_excluded()
        was_fitted = not self.is_new and self._classifier().model.calibrated
        if not self.is_new and journal_files.has_strayed(self._classifier().model, journal):
            reporter.tell(
                f"{self._path} and its journal are of different ages, as if one had been restored. "
                "The model is made again from the journal."
            )
        is_urgent = self._newly_excluded >= _MANY_EXCLUDED or self._would_be_readier()
        self._loaded, self._readiness, self._newly_excluded = None, None, 0

        if refit := self._refit(reporter.listener, is_urgent, jobs):
            self._loaded = refit.classifier
            tally.refitted = tally.had_work = True
        else:
            with classifier.edit(self._path, create=True, journal=journal) as edited:
                edited.changed = self.is_new
            self._loaded = edited
            if not self.is_new:
                for note in edited.notes:
                    reporter.tell(note)
        self._loaded.override_cutoffs(spam=self._spam_cutoff)
        self.is_new = False
        self._can_score = not lacking(self._loaded.model.counts.messages)
        if refit and not was_fitted:
            reporter.listener.trained(refit, self.readiness())

        excluded = {example.identity: example.label for example in journal.set_aside()}
        tally.set_aside = len(excluded.keys() - excluded_before)
        tally.not_counted = Counter(
            excluded[message] for message in excluded.keys() & self._learned
        )
        for source in sorted(set(journal.held_back) - set(held_back_before)):
            reporter.tell(
                f"Held back {source}, which looks like mostly spam, so it is not learned as ham. "
                "If it is spam, name it with --spam-folder; if not, see nbspam audit."
            )

    def _would_be_readier(self) -> bool:
        """Whether a refit could let scores move more mail, by validating on more recent ham."""
        self._readiness = None
        if self.is_new or not self.readiness().is_learning:
            return False
        return readiness_of(self._journal).worst_place != self.readiness().worst_place

    def _refit(self, listener: Listener, is_urgent: bool, jobs: int | None) -> "Refit | None":
        from nbspam.api import refitting

        messages = self._journal.messages()
        if lacking(messages):
            return None
        total = sum(messages.values()) + len(self._journal.set_aside())
        try:
            with listener.progress("Fitting the model", total) as progress:
                return refitting.refit(
                    self._path, if_due=not is_urgent, jobs=jobs, progress=progress
                )
        except BadDataError as error:
            listener.note(f"The model was not refitted: {error}.")
            return None

    def _remember_excluded(self) -> set[bytes]:
        """Return the messages that were excluded from training before this run changed any."""
        if self._excluded_at_start is None:
            self._excluded_at_start = {example.identity for example in self._journal.set_aside()}
        return self._excluded_at_start
