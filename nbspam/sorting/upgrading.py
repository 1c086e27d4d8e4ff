"""Bring the tables that release 1.1 made for `sort` up to date."""

from collections import namedtuple
from typing import Any

from nbspam.mailboxes.roles import Role
from nbspam.sorting import rules, state
from nbspam.sorting.copies import Copy, Was
from nbspam.store.journal import Journal

_Old = namedtuple(
    "_Old",
    "id folder role key arrived placed size unread found backlog stage identity route synced "
    "origin since moved run score gone mailbox changed retry",
)
_NEW, _SKIPPED, _UNJUDGED, _RESTING, _SETTLING, _OWING, _DONE, _MOVING, _COPIED = range(9)
_BY_ORIGIN = [
    Was.DELIVERED,
    Was.MOVED_BY_USER,
    Was.MOVED_BY_SORT,
    Was.MOVED_BY_USER | Was.RESCUED | Was.MARK_OVERRULED,
    Was.PUT_BACK | Was.MARK_OVERRULED,
    Was.MOVED_BY_USER | Was.COPIED_OUT | Was.MARK_OVERRULED,
]
_BEFORE = """
ALTER TABLE sort_mailboxes ADD tick REAL NOT NULL DEFAULT 0;
ALTER TABLE sort_mailboxes ADD judged_by TEXT;
ALTER TABLE sort_mailboxes ADD lists_stamp TEXT NOT NULL DEFAULT '';
UPDATE sort_mailboxes SET version = 2,
    tick = (SELECT coalesce(max(max(found, gone, run)), 0) FROM sort_copies);
ALTER TABLE sort_folders RENAME mark TO stamp;
ALTER TABLE sort_folders ADD is_listed INTEGER NOT NULL DEFAULT 1;
UPDATE sort_folders SET stamp = NULL;
DROP TABLE sort_copies
"""
_AFTER = """
INSERT INTO sort_people (salted, own, written)
    SELECT mark, nullif(max(is_own), 0), 1 FROM sort_addresses GROUP BY mark;
DROP TABLE sort_addresses
"""


def upgrade(journal: Journal) -> None:
    """Does nothing to tables that are up to date, or are not there."""
    is_old = "SELECT 1 FROM sqlite_master WHERE name = 'sort_addresses'"
    if not journal.value(is_old):
        return
    with journal.transaction():
        rows = list(map(_Old._make, journal.execute("SELECT * FROM sort_copies")))
        for statement in f"{_BEFORE};{state.SCHEMA};{_AFTER}".split(";"):
            journal.execute(statement)
        for mailbox in {old.mailbox for old in rows}:
            copies = [journal.decoded(_copy, old) for old in rows if old.mailbox == mailbox]
            state.insert(journal, mailbox, copies)
        journal.execute_many(
            "UPDATE sort_copies SET changed = ?, retry = ? WHERE id = ?",
            ((old.changed, old.retry, old.id) for old in rows if old.changed or old.retry),
        )


def _copy(old: Any) -> Copy:
    role, was = Role(old.role), _facts(old)
    key = None if old.key is None else old.key.decode(errors="surrogateescape")
    placed = old.since if was & Was.MOVED_BY_SORT else old.moved or old.placed
    copy = Copy(old.id, old.folder, role, key, old.arrived, placed, old.size, old.found, was)
    copy = copy._replace(gone=old.gone, identity=old.identity, route=old.route, score=old.score)
    copy = copy._replace(run=old.since if was & Was.UNDOING else old.run)
    if old.stage == _MOVING:
        copy = copy._replace(bound=Role.JUNK if role == Role.INBOX else Role.INBOX)
    copy = rules.follow(copy, old.since or old.found)
    return copy if old.stage in (_SETTLING, _OWING) else rules.taught(copy)


def _facts(old: Any) -> Was:
    """Outside the inbox all mail passed for read, until the next survey tells."""
    is_moving = old.stage in (_MOVING, _COPIED)
    in_inbox, in_all_mail = old.role == Role.INBOX, old.role == Role.ALL
    holds = {
        Was.READ: not old.unread,
        Was.OPENED: (in_inbox and not old.unread) or old.stage in (_SETTLING, _OWING, _DONE),
        Was.BACKLOG: old.backlog or (old.stage == _SKIPPED and old.unread),
        Was.OLD: old.stage == _SKIPPED and old.unread,
        Was.PASSED_OVER: old.stage == _SKIPPED and not old.unread,
        Was.FETCHED: old.identity,
        Was.JUDGED: in_inbox and old.stage in (_RESTING, _SETTLING, _DONE),
        Was.ALSO_ELSEWHERE: in_all_mail and old.stage == _RESTING,
        Was.GONE: old.gone,
        Was.MOVING: is_moving,
        Was.UNDOING: is_moving and not in_inbox,
        Was.LEFT_BEHIND: old.stage == _COPIED,
    }
    return _BY_ORIGIN[int(old.origin)] | Was(sum(fact for fact, is_so in holds.items() if is_so))
