"""What the steps of one run share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from nbspam.mailboxes import BadFolderError, Folder, Mailbox
from nbspam.mailboxes.roles import Role, Roles
from nbspam.model.sender_rules import ALLOW
from nbspam.sorting.classifier import SortingModel
from nbspam.sorting.copies import SORTED, Copy, Mail
from nbspam.sorting.outcome import Event, Listener, Settings, Tally
from nbspam.sorting.people import People
from nbspam.sorting.state import State
from nbspam.store import judged
from nbspam.store.judged import Judged
from nbspam.util.times import HOUR


class Context:
    """The mailbox, model and state of one run. `now` stands still until it ends."""

    def __init__(
        self,
        mailbox: Mailbox,
        roles: Roles,
        model: SortingModel,
        state: State,
        settings: Settings,
        listener: Listener,
    ) -> None:
        self.mailbox, self.model, self.state = mailbox, model, state
        self.now, self.journal = state.now, model.journal
        self.settings, self.listener = settings, listener
        self.settled_by = -math.inf if settings.undo else self.now - settings.settle * HOUR
        self.roles = roles
        self.folders: dict[int, Folder] = {}  # by id: those that the survey has found usable
        self.bad: set[Folder] = set()
        self.is_whole = True  # False if mail that seems to have gone may only be out of sight
        self.tally = Tally([f for role in SORTED for f in roles if roles[f] == role])
        self.targets = {roles[f]: f for f in reversed(self.tally.sorted_folders)}  # for moves
        self.targets.pop(Role.SUSPECTS, None)  # until --suspects is found to name it
        self.people = People(self.journal, mailbox.user)
        self.entries = (
            dict.fromkeys(settings.trust, ALLOW) | self.journal.sender_rules
        )  # text to kind
        self.fetched: dict[tuple[int, str | None], Mail] = {}  # new mail, by folder and key
        self.fetched_bytes = 0
        self.run_id = state.this_run  # that its moves go under, for --undo
        self.moved_now: set[int] = set()  # the ids of the copies whose moves this run has made
        self._told: list[Event | str] = []

    @cached_property
    def judged(self) -> dict[bytes | None, Judged]:
        """This mailbox's judged mail, by salted identity. Whoever judges more adds it."""
        rows = judged.listed(self.journal, "mailbox = ?", self.state.mailbox)
        return {self.journal.salted(row.identity): row for row in rows}

    def catch_up(self) -> None:
        """Bring the saved model up to date with the journal, if it may not be."""
        if self.model.is_stale():
            self.model.catch_up(self.listener, self.tally, self.settings.jobs)
            self.state.set("model_stamp", self.model.own_stamp())

    def pass_over(self, error: BadFolderError) -> None:
        """Do without a folder for this run, unless it is the inbox or Junk."""
        role = self.roles.get(error.folder)
        if role in (None, Role.INBOX, Role.JUNK):
            raise error
        if error.folder not in self.bad and role != Role.LEFT_OUT:
            self.listener.note(f"Passed over a folder: {error}.")
        self.bad.add(error.folder)
        self.folders = {number: f for number, f in self.folders.items() if f != error.folder}
        self.is_whole = False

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
        """Keep news to be told once the transaction has been committed."""
        self._told.append(news)

    def amend(self, copy: Copy, **columns: object) -> None:
        """Change what `review` says of a copy's message."""
        if row := self.judged.get(copy.identity):
            judged.update(self.journal, row, **columns)
