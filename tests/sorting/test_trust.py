"""Whose mail is spared, and that spam cannot borrow that."""

import time

import pytest

import nbspam
from tests.mailboxes.users import DAY
from tests.sorting.support import (
    authenticated,
    command,
    days_later,
    doubtful,
    enter,
    id_for,
    label_of,
    mail,
    reviewed,
    sort,
    taught,
    write_to,
)
from tests.support import run_json

FRIEND = "jo@friend.example"


@pytest.mark.parametrize("sender", [FRIEND, "vip@trusted.example", "any@allowed.example"])
def test_a_forgery_is_not_spared(maildir, model, sender):
    write_to(maildir, FRIEND)
    enter(model, "allow", "@allowed.example")
    results = "Authentication-Results: mx.example.com; "
    headers = [
        authenticated("pass") + authenticated("fail"),
        authenticated("none"),
        authenticated("fail") + authenticated("pass"),
        results + '(dmarc=pass) spf=none reason="; dmarc=pass"; dmarc=fail\n',
    ]
    sent = [maildir.add(mail("spam", sender, headers=each)) for each in headers]
    # These headers are new to the model, so at the usual cut-off it would only be unsure.
    sort(maildir, model, trust=["vip@trusted.example"], spam_cutoff=0.8)
    assert list(map(maildir.where, sent)) == [["INBOX"], ["INBOX"], ["Junk"], ["Junk"]]


def test_only_mail_that_the_user_meant_makes_a_correspondent(maildir, model):
    impersonal = [
        {"headers": "Auto-Submitted: auto-replied\n"},
        {"headers": "Precedence: auto_reply\n"},
        {"headers": "Content-Type: Multipart/Report; report-type=disposition-notification\n"},
        {"headers": "X-Apple-Unsubscribe: true\n"},
        {"headers": "Subject: =?utf-8?q?Unsubscribe?=\n"},
        {"headers": "Subject: Automatic reply: your prize\n"},
        {"headers": "Subject: Re: your prize\n", "words": "Please remove me.\n\n> claim it"},
    ]
    personal = [
        {"headers": "Auto-Submitted: no\n"},
        {"words": "Stop by at six? I can show you how to unsubscribe."},
    ]
    for number, parts in enumerate(impersonal + personal):
        write_to(maildir, f"{number}@there.example", **parts)
    write_to(maildir, "list-unsubscribe@there.example")
    names = ["list-unsubscribe", *range(len(impersonal + personal))]
    sent = [maildir.add(mail("spam", f"{name}@there.example")) for name in names]
    answered = maildir.add(mail("spam", "0@there.example"), flags="RS")
    sort(maildir, model, settle=0)
    assert list(map(maildir.where, sent)) == [["Junk"]] * 8 + [["INBOX"]] * 2
    assert taught(model, answered).is_excluded


def test_authenticated_mail_in_a_language_met_only_in_spam_is_at_worst_a_suspect(maildir, model):
    words = "вход код аккаунт пароль приз деньги скидка заказ бонус успейте сегодня подарок".split()
    with nbspam.edit(model) as classifier:
        for at in range(30):
            text = " ".join(words[at % 4 :][:9])
            classifier.learn(mail("spam", words=text), "spam", by="train")
    nbspam.refit(model, jobs=1)
    code, unsigned = (
        maildir.add(mail("spam", headers=headers, words=" ".join(words)))
        for headers in (authenticated("pass"), "")
    )
    english = maildir.add(mail("spam", headers=authenticated("pass")))
    sort(maildir, model, suspects="Suspects")
    assert [maildir.where(raw) for raw in (code, unsigned, english)] == [
        ["Suspects"],
        ["Junk"],
        ["Junk"],
    ]


def test_blocked_mail_teaches_nothing_and_a_rescue_switches_the_block_off(maildir, model):
    write_to(maildir, "boss@bore.example")
    earlier = maildir.add(mail("ham", "a@bore.example"))
    sort(maildir, model)
    enter(model, "block", "@bore.example")
    enter(model, "allow", "nice@bore.example")
    blocked, nice = maildir.add(mail("ham", "boss@bore.example")), mail("spam", "nice@bore.example")
    maildir.add(nice)
    assert sort(maildir, model, settle=0).tally.blocked == 2
    assert sort(maildir, model, settle=0).done == []
    assert [maildir.where(raw) for raw in (earlier, blocked, nice)] == [
        ["Junk"],
        ["Junk"],
        ["INBOX"],
    ]
    assert [run_json(kind, "-m", model)[0]["fired"] for kind in ("block", "allow")] == [2, 1]
    maildir.move(blocked, "Junk", "INBOX")
    maildir.add(mail("ham", "b@bore.example"))
    record = sort(maildir, model)
    assert record.done == ["learned ham"]
    assert ["@bore.example" in note and "switched off" in note for note in record.notes] == [True]


