"""The rules as tables, with no mailbox, model or journal."""

import pytest

from nbspam.mail.authentication import FAILED, PASSED, UNCHECKED
from nbspam.mail.identity import MessageSummary
from nbspam.mailboxes import Folder, Marks
from nbspam.mailboxes.roles import Role
from nbspam.sorting.copies import Arrival, Copy, Feedback, Handled, Judgement, KnownFolder, OwnMove
from nbspam.sorting.outcome import Settings
from nbspam.sorting.plan import digest, feedback, moves, placing, roles
from nbspam.sorting.plan.actions import Learn, Move
from nbspam.sorting.plan.feedback import Change
from nbspam.sorting.plan.placing import Case, Opinion
from nbspam.sorting.plan.policy import Policy
from nbspam.sorting.reasons import Why
from nbspam.sorting.senders import Act, PastMessage, SenderHistory, summarise
from nbspam.store.judged import Kept
from nbspam.store.records import LatestLabel, MessageRecord
from nbspam.util.times import DAY

NOW, THIS_RUN = 1000 * DAY, 10
POLICY = Policy(Settings(), NOW, THIS_RUN, recent_since=NOW - 30 * DAY)
CONTENT = Kept(MessageRecord(b"id", MessageSummary(), "", b""))
INBOX, SUSPECTS, JUNK = Role.INBOX, Role.SUSPECTS, Role.JUNK
HAM, DOUBT, SPAM = Opinion("ham", 0.01), Opinion("unsure", 0.7), Opinion("spam", 0.999)
STRANGER, KEPT, REGULAR = SenderHistory(), SenderHistory(kept=1), SenderHistory(tolerated=3)
FRIEND = SenderHistory(is_written_to=True)
JUNKED_TWICE = SenderHistory(kept=8, junked=2, junked_in_a_row=2)
JUDGED, UNSURE = Judgement(Why.HAM, 0.01), Judgement(Why.UNSURE, 0.3)
READ = {"marks": Marks.READ, "was_opened": True}


def copy(role=INBOX, days=0, done=None, **facts):
    """A copy that has lain unchanged in its folder for so many days."""
    since = NOW - days * DAY
    usual = Copy(1, 1, 1, role, "key", since, since, 100, Marks(0), None, Arrival.DELIVERED, 5, 5)
    return usual._replace(handled=Handled(done, since), **facts)


def names(plan):
    return [type(action).__name__ for action in plan]


@pytest.mark.parametrize(
    ("opinion", "facts", "place", "why"),
    [
        (HAM, {}, INBOX, Why.HAM),
        (DOUBT, {}, SUSPECTS, Why.SUSPECT),
        (SPAM, {}, JUNK, Why.SPAM),
        (SPAM, {"label": "ham", "rule_kind": "block"}, INBOX, Why.TAUGHT),
        (SPAM, {"rule_kind": "allow", "sender": JUNKED_TWICE}, INBOX, Why.ALLOWED),
        (HAM, {"rule_kind": "block", "sender": FRIEND}, JUNK, Why.BLOCKED),
        (SPAM, {"is_bounce": True, "sender": JUNKED_TWICE}, INBOX, Why.BOUNCE),
        (SPAM, {"sender": FRIEND}, INBOX, Why.WRITTEN_TO),
        (SPAM, {"sender": FRIEND, "authentication": FAILED}, JUNK, Why.SPAM),
        (SPAM, {"sender": FRIEND._replace(junked_in_a_row=1)}, INBOX, Why.WRITTEN_TO),
        (SPAM, {"sender": FRIEND._replace(junked_in_a_row=2)}, JUNK, Why.SPAM),
        (HAM, {"sender": FRIEND._replace(junked_in_a_row=2)}, INBOX, Why.HAM),
        (SPAM, {"is_reply": True}, INBOX, Why.REPLY),
        (HAM, {"is_reply": True, "sender": JUNKED_TWICE}, JUNK, Why.JUNKED_SENDER),
        (None, {"sender": JUNKED_TWICE}, JUNK, Why.JUNKED_SENDER),
        (SPAM, {"sender": KEPT, "authentication": PASSED}, INBOX, Why.KEPT),
        (SPAM, {"sender": KEPT}, SUSPECTS, Why.KEPT_UNCHECKED),
        (SPAM, {"sender": KEPT._replace(junked_in_a_row=1)}, JUNK, Why.SPAM),
        (SPAM, {"sender": REGULAR, "authentication": PASSED}, INBOX, Why.REGULAR),
        (SPAM, {"sender": REGULAR}, SUSPECTS, Why.REGULAR_UNCHECKED),
        (SPAM, {"sender": SenderHistory(tolerated=2), "authentication": PASSED}, JUNK, Why.SPAM),
        (SPAM, {"sender": SenderHistory(opened=1), "authentication": PASSED}, SUSPECTS, Why.OPENED),
        (SPAM._replace(is_corrected=True), {}, JUNK, Why.LIKE_JUNKED),
        (SPAM._replace(is_foreign=True), {"authentication": PASSED}, SUSPECTS, Why.FOREIGN),
    ],
)
def test_the_order_of_precedence_for_new_mail(opinion, facts, place, why):
    assert placing.decide(Case(copy(), CONTENT, opinion, **facts), POLICY) == (place, why)


