"""Tracing and the table, with no mailbox."""

import pytest

from nbspam.mailboxes.roles import Role
from nbspam.sorting import rules, tracing
from nbspam.sorting.copies import Copy, Was
from nbspam.sorting.rules import Do, Teach
from nbspam.store.lessons import Taught

DAY = 86400
NOW = 100.0 * DAY
EARLIER = NOW - 600
NOTHING = Was.DELIVERED
RESCUE = Was.MOVED_BY_USER | Was.RESCUED
INBOX, SUSPECTS, JUNK, FILED, ALL = (Role(r) for r in "inbox suspects junk filed all".split())


def new(role, was=NOTHING, **fields):
    """A copy that this run has found and fetched."""
    copy = Copy(2, list(Role).index(role), role, "2", EARLIER, NOW - 5, 900, NOW, was)
    return copy._replace(identity=b"same", route=b"way")._replace(**fields)


def old(role, was=NOTHING, **fields):
    """One that an earlier run found."""
    copy = new(role, was, id=1, key="1", found=EARLIER, placed=EARLIER)._replace(**fields)
    return staged(copy, now=EARLIER)


def gone(role, was=NOTHING, **fields):
    return old(role, was, **fields)._replace(gone=fields.get("gone", NOW))


def staged(copy, *twins, now=NOW):
    return rules.follow(tracing.review(copy, twins, now), now)


def traced(copy, *twins, is_synced=False):
    return tracing.trace(copy, twins, is_synced, NOW)


ROWS = [
    # Where it is, what happened to it, what it teaches, and what else is done.
    (INBOX, NOTHING, None, Do.JUDGE),
    (INBOX, Was.JUDGED, None, None),
    (INBOX, Was.JUDGED | Was.UNSURE, None, Do.JUDGE_AGAIN),
    (INBOX, Was.JUDGED | Was.UNSURE | Was.OPENED, None, None),
    (INBOX, Was.MOVED_BY_USER, None, None),
    (INBOX, Was.PUT_BACK, None, None),
    (INBOX, Was.READ, Teach("ham", implied=True, settles=True), None),
    (INBOX, Was.READ | Was.ANSWERED, Teach("ham", settles=True), None),
    (INBOX, RESCUE, Teach("ham"), None),
    (INBOX, Was.MARKED_JUNK, Teach("spam"), Do.JUDGE),
    (INBOX, Was.MARKED_JUNK | Was.READ | Was.ANSWERED, Teach("spam"), None),
    (INBOX, Was.MARKED_JUNK | Was.MARK_OVERRULED | RESCUE, Teach("ham"), None),
    (INBOX, Was.MARKED_NOT_JUNK, None, Do.JUDGE),
    (SUSPECTS, Was.JUDGED | Was.UNSURE | Was.MOVED_BY_SORT, None, Do.JUDGE_AGAIN),
    (SUSPECTS, Was.JUDGED | Was.UNSURE | Was.READ, None, None),
    (SUSPECTS, Was.READ | Was.ANSWERED, Teach("ham"), None),
    (SUSPECTS, Was.MOVED_BY_USER, None, None),
    (JUNK, NOTHING, Teach("spam"), None),
    (Role.SPAM, Was.READ | Was.ANSWERED, Teach("spam"), None),
    (JUNK, Was.MOVED_BY_SORT | Was.MARKED_JUNK, Teach("spam", implied=True, settles=True), None),
    (JUNK, Was.MOVED_BY_SORT | Was.BLOCKED, None, None),
    (JUNK, Was.PASSED_OVER, None, None),
    (FILED, NOTHING, Teach("ham", implied=True), None),
    (FILED, Was.READ | Was.ANSWERED, Teach("ham"), None),
    (ALL, Was.READ, Teach("ham", implied=True), None),
    (ALL, NOTHING, None, None),
    (ALL, RESCUE, None, None),
    (Role.SENT, Was.READ, None, Do.NOTE_RECIPIENTS),
    (Role.TRASH, Was.READ | Was.MARKED_JUNK, None, None),
    (Role.LEFT_OUT, RESCUE, None, None),
]


