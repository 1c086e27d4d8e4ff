"""Each row of the table in docs/sort.md, on a Maildir and over IMAP."""

import time

import nbspam
from tests.mailboxes.users import DAY
from tests.sorting.support import fill, label_of, mail, sort


def test_first_run_trains_a_refined_model_and_sorts(user, tmp_path):
    model = tmp_path / "new" / "model.joblib"
    fill(user)
    spam, ham = user.add(mail("spam")), user.add(mail("ham"))
    assert sort(user, model).done == ["learned ham"] * 30 + ["learned spam"] * 30 + ["moved"]
    assert (user.where(spam), user.where(ham)) == (["Junk"], ["INBOX"])
    info = nbspam.load(model).info()
    assert (info.messages, info.refined) == ({"ham": 30, "spam": 30}, True)


def test_a_model_that_is_not_ready_becomes_so_by_itself(maildir, tmp_path):
    model = tmp_path / "model.joblib"
    spam = maildir.add(mail("spam"))
    assert sort(maildir, model).tally.lacks == {"ham": 10, "spam": 10}
    fill(maildir, 4)
    assert sort(maildir, model).tally.lacks == {"ham": 6, "spam": 6}
    assert maildir.where(spam) == ["INBOX"]
    fill(maildir, 26)
    assert not sort(maildir, model).tally.lacks
    assert maildir.where(spam) == ["Junk"]
    assert nbspam.load(model).info().refined


def test_only_recent_unread_spam_moves_and_nothing_else_changes(user, model):
    spam = user.add(mail("spam"), age=29 * DAY)
    user.add(mail("spam"), age=31 * DAY)
    user.add(mail("ham"))
    for flags in "SRFT":
        user.add(mail("spam"), flags=flags)
    before = user.everything()
    assert sort(user, model).done == ["moved"]
    after = [held._replace(folder="Junk") if held.raw == spam else held for held in before]
    assert user.everything() == sorted(after)


def test_mail_is_judged_once(user, model):
    ham = user.add(mail("ham"))
    assert sort(user, model).tally.verdicts == {"ham": 1}
    user.flag(ham, "INBOX", "S")
    sort(user, model)
    user.flag(ham, "INBOX", "")
    user.renumber("INBOX")
    assert not sort(user, model, settle=0).tally.verdicts
    assert label_of(model, ham) is None


def test_read_mail_settles_from_arrival_at_first_and_later_from_being_read(
    maildir, model, monkeypatch
):
    old = maildir.add(mail("ham"), flags="S", age=4 * DAY)
    young = maildir.add(mail("ham"), flags="R", age=2 * DAY)
    unread = maildir.add(mail("ham"), age=5 * DAY)
    ancient = maildir.add(mail("ham"), age=50 * DAY)

    def learned_after(days):
        with monkeypatch.context() as patch:
            later = time.time() + days * DAY
            patch.setattr(time, "time", lambda: later)
            sort(maildir, model)
        return [raw for raw in (old, young, unread, ancient) if label_of(model, raw) == "ham"]

    assert learned_after(0) == [old]
    maildir.flag(unread, "INBOX", "F")
    maildir.flag(ancient, "INBOX", "S")
    assert learned_after(0) == [old]
    assert learned_after(2) == [old, young]
    assert learned_after(3.1) == [old, young, unread, ancient]


def test_junk_teaches_at_once_unless_sort_put_it_there(maildir, model):
    missed, caught = maildir.add(mail("ham")), maildir.add(mail("spam"))
    assert sort(maildir, model, settle=0).done == ["moved"]
    maildir.move(missed, "INBOX", "Junk")
    by_provider = maildir.add(mail("spam"), "Junk")
    sort(maildir, model)
    assert [label_of(model, raw) for raw in (missed, by_provider, caught)] == ["spam", "spam", None]
    assert sort(maildir, model, settle=0).done == ["learned spam"]


def test_a_rescue_teaches_at_once_and_lasts(user, model):
    to_inbox, to_archive, to_trash, purged = (user.add(mail("spam")) for _ in range(4))
    sort(user, model)
    user.move(to_inbox, "Junk", "INBOX")
    user.move(to_archive, "Junk", "Archive")
    user.move(to_trash, "Junk", "Trash")
    user.delete(purged, "Junk")
    record = sort(user, model, settle=0)
    assert (record.done, record.tally.rescued) == (["learned ham"] * 2, 2)
    with nbspam.edit(model) as classifier:
        classifier.learn(to_inbox, "spam")
    user.renumber("INBOX")
    assert sort(user, model).done == []
    assert user.where(to_inbox) == ["INBOX"]


