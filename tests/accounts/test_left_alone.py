"""With nobody looking: `sort` keeps going, backs off and raises an alarm, and `status` is true."""

import errno
import json
import os
import resource
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from nbspam.accounts import commands
from nbspam.accounts.runs import RunRecord
from nbspam.cli import sort_jobs
from nbspam.sorting import run as sorting
from tests.accounts.conftest import stand_in, status
from tests.accounts.terminal import terminal
from tests.hooks.programs import free_port, running, wait_until
from tests.mailboxes.dovecot import PASSWORD
from tests.mailboxes.proxy import DROP
from tests.mailboxes.users import DAY
from tests.sorting.support import mail
from tests.support import NBSPAM, assert_refused, run, run_json, spawn

MINUTE, HOUR = 60, 3600


@pytest.fixture
def clock(monkeypatch):
    """`ahead` is how many seconds it has been set forward."""
    clock, real = SimpleNamespace(ahead=0), time.time
    monkeypatch.setattr(time, "time", lambda: real() + clock.ahead)
    return clock


@pytest.fixture
def password(customer, save, settings, home):
    """The file that has the password of a saved account. It is wrong."""
    save(home=customer.location)
    settings.write_text(settings.read_text().replace(f"echo {PASSWORD}", "cat ~/password"))
    (home / "password").write_text("mistyped")
    return home / "password"


def add_setting(settings, line):
    settings.write_text(f"{line}\n{settings.read_text()}")


def lines_of(name):
    path = Path.home() / name
    return path.read_text().splitlines() if path.exists() else []


class Done(BaseException):
    pass


@pytest.fixture
def watch(clock, monkeypatch):
    """Run a watcher until it has sorted once. Its pauses only move the clock, and call `paused`."""

    def stop(*_):
        raise Done

    def watch(paused, *arguments):
        def sleep(seconds):
            clock.ahead += seconds
            assert clock.ahead < 3 * DAY
            paused()

        monkeypatch.setattr(sort_jobs, "time", SimpleNamespace(**vars(time) | {"sleep": sleep}))
        for kind in ("imap.Imap", "maildir.Maildir"):
            monkeypatch.setattr(f"nbspam.mailboxes.{kind}.wait", stop)
        with pytest.raises(Done):
            run("sort", "--watch", *arguments)

    return watch


def test_cron_tries_a_refused_password_rarely_and_a_new_one_at_once(customer, password, clock):
    for clock.ahead in range(0, 12 * HOUR, 10 * MINUTE):
        assert_refused(run("sort"), 77, "refused the login")
    assert 6 <= len(customer.proxy.links) <= 12
    record = next(Path.home().glob(".local/state/nbspam/*.json")).read_text()
    assert "mistyped" not in record and len(RunRecord(*json.loads(record)).refused_secret) == 4
    password.write_text(PASSWORD)
    assert run("sort").returncode == 0 and status()["ok"]


def test_so_does_cron_with_an_address_but_a_person_may_always_try(customer, model, monkeypatch):
    monkeypatch.setenv("NBSPAM_PASSWORD", "mistyped")
    arguments = ["sort", customer.location, "-m", model]
    run(*arguments)
    assert_refused(run(*arguments), 77, "on a terminal")
    assert len(customer.proxy.links) == 1
    with terminal(*arguments) as person:
        assert (person.finish(), len(customer.proxy.links)) == (77, 2)


def test_a_watcher_outlasts_refused_tokens(customer, password, settings, clock, watch):
    add_setting(settings, "oauth = true")
    spam = customer.add(mail("spam"))
    watch(lambda: password.write_text(PASSWORD if clock.ahead > 8 * HOUR else f"t{clock.ahead}"))
    assert customer.where(spam) == ["Junk"] and clock.ahead < 11 * HOUR
    assert len(customer.proxy.links) <= 15 and len(lines_of("desktop.log")) == 1


def test_a_watcher_reads_settings_that_were_mended(customer, save, settings, watch):
    save(home=customer.location)
    customer.proxy.refuse("^LOGIN", "NO Basic authentication is disabled.")
    assert_refused(run("sort"), 77, "--oauth")
    assert status()["home"]["needs_you"]
    edits = iter(["half = ", "oauth = true"])
    before = settings.read_text()
    watch(lambda: settings.write_text(f"{next(edits)}\n{before}"))


