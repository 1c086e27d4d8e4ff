"""Carry out the actions that judge and move mail.

A move is recorded before it is made, and is reported once the message has been seen to arrive.
"""

from collections import defaultdict
from collections.abc import Sequence

from nbspam.labels import SPAM
from nbspam.mailboxes import BadFolderError, Folder, LeftBehindError, Mailbox, Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Arrival, Copy
from nbspam.sorting.folders import Folders
from nbspam.sorting.outcome import Event, Reporter
from nbspam.sorting.plan.actions import (
    AddToReview,
    CancelMove,
    FinishMove,
    KeepOriginal,
    MarkUndoable,
    Move,
    RecordJudgement,
    UpdateReview,
)
from nbspam.sorting.reasons import ON_REQUEST, Why
from nbspam.sorting.review import Review
from nbspam.sorting.state import State
from nbspam.store.judged import Judged
from nbspam.store.records import MessageRecord


class Mover:
    """Records judgements and moves mail. In a dry run it only reports the moves.

    `make` and `finish` change the mailbox. The other methods are called inside a transaction.
    """

    def __init__(
        self,
        mailbox: Mailbox,
        folders: Folders,
        state: State,
        review: Review,
        reporter: Reporter,
        is_dry_run: bool,
    ) -> None:
        self._mailbox = mailbox
        self._folders = folders
        self._state = state
        self._review = review
        self._reporter = reporter
        self._is_dry_run = is_dry_run
        self.run = state.this_run  # The run that new moves count under, for --undo.
        self.planned: set[int] = set()  # The ids of the copies that this run has set out to move.
        self.moved: set[int] = set()  # The ids of the copies that this run has moved.

    def record_judgement(self, action: RecordJudgement) -> None:
        self._state.save([action.copy._replace(judgement=action.judgement)])

    def add_to_review(self, action: AddToReview) -> None:
        copy, record, why = action.copy, action.content.record, action.judgement.why
        if action.rule:
            self._state.journal.count_sender_rule(action.rule)
        row = Judged(
            identity=record.identity,
            mailbox=copy.mailbox,
            account=self._mailbox.address,
            time=self._state.now,
            summary=record.summary,
            score=action.judgement.score,
            verdict=action.outcome,
            place=copy.role,
            folder=self._folders.name_of(copy),
            why=str(why),
            entry=action.rule,
        )
        self._review.add(copy, row, action.content)
        if not action.is_new:
            return
        tally = self._reporter.tally
        tally.verdicts[SPAM if action.outcome in ("blocked", "trusted") else action.outcome] += 1
        if action.outcome == "trusted":
            tally.trusted += 1
        if action.lacks_folder:
            tally.would_suspect += 1
        if why == Why.MARKED_NOT_JUNK:
            tally.spared_by_mark += 1
        if copy.arrival == Arrival.DELIVERED:
            tally.arrived += 1
            if Marks.READ in copy.marks:
                tally.arrived_read += 1

    def update_review(self, action: UpdateReview) -> None:
        copy = action.copy
        if action.why:
            self._review.update(copy, why=action.why)
        if action.place == "gone":
            self._review.update(copy, place=action.place)
        elif action.place:
            self._review.update(copy, place=action.place, folder=self._folders.name_of(copy))

    def record_move(self, action: Move) -> None:
        if not self._folders.target_for(action.copy, action.target):
            return
        self._reporter.tally.had_work = True
        self.planned.add(action.copy.id)
        move = action.copy.move._replace(target=action.target, run=self.run)
        copy = action.copy._replace(judgement=action.judgement, move=move)
        if self._is_dry_run:
            self.report(copy, action.record)
        else:
            self._state.save([copy])

    def make(self, moves: Sequence[Move]) -> None:
        """Make moves that have been recorded, with one command for each pair of folders."""
        if self._is_dry_run:
            return
        batches: dict[tuple[int, Folder, Role, bool], list[Copy]] = defaultdict(list)
        for copy, _, role, judgement in moves:
            if target := self._folders.target_for(copy, role):
                # Mail that the user opens at the last moment stays, unless they asked for the move.
                is_requested = judgement.why in (*ON_REQUEST, Why.ALLOWED)
                if_unread = Marks.READ not in copy.marks and not is_requested
                batches[copy.folder, target, role, if_unread].append(copy)
        for (folder, target, role, if_unread), copies in batches.items():
            if source := self._folders.usable.get(folder):
                keys = [str(copy.key) for copy in copies]
                try:
                    self._mailbox.move(source, keys, target, role, if_unread)
                except BadFolderError as error:
                    self._folders.pass_over(error)
                    continue
                except LeftBehindError as error:
                    for copy in copies:
                        if reason := error.reasons.get(str(copy.key)):
                            self._leave(copy, target, reason)
                self.moved.update(copy.id for copy in copies)

    def _leave(self, copy: Copy, target: Folder, reason: str) -> None:
        """Give up a move, and say why. It is tried again ever more rarely."""
        row = self._review.row_of(copy)
        which = f'"{row.summary.subject}"' if row else f"message {copy.key}"
        with self._state.transaction():
            self._state.save([copy])  # As it was before the move was recorded.
            self._state.postpone(copy)
        self._reporter.tell(
            f"Could not move {which} from {self._folders.name_of(copy)} to {target.name}: {reason}."
        )

    def finish(self, action: FinishMove) -> None:
        """Remove the original of a move. If it will not go, every run raises here."""
        original, arrived, usable = action.original, action.arrived, self._folders.usable
        if arrived and original.key is not None and original.folder in usable:
            source, target = usable[original.folder], usable[arrived.folder]
            self._mailbox.finish_move(source, original.key, target, str(arrived.key))
        with self._reporter.holding(), self._state.transaction():
            if action.unreported:
                self.report(original, action.unreported)
            self._state.remove([original])
            self._state.list_again(original.folder)  # If it is still there, it is found afresh.

    def keep_original(self, action: KeepOriginal) -> None:
        move = action.original.move._replace(is_copied=True)
        if not action.is_unreported:
            move = move._replace(target=None)
        self._state.save([action.original._replace(move=move)])

    def cancel(self, action: CancelMove) -> None:
        copy = action.copy
        judgement, move = copy.judgement._replace(why=action.why), copy.move._replace(target=None)
        self._state.save_changed([copy._replace(judgement=judgement, move=move)])
        self._state.set("judged_by", None)

    def mark_undoable(self, action: MarkUndoable) -> None:
        self._state.set("last_moving_run", max(action.run, self._state.get("last_moving_run")))

    def report(self, original: Copy, record: MessageRecord) -> None:
        """Count a move, and tell the user of it."""
        tally, why = self._reporter.tally, original.judgement.why or Why.SPAM
        role = original.move.target or original.role
        if why == Why.UNDONE:
            action = "restored"
            tally.restored += 1
        elif role == Role.JUNK:
            action = "moved"
            tally.moved += 1
        elif role == Role.SUSPECTS:
            action = "suspected"
            tally.suspected += 1
        else:
            action = "returned"
            tally.returned += 1
        if why == Why.BLOCKED:
            tally.blocked += 1
        if why in ON_REQUEST:
            self._review.update(original, why=why)
        elif original.role == Role.JUNK:
            tally.out_of_junk += 1
        self._state.log(action)

        target, row = self._folders.target_for(original, role), self._review.row_of(original)
        event = Event(
            action=action,
            folder=self._folders.name_of(original),
            summary=record.summary,
            to=target.name if target else "",
            score=original.judgement.score,
            why=why.in_words(row.entry if row else ""),
            identity=record.identity,
        )
        self._reporter.tell(event)
