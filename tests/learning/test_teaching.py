"""A model and its journal stay in step, whatever is taught and whatever fails."""

import os
import pickle
import random
import resource
import shutil
import signal
import sqlite3
import stat
import sys
import warnings
from contextlib import closing, suppress

import joblib
import pytest

import nbspam
from nbspam.mail.identity import identity_of
from nbspam.store import journal_files, records
from nbspam.tokenizer import Tokenizer
from tests.api.support import (
    assert_counts_are_those_of,
    contents,
    in_journal,
    mail,
    pairs,
    teach,
    trained,
)
from tests.support import HAM, ROOT, SAMPLE, assert_refused, counts_in, run, run_json

SECRET = mail("xylophone quixotic", subject="confidential matters")


def journal_of(path):
    return path.with_suffix(".journal")


def test_a_delivered_copy_moves_the_message_that_was_trained(path):
    examples = pairs(60)
    delivered = b"Received: from mx.example.net by host\r\n" + examples[0][0].replace(
        b"Subject: ", b"Subject: [SPAM] "
    )
    assert nbspam.load(path).holds(delivered)
    assert teach(path, [(delivered, "spam"), (examples[0][0], "spam")]) == ["moved", "known"]
    assert_counts_are_those_of(path, [(examples[0][0], "spam"), *examples[1:]])


def test_any_history_gives_the_counts_of_the_mail_now_held(path):
    draws = random.Random(0)
    # Some are different messages with the same tokens.
    pool = ["ok then", "OK then", "ok  then", *(raw for raw, _ in pairs(4) + pairs(4, seed=1))]
    held = dict(pairs(60))
    for _ in range(12):
        with nbspam.edit(path) as classifier:
            for message in draws.choices(pool, k=5):
                if label := draws.choice(["ham", "spam", None]):
                    expected = {None: "learned", label: "known"}.get(held.get(message), "moved")
                    assert classifier.learn(message, label) == expected
                    held[message] = label
                else:
                    assert classifier.forget(message) == bool(held.pop(message, None))
        assert_counts_are_those_of(path, list(held.items()))


def test_forget_leaves_nothing_but_a_mark(path):
    teach(path, [(SECRET, "ham"), (SECRET, "spam"), *pairs(30, seed=1)])
    with journal_files.open_to_learn(str(path)) as journal:
        packed = records.read(SECRET, journal.tokenizer).packed
    traces = [b"confidential", identity_of(SECRET), packed[:24]]
    assert all(trace in journal_of(path).read_bytes() for trace in traces)
    assert run_json("forget", "-m", path, stdin=SECRET) == [{"forgotten": 1, "unknown": 0}]
    files = contents(path.parent)
    assert sorted(files) == ["model.joblib", "model.journal"]
    assert not [t for t in [*traces, b"xylophone"] for data in files.values() if t in data]
    with journal_files.open_to_learn(str(path)) as journal:
        assert journal.find(identity_of(SECRET)).label is None


def test_a_label_that_changes_nothing_still_records_who_gave_it(path):
    message, label = pairs(1)[0]
    assert teach(path, [(message, label)], by="me") == ["known"]
    with journal_files.open_to_learn(str(path)) as journal:
        assert journal.find(identity_of(message))[:2] == (label, "me")


def killed_at(step, work):
    """Do `work` in a process that dies before its nth call that may change a file."""
    with warnings.catch_warnings():
        # A worker of pytest-xdist has a thread of its own, which the child never needs.
        warnings.filterwarnings("ignore", ".* is multi-threaded", DeprecationWarning)
        child = os.fork()
    if child == 0:
        left = step

        def watch(_frame, event, function):
            nonlocal left
            if (
                event == "c_call" and function.__name__ in ("rename", "link", "unlink", "fsync")
            ) or (event == "call" and _frame.f_code.co_name in ("commit", "compact")):
                left -= 1
            if left < 0:
                os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.setprofile(watch)
            work()
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return bool(code)


def copies_killed_at_each_step(path, work):
    for step in range(100):
        copy = shutil.copytree(path.parent, path.parent.with_name(f"copy{step}")) / path.name
        if not killed_at(step, lambda copy=copy: work(copy)):
            return
        yield copy


