"""The folder for suspects, and what deleting and marking teach."""

from contextlib import closing
from functools import partial

import pytest

import nbspam
from nbspam.errors import UsageError
from nbspam.mailboxes import BadFolderError
from tests.mailboxes.users import ImapUser, MaildirUser
from tests.sorting import support
from tests.sorting.support import again, authenticated, days_later, doubtful, label_of, mail, taught
from tests.support import run

sort = partial(support.sort, suspects="Suspects")


def test_three_places_and_a_folder_that_is_made_and_subscribed(user, model):
    barely = doubtful(model, scores=(0.25, 0.45))
    sent = [user.add(raw) for raw in (mail("ham"), barely, doubtful(model), mail("spam"))]
    foreseen = sort(user, model, dry_run=True).done
    assert "Suspects" not in user.folders
    record = sort(user, model)
    assert record.done == foreseen == ["moved", "suspected"]
    assert list(map(user.where, sent)) == [["INBOX"], ["INBOX"], ["Suspects"], ["Junk"]]
    assert record.tally.verdicts == {"ham": 1, "unsure": 1, "suspected": 1, "spam": 1}
    assert isinstance(user, MaildirUser) or "Suspects" in user.subscribed()
    idle = sort(user, model, lambda mailbox: setattr(mailbox, "fetch", None))
    assert not idle.tally.had_work


def test_without_the_folder_doubt_stays_until_there_is_one(maildir, model):
    bold = nbspam.load(model, spam_cutoff=0.55)  # which caution may still hold back
    drawn = (doubtful(model) for _ in range(100))
    raw = maildir.add(next(raw for raw in drawn if bold.classify(raw).verdict == "spam"))
    record = support.sort(maildir, model)
    assert (record.done, record.tally.would_suspect) == ([], 1)
    assert sort(maildir, model, suspect_cutoff=0.96).done == []
    assert sort(maildir, model).done == ["suspected"]
    assert sort(maildir, model, spam_cutoff=0.55).done == ["moved"]
    assert maildir.where(raw) == ["Junk"]


@pytest.mark.parametrize("name", ["INBOX", "Junk", "Sent", "Trash"])
def test_the_suspects_need_a_folder_of_their_own(maildir, model, name):
    with pytest.raises(UsageError, match="--suspects"):
        sort(maildir, model, suspects=name)


def test_what_is_left_there_teaches_nothing_even_without_the_option(maildir, model):
    read, unread = maildir.add(doubtful(model)), maildir.add(doubtful(model))
    sort(maildir, model, suspects="Maybe")
    maildir.flag(read, "Maybe", "SF")
    for days, suspects in [(0, None), (100, None), (200, "Maybe")]:
        with days_later(days):
            assert sort(maildir, model, suspects=suspects, settle=0).done == []
    assert (maildir.where(read), maildir.where(unread)) == (["Maybe"], ["Maybe"])


def test_what_the_user_does_with_a_suspect(user, model):
    user.create("Drafts")
    fates = "junk inbox archive answer delete trash flag-deleted".split()
    quiet = "read-delete read-trash read-flag-deleted drafts".split()
    sent = {fate: user.add(doubtful(model)) for fate in fates + quiet}
    assert sort(user, model).tally.suspected == len(sent)
    user.flag(sent["read-delete"], "Suspects", "S")
    sort(user, model)
    user.flag(sent["read-trash"], "Suspects", "S")  # and deleted before any run sees that
    user.flag(sent["answer"], "Suspects", "RS")
    user.flag(sent["flag-deleted"], "Suspects", "T")
    user.flag(sent["read-flag-deleted"], "Suspects", "ST")
    for fate in ("junk", "archive", "trash", "read-trash", "drafts"):
        user.move(sent[fate], "Suspects", fate.rpartition("-")[2].title())
    user.move(sent["inbox"], "Suspects", "INBOX")
    user.delete(sent["delete"], "Suspects")
    user.delete(sent["read-delete"], "Suspects")
    record = sort(user, model)
    assert {fate: label_of(model, raw) for fate, raw in sent.items()} == {
        **dict.fromkeys(["junk", "delete", "trash", "flag-deleted"], "spam"),
        **dict.fromkeys(["inbox", "archive", "answer"], "ham"),
        **dict.fromkeys(quiet),
    }
    assert [fate for fate in fates if taught(model, sent[fate]).implicit] == fates[4:]
    assert record.tally.rescued == 2
    user.delete(sent["drafts"], "Drafts")
    assert sort(user, model, spam_cutoff=0.001, suspect_cutoff=0).done == []


