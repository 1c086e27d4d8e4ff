"""--sweep judges all the mail in the inbox."""

import pytest

from nbspam.learning.held_out import HeldOutFits
from nbspam.mail.identity import identity_of
from nbspam.store.journal_files import open_journal
from tests.mailboxes.users import DAY
from tests.sorting.support import (
    again,
    authenticated,
    command,
    days_later,
    enter,
    label_of,
    mail,
    places,
    write_to,
)
from tests.support import assert_refused, run, run_json

OPTIONS = ("--suspects", "Suspects")
OLD = 90 * DAY


def moves(output):
    return sorted((row["id"], row["to"], row["score"]) for row in output if "to" in row)


def test_old_spam_goes_read_or_not_and_can_be_previewed_and_put_back(user, model, tmp_path):
    write_to(user, "friend@spam.example")
    enter(model, "block", "bore@bore.example")
    (file := tmp_path / "reported.eml").write_bytes(reported := mail("ham"))
    run_json("learn", "--spam", file, "-m", model)
    going = [user.add(mail("spam"), flags=flags, age=OLD) for flags in ("", "S")]
    going += [
        user.add(raw, flags="S", age=OLD) for raw in (mail("ham", "bore@bore.example"), reported)
    ]
    staying = [user.add(mail("spam"), flags=flags, age=OLD) for flags in ("F", "RS")]
    staying += [
        user.add(raw, age=OLD) for raw in (mail("ham"), mail("spam", "friend@spam.example"))
    ]
    command(user, model, *OPTIONS)
    before = user.everything()
    assert places(user, going + staying) == {"INBOX": 8}

    preview = command(user, model, *OPTIONS, "--sweep", "--dry-run")
    assert user.everything() == before
    done = command(user, model, *OPTIONS, "--sweep")
    assert moves(done) == moves(preview) and done[-1]["swept"] == 6
    assert (places(user, going), places(user, staying)) == ({"Junk": 4}, {"INBOX": 4})

    command(user, model, *OPTIONS, "--undo")
    command(user, model, *OPTIONS, "--sweep")
    assert user.everything() == before


def test_repeated_spam_goes_and_unread_newsletters_stay(user, model):
    spam = [user.add(mail("spam", "pest@spam.example"), age=OLD) for _ in range(6)]
    kinds = ["ham"] * 6 + ["spam"] * 2  # Some issues are all advertising.
    issues = [user.add(mail(kind, "news@spam.example"), age=OLD) for kind in kinds]
    signed = [
        user.add(mail("spam", "shop@spam.example", headers=authenticated("pass")), age=OLD)
        for _ in range(3)
    ]
    command(user, model, *OPTIONS, "--sweep")
    with days_later(4):
        command(user, model, *OPTIONS)
    assert places(user, spam) == {"Junk": 6}
    assert places(user, issues) == {"INBOX": 8}
    assert places(user, signed) == {"Suspects": 3}
    assert {label_of(model, raw) for raw in spam} == {"spam"}
    assert {label_of(model, raw) for raw in signed} == {None}


def test_mail_that_the_first_run_passed_over_is_swept_too(maildir, model):
    spam = [maildir.add(mail("spam"), age=OLD) for _ in range(4)]
    assert command(maildir, model, "--newest", 1, "--sweep")[-1]["moved"] == 4
    command(maildir, model, "--undo")
    assert places(maildir, spam) == {"INBOX": 4}


def test_a_held_out_model_has_seen_neither_a_message_nor_its_copies(maildir, model):
    first = maildir.add(mail("ham", words="zebra quagga okapi agenda"), "Archive", "S")
    maildir.add(again(first).replace(b"someone", b"other"), "Archive", "S")
    command(maildir, model)
    with open_journal(str(model)) as journal:
        fits, record = (
            HeldOutFits(journal, 1),
            journal.record(journal.copies(identity_of(first))[0]),
        )
        assert fits.fit_without(set()).counts.rows([b"quagga"])
        assert not fits.fit_without(fits.with_copies([record])).counts.rows([b"quagga"])


def test_with_no_model_only_a_block_moves_mail(maildir, tmp_path):
    model = tmp_path / "new.joblib"
    spam = maildir.add(mail("spam"), age=OLD)
    blocked = maildir.add(mail("ham", "bore@bore.example"), age=OLD)
    command(maildir, model)
    enter(model, "block", "bore@bore.example")
    command(maildir, model, "--sweep")
    assert (maildir.where(spam), maildir.where(blocked)) == (["INBOX"], ["Junk"])


@pytest.mark.parametrize("option", ["--watch", "--undo", "--learn-only"])
def test_it_is_for_one_run_that_moves_mail(maildir, option):
    assert_refused(run("sort", maildir.location, "--sweep", option), 64, "do not go together")
