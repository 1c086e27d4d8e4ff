"""Real processes against one model file."""

import os
import resource
import stat
import subprocess
import sys

import pytest

import nbspam
from nbspam.store import writing
from tests.support import NBSPAM, SAMPLE, SPAM, assert_refused, run, run_json

# Kills itself just before its nth call of anything in `os` or `fcntl` that the writer makes.
DYING_LEARNER = """
import os, sys, nbspam
left = int(sys.argv[2])
def watch(frame, event, function):
    global left
    if event == "c_call" and frame.f_code.co_filename.endswith("writing.py"):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), 9)
sys.setprofile(watch)
with nbspam.edit(sys.argv[1]) as classifier:
    classifier.learn(f"unheard of {sys.argv[2]}", "spam")
"""


def spam_count(model):
    return nbspam.load(model).info().messages["spam"]


def test_32_learners_lose_no_update_and_readers_see_whole_files(tmp_path):
    model = tmp_path / "new" / "model.joblib"
    learners = []
    for number in range(32):
        (tmp_path / f"{number}.eml").write_text(f"message{number}")
        command = [NBSPAM, "learn", "-m", model, "--spam", tmp_path / f"{number}.eml"]
        learners.append(subprocess.Popen(command, stdout=subprocess.DEVNULL))
    seen = [0]
    while any(learner.poll() is None for learner in learners):
        if model.exists():
            seen.append(spam_count(model))
    assert [learner.returncode for learner in learners] == [0] * 32
    assert seen == sorted(seen)
    assert spam_count(model) == 32
    assert sorted(os.listdir(model.parent)) == ["model.joblib", "model.journal"]
    assert nbspam.load(model).model.journal.last_row_id == 32


@pytest.fixture
def alone(model):
    """A model without a journal. tests/learning/test_teaching.py does the same to one with."""
    model.with_suffix(".journal").unlink()


@pytest.mark.usefixtures("alone")
def test_sigkill_at_every_step_leaves_the_old_model_or_the_new(model):
    gains = []
    for step in range(100):
        before = spam_count(model)
        done = subprocess.run([sys.executable, "-c", DYING_LEARNER, model, str(step)])
        assert len(os.listdir(model.parent)) <= 2
        if done.returncode == 0:
            break
        assert done.returncode == -9
        gains.append(spam_count(model) - before)
    assert done.returncode == 0
    assert set(gains) == {0, 1}
    assert os.listdir(model.parent) == [model.name]


@pytest.mark.usefixtures("alone")
def test_no_room_to_write_leaves_the_old_model(model):
    before = model.read_bytes()

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    done = run("learn", "--spam", "-", "-m", model, stdin=SPAM, preexec_fn=limit)
    assert_refused(done, 73, model)
    assert model.read_bytes() == before
    assert os.listdir(model.parent) == [model.name]


def test_a_reader_does_not_wait_but_a_writer_does(model, monkeypatch):
    monkeypatch.setattr(writing, "MAX_WAIT_SECONDS", 0.1)
    with nbspam.edit(model):
        assert run_json("classify", "-m", model, stdin=SPAM)[0]["verdict"] == "spam"
        with pytest.raises(nbspam.NbspamError, match="another writer"), nbspam.edit(model):
            pass


def test_saving_keeps_mode_owner_and_symlink(model, tmp_path):
    assert stat.S_IMODE(model.stat().st_mode) == 0o600
    model.chmod(0o640)
    owner = (1234, 4321) if os.geteuid() == 0 else (os.getuid(), os.getgid())
    os.chown(model, *owner)
    (link := tmp_path / "link").symlink_to(model)
    run_json("learn", "--spam", "-", "-m", link, stdin=SPAM)
    found = model.stat()
    assert (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == (0o640, *owner)
    assert link.is_symlink()
    assert spam_count(model) == 49


def test_training_spares_corrections_and_other_files_unless_forced(model, tmp_path):
    train = ["train", SAMPLE / "labelled", "-m"]
    run_json("learn", "--spam", "-", "-m", model, stdin=SPAM)
    assert_refused(run(*train, model), 73, "corrections", "--force")
    assert spam_count(model) == 49
    assert run_json(*train, model, "--force")[0]["messages"]["spam"] == 48
    (mail := tmp_path / "inbox").write_bytes(SPAM)
    assert_refused(run(*train, mail), 73, "not an nbspam model")
    assert mail.read_bytes() == SPAM


def test_training_replaces_a_damaged_model(model):
    model.write_bytes(model.read_bytes()[:100])
    run_json("train", SAMPLE / "labelled", "-m", model)
    assert spam_count(model) == 48
