"""One mailbox's judged mail, which `nbspam review` lists, as a run reads and changes it."""

from functools import cached_property

from nbspam.sorting.copies import Copy
from nbspam.store import judged
from nbspam.store.journal import Journal
from nbspam.store.judged import Judged, Kept


class Review:
    """Finds the judged message of a copy, which knows its message only by a salted identity."""

    def __init__(self, journal: Journal, mailbox: int) -> None:
        self._journal = journal
        self._mailbox = mailbox

    @cached_property
    def _rows(self) -> dict[bytes | None, Judged]:
        rows = judged.listed(self._journal, "mailbox = ?", self._mailbox)
        return {self._journal.salted(row.identity): row for row in rows}

    def row_of(self, copy: Copy) -> Judged | None:
        """Return what was decided about a copy's message, if that is still kept."""
        return self._rows.get(copy.identity)

    def content_of(self, copy: Copy) -> Kept | None:
        """Return a copy's message as it was when it was judged, if that is still kept."""
        row = self.row_of(copy)
        return judged.content_of(self._journal, row) if row else None

    def add(self, copy: Copy, row: Judged, content: Kept) -> None:
        """Keep a judged message."""
        judged.save(self._journal, row, content)
        self._rows[copy.identity] = row

    def update(self, copy: Copy, **columns: object) -> None:
        """Change some columns of a copy's judged message, if that is still kept."""
        if row := self.row_of(copy):
            judged.update(self._journal, row, **columns)

    def requests(self) -> list[Judged]:
        """Return the messages whose labels `learn id:ID` or `learn --undo` has changed."""
        return judged.listed(self._journal, "is_asked AND mailbox = ?", self._mailbox)

    def close_request(self, row: Judged) -> None:
        """Record that a message has been brought in line with its label."""
        judged.update(self._journal, row, is_asked=False)