@pytest.mark.parametrize("role, was, teach, do", ROWS)
def test_the_table(role, was, teach, do):
    copy = staged(new(role, was))
    assert rules.RULES[copy.rule][-2:] == (teach, do)
    assert copy.owed == (NOW if teach else None)
    assert staged(copy._replace(bound=JUNK)).rule == "moving"
    assert staged(rules.taught(copy), now=NOW + 1).owed is None


def test_every_rule_has_its_own_name_and_is_reached():
    assert len(rules.RULES) == len(rules.TABLE)
    for rule in rules.TABLE:
        facts = [rule.was | more for more in (NOTHING, Was.FETCHED, Was.FETCHED | Was.OPENED)]
        assert any(rules.rule_for(role, was) is rule for role in rule.folders for was in facts)


@pytest.mark.parametrize(
    "role, was, days, is_fetched",
    [
        (INBOX, Was.BACKLOG, 30, True),
        (INBOX, Was.BACKLOG, 30.1, False),
        (INBOX, NOTHING, 31, True),
        (INBOX, Was.BACKLOG | Was.READ, 31, True),
        (INBOX, Was.BACKLOG | Was.MARKED_JUNK, 31, True),
        (ALL, Was.BACKLOG, 0, False),
        (FILED, Was.BACKLOG, 31, True),
    ],
)
def test_what_is_worth_fetching(role, was, days, is_fetched):
    copy = staged(new(role, was, identity=None, arrived=NOW - days * DAY))
    assert (copy.rule in rules.names(Do.FETCH)) == is_fetched


@pytest.mark.parametrize(
    "source, role, facts",
    [
        (gone(INBOX), JUNK, Was.MOVED_BY_USER),
        (gone(INBOX), FILED, Was.MOVED_BY_USER),
        (gone(JUNK), SUSPECTS, Was.MOVED_BY_USER),
        (gone(Role.LEFT_OUT), INBOX, Was.MOVED_BY_USER),
        *(
            (gone(left), role, RESCUE)
            for left in (JUNK, Role.SPAM, SUSPECTS)
            for role in (INBOX, FILED)
        ),
        (gone(JUNK), ALL, RESCUE),
        (gone(SUSPECTS), ALL, NOTHING),
        (gone(JUNK, found=NOW), ALL, NOTHING),
        (gone(JUNK, route=b"another way"), INBOX, NOTHING),
        (gone(JUNK, arrived=EARLIER - 1, gone=NOW - 1), INBOX, NOTHING),
        (gone(JUNK, arrived=EARLIER - 1), INBOX, RESCUE),
        (gone(JUNK, gone=NOW - 1), INBOX, RESCUE),
        (gone(JUNK, key=None), INBOX, RESCUE),
        # Sort's own moves, whole or cut off, and what the user did in the middle of them.
        (gone(INBOX, bound=JUNK), JUNK, Was.MOVED_BY_SORT | Was.JUDGED),
        (old(INBOX, bound=JUNK), JUNK, Was.MOVED_BY_SORT | Was.JUDGED),
        (old(INBOX, bound=JUNK, size=1), JUNK, Was.MOVED_BY_USER),
        (old(INBOX, bound=JUNK, found=NOW), JUNK, Was.MOVED_BY_SORT | Was.JUDGED),
        (old(INBOX, bound=JUNK, found=NOW + 1), JUNK, NOTHING),
        (old(INBOX, Was.LEFT_BEHIND, bound=JUNK), JUNK, Was.MOVED_BY_USER),
        (gone(INBOX, Was.LEFT_BEHIND, bound=JUNK), JUNK, NOTHING),
        (gone(INBOX, Was.LEFT_BEHIND), FILED, Was.MOVED_BY_USER),
        (gone(INBOX, Was.BLOCKED, bound=JUNK), JUNK, Was.MOVED_BY_SORT | Was.JUDGED | Was.BLOCKED),
        (gone(INBOX, bound=SUSPECTS), SUSPECTS, Was.MOVED_BY_SORT | Was.JUDGED | Was.UNSURE),
        (gone(SUSPECTS, bound=JUNK), JUNK, Was.MOVED_BY_SORT | Was.JUDGED | Was.SUSPECTED_FIRST),
        (gone(INBOX, bound=SUSPECTS), JUNK, Was.MOVED_BY_USER),
        (gone(INBOX, bound=JUNK), INBOX, RESCUE),
        (gone(INBOX, bound=JUNK), FILED, Was.MOVED_BY_USER),
        (gone(JUNK, Was.UNDOING, bound=INBOX), INBOX, Was.PUT_BACK),
        (gone(JUNK, Was.UNDOING, bound=INBOX), JUNK, Was.MOVED_BY_USER),
        (gone(JUNK, Was.ASKED, bound=INBOX), INBOX, RESCUE),
        # A copy, whose original may go later.
        (old(JUNK), INBOX, Was.MOVED_BY_USER | Was.COPIED_OUT),
        (old(INBOX), JUNK, Was.MOVED_BY_USER),
        (old(SUSPECTS), JUNK, Was.MOVED_BY_USER),
        (old(INBOX), INBOX, NOTHING),
        (old(ALL), INBOX, NOTHING),
        (old(JUNK), ALL, NOTHING),
        (old(JUNK, found=NOW), INBOX, NOTHING),
    ],
)
def test_how_a_copy_came(source, role, facts):
    assert traced(new(role), source).copy.was == facts


