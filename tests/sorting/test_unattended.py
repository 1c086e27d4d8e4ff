"""What befalls a mailbox that nobody is watching."""

import threading

import pytest

from tests.mailboxes.users import DAY
from tests.sorting.support import (
    command,
    days_later,
    doubtful,
    enter,
    id_for,
    label_of,
    mail,
    reviewed,
    sort,
)
from tests.support import run_json


def test_mail_first_seen_read_is_judged_and_listed_and_blocks_hold(user, model):
    enter(model, "block", "bore@bore.example")
    command(user, model)
    sent = [mail("spam"), mail("ham"), mail("ham", "bore@bore.example")]
    for raw in sent:
        user.add(raw, flags="S")
    summary = command(user, model)[-1]
    assert (summary["judged"], summary["arrived_read"]) == (3, 3)
    assert list(map(user.where, sent)) == [["INBOX"], ["INBOX"], ["Junk"]]
    assert set(reviewed(model, "--all")) == set(map(id_for, sent))
    assert "already marked as read" in reviewed(model)[id_for(sent[0])]["why"]


def test_move_read_moves_what_comes_read_but_not_what_was_there_or_answered(maildir, model):
    options = "--move-read", "--suspects", "Suspects"
    sent = [maildir.add(mail("spam"), flags="S")]
    command(maildir, model, *options)
    sent += [maildir.add(mail("spam"), flags=flags) for flags in ("RS", "S")]
    sent.append(maildir.add(doubtful(model), flags="S"))
    command(maildir, model, *options)
    assert list(map(maildir.where, sent)) == [["INBOX"], ["INBOX"], ["Junk"], ["Suspects"]]


@pytest.mark.parametrize("way", ["undo", "allow", "learn"])
def test_mail_goes_back_to_the_inbox_that_it_came_from(maildir, model, way):
    maildir.create("Lists")
    options = "--inbox", "INBOX", "--inbox", "Lists", "--suspects", "Suspects"
    homes = {
        maildir.add(raw, folder): [folder]
        for folder in ("INBOX", "Lists")
        for raw in (mail("spam", "a@b.example"), doubtful(model, "a@b.example"))
    }
    command(maildir, model, *options)
    assert list(map(maildir.where, homes)) == [["Junk"], ["Suspects"]] * 2
    if way == "allow":
        enter(model, "allow", "a@b.example")
    elif way == "learn":
        run_json("learn", "-m", model, *(w for raw in homes for w in ("--ham", id_for(raw))))
    command(maildir, model, *options, *["--undo"] * (way == "undo"))
    assert {raw: maildir.where(raw) for raw in homes} == homes


@pytest.mark.parametrize("is_first_run", [False, True])
def test_one_run_with_the_clock_a_month_ahead(maildir, model, is_first_run):
    earlier = maildir.add(mail("spam"))
    if not is_first_run:
        command(maildir, model)
    new = maildir.add(mail("spam"))
    with days_later(32):
        command(maildir, model)
    last = maildir.add(mail("spam"))
    command(maildir, model)
    assert list(map(maildir.where, (earlier, new, last))) == [["Junk"]] * 3
    assert set(reviewed(model)) == set(map(id_for, (earlier, new, last)))
    with days_later(3.1):
        command(maildir, model)
    assert label_of(model, last) == "spam"


@pytest.mark.parametrize("renumbered", ["Junk", "INBOX"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_rescue_of_mail_never_fetched_outlasts_renumbering(account, model, renumbered, when):
    unfetched = account.add(mail("spam"), "Junk", age=2 * DAY)
    account.add(mail("spam"), "Junk")
    command(account, model, "--newest", 1)
    assert label_of(model, unfetched) is None
    if when == "before":
        account.renumber(renumbered)
        command(account, model, "--newest", 1)
    account.move(unfetched, "Junk", "INBOX")
    account.renumber(renumbered)
    command(account, model, "--newest", 1)
    assert (account.where(unfetched), label_of(model, unfetched)) == (["INBOX"], "ham")


def test_review_finds_a_suspect_for_as_long_as_it_waits(maildir, model):
    suspect, spam = maildir.add(doubtful(model)), maildir.add(mail("spam"))
    command(maildir, model, "--suspects", "Suspects")
    with days_later(100):
        for _ in range(2):
            command(maildir, model, "--suspects", "Suspects")
        found = run_json("review", "-m", model, "--all")
        assert [each["id"] for each in found] == [id_for(suspect)]
        run_json("learn", "-m", model, "--ham", id_for(suspect))
        command(maildir, model, "--suspects", "Suspects")
    assert (maildir.where(suspect), maildir.where(spam)) == (["INBOX"], ["Junk"])


def test_a_server_that_is_silent_holds_up_no_other_account(account, maildir, model):
    is_fetching, may_answer = threading.Event(), threading.Event()

    def meddle(mailbox):
        def fetch(*arguments, real=mailbox.fetch):
            is_fetching.set()
            may_answer.wait(60)
            return real(*arguments)

        mailbox.fetch = fetch

    slow, quick = account.add(mail("spam")), maildir.add(mail("spam"))
    examples = [user.add(mail("ham"), "Archive") for user in (account, maildir)]
    waiting = threading.Thread(target=sort, args=(account, model, meddle))
    waiting.start()
    try:
        assert is_fetching.wait(60)
        command(maildir, model)
        assert (maildir.where(quick), account.where(slow)) == (["Junk"], ["INBOX"])
    finally:
        may_answer.set()
        waiting.join()
    assert account.where(slow) == ["Junk"]
    assert [label_of(model, raw) for raw in examples] == ["ham", "ham"]
