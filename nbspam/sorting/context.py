"""What the steps of one run share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from nbspam.mailboxes import Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import lists
from nbspam.sorting.copies import SORTED, Copy
from nbspam.sorting.model import SortingModel
from nbspam.sorting.outcome import Event, Listener, Settings, Tally
from nbspam.sorting.people import People
from nbspam.sorting.reader import Reader
from nbspam.sorting.state import State
from nbspam.sorting.survey import Survey
from nbspam.store import judged
from nbspam.store.judged import Judged


class Context:
    """The mailbox, model and state of one run. `now` stands still until it ends."""

    def __init__(
        self,
        mailbox: Mailbox,
        folders: roles.Roles,
        model: SortingModel,
        state: State,
        settings: Settings,
        listener: Listener,
    ) -> None:
        self.mailbox, self.model, self.state = mailbox, model, state
        self.now, self.journal = state.now, model.journal
        self.settings, self.listener = settings, listener
        self.settled_by = -math.inf if settings.undo else self.now - settings.settle * 3600
        self.targets: dict[Role, Folder] = {  # for moves
            role: roles.the(role, folders) for role in (Role.INBOX, Role.JUNK)
        }
        self.tally = Tally([f for role in SORTED for f in folders if folders[f] == role])
        self.survey = Survey(mailbox, folders, state, listener, settings.move_read)
        self.reader = Reader(mailbox, self.survey, self.journal, state, listener, self.tally)
        self.people = People(self.journal, mailbox.user)
        self.lists = lists.Lists(self.journal, also_allowed=settings.trust)
        self.run_id = state.this_run  # that its moves go under, for --undo
        self.moved_now: set[int] = set()  # the ids of the copies whose moves this run has made
        self._told: list[Event | str] = []

    @cached_property
    def judged(self) -> dict[bytes | None, Judged]:
        """This mailbox's judged mail, by salted identity. Whoever judges more adds it."""
        rows = (row for row in judged.since(self.journal, 0) if row.mailbox == self.state.mailbox)
        return {self.journal.salted(row.identity): row for row in rows}

    def catch_up(self) -> None:
        """Bring the saved model up to date with the journal, if it may not be."""
        if self.model.is_stale():
            self.model.catch_up(self.listener, self.tally, self.settings.jobs)
            self.state.set("model_stamp", self.model.own_stamp())

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """A transaction whose news is told after the commit, so a slow pipe holds up no writer."""
        with self.state.transaction():
            yield
        told, self._told = self._told, []
        for news in told:
            if isinstance(news, Event):
                self.listener.event(news)
            else:
                self.listener.note(news)

    def tell(self, news: Event | str) -> None:
        """Inside a transaction, tell of something done."""
        self._told.append(news)

    def amend(self, copy: Copy, **columns: object) -> None:
        """Change what `review` says of a copy's message."""
        if row := self.judged.get(copy.identity):
            judged.update(self.journal, row, **columns)
