"""Gather what is known about copies, in the form that the planners take. This writes nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from nbspam.mail.addresses import addresses_in, sender_of
from nbspam.mail.authentication import PASSED
from nbspam.mail.headers import Fields, fields_of, first
from nbspam.mail.identity import id_of
from nbspam.mailboxes import Folder, Mailbox, Marks
from nbspam.mailboxes.roles import Role
from nbspam.model import sender_rules
from nbspam.model.origin import Origin
from nbspam.sorting.classifier import SortingModel
from nbspam.sorting.copies import Copy, source_of
from nbspam.sorting.history import History
from nbspam.sorting.observe.reader import BOUNCED_IDS, DELIVERY_FIELDS, REPLIED_IDS, Reader
from nbspam.sorting.plan.actions import DigestLine
from nbspam.sorting.plan.feedback import Change, needs_score, needs_sender
from nbspam.sorting.plan.placing import Case, is_near_certain
from nbspam.sorting.review import Review
from nbspam.sorting.senders import SenderHistory
from nbspam.sorting.state import State
from nbspam.store.judged import Kept
from nbspam.store.records import TRAIN, MessageRecord

_BATCH_MESSAGES = 500
# Mail that the user has placed, or has had put back, is never moved.
_LEFT_TO_SORT = """
    gone = 0 AND role IN ('inbox', 'suspects', 'junk') AND word IS NULL
    AND came NOT IN ('by_user', 'digest') AND why IS NOT 'undone'
    AND bound IS NULL AND NOT is_copied
