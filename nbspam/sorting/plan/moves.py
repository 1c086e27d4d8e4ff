"""Plan the moves that the user asks for, and the end of moves that sort has begun."""

from collections.abc import Mapping, Sequence

from nbspam.labels import SPAM
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import SORTED, Arrival, Copy
from nbspam.sorting.outcome import Settings
from nbspam.sorting.plan.actions import (
    Action,
    CancelMove,
    FinishMove,
    ForgetOriginal,
    KeepOriginal,
    MarkUndoable,
    Move,
    ReportMove,
    UpdateReview,
)
from nbspam.sorting.reasons import ON_REQUEST, Why
from nbspam.store.records import TRAIN, LatestLabel, MessageRecord

# For each target of `learn id:ID`, the places where the message would be out of place.
_OUT_OF_PLACE = {
    Role.JUNK: (Role.INBOX, Role.SUSPECTS, Role.FILED),
    Role.INBOX: (Role.JUNK, Role.SUSPECTS),
}


def plan_undo(
    copy: Copy, record: MessageRecord, roles: Mapping[int, Role], all_the_way: bool = False
) -> list[Action]:
    """Plan to take back a copy's last move, or `all_the_way` back to before its first.

    `roles` gives the role of each folder, by its id.
    """
    role = roles.get(copy.move.home if all_the_way else copy.move.left)
    target = role if role and role in SORTED else Role.INBOX
    if target == copy.role:
        return []
    return [Move(copy, record, target, copy.judgement._replace(why=Why.UNDONE))]


def plan_request(
    copy: Copy, record: MessageRecord, label: LatestLabel | None, roles: Mapping[int, Role]
) -> list[Action]:
    """Plan to bring a copy in line with `learn id:ID`, or with a `learn --undo` of that."""
    if copy.is_moving or (label and not label.label):  # `forget` asks for no move.
        return []
    if label and not label.implicit and label.by != TRAIN:
        target = Role.JUNK if label.label == SPAM else Role.INBOX
        if copy.role not in _OUT_OF_PLACE[target]:
            return []
        return [Move(copy, record, target, copy.judgement._replace(why=Why.ASKED))]
    return plan_undo(copy, record, roles) if copy.judgement.why == Why.ASKED else []


def plan_arrival(
    original: Copy, arrived: Copy, record: MessageRecord, was_moved_by_this_run: bool
) -> list[Action]:
    """Plan the end of a move, now that the message which sort set out to move has turned up.

    It may have turned up somewhere else, if the user moved it first.
    """
    is_own = arrived.role == original.move.target and not original.move.is_copied
    actions: list[Action] = []
    is_away = arrived.arrival == Arrival.BY_SORT and arrived.role != Role.INBOX
    if is_own and is_away and arrived.judgement.why != Why.UNDONE:
        actions.append(MarkUndoable(original.move.run))
    if is_own and original.gone:
        actions.append(ReportMove(original, record))
    # After a move that was cut off, an original that seems gone may only be marked as deleted.
    if original.gone and was_moved_by_this_run:
        return [*actions, ForgetOriginal(original)]
    return [*actions, KeepOriginal(original, is_unreported=is_own and not original.gone)]


def arrived_copy(original: Copy, others: Sequence[Copy]) -> Copy | None:
    """Return the copy that a move which was cut off had made, if it is still there."""
    for other in others:
        is_same = other.delivery.startswith(original.delivery) and other.size == original.size
        is_at_rest = not other.gone and not other.is_moving and other.role in SORTED
        is_since = other.mailbox == original.mailbox and other.found >= original.move.run
        if is_same and is_at_rest and is_since:
            return other
    return None


def plan_resumption(
    copy: Copy, arrived: Copy | None, record: MessageRecord | None, settings: Settings
) -> list[Action]:
    """Plan what becomes of a move that was cut off. `arrived` is its `arrived_copy`.

    If the message was copied, its original is removed. Otherwise a move that the user asked for is
    tried again, and any other is given up, so that the message is judged afresh.
    """
    if copy.move.is_copied:
        unreported = record if arrived and copy.move.target else None
        return [] if settings.dry_run else [FinishMove(copy, arrived, unreported)]
    if copy.judgement.why in ON_REQUEST:
        target = copy.move.target
        return [Move(copy, record, target, copy.judgement)] if record and target else []
    if settings.undo:
        return [CancelMove(copy, Why.UNDONE)]
    return [CancelMove(copy, Why.SUSPECT if copy.arrival == Arrival.BY_SORT else None)]


def plan_whereabouts(copy: Copy) -> list[Action]:
    """Plan to have `review` show the folder that a message has come to."""
    if copy.role == Role.ALL:
        return []
    return [UpdateReview(copy, place=Role.JUNK if copy.role == Role.SPAM else copy.role)]
