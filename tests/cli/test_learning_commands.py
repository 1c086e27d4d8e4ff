"""train, tune-k, learn, forget, refit, audit and report, as a user meets them."""

import csv
import shutil
import time
from unittest import mock

import nbspam
from tests.accounts.terminal import terminal
from tests.api.support import mail, pairs, teach, trained
from tests.support import (
    HAM,
    ROOT,
    SAMPLE,
    SPAM,
    assert_refused,
    run,
    run_json,
    synthetic,
    write_table,
)

LABELLED = SAMPLE / "labelled"


def csv_rows(*arguments):
    return list(csv.DictReader(run(*arguments, "--csv").stdout.decode().splitlines()))


def test_train_says_what_it_read_and_what_to_expect():
    mail = ["--ham", LABELLED / "ham", "--spam", LABELLED / "spam"]
    (found,) = run_json("train", *mail, "--words-only")
    assert [(each["label"], each["messages"]) for each in found["inputs"]] == [
        ("ham", 52),
        ("spam", 48),
    ]
    caught = found["expected"]["spam_caught"]
    assert caught["low"] < caught["hits"] / caught["total"] <= caught["high"]
    assert found["words_only"]
    shown = run("train", *mail, "--words-only").stdout.decode()
    assert f"{caught['hits']} of {caught['total']}" in shown
    assert all(words in shown for words in ("ham called spam", "unsure", str(LABELLED / "spam")))


def test_misfiled_mail_is_found_and_corrected_by_id_after_it_is_gone(tmp_path):
    folder = shutil.copytree(LABELLED, tmp_path / "mail")
    (folder / "ham" / "wrong").write_bytes(SPAM)
    (folder / "spam" / "wrong").write_bytes(HAM)
    run_json("train", folder)
    from_mail = run_json("audit", folder, "--top", 2)
    shutil.rmtree(folder)
    assert run_json("audit", "--top", 2) == from_mail
    found = {row["label"]: row for row in from_mail}
    assert list(found["ham"]) == ["id", "source", "label", "score", "from", "subject", "date"]
    assert [found[label]["source"] for label in ("ham", "spam")] == [
        str(folder / label / "wrong") for label in ("ham", "spam")
    ]
    assert found["spam"]["score"] < 0.5 < found["ham"]["score"]
    assert found["ham"]["id"] in run("audit").stdout.decode()
    assert run_json("learn", "--spam", found["ham"]["id"])[0]["moved"] == 1
    assert run_json("forget", found["spam"]["id"])[0]["forgotten"] == 1
    assert run_json("info")[0]["messages"] == {"ham": 52, "spam": 49}
    assert_refused(run("learn", "--ham", found["spam"]["id"]), 66, "no message with")
    assert_refused(run("learn", found["ham"]["id"]), 64, "needs a label")


def test_an_audit_needs_no_spam_label_and_lists_copies_once():
    rows = [(f"{label}{n % 7} {label} common n{n}", label) for label in "abc" for n in range(30)]
    found = nbspam.audit([*rows, *[("aa a3 a", "b")] * 2, ("a a1 a2", "c")], top=3, jobs=1)
    assert {row.source for row in found.rows[:2]} == {"row 90", "row 92"}


def test_report(tmp_path):
    path = tmp_path / "model.joblib"
    with mock.patch("time.time", return_value=time.time() - 10 * 86400):
        nbspam.train(nbspam.Inputs([LABELLED])).classifier.save(path)
    teach(path, [(HAM, "ham"), (SPAM, "ham")], by="tell:=ann")
    with nbspam.edit(path) as classifier:
        classifier.forget(next(LABELLED.glob("spam/*")).read_bytes())
        classifier.forget("never taught")
        moves = [(0, "moved"), (time.time(), "moved"), (time.time(), "rescued")]
        classifier.journal.execute_many("INSERT INTO sort_moves VALUES (?, ?)", moves)
    assert nbspam.report(path).taught == {"ham": 54, "spam": 47}
    (week,) = run_json("report", "-m", path, "--days", 7)
    assert week["taught"] == {"ham": 2}
    assert [week[name] for name in "right wrong forgotten moved rescued".split()] == [1] * 5
    assert b"wrong about 1 (50.0%)" in run("report", "-m", path).stdout
    assert [row["by"] for row in csv_rows("report", "-m", path)] == ["tell:=ann", "train", "train"]


