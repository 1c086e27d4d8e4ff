"""Fetch the copies that a listing found, and record which messages they are and how they came."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mail.headers import fields_of
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import KEPT, SORTED, UNUSED, Arrival, Copy, Feedback, Handled
from nbspam.sorting.history import History
from nbspam.sorting.observe import sent, tracing
from nbspam.sorting.observe.reader import Mail, Reader
from nbspam.sorting.outcome import Reporter
from nbspam.sorting.plan.feedback import LABELS, feedback_of
from nbspam.sorting.state import State
from nbspam.util.grouping import Progress

# Junk comes first, since what has left it and what has reached it explain the rest.
_ORDER = [Role.JUNK, Role.SPAM, Role.SUSPECTS, Role.INBOX, Role.FILED, Role.ALL]
_BACKLOG_STEP = 1000
_SENT_STEP = 200
# Of the old mail that lies unread in the inbox, this much is enough to show its regular senders.
_MOST_OLD_UNREAD = 2000
# Sent mail this small is fetched whole, to see whether its text only asks to unsubscribe.
_SHORT_REPLY_BYTES = 16 << 10

Batch = list[tuple[Copy, Mail]]


class Arrived(NamedTuple):
    """A copy that has been fetched and traced."""

    copy: Copy
    mail: Mail
    original: Copy | None  # The copy that it came from, if sort had set out to move that one.
    has_other_copies: bool


class Arrivals:
    """Chooses which new copies to fetch, and records what they turn out to be.

    Of the mail that was there before sort, only the `newest` so many of each label are fetched.
    """

    def __init__(
        self, reader: Reader, state: State, history: History, reporter: Reporter, newest: int
    ) -> None:
        self._reader = reader
        self._state = state
        self._history = history
        self._reporter = reporter
        self._newest = newest

    def fetch(self) -> Iterator[Batch]:
        """Yield the new mail in batches. Pass each to `record` before asking for the next."""
        wanted: list[Copy] = []
        needless: list[Copy] = []
        for copy in self._state.readable("changed IS NOT NULL AND identity IS NULL"):
            if self._is_worth_fetching(copy):
                wanted.append(copy)
            else:
                needless.append(copy)
        if needless:
            with self._state.transaction():
                self._state.save(copy.waiting(None) for copy in needless)
        if wanted:
            self._reporter.tally.had_work = True
            yield from self._fetch_in_order(wanted)
        self._note_missing_senders()
        gone = self._state.find("changed IS NOT NULL AND gone > 0 AND bound IS NULL")
        has_all_mail = any(folder.role == Role.ALL for folder in self._state.folders().values())
        self._find_other_copies([copy for copy in gone if has_all_mail or not copy.was_opened])

    def record(self, batch: Batch) -> list[Arrived]:
        """Trace a batch of fetched copies, and store them. Call this inside a transaction."""
        arrived = [self._trace(copy, mail) for copy, mail in batch]
        self._state.look_again(each.copy for each in arrived)
        return arrived

    def identify(self, copies: Sequence[Copy]) -> None:
        """Record which messages some copies are, and who sent them, if they were never fetched."""
        for batch in self._reader.mail([copy for copy in copies if not copy.identity]):
            with self._state.transaction():
                for copy, mail in batch:
                    identified = self._identified(copy, mail)
                    self._state.save([identified])
                    self._history.note_message(identified, mail.content.fields)

    def _is_worth_fetching(self, copy: Copy) -> bool:
        if copy.gone or copy.role in UNUSED:
            return False
        if copy.arrival == Arrival.DIGEST:
            return copy.role in SORTED
        has_feedback = feedback_of(copy) not in (None, copy.handled.feedback)
        may_have_been_moved = copy.arrival == Arrival.DELIVERED and copy.role != Role.SENT
        is_to_judge = copy.role != Role.JUNK and copy.is_new(self._state.recent_since)
        return has_feedback or may_have_been_moved or is_to_judge

    def _fetch_in_order(self, copies: list[Copy]) -> Iterator[Batch]:
        sent_mail: list[Copy] = []
        old_unread: list[Copy] = []
        backlog: dict[str, list[Copy]] = {SPAM: [], HAM: []}
        rest: list[Copy] = []
        for copy in copies:
            is_unchanged = (copy.handled.waiting_since or 0) <= copy.found
            is_backlog = copy.arrival == Arrival.BACKLOG and is_unchanged
            if copy.role == Role.SENT:
                sent_mail.append(copy)
            elif is_backlog and (label := _backlog_label(copy)):
                backlog[label].append(copy)
            elif is_backlog and copy.role == Role.INBOX and copy.arrived < self._state.recent_since:
                old_unread.append(copy)
            else:
                rest.append(copy)
        most_unread = min(self._newest, _MOST_OLD_UNREAD)
        self._skip(old_unread[most_unread:])
        rest += old_unread[:most_unread]

        total = len(sent_mail) + len(rest)
        total += sum(min(len(labelled), self._newest) for labelled in backlog.values())
        with self._reporter.listener.progress("Reading mail", total) as progress:
            self._read_sent(sent_mail, progress)
            yield from self._fetch_backlog(backlog[SPAM], SPAM, progress)
            yield from self._fetch(rest, progress)
            yield from self._fetch_backlog(backlog[HAM], HAM, progress)

    def _read_sent(self, copies: list[Copy], progress: Progress) -> None:
        tokenizer = self._state.journal.tokenizer
        for is_short in (True, False):
            chosen = [copy for copy in copies if (copy.size <= _SHORT_REPLY_BYTES) == is_short]
            fetched = self._reader.raw_mail(chosen, head_only=not is_short)
            while step := list(islice(fetched, _SENT_STEP)):
                with self._state.transaction():
                    for copy, raw in step:
                        text = next(
                            (part.text for part in tokenizer.parse(raw).parts if part.text), ""
                        )
                        # Run numbers follow the clock, so old mail's date can serve as one.
                        is_backlog = copy.arrival == Arrival.BACKLOG
                        run = min(copy.arrived, copy.found) if is_backlog else copy.found
                        sent.note_sent(self._history, fields_of(raw), text, run)
                        self._state.save([copy._replace(handled=Handled(Feedback.SENT))])
                progress(len(step))

    def _fetch_backlog(self, copies: list[Copy], label: str, progress: Progress) -> Iterator[Batch]:
        """Fetch the newest mail with one label, until enough different messages have been taken."""
        if not copies:
            return
        # A first run that was cut off has taken some already.
        taken = _taken(self._state.find("found >= ?", min(copy.found for copy in copies)), label)
        while copies and (wanted := min(self._newest - len(taken), _BACKLOG_STEP)) > 0:
            step, copies = copies[:wanted], copies[wanted:]
            yield from self._fetch(step, progress)
            taken |= _taken(self._state.current(step), label)
        self._skip(copies)

    def _skip(self, copies: Sequence[Copy]) -> None:
        if copies:
            with self._state.transaction():
                self._state.save(
                    copy._replace(handled=Handled(feedback_of(copy))) for copy in copies
                )

    def _fetch(self, copies: Sequence[Copy], progress: Progress) -> Iterator[Batch]:
        self._find_other_copies([copy for copy in copies if copy.role == Role.ALL])
        for batch in self._reader.mail(sorted(copies, key=lambda copy: _ORDER.index(copy.role))):
            yield batch
            progress(len(batch))

    def _note_missing_senders(self) -> None:
        """Note the senders of the inbox's mail that an earlier release had fetched."""
        copies = self._state.readable(
            "changed IS NOT NULL AND identity IS NOT NULL AND gone = 0 AND role = 'inbox' "
            "AND came != 'digest' "
            "AND NOT EXISTS (SELECT 1 FROM sort_history WHERE message = identity AND by_sort)"
        )
        for batch in self._reader.contents(copies[:_MOST_OLD_UNREAD]):
            with self._state.transaction():
                for copy, content in batch:
                    self._history.note_message(copy, content.fields)

    def _find_other_copies(self, copies: Sequence[Copy]) -> None:
        """Look for these messages in Trash, Sent and the other folders that are seldom fetched."""
        if not copies:
            return
        dates, sizes = {copy.arrived for copy in copies}, {copy.size for copy in copies}
        since = min(copy.gone or copy.found for copy in copies)
        unfetched = self._state.readable(
            "identity IS NULL AND gone = 0 AND (arrived BETWEEN ? AND ? OR found >= ?)",
            min(dates),
            max(dates),
            since,
        )
        likely = [
            copy
            for copy in unfetched
            if copy.role in UNUSED or _was_skipped_outside_the_archive(copy)
            if copy.arrived in dates or (copy.size in sizes and copy.found >= since)
        ]
        for batch in self._reader.mail(likely):
            with self._state.transaction():
                self._state.save_changed([self._identified(copy, mail) for copy, mail in batch])

    def _identified(self, copy: Copy, mail: Mail) -> Copy:
        return copy._replace(
            identity=self._state.journal.salted(mail.content.record.identity),
            delivery=mail.delivery,
            arrival=Arrival.DIGEST if mail.is_digest else copy.arrival,
        )

    def _trace(self, copy: Copy, mail: Mail) -> Arrived:
        state = self._state
        copy = self._identified(copy, mail)
        others = state.other_copies(copy) + state.unfetched_copies(copy)
        copy, source, is_renamed = tracing.trace(copy, others, mail.is_synced, state.now)
        original = None
        if source and source.move.target and not is_renamed:
            original = source
            state.save([source._replace(move=source.move._replace(is_copied=True))])
        elif source:
            state.remove([source])
        state.save([copy])
        if copy.arrival != Arrival.DIGEST:
            self._history.note_message(copy, mail.content.fields)
        return Arrived(copy, mail, original, bool(others))


def _was_skipped_outside_the_archive(copy: Copy) -> bool:
    """Whether an unfetched copy is one that keeps its twin in All Mail from counting as filed."""
    feedback = copy.handled.feedback
    return feedback == Feedback.TOLERATED or (feedback is not None and copy.role not in KEPT)


def _backlog_label(copy: Copy) -> str | None:
    """Return the label that a copy would be learned with, whoever sent it."""
    feedback = feedback_of(copy)
    return LABELS[feedback] if feedback in LABELS and feedback != Feedback.TOLERATED else None


def _taken(copies: Iterable[Copy], label: str) -> set[bytes]:
    """Return the messages among some copies that count towards the limit for a label."""
    return {
        copy.identity
        for copy in copies
        if copy.identity and _backlog_label(copy) == label
        if copy.handled.feedback or copy.role != Role.INBOX  # Read mail may still be settling.
    }