def test_a_block_needs_no_model(maildir, tmp_path):
    model = tmp_path / "model.joblib"
    enter(model, "block", "list:news.bore.example")
    listed = maildir.add(mail("ham", headers="List-Id: News <news.bore.example>\n"))
    other = maildir.add(mail("spam"))
    sort(maildir, model)
    assert (maildir.where(listed), maildir.where(other)) == (["Junk"], ["INBOX"])
    sort(maildir, model, lambda mailbox: setattr(mailbox, "fetch", None))


def test_allowing_a_sender_brings_back_their_suspects(maildir, model):
    raw = maildir.add(doubtful(model, FRIEND))
    sort(maildir, model, suspects="Suspects")
    enter(model, "allow", FRIEND)
    assert sort(maildir, model, suspects="Suspects").done == ["returned"]
    assert reviewed(model, "--all")[id_for(raw)]["why"] == f"you have allowed {FRIEND}"


def test_the_next_run_moves_what_was_learned_by_its_id(maildir, model):
    caught, suspect, missed = (
        maildir.add(raw) for raw in (mail("spam"), doubtful(model), mail("ham"))
    )
    sort(maildir, model, suspects="Suspects")
    maildir.flag(missed, "INBOX", "S")
    labels = {caught: "ham", suspect: "ham", missed: "spam"}
    with nbspam.edit(model) as classifier:
        for raw, label in labels.items():
            classifier.learn_id(id_for(raw), label)
    assert sort(maildir, model).done == ["moved", "returned", "returned"]
    assert sort(maildir, model, settle=0).done == []
    assert list(map(maildir.where, labels)) == [["INBOX"], ["INBOX"], ["Junk"]]
    assert {raw: label_of(model, raw) for raw in labels} == labels


def test_what_was_judged_follows_the_message_and_expires(maildir, model):
    write_to(maildir, FRIEND)
    sent = [maildir.add(mail(kind)) for kind in ("spam", "spam", "ham", "ham")]
    sent.append(maildir.add(mail("spam", FRIEND)))
    sort(maildir, model)
    maildir.move(sent[1], "Junk", "Archive")
    maildir.move(sent[2], "INBOX", "Junk")
    maildir.delete(sent[3], "INBOX")
    sort(maildir, model)
    rows = [reviewed(model, "--all")[id_for(raw)] for raw in sent]
    assert [(row["verdict"], row["place"], row["why"]) for row in rows] == [
        ("spam", "junk", "it looks like spam"),
        ("spam", "filed", "you rescued it"),
        ("ham", "junk", "you junked it"),
        ("ham", "gone", "it looks like your wanted mail"),
        ("trusted", "inbox", "you have written to them"),
    ]
    assert FRIEND.encode() in model.with_suffix(".journal").read_bytes()
    with days_later(31):
        sort(maildir, model)
        sort(maildir, model)  # which believes the clock
    assert reviewed(model, "--all") == {}
    assert FRIEND.encode() not in model.with_suffix(".journal").read_bytes()


def spam_from(user, model, senders, headers=""):
    """Where one run puts a plain spam from each."""
    sent = [user.add(mail("spam", sender, headers=headers)) for sender in senders]
    command(user, model, "--suspects", "Suspects", "--spam-cutoff", 0.51)
    return [folder for raw in sent for folder in user.where(raw)]


def junk_one_from(user, model, sender, headers=""):
    raw = user.add(mail("ham", sender, headers=headers))
    command(user, model)
    time.sleep(0.02)  # a file's times are coarser than the clock
    user.move(raw, "INBOX", "Junk")
    return raw


@pytest.mark.parametrize(
    ("result", "places"),
    [
        ("pass", ["INBOX", "INBOX", "INBOX", "Junk", "INBOX"]),
        (None, ["INBOX", "INBOX", "Suspects", "Junk", "Junk"]),
        ("fail", ["Junk"] * 5),
    ],
)
def test_the_senders_history_sets_the_worst_place(maildir, model, result, places):
    enter(model, "allow", "vip@allowed.example")
    write_to(maildir, FRIEND)
    for kept in ("shop@kept.example", "me@example.com"):
        maildir.add(mail("ham", kept), "Archive", "S")
    senders = ["vip@allowed.example", FRIEND, "shop@kept.example", "x@y.example", "me@example.com"]
    assert spam_from(maildir, model, senders, authenticated(result) if result else "") == places