@pytest.mark.parametrize("command, code", [("^LOGIN", 77), ("^LIST", 69), ("BODY", 69)])
def test_an_account_that_is_shut_needs_the_user(customer, save, command, code):
    save(home=customer.location)
    customer.add(mail("spam"))
    customer.proxy.refuse(command, "NO [CONTACTADMIN] Try again later")
    done = run("sort")
    assert (done.returncode, b"ask your provider" in done.stderr) == (code, True)


def test_an_account_is_tried_again_after_an_internal_error(laptop, monkeypatch, watch):
    spam, real, states = laptop.add(mail("spam")), sorting.sort, []
    monkeypatch.setattr(sorting, "sort", lambda *_: [][0])

    def mend():
        states.append(status()["laptop"])
        monkeypatch.setattr(sorting, "sort", real)

    watch(mend)
    assert [(each["state"], each["watching"]) for each in states] == [("failing", True)]
    assert laptop.where(spam) == ["Junk"]


def test_a_saved_account_is_waited_for_but_a_mistyped_address_is_not(laptop, tmp_path, watch):
    laptop.root.rename(tmp_path / "elsewhere")
    assert run("sort", "--watch", laptop.location).returncode == 66
    watch(lambda: (tmp_path / "elsewhere").rename(laptop.root))


def test_a_message_at_which_the_link_drops_holds_up_no_other(customer, save):
    save(home=customer.location)
    bad, *others = (customer.add(mail("spam")) for _ in range(4))
    customer.proxy.refuse(r"FETCH \S*\b1\b.*BODY.*@INBOX", DROP)
    assert run_json("sort")[-1]["unreadable"] == 1
    assert list(map(customer.where, [bad, *others])) == [["INBOX"], *[["Junk"]] * 3]


def test_a_password_command_that_hangs_is_ended(save, maildir, monkeypatch, home):
    save(away=f"imap://me@127.0.0.1:{free_port()}", laptop=maildir.location)
    monkeypatch.setattr(commands, "_PATIENCE_SECONDS", 0.5)
    spam = maildir.add(mail("spam"))
    done = run("sort", "--password-command", "sleep 600 & echo $! > ~/child; wait")
    assert done.returncode == 77 and b"away: the --password-command did not finish" in done.stderr
    assert maildir.where(spam) == ["Junk"]
    with suppress(OSError):  # which has gone altogether
        while " Z " not in Path(f"/proc/{lines_of('child')[0]}/stat").read_text():
            time.sleep(0.01)


def test_one_alarm_after_an_hour_and_another_for_the_next_trouble(password, settings, clock):
    add_setting(settings, 'notify-command = "cat >> ~/alarms"')

    def alarms_after(minutes):
        clock.ahead += minutes * MINUTE
        run("sort")
        assert len(lines_of("desktop.log")) == len(lines_of("alarms"))
        return len(lines_of("alarms"))

    assert list(map(alarms_after, [50_000, -50_000])) == [0, 0]  # the clock was wrong for one run
    assert list(map(alarms_after, [55, 10, 600])) == [0, 1, 1]
    assert "has not sorted home" in lines_of("alarms")[0] and "password" in lines_of("alarms")[0]
    password.write_text(PASSWORD)
    assert alarms_after(5) == 1
    password.write_text("changed")
    assert list(map(alarms_after, [5, 65])) == [1, 2]


def test_a_passing_fault_raises_it_after_a_day_and_quotes_no_markup(customer, save, clock):
    save(home=customer.location)
    customer.proxy.refuse("^LIST", 'NO <a href="x">$(touch ~/ran)</a>')
    for clock.ahead, alarms in [(0, 0), (23 * HOUR, 0), (25 * HOUR, 1), (50 * HOUR, 1)]:
        assert (run("sort").returncode, len(lines_of("desktop.log"))) == (75, alarms)
    assert "&lt;a href" in lines_of("desktop.log")[0] and not (Path.home() / "ran").exists()


def test_an_alarm_that_reached_nobody_is_raised_again(password, settings, clock):
    stand_in("notify-send", "exit 1")
    add_setting(settings, 'notify-command = "test -e ~/online && cat >> ~/alarms"')
    run("sort")
    clock.ahead = 2 * HOUR
    assert b"alarm was not raised" in run("sort").stderr
    (Path.home() / "online").touch()
    run("sort")
    assert len(lines_of("alarms")) == 1


def run_on_a_full_disk(*arguments):
    """No file can grow. The output goes to pipes, which the limit leaves alone."""
    return spawn(*arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)))


def age_the_record(seconds):
    record = next(Path.home().glob(".local/state/nbspam/*.json"))
    earlier = record.stat().st_mtime - seconds
    os.utime(record, (earlier, earlier))


