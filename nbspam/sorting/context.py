"""What the steps of one run share."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from nbspam.mailboxes import Folder, Mailbox, roles
from nbspam.mailboxes.roles import Role
from nbspam.sorting import state, upgrading
from nbspam.sorting.lists import Lists
from nbspam.sorting.model import SortingModel
from nbspam.sorting.outcome import Event, Listener, Settings, Tally
from nbspam.sorting.people import People
from nbspam.sorting.reader import Reader
from nbspam.sorting.survey import Survey
from nbspam.store import judged
from nbspam.store.journal import Journal
from nbspam.store.judged import Judged


class Context:
    """`now` stands still for the whole run."""

    def __init__(
        self,
        mailbox: Mailbox,
        folders: roles.Roles,
        model_path: str,
        journal: Journal,
        settings: Settings,
        listener: Listener,
    ) -> None:
        self.now = time.time()
        self.settled_by = -math.inf if settings.undo else self.now - settings.settle * 3600
        self.mailbox, self.journal = mailbox, journal
        self.settings, self.listener = settings, listener
        inbox, junk = (roles.the(role, folders) for role in (Role.INBOX, Role.JUNK))
        self.tally = Tally(inbox, junk)
        self.targets: dict[Role, Folder] = {Role.INBOX: inbox, Role.JUNK: junk}  # for moves
        self.targets |= {role: folder for folder, role in folders.items() if role == Role.SUSPECTS}
        self.model = SortingModel(model_path, journal, settings.spam_cutoff)
        upgrading.upgrade(journal)
        state.follow_port(journal, mailbox.address, lambda: mailbox.listing(inbox).validity)
        self.state = state.State(journal, mailbox.address, self.now)
        self.survey = Survey(mailbox, folders, self.state, listener, self.now)
        self.reader = Reader(mailbox, self.survey, journal, self.state, listener, self.tally)
        self.people = People(journal, mailbox.user)
        self.lists = Lists(journal)
        self.run_id = self.state.tick  # that its moves go under, for --undo
        self.moved_now: set[int] = set()  # the ids of the copies whose moves this run has made
        self._told: list[Event | str] = []

    @cached_property
    def judged(self) -> dict[bytes | None, Judged]:
        """This mailbox's judged mail, by salted identity. Whoever judges more adds it."""
        rows = (row for row in judged.since(self.journal, 0) if row.account == self.mailbox.address)
        return {self.journal.salted(row.identity): row for row in rows}

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Its news is told once it is committed, so a slow pipe holds up no other writer."""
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

    def amend(self, identity: bytes | None, **columns: object) -> None:
        """Change what `review` says of the message with this salted identity."""
        if row := self.judged.get(identity):
            judged.update(self.journal, row.identity, row.account, **columns)