"""
_MOVABLE = f"identity IS NOT NULL AND {_LEFT_TO_SORT}"
_UNREAD_SUSPECT = "folder = ? AND gone = 0 AND NOT was_opened AND came NOT IN ('by_user', 'digest')"


class Facts:
    """Answers the planners' questions from the state, the history, the journal and the model."""

    def __init__(
        self,
        mailbox: Mailbox,
        reader: Reader,
        state: State,
        history: History,
        review: Review,
        model: SortingModel,
    ) -> None:
        self._mailbox = mailbox
        self._reader = reader
        self._state = state
        self._history = history
        self._review = review
        self._model = model

    def changes(self, copies: Iterable[Copy]) -> list[Change]:
        """Return the facts that `plan_history` needs about copies that have changed."""
        return [
            Change(
                copy=copy,
                others=self._state.other_copies(copy),
                recorded=self._history.recorded(copy),
                is_dismissed=Marks.ANSWERED in copy.marks and self._history.is_dismissed(copy),
            )
            for copy in copies
        ]

    def with_senders(self, changes: Iterable[Change]) -> list[Change]:
        """Add the sender's history to each change whose plan depends on it."""
        held_back = self._held_back_folders()
        return [
            change._replace(sender=self._history.of_copy(change.copy, held_back))
            if needs_sender(change)
            else change
            for change in changes
        ]

    def with_content(self, change: Change, content: Kept | None) -> Change:
        """Add a message to its change, with what the journal and the model say about it."""
        if not content:
            return change
        copy, score = change.copy, change.copy.judgement.score
        if score is None and needs_score(copy) and self._model.can_score():
            score = self._model.judge(content.to_judge).score
        return change._replace(
            content=content,
            score=score,
            is_from_list=bool(Origin.decode(content.record.origin).list),
            label=self._state.journal.find(content.record.identity),
            label_run=self._history.run_that_saw_label(copy),
        )

    def remains_of(self, deleted: Change) -> Kept | None:
        """Return a deleted message: as it was kept when it was judged, or else from Trash."""
        if content := self._review.content_of(deleted.copy):
            return content
        in_trash = [other for other in deleted.others if not other.gone]
        return self._fetch_one(in_trash)

    def kept_or_fetched(self, copies: Sequence[Copy]) -> Iterator[list[tuple[Copy, Kept]]]:
        """Yield messages in batches. Only those that the journal has not kept are fetched."""
        for start in range(0, len(copies), _BATCH_MESSAGES):
            step = copies[start : start + _BATCH_MESSAGES]
            yield [(copy, content) for copy in step if (content := self._review.content_of(copy))]
        yield from self._reader.contents([c for c in copies if not self._review.row_of(c)])

    def record_of(self, copy: Copy) -> MessageRecord | None:
        """Fetch one copy's message, unless it has gone."""
        content = None if copy.gone else self._fetch_one([copy])
        return content.record if content else None

    def unjudged(self) -> list[Copy]:
        """Return the new mail, the oldest first."""
        recent_since = self._state.recent_since
        copies = self._state.readable(f"why IS NULL AND arrived >= ? AND {_MOVABLE}", recent_since)
        return [copy for copy in reversed(copies) if copy.is_new(recent_since)]

    def movable(self) -> list[Copy]:
        """Return the mail that a new decision could still move, the oldest first."""
        where = f"(arrived >= ? OR came = 'by_sort') AND {_MOVABLE}"
        return self._state.readable(where, self._state.recent_since)[::-1]

    def sweepable(self, inboxes: Mapping[int, Folder]) -> list[Copy]:
        """Return the mail that a sweep may move, the oldest first. `inboxes` is by folder id."""
        flagged = {number: self._mailbox.flagged(folder) for number, folder in inboxes.items()}
        return [
            copy
            for copy in reversed(self._state.readable(_LEFT_TO_SORT))
            if copy.folder in inboxes and copy.key not in flagged[copy.folder]
            if Marks.ANSWERED not in copy.marks
        ]

    def cases(
        self,
        mail: Iterable[tuple[Copy, Kept]],
        rules: Mapping[str, str],
        model: SortingModel | None = None,
    ) -> list[Case]:
        """Return the facts that `plan_placing` needs.

        `rules` are the allow and block rules. A `model` scores in place of the saved one.
        """
        model = model or self._model
        held_back, can_score = self._held_back_folders(), model.can_score()
        servers = self._model.own_servers()
        cases = []
        for copy, content in mail:
            fields = content.fields
            authentication = servers.authentication_of(fields)
            sender = self._history.of_fields(fields, held_back)
            if authentication != PASSED and self._is_from_own_address(fields):
                sender = SenderHistory()  # Spam forges the user's own addresses.
            opinion = None
            if can_score:
                opinion = model.opinion(content, authentication, sender.has_many_authors)
            known = self._state.journal.find(content.record.identity)
            # `train` may have read the message from the inbox before the user saw it.
            label = known.label if known and known.by != TRAIN and not known.implicit else None
            rule = sender_rules.find(rules, fields, servers) or ""
            bounced = [self._history.sent_mail(id_) for id_ in _texts(fields, BOUNCED_IDS)]
            replied = [self._history.sent_mail(id_) for id_ in _texts(fields, REPLIED_IDS)]
            case = Case(
                copy=copy,
                content=content,
                opinion=opinion,
                sender=sender,
                authentication=authentication,
                is_bounce=any(sent.written or sent.dismissed for sent in bounced),
                is_reply=any(sent.written for sent in replied),
                label=label,
                rule=rule,
                rule_kind=rules.get(rule),
            )
            cases.append(case)
        return cases

    def undoable(self, seconds: float | None) -> list[Copy]:
        """Return what sort moved in the last so many seconds, or with None in its last run."""
        moved = (
            "role IN ('junk', 'suspects') AND gone = 0 AND bound IS NULL AND came = 'by_sort' "
            "AND why != 'undone'"
        )
        state = self._state
        if seconds is None:
            return state.readable(f"{moved} AND run = ?", state.get("last_moving_run"))[::-1]
        return state.readable(f"{moved} AND placed >= ?", state.now - seconds)[::-1]

    def cut_off_moves(self) -> list[Copy]:
        """Return the copies whose moves an earlier run recorded, and did not finish."""
        return self._state.find("(bound IS NOT NULL OR is_copied) AND (gone = 0 OR is_copied)")

    def unread_suspects(self) -> list[Copy]:
        """Return the suspects that are waiting for the user."""
        folders = self._state.folders().values()
        return [
            copy
            for folder in folders
            if folder.role == Role.SUSPECTS
            for copy in self._state.readable(_UNREAD_SUSPECT, folder.id)
        ]

    def suspects_listed_before(self, time: float) -> list[Copy]:
        """Return the unread suspects that a digest had listed by then, and that sort may move."""
        where = f"role = 'suspects' AND NOT was_opened AND is_listed BETWEEN 1 AND ? AND {_MOVABLE}"
        return self._state.readable(where, time)[::-1]

    def digest_lines(self, suspects: Sequence[Copy]) -> list[DigestLine]:
        """Return what a digest would say about each of some suspects that none has listed."""
        lines = []
        unlisted = [copy for copy in suspects if not copy.handled.listed]
        for batch in self._reader.contents(unlisted):
            for copy, content in batch:
                score = copy.judgement.score
                if score is None and self._model.can_score():  # Another machine moved it.
                    score = self._model.judge(content.to_judge).score
                record = content.record
                line = DigestLine(copy, id_of(record.identity), record.summary, score or 0)
                lines.append(line._replace(is_near_certain=is_near_certain(copy.judgement)))
        return lines

    def new_digests(self, field: str) -> tuple[list[Copy], set[str]]:
        """Return the digests that have yet to be read, and the ids that their `field` lists."""
        unread = self._state.readable("came = 'digest' AND NOT is_listed AND gone = 0")
        digests, ids = [], set()
        for copy, raw in self._reader.raw_mail(unread, head_only=True):
            digests.append(copy)
            ids.update(first(fields_of(raw), field.lower().encode()).decode("latin-1").split())
        return digests, ids

    def _fetch_one(self, copies: Sequence[Copy]) -> Kept | None:
        for batch in self._reader.contents(copies):
            for _, content in batch:
                return content
        return None

    def _is_from_own_address(self, fields: Fields) -> bool:
        sender = sender_of(fields)
        delivered_to = addresses_in(
            value for name in DELIVERY_FIELDS for value in fields.get(name, [])
        )
        is_ours = sender == self._mailbox.user.lower() or sender in delivered_to
        return is_ours or bool(self._history.sent_mail(sender).own)

    def _held_back_folders(self) -> list[int]:
        """Return the ids of the folders that the last refit found to be mostly spam."""
        sources = self._state.journal.held_back
        return [
            folder.id
            for name, folder in self._state.folders().items()
            if source_of(self._mailbox.address, name) in sources
        ]


def _texts(fields: Fields, name: bytes) -> Iterator[str]:
    return (value.decode("latin-1") for value in fields.get(name, []))
