"""Learn from TELL requests, and start refits. All of this runs apart from the main thread.

Learning can wait minutes for the model's lock, and can fail on a full disk. Neither may hold up or
end the classifying of mail.
"""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from nbspam.api.classifier import Classifier, edit
from nbspam.api.refitting import refit_in_background
from nbspam.errors import explained
from nbspam.labels import HAM, SPAM
from nbspam.server.cache import SiteModel
from nbspam.server.protocol import Answer, Refusal, Request, reply
from nbspam.store import user_corrections
from nbspam.util.wording import printable

_MAX_USER_LENGTH = 100
# Moving a folder to Junk sends a TELL for each message, and each would otherwise start a process.
_SECONDS_BETWEEN_REFITS = 60


class Teaching:
    """Answers TELL requests.

    If `users` names a folder, a request changes that user's corrections in it. Otherwise it changes
    the site's model, which is created if there is none. `note` writes a line to the server's log.
    """

    def __init__(self, site: SiteModel, users: str | None, note: Callable[[str], None]) -> None:
        self._site = site
        self._users = users
        self._note = note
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
            if wants_set:
                outcome = f"{classifier.learn(request.message, label, by)} as {label}"
            else:
                outcome = "forgotten" if classifier.forget(request.message, by) else "unknown"
        self._after_editing(classifier)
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

    def _after_editing(self, classifier: Classifier) -> None:
        for note in classifier.notes:
            self._note(note)
        if classifier.refit_due:
            self._is_refit_due = True

    def start_background_work(self) -> None:
        """Start a refit if one is due. This returns at once, so the main thread may call it."""
        is_busy = self._background_job is not None and not self._background_job.done()
        if not is_busy and self._is_refit_due and time.monotonic() >= self._next_refit:
            self._next_refit = time.monotonic() + _SECONDS_BETWEEN_REFITS
            self._background_job = self._background.submit(self._start_refit)

    def _start_refit(self) -> None:
        self._is_refit_due = False
        try:
            refit_in_background(self._site.path, self._note)
        except Exception as error:
            self._is_refit_due = True  # Try again after the usual pause.
            self._note(f"cannot start a refit: {explained(error)}")

    def finish(self) -> None:
        """Wait for the background work. Call this once no more requests will come."""
        self._background.shutdown()