def test_refit_if_due_is_silent_until_info_says_so(tmp_path):
    path = trained(tmp_path / "model.joblib", pairs(60))
    done = run("refit", "--if-due", "-m", path)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    teach(path, pairs(10, seed=1))
    assert b"refit is due" in run("info", "-m", path).stdout
    assert b"spam caught" in run("refit", "--if-due", "-m", path).stdout
    assert not run_json("info", "-m", path)[0]["refit_due"]


def test_tune_k_saves_with_the_options_of_train_and_says_what_it_replaces():
    chosen = ["--no-refine", "--spam-cutoff", 0.9]
    rows = csv_rows("tune-k", LABELLED, "-k", "0.1,1", "--save", *chosen)
    (best,) = [float(row["k"]) for row in rows if row["best"] == "True"]
    (info,) = run_json("refit")
    assert (info["refined"], info["spam_cutoff"], info["k"]) == (False, 0.9, best)
    said = run("tune-k", LABELLED, "--save").stderr
    assert b"Replaced a model of 52 ham" in said
    assert b"--spam-cutoff 0.9" in said
    (info,) = run_json("info")
    assert (info["refined"], info["spam_cutoff"]) == (False, 0.9)


def test_a_share_too_small_to_hold_both_labels_is_refused():
    done = run("tune-k", LABELLED, "--validation", 0.01)
    assert_refused(done, 65, "too few")


def test_0_and_1_stay_themselves_for_a_model_of_0_1_and_2(tmp_path):
    nbspam.train([(text, y) for y, text in synthetic(60, "012")]).classifier.save()
    run_json("learn", write_table(tmp_path / "more.csv", synthetic(4, "01", seed=1)))
    assert nbspam.load().info().messages == {"0": 22, "1": 22, "2": 20}


def test_learn_tells_of_the_mail_that_it_skips(tmp_path):
    for box in ("cur", "new", "tmp"):
        (tmp_path / "box" / box).mkdir(parents=True)
    (tmp_path / "box" / "cur" / "1:2,S").write_bytes(mail("kept"))
    (tmp_path / "box" / "cur" / "2:2,ST").write_bytes(mail("deleted"))
    done = run("learn", "--ham", tmp_path / "box")
    assert b"1 learned" in done.stdout
    assert b"marked as deleted" in done.stderr


def test_a_lost_or_damaged_model_is_to_be_refitted_while_its_journal_is_there(tmp_path):
    model = tmp_path / "model.joblib"
    run("train", LABELLED, "-m", model)
    model.write_bytes(model.read_bytes()[:100])
    assert_refused(run("info", "-m", model), 65, "nbspam refit")
    model.unlink()
    assert_refused(run("info", "-m", model), 66, "nbspam refit")
    model.with_suffix(".journal").unlink()
    assert_refused(run("info", "-m", model), 66, "nbspam train")


def test_replacing_a_format_1_model_does_not_call_its_default_cut_offs_chosen(tmp_path):
    model = shutil.copy(ROOT / "tests/store/released/format-1-plain.joblib", tmp_path)
    notes = run("train", LABELLED, "--force", "-m", model).stderr.decode()
    assert "Replaced a model" in notes
    assert "Kept" not in notes


def test_on_a_terminal_learn_waits_for_the_refit_that_it_makes_due(tmp_path, monkeypatch):
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    path = trained(tmp_path / "model.joblib", pairs(30))
    table = write_table(tmp_path / "more.csv", synthetic(200))
    with terminal("learn", table, "-m", path) as person:
        assert person.finish() == 0 and "Refitted." in person.shown
    assert not run_json("info", "-m", path)[0]["refit_due"]


def test_the_api_audits_into_a_frame_and_forgets_by_its_ids(model):
    worst = nbspam.to_frame(nbspam.audit(path=model)).iloc[0]
    before = nbspam.load(model).info().messages
    with nbspam.edit(model) as classifier:
        assert [classifier.forget_id(worst.id) for _ in range(2)] == [True, False]
    assert nbspam.load(model).info().messages == before | {worst.label: before[worst.label] - 1}
