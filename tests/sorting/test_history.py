"""A sender's history is made of the user's acts, and protects mail when the score is wrong."""

import random
from collections import Counter

import pytest

from tests.mailboxes.users import DAY
from tests.sorting.support import (
    authenticated,
    command,
    days_later,
    doubtful,
    id_for,
    label_of,
    mail,
    newsletters,
    places,
    write_to,
)
from tests.support import run_json

SUSPECTS = ("--suspects", "Suspects")
PASSED = authenticated("pass")
SHOP = "news@shop.example"


def test_300_junked_sign_ups_do_not_hide_the_banks_alert(maildir, model):
    bank, draws = "alerts@bank.example", random.Random(0)
    words = "confirm your account password sign verify email code security login welcome".split()

    def notice(sender=None):
        return mail("spam", sender, headers=PASSED, words=" ".join(draws.sample(words, 9)))

    for _ in range(3):
        maildir.add(notice(bank), "Archive", "S", 40 * DAY)
    command(maildir, model, *SUSPECTS)
    for _ in range(300):
        maildir.add(notice(), flags="S")
    command(maildir, model, *SUSPECTS)
    maildir.move_all("INBOX", "Junk")
    command(maildir, model, *SUSPECTS)
    alert, more = maildir.add(notice(bank)), maildir.add(notice())
    command(maildir, model, *SUSPECTS)
    assert (maildir.where(alert), maildir.where(more)) == (["INBOX"], ["Junk"])


def test_newsletters_that_lie_unread_keep_coming_to_the_inbox(maildir, model):
    issues = newsletters(model, 470)
    for number, raw in enumerate(issues[:350]):
        maildir.add(raw, age=(31 + number / 2) * DAY)
    command(maildir, model, *SUSPECTS)
    new = [maildir.add(raw) for raw in issues[350:]]
    spam = maildir.add(mail("spam", headers=PASSED))
    command(maildir, model, *SUSPECTS)
    found = places(maildir, new)
    assert found["Suspects"] <= 12 and found["Junk"] == 0
    assert maildir.where(spam) == ["Junk"]


def test_newsletters_that_are_deleted_unread_keep_coming_to_the_inbox(maildir, model):
    issues, found = newsletters(model, 360, scores=(0.1, 0.8)), Counter()
    for day in range(0, 42, 7):
        with days_later(day):
            week, issues = [maildir.add(raw) for raw in issues[:60]], issues[60:]
            command(maildir, model, *SUSPECTS)
            if day >= 21:
                found += places(maildir, week)
            for folder in ("INBOX", "Suspects"):
                maildir.move_all(folder, "Trash")
    assert found.total() == 180 and found["INBOX"] >= 0.95 * 180


@pytest.mark.parametrize("headers", [PASSED, ""])
@pytest.mark.parametrize("has_tracking_code", [False, True])
def test_a_kept_sender_goes_to_junk_after_two_junkings(maildir, model, headers, has_tracking_code):
    def issue(number):
        if has_tracking_code:
            return mail("ham", SHOP, headers=f"{headers}Reply-To: r{number}@shop.example\n")
        return mail("ham", f"Editor {number} <{SHOP}>", headers=f"{headers}Reply-To: {SHOP}\n")

    for number in range(8):
        maildir.add(issue(number), "Archive", "S", 20 * DAY)
    found = []
    for number in range(8, 12):
        raw = maildir.add(issue(number))
        command(maildir, model, *SUSPECTS, "--digest")
        found += maildir.where(raw)
        if found[-1] != "Junk":
            maildir.move(raw, found[-1], "Junk")
    assert found[0] == "INBOX" and found[2:] == ["Junk", "Junk"]

    maildir.move(raw, "Junk", "INBOX")
    after_a_rescue = maildir.add(issue(12))
    command(maildir, model, *SUSPECTS)
    assert maildir.where(after_a_rescue) == ["INBOX"]


def contact_form(kind, number, headers):
    reply_to = f"Reply-To: visitor{number}@mail.example\n"
    return mail(kind, "Website <form@site.example>", headers=headers + reply_to)


def code_host(kind, number, headers):
    headers += f"Reply-To: reply+{number}@reply.code.example\nList-Id: <repo.code.example>\n"
    return mail(kind, f"Author {number} <notifications@code.example>", headers=headers)


@pytest.mark.parametrize("headers", [PASSED, ""])
@pytest.mark.parametrize("junked", [2, 3])
@pytest.mark.parametrize("message", [contact_form, code_host])
def test_an_address_with_many_authors_is_not_one_sender(maildir, model, message, junked, headers):
    for number in range(30):
        maildir.add(message("ham", number, headers), "Archive", "S", 20 * DAY)
    # The model takes this spam for ham, so the user's junkings become corrections.
    for number in range(junked):
        maildir.add(message("ham", 100 + number, headers))
    command(maildir, model, *SUSPECTS)
    maildir.move_all("INBOX", "Junk")
    real = [maildir.add(message("ham", 200 + number, headers)) for number in range(10)]
    command(maildir, model, *SUSPECTS)
    assert places(maildir, real) == {"INBOX": 10}