def test_a_deletion_teaches_after_a_month_too_and_can_be_taken_back(maildir, model):
    late, regretted = maildir.add(doubtful(model)), maildir.add(doubtful(model))
    sort(maildir, model)
    with days_later(40):
        sort(maildir, model)
        for raw in (late, regretted):
            maildir.move(raw, "Suspects", "Trash")
        assert sort(maildir, model).done == ["learned spam"] * 2
        maildir.move(late, "Trash", "Suspects")
        maildir.move(regretted, "Trash", "INBOX")
        sort(maildir, model)
    assert (label_of(model, late), label_of(model, regretted)) == (None, "ham")


def test_mail_that_is_restored_from_trash_keeps_its_label(maildir, model):
    sent = {
        "Archive": maildir.add(mail("ham"), "Archive", "S"),
        "Junk": maildir.add(mail("spam"), "Junk", "S"),
    }
    sort(maildir, model)
    for back in (False, True):
        for folder, raw in sent.items():
            maildir.move(raw, *[folder, "Trash"][:: -1 if back else 1])
        assert sort(maildir, model).done == []
    assert [label_of(model, raw) for raw in sent.values()] == ["ham", "spam"]


def test_what_may_be_in_a_folder_that_will_not_open_is_not_taken_for_deleted(maildir, model):
    def meddle(mailbox):
        def stamp(folder, real=mailbox.stamp):
            if folder.name == "Archive":
                raise BadFolderError("Archive is shut", folder)
            return real(folder)

        mailbox.stamp = stamp

    filed, deleted = maildir.add(doubtful(model)), maildir.add(doubtful(model))
    sort(maildir, model)
    maildir.move(filed, "Suspects", "Archive")
    maildir.delete(deleted, "Suspects")
    maildir.add(mail("spam"))
    record = sort(maildir, model, meddle)
    assert (record.done, len(record.notes)) == (["moved"], 1)
    assert sort(maildir, model).done == ["learned ham", "learned spam"]
    assert (label_of(model, filed), label_of(model, deleted)) == ("ham", "spam")


def test_what_slides_out_of_a_servers_window_is_not_deleted(server, model):
    def meddle(mailbox):
        def listing(folder, real=mailbox.listing):
            whole = real(folder)
            return whole._replace(
                marks={key: whole.marks[key] for key in sorted(whole.marks, key=int)[-10:]}
            )

        mailbox.listing = listing

    with closing(ImapUser(server)) as user:
        for count in (10, 2, 0):
            for _ in range(count):
                user.add(doubtful(model))
            assert sort(user, model, meddle).done == ["suspected"] * count
        assert sort(user, model).done == []


def test_losing_the_whole_folder_teaches_nothing(maildir, model):
    raw = maildir.add(doubtful(model))
    sort(maildir, model)
    maildir.rename("Suspects", "Drafts")
    assert sort(maildir, model, settle=0).done == []
    assert label_of(model, raw) is None


def test_deleting_from_the_inbox_counts_only_against_doubtful_mail_from_strangers(maildir, model):
    maildir.add(mail("ham", "shop@kept.example"), "Archive", "S")
    support.sort(maildir, model)
    receipt, unsure, read = mail("ham"), doubtful(model), doubtful(model)
    kept = doubtful(model, "shop@kept.example")
    newsletter = doubtful(model, headers=authenticated("pass"))
    sent = [maildir.add(raw) for raw in (receipt, unsure, read, kept, newsletter)]
    support.sort(maildir, model)
    maildir.flag(read, "INBOX", "S")
    maildir.move_all("INBOX", "Trash")
    support.sort(maildir, model)
    assert [label_of(model, raw) for raw in sent] == [None, "spam", None, None, None]
    assert taught(model, unsure).implicit


def test_junking_one_of_five_clears_the_others(maildir, model):
    first = doubtful(model, more=" ".join(f"offer{n}" for n in range(12)))
    campaign = [maildir.add(raw) for raw in (first, *(again(first) for _ in range(4)))]
    sort(maildir, model)
    maildir.flag(campaign[1], "Suspects", "S")
    maildir.move(first, "Suspects", "Junk")
    record = sort(maildir, model)
    assert list(map(maildir.where, campaign)) == [["Junk"], ["Suspects"], *[["Junk"]] * 3]
    assert {event.why for event in record.events if event.to} == {"like one that you junked"}
    assert sort(maildir, model, undo=True).done == ["restored"] * 3
    assert sort(maildir, model, spam_cutoff=0.3).done == []
    assert list(map(maildir.where, campaign[1:])) == [["Suspects"]] * 4


