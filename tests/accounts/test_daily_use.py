"""Saved accounts from day to day: sort, status, review, allow and block."""

import csv
import re
import shutil
import signal
import subprocess
from contextlib import closing

import pytest

from tests.accounts.conftest import status
from tests.accounts.terminal import terminal
from tests.hooks.programs import PATIENCE_SECONDS, free_port, running, wait_until
from tests.mailboxes.users import ImapUser, MaildirUser
from tests.sorting.support import id_for, label_of, mail
from tests.support import NBSPAM, SAMPLE, assert_refused, run, run_json


def test_one_accounts_failure_stops_no_other(save, maildir, home):
    save(away=f"imap://me@127.0.0.1:{free_port()}", laptop=maildir.location)
    assert status()["laptop"]["state"] == "never run"
    spam = maildir.add(mail("spam"))
    done = run("sort", "--csv")
    assert done.returncode == 75 and re.match(rb"away: .*refused", done.stderr)
    rows = list(csv.DictReader(done.stdout.decode().splitlines()))
    assert [(row["account"], row["to"]) for row in rows] == [("laptop", "Junk")]
    assert maildir.where(spam) == ["Junk"]
    now = status()
    assert (now["ok"], now["away"]["state"], now["laptop"]["ok"]) == (False, "failing", True)
    assert (now["away"]["week"]["moved"], now["laptop"]["week"]["moved"]) == (0, 1)
    assert "refused" in now["away"]["last_error"] and b"refused" in run("status").stdout
    assert_refused(run("sort", "lapto"), 64, "away, laptop")
    save(laptop=maildir.location)
    assert status()["ok"] and status("--stale", 0)["laptop"]["state"] == "stale"


def test_flags_outrank_the_file_and_an_address_ignores_it(laptop, settings, model, home):
    run_json("sort", "laptop", "--suspects", "Maybe")
    assert laptop.path("Maybe").exists() and not laptop.path("Suspects").exists()
    settings.write_text("not TOML")
    assert_refused(run("sort"), 78, settings)
    run_json("sort", "Maildir", "-m", model, cwd=home)


def test_one_inbox_or_several_in_the_file_and_as_flags(laptop, settings):
    before = settings.read_text()
    for folder in ("Bills", "Lists"):
        laptop.create(folder)
    for line, flags, sorted_ in [
        ('inbox = "Bills"', [], ["Bills"]),
        ('inbox = ["INBOX", "Bills"]', [], ["INBOX", "Bills"]),
        ("", ["--inbox", "Lists", "--inbox", "INBOX"], ["INBOX", "Lists"]),
    ]:
        settings.write_text(f"{line}\n{before}")
        spam = {folder: laptop.add(mail("spam"), folder) for folder in ("INBOX", "Bills", "Lists")}
        run_json("sort", *flags)
        assert [folder for folder, raw in spam.items() if laptop.where(raw) == ["Junk"]] == sorted_


def test_with_no_account_each_command_points_to_setup():
    assert_refused(run("sort"), 64, "nbspam setup")
    assert "nbspam setup" in status()["models"][0]["advice"] and not status()["ok"]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_one_process_watches_all_and_hears_of_a_new_block(stop, save, server, maildir, tmp_path):
    log = tmp_path / "log"
    with closing(ImapUser(server)) as user, open(log, "wb") as file:
        save(gone=tmp_path / "absent", home=user.location, laptop=maildir.location)
        streams = {"stdout": file, "stderr": subprocess.STDOUT}
        with running([NBSPAM, "sort", "--watch"], **streams) as watcher:
            user.add(mail("spam")), maildir.add(mail("spam"))
            wait_until(lambda: log.read_text().count("Moved 1 to Junk") == 2, watcher)
            now = status()
            assert [each["watching"] for each in now["accounts"]] == [True] * 3
            run_json("block", "@ham.example")
            maildir.add(mail("ham"))
            wait_until(lambda: "you have blocked @ham.example" in log.read_text(), watcher)
            watcher.send_signal(stop)
            assert watcher.wait(PATIENCE_SECONDS) == 128 + stop
    lines = log.read_text().splitlines()
    assert all(re.match(r"[-\d]{10} [:\d]{8} (gone|home|laptop): ", line) for line in lines), lines
    assert any(f"home: Watching {user.location}" in line for line in lines)
    run_json("sort", "laptop")
    now = status()
    assert not any(each["watching"] for each in now["accounts"])
    assert now["laptop"]["state"] == ("working" if stop == signal.SIGINT else "stopped")


def test_review_then_explain_then_learn_by_id(laptop, model):
    assert run("review").stdout == b""
    sender = "Pr\u200bize \x1b[2J <a@spam.example>"
    spam = [laptop.add(mail("spam", sender)), *(laptop.add(mail("spam")) for _ in range(3))]
    laptop.add(mail("ham"))
    run_json("sort")
    listed = run_json("review")
    scores = [each["score"] for each in listed]
    assert (len(scores), scores) == (4, sorted(scores))
    assert {(each["account"], each["folder"]) for each in listed} == {("laptop", "Junk")}
    assert [each["place"] for each in run_json("review", "--all")] == ["junk"] * 4 + ["inbox"]
    assert run_json("review", "--days", 0) == []
    assert len(run_json("review", "@HAM.example")) == 1
    (found,) = run_json("review", "prize <a@")
    digest = run("review").stdout
    assert found["id"].encode() in digest and b"\x1b" not in digest

    (by_id,), (by_file,) = (
        run_json("explain", found["id"]),
        run_json("explain", "-m", model, stdin=spam[0]),
    )
    assert (by_id["shares"], by_id["sorted"]["folder"]) == (by_file["shares"], "Junk")
    run_json("learn", "--ham", found["id"])
    run_json("sort")
    assert laptop.where(spam[0]) == ["INBOX"]
    assert found["id"] not in [each["id"] for each in run_json("review")]
    run_json("forget", found["id"])
    assert_refused(run("explain", found["id"]), 66, "no message")
    assert run_json("review", "prize <a@") == []


