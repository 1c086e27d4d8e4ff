"""What follows from what has happened to a message. docs/sort.md has this table in words."""

from collections.abc import Collection
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from nbspam.labels import HAM, SPAM
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Copy, Was
from nbspam.store.lessons import TRAIN, Taught

SORT = "sort"  # as a teacher in the journal


class Teach(NamedTuple):
    """An implied lesson counts only while the model does not dispute it."""

    label: str
    implied: bool = False
    settles: bool = False  # it waits, so that the user has time to put a mistake right


class Do(Enum):
    FETCH = auto()
    NOTE_RECIPIENTS = auto()
    JUDGE = auto()
    JUDGE_AGAIN = auto()  # once the model has learned something


class Rule(NamedTuple):
    """For a copy in one of `folders` that `was` all of that, and none of `never`."""

    name: str  # journals hold it
    folders: Collection[Role]
    was: Was = Was.DELIVERED
    never: Was = Was.DELIVERED
    teach: Teach | None = None
    do: Do | None = None


ANYWHERE = tuple(Role)
INBOX, SUSPECTS, FILED, ALL_MAIL = [Role.INBOX], [Role.SUSPECTS], [Role.FILED], [Role.ALL]
JUNK = [Role.JUNK, Role.SPAM]
KEPT = INBOX + FILED + ALL_MAIL
WAITING = INBOX + SUSPECTS
HANDLED = Was.OPENED | Was.MOVED_BY_USER | Was.PUT_BACK  # the user has had a hand in it
NOT_NEW = HANDLED | Was.JUDGED | Was.OLD

SPAM_NOW, HAM_NOW, HAM_SETTLED = Teach(SPAM), Teach(HAM), Teach(HAM, settles=True)
IMPLIED_SPAM, IMPLIED_SPAM_SETTLED = Teach(SPAM, True), Teach(SPAM, True, settles=True)
IMPLIED_HAM, IMPLIED_HAM_SETTLED = Teach(HAM, True), Teach(HAM, True, settles=True)

# The first row that fits a copy is its rule.
# fmt: off
TABLE = [
    Rule("moving",            ANYWHERE, Was.MOVING),
    Rule("deleted suspect",   SUSPECTS, Was.DELETED, Was.OPENED, SPAM_NOW),
    Rule("deleted doubted",   INBOX,    Was.DELETED | Was.DOUBTED, Was.OPENED, IMPLIED_SPAM),
    Rule("gone",              ANYWHERE, Was.GONE),

    Rule("passed over",       ANYWHERE, Was.PASSED_OVER),
    Rule("sent",              [Role.SENT], do=Do.NOTE_RECIPIENTS),
    Rule("left out",          [Role.TRASH, Role.LEFT_OUT]),
    Rule("old and unread",    INBOX,    Was.BACKLOG | Was.OLD,
                                        Was.OPENED | Was.MARKED_JUNK | Was.FETCHED),
    Rule("never read",        ALL_MAIL, Was.BACKLOG, Was.OPENED | Was.FETCHED),
    Rule("not fetched",       ANYWHERE, never=Was.FETCHED, do=Do.FETCH),

    Rule("blocked",           JUNK,     Was.MOVED_BY_SORT | Was.BLOCKED),
    Rule("caught",            JUNK,     Was.MOVED_BY_SORT, teach=IMPLIED_SPAM_SETTLED),
    Rule("junked",            JUNK,     teach=SPAM_NOW),
    Rule("new, marked junk",  WAITING,  Was.MARKED_JUNK, NOT_NEW, SPAM_NOW, Do.JUDGE),
    Rule("shown elsewhere",   ALL_MAIL, Was.ALSO_ELSEWHERE),
    Rule("marked junk",       ANYWHERE, Was.MARKED_JUNK, Was.MARK_OVERRULED, SPAM_NOW),

    Rule("archived unread",   ALL_MAIL, never=Was.OPENED),
    Rule("rescued",           ANYWHERE, Was.RESCUED, teach=HAM_NOW),
    Rule("discarded",         ALL_MAIL, Was.DISCARDED),
    Rule("answered suspect",  SUSPECTS, Was.ANSWERED, teach=HAM_NOW),
    Rule("answered",          INBOX,    Was.ANSWERED, Was.ALSO_JUNKED, HAM_SETTLED),
    Rule("answered, filed",   KEPT,     Was.ANSWERED, Was.ALSO_JUNKED, HAM_NOW),
    Rule("read",              INBOX,    Was.READ, teach=IMPLIED_HAM_SETTLED),
    Rule("filed",             FILED + ALL_MAIL, teach=IMPLIED_HAM),

    Rule("new",               WAITING,  never=NOT_NEW, do=Do.JUDGE),
    Rule("unsure",            WAITING,  Was.JUDGED | Was.UNSURE, HANDLED, do=Do.JUDGE_AGAIN),
    Rule("judged",            WAITING,  Was.JUDGED, HANDLED),
    Rule("left alone",        ANYWHERE),
]
# fmt: on
RULES = {rule.name: rule for rule in TABLE}


@cache
def rule_for(role: Role, was: Was) -> Rule:
    """The first row that fits."""
    return next(
        rule for rule in TABLE if role in rule.folders and was & (rule.was | rule.never) == rule.was
    )


def names(do: Do) -> list[str]:
    """Those of the rules that call for something."""
    return [rule.name for rule in TABLE if rule.do == do]


def follow(copy: Copy, now: float) -> Copy:
    """Put a copy at the stage that its facts call for."""
    rule = rule_for(copy.role, copy.was)
    if rule.name == copy.rule:
        return copy
    since = copy.owed or (min(copy.arrived, now) if copy.was & Was.BACKLOG else now)
    return copy._replace(rule=rule.name, owed=since if rule.teach else None)


def taught(copy: Copy) -> Copy:
    """A copy whose lesson has been given."""
    return copy._replace(owed=None)


def untaught(copy: Copy, now: float) -> Copy:
    """A copy whose lesson has been withdrawn on account of a twin, and so is owed again."""
    return follow(copy._replace(rule=""), now)


def is_due(copy: Copy, tick: float, settled_by: float) -> bool:
    """Whether the time has come for its lesson. What was owed at `settled_by` has settled."""
    teach = RULES[copy.rule].teach
    if not teach or copy.owed is None:
        return False
    just_moved = copy.was & Was.MOVED_BY_SORT and copy.found == tick
    return not teach.settles or (copy.owed <= settled_by and not just_moved)


def lesson(copy: Copy, known: Taught | None) -> Teach | None:
    """What to learn from a copy that is due, given the journal's last word on its message."""
    teach = RULES[copy.rule].teach
    if not teach or not known:
        return teach
    is_wanted = known.label not in (None, SPAM)
    if known.by not in (SORT, TRAIN):
        # `learn` and `forget` outrank a folder, until the user next moves the message.
        if not (copy.was & Was.MOVED_BY_USER and copy.placed > known.time):
            return None
        teach = teach._replace(implied=teach.implied and known.label in (None, teach.label))
    if teach.label == SPAM:
        return None if teach.implied and is_wanted and not known.is_aside else teach
    # A finer label than ham stays.
    return teach._replace(label=known.label) if is_wanted and known.label else teach
