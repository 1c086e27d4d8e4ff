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


def test_a_model_that_is_not_ready_becomes_so_by_itself(user, tmp_path):
    model = tmp_path / "model.joblib"
    spam = user.add(mail("spam"))
    assert sort(user, model).tally.lacks == {"ham": 10, "spam": 10}
    fill(user, 4)
    assert sort(user, model).tally.lacks == {"ham": 6, "spam": 6}
    assert user.where(spam) == ["INBOX"]
    fill(user, 26)
    assert not sort(user, model).tally.lacks
    assert user.where(spam) == ["Junk"]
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
    user, model, monkeypatch
):
    old = user.add(mail("ham"), flags="S", age=4 * DAY)
    young = user.add(mail("ham"), flags="R", age=2 * DAY)
    unread = user.add(mail("ham"), age=5 * DAY)
    ancient = user.add(mail("ham"), age=50 * DAY)

    def learned_after(days):
        with monkeypatch.context() as patch:
            later = time.time() + days * DAY
            patch.setattr(time, "time", lambda: later)
            sort(user, model)
        return [raw for raw in (old, young, unread, ancient) if label_of(model, raw) == "ham"]

    assert learned_after(0) == [old]
    user.flag(unread, "INBOX", "F")
    user.flag(ancient, "INBOX", "S")
    assert learned_after(0) == [old]
    assert learned_after(2) == [old, young]
    assert learned_after(3.1) == [old, young, unread, ancient]


def test_junk_teaches_at_once_unless_sort_put_it_there(user, model):
    missed, caught = user.add(mail("ham")), user.add(mail("spam"))
    assert sort(user, model, settle=0).done == ["moved"]
    user.move(missed, "INBOX", "Junk")
    by_provider = user.add(mail("spam"), "Junk")
    sort(user, model)
    assert [label_of(model, raw) for raw in (missed, by_provider, caught)] == ["spam", "spam", None]
    assert sort(user, model, settle=0).done == ["learned spam"]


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


def test_spam_that_is_sent_again_is_no_rescue(user, model):
    spam = user.add(mail("spam"), age=60)
    sort(user, model)
    user.add(spam)
    assert sort(user, model).done == ["moved"]
    user.delete(spam, "Junk")
    user.delete(spam, "Junk")
    user.add(b"Received: from elsewhere.example\n" + spam)
    assert sort(user, model).done == ["moved"]


def test_other_folders_teach_ham_once_and_some_teach_nothing(user, model):
    for folder in ("Drafts", "Lists", "Lists.Old", "Trash.Project", "Virtual.Unread"):
        user.create(folder)
    ham = user.add(mail("ham"), "Archive")
    user.copy(ham, "Archive", "Lists")
    for folder in ("Trash", "Trash.Project", "Drafts", "Sent", "Virtual.Unread", "Lists.Old"):
        user.add(mail("ham"), folder)
    user.add(mail("ham"), "Archive", "ST")
    user.add(mail("spam"), "Junk", "T")
    assert sort(user, model, ignore=["lists/*"]).done == ["learned ham"]
    user.move(ham, "Archive", "Trash")
    user.delete(ham, "Lists")
    assert sort(user, model).done == ["learned ham"]  # Lists.Old, which is no longer ignored
    assert label_of(model, ham) == "ham"


def test_all_mail_teaches_only_what_was_read_and_is_there_alone(user, model):
    user.create("All Mail")
    archived, unread = user.add(mail("ham"), "All Mail", "S"), user.add(mail("spam"), "All Mail")
    shown = {folder: user.add(mail("ham"), folder, "S") for folder in ("INBOX", "Sent", "Trash")}
    shown["Archive"], spam = user.add(mail("ham"), "Archive"), user.add(mail("spam"))
    old, deleted = user.add(mail("spam"), age=40 * DAY), user.add(mail("ham"))
    for folder, raw in [*shown.items(), ("INBOX", spam), ("INBOX", old), ("INBOX", deleted)]:
        user.copy(raw, folder, "All Mail")
    assert sort(user, model).done == ["learned ham", "learned ham", "moved"]
    assert label_of(model, archived) == "ham"
    for raw in (shown["INBOX"], old, deleted):
        user.delete(raw, "INBOX")
    user.delete(spam, "Junk")
    user.flag(spam, "All Mail", "S")
    assert sort(user, model).done == ["learned ham"]
    assert label_of(model, shown["INBOX"]) == "ham"
    user.flag(unread, "All Mail", "S")
    assert sort(user, model).done == ["learned ham"]