@pytest.mark.parametrize(
    ("worst_place", "opinion", "decision"),
    [
        (SUSPECTS, SPAM, (SUSPECTS, Why.LEARNING)),
        (SUSPECTS, DOUBT, (SUSPECTS, Why.SUSPECT)),
        (INBOX, SPAM, None),
        (INBOX, HAM, None),
    ],
)
def test_a_model_that_is_learning_moves_less(worst_place, opinion, decision):
    policy = POLICY._replace(worst_place=worst_place)
    assert placing.decide(Case(copy(), CONTENT, opinion), policy) == decision


@pytest.mark.parametrize(
    ("opinion", "facts", "place"),
    [
        (HAM, {}, SUSPECTS),
        (HAM, {"authentication": FAILED}, JUNK),
        (HAM, {"label": "spam"}, JUNK),
        (HAM, {"sender": JUNKED_TWICE}, JUNK),
        (DOUBT, {}, JUNK),
        (DOUBT, {"sender": KEPT}, SUSPECTS),
        (SPAM, {"sender": FRIEND}, JUNK),
        (SPAM, {"rule_kind": "allow"}, INBOX),
    ],
)
def test_the_second_opinion_on_junk(opinion, facts, place):
    assert placing.decide(Case(copy(JUNK), CONTENT, opinion, **facts), POLICY).place == place


@pytest.mark.parametrize(
    ("judged", "opinion", "has_folder", "plan"),
    [
        (copy(), SPAM, True, ["AddToReview", "Move"]),
        (copy(), DOUBT, False, ["AddToReview", "RecordJudgement"]),
        (copy(**READ), SPAM, True, ["AddToReview", "RecordJudgement"]),
        (copy(JUNK), SPAM, True, ["RecordJudgement"]),
        (copy(judgement=JUDGED), SPAM, True, []),
        (copy(days=31), SPAM, True, []),
    ],
)
def test_what_a_decision_leads_to(judged, opinion, has_folder, plan):
    policy = POLICY._replace(has_suspects_folder=has_folder)
    assert names(placing.plan_placing(Case(judged, CONTENT, opinion), policy)) == plan


LEFT_IN_JUNK = Judgement(Why.LEFT_IN_JUNK)
AUTHENTICATED = PastMessage(authentication=PASSED)