def test_a_sync_program_may_have_changed_the_date():
    source = gone(JUNK, arrived=EARLIER - 1, gone=NOW - 1)
    assert traced(new(INBOX), source, is_synced=True) == (new(INBOX, RESCUE), source, False)


def test_sorts_own_move_keeps_its_run_and_score():
    copy = traced(new(JUNK), gone(INBOX, bound=JUNK, run=7.0, score=0.999)).copy
    assert (copy.run, copy.score, copy.placed) == (7.0, 0.999, NOW)


@pytest.mark.parametrize(
    "first, second",
    [
        (gone(JUNK, gone=NOW - 1), gone(Role.TRASH)),
        (gone(JUNK), gone(FILED, gone=NOW - 1)),
        (gone(INBOX), gone(JUNK)),
        (gone(FILED, bound=JUNK), gone(FILED)),
        (gone(JUNK), gone(INBOX, gone=NOW - 1)),
    ],
)
def test_which_of_two_twins_it_came_from(first, second):
    assert traced(new(INBOX), first, second).source == first
    assert traced(new(INBOX), second, first).source == first


@pytest.mark.parametrize(
    "copy, before",
    [
        (new(JUNK), {}),
        (new(JUNK), {"key": None, "bound": INBOX}),
        (new(JUNK, key="1,U=5"), {"bound": INBOX}),
        (new(JUNK, Was.BACKLOG, folder=99), {"key": None}),
        (new(JUNK, Was.BACKLOG | Was.OUT_OF_VIEW), {}),
    ],
)
def test_a_new_key_keeps_the_history(copy, before):
    source = gone(JUNK, Was.MOVED_BY_SORT | Was.OUT_OF_VIEW, run=7.0, **before)
    copy = copy._replace(arrived=EARLIER - 1, size=901).having(Was.READ)
    expected = source._replace(id=2, folder=copy.folder, key=copy.key, arrived=EARLIER - 1)
    expected = expected._replace(size=901, gone=0).having(Was.READ | Was.OPENED, Was.OUT_OF_VIEW)
    assert traced(copy, source) == (expected, source, True)