def test_a_full_disk_raises_one_alarm_and_shows_in_status(laptop):
    stand_in("notify-send", 'mkdir "$HOME/alarm-$$"')  # which needs no room in a file
    run_json("sort")
    spam, alarms = laptop.add(mail("spam")), []
    for minutes in (5, 50, 15, 600, 0):
        assert run_on_a_full_disk("sort").returncode != 0
        account = status()["laptop"]
        assert (account["state"], account["needs_you"]) == ("failing", True)
        alarms.append(len(list(Path.home().glob("alarm-*"))))
        age_the_record(minutes * MINUTE)
    assert alarms == [0, 0, 0, 1, 1] and "free space" in account["last_error"]
    run_json("sort")
    assert status()["ok"] and laptop.where(spam) == ["Junk"]


def test_no_password_is_sent_while_a_refusal_could_not_be_recorded(customer, password):
    for _ in range(3):
        assert_refused(run_on_a_full_disk("sort"), 73, "free space")
    assert len(customer.proxy.links) == 0
    password.write_text(PASSWORD)
    assert run("sort").returncode == 0


def test_without_a_state_folder_the_record_is_beside_the_model(customer, password, clock, home):
    (home / ".local").write_text("a file, where the folder should be")
    for clock.ahead in range(0, 3 * HOUR, 10 * MINUTE):
        assert_refused(run("sort"), 77, "refused the login")
    assert len(customer.proxy.links) <= 7 and len(lines_of("desktop.log")) == 1
    assert status()["home"]["state"] == "failing"


def test_on_a_read_only_disk_the_alarm_comes_at_once(customer, password, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EROFS, "Read-only file system")

    password.write_text(PASSWORD)
    run_json("sort")
    monkeypatch.setattr("nbspam.store.writing._try_lock", refuse)
    monkeypatch.setattr("nbspam.accounts.runs.Runs._mark_unsaved", lambda *_: False)
    real_access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: mode != os.W_OK and real_access(path, mode)
    )
    assert run("sort").returncode == 73 and len(lines_of("desktop.log")) == 1
    assert status()["home"]["state"] == "failing"


def test_status_counts_the_suspects_that_are_there_however_old(laptop, clock):
    suspects = [laptop.add(mail("spam"), age=age) for age in (DAY, 0, 0)]
    run_json("sort", "--spam-cutoff", 1)
    laptop.delete(suspects[-1], "Suspects")
    clock.ahead = 40 * DAY
    run_json("sort")
    assert (status()["laptop"]["suspects"], status()["laptop"]["week"]["judged"]) == (2, 0)
    assert b"(41 days ago)" in run("status").stdout


def test_a_dead_watcher_is_told_of_until_cron_has_taken_its_place(laptop, clock):
    with running([NBSPAM, "sort", "--watch"]) as watcher:
        wait_until(lambda: status()["ok"], watcher)
        watcher.kill()
    states = []
    for clock.ahead in range(5 * MINUTE, HOUR, 5 * MINUTE):
        run_json("sort")
        states.append(status()["laptop"]["state"])
    assert states == ["stopped"] * 9 + ["working"] * 2


def test_status_says_when_most_mail_arrives_read(laptop):
    run_json("sort")
    for flags, count, is_mostly_read in [("S", 5, False), ("", 8, False), ("S", 12, True)]:
        for _ in range(count):
            laptop.add(mail("ham"), flags=flags)
        run_json("sort")
        assert (b"--move-read" in run("status").stdout) == is_mostly_read
    run_json("setup", "laptop", "--move-read", "--yes")
    assert b"--move-read" not in run("status").stdout


def test_status_serves_someone_with_only_a_hook(model, tmp_path):
    now = status("-m", model)
    (known,) = now["models"]
    assert (now["ok"], known["bytes"], known["serving"]) == (True, model.stat().st_size, False)
    assert b"setup" not in run("status", "-m", model).stdout and known["saved"]
    with running([NBSPAM, "serve", "-m", model, "--socket", tmp_path / "socket"]) as server:
        wait_until(lambda: status("-m", model)["models"][0]["serving"], server)
    assert not status("-m", model)["models"][0]["serving"]


def test_a_record_of_the_last_release_is_read_and_a_damaged_one_is_none(laptop):
    run_json("sort")
    record = next(Path.home().glob(".local/state/nbspam/*.json"))
    for text, state in [('["9", 5.0]', "never run"), ('[9.0, 5.0, 9.0, "x"]', "failing")]:
        record.write_text(text)
        assert status()["laptop"]["state"] == state
