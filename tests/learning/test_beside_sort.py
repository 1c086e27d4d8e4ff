"""Other commands change the journal while `sort` has it open."""

import os
import subprocess

import pytest

import nbspam
from nbspam.store import judged
from tests.hooks.programs import running, wait_until
from tests.mailboxes.users import MaildirUser
from tests.sorting.support import fill, id_for, mail, reviewed, sort
from tests.support import NBSPAM, run_json


@pytest.fixture
def user(tmp_path):
    """A mailbox with enough filed mail to train on."""
    fill(made := MaildirUser(tmp_path / "Maildir"))
    return made


def test_a_message_may_be_forgotten_just_as_sort_is_about_to_read_it(user, tmp_path, monkeypatch):
    model, read, forgotten = tmp_path / "model.joblib", judged.content_of, []
    raw = user.add(mail("ham"))
    sort(user, model)
    run_json("block", "@ham.example", "-m", model)  # so that it is judged again

    def forget_and_read(journal, row):
        monkeypatch.setattr(judged, "content_of", read)
        forgotten.extend(run_json("forget", id_for(raw), "-m", model))
        return read(journal, row)

    monkeypatch.setattr(judged, "content_of", forget_and_read)
    sort(user, model)
    assert forgotten == [{"forgotten": 1, "unknown": 0}]
    assert not reviewed(model, "--all")


def test_a_watcher_goes_on_after_forget_and_after_training(user, tmp_path):
    model, log = tmp_path / "model.joblib", tmp_path / "log"

    def moved_by(watcher):
        spam = user.add(mail("spam"))
        wait_until(lambda: id_for(spam) in log.read_text(), watcher)
        return spam

    command = [NBSPAM, "sort", user.location, "-m", model, "--watch", "--json"]
    with (
        open(log, "wb") as file,
        running(command, stdout=file, stderr=subprocess.STDOUT, env=os.environ) as watcher,
    ):
        first = moved_by(watcher)
        assert run_json("forget", id_for(first), "-m", model)[0]["forgotten"] == 1
        moved_by(watcher)
        examples = [(mail(kind), kind) for kind in ("ham", "spam") * 100]
        nbspam.train(examples, jobs=1).classifier.save(model, force=True)
        last = moved_by(watcher)
    assert user.where(last) == ["Junk"]
    assert "error" not in log.read_text()
