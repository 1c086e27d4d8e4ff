"""Learn from TELL requests, and start refits. All of this runs apart from the main thread.

Learning can wait minutes for the model's lock, and can fail on a full disk. Neither may hold up or
end the classifying of mail.
"""

import os
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from nbspam.api.classifier import Classifier, edit
from nbspam.errors import NbspamError, explained
from nbspam.labels import HAM, SPAM
from nbspam.learning import feedback, sharing
from nbspam.learning.refit_schedule import is_due, refit_in_background
from nbspam.server.cache import SiteModel
from nbspam.server.protocol import Answer, Refusal, Request, reply
from nbspam.store import journal_files, user_corrections
from nbspam.store.records import MessageRecord
from nbspam.util.wording import printable

_MAX_USER_LENGTH = 100
# Moving a folder to Junk sends a TELL for each message, and each would otherwise start a process.
_SECONDS_BETWEEN_REFITS = 60
# Reports are shared in batches, since each change makes the server load the site's model again.
_SECONDS_BETWEEN_BATCHES = 2
_SECONDS_AFTER_A_FAILED_BATCH = 60
# At most this many reports wait to be shared. Beyond that, the oldest stay with their user alone.
_MAX_UNSHARED = 5000


class Teaching:
    """Answers TELL requests.

    If `users` names a folder, a request changes that user's corrections in it. Otherwise it changes
    the site's model, which is created if there is none. With `share_reports`, a user's changes
    also reach the site's journal, a little later. `note` writes a line to the server's log.
    """

    def __init__(
        self, site: SiteModel, users: str | None, share_reports: bool, note: Callable[[str], None]
    ) -> None:
        self._site = site
        self._users = users
        self._share_reports = share_reports
        self._note = note
        # Each user and message that was learned or forgotten, and has yet to be shared.
        self._unshared: deque[tuple[str, MessageRecord]] = deque(maxlen=_MAX_UNSHARED)
        self._next_batch = 0.0
        self._is_refit_due = False  # As the last change to the site's model found it.
        self._next_refit = 0.0
        self._background = ThreadPoolExecutor(1)
        self._background_job: Future[None] | None = None

    def tell(self, request: Request) -> Answer:
        """Learn or forget a message. Raises `Refusal` if the request makes no sense."""
        wants_set = "local" in request.headers.get("set", "")
        wants_remove = "local" in request.headers.get("remove", "")
        label = request.headers.get("message-class", "")
        if wants_set and (wants_remove or label not in (SPAM, HAM)):
            raise Refusal("Set needs a Message-class of spam or ham, and no Remove")
        if not (wants_set or wants_remove):
            return Answer(reply(request, []), outcome="nothing asked")
        by = f"tell:{printable(request.user)[:_MAX_USER_LENGTH]}" if request.user else "tell"
        with self._editing(request.user) as classifier:
            record = feedback.record_of(classifier, request.message)
            if wants_set:
                [result] = feedback.learn(classifier, [(record, label)], by)
                outcome = f"{result} as {label}"
            else:
                outcome = "forgotten" if feedback.forget(classifier, record, by) else "unknown"
        for note in classifier.notes:
            self._note(note)
        if classifier.refit_due:
            self._is_refit_due = True
        if self._share_reports:
            self._unshared.append((request.user, record))
        done = "DidSet: local" if wants_set else "DidRemove: local"
        return Answer(reply(request, [done] if classifier.changed else []), outcome=outcome)

    @contextmanager
    def _editing(self, user: str) -> Iterator[Classifier]:
        if not self._users:
            with edit(self._site.path, create=True) as classifier:
                yield classifier
            return
        if not user:
            raise Refusal("TELL needs a User, as each user has their own corrections", os.EX_NOUSER)
        path = user_corrections.layer_path(self._users, user)
        with user_corrections.editing(path, user, self._site.path) as corrections:
            yield self._site.current().for_user(corrections)

    def start_background_work(self) -> None:
        """Share reports, or start a refit that is due. This returns at once."""
        if self._background_job and not self._background_job.done():
            return
        now = time.monotonic()
        if self._is_refit_due and now >= self._next_refit:
            self._next_refit = now + _SECONDS_BETWEEN_REFITS
            self._background_job = self._background.submit(self._start_refit)
        elif self._unshared and now >= self._next_batch:
            self._next_batch = now + _SECONDS_BETWEEN_BATCHES
            self._background_job = self._background.submit(self._share_batch)

    def _share_batch(self) -> None:
        """Share the reports that are waiting. If that fails, they wait for another try."""
        batch = [self._unshared.popleft() for _ in range(len(self._unshared))]
        try:
            self._share(batch)
        except Exception as error:
            self._unshared.extend(batch)
            self._next_batch = time.monotonic() + _SECONDS_AFTER_A_FAILED_BATCH
            self._note(f"cannot share users' reports: {explained(error)}")

    def _share(self, batch: list[tuple[str, MessageRecord]]) -> None:
        with edit(self._site.path, create=True) as site:
            if not site.journal:
                raise journal_files.no_journal(self._site.path)
            # Each file has its user's latest word, in whatever order their requests finished.
            by_user = {}
            for user in {user for user, _ in batch}:
                path = user_corrections.layer_path(self._users, user)
                try:
                    by_user[user] = user_corrections.load(path, user)
                except NbspamError as error:
                    self._note(f"cannot share one user's reports: {error}")
            revision = site.journal.revision
            changes = [(by_user[user], record) for user, record in batch if user in by_user]
            sharing.share(site.journal, changes)
            if site.journal.revision != revision:
                site.note_change()
        for note in site.notes:
            self._note(note)
        if site.changed:
            with journal_files.open_journal(self._site.path, site.model) as journal:
                self._is_refit_due |= is_due(site.model, journal)

    def _start_refit(self) -> None:
        self._is_refit_due = False
        try:
            refit_in_background(self._site.path, self._note)
        except Exception as error:
            self._is_refit_due = True  # Try again after the usual pause.
            self._note(f"cannot start a refit: {explained(error)}")

    def finish(self) -> None:
        """Wait for the background work, and share the last reports. Call this at the end."""
        self._background.shutdown()
        if self._unshared:
            self._share_batch()