def test_nobody_moved_what_slides_into_view_or_whose_folder_was_renamed():
    slid = new(INBOX, Was.BACKLOG | Was.OUT_OF_VIEW)
    assert traced(slid, gone(JUNK), old(FILED)) == (new(INBOX, Was.BACKLOG), None, False)
    assert traced(new(FILED, Was.BACKLOG), gone(JUNK, key=None)).source is None
    assert traced(new(FILED, Was.BACKLOG), gone(JUNK)).copy.was & Was.RESCUED
    assert not traced(new(FILED, folder=99), gone(FILED, key=None)).is_renamed
    assert traced(new(ALL), gone(JUNK), old(INBOX)).source is None


def test_a_copy_out_of_junk_is_a_rescue_once_the_original_goes():
    copy = new(INBOX, Was.MOVED_BY_USER | Was.COPIED_OUT)
    assert staged(copy, old(JUNK)).rule == staged(copy, gone(JUNK, Was.OUT_OF_VIEW)).rule
    assert staged(copy, old(JUNK)).rule == "left alone"
    assert staged(copy).rule == staged(copy, gone(JUNK), old(FILED)).rule == "rescued"
    assert staged(staged(copy), old(JUNK)).rule == "rescued"
    assert staged(staged(copy, old(JUNK)), gone(JUNK)).rule == "rescued"


def test_facts_of_the_moment_pass():
    shown = staged(new(ALL, Was.READ), old(INBOX))
    assert staged(shown, gone(INBOX)).rule == "filed"
    assert staged(staged(new(INBOX, bound=JUNK))._replace(bound=None)).rule == "new"
    assert tracing.marked(old(INBOX, Was.BACKLOG), Was.MARKED_NOT_JUNK, NOW).was == (
        Was.BACKLOG | Was.FETCHED | Was.MARKED_NOT_JUNK
    )


def test_a_new_key_for_a_copy_that_was_never_fetched_and_has_been_marked():
    copy = traced(new(FILED, Was.MARKED_JUNK), gone(FILED, identity=None)).copy
    assert (copy.identity, copy.placed) == (b"same", NOW)


@pytest.mark.parametrize(
    "copy, twins, rule",
    [
        (gone(SUSPECTS), [], "deleted suspect"),
        (gone(SUSPECTS), [new(Role.TRASH), new(ALL), gone(JUNK)], "deleted suspect"),
        (gone(SUSPECTS, Was.READ), [], "gone"),
        (gone(SUSPECTS), [new(Role.TRASH, Was.READ)], "gone"),
        (gone(SUSPECTS), [new(ALL, Was.OPENED)], "gone"),
        (gone(SUSPECTS), [new(Role.LEFT_OUT)], "gone"),
        (gone(SUSPECTS), [gone(INBOX, gone=NOW + 1)], "gone"),
        (gone(SUSPECTS, key=None), [], "gone"),
        (gone(SUSPECTS, Was.OUT_OF_VIEW), [], "gone"),
        (gone(INBOX, Was.DOUBTED), [], "deleted doubted"),
        (gone(INBOX, Was.DOUBTED | Was.READ), [], "gone"),
        (gone(INBOX, Was.UNSURE), [], "gone"),
        (new(ALL, Was.READ), [old(INBOX)], "shown elsewhere"),
        (new(ALL), [gone(INBOX, Was.READ)], "filed"),
        (new(ALL, Was.READ), [gone(SUSPECTS)], "discarded"),
        (new(INBOX), [old(JUNK, Was.READ)], "new"),
        (new(INBOX, Was.READ | Was.ANSWERED), [old(JUNK)], "read"),
        (new(INBOX, Was.READ | Was.ANSWERED), [old(JUNK, Was.MOVED_BY_SORT)], "answered"),
        (new(FILED, Was.READ | Was.ANSWERED), [old(JUNK)], "filed"),
    ],
)
def test_what_its_twins_tell(copy, twins, rule):
    assert staged(copy, *twins).rule == rule