def test_a_kill_during_corrections_loses_all_or_none_and_the_next_writer_catches_up(path):
    before = pairs(60)
    after = [(before[0][0], "spam"), *before[2:], (SECRET, "ham")]

    def correct(copy):
        with nbspam.edit(copy) as classifier:
            classifier.learn(*after[0])
            classifier.forget(before[1][0])
            classifier.learn(*after[-1])

    seen = set()
    for copy in copies_killed_at_each_step(path, correct):
        in_model, committed = nbspam.load(copy).info().added > 0, nbspam.load(copy).holds(SECRET)
        seen.add((committed, in_model))
        teach(copy, [("later", "ham")])
        assert identity_of(before[1][0]) not in journal_of(copy).read_bytes() or not committed
        assert_counts_are_those_of(copy, [*(after if committed else before), ("later", "ham")])
    assert seen == {(False, False), (True, False), (True, True)}


def test_a_kill_during_training_leaves_a_pair_that_refit_can_use(path):
    new = nbspam.train(pairs(40, seed=1), jobs=1).classifier
    sizes = set()
    for copy in copies_killed_at_each_step(path, lambda copy: new.save(copy, force=True)):
        was = sum(nbspam.load(copy).info().messages.values())
        teach(copy, [("later", "ham")])
        sizes.add((was, sum(nbspam.refit(copy, jobs=1).classifier.info().messages.values())))
    assert sizes == {(60, 61), (60, 41), (40, 41)}


def test_a_kill_during_the_first_learn_is_recovered(tmp_path):
    (tmp_path / "home").mkdir()
    start = tmp_path / "home" / "model.joblib"
    counts = set()
    for copy in copies_killed_at_each_step(start, lambda copy: teach(copy, [("first", "spam")])):
        teach(copy, [("later", "ham")])
        assert nbspam.load(copy).info().messages == {"spam": 0, **in_journal(copy)}
        counts.add(sum(in_journal(copy).values()))
    assert counts == {1, 2}


@pytest.mark.parametrize("command", [["learn"], ["train", "--force"]])
@pytest.mark.parametrize("room", [1000, 150_000], ids=["for neither", "for the model alone"])
def test_a_full_disk_changes_nothing(command, room, path):
    before = contents(path.parent)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    done = run(*command, SAMPLE / "labelled", "-m", path, preexec_fn=limit)
    assert_refused(done, 73, "free space")
    assert in_journal(path) == {"ham": 30, "spam": 30}
    assert contents(path.parent) == before


def spoil(path, how):
    if how == "foreign":
        other = trained(path.parent.with_name("other") / "model.joblib", pairs(30))
        shutil.copy(journal_of(other), journal_of(path))
    elif how == "damaged":
        journal_of(path).write_bytes(journal_of(path).read_bytes()[:20000])
    elif how == "text":
        journal_of(path).write_text("Dear diary\n" * 50)
    else:
        with closing(sqlite3.connect(journal_of(path))) as database:
            database.execute(f"PRAGMA {how}")


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("foreign", "another model's"),
        ("damaged", "damaged"),
        ("text", "not an nbspam journal"),
        ("application_id = 0", "another program's"),
        ("user_version = 99", "newer than this"),
    ],
)
def test_a_bad_journal_stops_no_verdict_and_is_never_overwritten(how, words, path):
    spoil(path, how)
    spoiled = journal_of(path).read_bytes()
    new = nbspam.train(pairs(30), jobs=1).classifier
    for needs_it in (nbspam.refit, nbspam.report, lambda at: nbspam.audit(path=at), new.save):
        with pytest.raises(nbspam.NbspamError, match=words):
            needs_it(path)
    with nbspam.edit(path) as classifier:
        assert classifier.learn(SECRET, "spam") == "learned"
    assert words in classifier.notes[0]
    assert nbspam.load(path).classify(SECRET).label == "spam"
    assert journal_of(path).read_bytes() == spoiled
    for _ in range(3):
        new.save(path, force=True)
    assert spoiled in contents(path.parent).values()


def test_damaged_features_are_noticed(path):
    with journal_files.open_to_learn(str(path)) as journal:
        journal.execute("UPDATE features SET packed = substr(packed, 2) WHERE id = 5")
    with pytest.raises(nbspam.NbspamError, match="damaged"):
        nbspam.refit(path)


@pytest.mark.parametrize("kind", ["copied", "--no-journal", "format 1"])
def test_a_model_without_a_journal_learns_as_before(kind, path, tmp_path):
    alone = tmp_path / "alone.joblib"
    if kind == "--no-journal":
        run_json("train", SAMPLE / "labelled", "--no-journal", "-m", alone)
    else:
        shutil.copy(path if kind == "copied" else ROOT / "tests/store/format-1.joblib", alone)
    (info,) = run_json("info", "-m", alone)
    assert (info["journal"], info["format"]) == (None, joblib.load(alone)["format"])
    with nbspam.edit(alone) as classifier:
        assert [classifier.learn(SECRET, y) for y in ("ham", "spam")] == ["learned", "moved"]
        assert classifier.holds(SECRET)
        assert classifier.forget(SECRET)
    assert not classifier.notes
    assert not journal_of(alone).exists()
    with pytest.raises(nbspam.NbspamError, match=r"no journal.*nbspam train"):
        nbspam.refit(alone)