@pytest.mark.parametrize("field", ["In-Reply-To: {}", "References: <a@b.example> {} <c@d.example>"])
def test_a_reply_from_another_address_stays_in_the_inbox(maildir, model, field):
    def reply_to(sent, headers=""):
        message_id = sent.decode().partition("Message-ID: ")[2].split()[0]
        return maildir.add(mail("spam", headers=f"{headers}{field.format(message_id)}\n"))

    letter = write_to(maildir, "help@shop.example")
    automatic = write_to(maildir, "x@spam.example", headers="Auto-Submitted: auto-replied\n")
    real = reply_to(letter)
    others = [reply_to(automatic), reply_to(mail("ham")), reply_to(letter, authenticated("fail"))]
    command(maildir, model, *SUSPECTS)
    assert (maildir.where(real), places(maildir, others)) == (["INBOX"], {"Junk": 3})


@pytest.mark.parametrize(
    ("headers", "place"),
    [
        (authenticated("fail"), "Junk"),
        ("Received-SPF: neutral\nAuthentication-Results: mx.example.com; spf=neutral\n", "Junk"),
        (f"Received-SPF: pass\n{PASSED}", "INBOX"),
    ],
)
def test_forged_mail_that_gmail_lists_under_sent_earns_nothing(maildir, model, headers, place):
    write_to(maildir, "accomplice@spam.example", headers=headers)
    raw = maildir.add(mail("spam", "accomplice@spam.example"))
    command(maildir, model, *SUSPECTS)
    assert maildir.where(raw) == [place]


@pytest.mark.parametrize(("options", "place"), [(SUSPECTS, "Suspects"), ((), "Junk")])
def test_opening_a_spam_once_does_not_give_its_sender_the_inbox(maildir, model, options, place):
    maildir.add(mail("spam", SHOP, headers=PASSED), flags="S", age=10 * DAY)
    command(maildir, model, *options)
    raw = maildir.add(mail("spam", SHOP, headers=PASSED))
    command(maildir, model, *options)
    assert maildir.where(raw) == [place]


def test_spam_that_waits_to_be_judged_does_not_vouch_for_its_sender(maildir, model):
    spam = [maildir.add(mail("spam", SHOP, headers=PASSED), age=20 * DAY) for _ in range(5)]
    command(maildir, model, "--learn-only")
    command(maildir, model)
    assert places(maildir, spam) == {"Junk": 5}


def test_a_deleted_suspect_stops_counting_as_spam_once_its_sender_is_kept(maildir, model):
    deleted = maildir.add(doubtful(model, SHOP))
    command(maildir, model, *SUSPECTS)
    maildir.move(deleted, "Suspects", "Trash")
    command(maildir, model, *SUSPECTS)
    assert label_of(model, deleted) == "spam"
    maildir.add(mail("ham", SHOP), "Archive", "S")
    command(maildir, model, *SUSPECTS)
    assert label_of(model, deleted) is None


def test_a_sender_whose_mail_is_deleted_twice_is_not_taken_for_a_spammer(maildir, model):
    issues = [doubtful(model, SHOP) for _ in range(2)]
    for raw, labels in zip(issues, [["spam", None], [None, None]], strict=True):
        maildir.add(raw)
        command(maildir, model, *SUSPECTS)
        maildir.move(raw, maildir.where(raw)[0], "Trash")
        command(maildir, model, *SUSPECTS)
        assert [label_of(model, issue) for issue in issues] == labels


def test_learn_adds_to_the_history_and_its_undo_takes_that_back(maildir, model, tmp_path):
    (letter := tmp_path / "letter.eml").write_bytes(mail("ham", SHOP, headers=PASSED))
    for change, place in [(("--ham", letter), "INBOX"), (("--undo",), "Junk")]:
        run_json("learn", *change, "-m", model)
        raw = maildir.add(mail("spam", SHOP, headers=PASSED))
        command(maildir, model)
        assert maildir.where(raw) == [place]


def test_a_forgotten_message_leaves_the_history(maildir, model):
    filed = maildir.add(mail("ham", SHOP, headers=PASSED), "Archive", "S")
    command(maildir, model)
    run_json("forget", id_for(filed), "-m", model)
    raw = maildir.add(mail("spam", SHOP, headers=PASSED))
    command(maildir, model)
    assert maildir.where(raw) == ["Junk"]
