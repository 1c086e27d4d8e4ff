"""Wanted mail that was delivered to Junk is offered to the user."""

import random

import pytest

from tests.mailboxes.users import DAY
from tests.sorting.support import (
    authenticated,
    command,
    doubtful,
    fill,
    id_for,
    label_of,
    mail,
    places,
    reviewed,
    taught,
    write_to,
)

FRIEND = "jo@friend.example"
SUSPECTS = ("--suspects", "Suspects", "--settle", 0)


def test_what_comes_out_and_what_stays(maildir, model):
    write_to(maildir, FRIEND)
    command(maildir, model, *SUSPECTS)
    out = [mail("ham"), doubtful(model, FRIEND)]
    staying = [doubtful(model), mail("spam", FRIEND), mail("ham", headers=authenticated("fail"))]
    for raw in out + staying:
        maildir.add(raw, "Junk")
    staying.append(maildir.add(mail("ham"), "Junk", "S"))
    assert command(maildir, model, *SUSPECTS)[-1]["out_of_junk"] == 2
    command(maildir, model, *SUSPECTS, "--spam-cutoff", 0.55)
    assert list(map(maildir.where, out + staying)) == [["Suspects"]] * 2 + [["Junk"]] * 4
    assert [label_of(model, raw) for raw in out] == [None, None]
    assert all("delivered to Junk" in reviewed(model)[id_for(raw)]["why"] for raw in out)


@pytest.mark.parametrize(("folder", "label"), [("Junk", "spam"), ("INBOX", "ham")])
def test_the_user_has_the_last_word(maildir, model, folder, label):
    command(maildir, model, *SUSPECTS)
    raw = maildir.add(mail("ham"), "Junk")
    command(maildir, model, *SUSPECTS)
    maildir.move(raw, "Suspects", folder)
    command(maildir, model, *SUSPECTS)
    maildir.renumber(folder)
    command(maildir, model, *SUSPECTS)
    assert (maildir.where(raw), label_of(model, raw)) == ([folder], label)
    assert not taught(model, raw).implicit


def test_what_stays_in_junk_is_learned_only_if_the_model_leans_to_spam(maildir, model):
    command(maildir, model, *SUSPECTS)
    sent = [maildir.add(doubtful(model, scores=each), "Junk") for each in [(0.1, 0.4), (0.6, 0.9)]]
    for _ in range(2):
        command(maildir, model, *SUSPECTS)
    assert [(maildir.where(raw), label_of(model, raw)) for raw in sent] == [
        (["Junk"], None),
        (["Junk"], "spam"),
    ]


def test_undo_puts_it_back_in_junk_for_good(maildir, model):
    command(maildir, model, *SUSPECTS)
    raw = maildir.add(mail("ham"), "Junk")
    command(maildir, model, *SUSPECTS)
    command(maildir, model, "--undo")
    command(maildir, model, *SUSPECTS)
    assert maildir.where(raw) == ["Junk"]


@pytest.mark.parametrize("options", [(), (*SUSPECTS, "--no-second-opinion")])
def test_it_needs_the_folder_and_can_be_switched_off(maildir, model, options):
    command(maildir, model, *options)
    raw = maildir.add(mail("ham"), "Junk")
    command(maildir, model, *options)
    assert maildir.where(raw) == ["Junk"]


NEWS = "news@club.example"


def issue(sender=NEWS, headers=""):
    return mail("ham", sender, headers=headers)


@pytest.mark.parametrize("options", [(), ("--learn-only",), (*SUSPECTS, "--no-second-opinion")])
@pytest.mark.parametrize("is_kept", [True, False])
def test_a_newsletter_that_is_delivered_to_junk_is_not_learned(maildir, model, options, is_kept):
    if is_kept:
        maildir.add(issue(), "Archive", "S")
    command(maildir, model, *options)
    misfiled = [maildir.add(issue(), "Junk") for _ in range(30)]
    command(maildir, model, *options)
    later = [maildir.add(issue()) for _ in range(10)]
    command(maildir, model)
    assert {label_of(model, raw) for raw in misfiled} == {None}
    assert places(maildir, later) == {"INBOX": 10}


@pytest.mark.parametrize("flags", ["", "S"])
@pytest.mark.parametrize("is_list", [False, True])
def test_wanted_mail_in_junk_at_the_first_run_is_not_learned(maildir, tmp_path, flags, is_list):
    def wanted():
        return issue(None, "List-Id: <club.lists.example>\n") if is_list else issue()

    model = tmp_path / "model.joblib"
    fill(maildir, 60)
    misfiled = [maildir.add(wanted(), "Junk", flags, 5 * DAY) for _ in range(30)]
    campaign = [maildir.add(mail("spam", "bulk@spam.example"), "Junk", flags) for _ in range(5)]
    command(maildir, model)
    later = [maildir.add(wanted()) for _ in range(10)]
    command(maildir, model)
    assert {label_of(model, raw) for raw in misfiled} == {None}
    assert {label_of(model, raw) for raw in campaign} == {"spam"}
    assert places(maildir, later) == {"INBOX": 10}


def test_unfamiliar_phishing_that_arrives_together_stays_in_junk(maildir, model):
    draws = random.Random(0)
    lure = "mailbox quota suspended validate portal helpdesk expires credentials webmail".split()
    command(maildir, model, *SUSPECTS)
    phishing = []
    for number in range(100):
        # One in seven is dressed as office mail, and would pass for it if it came alone.
        dress = mail("spam" if number % 7 else "ham").decode().splitlines()[-1].split()
        words = " ".join([*draws.sample(lure, 7), *dress[:6]])
        raw = mail("spam", f"it{number}@phish.example", words=words)
        phishing.append(maildir.add(raw, "Junk"))
    wanted = maildir.add(mail("ham"), "Junk")
    command(maildir, model, *SUSPECTS)
    assert places(maildir, phishing)["Junk"] >= 98
    assert maildir.where(wanted) == ["Suspects"]


def test_a_dry_run_tells_of_each_move_out_of_junk_once(maildir, model):
    write_to(maildir, FRIEND)
    command(maildir, model, *SUSPECTS)
    for raw in (mail("ham"), doubtful(model, FRIEND)):
        maildir.add(raw, "Junk")
    assert command(maildir, model, *SUSPECTS, "--dry-run")[-1]["out_of_junk"] == 2