@pytest.mark.parametrize(
    ("changed", "facts", "learned", "act"),
    [
        (copy(JUNK, user_label="spam"), {"sender": FRIEND}, ("spam", False), Act.JUNKED),
        (copy(user_label="ham"), {}, ("ham", False), Act.KEPT),
        (copy(days=4, marks=Marks.READ | Marks.ANSWERED), {}, ("ham", False), Act.KEPT),
        (copy(days=4, marks=Marks.ANSWERED), {"is_dismissed": True}, ("ham", True), None),
        (copy(Role.FILED), {"score": 1.0}, ("ham", True), Act.KEPT),
        (copy(Role.ALL, **READ), {}, ("ham", True), Act.OPENED),
        (copy(days=4, **READ), {}, ("ham", True), Act.OPENED),
        (copy(days=2, **READ), {}, None, None),
        (copy(days=4, judgement=JUDGED), {}, None, Act.TOLERATED),
        (copy(days=4, judgement=JUDGED), {"sender": REGULAR}, ("ham", True), Act.TOLERATED),
        (copy(days=2, judgement=JUDGED), {"sender": REGULAR}, None, None),
        (copy(days=4), {"sender": REGULAR}, None, None),
        (copy(gone=THIS_RUN, judgement=JUDGED), {}, None, Act.TOLERATED),
        (copy(gone=THIS_RUN, judgement=UNSURE), {}, ("spam", True), Act.TOLERATED),
        (copy(gone=THIS_RUN, judgement=UNSURE), {"sender": REGULAR}, ("ham", True), Act.TOLERATED),
        (copy(SUSPECTS, gone=THIS_RUN), {}, ("spam", True), Act.TOLERATED),
        (copy(SUSPECTS, gone=THIS_RUN), {"sender": SenderHistory(messages=2)}, None, Act.TOLERATED),
        (copy(SUSPECTS, gone=THIS_RUN), {"sender": REGULAR}, None, Act.TOLERATED),
        (copy(SUSPECTS, gone=THIS_RUN), {"recorded": AUTHENTICATED}, None, Act.TOLERATED),
        (copy(gone=THIS_RUN, judgement=UNSURE), {"recorded": AUTHENTICATED}, None, Act.TOLERATED),
        (copy(SUSPECTS, gone=THIS_RUN, **READ), {}, None, None),
        (copy(SUSPECTS, days=40), {}, None, None),
        (copy(JUNK, judgement=LEFT_IN_JUNK), {"score": 0.6}, ("spam", True), None),
        (copy(JUNK, judgement=LEFT_IN_JUNK), {"score": 0.4}, None, None),
        (copy(JUNK, judgement=LEFT_IN_JUNK), {"score": 0.9, "sender": KEPT}, None, None),
        (copy(JUNK, days=4, arrival=Arrival.BY_SORT), {}, ("spam", True), None),
        (copy(JUNK, days=2, arrival=Arrival.BY_SORT), {}, None, None),
        (copy(JUNK, user_label="spam", judgement=Judgement(Why.ASKED)), {}, None, None),
    ],
)
def test_what_a_copy_teaches_and_adds_to_the_history(changed, facts, learned, act):
    label = LatestLabel("spam", "learn", NOW) if changed.judgement.why == Why.ASKED else None
    change = Change(changed, recorded=PastMessage(), content=CONTENT, label=label)._replace(**facts)
    plan = feedback.plan_learning(change, POLICY)
    examples = [(action.label, action.implicit) for action in plan if isinstance(action, Learn)]
    acts = [action.act for action in feedback.plan_history(change, POLICY)]
    assert (examples, acts) == ([learned] if learned else [], [act] if act else [])


def test_implicit_spam_is_taken_back_when_its_sender_turns_out_to_be_wanted():
    learned = copy(JUNK, days=40, done=Feedback.IN_JUNK)
    assert "Unlearn" not in names(feedback.plan_learning(Change(learned), POLICY))
    assert "Unlearn" in names(feedback.plan_learning(Change(learned, sender=KEPT), POLICY))


@pytest.mark.parametrize(
    ("label_run", "label_time", "is_learned"),
    [
        (4, NOW - 60, True),  # An earlier run saw the label, whatever its time.
        (6, NOW - 9 * DAY, False),
        (5, NOW - 60, False),  # One run saw both, and the label is the later.
        (5, NOW - 2 * DAY, True),
        (5, NOW + DAY, True),  # The label's clock was ahead.
    ],
)
def test_a_rescue_outranks_only_an_earlier_label(label_run, label_time, is_learned):
    label = LatestLabel("spam", "learn", label_time)
    rescued = copy(days=1, user_label="ham")
    change = Change(rescued, content=CONTENT, label=label, label_run=label_run)
    assert ("Learn" in names(feedback.plan_learning(change, POLICY))) == is_learned


def acts(letters, authentication=UNCHECKED):
    """A sender's past, the oldest first, from the first letters of the acts."""
    by_letter = {"k": Act.KEPT, "o": Act.OPENED, "t": Act.TOLERATED, "j": Act.JUNKED}
    return [
        PastMessage(by_letter[letter], at, authentication) for at, letter in enumerate(letters, 1)
    ]