def test_one_junking_ends_a_kept_senders_protection(maildir, model):
    shop, passed = "shop@kept.example", authenticated("pass")
    maildir.add(mail("ham", shop), "Archive", "S")
    maildir.add(mail("spam", shop), "Junk")  # by the provider
    assert spam_from(maildir, model, [shop], passed) == ["INBOX"]
    junk_one_from(maildir, model, shop, passed)
    assert spam_from(maildir, model, [shop], passed) == ["Junk"]


def test_two_junkings_end_a_correspondents_until_the_user_writes_again(maildir, model):
    write_to(maildir, FRIEND, age=DAY)
    for place in ("INBOX", "Junk"):
        junk_one_from(maildir, model, FRIEND)
        assert spam_from(maildir, model, [FRIEND]) == [place]
    time.sleep(0.02)
    write_to(maildir, FRIEND)
    assert spam_from(maildir, model, [FRIEND]) == ["INBOX"]


def test_a_flood_of_sign_ups_does_not_hide_the_banks_alert(maildir, model):
    bank, words = "alerts@bank.example", "confirm your account password sign up verify email code"
    maildir.add(mail("ham", bank, headers=authenticated("pass")), "Archive", "S")
    flood = [maildir.add(mail("spam", words=words), flags="S") for _ in range(30)]
    command(maildir, model)
    for raw in flood:
        maildir.move(raw, "INBOX", "Junk")
    alert, more = (
        maildir.add(mail("spam", sender, headers=authenticated("pass"), words=words))
        for sender in (bank, None)
    )
    command(maildir, model)
    assert (maildir.where(alert), maildir.where(more)) == (["INBOX"], ["Junk"])


def test_the_bounce_of_a_sent_message_is_spared(maildir, model):
    def bounce_of(raw):
        words = "Undelivered mail returned to sender, 550 user unknown\n\n"
        words += "\n".join(line for line in raw.decode().splitlines() if "Message-ID" in line)
        return mail("spam", "MAILER-DAEMON@mx.example", headers="Return-Path: <>\n", words=words)

    sent = write_to(maildir, FRIEND)
    false = [maildir.add(bounce_of(mail("spam")), flags="S") for _ in range(12)]
    command(maildir, model)
    for raw in false:
        maildir.move(raw, "INBOX", "Junk")
    bounces = [maildir.add(bounce_of(raw)) for raw in (sent, mail("spam"))]
    command(maildir, model)
    assert list(map(maildir.where, bounces)) == [["INBOX"], ["Junk"]]


def test_a_lists_shared_address_is_not_one_person(maildir, model):
    write_to(maildir, "club@lists.example")
    headers = "List-Id: <club.lists.example>\nList-Post: <mailto:club@lists.example>\n"
    assert spam_from(maildir, model, ["Pat via Club <club@lists.example>"], headers) == ["Junk"]


def test_allowing_ones_own_domain_spares_no_forgery(maildir, model):
    enter(model, "allow", "@example.com")
    forged = "Authentication-Results: mx.example.com; spf=fail; dmarc=none\n"
    assert spam_from(maildir, model, ["me@example.com"], forged) == ["Junk"]
    assert spam_from(maildir, model, ["colleague@example.com"]) == ["INBOX"]


def test_an_address_in_a_comment_borrows_no_rescue(maildir, model):
    rescued = maildir.add(mail("spam", "kim@bank.example"))
    command(maildir, model)
    maildir.move(rescued, "Junk", "INBOX")
    borrower, kim = spam_from(
        maildir, model, ["Promo <x@other.example> (<kim@bank.example>)", "kim@bank.example"]
    )
    assert (borrower, kim != "Junk") == ("Junk", True)


def test_allow_brings_back_from_junk_all_but_what_the_user_put_there(maildir, model):
    junked = junk_one_from(maildir, model, FRIEND)
    by_sort, by_provider = (
        maildir.add(mail("spam", FRIEND)),
        maildir.add(mail("spam", FRIEND), "Junk"),
    )
    forged = maildir.add(mail("spam", FRIEND, headers=authenticated("fail")), "Junk")
    command(maildir, model)
    assert maildir.where(by_sort) == ["Junk"]
    enter(model, "allow", FRIEND)
    for _ in range(2):
        command(maildir, model, "--settle", 0)
    sent = by_sort, by_provider, junked, forged
    assert list(map(maildir.where, sent)) == [["INBOX"], ["INBOX"], ["Junk"], ["Junk"]]
    assert [label_of(model, raw) for raw in sent] == [None, None, "spam", "spam"]
