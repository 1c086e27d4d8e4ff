"""A model and its journal: whose it is, how old it is, and saving the two."""

import os
import random
import shutil
import sqlite3
import stat
from contextlib import closing
from functools import partial

import pytest

import nbspam
from nbspam.errors import BadJournalError, MissingInputError
from nbspam.store import journal_files, reading, records, writing
from nbspam.store.journal import Journal
from nbspam.store.records import NewExample
from tests.api.support import contents, in_journal, mail, pairs, teach, trained

NAMES = ["model", "model.joblib"]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = trained(tmp_path_factory.mktemp("pair") / "model.joblib", pairs(24), k=1)
    teach(path, [(mail("a correction"), "spam"), (pairs(1)[0][0], "spam")])
    return path


@pytest.fixture
def path(original, tmp_path):
    return shutil.copytree(original.parent, tmp_path / "home") / original.name


def is_in_step(path):
    with journal_files.open_journal(str(path)) as journal:
        return reading.load(str(path)).journal.revision == journal.revision


def teach_journal(path, text, label):
    with journal_files.open_to_learn(str(path)) as journal:
        journal.learn("sort", [NewExample(records.read(mail(text), journal.tokenizer), label)])


def test_the_journal_is_committed_before_the_model_is_shown(path, monkeypatch):
    publish, seen = writing.Draft.publish, []

    def look_and_publish(draft, backup=None):
        seen.append(in_journal(path))
        publish(draft, backup)

    monkeypatch.setattr(writing.Draft, "publish", look_and_publish)
    teach(path, [(mail("new"), "ham")])
    trained(path, pairs(20), k=1)
    assert seen == [{"ham": 12, "spam": 14}, {"ham": 10, "spam": 10}]


@pytest.mark.parametrize("taught_since", [0, 1, 2])
def test_a_restored_journal_is_noticed_however_much_it_is_taught(taught_since, path):
    before = path.with_suffix(".journal").read_bytes()
    teach(path, [(mail("lost with the journal"), "ham")])
    path.with_suffix(".journal").write_bytes(before)
    for number in range(taught_since):
        teach_journal(path, f"other {number}", "ham")
    with nbspam.edit(path) as classifier:
        assert "did not hold the same messages" in classifier.notes[0]
    assert nbspam.load(path).info().messages == {"ham": 11 + taught_since, "spam": 14}
    assert b"lost" not in path.read_bytes()


def test_so_is_a_model_that_was_taught_while_its_journal_was_away(path):
    away = path.with_suffix(".journal").rename(path.with_name("away"))
    teach(path, [(mail("taught alone"), "ham")])
    away.rename(path.with_suffix(".journal"))
    assert "did not hold the same mail" in nbspam.refit(path, if_due=True, jobs=1).notes[-1]
    assert is_in_step(path)


@pytest.mark.parametrize("first", NAMES)
@pytest.mark.parametrize("how", ["train", "learn", "train without a journal, and again with"])
def test_a_model_named_like_another_leaves_it_its_journal(first, how, path):
    path = path.rename(path.with_name(first))
    second, before = path.with_name(NAMES[first == "model"]), contents(path.parent)
    if how == "learn":
        teach(second, pairs(20))
    else:
        if how != "train":
            trained(second, pairs(20), k=1, journal=False)
        nbspam.train(pairs(20), k=1, jobs=1).classifier.save(second)
    teach(second, [(mail("more"), "ham")])
    assert contents(path.parent).items() > before.items()
    assert (in_journal(path), is_in_step(path)) == ({"ham": 11, "spam": 14}, True)
    path.unlink()
    assert (in_journal(second), is_in_step(second)) == ({"ham": 11, "spam": 10}, True)
    assert nbspam.refit(path, jobs=1).classifier.info().messages == {"ham": 11, "spam": 14}


@pytest.mark.parametrize("namesake", ["a mailbox", "a model without a journal"])
def test_a_journal_that_is_started_before_its_model_is_found_again(namesake, path):
    other = path.with_name("new")
    other.write_bytes(mail("hello") if namesake == "a mailbox" else path.read_bytes())
    teach_journal(other.with_suffix(".joblib"), "first", "ham")
    teach(other.with_suffix(".joblib"), [])
    assert nbspam.load(other.with_suffix(".joblib")).info().messages == {"ham": 1, "spam": 0}
    assert other.with_suffix(".journal").exists() == (namesake == "a mailbox")


def test_a_missing_blank_or_foreign_journal_is_named(path, tmp_path):
    other = reading.load(str(trained(tmp_path / "other.joblib", pairs(20), k=1)))
    for opener in (journal_files.open_journal, partial(journal_files.open_journal, private=True)):
        with pytest.raises(BadJournalError, match="another model's"):
            opener(str(path), other)
    assert (journal_files.size(str(path)), journal_files.is_there(str(path))) == (25, True)
    for spoil in (lambda name: name.write_bytes(b""), os.unlink):
        spoil(path.with_suffix(".journal"))
        assert (journal_files.size(str(path)), journal_files.is_there(str(path))) == (None, False)
        with pytest.raises(MissingInputError, match=r"model\.joblib has no journal"):
            journal_files.open_to_learn(str(path))


def test_a_journal_is_started_privately_and_only_if_it_is_used(tmp_path):
    path = tmp_path / "model.joblib"
    teach(path, [])
    assert not os.listdir(tmp_path)
    journal_files.open_to_learn(str(path)).close()
    assert stat.S_IMODE(path.with_suffix(".journal").stat().st_mode) == 0o600


def every_use(path):
    def correct():
        with nbspam.edit(path) as classifier:
            classifier.forget(pairs(2)[1][0])
            classifier.learn(mail("a correction"), "ham")

    return [lambda: nbspam.report(path), correct, lambda: nbspam.refit(path, expire=1, jobs=1)]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE lessons SET label = x'00'",
        "UPDATE lessons SET time = 'noon'",
        "UPDATE lessons SET origin = 'no lines'",
        "UPDATE settings SET value = '[2, fals' WHERE name = 'choices'",
        "UPDATE settings SET value = 'no' WHERE name = 'words_only'",
        "UPDATE settings SET value = NULL WHERE name = 'last_entry'",
    ],
)
def test_an_impossible_value_is_called_damage(change, path):
    with closing(sqlite3.connect(path.with_suffix(".journal"))) as database, database:
        database.execute(change)
    with pytest.raises(BadJournalError, match=r"model\.journal is damaged.*restore a copy"):
        nbspam.refit(path, expire=1, jobs=1)


def test_an_error_that_is_no_fault_of_the_journal_is_left_as_it_is(path):
    with pytest.raises(KeyError), Journal(str(path.with_suffix(".journal"))):
        raise KeyError


def test_flipped_bits_never_end_in_an_internal_error(path):
    whole, draws, refused = contents(path.parent), random.Random(0), 0
    in_use = [at for at, byte in enumerate(whole["model.journal"]) if byte]
    for _ in range(40):
        spoiled = bytearray(whole["model.journal"])
        for at in draws.sample(in_use, 6):
            spoiled[at] ^= 1 << draws.randrange(8)
        path.write_bytes(whole[path.name])
        path.with_suffix(".journal").write_bytes(spoiled)
        for use in every_use(path):
            try:
                use()
            except nbspam.NbspamError:
                refused += 1
    assert refused > 20
