"""The watcher: what it costs, what it hears, and how it pauses. Its waits are cut short."""

from contextlib import closing, contextmanager

import pytest

from nbspam.errors import TryAgainError
from nbspam.mailboxes import polling
from nbspam.mailboxes.opening import open_mailbox
from nbspam.sorting import watch
from nbspam.sorting.outcome import Settings
from tests.mailboxes import providers
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.providers import PROVIDERS
from tests.sorting.support import Recorder, label_of, mail

ROUNDS_A_MINUTE = 60 // polling._ROUND_SECONDS


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(polling, "_ROUND_SECONDS", 0.01)
    monkeypatch.setattr(polling, "_BURST_SECONDS", 0)


@pytest.fixture
def user(hosted, request):
    with providers.customer(hosted, PROVIDERS[getattr(request, "param", "exchange")]) as customer:
        yield customer


class Watcher:
    """One that goes a run at a time, and does not sleep."""

    def __init__(self, user, model):
        self.pauses, self.record = [], Recorder()
        self.runs = self._runs(user, str(model), Settings(jobs=1, suspects="Suspects"))

    def _runs(self, user, model, settings):
        watcher = watch.Watcher()
        while len(self.pauses) < 100:
            try:
                with closing(open_mailbox(user.location, lambda: PASSWORD)) as mailbox:
                    yield from watcher.runs(mailbox, model, settings, self.record)
            except TryAgainError as error:
                self.pauses.append(watcher.pause_after(error))

    def run(self, rounds=1):
        for _ in range(rounds):
            next(self.runs)

    def run_until(self, condition, most=500):
        assert any(condition() for _ in zip(range(most), self.runs, strict=False))


@contextmanager
def watching(user, model):
    watcher = Watcher(user, model)
    with closing(watcher.runs):
        yield watcher


every_kind = pytest.mark.parametrize("user", ["gmail", "exchange", "netease"], indirect=True)


@every_kind
def test_an_idle_watcher_asks_little_however_many_folders_there_are(user, model):
    for number in range(12):
        user.create(f"Folder{number}")
        user.add(mail("ham"), f"Folder{number}", "S")
    user.add(mail("ham"))
    user.proxy.refuse('^(STATUS|EXAMINE) "Folder7', "NO Broken")
    with watching(user, model) as watcher:
        watcher.run(3)
        before, minutes = len(user.proxy.said), 31
        watcher.run(minutes * ROUNDS_A_MINUTE)
    said = user.proxy.said[before:]
    assert len(said) <= 6 * minutes and len(user.proxy.links) == 1
    assert not any("FETCH" in command or "SEARCH ALL" in command for command in said)
    assert len(watcher.record.notes) == 1


@every_kind
def test_it_hears_of_every_kind_of_change(user, model, monkeypatch):
    monkeypatch.setattr(polling, "_ROUNDS_PER_SEARCH", 10)
    marked = user.add(mail("spam"), flags="S")
    filed = user.add(mail("spam"), "Archive", "S")
    with watching(user, model) as watcher:
        watcher.run(3)
        spam = user.add(mail("spam"))
        watcher.run_until(lambda: user.where(spam) == ["Junk"])
        watcher.run(3)
        user.flag(marked, "INBOX", "S", ["$Junk"])
        watcher.run_until(lambda: label_of(model, marked) == "spam")
        watcher.run(3)
        user.move(spam, "Junk", "Archive")
        watcher.run_until(lambda: label_of(model, spam) == "ham", most=ROUNDS_A_MINUTE)
        user.create("New")
        new = user.add(mail("ham"), "New", "S")
        watcher.run_until(lambda: label_of(model, new) == "ham", most=10 * ROUNDS_A_MINUTE)
        user.flag(filed, "Archive", "S", ["$Junk"])
        watcher.run_until(lambda: label_of(model, filed) == "spam")
    assert watcher.pauses == []


def test_mail_that_comes_during_a_run_is_not_left_for_the_next_message(user, model, monkeypatch):
    with watching(user, model) as watcher:
        watcher.run()
        spam = user.add(mail("spam"))
        monkeypatch.setattr(polling, "_ROUND_SECONDS", None)  # any wait would fail
        watcher.run()
        assert user.where(spam) == ["Junk"]


def test_pauses_double_and_start_again_after_a_success(user, model):
    user.proxy.refuse("^LOGIN", "NO [ALERT] Too many simultaneous connections.", times=3)
    with watching(user, model) as watcher:
        watcher.run()
        user.proxy.links[-1].cut()
        watcher.run()
        throttled = "BAD Request is throttled. Suggested Backoff Time: 90000 milliseconds"
        user.proxy.refuse("", throttled, times=1)
        watcher.run()
    assert watcher.pauses == [1, 2, 4, 1, 90]


def test_a_server_that_hangs_up_at_every_idle_is_not_hammered(user, model):
    user.proxy.refuse("^IDLE", "* BYE")
    with watching(user, model) as watcher:
        watcher.run(13)
    assert watcher.pauses == [1] * 10 + [60] * 2


def test_it_does_without_idle_if_that_is_refused(user, model):
    user.proxy.refuse("^IDLE", "BAD Not here")
    with watching(user, model) as watcher:
        watcher.run(4)
        spam = user.add(mail("spam"))
        watcher.run_until(lambda: user.where(spam) == ["Junk"])
    assert (watcher.pauses, user.proxy.said.count("IDLE")) == ([], 1)


def test_a_link_that_has_died_in_silence_is_noticed(user, model, monkeypatch):
    monkeypatch.setattr("nbspam.mailboxes.session._DEAD_LINK_SECONDS", 0.2)
    with watching(user, model) as watcher:
        watcher.run()
        user.proxy.alter(r"(?s)\A\w+ OK Idle completed.*", "")
        watcher.run()
    assert (watcher.pauses, len(user.proxy.links)) == ([1], 2)
