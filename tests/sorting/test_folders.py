"""Folders that come, change their role or are renamed, and files that are restored."""

import shutil

import pytest

import nbspam
from tests.mailboxes.users import DAY
from tests.sorting.support import days_later, label_of, mail, sort, taught


def test_a_new_folder_is_announced_once_with_its_role(maildir, model):
    sort(maildir, model)
    for name in ("Work", "Missed spam"):
        maildir.create(name)
        maildir.add(mail("ham"), name, "S")
    record = sort(maildir, model)
    assert sorted(record.notes) == [
        "New folder: Missed spam is left out.",
        "New folder: Work is learned as ham.",
    ]
    assert (record.done, sort(maildir, model).notes) == (["learned ham"], [])


def test_what_a_folder_taught_follows_its_role(maildir, model):
    maildir.create("Stuff")
    alone, deleted, also_filed, by_hand = (maildir.add(mail("ham"), "Stuff", "S") for _ in range(4))
    maildir.copy(also_filed, "Stuff", "Archive")
    sort(maildir, model)
    maildir.delete(deleted, "Stuff")
    with nbspam.edit(model) as classifier:
        classifier.learn(by_hand, "ham")
    sort(maildir, model)

    def labels_with(**settings):
        sort(maildir, model, **settings)
        found = [label_of(model, raw) for raw in (alone, deleted, also_filed, by_hand)]
        examples = (taught(model, raw) for raw in (alone, deleted, also_filed, by_hand))
        counted = sum(bool(each and each.label and not each.is_excluded) for each in examples)
        assert sum(nbspam.load(model).info().messages.values()) == 300 + counted
        return found

    assert labels_with(ignore=["stuff"]) == [None, None, "ham", "ham"]
    assert labels_with(spam_folder=["St*"]) == ["spam", None, "ham", "ham"]
    assert labels_with() == ["ham", None, "ham", "ham"]


def test_a_folder_that_is_mostly_spam_is_held_back_and_named(maildir, model):
    maildir.create("Stuff")
    for number in range(60):
        maildir.add(mail("spam" if number % 6 else "ham"), "Stuff", "S")
    [note] = sort(maildir, model).notes
    assert "Stuff" in note and "--spam-folder" in note
    assert nbspam.load(model).info().messages == {"ham": 150, "spam": 150}
    assert sort(maildir, model).notes == []


def test_renaming_junk_keeps_undo_and_settling(user, model):
    settling = user.add(mail("spam"), age=DAY)
    sort(user, model)
    last = user.add(mail("spam"))
    sort(user, model)
    user.rename("Junk", "Spam")
    assert sort(user, model, junk="Spam").done == []
    assert sort(user, model, junk="Spam", undo=True).done == ["restored"]
    with days_later(3.1):
        assert sort(user, model, junk="Spam").done == ["learned spam"]
    assert (label_of(model, settling), user.where(last)) == ("spam", ["INBOX"])


def test_junk_under_an_innocent_name_is_no_rescue(maildir, model):
    junked = maildir.add(mail("spam"), "Junk")
    sort(maildir, model)
    maildir.rename("Junk", "Old")
    maildir.create("Spam")
    assert sort(maildir, model).tally.rescued == 0
    assert label_of(model, junked) == "spam"


@pytest.mark.parametrize("suffix", [".journal", ".joblib"])
def test_an_older_file_that_is_restored_is_brought_in_step(maildir, model, tmp_path, suffix):
    file = model.with_suffix(suffix)
    sort(maildir, model)
    shutil.copy(file, tmp_path / "older")
    with nbspam.edit(model) as classifier:
        classifier.learn(mail("spam"), "spam")
    maildir.add(mail("ham"), "Archive")
    maildir.add(mail("ham"), "Archive")
    sort(maildir, model)
    shutil.copy(tmp_path / "older", file)
    maildir.add(mail("ham"), "Archive")  # so the journal comes to the model's last entry again
    notes = sort(maildir, model).notes
    lost_an_example = suffix == ".journal"
    assert ["different ages" in note for note in notes] == [True] * lost_an_example
    assert nbspam.load(model).info().messages == {"ham": 153, "spam": 151 - lost_an_example}