def test_an_entry_decides_what_explain_says_of_an_id(laptop, model):
    spam = laptop.add(mail("spam", "kim@shop.example"))
    run("sort", check=True)
    run("allow", "kim@shop.example", check=True)
    (found,) = run_json("explain", id_for(spam))
    assert (found["verdict"], found["entry"]) == ("ham", "allow kim@shop.example")


def test_review_and_status_tell_of_suspects_and_of_what_the_user_did(laptop, home):
    laptop.add(mail("ham"))
    unsure = laptop.add(mail("spam"))
    run_json("sort", "--suspects", "", "--spam-cutoff", 1)
    assert [each["verdict"] for each in run_json("review", "--all")] == ["unsure", "ham"]
    assert run("review").stdout == b""
    laptop.move(unsure, "INBOX", "Junk")
    suspects = [laptop.add(mail("spam")) for _ in range(7)]
    assert run_json("sort", "--spam-cutoff", 1)[-1]["suspected"] == 7
    laptop.move(suspects[0], "Suspects", "INBOX")
    run_json("sort", "--learn-only")
    now = status()
    week = {"judged": 9, "moved": 0, "suspected": 7, "unsure": 1}
    assert now["laptop"]["week"] == week | {"rescued": 1, "missed": 1, "waiting": 6}
    assert "6 suspects are waiting" in now["models"][0]["advice"]
    assert_refused(run("review", "-m", home / "mistyped"), 66, "mistyped")


def test_undo_since_covers_several_runs(laptop):
    for _ in range(2):
        laptop.add(mail("spam"))
        run_json("sort")
    assert_refused(run("sort", "--since", "2h"), 64, "--undo")
    assert_refused(run("sort", "--undo", "--since", "2"), 64, "2h")
    assert run_json("sort", "--undo", "--since", "2h")[-1]["restored"] == 2


def test_allow_and_block_from_first_to_last(laptop, model):
    run_json("block", "@shop.test")
    run_json("allow", "Receipts <receipts@shop.test>")
    offer = laptop.add(mail("ham", "offers@news.shop.test"))
    receipt = laptop.add(mail("spam", "receipts@shop.test"))
    run_json("sort", "--settle", 0), run_json("sort", "--settle", 0)
    assert (laptop.where(offer), laptop.where(receipt)) == (["Junk"], ["INBOX"])
    assert label_of(model, offer) is None
    assert [run_json(kind)[0]["fired"] for kind in ("allow", "block")] == [1, 1]
    laptop.move(offer, "Junk", "INBOX")
    assert b"@shop.test" in run("sort").stderr
    assert run_json("block")[0]["on"] is False and b"off" in run("block").stdout
    assert_refused(run("allow", "--remove", "@shop.test"), 64, "nbspam block --remove")
    run_json("block", "--remove", "@shop.test")
    assert run_json("block") == []


def test_entries_come_before_a_model_and_outlive_training():
    run_json("allow", "list:garden@lists.test")
    for command in (["train", SAMPLE / "labelled"], ["refit"], ["train", SAMPLE / "labelled"]):
        run_json(*command)
    assert [each["entry"] for each in run_json("allow")] == ["list:garden@lists.test"]


def test_entries_reach_every_accounts_model(laptop, settings, model, home):
    other = MaildirUser(home / "Other")
    own = shutil.copytree(model.parent, home / "own") / model.name
    with open(settings, "a") as file:
        file.write(f'[accounts.other]\naddress = "~/Other"\nmodel = "{own}"\n')
    run_json("block", "@ham.example")
    laptop.add(mail("ham")), other.add(mail("ham"))
    run_json("sort")
    assert run_json("block")[0]["fired"] == 2
    for each in run_json("review"):
        assert run_json("explain", each["id"])[0]["sorted"]["why"] == each["why"]


def test_a_whole_public_provider_is_warned_of():
    with terminal("block", "@gmail.com") as person:
        person.answer("Block them all?")
        assert person.finish() == 64
    assert run_json("block") == []
    assert b"Warning" in run("allow", "@gmx.de").stderr
    assert b"Warning" not in run("allow", "kim@gmail.com", "@example.org").stderr
    assert len(run_json("allow")) == 3


def test_status_advises_a_new_user_step_by_step(maildir):
    def advice():
        return status()["models"][0]["advice"]

    def file(ham, spam):
        for _ in range(ham):
            maildir.add(mail("ham"), "Archive")
        for _ in range(spam):
            maildir.add(mail("spam"), "Junk")
        run("sort", check=True)

    run("setup", maildir.location, "--no-suspects", "--yes", check=True)
    assert "Run nbspam sort" in advice()
    file(ham=40, spam=7)
    assert "needs 3 more spam" in advice()
    file(ham=0, spam=13)
    _, _, command = advice().partition("nbspam ")
    assert command == "setup maildir --suspects Suspects"
    run(*command.split(), "--yes", check=True)
    assert "About 180 more spam" in advice()


def test_explain_says_where_sort_put_a_message(laptop):
    spam = laptop.add(mail("spam"))
    run("sort", check=True)
    assert "when sorted, and went to Junk" in run("explain", id_for(spam)).stdout.decode()
