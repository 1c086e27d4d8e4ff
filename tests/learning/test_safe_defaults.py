"""Slips of the hand cost nothing, and nobody needs a cron line. All through the commands."""

import os
import re
import shutil
import time
from pathlib import Path

import pytest

import nbspam
from nbspam.mail.identity import identity_of
from nbspam.store import journal_files
from tests.api.support import contents, mail, teach
from tests.support import (
    HAM,
    SAMPLE,
    SPAM,
    assert_refused,
    clear_cut,
    counts_in,
    run,
    run_json,
    spawn,
)

LABELLED = SAMPLE / "labelled"
SECRET = mail("your temporary password is xylophone", subject="quixotic matters")
SECRET_ID = "id:" + identity_of(SECRET)[:6].hex()


@pytest.fixture
def home(model, monkeypatch):
    """The sample model, as the default one."""
    monkeypatch.setenv("NBSPAM_MODEL", str(model))
    return model


def info(*options):
    return run_json("info", *options)[0]


def rows(path):
    with journal_files.open_journal(str(path)) as journal:
        return [journal.execute(f"SELECT * FROM {table}") for table in ("lessons", "features")]


def files_with(folder, *traces):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return sorted(path.name for path in files if any(t in path.read_bytes() for t in traces))


@pytest.mark.parametrize("options", [[], ["--no-journal"]])
def test_training_on_other_mail_does_not_replace_a_model(options, home):
    before = contents(home.parent)
    assert_refused(run("train", SAMPLE / "texts.csv", *options), 73, "0 of its 100", "-m")
    assert_refused(run("tune-k", SAMPLE / "texts.csv", "--save", *options), 73, "other mail")
    assert contents(home.parent) == before
    run_json("train", SAMPLE / "texts.csv", "--force", *options)
    assert sum(info()["messages"].values()) == 330


@pytest.mark.parametrize("options", [[], ["--no-journal"], ["--words-only"]])
def test_training_again_on_folders_that_have_changed_works(options, home, tmp_path):
    folder = shutil.copytree(LABELLED, tmp_path / "mail")
    for path in sorted(folder.glob("*/*"))[::2]:
        path.unlink()
    (folder / "spam" / "new").write_bytes(SPAM)
    assert run_json("train", folder, *options)[0]["messages"] == {"ham": 26, "spam": 25}


@pytest.mark.parametrize(
    ("options", "is_refined"),
    [("", True), ("--no-refine", False), ("--words-only", False), ("--words-only --refine", True)],
)
def test_the_score_is_refined_unless_the_user_has_said_not(options, is_refined):
    for command in (["train", LABELLED, *options.split()], ["train", LABELLED], ["refit"]):
        assert run_json(*command)[0]["refined"] == is_refined


def test_training_again_keeps_choices_until_they_are_changed_or_reset():
    def chosen(*options):
        [model] = run_json("train", LABELLED, *options)
        return model["k"], model["ham_cutoff"], model["spam_cutoff"], model["tokens"]

    plain = chosen()
    chosen("-k", 0.7, "--ham-cutoff", 0.1, "--spam-cutoff", 0.9)
    run_json("prune", "--max-tokens", 500)
    assert chosen() == (0.7, 0.1, 0.9, 500)
    assert b"-k 0.7" in run("train", LABELLED).stderr
    assert chosen("--spam-cutoff", 0.8) == (0.7, 0.1, 0.8, 500)
    assert chosen("--max-ham-loss", 0.001)[2] > 0.9
    assert chosen("--reset") == plain


def test_allow_and_block_rules_outlast_every_kind_of_training(home):
    sender = nbspam.tokenize(HAM)
    address = next(each[5:] for each in sender if each.startswith("from:") and "@" in each)
    run_json("block", address)
    for command in (["refit"], ["train", LABELLED, "--no-journal"], ["train", LABELLED]) * 2:
        run_json(*command)
        assert run_json("classify", stdin=HAM)[0]["verdict"] == "spam", command
    assert [each["entry"] for each in run_json("block")] == [address]