def test_a_rescue_brings_back_the_senders_others(maildir, model):
    first, second = (maildir.add(doubtful(model, "club@other.example")) for _ in range(2))
    stranger = maildir.add(doubtful(model, scores=(0.8, 0.95)))
    sort(maildir, model)
    maildir.move(first, "Suspects", "INBOX")
    assert sort(maildir, model).done == ["learned ham", "returned"]
    assert (maildir.where(second), maildir.where(stranger)) == (["INBOX"], ["Suspects"])
    assert label_of(model, second) is None


@pytest.mark.parametrize("keyword", ["$Junk", "Junk"])
def test_a_junk_mark_is_as_good_as_the_folder(user, model, keyword):
    read = user.add(mail("ham"), flags="S", keywords=[keyword])
    filed, later = user.add(mail("ham"), "Archive", "S", keywords=[keyword]), user.add(mail("ham"))
    new = user.add(mail("spam"), keywords=[keyword])
    sort(user, model, settle=0)
    user.flag(later, "INBOX", "S", keywords=[keyword])
    sort(user, model, settle=0)
    assert [label_of(model, raw) for raw in (read, filed, later, new)] == ["spam"] * 4
    assert user.where(new) == ["Junk"]
    user.flag(read, "INBOX", "S", keywords=["NonJunk"])
    user.move(new, "Junk", "INBOX")  # with its mark
    assert sort(user, model).done == ["learned ham"] * 2
    user.move(new, "INBOX", "Archive")
    assert sort(user, model).done == []


@pytest.mark.parametrize("keyword", ["$NotJunk", "NotJunk", "NonJunk"])
def test_a_not_junk_mark_keeps_spam_out_of_junk_and_teaches_nothing(maildir, model, keyword):
    spam = maildir.add(mail("spam"), keywords=[keyword])
    record = support.sort(maildir, model, settle=0)
    assert (record.done, record.tally.trusted) == ([], 1)
    assert ["not junk" in note for note in record.notes] == [True]
    assert sort(maildir, model, settle=0).done == ["suspected"]
    assert label_of(model, spam) is None


def test_opened_spam_is_set_aside_until_the_user_means_it(maildir, model):
    opened, answered = maildir.add(mail("spam"), flags="S"), maildir.add(mail("spam"), flags="RS")
    assert sort(maildir, model, settle=0).tally.set_aside == 1
    assert (taught(model, opened).is_excluded, taught(model, answered).is_excluded) == (True, False)
    assert nbspam.load(model).info().messages == {"ham": 151, "spam": 150}
    maildir.flag(opened, "INBOX", "RS")
    sort(maildir, model, settle=0)
    assert nbspam.load(model).info().messages == {"ham": 152, "spam": 150}


def test_what_is_set_aside_is_not_also_said_to_be_learned(maildir, model):
    for kind in ("spam", "ham", "ham"):
        maildir.add(mail(kind), "Archive", "S")
    said = run("sort", maildir.location, "-m", model, check=True).stdout.decode()
    assert said.startswith("Learned 2 ham. Set aside 1 that may be misfiled")


def test_undo_covers_suspects_and_a_stretch_of_time(maildir, model):
    sent = []
    for days in (0, 2, 2.01, 2.02):
        sent += [maildir.add(mail("spam")), maildir.add(doubtful(model))]
        with days_later(days):
            sort(maildir, model)
    with days_later(2.03):
        assert support.sort(maildir, model, undo=True).done == ["restored"] * 2
        assert support.sort(maildir, model, undo=True, since=7200).done == ["restored"] * 4
        assert sort(maildir, model).done == []
    assert list(map(maildir.where, sent)) == [["Junk"], ["Suspects"], *[["INBOX"]] * 6]


def test_undo_finds_the_last_run_though_the_clock_was_set_back(maildir, model):
    first = maildir.add(mail("spam"))
    with days_later(5):
        sort(maildir, model)
    last, rescued = maildir.add(mail("spam")), maildir.add(mail("spam"))
    sort(maildir, model)
    maildir.copy(first, "Junk", "Archive")
    maildir.move(rescued, "Junk", "INBOX")
    assert sort(maildir, model).tally.rescued == 1
    assert sort(maildir, model, undo=True).done == ["restored"]
    assert (maildir.where(first), maildir.where(last)) == (["Archive", "Junk"], ["INBOX"])