def test_correspondents_are_never_moved_but_the_user_is_not_one(user, model):
    to = '"Doe, Jo" <Jo@friend.example>, me@example.com, alias@example.com'
    user.add(mail("ham", "Me <me@example.com>", to, "Bcc: bcc@friend.example\n"), "Sent", "S")
    safe = ["jo@Friend.example", "B <bcc@friend.example>", "vip@a.example", "any@b.example"]
    forged = ["me@example.com", '"jo@friend.example" <x@spam.example>', "alias@example.com"]
    header = "Delivered-To: alias@example.com\n"
    sent = [user.add(mail("spam", sender, headers=header)) for sender in safe + forged]
    sort(user, model, trust=["vip@a.example", "@b.example"])
    assert list(map(user.where, sent)) == [["INBOX"]] * 4 + [["Junk"]] * 3


def test_learn_and_forget_outrank_a_folder_until_the_message_is_junked_or_rescued(user, model):
    filed, junked = user.add(mail("ham"), "Archive"), user.add(mail("spam"), "Junk")
    settling, unread = user.add(mail("ham"), flags="S"), mail("spam")
    sort(user, model)
    user.add(unread)
    with nbspam.edit(model) as classifier:
        classifier.learn(filed, "spam")
        classifier.learn(unread, "ham")
        classifier.forget(junked)
        classifier.forget(settling)
    for folder in ("Archive", "Junk", "INBOX"):
        user.renumber(folder)
    assert sort(user, model, settle=0).done == []
    time.sleep(0.02)  # a file's times are coarser than the clock
    user.move(filed, "Archive", "INBOX")
    user.flag(filed, "INBOX", "S")
    user.move(junked, "Junk", "Archive")
    user.move(settling, "INBOX", "Junk")
    sort(user, model, settle=0)
    assert [label_of(model, raw) for raw in (filed, junked, settling)] == ["spam", "ham", "spam"]


def test_the_first_run_takes_the_newest_of_each_label(user, model):
    ham = [user.add(mail("ham"), ("INBOX", "Archive")[n % 2], "S", n * DAY) for n in range(5, 10)]
    spam = [user.add(mail("spam"), "Junk", age=n * DAY) for n in range(5)]
    user.copy(ham[1], "INBOX", "Archive")
    sort(user, model, newest=3)
    user.renumber("Archive")
    assert label_of(model, ham[2]) and label_of(model, spam[2])
    assert not any(label_of(model, raw) for raw in ham[3:] + spam[3:])
    user.move(spam[4], "Junk", "INBOX")
    assert sort(user, model, newest=3).done == ["learned ham"]
    assert label_of(model, spam[4]) == "ham"


def test_a_run_with_nothing_new_reads_no_message(user, model):
    user.add(mail("spam"))
    user.add(mail("ham"), flags="S")
    user.add(mail("ham"), "Sent")
    sort(user, model)
    record = sort(user, model, lambda mailbox: setattr(mailbox, "fetch", None))
    assert not record.tally.had_work


def test_another_inbox_and_a_change_of_flags_alone(user, model):
    ham, elsewhere = user.add(mail("ham"), "Archive"), user.add(mail("spam"))
    assert sort(user, model, inbox=["Archive"], settle=0).done == []
    user.flag(ham, "Archive", "F")
    assert sort(user, model, inbox=["Archive"], settle=0).done == ["learned ham"]
    assert (user.where(elsewhere), label_of(model, elsewhere)) == (["INBOX"], None)


def test_mail_that_is_read_at_the_last_moment_stays(user, model):
    spam = user.add(mail("spam"))

    def meddle(mailbox):
        def move(*arguments, real=mailbox.move, **options):
            user.flag(spam, "INBOX", "S")
            real(*arguments, **options)

        mailbox.move = move

    assert sort(user, model, meddle).done == sort(user, model).done == []
    assert user.where(spam) == ["INBOX"]


def test_dry_run_changes_nothing(user, model, tmp_path):
    fill(user)
    user.add(mail("spam"))

    def snapshot():
        return user.everything(), {path: path.read_bytes() for path in model.parent.iterdir()}

    before = snapshot()
    foreseen = sort(user, model, dry_run=True).done
    assert sort(user, tmp_path / "none" / "model.joblib", dry_run=True).done == foreseen
    assert (snapshot(), (tmp_path / "none").exists()) == (before, False)
    assert "moved" in foreseen and sort(user, model).done == foreseen


def test_learn_only_moves_nothing(user, model):
    spam = user.add(mail("spam"))
    user.add(mail("spam"), "Junk")
    assert sort(user, model, learn_only=True).done == ["learned spam"]
    assert user.where(spam) == ["INBOX"]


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