def test_a_folder_learned_by_mistake_is_taken_back_whole(home):
    run_json("learn", "--ham", stdin=SPAM)
    before = counts_in(home), rows(home), run_json("classify", LABELLED)
    done = run(
        "learn", "--spam", LABELLED / "ham", "--spam", LABELLED / "spam", "--spam", "-", stdin=HAM
    )
    assert b"52 messages had another label" in done.stderr
    assert b"nbspam learn --undo" in done.stderr
    assert run_json("learn", "--spam", LABELLED / "ham")[0]["known"] == 52
    assert run_json("learn", "--undo") == [{"removed": 1, "restored": 52}]
    assert (counts_in(home), rows(home), run_json("classify", LABELLED)) == before
    assert run_json("learn", "--undo") == [{"removed": 1, "restored": 0}]
    assert_refused(run("learn", "--undo"), 64, "no run of learn")


def test_undo_leaves_what_somebody_else_has_said_since_and_mends_a_fit(home):
    run_json("learn", "--spam", LABELLED / "ham", "--ham", "-", stdin=HAM)
    first, second = sorted(LABELLED.glob("ham/*"))[:2]
    teach(home, [(first.read_bytes(), "spam")])
    run_json("forget", second)
    assert run_json("learn", "--undo") == [{"removed": 1, "restored": 50}]
    assert info()["messages"] == {"ham": 50, "spam": 49}
    run_json("learn", "--ham", stdin=SPAM)
    assert not run_json("refit")[0]["refit_due"]
    run_json("learn", "--undo")
    assert info()["refit_due"]


def test_a_mistyped_model_is_not_started(home, tmp_path, monkeypatch):
    for typed in (home.with_name("modle.joblib"), tmp_path / "modles" / "model.joblib"):
        assert_refused(run("learn", "--spam", "-m", typed, stdin=SPAM), 66, home, "--create")
    monkeypatch.delenv("NBSPAM_MODEL")
    assert_refused(run("learn", "--spam", "-m", home.with_name("m"), stdin=SPAM), 66, home)
    assert sorted(os.listdir(home.parent)) == ["model.joblib", "model.journal"]
    for options in (["-m", home.with_name("m"), "--create"], []):
        assert b"Started a new model" in run("learn", "--spam", *options, stdin=SPAM).stderr


def test_a_new_label_does_not_turn_spam_into_ham(home, tmp_path):
    spam = next(LABELLED.glob("spam/*"))
    shutil.copytree(LABELLED / "spam", tmp_path / "sorted" / "Bulk stuff")
    before = contents(home.parent)
    for mail_given in (["--label", f"junk={spam}"], [tmp_path / "sorted"]):
        assert_refused(run("learn", *mail_given), 65, "has no label", "--spam")
    assert contents(home.parent) == before
    run_json("learn", "--label", "work=-", "--create", stdin=HAM)
    assert run_json("learn", "--label", "work=-", stdin=mail("more"))[0]["learned"] == 1


def test_a_label_holds_for_the_paths_that_follow_it_or_for_standard_input(tmp_path):
    ham, spam = (sorted(LABELLED.glob(f"{label}/*")) for label in ("ham", "spam"))
    assert b"and 29 more" in run("train", "--ham", *ham[:30], "--spam", *spam[:20]).stdout
    assert run_json("learn", "--spam", *spam[20:30], "--ham", *ham[30:35])[0]["learned"] == 15
    assert run_json("learn", "--spam", stdin=SPAM)[0]["learned"] == 1
    assert info()["messages"] == {"ham": 35, "spam": 31}
    run_json("learn", "--spam", spam[0], LABELLED)  # which has labels of its own
    assert info()["messages"] == {"ham": 52, "spam": 49}


