"""Wanted mail that was delivered to Junk is offered to the user."""

import pytest

from tests.sorting.support import (
    authenticated,
    command,
    doubtful,
    id_for,
    label_of,
    mail,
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