def test_a_rescue_in_two_steps(user, model):
    copied_first, deleted_first = (user.add(mail("spam"), age=60) for _ in range(2))
    sort(user, model)
    user.copy(copied_first, "Junk", "INBOX")
    user.move(deleted_first, "Junk", "Trash")
    assert sort(user, model).done == []
    user.flag(copied_first, "Junk", "T")
    user.move(deleted_first, "Trash", "INBOX")
    assert sort(user, model).done == ["learned ham"] * 2


def test_spam_that_is_sent_again_is_no_rescue(maildir, model):
    spam = maildir.add(mail("spam"), age=60)
    sort(maildir, model)
    maildir.add(spam)
    assert sort(maildir, model).done == ["moved"]
    maildir.delete(spam, "Junk")
    maildir.delete(spam, "Junk")
    maildir.add(b"Received: from elsewhere.example\n" + spam)
    assert sort(maildir, model).done == ["moved"]


def test_other_folders_teach_ham_once_and_some_teach_nothing(maildir, model):
    for folder in ("Drafts", "Lists", "Lists.Old", "Trash.Project", "Virtual.Unread"):
        maildir.create(folder)
    ham = maildir.add(mail("ham"), "Archive")
    maildir.copy(ham, "Archive", "Lists")
    for folder in ("Trash", "Trash.Project", "Drafts", "Sent", "Virtual.Unread", "Lists.Old"):
        maildir.add(mail("ham"), folder)
    maildir.add(mail("ham"), "Archive", "ST")
    maildir.add(mail("spam"), "Junk", "T")
    assert sort(maildir, model, ignore=["lists/*"]).done == ["learned ham"]
    maildir.move(ham, "Archive", "Trash")
    maildir.delete(ham, "Lists")
    assert sort(maildir, model).done == ["learned ham"]  # Lists.Old, which is no longer ignored
    assert label_of(model, ham) == "ham"


def test_all_mail_teaches_only_what_was_read_and_is_there_alone(maildir, model):
    maildir.create("All Mail")
    archived, unread = (
        maildir.add(mail("ham"), "All Mail", "S"),
        maildir.add(mail("spam"), "All Mail"),
    )
    shown = {folder: maildir.add(mail("ham"), folder, "S") for folder in ("INBOX", "Sent", "Trash")}
    shown["Archive"], spam = maildir.add(mail("ham"), "Archive"), maildir.add(mail("spam"))
    old, deleted = maildir.add(mail("spam"), age=40 * DAY), maildir.add(mail("ham"))
    for folder, raw in [*shown.items(), ("INBOX", spam), ("INBOX", old), ("INBOX", deleted)]:
        maildir.copy(raw, folder, "All Mail")
    assert sort(maildir, model).done == ["learned ham", "learned ham", "moved"]
    assert label_of(model, archived) == "ham"
    for raw in (shown["INBOX"], old, deleted):
        maildir.delete(raw, "INBOX")
    maildir.delete(spam, "Junk")
    maildir.flag(spam, "All Mail", "S")
    assert sort(maildir, model).done == ["learned ham"]
    assert label_of(model, shown["INBOX"]) == "ham"
    maildir.flag(unread, "All Mail", "S")
    assert sort(maildir, model).done == ["learned ham"]


def test_correspondents_are_never_moved_but_the_user_is_not_one(maildir, model):
    to = '"Doe, Jo" <Jo@friend.example>, me@example.com, alias@example.com'
    maildir.add(mail("ham", "Me <me@example.com>", to, "Bcc: bcc@friend.example\n"), "Sent", "S")
    safe = ["jo@Friend.example", "B <bcc@friend.example>", "vip@a.example", "any@b.example"]
    forged = ["me@example.com", '"jo@friend.example" <x@spam.example>', "alias@example.com"]
    header = "Delivered-To: alias@example.com\n"
    sent = [maildir.add(mail("spam", sender, headers=header)) for sender in safe + forged]
    sort(maildir, model, trust=["vip@a.example", "@b.example"])
    assert list(map(maildir.where, sent)) == [["INBOX"]] * 4 + [["Junk"]] * 3


