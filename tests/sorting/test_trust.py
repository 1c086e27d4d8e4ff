"""Whose mail is spared, and that spam cannot borrow that."""

import time

import pytest

import nbspam
from nbspam.api.teaching import id_of
from nbspam.mail.identity import identity_of
from nbspam.sorting import lists
from nbspam.store import judged, pairing
from tests.mailboxes.users import DAY, MaildirUser
from tests.sorting.support import authenticated, days_later, doubtful, label_of, mail, sort, taught

FRIEND = "jo@friend.example"


@pytest.fixture
def maildir(tmp_path):
    return MaildirUser(tmp_path / "Maildir")


def write_to(user, address, age=0, **parts):
    user.add(mail("ham", "me@example.com", address, **parts), "Sent", "S", age)


def enter(model, kind, text):
    with pairing.open_to_teach(str(model)) as journal:
        lists.Lists(journal).add(kind, text)


def entries(model):
    with pairing.open_journal(str(model)) as journal:
        return lists.Lists(journal).entries


def reviewed(model):
    with pairing.open_journal(str(model)) as journal:
        return {row.identity: row for row in judged.since(journal, 0)}


@pytest.mark.parametrize("sender", [FRIEND, "vip@trusted.example", "any@allowed.example"])
def test_a_forgery_is_not_spared(maildir, model, sender):
    write_to(maildir, FRIEND)
    enter(model, lists.ALLOW, "@allowed.example")
    results = "Authentication-Results: mx.example.com; "
    headers = [
        authenticated("pass") + authenticated("fail"),
        authenticated("none"),
        authenticated("fail") + authenticated("pass"),
        results + '(dmarc=pass) spf=none reason="; dmarc=pass"; dmarc=fail\n',
    ]
    sent = [maildir.add(mail("spam", sender, headers=each)) for each in headers]
    sort(maildir, model, trust=["vip@trusted.example"])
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
    assert taught(model, answered).is_aside


def test_junking_ends_trust_until_the_user_writes_again_or_takes_it_back(user, model):
    def is_spared():
        raw = user.add(mail("spam", FRIEND))
        sort(user, model)
        return user.where(raw) == ["INBOX"] and raw

    def junk(raw):
        time.sleep(0.02)  # a file's times are coarser than the clock
        user.move(raw, "INBOX", "Junk")
        assert not is_spared()
        return raw

    write_to(user, FRIEND, age=DAY)
    user.add(mail("spam", FRIEND, headers=authenticated("fail")), "Junk")
    junk(is_spared())
    user.renumber("Sent")
    assert not is_spared()
    time.sleep(0.02)
    write_to(user, FRIEND)
    user.move(junk(is_spared()), "Junk", "INBOX")
    assert is_spared()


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


def test_blocked_mail_teaches_nothing_and_a_rescue_switches_the_block_off(user, model):
    write_to(user, "boss@bore.example")
    earlier = user.add(mail("ham", "a@bore.example"))
    sort(user, model)
    enter(model, lists.BLOCK, "@bore.example")
    enter(model, lists.ALLOW, "nice@bore.example")
    blocked, nice = user.add(mail("ham", "boss@bore.example")), mail("spam", "nice@bore.example")
    user.add(nice)
    assert sort(user, model, settle=0).tally.blocked == 2
    assert sort(user, model, settle=0).done == []
    assert [user.where(raw) for raw in (earlier, blocked, nice)] == [["Junk"], ["Junk"], ["INBOX"]]
    assert [entry.fired for entry in entries(model).values()] == [2, 1]
    user.move(blocked, "Junk", "INBOX")
    user.add(mail("ham", "b@bore.example"))
    record = sort(user, model)
    assert record.done == ["learned ham"]
    assert ["@bore.example" in note and "switched off" in note for note in record.notes] == [True]


def test_a_block_needs_no_model(maildir, tmp_path):
    model = tmp_path / "model.joblib"
    enter(model, lists.BLOCK, "list:news.bore.example")
    listed = maildir.add(mail("ham", headers="List-Id: News <news.bore.example>\n"))
    other = maildir.add(mail("spam"))
    sort(maildir, model)
    assert (maildir.where(listed), maildir.where(other)) == (["Junk"], ["INBOX"])
    sort(maildir, model, lambda mailbox: setattr(mailbox, "fetch", None))


def test_allowing_a_sender_brings_back_their_suspects(maildir, model):
    raw = maildir.add(doubtful(model, FRIEND))
    sort(maildir, model, suspects="Suspects")
    enter(model, lists.ALLOW, FRIEND)
    assert sort(maildir, model, suspects="Suspects").done == ["returned"]
    assert reviewed(model)[identity_of(raw)].why == f"you have allowed {FRIEND}"


def test_the_next_run_moves_what_was_learned_by_its_id(user, model):
    caught, suspect, missed = (
        user.add(raw) for raw in (mail("spam"), doubtful(model), mail("ham"))
    )
    sort(user, model, suspects="Suspects")
    user.flag(missed, "INBOX", "S")
    labels = {caught: "ham", suspect: "ham", missed: "spam"}
    with nbspam.edit(model) as classifier:
        for raw, label in labels.items():
            classifier.learn_id(id_of(identity_of(raw)), label)
    assert sort(user, model).done == ["moved", "returned", "returned"]
    assert sort(user, model, settle=0).done == []
    assert list(map(user.where, labels)) == [["INBOX"], ["INBOX"], ["Junk"]]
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
    rows = [reviewed(model)[identity_of(raw)] for raw in sent]
    assert [(row.verdict, row.place, row.why) for row in rows] == [
        ("spam", "junk", "it looks like spam"),
        ("spam", "filed", "you rescued it"),
        ("ham", "junk", "you junked it"),
        ("ham", "gone", "it looks like your wanted mail"),
        ("trusted", "inbox", "you have written to them"),
    ]
    assert FRIEND.encode() in model.with_suffix(".journal").read_bytes()
    with days_later(31):
        sort(maildir, model)
    assert reviewed(model) == {}
    assert FRIEND.encode() not in model.with_suffix(".journal").read_bytes()