@pytest.mark.parametrize(
    ("past", "authentication", "is_wanted", "junked_in_a_row"),
    [
        ("k", UNCHECKED, True, 0),
        ("o", UNCHECKED, False, 0),
        ("oo", UNCHECKED, True, 0),
        ("tt", UNCHECKED, False, 0),
        ("ttt", UNCHECKED, True, 0),
        ("kkkj", UNCHECKED, False, 1),
        ("kkkjj", UNCHECKED, False, 2),
        ("kkkjoj", UNCHECKED, False, 1),
        ("jjk", UNCHECKED, True, 0),
        ("jjjjttt", UNCHECKED, False, 0),
        ("kkkjj", PASSED, True, 0),  # The junked messages may have been forged.
        ("kkk", FAILED, False, 0),
    ],
)
def test_a_history_in_sum(past, authentication, is_wanted, junked_in_a_row):
    history = summarise(PastMessage(authentication=authentication), acts(past))
    assert (history.is_wanted, history.junked_in_a_row) == (is_wanted, junked_in_a_row)


@pytest.mark.parametrize(
    ("reply_addresses", "authors", "expected"),
    [(20, 20, True), (20, 3, True), (1, 9, False), (20, 1, False), (3, 9, False)],
)
def test_many_authors_need_a_changing_reply_to(reply_addresses, authors, expected):
    latest = [
        PastMessage(reply_to=b"%d" % (at % reply_addresses), author=b"%d" % (at % authors))
        for at in range(20)
    ]
    assert summarise(PastMessage(), [], latest).has_many_authors == expected


ASKED = {"judgement": Judgement(Why.ASKED), "move": OwnMove(left=2)}


@pytest.mark.parametrize(
    ("found", "label", "targets"),
    [
        (copy(), LatestLabel("spam", "learn", NOW), [JUNK]),
        (copy(Role.FILED), LatestLabel("ham", "learn", NOW), []),
        (copy(JUNK, **ASKED), None, [SUSPECTS]),
        (copy(JUNK, **ASKED), LatestLabel(None, "forget", NOW), []),
        (copy(JUNK), LatestLabel("ham", "sort", NOW, implicit=True), []),
    ],
)
def test_mail_follows_learn_and_its_undo(found, label, targets):
    plan = moves.plan_request(found, CONTENT.record, label, {2: SUSPECTS})
    assert [action.target for action in plan if isinstance(action, Move)] == targets


@pytest.mark.parametrize(
    ("move", "why", "settings", "plan"),
    [
        (OwnMove(JUNK), Why.SPAM, Settings(), ["CancelMove"]),
        (OwnMove(JUNK), Why.ASKED, Settings(), ["Move"]),
        (OwnMove(JUNK, is_copied=True), Why.SPAM, Settings(), ["FinishMove"]),
        (OwnMove(JUNK, is_copied=True), Why.SPAM, Settings(dry_run=True), []),
    ],
)
def test_a_move_that_was_cut_off(move, why, settings, plan):
    cut_off = copy(move=move, judgement=Judgement(why))
    assert names(moves.plan_resumption(cut_off, None, CONTENT.record, settings)) == plan


@pytest.mark.parametrize(
    ("why", "score", "listed", "days_since", "expected"),
    [
        (Why.SUSPECT, 0.95, 0, 6, False),
        (Why.SUSPECT, 0.95, 0, 7, True),
        (Why.SUSPECT, 0.95, NOW, 7, False),
        (Why.SUSPECT, 0.88, 0, 0.5, False),
        (Why.SUSPECT, 0.88, 0, 0.9, True),
        (Why.KEPT_UNCHECKED, 1, 0, 0.9, True),
        (Why.MISFILED, 0, 0, 0, True),
    ],
)
def test_when_a_digest_is_due(why, score, listed, days_since, expected):
    suspect = copy(SUSPECTS, judgement=Judgement(why, score))._replace(
        handled=Handled(listed=listed)
    )
    assert digest.is_due([suspect], NOW - days_since * DAY, NOW, days=7) == expected


@pytest.mark.parametrize(
    ("before", "after", "starts_afresh"),
    [(Role.FILED, Role.FILED, []), (JUNK, Role.SPAM, [False]), (Role.FILED, Role.SPAM, [True])],
)
def test_a_change_of_role(before, after, starts_afresh):
    plan = roles.plan_roles({Folder("A", ("A",)): after}, {"A": KnownFolder(1, before)})
    assert [action.starts_afresh for action in plan] == starts_afresh