def test_learn_and_forget_outrank_a_folder_until_the_message_is_junked_or_rescued(maildir, model):
    filed, junked = maildir.add(mail("ham"), "Archive"), maildir.add(mail("spam"), "Junk")
    settling, unread = maildir.add(mail("ham"), flags="S"), mail("spam")
    sort(maildir, model)
    maildir.add(unread)
    with nbspam.edit(model) as classifier:
        classifier.learn(filed, "spam")
        classifier.learn(unread, "ham")
        classifier.forget(junked)
        classifier.forget(settling)
    for folder in ("Archive", "Junk", "INBOX"):
        maildir.renumber(folder)
    assert sort(maildir, model, settle=0).done == []
    time.sleep(0.02)  # a file's times are coarser than the clock
    maildir.move(filed, "Archive", "INBOX")
    maildir.flag(filed, "INBOX", "S")
    maildir.move(junked, "Junk", "Archive")
    maildir.move(settling, "INBOX", "Junk")
    sort(maildir, model, settle=0)
    assert [label_of(model, raw) for raw in (filed, junked, settling)] == ["spam", "ham", "spam"]


def test_the_first_run_takes_the_newest_of_each_label(maildir, model):
    ham = [
        maildir.add(mail("ham"), ("INBOX", "Archive")[n % 2], "S", n * DAY) for n in range(5, 10)
    ]
    spam = [maildir.add(mail("spam"), "Junk", age=n * DAY) for n in range(5)]
    maildir.copy(ham[1], "INBOX", "Archive")
    sort(maildir, model, newest=3)
    maildir.renumber("Archive")
    assert label_of(model, ham[2]) and label_of(model, spam[2])
    assert not any(label_of(model, raw) for raw in ham[3:] + spam[3:])
    maildir.move(spam[4], "Junk", "INBOX")
    assert sort(maildir, model, newest=3).done == ["learned ham"]
    assert label_of(model, spam[4]) == "ham"


def test_a_run_with_nothing_new_reads_no_message(maildir, model):
    maildir.add(mail("spam"))
    maildir.add(mail("ham"), flags="S")
    maildir.add(mail("ham"), "Sent")
    sort(maildir, model)
    record = sort(maildir, model, lambda mailbox: setattr(mailbox, "fetch", None))
    assert not record.tally.had_work


def test_another_inbox_and_a_change_of_flags_alone(maildir, model):
    ham, elsewhere = maildir.add(mail("ham"), "Archive"), maildir.add(mail("spam"))
    assert sort(maildir, model, inbox=["Archive"], settle=0).done == []
    maildir.flag(ham, "Archive", "F")
    assert sort(maildir, model, inbox=["Archive"], settle=0).done == ["learned ham"]
    assert (maildir.where(elsewhere), label_of(model, elsewhere)) == (["INBOX"], None)


def test_mail_that_is_read_at_the_last_moment_stays(user, model):
    spam = user.add(mail("spam"))

    def meddle(mailbox):
        def move(*arguments, real=mailbox.move, **options):
            user.flag(spam, "INBOX", "S")
            real(*arguments, **options)

        mailbox.move = move

    assert sort(user, model, meddle).done == sort(user, model).done == []
    assert user.where(spam) == ["INBOX"]


def test_dry_run_changes_nothing(maildir, model, tmp_path):
    fill(maildir)
    maildir.add(mail("spam"))

    def snapshot():
        return maildir.everything(), {path: path.read_bytes() for path in model.parent.iterdir()}

    before = snapshot()
    foreseen = sort(maildir, model, dry_run=True).done
    assert sort(maildir, tmp_path / "none" / "model.joblib", dry_run=True).done == foreseen
    assert (snapshot(), (tmp_path / "none").exists()) == (before, False)
    assert "moved" in foreseen and sort(maildir, model).done == foreseen


def test_learn_only_moves_nothing(maildir, model):
    spam = maildir.add(mail("spam"))
    maildir.add(mail("spam"), "Junk")
    assert sort(maildir, model, learn_only=True).done == ["learned spam"]
    assert maildir.where(spam) == ["INBOX"]


def test_undo_puts_back_the_last_moves_for_good(user, model):
    earlier = user.add(mail("spam"))
    sort(user, model)
    last = [user.add(mail("spam"), age=DAY) for _ in range(2)]
    before = user.everything()
    sort(user, model)
    sort(user, model, settle=0)
    user.renumber("Junk")
    assert sort(user, model, undo=True, dry_run=True).done == ["restored"] * 2
    assert sort(user, model, undo=True).done == ["restored"] * 2
    assert sort(user, model, undo=True).done == sort(user, model, settle=0).done == []
    assert user.everything() == before
    assert [label_of(model, raw) for raw in (earlier, *last)] == ["spam", None, None]
    assert nbspam.load(model).info().messages["spam"] == 151