def test_a_loaded_classifier_changes_no_file_until_it_is_saved(path, tmp_path):
    before = contents(path.parent)
    classifier = nbspam.load(path)
    classifier.learn(SECRET, "spam")
    assert contents(path.parent) == before
    pickle.loads(pickle.dumps(classifier)).save(tmp_path / "copy.joblib")
    assert_counts_are_those_of(tmp_path / "copy.joblib", [*pairs(60), (SECRET, "spam")])
    with nbspam.edit(path) as editing:
        editing.learn(SECRET, "ham")
        editing.save(tmp_path / "during.joblib")
    assert_counts_are_those_of(tmp_path / "during.joblib", [*pairs(60), (SECRET, "ham")])


def test_a_block_that_fails_changes_neither_file(path):
    before = contents(path.parent)
    with suppress(KeyError), nbspam.edit(path) as classifier:
        classifier.learn(SECRET, "spam")
        raise KeyError
    assert contents(path.parent) == before


def test_a_journal_is_private_unless_a_group_may_teach_the_model(path):
    def mode_after_learning(model_mode):
        path.chmod(model_mode)
        teach(path, [(f"mode {model_mode}", "ham")])
        return stat.S_IMODE(journal_of(path).stat().st_mode)

    assert list(map(mode_after_learning, [0o600, 0o644, 0o664])) == [0o600, 0o600, 0o660]


def test_training_by_force_keeps_both_files_and_the_tables_of_others(path):
    with nbspam.edit(path) as classifier:
        classifier.learn(SECRET, "spam")
        mark = classifier.journal.salted(b"any")
        classifier.journal.execute("CREATE TABLE sort_seen (mark PRIMARY KEY)")
        classifier.journal.execute("INSERT INTO sort_seen VALUES (?)", [mark])
    trained(path, pairs(30))
    with journal_files.open_to_learn(str(path)) as journal:
        assert journal.execute("SELECT * FROM sort_seen") == [(journal.salted(b"any"),)]
    assert_counts_are_those_of(path, pairs(30))
    backup = path.with_name("model.before-train.joblib")
    nbspam.refit(backup, jobs=1)
    assert_counts_are_those_of(backup, [*pairs(60), (SECRET, "spam")])


@pytest.mark.parametrize("dump", [joblib.dump, lambda it, to: to.write_bytes(pickle.dumps(it))])
def test_training_spares_another_programs_pickle(dump, tmp_path):
    dump({"weights": [1, 2]}, other := tmp_path / "other.joblib")
    before = other.read_bytes()
    with pytest.raises(nbspam.NbspamError, match=r"not an nbspam model.*--force"):
        nbspam.Classifier().save(other)
    assert other.read_bytes() == before


@pytest.fixture
def mend_tokenizer(monkeypatch):
    """Call it, and every message gives a token that it did not give before."""
    read = Tokenizer.read_all

    def mended(*arguments, **options):
        return [each._replace(body=each.body + b" mended") for each in read(*arguments, **options)]

    return lambda: monkeypatch.setattr(Tokenizer, "read_all", mended)


def test_forget_takes_out_what_was_put_in_after_the_tokenizer_is_mended(path, mend_tokenizer):
    before, users = counts_in(path), path.with_name("users")
    teach(path, [(HAM, "ham")])
    alone = shutil.copy(path, path.with_name("alone.joblib"))
    with nbspam.edit_user(users, "kim", path) as kim:
        kim.learn(HAM, "spam")
    mend_tokenizer()
    assert nbspam.load_user(users, "kim", path).classify(HAM).verdict != "ham"
    with nbspam.edit_user(users, "kim", path) as kim:
        assert kim.forget(HAM)
    with nbspam.edit(path) as classifier:
        assert (classifier.learn(HAM, "spam"), classifier.forget(HAM)) == ("moved", True)
    assert (counts_in(path), len(classifier.model.corrections)) == (before, 0)
    # With no journal it cannot know what was put in, and so takes nothing out.
    assert not nbspam.load(alone).forget(HAM)


def test_a_lost_model_is_counted_again_by_the_next_writer(path):
    path.unlink()
    with nbspam.edit(path, create=True) as classifier:
        assert "counted again from its journal" in classifier.notes[0]
        assert [classifier.holds(each) for each in (pairs(1)[0][0], SECRET)] == [True, False]
    assert_counts_are_those_of(path, pairs(60))
