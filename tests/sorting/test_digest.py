"""The message that lists the suspects."""

import email
import email.policy
import re
import shutil

from tests.sorting.support import (
    command,
    days_later,
    doubtful,
    id_for,
    label_of,
    mail,
    reviewed,
    write_to,
)
from tests.support import run

OPTIONS = ("--suspects", "Suspects", "--digest", "--settle", 0)


def digests(user):
    return [held for held in user.everything() if b"X-Nbspam-Listed" in held.raw]


def text_of(held):
    return email.message_from_bytes(held.raw, policy=email.policy.default).get_content()


def listed_field(held):
    return email.message_from_bytes(held.raw)["X-Nbspam-Listed"]


def listed(user):
    """The ids in each digest."""
    return sorted(re.findall(r"id:\w{12}", listed_field(held)) for held in digests(user))


def test_it_comes_at_once_and_then_weekly_but_junk_does_not_wait(user, model):
    command(user, model, *OPTIONS)
    assert not digests(user)
    worse, better = (user.add(doubtful(model, scores=each)) for each in [(0.8, 0.95), (0.5, 0.7)])
    command(user, model, *OPTIONS, "--dry-run")
    assert command(user, model, *OPTIONS)[-1]["digested"] == 2
    expected = [[id_for(better), id_for(worse)]]
    assert listed(user) == expected
    assert [(held.folder, held.flags) for held in digests(user)] == [("INBOX", "")]
    later = user.add(doubtful(model, scores=(0.92, 0.98)))
    for days, more in [(0, []), (6, []), (7.1, [[id_for(later)]]), (15, [])]:
        with days_later(days):
            command(user, model, *OPTIONS)
        assert listed(user) == sorted(expected := expected + more)
    misfiled = user.add(mail("ham"), "Junk")
    with days_later(8):
        command(user, model, *OPTIONS)
    assert listed(user) == sorted([*expected, [id_for(misfiled)]])


def test_mail_that_may_be_wanted_is_listed_within_a_day_and_sure_spam_briefly(user, model):
    user.add(doubtful(model))
    command(user, model, *OPTIONS)
    receipt = user.add(doubtful(model, "desk@hotel.example", scores=(0.6, 0.85)))
    spam = user.add(doubtful(model, "pills@x.example", scores=(0.92, 0.98)))
    for hours, digested in [(2, 0), (23, 2)]:
        with days_later(hours / 24):
            assert command(user, model, *OPTIONS)[-1]["digested"] == digested
    [text] = [text_of(held) for held in digests(user) if id_for(spam) in listed_field(held)]
    in_full, briefly = text.split("Very likely spam:")
    assert id_for(receipt) in in_full and "pills@" not in in_full
    assert len([line for line in briefly.splitlines() if line.startswith("  ")]) == 1


def test_the_user_sets_the_interval(user, model):
    for days, digested in [(0, 1), (1.5, 0), (2.1, 2)]:
        user.add(doubtful(model, scores=(0.92, 0.98)))
        with days_later(days):
            assert command(user, model, *OPTIONS, "--digest-days", 2)[-1]["digested"] == digested


def test_the_summary_counts_what_it_listed(maildir, model):
    maildir.add(doubtful(model))
    assert b"Listed 1 suspect in" in run("sort", maildir.location, "-m", model, *OPTIONS).stdout


def test_no_score_takes_a_suspect_to_junk_behind_the_digests_back(maildir, model):
    suspect = maildir.add(doubtful(model))
    command(maildir, model, *OPTIONS)
    command(maildir, model, *OPTIONS, "--spam-cutoff", 0.55)
    assert maildir.where(suspect) == ["Suspects"]
    command(maildir, model, "--suspects", "Suspects", "--spam-cutoff", 0.56)
    assert maildir.where(suspect) == ["Junk"]


def test_it_is_never_judged_or_learned(maildir, model):
    maildir.add(doubtful(model))
    command(maildir, model, *OPTIONS)
    [digest] = digests(maildir)
    maildir.flag(digest.raw, "INBOX", "RS")
    for source, target in [("INBOX", "Junk"), ("Junk", "Archive"), ("Archive", "Trash")]:
        command(maildir, model, *OPTIONS)
        maildir.move(digest.raw, source, target)
    command(maildir, model, *OPTIONS)
    assert label_of(model, digest.raw) is None
    assert id_for(digest.raw) not in reviewed(model, "--all")


def test_it_is_known_without_its_mark(maildir, model):
    maildir.add(doubtful(model))
    command(maildir, model, *OPTIONS)
    [digest] = digests(maildir)
    maildir.delete(digest.raw, "INBOX")
    maildir.add(digest.raw, "Archive", "S")
    command(maildir, model, *OPTIONS)
    assert label_of(model, digest.raw) is None


def test_a_forged_one_is_ordinary_mail_and_hides_nothing(maildir, model):
    sender = "nbspam <digest@nbspam.invalid>"
    maildir.add(mail("ham", "me@example.com", sender), "Sent")  # a reply to a real one
    suspect = maildir.add(doubtful(model))
    headers = f"X-Nbspam-Listed: {id_for(suspect)}\nMessage-ID: <ab.cd@nbspam.invalid>\n"
    forged = maildir.add(mail("spam", sender, headers=headers))
    command(maildir, model, *OPTIONS)
    assert maildir.where(forged) != ["INBOX"]
    assert any(id_for(suspect) in ids for ids in listed(maildir))


def test_two_machines_add_one_between_them(user, model, tmp_path):
    laptop = shutil.copytree(model.parent, tmp_path / "laptop") / model.name
    first = user.add(doubtful(model))
    command(user, model, *OPTIONS)
    second = user.add(doubtful(model))
    for machine in (model, laptop):
        command(user, machine, *OPTIONS)
    assert listed(user) == [[id_for(first)]]
    with days_later(7.1):
        command(user, laptop, *OPTIONS)
        command(user, model, *OPTIONS)
    assert listed(user) == sorted([[id_for(first)], [id_for(second)]])
    assert not any(label_of(each, held.raw) for each in (model, laptop) for held in digests(user))


def test_text_from_mail_stays_text(maildir, model):
    subject = (
        "=?utf-8?q?caf=C3=A9=0D=0ABcc:_x=1B[2J=E2=80=AE?= https://evil.example/a www.evil.example "
        "192.0.2.7/b at 10:30 for 9.99 tel:5550100 mailto:1@x"
    )
    write_to(maildir, "pat@evil.example")
    command(maildir, model, *OPTIONS)
    sender = "<b>Pat</b> <pat@evil.example>"
    maildir.add(mail("ham", sender, headers=f"Subject: {subject}\n"), "Junk")
    command(maildir, model, *OPTIONS)
    [digest] = digests(maildir)
    text = text_of(digest)
    assert b"Content-Type: text/plain" in digest.raw and b"\nBcc" not in digest.raw
    assert "café" in text and "10:30 for 9.99" in text and "2026-07-08" in text
    assert not re.search(r"://|tel:|mailto:|evil\.example|192\.0\.2\.7|\x1b|\u202e", text)