@pytest.mark.parametrize("named_by", ["its id", "its file"])
def test_nothing_of_a_forgotten_message_stays_in_any_file(named_by, home, tmp_path):
    folder = shutil.copytree(LABELLED, tmp_path / "mail")
    (folder / "ham" / "secret").write_bytes(SECRET)
    for command in (["train", folder], ["train", folder], ["refit"]):
        run_json(*command)
    for user in ("kim", "sam"):
        as_user = "--users", home.parent / "users", "--user", user
        run_json("learn", "--spam", *as_user, stdin=SECRET)
    run_json("learn", "--spam", *as_user, stdin=HAM)
    traces = b"xylophone", b"quixotic", identity_of(SECRET), identity_of(SECRET).hex().encode()
    assert len(files_with(home.parent, *traces)) == 7
    done = run_json("forget", *[SECRET_ID] * (named_by == "its id"), stdin=SECRET)
    assert done == [{"forgotten": 1, "unknown": 0}]
    assert files_with(home.parent, *traces) == []
    assert info(*as_user)["user_messages"] == {"ham": 0, "spam": 1}
    for backup in home.parent.glob("*.before-*.joblib"):
        assert info("-m", backup)["messages"] == {"ham": 52, "spam": 48}


def test_a_message_that_only_a_backup_holds_is_forgotten_there(home):
    teach(home, [(SECRET, "ham")])
    run_json("train", LABELLED, "--force")
    shutil.copy(
        home.with_name("model.before-train.journal"),
        home.with_name(".model.before-train.journal.draft"),
    )
    traces = b"xylophone", b"quixotic", identity_of(SECRET)
    assert len(files_with(home.parent, *traces)) == 3
    run_json("forget", stdin=SECRET)
    assert files_with(home.parent, *traces) == []


def test_forget_looks_in_a_users_folder_that_it_is_told_of_and_deletes_a_damaged_backup(
    home, tmp_path
):
    run_json("learn", "--spam", "--users", tmp_path / "old", "--user", "kim", stdin=SECRET)
    users = (tmp_path / "old").rename(tmp_path / "users")
    home.with_name("model.before-refit.joblib").write_bytes(home.read_bytes()[:-9])
    done = run("forget", "--users", users, stdin=SECRET)
    assert b"Deleted the backup" in done.stderr
    assert (done.returncode, os.listdir(users)) == (0, [])


def test_an_id_is_looked_up_in_every_accounts_model(model, tmp_path):
    teach(model, [(SECRET, "ham")])
    other = shutil.copytree(model.parent, tmp_path / "other") / model.name
    (config := tmp_path / "config.toml").write_text(
        f'[accounts.a]\naddress = "/a"\nmodel = "{model}"\n'
        f'[accounts.b]\naddress = "/b"\nmodel = "{other}"\n'
    )

    def after(*command):
        run_json(*command, "--config", config)
        return [tuple(info("-m", each)["messages"].values()) for each in (model, other)]

    assert after("learn", "--spam", SECRET_ID) == [(52, 49)] * 2
    assert after("learn", "--undo") == [(53, 48)] * 2
    assert after("forget", SECRET_ID) == [(52, 48)] * 2


def wait_for(is_so):
    deadline = time.monotonic() + 100
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_learn_leaves_a_due_refit_running_and_does_not_wait_for_it(monkeypatch):
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    done = spawn("learn", LABELLED)
    assert b"in the background" in done.stderr
    assert not nbspam.load().info().calibrated
    folder = Path(info()["model"]).parent
    wait_for(lambda: not any(name.startswith(".") for name in os.listdir(folder)))
    assert (info()["refined"], info()["refit_due"]) == (True, False)


def test_a_refit_that_failed_is_not_started_again_by_every_learn(monkeypatch):
    monkeypatch.delenv("NBSPAM_NO_REFIT")
    monkeypatch.setattr("sys.executable", "false")
    assert b"in the background" in run("learn", LABELLED).stderr
    assert b"run nbspam refit" in run("learn", "--spam", stdin=SPAM).stderr
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3700)
    assert b"in the background" in run("learn", "--ham", stdin=HAM).stderr


def test_a_refit_says_when_examples_look_wrong(tmp_path):
    path, examples = tmp_path / "model.joblib", clear_cut(1000, 0, purity=30)
    nbspam.train(examples, k=1, jobs=1).classifier.save(path)
    assert b"audit" not in run("refit", "-m", path).stderr
    teach(path, [(raw, "ham") for raw, _ in examples[1:7:2]])
    assert re.search(
        rb"[123] training examples? looks? wrong.*nbspam audit", run("refit", "-m", path).stderr
    )
    assert b"nbspam audit" in run("info", "-m", path).stdout