def test_setting_and_clearing_the_junk_mark():
    def rule_after(copy, *listings):
        for listed in listings:
            copy = staged(tracing.marked(copy, Was.READ | listed, NOW))
        return copy.rule, copy.placed, bool(copy.was & Was.MOVED_BY_USER)

    junk = Was.MARKED_JUNK
    assert rule_after(old(FILED, Was.PASSED_OVER), junk) == ("marked junk", NOW, True)
    assert rule_after(old(INBOX, RESCUE | Was.MARK_OVERRULED), junk) == ("marked junk", NOW, True)
    assert rule_after(old(INBOX, junk), NOTHING) == ("rescued", NOW, True)
    assert rule_after(old(INBOX, junk), junk) == ("marked junk", EARLIER, False)
    assert rule_after(old(INBOX, junk | Was.MARK_OVERRULED), NOTHING) == ("read", EARLIER, False)
    assert rule_after(old(JUNK, Was.MOVED_BY_SORT), junk, NOTHING) == ("caught", EARLIER, False)
    for source in (gone(JUNK), old(JUNK), gone(JUNK, Was.UNDOING, bound=INBOX)):
        assert traced(new(INBOX, junk), source).copy.was & Was.MARK_OVERRULED
    assert traced(new(FILED, junk), gone(INBOX, Was.MARK_OVERRULED)).copy.was & Was.MARK_OVERRULED
    assert not traced(new(FILED, junk), gone(INBOX)).copy.was & Was.MARK_OVERRULED


def test_when_a_lesson_is_due():
    backlog = staged(new(INBOX, Was.BACKLOG | Was.READ))
    assert backlog.owed == EARLIER
    assert staged(new(INBOX, Was.BACKLOG | Was.READ, arrived=NOW + DAY)).owed == NOW
    assert staged(tracing.marked(old(INBOX, Was.BACKLOG), Was.READ, NOW)).owed == NOW
    assert staged(tracing.marked(backlog, Was.READ | Was.ANSWERED, NOW)).owed == EARLIER
    assert rules.is_due(backlog, NOW, EARLIER) and not rules.is_due(backlog, NOW, EARLIER - 1)
    assert not rules.is_due(rules.taught(backlog), NOW, NOW)
    assert rules.untaught(rules.taught(backlog), NOW) == backlog
    assert rules.is_due(staged(new(JUNK)), NOW, 0)
    caught = staged(new(JUNK, Was.MOVED_BY_SORT))
    assert not rules.is_due(caught, NOW, NOW) and rules.is_due(caught, NOW + 1, NOW)


def said(label, by="sort", time=EARLIER, implied=False, is_aside=False):
    return Taught(label, by, time, implied, is_aside)


@pytest.mark.parametrize(
    "copy, known, teach",
    [
        (new(INBOX), said("ham"), None),
        (new(JUNK), None, Teach("spam")),
        (new(JUNK), said("ham"), Teach("spam")),
        (new(JUNK), said("ham", "train"), Teach("spam")),
        (new(JUNK), said("ham", "learn"), None),
        (new(JUNK), said(None, "forget"), None),
        (new(JUNK, Was.MOVED_BY_USER), said("ham", "learn"), Teach("spam")),
        (new(JUNK, Was.MOVED_BY_USER), said("ham", "learn", NOW - 5), None),
        (new(FILED, Was.MOVED_BY_USER), said("spam", "learn"), Teach("ham")),
        (new(FILED, Was.MOVED_BY_USER), said(None, "forget"), Teach("ham", implied=True)),
        (new(FILED), said("spam"), Teach("ham", implied=True)),
        (new(FILED, RESCUE), said("work", "train"), Teach("work")),
        (new(JUNK, Was.MOVED_BY_SORT), said("ham", implied=True), None),
        (
            new(JUNK, Was.MOVED_BY_SORT),
            said("ham", implied=True, is_aside=True),
            Teach("spam", implied=True, settles=True),
        ),
        (new(JUNK, Was.MOVED_BY_SORT), said(None), Teach("spam", implied=True, settles=True)),
    ],
)
def test_what_outranks_a_folder(copy, known, teach):
    assert rules.lesson(staged(copy), known) == teach
